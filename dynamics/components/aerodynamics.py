"""Aerodynamic drag, lift and side force."""

from ..compiled import Record, inline, sqrt
from ..compiled.vectors import Vector
from ..vehicle import Vehicle
from ..vehicle.chassis import Chassis

AIR_DENSITY = 1.2  # kg/m³
CENTER_OF_PRESSURE = 0.1  # of the side force, in wheelbases ahead of the CG


class Aerodynamics(Record):
    """Each area is a force coefficient times its reference area, m²."""

    drag_area: float
    side_area: float  # per rad of aerodynamic sideslip
    front_lift_area: float
    rear_lift_area: float

    @inline
    def compute_loads(self, chassis: Chassis, vx: float, vy: float) -> tuple[Vector, Vector]:
        """Return the force, N, and its moment about the sprung CG, N m, in the body frame in still air."""
        pressure_per_speed = 0.5 * AIR_DENSITY * sqrt(vx * vx + vy * vy)
        frontal_pressure = 0.5 * AIR_DENSITY * vx * vx
        side_force = -pressure_per_speed * self.side_area * vy
        front_lift = frontal_pressure * self.front_lift_area
        rear_lift = frontal_pressure * self.rear_lift_area
        force = (-pressure_per_speed * self.drag_area * vx, side_force, front_lift + rear_lift)
        pitch_moment = chassis.b * rear_lift - chassis.a * front_lift
        return force, (0.0, pitch_moment, CENTER_OF_PRESSURE * chassis.L * side_force)


def get_side_area(vehicle: Vehicle) -> float:
    """Return `vehicle.side_force_area`, or an estimate from the length and height, m²."""
    if vehicle.side_force_area is None:
        return 0.8 * vehicle.length * vehicle.height
    return vehicle.side_force_area


def build_aerodynamics(vehicle: Vehicle) -> Aerodynamics:
    """Return the aerodynamics of `vehicle`. The default drag coefficient is 0.3."""
    return Aerodynamics().assign(
        drag_area=0.3 * vehicle.width * vehicle.height if vehicle.drag_area is None else vehicle.drag_area,
        side_area=get_side_area(vehicle),
        front_lift_area=vehicle.front_lift_area,
        rear_lift_area=vehicle.rear_lift_area,
    )
