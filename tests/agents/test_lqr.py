"""The LQR design and the Riccati solver, checked against python-control and against simulated costs."""

import chassis_gym as cg
import control
import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.agents.lqr.design import find_schedule_interval, interpolate_gain
from chassis_gym.agents.lqr.riccati import discretize, solve_discrete_lqr
from helpers import PARKING, ROLLOVER, YAW
from hypothesis import given
from hypothesis import strategies as st

DESIGN_POINTS = [(PARKING, 1.0), (PARKING, -1.0), (YAW, 25.0), (ROLLOVER, 20.0)]


@pytest.mark.parametrize(("env_id", "speed"), DESIGN_POINTS)
def test_lqr_gain_has_lower_cost_than_perturbed_gains(env_id, speed):
    A, B, Q, R, K, states, inputs = cg.make_agent("lqr", gym.make(env_id)).design_at(speed)
    assert K.shape == (len(inputs), len(states))

    def compute_cost(gain):
        x, cost = np.eye(len(states))[1], 0.0
        for _ in range(1000):
            u = -gain @ x
            cost, x = cost + x @ Q @ x + u @ R @ u, A @ x + B @ u
        return cost

    perturbations = np.random.default_rng(0).normal(1, 0.05, (10, *K.shape))
    assert all(compute_cost(K) < compute_cost(K * factors) for factors in perturbations)


def test_design_gain_and_plant_match_python_control():
    design = cg.make_agent("lqr", gym.make(YAW)).design_at(25.0)
    assert pytest.approx(control.dlqr(design.A, design.B, design.Q, design.R)[0], rel=1e-4) == design.K
    plant = cg.linearize("sedan", speed=25.0).sample(0.02)
    assert pytest.approx(plant.A) == design.A[:2, :2]


def test_parking_design_rejects_zero_speed():
    with pytest.raises(cg.InputError, match="speed must not be 0 m/s"):
        cg.make_agent("lqr", gym.make(PARKING)).design_at(0)


def make_random_problem(state_count, input_count, seed):
    """Return A, B, Q and R, with positive definite weights that are not diagonal."""
    rng = np.random.default_rng(seed)
    A = rng.normal(0, 1 / np.sqrt(state_count), (state_count, state_count))
    B = rng.normal(size=(state_count, input_count))
    C, D = (rng.normal(size=(count, count)) for count in (state_count, input_count))
    return A, B, C.T @ C + np.eye(state_count), D.T @ D + np.eye(input_count)


random_problems = st.builds(make_random_problem, st.integers(1, 5), st.integers(1, 3), st.integers(0, 999))


@given(random_problems, st.floats(0.001, 0.5))
def test_discretize_matches_python_control(problem, dt):
    A, B, _, _ = problem
    expected = control.ss(A, B, np.eye(len(A)), 0).sample(dt, "zoh")
    discrete_A, discrete_B = discretize(A, B, dt)
    np.testing.assert_allclose(discrete_A, expected.A, atol=1e-12)
    np.testing.assert_allclose(discrete_B, expected.B, atol=1e-12)


@given(random_problems)
def test_solve_discrete_lqr_matches_python_control(problem):
    K, P = solve_discrete_lqr(*problem)
    expected_K, expected_P, _ = control.dlqr(*problem)
    np.testing.assert_allclose(K, expected_K, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(P, expected_P, rtol=1e-6, atol=1e-9)


@given(random_problems)
def test_solve_discrete_lqr_matches_value_iteration(problem):
    """Without slycot, python-control calls the same SciPy solver. This reference uses no solver."""
    A, B, Q, R = problem
    expected_P = Q
    for _ in range(500):
        expected_K = np.linalg.solve(R + B.T @ expected_P @ B, B.T @ expected_P @ A)
        closed_loop = A - B @ expected_K
        expected_P = Q + expected_K.T @ R @ expected_K + closed_loop.T @ expected_P @ closed_loop
    K, P = solve_discrete_lqr(A, B, Q, R)
    np.testing.assert_allclose(K, expected_K, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(P, expected_P, rtol=1e-6, atol=1e-9)


@given(st.floats(-10, 20))
def test_gain_schedule_interpolates_linearly_and_holds_end_values(speed):
    speeds, table = np.array([-3.0, 0.5, 2.0, 9.0]), np.random.default_rng(0).normal(size=(4, 2))
    gain = interpolate_gain(table, find_schedule_interval(speeds, speed), 1)
    assert gain == pytest.approx(np.interp(speed, speeds, table[:, 1]))
