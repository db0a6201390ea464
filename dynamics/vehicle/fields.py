"""Numeric pydantic fields that have a valid range and an SI unit."""

from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo

from ...common.errors import InputError
from ...common.units import DEGREE, list_compatible_units, parse_quantity
from .chassis import GRAVITY

DIMENSIONLESS = "1"

# SI unit -> the unit that is most often used by mistake, and its factor to SI.
_UNIT_ERROR_HINTS = {
    "m": ("millimeters", 1e-3),
    "rad": ("degrees", DEGREE),
    "rad/s": ("deg/s", DEGREE),
    "kg": ("newtons", 1 / GRAVITY),
    "s": ("milliseconds", 1e-3),
    DIMENSIONLESS: ("percent", 0.01),
}


def make_field(low: float, high: float, unit: str, meaning: str, default: Any = ...) -> Any:
    """Return a field for a number in [`low`, `high`], in the SI `unit`. Its description shows the unit."""
    description = meaning if unit == DIMENSIONLESS else f"{meaning}, {unit}"
    return Field(
        default, ge=low, le=high, strict=True, description=description, json_schema_extra={"unit": unit}
    )


def get_unit(field: FieldInfo) -> str | None:
    """Return the SI unit of a field from `make_field`, or None for any other field."""
    extra = field.json_schema_extra
    return str(extra["unit"]) if isinstance(extra, dict) else None


def get_bounds(field: FieldInfo) -> tuple[float, float]:
    """Return the minimum and the maximum of a field from `make_field`."""
    low = next(constraint.ge for constraint in field.metadata if hasattr(constraint, "ge"))
    high = next(constraint.le for constraint in field.metadata if hasattr(constraint, "le"))
    return low, high


def convert_to_si(name: str, field: FieldInfo, value: Any) -> float:
    """Return `value`, an SI number or a string with a unit, as a float within the bounds of `field`."""
    label = f"{name} ({field.description})"
    unit = get_unit(field) or DIMENSIONLESS
    low, high = get_bounds(field)
    if isinstance(value, str):
        si_value = parse_quantity(value, unit)
        if si_value is None:
            units = ", ".join(other for other in list_compatible_units(unit) if other != DIMENSIONLESS)
            raise InputError(f"{label} is {value[:40]!r}; expected a number, or a string in {units}.")
        value = si_value
    if isinstance(value, bool) or not hasattr(value, "__float__") or getattr(value, "ndim", 0):
        raise InputError(f"{label} is {value!r}; expected a valid number.")
    if not low <= value <= high:
        hint = _format_range_hint(value, low, high, unit)
        raise InputError(f"{label} is {value}; expected a finite number from {low:g} to {high:g}.{hint}")
    return float(value)


def _format_range_hint(value: float, low: float, high: float, unit: str) -> str:
    """Return the sign or unit error that would explain an out-of-range `value`, or an empty string."""
    if low > 0 and -high <= value <= -low:
        return " It is a magnitude, so it must be positive."
    if unit in _UNIT_ERROR_HINTS and abs(value) < 1e12:  # a huge integer would overflow in the product
        mistaken_unit, factor = _UNIT_ERROR_HINTS[unit]
        if low <= value * factor <= high:
            return f" Is it in {mistaken_unit}?"
    return ""
