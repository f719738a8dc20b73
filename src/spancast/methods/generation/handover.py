"""Which source forecasts which cell: the latest readings, the weather, or a fallback."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import HOUR, BoolArray, FloatArray, IntArray
from spancast.calibration.knots import SCORES, band_score, value_at
from spancast.history.history import History
from spancast.methods.generation.weather_inputs import Targets
from spancast.methods.recipe import Issues

SOURCES = (
    "readings",
    "readings+weather",
    "weather",
    "climatology",
    "typical curve",
    "typical curve+readings",
)
"""What the table's `source` can say for a plant. The names below are their places."""
READINGS, BOTH, WEATHER, CLIMATOLOGY, TYPICAL, TYPICAL_AND_READINGS = range(len(SOURCES))
_READINGS_REACH = 54 * HOUR
"""Past this lead the latest readings say nothing, and their networks are not run."""
_WEATHER_LASTS = 36 * HOUR
"""How long the last weather before a gap says anything. It keeps a third after eleven hours, about
as the wind's own correlation does."""
_HOURLY_CHANGE = 0.11
"""The standard deviation of a typical plant's warped change in an hour."""
_RANGE_OVER_MEAN = 1.15
"""How much wider a typical plant's band of single readings is than that of their mean."""


@dataclass
class Leads:
    """How far ahead each forecast period of some issues lies."""

    issues: Issues
    seconds: IntArray
    """From the last sound reading to the period's end."""
    fresh: BoolArray
    """Whether the readings still say anything."""

    @classmethod
    def of(cls, history: History, issues: Issues) -> Self:
        """Find each forecast period's lead, and whether the last reading is recent enough to inform
        it.
        """
        seconds = issues.targets + (history.period - issues.latest[:, None])
        seen = (issues.latest > history.start)[:, None]
        return cls(issues, seconds, seen & (seconds <= _READINGS_REACH))

    def targets(self, cells: BoolArray) -> Targets:
        """The issue-and-period pairs that the mask `cells` selects, as flat arrays for the weather
        model.
        """
        issues, rows = self.issues, np.nonzero(cells)[0]
        latest, lead = issues.latest[rows], self.seconds[cells]
        return Targets(issues.targets[cells], issues.issued[rows], latest, lead)


@dataclass
class WeatherGaps:
    """For forecast periods with no weather: the nearest periods on either side that have it."""

    edges: IntArray
    """(2, n, h) The start of that period before each cell, and after it; else the cell's own."""
    correlations: FloatArray
    """(2, n, h) How much each still says of the cell. Zero where the cell has its own weather."""

    @classmethod
    def of(
        cls,
        history: History,
        issues: Issues,
        has_weather: Callable[[IntArray], BoolArray],
        is_telling: Callable[[IntArray], BoolArray],
    ) -> Self | None:
        """For each forecast period without weather, find the nearest ones with it, before and
        after.

        Their correlation with the period falls to zero over `_WEATHER_LASTS`. Both functions take
        period starts (issues, periods). `is_telling` is false for a period that says little of
        others, as at dusk, and such a one is passed over. Returns None if no period is near enough
        to use one.
        """
        targets, period = issues.targets, history.period
        if not (missing := ~has_weather(targets)).any():
            return None
        first = np.maximum(targets[:, :1] - _WEATHER_LASTS, issues.known_until[:, None])
        first = np.minimum(first, targets[:, :1])
        starts = first + np.arange(0, (targets - first).max() + _WEATHER_LASTS, period)
        usable, places = has_weather(starts) & is_telling(starts), (targets - first) // period
        before = np.maximum.accumulate(np.where(usable, starts, -np.inf), axis=1)
        after = np.minimum.accumulate(np.where(usable, starts, np.inf)[:, ::-1], axis=1)[:, ::-1]
        edges = np.take_along_axis(np.array([before, after]), places[None], axis=2)
        correlations = missing * np.maximum(1 - np.abs(edges - targets) / _WEATHER_LASTS, 0) ** 3
        if not correlations.any():
            return None
        return cls(np.where(correlations > 0, edges, targets).astype(np.int64), correlations)


def with_range_band(knots: FloatArray, history: History, coverage: float) -> FloatArray:
    """Append a guess at the two ends of the band for single readings to the quantiles `knots`.

    It serves where no network gives that band. It is the central band of the period's mean, widened
    by a typical factor if a period has several readings.
    """
    edge = band_score(coverage) * (_RANGE_OVER_MEAN if history.per_period > 1 else 1)
    band = value_at(knots, np.broadcast_to([-edge, edge], (*knots.shape[:-1], 2)))
    return np.concatenate([knots, band], axis=-1)


def random_walk(latest: FloatArray, lead: IntArray) -> FloatArray:
    """Quantiles (issues, periods, LEVELS) of a Gaussian random walk from the `latest` readings.

    Values are arcsine-transformed shares of full or clear-sky power, and `lead` is in seconds. It
    stands in for the networks until there are enough readings to train them.
    """
    return np.asarray(
        latest[:, None, None] + _HOURLY_CHANGE * np.sqrt(lead / HOUR)[..., None] * SCORES
    )
