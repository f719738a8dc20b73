"""One site's weekend and holidays. Days are local, and counted from 1970."""

import re
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.history.public_holidays import holiday_days, worked_days

MIDWEEK, FRIDAY, SATURDAY, SUNDAY = 2, 4, 5, 6
_WEEKENDS = ((5, 6), (4, 5), (3, 4))
"""The weekends in use in the world, as weekdays counted from Monday."""
_CLEAR_WEEKEND = 10
"""Another weekend than the usual one must stand out from chance by this ratio of variances."""
_HOLIDAY = re.compile(
    r"holiday|^(is_?)?hol$|festiv|feriado|f[ée]ri[ée](?!n)|feiertag|feestdag", re.I
)
_MOST_HOLIDAYS = 0.15
"""A column that marks a larger share of the days is something else, such as a weekend flag."""


@dataclass
class Week:
    """Where the site's weekend falls."""

    last_day_off: int = SUNDAY
    worked: IntArray = field(default_factory=lambda: np.zeros(0, np.int64))
    """Weekend days that are worked in exchange for a holiday, as in China."""

    def weekdays(self, days: IntArray) -> IntArray:
        """Each day's weekday from 0 to 6, turned so that the weekend is 5 and 6."""
        weekday = (days + (3 + SUNDAY - self.last_day_off)) % 7
        return (
            np.where(np.isin(days, self.worked), MIDWEEK, weekday) if len(self.worked) else weekday
        )


@dataclass
class SiteCalendar:
    """The site's week, and its holidays from `--holidays` or from a known-ahead column."""

    week: Week
    public_holidays: IntArray
    """The days of `--holidays`."""
    holiday_columns: list[int]
    """Places in `History.ahead_names`."""
    knows_holidays: bool = False
    """Whether either source has ever marked a day. If not, any day may be a holiday."""

    @classmethod
    def of(
        cls,
        place: str | None,
        days: IntArray,
        load: FloatArray,
        names: list[str],
        ahead: FloatArray,
    ) -> Self:
        """Find a site's weekend and holidays, from the region `place` and from its own data.

        `days` count from 1970, and `load` is (days, 24). `ahead` (days, columns, 24) has the known-
        ahead columns called `names`, of which any may be a holiday flag.
        """
        span = int(days[0]), int(days[-1])
        week = Week(find_last_day_off(days, load), worked_days(place, *span))
        columns = [
            at for at, name in enumerate(names) if _is_holiday_flag(name, ahead[:, at], load)
        ]
        listed = holiday_days(place, *span)
        return cls(week, listed, columns, bool(len(listed) or (ahead[:, columns] > 0).any()))

    def holidays(self, first_day: int, ahead: FloatArray) -> FloatArray:
        """1 for each holiday among the days from `first_day` on, and otherwise 0.

        A day counts if it is a public holiday, or if a holiday column of `ahead` (days, columns,
        24) marks most of its known hours.
        """
        holiday = np.zeros(len(ahead), np.float32)
        for column in self.holiday_columns:
            flags = ahead[:, column]
            holiday[(flags > 0).sum(axis=-1) > (flags <= 0).sum(axis=-1)] = 1
        if len(self.public_holidays):
            first, stop = self.public_holidays.searchsorted([first_day, first_day + len(ahead)])
            holiday[self.public_holidays[first:stop] - first_day] = 1
        return holiday


def find_last_day_off(days: IntArray, load: FloatArray) -> int:
    """The weekday that ends the site's weekend.

    It is Sunday, unless another weekend is quieter and clearly differs more from the other days.
    `load` is (days, 24), and may hold NaN.
    """
    weeks = load[: len(load) // 7 * 7].reshape(-1, 7, 24)
    weeks = weeks[np.isnan(weeks).mean(axis=2).max(axis=1, initial=0) < 0.25]
    if len(weeks) < 2:
        return SUNDAY
    weeks = np.nan_to_num(weeks - np.nanmean(weeks, axis=1, keepdims=True))
    is_off = np.array([np.isin(Week().weekdays(days[:7]), weekend) for weekend in _WEEKENDS])
    # For each week and candidate weekend: the mean of its two days less that of the other five.
    contrasts = (is_off / 2 - ~is_off / 5) @ weeks
    sizes = (contrasts.mean(axis=0) ** 2).mean(axis=1)
    by_chance = contrasts.var(axis=0, ddof=1).mean(axis=1) / len(weeks)
    best = int(sizes.argmax())
    is_clear = sizes[best] > 2 * sizes[0] + _CLEAR_WEEKEND * by_chance[best]
    return _WEEKENDS[best][1] if is_clear and contrasts[:, best].mean() < 0 else SUNDAY


def _is_holiday_flag(name: str, column: FloatArray, load: FloatArray) -> bool:
    """Whether a known-ahead column (days, 24) marks public holidays.

    One that is named so counts, unless it is about schools or marks too many days. Any other must
    be a rare 0/1 flag on whole days, on most of which the daytime load was lower than a week
    before.
    """
    if _HOLIDAY.search(name):
        # A new site's first few days may well be holidays.
        most = 2 * _MOST_HOLIDAYS * max(column.size, 21 * 24)
        return bool(np.sum(column > 0) <= most and "school" not in name.lower())
    share = (column == 1).mean(axis=1)
    is_flag = np.mean((column == 0) | (column == 1) | np.isnan(column)) > 0.98
    flagged = share > 0.5
    if not (is_flag and 0 < flagged.mean() <= _MOST_HOLIDAYS and share[flagged].mean() > 0.9):
        return False
    change = (load[7:, 8:20] - load[:-7, 8:20]).mean(axis=1)
    change = change[flagged[7:] & ~flagged[:-7] & ~np.isnan(change)]
    return len(change) > 0 and np.mean(change < 0) >= 0.65
