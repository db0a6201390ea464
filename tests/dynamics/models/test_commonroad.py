"""The 8-DOF and 14-DOF models against CommonRoad's multibody model."""

import chassis_gym as cg
import numpy as np
import pandas as pd
import pytest
from commonroad import make_commonroad_van, simulate_multibody
from helpers import compute_rms_error, make_ramp, make_sine

MODELS = ["eight_dof", "fourteen_dof"]
LATERAL_SIGNALS = ["yaw_rate", "ay", "roll"]
TIMES = np.linspace(0, 4, 801)
ZERO, BRAKING = make_ramp(0), make_ramp(3.2, 1.0, 0.15)


def compute_errors(signals, steer, deceleration):
    """Return the RMS errors in percent, with one row per signal and one column per model, and the runs."""
    van = make_commonroad_van()
    steer, deceleration = (np.array([function(t) for t in TIMES]) for function in (steer, deceleration))
    expected = simulate_multibody(20, TIMES, steer, deceleration)
    total_torque = van.mass * van.wheel_radius * deceleration
    brake = pd.DataFrame(np.outer(total_torque, [0.32, 0.32, 0.18, 0.18]), TIMES)
    errors, runs = {}, []
    for model in MODELS:
        run = cg.simulate(van, model, speed=20, duration=4, steer=pd.Series(steer, TIMES), brake=brake)
        assert 0.3 * 9.81 < np.hypot(run.ax, run.ay).max() < 0.45 * 9.81
        run["pitch"] = run.get("pitch", 0.0)
        run["load_transfer"] = run.fz_fl + run.fz_fr - 2 * run.fz_fl[0]
        errors[model] = {name: 100 * compute_rms_error(run[name], expected[name]) for name in signals}
        runs.append(run)
    errors = pd.DataFrame(errors)
    print(errors.T.round(2))
    return errors, runs


def assert_documented_accuracy(errors, documented_errors):
    """Check `errors` against the table and the claims of docs/validation.md, allowing for its rounding."""
    for signal, documented in documented_errors.items():
        for model, documented_error in zip(MODELS, documented, strict=True):
            if documented_error is not None:
                assert errors.loc[signal, model] < 1.01 * documented_error + 0.01, (signal, model)
    excess = errors.fourteen_dof - errors.eight_dof
    assert excess.sum() < 0
    assert excess.max() <= 0.5


@pytest.mark.parametrize(
    ("steer", "deceleration", "documented_errors"),
    [
        (
            make_ramp(0.02, 0.5, 0.15),
            ZERO,
            {"yaw_rate": (1.19, 1.23), "ay": (3.27, 3.40), "roll": (4.07, 3.49)},
        ),
        (
            make_sine(0.024, 2.5, 0.5),
            ZERO,
            {"yaw_rate": (0.71, 0.74), "ay": (4.33, 4.46), "roll": (4.23, 3.52)},
        ),
        (
            make_ramp(0.012, 0.2, 0.15),
            BRAKING,
            {"yaw_rate": (2.87, 2.10), "ay": (3.46, 3.94), "roll": (4.16, 4.03)}
            | {"ax": (0.04, 0.16), "load_transfer": (12.6, 8.1), "pitch": (None, 4.7)},
        ),
    ],
    ids=["step steer", "lane change", "braking in a turn"],
)
def test_cornering_matches_commonroad_multibody(steer, deceleration, documented_errors):
    errors, _ = compute_errors(documented_errors, steer, deceleration)
    assert_documented_accuracy(errors, documented_errors)
    excess = errors.fourteen_dof - errors.eight_dof
    assert excess[LATERAL_SIGNALS].sum() < 0
    assert excess.yaw_rate < 0.05


def test_straight_braking_matches_commonroad_multibody():
    documented_errors = {"ax": (0.03, 0.17), "load_transfer": (12.6, 8.2), "pitch": (None, 4.6)}
    errors, runs = compute_errors(documented_errors, ZERO, BRAKING)
    assert_documented_accuracy(errors, documented_errors)
    for run in runs:
        assert run[LATERAL_SIGNALS].abs().max().max() < 1e-9
