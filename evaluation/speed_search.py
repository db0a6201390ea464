"""Grid searches over the entry speed, such as for the lowest speed that lifts two wheels."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..common.arrays import FloatArray


class FailureBoundary(NamedTuple):
    """The two tested speeds that bracket the first failure, and every run of the search."""

    last_passing_speed: float  # just below `first_failing_speed`, m/s; 0 if there is none
    first_failing_speed: float  # m/s; infinite if no run failed
    runs: pd.DataFrame


def search_failure_speed(
    run_at_speeds: Callable[[FloatArray], pd.DataFrame],
    speeds: FloatArray,
    failure_column: str,
    subdivisions: int = 1,
) -> FailureBoundary:
    """Find the lowest failing speed. `run_at_speeds` returns the columns `speed` and `failure_column`."""
    runs = search_grid(
        run_at_speeds, speeds, lambda runs: runs[failure_column].to_numpy().argmax() - 1, subdivisions
    )
    tested_speeds = runs["speed"].to_numpy()
    first_failing_speed = float(tested_speeds[runs[failure_column]].min(initial=math.inf))
    last_passing_speed = float(tested_speeds[tested_speeds < first_failing_speed].max(initial=0.0))
    return FailureBoundary(last_passing_speed, first_failing_speed, runs)


def search_grid(
    evaluate: Callable[[FloatArray], pd.DataFrame],
    grid: FloatArray,
    select_interval: Callable[[pd.DataFrame], Any],
    subdivisions: int,
) -> pd.DataFrame:
    """Evaluate `grid`, then subdivide the interval after the row index that `select_interval` returns."""
    coarse_rows = evaluate(grid)
    index = int(select_interval(coarse_rows))
    if subdivisions == 1 or not 0 <= index < len(grid) - 1:
        return coarse_rows
    fine_rows = evaluate(np.linspace(grid[index], grid[index + 1], subdivisions + 1)[1:-1])
    return pd.concat(
        [coarse_rows.iloc[: index + 1], fine_rows, coarse_rows.iloc[index + 1 :]], ignore_index=True
    )
