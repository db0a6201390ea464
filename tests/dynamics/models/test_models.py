"""Properties that several models share, and comparisons between models."""

import chassis_gym as cg
import numpy as np
import pytest
from helpers import (
    MODELS,
    TIRES,
    compute_max_error,
    compute_rms_error,
    ignore_model_range_warnings,
    make_ramp,
    make_sine,
    make_step,
)
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize("model", MODELS[:2])
def test_speed_follows_point_mass_balance(model):
    vehicle = cg.load_vehicle("sedan")
    run = cg.simulate(vehicle, model, speed=10, duration=8, brake=200)
    deceleration = 4 * 200 / vehicle.wheel_radius / vehicle.mass + vehicle.rolling_resistance * 9.81
    assert run.vx.to_numpy() == pytest.approx(np.maximum(10 - deceleration * run.time, 0), abs=1e-9)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("torque", ["drive", "brake"])
def test_acceleration_is_limited_by_friction(model, torque):
    run = cg.simulate("sedan", model, speed=20, duration=1, friction=0.3, **{torque: 5000})
    assert 0.15 * 9.81 < run.ax.abs().max() < 0.33 * 9.81


@pytest.mark.parametrize("vehicle", ["sedan", "van"])
@pytest.mark.parametrize("tire", TIRES)
def test_eight_dof_matches_single_track_in_linear_range(vehicle, tire):
    inputs = {
        "speed": 20,
        "duration": 5,
        "steer": make_ramp(0.022, rise=1.0),
        "hold_speed": True,
        "tire": tire,
    }
    eight_dof, expected = (cg.simulate(vehicle, model, **inputs) for model in ("eight_dof", "single_track"))
    assert 0.2 * 9.81 < expected.ay.max() < 0.3 * 9.81
    for signal in ("yaw_rate", "ay", "y"):
        assert compute_rms_error(eight_dof[signal], expected[signal]) < 0.03, signal


@pytest.mark.parametrize("speed", [1.0, -1.0, 0.3])
def test_eight_dof_matches_kinematic_model_at_low_speed(speed):
    inputs = {"speed": speed, "duration": 12, "steer": make_sine(0.5, period=12), "hold_speed": True}
    eight_dof, expected = (cg.simulate("sedan", model, **inputs) for model in ("eight_dof", "kinematic"))
    for signal in ("x", "y", "yaw", "yaw_rate", "vy"):
        assert compute_max_error(eight_dof[signal], expected[signal]) < 0.02, signal


def make_asymmetric_tire_sedan(side="LEFT"):
    """Return the sedan with an asymmetric tire that was measured on `side`."""
    vehicle = cg.load_vehicle("sedan")
    shifts = {"PHY1": 0.003, "PVY1": 0.04, "PEY3": 0.3, "RHX1": 0.005, "RBY3": -0.03, "TYRESIDE": side}
    return vehicle.replace(tire=dict(vehicle.tire.front) | shifts | {"RVY1": -0.03, "RVY5": 1.9, "RVY6": -10})


@ignore_model_range_warnings
@pytest.mark.parametrize("model", MODELS)
@given(steer=st.floats(0.01, 0.1), brake=st.lists(st.floats(0, 1500), min_size=4, max_size=4))
def test_left_turn_mirrors_right_turn(model, steer, brake):
    inputs = {"speed": 15, "duration": 1.5, "friction": 0.7}
    left = cg.simulate(make_asymmetric_tire_sedan(), model, steer=steer, brake=brake, **inputs)
    right = cg.simulate(
        make_asymmetric_tire_sedan(), model, steer=-steer, brake=np.take(brake, [1, 0, 3, 2]), **inputs
    )
    for signal, sign in {"x": 1, "vx": 1, "y": -1, "yaw_rate": -1, "ay": -1, "roll": -1, "ltr": -1}.items():
        if signal in left:
            assert left[signal].to_numpy() == pytest.approx(sign * right[signal].to_numpy(), abs=1e-8)


@pytest.mark.parametrize("model", MODELS[1:])
@pytest.mark.parametrize("side", ["LEFT", "RIGHT"])
def test_asymmetric_tire_is_mirrored_and_causes_no_drift(model, side):
    run = cg.simulate(
        make_asymmetric_tire_sedan(side), model, speed=25, duration=3, brake=make_step(400, 1.0)
    )
    assert run.y.abs().max() < 1e-9
    assert run.fy_fl[0] == pytest.approx(-run.fy_fr[0])
    assert run.fy_fl[0] * (1 if side == "LEFT" else -1) > 10
