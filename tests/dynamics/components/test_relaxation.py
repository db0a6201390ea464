"""Tire relaxation, against the exact solution of a first-order lag."""

import math

import pytest
from chassis_gym.dynamics.components.relaxation import advance_relaxed_slip
from hypothesis import given
from hypothesis import strategies as st

SLIPS = st.floats(-0.5, 0.5)


@given(SLIPS, SLIPS, SLIPS, st.floats(0.02, 0.5))
def test_step_matches_the_exact_ramp_response(start_slip, start_hub_slip, end_hub_slip, tau):
    dt = 0.005
    ramp_error = (end_hub_slip - start_hub_slip) * tau / dt
    expected = end_hub_slip - ramp_error + (start_slip - start_hub_slip + ramp_error) * math.exp(-dt / tau)
    actual = advance_relaxed_slip(start_slip, start_hub_slip, end_hub_slip, tau, dt)
    assert actual == pytest.approx(expected, abs=(dt / tau) ** 2 / 4)


@given(SLIPS, SLIPS, SLIPS)
def test_zero_time_constant_gives_the_hub_slip(start_slip, start_hub_slip, end_hub_slip):
    assert advance_relaxed_slip(start_slip, start_hub_slip, end_hub_slip, 0.0, 0.005) == end_hub_slip
