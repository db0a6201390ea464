"""The geometry of the contact between four thin, disk-shaped wheels and a plane road."""

from ..compiled import Quad, Record, cos, inline, maximum, sin, sqrt
from ..compiled.vectors import Vector, add_scaled, cross, dot, scale


class Contact(Record):
    """The contact points, in the body frame relative to the sprung CG. `normal` is the road normal."""

    height: Quad  # of the wheel's lowest point above the road, m; 0 at the static load
    vertical_velocity: Quad  # along the road normal, m/s
    x: Quad  # position on the road, m
    y: Quad
    z: Quad
    heading_x: Quad  # unit vector along the intersection of the wheel plane and the road
    heading_y: Quad
    heading_z: Quad

    @inline
    def update_position(self, hub: Vector, radius: float, normal: Vector, cg_height: float) -> None:
        """Set `height`, and project the lowest point of each wheel centered at `hub` onto the road."""
        normal_x, _, normal_z = normal
        in_plane_length = sqrt(maximum(normal_x * normal_x + normal_z * normal_z, 1e-12))
        lowest_point = add_scaled(hub, -radius / in_plane_length, (normal_x, 0.0, normal_z))
        self.height = cg_height + dot(normal, lowest_point)
        self.x, self.y, self.z = add_scaled(lowest_point, -self.height, normal)

    @inline
    def update_heading(self, steer: Quad, normal: Vector) -> Quad:
        """Set the heading for the wheel angles `steer`, and return the sine of each wheel's inclination."""
        spin_axis = (-sin(steer), cos(steer), 0.0)
        sin_inclination = dot(spin_axis, normal)
        cos_inclination = sqrt(maximum(1.0 - sin_inclination * sin_inclination, 1e-12))
        self.heading_x, self.heading_y, self.heading_z = scale(
            1.0 / cos_inclination, cross(spin_axis, normal)
        )
        return sin_inclination

    @inline
    def get_position(self) -> Vector:
        """Return the contact points, m."""
        return self.x, self.y, self.z

    @inline
    def get_heading(self) -> Vector:
        """Return the x axis of each wheel frame."""
        return self.heading_x, self.heading_y, self.heading_z

    @inline
    def rotate_to_body(self, fx: Quad, fy: Quad, fz: Quad, normal: Vector) -> Vector:
        """Return the body-frame components of a force given in the wheel frame."""
        heading = self.get_heading()
        return add_scaled(add_scaled(scale(fx, heading), fy, cross(normal, heading)), fz, normal)
