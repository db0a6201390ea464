"""The compiled parts of one Gauss-Newton SQP iteration: building the condensed QP, and the line search.

The previous plan, shifted by one step, is the warm start. Finite differences give the Jacobians of the
residuals and soft constraints along its predicted trajectory. The states are eliminated (condensing), so the
QP is small. After the QP is solved, a line search on the nonlinear cost sets the step length.

`plan` has the actuator positions by knot and action, and z is its flattened view. Knot 0 is measured, and
the other entries of z are the decision variables. An output vector has the residuals of all steps, followed
by the soft constraints of all steps.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...dynamics.compiled import (
    FloatArray,
    Record,
    as_array,
    compile_kernel,
    copy_record,
    get_record,
    inline,
    jitable,
)
from .blocking import MoveBlocking
from .problem import MpcProblem, PredictionParameters

# A fraction of the actuator range, large enough to average over the nonsmooth points of tires and ABS.
_FINITE_DIFFERENCE_STEP = 0.02
_MAX_BACKTRACKING_STEPS = 4


class QuadraticProgram(NamedTuple):
    """Minimize x' H x / 2 + f' x subject to lower ≤ A x ≤ upper. The hard constraints come first in A."""

    H: FloatArray
    f: FloatArray
    A: FloatArray
    upper: FloatArray
    lower: FloatArray


class Workspace(NamedTuple):
    """Preallocated arrays, since compiled code cannot allocate."""

    checkpoints: FloatArray  # the problem record at the start of each ramp; the last row is for rollouts
    positions: FloatArray  # of the actuators, at one step
    outputs: FloatArray  # the output vector of one rollout
    jacobian: FloatArray  # [decision variable, output]
    solution: FloatArray  # of the QP


def allocate_program(problem: MpcProblem, blocking: MoveBlocking, action_count: int) -> QuadraticProgram:
    """Return a zeroed QP with the dimensions of `problem`."""
    variable_count = problem.moves * action_count
    row_count = len(blocking.constraint_matrix) + problem.horizon * problem.constraints.slot_count
    return QuadraticProgram(
        H=np.zeros((variable_count, variable_count)),
        f=np.zeros(variable_count),
        A=np.zeros((row_count, variable_count)),
        upper=np.zeros(row_count),
        lower=np.zeros(row_count),
    )


def allocate_workspace(problem: MpcProblem, action_count: int) -> Workspace:
    """Return a zeroed workspace with the dimensions of `problem`."""
    variable_count = problem.moves * action_count
    output_count = problem.horizon * (problem.residuals.slot_count + problem.constraints.slot_count)
    return Workspace(
        checkpoints=np.zeros((problem.moves + 1, problem.slot_count)),
        positions=np.zeros(action_count),
        outputs=np.zeros(output_count),
        jacobian=np.zeros((variable_count, output_count)),
        solution=np.zeros(variable_count),
    )


@jitable
def _roll_out(
    problem: MpcProblem,
    parameters: PredictionParameters,
    interpolation: FloatArray,
    plan: FloatArray,
    positions: FloatArray,
    steps: range,
    outputs: FloatArray,
) -> None:
    """Advance `problem` through `steps` of `plan`, and write those steps' entries of `outputs`."""
    residuals, constraints = as_array(problem.residuals), as_array(problem.constraints)
    for k in steps:
        for action in range(len(positions)):
            positions[action] = 0.0
            for knot in range(len(plan)):
                positions[action] += interpolation[k + 1, knot] * plan[knot, action]
        problem.predict_step(parameters, positions)
        for i in range(len(residuals)):
            outputs[k * len(residuals) + i] = residuals[i]
        for i in range(len(constraints)):
            outputs[problem.horizon * len(residuals) + k * len(constraints) + i] = constraints[i]


@jitable
def _compute_cost(problem: MpcProblem, z: FloatArray, cost_matrix: FloatArray, outputs: FloatArray) -> float:
    """Return the nonlinear cost of the plan `z`, whose rollout gave `outputs`."""
    residual_count = problem.horizon * len(as_array(problem.residuals))
    penalty_weights = as_array(problem.penalty_weights)
    cost = 0.0
    for i in range(residual_count):
        cost += outputs[i] ** 2
    for i in range(len(outputs) - residual_count):
        violation = max(abs(outputs[residual_count + i]) - 1.0, 0.0)
        cost += (penalty_weights[i % len(penalty_weights)] * violation) ** 2
    for i in range(len(z)):
        for j in range(len(z)):
            cost += z[i] * cost_matrix[i, j] * z[j]
    return cost


@inline
def _shift_warm_start(plan: FloatArray, shift: FloatArray) -> None:
    """Advance `plan` by one step in place. Each knot depends only on itself and later knots."""
    for knot in range(1, len(plan)):
        for action in range(plan.shape[1]):
            position = 0.0
            for source_knot in range(knot, len(plan)):
                position += shift[knot - 1, source_knot] * plan[source_knot, action]
            plan[knot, action] = position


@jitable
def _assemble_program(
    problem: MpcProblem,
    z: FloatArray,
    blocking: MoveBlocking,
    workspace: Workspace,
    program: QuadraticProgram,
) -> None:
    """Fill `program` from the workspace's `outputs` and `jacobian` at `z`. It overwrites `outputs`."""
    H, f, A, upper, lower = program
    jacobian, cost_matrix, hard_matrix = workspace.jacobian, blocking.cost_matrix, blocking.constraint_matrix
    variable_count, hard_count = len(f), len(hard_matrix)
    fixed_count = len(z) - variable_count  # the measured positions, which precede the decision variables
    residual_count = problem.horizon * len(as_array(problem.residuals))

    # The linearized outputs are intercepts + jacobian' x.
    intercepts = workspace.outputs
    for i in range(variable_count):
        for k in range(len(intercepts)):
            intercepts[k] -= jacobian[i, k] * z[fixed_count + i]

    for i in range(variable_count):
        for j in range(i + 1):
            entry = cost_matrix[fixed_count + i, fixed_count + j]
            for k in range(residual_count):
                entry += jacobian[i, k] * jacobian[j, k]
            H[i, j] = H[j, i] = entry
        regularization = problem.damping**2 + 1e-6  # keeps H positive definite if every weight is zero
        H[i, i] += regularization
        f[i] = -regularization * z[fixed_count + i]
        for j in range(fixed_count):
            f[i] += cost_matrix[fixed_count + i, j] * z[j]
        for k in range(residual_count):
            f[i] += jacobian[i, k] * intercepts[k]

    for row in range(hard_count):
        offset = 0.0
        for j in range(fixed_count):
            offset += hard_matrix[row, j] * z[j]
        lower[row], upper[row] = blocking.lower[row] - offset, blocking.upper[row] - offset
        for i in range(variable_count):
            A[row, i] = hard_matrix[row, fixed_count + i]

    for row in range(hard_count, len(A)):
        k = residual_count + row - hard_count
        lower[row], upper[row] = -1.0 - intercepts[k], 1.0 - intercepts[k]
        for i in range(variable_count):
            A[row, i] = jacobian[i, k]


@functools.cache
def compile_kernels(
    problem_type: type[MpcProblem], observation_type: type[Record]
) -> tuple[Callable[..., None], Callable[..., None]]:
    """Return the kernels `build_program` and `run_line_search`. Each `*_buffer` argument holds one record."""

    def build_program(
        problem_buffer: FloatArray,
        plan: FloatArray,
        parameter_buffer: FloatArray,
        blocking: MoveBlocking,
        workspace: Workspace,
        observation_buffer: FloatArray,
        is_cold_start: bool,
        program: QuadraticProgram,
    ) -> None:
        """Set the initial state from the observation, and fill `program` by linearizing about `plan`."""
        problem = get_record(problem_type, problem_buffer, 0)
        parameters = get_record(PredictionParameters, parameter_buffer, 0)
        observation = get_record(observation_type, observation_buffer, 0)
        checkpoints, positions, outputs, jacobian, _ = workspace
        trial = get_record(problem_type, checkpoints, len(checkpoints) - 1)
        knots, interpolation = blocking.knots, blocking.interpolation
        z = plan.reshape(plan.size)
        variables = z[len(positions) :]

        if not is_cold_start:
            problem.predict_step(parameters, plan[0])  # the one-step prediction, for the disturbance observer
            _shift_warm_start(plan, blocking.shift)
        problem.time = 0.0
        problem.set_actuator_positions(parameters, plan[0])
        problem.set_initial_state(observation, parameters, is_cold_start)

        # Nominal rollout, with a checkpoint at the start of each ramp.
        copy_record(problem, trial)
        for move in range(problem.moves):
            copy_record(trial, get_record(problem_type, checkpoints, move))
            steps = range(int(knots[move]), int(knots[move + 1]))
            _roll_out(trial, parameters, interpolation, plan, positions, steps, outputs)
        problem.nominal_cost = _compute_cost(problem, z, blocking.cost_matrix, outputs)

        # One perturbed rollout per variable. It starts at a checkpoint, since earlier steps are unaffected.
        for i in range(len(variables)):
            nominal_value, move, derivatives = variables[i], i // len(positions), jacobian[i]
            perturbation = -_FINITE_DIFFERENCE_STEP if nominal_value > 0.5 else _FINITE_DIFFERENCE_STEP
            variables[i] = nominal_value + perturbation
            for k in range(len(outputs)):
                derivatives[k] = outputs[k]
            copy_record(get_record(problem_type, checkpoints, move), trial)
            steps = range(int(knots[move]), problem.horizon)
            _roll_out(trial, parameters, interpolation, plan, positions, steps, derivatives)
            for k in range(len(outputs)):
                derivatives[k] = (derivatives[k] - outputs[k]) * (1.0 / perturbation)
            variables[i] = nominal_value

        _assemble_program(problem, z, blocking, workspace, program)

    def run_line_search(
        problem_buffer: FloatArray,
        plan: FloatArray,
        parameter_buffer: FloatArray,
        blocking: MoveBlocking,
        workspace: Workspace,
    ) -> None:
        """Move `plan` toward the QP solution by a backtracking line search. It overwrites `solution`.

        The optimum often lies at a nonsmooth point (wheel lift), which a full Gauss-Newton step overshoots.
        """
        problem = get_record(problem_type, problem_buffer, 0)
        parameters = get_record(PredictionParameters, parameter_buffer, 0)
        checkpoints, positions, outputs, _, direction = workspace
        trial = get_record(problem_type, checkpoints, len(checkpoints) - 1)
        steps = range(problem.horizon)
        z = plan.reshape(plan.size)
        variables = z[len(positions) :]
        for i in range(len(variables)):
            direction[i] -= variables[i]

        step_length, best_step_length, best_cost = 0.0, 0.0, problem.nominal_cost
        for iteration in range(_MAX_BACKTRACKING_STEPS + 1):
            next_step_length = 0.5**iteration
            for i in range(len(variables)):
                variables[i] += (next_step_length - step_length) * direction[i]
            step_length = next_step_length
            copy_record(problem, trial)
            _roll_out(trial, parameters, blocking.interpolation, plan, positions, steps, outputs)
            cost = _compute_cost(problem, z, blocking.cost_matrix, outputs)
            if cost < best_cost:
                best_step_length, best_cost = step_length, cost
            elif best_step_length > 0.0:
                break
        for i in range(len(variables)):
            variables[i] += (best_step_length - step_length) * direction[i]

    label = f"the {problem_type.__name__} controller"
    return (
        compile_kernel(build_program, label, problem_type, observation_type),
        compile_kernel(run_line_search, label, problem_type),
    )
