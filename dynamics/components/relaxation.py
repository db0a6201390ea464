"""Tire relaxation: the slip that generates lateral force lags the hub's kinematic slip.

    tau d(slip)/dt = hub_slip − slip,   tau = relaxation_length / |vx|

Both slips are tangents of slip angles.
"""

from ..compiled import Quad, inline

_FADE_SPEED = 2.0  # m/s; relaxation fades out below it, because it would leave a stationary car undamped


@inline
def compute_relaxation_time(relaxation_length: float, inverse_slip_speed: Quad) -> Quad:
    """Return tau, the time in which each tire rolls `relaxation_length`, faded out at low speed, s."""
    ratio = _FADE_SPEED * inverse_slip_speed
    return relaxation_length * inverse_slip_speed / (1.0 + (ratio * ratio) * (ratio * ratio))


@inline
def advance_relaxed_slip(
    start_slip: Quad, start_hub_slip: Quad, end_hub_slip: Quad, tau: Quad, dt: float
) -> Quad:
    """Return the slip after `dt`, during which the hub's slip changes linearly.

    This is a rational (Padé) approximation of the exact solution, which remains valid as `tau` goes to 0.
    """
    lag_term = (start_slip - start_hub_slip) * tau - (end_hub_slip - start_hub_slip) * (tau + 0.5 * dt)
    return end_hub_slip + lag_term * tau / (tau * (tau + dt) + 0.5 * dt * dt)
