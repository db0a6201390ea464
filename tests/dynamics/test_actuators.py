"""The actuators' lags and rate limits."""

import math

import chassis_gym as cg
import pytest
from chassis_gym.dynamics.actuators import ActuatorProfile, Controls, build_actuators
from hypothesis import given
from hypothesis import strategies as st

SEDAN = cg.load_vehicle("sedan")
DT = 0.005
ACTUATORS = build_actuators(SEDAN, DT, ActuatorProfile())


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_steering_obeys_its_rate_limit_and_never_overshoots(start, command):
    position = Controls().assign(steer=start)
    ACTUATORS.update_positions(position, Controls().assign(steer=command))
    assert min(start, command) - 1e-12 <= position.steer <= max(start, command) + 1e-12
    rate = abs(position.steer - start) * SEDAN.max_steer_correction / DT
    assert rate <= SEDAN.max_steer_correction_rate + 1e-9


def test_small_brake_step_follows_a_first_order_lag():
    position, command = Controls(), Controls().assign(brake=0.01)
    for _ in range(10):
        ACTUATORS.update_positions(position, command)
    assert position.brake == pytest.approx(0.01 * (1 - math.exp(-10 * DT / SEDAN.brake_lag)))
