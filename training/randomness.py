"""Random curves and processes from which the generated sites are built."""

import numpy as np
from scipy.signal import lfilter

from spancast.arrays import FloatArray

Random = np.random.Generator
HOURS = np.arange(24)


def log_uniform(rng: Random, low: float, high: float) -> float:
    """A number whose logarithm is uniform between those of `low` and `high`."""
    return float(low * (high / low) ** rng.random())


def lagged(x: FloatArray, steps: float) -> FloatArray:
    """The exponential moving mean of `x`, read in time order, with a memory of `steps` values."""
    keep, flat = np.exp(-1 / steps), x.ravel()
    return np.asarray(lfilter([1 - keep], [1, -keep], flat - flat[0]) + flat[0]).reshape(x.shape)


def red_noise(rng: Random, count: int, steps: float, series: int = 1) -> FloatArray:
    """(count, series) First-order autoregressions of unit variance, with a memory of `steps`."""
    keep = np.exp(-1 / steps)
    draws = rng.standard_normal((count, series))
    draws[1:] *= np.sqrt(1 - keep**2)
    return np.asarray(lfilter([1], [1, -keep], draws, axis=0))


def hourly_noise(rng: Random, days: int, hours: float) -> FloatArray:
    """(days, 24) Red noise with a memory of `hours`."""
    return red_noise(rng, 24 * days, hours).reshape(days, 24)


def daily_curves(rng: Random, count: int, smoothness: float = 1.2) -> FloatArray:
    """(count, 24) Random shapes over the day, of about unit size."""
    turns = np.arange(1, 11)[:, None]
    waves = np.cos(turns * HOURS * np.pi / 12 + rng.uniform(0, 2 * np.pi, (count, 10, 1)))
    return np.asarray((rng.standard_normal((count, 10, 1)) * waves / turns**smoothness).sum(axis=1))


def drifting_curves(rng: Random, days: int, memory: float, smoothness: float = 1.0) -> FloatArray:
    """(days, 24) A shape over the day that changes with a `memory` in days."""
    return red_noise(rng, days, memory, 5) @ daily_curves(rng, 5, smoothness) / np.sqrt(5)


def bump(centre: float | FloatArray, width: float) -> FloatArray:
    """A bell over the hours of the day, with its top of 1 at the hour `centre`."""
    return np.asarray(np.exp(-0.5 * (((HOURS - centre + 12) % 24 - 12) / width) ** 2))


def sigmoid(x: FloatArray) -> FloatArray:
    """The logistic function."""
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


def opening_hours(start: float | FloatArray, hours: float | FloatArray, edge: float) -> FloatArray:
    """1 for `hours` from `start` and 0 for the rest of the day, with edges `edge` hours wide."""
    from_middle = np.abs((HOURS + 0.5 - start - hours / 2 + 12) % 24 - 12)
    return sigmoid((hours / 2 - from_middle) / edge)
