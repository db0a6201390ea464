"""The methods of `Vehicle`: `replace`, `with_payload` and `save`."""

import pickle

import chassis_gym as cg
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

SEDAN = cg.load_vehicle("sedan")


def compute_mass_moments(vehicle):
    """Return the sprung mass's moments 1, x, z, x², z² and x z about the ground below the front axle."""
    chassis = vehicle.make_chassis()
    ms, x, z = chassis.ms, -chassis.a, chassis.hs
    Izz_about_cg = chassis.Izz - chassis.muf * chassis.a**2 - chassis.mur * chassis.b**2
    Ixx_about_cg = chassis.Ixx - ms * chassis.h**2
    return np.array(
        [ms, ms * x, ms * z, Izz_about_cg + ms * x * x, Ixx_about_cg + ms * z * z, chassis.Ixz + ms * x * z]
    )


@given(st.sampled_from(["sedan", "van"]), st.floats(0, 300), st.floats(0.3, 2), st.floats(-1.5, 1))
def test_payload_adds_moments_of_point_mass(name, mass, height, forward):
    vehicle = cg.load_vehicle(name)
    loaded_vehicle = vehicle.with_payload(mass, height, forward)
    x = forward - vehicle.sprung_cg_to_front_axle
    expected = mass * np.array([1, x, height, x * x, height**2, x * height])
    actual = compute_mass_moments(loaded_vehicle) - compute_mass_moments(vehicle)
    assert actual == pytest.approx(expected, abs=1e-8)
    assert loaded_vehicle.wheelbase == pytest.approx(vehicle.wheelbase)


def test_payload_is_on_roof_by_default():
    assert SEDAN.with_payload(80) == SEDAN.with_payload(80, height=SEDAN.height)


def test_copies_are_hashable_and_picklable_vehicles():
    copies = [SEDAN.replace(mass=1800), SEDAN.replace(front_peak_friction=0.9), SEDAN.with_payload(80)]
    assert {type(vehicle) for vehicle in copies} == {cg.Vehicle}
    assert len({SEDAN, SEDAN.replace(), *copies}) == 4
    assert pickle.loads(pickle.dumps(copies)) == copies


def test_saved_vehicle_loads_equal(tmp_path):
    vehicle = SEDAN.replace(mass=1400, front_cornering_stiffness="1500 N/deg", rear_peak_friction=1.2)
    vehicle.save(tmp_path / "saved.toml", "two\nlines")
    assert cg.load_vehicle(tmp_path / "saved.toml") == vehicle


def test_saved_file_comments_show_units_and_estimates(tmp_path):
    SEDAN.save(tmp_path / "saved.toml", "two\nlines")
    lines = (tmp_path / "saved.toml").read_text("utf-8").splitlines()
    assert lines[:2] == ["# two", "# lines"]
    assert "front_track = 1.5  # track width, m" in lines
    assert "length = 4.8  # body length, m; estimated" in lines


def test_save_does_not_overwrite_file(tmp_path):
    path = tmp_path / "existing.toml"
    path.write_text("original")
    with pytest.raises(cg.InputError, match="exists already"):
        SEDAN.save(path)
    assert path.read_text() == "original"
