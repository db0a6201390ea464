"""The integrator: its accuracy, and its behavior at wheel lock, standstill, low speed and in a spin."""

import chassis_gym as cg
import numpy as np
import pytest
import reference
from helpers import (
    MODELS,
    RUNS,
    TIRES,
    compute_energy,
    compute_max_error,
    get_wheel_columns,
    ignore_model_range_warnings,
    make_ramp,
    make_sine,
    make_step,
)
from hypothesis import given
from hypothesis import strategies as st


def compute_reference_errors(name, solver, duration, **options):
    """Return each signal's maximum relative error against the reference model's method `solver`."""
    vehicle, speed, friction, steer, torque = RUNS[name]
    inputs = {"drive": lambda t: np.maximum(torque(t), 0), "brake": lambda t: np.maximum(-torque(t), 0)}
    run = cg.simulate(
        vehicle, speed=speed, duration=duration, friction=friction, steer=steer, **inputs, **options
    )
    reference_model = reference.EightDof(cg.load_vehicle(vehicle), friction, steer, torque)
    expected = getattr(reference_model, solver)(speed, run["time"].to_numpy())
    return {signal: compute_max_error(run[signal], values) for signal, values in expected.items()}


@pytest.mark.parametrize("name", RUNS)
def test_default_step_matches_reference_under_radau(name):
    # The figures of docs/validation.md, plus half of their last digit.
    bounds = {"ay": 0.00535, "yaw_rate": 0.00325, "roll": 0.00155, "vx": 0.0002}
    for signal, error in compute_reference_errors(name, "solve_radau", 2.5).items():
        assert error < (0.00555 if signal.startswith("fz") else bounds[signal]), signal


@pytest.mark.parametrize("name", ["J-turn", "trail braking"])
def test_millisecond_step_matches_classic_runge_kutta(name):
    # These runs have continuous inputs. At an input discontinuity the Runge-Kutta method is only first order.
    assert max(compute_reference_errors(name, "solve_runge_kutta", 1.5, dt=0.001).values()) < 2e-5


def test_wheel_loads_converge_as_step_decreases():
    inputs = {
        "speed": 25,
        "duration": 1.5,
        "steer": make_ramp(0.04),
        "brake": make_ramp(600, start=0.6, rise=0.1),
    }
    finest = get_wheel_columns(cg.simulate("van", dt=0.004 / 64, **inputs), "fz")[::64]
    errors = [
        compute_max_error(
            get_wheel_columns(cg.simulate("van", dt=0.004 / refinement, **inputs), "fz")[::refinement], finest
        )
        for refinement in (1, 2, 4)
    ]
    assert errors[0] < 0.005
    assert errors[1] < 0.6 * errors[0]
    assert errors[2] < 0.6 * errors[1]


@pytest.mark.parametrize("tire", TIRES[:2])
@pytest.mark.parametrize("speed", [25.0, 2.5, -8.0])
def test_wheel_locks_and_releases_without_chatter(tire, speed):
    run = cg.simulate(
        "sedan", speed=speed, duration=0.8, friction=0.5, tire=tire, brake=lambda t: 3000 * (t < 0.3)
    )
    wheel_speed = np.sign(speed) * get_wheel_columns(run, "wheel_speed")
    assert (wheel_speed >= 0).all()
    assert (wheel_speed[(run.time > 0.1) & (run.time < 0.3)] == 0).all()
    assert (np.diff(wheel_speed[run.time < 0.3], axis=0) <= 0).all()
    released_slip = np.sign(speed) * get_wheel_columns(run[run.time > 0.3], "slip_ratio")
    assert released_slip.max() < 0.005, "the wheel overshoots free rolling"
    assert np.abs(released_slip[-1]).max() < 1e-4


def test_wheel_lock_is_converged_at_default_step():
    inputs = {
        "speed": 20,
        "duration": 1.5,
        "steer": make_ramp(0.04),
        "brake": lambda t: 2500 * (0.6 <= t < 0.9),
    }
    coarse, fine = cg.simulate("sedan", **inputs), cg.simulate("sedan", dt=1e-4, **inputs)[::50]
    for signal in ("vx", "ay", "yaw_rate", "roll", "fz_fl"):
        assert compute_max_error(coarse[signal], fine[signal]) < 0.01, signal


@ignore_model_range_warnings
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("speed", [6.0, -6.0])
def test_brake_stops_and_holds_car_without_reversing_it(model, speed):
    run = cg.simulate(
        "sedan", model, speed=speed, duration=5, brake=700, steer=0.1, drive=make_step(200, 3.0)
    )
    # The body rebounds after the stop, most of all on a model with pitch.
    assert (np.sign(speed) * run.vx).min() > (-0.02 if "pitch" in run else -2e-3)
    assert (np.sign(speed) * run.filter(like="wheel_speed") >= 0).all().all()
    assert abs(run.x.iloc[-1] - run.x[run.time >= 2.9].iloc[0]) < 1e-4
    assert abs(run.vx.iloc[-1]) < 1e-6


@pytest.mark.parametrize("model", MODELS)
def test_stationary_car_stays_at_rest_while_steering(model):
    run = cg.simulate("van", model, speed=0, duration=2, steer=make_sine(0.5))
    tolerance = 1e-12 if "pitch" in run else 0.0
    assert (run[["vx", "vy", "yaw_rate", "yaw", "ax", "ay"]].abs() <= tolerance).all().all()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("torque", [150.0, -150.0])
def test_acceleration_from_rest_matches_effective_mass(model, torque):
    vehicle = cg.load_vehicle("sedan").replace(rolling_resistance=0.0, drag_area=0)
    mass = vehicle.mass + (4 * vehicle.wheel_inertia / vehicle.wheel_radius**2 if model in MODELS[2:] else 0)
    run = cg.simulate(vehicle, model, speed=0, duration=3, drive=torque)
    assert run.vx.iloc[-1] == pytest.approx(3 * 4 * torque / vehicle.wheel_radius / mass, rel=2e-3)


@pytest.mark.parametrize("model", MODELS[1:])
@pytest.mark.parametrize("speed", [0.3, 0.6, 1.0, 2.0, -1.0])
def test_low_speed_yaw_rate_settles_to_kinematic_value(model, speed):
    run = cg.simulate("van", model, speed=speed, duration=4, steer=0.1, hold_speed=True)
    steady_yaw_rate = run.yaw_rate[run.time > 3]
    assert steady_yaw_rate.to_numpy() == pytest.approx(speed * np.tan(0.1) / 2.472, rel=0.01)


@pytest.mark.parametrize("model", MODELS[1:])
@pytest.mark.parametrize("tire", TIRES[:2])
def test_spin_dissipates_energy(model, tire):
    vehicle = cg.load_vehicle("sedan")
    handbrake = make_step([0, 0, 3000, 3000], 0.5)
    run = cg.simulate(
        vehicle, model, speed=25, duration=15, friction=0.6, tire=tire, steer=make_ramp(0.1), brake=handbrake
    )
    assert run.sideslip.abs().max() > 1.5
    assert run.vx.min() < -1
    energy = compute_energy(run, vehicle).to_numpy()
    assert np.diff(energy).max() < 1e-6 * energy[0]
    assert energy[-1] < 1e-3 * energy[0]


def simulate_sine_with_brake_pulses(vehicle, model, steer, brake, **options):
    """Return the run and its energy, J."""
    inputs = {"steer": make_sine(steer), "brake": lambda t: np.multiply(brake, t % 1 > 0.5)}
    run = cg.simulate(vehicle, model, duration=4, **inputs, **options)
    assert np.isfinite(run.to_numpy()).all()
    return run, compute_energy(run, vehicle).to_numpy()


def assert_energy_never_rises(energy):
    assert (energy - np.minimum.accumulate(energy)).max() <= 1e-4 * energy[0] + 1e-3


@pytest.mark.filterwarnings("ignore::chassis_gym.ModelRangeWarning")
@given(
    vehicle_name=st.sampled_from(["sedan", "van"]),
    model=st.sampled_from(MODELS[1:]),
    tire=st.sampled_from(TIRES[:2]),
    speed=st.floats(-30, 50),
    friction=st.floats(0.05, 1.3),
    steer=st.floats(-0.6, 0.6),
    brake=st.lists(st.floats(0, 4000), min_size=4, max_size=4),
)
def test_steering_and_braking_never_add_energy(vehicle_name, model, tire, speed, friction, steer, brake):
    vehicle = cg.load_vehicle(vehicle_name)
    options = {"speed": speed, "friction": friction, "tire": tire}
    run, energy = simulate_sine_with_brake_pulses(vehicle, model, steer, brake, **options)
    if model == "fourteen_dof":
        # Tire relaxation can raise the energy temporarily (see below), but not above its initial value.
        assert energy.max() - energy[0] <= 1e-4 * energy[0] + 1e-3
        without_relaxation = vehicle.replace(relaxation_length=0)
        _, energy = simulate_sine_with_brake_pulses(without_relaxation, model, steer, brake, **options)
    assert_energy_never_rises(energy)
    if model == "eight_dof":
        assert (get_wheel_columns(run, "fz") >= 0).all()
        assert get_wheel_columns(run, "fz").sum(axis=1) == pytest.approx(vehicle.mass * 9.81)


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="After the slip reverses, a saturated tire's lagged force does positive work on the car.",
)
def test_tire_relaxation_never_adds_energy():
    sedan = cg.load_vehicle("sedan")
    _, energy = simulate_sine_with_brake_pulses(sedan, "fourteen_dof", 0.5625, 0.0, speed=3.0, friction=0.25)
    assert_energy_never_rises(energy)
