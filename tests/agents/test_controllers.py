"""Controllers that a task declares: their hooks, default settings and declaration errors."""

from typing import Annotated

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.agents import Controller, Tuned
from chassis_gym.agents.controllers import get_default_settings
from chassis_gym.agents.lqr.stability import YawLqr
from chassis_gym.agents.mpc.stability import YawMpc
from chassis_gym.envs.single import ChassisEnv
from chassis_gym.envs.tasks.yaw import YawStability
from helpers import YAW


class YawPd(Controller):
    needs = ("steer_correction",)

    gain: Annotated[float, Tuned(0.01, 1, "Steering correction per yaw-rate error, s")]
    moment_gain: Annotated[float, Tuned(1e3, 1e5, "Unused; its range exceeds 10,000", default=2e4)]
    steer_range: float

    def design(self, config):
        self.steer_range = config.vehicle.max_steer_correction

    def act(self, observation, command):
        command.steer = -self.gain * observation.yaw_rate_error / self.steer_range


class ExtendedLqr(YawLqr):
    extra_gain: Annotated[float, Tuned(1, 4, "An added setting")]


class ZeroLowerBound(Controller):
    gain: Annotated[float, Tuned(0, 1, "Not searchable on a logarithmic scale")]


class IntegerField(Controller):
    gain: Annotated[int, Tuned(1, 5, "Would be truncated")]


class StringNeeds(Controller):
    needs = "drive"


def make_task(**controllers):
    return type("CustomYaw", (YawStability,), {"controllers": controllers})


def test_controller_gets_si_observation_and_its_command_is_clipped():
    env = ChassisEnv(make_task(pd=YawPd))
    index = env.observation_names.index("yaw_rate_error")
    errors = np.array([0.02, -0.05, 1.0])  # rad/s
    observations = np.zeros((len(errors), len(env.observation_names)))
    observations[:, index] = errors / env.config.scales[index]
    expected = np.zeros((len(errors), len(env.action_names)))
    expected[:, 0] = [*(-0.5 * errors[:2] / env.config.vehicle.max_steer_correction), -1.0]
    assert cg.make_agent("pd", env, gain=0.5).predict(observations)[0] == pytest.approx(expected)


def test_setting_defaults_to_declared_value_or_geometric_mean():
    controller = cg.make_agent("pd", ChassisEnv(make_task(pd=YawPd))).controller
    assert (controller.gain, controller.moment_gain) == pytest.approx((0.1, 2e4))


def test_built_in_controller_keeps_shipped_settings_under_another_name():
    task = make_task(regulator=ExtendedLqr, planner=YawMpc)
    assert get_default_settings("planner", task) == get_default_settings("mpc", YawStability)
    expected = get_default_settings("lqr", YawStability) | {"extra_gain": 2.0}
    assert get_default_settings("regulator", task) == expected


def test_custom_controller_with_built_in_name_gets_no_shipped_settings():
    assert get_default_settings("lqr", make_task(lqr=YawPd)).keys() == {"gain", "moment_gain"}


def test_missing_action_is_named():
    with pytest.raises(cg.InputError, match=r"needs the action brake_fl.*has steer_correction"):
        cg.make_agent("rule", gym.make(YAW, actuators="steer"))


@pytest.mark.parametrize(
    ("controller_type", "message"),
    [
        (dict, r"controllers\['custom'\] must be a subclass of chassis_gym.agents.Controller"),
        (ZeroLowerBound, r"ZeroLowerBound.gain: .*0 < low < high; got low=0"),
        (IntegerField, "IntegerField.gain is Tuned, so its type must be float"),
        (StringNeeds, "needs must be a tuple of action names; got 'drive'"),
        (YawMpc, r"needs a fallback: CustomYaw.controllers\['lqr'\]"),
    ],
)
def test_invalid_declaration_is_rejected(controller_type, message):
    with pytest.raises(cg.InputError, match=message):
        cg.make_agent("custom", ChassisEnv(make_task(custom=controller_type)))
