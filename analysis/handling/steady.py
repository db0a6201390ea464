"""Steady-state cornering based on ISO 4138: a constant radius at increasing speeds."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...common.validation import validate_float
from ...dynamics.compiled import FloatArray
from ...dynamics.vehicle import Vehicle, VehicleLike
from ...dynamics.vehicle.chassis import GRAVITY
from ...evaluation.speed_search import search_grid
from ..maneuvers.runner import ManeuverRunner, NotApplicableError
from ..maneuvers.steady_state import run_steady_circles

# Lateral accelerations, as fractions of friction · g.
_AY_FRACTIONS = np.append([0.02, 0.04, 0.06, 0.08], np.arange(0.1, 1.51, 0.05))
_MAX_LINEAR_AY_FRACTION = 0.2  # upper end of the gradients' fit range
_MIN_FIT_POINT_COUNT = 3
_NEUTRAL_STEER_TOLERANCE = 1e-6  # of the understeer gradient, rad per m/s²


@dataclass(frozen=True)
class SteadyCornering:
    """The result of `steady_cornering`.

    - `measures`: a dict with these keys.
        - `understeer_gradient` K, `sideslip_gradient` and, on a model with roll, `roll_gradient`, in rad per
          m/s². K is positive for understeer.
        - `characteristic_speed` or, for oversteer, `critical_speed`: √(wheelbase / |K|), m/s. It is infinite
          for neutral steer.
        - `max_steady_ay`: the maximum steady-state lateral acceleration, m/s²; NaN if no limit was reached.
        - `static_stability_factor`: half the mean track width over the CG height.
    - `circles`: one row per speed at which the vehicle held the radius, in SI: `vx`, `vy`, `yaw_rate`, `ay`,
      `sideslip`, `handwheel`, `curvature`, the road-wheel angle `steer`, `understeer_angle` (`steer` minus
      the Ackermann angle) and, on a model with roll, `roll` and `ltr`.
    """

    measures: dict[str, float]
    circles: pd.DataFrame


def steady_cornering(
    vehicle: VehicleLike,
    model: str = "eight_dof",
    agent: Any = "passive",
    *,
    radius: float = 100.0,
    **settings: Any,
) -> SteadyCornering:
    """Drive a constant radius at increasing speeds up to the limit, and return a `SteadyCornering`.

    The understeer, roll and sideslip gradients are fitted up to a lateral acceleration of 0.2 · friction · g.

    - `vehicle`: a built-in vehicle's name, a vehicle file or a `Vehicle`.
    - `model`: the name of a vehicle model.
    - `agent`: the controller in the loop, as in `run_maneuver`.
    - `radius`: the radius of the left-hand circle, from 1 to 200 m, or a string with a unit.
    - `settings`: road, payload, sensor and actuator settings, as in `run_maneuver`.
    """
    return run_constant_radius_series(ManeuverRunner(vehicle, model, agent, settings), radius)


def compute_static_stability_factor(vehicle: Vehicle) -> float:
    """Return half the mean track width over the CG height."""
    return (vehicle.front_track + vehicle.rear_track) / 4 / vehicle.cg_height


def run_constant_radius_series(runner: ManeuverRunner, radius: float) -> SteadyCornering:
    """Run `steady_cornering` on an existing runner."""
    radius = validate_float("radius", radius, 1, 200, "m")
    vehicle, friction_limit = runner.loaded_vehicle, GRAVITY * runner.friction

    def run_circles(ay_fractions: FloatArray) -> pd.DataFrame:
        speeds = np.maximum(np.sqrt(ay_fractions * friction_limit * radius), 0.5)
        return run_steady_circles(runner, speeds, [radius] * len(ay_fractions))

    def find_last_held_index(table: pd.DataFrame) -> int:
        return int(table["held"].to_numpy().argmin()) - 1

    all_circles = search_grid(run_circles, _AY_FRACTIONS, find_last_held_index, subdivisions=10)
    is_below_limit = np.logical_and.accumulate(all_circles["held"].to_numpy())
    circles: Any = all_circles[is_below_limit].drop(columns="held")
    linear_range = circles[circles["ay"] <= 1.01 * _MAX_LINEAR_AY_FRACTION * friction_limit]
    if len(linear_range) < _MIN_FIT_POINT_COUNT:
        raise NotApplicableError(
            f"The vehicle holds radius={radius:g} m at {len(linear_range)} speeds in the linear range; the "
            f"gradients require at least {_MIN_FIT_POINT_COUNT}. Specify a larger radius."
        )

    gradients = {
        name: np.polyfit(linear_range["ay"], linear_range[name], 1)[0]
        for name in ("steer", "roll", "sideslip")
        if name in linear_range
    }
    K = gradients.pop("steer")
    speed_name = "critical_speed" if K < -_NEUTRAL_STEER_TOLERANCE else "characteristic_speed"
    measures = {
        "understeer_gradient": K,
        **{f"{name}_gradient": value for name, value in gradients.items()},
        speed_name: math.sqrt(vehicle.wheelbase / abs(K)) if abs(K) > _NEUTRAL_STEER_TOLERANCE else math.inf,
        "max_steady_ay": math.nan if is_below_limit.all() else circles["ay"].max(),
        "static_stability_factor": compute_static_stability_factor(vehicle),
    }
    circles["understeer_angle"] = circles["steer"] - math.atan(vehicle.wheelbase / radius)
    return SteadyCornering({name: float(value) for name, value in measures.items()}, circles)
