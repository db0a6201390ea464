"""Speed and memory of the environments, against peers that are timed in the same run.

Everything runs on one core, except the multithreaded rows. Actions are random and resets are included.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from typing import Any

import chassis_gym as cg
import envpool
import gymnasium as gym
import numpy as np
import pandas as pd
from rich.console import Console
from rich.table import Table
from scipy.integrate import odeint
from timing import ENV_IDS, Workload, compare_rates, pin_to_one_core
from vehiclemodels.init_mb import init_mb
from vehiclemodels.parameters_vehicle3 import parameters_vehicle3
from vehiclemodels.vehicle_dynamics_mb import vehicle_dynamics_mb

STEP_COUNT = 600  # the longest episode, so that each repeat covers every phase of an episode


def sample_actions(space: Any, *shape: int) -> list[np.ndarray]:
    # A prime count, so that no two episodes of an environment get the same actions.
    values = np.random.default_rng(0).uniform(space.low, space.high, (127, *shape, *space.shape))
    return list(values.astype(space.dtype))


def make_batch_workload(envs: Any, space: Any, env_count: int, steps: int) -> Workload:
    actions, step_indices = sample_actions(space, env_count), iter(range(sys.maxsize))
    envs.reset()

    def run_workload() -> float:
        for _ in range(steps):
            envs.step(actions[next(step_indices) % len(actions)])
        return steps * env_count

    return run_workload


def make_vector_workload(task: str, env_count: int, threads: int = 1, **settings: Any) -> Workload:
    envs = gym.make_vec(ENV_IDS[task], env_count, threads=threads, **settings)
    return make_batch_workload(
        envs, envs.single_action_space, env_count, STEP_COUNT * (8 if env_count < 100 else 1)
    )


def make_envpool_workload(name: str, env_count: int) -> Workload:
    envs = envpool.make_gymnasium(name, num_envs=env_count, num_threads=1)
    return make_batch_workload(envs, envs.action_space, env_count, 100 if env_count > 100 else 3000)


def make_single_workload(env_id: str) -> Workload:
    env = gym.make(env_id)
    actions = sample_actions(env.action_space)
    env.reset(seed=0)

    def run_workload() -> float:
        for step in range(30_000):
            _, _, terminated, truncated, _ = env.step(actions[step % len(actions)])
            if terminated or truncated:
                env.reset()
        return 30_000

    return run_workload


def make_render_workload(env_id: str) -> Workload:
    """Render one episode under LQR."""
    env = gym.make(env_id, render_mode="rgb_array")
    agent = cg.make_agent("lqr", env)

    def run_workload() -> float:
        (observation, _), frames, ended = env.reset(seed=0), 0, False
        while not ended:
            observation, _, terminated, truncated, _ = env.step(agent.predict(observation)[0])
            env.render()
            frames, ended = frames + 1, terminated or truncated
        return frames

    return run_workload


def make_pendulum_render_workload() -> Workload:
    env = gym.make("Pendulum-v1", render_mode="rgb_array")
    env.reset(seed=0)
    env.step(env.action_space.sample())
    return lambda: sum(env.render() is not None for _ in range(100))


def make_simulation_workloads(model: str) -> tuple[Workload, Workload]:
    """Simulate 10 s of the van in a slalom at 20 m/s, from steering sampled at 100 Hz."""
    times = np.linspace(0, 10, 1001)
    steer = pd.Series(0.02 * np.sin(np.pi * times), times)
    steer_rate, van = np.gradient(steer, times), parameters_vehicle3()
    # These terms are discontinuous in the sign of camber, which would slow odeint needlessly.
    van.tire.p_hy1 = van.tire.p_vy1 = 0.0

    def run_simulate() -> float:
        return sum(
            cg.simulate("van", model, speed=20, duration=10, steer=steer).time.iloc[-1] for _ in range(30)
        )

    def run_multibody() -> float:
        def compute_derivative(state: np.ndarray, t: float) -> list[float]:
            return vehicle_dynamics_mb(state.tolist(), [float(np.interp(t, times, steer_rate)), 0.0], van)

        odeint(compute_derivative, init_mb([0, 0, 0, 20, 0, 0, 0], van), times)
        return 10

    return run_simulate, run_multibody


def measure_bytes_per_environment(task: str, env_count: int) -> float:
    tracemalloc.start()
    envs = gym.make_vec(ENV_IDS[task], env_count)
    envs.reset(seed=0)
    envs.step(np.zeros(envs.action_space.shape, np.float32))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / env_count


def measure_startup_seconds(env_id: str, cache_directory: str) -> float:
    code = f"import chassis_gym, gymnasium as g; e = g.make({env_id!r}); e.reset()"
    code += "; e.step(e.action_space.sample())"
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"NUMBA_CACHE_DIR": cache_directory},
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - start


def main() -> None:
    speed_table = Table("chassis-gym", "Peer", "chassis-gym /s", "Peer /s", "Ratio", title="Steps per second")
    with pin_to_one_core():
        for task, peer in [
            ("parking", "parking-v0"),
            ("yaw", "lane-keeping-v0"),
            ("rollover", "lane-keeping-v0"),
        ]:
            speed_table.add_row(
                f"{task}, 1024",
                f"envpool {peer}",
                *compare_rates(make_vector_workload(task, 1024), make_envpool_workload(peer, 1024)),
            )
        for task in ENV_IDS:
            speed_table.add_row(
                f"{task}, 16",
                "envpool parking-v0",
                *compare_rates(make_vector_workload(task, 16), make_envpool_workload("parking-v0", 16)),
            )
        for task, env_id in ENV_IDS.items():
            speed_table.add_row(
                f"{task}, gym.make",
                "Pendulum-v1",
                *compare_rates(make_single_workload(env_id), make_single_workload("Pendulum-v1")),
            )
        for task, env_id in ENV_IDS.items():
            speed_table.add_row(
                f"{task}, frames",
                "Pendulum-v1",
                *compare_rates(make_render_workload(env_id), make_pendulum_render_workload()),
            )
        for model in ("eight_dof", "fourteen_dof"):
            speed_table.add_row(
                f"simulate {model}, in s",
                "CommonRoad multibody",
                *compare_rates(*make_simulation_workloads(model)),
            )
        for task in ("yaw", "rollover"):
            steps, peer = (
                make_vector_workload(task, 1024, model="fourteen_dof"),
                make_simulation_workloads("fourteen_dof")[1],
            )
            seconds = compare_rates(lambda steps=steps: 0.02 * steps(), peer)
            speed_table.add_row(f"{task}, 1024, fourteen_dof, in s", "CommonRoad multibody", *seconds)
    for task in ENV_IDS:
        speed_table.add_row(
            f"{task}, 4096, 2 threads",
            "1 thread",
            *compare_rates(make_vector_workload(task, 4096, 2), make_vector_workload(task, 4096)),
        )
    console = Console(width=110)
    console.print(speed_table)

    cost_table = Table(
        "Task", "Bytes per env, 1,024 envs", "Bytes per env, 65,536 envs", "Cold start, s", "Warm start, s"
    )
    for task, env_id in ENV_IDS.items():
        with tempfile.TemporaryDirectory() as cache_directory:
            starts = [f"{measure_startup_seconds(env_id, cache_directory):.2f}" for _ in range(2)]
        cost_table.add_row(
            task,
            *(f"{measure_bytes_per_environment(task, env_count):,.0f}" for env_count in (1024, 65_536)),
            *starts,
        )
    console.print(cost_table)


if __name__ == "__main__":
    main()
