"""Trained policies: a multilayer perceptron in an `.npz` file, which needs neither torch nor pickle."""

import json
import zipfile
import zlib
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

import numpy as np

from ...common.errors import InputError
from ...common.validation import Schema, check_format_version, validate_schema
from ...dynamics.compiled import FloatArray
from ...envs.config import Config
from ..base import Actions, Agent

FORMAT_VERSION = 1
POLICY_FILE = "policy.npz"  # in a training run's directory
MAX_POLICY_BYTES = 200_000_000  # decompressed

Layer = tuple[FloatArray, FloatArray]  # weights, with one row per input, and biases


class PolicyInterface(Schema):
    """The meaning of a policy's inputs and outputs. It runs only on an environment that matches."""

    task: str
    step: float  # s
    observation_scales: dict[str, float]
    action_names: list[str]

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Return the interface of the environment with this configuration."""
        return cls(
            task=config.task.name,
            step=config.step,
            observation_scales={name: channel.scale for name, channel in config.channels.items()},
            action_names=list(config.action_slots),
        )

    def find_mismatch(self, config: Config) -> str | None:
        """Return a description of the first difference from the environment of `config`, or None."""
        env_interface = self.from_config(config)
        scales, env_scales = self.observation_scales, env_interface.observation_scales
        # A policy also runs on the subclasses of the task that it was trained on.
        if all(base.name != self.task for base in config.task.list_lineage()):
            return f"its task is {self.task}, and the environment's is {env_interface.task}"
        if mismatch := _find_difference(
            ("step", f"{self.step:g} s", f"{env_interface.step:g} s"),
            ("list of actions", ", ".join(self.action_names), ", ".join(env_interface.action_names)),
        ):
            return mismatch
        if missing := [name for name in scales if name not in env_scales]:
            return f"the policy has the channel {missing[0]!r}, which the environment lacks"
        if additional := [name for name in env_scales if name not in scales]:
            return f"the environment has the channel {additional[0]!r}, which the policy lacks"
        return _find_difference(
            *((f"scale of {name}", scale, env_scales[name]) for name, scale in scales.items()),
            ("order of observations", ", ".join(scales), ", ".join(env_scales)),
        )


def _find_difference(*comparisons: tuple[str, Any, Any]) -> str | None:
    """Describe the first (quantity, policy's value, environment's value) whose values differ, if any."""
    for quantity, value, env_value in comparisons:
        if value != env_value:
            return f"its {quantity} is {value}, and the environment's is {env_value}"
    return None


class PolicyHeader(Schema):
    """The metadata of a policy file."""

    format_version: int = FORMAT_VERSION
    interface: PolicyInterface
    activation: Literal["relu", "tanh"]
    squashed: bool  # the output is bounded by tanh (SAC) rather than by clipping (PPO)


def write_policy(file: BinaryIO, header: PolicyHeader, layers: list[Layer]) -> None:
    """Write a policy to `file` as a compressed `.npz` archive."""
    arrays: dict[str, Any] = {"header": header.model_dump_json()}
    for k, (weights, biases) in enumerate(layers):
        arrays |= {f"weights_{k}": weights, f"biases_{k}": biases}
    np.savez_compressed(file, **arrays)


def read_policy(path: Path) -> tuple[PolicyHeader, list[Layer]]:
    """Return the validated header and layers of a policy file. Nothing is unpickled."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            if arrays.zip and sum(entry.file_size for entry in arrays.zip.infolist()) > MAX_POLICY_BYTES:
                raise ValueError(f"its decompressed size exceeds {MAX_POLICY_BYTES / 1e6:g} MB")
            raw_header = dict(json.loads(str(arrays["header"])))
            check_format_version(path, raw_header.get("format_version"), FORMAT_VERSION)
            layers: list[Layer] = [
                (arrays[f"weights_{k}"].astype(np.float64), arrays[f"biases_{k}"].astype(np.float64))
                for k in range(len(arrays) // 2)
            ]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a chassis-gym policy: {error}.") from None
    header = validate_schema(PolicyHeader, raw_header, "key", source=path)
    _check_layers(path, header.interface, layers)
    return header, layers


def _check_layers(path: Path, interface: PolicyInterface, layers: list[Layer]) -> None:
    input_count, output_count = len(interface.observation_scales), len(interface.action_names)
    widths = [input_count, *(biases.size for _, biases in layers)]
    expected_shapes = [((fan_in, fan_out), (fan_out,)) for fan_in, fan_out in pairwise(widths)]
    shapes = [(weights.shape, biases.shape) for weights, biases in layers]
    if shapes != expected_shapes or widths[-1] != output_count:
        raise InputError(
            f"{path} is corrupt: its layers must map {input_count} observations to {output_count} actions; "
            f"got the (weights, biases) shapes {shapes}."
        )
    if not all(np.isfinite(array).all() for layer in layers for array in layer):
        raise InputError(f"{path} is corrupt: some of its weights or biases are not finite.")


class PolicyAgent(Agent):
    """An agent that returns a trained policy's deterministic action, regardless of `deterministic`."""

    def __init__(
        self, config: Config, header: PolicyHeader, layers: list[Layer], label: str = "The policy"
    ) -> None:
        super().__init__(config)
        if mismatch := header.interface.find_mismatch(config):
            raise InputError(f"{label} is incompatible with this environment: {mismatch}.")
        self.header, self.layers = header, layers

    def compute_actions(self, observations: FloatArray, actions: Actions, episode_start: Any) -> None:
        uses_relu, hidden_layer_count = self.header.activation == "relu", len(self.layers) - 1
        x = observations
        for k, (weights, biases) in enumerate(self.layers):
            x = x.dot(weights)
            x += biases
            if k < hidden_layer_count:
                x = np.maximum(x, 0.0, out=x) if uses_relu else np.tanh(x, out=x)
        actions[...] = np.tanh(x) if self.header.squashed else np.minimum(np.maximum(x, -1.0), 1.0)
