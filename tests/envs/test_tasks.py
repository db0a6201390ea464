"""The built-in tasks: their difficulty, their rewards and the success of the shipped controllers."""

import functools

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.dynamics.steering_inputs import MANEUVERS, Maneuver
from chassis_gym.envs.seeds import FIRST_TEST_SEED
from chassis_gym.evaluation.rollouts import run_episodes
from helpers import PARKING, ROLLOVER, TASKS, YAW, make_scaled_sedan, parametrize_environments


@functools.cache
def evaluate_agent(env_id, agent_name, env_count=500, **settings):
    envs = gym.make_vec(env_id, env_count, **settings)
    return run_episodes(envs, cg.make_agent(agent_name, envs), FIRST_TEST_SEED)


def test_passive_agent_fails():
    assert not evaluate_agent(PARKING, "passive").is_success.any()
    assert (evaluate_agent(YAW, "passive").failure_cause == "spun").mean() >= 0.5
    assert (evaluate_agent(ROLLOVER, "passive").failure_cause == "two_wheel_lift").mean() >= 0.7


@pytest.mark.parametrize("env_id", TASKS)
def test_lqr_succeeds_and_rule_prevents_most_failures(env_id):
    assert evaluate_agent(env_id, "lqr").is_success.mean() >= 0.9
    assert evaluate_agent(env_id, "rule").is_failure.mean() <= 0.15


@pytest.mark.parametrize("env_id", [PARKING, YAW])
def test_lqr_succeeds_on_eight_dof_model(env_id):
    assert evaluate_agent(env_id, "lqr", 60, model="eight_dof").is_success.mean() >= 0.9


@pytest.mark.parametrize("env_id", [YAW, ROLLOVER])
def test_lqr_prevents_failure_with_brakes_only(env_id):
    assert evaluate_agent(env_id, "lqr", 100, actuators="brake").is_failure.mean() <= 0.1


@pytest.mark.parametrize("length_scale", [0.2, 1.8])
def test_parking_lqr_succeeds_on_scaled_vehicles(length_scale):
    assert (
        evaluate_agent(PARKING, "lqr", 100, vehicle=make_scaled_sedan(length_scale)).is_success.mean() >= 0.9
    )


class HeuristicAgent:
    """`policy` returns commands by action-name prefix. None is a uniform random command."""

    def __init__(self, envs, policy):
        self.envs, self.policy, self.random = envs, policy, np.random.default_rng(0)

    def predict(self, observations, state, **_):
        channels = dict(zip(self.envs.observation_names, observations.T, strict=True))
        commands = self.policy(channels, self.random)
        actions = np.zeros(self.envs.action_space.shape)
        for k, name in enumerate(self.envs.action_names):
            for prefix, value in commands.items():
                if name.startswith(prefix):
                    actions[:, k] = self.random.uniform(-1, 1, len(actions)) if value is None else value
        return actions, state


def get_turn_direction(channels):
    return np.sign(channels.get("driver_steer", channels.get("curvature_0")))


HEURISTICS = {
    "zero action": lambda channels, _: {},
    "full brake": lambda channels, _: {"brake": 1},
    "light brake": lambda channels, _: {"brake": 0.2},
    "countersteer": lambda channels, _: {"steer": -get_turn_direction(channels)},
    "countersteer and brake": lambda channels, _: {"steer": -get_turn_direction(channels), "brake": 0.2},
    "random": lambda channels, _: {"steer": None, "drive": None, "brake": None},
    "fail early": lambda channels, _: {"steer": 1, "drive": 1, "brake_rl": 1},
    "constant drive": lambda channels, _: {"drive": 0.5},
    "random direction": lambda channels, random: {"drive": random.choice([-1, 1])},
}


@pytest.mark.parametrize("env_id", TASKS)
@pytest.mark.parametrize("heuristic", HEURISTICS)
def test_heuristic_return_is_well_below_lqr(env_id, heuristic):
    envs = gym.make_vec(env_id, 500)
    results = run_episodes(envs, HeuristicAgent(envs, HEURISTICS[heuristic]), FIRST_TEST_SEED)
    assert results["return"].mean() < 0.75 * evaluate_agent(env_id, "lqr")["return"].mean()
    if heuristic == "full brake":
        assert not results.is_success.any()


def test_parking_return_ranks_fast_above_slow_and_timeout_above_failure():
    envs = gym.make_vec(PARKING, 100)
    slow_results = run_episodes(envs, cg.make_agent("lqr", envs, cruise_speed=0.7), FIRST_TEST_SEED)
    assert slow_results.is_success.all()
    assert (slow_results["return"] < evaluate_agent(PARKING, "lqr")["return"][:100]).all()
    reversing_results = run_episodes(
        envs, HeuristicAgent(envs, lambda channels, _: {"drive": -1}), FIRST_TEST_SEED
    )
    assert (reversing_results.failure_cause == "left_path").all()
    assert reversing_results["return"].max() < evaluate_agent(PARKING, "passive")["return"].min()


@parametrize_environments
@pytest.mark.parametrize("name", ["passive", "rule", "lqr"])
def test_agent_accepts_single_observation_or_batch(env_id, model, name):
    envs = gym.make_vec(env_id, 5, model=model)
    agent = cg.make_agent(name, gym.make(env_id, model=model))
    observations, _ = envs.reset(seed=0)
    for _ in range(60):
        actions, state = agent.predict(observations, state=None, episode_start=None, deterministic=True)
        assert actions in envs.action_space
        assert state is None
        assert np.array_equal(agent.predict(observations[2])[0], actions[2])
        observations = envs.step(actions)[0]
    assert actions.any() == (name != "passive")


@parametrize_environments
def test_reward_is_sum_or_product_of_info_terms(env_id, model):
    envs = gym.make_vec(env_id, 8, model=model)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(15):
        _, rewards, _, _, info = envs.step(envs.action_space.sample())
        terms = [values for name, values in info.items() if name.startswith("reward_")]
        assert rewards == pytest.approx((np.sum if env_id == PARKING else np.prod)(terms, axis=0))


@parametrize_environments
def test_spaces_are_independent_of_model(env_id, model):
    default_env, env = gym.make(env_id), gym.make(env_id, model=model)
    assert env.observation_space == default_env.observation_space
    assert env.action_space == default_env.action_space


def compute_steer_fractions(name, times, roll_rate=lambda t: 0.0):
    """Return the steering angle over the amplitude, at `times` after the onset."""
    maneuver = Maneuver()
    maneuver.reset(MANEUVERS.index(name), 1.0, -np.radians(10), 18.0)
    return [maneuver.compute_angle(1.0 + t, roll_rate(t)) / maneuver.amplitude for t in times]


def test_maneuver_steering_matches_test_procedures():
    quarter = 0.25 / 0.7
    dwell_end = 3 * quarter + 0.5
    times = [-0.1, quarter, 2 * quarter, 3 * quarter, dwell_end, dwell_end + quarter / 2, 4 * quarter + 0.51]
    assert compute_steer_fractions("sine_with_dwell", times) == pytest.approx(
        [0, 1, 0, -1, -1, -(0.5**0.5), 0], abs=1e-9
    )
    assert compute_steer_fractions("j_turn", [0.09, 0.18, 4.18, 5.18, 6.2]) == pytest.approx(
        [0.5, 1, 1, 0.5, 0], abs=1e-6
    )
    fishhook = compute_steer_fractions(
        "fishhook", [0.125, 0.3, 0.4, 0.65, 0.9, 3.9, 4.9], lambda t: -0.3 * (t < 0.4)
    )
    assert fishhook == pytest.approx([0.5, 1, 1, 0, -1, -1, -0.5], abs=1e-6)
