"""Polynomial approximations of sine, cosine, arctangent and exponential, for floats and Quads.

The C library's functions are not vectorized and would dominate the cost of a tire evaluation. The
coefficients are Chebyshev fits. Absolute errors are below 1e-14 for sin and cos, and 1e-10 for atan.
"""

from math import pi
from typing import Any

from .kernel import inline
from .quad import copysign, maximum, minimum, rint, where


@inline
def _evaluate_sine(turns: Any) -> Any:
    """Return sin(2 pi turns) for |turns| <= 0.25."""
    z = turns * turns
    z2 = z * z
    low_terms = (6.283185307179585 - 41.341702240398284 * z) + z2 * (
        81.60524927557977 - 76.70585968962867 * z
    )
    high_terms = (42.05868995395094 - 15.09450614073429 * z) + z2 * (
        3.817365633469135 - 0.6925067010720717 * z
    )
    return turns * (low_terms + z2 * z2 * high_terms)


@inline
def sin(x: Any) -> Any:
    """Return the sine of `x`, in rad."""
    turns = x * (0.5 / pi)
    turns = turns - rint(turns)
    return copysign(_evaluate_sine(minimum(abs(turns), 0.5 - abs(turns))), turns)


@inline
def cos(x: Any) -> Any:
    """Return the cosine of `x`, in rad."""
    turns = x * (0.5 / pi)
    return _evaluate_sine(0.25 - abs(turns - rint(turns)))


@inline
def _compute_acute_angle(opposite: Any, adjacent: Any) -> Any:
    """Return atan(opposite / adjacent) for nonnegative arguments."""
    t = minimum(opposite, adjacent) / maximum(opposite, adjacent)
    z = t * t
    z2 = z * z
    z4 = z2 * z2
    low_terms = (-0.3333333332694414 + 0.19999998154086215 * z) + z2 * (
        -0.14285624891483525 + 0.11109392308322223 * z
    )
    middle_terms = (-0.09073553118976409 + 0.0758665283364667 * z) + z2 * (
        -0.06246315194128317 + 0.047294798621813336 * z
    )
    high_terms = (-0.02991311194551696 + 0.014072923344697239 * z) + z2 * (
        -0.0042216579909296476 + 0.0005930437556365282 * z
    )
    angle = t + t * z * (low_terms + z4 * (middle_terms + z4 * high_terms))
    return where(opposite > adjacent, 0.5 * pi - angle, angle)


@inline
def atan(x: Any) -> Any:
    """Return the arctangent of `x`, rad."""
    return copysign(_compute_acute_angle(abs(x), 1.0), x)


@inline
def atan2(y: Any, x: Any) -> Any:
    """Return the angle of the point (`x`, `y`), from −pi to pi."""
    angle = _compute_acute_angle(abs(y), maximum(abs(x), 1e-300))
    return copysign(where(x < 0.0, pi - angle, angle), y)


@inline
def exp(x: Any) -> Any:
    """Return e^x. The relative error is below 1e-8 for |x| < 4, which covers tire load sensitivity."""
    # A Taylor series gives e^(x / 16), which is squared four times.
    y = x * (1 / 16)
    y2 = y * y
    low_terms = (1.0 + y) + y2 * (1 / 2 + y * (1 / 6))
    high_terms = (1 / 24 + y * (1 / 120)) + y2 * (1 / 720 + y * (1 / 5040))
    root = low_terms + y2 * y2 * high_terms
    root = root * root
    root = root * root
    root = root * root
    return root * root
