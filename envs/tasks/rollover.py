"""The rollover task: track a loaded van's reference yaw rate and maintain speed without two-wheel lift."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from ...common.files import POLICY_DIRECTORY
from ...dynamics.compiled import FloatArray, inline
from ...dynamics.models.car import Car
from ...dynamics.models.loads import compute_unbounded_ltr
from ...dynamics.steering_inputs import MANEUVERS
from ..metrics import COMMAND_METRICS, SPEED_TRACE, STEER_TRACE, Metric, SpeedSweep, Trace
from ..scenario import Choice, get_field_specs
from ..task import TASK_CONFIG_DIRECTORY, Channel
from .stability import (
    BRAKE_TRACE,
    SIDESLIP_TRACE,
    SPEED_METRICS,
    TRACKING_METRICS,
    YAW_RATE_TRACE,
    StabilityObservation,
    StabilityScenario,
    StabilitySetup,
    StabilityTask,
)


class RolloverScenario(StabilityScenario):
    """The stability scenario with the maneuvers of the rollover task."""

    maneuver: Annotated[float, Choice(MANEUVERS, "Driver's steering maneuver", ("j_turn", "fishhook"))]


class RolloverObservation(StabilityObservation):
    """The stability observation with the roll channels."""

    roll: Annotated[float, Channel(0.1, 0.002, "rad", "Roll angle")]
    roll_rate: Annotated[float, Channel(0.4, 0.005, "rad/s", "Roll rate")]
    ltr_estimate: Annotated[float, Channel(1, 0, "", "Nominal vehicle's LTR at the measured roll and ay")]


def _make_lift_sweep_options(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the reset options of the lift-speed sweep: a left turn of 8 A_lin with the mean roof load."""
    roof_load_spec = get_field_specs(RolloverScenario)["roof_load"]
    low, high = roof_load_spec.parse_range("roof_load", settings["roof_load"])
    return {
        "side": "left",
        "onset": 0.5,
        "amplitude": 8.0,
        "friction": 1.0,
        "friction_estimate_error": 0.0,
        "roof_load": (low + high) / 2,
    }


class Rollover(StabilityTask):
    """The task of `chassis_gym/Rollover-v0`."""

    name = "rollover"
    title = "Rollover"
    defaults_file = TASK_CONFIG_DIRECTORY / "rollover.toml"
    controllers: ClassVar[dict[str, Any]] = {
        "rule": "chassis_gym.agents.rules.stability:OuterFrontBraking",
        "lqr": "chassis_gym.agents.lqr.stability:RolloverLqr",
        "mpc": "chassis_gym.agents.mpc.stability:RolloverMpc",
    }
    policies: ClassVar[dict[str, Path]] = {"ppo": POLICY_DIRECTORY / "rollover.npz"}
    scene = "chassis_gym.envs.rendering.road:RolloverScene"
    models = ("eight_dof", "fourteen_dof")
    metrics = (
        TRACKING_METRICS
        | {"peak_ltr": Metric("Peak LTR", "", 1, 2, "ltr", "peak")}
        | SPEED_METRICS
        | COMMAND_METRICS
    )
    plotted_metrics = ("peak_ltr", "speed_kept")
    traces = (
        YAW_RATE_TRACE,
        Trace("Load-transfer ratio", "ltr"),
        SPEED_TRACE,
        SIDESLIP_TRACE,
        STEER_TRACE,
        BRAKE_TRACE,
    )
    speed_sweep = SpeedSweep("No lift up to", "two_wheel_lift", range(10, 41), _make_lift_sweep_options)

    scenario: RolloverScenario
    observation: RolloverObservation

    @inline
    def observe(self, car: Car, setup: StabilitySetup, table: FloatArray) -> None:
        self.observe_planar_motion(car, setup)
        self.observation.roll, self.observation.roll_rate = car.state.roll, car.state.roll_rate

    @inline
    def update_derived_channels(self, setup: StabilitySetup) -> None:
        self.update_error_channels()
        observation = self.observation
        observation.ltr_estimate = compute_unbounded_ltr(
            setup.nominal_chassis, observation.ay, observation.roll, observation.roll_rate
        )
