"""Tables over the year and the solar day, and where a moment lies in them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.history.clock import Clock

YEAR = 365.2425 * DAY
SEASONS, SLOTS = 48, 96
"""A table has a row for each 48th of the year from 1 January, and a column for each quarter hour of
true solar time from midnight."""
_SLOT = DAY / SLOTS
_JANUARY_AND_JULY = np.array(["2020-01-15", "2020-07-15"], "datetime64[s]").astype(np.int64)
_ROWS = np.arange(SEASONS + 1)


@dataclass
class Sun:
    """The sun as it stands over one site, on the clock of that site's readings."""

    latitude: float
    noon: float
    """Mean solar noon, in seconds after midnight in UTC or on a plain clock."""
    equation_of_time: FloatArray
    """(SEASONS,) The seconds by which true solar time is ahead of mean solar time."""
    irradiance: FloatArray
    """A table of clear-sky irradiance on level ground, in kW/m²."""
    summer_time: str | None = None
    """A zone whose summer time a plain clock follows. `noon` is then that of its winter."""

    def places(self, moments: IntArray) -> tuple[FloatArray, FloatArray]:
        """Each moment's season and true solar time, as a fractional row and column of a clear-sky
        table.
        """
        moments = without_summer_time(moments, self.summer_time)
        season = season_of(moments)
        ahead = np.interp(season, _ROWS, self.equation_of_time[_ROWS % SEASONS])
        return season, (moments % DAY + (ahead + (1.5 * DAY - self.noon))) / _SLOT % SLOTS

    def look_up(self, table: FloatArray, middles: IntArray, length: int = 0) -> FloatArray:
        """A table's mean over `length` seconds around each moment."""
        return interpolate(table, length, *self.places(middles))


def without_summer_time(moments: IntArray, zone: str | None) -> IntArray:
    """Moments on a plain clock that follows a zone's summer time, as its winter clock shows
    them."""
    if zone is None:
        return moments
    clock = Clock(zone)
    winter = clock.offset(_JANUARY_AND_JULY).min()
    return np.asarray(moments - (clock.offset(moments - winter) - winter))


def season_of(moments: IntArray) -> FloatArray:
    """Each moment's row in a table, with its fraction."""
    return np.asarray(moments * (SEASONS / YEAR) % SEASONS)


@lru_cache(maxsize=32)
def _averaged(table: bytes, length: int) -> FloatArray:
    """A table's moving mean over `length` seconds of the day, flattened for `interpolate`.

    It has two more rows and columns, which wrap around. The table comes as bytes, to be cached.
    """
    half = max(length / _SLOT, 1) / 2
    reach = int(np.ceil(half - 0.5))
    rows = np.frombuffer(table, np.float32).reshape(SEASONS, SLOTS).astype(np.float64)
    rows = rows[np.arange(SEASONS + 2) % SEASONS][:, np.arange(-reach, SLOTS + 2 + reach) % SLOTS]
    weights = np.minimum(half + 0.5 - np.abs(np.arange(-reach, reach + 1)), 1) / (2 * half)
    return np.ravel(sum(w * rows[:, at : at + SLOTS + 2] for at, w in enumerate(weights)))


def interpolate(table: FloatArray, length: int, season: FloatArray, slot: FloatArray) -> FloatArray:
    """Read a table over the year and the solar day, as its mean over `length` seconds.

    `season` and `slot` are fractional rows and columns. The interpolation is bilinear, and wraps
    around both.
    """
    flat = _averaged(table.astype(np.float32, copy=False).tobytes(), length)
    row, column = season.astype(np.int64), slot.astype(np.int64)
    at, across = row * (SLOTS + 2) + column, slot - column
    early, late = (
        (left := flat[first]) + across * (flat[first + 1] - left) for first in (at, at + SLOTS + 2)
    )
    return np.asarray(early + (season - row) * (late - early))
