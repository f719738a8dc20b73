"""The ensemble's inputs from the date: the weekday, the season, holidays and days near them."""

from functools import cache

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.models.loadnet.inputs import easter_sundays, month_and_day

_CYCLE = 4 * 365 + 1
"""The days after which dates repeat."""
_YEAR, _HARMONICS = 365.25, 6
_CHRISTMAS_DATES = ((1224, 1231), (1225, 101), (1226, 102))
"""The eves, the days and the days after of Christmas and New Year, as 100 * month + day."""
_FROM_EASTER = (-3, 1, 2)
"""Maundy Thursday and the two days after Easter, which only some regions take off."""


def seasons(days: IntArray) -> FloatArray:
    """(n, k) The sine and cosine of the time of year, then of twice it, and so on."""
    return np.asarray(_table()[days % _CYCLE, : 2 * _HARMONICS])


def calendar_inputs(
    days: IntArray, weekday: IntArray, holiday: FloatArray
) -> dict[str, FloatArray]:
    """The calendar's inputs for `n` days by name, each (n, k).

    `holiday` (n, 9) runs from a week before each day to the day after it.
    """
    week_ago, two_ago, yesterday, today, tomorrow = holiday.T[[0, 5, 6, 7, 8], :, None]
    is_day = np.eye(7, dtype=np.float32)[weekday]
    monday, tuesday, _, _, friday, saturday, sunday = is_day.T[..., None]
    working = 1 - saturday - sunday
    christmas = _table()[days % _CYCLE, 2 * _HARMONICS :]
    return {
        "weekday": is_day,
        "holiday": today,
        "holiday on a working day": today * working,
        "holiday yesterday": yesterday,
        "holiday yesterday, on a working day": yesterday * (1 - sunday - monday),
        "holiday two days ago, on a working day": two_ago * (1 - monday - tuesday),
        "working day, a week after a holiday": week_ago * working,
        "working day before a holiday": tomorrow * working,
        "Friday after a holiday": yesterday * friday,
        "Monday before a holiday": tomorrow * monday,
        "working day in the Christmas week": christmas[:, :1] * working * (1 - today),
        "Christmas and New Year: eve, day, and day after": christmas[:, 1:],
        "around Easter": _easter_days().take(days, axis=0, mode="clip"),
    }


@cache
def _easter_days() -> BoolArray:
    """(days from 1970, k) Which days lie at each distance of _FROM_EASTER."""
    sundays = easter_sundays()
    table = np.zeros((sundays[-1] + 300, len(_FROM_EASTER)), bool)
    table[sundays[:, None] + _FROM_EASTER, np.arange(len(_FROM_EASTER))] = True
    return table


@cache
def _table() -> FloatArray:
    """For each day of the cycle: the seasons' waves, the Christmas week, and its special days."""
    angle, dates = 2 * np.pi * np.arange(_CYCLE) / _YEAR, month_and_day(np.arange(_CYCLE))
    waves = [wave((turns + 1) * angle) for turns in range(_HARMONICS) for wave in (np.sin, np.cos)]
    christmas = [(dates >= 1224) | (dates <= 102), *(np.isin(dates, d) for d in _CHRISTMAS_DATES)]
    return np.column_stack([*waves, *christmas]).astype(np.float32)
