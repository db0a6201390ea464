"""The yaw stability task: track the driver's reference yaw rate at any road friction without spinning."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from ...common.files import POLICY_DIRECTORY
from ...dynamics.steering_inputs import MANEUVERS
from ..metrics import COMMAND_METRICS, SPEED_TRACE, STEER_TRACE
from ..scenario import Choice
from ..task import TASK_CONFIG_DIRECTORY
from .stability import (
    BRAKE_TRACE,
    DRIVE_TRACE,
    SIDESLIP_TRACE,
    SPEED_METRICS,
    TRACKING_METRICS,
    YAW_RATE_TRACE,
    StabilityScenario,
    StabilityTask,
)


class YawScenario(StabilityScenario):
    """The stability scenario with the maneuvers of the yaw task."""

    maneuver: Annotated[
        float, Choice(MANEUVERS, "Driver's steering maneuver", ("sine_with_dwell", "lane_change", "step"))
    ]


class YawStability(StabilityTask):
    """The task of `chassis_gym/YawStability-v0`."""

    name = "yaw"
    title = "Yaw stability"
    defaults_file = TASK_CONFIG_DIRECTORY / "yaw.toml"
    controllers: ClassVar[dict[str, Any]] = {
        "rule": "chassis_gym.agents.rules.stability:ThresholdEsc",
        "lqr": "chassis_gym.agents.lqr.stability:YawLqr",
        "mpc": "chassis_gym.agents.mpc.stability:YawMpc",
    }
    policies: ClassVar[dict[str, Path]] = {"ppo": POLICY_DIRECTORY / "yaw.npz"}
    scene = "chassis_gym.envs.rendering.road:RoadScene"
    models = ("single_track", "eight_dof", "fourteen_dof")
    metrics = TRACKING_METRICS | SPEED_METRICS | COMMAND_METRICS
    traces = (YAW_RATE_TRACE, SIDESLIP_TRACE, SPEED_TRACE, STEER_TRACE, BRAKE_TRACE, DRIVE_TRACE)

    scenario: YawScenario
