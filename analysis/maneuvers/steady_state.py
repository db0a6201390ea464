"""Constant-radius runs, and the steady state that they reach."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...dynamics.compiled import FloatArray
from ...dynamics.vehicle import Vehicle
from .drivers import SAMPLE_DT
from .runner import ManeuverRunner

RADIUS_TOLERANCE = 0.01  # relative error within which the vehicle holds a circle

_DURATION = 15.0  # s
_MAX_CURVATURE = 20  # 1/m; the range of the scenario's `curvature`
_CHANNELS = ("vx", "vy", "yaw_rate", "ay", "sideslip", "roll", "ltr", "handwheel")


def measure_steady_state(run: pd.DataFrame, vehicle: Vehicle) -> dict[str, float]:
    """Return each signal's mean over the last second, the path `curvature` and the driver's `steer`.

    `curvature`, 1/m, is NaN if the run ended early or is straight. `steer` is a road-wheel angle, rad.
    """
    last_second = run.to_numpy()[-round(1 / SAMPLE_DT) :]
    means = dict(zip(run.columns, last_second.mean(axis=0).tolist(), strict=True))
    is_complete = run.attrs["ended"] == "duration"
    curvature = means["yaw_rate"] / math.hypot(means["vx"], means["vy"]) if is_complete else 0.0
    return means | {"curvature": curvature or math.nan, "steer": means["handwheel"] / vehicle.steering_ratio}


def run_steady_circles(
    runner: ManeuverRunner, speeds: Sequence[float] | FloatArray, radii: Sequence[float] | FloatArray
) -> pd.DataFrame:
    """Return the steady state for each (speed, radius) pair. `held` is True where the radius was reached."""
    scenarios = [
        {"speed": speed, "curvature": min(1 / radius, _MAX_CURVATURE), "hold_speed": 1.0}
        for speed, radius in zip(speeds, radii, strict=True)
    ]
    runs = runner.run_scenarios(scenarios, _DURATION, channels=_CHANNELS)
    table = pd.DataFrame([measure_steady_state(run, runner.vehicle) for run in runs]).drop(columns="time")
    return table.assign(held=(table["curvature"] * np.asarray(radii) - 1).abs() < RADIUS_TOLERANCE)
