"""LQR path tracking for parking."""

from typing import Annotated

import numpy as np

from ...common.errors import InputError
from ...dynamics.compiled import Array, FloatArray, as_array, atan, clip, maximum
from ...dynamics.linearization import compute_linear_model
from ...envs.config import Config
from ...envs.tasks.parking import PREVIEW_EDGES, ParkingObservation
from ..path_following import PREVIEW_COUNT, PathFollower
from ..settings import Tuned
from .design import LqrController, LqrDesign, design_lqr, find_schedule_interval, interpolate_gain

_SCHEDULE_SPEEDS = (-3.0, -1.5, -0.7, -0.1, 0.1, 0.7, 1.5, 3.0)  # m/s
_LATERAL_ERROR, _HEADING_ERROR, _STEER = range(3)  # state indices


class ParkingLqr(PathFollower, LqrController):
    """Curvature feedforward, with feedback on the lateral, heading and steering errors."""

    lateral_weight: Annotated[
        float, Tuned(2, 40, "Weight of the lateral error per wheelbase; the steer command has 1 per rad")
    ]
    heading_weight: Annotated[float, Tuned(0.3, 10, "Weight of the heading error, per rad")]
    steer_lead: Annotated[float, Tuned(0.05, 0.8, "Preview time of the curvature feedforward, s")]

    speeds: Annotated[FloatArray, Array(len(_SCHEDULE_SPEEDS))]
    gains: Annotated[FloatArray, Array(len(_SCHEDULE_SPEEDS), 3)]

    def design(self, config: Config) -> None:
        super().design(config)
        gains = [self.design_at(config, speed).K[0] for speed in _SCHEDULE_SPEEDS]
        self.assign(speeds=_SCHEDULE_SPEEDS, gains=gains)

    def design_at(self, config: Config, speed: float) -> LqrDesign:
        if speed == 0:
            raise InputError("speed must not be 0 m/s: the lateral error is uncontrollable at rest.")
        vehicle = config.vehicle
        plant = compute_linear_model(vehicle, "kinematic", speed)
        # The path is defined at the rear axle, and the plant's states at the CG.
        rear_axle_to_cg = np.array([[1.0, vehicle.cg_to_rear_axle], [0.0, 1.0]])
        return design_lqr(
            A=np.linalg.solve(rear_axle_to_cg, plant.A @ rear_axle_to_cg),
            B=np.linalg.solve(rear_axle_to_cg, plant.B),
            state_names=["lateral_error", "heading_error"],
            actuator_lags={"steer": vehicle.steer_lag},
            weighted_outputs=np.diag([self.lateral_weight / vehicle.wheelbase, self.heading_weight]),
            command_scales=np.ones(1),
            dt=config.step,
        )

    def compute_steer_angle(self, observation: ParkingObservation) -> float:
        # Schedule on the direction of the leg, since the heading gain changes sign with it.
        speed = abs(observation.speed)
        interval = find_schedule_interval(self.speeds, observation.direction * maximum(speed, 0.1))
        preview_distance = speed * self.steer_lead / self.wheelbase
        # Interpolate the curvature between the centers of the preview intervals.
        curvatures, curvature = as_array(observation), observation.curvature_0
        for k in range(1, PREVIEW_COUNT):
            previous_center = 0.5 * (PREVIEW_EDGES[k - 1] + PREVIEW_EDGES[k])
            center = 0.5 * (PREVIEW_EDGES[k] + PREVIEW_EDGES[k + 1])
            fraction = clip((preview_distance - previous_center) / (center - previous_center), 0.0, 1.0)
            curvature += fraction * (curvatures[k] - curvatures[k - 1])
        feedforward = atan(curvature)
        return feedforward - (
            interpolate_gain(self.gains, interval, _LATERAL_ERROR) * observation.lateral_error
            + interpolate_gain(self.gains, interval, _HEADING_ERROR) * observation.heading_error
            + interpolate_gain(self.gains, interval, _STEER)
            * (observation.steer * self.max_steer - feedforward)
        )
