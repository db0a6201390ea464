"""Validation of the suspension parameters."""

import re

import chassis_gym as cg
import pytest
from chassis_gym.dynamics.components.suspension import build_suspension

SEDAN = cg.load_vehicle("sedan")


def test_soft_tire_is_rejected_with_the_minimum_stiffness():
    with pytest.raises(cg.InputError, match="tire_vertical_stiffness = 30000 N/m is too low") as error:
        build_suspension(SEDAN.replace(tire_vertical_stiffness=30e3))
    min_stiffness = float(re.search(r"at least (\S+) N/m", str(error.value))[1])
    build_suspension(SEDAN.replace(tire_vertical_stiffness=1.001 * min_stiffness))
    with pytest.raises(cg.InputError, match="too low"):
        build_suspension(SEDAN.replace(tire_vertical_stiffness=0.999 * min_stiffness))


@pytest.mark.parametrize("name", ["front_compliance_steer", "rear_compliance_steer"])
def test_excessive_compliance_steer_is_rejected(name):
    with pytest.raises(cg.InputError, match=f"{name} = -2e-05 .* rad/N"):
        build_suspension(SEDAN.replace(**{name: -2e-5}))
