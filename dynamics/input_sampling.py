"""Sampling of `simulate`'s inputs, which may be constants, functions of time or pandas tables."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.signals import WHEELS
from .compiled import FloatArray

Sampler = Callable[[FloatArray], FloatArray]


def make_sampler(name: str, source: Any, duration: float) -> Sampler:
    """Return a function that maps n times, s, to an (n, 1) or (n, 4) array of the input `name`."""
    if isinstance(source, pd.Series | pd.DataFrame):
        return _make_table_sampler(name, source, duration)
    if callable(source):
        return lambda times: _validate_samples(name, [source(time) for time in times.tolist()], times)
    constant = _validate_samples(name, [source], np.zeros(1))
    return lambda times: np.broadcast_to(constant, (len(times), constant.shape[1]))


def _validate_samples(name: str, samples: Any, times: FloatArray) -> FloatArray:
    """Return `samples` as a finite array with one row per time and one or four columns."""
    requirement = f"{name} must give one number, or four (fl, fr, rl, rr)"
    try:
        values = np.asarray(samples, dtype=np.float64).reshape(len(times), -1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{requirement}, with the same shape at every time: {error}") from None
    if values.shape[1] not in (1, 4):
        raise InputError(
            f"{requirement}; got {values.shape[1]}. For a time series, pass a pandas Series indexed by time."
        )
    is_finite = np.isfinite(values).all(axis=1)
    if not is_finite.all():
        raise InputError(f"{name} is not a finite number at t = {times[is_finite.argmin()]:.6g} s.")
    return values


def _make_table_sampler(name: str, table: pd.Series | pd.DataFrame, duration: float) -> Sampler:
    """Return a sampler that interpolates `table` linearly, and holds its first and last rows."""
    index: Any = table.index.total_seconds() if isinstance(table.index, pd.TimedeltaIndex) else table.index
    if len(index) == 0 or not pd.api.types.is_numeric_dtype(index):
        raise InputError(
            f"{name} must be indexed by time in seconds; got {len(index)} rows, index dtype {index.dtype}."
        )
    knots = index.to_numpy(dtype=np.float64)
    if not np.isfinite(knots).all() or (np.diff(knots) < 0).any():
        raise InputError(f"The time index of {name} must be finite and in increasing order.")
    if len(knots) > 1 and (knots[0] >= duration or knots[-1] <= 0):
        raise InputError(
            f"{name} covers {knots[0]:g} to {knots[-1]:g} s, which does not overlap the simulated "
            f"interval, 0 to {duration:g} s."
        )
    if isinstance(table.index, pd.RangeIndex) and len(knots) > 2 * duration + 2:
        raise InputError(
            f"{name} is indexed by row number; expected time in seconds: pd.Series(values, index=times)."
        )
    if isinstance(table, pd.DataFrame):
        suffixes = [str(column).lower()[-2:] for column in table.columns]
        if sorted(suffixes) == sorted(WHEELS):
            table = table.iloc[:, [suffixes.index(wheel) for wheel in WHEELS]]
    columns = np.ascontiguousarray(_validate_samples(name, table, knots).T)
    return lambda times: np.stack([np.interp(times, knots, column) for column in columns], axis=1)
