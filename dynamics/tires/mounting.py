"""Builds the four-wheel `Tires` record from a front and a rear `Tire`."""

import functools

import numpy as np

from ...common.validation import validate_choice
from ..compiled import as_array
from .coefficients import Tire, build_formula, estimate_combined_slip
from .forces import TIRE_MODELS, Tires


def mount_tires(front: Tire, rear: Tire, model: str = "magic_formula") -> Tires:
    """Return a new record of four tires that use the force `model`, one of `TIRE_MODELS`.

    The tires on the side opposite to `TYRESIDE` are mirrored. Missing combined-slip coefficients are
    estimated, and the forces are then limited to the friction ellipse.
    """
    tires = Tires(as_array(_build_tires(front, rear)).copy())
    return tires.assign(model=TIRE_MODELS.index(validate_choice("tire", model, TIRE_MODELS)))


@functools.lru_cache(64)
def _build_tires(front: Tire, rear: Tire) -> Tires:
    """Return a cached record, which the caller must not modify."""
    front_side, rear_side = (1 if tire.TYRESIDE == "LEFT" else -1 for tire in (front, rear))
    scaled_coefficients = [front.compute_scaled_coefficients(), rear.compute_scaled_coefficients()]
    completed_coefficients = [_complete_combined_slip(axle) for axle in scaled_coefficients]
    formula = build_formula(completed_coefficients, [front.is_6_1, rear.is_6_1])
    formula.is_bounded = completed_coefficients != scaled_coefficients
    return Tires().assign(side=np.array([front_side, -front_side, rear_side, -rear_side]), formula=formula)


def _complete_combined_slip(coefficients: dict[str, float]) -> dict[str, float]:
    """Return `coefficients` with an estimated weighting function for each axis that has none."""
    for axis in "XY":
        if not coefficients[f"RB{axis}1"] * coefficients[f"RC{axis}1"]:
            coefficients = coefficients | estimate_combined_slip(coefficients, axis)
    return coefficients
