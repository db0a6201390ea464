"""Output-error least squares, with parameter uncertainties that account for correlated residuals.

A log is split into windows. Each is simulated from the logged state, so that one divergence, such as a spin,
does not corrupt the others.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from ...common.arrays import FloatArray
from ...common.units import DEGREE
from ...dynamics.models import build_car
from ...dynamics.replay import SAMPLE_PERIOD
from ...dynamics.vehicle import Vehicle
from .parameters import PARAMETERS, apply_parameter_values, compute_parameter_bounds, get_parameter_values
from .resampled_log import RESPONSE_CHANNELS, ResampledLog, compute_min_valid_speed, convert_replay_outputs

Z_95 = 1.96  # half-width of a 95% confidence interval, in standard deviations

_BLOCK_LENGTH = 4  # samples that are averaged into one residual
_WINDOW_LENGTH = 1000  # scored samples
_WARMUP_LENGTH, _FIRST_WARMUP_LENGTH = 152, 60  # unscored samples before a window, and before a span's first
_OUTLIER_THRESHOLD = 3.0  # standard deviations, beyond which the loss is linear instead of quadratic


class NoiseModel(NamedTuple):
    """Standard deviations of a channel's errors, in SI."""

    initial_std: float  # until it is estimated from the residuals
    min_std: float  # represents model error, which remains even in a noise-free log
    bias_std: float  # of the constant sensor offset in each log


NOISE_MODELS = {
    "yaw_rate": NoiseModel(1.0 * DEGREE, 0.05 * DEGREE, 0.3 * DEGREE),
    "ay": NoiseModel(0.5, 0.03, 0.2),
    "sideslip": NoiseModel(0.5 * DEGREE, 0.02 * DEGREE, 0.3 * DEGREE),
    "roll": NoiseModel(0.3 * DEGREE, 0.02 * DEGREE, 0.5 * DEGREE),
    "roll_rate": NoiseModel(1.5 * DEGREE, 0.1 * DEGREE, 0.3 * DEGREE),
}


class Window(NamedTuple):
    """A range of sample indices that is simulated from `warmup_start`, and scored from `start` to `end`."""

    log_index: int
    warmup_start: int
    start: int
    end: int


class Solution(NamedTuple):
    """The result of one least-squares solve."""

    values: dict[str, float]
    stds: dict[str, float]  # of each free parameter: in SI if it is additive, otherwise of its logarithm
    parameters_at_bound: set[str]
    cost: float


def iterate_windows(logs: Sequence[ResampledLog], vehicle: Vehicle) -> Iterator[Window]:
    """Yield the windows of forward motion. Reverse is excluded because logged speed is often unsigned."""
    for log_index, log in enumerate(logs):
        for span_start, span_end in log.find_spans(log.vx > compute_min_valid_speed(vehicle)).tolist():
            for start in range(
                span_start + _FIRST_WARMUP_LENGTH, span_end - 5 * _BLOCK_LENGTH, _WINDOW_LENGTH
            ):
                length = min(_WINDOW_LENGTH, span_end - start) // _BLOCK_LENGTH * _BLOCK_LENGTH
                yield Window(log_index, max(start - _WARMUP_LENGTH, span_start), start, start + length)


class OutputErrorProblem:
    """The simulation errors of one model over a set of windows, as a function of the parameters.

    `measured` has one row per channel and one column per block of samples. `vx`, `log_indices` and
    `window_indices` have one entry per block.
    """

    def __init__(
        self,
        logs: Sequence[ResampledLog],
        windows: Sequence[Window],
        vehicle: Vehicle,
        model: str,
        channels: Sequence[str],
    ) -> None:
        self.logs, self.vehicle, self.model, self.channels = logs, vehicle, model, channels
        self.prior_values, self.bounds = get_parameter_values(vehicle), compute_parameter_bounds(vehicle)
        self._spans: dict[int, NDArray[np.int64]] = {}
        self._is_scored: dict[int, NDArray[np.bool_]] = {}
        for log_index in sorted({window.log_index for window in windows}):
            log_windows = [window for window in windows if window.log_index == log_index]
            self._spans[log_index] = np.array([(window.warmup_start, window.end) for window in log_windows])
            self._is_scored[log_index] = np.concatenate(
                [np.arange(window.warmup_start, window.end) >= window.start for window in log_windows]
            )

        def average_windows(signals: Sequence[FloatArray]) -> FloatArray:
            scored = [signals[window.log_index][window.start : window.end] for window in windows]
            return _average_blocks(np.concatenate(scored))

        # `windows` are ordered by log, as the predictions are.
        block_counts = [(window.end - window.start) // _BLOCK_LENGTH for window in windows]
        self.log_indices = np.repeat([window.log_index for window in windows], block_counts)
        self.window_indices = np.repeat(np.arange(len(windows)), block_counts)
        self.vx = average_windows([log.vx for log in logs])
        self.measured = np.array(
            [
                average_windows([log.measured.get(channel, np.full(len(log.time), np.nan)) for log in logs])
                for channel in channels
            ]
        )
        self.is_measured = np.isfinite(self.measured)
        self.error_stds = np.array([NOISE_MODELS[channel].initial_std for channel in channels])
        self._correlation_times = np.full(len(channels), 10.0)  # blocks

    @property
    def duration(self) -> float:
        """The total length of the scored samples, s."""
        return len(self.vx) * _BLOCK_LENGTH * SAMPLE_PERIOD

    def get_measured(self, channel: str) -> FloatArray:
        return self.measured[self.channels.index(channel)]

    def predict_outputs(self, values: Mapping[str, float]) -> FloatArray:
        """Return the simulated channels for the parameter `values`, in the shape of `measured`."""
        vehicle = apply_parameter_values(self.vehicle, values)
        car, tires = build_car(vehicle, self.model)
        # The logged handwheel angle was converted with the initial steering ratio.
        steer_gain = self.vehicle.steering_ratio / vehicle.steering_ratio
        output_count = 1 + max(RESPONSE_CHANNELS.index(channel) for channel in self.channels)
        blocks = []
        for log_index, spans in self._spans.items():
            outputs, _ = self.logs[log_index].replay(vehicle, car, tires, spans, output_count, steer_gain)
            blocks.append(
                np.array([_average_blocks(output[self._is_scored[log_index]]) for output in outputs])
            )
        predicted = convert_replay_outputs(np.hstack(blocks), self.vx)
        return np.array([predicted[channel] for channel in self.channels])

    def compute_errors(self, values: Mapping[str, float]) -> tuple[FloatArray, FloatArray]:
        """Return each channel's errors without bias, and the biases: the mean errors by channel and log."""
        errors = np.where(self.is_measured, self.predict_outputs(values) - self.measured, 0.0)
        counts = np.array([np.bincount(self.log_indices, row) for row in self.is_measured])
        biases = np.array([np.bincount(self.log_indices, row) for row in errors]) / np.maximum(counts, 1)
        return (errors - biases[:, self.log_indices]) * self.is_measured, biases

    def update_weights(self, values: Mapping[str, float]) -> None:
        """Estimate each channel's error standard deviation and correlation time at `values`."""
        errors, _ = self.compute_errors(values)
        for i, channel in enumerate(self.channels):
            if self.is_measured[i].any():
                channel_errors = errors[i][self.is_measured[i]]
                self.error_stds[i] = math.hypot(channel_errors.std(), NOISE_MODELS[channel].min_std)
                self._correlation_times[i] = _estimate_correlation_time(channel_errors)

    def compute_misfit(self, values: Mapping[str, float]) -> float:
        """Update the weights at `values`, and return the geometric mean of `error_stds`."""
        self.update_weights(values)
        return math.exp(np.log(self.error_stds).mean())

    def solve(
        self, initial_values: Mapping[str, float], free_parameters: Sequence[str], tolerance: float = 1e-4
    ) -> Solution:
        """Minimize the weighted errors, biases and prior deviations over `free_parameters`."""
        is_additive = np.array([PARAMETERS[name].is_additive for name in free_parameters])
        prior_std = np.array([PARAMETERS[name].prior_std for name in free_parameters])
        low, high = np.array([self.bounds[name] for name in free_parameters]).T
        prior = np.clip([self.prior_values[name] for name in free_parameters], low, high)
        bias_stds = np.array([NOISE_MODELS[channel].bias_std for channel in self.channels])

        # A decision variable x is 1 plus the deviation from the prior, in prior standard deviations.
        def normalize_values(values: FloatArray) -> FloatArray:
            ratio = np.where(is_additive, 1.0, values / np.where(is_additive, 1.0, prior))
            return 1 + np.where(is_additive, values - prior, np.log(ratio)) / prior_std

        def denormalize_values(x: FloatArray) -> dict[str, float]:
            deviation = (x - 1) * prior_std
            values = np.clip(np.where(is_additive, prior + deviation, prior * np.exp(deviation)), low, high)
            return dict(initial_values) | dict(zip(free_parameters, values.tolist(), strict=True))

        def compute_residuals(x: FloatArray) -> FloatArray:
            errors, biases = self.compute_errors(denormalize_values(x))
            scaled = errors / self.error_stds[:, None]
            pseudo_huber = scaled * np.sqrt(2 / (1 + np.sqrt(1 + (scaled / _OUTLIER_THRESHOLD) ** 2)))
            weighted = pseudo_huber / np.sqrt(self._correlation_times)[:, None]
            return np.concatenate([weighted.ravel(), (biases / bias_stds[:, None]).ravel(), x - 1])

        x_low, x_high = normalize_values(low), normalize_values(high)
        initial = [initial_values.get(name, self.prior_values[name]) for name in free_parameters]
        x0 = np.clip(normalize_values(np.clip(initial, low, high)), x_low + 1e-6, x_high - 1e-6)
        result = least_squares(
            compute_residuals,
            x0,
            bounds=(x_low, x_high),
            ftol=tolerance,
            xtol=tolerance,
            diff_step=1e-5,
            max_nfev=40,
        )
        is_at_bound = np.minimum(result.x - x_low, x_high - result.x) * prior_std < 0.01
        stds = prior_std * np.sqrt(self._estimate_variances(result.jac, result.fun))
        return Solution(
            denormalize_values(result.x),
            dict(zip(free_parameters, stds.tolist(), strict=True)),
            {free_parameters[i] for i in np.flatnonzero(is_at_bound).tolist()},
            result.cost,
        )

    def solve_reweighted(
        self, initial_values: Mapping[str, float], free_parameters: Sequence[str]
    ) -> Solution:
        """Solve, and solve once more if the weights at the solution differ by more than 10%."""
        self.update_weights(initial_values)
        previous_stds = self.error_stds.copy()
        solution = self.solve(initial_values, free_parameters)
        self.update_weights(solution.values)
        if np.allclose(self.error_stds, previous_stds, rtol=0.1):
            return solution
        return self.solve(solution.values, free_parameters)

    def _estimate_variances(self, jacobian: FloatArray, residuals: FloatArray) -> FloatArray:
        """Return the larger of the Gauss-Newton variance and the sandwich variance, clustered by window."""
        covariance = np.linalg.inv(jacobian.T @ jacobian)
        clusters = np.tile(self.window_indices, len(self.channels))
        cluster_count = self.window_indices.max() + 1
        scores = np.array(
            [np.bincount(clusters, (column * residuals)[: len(clusters)]) for column in jacobian.T]
        )
        sandwich = covariance @ (scores @ scores.T) @ covariance * cluster_count / max(cluster_count - 1, 1)
        return np.maximum(np.diag(covariance), np.diag(sandwich))


def _average_blocks(values: FloatArray) -> FloatArray:
    partial_sum = sum(values[i::_BLOCK_LENGTH] for i in range(1, _BLOCK_LENGTH))
    return partial_sum / _BLOCK_LENGTH + values[::_BLOCK_LENGTH] / _BLOCK_LENGTH


def _estimate_correlation_time(errors: FloatArray) -> float:
    """Return the integrated autocorrelation time, in samples, summed up to the first zero crossing."""
    spectrum = np.abs(np.fft.rfft(errors, 2 * len(errors))) ** 2
    autocovariance = np.fft.irfft(spectrum)[: len(errors)]
    if not autocovariance[0]:
        return 1.0
    is_before_zero = np.logical_and.accumulate(autocovariance > 0)
    return max(2 * autocovariance[is_before_zero].sum() / autocovariance[0] - 1, 1.0)
