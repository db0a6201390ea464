"""The environment that `gym.make` returns."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from .base import BaseEnv
from .kernels import NEXT_STEP
from .outputs import Observations
from .registry import TaskLike


class ChassisEnv(BaseEnv, gymnasium.Env[Observations, Any]):
    """A single Gymnasium environment. Stepping it after the end of an episode raises `ResetNeeded`."""

    def __init__(self, task: TaskLike, **settings: Any) -> None:
        super().__init__(task, settings)
        self.observation_space, self.action_space = self.config.make_spaces()
        self._action_shape = (len(self.action_names),)
        self._outputs = self.engine.allocate_outputs()
        self._ended = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        self._outputs = self.engine.reset([seed], [options])
        super().reset(seed=None if seed is None else int(seed))
        observation, _, _, _, info = self._read_outputs()
        return observation, info

    def step(self, action: Any) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        if self._ended:
            raise ResetNeeded("The episode has ended. Call reset() before the next step().")
        self.engine.set_actions(action, self._action_shape)
        self.engine.step(NEXT_STEP, self._outputs)
        return self._read_outputs()

    def _read_outputs(self) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        reward, terminated, truncated, info_values = self._outputs.to_scalars()
        self._ended = terminated or truncated
        info = dict(zip(self.info_names, info_values, strict=True))
        if self.render_mode == "human":
            self.render_frames()
        return self._outputs.observations[0].copy(), reward, terminated, truncated, info

    def render(self) -> Any:
        return (self.render_frames() or [None])[0]

    def close(self) -> None:
        self.close_window()

    def signals(self) -> dict[str, Any]:
        """Return the model's and the task's signals by name, as scalars in SI units."""
        return _to_scalars(super().signals())

    def scenario(self) -> dict[str, Any]:
        """Return the values sampled for the current episode. They are for analysis, not for controllers."""
        return _to_scalars(super().scenario())


def _to_scalars(columns: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: column.item() for name, column in columns.items()}
