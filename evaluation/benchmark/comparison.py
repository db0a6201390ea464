"""Comparison of the agents in one trial: means, confidence intervals, paired differences and the winner."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..metrics import OUTCOME_FLAGS
from ..statistics import (
    Estimate,
    estimate_mean,
    estimate_paired_difference,
    estimate_rate,
    estimate_tail_mean,
)
from .plan import Trial


@dataclass
class AgentStatistics:
    """One agent's statistics in one trial.

    An agent with an error in any episode has no `estimates`, because its other episodes are a biased sample.
    """

    estimates: dict[str, Estimate] = field(default_factory=dict)  # by metric name
    training_seed_count: int = 1
    fallback_count: int = 0
    error_count: int = 0
    first_error: str = ""


@dataclass
class Comparison:
    """The statistics of every agent in one trial."""

    trial: Trial
    statistics: dict[str, AgentStatistics]  # by agent label
    differences: dict[tuple[str, str], Estimate]  # in return; the first label of a pair has the higher mean

    @property
    def completed_agents(self) -> dict[str, AgentStatistics]:
        """The agents that ran every episode without an error."""
        return {label: agent for label, agent in self.statistics.items() if not agent.error_count}

    @property
    def ranking(self) -> list[str]:
        """The labels of the completed agents, by decreasing mean return."""
        return sorted(
            self.completed_agents, key=lambda label: -self.statistics[label].estimates["return"].value
        )

    @property
    def leaders(self) -> list[str]:
        """The best agent, and those whose paired difference from it is not significant."""
        if not self.ranking:
            return []
        best, *others = self.ranking
        return [best, *(label for label in others if not self.differences[best, label].low > 0)]

    @property
    def winner(self) -> str | None:
        return self.leaders[0] if len(self.leaders) == 1 and len(self.ranking) > 1 else None

    @property
    def conclusion(self) -> str:
        return f"{self.winner} wins" if self.winner else "No winner"

    @property
    def explanation(self) -> str:
        """One sentence with the reason for `conclusion`."""
        if len(self.ranking) < 2:
            subject = f"Only {self.ranking[0]}" if self.ranking else "No controller"
            return f"{subject} completed every episode."
        if self.winner is None:
            *others, last = self.leaders
            return f"The returns of {', '.join(others)} and {last} do not differ significantly."
        runner_up = self.ranking[1]
        difference = self.differences[self.winner, runner_up]
        return (
            f"Its return is {difference.value:.2f} above that of {runner_up} "
            f"(95% interval {difference.low:.2f} to {difference.high:.2f})."
        )

    def to_records(self) -> list[dict[str, Any]]:
        """Return a row of the summary for each agent, in SI."""
        trial, rows = self.trial, []
        for label, agent in self.statistics.items():
            row = {"task": trial.task, "suite": trial.suite, "agent": label, "episodes": trial.episodes}
            for name, estimate in agent.estimates.items():
                row |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
            row |= {
                "training_seeds": agent.training_seed_count,
                "fallbacks": agent.fallback_count,
                "errors": agent.error_count,
                "is_winner": label == self.winner,
            }
            rows.append(row)
        return rows


def compare_agents(trial: Trial, episodes: pd.DataFrame, metric_names: Iterable[str]) -> Comparison:
    """Return the comparison of the trial's `episodes`, which are ordered by training seed, then scenario."""
    statistics, returns = {}, {}
    for label, rows in episodes.groupby("agent", sort=False):
        errors = [error for error in rows["error"] if error]
        agent = AgentStatistics(training_seed_count=len(rows) // trial.episodes, error_count=len(errors))
        statistics[label] = agent
        if errors:
            agent.first_error = errors[0]
            continue
        agent.fallback_count = int(np.sum(rows["fallbacks"]))
        for name in metric_names:
            data = np.asarray(rows[name], dtype=np.float64).reshape(-1, trial.episodes)
            agent.estimates[name] = estimate_rate(data) if name in OUTCOME_FLAGS else estimate_mean(data)
            if name == "return":
                returns[label] = data
                agent.estimates["worst_return"] = estimate_tail_mean(data)
    comparison = Comparison(trial, statistics, {})
    for better, worse in itertools.combinations(comparison.ranking, 2):
        comparison.differences[better, worse] = estimate_paired_difference(returns[better], returns[worse])
    return comparison
