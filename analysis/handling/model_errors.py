"""The error of each simpler model relative to a reference model, over speed and lateral acceleration."""

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from ...common.units import KMH
from ...common.validation import validate_choice
from ...dynamics.compiled import FloatArray
from ...dynamics.models import BUILT_IN_MODELS, MODELS
from ...dynamics.vehicle import VehicleLike
from ...dynamics.vehicle.chassis import GRAVITY
from ..maneuvers.runner import ManeuverRunner
from ..maneuvers.steady_state import run_steady_circles
from ..model_variants import parse_model_variants

DEFAULT_REFERENCE_MODEL = BUILT_IN_MODELS[-1]  # they are listed in order of increasing detail

_SPEEDS = np.array([5, 10, 15, 20, 30, 40, 60, 80, 100, 120]) * KMH
_LATERAL_ACCELERATIONS = np.array([0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]) * GRAVITY
_DURATION = 3.0  # s
_CHANNELS = ("yaw_rate", "ay")


def model_errors(
    vehicle: VehicleLike, against: str = DEFAULT_REFERENCE_MODEL, **settings: Any
) -> pd.DataFrame:
    """Return the step-steer error of each simpler built-in model relative to a reference model.

    All models receive the same step steer at constant speed, on a grid of 5 to 120 km/h and 0.02 to 0.8 g.
    Grid points that the reference model cannot reach in steady state are omitted.

    - `vehicle`: a built-in vehicle's name, a vehicle file or a `Vehicle`.
    - `against`: the reference model, which is a built-in model with tires.
    - `settings`: road and payload settings, as in `run_maneuver`. `form` applies to the reference model only.

    The DataFrame has one row per `model`, `speed` (m/s) and steady-state `ay` (m/s²). `yaw_rate_error` and
    `ay_error` are the RMS difference over 3 s as a fraction of the reference's RMS value, and are infinite
    if the simpler model's run ends early.
    """
    tire_models = [name for name in BUILT_IN_MODELS if MODELS[name].has_tires]
    reference_runner = ManeuverRunner(
        vehicle, validate_choice("reference model", against, tire_models), settings=settings
    )
    speeds, accelerations = np.array(list(itertools.product(_SPEEDS, _LATERAL_ACCELERATIONS))).T
    circles = run_steady_circles(reference_runner, speeds, speeds**2 / accelerations)
    reachable = np.flatnonzero(circles["held"] & (circles["steer"] > 0))
    scenarios = [{"speed": speeds[k], "hold_speed": 1.0, "amplitude": circles["steer"][k]} for k in reachable]
    reference_runs = reference_runner.run_scenarios(scenarios, _DURATION, channels=_CHANNELS)

    simpler_specs = [
        *(name for name in BUILT_IN_MODELS if not MODELS[name].has_tires),
        f"{tire_models[0]}:linear",
        *tire_models[: tire_models.index(against)],
    ]
    # With the reference in the list, a setting that only it supports is omitted from the others.
    shared_settings = {name: value for name, value in settings.items() if name != "form"}
    variants = parse_model_variants([*simpler_specs, against], shared_settings)
    rows = []
    for spec in simpler_specs:
        runner = ManeuverRunner(vehicle, variants[spec].model, settings=variants[spec].settings)
        runs = runner.run_scenarios(scenarios, _DURATION, channels=_CHANNELS)
        for k, run, reference_run in zip(reachable, runs, reference_runs, strict=True):
            if reference_run.attrs["ended"] == "duration":
                rows.append(
                    (spec, speeds[k], accelerations[k], *_compute_relative_errors(run, reference_run))
                )
    return pd.DataFrame(rows, columns=["model", "speed", "ay", "yaw_rate_error", "ay_error"])


def _compute_relative_errors(run: pd.DataFrame, reference_run: pd.DataFrame) -> FloatArray:
    """Return the relative RMS error of each column after `time`."""
    actual, expected = run.to_numpy()[:, 1:], reference_run.to_numpy()[:, 1:]
    error_norms = np.linalg.norm(actual - expected, axis=0) if len(actual) == len(expected) else math.inf
    return error_norms / np.linalg.norm(expected, axis=0)
