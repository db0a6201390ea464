"""Timing chassis-gym against a peer. Their runs alternate, and a ratio is the median over the repeats."""

import contextlib
import os
import statistics
import time
from collections.abc import Callable, Iterator

from chassis_gym.envs.registry import BUILT_IN_TASKS, load_task

Workload = Callable[[], float]  # runs once and returns the amount of work done, such as a step count
ENV_IDS = {load_task(env_id).name: env_id for env_id in BUILT_IN_TASKS}  # by task name


@contextlib.contextmanager
def pin_to_one_core() -> Iterator[None]:
    """Set the CPU affinity, which threads started inside inherit, such as envpool's. Linux only."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def measure_rate(workload: Workload) -> float:
    start_time = time.perf_counter()
    return workload() / (time.perf_counter() - start_time)


def compare_rates(workload: Workload, peer_workload: Workload, repeat_count: int = 5) -> list[str]:
    """Return the formatted rate, the peer's rate and their ratio, after one warm-up run of each."""
    workload(), peer_workload()
    rates = [(measure_rate(workload), measure_rate(peer_workload)) for _ in range(repeat_count)]
    medians = (f"{statistics.median(column):,.0f}" for column in zip(*rates, strict=True))
    return [*medians, f"{statistics.median(rate / peer_rate for rate, peer_rate in rates):.2f}"]
