"""The gearbox and differentials, and wheel motors with regenerative braking."""

from typing import Annotated

import numpy as np

from ..compiled import (
    Array,
    FloatArray,
    Quad,
    Record,
    clip,
    copysign,
    inline,
    maximum,
    minimum,
    quad,
    sum_wheels,
    where,
)
from ..vehicle import Vehicle
from ..vehicle.parameters import MAX_GEARS
from .suspension import swap_left_right

_FADE_SPEED = 1.5  # m/s at the tread, below which the friction brakes take over from the motors


class Driveline(Record):
    """A gearbox with instantaneous shifts, and a limited-slip differential on each axle."""

    gear_count: int
    gear_ratios: Annotated[FloatArray, Array(MAX_GEARS)]  # engine speed / wheel speed, from first gear up
    max_engine_speed: float  # rad/s
    drive_fraction: Quad  # of the total drive torque
    locking_ratio: Quad  # fraction of the axle torque that the differential can move to the slower wheel

    @inline
    def compute_gear_factor(self, wheel_speed: Quad) -> float:
        """Return the torque in the lowest gear that `max_engine_speed` allows, relative to first gear."""
        ratios, max_factor = self.gear_ratios, 0.0
        shaft_speed = abs(sum_wheels(self.drive_fraction * wheel_speed))
        for gear in range(self.gear_count):
            rev_limiter = clip(50.0 * (1.0 - ratios[gear] * shaft_speed / self.max_engine_speed), 0.0, 1.0)
            max_factor = maximum(max_factor, rev_limiter * ratios[gear] / ratios[0])
        return max_factor if self.gear_count else 1.0

    @inline
    def compute_locking_torque(self, drive: Quad, wheel_speed: Quad, sensitivity: Quad) -> Quad:
        """Return the torque that equalizes each axle's wheel speeds, limited by `locking_ratio`, N m.

        `sensitivity` is d(wheel speed)/d(torque) over the step.
        """
        limit = 0.5 * self.locking_ratio * abs(drive + swap_left_right(drive))
        speed_difference = swap_left_right(wheel_speed) - wheel_speed
        return clip(speed_difference / (sensitivity + swap_left_right(sensitivity)), -limit, limit)


class Motors(Record):
    """One motor per wheel, with brake blending.

    A wheel always receives the requested torque: its motor supplies as much as its limits allow, and the
    friction brake supplies the remainder.
    """

    is_present: bool
    max_regeneration: Quad  # N m
    max_power: Quad  # W
    efficiency: float  # between the battery and a wheel, in both directions

    @inline
    def compute_torque_and_power(
        self, drive: Quad, brake: Quad, speed: Quad, transmitted_torque: Quad, radius: float
    ) -> tuple[Quad, float]:
        """Return the motor torques, N m, and the battery power, W.

        `speed` is the wheel speed, rad/s. `transmitted_torque` limits regeneration.
        """
        requested = drive - copysign(brake, speed) * where(abs(speed) > 0.0, 1.0, 0.0)
        fade = minimum(abs(speed) * (radius / _FADE_SPEED), 1.0)
        motor_limit = minimum(self.max_regeneration, self.max_power / (abs(speed) + 1e-9))
        limit = minimum(fade * motor_limit, transmitted_torque)
        torque = where(requested * speed < 0.0, clip(requested, -limit, limit), requested)
        power = torque * speed
        return torque, sum_wheels(where(power > 0.0, power / self.efficiency, power * self.efficiency))


class MotorOutputs(Record):
    """The results of `Motors.compute_torque_and_power`."""

    torque: Quad  # N m
    power: float  # drawn from the battery, W


def compute_drive_fractions(vehicle: Vehicle) -> Quad:
    """Return each wheel's fraction of the total drive torque."""
    front, rear = vehicle.front_drive_share / 2, (1 - vehicle.front_drive_share) / 2
    return quad(front, front, rear, rear)


def build_driveline(vehicle: Vehicle) -> Driveline:
    """Return the gearbox and differentials of `vehicle`."""
    gear_count = len(vehicle.gear_ratios)
    return Driveline().assign(
        gear_count=gear_count,
        gear_ratios=np.pad(vehicle.gear_ratios, (0, MAX_GEARS - gear_count)),
        max_engine_speed=vehicle.max_engine_speed,
        drive_fraction=compute_drive_fractions(vehicle),
        locking_ratio=np.repeat([vehicle.front_differential_lock, vehicle.rear_differential_lock], 2),
    )


def build_motors(vehicle: Vehicle) -> Motors:
    """Return the wheel motors of `vehicle`."""
    return Motors().assign(
        is_present=vehicle.wheel_motors,
        max_regeneration=vehicle.max_engine_brake_torque * compute_drive_fractions(vehicle),
        max_power=vehicle.max_drive_power * compute_drive_fractions(vehicle),
        efficiency=vehicle.motor_efficiency,
    )
