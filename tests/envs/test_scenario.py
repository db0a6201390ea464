"""Parsing and sampling of scenario distributions."""

import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.envs.random_stream import RandomStream
from chassis_gym.envs.scenario import Choice, Span
from helpers import ROLLOVER, YAW
from hypothesis import given
from hypothesis import strategies as st

seeds = st.integers(0, 2**64 - 1)


def sample_values(distribution, seed, sample_count):
    """Return the samples and the final state of the random stream."""
    stream = RandomStream().assign(state=seed)
    with np.errstate(over="ignore"):  # SplitMix64 relies on wraparound
        return [distribution.sample(stream) for _ in range(sample_count)], stream.state


@given(st.floats(-100, 100), st.floats(-100, 100), seeds)
def test_span_samples_lie_in_requested_range(first, second, seed):
    low, high = sorted([first, second])
    values, _ = sample_values(Span(-100, 100, "", "").parse_distribution("value", (low, high)), seed, 20)
    assert low <= min(values) <= max(values) <= high


@given(st.sets(st.sampled_from("abcdefghijklmnop"), min_size=1, max_size=4), seeds)
def test_choice_samples_exactly_the_requested_names(names, seed):
    choice = Choice(tuple("abcdefghijklmnop"), "")
    values, _ = sample_values(choice.parse_distribution("letter", sorted(names)), seed, 100)
    assert set(choice.decode_value(values)) == names


@given(seeds)
def test_every_distribution_consumes_one_random_number(seed):
    span, choice = Span(0, 1, "", ""), Choice(("a", "b"), "")
    cases = [(span, 0.5), (span, (0, 1)), (choice, "a"), (choice, ["a", "b"])]
    states = {sample_values(spec.parse_distribution("value", value), seed, 1)[1] for spec, value in cases}
    assert states == {(seed + 0x9E3779B97F4A7C15) % 2**64}


def test_reset_option_overrides_one_value_for_one_episode():
    env = gym.make(ROLLOVER).unwrapped
    env.reset(seed=3)
    default_scenario = env.scenario()
    env.reset(seed=3, options={"speed": 12.0, "maneuver": "fishhook"})
    assert env.scenario() == default_scenario | {"speed": 12.0, "maneuver": "fishhook"}
    assert env.signals()["vx"] == 12.0
    env.reset()
    assert env.scenario()["speed"] > 15


def test_scenario_values_are_uniform_and_uncorrelated():
    envs = gym.make_vec(YAW, 6000)
    envs.reset(seed=0)
    scenarios = envs.scenario()
    speeds = scenarios["speed"]
    assert np.histogram(speeds, 5, (20, 35))[0] == pytest.approx(1200, rel=0.1)
    assert np.unique(scenarios["maneuver"], return_counts=True)[1] == pytest.approx([2000] * 3, rel=0.1)
    correlations = np.corrcoef([speeds, np.roll(speeds, 1), scenarios["friction"], scenarios["onset"]])
    assert np.abs(correlations[0, 1:]).max() < 0.05
