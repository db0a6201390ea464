"""The polynomial elementary functions, against the C library's."""

import math

import pytest
from chassis_gym.dynamics.compiled import atan, atan2, cos, exp, sin
from hypothesis import given
from hypothesis import strategies as st


@given(st.floats(-50, 50))
def test_sine_and_cosine_match_libm(x):
    assert (sin(x), cos(x)) == pytest.approx((math.sin(x), math.cos(x)), abs=5e-14)


@given(st.floats(-1e9, 1e9), st.floats(-1e9, 1e9).filter(lambda x: abs(x) > 1e-200))
def test_arctangents_match_libm(y, x):
    assert (atan(y), atan2(y, x)) == pytest.approx((math.atan(y), math.atan2(y, x)), abs=1e-10)


@given(st.floats(-4, 4))
def test_exponential_matches_libm(x):
    assert exp(x) == pytest.approx(math.exp(x), rel=1e-8)
