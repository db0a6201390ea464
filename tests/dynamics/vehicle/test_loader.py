"""Loading vehicle files."""

import chassis_gym as cg
import numpy as np
import pytest
from chassis_gym.common.files import CONFIG_DIRECTORY

SEDAN_TOML = (CONFIG_DIRECTORY / "vehicles" / "sedan.toml").read_text(encoding="utf-8")
DATA_SHEET_TOML = "mass = 1400\nwheelbase = 2.6\nfront_weight_share = 0.58\ncg_height = 0.55\ntrack = 1.52\n"


def load_vehicle_from_text(directory, text, file_name="custom.toml"):
    (directory / file_name).write_text(text, "utf-8")
    return cg.load_vehicle(directory / file_name)


def test_file_with_byte_order_mark_and_crlf_loads_equal(tmp_path):
    path = tmp_path / "sedan.toml"
    path.write_bytes(SEDAN_TOML.replace("\n", "\r\n").encode("utf-8-sig"))
    assert cg.load_vehicle(path) == cg.load_vehicle(str(path)) == cg.load_vehicle("sedan")


def test_file_inherits_unchanged_parameters_from_base(tmp_path):
    load_vehicle_from_text(
        tmp_path, 'base = "van"\nsteering_ratio = 20\n[tire.rear]\nLMUY = 0.9', "base.toml"
    )
    vehicle = load_vehicle_from_text(tmp_path, 'Base = "base.toml"\nMAX_STEER = "30 deg"')
    van = cg.load_vehicle("van")
    changed_names = {name for name, value in vehicle if value != getattr(van, name)}
    assert changed_names == {"name", "estimates", "steering_ratio", "max_steer", "tire"}
    assert (vehicle.steering_ratio, vehicle.max_steer) == pytest.approx((20, np.pi / 6))
    assert vehicle.peak_friction == pytest.approx(np.multiply(van.peak_friction, [1, 0.9]))
    assert set(van.estimates) - set(vehicle.estimates) == {"steering_ratio", "max_steer"}


def test_full_parameter_set_accepts_track_for_both_axles(tmp_path):
    text = SEDAN_TOML.replace("front_track = 1.5\nrear_track = 1.5", "track = 1.6")
    vehicle = load_vehicle_from_text(tmp_path, text)
    assert (vehicle.front_track, vehicle.rear_track) == (1.6, 1.6)


def test_data_sheet_with_tire_targets_survives_save_and_load(tmp_path):
    text = DATA_SHEET_TOML + 'front_cornering_stiffness = "1500 N/deg"\nrear_peak_friction = 1.2'
    vehicle = load_vehicle_from_text(tmp_path, text)
    assert vehicle.cornering_stiffness[0] == pytest.approx(1500 * 180 / np.pi)
    assert vehicle.peak_friction[1] == pytest.approx(1.2)
    vehicle.save(tmp_path / "saved.toml")
    assert cg.load_vehicle(tmp_path / "saved.toml") == vehicle


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sprung_mass = 1527", "sprung_mas = 1527", "Did you mean 'sprung_mass'"),
        ("sprung_mass = 1527", "", r"sprung_mass \(mass carried by the suspension, kg\) is missing"),
        ("sprung_mass = 1527", "sprung_mass = nan", "finite"),
        ("sprung_mass = 1527", "sprung_mass = true", "valid number"),
        ("sprung_mass = 1527", "sprung_mass = 1,527", "not valid TOML"),
        ("front_track = 1.5", "front_track = 1500", r"front_track \(track width, m\) is 1500.*millimeters"),
        ("roll_stiffness = ", "roll_stiffness = 700 #", "is 1400 N m/rad; static roll stability"),
        ("roll_inertia = 744", "roll_inertia = 200", "about the roll axis"),
        ("PKY1 = -13", "PKY1 = -0.227", "implausible"),
        ("PKY1 = -13", "PKY1 = 13", "implausible"),
        ("PKY1 = -13", "PKYI = -13", "Did you mean 'PKY"),
        ("PCY1 = 1.3", "PCY1 = 2.6", "reverses sign at large slip"),
        ("sprung_mass = 1527", "sprung_mass = 14980", "newtons"),
        ("yaw_inertia = 3048", "yaw_inertia = 30", "yaw_inertia is 30 kg m²; expected about"),
        ("RCY1 = 1.0", "RCY1 = 1.0\nackermann = 0", "above the first"),
        ("format_version = 1", "format_version = 2", "newer"),
    ],
)
def test_invalid_parameter_error_names_file_and_cause(tmp_path, old, new, message):
    with pytest.raises(cg.InputError, match=f"custom.toml.*{message}"):
        load_vehicle_from_text(tmp_path, SEDAN_TOML.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mass = 1400", "mass = 13734", "Is it in newtons"),
        ("mass = 1400", 'mass = "13734 N"', "a string in kg"),
        ("mass = 1400", "weight = 1400", "Unknown key 'weight'"),
        ("mass = 1400", "mass = 1400\nsprung_mass = 1200", "Give one"),
        ("wheelbase = 2.6", "wheelbase = 2600", "millimeters"),
        ("wheelbase = 2.6", "", r"wheelbase \(front axle to rear axle, m\) is missing"),
        ("0.58", "58", "percent"),
        ("1.52", "1.52\nmax_steer = 35", "degrees"),
        ("1.52", "1.52\nfront_cornering_stiffness = 1600", "per degree"),
        ("1.52", "1.52\nrear_cornering_stiffness = -90000", "positive"),
        ("1.52", "1.52\nfront_roll_stiffness = 800\nrear_roll_stiffness = 600", "static roll stability"),
        ("1.52", "1.52\nrear_unsprung_mass = 700", "exceeds the total mass on its axle"),
        ("1.52", "1.52\nfront_roll_center_height = 1.5", "below the roll axis"),
        ("1.52", '1.52\nbase = "custom.toml"', "Is it circular"),
        ("1.52", '1.52\nbase = "sedna"', "Did you mean 'sedan'"),
        ("1.52", '1.52\ntire = "missing.tir"', "Cannot read"),
        ("1.52", "1.52\ntire = 5", "path of a .tir file"),
    ],
)
def test_invalid_data_sheet_error_names_file_and_cause(tmp_path, old, new, message):
    with pytest.raises(cg.InputError, match=f"custom.toml.*{message}"):
        load_vehicle_from_text(tmp_path, DATA_SHEET_TOML.replace(old, new))
