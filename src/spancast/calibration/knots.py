"""Raw forecasts as experts give them: quantiles at eleven fixed levels, called knots.

An array of knots has `LEVELS` as its last axis. Between and beyond the knots, the value is a
straight line in the normal score, which is the level's quantile in a standard normal distribution.
"""

from statistics import NormalDist

import numpy as np

from spancast.arrays import FloatArray

NORMAL = NormalDist()
LEVELS = np.array([0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99])
SCORES = np.array([NORMAL.inv_cdf(level) for level in LEVELS])
"""The normal score of each level."""
MEDIAN = len(LEVELS) // 2
"""The median's place among the knots."""
_GAPS = np.diff(SCORES)
_FINE_SCORES = np.linspace(-5, 5, 1001)
_FINE_LEVELS = np.array([NORMAL.cdf(score) for score in _FINE_SCORES.tolist()])


def chance_below(scores: FloatArray) -> FloatArray:
    """The normal distribution function, to five decimals, without the cost of importing SciPy."""
    return np.asarray(np.interp(scores, _FINE_SCORES, _FINE_LEVELS))


def band_score(coverage: float) -> float:
    """The normal score of the upper end of a central band: 1.645 for a coverage of 0.9."""
    return NORMAL.inv_cdf(0.5 + coverage / 2)


def value_at(knots: FloatArray, scores: FloatArray) -> FloatArray:
    """The quantile function: each forecast's values at the normal scores on the last axis."""
    left = SCORES[1:-1].searchsorted(scores)
    flat = np.ascontiguousarray(knots).ravel()
    places = left + np.arange(0, knots.size, len(SCORES)).reshape(*knots.shape[:-1], 1)
    below, share = flat.take(places), (scores - SCORES.take(left)) / _GAPS.take(left)
    return np.asarray(below + (flat[1:].take(places) - below) * share)


def score_of(knots: FloatArray, values: FloatArray) -> FloatArray:
    """The probability integral transform of one value in each row of knots, as a normal score.

    This is the inverse of `value_at`. The scores of outcomes are standard normal if the forecasts
    are calibrated (Gneiting, Balabdaoui and Raftery 2007).
    """
    left = (knots[:, 1:-1] < values[:, None]).sum(axis=1)
    rows = np.arange(len(values))
    below, above = knots[rows, left], knots[rows, left + 1]
    return np.asarray(
        SCORES[left] + _GAPS[left] * (values - below) / np.maximum(above - below, 1e-12)
    )


def spread_of(knots: FloatArray) -> FloatArray:
    """The standard deviation of a normal distribution with the same 80% band as each forecast."""
    return np.asarray((knots[..., -3] - knots[..., 2]) / (2 * SCORES[-3]))


def rescaled(knots: FloatArray, factors: FloatArray) -> FloatArray:
    """The knots, with their distances from the median multiplied by each forecast's factor.

    Where the lowest knots are equal, that value has a chance of its own, as zero has in a storm.
    A narrower band does not lift it.
    """
    median, lowest = knots[..., MEDIAN, None], knots[..., :1]
    scaled = median + (knots - median) * factors[..., None]
    is_stop = (knots == lowest) & (knots[..., 1:2] == lowest)
    return np.where(is_stop, np.minimum(knots, scaled), scaled)


def with_error(knots: FloatArray, deviation: FloatArray) -> FloatArray:
    """The knots after an independent normal error of this standard deviation is added.

    Each knot's distance from the median and that of the error add in quadrature.
    """
    median = knots[..., MEDIAN, None]
    wider = median + np.sign(SCORES) * np.hypot(knots - median, deviation[..., None] * SCORES)
    return np.where(deviation[..., None] > 0, wider, knots)


def pinball(knots: FloatArray, outcomes: FloatArray) -> FloatArray:
    """The pinball (quantile) loss of each row of knots, as a mean over the levels."""
    misses = outcomes[:, None] - knots
    return np.asarray(np.maximum(LEVELS * misses, (LEVELS - 1) * misses).mean(axis=1))
