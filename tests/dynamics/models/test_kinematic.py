"""The kinematic model against its geometry."""

import chassis_gym as cg
import numpy as np
import pytest


@pytest.mark.parametrize("speed", [3.0, -2.0])
def test_constant_steer_gives_a_closed_circle(speed):
    vehicle = cg.load_vehicle("sedan")
    radius = vehicle.wheelbase / np.tan(0.4)
    lap_time = 2 * np.pi * radius / abs(speed)
    run = cg.simulate(
        vehicle, "kinematic", speed=speed, duration=lap_time, dt=lap_time / 2000, steer=0.4, hold_speed=True
    )
    assert run[["x", "y", "yaw"]].iloc[-1].tolist() == pytest.approx(
        [0, 0, np.sign(speed) * 2 * np.pi], abs=1e-9
    )
    distance_from_center = np.hypot(run.x + vehicle.cg_to_rear_axle, run.y - radius)
    assert distance_from_center.to_numpy() == pytest.approx(
        np.hypot(radius, vehicle.cg_to_rear_axle), rel=1e-5
    )
    assert 1 / np.tan(run.steer_fr[0]) - 1 / np.tan(run.steer_fl[0]) == pytest.approx(
        vehicle.front_track / vehicle.wheelbase
    )
