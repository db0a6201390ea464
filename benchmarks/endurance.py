"""Random and extreme actions across every task, model and tire, at the corners of the allowed settings.

    python benchmarks/endurance.py [STEPS]

It stops at the first non-finite state, observation or reward, and reports memory growth.
The default is 10⁸ steps.
"""

import itertools
import resource
import sys
import time
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from chassis_gym import InputError, load_vehicle
from chassis_gym.dynamics.compiled import as_array
from chassis_gym.dynamics.tires.forces import TIRE_MODELS
from chassis_gym.dynamics.vehicle.data_sheet import REQUIRED_KEYS
from chassis_gym.dynamics.vehicle.loader import resolve_vehicle
from chassis_gym.envs.registry import load_task
from chassis_gym.envs.scenario import Span
from timing import ENV_IDS

ENV_COUNT, STEPS_PER_BATCH = 128, 320
AGV, TRUCK = (
    resolve_vehicle(dict(zip(REQUIRED_KEYS, data_sheet, strict=True)), None)
    for data_sheet in [(60, 0.6, 0.5, 0.15, 0.45), (12_000, 4.8, 0.4, 1.3, 2.0)]
)
VEHICLES = ["sedan", "van", "ev", AGV, TRUCK]


def sample_corner_settings(task: str, model: str, rng: np.random.Generator) -> dict[str, Any]:
    """Leave each randomized setting at its default, or set it to its whole range or to one of its limits."""
    settings: dict[str, Any] = {"model": model, "vehicle": VEHICLES[rng.integers(len(VEHICLES))]}
    settings |= {"tire": str(rng.choice(TIRE_MODELS)), "abs": bool(rng.integers(2))}
    settings |= {slope: float(rng.choice([-0.5, 0, 0, 0.5])) for slope in ("grade", "bank")}
    scenario_fields = load_task(task).layout["scenario"].field_type.layout
    for name, field in scenario_fields.items():
        span = field.metadata[0]
        if isinstance(span, Span) and span.high < 3600 and rng.random() < 0.6:
            settings[name] = [(span.low, span.high), span.low, span.high][rng.integers(3)]
    if "roof_load" in scenario_fields:
        mass = load_vehicle(settings["vehicle"]).mass
        settings["roof_load"] = min(rng.choice([0, 0.1, 0.5, 1]) * mass, 5000)
    while True:  # drop the settings that this model or vehicle rejects
        try:
            gym.make_vec(ENV_IDS[task], 1, **settings)
            return settings
        except InputError as error:
            name = next(name for name in list(settings)[2:] if name in str(error))
            settings = {key: value for key, value in settings.items() if key != name}
            settings |= {"roof_load": 0} if name == "roof_load" else {}


def generate_actions(shape: tuple[int, ...], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield piecewise-constant actions. Half of the environments get values far outside [−1, 1]."""
    actions, hold_steps = np.zeros(shape), rng.choice([1, 3, 15, 100], shape[0])
    gains = rng.choice([1, 1, 1e3, np.inf], (shape[0], 1))
    for step in itertools.count():
        is_resampled = step % hold_steps == 0
        actions[is_resampled] = (rng.uniform(-1, 1, shape) * gains)[is_resampled]
        yield actions


def is_state_finite(envs: Any) -> bool:
    """Check the models and the unclipped observations; clipping would hide a NaN or an infinity."""
    engine = envs.unwrapped.engine
    observations = as_array(engine.config.task.view_columns(engine.tasks).observation)
    return bool(np.isfinite(engine.cars.sum() + observations.sum()))


def main(total_steps: float) -> None:
    pairs = [(task, model) for task in ENV_IDS for model in load_task(task).models]
    rng, peak_megabytes = np.random.default_rng(0), []
    step_counts, seconds = dict.fromkeys(pairs, 0), dict.fromkeys(pairs, 0.0)
    while sum(step_counts.values()) < total_steps:
        task, model = pair = min(pairs, key=seconds.__getitem__)  # each pair gets the same time
        settings = sample_corner_settings(task, model, rng)
        envs = gym.make_vec(ENV_IDS[task], ENV_COUNT, **settings)
        envs.reset(seed=int(rng.integers(2**40)))
        start_time = time.perf_counter()
        for actions in itertools.islice(generate_actions(envs.action_space.shape, rng), STEPS_PER_BATCH):
            rewards = envs.step(actions)[1]
            if not (np.isfinite(rewards).all() and is_state_finite(envs)):
                mass = load_vehicle(settings["vehicle"]).mass
                sys.exit(f"Non-finite value on {task} with {settings | {'vehicle': f'{mass:g} kg'}}")
        seconds[pair] += time.perf_counter() - start_time
        step_counts[pair] += ENV_COUNT * STEPS_PER_BATCH
        peak_megabytes.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    for (task, model), step_count in step_counts.items():
        print(f"{task} on {model}: {step_count:,} steps")
    early_peak = peak_megabytes[len(peak_megabytes) // 10]
    print(
        f"{len(peak_megabytes):,} corners. Peak memory: {early_peak:.0f} MB after a tenth of the run, "
        f"{peak_megabytes[-1]:.0f} MB at the end"
    )


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1e8)
