"""Suites: named sets of task settings."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...common.errors import InputError, make_unknown_name_error
from ...common.files import CONFIG_DIRECTORY, read_toml
from ...common.results import sanitize_label
from ...common.validation import Schema, check_format_version
from ...envs.config import resolve_relative_paths
from ...envs.registry import index_tasks_by_name
from ...envs.task import Task
from ..missing_tasks import BENCHMARK_HINT

FORMAT_VERSION = 1
NOMINAL = "nominal"
DEFAULT_SUITES = (NOMINAL, "low_friction", "split_friction", "payload", "noise_delay")


class Suite(Schema):
    """Task settings that define one test condition, such as low friction."""

    name: str
    description: str
    common_settings: dict[str, Any]
    task_settings: dict[str, dict[str, Any]]  # by task name; if empty, the suite applies to every task

    def get_settings(self, task: type[Task]) -> dict[str, Any] | None:
        """Return the suite's settings for `task`, or None if it does not apply to that task."""
        settings = task.select_entry(self.task_settings) if self.task_settings else {}
        return None if settings is None else self.common_settings | settings


def list_suites() -> list[str]:
    """Return the names of the built-in suites, with the default ones first."""
    names = sorted(path.stem for path in CONFIG_DIRECTORY.glob("suites/*.toml"))
    return list(dict.fromkeys([*DEFAULT_SUITES, *names]))


def load_suite(name: str | os.PathLike[str], tasks: Iterable[type[Task]] = ()) -> Suite:
    """Load a built-in suite by name, or a suite file. Its tables may name registered tasks or `tasks`."""
    if not isinstance(name, str | os.PathLike):
        raise make_unknown_name_error("suite", name, list_suites())
    path = CONFIG_DIRECTORY / "suites" / f"{name}.toml" if name in list_suites() else Path(name)
    if not path.suffix and not path.is_file():
        raise make_unknown_name_error("suite", str(name), list_suites())
    data = read_toml(path)
    check_format_version(path, data.pop("format_version", None), FORMAT_VERSION)
    description = str(data.pop("description", ""))
    tables = {key: data.pop(key) for key in list(data) if isinstance(data[key], dict)}
    known_tasks = index_tasks_by_name(tasks)
    for task_name in tables:
        if task_name not in known_tasks:
            error = make_unknown_name_error("task", task_name, known_tasks)
            raise InputError(f"{path}: {error} {BENCHMARK_HINT}")
    return Suite(
        name=sanitize_label(path.stem),
        description=description,
        common_settings=resolve_relative_paths(path, data),
        task_settings={name: resolve_relative_paths(path, table) for name, table in tables.items()},
    )
