"""A site's closed days, with no holes, and the windows of them from which a day is forecast."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.history.local_days import HOURS
from spancast.methods.load.ensemble.calendar_inputs import same_date_before

PAST_DAYS, PAST_WEATHER_DAYS = 42, 8
_YEARS_BACK = 3
_MOST_DAYS = 4 * 366
_SEEN_ONCE = 0.5
_LATE = np.exp((HOURS - 23) / 3)
_WORTH = (0.5 / 24 + 0.5 * _LATE / _LATE.sum()).astype(np.float32)
"""Each hour's share of what a day says about the next. Late hours say most."""
_STALENESS_LEFT = 0.2


class Window(NamedTuple):
    """What `n` forecasts of a day are made from. Days run from the oldest."""

    day: IntArray
    load: FloatArray
    """(n, PAST_DAYS, 24)"""
    read: BoolArray
    """Where `load` is a reading, and no stand-in."""
    holiday: FloatArray
    """(n, PAST_DAYS + 2), up to the day after. From 0 to 1: a holiday may only be suspected."""
    weather: FloatArray
    """(n, PAST_WEATHER_DAYS + 1, channels, 24), up to the day itself."""

    def staleness(self) -> FloatArray:
        """(n,) The age of the readings in days: 0 if yesterday was read whole."""
        missing = ~self.read[:, ::-1] @ _WORTH
        left = np.cumprod(_STALENESS_LEFT + (1 - _STALENESS_LEFT) * missing, axis=1)
        return np.asarray(missing[:, 0] + np.vecdot(missing[:, 1:], left[:, :-1]))


@dataclass
class DailyHistory:
    """One row a day. Forecasts stand in for missing load, and recent days for missing weather."""

    first_day: int
    load: FloatArray
    read: BoolArray
    weather: FloatArray
    days: FloatArray
    """(days, 3) The holiday flag, how like a holiday the load was (NaN if it could not tell),
    and whether the weather was missing."""

    @property
    def today(self) -> int:
        """The first day that is not closed."""
        return self.first_day + len(self.load)

    def extend(
        self, load: FloatArray, read: BoolArray, weather: FloatArray, days: FloatArray
    ) -> None:
        dropped = max(len(self.load) + len(load) - _MOST_DAYS, 0)
        self.first_day += dropped
        self.load = np.concatenate([self.load[dropped:], load], dtype=np.float32)
        self.read = np.concatenate([self.read[dropped:], read])
        self.weather = np.concatenate([self.weather[dropped:], weather])
        self.days = np.concatenate([self.days[dropped:], days], dtype=np.float32)

    def skip(self) -> None:
        """Close a day of a long gap: the day a week before stands in for it."""
        unread = np.zeros((1, 24), bool)
        self.extend(self.load[-7:-6], unread, self.weather[-7:-6], np.array([[0, np.nan, 1]]))

    def amend(self, latest: FloatArray) -> None:
        """Take the last days' readings again, with any that came late or were corrected."""
        latest = latest[-len(self.load) :]
        read = ~np.isnan(latest)
        self.load[-len(latest) :][read] = latest[read]
        self.read[-len(latest) :] = read

    def suspected(self, days: IntArray) -> FloatArray:
        """From 0 to 1: whether load fell like a holiday's on this date in every past year."""
        rows = same_date_before(days, _YEARS_BACK) - self.first_day
        inside = (rows >= 0) & (rows < len(self.days))
        record = np.where(inside, self.days[:, 1].take(rows, mode="clip"), np.nan)
        years = (~np.isnan(record)).sum(axis=-1)
        least = np.fmin.reduce(record, axis=-1, initial=1)
        return np.asarray(least * np.where(years > 1, 1, _SEEN_ONCE * years), np.float32)

    def window(self, days: IntArray, weather: FloatArray, holiday: FloatArray) -> Window:
        """For days up to `today`, given their weather, and (n, 2) holidays then and a day later."""
        rows = (days - self.first_day)[:, None] + np.arange(-PAST_DAYS, 0)
        rows = np.where(rows < 0, rows % 7, rows)  # the first week stands for those before it
        past = self.days[rows]
        holiday = np.concatenate([np.fmax(past[..., 0], past[..., 1]), holiday], axis=1)
        weather = np.concatenate(
            [self.weather[rows[:, -PAST_WEATHER_DAYS:]], weather[:, None]], axis=1
        )
        return Window(days, self.load[rows], self.read[rows], holiday, weather)

    def closed_window(self, days: IntArray) -> Window:
        """The windows from which days that are now closed were forecast: for training."""
        rows, both = days - self.first_day, days[:, None] + np.arange(2)
        flags = self.days[:, 0].take(both - self.first_day, mode="clip") * (both < self.today)
        return self.window(days, self.weather[rows], np.maximum(flags, self.suspected(both)))
