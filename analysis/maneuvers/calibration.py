"""Calibration runs that convert a maneuver's `amplitude` or `ay` option to a road-wheel angle."""

import functools

from ...common.units import DEGREE, KMH
from ...dynamics.compiled import FloatArray
from ...dynamics.vehicle.chassis import GRAVITY
from .drivers import make_ramp_driver
from .measures import REGRESSION_MAX_G, fit_reference_angle, get_columns
from .runner import ManeuverRunner, NotApplicableError
from .steady_state import run_steady_circles

# The slowly increasing steer test of FMVSS 126.
_RAMP_SPEED = 80 * KMH
_RAMP_HANDWHEEL_RATE = 13.5 * DEGREE  # rad/s
_RAMP_DURATION = 8.0  # s
_LONG_RAMP_DURATION = 40.0  # s; a truck needs this to cover the regression range


@functools.lru_cache(16)
def measure_fmvss_reference_angle(runner: ManeuverRunner) -> float:
    """Return A, the FMVSS 126 reference angle, as a road-wheel angle in rad.

    A is the angle for 0.3 g in the slowly increasing steer test, rounded to 0.1° at the handwheel. It differs
    from the tasks' `A_lin`, which is a steady-state estimate from the linear model.
    """
    handwheel, ay = _run_slowly_increasing_steer(runner, _RAMP_DURATION)
    if not ay.max() > REGRESSION_MAX_G * GRAVITY:
        handwheel, ay = _run_slowly_increasing_steer(runner, _LONG_RAMP_DURATION)
    handwheel_angle = fit_reference_angle(handwheel, ay)
    if not handwheel_angle > 0:
        raise NotApplicableError(
            "The FMVSS 126 reference angle A is undefined: the slowly increasing steer gives no angle for "
            f"0.3 g (peak ay = {ay.max() / GRAVITY:.2f} g). Specify the magnitude with steer or handwheel."
        )
    return max(round(handwheel_angle / DEGREE, 1), 0.1) * DEGREE / runner.vehicle.steering_ratio


@functools.lru_cache(16)
def find_steady_state_steer(runner: ManeuverRunner, speed: float, ay: float) -> float:
    """Return the road-wheel angle, rad, for the steady-state lateral acceleration `ay` at `speed`."""
    steady_state = run_steady_circles(runner, [speed], [speed**2 / ay]).iloc[0]
    if not steady_state["held"] or steady_state["steer"] <= 0:
        reason = "is unstable" if steady_state["held"] else f"cannot turn steadily at {ay / GRAVITY:.2f} g"
        raise NotApplicableError(
            f"At speed={speed / KMH:.0f} km/h and friction={runner.friction:g} the vehicle {reason}. "
            "Specify another speed, a lower ay, or steer."
        )
    return float(steady_state["steer"] * ay / steady_state["ay"])


def _run_slowly_increasing_steer(runner: ManeuverRunner, duration: float) -> list[FloatArray]:
    """Return the handwheel angle and the lateral acceleration."""
    driver = make_ramp_driver(_RAMP_HANDWHEEL_RATE, runner.vehicle)
    channels = ("handwheel", "ay")
    (run,) = runner.run_scenarios(
        [{"speed": _RAMP_SPEED, "hold_speed": 1.0}], duration, driver, channels=channels
    )
    return get_columns(run, *channels)
