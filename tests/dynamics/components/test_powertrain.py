"""Wheel motors, on the electric vehicle: its mass, its battery energy, and torque vectoring."""

import runpy
import sys
from pathlib import Path

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.evaluation.metrics import MetricAccumulator
from chassis_gym.evaluation.rollouts import run_episodes
from gymnasium.utils.env_checker import check_env
from helpers import MODELS, PARKING, ROLLOVER, WHEELS, YAW, get_wheel_columns

EV = cg.load_vehicle("ev")
LOSSLESS_EV = EV.replace(rolling_resistance=0, drag_area=0, front_lift_area=0, rear_lift_area=0)
MOTOR_ACTIONS = [f"drive_{wheel}" for wheel in WHEELS]


def test_ev_is_the_sedan_plus_the_battery_mass():
    sedan = cg.load_vehicle("sedan")
    assert EV.mass == sedan.mass + 450
    assert EV.cg_height == pytest.approx((sedan.mass * sedan.cg_height + 450 * 0.28) / EV.mass)
    assert 1 < np.degrees(EV.understeer_gradient * 9.81) < 4
    assert "energy" not in cg.simulate(sedan, speed=1, duration=0.1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("inputs", "efficiency_factor"),
    [({"drive": 200}, 1 / 0.9), ({"brake": 200}, 0.9), ({"drive": -200}, 0.9)],
)
def test_battery_energy_matches_kinetic_energy_change(model, inputs, efficiency_factor):
    run = cg.simulate(LOSSLESS_EV, model, speed=20, duration=5, **inputs)
    mass = EV.mass + 4 / 0.31**2 * ("wheel_speed_fl" in run)
    assert run.energy.iloc[-1] == pytest.approx(
        efficiency_factor * mass * (run.vx.iloc[-1] ** 2 - 400) / 2, rel=0.012
    )
    assert np.trapezoid(run.power, run.time) == pytest.approx(run.energy.iloc[-1], rel=1e-4)


def test_friction_brakes_supply_torque_beyond_motor_limits():
    run = cg.simulate(LOSSLESS_EV, speed=45, duration=10, brake=[1100, 1100, 500, 500])
    torque, speed = -get_wheel_columns(run, "motor"), get_wheel_columns(run, "wheel_speed")
    assert (torque * speed).max() == pytest.approx(60e3)
    assert torque.max(axis=0) == pytest.approx([800, 800, 500, 500], rel=0.01)
    assert torque[run.vx < 0.1].max() < 60
    without_motors = cg.simulate(
        LOSSLESS_EV.replace(wheel_motors=False), speed=45, duration=10, brake=[1100, 1100, 500, 500]
    )
    assert run.vx.equals(without_motors.vx)


def test_regeneration_on_ice_is_bounded_by_kinetic_energy():
    run = cg.run_maneuver("braking", "ev", friction=0.15)
    assert 0.5 < -run.energy.iloc[-1] / ((EV.mass + 4 / 0.31**2) * run.vx[0] ** 2 / 2) < 0.9


@pytest.mark.parametrize("env_id", [YAW, ROLLOVER])
def test_four_drive_actions_produce_a_yaw_moment(env_id):
    env = gym.make(env_id, vehicle="ev", amplitude=0, friction=1.0, roof_load=0).unwrapped
    check_env(env, skip_render_check=True)
    assert env.action_names[1:5] == tuple(MOTOR_ACTIONS)
    assert set(MOTOR_ACTIONS) == {name for name in env.observation_names if "drive" in name.split("_")}
    env.reset(seed=0)
    for _ in range(30):
        observation = env.step(np.array([0, -0.3, 0.3, -0.3, 0.3, 0, 0, 0, 0]))[0]
    assert observation[env.observation_names.index("drive_rl")] == pytest.approx(-0.3)
    assert env.signals()["yaw_rate"] > 0.02
    assert env.signals()["motor_fl"] < 0 < env.signals()["motor_fr"]


@pytest.mark.parametrize("agent", ["lqr", "mpc"])
def test_wheel_motors_increase_controller_return(agent):
    returns = {}
    for groups in (["brake"], ["drive"], ["drive", "brake"], ["steer", "drive", "brake"]):
        envs = gym.make_vec(YAW, 24, vehicle="ev", actuators=groups).unwrapped
        episodes = run_episodes(envs, cg.make_agent(agent, envs), 0, MetricAccumulator(envs))
        assert episodes.roughness.mean() < 1, "the actions chatter"
        returns[" ".join(groups)] = episodes["return"].mean()
    assert min(returns["steer drive brake"], returns["drive brake"]) > returns["brake"] + 5
    assert returns["drive"] > 150
    assert episodes.is_success.mean() > 0.9


def test_ev_parks_with_lqr():
    envs = gym.make_vec(PARKING, 10, vehicle="ev").unwrapped
    assert run_episodes(envs, cg.make_agent("lqr", envs), 0).is_success.all()


def test_torque_vectoring_example_reduces_speed_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path)])
    table = runpy.run_path(
        str(Path(__file__).parents[3] / "examples" / "torque_vectoring.py"), run_name="__main__"
    )["table"]
    for agent in ("LQR", "MPC"):
        assert (
            table["speed lost, km/h"][f"{agent}, brakes and motors"]
            < 0.5 * table["speed lost, km/h"][f"{agent}, brakes"]
        )
    assert table["peak sideslip, deg"].idxmax() == "passive"
