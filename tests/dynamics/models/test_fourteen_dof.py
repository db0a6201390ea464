"""The 14-DOF model against closed forms, conservation laws, a second derivation and the 8-DOF model."""

import chassis_gym as cg
import control
import full_reference
import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from chassis_gym.dynamics.compiled import as_array
from chassis_gym.dynamics.plant import Plant
from chassis_gym.dynamics.vehicle.loader import resolve_vehicle
from helpers import (
    ROLLOVER,
    RUNS,
    compute_max_error,
    get_wheel_columns,
    make_ramp,
    make_scaled_sedan,
    make_sine,
    make_step,
)
from hypothesis import given
from hypothesis import strategies as st

G = 9.81
SEDAN = cg.load_vehicle("sedan")
UNDAMPED = dict.fromkeys(["front_damper_rate", "rear_damper_rate", "tire_vertical_damping"], 0)


def simulate_fourteen_dof(vehicle=SEDAN, **inputs):
    return cg.simulate(vehicle, "fourteen_dof", **inputs)


def simulate_free_response(vehicle, duration, **state):
    """Return the free response from an arbitrary initial `state`, on friction 0."""
    plant, history = Plant(vehicle, "fourteen_dof", "no_extras", None), []
    plant.demand.friction = 0.0
    plant.start(0.0, False, False)
    plant.car.state.assign(**state)
    plant.demand.steer = 1e-5  # an input discontinuity forces a new evaluation at that state
    for _ in range(round(duration / 0.005)):
        assert plant.advance(0.005)
        history.append(as_array(plant.car).copy())
    return pd.DataFrame(type(plant.car)(np.array(history)).signals())


@pytest.mark.parametrize(
    "vehicle",
    ["sedan", "van", "ev", make_scaled_sedan(0.2), SEDAN.with_payload(200, forward=-1)],
    ids=["sedan", "van", "ev", "AGV", "loaded"],
)
def test_static_equilibrium_matches_lever_rule(vehicle):
    vehicle = cg.load_vehicle(vehicle)
    run = simulate_fourteen_dof(vehicle, speed=0, duration=3)
    front = vehicle.mass * G * vehicle.cg_to_rear_axle / vehicle.wheelbase
    assert get_wheel_columns(run, "fz") == pytest.approx(
        np.tile(np.repeat([front, vehicle.mass * G - front], 2) / 2, (len(run), 1))
    )
    assert run[["x", "y", "z", "roll", "pitch"]].abs().max().max() < 1e-9


def test_free_flight_conserves_energy_and_momenta():
    vehicle = SEDAN.with_payload(150, forward=0.8).replace(**UNDAMPED)
    run = simulate_free_response(
        vehicle, 0.6, z=3.0, vx=5.0, vy=2.0, vz=3.0, roll=-0.6, roll_rate=2.5, pitch_rate=0.8, yaw_rate=2.0
    )
    energy, momentum, angular_momentum = full_reference.FourteenDof(vehicle).compute_invariants(run)
    assert (get_wheel_columns(run, "fz") == 0).all()
    assert get_wheel_columns(run, "travel").min() < -0.1  # the wheels reach their rebound stops
    assert compute_max_error(energy, energy[0]) < 1e-4
    assert (
        compute_max_error(momentum, momentum[0] - np.outer(0.005 * run.index, [0, 0, vehicle.mass * G]))
        < 1e-5
    )
    assert compute_max_error(angular_momentum, angular_momentum[0]) < 1e-4


@pytest.mark.parametrize("height", [0.01, 0.25])
def test_undamped_bounce_conserves_energy(height):
    vehicle = SEDAN.replace(**UNDAMPED)
    run = simulate_free_response(vehicle, 5, z=height, roll=0.3 * height, pitch=0.1 * height)
    energy = full_reference.FourteenDof(vehicle).compute_invariants(run)[0]
    print(compute_max_error(energy, energy[0]))
    assert compute_max_error(energy, energy[0]) < 0.005
    assert (get_wheel_columns(run, "fz").sum(axis=1)[200:] == 0).any() == (height > 0.1)


def test_ride_frequencies_match_quarter_car_model():
    # With Iyy = ms a b, the front and rear ride modes are decoupled.
    ms, a, b, kt = 1527, 1.01, 1.67, 200e3
    decoupled_geometry = {
        "front_roll_center_height": 0,
        "rear_roll_center_height": 0,
        "wheel_radius": 0.44,
        "unsprung_cg_height": 0.44,
    }
    vehicle = SEDAN.replace(
        **UNDAMPED,
        **decoupled_geometry,
        front_spring_rate=25e3,
        rear_spring_rate=22e3,
        tire_vertical_stiffness=kt,
    )
    vehicle = vehicle.replace(
        pitch_minus_yaw_inertia=ms * a * b - full_reference.FourteenDof(vehicle).inertia[2, 2]
    )
    run = simulate_free_response(vehicle, 30, z=0.005)
    frequencies = np.fft.rfftfreq(2**17, 0.005)
    for wheel, m, mu, k in [("fl", ms * b / (a + b) / 2, 49, 25e3), ("rl", ms * a / (a + b) / 2, 40, 22e3)]:
        expected = np.sqrt(np.sort(np.linalg.eigvals([[k / m, -k / m], [-k / mu, (k + kt) / mu]]))) / (
            2 * np.pi
        )
        spectrum = np.abs(np.fft.rfft(run[f"travel_{wheel}"] * np.hanning(len(run)), 2**17))
        measured = [frequencies[(spectrum * band).argmax()] for band in (frequencies < 5, frequencies > 5)]
        assert measured == pytest.approx(expected, rel=0.003)


def measure_tip_angle(vehicle):
    """Return the bank and roll angles at two-wheel lift, on a tilt table on which the tires cannot slide."""
    with pytest.warns(cg.ModelRangeWarning, match="overturned"):
        run = simulate_fourteen_dof(
            vehicle, speed=0, duration=100, friction=3, brake=5000, bank=lambda t: 0.01 * t, form="no_extras"
        )
    return 0.01 * run.time[run.ltr >= 1].iloc[0], run.roll[run.ltr >= 1].iloc[0]


def test_tilt_table_angle_matches_statics():
    van = cg.load_vehicle("van").replace(track=1.56, bump_travel=1, rebound_travel=1)
    default_rates = dict.fromkeys(["front_spring_rate", "rear_spring_rate", "tire_vertical_stiffness"])
    rigid_angle = measure_tip_angle(
        van.replace(front_roll_stiffness=4e6, rear_roll_stiffness=3.5e6, **default_rates)
    )[0]
    assert rigid_angle == pytest.approx(np.arctan(0.78 / van.cg_height), rel=0.01)
    # With compliance, the CG moves toward the lower wheels, and rises as the normal load decreases.
    angle, roll = measure_tip_angle(van)
    sag = van.sprung_mass**2 / van.mass * G / (2 * (33577 + 39125)) + van.mass * G / (4 * 212642)
    expected = np.arctan((0.78 - van.cg_height * np.sin(roll)) / (van.cg_height + sag * (1 - np.cos(angle))))
    print(np.degrees([rigid_angle, np.arctan(0.78 / van.cg_height), angle, expected]))
    assert angle == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("grade", [0.0, 0.03])
def test_coast_down_matches_closed_form(grade):
    vehicle = SEDAN.replace(front_lift_area=0, rear_lift_area=0, front_bump_toe=0, rear_bump_toe=0)
    run = simulate_fourteen_dof(vehicle, speed=35, duration=40, grade=grade)
    mass = vehicle.mass + 4 * vehicle.wheel_inertia / vehicle.wheel_radius**2
    constant_deceleration = vehicle.mass * G * (0.012 * np.cos(grade) + np.sin(grade)) / mass
    drag_coefficient = 0.6 * 0.66 / mass
    expected = np.sqrt(constant_deceleration / drag_coefficient) * np.tan(
        np.arctan(35 * np.sqrt(drag_coefficient / constant_deceleration))
        - np.sqrt(constant_deceleration * drag_coefficient) * run.time
    )
    print(compute_max_error(run.vx, expected))
    assert compute_max_error(run.vx, expected) < 2e-5


def test_aerodynamic_lift_and_bank_match_force_balance():
    vehicle = SEDAN.replace(front_lift_area=0.5, rear_lift_area=-1.0, drag_area=0, rolling_resistance=0)
    run = simulate_fourteen_dof(vehicle, speed=40, duration=4, hold_speed=True)
    assert 2 * (get_wheel_columns(run, "fz")[-1] - get_wheel_columns(run, "fz")[0])[::2] == pytest.approx(
        [-480, 960], rel=0.04
    )
    assert get_wheel_columns(run, "fz")[-1].sum() == pytest.approx(vehicle.mass * G + 480, abs=0.5)
    final = simulate_fourteen_dof(speed=0, duration=6, bank=0.2, brake=500).iloc[-1]
    assert final.filter(like="fy_").sum() == pytest.approx(SEDAN.mass * G * np.sin(0.2), rel=0.01)
    assert final.roll > 0


def test_split_friction_limits_braking_and_causes_yaw():
    run = simulate_fourteen_dof(speed=20, duration=1, brake=600, friction=[1, 0.05, 1, 0.05])
    assert run.yaw_rate.iloc[-1] > 0.05
    assert run.fx_fr.abs().max() < 0.06 * run.fz_fr.max()


@pytest.mark.parametrize(
    ("changes", "compute_steer_loss"),
    [
        ({"front_compliance_steer": -1e-6}, lambda final: 1e-6 * (final.fy_fl + final.fy_fr) / 2),
        ({"rear_bump_toe": 0.1}, lambda final: 0.1 * (final.travel_rr - final.travel_rl) / 2),
    ],
    ids=["compliance", "roll steer"],
)
def test_suspension_steer_adds_to_understeer_gradient(changes, compute_steer_loss):
    baseline = SEDAN.replace(
        **dict.fromkeys(
            ["front_bump_toe", "rear_bump_toe", "front_compliance_steer", "rear_compliance_steer"], 0
        )
    )
    final_rows = [
        simulate_fourteen_dof(vehicle, speed=20, duration=6, steer=0.005, hold_speed=True).iloc[-1]
        for vehicle in (baseline, baseline.replace(**changes))
    ]
    baseline_gradient, changed_gradient = (0.005 / final.ay for final in final_rows)
    assert changed_gradient - baseline_gradient == pytest.approx(
        compute_steer_loss(final_rows[1]) / final_rows[1].ay, rel=0.03
    )


def test_lateral_force_lags_by_relaxation_length():
    vehicle = SEDAN.replace(relaxation_length=0.8, front_compliance_steer=0)
    run = simulate_fourteen_dof(
        vehicle, speed=20, duration=0.25, steer=make_step(0.002), dt=0.001, hold_speed=True
    ).set_index("time")
    steady = 0.002 * vehicle.cornering_stiffness[0]
    force = run.fy_fl + run.fy_fr
    assert np.interp(0.22, run.index, force) == pytest.approx(
        steady * (1 - np.exp(-0.02 * 20 / 0.8)), rel=0.03
    )


def test_locking_differential_transfers_torque_to_high_friction_wheel():
    inputs = {
        "speed": 3,
        "duration": 1,
        "drive": [600, 600, 0, 0],
        "friction": [1, 0.1, 1, 0.1],
        "form": "no_extras",
    }
    unlocked, locked = (
        simulate_fourteen_dof(SEDAN.replace(front_differential_lock=lock), **inputs).iloc[-1]
        for lock in (0, 0.9)
    )
    assert unlocked.wheel_speed_fr > 10 * unlocked.wheel_speed_fl
    assert locked.wheel_speed_fr == pytest.approx(locked.wheel_speed_fl, rel=1e-3)
    assert locked.fx_fl + locked.fx_fr == pytest.approx(1200 / 0.31, rel=0.03)


def test_wheel_torques_follow_gear_ratios_power_limit_and_brake_bias():
    run = cg.run_maneuver("acceleration", "sedan", "fourteen_dof")
    torque, speed = run.drive_fl + run.drive_fr, run.wheel_speed_fl
    for wheel_speed, ratio in [(30, 13), (60, 7.9), (100, 5.4)]:
        assert torque[(speed - wheel_speed).abs().idxmin()] == pytest.approx(2200 * ratio / 13, rel=1e-3)
    assert (torque * speed).max() < 110e3 * 1.01
    run = cg.run_maneuver("braking", SEDAN.replace(front_brake_share=0.8), "fourteen_dof", pedal=0.3)
    assert run.fx_fl[500] / run.fx_rl[500] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("vehicle", ["sedan", "van", "ev"])
@pytest.mark.parametrize("steer", [make_ramp(0.042), make_sine(0.046)], ids=["step", "sine"])
def test_no_extras_form_matches_eight_dof_below_half_g(vehicle, steer):
    inputs = {"speed": 20, "duration": 4, "steer": steer}
    fourteen_dof = simulate_fourteen_dof(vehicle, form="no_extras", **inputs)
    eight_dof = cg.simulate(vehicle, "eight_dof", **inputs)
    assert 0.35 < eight_dof.ay.abs().max() / G < 0.5
    errors = {
        name: compute_max_error(fourteen_dof[name], eight_dof[name])
        for name in ("ay", "yaw_rate", "sideslip", "roll", "ltr", "fz_fr")
    }
    print({name: round(100 * float(error), 1) for name, error in errors.items()})
    assert max(errors.values()) < 0.05
    # The figures of docs/validation.md, plus half of their last digit.
    for name, bound in {"yaw_rate": 0.0085, "ay": 0.0135, "sideslip": 0.0255, "roll": 0.0455}.items():
        assert errors[name] < bound, name


@pytest.mark.parametrize("name", RUNS)
def test_default_step_matches_reference_under_radau(name):
    vehicle, speed, friction, steer, torque = RUNS[name]
    inputs = {"drive": lambda t: np.maximum(torque(t), 0), "brake": lambda t: np.maximum(-torque(t), 0)}
    run = simulate_fourteen_dof(
        vehicle, speed=speed, duration=2, friction=friction, steer=steer, form="no_extras", **inputs
    )
    expected = full_reference.FourteenDof(cg.load_vehicle(vehicle), friction, steer, torque).solve_radau(
        speed, run.time.to_numpy()
    )
    errors = {signal: compute_max_error(run[signal], values) for signal, values in expected.items()}
    print({signal: round(100 * float(error), 2) for signal, error in errors.items()})
    # The figures of docs/validation.md, plus half of their last digit.
    bounds = {"ay": 0.0065, "yaw_rate": 0.0035, "roll": 0.0015}
    for signal, error in errors.items():
        assert error < (0.0015 if signal.startswith("fz") else bounds[signal]), signal


@pytest.mark.parametrize("name", RUNS)
def test_full_form_is_converged_at_default_step(name):
    vehicle, speed, friction, steer, torque = RUNS[name]
    inputs = {"drive": lambda t: np.maximum(torque(t), 0), "brake": lambda t: np.maximum(-torque(t), 0)}
    coarse, fine = (
        simulate_fourteen_dof(
            vehicle, speed=speed, duration=2, friction=friction, steer=steer, dt=dt, **inputs
        )
        for dt in (0.005, 1e-4)
    )
    errors = {
        signal: compute_max_error(coarse[signal], fine[signal][::50])
        for signal in ("ay", "yaw_rate", "roll", "fz_fl", "fz_rr")
    }
    print({signal: round(100 * float(error), 2) for signal, error in errors.items()})
    for signal, error in errors.items():
        assert error < (0.02 if signal.startswith("fz") else 0.01), signal


def test_linearize_predicts_small_signal_response():
    vehicle = SEDAN.replace(
        wheel_inertia=0.1, front_lift_area=0, rear_lift_area=0, drag_area=0, rolling_resistance=0
    )
    run = simulate_fourteen_dof(
        vehicle, speed=25, duration=3, steer=make_sine(1e-4, period=0.8), hold_speed=True
    )
    plant = cg.linearize(vehicle, "fourteen_dof", speed=25)[:, "steer"]
    response = control.forced_response(plant, run.time.to_numpy(), run.steer.to_numpy(), squeeze=False)
    for name, values in zip(plant.output_labels, np.asarray(response.outputs), strict=True):
        assert compute_max_error(run[name], values) < 0.01, name


def test_two_wheel_lift_is_detected_at_50_mm_and_van_overturns():
    with pytest.warns(cg.ModelRangeWarning, match="overturned"):
        run = cg.run_maneuver("j_turn", "van", "fourteen_dof", roof_load=150)
    assert run.attrs["lifted"]
    assert run.roll.iloc[-1] == pytest.approx(1.5, abs=0.03)
    env = gym.make(ROLLOVER, model="fourteen_dof", side="left", roof_load=200, friction=1.1)
    lifts, terminated = [], False
    env.reset(seed=0)
    while not terminated:
        _, _, terminated, _, info = env.step(np.zeros(6))
        lifts.append(min(env.unwrapped.signals()[name] for name in ("lift_fl", "lift_rl")))
    assert info["two_wheel_lift"]
    assert lifts[-1] >= 0.05 > max(lifts[:-1])
    for _ in range(100):
        env.unwrapped.engine.step_after_termination()
    assert env.unwrapped.signals()["roll"] > 1.49


def test_wheel_lift_below_threshold_recovers():
    search = cg.lift_speed("van", "j_turn", "fourteen_dof", roof_load=100)
    run = cg.run_maneuver("j_turn", "van", "fourteen_dof", roof_load=100, speed=search.speed - 0.5 / 3.6)
    assert 0 < run.attrs["measures"]["two_wheel_lift"] < 0.05
    assert get_wheel_columns(run, "fz")[-1].min() > 0


@pytest.mark.filterwarnings("ignore::chassis_gym.ModelRangeWarning")
@given(
    scale=st.floats(0.1, 2.2),
    front_weight_fraction=st.floats(0.3, 0.7),
    height_fraction=st.floats(0.15, 0.7),
    speed=st.floats(-10, 30),
    steer=st.floats(-0.5, 0.5),
    massless_wheels=st.booleans(),
)
def test_arbitrary_vehicle_stays_finite_and_gains_no_speed(
    scale, front_weight_fraction, height_fraction, speed, steer, massless_wheels
):
    data_sheet = {
        "mass": 1500 * scale**3,
        "wheelbase": 2.7 * scale,
        "front_weight_share": front_weight_fraction,
        "cg_height": 1.5 * scale * height_fraction,
    }
    vehicle = resolve_vehicle(
        data_sheet | {"track": 1.5 * scale} | ({"front_unsprung_mass": 0} if massless_wheels else {}), None
    )
    run = simulate_fourteen_dof(
        vehicle,
        speed=speed,
        duration=2,
        steer=make_sine(steer, 1),
        brake=make_step(vehicle.max_front_brake_torque, 1),
    )
    assert np.isfinite(run.to_numpy()).all()
    assert np.hypot(run.vx, run.vy).max() < 1.1 * abs(speed) + 0.5
