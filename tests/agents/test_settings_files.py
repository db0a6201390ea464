"""Controller settings files: the shipped ones, and the format that `tune` writes."""

import chassis_gym as cg
import gymnasium as gym
import pytest
from chassis_gym.agents.controllers import load_controller_type
from chassis_gym.agents.settings import read_shipped_settings
from chassis_gym.envs.registry import load_task
from helpers import TASK_NAMES, YAW


@pytest.mark.parametrize("task_name", TASK_NAMES)
@pytest.mark.parametrize("agent_name", ["rule", "lqr", "mpc"])
def test_every_setting_has_a_shipped_value(agent_name, task_name):
    declared_settings = load_controller_type(agent_name, load_task(task_name)).list_settings()
    assert read_shipped_settings(agent_name)[task_name].keys() == declared_settings.keys()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[yaw]\nspillover = 1", "has no agent key"),
        ('agent = "lqr"\n[parking]', "is for parking, not yaw"),
        ('agent = "lqr"\n[yaw]\nspilover = 1', "Did you mean 'spillover'"),
        ('agent = "lqr"\n[yaw]\nspillover = "1"', "must be a number"),
        ('agent = "lqr"\nformat_version = 2', "needs a newer"),
    ],
)
def test_invalid_settings_file_error_names_the_cause(tmp_path, text, message):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(cg.InputError, match=message):
        cg.make_agent(tmp_path / "settings.toml", gym.make(YAW))
