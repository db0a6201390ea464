"""Extracting the policy network from an SB3 model."""

from typing import Any

from stable_baselines3 import PPO, SAC
from torch import nn

from ...common.errors import InputError
from ...envs.config import Config
from ..policies.policy import Layer, PolicyHeader, PolicyInterface

ACTIVATIONS: dict[Any, type[nn.Module]] = {"relu": nn.ReLU, "tanh": nn.Tanh}


def extract_policy(model: Any, config: Config) -> tuple[PolicyHeader, list[Layer]]:
    """Return the header and layers of the deterministic actor of a PPO or SAC model with an `MlpPolicy`."""
    policy: Any = model.policy
    if isinstance(model, PPO):
        modules = [*policy.mlp_extractor.policy_net, policy.action_net]
    elif isinstance(model, SAC):
        modules = [*policy.actor.latent_pi, policy.actor.mu]
    else:
        raise InputError(f"model must be a PPO or SAC model; got {type(model).__name__}.")
    activation = next(
        (name for name, module_type in ACTIVATIONS.items() if policy.activation_fn is module_type), None
    )
    layers = [
        (module.weight.detach().cpu().numpy().T.copy(), module.bias.detach().cpu().numpy().copy())
        for module in modules
        if isinstance(module, nn.Linear)
    ]
    if activation is None or len(layers) != len(modules) // 2 + 1:
        module_names = ", ".join(type(module).__name__ for module in modules)
        raise InputError(f"The actor must alternate Linear layers with ReLU or Tanh; got {module_names}.")
    interface = PolicyInterface.from_config(config)
    return PolicyHeader(interface=interface, activation=activation, squashed=policy.squash_output), layers
