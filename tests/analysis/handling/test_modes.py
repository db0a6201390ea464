"""The modes of the linearized vehicle, and their swept-sine estimates, against closed-form results."""

import chassis_gym as cg
import numpy as np
import pytest
from chassis_gym.analysis.handling.modes import compute_modes


def compute_critical_speed(vehicle):
    return np.sqrt(-vehicle.wheelbase / vehicle.understeer_gradient)


@pytest.mark.parametrize("speed", [20.0, 40.0])
def test_yaw_mode_and_swept_sine_match_closed_form_frequency_and_damping(speed):
    vehicle = cg.load_vehicle("sedan")
    Cf, Cr = vehicle.cornering_stiffness
    a, b, m, Izz = vehicle.cg_to_front_axle, vehicle.cg_to_rear_axle, vehicle.mass, 3048
    omega = np.sqrt(Cf * Cr * (a + b) ** 2 / (m * Izz * speed**2) + (b * Cr - a * Cf) / Izz)
    zeta = ((Cf + Cr) / m + (a * a * Cf + b * b * Cr) / Izz) / (2 * speed * omega)
    (yaw_mode,) = compute_modes(vehicle, "single_track", speed)
    run = cg.run_maneuver("swept_sine", vehicle, "single_track", tire="linear", speed=speed, ay=1)
    for measures in (yaw_mode, run.attrs["measures"]):
        assert 2 * np.pi * measures["natural_frequency"] == pytest.approx(omega, rel=0.01)
        assert measures["damping_ratio"] == pytest.approx(zeta, rel=0.01)


def test_swept_sine_recovers_steady_state_gain_near_critical_speed(oversteering_sedan):
    speed = 0.85 * compute_critical_speed(oversteering_sedan)
    run = cg.run_maneuver("swept_sine", oversteering_sedan, "single_track", speed=speed, ay=0.2)
    expected = speed / oversteering_sedan.wheelbase / (1 - 0.85**2)
    assert run.attrs["measures"]["yaw_rate_gain"] == pytest.approx(expected, rel=0.01)


def test_yaw_pole_crosses_zero_at_critical_speed(oversteering_sedan):
    critical_speed = compute_critical_speed(oversteering_sedan)
    subcritical_yaw_mode, roll_mode = compute_modes(oversteering_sedan, "eight_dof", 0.99 * critical_speed)
    supercritical_yaw_mode, _ = compute_modes(oversteering_sedan, "eight_dof", 1.01 * critical_speed)
    assert subcritical_yaw_mode["real"] < 0 < supercritical_yaw_mode["real"]
    assert roll_mode["mode"] == "roll"
    assert 1.5 < roll_mode["natural_frequency"] < 2.2
