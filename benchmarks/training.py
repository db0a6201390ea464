"""Frames per second of the PPO recipes, against SB3's defaults on `make_vec_env`. Both use one core."""

import time

import torch
from chassis_gym.agents.training.learner import Learner
from chassis_gym.agents.training.recipe import load_recipe
from chassis_gym.envs.registry import load_task
from rich.console import Console
from rich.table import Table
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from timing import ENV_IDS, compare_rates, pin_to_one_core


def measure_training(task: str) -> list[str]:
    learner = Learner(task, {}, load_recipe(load_task(task), "ppo", {"interval": 200_000}), seed=0)
    default_ppo = PPO("MlpPolicy", make_vec_env(ENV_IDS[task], n_envs=4, seed=0), device="cpu")
    environment_fractions = []

    def run_recipe() -> float:
        frames, environment_seconds, start_time = (
            learner.frames,
            learner.env.total_step_time,
            time.perf_counter(),
        )
        learner.learn_interval()
        environment_fractions.append(
            (learner.env.total_step_time - environment_seconds) / (time.perf_counter() - start_time)
        )
        return learner.frames - frames

    def run_default_ppo() -> float:
        return default_ppo.learn(default_ppo.n_steps * default_ppo.n_envs).num_timesteps

    return [*compare_rates(run_recipe, run_default_ppo, repeat_count=3), f"{environment_fractions[-1]:.0%}"]


def main() -> None:
    table = Table(
        "Task", "chassis-gym /s", "SB3 defaults /s", "Ratio", "Time in the environment", title="PPO"
    )
    torch.set_num_threads(1)
    with pin_to_one_core():
        for task in ENV_IDS:
            table.add_row(task, *measure_training(task))
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
