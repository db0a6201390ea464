"""The grid search for the lowest failing speed."""

import math

import numpy as np
import pandas as pd
import pytest
from chassis_gym.evaluation.speed_search import search_failure_speed
from hypothesis import given
from hypothesis import strategies as st

SPEEDS = np.arange(10.0, 21.0)


def search_threshold(threshold, subdivisions):
    def run_at_speeds(speeds):
        return pd.DataFrame({"speed": speeds, "failed": speeds >= threshold})

    return search_failure_speed(run_at_speeds, SPEEDS, "failed", subdivisions)


@given(st.floats(10, 20, exclude_min=True), st.integers(1, 10))
def test_search_brackets_threshold_within_one_subdivision(threshold, subdivisions):
    boundary = search_threshold(threshold, subdivisions)
    assert boundary.last_passing_speed < threshold <= boundary.first_failing_speed
    assert boundary.first_failing_speed - boundary.last_passing_speed == pytest.approx(1 / subdivisions)
    assert boundary.runs.speed.is_monotonic_increasing


@pytest.mark.parametrize(("threshold", "expected"), [(5, (0, 10)), (25, (20, math.inf))])
def test_search_reports_threshold_outside_the_grid(threshold, expected):
    boundary = search_threshold(threshold, subdivisions=4)
    assert (boundary.last_passing_speed, boundary.first_failing_speed) == expected
