"""Asymmetric actor-critic: only the critic receives the randomized parameters and the elapsed time.

Without them, the advantage estimates are confounded. For example, a car that has lost speed is usually near
the end of its turn, where the reward rises, so the actor would learn to brake.
"""

import copy
from typing import Any

import numpy as np
import torch
from torch import nn

from ...dynamics.compiled import as_array
from ...envs.engine import Engine
from ...envs.outputs import Observations
from ...envs.scenario import Distribution


class PrivilegedObserver:
    """Computes the critic's extra inputs: each randomized parameter in [−1, 1], and the time in [−2, 2]."""

    def __init__(self, engine: Engine) -> None:
        distributions = Distribution.view_columns(engine.config.distributions)
        self.engine = engine
        self.randomized_indices = np.flatnonzero(distributions.high > distributions.low)
        self.midpoints = (distributions.high + distributions.low)[self.randomized_indices] / 2
        self.half_widths = (distributions.high - distributions.low)[self.randomized_indices] / 2
        self.channel_count = len(self.randomized_indices) + 1

    def compute_observations(self) -> Observations:
        """Return the privileged observation of each environment."""
        config = self.engine.config
        episodes = config.task.view_columns(self.engine.tasks)
        parameters = as_array(episodes.scenario)[:, self.randomized_indices]
        normalized_parameters = (parameters - self.midpoints) / self.half_widths
        normalized_time = 4 * episodes.steps / config.max_steps - 2
        return np.column_stack([normalized_parameters, normalized_time]).astype(np.float32)


class _ObservationMask(nn.Module):
    """Sets all inputs after the first `channel_count` to zero."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.channel_count = channel_count

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs * (torch.arange(inputs.shape[1]) < self.channel_count)


def mask_actor_inputs(model: Any, channel_count: int) -> None:
    """Restrict a PPO model's actor to its first `channel_count` inputs."""
    model.policy.share_features_extractor = False
    model.policy.pi_features_extractor = _ObservationMask(channel_count)


def remove_privileged_inputs(model: Any, observation_space: Any) -> Any:
    """Return a standard PPO model with the same actor, whose critic has its privileged inputs fixed at 0."""
    standard_model = copy.copy(model)
    standard_model.observation_space = observation_space
    standard_model._last_obs = None
    standard_model.policy = model.policy_class(
        observation_space, model.action_space, model.lr_schedule, use_sde=model.use_sde, **model.policy_kwargs
    )
    weights = model.policy.state_dict()
    for network in ("policy_net", "value_net"):
        first_layer = f"mlp_extractor.{network}.0.weight"
        weights[first_layer] = weights[first_layer][:, : observation_space.shape[0]]
    standard_model.policy.load_state_dict(weights)
    return standard_model
