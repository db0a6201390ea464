"""A rigid body with four wheels, each a point mass that slides along a line fixed in the body.

All vectors are in the body frame, relative to the body's CG. With A the body's acceleration minus gravity
and alpha its angular acceleration, a wheel at r that slides by s along the unit vector d satisfies

    m (A + alpha × r + omega × (omega × r) + 2 omega × d s' + d s'') = F − W

where F is the road's force on the wheel and W the wheel's force on the body. Along d, W is the suspension
force. Normal to d, the wheel moves with the body and adds to its mass.
That leaves six equations in A and alpha:

    ms A = sum of W + force
    I alpha + omega × I omega = sum of (r × W + (contact − r) × F) + moment
"""

from ..compiled import Quad, Record, inline, maximum, quad, sqrt, sum_wheels
from ..compiled.vectors import Vector, add, add_scaled, cross, dot, scale, solve_3x3, sum_wheel_vectors
from ..vehicle.chassis import GRAVITY, Chassis


class Multibody(Record):
    """The mass properties and geometry of the body and its wheels, in SI units."""

    mass: float  # of the body, without the wheels
    Ixx: float  # about the body's CG
    Iyy: float
    Izz: float
    Ixz: float
    wheel_mass: Quad
    static_load: Quad  # on each tire
    x: Quad  # r at s = 0
    y: Quad
    z: Quad
    slide_y: Quad  # d, whose x component is 0
    slide_z: Quad
    inverse_mass_x: float  # reciprocal of the mass that moves with the body along each axis
    inverse_mass_y: float
    inverse_mass_z: float

    def load_chassis(self, chassis: Chassis) -> None:
        """Set every field from `chassis`."""
        # A massless wheel would have an infinite eigenvalue, so very light wheels take mass from the body.
        m = maximum(0.5 * quad(chassis.muf, chassis.muf, chassis.mur, chassis.mur), 0.01 * chassis.ms)
        self.wheel_mass = m
        self.mass = chassis.m - sum_wheels(m)
        a, b = chassis.a, chassis.b
        self.x = quad(a, a, -b, -b)
        self.y = chassis.wheel_y
        self.z = quad(1.0, 1.0, 1.0, 1.0) * (chassis.hu - chassis.hs)
        self.static_load = GRAVITY * (m + self.mass / (2 * chassis.L) * quad(b, b, a, a))
        self.Ixx = chassis.Ixx - chassis.ms * chassis.h**2
        self.Izz = maximum(
            chassis.Izz - sum_wheels(m * (self.x * self.x + self.y * self.y)), 0.2 * chassis.Izz
        )
        self.Iyy = maximum(self.Izz + chassis.Iyy_minus_Izz, 0.2 * self.Izz)
        self.Ixz = chassis.Ixz if chassis.Ixz**2 < 0.8 * self.Ixx * self.Izz else 0.0
        # A contact patch moves perpendicular to the line from it to the roll center.
        slope = quad(chassis.hf, chassis.hf, chassis.hr, chassis.hr) / self.y
        self.slide_z = 1.0 / sqrt(1.0 + slope * slope)
        self.slide_y = slope * self.slide_z
        self.inverse_mass_x = 1.0 / chassis.m
        self.inverse_mass_y = 1.0 / (self.mass + sum_wheels(m * self.slide_z * self.slide_z))
        self.inverse_mass_z = 1.0 / (self.mass + sum_wheels(m * self.slide_y * self.slide_y))

    @inline
    def get_slide_direction(self) -> Vector:
        """Return d."""
        return 0.0, self.slide_y, self.slide_z

    @inline
    def compute_wheel_position(self, s: Quad) -> Vector:
        """Return r for the displacements `s` along d, m."""
        return self.x, self.y + s * self.slide_y, self.z + s * self.slide_z

    @inline
    def solve_accelerations(
        self,
        omega: Vector,
        s: Quad,
        s_rate: Quad,
        contact: Vector,
        road_force: Vector,
        suspension_force: Quad,
        force: Vector,
        moment: Vector,
    ) -> tuple[Vector, Vector, Quad]:
        """Return A, alpha and s''.

        `road_force` is F, `suspension_force` is W along d, and `force` and `moment` are the external loads.
        """
        m, r, d = self.wheel_mass, self.compute_wheel_position(s), self.get_slide_direction()
        (rx, ry, rz), (_, dy, dz) = r, d

        # The right-hand sides: every term without A or alpha.
        bias_acceleration = cross(
            omega, add_scaled(cross(omega, r), 2.0 * s_rate, d)
        )  # centripetal, Coriolis
        wheel_force = add_scaled(road_force, -m, bias_acceleration)
        slide_force = dot(d, wheel_force) - suspension_force
        W = add_scaled(wheel_force, -slide_force, d)
        force = add(force, sum_wheel_vectors(W))
        wheel_moment = add(cross(r, W), cross(add_scaled(contact, -1.0, r), road_force))
        moment = add(moment, sum_wheel_vectors(wheel_moment))
        omega_x, omega_y, omega_z = omega
        angular_momentum = (
            self.Ixx * omega_x - self.Ixz * omega_z,
            self.Iyy * omega_y,
            self.Izz * omega_z - self.Ixz * omega_x,
        )
        moment = add(moment, cross(angular_momentum, omega))

        # The moment arms r × n of the two directions normal to d: n = (1, 0, 0) and n = (0, dz, −dy).
        forward_arm = (0.0, rz, -ry)
        lateral_arm = (-ry * dy - rz * dz, rx * dy, rx * dz)

        # The mass matrix is [[M, C], [C^T, I]], where M is diagonal. The rows of C couple A to alpha.
        Cx = sum_wheel_vectors(scale(m, forward_arm))
        Cy = sum_wheel_vectors(scale(m * dz, lateral_arm))
        Cz = sum_wheel_vectors(scale(-m * dy, lateral_arm))

        # The first three equations give A = force / M + K alpha, with K = −C / M.
        Kx = scale(-self.inverse_mass_x, Cx)
        Ky = scale(-self.inverse_mass_y, Cy)
        Kz = scale(-self.inverse_mass_z, Cz)

        # The rows of I: the body's inertia plus the wheels'.
        Ix = add((self.Ixx, 0.0, -self.Ixz), sum_wheel_vectors(scale(m * lateral_arm[0], lateral_arm)))
        Iy = add(
            (0.0, self.Iyy, 0.0),
            sum_wheel_vectors(
                add_scaled(scale(m * lateral_arm[1], lateral_arm), m * forward_arm[1], forward_arm)
            ),
        )
        Iz = add(
            (-self.Ixz, 0.0, self.Izz),
            sum_wheel_vectors(
                add_scaled(scale(m * lateral_arm[2], lateral_arm), m * forward_arm[2], forward_arm)
            ),
        )

        # Eliminating A leaves the Schur complement: (I + C^T K) alpha = moment + K^T force.
        alpha = solve_3x3(
            _add_combination(Ix, (Cx[0], Cy[0], Cz[0]), Kx, Ky, Kz),
            _add_combination(Iy, (Cx[1], Cy[1], Cz[1]), Kx, Ky, Kz),
            _add_combination(Iz, (Cx[2], Cy[2], Cz[2]), Kx, Ky, Kz),
            _add_combination(moment, force, Kx, Ky, Kz),
        )
        A = (
            force[0] * self.inverse_mass_x + dot(Kx, alpha),
            force[1] * self.inverse_mass_y + dot(Ky, alpha),
            force[2] * self.inverse_mass_z + dot(Kz, alpha),
        )
        return A, alpha, slide_force / m - dot(d, add(A, cross(alpha, r)))


@inline
def _add_combination(base: Vector, weights: Vector, x: Vector, y: Vector, z: Vector) -> Vector:
    """Return `base` plus the linear combination of `x`, `y` and `z` with `weights`."""
    return add_scaled(add_scaled(add_scaled(base, weights[0], x), weights[1], y), weights[2], z)
