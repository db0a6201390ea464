"""An invalid setting raises an error that names the cause when the environment is created."""

import chassis_gym as cg
import gymnasium as gym
import pytest
from helpers import PARKING, ROLLOVER, YAW, parametrize_environments


@parametrize_environments
@pytest.mark.parametrize("make", [gym.make, gym.make_vec, cg.make_sb3_env])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frictoin": 1}, "setting 'frictoin'. Did you mean 'friction'"),
        ({"friction": 7}, "friction must be between 0.05 and 1.5"),
        ({"friction": (1.0, 0.5)}, r"low <= high; got \(1, 0.5\)"),
        ({"friction": (0.3, 0.4, 0.5)}, "pair"),
        ({"friction": float("nan")}, "friction must be a number"),
        ({"friction": "wet"}, "friction must be a number"),
        ({"vehicle": "Sedann"}, "Did you mean 'sedan'"),
        ({"vehicle": "missing.toml"}, "Cannot read missing.toml"),
        ({"actuators": ["brakes"]}, "Did you mean 'brake'"),
        ({"actuators": []}, "actuator group"),
        ({"time_limit": -1}, "time_limit .*greater than 0"),
        ({"time_limit": 1.005}, "whole number of steps"),
        ({"dt": 0.003}, "With dt=0.003"),
        ({"action_delay": 0.013}, "action_delay must be a whole number of steps"),
        ({"action_delay": 2}, "between 0 and 0.5 s"),
        ({"friction_drop_time": 1}, "no effect unless friction_drop"),
        (
            {"friction_drop": 0.5, "friction_drop_time": 99},
            "friction_drop_time must be less than time_limit=.*; got 99 s",
        ),
        ({"abs": False, "actuators": "steer"}, "abs has no effect"),
    ],
)
def test_invalid_setting_is_rejected(env_id, model, make, settings, message):
    with pytest.raises(cg.InputError, match=message):
        make(env_id, model=model, **settings)


@pytest.mark.parametrize(
    ("env_id", "settings", "message"),
    [
        (PARKING, {"tire": "dugoff"}, "tire has no effect on the kinematic model"),
        (PARKING, {"abs": False}, "abs has no effect on the kinematic model"),
        (PARKING, {"split_friction": 0.3}, "split_friction has no effect"),
        (PARKING, {"side_gust": 10}, "side_gust has no effect"),
        (PARKING, {"lateral_offset": 1.5}, "lateral_offset must be less than corridor=1 m; got 1.5 m"),
        (PARKING, {"path": [[0, 0, 0], [5, 0, 0]], "bay": "angled"}, "bay has no effect"),
        (YAW, {"form": "simplest"}, "form has no effect on the single_track model"),
        (YAW, {"model": "kinematic"}, "must be single_track or eight_dof .* not kinematic"),
        (YAW, {"model": "eightdof"}, "Did you mean 'eight_dof'"),
        (YAW, {"tire": "Dugof"}, "Did you mean 'dugoff'"),
        (YAW, {"maneuver": "fishhook"}, "Unknown maneuver"),
        (YAW, {"speed": 80}, "between 3 and 70 m/s"),
        (ROLLOVER, {"form": "simple"}, "Did you mean 'simplest'"),
        (ROLLOVER, {"roof_load": 5000}, "cannot carry roof_load=5000 kg"),
    ],
)
def test_setting_unsupported_by_task_or_model_is_rejected(env_id, settings, message):
    with pytest.raises(cg.InputError, match=message):
        gym.make(env_id, **settings)
