"""A vehicle's mass, geometry and roll parameters as a compiled record, named by their symbols."""

from ..compiled import Quad, Record, atan2, cos, inline, quad, sin

GRAVITY = 9.81  # m/s²


class Chassis(Record):
    """Parameters in SI units. The origin is the point on the roll axis below the sprung CG."""

    a: float  # origin to the front axle
    b: float  # origin to the rear axle
    Bf: float  # front and rear track width
    Br: float
    h: float  # sprung CG above the roll axis
    hf: float  # front and rear roll center height above the ground
    hr: float
    hu: float  # unsprung CG above the ground
    ms: float  # sprung mass
    muf: float  # front and rear unsprung mass
    mur: float
    Ixx: float  # roll inertia of the sprung mass about the roll axis
    Ixz: float  # roll-yaw product of inertia of the sprung mass
    Izz: float  # yaw inertia of the whole vehicle
    Iyy_minus_Izz: float  # pitch minus yaw inertia of the sprung mass about its CG
    kf: float  # front and rear roll stiffness
    kr: float
    df: float  # front and rear roll damping
    dr: float
    Rw: float  # wheel radius
    Iw: float  # spin inertia of one wheel
    rolling_resistance: float  # force / load
    ackermann: float  # 0 is parallel steering, 1 is ideal Ackermann geometry

    # Computed by `update_derived_fields`.
    m: float  # total mass
    L: float  # wheelbase
    H: float  # first moment of the sprung mass about the roll axis
    J: float  # the yaw inertia increases by J sin²(roll)
    e: float  # first moment of the unsprung masses: the whole vehicle's CG is e / m ahead of the origin
    hs: float  # sprung CG above the ground
    wheel_y: Quad  # lateral position, positive to the left
    static_load: Quad  # vertical load at rest

    def update_derived_fields(self) -> None:
        """Recompute the fields from `m` to `static_load` from the other fields."""
        self.m = self.ms + self.muf + self.mur
        self.L = self.a + self.b
        self.H = self.ms * self.h
        self.J = self.H * self.h + self.Iyy_minus_Izz
        self.e = self.a * self.muf - self.b * self.mur
        self.hs = self.h + self.hf + (self.hr - self.hf) * self.a / self.L
        self.wheel_y = 0.5 * quad(self.Bf, -self.Bf, self.Br, -self.Br)
        front_load = (self.ms * self.b / self.L + self.muf) * GRAVITY / 2
        rear_load = (self.ms * self.a / self.L + self.mur) * GRAVITY / 2
        self.static_load = quad(front_load, front_load, rear_load, rear_load)

    def add_payload(self, mass: float, forward: float, height: float) -> None:
        """Add a sprung point `mass`, kg, `forward` of the sprung CG and `height` above the ground, m."""
        ms = self.ms + mass
        upward = height - self.hs  # from the sprung CG to the payload
        dx, dz = mass * forward / ms, mass * upward / ms  # displacement of the sprung CG
        reduced_mass = self.ms * mass / ms
        Ixx_about_cg = self.Ixx - self.ms * self.h**2 + reduced_mass * upward**2

        self.Izz += mass * forward**2 - 2 * dx * (self.e + mass * forward) + (self.m + mass) * dx**2
        self.Ixz += reduced_mass * forward * upward
        self.Iyy_minus_Izz += reduced_mass * upward**2
        self.a -= dx
        self.b += dx
        self.h = self.hs + dz - self.hf - (self.hr - self.hf) * self.a / self.L
        self.ms = ms
        self.Ixx = Ixx_about_cg + ms * self.h**2
        self.update_derived_fields()

    @inline
    def get_cg_to_rear(self) -> float:
        """Return the distance from the whole vehicle's CG to the rear axle, m."""
        return self.b + self.e / self.m

    @inline
    def compute_ackermann_angles(self, steer: float) -> Quad:
        """Return each wheel's steer angle for the single-track angle `steer`, rad.

        With `ackermann` = 1, the axes of all four wheels intersect at the turn center.
        """
        ideal_angle = atan2(self.L * sin(steer), self.L * cos(steer) - self.wheel_y * sin(steer))
        return (steer + self.ackermann * (ideal_angle - steer)) * quad(1.0, 1.0, 0.0, 0.0)
