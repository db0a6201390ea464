"""Tests of `validate`."""

import chassis_gym as cg
import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("model", ["kinematic", "single_track", "eight_dof"])
def test_replay_reproduces_simulation_through_standstill_and_reverse(model, tmp_path):
    torque = pd.Series([100, 100, -120, -120], [0, 4, 4.5, 12])
    run = cg.simulate("van", model, speed=1, duration=12, steer=lambda t: 0.3 * np.sin(t), drive=torque)
    assert run.vx.min() < -1
    result = cg.validate(run, "van", model, out=tmp_path)
    assert result.errors.loc[model].share[["yaw_rate", "sideslip"]].max() < 0.02


def test_error_statistics_match_injected_error(tmp_path):
    log = cg.simulate(
        "sedan", speed=20, duration=20.5, steer=lambda t: 0.03 * np.sin(t), hold_speed=True, dt=0.01
    )
    log["yaw_rate"] -= 0.01 + 0.02 * np.sin(2 * np.pi * 1.5 * log.time)
    actual = cg.validate(log, "sedan", "eight_dof", out=tmp_path).errors.loc["eight_dof", "yaw_rate"]
    expected = {
        "bias": 0.01,
        "largest": 0.03,
        "rms": np.sqrt(3e-4),
        "rms_from_0Hz": 0.01,
        "rms_from_1Hz": 0.02 / np.sqrt(2),
    }
    assert actual[list(expected)].to_dict() == pytest.approx(expected, rel=0.02)
    assert (tmp_path / "report.html").read_text("utf-8").count("<img") > 15


def test_spinning_model_is_restarted_and_reported(tmp_path):
    log = cg.simulate(
        "sedan", "single_track", speed=20, duration=40, steer=lambda t: 0.08 * np.sin(t), hold_speed=True
    )
    oversteering_vehicle = cg.load_vehicle("sedan").replace(rear_peak_friction=0.4)
    result = cg.validate(log, oversteering_vehicle, "single_track", out=tmp_path)
    restart_count = result.restarts["single_track"]
    assert restart_count > 0
    assert f"spun or rolled over {restart_count} times" in (tmp_path / "report.html").read_text("utf-8")
    assert np.isfinite(result.errors.to_numpy()).all()
