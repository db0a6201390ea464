"""Wheel spin, Iw d(omega)/dt = drive − brake − Rw Fx, integrated implicitly.

Its eigenvalue, Rw² Cx / (Iw |vx|), is about 500/s at 20 m/s and grows as the car slows, which is too stiff
for an explicit method. The brake is dry friction, so its torque is solved for rather than prescribed.
"""

from ..compiled import Quad, Record, clip, copysign, inline, maximum, minimum, sum_wheels, where
from ..tires.forces import compute_slip_speed
from ..vehicle.chassis import Chassis

_SLIP_EPSILON = 1e-3
_PEAK_SLIP = 0.1  # approximate slip ratio of the peak force on friction 1


class Wheels(Record):
    """Scratch values of the wheel-spin solver. The wheel speeds themselves are in `ImplicitState`."""

    slip_limit: Quad  # largest slip ratio that the brake may cause; 1 without ABS
    hub_vx: Quad  # in the wheel frame, m/s
    hub_vy: Quad
    inverse_slip_speed: Quad  # 1 / compute_slip_speed(hub_vx)

    # The latest tire evaluation, about which Fx is linearized.
    kappa: Quad
    fx: Quad
    fx_slope: Quad  # dFx/dkappa

    # Values at the start of the step.
    start_speed: Quad
    start_torque: Quad  # drive − Rw Fx
    start_brake: Quad

    @inline
    def set_hub_velocity(self, vx: Quad, vy: Quad) -> None:
        """Set the hub velocities in the wheel frame, m/s."""
        self.hub_vx, self.hub_vy = vx, vy
        self.inverse_slip_speed = 1.0 / compute_slip_speed(self.hub_vx)

    @inline
    def begin_step(self, chassis: Chassis, speed: Quad, drive: Quad, brake: Quad) -> None:
        """Store the wheel speeds, rad/s, and torques, N m, at the start of a step."""
        self.start_speed = speed
        self.start_torque = drive - chassis.Rw * self.fx
        self.start_brake = brake

    @inline
    def compute_slip_ratio(self, chassis: Chassis, speed: Quad) -> Quad:
        """Return kappa at the wheel speeds `speed`, rad/s."""
        return (speed * chassis.Rw - self.hub_vx) * self.inverse_slip_speed

    @inline
    def compute_tan_alpha(self) -> Quad:
        """Return the tangent of each hub's slip angle."""
        return self.hub_vy * self.inverse_slip_speed

    @inline
    def estimate_slip_change(
        self, chassis: Chassis, drive: Quad, brake: Quad, friction: Quad, dt: float
    ) -> float:
        """Return the largest change of any wheel's slip ratio over `dt`, normalized to the range 0 to 1."""
        kappa = self.compute_slip_ratio(
            chassis, self.solve_linearized(chassis, drive, brake, dt, self.fx_slope)
        )
        slip_scale = maximum(abs(kappa), abs(self.kappa)) + _PEAK_SLIP * friction + _SLIP_EPSILON
        change = abs(kappa - self.kappa) / slip_scale
        return minimum(maximum(maximum(change[0], change[1]), maximum(change[2], change[3])), 1.0)

    @inline
    def solve_speeds(self, chassis: Chassis, drive: Quad, brake: Quad, dt: float) -> Quad:
        """Return the wheel speeds at the end of a step, rad/s. The hub velocities must be the final ones."""
        speed = self.solve_linearized(chassis, drive, brake, dt, self.fx_slope)
        # A saturated tire's tangent has no slope, so a released wheel would overshoot free rolling.
        # The secant through zero slip prevents that.
        is_saturated = abs(self.fx) > 1.5 * self.fx_slope * (abs(self.kappa) + _SLIP_EPSILON)
        overshoot = where(
            is_saturated, maximum(-self.compute_slip_ratio(chassis, speed) * self.kappa, 0.0), 0.0
        )
        if sum_wheels(overshoot) > 0.0:
            secant = abs(self.fx) / (abs(self.kappa) + _SLIP_EPSILON)
            slope = where(overshoot > 0.0, secant, self.fx_slope)
            speed = self.solve_linearized(chassis, drive, brake, dt, slope)
        return speed

    @inline
    def compute_speed_torque_sensitivity(self, chassis: Chassis, dt: float) -> Quad:
        """Return d(wheel speed)/d(torque) over one step of length `dt`, in rad/s per N m."""
        z = dt / chassis.Iw * chassis.Rw**2 * self.fx_slope * self.inverse_slip_speed
        return dt / chassis.Iw * (2.0 + z) / (2.0 + z * (2.0 + z))

    @inline
    def solve_linearized(self, chassis: Chassis, drive: Quad, brake: Quad, dt: float, slope: Quad) -> Quad:
        """Return the wheel speeds after one theta-method step in which dFx/dkappa is `slope`.

        z is `dt` divided by the wheel's time constant. theta = (1 + z) / (2 + z) gives the trapezoidal rule
        for a sliding wheel and backward Euler for a stiff one: it is second order and does not oscillate.
        The start and end weights are 1 − theta and theta, each divided by 1 + theta z.
        """
        gain, slip_speed = dt / chassis.Iw, compute_slip_speed(self.hub_vx)
        z = gain * chassis.Rw**2 * slope * self.inverse_slip_speed
        start_weight = 1.0 / (2.0 + z * (2.0 + z))
        end_weight = (1.0 + z) * start_weight
        constant_slip_speed = (self.hub_vx + self.kappa * slip_speed) * (1 / chassis.Rw)
        torque = start_weight * self.start_torque + end_weight * (drive - chassis.Rw * self.fx)
        unbraked_speed = (
            (start_weight + end_weight) * self.start_speed
            + end_weight * z * constant_slip_speed
            + gain * torque
        )

        # The brake slows the wheel toward rest, but ABS keeps the slip within `slip_limit`.
        max_speed_change = gain * (start_weight * self.start_brake + end_weight * brake)
        min_tread_speed = maximum(abs(self.hub_vx) - self.slip_limit * slip_speed, 0.0)
        abs_limit_speed = copysign(min_tread_speed, self.hub_vx) * (1 / chassis.Rw)
        target_speed = clip(abs_limit_speed, minimum(unbraked_speed, 0.0), maximum(unbraked_speed, 0.0))
        return clip(target_speed, unbraked_speed - max_speed_change, unbraked_speed + max_speed_change)
