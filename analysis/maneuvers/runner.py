"""`ManeuverRunner`, which simulates batches of runs for one vehicle, model, road and agent."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ...agents.loader import PASSIVE, AgentSpec, load_agents
from ...common.errors import InputError
from ...common.validation import validate_choice
from ...dynamics.models import MODELS
from ...dynamics.vehicle import Vehicle, VehicleLike
from ...envs.config import Config
from ...envs.engine import Engine
from ...envs.factory import EnvFactory
from ...envs.scenario import Distribution, Scenario
from ...envs.task import Task
from ...envs.tasks.proving_ground import ProvingGround
from ...envs.tasks.rollover import Rollover
from ...envs.tasks.yaw import YawStability
from ...evaluation.rollouts import (
    ControllerError,
    UnbatchedAgentWrapper,
    create_agent,
    seed_global_generators,
)
from .drivers import Driver
from .recording import SEED, Controller, record_runs

SETTINGS = (
    *("tire", "form", "grade", "bank", "abs", "actuators", "roof_load", "front_grip", "rear_grip"),
    *("front_stiffness_error", "rear_stiffness_error", "friction_estimate_error", *Scenario.layout),
)

_VEHICLE_SETTINGS = ("tire", "form", "roof_load", "cargo")
_CONTROLLER_SETTINGS = ("actuators", "sensor_noise", "action_delay", "friction_estimate_error")
_SETTINGS_KNOWN_TO_AGENT = ("abs", "actuators")


class NotApplicableError(InputError):
    """The requested test cannot be run on this vehicle or model."""


class ManeuverRunner:
    """Simulates runs of one vehicle, model and agent under fixed `settings`.

    `agent` is as in `benchmark`. It receives the nominal vehicle and the settings `abs` and `actuators` only.
    """

    def __init__(
        self,
        vehicle: VehicleLike,
        model: str = "eight_dof",
        agent: Any = PASSIVE,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.settings = {
            validate_choice("setting", name, SETTINGS): value
            for name, value in (settings or {}).items()
            if value is not None
        }
        self.model = validate_choice("model", model, MODELS)
        self.config = Config(ProvingGround, {"vehicle": vehicle, "model": model, **self.settings})
        self.vehicle: Vehicle = self.config.vehicle
        self.friction = _get_fixed_scenario_values(self.config)["friction"]
        (self.agent_spec,) = [agent] if isinstance(agent, AgentSpec) else load_agents([agent]).values()
        self.is_passive = self.agent_spec.source == PASSIVE
        if not self.is_passive and not self.config.model.has_tires:
            raise InputError(
                f"agent={self.agent_spec.source!r} requires a model with tires; "
                f"the {model} model runs passive only."
            )

    @property
    def has_roll(self) -> bool:
        return self.config.model.has_roll

    @functools.cached_property
    def loaded_vehicle(self) -> Vehicle:
        """The vehicle including `roof_load` and `cargo`."""
        engine = Engine(self.config, 1)
        engine.reset([SEED], [None])
        _, car, _ = engine.get_episode_views(0)
        return self.vehicle.with_chassis(car.chassis)

    @functools.cached_property
    def passive_runner(self) -> "ManeuverRunner":
        """The runner for the same conditions without an agent."""
        if self.is_passive:
            return self
        settings = {name: value for name, value in self.settings.items() if name not in _CONTROLLER_SETTINGS}
        return ManeuverRunner(self.vehicle, self.model, settings=settings)

    @functools.cached_property
    def dry_road_runner(self) -> "ManeuverRunner":
        """The runner for the passive, loaded vehicle on a dry road without disturbances."""
        settings = {name: value for name, value in self.settings.items() if name in _VEHICLE_SETTINGS}
        if settings == self.passive_runner.settings:
            return self.passive_runner
        return ManeuverRunner(self.vehicle, self.model, settings=settings)

    def check_friction_limit(self) -> None:
        """Raise `NotApplicableError` unless the tire forces saturate, as limit-handling tests require."""
        if not self.config.model.has_tires:
            argument = f"model={self.model!r}"
        elif self.settings.get("tire") == "linear":
            argument = "tire='linear'"
        else:
            return
        raise NotApplicableError(
            f"{argument} has no friction limit; a limit-handling test requires saturating tire forces."
        )

    def run_scenarios(
        self,
        scenarios: Sequence[Mapping[str, Any]],
        duration: float,
        driver: Driver | None = None,
        task: type[Task] = YawStability,
        channels: Sequence[str] | None = None,
    ) -> list[pd.DataFrame]:
        """Return a run of at most `duration` seconds for each scenario, with `channels` or all signals.

        `task` selects which of the agent's controllers is used.
        """
        if not scenarios:
            return []
        if self.is_passive:
            return record_runs(self.config, scenarios, duration, driver, None, channels)
        batches = [scenarios] if self.agent_spec.supports_batches else [[scenario] for scenario in scenarios]
        try:
            with seed_global_generators(SEED):
                controller = self._create_controller(self._select_task(task))
                return [
                    run
                    for batch in batches
                    for run in record_runs(self.config, batch, duration, driver, controller, channels)
                ]
        except ControllerError as error:
            raise InputError(f"The agent {self.agent_spec.source} failed: {error}") from error

    def _select_task(self, preferred_task: type[Task]) -> type[Task]:
        """Return the first stability task that supports the agent and the model, `preferred_task` first."""
        spec = self.agent_spec
        agent_tasks = [
            task for task in (preferred_task, YawStability, Rollover) if task.name in spec.factories
        ]
        if not agent_tasks:
            raise InputError(spec.format_task_mismatch(spec.source, [YawStability.name, Rollover.name]))
        for task in agent_tasks:
            if task.supports_model(self.model):
                return task
        raise InputError(
            f"The agent {spec.source} is for the {agent_tasks[0].name} task, "
            f"which does not support model={self.model!r}."
        )

    def _create_controller(self, task: type[Task]) -> Controller:
        known = {name: self.settings[name] for name in _SETTINGS_KNOWN_TO_AGENT if name in self.settings}
        env_factory = EnvFactory(
            task, {"vehicle": self.vehicle, "model": self.model, "roof_load": 0.0, **known}
        )
        agent = create_agent(self.agent_spec.get_factories(task)[0], env_factory)
        if not self.agent_spec.supports_batches:
            agent = UnbatchedAgentWrapper(agent, len(self.config.action_slots))
        return Controller(agent, len(task.list_channels(self.vehicle)))


def _get_fixed_scenario_values(config: Config) -> dict[str, float]:
    """Return the value of each scenario field, and reject randomized ones."""
    values = {}
    for name, field in config.scenario_type.layout.items():
        distribution = Distribution(config.distributions[field.offset])
        if distribution.low != distribution.high:
            raise InputError(
                f"{name} must be a single value in a maneuver, not a range; "
                f"got {distribution.low:g} to {distribution.high:g}."
            )
        values[name] = float(distribution.low)
    return values
