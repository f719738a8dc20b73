"""What the blend asks of an outside expert, and the two kinds that users bring: a vendor's runs,
and a known-ahead column that is itself a forecast."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.calibration.knots import LEVELS, MEDIAN
from spancast.history.history import History
from spancast.methods.recipe import Issues
from spancast.options import ForecastOptions
from spancast.quality.units import power_of_thousand


class Expert(Protocol):
    """Anything that gives quantiles. It learns nothing: the blend corrects it and weighs it."""

    def quantiles(self, history: History, options: ForecastOptions, issues: Issues) -> FloatArray:
        """The expert's quantiles (issues, periods, LEVELS) in its own unit, or NaN where it has
        none.

        For a point forecast they are all equal.
        """

    def points(self, history: History, starts: IntArray, issued: int | IntArray) -> FloatArray:
        """Its median for any periods, past ones too, as known at `issued`; NaN if none is kept."""


_COMPARED, _FEWEST_COMPARED = 60 * DAY, 24
"""How far back an expert is compared with the readings, and the fewest hours that tell its unit."""
_MOST_ERROR = 0.6
"""A column is a forecast if its error is under this share of the error of the readings' own
median."""


@dataclass(frozen=True)
class VendorRuns:
    """A vendor's forecasts, from the feed of this name. Each issue sees the newest run before
    it."""

    feed: str

    def quantiles(self, history: History, options: ForecastOptions, issues: Issues) -> FloatArray:
        return self._at(history, issues.targets, issues.issued[:, None])

    def points(self, history: History, starts: IntArray, issued: int | IntArray) -> FloatArray:
        return self._at(history, starts, issued)[..., MEDIAN]

    def _at(self, history: History, starts: IntArray, issued: int | IntArray) -> FloatArray:
        return history.feeds[self.feed].at(starts + history.period // 2, issued)


@dataclass(frozen=True)
class ForecastColumn:
    """A known-ahead column that is a point forecast of the readings, such as the operator's."""

    column: str

    def quantiles(self, history: History, options: ForecastOptions, issues: Issues) -> FloatArray:
        points = self.points(history, issues.targets, issues.issued[:, None])
        return np.repeat(points[..., None], len(LEVELS), axis=-1)

    def points(self, history: History, starts: IntArray, issued: int | IntArray) -> FloatArray:
        feed = next(feed for feed in history.ahead_feeds if self.column in feed.names)
        step = min(max(feed.step, history.period // 4), history.period)
        middles = np.add.outer(np.arange(step // 2, history.period, step), starts)
        within = feed.at(middles, issued)[..., feed.names.index(self.column)]
        return np.asarray(sum(within) / len(within))


def _with_readings(expert: Expert, history: History, now: int) -> tuple[FloatArray, FloatArray]:
    """An expert's recent points, each as known when its period began, and what was then read."""
    stop = int(history.floor(now))
    starts = np.arange(stop - _COMPARED, stop, HOUR)
    points, actual = expert.points(history, starts, starts), history.periods(starts).mean
    both = ~np.isnan(points + actual)
    return points[both], actual[both]


def unit_factor(expert: Expert, history: History, now: int) -> float | None:
    """The power of 1,000 that puts an expert in the readings' unit. None while it is unclear."""
    points, actual = _with_readings(expert, history, now)
    return (
        power_of_thousand(points, actual)
        if np.count_nonzero(points * actual) >= _FEWEST_COMPARED
        else None
    )


def is_a_forecast(column: ForecastColumn, history: History, now: int) -> bool:
    """Whether a column has lately had the readings' own values, in their unit or in a multiple of
    it.

    Weather may follow the readings closely, but only a forecast of them has their values.
    """
    points, actual = _with_readings(column, history, now)
    if len(actual) < 3 * _FEWEST_COMPARED:
        return False
    errors = actual - power_of_thousand(points, actual) * points
    bias, usual = np.median(errors), np.abs(actual - np.median(actual)).mean()
    is_near = abs(bias) < 0.15 * np.abs(actual).mean()
    return bool(is_near and np.abs(errors - bias).mean() < _MOST_ERROR * usual)
