"""The single-track model against its closed forms."""

import chassis_gym as cg
import control
import numpy as np
import pytest
from helpers import TIRES, compute_max_error, ignore_model_range_warnings


def compute_closed_forms(vehicle, u):
    """Return the single-track model's yaw-rate gain, natural frequency and damping ratio at speed `u`."""
    (Cf, Cr), a, b = vehicle.cornering_stiffness, vehicle.cg_to_front_axle, vehicle.cg_to_rear_axle
    m, Izz, L = vehicle.mass, vehicle.yaw_inertia, vehicle.wheelbase
    K = m / L**2 * (b / Cf - a / Cr)
    frequency = np.sqrt(Cf * Cr * L**2 * (1 + K * u**2) / (m * Izz * u**2))
    return (
        u / L / (1 + K * u**2),
        frequency,
        ((Cf + Cr) / m + (a**2 * Cf + b**2 * Cr) / Izz) / (2 * u * frequency),
    )


@pytest.mark.parametrize("vehicle_name", ["sedan", "van"])
@pytest.mark.parametrize("tire", TIRES)
@pytest.mark.parametrize("speed", [2.0, 15.0, 40.0])
def test_gain_frequency_and_damping_match_closed_forms(vehicle_name, tire, speed):
    vehicle = cg.load_vehicle(vehicle_name)
    plant = cg.linearize(vehicle, "single_track", speed=speed, tire=tire)
    frequency = np.sqrt(np.linalg.det(plant.A))
    measured = control.dcgain(plant["yaw_rate", "steer"]), frequency, -np.trace(plant.A) / (2 * frequency)
    assert measured == pytest.approx(compute_closed_forms(vehicle, speed), rel=1e-7)


@ignore_model_range_warnings
@pytest.mark.parametrize("speed", [3.0, 8.0, 30.0])
def test_linear_tires_match_state_space_form_at_large_inputs(speed):
    run = cg.simulate(
        "sedan", "single_track", speed=speed, duration=3, steer=0.2, tire="linear", hold_speed=True
    )
    plant = cg.linearize("sedan", "single_track", speed=speed)
    response = control.forced_response(plant, run.time.to_numpy(), [run.steer, 0 * run.steer])
    for name in ("vy", "yaw_rate", "ay"):
        assert compute_max_error(run[name], response.outputs[name]) < 0.005
    assert run.yaw_rate.iloc[-1] == pytest.approx(
        0.2 * compute_closed_forms(cg.load_vehicle("sedan"), speed)[0], rel=1e-4
    )
