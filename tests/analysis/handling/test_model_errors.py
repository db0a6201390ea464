"""The model errors and the valid ranges that docs/handling.md states."""

import functools

import chassis_gym as cg
import pytest

# For each reference model: the sedan's yaw-rate error in percent at 0.1, 0.4 and 0.6 g, by model and km/h.
DOCUMENTED_ERRORS = {
    "eight_dof": {
        ("kinematic", 10): [3],
        ("kinematic", 20): [8, 8, 17],
        ("kinematic", 40): [19, 19, 24],
        ("single_track:linear", 40): [0, 2, 6],
        ("single_track:linear", 120): [0, 5, 22],
        ("single_track", 40): [0, 0, 3],
        ("single_track", 120): [0, 2, 11],
    },
    "fourteen_dof": {
        ("kinematic", 10): [4],
        ("kinematic", 20): [13, 10, 21],
        ("kinematic", 40): [25, 25, 31],
        ("single_track:linear", 40): [6, 7, 12],
        ("single_track:linear", 120): [22, 27, 44],
        ("single_track", 40): [6, 6, 8],
        ("single_track", 120): [21, 21, 25],
        ("eight_dof", 40): [6, 5, 5],
        ("eight_dof", 120): [21, 17, 9],
    },
}


@functools.cache
def compute_error_table(vehicle, reference_model):
    """Return `model_errors` with the speed in km/h and the lateral acceleration in g."""
    errors = cg.model_errors(vehicle, reference_model)
    return errors.assign(kmh=(3.6 * errors.speed).round(), g=(errors.ay / 9.81).round(2))


def find_max_error(condition, vehicle="sedan"):
    return compute_error_table(vehicle, "eight_dof").query(condition).yaw_rate_error.max()


@pytest.mark.parametrize("reference_model", DOCUMENTED_ERRORS)
def test_model_errors_match_documented_table(reference_model):
    errors = compute_error_table("sedan", reference_model).query("g in (0.1, 0.4, 0.6)")
    for (model, kmh), expected in DOCUMENTED_ERRORS[reference_model].items():
        actual = 100 * errors.yaw_rate_error[(errors.model == model) & (errors.kmh == kmh)]
        assert actual.tolist() == pytest.approx(expected, abs=0.51), (model, kmh)


def test_kinematic_model_is_valid_only_at_low_speed():
    assert find_max_error("model == 'kinematic' and kmh <= 10") < 0.05
    assert find_max_error("model == 'kinematic' and kmh <= 20 and g <= 0.5") < 0.105
    assert find_max_error("model == 'kinematic' and kmh == 60 and g == 0.1") > 0.25


def test_linear_tires_are_valid_only_at_low_lateral_acceleration():
    linear_range = "model == 'single_track:linear' and g <= 0.4"
    assert find_max_error(f"{linear_range} and kmh >= 20") < 0.055
    assert find_max_error(linear_range) < 0.075  # at 15 km/h, 0.4 g requires a large steer angle
    assert find_max_error(linear_range, "van") < 0.12
    assert find_max_error("model == 'single_track:linear' and g == 0.7") > 0.25


def test_kinematic_error_at_high_speed_equals_missing_understeer():
    vehicle = cg.load_vehicle("sedan")
    expected = vehicle.understeer_gradient * (120 / 3.6) ** 2 / vehicle.wheelbase
    assert find_max_error("model == 'kinematic' and kmh == 120 and g == 0.1") == pytest.approx(
        expected, rel=0.1
    )
