"""Units and bounds of the numeric fields."""

import chassis_gym as cg
import pytest
from chassis_gym.common.units import list_compatible_units
from chassis_gym.dynamics.vehicle.fields import convert_to_si, get_bounds, get_unit, make_field
from chassis_gym.dynamics.vehicle.specification import SPECIFICATION_FIELDS


def test_every_numeric_field_has_known_unit_shown_in_description():
    numeric_fields = {
        name: field
        for name, field in SPECIFICATION_FIELDS.items()
        if field.annotation in (float, float | None)
    }
    assert {"sprung_mass", "drag_area", "mass"} <= numeric_fields.keys()
    for name, field in numeric_fields.items():
        unit = get_unit(field)
        assert list_compatible_units(unit), name
        assert unit == "1" or field.description.endswith(f", {unit}"), name


def test_unit_does_not_depend_on_description():
    field = make_field(0, 1, "1", "fraction of the total, kg")
    assert (get_unit(field), get_bounds(field)) == ("1", (0, 1))
    assert convert_to_si("fraction", field, "25%") == 0.25


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (1500, "expected a finite number from 0.5 to 5. Is it in millimeters\\?$"),
        (-1.5, "must be positive"),
        (50, "from 0.5 to 5.$"),
        pytest.param(10**400, "from 0.5 to 5.$", id="integer beyond the float range"),
        ("1.5 kg", "'1.5 kg'; expected a number, or a string in m, cm, mm"),
        ([1.5], "expected a valid number"),
    ],
)
def test_convert_to_si_rejects_invalid_value(value, message):
    with pytest.raises(cg.InputError, match=rf"^track \(width, m\) is .*{message}"):
        convert_to_si("track", make_field(0.5, 5, "m", "width"), value)
