"""`chassis-gym handling`."""

from typing import Annotated

import typer

from .options import (
    VEHICLE_HELP,
    AgentsOption,
    ConfigFileOption,
    ManeuverSettingsOption,
    OutputDirectoryOption,
)
from .output import print_estimated_parameters, print_table, show_progress
from .parsing import parse_settings, pop_setting, require_unit


def handling(
    vehicle: Annotated[str | None, typer.Option(help=f"{VEHICLE_HELP}; sedan by default.")] = None,
    model: Annotated[str | None, typer.Option(help="The dynamics model; eight_dof by default.")] = None,
    agent: AgentsOption = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            help="A report section: fmvss126, lift, lane_change, steady, step, frequency, poles, "
            "phase_plane, tires or models. Repeatable; all by default."
        ),
    ] = None,
    speed: Annotated[
        str, typer.Option(help="The speed of the step steer, the swept sine and the phase plane.")
    ] = "100km/h",
    radius: Annotated[
        str | None, typer.Option(help="The radius for steady-state cornering; 100m by default.")
    ] = None,
    friction: Annotated[float | None, typer.Option(help="The road friction; 1 by default.")] = None,
    assignments: ManeuverSettingsOption = None,
    config: ConfigFileOption = None,
    out: OutputDirectoryOption = None,
) -> None:
    """Run the standard handling tests on a vehicle, and write a report."""
    from ..analysis.handling import report
    from ..analysis.maneuvers.runner import SETTINGS
    from ..common.validation import validate_choice

    options = {"radius": radius, "friction": friction}
    option_assignments = [f"{name}={value}" for name, value in options.items() if value is not None]
    settings = parse_settings(config, [*(assignments or []), *option_assignments])
    vehicle_source = pop_setting(settings, "vehicle", vehicle, "sedan")
    model_name = pop_setting(settings, "model", model, "eight_dof")
    for name in settings:
        validate_choice("setting", name, ["radius", *SETTINGS])
    with show_progress("Starting") as update_progress:
        result = report.handling(
            vehicle_source,
            model_name,
            agent or "passive",
            parts=only,
            speed=require_unit("speed", speed),
            out=out,
            on_progress=update_progress,
            **settings,
        )
    print_estimated_parameters(vehicle_source)
    for table in result.tables:
        print_table(table)
    for section_name, reason in result.skipped.items():
        print(f"Not run: {section_name}. {reason}")
    print(f"Report: {result.folder / report.REPORT_FILE}")
