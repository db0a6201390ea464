"""Users' tasks and models in `benchmark`, `train`, `tune` and `play`, including in worker processes."""

import importlib
import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import chassis_gym as cg
import gymnasium as gym
import imageio.v3 as imageio
import pandas as pd
import pytest
from chassis_gym.dynamics.compiled import jitable, quad
from chassis_gym.dynamics.models.single_track import SingleTrack
from chassis_gym.envs.task import Channel
from chassis_gym.envs.tasks.yaw import YawStability
from helpers import AGENTS, TINY_RECIPE, read_lane_keeping_example

MANUAL_PAGE = Path(__file__).parents[2] / "docs" / "extending.md"
LANE_TASK = "lane_keeping.py:LaneKeeping"


@pytest.fixture(autouse=True)
def use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lane_keeping.py").write_text(read_lane_keeping_example(), "utf-8")
    yield
    sys.modules.pop("lane_keeping", None)


def test_manual_commands_train_tune_benchmark_and_play_the_lane_keeping_task(command):
    lines = re.findall(r"^    chassis-gym (.+)", MANUAL_PAGE.read_text("utf-8"), re.MULTILINE)
    budgets = {
        "train": "--frames 250000",
        "tune": "--generations 6 --episodes 16",
        "benchmark": "--agent passive --agent feedback --episodes 30 --out scores",
        "play": "--set time_limit=0.4",
    }
    assert [shlex.split(line)[0] for line in lines] == list(budgets)
    for line, budget in zip(lines, budgets.values(), strict=True):
        exit_code, _, stderr = command(f"{line} {budget}")
        assert exit_code == 0, stderr

    episodes = pd.read_csv("scores/episodes.csv")
    means = episodes.groupby("agent")[["return", "rms_offset"]].mean()
    assert means["return"]["lane_ppo"] > means["return"]["LinearPolicy"] > 2 * means["return"]["passive"]
    assert means["return"]["feedback.toml"] > means["return"]["feedback"] + 5
    # The passive car keeps its initial offset, which gives its return in closed form.
    passive = episodes[episodes.agent == "passive"]
    assert passive["return"].to_numpy() == pytest.approx(250 / (1 + 25 * passive.rms_offset**2), rel=1e-3)
    assert "RMS offset" in Path("scores/report.html").read_text("utf-8")
    frames = imageio.imread("lane.gif")
    assert frames.shape[2] > 2 * 640
    assert (frames[0] != frames[-1]).any()


def test_stored_task_name_is_never_imported(command, forget_user_tasks):
    first = cg.benchmark(LANE_TASK, "passive", episodes=3, out="first", jobs=1)
    forget_user_tasks()
    for line in ("benchmark --rerun first", "play --replay first --row 0 --out replay.gif"):
        exit_code, _, stderr = command(line)
        assert exit_code == 2
        assert "lane_keeping" in stderr
        assert "file.py:Class" in stderr
    assert cg.benchmark(LANE_TASK, rerun="first", out="second", jobs=1).episodes.equals(first.episodes)
    outcomes = cg.play(LANE_TASK, replay="first", row=1, out="replay.mp4")
    assert outcomes["passive"][0] == pytest.approx(first.episodes["return"][1])

    Path("marker.py").write_text("open('executed', 'w')")
    plan = json.loads(Path("first/benchmark.json").read_text("utf-8"))
    plan["trials"][0]["task"] = "marker.py:Task"
    Path("first/benchmark.json").write_text(json.dumps(plan), "utf-8")
    with pytest.raises(cg.InputError, match="not registered"):
        cg.benchmark(rerun="first")
    assert not Path("executed").exists()


@jitable
def halve(value):
    return 0.5 * value


class HalfReward(YawStability):
    base_judge = YawStability.judge

    def judge(self, car, setup, table):
        self.base_judge(car, setup, table)
        self.reward = halve(self.reward)


def test_subclass_inherits_controllers_policies_suites_and_metrics_in_workers():
    cg.register_task("mine/HalfReward-v0", HalfReward)
    result = cg.benchmark(["yaw", "mine/HalfReward-v0"], suites=["nominal", "payload"], episodes=2, jobs=2)
    base, derived = (
        result.episodes[result.episodes.task == name].reset_index(drop=True) for name in ("yaw", "HalfReward")
    )
    assert list(derived.agent.unique()) == AGENTS
    assert derived["return"].to_numpy() == pytest.approx(0.5 * base["return"].to_numpy())
    assert derived.peak_sideslip.to_numpy() == pytest.approx(base.peak_sideslip.to_numpy())

    tuning = cg.tune("HalfReward", "rule", generations=1, episodes=2, jobs=2)
    Path("rule.toml").write_text(tuning.to_toml(), "utf-8")
    run_directory = cg.train(HalfReward, recipe=TINY_RECIPE, seeds=2, out="run", jobs=2)
    # Agents that were made for the subclass select it, and do not run on its base.
    result = cg.benchmark(agents=["rule.toml", run_directory], suites="nominal", episodes=2, jobs=2)
    assert set(result.episodes.task) == {"HalfReward"}
    assert not any(result.episodes.get("error", []))
    with pytest.raises(cg.InputError, match="is for HalfReward, not yaw"):
        cg.benchmark("yaw", run_directory)


class ExtendedObservation(YawStability.get_record_type("observation")):
    extra: Annotated[float, Channel(1, 0, "m", "An additional channel")]


class ExtraChannel(YawStability):
    observation: ExtendedObservation


class HiddenSideslip(YawStability):
    @classmethod
    def list_channels(cls, vehicle):
        return [name for name in super().list_channels(vehicle) if name != "sideslip"]


def test_default_agents_omit_incompatible_inherited_agents_also_in_a_rerun():
    tasks = ["yaw", ExtraChannel, HiddenSideslip]
    settings = {"time_limit": 2.0}
    result = cg.benchmark(tasks, suites="nominal", episodes=2, settings=settings, out="first", jobs=1)
    assert result.episodes.groupby("task").agent.unique().map(list).to_dict() == {
        "yaw": AGENTS,
        "ExtraChannel": ["passive", "rule", "lqr", "mpc"],
        "HiddenSideslip": ["passive"],
    }
    assert not any(result.episodes.get("error", []))
    assert cg.benchmark(tasks[1:], rerun="first", out="second", jobs=1).episodes.equals(result.episodes)

    cg.benchmark(HiddenSideslip, suites="nominal", episodes=2, out="third", jobs=1)
    assert list(json.loads(Path("third/benchmark.json").read_text("utf-8"))["agents"]) == ["passive"]
    assert list(cg.play(HiddenSideslip, settings=settings, out="hidden.mp4")) == ["passive"]


@pytest.mark.parametrize(
    ("task", "agent", "message"),
    [
        (ExtraChannel, "ppo", "the environment has the channel 'extra', which the policy lacks"),
        (HiddenSideslip, "ppo", "the policy has the channel 'sideslip', which the environment lacks"),
        *(
            (HiddenSideslip, name, "needs the observation channel sideslip")
            for name in ("rule", "lqr", "mpc")
        ),
    ],
)
def test_incompatible_inherited_agent_error_names_the_channel(task, agent, message):
    cg.register_task("mine/Subclass-v0", task)
    with pytest.raises(cg.InputError, match=message):
        cg.make_agent(agent, gym.make("mine/Subclass-v0"))


@pytest.mark.parametrize("vehicle", ["sedan", "ev"])
def test_inherited_controller_accepts_channels_that_depend_on_the_vehicle(vehicle):
    cg.register_task("mine/ExtraChannel-v0", ExtraChannel)
    env = gym.make("mine/ExtraChannel-v0", vehicle=vehicle)
    action, _ = cg.make_agent("lqr", env).predict(env.reset(seed=0)[0])
    assert action.shape == env.action_space.shape


class NoSteering(SingleTrack):
    def steer_angles(self, steer):
        return quad(0.0, 0.0, 0.0, 0.0)


class ProcessIdRecorder:
    def __init__(self, env):
        self.action = 0 * env.action_space.sample()
        (Path(self.directory) / f"{os.getpid()}.pid").touch()

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return self.action, state


def test_user_model_runs_in_worker_processes(tmp_path):
    cg.register_model("no_steering", NoSteering)
    agent = type("Recorder", (ProcessIdRecorder,), {"directory": str(tmp_path)})
    result = cg.benchmark(
        "yaw", agent, suites="nominal", episodes=2, settings={"model": "no_steering"}, jobs=2
    )
    assert result.episodes.peak_sideslip.max() < 1e-3
    process_ids = {int(path.stem) for path in tmp_path.glob("*.pid")}
    assert process_ids
    assert os.getpid() not in process_ids


def test_imported_task_reaches_workers_without_its_file(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("lane_keeping")
    Path("lane_keeping.py").unlink()
    result = cg.benchmark(module.LaneKeeping, episodes=4, jobs=2)
    assert list(result.summary.agent) == ["passive", "feedback"]
    assert result.summary["return"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cg.benchmark(LANE_TASK, "lqr"), "lqr is for parking, yaw and rollover, not lane_keeping"),
        (lambda: cg.benchmark(LANE_TASK, suites="payload"), "not lane_keeping"),
        (lambda: cg.tune(LANE_TASK, "lqr"), "no controller 'lqr'. It has: feedback"),
        (lambda: cg.train("lane_keeping.py:LinearPolicy"), "subclass of Task"),
        (lambda: cg.play("lane_keeping.py:Missing", out="a.gif"), "Cannot load Missing"),
        (lambda: cg.benchmark([HalfReward, type("HalfReward", (YawStability,), {})]), "both have the name"),
        (lambda: cg.train(type("Nested", (YawStability,), {"name": "../up"})), "name may have letters"),
    ],
)
def test_task_error_names_the_cause(call, message):
    with pytest.raises(cg.InputError, match=message):
        call()


CUSTOM_TASK_SOURCE = """
from __future__ import annotations

from typing import Annotated

from chassis_gym.envs.metrics import Trace
from chassis_gym.envs.rendering.scene import Scene
from chassis_gym.envs.task import Settings, Setup
from lane_keeping import LaneKeeping
from pydantic import Field


class BonusSettings(Settings):
    bonus: Annotated[float, Field(ge=0)] = 1.0


class BonusSetup(Setup):
    bonus: float


class GrayScene(Scene):
    def draw(self, canvas, signals, task, car):
        canvas.surface.fill((100, 100, 100))


class Base(LaneKeeping):
    setup_type, settings_type, scene = BonusSetup, BonusSettings, GrayScene
    traces = (Trace("Twice the offset, m", lambda signals: 2 * signals["y"]),)
    total: Annotated[float, "a field with a string annotation"]

    @classmethod
    def build_setup(cls, vehicle, settings):
        return super().build_setup(vehicle, settings).assign(bonus=settings.bonus)


class Bonus(Base):
    def judge(self, car, setup, table):
        self.total += setup.bonus
        self.reward = self.total
"""


def test_task_with_custom_settings_scene_and_string_annotations_runs_in_workers():
    Path("bonus.py").write_text(CUSTOM_TASK_SOURCE, "utf-8")
    settings = {"bonus": 3.0, "time_limit": 0.2}
    result = cg.benchmark("bonus.py:Bonus", "passive", episodes=2, settings=settings, jobs=2)
    assert list(result.episodes["return"]) == [3.0 * sum(range(1, 11))] * 2
    assert "Twice the offset" in (result.folder / "report.html").read_text("utf-8")
    cg.play("bonus.py:Bonus", "passive", settings=settings, out="bonus.gif")
    assert list(imageio.imread("bonus.gif")[0, 200, 320, :3]) == [100, 100, 100]
