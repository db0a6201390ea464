"""The yaw and roll modes of the linearized vehicle as functions of speed."""

import itertools

import numpy as np
import pandas as pd

from ...dynamics.compiled import FloatArray
from ...dynamics.linearization import compute_linear_model
from ...dynamics.vehicle import Vehicle

_MODE_STATES = {"yaw": ("vy", "yaw_rate"), "roll": ("roll", "roll_rate")}


def compute_modes(
    vehicle: Vehicle, model: str, speed: float, form: str | None = None
) -> list[dict[str, object]]:
    """Return a row for the yaw mode and, if the model has one, the roll mode. Each mode is a pair of poles.

    `real` and `imaginary` are those of the slower pole and `other_real` that of the faster, 1/s. A pair of
    stable real poles has a damping ratio above 1. For real poles of opposite signs, the natural frequency,
    Hz, and the damping ratio are NaN.
    """
    plant = compute_linear_model(vehicle, model, speed, form)
    poles, eigenvectors = np.linalg.eig(plant.A)
    participation = np.abs(eigenvectors * np.linalg.inv(eigenvectors).T)  # by state, then by pole
    participation /= participation.sum(axis=0)
    # Indices of the pairs of conjugate or real poles.
    pairs = [
        [i, j]
        for i, j in itertools.combinations(range(len(poles)), 2)
        if abs(complex(poles[i] + poles[j]).imag) < 1e-9
    ]
    rows = []
    for mode, states in _MODE_STATES.items():
        if states[0] not in plant.states:
            continue
        # A mode is the remaining pair in which its states have the largest participation factors.
        mode_participation = participation[[plant.states.index(state) for state in states]].sum(axis=0)
        selected_pair = pairs[int(np.argmax([mode_participation[pair].sum() for pair in pairs]))]
        pairs = [pair for pair in pairs if set(pair).isdisjoint(selected_pair)]
        mode_poles = poles[selected_pair]
        pole_product = mode_poles.prod().real
        angular_frequency = np.sqrt(pole_product) if pole_product > 0 else np.nan
        slow_pole, fast_pole = sorted(mode_poles, key=lambda pole: (-pole.real, -pole.imag))
        rows.append(
            {
                "speed": speed,
                "mode": mode,
                "real": slow_pole.real,
                "imaginary": slow_pole.imag,
                "other_real": fast_pole.real,
                "natural_frequency": angular_frequency / (2 * np.pi),
                "damping_ratio": -mode_poles.sum().real / (2 * angular_frequency),
            }
        )
    return rows


def compute_mode_table(
    vehicle: Vehicle, model: str, speeds: FloatArray, form: str | None = None
) -> pd.DataFrame:
    """Return the rows of `compute_modes` for all `speeds`, m/s."""
    return pd.DataFrame(
        [row for speed in speeds.tolist() for row in compute_modes(vehicle, model, speed, form)]
    )
