"""The output arrays of one reset or step of the engine."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import FloatArray
from ..dynamics.compiled import as_array, inline
from .task import Task

Observations: TypeAlias = NDArray[np.float32]
Flags: TypeAlias = NDArray[np.bool_]

# Rows of `Outputs.floats` and `Outputs.flags`. The rows from `_COST` and `_IS_SUCCESS` on are `info`.
_REWARD, _COST, _FIRST_REWARD_TERM = range(3)
_TERMINATED, _TRUNCATED, _IS_SUCCESS, _IS_FAILURE, _FIRST_FAILURE_CAUSE = range(5)


class Outputs:
    """Named outputs of a batch, with one entry for each environment.

    They are stored as two blocks, because each array argument adds to the cost of a compiled call.
    """

    __slots__ = ("flags", "floats", "observations")

    def __init__(self, observations: Observations, floats: FloatArray, flags: Flags) -> None:
        self.observations, self.floats, self.flags = observations, floats, flags

    @property
    def reward(self) -> FloatArray:
        return self.floats[_REWARD]

    @property
    def reward_terms(self) -> FloatArray:
        """The reward terms, with one row per field of the task's `terms`."""
        return self.floats[_FIRST_REWARD_TERM:]

    @property
    def terminated(self) -> Flags:
        return self.flags[_TERMINATED]

    @property
    def truncated(self) -> Flags:
        return self.flags[_TRUNCATED]

    @property
    def ended(self) -> Flags:
        return self.flags[_TERMINATED] | self.flags[_TRUNCATED]

    @property
    def is_success(self) -> Flags:
        return self.flags[_IS_SUCCESS]

    def get_info_blocks(self) -> tuple[FloatArray, Flags]:
        """Return views whose rows, taken together, are in the order of `list_info_names`."""
        return self.floats[_COST:], self.flags[_IS_SUCCESS:]

    def to_scalars(self) -> tuple[float, bool, bool, list[Any]]:
        """For a batch of one, return the reward, terminated, truncated and the `info` values."""
        floats, flags = self.floats.ravel().tolist(), self.flags.ravel().tolist()
        return floats[_REWARD], flags[_TERMINATED], flags[_TRUNCATED], floats[_COST:] + flags[_IS_SUCCESS:]


def count_output_rows(task: type[Task]) -> tuple[int, int]:
    """Return the row counts of `Outputs.floats` and `Outputs.flags`."""
    return (
        _FIRST_REWARD_TERM + len(task.list_fields("terms")),
        _FIRST_FAILURE_CAUSE + len(task.list_fields("failures")),
    )


def list_info_names(task: type[Task]) -> tuple[str, ...]:
    """Return the keys of `info`: the float values, then the flags."""
    reward_terms = (f"reward_{name}" for name in task.list_fields("terms"))
    return ("cost", *reward_terms, "is_success", "is_failure", *task.list_fields("failures"))


@inline
def write_outputs(task: Task, floats: FloatArray, flags: Flags, index: int) -> None:
    """Write the reward and the outcome of environment `index`."""
    terms, failures = as_array(task.terms), as_array(task.failures)
    floats[_REWARD, index], floats[_COST, index] = task.reward, task.cost
    for k in range(len(terms)):
        floats[_FIRST_REWARD_TERM + k, index] = terms[k]
    flags[_TERMINATED, index] = task.terminated != 0.0
    flags[_TRUNCATED, index] = task.ended != 0.0 and task.terminated == 0.0
    flags[_IS_SUCCESS, index], flags[_IS_FAILURE, index] = task.success != 0.0, task.failure != 0.0
    for k in range(len(failures)):
        flags[_FIRST_FAILURE_CAUSE + k, index] = failures[k] != 0.0
