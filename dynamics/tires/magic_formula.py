"""Pacejka's Magic Formula 5.2 and 6.1: steady-state forces with combined slip and camber.

Symbols follow H. B. Pacejka, Tire and Vehicle Dynamics, section 4.3.2, and coefficients have their
`.tir` file names. Axes are ISO: a positive slip angle gives a negative lateral force.

`gamma` is the sine of the camber angle. A model without camber passes None, and compiles without its terms.
"""

from typing import TypeAlias

from ..compiled import Quad, Record, atan, cos, exp, inline, maximum, minimum, sin, sqrt, where

_EPSILON = 1e-9  # N; keeps B finite at zero load

CurveTerms: TypeAlias = tuple[Quad, Quad, Quad]  # B x, E and SV
# B, D, E, the term of E that changes sign with the slip, SH and SV. They depend only on load and camber.
LateralFactors: TypeAlias = tuple[Quad, Quad, Quad, Quad, Quad, Quad]


@inline
def _compute_phi(Bx: Quad, E: Quad) -> Quad:
    """Return phi. A force is D sin(C atan(phi)) + SV, and a weighting function is cos(C atan(phi))."""
    return Bx - E * (Bx - atan(Bx))


@inline
def _compute_cos_atan(x: Quad) -> Quad:
    return 1.0 / sqrt(1.0 + x * x)


class MagicFormula(Record):
    """The coefficients of four tires, with the scaling factors applied."""

    FNOMIN: Quad
    PCX1: Quad
    PDX1: Quad
    PDX2: Quad
    PDX3: Quad
    PEX1: Quad
    PEX2: Quad
    PEX3: Quad
    PEX4: Quad
    PKX1: Quad
    PKX2: Quad
    PKX3: Quad
    PHX1: Quad
    PHX2: Quad
    PVX1: Quad
    PVX2: Quad
    RBX1: Quad
    RBX2: Quad
    RBX3: Quad
    RCX1: Quad
    REX1: Quad
    REX2: Quad
    RHX1: Quad
    PCY1: Quad
    PDY1: Quad
    PDY2: Quad
    PDY3: Quad
    PEY1: Quad
    PEY2: Quad
    PEY3: Quad
    PEY4: Quad
    PEY5: Quad
    PKY1: Quad
    PKY2: Quad
    PKY3: Quad
    PKY4: Quad
    PKY5: Quad
    PKY6: Quad
    PKY7: Quad
    PHY1: Quad
    PHY2: Quad
    PHY3: Quad
    PVY1: Quad
    PVY2: Quad
    PVY3: Quad
    PVY4: Quad
    RBY1: Quad
    RBY2: Quad
    RBY3: Quad
    RBY4: Quad
    RCY1: Quad
    REY1: Quad
    REY2: Quad
    RHY1: Quad
    RHY2: Quad
    RVY1: Quad
    RVY2: Quad
    RVY3: Quad
    RVY4: Quad
    RVY5: Quad
    RVY6: Quad
    is_6_1: Quad  # 1 where PKY6 and PKY7 give the camber stiffness, and 0 where PHY3 does
    is_bounded: bool  # limit the forces to the friction ellipse: the combined-slip coefficients are estimates
    has_combined_shifts: bool  # any RH or RV coefficient is nonzero
    has_default_pky4: bool  # PKY4 = 2, as in every 5.2 file

    @inline
    def compute_load_increment(self, fz: Quad) -> Quad:
        """Return the normalized load increment dfz = (Fz − Fz0) / Fz0."""
        return fz / self.FNOMIN - 1.0

    @inline
    def compute_peak_fx(self, fz: Quad, camber: Quad | None = None) -> Quad:
        """Return the peak longitudinal force Dx, N. Only this term uses the camber angle, not its sine."""
        peak = (self.PDX1 + self.PDX2 * self.compute_load_increment(fz)) * fz
        return peak if camber is None else peak * (1.0 - self.PDX3 * camber * camber)

    @inline
    def compute_peak_fy(self, fz: Quad, gamma: Quad | None = None) -> Quad:
        """Return the peak lateral force Dy, N."""
        peak = (self.PDY1 + self.PDY2 * self.compute_load_increment(fz)) * fz
        return peak if gamma is None else peak * (1.0 - self.PDY3 * gamma * gamma)

    @inline
    def compute_slip_stiffness(self, fz: Quad) -> Quad:
        """Return the longitudinal slip stiffness Kx, N per unit of slip ratio."""
        dfz = self.compute_load_increment(fz)
        return fz * (self.PKX1 + self.PKX2 * dfz) * exp(self.PKX3 * dfz)

    @inline
    def compute_cornering_stiffness(self, fz: Quad, gamma: Quad | None = None) -> Quad:
        """Return −Ky, N/rad, which is positive: Ky = PKY1 Fz0 sin(PKY4 atan(Fz / (PKY2 Fz0)))."""
        max_stiffness = -self.PKY1 * self.FNOMIN
        load_at_max = self.PKY2 * self.FNOMIN
        if gamma is not None:
            max_stiffness = max_stiffness * (1.0 - self.PKY3 * abs(gamma))
            load_at_max = load_at_max + self.PKY5 * gamma * gamma * self.FNOMIN
        if self.has_default_pky4:
            return max_stiffness * 2.0 * fz * load_at_max / (fz * fz + load_at_max * load_at_max)
        return max_stiffness * sin(self.PKY4 * atan(fz / load_at_max))

    @inline
    def compute_longitudinal_terms(
        self, fz: Quad, Dx: Quad, kappa: Quad, rolling_direction: Quad
    ) -> CurveTerms:
        """Return the terms of the pure-slip force Fx0. `rolling_direction` scales the shifts."""
        dfz = self.compute_load_increment(fz)
        x = kappa + (self.PHX1 + self.PHX2 * dfz) * rolling_direction
        B = self.compute_slip_stiffness(fz) / (self.PCX1 * Dx + _EPSILON)
        E = (self.PEX1 + (self.PEX2 + self.PEX3 * dfz) * dfz) * (1.0 - where(x < 0.0, -self.PEX4, self.PEX4))
        return B * x, minimum(E, 1.0), fz * (self.PVX1 + self.PVX2 * dfz) * rolling_direction

    @inline
    def compute_lateral_factors(self, fz: Quad, gamma: Quad | None = None) -> LateralFactors:
        """Return the factors of Fy0 that do not depend on slip."""
        dfz = self.compute_load_increment(fz)
        D = self.compute_peak_fy(fz, gamma)
        Ky = -self.compute_cornering_stiffness(fz, gamma)
        B, E = Ky / (self.PCY1 * D + _EPSILON), self.PEY1 + self.PEY2 * dfz
        SH, SV = self.PHY1 + self.PHY2 * dfz, fz * (self.PVY1 + self.PVY2 * dfz)
        if gamma is None:
            return B, D, E, E * self.PEY3, SH, SV
        SV_gamma = fz * (self.PVY3 + self.PVY4 * dfz) * gamma
        camber_thrust = fz * (self.PKY6 + self.PKY7 * dfz) * gamma
        SH += self.PHY3 * gamma + self.is_6_1 * (camber_thrust - SV_gamma) / (Ky - _EPSILON)
        signed_E = E * (self.PEY3 + self.PEY4 * gamma)
        return B, D, E * (1.0 + self.PEY5 * gamma * gamma), signed_E, SH, SV + SV_gamma

    @inline
    def compute_lateral_terms(
        self, factors: LateralFactors, tan_alpha: Quad, rolling_direction: Quad
    ) -> CurveTerms:
        """Return the terms of the pure-slip force Fy0."""
        B, _, E, signed_E, SH, SV = factors
        x = tan_alpha + SH * rolling_direction
        return B * x, minimum(E - where(x < 0.0, -signed_E, signed_E), 1.0), SV * rolling_direction

    @inline
    def compute_pure_lateral_force(
        self, factors: LateralFactors, tan_alpha: Quad, rolling_direction: Quad
    ) -> Quad:
        """Return the pure-slip lateral force Fy0, N."""
        By_y, Ey, SVy = self.compute_lateral_terms(factors, tan_alpha, rolling_direction)
        _, Dy, _, _, _, _ = factors
        return Dy * sin(self.PCY1 * atan(_compute_phi(By_y, Ey))) + SVy

    @inline
    def compute_forces(
        self, fz: Quad, kappa: Quad, tan_alpha: Quad, rolling_direction: Quad, camber: Quad | None = None
    ) -> tuple[Quad, Quad, Quad]:
        """Return Fx = Gxa Fx0, Fy = Gyk Fy0 + SVyk, N, and an estimate of dFx/dkappa for the wheel solver."""
        gamma = None if camber is None else sin(camber)
        dfz = self.compute_load_increment(fz)
        Dx, Dy = self.compute_peak_fx(fz, camber), self.compute_peak_fy(fz, gamma)
        RBX, RBY, RVY = self.RBX1, self.RBY1, self.RVY1 + self.RVY2 * dfz
        if camber is not None:
            sin_camber = sin(camber)
            RBX = RBX + self.RBX3 * sin_camber * sin_camber
            RBY = RBY + self.RBY4 * sin_camber * sin_camber
            RVY = RVY + self.RVY3 * sin_camber
        Bxa_scale = _compute_cos_atan(self.RBX2 * kappa)
        Bxa, Exa, SHxa = RBX * Bxa_scale, minimum(self.REX1 + self.REX2 * dfz, 1.0), self.RHX1
        Byk = RBY * _compute_cos_atan(self.RBY2 * (tan_alpha - self.RBY3))
        Eyk, SHyk = minimum(self.REY1 + self.REY2 * dfz, 1.0), self.RHY1 + self.RHY2 * dfz
        By_y, Ey, SVy = self.compute_lateral_terms(
            self.compute_lateral_factors(fz, gamma), tan_alpha, rolling_direction
        )
        Bx_x, Ex, SVx = self.compute_longitudinal_terms(fz, Dx, kappa, rolling_direction)

        # The four curves are interleaved, for instruction-level parallelism.
        phi_xa = _compute_phi(Bxa * (tan_alpha + SHxa), Exa)
        phi_yk = _compute_phi(Byk * (kappa + SHyk), Eyk)
        phi_y = _compute_phi(By_y, Ey)
        phi_x = _compute_phi(Bx_x, Ex)
        angle_xa = self.RCX1 * atan(phi_xa)
        angle_yk = self.RCY1 * atan(phi_yk)
        angle_y = self.PCY1 * atan(phi_y)
        angle_x = self.PCX1 * atan(phi_x)
        # Far outside the fitted range a weighting function becomes negative, which would reverse the force.
        Gxa = maximum(cos(angle_xa), 0.0)
        Gyk = maximum(cos(angle_yk), 0.0)
        sin_y, sin_x = sin(angle_y), sin(angle_x)
        Fy0, Fx0 = Dy * sin_y + SVy, Dx * sin_x + SVx
        if self.is_bounded:
            ellipse_scale = 1.0 / sqrt(maximum(Gxa * Gxa * sin_x * sin_x + Gyk * Gyk * sin_y * sin_y, 1.0))
            Gxa, Gyk = Gxa * ellipse_scale, Gyk * ellipse_scale

        dphi = (1.0 + (1.0 - Ex) * Bx_x * Bx_x) / ((1.0 + Bx_x * Bx_x) * (1.0 + phi_x * phi_x))
        dFx0 = self.compute_slip_stiffness(fz) * maximum(cos(angle_x), 0.0) * dphi
        dGxa = Gxa * (1.0 - Gxa * Gxa) * kappa * (self.RBX2 * Bxa_scale) * (self.RBX2 * Bxa_scale)
        fx_slope = maximum(Gxa * dFx0 + dGxa * Fx0, 0.0)
        if not self.has_combined_shifts:
            return Gxa * Fx0, Gyk * Fy0, fx_slope

        Gxa = Gxa / cos(self.RCX1 * atan(_compute_phi(Bxa * SHxa, Exa)))
        Gyk = Gyk / cos(self.RCY1 * atan(_compute_phi(Byk * SHyk, Eyk)))
        DVyk = Dy * RVY * _compute_cos_atan(self.RVY4 * tan_alpha)
        SVyk = DVyk * sin(self.RVY5 * atan(self.RVY6 * kappa)) * rolling_direction
        return Gxa * Fx0, Gyk * Fy0 + SVyk, fx_slope
