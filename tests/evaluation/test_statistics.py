"""The coverage of each 95% confidence interval, on synthetic data."""

import numpy as np
import pytest
from chassis_gym.evaluation.statistics import (
    estimate_mean,
    estimate_paired_difference,
    estimate_rate,
    estimate_tail_mean,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

REPETITION_COUNT = 1000  # gives the coverage to within 1.4%


def measure_coverage(sample_estimate, true_value):
    rng = np.random.default_rng(0)
    estimates = (sample_estimate(rng) for _ in range(REPETITION_COUNT))
    return np.mean([estimate.low <= true_value <= estimate.high for estimate in estimates])


def sample_returns(rng, seed_count, scenario_effects, seed_std=0.0):
    """Return the sum of a scenario effect, a training-seed effect and each episode's unit noise."""
    seed_effects = seed_std * rng.normal(size=(seed_count, 1))
    return scenario_effects + seed_effects + rng.normal(size=(seed_count, len(scenario_effects)))


@pytest.mark.parametrize(
    ("seed_count", "episode_count", "seed_std"), [(1, 20, 0), (1, 100, 0), (3, 100, 3), (5, 20, 1)]
)
def test_mean_interval_has_nominal_coverage(seed_count, episode_count, seed_std):
    def sample_estimate(rng):
        return estimate_mean(sample_returns(rng, seed_count, rng.normal(0, 3, episode_count), seed_std))

    assert 0.91 < measure_coverage(sample_estimate, 0.0) < 0.98


def test_mean_interval_has_nominal_coverage_for_skewed_returns():
    assert 0.92 < measure_coverage(lambda rng: estimate_mean(-rng.exponential(size=(1, 100))), -1.0) < 0.97


@pytest.mark.parametrize(("seed_count", "seed_std"), [(1, 0), (3, 1)])
def test_paired_interval_has_nominal_coverage_and_is_narrower_than_unpaired(seed_count, seed_std):
    def sample_estimate(rng):
        scenario_effects = rng.normal(0, 30, 50)
        first = sample_returns(rng, seed_count, scenario_effects, seed_std) + 2
        difference = estimate_paired_difference(first, sample_returns(rng, 1, scenario_effects))
        assert difference.high - difference.low < 17  # an unpaired interval is wider than this
        return difference

    assert 0.91 < measure_coverage(sample_estimate, 2.0) < 0.98


@pytest.mark.parametrize(("rate", "episode_count"), [(0.5, 20), (0.9, 100), (0.99, 1000)])
def test_rate_interval_has_nominal_coverage(rate, episode_count):
    def sample_estimate(rng):
        return estimate_rate(1.0 * (rng.random((1, episode_count)) < rate))

    assert 0.92 < measure_coverage(sample_estimate, rate) < 0.98


def test_rate_interval_covers_variance_between_training_seeds():
    def sample_estimate(rng):
        return estimate_rate(1.0 * (rng.random((3, 200)) < rng.normal(0.7, 0.08, (3, 1))))

    assert 0.91 < measure_coverage(sample_estimate, 0.7) < 0.98


def test_tail_mean_interval_has_nominal_coverage():
    true_value = -stats.norm.pdf(stats.norm.ppf(0.05)) / 0.05
    assert (
        0.92 < measure_coverage(lambda rng: estimate_tail_mean(rng.normal(size=(1, 1000))), true_value) < 0.97
    )


@pytest.mark.parametrize(("episode_count", "has_interval"), [(499, False), (500, True)])
def test_tail_mean_has_interval_from_500_episodes(episode_count, has_interval):
    estimate = estimate_tail_mean(np.random.default_rng(0).normal(size=(1, episode_count)))
    assert np.isfinite(estimate.low) == has_interval


@given(st.lists(st.floats(-300, 300), min_size=20, max_size=20), st.integers(1, 4))
def test_tail_mean_equals_mean_of_lowest_five_percent(values, tail_count):
    data = np.concatenate([np.array(values) + offset for offset in range(tail_count)])
    assert estimate_tail_mean(data[None]).value == pytest.approx(np.sort(data)[:tail_count].mean(), abs=1e-9)
