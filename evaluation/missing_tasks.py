"""Errors for a file that names a task that is not loaded. Such a name is never imported.

Each error ends with a hint on how to pass the task's class, which differs between the commands.
"""

from collections.abc import Collection, Iterable
from typing import Any

from ..agents.loader import AgentSpec, load_agents
from ..common.errors import InputError
from ..envs.registry import UnknownTaskError, index_tasks_by_name
from ..envs.task import Task

BENCHMARK_HINT = "To load a user-defined task, pass --task file.py:Class."
PLAY_HINT = "To load a user-defined task, pass it as the task: play file.py:Class."


def find_stored_task(name: str, given_tasks: Iterable[type[Task]], hint: str) -> type[Task]:
    """Look up `name` among the registered tasks and `given_tasks`."""
    known_tasks = index_tasks_by_name(given_tasks)
    if name not in known_tasks:
        raise InputError(f"The stored task {name!r} is not registered. {hint}")
    return known_tasks[name]


def load_agents_with_hint(agents: Any, tasks: Iterable[type[Task]], hint: str) -> dict[str, AgentSpec]:
    """Return `load_agents(agents, tasks)`, adding `hint` to the error for a settings file's unknown task."""
    try:
        return load_agents(agents, tasks)
    except UnknownTaskError as error:
        raise InputError(f"{error} {hint}") from None


def check_agent_supports_tasks(label: str, spec: AgentSpec, tasks: Collection[type[Task]], hint: str) -> None:
    """Raise if the agent runs on none of `tasks`, with `hint` if it was made for an unknown task."""
    task_names = [task.name for task in tasks]
    if spec.factories.keys().isdisjoint(task_names):
        message = spec.format_task_mismatch(label, task_names)
        has_unknown_task = not index_tasks_by_name(tasks).keys() >= set(spec.task_names)
        raise InputError(f"{message} {hint}" if has_unknown_task else message)
