"""`play`: agents side by side on one scenario, in a window or a video."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..agents.keyboard import KeyboardAgent
from ..agents.loader import PASSIVE, AgentFactory, AgentSpec, is_incompatible_inherited_agent
from ..common.errors import InputError
from ..common.files import validate_output_path
from ..common.results import PathLike
from ..common.validation import validate_int
from ..envs.config import Config
from ..envs.factory import EnvFactory
from ..envs.registry import TaskLike, index_tasks_by_name, load_tasks
from ..envs.rendering.window import Window
from ..envs.task import Task
from .benchmark.replay import read_stored_episode
from .display import show_in_window, write_video
from .missing_tasks import PLAY_HINT, check_agent_supports_tasks, load_agents_with_hint
from .player import EpisodePlayer
from .rollouts import seed_global_generators

MAX_AGENTS = 9
KEYBOARD = "keyboard"


def play(
    task: TaskLike | None = None,
    agents: Any = None,
    *,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    replay: PathLike | None = None,
    row: int | None = None,
    out: PathLike | None = None,
) -> dict[str, tuple[float, str]]:
    """Show agents side by side on one scenario, in a window or a video.

    - `task`: a task's name or registered id, a `Task` subclass, or "file.py:Class". A replay needs it only
      if the stored task is not registered.
    - `agents`: up to nine agents, as for `benchmark`, or "keyboard" for manual control. By default they are
      "passive" and "mpc", or the task's first controller if it has no "mpc".
    - `seed`: the seed of the scenario; 0 by default.
    - `settings`: the task's settings, as for `gym.make`.
    - `replay`, `row`: a benchmark's directory and a row of its episodes.csv. That episode is shown, beside
      any `agents`, with the stored seed and settings.
    - `out`: a new .gif or .mp4 file to write instead of opening a window.

    Return a dict from each agent's label to its return and its outcome. The outcome is "success",
    "no success", the name of a failure, the controller's error, or "stopped" if the window was closed first.
    """
    video_path = None if out is None else validate_output_path(out, ".gif", ".mp4")
    if (replay is None) != (row is None):
        raise InputError(
            "A replay needs both replay (a benchmark's directory) and row (a row of its episodes.csv); "
            f"got replay={replay}, row={row}."
        )
    if task is not None:
        (task,) = load_tasks([task]).values()

    agent_factories: dict[str, AgentFactory] = {}
    if replay is not None and row is not None:
        if seed is not None or settings:
            raise InputError("seed and settings cannot be given with replay, which uses the stored ones.")
        episode = read_stored_episode(Path(replay), row, task)
        env_factory, seed = episode.env_factory, episode.seed
        specs = {} if agents is None else _load_agents_with_keyboard(agents, env_factory.task)
        agent_factories[episode.agent_label] = episode.load_agent_factory(specs)
    elif task is None:
        raise InputError(f"play needs a task: {', '.join(index_tasks_by_name())}, or file.py:Class.")
    else:
        env_factory, seed = EnvFactory(task, settings), 0 if seed is None else seed
        agents = _list_default_agents(env_factory.make_config()) if agents is None else agents
        specs = _load_agents_with_keyboard(agents, task)
    for label, spec in specs.items():
        check_agent_supports_tasks(label, spec, [env_factory.task], PLAY_HINT)
        agent_factories.setdefault(label, spec.get_factories(env_factory.task)[0])

    validate_int("The number of agents", len(agent_factories), MAX_AGENTS)
    if video_path is not None and KEYBOARD in agent_factories:
        raise InputError(f"The keyboard agent needs a window, so it cannot be used with out={video_path}.")
    if video_path is None and not Window.has_display():
        raise InputError("There is no display for a window. Write a video instead, as in --out play.gif.")
    with seed_global_generators(validate_int("seed", seed, 2**63, low=0)):
        players = [
            EpisodePlayer(label, agent_factory, env_factory, seed)
            for label, agent_factory in agent_factories.items()
        ]
        if video_path is None:
            show_in_window(players)
        else:
            write_video(players, video_path)
    return {player.label: (player.episode_return, player.outcome or "stopped") for player in players}


def _list_default_agents(config: Config) -> list[str]:
    names = [name for name in config.task.controllers if not is_incompatible_inherited_agent(name, config)]
    return [PASSIVE, *(["mpc"] if "mpc" in names else names[:1])]


def _load_agents_with_keyboard(agents: Any, task: type[Task]) -> dict[str, AgentSpec]:
    agents = [agents] if isinstance(agents, str) else agents
    if not isinstance(agents, list | tuple) or KEYBOARD not in agents:
        return load_agents_with_hint(agents, [task], PLAY_HINT)
    other_agents = [agent for agent in agents if agent != KEYBOARD]
    keyboard_spec = AgentSpec(KEYBOARD, (task.name,), {task.name: [lambda env: KeyboardAgent(env.config)]})
    other_specs = load_agents_with_hint(other_agents, [task], PLAY_HINT) if other_agents else {}
    return {KEYBOARD: keyboard_spec} | other_specs
