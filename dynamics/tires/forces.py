"""Force models for the four tires of a vehicle: Magic Formula, Dugoff and linear.

All three compute the stiffness and the peak force at each load from the same coefficients. They differ in
the shape of the curve between the linear range and the peak.
"""

from ..compiled import Quad, Record, atan, clip, inline, jitable, maximum, sqrt, where
from .magic_formula import MagicFormula

TIRE_MODELS = ("magic_formula", "dugoff", "linear")
MAGIC_FORMULA, DUGOFF, LINEAR = range(3)

CREEP_SPEED = 0.5  # m/s; lower bound of the slip denominator. Below this speed a tire acts as a damper.
_EPSILON = 1e-12


@inline
def compute_slip_speed(vx: Quad) -> Quad:
    """Return the denominator, m/s, of kappa = (omega Rw − vx) / |vx| and tan(alpha) = vy / |vx|."""
    return maximum(abs(vx), CREEP_SPEED)


@inline
def compute_rolling_direction(vx: Quad) -> Quad:
    """Return 1 forward and −1 backward, ramping to 0 at rest so that the curve shifts give no force there."""
    return clip(vx * (1 / CREEP_SPEED), -1.0, 1.0)


@jitable
def compute_dugoff_forces(
    Cx: Quad, Cy: Quad, Dx: Quad, Dy: Quad, kappa: Quad, tan_alpha: Quad, rolling_direction: Quad
) -> tuple[Quad, Quad, Quad]:
    """Return Fx = Cx kappa f / (1 + kappa), Fy = −Cy tan(alpha) f / (1 + kappa) and dFx/dkappa, N.

    f = (2 − lambda) lambda for lambda < 1, and otherwise 1, where lambda = (1 + kappa) / (2 demand). The
    demand is the linear tire's force as a fraction of the friction ellipse with semi-axes Dx and Dy.
    """
    demand_x, demand_y = Cx * kappa / (Dx + _EPSILON), Cy * tan_alpha / (Dy + _EPSILON)
    demand = sqrt(demand_x * demand_x + demand_y * demand_y) + _EPSILON
    speed_ratio = abs(1.0 + kappa * rolling_direction) + _EPSILON  # |omega Rw / vx|
    lambda_ = speed_ratio / (2.0 * demand)
    scale = where(lambda_ < 1.0, (2.0 - lambda_) * lambda_, 1.0) / speed_ratio
    slope_reduction = maximum(1.0 - lambda_, 0.0) * demand_x * demand_x / (demand * demand * demand)
    return Cx * kappa * scale, -Cy * tan_alpha * scale, Cx * maximum(scale - slope_reduction, 0.0)


class Tires(Record):
    """The force model and the coefficients of a vehicle's four tires."""

    model: int  # index into TIRE_MODELS
    side: Quad  # 1 on the side that the coefficients describe, −1 on the mirrored side
    formula: MagicFormula

    def compute_forces(
        self,
        fz: Quad,
        kappa: Quad,
        tan_alpha: Quad,
        friction: Quad,
        rolling_direction: Quad,
        camber: Quad | None = None,
    ) -> tuple[Quad, Quad, Quad]:
        """Return Fx and Fy in the wheel frame and dFx/dkappa, N. Only the Magic Formula uses `camber`.

        Road friction enters by the similarity method, F(slip) = friction F1(slip / friction), which scales
        the peak forces and the friction ellipse but not the stiffnesses.
        """
        formula = self.formula
        if self.model == MAGIC_FORMULA:
            slip_scale = 1.0 / (friction + _EPSILON)
            scaled_tan_alpha = self.side * tan_alpha * slip_scale
            scaled_kappa = kappa * slip_scale
            if camber is None:
                fx, fy, fx_slope = formula.compute_forces(
                    fz, scaled_kappa, scaled_tan_alpha, rolling_direction
                )
            else:
                fx, fy, fx_slope = formula.compute_forces(
                    fz, scaled_kappa, scaled_tan_alpha, rolling_direction, self.side * camber
                )
            return friction * fx, friction * self.side * fy, fx_slope * friction * slip_scale
        Cx, Cy = formula.compute_slip_stiffness(fz), formula.compute_cornering_stiffness(fz)
        Dx = friction * formula.compute_peak_fx(fz)
        if self.model == DUGOFF:
            Dy = friction * formula.compute_peak_fy(fz)
            return compute_dugoff_forces(Cx, Cy, Dx, Dy, kappa, tan_alpha, rolling_direction)
        # The linear tire's longitudinal force still saturates at the friction limit.
        return clip(Cx * kappa, -Dx, Dx), -Cy * atan(tan_alpha), where(abs(Cx * kappa) < Dx, Cx, 0.0)


class FixedLoadTires(Record):
    """The load-dependent tire factors, precomputed for a model with constant wheel loads."""

    cornering_stiffness: Quad  # N/rad
    peak_fx: Quad  # N
    peak_fy: Quad  # N; this is D, and the fields below are the other `LateralFactors`
    B: Quad
    E: Quad
    signed_E: Quad
    SH: Quad
    SV: Quad

    @inline
    def precompute_factors(self, tires: Tires, fz: Quad) -> None:
        """Compute the factors of `tires` at the wheel loads `fz`, N."""
        formula = tires.formula
        self.cornering_stiffness = formula.compute_cornering_stiffness(fz)
        self.peak_fx = formula.compute_peak_fx(fz)
        self.B, self.peak_fy, self.E, self.signed_E, self.SH, self.SV = formula.compute_lateral_factors(fz)

    @inline
    def compute_cornering_force(
        self, tires: Tires, tan_alpha: Quad, friction: Quad, rolling_direction: Quad
    ) -> Quad:
        """Return Fy of a free-rolling wheel, N."""
        if tires.model == MAGIC_FORMULA:
            scaled_tan_alpha = tan_alpha * (tires.side / (friction + _EPSILON))
            factors = (self.B, self.peak_fy, self.E, self.signed_E, self.SH, self.SV)
            Fy0 = tires.formula.compute_pure_lateral_force(factors, scaled_tan_alpha, rolling_direction)
            return friction * tires.side * Fy0
        Cy, Dy = self.cornering_stiffness, friction * self.peak_fy
        if tires.model == DUGOFF:
            _, fy, _ = compute_dugoff_forces(Cy, Cy, Dy, Dy, 0.0 * Cy, tan_alpha, rolling_direction)
            return fy
        return -Cy * atan(tan_alpha)
