"""Invalid reset options, seeds and actions raise an error that names the cause, and change no state."""

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from helpers import YAW, parametrize_environments


@parametrize_environments
def test_single_env_rejects_invalid_input_without_changing_state(env_id, model):
    env, reference_env = (gym.make(env_id, model=model).unwrapped for _ in range(2))
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())
    env.reset(seed=0)
    reference_env.reset(seed=0)
    action = np.full(env.action_space.shape, 0.5)
    size = len(action)
    for call, message in [
        (lambda: env.reset(seed=1, options={"fricton": 1}), "option 'fricton'. Did you mean 'friction'"),
        (lambda: env.reset(seed=1, options={"friction": -1}), "between"),
        (lambda: env.reset(options={"model": "eight_dof"}), "model is constant .* keyword of gym.make"),
        (lambda: env.reset(options=[1]), r"options must be a dict; got \[1\]"),
        (lambda: env.reset(seed=-1), "seed must be a non-negative integer; got -1"),
        (lambda: env.reset(seed=1.5), "seed must be a non-negative integer; got 1.5"),
        (lambda: env.step(np.where(np.arange(size) == 1, np.nan, action)), "'drive' is NaN"),
        (lambda: env.step(action[:-1]), rf"of shape \({size},\) .* and shape \({size - 1},\)"),
        (lambda: env.step(action[None]), rf"and shape \(1, {size}\)"),
        (lambda: env.step(0.0), r"and shape \(\)"),
        (lambda: env.step(None), "must be a numeric array .* got dtype object"),
        (lambda: env.step([[1], [1, 2]]), "must be a numeric array .* got a ragged sequence"),
    ]:
        with pytest.raises(cg.InputError, match=message):
            call()
    assert np.array_equal(env.step(action.tolist())[0], reference_env.step(action)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_envs": 0}, "number of environments"),
        ({"num_envs": 10**9}, "number of environments"),
        ({"threads": 0}, "threads"),
        ({"autoreset_mode": "next"}, "autoreset_mode"),
    ],
)
def test_make_vec_rejects_invalid_arguments(arguments, message):
    with pytest.raises(cg.InputError, match=message):
        gym.make_vec(YAW, **arguments)


@parametrize_environments
def test_batch_rejects_invalid_input_without_changing_state(env_id, model):
    envs = gym.make_vec(env_id, 4, threads=2, model=model)
    with pytest.raises(ResetNeeded, match="partial reset_mask"):
        envs.reset(options={"reset_mask": np.arange(4) == 0})
    envs.reset(seed=0)
    actions = np.zeros(envs.action_space.shape)
    actions[3, 2] = np.nan
    with pytest.raises(cg.InputError, match=f"'{envs.action_names[2]}' of environment 3 is NaN"):
        envs.step(actions)
    assert not envs.signals()["time"].any()
    with pytest.raises(cg.InputError, match=rf"of shape \(4, {actions.shape[1]}\)"):
        envs.step(actions[0])
    with pytest.raises(cg.InputError, match=r"reset_mask must be a bool array of shape \(4,\)"):
        envs.reset(options={"reset_mask": [1, 2]})
    with pytest.raises(cg.InputError, match=r"a sequence of 4, one per environment; got \[1, 2\]"):
        envs.reset(seed=[1, 2])


def test_batch_without_autoreset_rejects_step_after_episode_end():
    envs = gym.make_vec(YAW, 4, threads=2, autoreset_mode="Disabled", time_limit=0.4, onset=0.1)
    envs.reset(seed=0)
    for _ in range(20):
        envs.step(np.zeros((4, 6)))
    with pytest.raises(ResetNeeded):
        envs.step(np.zeros((4, 6)))
