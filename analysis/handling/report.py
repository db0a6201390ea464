"""`handling`, which writes the test results and the handling analysis of one vehicle as a report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ... import __version__
from ...agents.loader import load_agents
from ...common.errors import InputError
from ...common.files import write_atomic
from ...common.report.page import Cards, Section, render_page
from ...common.report.tables import Cell, Table
from ...common.results import PathLike, create_output_directory, stage_output_directory, write_csv
from ...common.units import KMH
from ...common.validation import validate_choice, validate_float, validate_int
from ...dynamics.models import MODELS
from ...dynamics.vehicle import VehicleLike
from ..maneuvers.comparison import MAX_RUNS
from ..maneuvers.runner import ManeuverRunner, NotApplicableError
from ..model_variants import parse_model_variants
from . import compliance_sections, response_sections
from .section import ReportContext, SectionResult

REPORT_FILE = "report.html"
# The title and the builder of each section, in the order of the report.
SECTIONS: dict[str, tuple[str, Callable[[ReportContext], SectionResult]]] = {
    "fmvss126": ("FMVSS 126", compliance_sections.build_fmvss126_section),
    "lift": ("Two-wheel lift", compliance_sections.build_lift_section),
    "lane_change": ("Double lane change", compliance_sections.build_lane_change_section),
    "steady": ("Steady cornering", response_sections.build_steady_section),
    "step": ("Step response", response_sections.build_step_section),
    "frequency": ("Frequency response", response_sections.build_frequency_section),
    "poles": ("Poles", response_sections.build_poles_section),
    "phase_plane": ("Phase plane", response_sections.build_phase_plane_section),
    "tires": ("Tires", response_sections.build_tires_section),
    "models": ("Model fidelity", response_sections.build_model_errors_section),
}

_OUTCOMES_TITLE = "Test results"


@dataclass(frozen=True)
class HandlingReport:
    """The result of `handling`.

    - `folder`: the output directory, with `report.html` and the CSV files.
    - `data`: the content of each CSV file, in SI, by file name without the suffix.
    - `tables`: the test results and the main measures, formatted for printing.
    - `skipped`: for each requested section that does not apply to the vehicle or model, the reason.
    """

    folder: Path
    data: dict[str, pd.DataFrame]
    tables: list[Table]
    skipped: dict[str, str]


def handling(
    vehicle: VehicleLike,
    model: str = "eight_dof",
    agents: Any = "passive",
    *,
    parts: str | Sequence[str] | None = None,
    speed: float = 100 * KMH,
    radius: float = 100.0,
    out: PathLike | None = None,
    on_progress: Callable[[int, int, str], None] | None = None,
    **settings: Any,
) -> HandlingReport:
    """Run the handling tests with each agent, write a report and CSV files, and return a `HandlingReport`.

    - `vehicle`: a built-in vehicle's name, a vehicle file or a `Vehicle`.
    - `model`: the name of a model with tires. It may include a tire model or form, as in
      "single_track:linear".
    - `agents`: one agent, a list, or a dict by label, as in `benchmark`; at most 8.
    - `parts`: the sections to include, by default all: "fmvss126", "lift", "lane_change", "steady", "step",
      "frequency", "poles", "phase_plane", "tires" and "models".
    - `speed`: the speed of the step steer, the swept sine and the phase plane, from 1 to 100 m/s, or a string
      with a unit.
    - `radius`: the radius of the steady circle, from 1 to 200 m, or a string with a unit.
    - `out`: the output directory, by default a new one under `results/`.
    - `on_progress`: called before each section with the numbers of completed and of all sections, and the
      section's title.
    - `settings`: road, payload, sensor and actuator settings, as in `run_maneuver`.
    """
    section_names = [parts] if isinstance(parts, str) else parts or SECTIONS
    requested_sections = {validate_choice("section", name, SECTIONS) for name in section_names}
    ((model, settings),) = parse_model_variants([model], settings).values()
    if not MODELS[model].has_tires:
        tire_models = ", ".join(name for name, model_type in MODELS.items() if model_type.has_tires)
        raise InputError(
            f"model={model!r} has no tires, so no handling test applies; expected one of: {tire_models}."
        )
    runners = {
        label: ManeuverRunner(vehicle, model, agent_spec, settings)
        for label, agent_spec in load_agents(agents).items()
    }
    validate_int("The number of agents", len(runners), MAX_RUNS)
    speed, radius = (
        validate_float("speed", speed, 1, 100, "m/s"),
        validate_float("radius", radius, 1, 200, "m"),
    )
    context = ReportContext(runners, speed, radius)

    with (
        create_output_directory(out, "handling") as output_directory,
        stage_output_directory(output_directory) as staging_directory,
    ):
        sections, skipped = _build_sections(context, requested_sections, on_progress)
        data = {name: table for section in sections.values() for name, table in section.data.items()}
        for name, table in data.items():
            write_csv(staging_directory / f"{name}.csv", table)
        outcomes = {
            test: by_agent for section in sections.values() for test, by_agent in section.outcomes.items()
        }
        write_atomic(staging_directory / REPORT_FILE, _render_report(context, sections, outcomes, settings))

    tables = [section.summary for section in sections.values() if section.summary]
    if outcomes:
        rows = [[Cell(test), *map(Cell, by_agent.values())] for test, by_agent in outcomes.items()]
        tables.insert(0, Table(_OUTCOMES_TITLE, [Cell(""), *map(Cell, runners)], rows))
    return HandlingReport(output_directory, data, tables, skipped)


def _build_sections(
    context: ReportContext, requested_sections: set[str], on_progress: Callable[[int, int, str], None] | None
) -> tuple[dict[str, SectionResult], dict[str, str]]:
    """Return the sections by title, and the reason for each skipped section by name."""
    sections, skipped = {}, {}
    for name, (title, build_section) in SECTIONS.items():
        if name not in requested_sections:
            continue
        if on_progress:
            on_progress(len(sections), len(requested_sections), title)
        try:
            sections[title] = build_section(context)
        except NotApplicableError as error:
            sections[title], skipped[name] = SectionResult([f"Not run: {error}"]), str(error)
    return sections, skipped


def _render_report(
    context: ReportContext,
    sections: Mapping[str, SectionResult],
    outcomes: Mapping[str, Mapping[str, str]],
    settings: Mapping[str, Any],
) -> str:
    """Return the HTML page: the test outcomes, the sections, and the list of estimated parameters."""
    cards = []
    for test, by_agent in outcomes.items():
        (first_label, first_outcome), *other_outcomes = by_agent.items()
        details = [f"{label}: {outcome}." for label, outcome in other_outcomes]
        cards.append((f"{test}, {first_label}", first_outcome, details))
    page_sections = [Section(_OUTCOMES_TITLE, [Cards(cards)])] if cards else []
    page_sections += [Section(title, section.blocks) for title, section in sections.items()]
    runner = context.passive_runner
    if runner.vehicle.estimates:
        note = f"These vehicle parameters are estimated, not measured: {', '.join(runner.vehicle.estimates)}."
        page_sections.append(Section("Estimates", [note]))
    conditions = [f"{runner.loaded_vehicle.mass:,.0f} kg", f"{runner.model} model"]
    conditions += [f"{name} {value}" for name, value in settings.items()]
    subtitle = f"{', '.join(conditions)}; chassis-gym {__version__}"
    return render_page(f"Handling of {runner.vehicle.name}", subtitle, page_sections)
