"""Scoring rules for each forecast, and their sums. Quantiles have the shape (levels, forecasts)."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.readings.forecast_columns import band_levels

Losses = dict[str, FloatArray]
BAND_SCORES = ("winkler", "coverage", "width", "picp", "nmpiw")
"""These are means over `band_count` forecasts, which leaves out the certain ones, as at night."""


def pinball(actual: FloatArray, quantiles: FloatArray, levels: FloatArray) -> FloatArray:
    """The pinball loss, or quantile loss, at each level (Koenker and Bassett 1978)."""
    excess = quantiles - actual
    return np.asarray(np.maximum(excess, 0) - levels[:, None] * excess)


def crps(actual: FloatArray, quantiles: FloatArray, levels: FloatArray) -> FloatArray:
    """The exact CRPS of the distribution that joins the quantiles by straight lines.

    The chance beyond the outermost quantiles sits on them, so one point scores its absolute error.
    This is twice the pinball loss, integrated over the levels (Laio and Tamea 2007).
    """
    excess = quantiles - actual
    over, gaps = np.maximum(excess, 0), np.diff(levels)
    # Between two quantiles, the share of the way that lies above the outcome.
    above = (over[1:] - over[:-1]) / np.maximum(excess[1:] - excess[:-1], 1e-300)
    above[excess[:-1] >= 0] = 1
    area = gaps @ (above * (over[1:] + over[:-1])) / 2
    area += levels[0] * over[0] + (1 - levels[-1]) * over[-1]
    moments = np.append(levels[0] ** 2 / 2, gaps * (levels[:-1] + 2 * levels[1:]) / 6)
    moments += np.append(gaps * (2 * levels[:-1] + levels[1:]) / 6, (1 - levels[-1] ** 2) / 2)
    return np.asarray(2 * (area - moments @ excess))


def winkler(
    actual: FloatArray, lower: FloatArray, upper: FloatArray, coverage: float
) -> FloatArray:
    """The band's width, plus a charge for the distance of a miss (Winkler 1972)."""
    miss = np.maximum(np.maximum(lower - actual, actual - upper), 0)
    return upper - lower + 2 / (1 - coverage) * miss


def losses(
    actual: FloatArray,
    point: FloatArray,
    quantiles: FloatArray,
    levels: list[float],
    coverage: float | None,
) -> Losses:
    """Each forecast's losses, named as the score that is their mean. `rmse` is still squared.

    `quantiles` is (levels, forecasts). The band's scores are added if it has a `coverage`.
    """
    error, shares = point - actual, np.array(levels)
    found = {
        "pinball": pinball(actual, quantiles, shares).mean(axis=0),
        "crps": crps(actual, quantiles, shares),
        "mae": np.abs(error),
        "rmse": error**2,
        "bias": error,
    }
    if coverage is not None:
        lower, upper = (quantiles[levels.index(level)] for level in band_levels(coverage))
        found["winkler"] = winkler(actual, lower, upper, coverage)
        found["coverage"] = ((lower <= actual) & (actual <= upper)).astype(np.float64)
        found["width"] = upper - lower
    return found


def with_band_count(found: Losses, certain: BoolArray) -> Losses:
    """Leave forecasts whose outcome was certain, as at night, out of the band's scores.

    Their band losses become zero, and `band_count` is 1 for each of the others.
    """
    if "coverage" not in found:
        return found
    if certain.any():
        found = found | {key: found[key] * ~certain for key in BAND_SCORES if key in found}
    return found | {"band_count": 1.0 - certain}


class Tally:
    """Running sums of losses by group, so that millions of forecasts need little memory."""

    def __init__(self, groups: int) -> None:
        self.counts = np.zeros(groups, np.int64)
        self.sums: dict[str, FloatArray] = defaultdict(partial(np.zeros, groups))

    def add(self, groups: IntArray, losses: Losses) -> None:
        """Add each forecast's losses to the group whose number `groups` gives."""
        first = int(groups.min())
        groups = groups - first
        span = slice(first, first + int(groups.max()) + 1)
        self.counts[span] += np.bincount(groups)
        for name, loss in losses.items():
            self.sums[name][span] += np.bincount(groups, loss)

    def add_all(self, losses: Losses) -> None:
        """Add all the losses to the first group, which is many times faster than `add`."""
        self.counts[0] += len(next(iter(losses.values())))
        for name, loss in losses.items():
            self.sums[name][0] += loss.sum()

    def merged(self, groups: IntArray) -> "Tally":
        """The tally of coarser groups: `groups` gives the new number of each present one."""
        merged = Tally(0)
        merged.counts = np.bincount(groups, self.counts).astype(np.int64)
        merged.sums = {
            name: np.asarray(np.bincount(groups, sums), float) for name, sums in self.sums.items()
        }
        return merged

    def table(self, key: str, labels: Any) -> list[dict[str, Any]]:
        """A row of mean scores for each group that has forecasts, with its label under `key`.

        `labels` has one for every group. The root of `rmse` is taken here. The band's scores are
        means over only the forecasts whose outcome was not certain.
        """
        used = np.flatnonzero(self.counts)
        means = {name: sums[used] / self.counts[used] for name, sums in self.sums.items()}
        if "rmse" in means:
            means["rmse"] = np.sqrt(means["rmse"])
        if "band_count" in means:
            counted = self.sums["band_count"][used]
            for name in means.keys() & BAND_SCORES:
                means[name] = self.sums[name][used] / np.where(counted, counted, np.nan)
            means["band_count"] = counted.astype(np.int64)
        columns = {key: np.asarray(labels)[used], "count": self.counts[used]} | means
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def overall(self) -> dict[str, Any]:
        """The mean scores over all the groups."""
        (scores,) = self.merged(np.zeros_like(self.counts)).table("all", [0])
        del scores["all"]
        return scores
