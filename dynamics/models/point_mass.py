"""Longitudinal dynamics of the two bicycle models: a point mass with brakes and rolling resistance."""

from ..compiled import clip, copysign, inline
from ..vehicle.chassis import GRAVITY
from .car import Car, Scratch


class PointMassScratch(Scratch):
    can_stop: bool  # brakes and rolling resistance exceed the other longitudinal forces
    start_vx: float  # at the start of the step
    start_acceleration: float


class PointMassCar(Car):
    """Base class of the models without wheel spin, whose brakes act on the body as dry friction."""

    scratch: PointMassScratch

    @inline
    def compute_rolling_resistance(self) -> float:
        """Return the magnitude of the rolling resistance force, N."""
        return self.chassis.rolling_resistance * self.chassis.m * GRAVITY

    @inline
    def resolve_dry_friction(self, applied_force: float, resistance: float) -> float:
        """Set `can_stop`, and return the fraction of `resistance` that acts backward.

        The fraction is ±1 in motion. At rest it is the value that balances `applied_force`.
        """
        self.scratch.can_stop = abs(applied_force) <= resistance
        if self.state.vx != 0.0:
            return copysign(1.0, self.state.vx)
        return clip(applied_force / (resistance + 1e-300), -1.0, 1.0)

    @inline
    def is_speed_held(self) -> bool:
        """Return whether `hold_speed` or static friction prescribes the speed."""
        return self.hold_speed != 0.0 or (self.state.vx == 0.0 and self.scratch.can_stop != 0.0)

    @inline
    def begin_step(self, dt: float) -> None:
        """Store the speed and the acceleration, to detect a zero crossing."""
        self.scratch.start_vx, self.scratch.start_acceleration = self.state.vx, self.rate.vx

    @inline
    def solve_implicit_states(self, dt: float) -> None:
        """Set the speed to 0 if it crosses 0 in this step, because a brake cannot reverse the car."""
        state, scratch = self.state, self.scratch
        start_vx = scratch.start_vx
        if scratch.can_stop and start_vx * (start_vx + dt * scratch.start_acceleration) < 0.0:
            state.vx = 0.0
        if scratch.can_stop and start_vx * state.vx < 0.0:
            state.vx = 0.0
