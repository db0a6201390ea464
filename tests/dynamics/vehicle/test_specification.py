"""Resolving changes to a base vehicle."""

import chassis_gym as cg
import numpy as np
import pytest

SEDAN, VAN = cg.load_vehicle("sedan"), cg.load_vehicle("van")


def test_tires_are_scaled_to_cornering_stiffness_and_peak_friction():
    vehicle = SEDAN.replace(front_cornering_stiffness="1500 N/deg", rear_peak_friction=1.2)
    assert vehicle.cornering_stiffness == pytest.approx((1500 * 180 / np.pi, SEDAN.cornering_stiffness[1]))
    assert vehicle.peak_friction == pytest.approx((SEDAN.peak_friction[0], 1.2))


def test_front_brake_share_preserves_total_brake_torque():
    vehicle = SEDAN.replace(front_brake_share="80%")
    total_torque = SEDAN.max_front_brake_torque + SEDAN.max_rear_brake_torque
    assert vehicle.max_front_brake_torque == pytest.approx(0.8 * total_torque)
    assert vehicle.max_rear_brake_torque == pytest.approx(0.2 * total_torque)


def test_axle_tire_table_overrides_common_table():
    tires = SEDAN.replace(tire={"lmuy": 0.9, "rear": {"LMUY": 0.8}}).tire
    assert (tires.front.LMUY, tires.rear.LMUY) == (0.9, 0.8)


def test_tire_remains_estimate_until_replaced_on_both_axles():
    assert "tire" in SEDAN.replace(tire={"LMUY": 0.9}).estimates
    assert "tire" in SEDAN.replace(tire={"front": VAN.tire.front}).estimates
    assert "tire" not in SEDAN.replace(tire=VAN.tire).estimates


def test_mass_with_explicit_unit_skips_newton_check():
    changes = {"front_roll_stiffness": 2e5, "rear_roll_stiffness": 2e5, "tire": {"FNOMIN": 25_000}}
    with pytest.raises(cg.InputError, match="Is it in newtons"):
        SEDAN.replace(mass=12_000, **changes)
    assert SEDAN.replace(mass="12000 kg", **changes).mass == pytest.approx(12_000)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mass": 1500, "MASS": 1600}, "mass is given twice"),
        ({"estimates": "mass"}, "estimates must be a list of keys; got 'mass'"),
        ({"estimates": ["yaw_inerta"]}, "Did you mean 'yaw_inertia'"),
    ],
)
def test_invalid_changes_are_rejected(changes, message):
    with pytest.raises(cg.InputError, match=message):
        SEDAN.replace(**changes)
