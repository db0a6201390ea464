"""LQR for yaw stability and rollover: a steering correction, and a yaw moment from motors and brakes.

The reference is the linear model's steady state at the target yaw rate. Feedforward steers toward it,
feedback acts on the state's deviation from it, and the gains are scheduled on speed.
"""

from typing import Annotated, Any, ClassVar

import numpy as np

from ...dynamics.actuators import Controls
from ...dynamics.compiled import (
    Array,
    FloatArray,
    Quad,
    clip,
    copysign,
    inline,
    maximum,
    minimum,
    quad,
    sum_wheels,
)
from ...dynamics.components.powertrain import compute_drive_fractions
from ...dynamics.linearization import compute_linear_model
from ...dynamics.vehicle.chassis import GRAVITY
from ...envs.config import Config
from ...envs.tasks.rollover import RolloverObservation
from ...envs.tasks.stability import StabilityObservation, compute_reference_yaw_rate
from ..rules.stability import brake_one_side
from ..settings import Tuned
from .design import LqrController, LqrDesign, design_lqr, find_schedule_interval, interpolate_gain

_SCHEDULE_SPEEDS = (2.0, 4.0, 7.0, 11.0, 16.0, 22.0, 30.0, 40.0, 55.0, 70.0)  # m/s
_STATE_NAMES = ("vy", "yaw_rate", "roll", "roll_rate", "steer", "yaw_moment")
_VY, _YAW_RATE, _ROLL, _STEER = map(_STATE_NAMES.index, ("vy", "yaw_rate", "roll", "steer"))
_FRONT_LEFT, _REAR_LEFT = 0, 2  # wheel indices
_VECTORING_FRICTION_FRACTION = 0.5  # by the friction circle, 87% of the lateral force remains

ScheduleTable = Annotated[FloatArray, Array(len(_SCHEDULE_SPEEDS), len(_STATE_NAMES))]


class StabilityLqr(LqrController):
    """Yaw-rate tracking, with control allocation of the yaw moment to the motors and then the brakes."""

    design_model: ClassVar[str]

    yaw_rate_weight: Annotated[
        float, Tuned(5, 150, "Weight of the yaw-rate error per rad/s; a full steering correction has 1")
    ]
    sideslip_weight: Annotated[float, Tuned(2, 100, "Weight of the sideslip, per rad")]
    brake_weight: Annotated[
        float, Tuned(0.08, 8, "Weight of the yaw moment, relative to that of one side braking at friction 1")
    ]
    feedforward: Annotated[float, Tuned(0.4, 1.5, "Fraction of the driver's excess steer that is canceled")]
    steer_lead: Annotated[float, Tuned(0.005, 0.3, "Extrapolation time of the driver's steer, s")]
    spillover: Annotated[
        float, Tuned(0.15, 3, "Control allocation: fraction of the saturated steering moment to reallocate")
    ]
    rear_grip_share: Annotated[
        float, Tuned(0.05, 1, "Fraction of a rear wheel's friction limit that its brake may use")
    ]
    drive_gain: Annotated[float, Tuned(10, 400, "Drive command per fraction of the entry speed lost")]
    drive_grip_share: Annotated[
        float, Tuned(0.2, 1.6, "Fraction of the driven wheels' friction limit that the drive may use")
    ]

    speeds: Annotated[FloatArray, Array(len(_SCHEDULE_SPEEDS))]
    steady_states: ScheduleTable  # per rad/s of yaw rate
    steer_gains: ScheduleTable
    moment_gains: ScheduleTable
    wheelbase: float  # m
    understeer_gradient: float
    steer_range: float  # rad; 0 without a steering action
    moment_per_steer: float  # N m/rad
    max_brake_moments: Quad  # yaw moment of each brake at full command, N m
    rear_friction_moment: float  # yaw moment of one rear wheel at the limit of friction 1, N m
    friction_limited_drive: float  # drive command that saturates the driven wheels at friction 1
    max_motor_torque: Quad  # N m, in both directions; 0 without a motor at each wheel
    max_motor_power: Quad  # W
    moment_per_torque: Quad  # yaw moment per N m of drive torque
    friction_limited_torque: Quad  # torque that saturates each wheel at friction 1, N m
    wheel_radius: float  # m

    def design(self, config: Config) -> None:
        vehicle, chassis = config.vehicle, config.vehicle.make_chassis()
        self.assign(speeds=_SCHEDULE_SPEEDS)
        self.wheelbase, self.wheel_radius = vehicle.wheelbase, chassis.Rw
        self.understeer_gradient = max(vehicle.understeer_gradient, 0.0)
        if "steer_correction" in config.action_slots:
            self.steer_range = vehicle.max_steer_correction
        self.moment_per_steer = vehicle.cornering_stiffness[0] * vehicle.cg_to_front_axle
        max_brake_torques = np.repeat([vehicle.max_front_brake_torque, vehicle.max_rear_brake_torque], 2)
        self.max_brake_moments = max_brake_torques * chassis.wheel_y / chassis.Rw
        self.rear_friction_moment = chassis.static_load[_REAR_LEFT] * chassis.Br / 2
        axle_fractions = np.array([vehicle.front_drive_share, 1 - vehicle.front_drive_share])
        self.friction_limited_drive = (
            chassis.Rw / vehicle.max_drive_torque / np.max(axle_fractions / vehicle.axle_load)
        )
        if "drive_fl" in config.action_slots:
            wheel_fractions = compute_drive_fractions(vehicle)
            max_torque = min(vehicle.max_drive_torque, vehicle.max_engine_brake_torque)
            self.max_motor_torque = max_torque * wheel_fractions
            self.max_motor_power = vehicle.max_drive_power * wheel_fractions
        self.moment_per_torque = -chassis.wheel_y / chassis.Rw
        self.friction_limited_torque = chassis.static_load * chassis.Rw

        for i, speed in enumerate(_SCHEDULE_SPEEDS):
            design = self.design_at(config, speed)
            columns = [_STATE_NAMES.index(name) for name in design.states]
            self.steer_gains[i, columns], self.moment_gains[i, columns] = design.K

            # Solve A x + B steer = 0 and yaw_rate = 1 for x and steer.
            plant = compute_linear_model(vehicle, self.design_model, speed)
            identity = np.eye(len(plant.states) + 1)
            coefficients = np.vstack([np.hstack([plant.A, plant.B[:, :1]]), identity[_YAW_RATE]])
            self.steady_states[i, columns[:-1]] = np.linalg.solve(coefficients, identity[-1])

    def design_at(self, config: Config, speed: float) -> LqrDesign:
        vehicle, actions = config.vehicle, config.action_slots
        plant = compute_linear_model(vehicle, self.design_model, speed)
        output_weights = [getattr(self, f"{name}_weight", 0.0) for name in plant.outputs]
        # A missing actuator has a zero column in B, and therefore a zero gain.
        input_mask = ["steer_correction" in actions, "brake_fl" in actions or "drive_fl" in actions]
        moment_scale = vehicle.mass * GRAVITY * vehicle.front_track / 4 / (self.brake_weight + 1e-3)
        moment_lag = vehicle.drive_lag if "drive_fl" in actions else vehicle.brake_lag
        return design_lqr(
            A=plant.A,
            B=plant.B * input_mask,
            state_names=plant.states,
            actuator_lags={"steer": vehicle.steer_correction_lag, "yaw_moment": moment_lag},
            weighted_outputs=np.diag(output_weights) @ plant.C,
            command_scales=np.array([vehicle.max_steer_correction, moment_scale]),
            dt=config.step,
        )

    @inline
    def track_yaw_rate(
        self, observation: Any, roll: float, roll_rate: float, max_yaw_rate: float, command: Controls
    ) -> None:
        """Set `command` to track the target yaw rate, limited to ±`max_yaw_rate`."""
        speed, friction = observation.speed, observation.friction_estimate
        interval = find_schedule_interval(self.speeds, speed)
        target = clip(observation.yaw_rate_target, -max_yaw_rate, max_yaw_rate)

        driver_steer = observation.driver_steer + self.steer_lead * observation.driver_steer_rate
        reference_yaw_rate = compute_reference_yaw_rate(
            self.wheelbase, self.understeer_gradient, driver_steer, speed, friction
        )
        steer_per_yaw_rate = interpolate_gain(self.steady_states, interval, _STEER)
        excess_steer = driver_steer - steer_per_yaw_rate * clip(
            reference_yaw_rate, -max_yaw_rate, max_yaw_rate
        )
        steer, moment = -self.feedforward * excess_steer, 0.0

        available_torque = minimum(
            self.max_motor_torque, self.max_motor_power * self.wheel_radius / maximum(speed, 1.0)
        )
        brakes = quad(observation.brake_fl, observation.brake_fr, observation.brake_rl, observation.brake_rr)
        motors = quad(observation.drive_fl, observation.drive_fr, observation.drive_rl, observation.drive_rr)
        state_errors = (  # in the order of _STATE_NAMES
            observation.sideslip * speed - interpolate_gain(self.steady_states, interval, _VY) * target,
            observation.yaw_rate - target,
            roll - interpolate_gain(self.steady_states, interval, _ROLL) * target,
            roll_rate,
            observation.steer_correction * self.steer_range
            - clip(steer, -self.steer_range, self.steer_range),
            sum_wheels(self.max_brake_moments * brakes)
            + sum_wheels(self.moment_per_torque * available_torque * motors),
        )
        for k in range(len(state_errors)):
            steer -= interpolate_gain(self.steer_gains, interval, k) * state_errors[k]
            moment -= interpolate_gain(self.moment_gains, interval, k) * state_errors[k]

        saturated_steer = clip(steer, -self.steer_range, self.steer_range)
        command.steer = saturated_steer / (self.steer_range + 1e-12)
        moment += self.spillover * self.moment_per_steer * (steer - saturated_steer)
        max_drive = self.drive_grip_share * self.friction_limited_drive * friction
        command.drive = clip(self.drive_gain * observation.speed_lost, 0.0, max_drive)
        if sum_wheels(available_torque) > 0.0:
            moment = self.allocate_to_motors(moment, available_torque, friction, command)
        self.allocate_to_brakes(moment, observation.ay, friction, command)

    @inline
    def allocate_to_motors(
        self, moment: float, available_torque: Quad, friction: float, command: Controls
    ) -> float:
        """Produce a yaw moment by torque vectoring, and return the unallocated remainder, N m.

        One side drives and the other regenerates. Each wheel contributes in proportion to its motor and
        friction limit, and the drive command gets the remaining margin.
        """
        friction_limits = _VECTORING_FRICTION_FRACTION * friction * self.friction_limited_torque
        torque_limits = minimum(available_torque, friction_limits) + 1e-9
        max_moment = sum_wheels(torque_limits * abs(self.moment_per_torque))
        fraction = clip(moment / max_moment, -1.0, 1.0)
        drive_torque = minimum(command.drive * available_torque, (1.0 - abs(fraction)) * torque_limits)
        torque = fraction * copysign(torque_limits, self.moment_per_torque) + drive_torque
        command.motors = torque / (available_torque + 1e-9)
        return moment - fraction * max_moment

    @inline
    def allocate_to_brakes(self, moment: float, ay: float, friction: float, command: Controls) -> None:
        """Produce a yaw moment, N m, by differential braking.

        Braking reduces a wheel's lateral force, which adds understeer at the front and oversteer at the
        rear. So the front brake has priority for a moment against the turn, and the rear one otherwise.
        """
        magnitude = abs(moment)
        full_front, full_rear = self.max_brake_moments[_FRONT_LEFT], self.max_brake_moments[_REAR_LEFT]
        rear_limit = minimum(self.rear_grip_share * self.rear_friction_moment * friction, full_rear)
        rear_demand = magnitude - full_front if moment * ay < 0.0 else magnitude
        rear_moment = clip(rear_demand, 0.0, maximum(rear_limit, 0.0))
        front_moment = magnitude - rear_moment
        command.brake = brake_one_side(moment, front_moment / full_front, rear_moment / full_rear)


class YawLqr(StabilityLqr):
    """The LQR of the yaw task, designed on the single-track model."""

    design_model = "single_track"

    def act(self, observation: StabilityObservation, command: Controls) -> None:
        self.track_yaw_rate(observation, 0.0, 0.0, np.inf, command)


class RolloverLqr(StabilityLqr):
    """The LQR of the rollover task, designed on the 8-DOF model. `safe_ltr` limits its target yaw rate."""

    design_model = "eight_dof"

    ltr_weight: Annotated[float, Tuned(1, 40, "Weight of the load-transfer ratio")]
    safe_ltr: Annotated[
        float, Tuned(0.65, 1.1, "Steady-state LTR of the nominal vehicle that limits the target yaw rate")
    ]
    ltr_per_ay: float  # s²/m

    def design(self, config: Config) -> None:
        super().design(config)
        plant = compute_linear_model(config.vehicle, self.design_model, 20.0)
        dc_gain = plant.D - plant.C @ np.linalg.solve(plant.A, plant.B)
        gain_from_steer = dict(zip(plant.outputs, dc_gain[:, 0], strict=True))
        self.ltr_per_ay = gain_from_steer["ltr"] / gain_from_steer["ay"]

    def act(self, observation: RolloverObservation, command: Controls) -> None:
        max_yaw_rate = self.safe_ltr / (self.ltr_per_ay * maximum(observation.speed, 1.0))
        self.track_yaw_rate(observation, observation.roll, observation.roll_rate, max_yaw_rate, command)
