"""The phase plane of sideslip and yaw rate, with the region of attraction of straight running."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...common.units import KMH
from ...common.validation import validate_float
from ...dynamics.compiled import FloatArray
from ...dynamics.vehicle import VehicleLike
from ...dynamics.vehicle.chassis import GRAVITY
from ..maneuvers.runner import ManeuverRunner

RECOVERY_TIME = 5.0  # s

_MAX_INITIAL_SIDESLIP = math.radians(40)
_RECOVERY_TOLERANCE = math.radians(2)  # rad of sideslip, and rad/s of yaw rate
_RECOVERY_SAMPLE_COUNT = 100  # final samples, 0.5 s, that must be within the tolerance
_COARSE_CELL_COUNT = 12  # along each axis
_REFINEMENT_COUNT = 2  # bisections of the cells on the stability boundary


@dataclass(frozen=True)
class PhasePlane:
    """The result of `phase_plane`.

    - `sideslips`: the 49 initial sideslip angles of the grid, from -40° to 40°, in rad.
    - `yaw_rates`: the 49 initial yaw rates, within ±4 · friction · g / speed, in rad/s.
    - `stable`: a Boolean array with a row per yaw rate and a column per sideslip angle.
    - `trajectories`: the runs from every fourth row and column, in row-major order. Each has the columns
      `time`, `sideslip` and `yaw_rate`, in SI, and its classification in `attrs["stable"]`.
    """

    sideslips: FloatArray
    yaw_rates: FloatArray
    stable: NDArray[np.bool_]
    trajectories: list[pd.DataFrame]


def phase_plane(
    vehicle: VehicleLike,
    model: str = "eight_dof",
    agent: Any = "passive",
    *,
    speed: float = 100 * KMH,
    **settings: Any,
) -> PhasePlane:
    """Classify a grid of initial sideslip angles and yaw rates by stability, and return a `PhasePlane`.

    The vehicle coasts with zero handwheel angle. An initial state is stable if the vehicle returns to
    straight running (within 2° and 2°/s) in 5 s, without two-wheel lift or a sideslip of 45°. A coarse grid
    is simulated first, and then refined along the stability boundary.

    - `vehicle`: a built-in vehicle's name, a vehicle file or a `Vehicle`.
    - `model`: the name of a model with tires. The linear tire is rejected, because it does not saturate.
    - `agent`: the controller in the loop, as in `run_maneuver`.
    - `speed`: the initial forward speed, from 1 to 100 m/s, or a string with a unit.
    - `settings`: road, payload, sensor and actuator settings, as in `run_maneuver`.
    """
    return compute_phase_plane(ManeuverRunner(vehicle, model, agent, settings), speed)


def compute_phase_plane(runner: ManeuverRunner, speed: float) -> PhasePlane:
    """Run `phase_plane` on an existing runner."""
    runner.check_friction_limit()
    speed = validate_float("speed", speed, 1, 100, "m/s")
    stride = 2**_REFINEMENT_COUNT
    unit_grid = np.linspace(-1, 1, _COARSE_CELL_COUNT * stride + 1)
    sideslips = _MAX_INITIAL_SIDESLIP * unit_grid
    yaw_rates = 4 * runner.friction * GRAVITY / speed * unit_grid
    stable = np.zeros((len(unit_grid), len(unit_grid)), np.bool_)

    def classify_points(mask: NDArray[np.bool_]) -> list[pd.DataFrame]:
        """Simulate the grid points in `mask`, update `stable` and return the runs."""
        scenarios = [
            {
                "speed": speed,
                "stop_on_spin": 1.0,
                "start_sideslip": sideslips[j],
                "start_yaw_rate": yaw_rates[i],
            }
            for i, j in np.argwhere(mask)
        ]
        runs = runner.run_scenarios(scenarios, RECOVERY_TIME, channels=("sideslip", "yaw_rate"))
        for run in runs:
            run.attrs["stable"] = _has_recovered(run)
        stable[mask] = [run.attrs["stable"] for run in runs]
        return runs

    coarse_mask = np.zeros_like(stable)
    coarse_mask[::stride, ::stride] = True
    trajectories = classify_points(coarse_mask)
    while stride > 1:
        # A new point inherits the class of its neighbors if they agree, and is simulated otherwise.
        classified = stable[::stride, ::stride].astype(float)
        stable_fraction = _insert_midpoint_rows(_insert_midpoint_rows(classified).T).T
        stride //= 2
        stable[::stride, ::stride] = stable_fraction == 1
        boundary_mask = np.zeros_like(stable)
        boundary_mask[::stride, ::stride] = (stable_fraction > 0) & (stable_fraction < 1)
        classify_points(boundary_mask)
    return PhasePlane(sideslips, yaw_rates, stable, trajectories)


def _has_recovered(run: pd.DataFrame) -> bool:
    """Return whether the run ends in straight running, without a spin or two-wheel lift."""
    is_straight = np.abs(run.to_numpy()[-_RECOVERY_SAMPLE_COUNT:, 1:]).max() < _RECOVERY_TOLERANCE
    return bool(is_straight and run.attrs["ended"] == "duration" and not run.attrs["lifted"])


def _insert_midpoint_rows(values: FloatArray) -> FloatArray:
    """Return `values` with the mean of each two adjacent rows inserted between them."""
    return np.insert(values, range(1, len(values)), (values[1:] + values[:-1]) / 2, axis=0)
