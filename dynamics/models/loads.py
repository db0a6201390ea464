"""Vertical wheel loads of a car that rolls but does not heave or pitch."""

from ..compiled import Quad, clip, inline, quad
from ..vehicle.chassis import GRAVITY, Chassis


@inline
def compute_roll_moments(chassis: Chassis, ay: float, roll: float, roll_rate: float) -> tuple[float, float]:
    """Return the front and rear axles' roll moments, N m: the elastic plus the geometric load transfer."""
    front = (
        chassis.kf * roll
        + chassis.df * roll_rate
        + (chassis.ms * chassis.b * chassis.hf / chassis.L + chassis.muf * chassis.hu) * ay
    )
    rear = (
        chassis.kr * roll
        + chassis.dr * roll_rate
        + (chassis.ms * chassis.a * chassis.hr / chassis.L + chassis.mur * chassis.hu) * ay
    )
    return front, rear


@inline
def compute_unbounded_ltr(chassis: Chassis, ay: float, roll: float, roll_rate: float) -> float:
    """Return the load-transfer ratio with negative wheel loads allowed, so that it can exceed ±1."""
    front_moment, rear_moment = compute_roll_moments(chassis, ay, roll, roll_rate)
    return 2.0 * (front_moment / chassis.Bf + rear_moment / chassis.Br) / (chassis.m * GRAVITY)


@inline
def compute_wheel_loads(chassis: Chassis, ax: float, ay: float, roll: float, roll_rate: float) -> Quad:
    """Return the wheel loads, N. They are never negative and always sum to the weight."""
    # `front` and `rear` are the mean loads per wheel, after the longitudinal transfer.
    mass_moment = chassis.ms * chassis.hs + (chassis.muf + chassis.mur) * chassis.hu
    rearward_transfer = mass_moment / (2 * chassis.L) * ax
    half_weight = chassis.m * GRAVITY / 2
    front = clip(chassis.static_load[0] - rearward_transfer, 0.0, half_weight)
    rear = half_weight - front

    front_moment, rear_moment = compute_roll_moments(chassis, ay, roll, roll_rate)
    # Once an axle's inner wheel lifts, the other axle carries the excess roll moment.
    front_excess = front_moment - clip(front_moment, -front * chassis.Bf, front * chassis.Bf)
    rear_excess = rear_moment - clip(rear_moment, -rear * chassis.Br, rear * chassis.Br)
    front_transfer = clip((front_moment + rear_excess) / chassis.Bf, -front, front)
    rear_transfer = clip((rear_moment + front_excess) / chassis.Br, -rear, rear)
    return quad(front - front_transfer, front + front_transfer, rear - rear_transfer, rear + rear_transfer)


@inline
def compute_ltr(fz: Quad) -> float:
    """Return the load-transfer ratio of the wheel loads `fz`: (right − left) / total."""
    left, right = fz[0] + fz[2], fz[1] + fz[3]
    return (right - left) / (right + left)
