"""Data sheets: whole-vehicle values, the parameters derived from them, and estimates of all the others.

The estimates use dimensionless ratios, so they apply at any scale. They approximately reproduce the
built-in sedan.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...common.errors import InputError
from ...common.validation import Schema
from .chassis import GRAVITY
from .fields import make_field
from .parameters import VehicleParameters

REQUIRED_KEYS = ("mass", "wheelbase", "front_weight_share", "cg_height", "track")

# The vehicle parameters that each of `REQUIRED_KEYS` determines.
_DETERMINED_PARAMETERS = {
    "mass": ("sprung_mass",),
    "wheelbase": ("sprung_cg_to_front_axle", "sprung_cg_to_rear_axle"),
    "front_weight_share": ("sprung_cg_to_front_axle", "sprung_cg_to_rear_axle"),
    "cg_height": ("sprung_cg_above_roll_axis",),
    "track": ("front_track", "rear_track"),
}


class DataSheet(Schema):
    """The keys of a vehicle file that describe the whole vehicle. Each is converted to vehicle parameters."""

    mass: float = make_field(0.5, 70_000, "kg", "whole vehicle", None)
    wheelbase: float = make_field(0.04, 20, "m", "front axle to rear axle", None)
    front_weight_share: float = make_field(0.1, 0.9, "1", "fraction of the weight on the front axle", None)
    cg_height: float = make_field(0.005, 4, "m", "whole vehicle, above the ground", None)
    track: float = make_field(0.05, 5, "m", "track width of both axles", None)
    front_brake_share: float = make_field(0.01, 0.99, "1", "front axle's fraction of the brake torque", None)
    front_cornering_stiffness: float = make_field(1e-3, 1e8, "N/rad", "whole axle at static load", None)
    rear_cornering_stiffness: float = make_field(1e-3, 1e8, "N/rad", "whole axle at static load", None)
    front_peak_friction: float = make_field(0.05, 3, "1", "lateral friction coefficient at static load", None)
    rear_peak_friction: float = make_field(0.05, 3, "1", "lateral friction coefficient at static load", None)


class ImpliedParameters(NamedTuple):
    """The vehicle parameters that data-sheet values imply, by name."""

    derived: dict[str, float]  # determined by the data-sheet values
    estimated: dict[str, Any]


def compute_data_sheet(vehicle: VehicleParameters) -> dict[str, float]:
    """Return the values of `REQUIRED_KEYS` for `vehicle`."""
    return {
        "mass": vehicle.mass,
        "wheelbase": vehicle.wheelbase,
        "front_weight_share": vehicle.cg_to_rear_axle / vehicle.wheelbase,
        "cg_height": vehicle.cg_height,
        "track": (vehicle.front_track + vehicle.rear_track) / 2,
    }


def is_data_sheet(values: Mapping[str, float]) -> bool:
    """Return whether `values` is a data sheet. `track` alone may also be in a full parameter set."""
    return any(key in values for key in REQUIRED_KEYS if key != "track")


def check_conflicting_keys(values: Mapping[str, float]) -> None:
    """Reject a data-sheet key that is given together with a parameter that it determines."""
    for key, parameter_names in _DETERMINED_PARAMETERS.items():
        if key in values and (conflicts := [name for name in parameter_names if name in values]):
            raise InputError(f"{key} determines {conflicts[0]}, and both are given. Give one of them.")


def expand_track(values: Mapping[str, float]) -> dict[str, float]:
    """Return `front_track` and `rear_track` if `values` has `track`, and otherwise an empty dict."""
    return dict.fromkeys(_DETERMINED_PARAMETERS["track"], values["track"]) if "track" in values else {}


def rescale_parameters(values: Mapping[str, float], base: VehicleParameters) -> ImpliedParameters:
    """Return the parameters of `base` that change with the data-sheet keys in `values`.

    The inertias and the body's length and width are rescaled, and become estimates.
    """
    sheet_changes = {key: values[key] for key in REQUIRED_KEYS if key in values}
    if not sheet_changes:
        return ImpliedParameters({}, {})
    overrides = {name: value for name, value in values.items() if name in VehicleParameters.model_fields}
    unscaled = base.model_copy(update=overrides)
    old_sheet = compute_data_sheet(unscaled)
    new_sheet = old_sheet | sheet_changes
    derived = _derive_sprung_parameters(new_sheet, dict(unscaled)) | expand_track(values)
    ms, h = derived["sprung_mass"], derived["sprung_cg_above_roll_axis"]
    mass_ratio, wheelbase_ratio, track_ratio = (
        new_sheet[key] / old_sheet[key] for key in ("mass", "wheelbase", "track")
    )
    # In roll, about the sprung CG.
    gyration_radius_squared = (
        unscaled.roll_inertia / unscaled.sprung_mass - unscaled.sprung_cg_above_roll_axis**2
    )
    rescaled = {
        "yaw_inertia": unscaled.yaw_inertia * mass_ratio * wheelbase_ratio**2,
        "roll_inertia": ms * (gyration_radius_squared * track_ratio**2 + h**2),
        "length": unscaled.length + new_sheet["wheelbase"] - old_sheet["wheelbase"],
        "width": unscaled.width + new_sheet["track"] - old_sheet["track"],
    }
    estimated = {
        name: value for name, value in rescaled.items() if not math.isclose(value, getattr(unscaled, name))
    }
    return ImpliedParameters(derived, estimated)


def estimate_parameters(values: Mapping[str, float], reference: VehicleParameters) -> ImpliedParameters:
    """Return the parameters that the data sheet `values` lacks, with tires scaled from `reference`."""
    sheet = dict(values)
    if "front_track" in values and "rear_track" in values:
        sheet["track"] = (values["front_track"] + values["rear_track"]) / 2
    if missing_keys := [key for key in REQUIRED_KEYS if key not in sheet]:
        description = DataSheet.model_fields[missing_keys[0]].description
        raise InputError(
            f"{missing_keys[0]} ({description}) is missing. A data sheet needs {', '.join(REQUIRED_KEYS)}."
        )
    m, L, front_weight_fraction, cg_height, track = (sheet[key] for key in REQUIRED_KEYS)
    parameters = dict(values)  # a given value takes precedence, and later estimates depend on it
    set_default = parameters.setdefault

    Rw = set_default("wheel_radius", max(min(0.12 * L, 0.23 * track), 0.01))
    set_default("front_unsprung_mass", 0.05 * m)
    set_default("rear_unsprung_mass", 0.05 * m)
    set_default("unsprung_cg_height", min(Rw, cg_height))
    set_default("front_roll_center_height", 0.2 * cg_height)
    set_default("rear_roll_center_height", 0.2 * cg_height)
    derived = _derive_sprung_parameters(sheet, parameters)
    derived |= {name: values.get(name, track) for name in _DETERMINED_PARAMETERS["track"]}
    ms, h = derived["sprung_mass"], derived["sprung_cg_above_roll_axis"]
    set_default("yaw_inertia", m * max(L, track) ** 2 / 4)
    Ixx = set_default("roll_inertia", ms * ((0.37 * track) ** 2 + h**2))
    set_default("wheel_inertia", max(0.0063 * m * Rw**2, 1e-7))

    # A roll gradient of 5 deg/g, or stiffer if the roll frequency would be low for the wheelbase.
    roll_stiffness = max(ms * h * GRAVITY * (1 + 1 / math.radians(5)), Ixx * 24 * GRAVITY / L)
    front_stiffness_fraction = min(max(front_weight_fraction, 0.5), 0.65)
    kf = set_default("front_roll_stiffness", front_stiffness_fraction * roll_stiffness)
    kr = set_default("rear_roll_stiffness", (1 - front_stiffness_fraction) * roll_stiffness)
    axle_roll_damping = 0.35 * math.sqrt((kf + kr) * Ixx)
    set_default("front_roll_damping", axle_roll_damping)
    set_default("rear_roll_damping", axle_roll_damping)

    length = set_default("length", min(1.78 * L, L + 2.8))
    set_default("width", min(1.2 * track, track + 0.5))
    set_default("height", min(2.7 * cg_height, cg_height + 1.9))
    set_default("rear_overhang", max(length - L, 0.0) / 2)
    set_default("steering_ratio", 16)
    set_default("max_steer", 0.6)
    set_default("max_steer_rate", 0.5)
    set_default("steer_lag", 0.1)

    torque_per_g = m * GRAVITY * Rw  # total wheel torque for an acceleration of 1 g
    set_default("max_drive_torque", 0.4 * torque_per_g)
    set_default("max_engine_brake_torque", 0.075 * torque_per_g)
    set_default("front_drive_share", float(front_weight_fraction > 0.55))
    set_default("max_drive_power", min(40 * m * math.sqrt(L), 4e5))
    set_default("max_front_brake_torque", 0.7 * torque_per_g * (front_weight_fraction + 0.07))
    set_default("max_rear_brake_torque", 0.7 * torque_per_g * (0.93 - front_weight_fraction))

    # Each tire keeps the reference's Fz / FNOMIN, which keeps its understeer gradient at any weight split.
    axle_loads = m * GRAVITY * front_weight_fraction, m * GRAVITY * (1 - front_weight_fraction)
    tires = {
        axle: dict(tire) | {"FNOMIN": tire.FNOMIN * load / reference_load}
        for (axle, tire), load, reference_load in zip(
            reference.tire, axle_loads, reference.axle_load, strict=True
        )
    }
    estimated = {name: value for name, value in parameters.items() if name not in values}
    return ImpliedParameters(derived, estimated | {"tire": tires})


def _derive_sprung_parameters(sheet: Mapping[str, float], parameters: Mapping[str, Any]) -> dict[str, float]:
    """Return the sprung mass and its CG, by subtracting the unsprung masses in `parameters` from `sheet`."""
    m, L = sheet["mass"], sheet["wheelbase"]
    muf, mur = parameters["front_unsprung_mass"], parameters["rear_unsprung_mass"]
    hf, hr = parameters["front_roll_center_height"], parameters["rear_roll_center_height"]
    ms = m - muf - mur
    front_sprung_mass = m * sheet["front_weight_share"] - muf
    if not 0 < front_sprung_mass < ms:
        raise InputError(
            f"An unsprung mass exceeds the total mass on its axle: front_unsprung_mass={muf:g}, "
            f"rear_unsprung_mass={mur:g}, mass={m:g} kg, front_weight_share={sheet['front_weight_share']:g}."
        )
    b = L * front_sprung_mass / ms
    roll_axis_height = hf * b / L + hr * (L - b) / L
    h = (m * sheet["cg_height"] - (muf + mur) * parameters["unsprung_cg_height"]) / ms - roll_axis_height
    if h < 0:
        raise InputError(
            f"cg_height={sheet['cg_height']:g} m puts the sprung CG below the roll axis, which is "
            f"{roll_axis_height:.3g} m above the ground."
        )
    return {
        "sprung_mass": ms,
        "sprung_cg_to_front_axle": L - b,
        "sprung_cg_to_rear_axle": b,
        "sprung_cg_above_roll_axis": h,
    }
