"""A site's closed days, with no holes, and the windows of them from which a day is forecast."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.history.local_days import HOURS

PAST_DAYS, PAST_WEATHER_DAYS = 42, 8
"""How many days of load, and of weather, a forecast is made from."""
_MOST_DAYS = 4 * 366
_LATE = np.exp((HOURS - 23) / 3)
_WORTH = (0.5 / 24 + 0.5 * _LATE / _LATE.sum()).astype(np.float32)
"""Each hour's share of what a day says about the next. Late hours say most."""
_STALENESS_LEFT = 0.2
"""A day that was read whole leaves this share of the staleness of the days before it."""


class Window(NamedTuple):
    """What `n` forecasts of a day are made from: the days before it, oldest first."""

    day: IntArray
    load: FloatArray
    """(n, PAST_DAYS, 24)"""
    read: BoolArray
    """Where `load` is a reading, and no stand-in."""
    holiday: FloatArray
    """(n, PAST_DAYS + 2) 1 on a holiday, up to the day after."""
    weather: FloatArray
    """(n, PAST_WEATHER_DAYS + 1, channels, 24), up to the day itself."""

    def staleness(self) -> FloatArray:
        """How out of date each forecast's readings are, in about days: 0 if yesterday was read
        whole.

        It sums the unread share of each past day, in which late hours count most. A day that was
        read discounts the gaps before it.
        """
        missing = ~self.read[:, ::-1] @ _WORTH
        left = np.cumprod(_STALENESS_LEFT + (1 - _STALENESS_LEFT) * missing, axis=1)
        return np.asarray(missing[:, 0] + np.vecdot(missing[:, 1:], left[:, :-1]))


@dataclass
class DailyHistory:
    """The closed days, one in each row. Forecasts stand in for missing load, and recent days for
    missing weather.
    """

    first_day: int
    load: FloatArray
    read: BoolArray
    weather: FloatArray
    holiday: FloatArray
    no_weather: FloatArray
    """(days,) The share of each day for which the temperature was a stand-in."""

    @property
    def today(self) -> int:
        """The first day that is not closed."""
        return self.first_day + len(self.load)

    def extend(
        self,
        load: FloatArray,
        read: BoolArray,
        weather: FloatArray,
        holiday: FloatArray,
        no_weather: FloatArray,
    ) -> None:
        """Add closed days, and drop the oldest beyond four years."""
        dropped = max(len(self.load) + len(load) - _MOST_DAYS, 0)
        self.first_day += dropped
        self.load = np.concatenate([self.load[dropped:], load], dtype=np.float32)
        self.read = np.concatenate([self.read[dropped:], read])
        self.weather = np.concatenate([self.weather[dropped:], weather])
        self.holiday = np.concatenate([self.holiday[dropped:], holiday], dtype=np.float32)
        self.no_weather = np.concatenate([self.no_weather[dropped:], no_weather], dtype=np.float32)

    def skip(self) -> None:
        """Close a day of a long gap. The day a week before stands in for it."""
        unread = np.zeros((1, 24), bool)
        self.extend(self.load[-7:-6], unread, self.weather[-7:-6], np.zeros(1), np.ones(1))

    def amend(self, latest: FloatArray) -> None:
        """Take the last days' readings again, with any that came late or were corrected."""
        latest = latest[-len(self.load) :]
        read = ~np.isnan(latest)
        self.load[-len(latest) :][read] = latest[read]
        self.read[-len(latest) :] = read

    def window(self, days: IntArray, weather: FloatArray, holiday: FloatArray) -> Window:
        """The days of load, weather and holidays before each of `days`, from which it is forecast.

        `days` may reach up to today. `weather` is each one's own, and `holiday` (n, 2) flags it and
        the day after.
        """
        rows = (days - self.first_day)[:, None] + np.arange(-PAST_DAYS, 0)
        rows = np.where(rows < 0, rows % 7, rows)  # the first week stands for those before it
        holiday = np.concatenate([self.holiday[rows], holiday], axis=1)
        weather = np.concatenate(
            [self.weather[rows[:, -PAST_WEATHER_DAYS:]], weather[:, None]], axis=1
        )
        return Window(days, self.load[rows], self.read[rows], holiday, weather)

    def closed_window(self, days: IntArray) -> Window:
        """The windows from which days that are now closed were forecast, to train on."""
        rows, both = days - self.first_day, days[:, None] + np.arange(2)
        flags = self.holiday.take(both - self.first_day, mode="clip") * (both < self.today)
        return self.window(days, self.weather[rows], flags)
