"""Display formats of quantities."""

import math

import pytest
from chassis_gym.common.report.quantity import DEGREES_PER_RADIAN, Quantity


@pytest.mark.parametrize(
    ("value", "expected"),
    [(math.pi, "180.0"), (-0.1, "−5.7"), (-1e-9, "0.0"), (math.nan, "–"), (math.inf, "–")],
)
def test_format_value_converts_to_display_unit(value, expected):
    assert Quantity("Roll", "deg", DEGREES_PER_RADIAN, 1).format_value(value) == expected
