"""What happened, period by period. Only whole periods of real readings have a value."""

import copy
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.history.history import History
from spancast.options import ForecastOptions
from spancast.quality.codes import is_sentinel
from spancast.quality.flags import WORST_FLAG, Flag

_DARK = 0.01
"""Until the clear-sky power is learned, a period under this share of full power is night."""


class Outcomes:
    """The outcome of each period of a history: the mean of its readings, or NaN if any is unsound.

    Each array has an entry for each period, and then one more that is always unknown.
    """

    def __init__(
        self, history: History, options: ForecastOptions | None = None, since: int | None = None
    ) -> None:
        """Take the outcomes from a history, less any before the moment `since`, in seconds."""
        self.history, self.period, self.clock = history, history.period, history.clock
        self.options = options or ForecastOptions()
        self.start = history.start
        if since is not None:
            self.start = max(self.start, int(history.floor(min(since, history.end))))
        self.starts = np.arange(self.start, history.end + history.period, history.period)
        periods = history.periods(self.starts, worst=Flag.CAPPED)
        self.mean = periods.mean
        self.low, self.high = periods.interval(self.options.intervals)
        self.local = self.clock.local(self.starts)
        self.hour_of_day = self.local // HOUR % 24
        self.day = self.local // DAY - self.local.min() // DAY
        """Each period's local day, counted from the first."""

    def hours(self, periods: IntArray) -> FloatArray:
        """Numbers of periods, such as leads, in hours."""
        return periods * self.period / HOUR

    def place(self, moments: IntArray) -> IntArray:
        """The index of the period in which each moment lies, which may be outside the arrays."""
        return (moments - self.start) // self.period

    def mean_at(self, places: IntArray) -> FloatArray:
        """The outcome of the period at each index; NaN outside the history."""
        return np.where(places < 0, np.nan, self.mean.take(places, mode="clip"))

    def of(self, starts: IntArray) -> FloatArray:
        """The outcome of the period that starts at each moment; NaN where there is none."""
        return self.mean_at(self.place(starts))

    @cached_property
    def flagged(self) -> BoolArray:
        """The periods that have all their readings, but no value because of a flag."""
        return np.isnan(self.mean) & ~np.isnan(
            self.history.periods(self.starts, worst=WORST_FLAG).low
        )

    def only_flagged(self) -> Self:
        """The outcomes of the flagged periods alone, as if their readings were real.

        A logger's code for no reading still counts as none.
        """
        periods, other = self.history.periods(self.starts, worst=WORST_FLAG), copy.copy(self)
        kept = self.flagged & ~is_sentinel(periods.readings).any(axis=0)
        values = periods.mean, *periods.interval(self.options.intervals)
        other.mean, other.low, other.high = (np.where(kept, one, np.nan) for one in values)
        return other

    @cached_property
    def clear_sky(self) -> FloatArray:
        """Each period's power under a clear sky, from the days before it. Zero at night."""
        power = resolve_name(f"spancast.methods.{self.options.site_kind.clear_sky}")
        return np.asarray(power(self.history, self.options, self.starts))

    @cached_property
    def night(self) -> BoolArray:
        """Which periods are night at a solar plant. Other kinds have none."""
        if not (self.options.kind and self.options.site_kind.clear_sky):
            return np.zeros(len(self.starts), bool)
        dark = self.mean <= _DARK * self.history.envelope[1]
        return np.where(np.isnan(self.clear_sky), dark, self.clear_sky == 0)

    @cached_property
    def _shut_down(self) -> BoolArray:
        return np.asarray(self.history.cap(self.starts, self.starts) <= 0)

    def certain(self, target: IntArray, lower: FloatArray, upper: FloatArray) -> BoolArray:
        """Which forecasts had a certain outcome, so that their band earns no credit for holding.

        That is at night at a solar plant, or in a known full outage for which the band has no
        width. `target` is the index of each forecast's period.
        """
        return np.asarray(self.night[target] | (self._shut_down[target] & (lower == upper)))

    @cached_property
    def last_reading(self) -> FloatArray:
        """The last real reading before each period's start."""
        history = self.history
        seen = history.count_by(history.latest(self.starts, worst=Flag.CAPPED))
        return np.where(seen > 0, history.values[seen - 1], np.nan)

    def quality(self, first: int, stop: int) -> dict[str, Any]:
        """Count the missing and flagged readings between two moments, for `scores.json`."""
        history = self.history
        span = slice(max(int(history.count_by(first)), 0), int(history.count_by(stop)))
        flags, missing = history.flags[span], np.isnan(history.values[span])
        sound = np.flatnonzero(~missing & (flags <= Flag.CAPPED))
        longest_gap = int(np.diff(sound, prepend=-1, append=len(flags)).max()) - 1
        counts = np.bincount(flags[~missing], minlength=len(Flag))
        return {
            "step_minutes": history.step / 60,
            "expected": len(flags),
            "missing": int(missing.sum()),
            "flags": {flag.name.lower(): int(counts[flag]) for flag in Flag},
            "longest_gap_hours": longest_gap * history.step / HOUR,
        }
