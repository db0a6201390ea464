"""Springs, dampers, anti-roll bars, stops, wheel kinematics and vertical tire compliance.

Travel is vertical, relative to the body, measured from the static position, and positive in bump.
"""

import math

import numpy as np

from ...common.errors import InputError
from ..compiled import Quad, Record, clip, inline, maximum, minimum, quad, sqrt, sum_wheels
from ..vehicle import Vehicle
from ..vehicle.chassis import GRAVITY

_DEFAULT_SPRING_FRACTION = 0.6  # of an axle's roll stiffness, if the vehicle has no spring rates
_LEFT_SIGN = quad(1.0, -1.0, 1.0, -1.0)


@inline
def swap_left_right(values: Quad) -> Quad:
    """Return, for each wheel, the value of the other wheel on its axle."""
    return quad(values[1], values[0], values[3], values[2])


class Suspension(Record):
    """The suspension and vertical tire parameters of each wheel."""

    spring_rate: Quad  # N/m
    damper_rate: Quad  # N s/m
    anti_roll_rate: Quad  # N per m by which this wheel's travel exceeds the opposite wheel's
    stop_rate: Quad  # N/m, beyond either end of the free travel
    bump_travel: float  # m
    rebound_travel: float
    tire_stiffness: Quad  # N/m
    tire_damping: Quad  # N s/m
    steer_per_travel: Quad  # rad/m, to the left
    camber_per_travel: Quad  # rad/m, leaning to the right
    steer_per_force: Quad  # rad/N of lateral force
    relaxation_length: float  # m

    @inline
    def compute_stop_deflection(self, travel: Quad) -> Quad:
        """Return the travel beyond the bump stop (positive) or the rebound stop (negative), m."""
        return travel - clip(travel, -self.rebound_travel, self.bump_travel)

    @inline
    def is_on_stop(self, travel: Quad) -> bool:
        """Return whether any wheel is beyond its free travel."""
        return sum_wheels(abs(self.compute_stop_deflection(travel))) > 0.0

    @inline
    def compute_force(self, travel: Quad, travel_rate: Quad) -> Quad:
        """Return the upward force on the body in excess of its static load, N."""
        stop_deflection = self.compute_stop_deflection(travel)
        return (
            self.spring_rate * travel
            + self.damper_rate * travel_rate
            + self.anti_roll_rate * (travel - swap_left_right(travel))
            + self.stop_rate * stop_deflection
        )

    def estimate_hop_eigenvalue(self, stiffness: Quad, wheel_mass: Quad) -> float:
        """Return the wheel-hop eigenvalue that limits the substep, 1/s, for a total `stiffness`, N/m.

        Heun's method adds energy to an oscillation, so the estimate is raised for a lightly damped mode.
        """
        frequency = sqrt(stiffness / wheel_mass)
        damping = (self.damper_rate + self.tire_damping) / wheel_mass
        overdamped = 0.5 * damping + sqrt(maximum(0.25 * damping * damping - frequency * frequency, 0.0))
        underdamped = frequency / sqrt(sqrt(minimum(5.0 * damping / frequency + 1e-4, 1.0)))
        eigenvalues = maximum(underdamped, overdamped)
        front, rear = eigenvalues[0], eigenvalues[2]
        return max(front, rear)


def build_suspension(vehicle: Vehicle) -> Suspension:
    """Return the suspension of `vehicle`. Unspecified rates are fitted to the 8-DOF model's roll response."""
    chassis = vehicle.make_chassis()

    def get_axle_values(name: str, default: Quad | float = 0.0) -> Quad:
        """Return `front_{name}` and `rear_{name}` per wheel, with `default` where unspecified."""
        values = [getattr(vehicle, f"{axle}_{name}") for axle in ("front", "front", "rear", "rear")]
        return np.where([value is None for value in values], default, [value or 0.0 for value in values])

    def get_value(name: str, default: float) -> float:
        value = getattr(vehicle, name)
        return default if value is None else value

    wheel_to_roll = 2 * chassis.wheel_y**2  # converts a wheel rate, N/m, to the axle's roll rate, N m/rad
    axle_stiffness, axle_damping = get_axle_values("roll_stiffness"), get_axle_values("roll_damping")
    roll_center, unsprung_mass = get_axle_values("roll_center_height"), get_axle_values("unsprung_mass")
    sprung_mass = 2 * chassis.static_load / GRAVITY - unsprung_mass

    # The 8-DOF roll stiffness is that of the suspension in series with the tires, and that model's unsprung
    # mass does not roll. Split the roll moment per rad into what the tires and the suspension each carry.
    ay_per_roll = (chassis.kf + chassis.kr) / (chassis.ms * max(chassis.h, 0.1 * chassis.hs, 1e-3))
    if chassis.h > 0.1 * chassis.hs:
        ay_per_roll -= GRAVITY
    tire_moment = axle_stiffness + (sprung_mass * roll_center + unsprung_mass * chassis.hu) * ay_per_roll
    suspension_moment = np.maximum(
        axle_stiffness + unsprung_mass * (chassis.hu - roll_center) * ay_per_roll, 0.0
    )
    tire_stiffness = vehicle.tire_vertical_stiffness or max(
        5 * (axle_stiffness / wheel_to_roll).mean(),
        2.5 * (tire_moment / wheel_to_roll).max(),
        10 * chassis.static_load.mean() / chassis.Rw,
    )
    suspension_roll_fraction = 1 - tire_moment / (tire_stiffness * wheel_to_roll)
    if suspension_roll_fraction.min() < 0.1:
        min_stiffness = (tire_moment / wheel_to_roll).max() / 0.9
        raise InputError(
            f"tire_vertical_stiffness = {tire_stiffness:g} N/m is too low for the roll stiffnesses, which "
            f"include the tire compliance; expected at least {min_stiffness:g} N/m."
        )
    roll_stiffness = suspension_moment / suspension_roll_fraction
    min_spring_rate = sprung_mass / 2 * 10 * GRAVITY / chassis.L  # a ride frequency of about 1 Hz on a car
    spring_rate = get_axle_values(
        "spring_rate", np.maximum(_DEFAULT_SPRING_FRACTION * roll_stiffness / wheel_to_roll, min_spring_rate)
    )
    anti_roll_stiffness = get_axle_values("anti_roll_bar", roll_stiffness - spring_rate * wheel_to_roll)

    steer_per_force = get_axle_values("compliance_steer")
    stiffness_change = np.abs(steer_per_force * np.repeat(vehicle.cornering_stiffness, 2) / 2)
    if stiffness_change.max() > 0.4:
        wheel = stiffness_change.argmax()
        raise InputError(
            f"{'front' if wheel < 2 else 'rear'}_compliance_steer = {steer_per_force[wheel]:g} changes the "
            f"axle's cornering stiffness by {stiffness_change[wheel]:.0%}; the limit is 40%. Is it in rad/N?"
        )
    return Suspension().assign(
        spring_rate=spring_rate,
        damper_rate=get_axle_values(
            "damper_rate", axle_damping / (wheel_to_roll * suspension_roll_fraction**2)
        ),
        anti_roll_rate=anti_roll_stiffness / (2 * wheel_to_roll),
        stop_rate=tire_stiffness,
        bump_travel=get_value("bump_travel", 0.3 * chassis.Rw),
        rebound_travel=get_value("rebound_travel", 0.3 * chassis.Rw),
        tire_stiffness=tire_stiffness,
        tire_damping=get_value(
            "tire_vertical_damping", 0.04 * math.sqrt(tire_stiffness * unsprung_mass.mean() / 2)
        ),
        steer_per_travel=-_LEFT_SIGN * get_axle_values("bump_toe"),
        camber_per_travel=-_LEFT_SIGN * get_axle_values("bump_camber", -0.15 / np.abs(2 * chassis.wheel_y)),
        steer_per_force=steer_per_force,
        relaxation_length=get_value("relaxation_length", 1.5 * chassis.Rw),
    )
