"""Figures in a common style: SVG panels for an HTML page, or a grid of plots as a PNG."""

import base64
import contextlib
import io
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

# The Okabe-Ito palette, which color-blind readers can distinguish.
COLORS: tuple[str, ...] = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#882255",
)
GRAY, TEXT_COLOR = "#8A8F98", "#1C2128"

_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # dollar signs in a label are literal
    "svg.hashsalt": "chassis-gym",  # makes element ids reproducible
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GRAY,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E8EAED",
    "lines.linewidth": 1.3,
}


class SvgFigure(NamedTuple):
    """A rendered figure for embedding in an HTML page."""

    description: str  # the alt text
    svg: str  # Base64-encoded


class Plot(NamedTuple):
    """A plot that has not been rendered yet."""

    title: str  # includes the unit of the y axis
    xlabel: str
    draw: Callable[[Any], Any]  # called with the matplotlib Axes


def assign_colors(labels: Iterable[str]) -> dict[str, str]:
    """Return a color for each label. "passive" is gray unless it is the only label."""
    labels = list(labels)
    colored_labels = [label for label in labels if label != "passive"] or labels
    colors = dict(zip(colored_labels, itertools.cycle(COLORS)))
    return {label: colors.get(label, GRAY) for label in labels}


@contextlib.contextmanager
def add_panel(figures: list[SvgFigure], title: str, xlabel: str, left_margin: float = 0.13) -> Iterator[Any]:
    """Yield the axes of a new figure, and append the rendered figure to `figures` on exit.

    `left_margin` is a fraction of the figure's width.
    """
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(3.9, 2.45))
        axes = figure.add_axes((left_margin, 0.18, 0.97 - left_margin, 0.70), title=title, xlabel=xlabel)
        yield axes
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    figures.append(SvgFigure(title, base64.b64encode(buffer.getvalue()).decode()))


def set_log_frequency_axis(axes: Any) -> None:
    """Make the x axis logarithmic, with decimal labels at 1, 2 and 5 times each power of ten."""
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")


def render_plots(plots: Iterable[Plot]) -> list[SvgFigure]:
    """Return one SVG figure for each plot."""
    figures: list[SvgFigure] = []
    for plot in plots:
        with add_panel(figures, plot.title, plot.xlabel) as axes:
            plot.draw(axes)
    return figures


def render_figure_grid(
    title: str, plots: Sequence[Plot], legend: Mapping[str, str], footnote: str = ""
) -> bytes:
    """Return a PNG of the plots in a grid, below the title and the `legend`, which maps labels to colors."""
    column_count = 3 if len(plots) > 4 else 2
    row_count = math.ceil(len(plots) / column_count)
    max_label_length = max(map(len, legend), default=0)
    legend_column_count = max(120 // (8 + max_label_length), 1)  # a line is about 120 characters wide
    # Heights are in inches.
    header_height = 0.5 + 0.22 * math.ceil(len(legend) / legend_column_count)
    footer_height = 0.5 + 0.17 * len(footnote.splitlines())
    height = header_height + 0.3 + 2.7 * row_count - 0.75 + footer_height
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(12, height))
        top, bottom = 1 - (header_height + 0.3) / height, footer_height / height
        grid = figure.add_gridspec(
            row_count, column_count, wspace=0.18, hspace=0.38, left=0.05, right=0.98, top=top, bottom=bottom
        )
        for index, plot in enumerate(plots):
            plot.draw(figure.add_subplot(grid[index], title=plot.title, xlabel=plot.xlabel))
        figure.text(0.05, 1 - 0.15 / height, title, size=13, weight="bold", va="top")
        figure.text(0.05, 0.08 / height, footnote, color=TEXT_COLOR, va="bottom")
        figure.legend(
            [Line2D([], [], color=color, lw=2.5) for color in legend.values()],
            list(legend),
            ncols=legend_column_count,
            loc="upper left",
            bbox_to_anchor=(0.043, 1 - 0.4 / height),
            frameon=False,
        )
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()
