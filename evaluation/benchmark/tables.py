"""A benchmark's tables, which the terminal, the Markdown and LaTeX files and the HTML report share."""

import dataclasses
import math

from ...common.report.tables import Cell, Table
from ...envs.metrics import Metric, SpeedSweep
from ..metrics import OUTCOME_FLAGS, OUTCOME_METRICS
from ..statistics import Estimate
from .comparison import Comparison
from .results import TaskResult

_RETURN_METRIC = OUTCOME_METRICS["return"]
_KMH_PER_MPS = 3.6


def build_tables(result: TaskResult) -> list[Table]:
    """Return the task's detail tables, and its robustness table if it ran several suites."""
    tables = build_detail_tables(result)
    return [*tables, build_robustness_table(result)] if len(result.comparisons) > 1 else tables


def build_detail_tables(result: TaskResult) -> list[Table]:
    """Return the nonempty tables of the task's first suite."""
    tables = [build_outcome_table(result), build_metric_table(result), build_difference_table(result)]
    return [table for table in tables if table.rows]


def build_outcome_table(result: TaskResult) -> Table:
    """Return each agent's return, worst-5% return, success rate and failure rate in the first suite."""
    comparison, rows = result.comparisons[0], []
    for label, agent in comparison.statistics.items():
        row = [Cell(label, f"{agent.training_seed_count} seeds" if agent.training_seed_count > 1 else "")]
        if agent.error_count:
            row += [Cell("error"), Cell(""), Cell(""), Cell("")]
        else:
            estimates = agent.estimates
            row.append(_make_mean_cell(estimates["return"], _RETURN_METRIC, label == comparison.winner))
            row.append(_make_mean_cell(estimates["worst_return"], _RETURN_METRIC))
            row += [_make_interval_cell(estimates[name], OUTCOME_METRICS[name]) for name in OUTCOME_FLAGS]
        rows.append(row)
    columns = [*map(Cell, ["Controller", "Return", "Worst 5%"]), Cell("Success", "%"), Cell("Failure", "%")]
    title = f"{result.task.title}: {comparison.trial.episodes:,} {comparison.trial.suite} episodes"
    caption = f"Means with 95% intervals. {comparison.conclusion}. {comparison.explanation}"
    return Table(title, columns, rows, caption)


def build_metric_table(result: TaskResult) -> Table:
    """Return the task's metrics, the speed sweep and the computational cost of each completed agent."""
    comparison, rows = result.comparisons[0], []
    agents = comparison.completed_agents
    for name, metric in result.task.metrics.items():
        cells = [_make_mean_cell(agent.estimates[name], metric) for agent in agents.values()]
        rows.append([Cell(metric.label, metric.unit), *cells])
    if sweep := result.task.speed_sweep:
        cells = [_make_sweep_cell(result.sweep_speeds[label], sweep) for label in agents]
        rows.append([Cell(sweep.label, "km/h"), *cells])
    time_cells = [Cell(f"{1e6 * result.seconds_per_action[label]:,.0f}") for label in agents]
    rows.append([Cell("Time per action", "µs"), *time_cells])
    rows.append([Cell("Solver fallbacks"), *(Cell(f"{agent.fallback_count:,}") for agent in agents.values())])
    caption = f"Means over the {comparison.trial.suite} episodes, including the failed ones."
    return Table(f"{result.task.title}: engineering metrics", [Cell(""), *map(Cell, agents)], rows, caption)


def build_difference_table(result: TaskResult) -> Table:
    """Return the paired differences in return, as an upper triangle in the order of the ranking."""
    comparison, metric = result.comparisons[0], dataclasses.replace(_RETURN_METRIC, digits=2)
    ranking, rows = comparison.ranking, []
    for label in ranking[:-1]:
        row = [Cell(label)]
        for other_label in ranking[1:]:
            difference = comparison.differences.get((label, other_label))
            row.append(
                _make_interval_cell(difference, metric, difference.low > 0) if difference else Cell("")
            )
        rows.append(row)
    caption = "The row's return minus the column's. Bold where the 95% interval excludes zero."
    columns = [Cell(""), *map(Cell, ranking[1:])]
    return Table(f"{result.task.title}: paired differences", columns, rows, caption)


def build_robustness_table(result: TaskResult) -> Table:
    """Return each agent's mean return and success rate in every suite."""
    rows = []
    for comparison in result.comparisons:
        row = [Cell(comparison.trial.suite, f"n = {comparison.trial.episodes:,}")]
        for label, agent in comparison.statistics.items():
            if agent.error_count:
                row.append(Cell("error", score=0.0))
                continue
            success_rate = agent.estimates["is_success"].value
            text = _RETURN_METRIC.format_value(agent.estimates["return"].value)
            row.append(Cell(text, f"({format_rate(success_rate)})", label == comparison.winner, success_rate))
        rows.append(row)
    columns = [Cell("Suite"), *map(Cell, result.comparisons[0].statistics)]
    caption = "Mean return (success rate). Bold marks a winner."
    return Table(f"{result.task.title}: robustness", columns, rows, caption)


def format_agent_errors(comparison: Comparison) -> list[str]:
    """Return a line for each agent that had errors, with their number and the first message."""
    trial = comparison.trial
    return [
        f"{label} had an error in {agent.error_count} of {agent.training_seed_count * trial.episodes} "
        f"{trial.suite} episodes: {agent.first_error}"
        for label, agent in comparison.statistics.items()
        if agent.error_count
    ]


def format_rate(rate: float) -> str:
    """Return a percentage, with enough decimals that only 0 and 1 appear as 0% and 100%."""
    decimals = 0
    while 0 < rate < 1 and round(100 * rate, decimals) in (0, 100):
        decimals += 1
    return f"{rate:.{decimals}%}"


def _make_mean_cell(estimate: Estimate, metric: Metric, is_bold: bool = False) -> Cell:
    """Show a symmetric interval as "± half-width"."""
    interval = f"± {metric.format_value(estimate.high - estimate.value)}"
    return Cell(metric.format_value(estimate.value), "" if math.isnan(estimate.low) else interval, is_bold)


def _make_interval_cell(estimate: Estimate, metric: Metric, is_bold: bool = False) -> Cell:
    """Show the interval as "[low, high]"."""
    interval = f"[{metric.format_value(estimate.low)}, {metric.format_value(estimate.high)}]"
    return Cell(metric.format_value(estimate.value), "" if math.isnan(estimate.low) else interval, is_bold)


def _make_sweep_cell(speed: float, sweep: SpeedSweep) -> Cell:
    """Show a result of `run_speed_sweep` in km/h."""
    if math.isinf(speed):
        return Cell(f"≥ {_KMH_PER_MPS * sweep.speeds[-1]:.0f}")
    if math.isnan(speed):
        return Cell("error")
    return Cell(f"{_KMH_PER_MPS * speed:.0f}" if speed else f"< {_KMH_PER_MPS * sweep.speeds[0]:.0f}")
