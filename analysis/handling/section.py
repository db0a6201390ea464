"""The input and the result of a section of the handling report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ...common.report.figures import Plot, assign_colors, render_plots
from ...common.report.page import Panels
from ...common.report.tables import Table
from ..maneuvers.runner import ManeuverRunner


class ReportContext(NamedTuple):
    """The test conditions that all sections share."""

    runners: dict[str, ManeuverRunner]  # by agent label; they differ only in the agent
    speed: float  # of the step steer, the swept sine and the phase plane, m/s
    radius: float  # of the steady circle, m

    @property
    def passive_runner(self) -> ManeuverRunner:
        return next(iter(self.runners.values())).passive_runner

    @property
    def colors(self) -> dict[str, str]:
        return assign_colors(self.runners)

    def render_panels(self, title: str, plots: list[Plot], caption: str = "") -> Panels:
        """Render `plots`, with a legend if there are several agents."""
        return Panels(title, render_plots(plots), self.colors if len(self.runners) > 1 else {}, caption)


@dataclass
class SectionResult:
    """The content and data of one section."""

    blocks: list[str | Table | Panels]
    data: dict[str, pd.DataFrame] = field(default_factory=dict)  # by CSV file stem
    outcomes: dict[str, dict[str, str]] = field(default_factory=dict)  # by test title, then by agent label
    summary: Table | None = None  # printed in the terminal


def concat_by_agent(results: Mapping[str, Any]) -> pd.DataFrame:
    """Concatenate each agent's DataFrame, or dict as one row, with its label in a first column `agent`."""
    frames = {
        label: result if isinstance(result, pd.DataFrame) else pd.DataFrame([result])
        for label, result in results.items()
    }
    return pd.concat(frames, names=["agent"]).reset_index(level=0).reset_index(drop=True)
