"""A site's history as the load's experts read it: a row of 24 hours for each local day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.history.history import History
from spancast.history.local_days import Hours, local_seconds
from spancast.history.vintages import Feed
from spancast.methods.load.calendar import SiteCalendar
from spancast.methods.recipe import Issues


@dataclass
class LevelStep:
    """An abrupt, lasting change in the load's level, such as a transfer to another feeder.

    The load before it is read as if it had come after, as in intervention analysis (Box and Tiao
    1975), so that both experts follow at once. The stored readings do not change.
    """

    hour: int
    """The first local hour at the new level, counted from 1970."""
    factor: float = 1.0
    amount: float = 0.0
    """Earlier load is multiplied by `factor` or, if it comes near zero, has `amount` added."""
    undoes_last: bool = False
    """Whether it only ended an excursion, which the step before it began."""


def _at_present_level(load: FloatArray, first_day: int, steps: Sequence[LevelStep]) -> FloatArray:
    """Hourly `load` (days, 24), changed in place by every step that came after each hour."""
    for step in steps:
        before = load.reshape(-1)[: max(step.hour - 24 * first_day, 0)]
        before[:] = before * step.factor + step.amount
    return load


class Days(NamedTuple):
    """Consecutive local days, as they were known at some moment."""

    first: int
    """The first day, counted from 1970."""
    load: FloatArray
    """(days, 24) Hourly means in the readings' unit. NaN for an hour that was not read."""
    ahead: FloatArray
    """(days, columns, 24) The known-ahead columns and the weather, in their own units."""
    holiday: FloatArray
    """(days,) 1 on a holiday."""

    @property
    def stop(self) -> int:
        """The day after the last."""
        return self.first + len(self.load)

    @property
    def read(self) -> BoolArray:
        """Which days have a reading."""
        return np.asarray(~np.isnan(self.load).all(axis=1))

    def between(self, first: int, stop: int) -> "Days":
        """The days from `first` up to, but not including, `stop`."""
        rows = slice(first - self.first, stop - self.first)
        return Days(first, self.load[rows], self.ahead[rows], self.holiday[rows])


class View(NamedTuple):
    """Those of a batch of issues that saw the same weather run. They differ only in how many of
    today's hours had been read, where today is the first day that the experts have not closed."""

    days: Days
    """They end with the day after the last that is forecast."""
    issues: slice
    """Their places in the batch."""
    hours_known: IntArray
    """The distinct numbers of today's hours that they had seen."""
    rows: IntArray
    """Which of those is each issue's."""
    target_hours: IntArray
    """(issues, periods) The hour in which each period lies, counted from today's first."""


def day_of(history: History, moment: int) -> int:
    """The local day in which a moment lies."""
    return int(local_seconds(history, moment)) // DAY


def read_days(
    history: History,
    calendar: SiteCalendar | None,
    steps: Sequence[LevelStep],
    first: int,
    stop: int,
    now: int,
) -> Days:
    """The days from `first` up to `stop`, as known at `now`. Holidays need a `calendar`."""
    hours = Hours.of(history, first, stop)
    ahead = _ahead(history, hours, np.array([now]))[0]
    holiday = calendar.holidays(first, ahead) if calendar else np.zeros(len(ahead), np.float32)
    return Days(first, _at_present_level(hours.means(history, now), first, steps), ahead, holiday)


def views(
    history: History,
    calendar: SiteCalendar,
    steps: Sequence[LevelStep],
    issues: Issues,
    today: int,
    days_before: int,
) -> Iterator[View]:
    """Split a batch of issues into runs that saw the same weather forecast, and yield each one's
    data.

    `today` is the first local day that has not been learned. The data starts `days_before` it, and
    has load up to today only. If the issues are to be made without weather, that is blanked from
    today on.
    """
    first = today - days_before
    target_hours = local_seconds(history, issues.targets) // HOUR - 24 * today
    hours = Hours.of(history, first, today + int(target_hours.max()) // 24 + 2)
    load = np.full(hours.starts.shape, np.nan)
    closed_or_open = slice(days_before + 1)
    load[closed_or_open] = hours.days(closed_or_open).means(history, int(issues.known_until.max()))
    load = _at_present_level(load, first, steps)
    seen_until = np.minimum(issues.known_until, issues.latest + HOUR)
    hours_known = hours.starts[days_before].searchsorted(seen_until - HOUR, "right")
    # Only a file of runs can change from one issue to the next.
    aheads = _ahead(history, hours, issues.issued[: None if Feed.WEATHER in history.feeds else 1])
    starts = [at for at in range(len(aheads)) if not at or _differ(aheads[at], aheads[at - 1])]
    for start, stop in zip(starts, [*starts[1:], len(hours_known)], strict=True):
        ahead, own = aheads[start], slice(start, stop)
        days = Days(first, load, ahead, calendar.holidays(first, ahead))
        if not issues.with_weather:
            ahead[days_before:] = np.nan
        known = np.array(sorted(set(hours_known[own].tolist())))
        yield View(days, own, known, known.searchsorted(hours_known[own]), target_hours[own])


def _differ(first: FloatArray, second: FloatArray) -> bool:
    return not np.array_equal(first, second, equal_nan=True)


def _ahead(history: History, hours: Hours, issued: IntArray) -> FloatArray:
    """(issues, days, columns, 24) The known-ahead columns at the middle of each hour."""
    return history.ahead(hours.starts[None] + HOUR // 2, issued[:, None, None]).swapaxes(2, 3)
