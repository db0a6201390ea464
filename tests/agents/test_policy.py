"""Policy files: the performance of the shipped policies, and the rejection of invalid files."""

import json
import pickle
from pathlib import Path

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.common.files import POLICY_DIRECTORY
from chassis_gym.envs.seeds import FIRST_TEST_SEED
from chassis_gym.evaluation.metrics import MetricAccumulator
from chassis_gym.evaluation.rollouts import run_episodes
from helpers import ROLLOVER, TASKS, YAW
from hypothesis import given
from hypothesis import strategies as st

YAW_POLICY_PATH = POLICY_DIRECTORY / "yaw.npz"


@pytest.mark.parametrize("env_id", TASKS)
def test_shipped_policy_succeeds_outperforms_lqr_and_is_smooth(env_id):
    envs = gym.make_vec(env_id, 1000)
    ppo, lqr = (
        run_episodes(envs, cg.make_agent(name, envs), FIRST_TEST_SEED, MetricAccumulator(envs))
        for name in ("ppo", "lqr")
    )
    assert ppo.is_success.mean() >= 0.99 and lqr.is_success.mean() >= 0.95
    assert ppo["return"].mean() > lqr["return"].mean()
    assert ppo.roughness.mean() < 1.0  # each command changes by less than its range per second


def write_edited_policy(path, edit):
    """Write the shipped yaw policy to `path`, after `edit(header, arrays)` has modified it."""
    with np.load(YAW_POLICY_PATH) as file:
        arrays = dict(file)
    header = json.loads(str(arrays["header"]))
    edit(header, arrays)
    np.savez(path, **arrays | {"header": json.dumps(header)})
    return path


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda header, _: header["interface"].update(step=0.01),
            "step is 0.01 s, and the environment's is 0.02",
        ),
        (lambda header, _: header["interface"]["observation_scales"].update(ay=1), "scale of ay is 1"),
        (lambda header, _: header.update(format_version=99), "needs a newer"),
        (
            lambda _, arrays: arrays.update(biases_0=np.zeros(3)),
            "layers must map \\d+ observations to 6 actions",
        ),
        (lambda _, arrays: arrays["weights_1"].fill(np.nan), "not finite"),
    ],
)
def test_incompatible_or_corrupt_policy_is_rejected(tmp_path, edit, message):
    with pytest.raises(cg.InputError, match=message):
        cg.make_agent(write_edited_policy(tmp_path / "policy.npz", edit), gym.make(YAW))


def test_policy_error_names_mismatched_task_or_actions():
    with pytest.raises(cg.InputError, match="is for yaw, not rollover"):
        cg.make_agent(YAW_POLICY_PATH, gym.make(ROLLOVER))
    with pytest.raises(cg.InputError, match="list of actions is steer_correction, drive"):
        cg.make_agent("ppo", gym.make(YAW, actuators="brake"))


class FileCreatingPickle:
    """An object that creates the file `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_policy_executes_no_code(tmp_path):
    payload = FileCreatingPickle(tmp_path / "executed")
    (tmp_path / "pickle.npz").write_bytes(pickle.dumps(payload))
    write_edited_policy(
        tmp_path / "object_array.npz", lambda _, arrays: arrays.update(weights_0=np.array([payload]))
    )
    for name in ("pickle.npz", "object_array.npz"):
        with pytest.raises(cg.InputError, match="not a chassis-gym policy"):
            cg.make_agent(tmp_path / name, gym.make(YAW))
    assert not payload.path.exists()


@given(st.floats(0, 0.999))
def test_truncated_policy_file_is_rejected(tmp_path_factory, fraction):
    path, content = tmp_path_factory.getbasetemp() / "truncated.npz", YAW_POLICY_PATH.read_bytes()
    path.write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(cg.InputError, match="not a chassis-gym policy"):
        cg.make_agent(path, gym.make(YAW))
