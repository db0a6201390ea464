"""Comparisons of several runs, and the warnings about a model's valid range."""

import chassis_gym as cg
import numpy as np
import pytest


def test_simulate_command_compares_models_on_steering_trace(command, tmp_path):
    (tmp_path / "trace.csv").write_text("Time (s);Steering wheel [°]\n0;0\n1;0\n1,5;40,5\n3;40,5\n", "utf-8")
    exit_code, stdout, stderr = command(
        "simulate trace.csv --speed 50mph --model kinematic --model eight_dof --out output"
    )
    assert exit_code == 0
    assert "80.5 km/h" in stdout
    assert "kinematic model holds below about 20 km/h" in stderr
    final_row = cg.read_log(tmp_path / "output" / "run-2-eight_dof.csv").iloc[-1]
    assert (final_row.time, final_row.vx, final_row.steer) == pytest.approx(
        (3, 22.352, np.radians(40.5 / 16))
    )
    assert (tmp_path / "output" / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_compare_runs_calibrates_steer_on_most_detailed_model(tmp_path):
    comparison = cg.compare_runs("step", "sedan", ["eight_dof", "kinematic"], out=tmp_path)
    expected = cg.run_maneuver("step", "sedan", "eight_dof").attrs["measures"]["handwheel"]
    handwheel_angles = {label: run.attrs["measures"]["handwheel"] for label, run in comparison.runs.items()}
    assert handwheel_angles == {"eight_dof": expected, "kinematic": expected}


def test_compare_runs_rejects_more_than_eight_runs(tmp_path):
    with pytest.raises(cg.InputError, match=r"number of runs .* 8"):
        cg.compare_runs("step", ["sedan", "van", "ev"], agents=["passive", "rule", "lqr"], out=tmp_path)
