"""The handling report and its command."""

import chassis_gym as cg
import pandas as pd
import pytest
from helpers import make_scaled_sedan


def test_handling_command_writes_all_sections(command, tmp_path):
    exit_code, stdout, _ = command("handling --out output")
    assert exit_code == 0
    assert "Fails at 5.5A" in stdout
    html = (tmp_path / "output" / "report.html").read_text("utf-8")
    assert html.count("<h2") == 12
    assert "Not run" not in html
    assert len(pd.read_csv(tmp_path / "output" / "fmvss126.csv")) == 40


def test_handling_command_accepts_radius_as_setting(command):
    _, stdout, _ = command("handling --set radius=40m --only steady --model single_track:linear")
    assert "circle of 40 m" in stdout


def test_interrupted_report_leaves_no_output_directory(monkeypatch, tmp_path):
    def raise_keyboard_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("chassis_gym.analysis.handling.report.render_page", raise_keyboard_interrupt)
    with pytest.raises(KeyboardInterrupt):
        cg.handling("sedan", parts="poles", out=tmp_path / "output")
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize("scale", [None, 0.2, 1.8], ids=["unstable", "AGV", "truck"])
def test_report_skips_inapplicable_sections_and_escapes_vehicle_name(scale, oversteering_sedan, tmp_path):
    vehicle = make_scaled_sedan(scale) if scale else oversteering_sedan
    report = cg.handling(
        vehicle.replace(name="<b>custom</b>"),
        "single_track",
        parts=["lift", "steady", "step", "poles", "lane_change"],
        speed=40,
        out=tmp_path,
    )
    assert "no roll" in report.skipped["lift"]
    assert ("step" in report.skipped) == (vehicle.understeer_gradient < 0)
    understeer_gradient = report.data["steady_measures"].understeer_gradient[0]
    assert understeer_gradient == pytest.approx(vehicle.understeer_gradient, rel=0.1)
    assert "<b>" not in (tmp_path / "report.html").read_text("utf-8")
