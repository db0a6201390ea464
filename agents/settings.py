"""Controller settings: their declarations, their validation and the settings file format."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ..common.errors import InputError
from ..common.files import CONFIG_DIRECTORY, read_toml
from ..common.validation import check_format_version, validate_choice, validate_float, validate_int
from ..dynamics.compiled import Record
from ..envs.config import Config

FORMAT_VERSION = 1
_MAX_SETTING_VALUE = 1e4  # unless the search range extends further


class Tuned(NamedTuple):
    """Declares a `float` field of a `Controller` as a setting: `gain: Annotated[float, Tuned(1, 9, "...")]`.

    - `low`, `high`: the range that `tune` searches on a logarithmic scale, with 0 < `low` < `high`. A value
      given to `make_agent` may lie outside it, from 0 up to the larger of 10,000 and `high`.
    - `meaning`: a description of the setting, with its unit.
    - `default`: the value used when none is given. If None, it is the geometric mean of `low` and `high`.
      A setting inherited from a built-in controller defaults to its value in `configs/agents` instead.
    """

    low: float
    high: float
    meaning: str
    default: float | None = None


class IntegerSetting(NamedTuple):
    """Declares an integer setting from 1 to `high`. It sets the computational cost, so it is not tuned."""

    high: int
    meaning: str


class Tunable(Record):
    """A record with declared settings: the base of `Controller` and `MpcProblem`."""

    needs: ClassVar[tuple[str, ...]] = ()  # names of the required actions

    @classmethod
    def list_settings(cls) -> dict[str, Tuned | IntegerSetting]:
        """Return the declaration of each setting, by name."""
        return {
            name: declaration
            for name, field in cls.layout.items()
            for declaration in field.metadata
            if isinstance(declaration, Tuned | IntegerSetting)
        }

    @classmethod
    def validate_settings(cls, settings: Mapping[str, Any]) -> dict[str, float]:
        """Return `settings` as numbers. Raise `InputError` for an unknown name or an invalid value."""
        declarations = cls.list_settings()
        values: dict[str, float] = {}
        for name, value in settings.items():
            declaration = declarations[validate_choice("setting", name, declarations)]
            if isinstance(declaration, IntegerSetting):
                values[name] = validate_int(name, value, declaration.high)
            else:
                values[name] = validate_float(name, value, 0, max(_MAX_SETTING_VALUE, declaration.high))
        return values

    def design(self, config: Config) -> None:
        """Compute the fields that are not settings, such as gains. This hook is optional.

        It runs once, in Python, when the agent is created and after the settings are assigned. `config` has:

        - `vehicle`: the nominal `Vehicle`, without the randomization of any episode;
        - `step`: the control period, s;
        - `settings`: the task settings that are fixed for the run;
        - `action_slots`: a dict whose keys are the environment's action names.
        """


def read_settings_file(path: Path) -> tuple[Any, dict[str, dict[str, Any]]]:
    """Return the agent name in a settings file, and its settings by task name."""
    tables = read_toml(path)
    check_format_version(path, tables.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    if "agent" not in tables:
        raise InputError(f'{path} has no agent key; expected a line such as agent = "lqr".')
    agent_name = tables.pop("agent")
    for key, value in tables.items():
        if not isinstance(value, dict):
            raise InputError(f"{path}: {key} = {value!r} must be inside a task's table, such as [yaw].")
    return agent_name, tables


@functools.cache
def read_shipped_settings(agent_name: str) -> Mapping[str, Mapping[str, Any]]:
    """Return the tables of `configs/agents/<agent_name>.toml` by task name; empty if there is no file."""
    path = CONFIG_DIRECTORY / "agents" / f"{agent_name}.toml"
    return read_settings_file(path)[1] if path.is_file() else {}
