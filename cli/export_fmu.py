"""`chassis-gym export-fmu`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import VEHICLE_HELP
from .output import print_estimated_parameters, resolve_output_file, show_progress
from .parsing import parse_time, require_unit


def export_fmu(
    vehicle: Annotated[str, typer.Option(help=f"{VEHICLE_HELP}.")] = "sedan",
    model: Annotated[
        str, typer.Option(help="The model, optionally with a tire or form, as in single_track:linear.")
    ] = "fourteen_dof",
    speed: Annotated[str, typer.Option(help="The initial speed, unless the importer sets it.")] = "72km/h",
    step: Annotated[str, typer.Option(help="The default communication step size.")] = "1ms",
    out: Annotated[Path | None, typer.Option(help="A new .fmu file. By default, one under results/.")] = None,
) -> None:
    """Export a vehicle model as an FMI co-simulation unit."""
    from ..analysis.fmu import export
    from ..analysis.model_variants import parse_model_variants

    ((model_name, model_settings),) = parse_model_variants(model, {}).values()
    with resolve_output_file(out, "fmu", f"{model_name}.fmu") as path, show_progress("Building"):
        export.export_fmu(
            vehicle,
            model_name,
            out=path,
            speed=require_unit("speed", speed),
            step=parse_time(step),
            **model_settings,
        )
    print_estimated_parameters(vehicle)
    print(f"FMU: {path}\nThe machine that runs it needs Python with chassis-gym.")
