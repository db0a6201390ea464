"""A task's declarations for the benchmark: metrics, trace plots and a speed sweep."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..common.report.quantity import Quantity


@dataclass(frozen=True)
class Metric(Quantity):
    """A scalar per episode, computed as a `reduction` of a `signal` over time.

    - `label`, `unit`: the column heading and the display unit.
    - `factor`, `digits`: the conversion from SI to `unit`, and the number of decimal places.
    - `signal`: a key of `signals()`, "mean_square_command" or "command_rate". If it is empty, the metric
      displays a column that every episode has, such as `duration`.
    - `reduction`: "peak" (maximum magnitude), "minimum", "rms", "mean", "final" or "final_magnitude".
    - `log_scale`: whether its distribution is plotted on a logarithmic axis.
    """

    signal: str = ""
    reduction: Literal["peak", "minimum", "rms", "mean", "final", "final_magnitude"] = "mean"
    log_scale: bool = False


@dataclass(frozen=True)
class Trace:
    """A plot of one signal over one episode, in the benchmark report.

    - `title`: the plot title, including the display unit.
    - `signal`: a key of `signals()`, `command_<action>`, `observed_<channel>`, or a function of a DataFrame
      with those columns.
    - `factor`: the conversion from SI to the display unit.
    - `reference`: an optional second signal, plotted as a dotted line.
    - `x_signal`: an optional signal that replaces time on the horizontal axis, for a path plot.
    """

    title: str
    signal: str | Callable[[Any], Any]
    factor: float = 1.0
    reference: str | None = None
    x_signal: str | None = None


@dataclass(frozen=True)
class SpeedSweep:
    """A search for the highest entry speed below the first one that ends in `failure`.

    - `label`: the heading of the result.
    - `failure`: a field of the task's `failures`.
    - `speeds`: the entry speeds in m/s, increasing. Each is passed as the reset option `speed`.
    - `make_reset_options`: a function from the resolved settings to the other reset options.
    """

    label: str
    failure: str
    speeds: Sequence[float]
    make_reset_options: Callable[[Mapping[str, Any]], dict[str, Any]]


COMMAND_METRICS = {
    "effort": Metric("Effort", "", 1, 3, "mean_square_command", "mean"),
    "roughness": Metric("Roughness", "1/s", 1, 2, "command_rate", "mean"),
}
SPEED_TRACE = Trace("Speed, km/h", "vx", 3.6)
STEER_TRACE = Trace("Steer command", lambda signals: signals.filter(like="command_steer").sum(axis=1))
