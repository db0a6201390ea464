"""MPC for parking: path and speed tracking, with a soft constraint on the clearance to the parked cars.

It plans one leg at a time, to a stop at the leg's end. The speed reference ignores curvature: the optimizer
reduces the speed where the steering rate constraint requires it.
"""

from typing import Annotated

from ...dynamics.compiled import (
    Array,
    FloatArray,
    Record,
    as_array,
    copysign,
    get_record,
    inline,
    maximum,
    minimum,
    sqrt,
)
from ...dynamics.models.kinematic import Kinematic
from ...envs.config import Config
from ...envs.tasks.bays import Bay, Footprint, build_footprint
from ...envs.tasks.parking import MAX_CLEARANCE, MAX_SEGMENT_DISTANCE, PREVIEW_EDGES, ParkingObservation
from ...envs.tasks.path import Arc, append_arc, project_onto_path, rotate_to_frame, update_arc_distances
from ..path_following import PREVIEW_COUNT, compute_speed_scale
from ..settings import Tuned
from .problem import MpcProblem, PredictionParameters


class ParkingResiduals(Record):
    """The weighted tracking errors of one step."""

    lateral: float
    heading: float
    speed: float


class ParkingConstraints(Record):
    """The soft constraints of one step."""

    clearance: float
    travel_direction: float


class ParkingMpc(MpcProblem):
    """The MPC problem of the parking task, on the kinematic model."""

    model = "kinematic"
    needs = ("steer", "drive")

    car: Kinematic
    residuals: ParkingResiduals
    constraints: ParkingConstraints
    penalty_weights: ParkingConstraints

    lateral_weight: Annotated[
        float, Tuned(15, 150, "Weight of the lateral error per wheelbase; the speed error has 1 per m/s")
    ]
    heading_weight: Annotated[float, Tuned(5, 80, "Weight of the heading error, per rad")]
    goal_weight: Annotated[
        float, Tuned(0.3, 10, "Relative increase of both weights over the last wheelbase before the goal")
    ]
    cruise_speed: Annotated[float, Tuned(1.5, 4, "Maximum reference speed, m/s")]
    deceleration: Annotated[float, Tuned(0.8, 4, "Deceleration before the end of a leg, m/s²")]
    approach_rate: Annotated[
        float, Tuned(2, 8, "Reference speed per remaining distance near the end of a leg, 1/s")
    ]
    safe_clearance: Annotated[float, Tuned(0.05, 0.2, "Soft lower bound on the clearance, vehicle widths")]
    clearance_penalty: Annotated[float, Tuned(5, 100, "Weight of a clearance violation, per vehicle width")]

    footprint: Footprint
    speed_scale: float
    stop_tolerance: float  # m
    path: Annotated[FloatArray, Array(PREVIEW_COUNT, Arc.slot_count)]  # starts at the rear axle's projection
    bay: Bay
    arc_index: int
    direction: float  # 1 forward, −1 reverse
    leg_length: float  # m
    is_last_leg: bool

    def design(self, config: Config) -> None:
        self.footprint = build_footprint(config.vehicle)
        self.speed_scale = compute_speed_scale(config.vehicle)
        self.stop_tolerance = 0.4 * self.speed_scale * config.settings.position_tolerance
        self.penalty_weights.clearance = self.clearance_penalty * MAX_CLEARANCE / self.footprint.width
        self.penalty_weights.travel_direction = 200.0
        # Rolling resistance is a deadband at rest, in which the Jacobian with respect to drive is zero.
        self.car.chassis.rolling_resistance = 0.0

    def set_initial_state(
        self, observation: ParkingObservation, parameters: PredictionParameters, is_cold_start: bool
    ) -> None:
        state, bay = self.car.state, self.bay
        wheelbase, curvatures = self.footprint.wheelbase, as_array(observation)
        for k in range(PREVIEW_COUNT):
            length = (PREVIEW_EDGES[k + 1] - maximum(PREVIEW_EDGES[k], 0.0)) * wheelbase
            append_arc(self.path, k, observation.direction, length, curvatures[k] / wheelbase)
        update_arc_distances(self.path, PREVIEW_COUNT)
        self.arc_index = 0
        self.direction = observation.direction
        self.is_last_leg = observation.last_leg > 0.5
        # `leg_remaining` saturates at MAX_SEGMENT_DISTANCE, beyond which the end of the leg is unknown.
        is_end_known = observation.leg_remaining < 0.99 * MAX_SEGMENT_DISTANCE
        self.leg_length = observation.leg_remaining if is_end_known else 1.5 * MAX_SEGMENT_DISTANCE

        state.x, state.y = 0.0, observation.lateral_error
        state.yaw, state.vx = observation.heading_error, observation.speed
        goal_x, goal_y = rotate_to_frame(observation.goal_x, observation.goal_y, -state.yaw)
        bay.x, bay.y, bay.yaw = goal_x, state.y + goal_y, state.yaw + observation.goal_yaw
        bay.neighbor_x, bay.neighbor_y = observation.neighbor_x, observation.neighbor_y
        self.initialize_forces(parameters, is_cold_start)

    @inline
    def update_outputs(self, parameters: PredictionParameters) -> None:
        state, footprint = self.car.state, self.footprint
        self.arc_index, arc_distance, lateral_error = project_onto_path(
            self.path, self.arc_index, state.x, state.y
        )
        arc = get_record(Arc, self.path, self.arc_index)
        remaining = self.leg_length - arc.start - arc_distance
        goal_proximity = maximum(1.0 - abs(remaining) / footprint.wheelbase, 0.0) * self.is_last_leg
        weight_factor = 1.0 + self.goal_weight * goal_proximity
        self.residuals.lateral = weight_factor * self.lateral_weight * lateral_error / footprint.wheelbase
        heading_error = state.yaw - arc.get_heading_at(arc_distance)
        self.residuals.heading = weight_factor * self.heading_weight * heading_error

        # At the goal, stop within the tolerance. Before a reversal, overshoot by it, to reach the leg's end.
        if self.is_last_leg:
            stop_distance = maximum(abs(remaining) - self.stop_tolerance, 0.0)
        else:
            stop_distance = abs(remaining) + self.stop_tolerance
        approach_speed = minimum(
            sqrt(2.0 * self.speed_scale * self.deceleration * stop_distance),
            self.approach_rate * stop_distance,
        )
        reference_speed = copysign(minimum(approach_speed, self.speed_scale * self.cruise_speed), remaining)
        self.residuals.speed = (state.vx - self.direction * reference_speed) / self.speed_scale

        # Moving against the leg's direction often reduces the errors faster, but leaves the path's start.
        opposing_speed = -self.direction * state.vx if remaining > self.stop_tolerance else 0.0
        self.constraints.travel_direction = 1.0 + 0.1 * opposing_speed / self.speed_scale

        self.constraints.clearance = 0.0
        if self.bay.neighbor_x != 0.0 or self.bay.neighbor_y != 0.0:
            clearance = minimum(
                self.bay.compute_clearance(footprint, state.x, state.y, state.yaw), MAX_CLEARANCE
            )
            violation = self.safe_clearance * footprint.width - clearance
            self.constraints.clearance = 1.0 + violation / MAX_CLEARANCE
