"""The history as days of 24 hours on the local clock.

Of an hour that the clock repeats, the first is read. An hour that it skips has no reading.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.quality.flags import Flag

HOURS = np.arange(24)
_ENOUGH_OF_AN_HOUR = 0.75
"""The share of an hour's readings from which its mean is still taken."""


class Hours(NamedTuple):
    """The hours of some local days (days, 24): when each starts, and whether the clock shows it."""

    starts: IntArray
    shown: BoolArray

    @classmethod
    def of(cls, history: History, first_day: int, stop_day: int) -> "Hours":
        """The hours of the local days from `first_day` up to `stop_day`, counted from 1970."""
        return _hours(history.clock, _early(history), first_day, stop_day)

    def days(self, chosen: slice) -> "Hours":
        return Hours(self.starts[chosen], self.shown[chosen])

    def readings(self, history: History, until: int) -> FloatArray:
        """The unflagged readings within each hour, as (days, 24, readings in an hour).

        They are NaN where none had been read by `until`, and in an hour that the clock skips.
        """
        places = history.count_by(self.starts)[..., None] + np.arange(HOUR // history.step)
        first, stop = int(places.min()), int(places.max()) + 1
        values = history.readings(first, stop, Flag.OK)
        values[max(int(history.count_by(until)) - first, 0) :] = np.nan
        return np.where(self.shown[..., None], values[places - first], np.nan)

    def means(self, history: History, until: int) -> FloatArray:
        """The mean of each hour that had ended by `until`, if most of it was read."""
        readings = self.readings(history, until)
        if history.step == HOUR:
            return readings[..., 0]
        read = ~np.isnan(readings)
        count = read.sum(axis=-1)
        whole = (count >= _ENOUGH_OF_AN_HOUR * readings.shape[-1]) & (self.starts + HOUR <= until)
        return np.asarray(np.where(read, readings, 0).sum(axis=-1) / np.where(whole, count, np.nan))


@lru_cache(maxsize=64)
def _hours(clock: Clock, early: int, first_day: int, stop_day: int) -> Hours:
    """Hours that start `early` seconds before the clock's. The sites of a fleet share them."""
    local = np.arange(first_day * DAY, stop_day * DAY, HOUR).reshape(-1, 24) - early
    starts = clock.moment(local)
    return Hours(starts, clock.local(starts) == local)


def local_seconds(history: History, moments: int | IntArray) -> IntArray:
    """Where moments lie on the grid of `Hours`: `// DAY` is the day, and `// HOUR` the hour."""
    return history.clock.local(moments) + _early(history)


def _early(history: History) -> int:
    """The seconds by which `Hours` start before the clock's, so that they begin where a period
    does.

    It is zero unless the readings are out of step with the local clock.
    """
    return -int(history.clock.local(history.start)) % history.period
