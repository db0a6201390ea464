"""Derived quantities and consistency checks of the vehicle parameters."""

import chassis_gym as cg
import numpy as np
import pytest


@pytest.mark.parametrize(("name", "degrees_per_g"), [("sedan", 1.4), ("van", 1.4), ("ev", 1.6)])
def test_built_in_understeer_gradient_matches_documentation(name, degrees_per_g):
    gradient = np.degrees(cg.load_vehicle(name).understeer_gradient * 9.81)
    assert gradient == pytest.approx(degrees_per_g, abs=0.05)


@pytest.mark.parametrize("name", ["sedan", "van", "ev"])
def test_axle_loads_balance_weight_and_pitch_moment(name):
    vehicle = cg.load_vehicle(name)
    front_load, rear_load = vehicle.axle_load
    assert front_load + rear_load == pytest.approx(vehicle.mass * 9.81)
    assert front_load * vehicle.cg_to_front_axle == pytest.approx(rear_load * vehicle.cg_to_rear_axle)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"roll_yaw_inertia": 2000}, "not positive definite.*roll_yaw_inertia=2000"),
        ({"gear_ratios": [3.0, 9.0]}, r"gear_ratios must be in descending order.*\[3.0, 9.0\]"),
        ({"wheel_motors": True}, "front_drive_share must be strictly between 0 and 1; got 1"),
        ({"rear_overhang": 5}, "rear_overhang must be less than length, 4.8 m; got 5 m"),
        ({"tire": {"rear": {"PCX1": 3.5}}}, "rear tire's force reverses sign"),
    ],
)
def test_inconsistent_parameters_are_rejected(changes, message):
    with pytest.raises(cg.InputError, match=message):
        cg.load_vehicle("sedan").replace(**changes)
