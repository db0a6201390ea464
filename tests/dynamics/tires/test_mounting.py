"""Tires on a vehicle: mirroring and estimated combined slip."""

import chassis_gym as cg
import numpy as np
import pytest
from chassis_gym.dynamics.tires.mounting import mount_tires
from chassis_gym.dynamics.vehicle.loader import resolve_vehicle
from hypothesis import given
from hypothesis import strategies as st

ZEROS, ONES = np.zeros(4), np.ones(4)
VAN_TIRE = cg.load_vehicle("van").tire.rear


def test_third_party_tires_drive_straight_and_stay_within_peak_friction(outside_data):
    paths = sorted((outside_data / "tires").glob("*.tir"))
    assert len(paths) == 5
    for path in paths:
        tire = cg.load_tire(path)
        mass = 0.33 * tire.FNOMIN * tire.LFZO
        scale = (mass / 1700) ** (1 / 3)
        data_sheet = {
            "mass": mass,
            "wheelbase": 2.7 * scale,
            "front_weight_share": 0.55,
            "cg_height": 0.45 * scale,
            "track": 1.6 * scale,
        }
        vehicle = resolve_vehicle(data_sheet | {"tire": path}, None)
        assert "tire" not in vehicle.estimates
        assert cg.simulate(vehicle, speed=25, duration=3).y.abs().max() < 1e-9
        brake_torque = 0.3 * vehicle.max_front_brake_torque
        run = cg.simulate(vehicle, speed=25, duration=2, steer=0.12, brake=brake_torque)
        assert 0.5 < np.hypot(run.ax, run.ay).max() / 9.81 < 1.1 * max(*vehicle.peak_friction, tire.PDX1)


@given(st.floats(500, 9000), st.floats(0.2, 1.2), st.sampled_from([["RBX1", "RBY1"], ["RCY1"]]))
def test_estimated_combined_slip_stays_in_friction_ellipse(fz, friction, zeroed_names):
    tire = VAN_TIRE.model_copy(update=dict.fromkeys(zeroed_names, 0.0))
    # `Tire.forces` estimates nothing, so its Fy does not depend on the slip ratio.
    assert tire.forces(fz, -0.2, 0.1)[1] == pytest.approx(tire.forces(fz, 0, 0.1)[1])

    tires, loads = mount_tires(tire, tire), fz * ONES
    slips = np.linspace(-1, 1, 41)
    locked_index, zero_slip_index, cornering_index = 0, 20, 22
    kappa, tan_alpha = (grid[..., None] * ONES for grid in np.meshgrid(slips, slips))
    fx, fy, _ = tires.compute_forces(loads, kappa, tan_alpha, friction * ONES, ONES)
    peak_fx, peak_fy = tires.formula.compute_peak_fx(loads), tires.formula.compute_peak_fy(loads)
    friction_utilization = np.hypot(fx / peak_fx, fy / peak_fy) / friction
    assert 0.95 < friction_utilization.max() < 1 + 1e-9
    front_left_fy = fy[cornering_index, :, 0]
    assert abs(front_left_fy[locked_index]) < 0.25 * abs(front_left_fy[zero_slip_index])

    original_tires = mount_tires(VAN_TIRE, VAN_TIRE)
    _, pure_slip_fy, _ = original_tires.compute_forces(loads, 0 * kappa, tan_alpha, friction * ONES, ONES)
    assert fy[:, zero_slip_index] == pytest.approx(pure_slip_fy[:, zero_slip_index])


def test_camber_thrust_has_same_direction_on_both_sides():
    _, fy, _ = mount_tires(VAN_TIRE, VAN_TIRE).compute_forces(
        4000 * ONES, ZEROS, ZEROS, ONES, ONES, 0.05 * ONES
    )
    assert fy == pytest.approx(VAN_TIRE.forces(4000, camber=0.05)[1])
    assert fy[0] < -50


def test_mount_tires_returns_independent_records():
    mount_tires(VAN_TIRE, VAN_TIRE).side = ZEROS
    assert mount_tires(VAN_TIRE, VAN_TIRE).side.tolist() == [1, -1, 1, -1]
