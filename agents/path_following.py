"""The longitudinal control that the pure-pursuit and LQR parking controllers have in common."""

from typing import Annotated

from ..dynamics.actuators import Controls, build_actuators
from ..dynamics.compiled import as_array, atan, clip, copysign, inline, maximum, minimum, sqrt
from ..dynamics.vehicle import Vehicle
from ..dynamics.vehicle.chassis import GRAVITY
from ..envs.config import Config
from ..envs.tasks.parking import PREVIEW_EDGES, REFERENCE_WHEELBASE, ParkingObservation
from .base import Controller
from .settings import Tuned

PREVIEW_COUNT = len(PREVIEW_EDGES) - 1  # curvature channels, which are the first fields of the observation


def compute_speed_scale(vehicle: Vehicle) -> float:
    """Return the factor on speeds, at most 1.

    A small vehicle's actuators are no faster, so its shorter path must take the same time.
    """
    return min(vehicle.wheelbase / REFERENCE_WHEELBASE, 1.0)


class PathFollower(Controller):
    """Tracks a speed profile that respects the steering rate limit. A subclass computes the steer angle."""

    needs = ("steer", "drive")

    cruise_speed: Annotated[float, Tuned(1.5, 4, "Maximum reference speed, m/s")]
    deceleration: Annotated[
        float, Tuned(0.8, 4, "Deceleration before a curvature change or the end of a leg, m/s²")
    ]
    steering_distance: Annotated[
        float, Tuned(0.02, 0.4, "Maximum travel during a rate-limited steering change, wheelbases")
    ]
    speed_gain: Annotated[float, Tuned(1.5, 8, "Acceleration command per speed error, 1/s")]

    wheelbase: float  # m
    max_steer: float  # rad
    max_steer_rate: float  # rad/s
    max_drive_acceleration: float  # m/s²
    max_brake_deceleration: float  # m/s²; 0 without a brake action
    rolling_deceleration: float  # m/s²
    stop_tolerance: float  # m

    def design(self, config: Config) -> None:
        vehicle = config.vehicle
        actuators = build_actuators(vehicle, config.step, config.task.actuator_profile)
        speed_scale = compute_speed_scale(vehicle)
        self.cruise_speed *= speed_scale
        self.deceleration *= speed_scale
        self.wheelbase = vehicle.wheelbase
        self.max_steer = vehicle.max_steer
        self.max_steer_rate = vehicle.max_steer_rate
        self.max_drive_acceleration = actuators.drive_torque.sum() / vehicle.wheel_radius / vehicle.mass
        if "brake" in config.action_slots:
            self.max_brake_deceleration = actuators.brake_torque.sum() / vehicle.wheel_radius / vehicle.mass
        self.rolling_deceleration = vehicle.rolling_resistance * GRAVITY
        self.stop_tolerance = 0.4 * speed_scale * config.settings.position_tolerance

    def compute_steer_angle(self, observation: ParkingObservation) -> float:
        """Return the requested road-wheel angle, rad, positive to the left."""
        raise NotImplementedError

    def act(self, observation: ParkingObservation, command: Controls) -> None:
        steer_angle = clip(self.compute_steer_angle(observation), -self.max_steer, self.max_steer)
        command.steer = steer_angle / self.max_steer
        reference_speed = self.compute_reference_speed(observation, steer_angle)
        acceleration = self.speed_gain * (observation.direction * reference_speed - observation.speed)
        is_at_goal = observation.last_leg > 0.5 and abs(observation.leg_remaining) < self.stop_tolerance
        if self.max_brake_deceleration > 0.0 and (is_at_goal or acceleration * observation.speed < 0.0):
            brake_deceleration = maximum(abs(acceleration), 0.5 if is_at_goal else 0.0)
            command.brake += brake_deceleration / self.max_brake_deceleration
        else:
            rolling_compensation = copysign(self.rolling_deceleration, acceleration)
            command.drive = (acceleration + rolling_compensation) / self.max_drive_acceleration

    def compute_reference_speed(self, observation: ParkingObservation, steer_angle: float) -> float:
        """Return the reference speed in the direction of the leg, m/s. It is negative past the goal."""
        remaining = abs(observation.leg_remaining)
        # The linear term applies near the end, where the square root exceeds the speed loop's bandwidth.
        speed = minimum(
            sqrt(2.0 * self.deceleration * remaining),
            0.35 * self.speed_gain * (remaining + 0.5 * self.stop_tolerance),
        )
        steer_error = steer_angle - observation.steer * self.max_steer
        speed = minimum(minimum(speed, self.cruise_speed), self.compute_speed_limit(steer_error))
        curvatures = as_array(observation)
        for k in range(1, PREVIEW_COUNT):
            steer_change = atan(curvatures[k]) - atan(curvatures[max(k - 2, 0)])
            distance = PREVIEW_EDGES[k] * self.wheelbase - PREVIEW_EDGES[1] * self.wheelbase
            speed_limit = self.compute_speed_limit(steer_change)
            speed = minimum(speed, sqrt(speed_limit**2 + 2.0 * self.deceleration * distance))
        return copysign(speed, observation.leg_remaining)

    @inline
    def compute_speed_limit(self, steer_change: float) -> float:
        """Return the speed, m/s, at which `steer_change`, rad, completes within `steering_distance`."""
        return self.steering_distance * self.wheelbase * self.max_steer_rate / (abs(steer_change) + 1e-9)
