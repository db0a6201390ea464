"""The driver model of the double lane change: path planning, optimal preview control and iterative learning.

A path is an array with the lateral position y of the CG, m, at each of `_STATIONS`, for a change to the left.
"""

import functools
from collections.abc import Mapping

import daqp
import numpy as np
import pandas as pd

from ...agents.lqr.riccati import discretize, solve_discrete_lqr
from ...common.units import DEGREE
from ...dynamics.compiled import FloatArray
from ...dynamics.linearization import compute_linear_model
from ...dynamics.models import MODELS
from ...dynamics.vehicle import Vehicle
from ...dynamics.vehicle.chassis import GRAVITY
from ...envs.engine import Engine
from ...envs.tasks.proving_ground import SUBSTEP_COUNT, ProvingGround
from .drivers import CONTROL_DT, Driver, SteeringLaw
from .lane_change import APPROACH_LENGTH, COURSE_LENGTH, compute_bumper_offsets, compute_lanes

_STATIONS = np.arange(-APPROACH_LENGTH, COURSE_LENGTH + APPROACH_LENGTH)  # x, at 1 m intervals
_CONE_MARGIN = 0.05  # m between the body on the planned path and the cones
_SMOOTHING_LENGTH = 6.0  # m; weights the path's curvature rate against its curvature
_DAQP_SOFT_CONSTRAINT = 8  # DAQP's `sense` flag for a constraint whose violation is penalized

_LEARNING_GAIN = 0.8  # fraction of the tracking error that is added to the next attempt's reference
_MAX_LEARNING_ERROR = 0.5  # m

_PREVIEW_TIME = 2.0  # s
_MAX_HANDWHEEL_RATE = 1000 * DEGREE  # rad/s
_PATH_ERROR_SCALE = 0.4  # m; has the same LQR cost as steering at `_MAX_HANDWHEEL_RATE`
_SLIP_LIMIT_FACTOR = 1.6  # front slip angle limit over the angle at which a linear tire reaches peak force

# The states of the driver's internal model, and its input: the steer increment per control step.
_Y, _YAW, _VY, _YAW_RATE, _STEER, _STEER_INCREMENT = range(6)
_STATE_COUNT = 5


@functools.lru_cache(256)
def plan_path(vehicle: Vehicle, model: str, speed: float) -> FloatArray:
    """Return the minimum-curvature path that keeps the body inside the lanes, by quadratic programming."""
    rear, front = compute_bumper_offsets(vehicle)
    # Finite-difference operators on the path.
    identity = np.eye(len(_STATIONS))
    slope = np.asarray(np.gradient(identity, axis=0))
    curvature, curvature_rate = np.diff(identity, 2, axis=0), np.diff(identity, 3, axis=0)
    # The heading differs from the path's slope by the sideslip, which is proportional to the curvature.
    sideslip_per_curvature = vehicle.cg_to_rear_axle
    if MODELS[model].has_tires:
        sideslip_per_curvature -= speed**2 * vehicle.axle_load[1] / (GRAVITY * vehicle.cornering_stiffness[1])
    heading = slope - sideslip_per_curvature * np.pad(curvature, [(1, 1), (0, 0)])

    constraints, lower, upper = [identity[0], identity[1]], [0.0, 0.0], [0.0, 0.0]
    for lane in compute_lanes(vehicle):
        inset = vehicle.width / 2 + min(_CONE_MARGIN, 0.4 * (lane.left_y - lane.right_y - vehicle.width))
        for k in np.flatnonzero((_STATIONS + front >= lane.start_x) & (_STATIONS + rear <= lane.end_x)):
            for offset in (max(rear, lane.start_x - _STATIONS[k]), min(front, lane.end_x - _STATIONS[k])):
                constraints.append(identity[k] + offset * heading[k])
                lower.append(lane.right_y + inset)
                upper.append(lane.left_y - inset)

    # The slope terms make the path parallel to the x axis at both ends.
    hessian = (
        curvature.T @ curvature
        + _SMOOTHING_LENGTH**2 * curvature_rate.T @ curvature_rate
        + slope[-5:].T @ slope[-5:]
        + slope[:5].T @ slope[:5]
        + 1e-9 * identity
    )
    gradient, sense = np.zeros(len(_STATIONS)), np.full(len(constraints), _DAQP_SOFT_CONSTRAINT, np.intc)
    path, *_ = daqp.solve(  # pyright: ignore
        hessian, gradient, np.array(constraints), np.array(upper), np.array(lower), sense, rho_soft=1e-10
    )
    return path


def update_reference_path(
    reference_path: FloatArray, planned_path: FloatArray, run: pd.DataFrame, side_sign: float
) -> FloatArray:
    """Return the next attempt's reference path: an iterative learning update from the error of `run`."""
    monotonic_x = np.maximum.accumulate(run["x"].to_numpy())
    driven_path = np.interp(_STATIONS, monotonic_x, side_sign * run["y"].to_numpy(), right=np.nan)
    error = np.clip(np.nan_to_num(planned_path - driven_path), -_MAX_LEARNING_ERROR, _MAX_LEARNING_ERROR)
    return reference_path + _LEARNING_GAIN * error


@functools.lru_cache(256)
def compute_preview_gains(vehicle: Vehicle, model: str, speed: float) -> tuple[FloatArray, FloatArray]:
    """Return the feedback and preview gains of Sharp and Valtetsiotis's optimal preview driver.

    The steer increment per control step is feedback · (y, yaw, vy, yaw rate, steer) + preview · (the
    reference y at each future control step).
    """
    A, B = discretize(*_build_driver_model(vehicle, model, speed), CONTROL_DT)
    Q = np.diag([_PATH_ERROR_SCALE**-2, 0, 0, 0, 0])
    R = np.array([[_compute_max_steer_increment(vehicle) ** -2]])
    (K,), P = solve_discrete_lqr(A, B, Q, R)
    costate_gain = np.linalg.solve(R + B.T @ P @ B, B.T)[0]
    preview_gains, costate = [], Q[_Y]
    for _ in range(round(_PREVIEW_TIME / CONTROL_DT)):
        preview_gains.append(costate_gain @ costate)
        costate = (A - B * K).T @ costate
    preview_gains[-1] += K[_Y] - sum(preview_gains)  # the reference is constant beyond the preview horizon
    return -K, np.array(preview_gains)


def make_preview_driver(
    vehicle: Vehicle, side_sign: float, reference_paths: Mapping[float, FloatArray]
) -> Driver:
    """Return a driver that tracks `reference_paths`, which has a path for each entry speed in the batch."""
    max_increment, max_steer = _compute_max_steer_increment(vehicle), vehicle.max_steer
    dry_slip_limit = _SLIP_LIMIT_FACTOR * vehicle.axle_load[0] / vehicle.cornering_stiffness[0]
    # Interpolate linearly over the substeps, back from the angle at the end of the control step.
    substep_fractions = np.arange(1 - SUBSTEP_COUNT, 1) / SUBSTEP_COUNT

    def make_steering_law(engine: Engine) -> SteeringLaw:
        cars = engine.config.model.view_columns(engine.cars)
        speeds = ProvingGround.view_columns(engine.tasks).scenario.speed.tolist()
        gains = [compute_preview_gains(vehicle, engine.config.settings.model, speed) for speed in speeds]
        feedback_gains, preview_gains = map(np.array, zip(*gains, strict=True))
        preview_times = CONTROL_DT * np.arange(1, preview_gains.shape[1] + 1)
        # The paths are concatenated, so that one interpolation serves the whole batch.
        paths = side_sign * np.concatenate([reference_paths[speed] for speed in speeds])
        path_indices, path_offsets = (
            np.arange(len(paths)),
            len(_STATIONS) * np.arange(engine.env_count)[:, None],
        )
        slip_limit = dry_slip_limit * cars.friction.mean(axis=1)
        steer = np.zeros(engine.env_count)
        # Views into the engine's arrays, which every step updates.
        cg_offset, state = cars.parameters.cg_offset, cars.state
        x, y, yaw, vx, vy, yaw_rate = state.x, state.y, state.yaw, state.vx, state.vy, state.yaw_rate

        def compute_steer(step: int) -> FloatArray:
            stations = np.clip((x + cg_offset)[:, None] + vx[:, None] * preview_times, 0, len(_STATIONS) - 1)
            reference_y = np.interp(path_offsets + stations, path_indices, paths)
            cg_y, cg_vy = y + cg_offset * np.sin(yaw), vy + cg_offset * yaw_rate
            driver_state = np.stack([cg_y, yaw, cg_vy, yaw_rate, steer], axis=1)
            feedback = (feedback_gains * driver_state).sum(axis=1)
            requested = steer + feedback + (preview_gains * reference_y).sum(axis=1)
            # Anti-windup: steer beyond the front tires' saturation adds no force.
            front_course = np.arctan2(cg_vy + vehicle.cg_to_front_axle * yaw_rate, vx)
            requested = np.clip(requested, front_course - slip_limit, front_course + slip_limit)
            increment = np.clip(
                np.clip(requested, -max_steer, max_steer) - steer, -max_increment, max_increment
            )
            steer[...] += increment
            return steer[:, None] + increment[:, None] * substep_fractions

        return compute_steer

    return make_steering_law


def _compute_max_steer_increment(vehicle: Vehicle) -> float:
    return _MAX_HANDWHEEL_RATE * CONTROL_DT / vehicle.steering_ratio


def _build_driver_model(vehicle: Vehicle, model: str, speed: float) -> tuple[FloatArray, FloatArray]:
    """Return the continuous-time A and B of the driver's internal model."""
    pose, velocity = slice(_Y, _YAW + 1), slice(_VY, _YAW_RATE + 1)
    system = np.zeros((_STATE_COUNT, _STATE_COUNT + 1))  # [A B]
    system[_STEER, _STEER_INCREMENT] = 1 / CONTROL_DT
    if MODELS[model].has_tires:
        plant = compute_linear_model(vehicle, "single_track", speed)
        system[velocity, velocity], system[velocity, _STEER] = plant.A, plant.B[:, 0]
        system[_Y, _YAW], system[_Y, _VY], system[_YAW, _YAW_RATE] = speed, 1.0, 1.0
    else:
        plant = compute_linear_model(vehicle, model, speed)
        system[pose, pose], system[pose, _STEER] = plant.A, plant.B[:, 0]
        system[velocity, velocity] = -np.eye(2)  # unused states, made stable for the Riccati equation
    return system[:, :_STATE_COUNT], system[:, _STATE_COUNT:]
