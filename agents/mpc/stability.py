"""MPC for yaw stability and rollover: yaw-rate tracking with soft limits on sideslip, friction and LTR."""

from typing import Annotated, Any

from ...dynamics.compiled import Quad, Record, atan2, cos, inline, maximum, minimum, quad, sin
from ...dynamics.models.eight_dof import EightDof
from ...dynamics.models.loads import compute_unbounded_ltr
from ...dynamics.models.single_track import SingleTrack
from ...dynamics.vehicle.chassis import GRAVITY
from ...envs.config import Config
from ...envs.tasks.rollover import RolloverObservation
from ...envs.tasks.stability import REFERENCE_TIME_CONSTANT, StabilityObservation, compute_reference_yaw_rate
from ..settings import Tuned
from .problem import MpcProblem, PredictionParameters, compute_huber_residual


class StabilityResiduals(Record):
    """The weighted tracking errors of one step."""

    yaw_rate: float
    speed: float


class StabilityConstraints(Record):
    """The soft constraints of one step."""

    friction_utilization: Quad
    sideslip: float
    ltr: float


class StabilityProblem(MpcProblem):
    """The common part of the yaw and rollover problems, including the disturbance observer."""

    forward_only = True  # engine braking is redundant with the brakes

    residuals: StabilityResiduals
    constraints: StabilityConstraints
    penalty_weights: StabilityConstraints

    speed_weight: Annotated[float, Tuned(0.5, 8, "Weight of the speed loss; the yaw-rate error has 1")]
    safe_sideslip: Annotated[
        float, Tuned(0.1, 0.6, "Soft limit on the sideslip, as a fraction of the task's `max_sideslip`")
    ]
    sideslip_penalty: Annotated[float, Tuned(0.1, 3, "Weight of a violation of `safe_sideslip`")]
    grip_share: Annotated[
        float, Tuned(0.3, 1.0, "Soft limit on each wheel's friction utilization by drive and brake")
    ]
    grip_penalty: Annotated[float, Tuned(0.5, 10, "Weight of a violation of `grip_share`")]
    steer_lead: Annotated[float, Tuned(0.02, 0.4, "Extrapolation time of the driver's steer, s")]
    front_grip: Annotated[float, Tuned(0.9, 1.3, "Assumed ratio of front friction to the friction estimate")]
    observer_gain: Annotated[
        float, Tuned(0.02, 0.6, "Disturbance observer gain: fraction of the prediction error per step")
    ]

    max_sideslip: float  # rad; the soft limit
    understeer_gradient: float
    driver_steer: float  # rad, as observed
    driver_steer_rate: float  # rad/s
    friction: float
    entry_speed: float  # m/s
    yaw_rate_target: float  # rad/s

    def design(self, config: Config) -> None:
        self.max_sideslip = (self.safe_sideslip + 1e-3) * config.settings.max_sideslip
        self.understeer_gradient = max(config.vehicle.understeer_gradient, 0.0)
        self.penalty_weights.assign(friction_utilization=self.grip_penalty, sideslip=self.sideslip_penalty)

    @inline
    def set_planar_state(
        self, observation: Any, parameters: PredictionParameters, is_cold_start: bool
    ) -> None:
        """Set the planar motion from `observation`, and update the disturbance observer."""
        car, state = self.car, self.car.state
        speed, yaw_rate, sideslip = observation.speed, observation.yaw_rate, observation.sideslip
        self.driver_steer, self.driver_steer_rate = observation.driver_steer, observation.driver_steer_rate
        self.yaw_rate_target = observation.yaw_rate_target
        self.friction = maximum(observation.friction_estimate, 0.05)
        if is_cold_start:
            self.entry_speed = maximum(speed / maximum(1.0 - observation.speed_lost, 0.01), 1.0)
        car.friction = self.friction * quad(self.front_grip, self.front_grip, 1.0, 1.0)

        # The observer lumps model errors, such as in the friction, into a yaw moment and a side force.
        gain = 0.0 if is_cold_start else minimum(self.observer_gain, 1.0)
        car.yaw_moment += gain * car.chassis.Izz * (yaw_rate - state.yaw_rate) / parameters.dt
        state.x, state.y, state.yaw, state.vx, state.yaw_rate = 0.0, 0.0, 0.0, speed, yaw_rate
        cg_vy = maximum(abs(speed), 1.0) * sin(sideslip) / cos(sideslip)
        state.vy = cg_vy - car.parameters.cg_offset * yaw_rate
        self.initialize_forces(parameters, is_cold_start)
        car.side_force += gain * car.chassis.m * (observation.ay - car.ay)

    @inline
    def predict_driver_steer(self) -> float:
        return self.driver_steer + self.driver_steer_rate * minimum(self.time, self.steer_lead)

    @inline
    def update_outputs(self, parameters: PredictionParameters) -> None:
        car, chassis, state = self.car, self.car.chassis, self.car.state
        reference = compute_reference_yaw_rate(
            chassis.L, self.understeer_gradient, self.predict_driver_steer(), state.vx, self.friction
        )
        self.yaw_rate_target += (reference - self.yaw_rate_target) * parameters.dt / REFERENCE_TIME_CONSTANT
        yaw_rate_error = state.yaw_rate - self.yaw_rate_target
        self.residuals.yaw_rate = yaw_rate_error * self.entry_speed / (0.25 * self.friction * GRAVITY)
        speed_loss = 1.0 - state.vx / self.entry_speed
        self.residuals.speed = self.speed_weight * compute_huber_residual(speed_loss, 0.02)

        # Adding 10% of the static load keeps the utilization of a lifted wheel finite.
        max_force = car.friction * (car.get_wheel_loads() + 0.1 * chassis.static_load)
        max_torque = chassis.Rw * (self.grip_share + 1e-3) * max_force
        self.constraints.friction_utilization = (car.inputs.drive - car.inputs.brake) / max_torque
        self.constraints.sideslip = atan2(car.get_cg_vy(), maximum(abs(state.vx), 1.0)) / self.max_sideslip
        self.update_ltr_constraint()

    @inline
    def update_ltr_constraint(self) -> None:
        """Set `constraints.ltr`. It stays 0 on a model without roll."""


class YawMpc(StabilityProblem):
    """The MPC problem of the yaw task, on the single-track model."""

    model = "single_track"

    car: SingleTrack

    def set_initial_state(
        self, observation: StabilityObservation, parameters: PredictionParameters, is_cold_start: bool
    ) -> None:
        self.set_planar_state(observation, parameters, is_cold_start)


class RolloverMpc(StabilityProblem):
    """The MPC problem of the rollover task, on the 8-DOF model with an assumed roof load."""

    model = "eight_dof"

    car: EightDof

    safe_ltr: Annotated[float, Tuned(0.75, 1.0, "Soft limit on the load-transfer ratio")]
    ltr_penalty: Annotated[float, Tuned(3, 60, "Weight of a violation of `safe_ltr`")]
    roof_load: Annotated[float, Tuned(0.05, 0.2, "Assumed roof load, as a fraction of the vehicle mass")]

    def design(self, config: Config) -> None:
        super().design(config)
        self.penalty_weights.ltr = self.ltr_penalty
        self.car.chassis.add_payload(self.roof_load * config.vehicle.mass, 0.0, config.vehicle.height)
        self.car.prepare(config.vehicle.make_tires())

    def set_initial_state(
        self, observation: RolloverObservation, parameters: PredictionParameters, is_cold_start: bool
    ) -> None:
        self.car.state.roll, self.car.state.roll_rate = observation.roll, observation.roll_rate
        self.set_planar_state(observation, parameters, is_cold_start)

    @inline
    def update_ltr_constraint(self) -> None:
        # The model's LTR saturates at 1, which would hide the magnitude of a violation.
        car, state = self.car, self.car.state
        ltr = compute_unbounded_ltr(car.chassis, car.scratch.origin_ay, state.roll, state.roll_rate)
        self.constraints.ltr = ltr / (self.safe_ltr + 1e-3)
