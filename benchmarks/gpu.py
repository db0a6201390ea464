"""Measure the environments on a GPU, as a ratio to the CPU engine on all cores.

    python benchmarks/gpu.py [TASK:MODEL ...]

Actions are random and episodes reset automatically. It needs the `cuda` extra.
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import torch
from chassis_gym.envs.registry import BUILT_IN_TASKS, load_task

ENV_IDS = {load_task(env_id).name: env_id for env_id in BUILT_IN_TASKS}
CASES = ["parking:kinematic", "yaw:single_track", "rollover:eight_dof", "rollover:fourteen_dof"]
ENV_COUNTS = (4096, 65_536, 1_048_576)
CPU_ENV_COUNT = 16_384
WARMUP_STEPS = 300  # so that the episodes no longer end together
ACTION_COUNT = 16


def measure_seconds(function: Callable[[int], Any], duration: float = 0.5) -> float:
    """Return the mean time of `function(call_index)`, including its queued work."""
    torch.cuda.synchronize()
    call_count, start_time = 0, time.perf_counter()
    while time.perf_counter() - start_time < duration:
        for _ in range(50):
            function(call_count := call_count + 1)
        torch.cuda.synchronize()
    return (time.perf_counter() - start_time) / call_count


def measure_rate(case: str, env_count: int, device: str, **options: Any) -> float:
    """Return the environment steps per second."""
    task, model = case.split(":")
    envs: Any = gym.make_vec(ENV_IDS[task], env_count, device=device, model=model, **options)
    envs.reset(seed=0)
    actions = (2 * torch.rand(ACTION_COUNT, *envs.action_space.shape, device=device) - 1).unbind()
    for step in range(WARMUP_STEPS):
        envs.step(actions[step % ACTION_COUNT])
    return env_count / measure_seconds(lambda step: envs.step(actions[step % ACTION_COUNT]))


def main(cases: list[str]) -> None:
    thread_count = len(os.sched_getaffinity(0))
    print(f"{torch.cuda.get_device_name()}, {thread_count} CPU cores. Million steps/s, and ratio to the CPU.")
    for case in cases:
        cpu_rate = measure_rate(case, CPU_ENV_COUNT, "cpu", threads=thread_count)
        rates = {env_count: measure_rate(case, env_count, "cuda") for env_count in ENV_COUNTS}
        columns = [f"{count:,}: {rate / 1e6:.1f} ({rate / cpu_rate:.0f}x)" for count, rate in rates.items()]
        print(f"{case}  CPU: {cpu_rate / 1e6:.1f}", *columns, sep="  ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
