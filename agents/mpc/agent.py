"""The MPC agent: it keeps a plan per environment, and improves it by one SQP iteration per step."""

from typing import TYPE_CHECKING, Any

import daqp
import numpy as np

from ...common.errors import InputError
from ...dynamics.actuators import Controls, build_actuators
from ...dynamics.compiled import FloatArray, as_array
from ...dynamics.models import build_car
from ...envs.config import Config
from ..base import Actions, Agent
from .blocking import build_move_blocking
from .condensing import allocate_program, allocate_workspace, compile_kernels
from .problem import MpcProblem, PredictionParameters

if TYPE_CHECKING:
    import pandas as pd

_DAQP_HARD, _DAQP_SOFT = 0, 8  # constraint flags
_ITERATION_LIMIT = 500


class MpcAgent(Agent):
    """A model predictive controller. For a step in which the QP solver fails, the LQR acts instead.

    Attributes:

    - `fallbacks`: the total number of actions that came from the LQR.
    - `fallback_mask`: a flag per observation of the last `predict`, set where the action came from the LQR.
    """

    def __init__(self, config: Config, problem: MpcProblem, fallback_agent: Agent) -> None:
        super().__init__(config)
        if problem.moves > problem.horizon:
            raise InputError(f"moves={problem.moves} cannot exceed horizon={problem.horizon}.")
        car, tires = build_car(config.vehicle, problem.model)
        car.parameters.abs_slip = config.vehicle.abs_slip if config.settings.abs else 0.0
        car.prepare(tires)
        problem.assign(car=car).design(config)
        actuators = build_actuators(config.vehicle, config.step, config.task.actuator_profile)
        self.prediction_parameters = PredictionParameters().assign(
            tires=tires, actuators=actuators, action_index=config.build_action_indices(), dt=config.step
        )
        self.problem = problem
        self.fallback_agent = fallback_agent
        self.fallbacks = 0

        command_slots = [slots[0] for slots in config.action_slots.values()]
        lower_bounds = Controls().assign(steer=-1.0, drive=0.0 if problem.forward_only else -1.0, motors=-1.0)
        effort_weights = Controls().assign(
            steer=problem.steer_effort,
            drive=problem.drive_effort,
            brake=problem.brake_effort,
            motors=problem.drive_effort / 2,
        )
        self._filter_coefficients = as_array(actuators.filter_coefficient)[command_slots]
        self._lower_bounds = as_array(lower_bounds)[command_slots]
        self.blocking = build_move_blocking(
            horizon=problem.horizon,
            move_count=problem.moves,
            filter_coefficients=self._filter_coefficients,
            max_increments=as_array(actuators.max_increment)[command_slots],
            lower_bounds=self._lower_bounds,
            effort_weights=as_array(effort_weights)[command_slots],
            rate_weight=problem.jolt,
        )
        self._program = allocate_program(problem, self.blocking, len(command_slots))
        self._workspace = allocate_workspace(problem, len(command_slots))
        self._observation_type = config.task.layout["observation"].field_type
        self._position_channels = [list(config.all_channels).index(name) for name in self.action_names]
        self._allocate_state(0)

    def _allocate_state(self, env_count: int) -> None:
        self._problem_buffers = np.zeros((env_count, 1, self.problem.slot_count))
        # Actuator positions by environment, knot and action. Knot 0 has the measured positions.
        self._plans = np.zeros((env_count, self.problem.moves + 1, len(self.action_names)))
        self._solvers: dict[int, Any] = {}  # each keeps its last active set as a warm start
        self._has_plan = np.zeros(env_count, np.bool_)
        self.fallback_mask = np.zeros(env_count, np.bool_)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_solvers": {}}

    def compute_actions(self, observations: FloatArray, actions: Actions, episode_start: Any) -> None:
        if len(observations) != len(self._plans):
            self._allocate_state(len(observations))
        measurements = np.zeros((len(observations), self._observation_type.slot_count))
        measurements[:, self.config.observed_slots] = observations * self.scales
        positions = measurements[:, self._position_channels]
        cold_starts = self._find_cold_starts(positions, episode_start)
        self._has_plan[:] = True
        self._plans[:, 0] = np.maximum(positions, self._lower_bounds)

        build_program, run_line_search = compile_kernels(type(self.problem), self._observation_type)
        common_arguments = (as_array(self.prediction_parameters)[None], self.blocking, self._workspace)
        failed_indices = []
        for i, is_cold_start in enumerate(cold_starts.tolist()):
            if self.inactive_mask is not None and self.inactive_mask[i]:
                continue
            problem_buffer, plan = self._problem_buffers[i], self._plans[i]
            if is_cold_start:
                problem_buffer[:] = as_array(self.problem)
                plan[1:] = plan[0]
                self._solvers.pop(i, None)
            measurement = measurements[i : i + 1]
            build_program(problem_buffer, plan, *common_arguments, measurement, is_cold_start, self._program)
            if self._solve_program(i):
                run_line_search(problem_buffer, plan, *common_arguments)
            else:
                failed_indices.append(i)

        # Invert the actuator lag to get the command that produces the first step of the first ramp.
        current, first_knot = self._plans[:, 0], self._plans[:, 1]
        command_offsets = (first_knot - current) / (self.blocking.knots[1] * self._filter_coefficients)
        actions[...] = np.minimum(np.maximum(current + command_offsets, self._lower_bounds), 1.0)
        self.fallback_mask[:] = False
        if failed_indices:
            self.fallbacks += len(failed_indices)
            self._has_plan[failed_indices] = False
            self.fallback_mask[failed_indices] = True
            actions[failed_indices] = self.fallback_agent.predict(observations[failed_indices])[0]

    def _find_cold_starts(self, positions: FloatArray, episode_start: Any) -> Any:
        """Return a mask of the environments whose previous plan cannot serve as a warm start."""
        # Every episode starts with all actuators at zero, which detects it if `episode_start` is omitted.
        cold_starts = ~(self._has_plan & positions.any(axis=1))
        if episode_start is not None:
            if np.size(episode_start) not in (1, len(cold_starts)):
                raise InputError(
                    f"episode_start must be one flag, or one for each of the {len(cold_starts)} "
                    f"observations; got {np.size(episode_start)}."
                )
            cold_starts |= np.ravel(episode_start).astype(np.bool_)
        return cold_starts

    def _solve_program(self, env_index: int) -> bool:
        """Solve the current QP into the workspace's `solution`, and return whether DAQP succeeded."""
        solver = self._solvers.get(env_index)
        if solver is None:
            solver = self._solvers[env_index] = daqp.Model()
            hard_count = len(self.blocking.constraint_matrix)
            inverse_penalties = 1.0 / (as_array(self.problem.penalty_weights) ** 2 + 1e-9)
            soft_weights = np.tile(inverse_penalties, self.problem.horizon)
            flags = np.repeat(np.array([_DAQP_HARD, _DAQP_SOFT], np.intc), [hard_count, len(soft_weights)])
            if solver.setup(*self._program, flags)[0] < 0:
                return False
            solver.settings = {"iter_limit": _ITERATION_LIMIT}
            weights = np.concatenate([np.ones(hard_count), soft_weights])
            solver.soft_weights(weights, weights)  # for both bounds
        elif solver.update(*self._program) < 0:
            return False
        solution, _, status, _ = solver.solve()
        if status < 0 or not np.isfinite(solution).all():
            return False
        self._workspace.solution[:] = solution
        return True

    def prediction(self, index: int = 0) -> "pd.DataFrame":
        """Return the trajectory that the last `predict` planned for environment `index` of the batch.

        There is one row for the current time and one per step of the horizon. The columns are those of
        `simulate`, with `time` in s since the observation, and `planned_<action>` for each actuator's
        position as a fraction of its range.
        """
        import pandas as pd

        if not 0 <= index < len(self._plans) or not self._has_plan[index]:
            raise InputError(
                f"There is no plan for index={index}: predict has not been called for that environment, "
                "or its last solve failed."
            )
        problem = type(self.problem)(self._problem_buffers[index, 0].copy())
        trajectory = self.blocking.interpolation @ self._plans[index]
        rows = [problem.car.signals()]
        for positions in trajectory[1:]:
            problem.predict_step(self.prediction_parameters, positions)
            rows.append(problem.car.signals())
        table = pd.DataFrame(rows, dtype=float)
        table.insert(0, "time", self.prediction_parameters.dt * table.index)
        return table.join(pd.DataFrame(trajectory, columns=list(self.action_names)).add_prefix("planned_"))
