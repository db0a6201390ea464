"""The inputs and the result of `simulate`."""

import chassis_gym as cg
import numpy as np
import pandas as pd
import pytest
from helpers import MODELS, WHEELS, get_wheel_columns, ignore_model_range_warnings, make_ramp

ARGUMENTS = {"speed": 20, "duration": 2}


@ignore_model_range_warnings
@pytest.mark.parametrize("model", MODELS)
def test_result_has_one_row_per_step_and_starts_at_origin(model):
    run = cg.simulate("sedan", model, **ARGUMENTS, steer=0.02, dt=0.01)
    assert list(run)[:11] == [
        "time",
        "x",
        "y",
        "yaw",
        "vx",
        "vy",
        "yaw_rate",
        "ax",
        "ay",
        "sideslip",
        "steer",
    ]
    assert run.time.to_numpy() == pytest.approx(np.linspace(0, 2, 201))
    assert run[["x", "y", "yaw", "vx"]].iloc[0].tolist() == pytest.approx([0, 0, 0, 20])
    velocity = (run.vx + 1j * run.vy) * np.exp(1j * run.yaw)
    assert np.trapezoid(velocity, run.time) == pytest.approx(run.x.iloc[-1] + 1j * run.y.iloc[-1], abs=1e-3)


def test_function_series_and_dataframe_inputs_are_equivalent():
    expected = cg.simulate(
        "van",
        **ARGUMENTS,
        steer=make_ramp(0.03),
        brake=lambda t: make_ramp(1)(t) * np.array([100, 200, 300, 400]),
    )
    steer = pd.Series([0, 0.03], index=[0.2, 0.4])
    brake = pd.DataFrame(
        {"brake_rr": [0, 400], "brake_FL": [0, 100], "rl": [0, 300], "fr": [0, 200]}, index=[0.2, 0.4]
    )
    for index in (steer.index, pd.to_timedelta(steer.index, unit="s")):
        run = cg.simulate("van", **ARGUMENTS, steer=steer.set_axis(index), brake=brake.set_axis(index))
        pd.testing.assert_frame_equal(run, expected, atol=1e-6)


def test_four_steering_angles_are_applied_unchanged():
    single_angle_run = cg.simulate("sedan", **ARGUMENTS, steer=0.04)
    four_angle_run = cg.simulate("sedan", **ARGUMENTS, steer=get_wheel_columns(single_angle_run, "steer")[0])
    assert four_angle_run.yaw_rate.to_numpy() == pytest.approx(single_angle_run.yaw_rate.to_numpy())
    crab = cg.simulate("sedan", speed=5, duration=3, steer=[0.05] * 4).iloc[-1]
    assert (crab.sideslip, crab.yaw_rate) == pytest.approx((0.05, 0), abs=1e-5)
    assert {f"slip_ratio_{wheel}" for wheel in WHEELS} < set(four_angle_run)


def test_coarse_dt_decimates_rows_without_loss_of_accuracy():
    inputs = {"speed": 20, "duration": 35, "steer": lambda t: 0.03 * np.sin(t)}
    coarse, fine = cg.simulate("sedan", **inputs, dt=0.035), cg.simulate("sedan", **inputs)
    pd.testing.assert_frame_equal(coarse, fine[::7].reset_index(drop=True), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"steer": 3.6}, "degrees"),
        ({"steer": lambda t: np.nan if t > 0.5 else 0}, "steer is not a finite number at t = 0.5"),
        ({"steer": np.zeros(100)}, "pandas Series"),
        ({"steer": pd.Series(np.zeros(100))}, "row number"),
        ({"steer": pd.Series([0, 1], index=[1.7e9, 1.8e9])}, "covers"),
        ({"steer": pd.Series([0, 1], index=[0.5, 0.1])}, "increasing"),
        ({"steer": "left"}, "one number"),
        ({"brake": -100}, "never negative"),
        ({"speed": 400}, "m/s"),
        ({"duration": 1e6}, "limit"),
        ({"dt": 0}, "dt must be"),
        ({"model": "kinematic", "tire": "linear"}, "no effect"),
        ({"model": "kinematic", "steer": [0, 0, 0.1, 0.1]}, "no effect"),
        ({"model": "bicycle"}, "Valid: kinematic, single_track, eight_dof"),
    ],
)
def test_simulate_rejects_invalid_arguments(arguments, message):
    with pytest.raises(cg.InputError, match=message):
        cg.simulate("sedan", **({"speed": 20, "duration": 1} | arguments))


def test_simulate_warns_when_steer_exceeds_lock():
    with pytest.warns(cg.ModelRangeWarning, match="degrees"):
        cg.simulate("sedan", speed=2, duration=1, steer=1.0)


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        ("kinematic", {"speed": 10, "steer": 0.05}, "36 km/h"),
        (
            "single_track",
            {"speed": 20, "steer": make_ramp(0.06, rise=1), "tire": "linear"},
            "linear tires hold to about 0.40 g",
        ),
        (
            "single_track",
            {"speed": 20, "steer": make_ramp(0.02, rise=1), "tire": "linear", "friction": 0.3},
            "about 0.12 g",
        ),
        ("single_track", {"speed": 20, "steer": 0.15}, "lifts two wheels at about"),
    ],
)
def test_simulate_warns_only_outside_valid_range_of_model(model, inputs, message):
    van = cg.load_vehicle("van").with_payload(150)
    with pytest.warns(cg.ModelRangeWarning, match=message):
        cg.simulate(van, model, duration=3, **inputs)
    cg.simulate(van, model, duration=3, **inputs | {"speed": 5})  # a warning would raise here
