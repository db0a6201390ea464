"""The kinematic bicycle model, in which the wheels roll without slip. Valid below about 20 km/h.

The origin is the center of the rear axle:

    dx/dt = v cos(yaw),   dy/dt = v sin(yaw),   d(yaw)/dt = v tan(steer) / L
"""

from ...common.units import KMH
from ..compiled import clip, cos, inline, sin, sum_wheels
from ..tires.forces import Tires
from ..vehicle.chassis import GRAVITY
from .point_mass import PointMassCar


class Kinematic(PointMassCar):
    """The kinematic bicycle. `state.yaw_rate` is algebraic: `evaluate` sets it from the steering angle."""

    max_step = 0.05
    has_tires = False
    max_valid_speed = 20 * KMH
    lateral_states = ("y", "yaw")
    lateral_outputs = ("y", "yaw", "yaw_rate")
    ignored_settings = PointMassCar.ignored_settings.union(
        {"tire", "form", "abs", "split_friction", "side_gust", "gust_time", "rear_steer"}
    )

    def prepare(self, tires: Tires) -> None:
        """Put the origin at the rear axle."""
        self.parameters.cg_offset = self.chassis.get_cg_to_rear()

    def set_lateral_state(self, tires: Tires, vy: float, yaw_rate: float) -> None:
        """Do nothing: the steering angle determines both `vy` and `yaw_rate`."""

    @inline
    def evaluate(self, tires: Tires) -> None:
        """Evaluate the kinematics and the longitudinal force balance."""
        chassis, parameters, inputs = self.chassis, self.parameters, self.inputs
        state, rate = self.state, self.rate
        curvature = sin(inputs.steer) / (cos(inputs.steer) * chassis.L)
        state.yaw_rate = state.vx * curvature
        self.set_pose_rates()

        drive_force = sum_wheels(inputs.drive) / chassis.Rw
        resistance = sum_wheels(inputs.brake) / chassis.Rw + self.compute_rolling_resistance()
        force = drive_force - resistance * self.resolve_dry_friction(drive_force, resistance)
        max_acceleration = 0.25 * sum_wheels(self.friction) * GRAVITY
        if self.is_speed_held():
            rate.vx = self.held_acceleration
        else:
            rate.vx = clip(force / chassis.m, -max_acceleration, max_acceleration)

        # Accelerations at the CG. The steering-rate term of ay is omitted.
        self.ax = rate.vx - parameters.cg_offset * state.yaw_rate**2
        self.ay = state.vx * state.yaw_rate + parameters.cg_offset * rate.vx * curvature
