"""Discrete LQR design for a plant with first-order actuator lags, and gain scheduling on speed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...common.validation import validate_float
from ...dynamics.compiled import FloatArray, clip, inline
from ...envs.config import Config
from ..base import CompiledAgent, Controller
from .riccati import discretize, solve_discrete_lqr


class LqrDesign(NamedTuple):
    """A discrete-time LQR design at one speed, in SI units.

    - `A`, `B`: the plant x[k + 1] = A x[k] + B u[k], sampled at the environment's step.
    - `Q`, `R`: the weights of the cost, which is the sum of x' Q x + u' R u.
    - `K`: the optimal gain, with u = −K x.
    - `states`: the names of the entries of x. The last ones are the actuator positions.
    - `inputs`: the names of the entries of u, which are the commands of those actuators.
    """

    A: FloatArray
    B: FloatArray
    Q: FloatArray
    R: FloatArray
    K: FloatArray
    states: list[str]
    inputs: list[str]


class LqrController(Controller):
    """A controller whose gains are scheduled on speed."""

    def design_at(self, config: Config, speed: float) -> LqrDesign:
        """Return the design at `speed`, m/s."""
        raise NotImplementedError


class LqrAgent(CompiledAgent):
    """The agent of an LQR controller. It also exposes the design matrices."""

    controller: LqrController

    def design_at(self, speed: float) -> LqrDesign:
        """Return the design at `speed`, m/s. `predict` interpolates between the gains of a speed grid."""
        return self.controller.design_at(self.config, validate_float("speed", speed, -150, 150, "m/s"))


def design_lqr(
    A: FloatArray,
    B: FloatArray,
    state_names: Sequence[str],
    actuator_lags: dict[str, float],
    weighted_outputs: FloatArray,
    command_scales: FloatArray,
    dt: float,
) -> LqrDesign:
    """Return the design for dx/dt = A x + B p, where the actuator positions p lag their commands.

    `actuator_lags` has the time constants by name, s. The weights follow Bryson's rule: each row of
    `weighted_outputs` maps x to an output divided by its maximum acceptable magnitude, and `command_scales`
    has that magnitude for each command.
    """
    state_count, input_count = B.shape
    bandwidths = np.diag(1 / np.maximum(list(actuator_lags.values()), 1e-4))
    augmented_A = np.block([[A, B], [np.zeros((input_count, state_count)), -bandwidths]])
    augmented_B = np.vstack([np.zeros((state_count, input_count)), bandwidths])
    discrete_A, discrete_B = discretize(augmented_A, augmented_B, dt)
    C = np.hstack([weighted_outputs, np.zeros((len(weighted_outputs), input_count))])
    Q = C.T @ C + np.diag([1e-9] * state_count + [0.0] * input_count)
    R = np.diag(1 / command_scales**2)

    # Solve with normalized actuator variables, since a mix of rad and N m is ill-conditioned.
    state_scales = np.append(np.ones(state_count), command_scales)
    scaled_K, _ = solve_discrete_lqr(
        discrete_A * state_scales / state_scales[:, None],
        discrete_B * command_scales / state_scales[:, None],
        Q * state_scales * state_scales[:, None],
        np.eye(input_count),
    )
    K = scaled_K * command_scales[:, None] / state_scales
    return LqrDesign(discrete_A, discrete_B, Q, R, K, [*state_names, *actuator_lags], list(actuator_lags))


@inline
def find_schedule_interval(speeds: FloatArray, speed: float) -> tuple[int, float]:
    """Return the index of the interval of `speeds` that holds `speed`, and the clipped fraction within it."""
    i = 0
    while i < len(speeds) - 2 and speeds[i + 1] < speed:
        i += 1
    return i, clip((speed - speeds[i]) / (speeds[i + 1] - speeds[i]), 0.0, 1.0)


@inline
def interpolate_gain(table: FloatArray, interval: tuple[int, float], column: int) -> float:
    """Return one column of `table`, which has a row per speed, interpolated linearly at `interval`."""
    index, fraction = interval
    return table[index, column] + fraction * (table[index + 1, column] - table[index, column])
