"""The one type of calibrated forecast, for sites and for groups.

A distribution is held as its quantiles on a fine grid of levels, joined by straight lines in the
normal score, and cut off at a floor and a ceiling. Every number that a user gets is read from it,
so none can lie outside those limits.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import BoolArray, FloatArray
from spancast.calibration.knots import NORMAL, chance_below

_TAIL = [0.0001, 0.001, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.425]
_LOWER = np.array([NORMAL.inv_cdf(level) for level in _TAIL])
GRID = np.concatenate([_LOWER, [0], -_LOWER[::-1]])
"""The normal scores at which quantiles are kept. They include those of the experts' knots."""
GRID_LEVELS = np.array([NORMAL.cdf(score) for score in GRID])
MIDDLE = len(_TAIL)
"""The median's place on the grid."""
_STEPS = np.diff(GRID)
_FIVE_PERCENT = _TAIL.index(0.05)


def on_grid_at(values: FloatArray, scores: FloatArray) -> FloatArray:
    """Read values that have the grid as their last axis, at other normal scores.

    `scores` has the shape (k,), or that of the other axes and then k. Past the grid's ends, its
    first and last values stand.
    """
    left = GRID[1:-1].searchsorted(scores)
    share = np.minimum(np.maximum((scores - GRID[left]) / _STEPS[left], 0), 1)
    if scores.ndim == 1:
        below, above = values[..., left], values[..., left + 1]
    else:
        below, above = (np.take_along_axis(values, at, axis=-1) for at in (left, left + 1))
    return np.asarray(below + (above - below) * share)


def grid_score_of(values: FloatArray, found: FloatArray | float) -> FloatArray:
    """The inverse of `on_grid_at`: the normal score at which rising values pass `found`."""
    passed = (np.asarray(found)[..., None] - values[..., :-1]) / np.maximum(np.diff(values), 1e-12)
    return np.asarray(GRID[0] + np.vecdot(passed.clip(0, 1), _STEPS))


_FINE = np.linspace(GRID[0], GRID[-1], 1001)
_DENSITY = np.exp(-(_FINE**2) / 2)
_MEAN_WEIGHTS = on_grid_at(np.eye(len(GRID)), _FINE) @ _DENSITY / _DENSITY.sum()
"""The weight of each quantile in the mean."""


@dataclass(frozen=True)
class Distribution:
    """Forecasts of any number of cells, in the readings' unit. A cell is one period of one issue.

    Attributes:
        quantiles: The cells' axes and then `GRID`. They rise, and may pass the limits.
        floor, ceiling: What each cell can be at least and at most. They broadcast to the cells.
    """

    quantiles: FloatArray
    floor: FloatArray | float = -np.inf
    ceiling: FloatArray | float = np.inf

    def limited(self, values: FloatArray) -> FloatArray:
        """Clip values to each forecast's floor and ceiling. They have one axis more than those."""
        floor, ceiling = np.asarray(self.floor), np.asarray(self.ceiling)
        return np.asarray(np.minimum(np.maximum(values, floor[..., None]), ceiling[..., None]))

    def at(self, scores: FloatArray) -> FloatArray:
        """Quantiles at normal scores, which have the shape (k,), or the cells' axes and then k."""
        return self.limited(on_grid_at(self.quantiles, scores))

    def mean(self) -> FloatArray:
        """Each cell's expected value."""
        return np.asarray(np.vecdot(self.limited(self.quantiles), _MEAN_WEIGHTS))

    def above(self, threshold: float) -> FloatArray:
        """Each cell's chance of a value over the threshold."""
        least, most = np.moveaxis(self.limited(self.quantiles[..., [0, -1]]), -1, 0)
        chance = chance_below(-grid_score_of(self.quantiles, threshold))
        return np.where(most <= threshold, 0, np.where(least > threshold, 1, chance))

    def below(self, threshold: float) -> FloatArray:
        """Each cell's chance of a value under the threshold."""
        return self.scaled(-1).above(-threshold)

    def chances(self, thresholds: Mapping[str, float]) -> dict[str, FloatArray]:
        """The chance of passing each threshold, by its side: "above" or "below"."""
        sides = {"above": self.above, "below": self.below}
        return {side: sides[side](threshold) for side, threshold in thresholds.items()}

    def spread(self) -> FloatArray:
        """The standard deviation of a normal distribution with the same 90% band as each cell."""
        ends = self.limited(self.quantiles[..., [_FIVE_PERCENT, -1 - _FIVE_PERCENT]])
        return np.asarray((ends[..., 1] - ends[..., 0]) / (-2 * GRID[_FIVE_PERCENT]))

    def is_certain(self) -> BoolArray:
        """Whether each cell can have only one value, as solar power at night."""
        ends = self.limited(self.quantiles[..., [0, -1]])
        return np.asarray(ends[..., 0] >= ends[..., 1])

    def scaled(self, factor: float) -> Self:
        """The distribution of a multiple, which may be negative but not zero."""
        if factor > 0:
            return type(self)(factor * self.quantiles, factor * self.floor, factor * self.ceiling)
        mirrored = factor * self.quantiles[..., ::-1]
        return type(self)(mirrored, factor * self.ceiling, factor * self.floor)
