"""Rule-based stability control by differential braking, as in early production systems."""

from typing import Annotated

from ...dynamics.actuators import Controls
from ...dynamics.compiled import Quad, inline, maximum, quad
from ...envs.tasks.rollover import RolloverObservation
from ...envs.tasks.stability import StabilityObservation
from ..base import Controller
from ..settings import Tuned


@inline
def brake_one_side(yaw_direction: float, front: float, rear: float) -> Quad:
    """Return brake commands on the left wheels if `yaw_direction` is positive (left), else on the right."""
    return quad(front, 0.0, rear, 0.0) if yaw_direction > 0.0 else quad(0.0, front, 0.0, rear)


class ThresholdEsc(Controller):
    """Above a threshold, brakes the outer front wheel in oversteer and the inner rear wheel in understeer."""

    needs = ("brake_fl",)

    threshold: Annotated[float, Tuned(0.001, 0.1, "Deadband of the yaw-rate error, rad/s")]
    sideslip_weight: Annotated[float, Tuned(0.05, 5, "Weight of the sideslip in the yaw-rate error, 1/s")]
    oversteer_gain: Annotated[float, Tuned(2, 50, "Outer front brake command per rad/s of error")]
    understeer_gain: Annotated[float, Tuned(0.1, 10, "Inner rear brake command per rad/s of error")]

    def act(self, observation: StabilityObservation, command: Controls) -> None:
        # In oversteer, sideslip and yaw rate have opposite signs, so the two terms add in magnitude.
        error = observation.yaw_rate_error - self.sideslip_weight * observation.sideslip
        excess = maximum(abs(error) - self.threshold, 0.0)
        if error * observation.yaw_rate > 0.0:
            command.brake = brake_one_side(-error, self.oversteer_gain * excess, 0.0)
        else:
            command.brake = brake_one_side(-error, 0.0, self.understeer_gain * excess)


class OuterFrontBraking(Controller):
    """Brakes the outer front wheel above a predicted load-transfer ratio, to reduce curvature and speed."""

    needs = ("brake_fl",)

    threshold: Annotated[float, Tuned(0.4, 1.5, "Predicted LTR at which braking starts")]
    roll_rate_lead: Annotated[float, Tuned(0.3, 10, "Predicted LTR increase per rad/s of roll rate")]
    steer_rate_lead: Annotated[
        float, Tuned(0.3, 10, "Predicted LTR increase per rad/s of steer rate at 20 m/s, which leads roll")
    ]
    gain: Annotated[float, Tuned(1, 40, "Brake command per unit of LTR above `threshold`")]

    def act(self, observation: RolloverObservation, command: Controls) -> None:
        predicted_ltr = observation.ltr_estimate + self.roll_rate_lead * observation.roll_rate
        predicted_ltr += self.steer_rate_lead * observation.driver_steer_rate * observation.speed / 20.0
        excess = maximum(abs(predicted_ltr) - self.threshold, 0.0)
        command.brake = brake_one_side(-predicted_ltr, self.gain * excess, 0.0)
