"""Validation of a maneuver's options, with the defaults from `configs/maneuvers.toml`."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...common.errors import InputError
from ...common.files import CONFIG_DIRECTORY, read_toml
from ...common.validation import validate_choice, validate_float


class NumericOption(NamedTuple):
    """The valid range of an option, in its SI unit."""

    low: float
    high: float
    unit: str
    description: str


NUMERIC_OPTIONS = {
    "speed": NumericOption(0.5, 100, "m/s", "Entry speed"),
    "duration": NumericOption(1.5, 3600, "s", "Duration of the run"),
    "steer": NumericOption(-30, 30, "rad", "Steering magnitude as a road-wheel angle"),
    "handwheel": NumericOption(-30, 30, "rad", "Steering magnitude as a handwheel angle"),
    "amplitude": NumericOption(0, 20, "", "Steering magnitude in multiples of the FMVSS 126 reference angle"),
    "ay": NumericOption(0.01, 30, "m/s²", "Steering magnitude as a steady-state lateral acceleration"),
    "rate": NumericOption(1e-3, 30, "rad/s", "Handwheel rate of the ramp"),
    "frequency": NumericOption(0.5, 10, "Hz", "Final frequency of the swept sine"),
    "radius": NumericOption(0.05, 1e5, "m", "Radius of the circle"),
    "pedal": NumericOption(0.001, 1, "1", "Fraction of the maximum brake or drive command"),
}
OPTIONS = (*NUMERIC_OPTIONS, "side", "file", "columns")
MAGNITUDE_OPTIONS = {"steer", "handwheel", "amplitude", "ay"}  # mutually exclusive


@functools.cache
def load_maneuver_defaults() -> dict[str, dict[str, Any]]:
    """Return the default options of each maneuver, by maneuver name."""
    document = read_toml(CONFIG_DIRECTORY / "maneuvers.toml")
    return {maneuver: defaults for maneuver, defaults in document.items() if isinstance(defaults, dict)}


def resolve_options(maneuver: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults of `maneuver` updated with `overrides`, validated and converted to SI."""
    defaults = load_maneuver_defaults()[maneuver]
    overrides = {
        validate_choice("option", name, OPTIONS): value
        for name, value in overrides.items()
        if value is not None
    }
    accepted = list(defaults)
    if MAGNITUDE_OPTIONS & defaults.keys():
        accepted += sorted(MAGNITUDE_OPTIONS - defaults.keys())
    if unsupported := sorted(overrides.keys() - accepted):
        raise InputError(
            f"{unsupported[0]} has no effect on the {maneuver} maneuver, "
            f"which accepts: {', '.join(accepted)}."
        )
    magnitudes = sorted(MAGNITUDE_OPTIONS & overrides.keys())
    if len(magnitudes) > 1:
        first, second = (f"{name}={overrides[name]!r}" for name in magnitudes[:2])
        raise InputError(f"{first} and {second} both set the steering magnitude. Give one of them.")

    replaced = MAGNITUDE_OPTIONS if magnitudes else set()
    options = {name: value for name, value in defaults.items() if value != "" and name not in replaced}
    options |= overrides
    validate_choice("side", options.get("side", "left"), ("left", "right"))
    for name, value in options.items():
        if option := NUMERIC_OPTIONS.get(name):
            options[name] = validate_float(name, value, option.low, option.high, option.unit)
    return options
