"""The SB3 vector environment with a recipe's reward shaping and privileged observations."""

import time
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from ...envs.kernels import SAME_STEP
from ...envs.outputs import Flags, Observations
from ...envs.registry import TaskLike
from ...envs.sb3 import ChassisVecEnv
from ...envs.task import OBSERVATION_BOUND
from .asymmetric_critic import PrivilegedObserver
from .recipe import PpoRecipe, Recipe, evaluate_schedule

_EMPTY_INFO: dict[str, Any] = {}


class TrainingEnv(ChassisVecEnv):
    """Shapes the reward, staggers the episodes, and builds an `info` only at the end of an episode."""

    def __init__(self, task: TaskLike, settings: dict[str, Any], recipe: Recipe) -> None:
        super().__init__(task, recipe.n_envs, 1, settings | {"max_episode_steps": recipe.max_episode_steps})
        self.recipe = recipe
        self.total_step_time = 0.0  # total wall time in `step_wait`
        self._episode_returns = np.zeros(self.num_envs)
        self._episode_lengths = np.zeros(self.num_envs, np.int64)
        self.observation_mask = np.array(
            [name not in recipe.ignored_observations for name in self.observation_names]
        )
        self.set_progress(0.0)
        is_asymmetric = isinstance(recipe, PpoRecipe) and recipe.hindsight
        self.privileged_observer = PrivilegedObserver(self.engine) if is_asymmetric else None
        privileged_count = self.privileged_observer.channel_count if self.privileged_observer else 0
        self._privileged_observations = np.zeros((self.num_envs, privileged_count), np.float32)
        input_count = len(self.observation_mask) + privileged_count
        self.observation_space = Box(-OBSERVATION_BOUND, OBSERVATION_BOUND, (input_count,), np.float32)

    def set_progress(self, progress: float) -> None:
        """Set the reward weights for `progress` in [0, 1]. Their schedules end at 0.5."""
        # The weights have the layout of the outputs, so that shaping is one matrix product.
        weights = self.engine.allocate_outputs()
        weights.floats[...] = 0.0
        weights.reward[...] = 1.0
        for row, name in zip(weights.reward_terms, self.config.task.list_fields("terms"), strict=True):
            if name in self.recipe.term_weights:
                row[...] = evaluate_schedule(self.recipe.term_weights[name], 2 * progress) - 1
        self._reward_weights = self.recipe.reward_scale * weights.floats[:, 0]

    def reset(self) -> Observations:
        """Reset with staggered start times, so that each rollout samples every phase of a maneuver."""
        observations = super().reset()
        episode_length = min(self.config.max_steps, self.recipe.max_episode_steps or self.config.max_steps)
        start_steps = np.arange(self.num_envs) * episode_length // self.num_envs
        zero_actions = np.zeros_like(self.engine.actions)
        for step_index in range(episode_length):
            self.step(zero_actions)
            reset_mask = start_steps == step_index
            observations = self.engine.reset([], [None], reset_mask).observations
            self._episode_returns[reset_mask] = self._episode_lengths[reset_mask] = 0
        return self._build_network_inputs(observations)

    def _build_network_inputs(self, observations: Observations) -> Observations:
        if self.privileged_observer:
            self._privileged_observations = self.privileged_observer.compute_observations()
        return np.hstack([observations * self.observation_mask, self._privileged_observations])

    def step_wait(self) -> tuple[Observations, np.ndarray, Flags, list[dict[str, Any]]]:
        start_time = time.perf_counter()
        outputs = self.engine.allocate_outputs()
        self.engine.step(SAME_STEP, outputs)
        self._episode_returns += outputs.reward
        self._episode_lengths += 1
        dones, infos = outputs.ended, [_EMPTY_INFO] * self.num_envs
        for i in np.flatnonzero(dones).tolist():
            final_observation = self.engine.final_observations[i] * self.observation_mask
            infos[i] = {
                "terminal_observation": np.append(final_observation, self._privileged_observations[i]),
                # For a critic that observes the elapsed time, the time limit is terminal: do not bootstrap.
                "TimeLimit.truncated": bool(outputs.truncated[i]) and not self.privileged_observer,
                "is_success": bool(outputs.is_success[i]),
                "episode": {"r": self._episode_returns[i], "l": self._episode_lengths[i]},  # without shaping
            }
        self._episode_returns[dones] = self._episode_lengths[dones] = 0
        rewards = self._reward_weights @ outputs.floats
        observations = self._build_network_inputs(outputs.observations)
        self.total_step_time += time.perf_counter() - start_time
        return observations, rewards.astype(np.float32), dones, infos
