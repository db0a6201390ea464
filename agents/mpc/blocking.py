"""Move blocking: the part of the quadratic program that depends only on the actuators.

The decision variables are the actuator positions at a few knots, whose spacing grows geometrically.
Positions are interpolated linearly between knots. For a first-order lag with the filter coefficient α per
step, the command that produces this ramp is

    command[k] = position[k] + (position[k + 1] − position[k]) / α

The matrices act on z = [current positions, positions at knot 1, positions at knot 2, ...].
"""

from typing import NamedTuple

import numpy as np

from ...dynamics.compiled import FloatArray


class MoveBlocking(NamedTuple):
    """The constant matrices of a move-blocking parameterization."""

    knots: FloatArray  # step indices; the first is 0
    interpolation: FloatArray  # [step, knot]: weight of the knot in the position at that step
    shift: FloatArray  # [knot − 1, other knot]: weight of the other knot in that knot, one step later
    cost_matrix: FloatArray  # z' cost_matrix z is the sum of the effort and command-rate costs
    constraint_matrix: FloatArray  # lower ≤ constraint_matrix z ≤ upper: command range and actuator rate
    lower: FloatArray
    upper: FloatArray


def build_move_blocking(
    horizon: int,
    move_count: int,
    filter_coefficients: FloatArray,
    max_increments: FloatArray,
    lower_bounds: FloatArray,
    effort_weights: FloatArray,
    rate_weight: float,
) -> MoveBlocking:
    """Return the matrices for `move_count` ramps in `horizon` steps. Each array has one entry per action."""
    action_count = len(filter_coefficients)
    offsets = np.geomspace(1, horizon - move_count + 1, move_count) if move_count > 1 else [horizon]
    knots = np.append(0, np.rint(offsets) + np.arange(move_count))

    def compute_knot_weights(steps: FloatArray) -> FloatArray:
        return np.array([np.interp(steps, knots, basis) for basis in np.eye(move_count + 1)]).T.copy()

    interpolation = compute_knot_weights(np.arange(horizon + 1.0))
    increments, identity = np.diff(interpolation, axis=0), np.eye(action_count)
    command_offsets = np.kron(increments, identity / filter_coefficients)  # command − position
    commands = np.kron(interpolation[:-1], identity) + command_offsets
    efforts = np.tile(effort_weights, horizon)[:, None] * commands

    # Within a ramp the rate is constant and the command peaks at the last step, so only that is constrained.
    last_steps = knots[1:].astype(int) - 1
    commands_by_step = commands.reshape(horizon, action_count, -1)
    last_commands = commands_by_step[last_steps].reshape(move_count * action_count, -1)
    return MoveBlocking(
        knots=knots,
        interpolation=interpolation,
        shift=compute_knot_weights(knots[1:] + 1),
        cost_matrix=efforts.T @ efforts + rate_weight**2 * command_offsets.T @ command_offsets,
        constraint_matrix=np.vstack([last_commands, np.kron(increments[last_steps], identity)]),
        lower=np.concatenate([np.tile(lower_bounds, move_count), np.tile(-max_increments, move_count)]),
        upper=np.concatenate([np.ones(len(last_commands)), np.tile(max_increments, move_count)]),
    )
