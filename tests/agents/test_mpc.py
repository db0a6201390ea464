"""The MPC: prediction accuracy, QP solution, constraints, warm start and fallback."""

import copy

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.agents.mpc import agent as mpc_agent
from chassis_gym.agents.mpc.blocking import build_move_blocking
from chassis_gym.envs.seeds import FIRST_TEST_SEED
from chassis_gym.evaluation.rollouts import run_episodes
from helpers import PARKING, ROLLOVER, TASKS, YAW, compute_max_error
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize


def run_closed_loop(env, agent, step_count, seed=0, options=None):
    """Return the last observation and all actions of the first_actions `step_count` steps of an episode."""
    observation, actions = env.reset(seed=seed, options=options)[0], []
    for k in range(step_count):
        actions.append(agent.predict(observation, episode_start=np.array([k == 0]))[0])
        observation = env.step(actions[-1])[0]
    return observation, np.array(actions)


@pytest.mark.parametrize("env_id", TASKS)
def test_mpc_succeeds_with_higher_return_than_lqr(env_id):
    envs = gym.make_vec(env_id, 30)
    mpc, lqr = (run_episodes(envs, cg.make_agent(name, envs), FIRST_TEST_SEED) for name in ("mpc", "lqr"))
    assert mpc.is_success.all()
    assert mpc.fallbacks.sum() == 0
    assert mpc["return"].mean() > lqr["return"].mean()


@pytest.mark.parametrize(
    ("env_id", "channel", "options"),
    [
        (PARKING, "vx", None),
        (YAW, "yaw_rate", {"maneuver": "step", "onset": 0.2, "amplitude": 2.5, "friction": 0.9}),
        (ROLLOVER, "roll", {"onset": 0.2, "friction_estimate_error": 0.0}),
    ],
)
def test_prediction_matches_closed_loop_trajectory(env_id, channel, options):
    env = gym.make(env_id).unwrapped
    agent = cg.make_agent("mpc", env)
    if env_id == ROLLOVER:  # the load that the MPC assumes
        options = options | {"roof_load": agent.problem.roof_load * env.config.vehicle.mass}
    observation, _ = run_closed_loop(env, agent, 4 if env_id == PARKING else 30, options=options)
    agent.predict(observation)
    predicted, actual = agent.prediction(), []
    assert predicted.time.iloc[-1] == pytest.approx(agent.problem.horizon * env.config.step)
    for _ in range(8):
        actual.append(env.signals()[channel])
        observation = env.step(agent.predict(observation)[0])[0]
    # The parking MPC omits rolling resistance, which is 7% of the drive force.
    assert compute_max_error(predicted[channel][:8], actual) < (0.08 if env_id == PARKING else 0.05)
    assert np.ptp(actual) > 2 * np.abs(predicted[channel][:8] - actual).max()


def test_soft_constrained_qp_solution_matches_scipy():
    env = gym.make(ROLLOVER)
    agent = cg.make_agent("mpc", env)
    run_closed_loop(env, agent, 30, options={"onset": 0.2, "speed": 26.0})
    H, f, A, upper, lower = agent._program
    hard_count = len(agent.blocking.constraint_matrix)
    problem = agent.problem
    step_weights = [*[problem.grip_penalty] * 4, problem.sideslip_penalty, problem.ltr_penalty]
    penalty_weights = np.tile(step_weights, problem.horizon)

    def compute_violations(x):
        return np.maximum(np.maximum(A @ x - upper, lower - A @ x), 0)[hard_count:]

    def compute_cost(x):
        return x @ H @ x / 2 + f @ x + np.sum((penalty_weights * compute_violations(x)) ** 2) / 2

    constraints = LinearConstraint(A[:hard_count], lower[:hard_count], upper[:hard_count])
    expected = minimize(
        compute_cost, np.zeros(len(f)), constraints=constraints, options={"ftol": 1e-12, "maxiter": 500}
    )
    assert agent._solve_program(0)
    assert compute_violations(expected.x).any()
    assert agent._workspace.solution == pytest.approx(expected.x, abs=2e-3)


@given(st.integers(1, 10), st.integers(0, 40), st.floats(0.1, 1), st.integers(0, 2**32 - 1))
def test_move_blocking_constraints_bound_all_commands_and_rates(moves, extra_steps, filter_coefficient, seed):
    horizon = moves + extra_steps
    blocking = build_move_blocking(
        horizon,
        moves,
        filter_coefficients=np.array([filter_coefficient]),
        max_increments=np.array([0.3]),
        lower_bounds=np.array([-1.0]),
        effort_weights=np.array([0.5]),
        rate_weight=2.0,
    )
    z = np.random.default_rng(seed).uniform(-1, 1, moves + 1)
    positions = blocking.interpolation @ z
    commands = positions[:-1] + np.diff(positions) / filter_coefficient
    assert (np.diff(blocking.knots) >= 1).all() and blocking.knots[-1] == horizon
    assert z @ blocking.cost_matrix @ z == pytest.approx(
        np.sum((0.5 * commands) ** 2 + (2 * (commands - positions[:-1])) ** 2)
    )
    last_commands, rates = np.split(np.abs(blocking.constraint_matrix @ z), 2)
    assert np.abs(commands).max() <= max(last_commands.max(), 1) + 1e-9
    assert np.abs(np.diff(positions)).max() == pytest.approx(rates.max())


def test_steady_state_ltr_follows_safe_ltr():
    def measure_steady_ltr(safe_ltr):
        env = gym.make(ROLLOVER).unwrapped
        agent = cg.make_agent("mpc", env, safe_ltr=safe_ltr, roof_load=0.08)
        run_closed_loop(env, agent, 120, options={"speed": 18.0, "roof_load": 120.0})
        return abs(env.signals()["ltr"])

    assert measure_steady_ltr(0.7) == pytest.approx(0.7, abs=0.05)
    assert measure_steady_ltr(0.88) == pytest.approx(0.88, abs=0.05)


@pytest.mark.parametrize("env_id", TASKS)
def test_mpc_returns_valid_actions_for_random_observations(env_id):
    env = gym.make(env_id)
    agent = cg.make_agent("mpc", env)
    observations = np.random.default_rng(0).uniform(-1, 1, (50, *env.observation_space.shape))
    assert all(action in env.action_space for action in agent.predict(observations)[0])
    assert agent.fallbacks <= 1


def test_failed_solve_falls_back_to_lqr_and_is_counted(monkeypatch):
    env = gym.make(ROLLOVER)
    agent = cg.make_agent("mpc", env)
    observation, _ = run_closed_loop(env, agent, 25, options={"onset": 0.2})
    with monkeypatch.context() as patch:
        patch.setattr(mpc_agent, "_ITERATION_LIMIT", 1)
        action, _ = agent.predict(observation, episode_start=True)
    assert np.array_equal(action, cg.make_agent("lqr", env).predict(observation)[0])
    assert agent.fallbacks == 1 and agent.fallback_mask.all()
    with pytest.raises(cg.InputError, match="no plan"):
        agent.prediction()
    agent.predict(observation)
    assert agent.fallbacks == 1 and not agent.fallback_mask.any()


@pytest.mark.parametrize("env_id", TASKS)
def test_warm_start_resets_at_episode_start_and_is_per_environment(env_id):
    env, envs = gym.make(env_id), gym.make_vec(env_id, 3)
    agent = cg.make_agent("mpc", env)
    observation, first_actions = run_closed_loop(env, agent, 70, seed=1)
    cold_start_action = cg.make_agent("mpc", env).predict(observation)[0]
    assert not np.array_equal(copy.deepcopy(agent).predict(observation)[0], cold_start_action)
    assert np.array_equal(agent.predict(observation, episode_start=True)[0], cold_start_action)
    assert np.array_equal(run_closed_loop(env, agent, 70, seed=1)[1], first_actions)
    assert np.array_equal(run_closed_loop(envs, agent, 70, seed=0)[1][:, 1], first_actions)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"moves": 11}, "from 1 to 10"),
        ({"horizon": 2, "moves": 3}, "moves=3 cannot exceed horizon=2"),
        ({"horizn": 5}, "Did you mean 'horizon'"),
        ({"jolt": -1}, "between 0 and"),
    ],
)
def test_mpc_rejects_invalid_settings(settings, message):
    with pytest.raises(cg.InputError, match=message):
        cg.make_agent("mpc", gym.make(YAW), **settings)
