"""Declarations of the options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

TASK_HELP = "parking, yaw, rollover, or a Task subclass as file.py:Class or module:Class."
VEHICLE_HELP = "A built-in vehicle's name or a vehicle file"

TaskArgument = Annotated[str, typer.Argument(help=TASK_HELP, show_default=False)]
OutputDirectoryOption = Annotated[
    Path | None, typer.Option(help="A new or empty output directory. By default, a new one under results/.")
]
JobsOption = Annotated[int, typer.Option(help="The number of processes; -1 is one for each core.")]
ResumeOption = Annotated[
    bool, typer.Option("--resume", help="Continue the run in --out, or the newest one under results/.")
]
SchedulerOption = Annotated[str | None, typer.Option(help="The address of a Dask scheduler to run on.")]
TaskSettingsOption = Annotated[
    list[str] | None, typer.Option("--set", help="A task setting, as NAME=VALUE. Repeatable.")
]
ManeuverSettingsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        help="A setting as NAME=VALUE, such as roof_load=150kg, tire=dugoff or actuators=brake. Repeatable.",
    ),
]
ConfigFileOption = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings. --set overrides its values.")
]
AgentsOption = Annotated[
    list[str] | None,
    typer.Option(
        help="passive, a controller or policy that the task declares (rule, lqr, mpc, ppo), a training run, "
        "a tuned .toml, an SB3 .zip, file.py:Class or module:Class. LABEL=AGENT sets its label. Repeatable."
    ),
]
ColumnsOption = Annotated[
    list[str] | None,
    typer.Option(
        help="A channel's column in the file, as CHANNEL=HEADER:UNIT, such as yaw_rate=omega:deg/s or "
        "ay=-lat:g. Repeatable."
    ),
]
