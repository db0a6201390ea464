"""Registering tasks and models from outside the package."""

from typing import Annotated, ClassVar

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.dynamics.compiled import Record
from chassis_gym.dynamics.models.car import Car
from chassis_gym.envs.config import Config
from chassis_gym.envs.registry import load_task
from chassis_gym.envs.task import Channel, Task
from chassis_gym.envs.tasks.yaw import YawStability
from helpers import PARKING, YAW


class NoSlipModel(Car):
    """A direct subclass of `Car`: no slip, no steering lag and a constant speed."""

    tasks = ("yaw",)

    def evaluate(self, tires):
        self.state.yaw_rate = self.state.vx * self.inputs.steer / self.chassis.L
        self.ay = self.state.vx * self.state.yaw_rate
        self.set_pose_rates()


def test_new_model_runs_only_in_the_tasks_that_it_names(tmp_path):
    cg.register_model("no_slip", NoSlipModel)
    assert cg.simulate("sedan", "no_slip", speed=5, duration=2, steer=0.1).yaw.iloc[-1] == pytest.approx(
        1 / 2.68
    )
    result = cg.benchmark(
        "yaw", "passive", suites="nominal", episodes=3, settings={"model": "no_slip"}, out=tmp_path
    )
    assert (result.episodes.speed_kept == 1).all()
    with pytest.raises(cg.InputError, match="not no_slip"):
        gym.make(PARKING, model="no_slip")


def make_constant_reward_task(reward):
    class ConstantReward(YawStability):
        def judge(self, car, setup, table):
            self.reward = reward

    return ConstantReward


def test_registering_an_id_again_replaces_its_task():
    for reward in (1.0, 2.0):
        cg.register_task("mine/Flat-v0", make_constant_reward_task(reward))
        envs = cg.make_sb3_env("mine/Flat-v0", 2, seed=0)
        actions, _ = cg.make_agent("ppo", envs).predict(envs.reset())
        assert np.array_equal(envs.step(actions)[1], [reward, reward])


@pytest.mark.parametrize(
    "call",
    [
        lambda: cg.register_model("eight_dof", NoSlipModel),
        lambda: cg.register_model("mine", object),
        lambda: cg.register_task(YAW, YawStability),
        lambda: cg.register_task("mine/Other-v0", NoSlipModel),
    ],
)
def test_registration_rejects_built_in_names_and_wrong_classes(call):
    with pytest.raises(cg.InputError):
        call()


def test_task_is_found_by_class_id_name_and_entry_point():
    task = make_constant_reward_task(1.0)
    cg.register_task("mine/Constant-v0", task)
    assert {load_task(key) for key in (task, "mine/Constant-v0", "ConstantReward")} == {task}
    assert {load_task(key) for key in (YAW, "yaw", "chassis_gym.envs.tasks.yaw:YawStability")} == {
        YawStability
    }
    with pytest.raises(cg.InputError, match="Did you mean 'rollover'"):
        load_task("rolover")


def test_subclass_never_takes_the_name_of_its_base():
    class Renamed(YawStability):
        name = "yaw"

    cg.register_task("mine/Renamed-v0", Renamed)
    assert (Renamed.name, load_task("yaw")) == ("Renamed", YawStability)
    assert Renamed.select_entry({"parking": 1, "yaw": 2}) == 2
    assert Renamed.select_entry({"yaw": 2, "Renamed": 3}) == 3
    assert YawStability.select_entry({"Renamed": 3}) is None


def test_inherited_controller_names_a_missing_observation_channel():
    class SpeedOnly(Record):
        speed: Annotated[float, Channel(30, 0, "m/s", "Forward speed")]

    class Reduced(YawStability):
        observation: SpeedOnly

    cg.register_task("mine/Reduced-v0", Reduced)
    with pytest.raises(cg.InputError, match="needs the observation channel speed_lost"):
        cg.make_agent("lqr", gym.make("mine/Reduced-v0"))


def test_defaults_of_a_subclass_extend_those_of_its_bases():
    class Wet(YawStability):
        defaults: ClassVar[dict] = {"friction": 0.4, "speed": 20.0}

    class FastAndWet(Wet):
        defaults: ClassVar[dict] = {"speed": 30.0}

    values = Config(FastAndWet, {}).values
    assert (values["friction"], values["speed"]) == (0.4, 30.0)


def test_misspelled_default_is_rejected():
    class Misspelled(YawStability):
        defaults: ClassVar[dict] = {"fricton": 0.4}

    with pytest.raises(cg.InputError, match=r"'fricton' in Misspelled\.defaults\. Did you mean 'friction'"):
        Config(Misspelled, {})


def test_default_model_and_actuators_follow_the_declarations_of_the_task():
    class SteerOnly(YawStability):
        models = ("eight_dof", "fourteen_dof")
        actions: ClassVar[dict] = {"steer": YawStability.actions["steer"]}

    settings = Config(SteerOnly, {}).settings
    assert (settings.model, settings.actuators) == ("eight_dof", ["steer"])


def test_incomplete_task_is_rejected_with_the_missing_declarations():
    class Incomplete(Task):
        models, step_time = ("single_track",), 0.02
        terms: YawStability.get_record_type("terms")

        def begin(self, car, setup, table):
            pass

    with pytest.raises(cg.InputError, match="must define actions, observation, failures, judge, observe"):
        cg.register_task("mine/Incomplete-v0", Incomplete)


def test_misspelled_field_in_a_compiled_hook_is_named():
    class Misspelled(YawStability):
        def judge(self, car, setup, table):
            self.reward = car.state.yawrate

    cg.register_task("mine/Misspelled-v0", Misspelled)
    with pytest.raises(cg.InputError, match=r"State attribute 'yawrate'\. Did you mean 'yaw_rate'"):
        gym.make("mine/Misspelled-v0").reset()


@pytest.mark.parametrize(
    ("suffix", "message"), [("", "file.py:Class"), (":Brakng", "'Brakng'. Did you mean 'Braking'")]
)
def test_task_file_without_the_named_class_is_rejected(tmp_path, suffix, message):
    file = tmp_path / "tasks.py"
    file.write_text("class Braking: pass")
    with pytest.raises(cg.InputError, match=message):
        load_task(f"{file}{suffix}")
