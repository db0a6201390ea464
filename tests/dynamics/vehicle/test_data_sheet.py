"""Vehicles estimated from a data sheet."""

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.dynamics.vehicle.data_sheet import compute_data_sheet
from chassis_gym.dynamics.vehicle.loader import resolve_vehicle
from chassis_gym.evaluation.rollouts import run_episodes
from helpers import PARKING, YAW
from hypothesis import given
from hypothesis import strategies as st

DATA_SHEETS = {
    "AGV": {"mass": 60, "wheelbase": 0.6, "front_weight_share": 0.5, "cg_height": 0.15, "track": 0.45},
    "mid-engined": {
        "mass": 1000,
        "wheelbase": 2.4,
        "front_weight_share": 0.42,
        "cg_height": 0.45,
        "track": 1.4,
    },
    "truck": {"mass": 12000, "wheelbase": 4.8, "front_weight_share": 0.4, "cg_height": 1.0, "track": 2.0},
}
YAW_SPEED_RANGES = {"AGV": (4.0, 8.0), "mid-engined": (20.0, 35.0), "truck": (15.0, 25.0)}  # m/s


@given(
    scale=st.floats(0.15, 2.2),
    relative_density=st.floats(0.6, 1.6),
    front_weight_fraction=st.floats(0.35, 0.65),
    cg_height_to_track=st.floats(0.2, 0.55),
    base_name=st.sampled_from([None, "sedan"]),
)
def test_vehicle_reproduces_its_data_sheet(
    scale, relative_density, front_weight_fraction, cg_height_to_track, base_name
):
    scale = 1.0 if base_name else scale
    data_sheet = {
        "mass": 1500 * relative_density * scale**3,
        "wheelbase": 2.7 * scale,
        "front_weight_share": front_weight_fraction,
        "cg_height": 1.5 * cg_height_to_track * scale,
        "track": 1.5 * scale,
    }
    vehicle = resolve_vehicle(data_sheet, cg.load_vehicle(base_name) if base_name else None)
    assert compute_data_sheet(vehicle) == pytest.approx(data_sheet)
    assert vehicle.axle_load[0] == pytest.approx(front_weight_fraction * data_sheet["mass"] * 9.81)
    assert {"yaw_inertia", "roll_inertia", "tire"} <= set(vehicle.estimates)
    assert not {"sprung_mass", "front_track"} & set(vehicle.estimates)
    if base_name is None:
        assert np.degrees(vehicle.understeer_gradient * 9.81) == pytest.approx(1.4, abs=0.05)


@pytest.mark.parametrize("name", ["sedan", "van"])
def test_estimates_are_within_30_percent_of_built_in_values(name):
    built_in_vehicle = cg.load_vehicle(name)
    estimated_vehicle = resolve_vehicle(compute_data_sheet(built_in_vehicle), None)
    for key in ("yaw_inertia", "roll_inertia", "wheel_radius", "length", "width"):
        assert getattr(estimated_vehicle, key) == pytest.approx(getattr(built_in_vehicle, key), rel=0.3)


@pytest.mark.parametrize("name", DATA_SHEETS)
@pytest.mark.parametrize("agent_name", ["lqr", "mpc"])
@pytest.mark.parametrize("env_id", [PARKING, YAW])
def test_untuned_controller_succeeds_on_data_sheet_vehicle(name, agent_name, env_id):
    settings = {"speed": YAW_SPEED_RANGES[name]} if env_id == YAW else {}
    envs = gym.make_vec(env_id, 20, vehicle=resolve_vehicle(DATA_SHEETS[name], None), **settings)
    episodes = run_episodes(envs.unwrapped, cg.make_agent(agent_name, envs), 0)
    assert episodes.is_success.sum() == 20
