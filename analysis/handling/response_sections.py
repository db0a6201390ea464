"""The sections of the handling report that characterize the vehicle's response."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ...common.report.figures import COLORS, GRAY, TEXT_COLOR, Plot, render_plots
from ...common.report.page import Panels
from ...common.report.quantity import DEGREES_PER_RADIAN
from ...common.report.tables import Cell, Table
from ...common.units import KMH
from ...dynamics.models import MODELS
from ...dynamics.validity import compute_rollover_threshold
from ...dynamics.vehicle.chassis import GRAVITY
from ..maneuvers.base import Procedure
from ..maneuvers.figures import make_bode_plots, make_channel_plot
from ..maneuvers.labels import build_measure_table
from ..maneuvers.procedures import StepSteer, SweptSine
from .model_errors import DEFAULT_REFERENCE_MODEL, model_errors
from .modes import compute_mode_table
from .phase_plane import RECOVERY_TIME, PhasePlane, compute_phase_plane
from .section import ReportContext, SectionResult, concat_by_agent
from .steady import run_constant_radius_series
from .tire_curves import LOAD_COLORS, make_tire_plots

ProcedureT = TypeVar("ProcedureT", bound=Procedure)

_MODE_SPEEDS = np.array([20, 25, 30, 35, 40, 50, 60, 70, 80, 100, 120, 140, 170, 200]) * KMH
_MODEL_ERROR_TOLERANCE = 0.05
_ISO_7401_AY = 4.0  # m/s²


def build_steady_section(context: ReportContext) -> SectionResult:
    """Report the steady-state cornering gradients and limit."""
    results = {
        label: run_constant_radius_series(runner, context.radius) for label, runner in context.runners.items()
    }
    circles = {label: result.circles for label, result in results.items()}
    measures = {label: result.measures for label, result in results.items()}
    caption = "The gradients are fitted up to 20% of the road's friction limit."
    table = build_measure_table(f"On a circle of {context.radius:g} m", measures, caption)
    channels = ["handwheel", "sideslip"]
    if context.passive_runner.has_roll:
        channels.append("roll")
    plots = [make_channel_plot(circles, context.colors, channel, x_channel="ay") for channel in channels]
    data = {"steady_measures": concat_by_agent(measures), "steady_circles": concat_by_agent(circles)}
    return SectionResult(
        [table, context.render_panels("Up to the cornering limit", plots)], data, summary=table
    )


def build_step_section(context: ReportContext) -> SectionResult:
    """Report the step-steer response."""
    _, runs, section = _run_transient_test(context, StepSteer)
    plots = [make_channel_plot(runs, context.colors, channel) for channel in ("yaw_rate", "ay", "sideslip")]
    caption = (
        "Times are measured from 50% of the steering input. The response time ends at 90% of the "
        "steady-state value."
    )
    section.blocks.append(context.render_panels("Responses", plots, caption))
    return section


def build_frequency_section(context: ReportContext) -> SectionResult:
    """Report the frequency response from a swept sine."""
    procedures, runs, section = _run_transient_test(context, SweptSine)
    plots = make_bode_plots(runs, context.colors, procedures)
    caption = "The natural frequency and damping ratio come from a second-order fit to the yaw-rate response."
    section.blocks.append(context.render_panels("Frequency response", plots, caption))
    return section


def _run_transient_test(
    context: ReportContext, procedure_type: type[ProcedureT]
) -> tuple[dict[str, ProcedureT], dict[str, pd.DataFrame], SectionResult]:
    """Return each agent's procedure and run, and a section with the table of their measures."""
    options = {"speed": context.speed, "ay": _select_transient_test_ay(context)}
    procedures = {
        label: procedure_type(runner, options, context.passive_runner)
        for label, runner in context.runners.items()
    }
    runs = {label: procedure.run_once() for label, procedure in procedures.items()}
    measures = {label: procedures[label].compute_measures(run) for label, run in runs.items()}
    title = f"{procedure_type.title} at {context.speed / KMH:.3g} km/h and {options['ay']:.2g} m/s²"
    caption = " ".join(
        f"{label}: {message}"
        for label, procedure in procedures.items()
        for message in procedure.list_warnings(measures[label])
    )
    response_measures = {label: _select_response_measures(values) for label, values in measures.items()}
    table = build_measure_table(title, response_measures, caption)
    section = SectionResult([table], {procedure_type.name: concat_by_agent(measures)}, summary=table)
    return procedures, runs, section


def _select_transient_test_ay(context: ReportContext) -> float:
    """Return ISO 7401's lateral acceleration, reduced near the friction, rollover or steering limit."""
    runner = context.passive_runner
    limit_ay = min(
        GRAVITY * runner.friction, compute_rollover_threshold(runner.loaded_vehicle.make_chassis())
    )
    full_lock_ay = context.speed**2 * runner.vehicle.max_steer / runner.vehicle.wheelbase
    return max(min(_ISO_7401_AY, 0.6 * limit_ay, 0.3 * full_lock_ay), 0.01)


def _select_response_measures(measures: Mapping[str, float]) -> dict[str, float]:
    excluded_prefixes = ("peak_", "two_wheel", "energy")
    return {name: value for name, value in measures.items() if not name.startswith(excluded_prefixes)}


def build_poles_section(context: ReportContext) -> SectionResult:
    """Report the yaw and roll modes of the passive vehicle."""
    runner = context.passive_runner
    table = compute_mode_table(runner.loaded_vehicle, runner.model, _MODE_SPEEDS, runner.settings.get("form"))
    rows_by_mode: Any = dict(list(table.groupby("mode", sort=False)))
    colors = dict(zip(rows_by_mode, COLORS, strict=False))

    def draw_poles(axes: Any) -> None:
        for mode, rows in rows_by_mode.items():
            style = {"s": np.geomspace(4, 30, len(rows)), "color": colors[mode], "linewidths": 0}
            axes.scatter(rows["real"], rows["imaginary"], **style)
            axes.scatter(rows["other_real"], -rows["imaginary"], **style)
        axes.axvline(0, color=TEXT_COLOR, lw=0.8)

    def make_speed_plot(title: str, column: str) -> Plot:
        def draw_modes(axes: Any) -> None:
            for mode, rows in rows_by_mode.items():
                axes.plot(rows["speed"] / KMH, rows[column], "o", color=colors[mode], ms=3.5)

        return Plot(title, "Speed, km/h", draw_modes)

    plots = [
        Plot("Poles: imaginary part, rad/s", "Real part, 1/s", draw_poles),
        make_speed_plot("Natural frequency, Hz", "natural_frequency"),
        make_speed_plot("Damping ratio", "damping_ratio"),
    ]
    caption = (
        "The passive vehicle, linearized about straight running. The marker size increases from 20 to "
        "200 km/h. Modes are labeled by participation factor, so strongly coupled modes can swap labels."
    )
    return SectionResult([Panels("Modes", render_plots(plots), colors, caption)], {"poles": table})


def build_phase_plane_section(context: ReportContext) -> SectionResult:
    """Report the stable region in the plane of sideslip and yaw rate."""
    planes = {label: compute_phase_plane(runner, context.speed) for label, runner in context.runners.items()}
    caption = (
        "Coasting with zero handwheel angle. From the shaded region the vehicle returns to straight running "
        f"within {RECOVERY_TIME:g} s, without two-wheel lift or a sideslip of 45°."
    )
    figures = render_plots(_make_phase_plane_plot(label, plane) for label, plane in planes.items())
    table = concat_by_agent({label: _tabulate_phase_plane(plane) for label, plane in planes.items()})
    panels = Panels(f"At {context.speed / KMH:.3g} km/h", figures, {}, caption)
    return SectionResult([panels], {"phase_plane": table})


def _make_phase_plane_plot(label: str, plane: PhasePlane) -> Plot:
    def draw_plane(axes: Any) -> None:
        x, y = DEGREES_PER_RADIAN * plane.sideslips, DEGREES_PER_RADIAN * plane.yaw_rates
        axes.contourf(x, y, plane.stable, [0.5, 1.5], colors=[COLORS[5]], alpha=0.35)
        for run in plane.trajectories[::2]:
            sideslip, yaw_rate = DEGREES_PER_RADIAN * run[["sideslip", "yaw_rate"]].to_numpy()[::6].T
            axes.plot(sideslip, yaw_rate, color=COLORS[0] if run.attrs["stable"] else GRAY, lw=0.5)
        axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))

    return Plot(f"{label}: yaw rate, deg/s", "Sideslip, deg", draw_plane)


def _tabulate_phase_plane(plane: PhasePlane) -> pd.DataFrame:
    sideslips, yaw_rates = np.meshgrid(plane.sideslips, plane.yaw_rates)
    return pd.DataFrame(
        {"sideslip": sideslips.ravel(), "yaw_rate": yaw_rates.ravel(), "stable": plane.stable.ravel()}
    )


def build_tires_section(context: ReportContext) -> SectionResult:
    """Report the tire force curves."""
    runner = context.passive_runner
    plots = make_tire_plots(
        runner.loaded_vehicle, runner.settings.get("tire", "magic_formula"), runner.friction
    )
    caption = (
        "The dotted ellipse passes through the peak longitudinal and lateral forces. Each solid curve "
        "sweeps the slip ratio at a constant slip angle."
    )
    return SectionResult(
        [Panels(f"At friction {runner.friction:g}", render_plots(plots), LOAD_COLORS, caption)]
    )


def build_model_errors_section(context: ReportContext) -> SectionResult:
    """Report each simpler model's yaw-rate error relative to the most detailed model."""
    runner = context.passive_runner
    settings = dict(runner.settings)
    if settings.get("form") not in MODELS[DEFAULT_REFERENCE_MODEL].forms:
        settings.pop("form", None)
    errors = model_errors(runner.vehicle, **settings)
    introduction = (
        f"The RMS yaw-rate error relative to the {DEFAULT_REFERENCE_MODEL} model, in percent, over 3 s of a "
        f"step steer. Blue cells are within {_MODEL_ERROR_TOLERANCE:.0%}. An empty cell is a grid point "
        "that the vehicle cannot reach. The error at the lowest lateral accelerations comes from suspension "
        "steer and camber, and from tire relaxation."
    )
    tables = [_build_error_table(str(model), rows) for model, rows in errors.groupby("model", sort=False)]
    return SectionResult([introduction, *tables], {"model_errors": errors})


def _build_error_table(model: str, errors: pd.DataFrame) -> Table:
    def make_cell(error: float) -> Cell:
        if np.isnan(error):
            return Cell("")
        grade = 1.0 if error <= _MODEL_ERROR_TOLERANCE else max(0.8 - 2 * error, 0.0)
        return Cell(f"{100 * error:.0f}" if error < 9.99 else ">999", score=grade)

    grid: Any = errors.pivot(index="ay", columns="speed", values="yaw_rate_error")
    header = [Cell("km/h"), *(Cell(f"{speed / KMH:.0f}") for speed in grid.columns)]
    rows = [[Cell(f"{ay / GRAVITY:.2g} g"), *map(make_cell, row)] for ay, row in grid.iterrows()]
    return Table(model, header, rows)
