"""The driver interface of the maneuvers, and open-loop drivers."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...dynamics.compiled import FloatArray
from ...dynamics.vehicle import Vehicle
from ...envs.engine import Engine
from ...envs.tasks.proving_ground import SUBSTEP_COUNT, ProvingGround

CONTROL_DT = ProvingGround.step_time  # s; the period of the driver and the agent
SAMPLE_DT = CONTROL_DT / SUBSTEP_COUNT  # s; the physics substep, at which runs are recorded
ONSET_TIME = 1.0  # s of straight running before a maneuver

_BLOCK_STEP_COUNT = 256  # control steps for which an open-loop input is evaluated in one call

# Maps a control step's index to the road-wheel angle at the end of each of its substeps, rad.
SteeringLaw: TypeAlias = Callable[[int], FloatArray]
# Creates the steering law for an engine that was just reset.
Driver: TypeAlias = Callable[[Engine], SteeringLaw]


def make_open_loop_driver(compute_angle: Callable[[FloatArray], FloatArray]) -> Driver:
    """Return a driver that applies the road-wheel angle `compute_angle(time)`, rad."""

    def make_steering_law(engine: Engine) -> SteeringLaw:
        @functools.lru_cache(1)
        def compute_block(block_index: int) -> FloatArray:
            sample_count = _BLOCK_STEP_COUNT * SUBSTEP_COUNT
            times = (block_index * sample_count + 1 + np.arange(sample_count)) * SAMPLE_DT
            return compute_angle(times).reshape(_BLOCK_STEP_COUNT, SUBSTEP_COUNT)

        return lambda step: compute_block(step // _BLOCK_STEP_COUNT)[step % _BLOCK_STEP_COUNT]

    return make_steering_law


def make_ramp_driver(handwheel_rate: float, vehicle: Vehicle) -> Driver:
    """Return a driver that steers at `handwheel_rate`, rad/s, from `ONSET_TIME` up to the steering lock."""
    steer_rate, max_steer = handwheel_rate / vehicle.steering_ratio, vehicle.max_steer
    return make_open_loop_driver(
        lambda time: np.clip(steer_rate * np.maximum(time - ONSET_TIME, 0.0), -max_steer, max_steer)
    )
