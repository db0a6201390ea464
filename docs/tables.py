"""Regenerate the manual's reference tables from the code.

    python docs/tables.py

Each table is written between a `<!-- table: NAME ARGUMENTS -->` marker and the next `<!-- end -->`.
"""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from chassis_gym import Vehicle, load_vehicle
from chassis_gym.agents.controllers import get_default_settings, load_controller_type
from chassis_gym.agents.training.recipe import RECIPES
from chassis_gym.analysis.logs.channels import LOG_SCHEMA
from chassis_gym.analysis.maneuvers.options import load_maneuver_defaults
from chassis_gym.common.files import read_toml
from chassis_gym.common.units import list_compatible_units
from chassis_gym.dynamics.vehicle.data_sheet import DataSheet
from chassis_gym.envs.config import Config
from chassis_gym.envs.registry import list_built_in_tasks
from chassis_gym.envs.scenario import Scenario, Span, get_field_specs
from chassis_gym.envs.task import Settings
from chassis_gym.evaluation.benchmark.suites import list_suites, load_suite

Rows = list[list[Any]]  # the first is the header
TASKS = {task.name: task for task in list_built_in_tasks()}
PAGES = sorted(Path(__file__).parent.glob("*.md"))


def build_observation_table(task_name: str, *options: str) -> Rows:
    """Return a live environment's channels. An option is `setting=value`, or the name of another task.

    With an option, the channels that the other task, or else the default environment, has at the same index
    are left out.
    """
    settings = dict(option.split("=") for option in options if "=" in option)
    reference_task = next((option for option in options if "=" not in option), task_name)
    reference = list(enumerate(Config(TASKS[reference_task], {}).channels)) if options else []
    rows = [
        [index, f"`{name}`", *channel]
        for index, (name, channel) in enumerate(Config(TASKS[task_name], settings).channels.items())
        if (index, name) not in reference
    ]
    return [["Index", "Channel", "Scale", "Noise", "Unit", "Meaning"], *rows]


def build_settings_table(*task_names: str, shared: bool = False) -> Rows:
    """Return the settings that every task has if `shared` is set, and otherwise the remaining ones."""
    task, defaults = TASKS[task_names[0]], [read_toml(TASKS[name].defaults_file) for name in task_names]
    meanings = {name: field.description for name, field in task.settings_type.model_fields.items()}
    for name, spec in get_field_specs(task.get_record_type("scenario")).items():
        limits = f"; {spec.low:g} to {spec.high:g} {spec.unit}".rstrip() if isinstance(spec, Span) else ""
        meanings[name] = f"↻ {spec.meaning}{limits}"
    names = [name for name in meanings if (name in Settings.model_fields | Scenario.layout) == shared]
    rows = [[f"`{name}`", *(values.get(name) for values in defaults), meanings[name]] for name in names]
    return [["Setting", *task_names, "Meaning"], *rows]


def build_controller_table(agent: str, *tasks: str) -> Rows:
    specs = {
        name: spec
        for task in tasks
        for name, spec in load_controller_type(agent, TASKS[task]).list_settings().items()
    }
    shipped = [get_default_settings(agent, TASKS[task]) for task in tasks]
    rows = [
        [f"`{name}`", *(values.get(name) for values in shipped), spec.meaning] for name, spec in specs.items()
    ]
    return [["Setting", *tasks, "Meaning"], *rows]


def build_recipe_table() -> Rows:
    fields = {name: field for schema in RECIPES.values() for name, field in schema.model_fields.items()}
    rows = [[f"`{name}`", field.description] for name, field in fields.items() if field.description]
    return [["Value", "Meaning"], *rows]


def build_suite_table() -> Rows:
    rows = [
        [
            f"`{suite.name}`",
            [name for name, task in TASKS.items() if suite.get_settings(task) is not None],
            suite.description,
        ]
        for suite in map(load_suite, list_suites())
    ]
    return [["Suite", "Tasks", "Description"], *rows]


def build_data_sheet_table() -> Rows:
    return [
        ["Key", "Meaning"],
        *([f"`{name}`", field.description] for name, field in DataSheet.model_fields.items()),
    ]


def build_log_channel_table() -> Rows:
    rows = [
        [f"`{name}`", list_compatible_units(spec.unit), spec.aliases.split()]
        for name, spec in LOG_SCHEMA.specs.items()
        if len(spec.aliases.split()) > 1
    ]
    return [["Channel", "Units", "Aliases"], *rows]


def build_vehicle_table(group: str) -> Rows:
    """Return the keys that only the 14-DOF model reads if `group` is "full", and otherwise the rest."""
    names = list(Vehicle.model_fields)
    fourteen_dof_keys = names[names.index("front_spring_rate") : names.index("logged_steer_lag")]
    vehicles = [load_vehicle(name) for name in ("sedan", "van")]
    rows = [
        [
            f"`{name}`",
            *(getattr(vehicle, name) for vehicle in vehicles),
            field.description,
            None if field.is_required() else field.default,
        ]
        for name, field in Vehicle.model_fields.items()
        if field.description and (name in fourteen_dof_keys) == (group == "full")
    ]
    return [["Key", "sedan", "van", "Meaning", "Default"], *rows]


def build_maneuver_table() -> Rows:
    rows = [
        [f"`{name}`", ", ".join(f"`{option}` {value}".strip() for option, value in defaults.items())]
        for name, defaults in load_maneuver_defaults().items()
    ]
    return [["Maneuver", "Options and defaults"], *rows]


TABLES: dict[str, Callable[..., Rows]] = {
    "observations": build_observation_table,
    "shared_settings": lambda: build_settings_table(*TASKS, shared=True),
    "settings": build_settings_table,
    "controller": build_controller_table,
    "recipe_values": build_recipe_table,
    "suites": build_suite_table,
    "maneuvers": build_maneuver_table,
    "sheet_keys": build_data_sheet_table,
    "log_channels": build_log_channel_table,
    "vehicle_keys": build_vehicle_table,
}


def format_cell(value: Any) -> str:
    if isinstance(value, list):
        return (", " if isinstance(value[0], str) else " to ").join(map(format_cell, value))
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def format_row(cells: Iterable[Any]) -> str:
    return f"| {' | '.join(map(format_cell, cells))} |\n"


def insert_tables(page: str) -> str:
    def render_table(match: re.Match[str]) -> str:
        name, *arguments = match[2].split()
        header, *rows = TABLES[name](*arguments)
        return (
            match[1]
            + format_row(header)
            + "|---" * len(header)
            + "|\n"
            + "".join(map(format_row, rows))
            + match[3]
        )

    return re.sub(r"(<!-- table: (.+?) -->\n).*?(<!-- end -->)", render_table, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(insert_tables(path.read_text("utf-8")), "utf-8")
