"""The errors for a policy, settings or suite file that was made for a task that is not loaded."""

import re
from pathlib import Path

import chassis_gym as cg
import pytest
from chassis_gym.agents.policies.policy import read_policy, write_policy
from chassis_gym.envs.registry import load_task


@pytest.fixture(autouse=True)
def write_files_for_unloaded_task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header, layers = read_policy(load_task("yaw").policies["ppo"])
    interface = header.interface.model_copy(update={"task": "slalom"})
    with Path("slalom.npz").open("wb") as file:
        write_policy(file, header.model_copy(update={"interface": interface}), layers)
    Path("slalom.toml").write_text('agent = "pd"\n[slalom]\nkp = 1.0')
    Path("suite.toml").write_text("[slalom]\nfriction = 0.5")


@pytest.mark.parametrize(
    "options", [{"agents": "slalom.npz"}, {"agents": "slalom.toml"}, {"suites": "suite.toml"}]
)
def test_benchmark_error_says_to_pass_the_task(options):
    with pytest.raises(cg.InputError, match=r"slalom.*pass --task file\.py:Class"):
        cg.benchmark(**options)


@pytest.mark.parametrize("agent", ["slalom.npz", "slalom.toml"])
def test_play_error_says_to_pass_the_task(agent):
    with pytest.raises(cg.InputError, match=r"slalom.*play file\.py:Class"):
        cg.play("yaw", agent, out="video.gif")


def test_error_has_no_hint_if_the_task_is_loaded():
    with pytest.raises(cg.InputError, match=re.escape("is for yaw, not parking.") + "$"):
        cg.benchmark("parking", load_task("yaw").policies["ppo"])
