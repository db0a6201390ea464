"""Input validation. Each function raises an `InputError` that names the parameter and its value."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar, get_args

import pydantic

from .errors import InputError, make_unknown_name_error
from .units import list_compatible_units, parse_quantity

SchemaT = TypeVar("SchemaT", bound=pydantic.BaseModel)
_MAX_REPORTED_ERRORS = 3


class Schema(pydantic.BaseModel):
    """An immutable pydantic model that rejects unknown keys and non-finite floats."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def validate_choice(category: str, name: object, valid_names: Iterable[str]) -> str:
    """Return `name` if it is in `valid_names`. `category` says what it identifies, such as "model"."""
    if not isinstance(name, str) or name not in valid_names:
        raise make_unknown_name_error(category, name, valid_names)
    return name


def validate_float(name: str, value: object, low: float, high: float, unit: str = "") -> float:
    """Return `value` as a float in the SI `unit`, if it is in the closed interval [`low`, `high`].

    If `unit` is given, `value` may also be a string with a compatible unit, such as "80km/h".
    """
    if isinstance(value, str) and (units := list_compatible_units(unit)):
        si_value = parse_quantity(value, unit)
        if si_value is None:
            raise InputError(
                f"{name} must be a number, or one with a unit ({', '.join(units)}); got {value!r}."
            )
        value = si_value
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise InputError(f"{name} must be a number; got {value!r}.")
    if not low <= float(value) <= high:
        unit_suffix = "" if unit in ("", "1") else f" {unit}"
        raise InputError(f"{name} must be between {low:g} and {high:g}{unit_suffix}; got {float(value):g}.")
    return float(value)


def validate_int(name: str, value: object, high: int, low: int = 1) -> int:
    """Return `value` as an int, if it is an integer in the closed interval [`low`, `high`]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be an integer from {low} to {high:,}; got {value!r}.")
    return int(value)


def count_whole_steps(name: str, duration: float, step: float) -> int:
    """Return the number of time steps in `duration`, which must be a multiple of `step`. Both are in s."""
    step_count = round(duration / step)
    if not math.isclose(step_count * step, duration, rel_tol=1e-6):
        raise InputError(f"{name} must be a whole number of steps of {step:g} s; got {duration:g} s.")
    return step_count


def check_format_version(path: Path, version: object, max_version: int) -> None:
    """Reject a file whose format `version` is newer than `max_version`."""
    if isinstance(version, int) and version > max_version:
        raise InputError(
            f"{path} has format version {version}, which needs a newer chassis-gym; "
            f"this version reads up to {max_version}."
        )


def validate_schema(
    schema: type[SchemaT],
    data: Mapping[str, Any],
    key_category: str,
    source: object = None,
    context: Any = None,
) -> SchemaT:
    """Return an instance of `schema` built from `data`.

    Error messages call a key a `key_category`, such as "setting", and start with `source`, such as the path
    of the file. `context` is passed to pydantic's validators.
    """
    try:
        return schema.model_validate(data, context=context)
    except pydantic.ValidationError as exception:
        # Unknown keys come first: a misspelled key also causes a "missing" error.
        errors = sorted(exception.errors(), key=lambda error: error["type"] != "extra_forbidden")
        message = " ".join(
            _format_error(schema, error, key_category) for error in errors[:_MAX_REPORTED_ERRORS]
        )
        raise InputError(f"{source}: {message}" if source else message) from None


def _format_error(schema: type[pydantic.BaseModel], error: Any, key_category: str) -> str:
    """Return the message for one entry of `pydantic.ValidationError.errors()`."""
    dotted_key = ".".join(map(str, error["loc"]))
    annotation: Any = schema
    field = None
    for key in error["loc"]:
        fields = getattr(annotation, "model_fields", {})
        if key in fields:
            field = fields[key]
            annotation = field.annotation
        elif error["type"] == "extra_forbidden":
            table = dotted_key.rpartition(".")[0]
            category = f"{key_category} in {table}" if table else key_category
            return str(make_unknown_name_error(category, key, fields))

    choices = get_args(annotation)
    if error["type"] == "literal_error" and all(isinstance(choice, str) for choice in choices):
        return str(make_unknown_name_error(dotted_key, error["input"], choices))
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
        return f"{dotted_key}: {cause}" if dotted_key else cause
    label = f"{dotted_key} ({field.description})" if field and field.description else dotted_key
    if error["type"] == "missing":
        return f"{label} is missing."
    return f"{label} is {error['input']!r}: {error['msg'][0].lower()}{error['msg'][1:]}."
