"""Loads built-in vehicles and vehicle files: a full parameter set, changes to a `base`, or a data sheet."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...common.errors import InputError, make_unknown_name_error
from ...common.files import CONFIG_DIRECTORY, read_toml
from ...common.validation import Schema, check_format_version, validate_schema
from .data_sheet import ImpliedParameters, estimate_parameters, expand_track, is_data_sheet
from .fields import make_field
from .parameters import FORMAT_VERSION
from .specification import (
    SPECIFICATION_FIELDS,
    normalize_keys,
    parse_specification,
    resolve_changes,
    resolve_parameters,
)
from .vehicle import Vehicle, VehicleLike

MAX_BASE_DEPTH = 10  # length of a chain of `base` references
_BUILT_IN_DIRECTORY = CONFIG_DIRECTORY / "vehicles"


class Payload(Schema):
    """A `[[payload]]` table of a vehicle file."""

    mass: float = make_field(0, 60_000, "kg", "point mass")
    height: float = make_field(0, 8, "m", "above the ground")
    forward: float = make_field(-25, 25, "m", "ahead of the sprung CG", 0.0)


def list_built_in_vehicles() -> list[str]:
    """Return the names of the built-in vehicles, sorted."""
    return sorted(path.stem for path in _BUILT_IN_DIRECTORY.glob("*.toml"))


def load_vehicle(vehicle: VehicleLike) -> Vehicle:
    """Return the `Vehicle` that `vehicle` identifies.

    `vehicle` is a built-in name ("sedan", "van" or "ev"), the path of a TOML vehicle file, or a `Vehicle`,
    which is returned unchanged. An unknown name or an invalid file raises an `InputError`.
    """
    return vehicle if isinstance(vehicle, Vehicle) else _load_by_name_or_path(vehicle, Path(), MAX_BASE_DEPTH)


def resolve_vehicle(data: Mapping[str, Any], base: Vehicle | None, directory: Path = Path()) -> Vehicle:
    """Return the vehicle that `data` specifies, as changes to `base` unless that is None.

    The paths of tire files are relative to `directory`.
    """
    specification = parse_specification(data, directory)
    si_values = specification.si_values
    if base is not None:
        parameters = resolve_changes(specification, base)
    elif is_data_sheet(si_values):
        implied = estimate_parameters(si_values, reference=_load_built_in("sedan"))
        parameters = resolve_parameters(specification, implied, base_parameters={})
    else:
        implied = ImpliedParameters(derived=expand_track(si_values), estimated={})
        parameters = resolve_parameters(specification, implied, base_parameters={})
    return validate_schema(Vehicle, parameters, "key")


def _load_by_name_or_path(source: Any, directory: Path, remaining_depth: int) -> Vehicle:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"vehicle must be a name, a path or a Vehicle; got {source!r}.")
    built_in_names = list_built_in_vehicles()
    if source in built_in_names:
        return _load_built_in(source)
    path = Path(source)
    is_bare_name = not path.suffix and len(path.parts) <= 1
    # Unlike Path.is_file, os.path.isfile does not raise for a name that is too long.
    if is_bare_name and not os.path.isfile(directory / path):  # noqa: PTH113
        raise make_unknown_name_error("vehicle", str(source), built_in_names)
    return _load_file(directory / path, remaining_depth)


@functools.cache
def _load_built_in(name: str) -> Vehicle:
    return _load_file(_BUILT_IN_DIRECTORY / f"{name}.toml", MAX_BASE_DEPTH)


def _load_file(path: Path, remaining_depth: int) -> Vehicle:
    data = read_toml(path)
    check_format_version(path, data.get("format_version"), FORMAT_VERSION)
    try:
        data = {"name": path.stem} | normalize_keys(data, [*SPECIFICATION_FIELDS, "base", "payload"], "key")
        base = None
        if "base" in data:
            if remaining_depth == 0:
                raise InputError(f"base is nested more than {MAX_BASE_DEPTH} files deep. Is it circular?")
            base = _load_by_name_or_path(data.pop("base"), path.parent, remaining_depth - 1)
        payload_tables: Any = data.pop("payload", [])
        vehicle = resolve_vehicle(data, base, path.parent)
        for table in payload_tables if isinstance(payload_tables, list) else [payload_tables]:
            payload = validate_schema(Payload, table, "payload key")
            vehicle = vehicle.with_payload(payload.mass, payload.height, payload.forward)
        return vehicle
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
