"""Quasi-static wheel loads."""

import chassis_gym as cg
import pytest
from chassis_gym.dynamics.models.loads import compute_wheel_loads
from hypothesis import given
from hypothesis import strategies as st


def test_lifted_wheel_transfers_roll_moment_to_other_axle():
    chassis = cg.load_vehicle("van").make_chassis()
    fz = compute_wheel_loads(chassis, -5.0, 0.0, 0.085, 0.0)
    assert fz[2] == 0 < fz[0]
    assert -(fz * chassis.wheel_y).sum() == pytest.approx((chassis.kf + chassis.kr) * 0.085)


@given(st.floats(-30, 30), st.floats(-30, 30), st.floats(-0.3, 0.3), st.floats(-2, 2))
def test_wheel_loads_are_nonnegative_and_sum_to_the_weight(ax, ay, roll, roll_rate):
    chassis = cg.load_vehicle("van").make_chassis()
    fz = compute_wheel_loads(chassis, ax, ay, roll, roll_rate)
    assert fz.min() >= 0
    assert fz.sum() == pytest.approx(chassis.m * 9.81)
