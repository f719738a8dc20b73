"""Scoring rules for each forecast, and their sums. Quantiles have the shape (levels, forecasts)."""

from collections import defaultdict
from collections.abc import Callable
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
    certain: BoolArray,
) -> Losses:
    """Each forecast's losses, named as the score that is their mean. `rmse` is still squared.

    `quantiles` is (levels, forecasts). The band's scores are added if it has a `coverage`. They
    are zero where the outcome was `certain`, as at night, and `band_count` is 1 for the others.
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
        found["band_count"] = counted = 1.0 - certain
        found["winkler"] = counted * winkler(actual, lower, upper, coverage)
        found["coverage"] = counted * ((lower <= actual) & (actual <= upper))
        found["width"] = counted * (upper - lower)
    return found


class Tally:
    """Running sums of losses by group, so that millions of forecasts need little memory."""

    def __init__(self, groups: int = 1) -> None:
        self.sums: Losses = defaultdict(partial(np.zeros, groups))
        """For each loss, and for the `count` of forecasts, the sum in each group."""
        self.counts = self.sums["count"]

    def add(self, losses: Losses, groups: IntArray | None = None) -> None:
        """Add each forecast's losses to the group whose number `groups` gives, or to the first."""
        losses = {"count": np.ones(len(next(iter(losses.values()))))} | losses
        if groups is None:
            for name, loss in losses.items():
                self.sums[name][0] += loss.sum()
        elif len(groups):
            # A batch touches few of the groups, so only those are counted.
            first, places = groups.min(), groups - groups.min()
            for name, loss in losses.items():
                sums = np.bincount(places, loss)
                self.sums[name][first : first + len(sums)] += sums

    def merged(self, groups: IntArray) -> "Tally":
        """The tally of coarser groups: `groups` gives the new number of each present one."""
        merged = Tally(int(groups.max()) + 1)
        merged.add(self.sums, groups)
        return merged

    def table(
        self, key: str, label: Callable[[IntArray], Any] = np.asarray
    ) -> list[dict[str, Any]]:
        """A row of mean scores for each group that has forecasts.

        `label` turns the groups' numbers into what the rows have under `key`. The root of `rmse` is
        taken here, and the band's scores are means over `band_count`.
        """
        used = np.flatnonzero(self.counts)
        columns = {key: label(used)}
        for name, sums in self.sums.items():
            counts = self.sums["band_count" if name in BAND_SCORES else "count"][used]
            mean = sums[used] / np.where(counts, counts, np.nan)
            columns[name] = sums[used].astype(np.int64) if name.endswith("count") else mean
        if "rmse" in columns:
            columns["rmse"] = np.sqrt(columns["rmse"])
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def overall(self) -> dict[str, Any]:
        """The mean scores over all the groups."""
        (scores,) = self.merged(np.zeros(len(self.counts), int)).table("all")
        del scores["all"]
        return scores
