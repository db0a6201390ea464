"""The 8-DOF model: conservation laws, statics, and the findings of Liu et al. on its simplified forms."""

import runpy
import sys
from pathlib import Path

import chassis_gym as cg
import numpy as np
import pandas as pd
import pytest
from chassis_gym.dynamics.compiled import as_array
from chassis_gym.dynamics.integrator import DEFAULT_STEP_RATIO, advance
from chassis_gym.dynamics.models import build_car
from helpers import compute_energy, compute_max_error, get_wheel_columns, make_ramp

STUDY_SCRIPT = Path(__file__).parents[3] / "examples" / "simplification_study.py"
STUDY_SIGNALS = ["ay", "sideslip", "yaw_rate", "roll"]


def compute_conservation_errors(form):
    """Return the drift of energy, momentum and angular momentum in a frictionless, undamped spin and roll."""
    loaded_sedan = cg.load_vehicle("sedan").with_payload(150, forward=0.8)
    vehicle = loaded_sedan.replace(front_roll_damping=0, rear_roll_damping=0)
    car, tires = build_car(vehicle, "eight_dof", form)
    car.assign(friction=0.0).state.assign(vy=3.0, yaw_rate=2.0, roll=0.4, roll_rate=1.5)
    car.start(tires, 0.0, 0.0, 0.0, 5.0)
    history = []
    for _ in range(500):
        advance(car, tires, car.inputs, 0.0005, DEFAULT_STEP_RATIO, True)
        history.append(as_array(car).copy())
    run = pd.DataFrame(type(car)(np.array(history)).signals())

    chassis, u, r, p = vehicle.make_chassis(), run.vx, run.yaw_rate, run.roll_rate
    v, sin, cos = run.vy - chassis.e / chassis.m * r, np.sin(run.roll), np.cos(run.roll)
    heading = np.exp(1j * run.yaw)
    momentum = (
        chassis.m * u + chassis.H * r * sin + 1j * (chassis.m * v + chassis.e * r - chassis.H * p * cos)
    ) * heading
    origin = run.x + 1j * run.y - chassis.e / chassis.m * heading
    angular_momentum = (
        (chassis.Izz + chassis.J * sin**2) * r + chassis.e * v + chassis.H * u * sin - chassis.Ixz * p * cos
    )
    conserved = [
        compute_energy(run, vehicle),
        momentum,
        angular_momentum + np.imag(np.conj(origin) * momentum),
    ]
    return [compute_max_error(values, values[0]) for values in conserved]


def test_full_form_conserves_energy_and_momenta():
    assert max(compute_conservation_errors("full")) < 2e-5
    assert min(compute_conservation_errors("simplest")) > 1e-2, (
        "the check does not detect a nonconservative model"
    )


def test_left_turn_has_positive_signs_and_loads_right_wheels():
    vehicle = cg.load_vehicle("sedan")
    final = cg.simulate(vehicle, speed=20, duration=5, steer=0.03, hold_speed=True).iloc[-1]
    assert (
        min(final.y, final.yaw_rate, final.ay, final.roll, final.ltr, final.fy_fl, -final.slip_angle_fl) > 0
    )
    chassis = vehicle.make_chassis()
    assert final.roll == pytest.approx(
        chassis.H * final.ay / (chassis.kf + chassis.kr - chassis.H * 9.81), rel=2e-3
    )
    overturning_moment = (
        chassis.ms * chassis.hs + (chassis.muf + chassis.mur) * chassis.hu
    ) * final.ay + chassis.H * 9.81 * final.roll
    assert final.ltr == pytest.approx(overturning_moment / (chassis.m * 9.81 * chassis.Bf / 2), rel=2e-3)


def test_two_wheel_lift_ends_loaded_van_run_but_not_sedan_run():
    inputs = {"speed": 25, "duration": 4, "steer": make_ramp(0.18), "friction": 1.1}
    with pytest.warns(cg.ModelRangeWarning, match="Two wheels left the ground"):
        van = cg.simulate(cg.load_vehicle("van").with_payload(150), dt=0.05, **inputs)
    assert van.attrs["ended"] == "two_wheel_lift"
    assert van.ltr.iloc[-1] == 1 > van.ltr.iloc[:-1].max()
    assert get_wheel_columns(van, "fz")[-1, ::2].tolist() == [0, 0]
    sedan = cg.simulate("sedan", **inputs)
    assert sedan.attrs["ended"] == "duration"
    assert sedan.ltr.max() < 0.85


@pytest.fixture(scope="module")
def study():
    """The J-turn of each form, and the deviations from the full form in percent."""
    return runpy.run_path(str(STUDY_SCRIPT))["run_study"]()


def test_study_j_turn_reaches_the_papers_lateral_acceleration(study):
    runs, _ = study
    assert runs["full"].query("2 <= time <= 4").ay.between(5.3, 6.3).all()


@pytest.mark.parametrize(
    ("form", "steady", "transient"),
    [
        ("small_roll", [-0.1, -0.5, -0.1, 0.0], [0.1, 0.4, 0.2, 0.7]),
        ("no_roll_coupling", [-0.1, -0.3, -0.1, 0.0], [2.5, 3.5, 0.9, 3.9]),
        ("no_unsprung_moment", [-3.2, -11.7, -3.4, -3.1], [1.5, 4.1, 1.4, 1.5]),
        ("simplest", [-3.1, -11.6, -3.4, -3.0], [3.9, 2.5, 1.1, 5.0]),
        ("no_roll_gravity", [-2.6, -12.7, -2.9, -10.1], [3.6, 2.4, 1.0, 5.5]),
    ],
)
def test_study_deviations_match_the_documented_table(study, form, steady, transient):
    _, deviations = study
    assert deviations.loc[form, "steady"][STUDY_SIGNALS].tolist() == pytest.approx(steady, abs=0.051)
    assert deviations.loc[form, "transient"][STUDY_SIGNALS].tolist() == pytest.approx(transient, abs=0.051)


def test_small_roll_form_deviates_by_less_than_one_percent(study):
    _, deviations = study
    assert 0 < deviations.loc["small_roll", "largest"].max() < 1


def test_roll_coupling_changes_only_the_transient(study):
    _, deviations = study
    assert deviations.loc["no_roll_coupling", "transient"].max() > 2
    assert deviations.loc["no_roll_coupling", "steady"].abs().max() < 1


def test_no_unsprung_moment_form_lowers_steady_state_sideslip(study):
    _, deviations = study
    steady, transient = (deviations.loc["no_unsprung_moment", row] for row in ("steady", "transient"))
    assert -20 < steady.sideslip < -5
    assert (transient < steady.abs()).all()


def test_simplest_form_deviation_is_the_superposition_of_the_others(study):
    runs, _ = study
    changes = {form: (run - runs["full"])[STUDY_SIGNALS] for form, run in runs.items()}
    superposition = changes["no_roll_coupling"] + changes["no_unsprung_moment"] - changes["small_roll"]
    peaks = runs["full"][STUDY_SIGNALS].abs().max()
    assert ((changes["simplest"] - superposition) / peaks).abs().max().max() < 0.015


def test_no_roll_gravity_form_lowers_roll_gradient_by_the_closed_form(study):
    runs, _ = study
    steady_states = (runs[form].query("3.5 <= time <= 4").mean() for form in ("simplest", "no_roll_gravity"))
    with_gravity, without_gravity = (steady.roll / steady.ay for steady in steady_states)
    assert without_gravity / with_gravity == pytest.approx(1 - 1527 * 0.44 * 9.81 / (47298 + 37311), rel=1e-3)


def test_study_script_writes_figures_and_table(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["study", str(tmp_path)])
    runpy.run_path(str(STUDY_SCRIPT), run_name="__main__")
    assert len(list(tmp_path.glob("*.png"))) == 5
    assert "no_roll_gravity,steady" in (tmp_path / "deviations.csv").read_text()
