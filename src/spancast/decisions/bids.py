"""The bid with the least expected cost of imbalance (Pinson, Chevallier and Kariniotakis 2007)."""

from collections.abc import Callable

import numpy as np

from spancast.arrays import FloatArray
from spancast.calibration.knots import NORMAL
from spancast.decisions.paths import strata

FARTHEST_LEVEL = 0.001
"""Costs that reward an imbalance would push a bid without end. It stops this far into a tail."""
_STRATA_FOR_A_MEAN = 50
"""The equally likely slices of a forecast from which its mean is estimated."""


def imbalance_cost(
    bid: FloatArray, actual: FloatArray, too_high: FloatArray, too_low: FloatArray
) -> FloatArray:
    """What a bid's miss costs. `too_high` and `too_low` are the costs of each unit either way."""
    return too_high * np.maximum(bid - actual, 0) + too_low * np.maximum(actual - bid, 0)


def cheapest_level(
    too_high: FloatArray, too_low: FloatArray, lowest: FloatArray, highest: FloatArray
) -> FloatArray:
    """The level of the quantile to bid, by the newsvendor rule.

    It is the median where a cost is unknown or both are zero.

    `lowest` and `highest` are the distances of the two farthest bids from the forecast's mean.
    """
    total = too_high + too_low
    # Costs that sum to zero or less make the expected cost concave, so the best bid is at an end.
    at_an_end = (1 + np.sign(too_low * lowest - too_high * highest)) / 2
    level = np.divide(too_low, total, out=at_an_end, where=total > 0)
    return np.asarray(np.nan_to_num(level, nan=0.5).clip(FARTHEST_LEVEL, 1 - FARTHEST_LEVEL))


def cheapest_bid(
    values_at: Callable[[FloatArray], FloatArray], too_high: FloatArray, too_low: FloatArray
) -> FloatArray:
    """The bid with the least expected imbalance cost in each period: the newsvendor's quantile.

    `too_high` and `too_low` are the costs of each unit by which it misses either way. `values_at`
    reads the forecast's quantiles at normal scores, which are on the last axis.
    """
    reach = np.ones((*too_high.shape, 2))
    if (too_high + too_low <= 0).any():
        mean = values_at(strata(_STRATA_FOR_A_MEAN)).mean(axis=-1, keepdims=True)
        reach = np.abs(values_at(NORMAL.inv_cdf(FARTHEST_LEVEL) * np.array([1, -1])) - mean)
    level = cheapest_level(too_high, too_low, reach[..., 0], reach[..., 1])
    levels, which = np.unique(level, return_inverse=True)
    # Rounded as the quantiles' scores are, so that a bid equals the quantile of its level.
    scores = np.array([NORMAL.inv_cdf(one) for one in levels.tolist()]).round(9)[which]
    return values_at(scores.reshape(*level.shape, 1))[..., 0]
