"""The learning-curve figure of a training run."""

import io
from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from .training_run import TrainingRun

_BASELINE_STYLES = ("--", ":")
_MAX_ZOOM_FRACTION = 0.5  # of the range of all returns; a zoomed panel with a wider range is omitted


def render_learning_curve(runs: Sequence[TrainingRun], baseline_returns: Mapping[str, float]) -> bytes:
    """Return `plot_learning_curve` as a PNG."""
    buffer = io.BytesIO()
    plot_learning_curve(runs, baseline_returns).savefig(buffer, format="png", dpi=120)
    return buffer.getvalue()


def plot_learning_curve(runs: Sequence[TrainingRun], baseline_returns: Mapping[str, float]) -> Figure:
    """Return a figure of each run's return and success rate against frames, with the baselines' returns."""
    returns = [row["return"] for run in runs for row in run.progress]
    zoom_limits = _compute_zoom_limits(returns, list(baseline_returns.values()))
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    *return_panels, success_axes = figure.subplots(1, 3 if zoom_limits else 2)
    for run in runs:
        progress = pd.DataFrame(run.progress, columns=["frames", "return", "success"])
        for axes in return_panels:
            axes.plot(progress["frames"], progress["return"], ".-", label=f"seed {run.config.seed}")
        success_axes.plot(progress["frames"], 100 * progress["success"], ".-")
    for (name, value), style in zip(baseline_returns.items(), _BASELINE_STYLES, strict=False):
        for axes in return_panels:
            axes.axhline(value, color="0.2", linestyle=style, label=f"{name} {value:.1f}")

    return_axes = return_panels[0]
    return_axes.set_title("Return")
    if zoom_limits:
        return_panels[1].set(ylim=zoom_limits, title="Return, near the best")
    success_axes.set(ylim=(-2, 102), title="Success rate, %")
    for axes in figure.axes:
        axes.set(xlabel="Frames", xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    return_axes.legend(fontsize="small")
    config, episode_count = runs[0].config, runs[0].recipe.eval_episodes
    figure.suptitle(
        f"{config.algorithm.upper()} on {config.task}: mean of {episode_count} validation episodes"
    )
    return figure


def _compute_zoom_limits(returns: list[float], baseline_returns: list[float]) -> tuple[float, float] | None:
    """Return y limits around the best return and the baselines, or None if they would barely magnify."""
    best_return = max(returns)
    levels = [best_return, *baseline_returns]
    margin = max(max(levels) - min(levels), 0.02 * abs(best_return), 1.0)
    bottom, top = min(levels) - margin, max(levels) + 0.3 * margin
    full_range = max(levels) - min(returns + baseline_returns)
    return (bottom, top) if top - bottom <= _MAX_ZOOM_FRACTION * full_range else None
