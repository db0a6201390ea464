"""Actuators, ABS, disturbances, sensor noise and action delay, tested through the environments."""

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import PARKING, ROLLOVER, YAW, compute_max_error, get_wheel_columns, make_held_actions

STRAIGHT_DRIVING = {
    "amplitude": 0,
    "speed": 25,
    "friction": 1,
    "front_grip": 1,
    "rear_grip": 1,
    "friction_estimate_error": 0,
}
FULL_BRAKE = [0, 0, 1, 1, 1, 1]
parametrize_tire_force_models = pytest.mark.parametrize("model", ["single_track", "eight_dof"])


def run_constant_action(env_id, action, step_count, **settings):
    """Return the signals and the SI observations (`observed_<name>`) under a constant action."""
    env = gym.make(env_id, **(STRAIGHT_DRIVING if env_id == YAW else {}) | settings).unwrapped
    env.reset(seed=0)
    rows = []
    for _ in range(step_count):
        observation, _, terminated, truncated, _ = env.step(np.array(action, float))
        observed = zip(env.observation_names, observation * env.config.scales, strict=True)
        rows.append(env.signals() | {f"observed_{name}": value for name, value in observed})
        if terminated or truncated:
            break
    return pd.DataFrame(rows)


@parametrize_tire_force_models
def test_actuators_apply_lag_rate_limit_and_saturation(model):
    vehicle = cg.load_vehicle("sedan")
    run = run_constant_action(YAW, [0.1, 0.1, 0.1, -1, 0, 0], 20, model=model, speed=10)
    for signal, gain, lag in [("steer", 0.007, 0.05), ("drive_fl", 110, 0.15), ("brake_fl", 250, 0.05)]:
        step_response = gain * (1 - np.exp(-run.time / lag))
        assert run[signal].to_numpy() == pytest.approx(step_response)
    assert (run.brake_fr == 0).all()
    run = run_constant_action(
        YAW, [9, 9, 0, 0, 9, 9], 70, model=model, speed=30, friction=1.5, max_sideslip=1.2
    )
    assert run.steer[2] == pytest.approx(0.06 * vehicle.max_steer_correction_rate)
    assert run.brake_rl[2] == pytest.approx(0.06 / vehicle.brake_rise_time * vehicle.max_rear_brake_torque)
    assert run.steer.max() == pytest.approx(vehicle.max_steer_correction)
    last_row = run_constant_action(YAW, [0, 1, 0, 0, 0, 0], 100, model=model, speed=40).iloc[-1]
    assert last_row.ax * vehicle.mass * last_row.vx == pytest.approx(vehicle.max_drive_power, rel=0.1)


def test_negative_drive_is_reverse_in_parking_and_engine_braking_at_speed():
    assert run_constant_action(PARKING, [0, -1, 0], 8).vx.iloc[-1] < -0.5
    run = run_constant_action(
        YAW, [0, -1, 0, 0, 0, 0], 250, model="eight_dof", friction=0.05, speed=3, abs=False
    )
    assert run.vx.iloc[-1] < 2.5
    assert get_wheel_columns(run, "wheel_speed").min() == 0


@pytest.mark.parametrize("friction", [0.3, 1.0])
def test_abs_limits_slip_and_increases_deceleration(friction):
    with_abs, without_abs = (
        run_constant_action(YAW, FULL_BRAKE, 100, model="eight_dof", friction=friction, abs=is_enabled)
        for is_enabled in (True, False)
    )
    assert get_wheel_columns(with_abs, "slip_ratio").min() == pytest.approx(-0.12 * friction)
    assert (get_wheel_columns(without_abs, "wheel_speed")[-1] == 0).all()
    assert with_abs.vx.iloc[-1] < without_abs.vx.iloc[-1] - 0.5


@parametrize_tire_force_models
def test_abs_preserves_steering_response(model):
    with_abs, without_abs = (
        run_constant_action(YAW, [1, *FULL_BRAKE[1:]], 40, model=model, friction=0.4, abs=is_enabled)
        for is_enabled in (True, False)
    )
    assert with_abs.yaw_rate.iloc[-1] > 5 * abs(without_abs.yaw_rate.iloc[-1])


@parametrize_tire_force_models
def test_friction_drop_occurs_at_set_time_and_estimate_lags(model):
    run = run_constant_action(
        YAW, FULL_BRAKE, 125, model=model, friction=0.8, friction_drop=0.5, friction_drop_time=1.0
    ).set_index("time")
    assert run.ax.iloc[55] / run.ax.iloc[48] == pytest.approx(0.5, abs=0.03)
    assert run.observed_friction_estimate.iloc[[48, 64, -1]].tolist() == pytest.approx(
        [0.8, 0.547, 0.4], abs=0.01
    )


@parametrize_tire_force_models
@pytest.mark.parametrize("split", [0.6, -0.6])
def test_split_friction_braking_yaws_toward_high_friction_side(model, split):
    run = run_constant_action(YAW, FULL_BRAKE, 25, model=model, split_friction=split)
    assert run.yaw_rate.iloc[-1] * np.sign(split) > 0.1


@parametrize_tire_force_models
def test_gust_displaces_and_yaws_car_downwind(model):
    run = run_constant_action(YAW, np.zeros(6), 250, model=model, side_gust=15, gust_time=1)
    assert (run.y[run.time <= 1] == 0).all()
    assert run.y.iloc[-1] > 0.5
    assert run.yaw_rate.max() > 0.01 > 1e-4 > abs(run.yaw_rate.iloc[-1])
    if model == "eight_dof":
        assert run.roll[run.time < 1.5].iloc[-1] < 0


def test_sensor_noise_has_declared_std_and_does_not_affect_state():
    clean, noisy = (
        run_constant_action(YAW, np.zeros(6), 1000, sensor_noise=level, time_limit=20) for level in (0, 2)
    )
    assert noisy.x.equals(clean.x)
    assert (noisy.observed_yaw_rate - clean.observed_yaw_rate).std() == pytest.approx(2 * 0.003, rel=0.1)
    assert (noisy.observed_yaw_rate_error - noisy.observed_yaw_rate).abs().max() < 1e-6


@parametrize_tire_force_models
def test_parameter_errors_match_equivalent_vehicle(model):
    sedan = cg.load_vehicle("sedan")
    loaded_sedan = sedan.with_payload(
        0.2 * sedan.mass, sedan.make_chassis().hs, -0.6 * sedan.sprung_cg_to_rear_axle
    )
    equivalent_vehicle = loaded_sedan.replace(
        max_steer_correction=1.1 * sedan.max_steer_correction,
        max_steer_correction_rate=1.1 * sedan.max_steer_correction_rate,
        max_front_brake_torque=0.8 * sedan.max_front_brake_torque,
        tire=dict(sedan.tire.front) | {"front": {"LKY": 0.8}, "rear": {"LKY": 1.2}},
    )
    errors = {"cargo": 0.2, "steering_error": 0.1, "brake_error": -0.2}
    errors |= {"front_stiffness_error": -0.2, "rear_stiffness_error": 0.2}
    action = [0.3, 0, 0.05, 0, 0, 0]
    perturbed, equivalent, nominal = (
        run_constant_action(YAW, action, 50, model=model, **settings)
        for settings in (errors, {"vehicle": equivalent_vehicle}, {})
    )
    assert compute_max_error(perturbed.yaw_rate, equivalent.yaw_rate) < 0.01
    assert compute_max_error(nominal.yaw_rate, equivalent.yaw_rate) > 0.1


def test_action_delay_shifts_every_action():
    undelayed_env, delayed_env = (
        gym.make(YAW, **STRAIGHT_DRIVING, action_delay=delay) for delay in (0, 0.06)
    )
    undelayed_env.reset(seed=0)
    delayed_env.reset(seed=0)
    actions = 0.3 * make_held_actions(undelayed_env.action_space, 30, hold=1)
    for shifted_action, action in zip(np.vstack([np.zeros((3, 6)), actions]), actions, strict=False):
        assert np.array_equal(undelayed_env.step(shifted_action)[0], delayed_env.step(action)[0])


def test_sampled_delay_is_reported_in_whole_steps():
    env, delays = gym.make(YAW, action_delay=(0.02, 0.06)), set()
    for seed in range(30):
        env.reset(seed=seed)
        delays.add(round(env.unwrapped.scenario()["action_delay"], 9))
    assert delays == {0.02, 0.04, 0.06}


def test_resizing_delay_buffers_does_not_affect_other_environments():
    envs, short_delay_env = gym.make_vec(YAW, 2, action_delay=0.04), gym.make(YAW, action_delay=0.04)
    long_delay_env = gym.make(YAW, action_delay=0.3)
    envs.reset(seed=0)
    short_delay_env.reset(seed=0)
    for step_index, action in enumerate(0.3 * make_held_actions(short_delay_env.action_space, 40, hold=1)):
        if step_index == 5:
            envs.reset(seed=0, options={"reset_mask": np.array([False, True]), "action_delay": 0.3})
            long_delay_env.reset(seed=1)
        observations = envs.step([action, action])[0]
        assert np.array_equal(observations[0], short_delay_env.step(action)[0])
        assert step_index < 5 or np.array_equal(observations[1], long_delay_env.step(action)[0])


def test_actuators_setting_selects_action_groups():
    env = gym.make(ROLLOVER, actuators="brake").unwrapped
    assert env.action_names == ("brake_fl", "brake_fr", "brake_rl", "brake_rr")
    run = run_constant_action(YAW, [0, 0.2, 0, 0], 5, actuators="brake")
    assert (get_wheel_columns(run, "brake")[-1] > 0).tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("env_id", "model"), [(YAW, "single_track"), (YAW, "eight_dof"), (ROLLOVER, "eight_dof")]
)
def test_default_dt_matches_converged_solution_in_closed_loop(env_id, model):
    default_envs, converged_envs = (gym.make_vec(env_id, 20, model=model, dt=dt) for dt in (None, 0.0005))
    agent = cg.make_agent("lqr", default_envs)
    observations, _ = default_envs.reset(seed=0)
    converged_envs.reset(seed=0)
    rows = []
    for _ in range(200):
        # Use identical actions. A second high-gain loop would measure the controller's sensitivity instead.
        actions = agent.predict(observations)[0]
        observations = default_envs.step(actions)[0]
        converged_envs.step(actions)
        rows.append((default_envs.signals(), converged_envs.signals()))
    for signal in {"ay", "yaw_rate", "roll", "fz_fl", "fz_rr"} & rows[0][0].keys():
        coarse, fine = (np.array([row[signal] for row in run]).T for run in zip(*rows, strict=True))
        assert max(map(compute_max_error, coarse, fine)) < (0.02 if signal.startswith("fz") else 0.01), signal
