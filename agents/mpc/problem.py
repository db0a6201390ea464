"""The interface of an MPC problem: its prediction model, residuals and soft constraints."""

from typing import Annotated, Any, ClassVar

from ...dynamics.actuators import Actuators, Controls
from ...dynamics.compiled import Array, FloatArray, Record, as_array, inline, sqrt
from ...dynamics.integrator import COARSE_STEP_RATIO, advance
from ...dynamics.models.car import Inputs
from ...dynamics.tires.forces import Tires
from ..settings import IntegerSetting, Tunable, Tuned

MAX_MOVES = 10
MAX_HORIZON = 200


class PredictionParameters(Record):
    """The constants of the prediction model, common to all environments of a batch."""

    tires: Tires
    actuators: Actuators
    action_index: Annotated[FloatArray, Array(Controls.slot_count)]  # −1 for a control without an action
    dt: float  # s


@inline
def compute_huber_residual(error: float, threshold: float) -> float:
    """Return a residual whose square is quadratic in `error` below `threshold`, and |error| above it."""
    return error / sqrt(sqrt(error**2 + threshold**2))


class MpcProblem(Tunable):
    """A prediction model and its objective. The MPC minimizes the sum, over the steps of the horizon, of

    residuals² + (penalty_weights max(|constraints| − 1, 0))²
    + (effort command)² + (jolt (command − position))²
    """

    model: ClassVar[str]
    forward_only: ClassVar[bool] = False  # whether the drive command is limited to >= 0

    car: Any  # a record of `model`
    residuals: Any  # a record of weighted tracking errors
    constraints: Any  # a record of soft constraints, normalized so that [−1, 1] is feasible
    penalty_weights: Any  # the same record type, with the weight of each violation

    horizon: Annotated[int, IntegerSetting(MAX_HORIZON, "Prediction horizon, steps")]
    moves: Annotated[int, IntegerSetting(MAX_MOVES, "Move blocking: ramps per actuator in the horizon")]
    steer_effort: Annotated[float, Tuned(0.03, 1, "Weight of the steer command")]
    drive_effort: Annotated[float, Tuned(0.03, 1, "Weight of the drive command")]
    brake_effort: Annotated[float, Tuned(0.1, 3, "Weight of a brake command")]
    jolt: Annotated[float, Tuned(0.4, 3, "Command-rate weight, on the command minus the actuator position")]
    damping: Annotated[
        float, Tuned(0.2, 4, "Levenberg-Marquardt damping: weight of the change from the warm start")
    ]

    nominal_cost: float  # of the warm start
    time: float  # s since the observation
    actuator_positions: Controls
    inputs: Inputs

    def set_initial_state(
        self, observation: Any, parameters: PredictionParameters, is_cold_start: bool
    ) -> None:
        """Set `car` to the observed state. Unless `is_cold_start`, it holds the one-step prediction."""
        raise NotImplementedError

    @inline
    def predict_driver_steer(self) -> float:
        """Return the driver's road-wheel angle at `time`, rad."""
        return 0.0

    def update_outputs(self, parameters: PredictionParameters) -> None:
        """Set `residuals` and `constraints` after a predicted step."""
        raise NotImplementedError

    @inline
    def set_actuator_positions(self, parameters: PredictionParameters, positions: FloatArray) -> None:
        """Set `actuator_positions` from `positions`, which has one entry per action."""
        slots = as_array(self.actuator_positions)
        for i in range(len(slots)):
            action_index = int(parameters.action_index[i])
            slots[i] = positions[action_index] if action_index >= 0 else 0.0

    @inline
    def initialize_forces(self, parameters: PredictionParameters, is_cold_start: bool) -> None:
        """Make the inputs and forces consistent with the state that `set_initial_state` has assigned."""
        car = self.car
        parameters.actuators.write_inputs(
            self.actuator_positions, self.predict_driver_steer(), car, car.inputs
        )
        if is_cold_start:
            car.set_free_rolling()
        car.solve_algebraic_loop(parameters.tires)

    def predict_step(self, parameters: PredictionParameters, positions: FloatArray) -> None:
        """Advance the prediction by one step, in which the actuators move to `positions`."""
        self.time += parameters.dt
        self.set_actuator_positions(parameters, positions)
        driver_steer = self.predict_driver_steer()
        parameters.actuators.write_inputs(self.actuator_positions, driver_steer, self.car, self.inputs)
        advance(self.car, parameters.tires, self.inputs, parameters.dt, COARSE_STEP_RATIO, True)
        self.update_outputs(parameters)
