"""A per-environment random number generator: SplitMix64 (Steele, Lea and Flood, 2014)."""

import math

import numpy as np

from ..dynamics.compiled import Record, cos, sqrt

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER, _SECOND_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class RandomStream(Record):
    """A generator with 64 bits of state. `uniform` and `normal` are named as in NumPy."""

    state: np.uint64

    def sample_uint64(self) -> np.uint64:
        self.state += _INCREMENT
        z = self.state
        z = (z ^ (z >> np.uint64(30))) * _FIRST_MULTIPLIER
        z = (z ^ (z >> np.uint64(27))) * _SECOND_MULTIPLIER
        return z ^ (z >> np.uint64(31))

    def uniform(self, low: float, high: float) -> float:
        """Return a uniform sample from [`low`, `high`)."""
        return low + (high - low) * (float(self.sample_uint64() >> np.uint64(11)) * 2.0**-53)

    def normal(self) -> float:
        """Return a standard normal sample, using the Box-Muller transform."""
        return sqrt(-2.0 * math.log(1.0 - self.uniform(0.0, 1.0))) * cos(self.uniform(0.0, 2 * math.pi))
