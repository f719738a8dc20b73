"""When forecasts are issued, which periods they cover, and when the daily work falls due."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, BoolArray, IntArray
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.methods.recipe import Issues
from spancast.options import NEXT_DAY, ForecastOptions, seconds

_PROBES_AN_HOUR, _PROBES_A_DAY = 25, 100
"""The most periods of one issue that are recorded, for frequent issues and for daily ones."""
_SHORT_HORIZON, _SPARSE_RECORD = 6 * HOUR, 5 * HOUR
"""Up to this horizon one issue an hour is recorded. Longer forecasts overlap so much that one in
five hours teaches as well, and five hours work their way round the clock."""


class Task(IntEnum):
    """Work that falls due by the data's clock: closing a day at local midnight, and training."""

    CLOSE_DAY = 0
    LEARN = 1


@dataclass
class Schedule:
    """A site's issue times, horizons and tasks, from its options. Times are seconds since 1970."""

    history: History
    options: ForecastOptions

    def __post_init__(self) -> None:
        self.delay = seconds(self.options.delay)

    def known_until(self, issued: int | IntArray) -> IntArray:
        """The end of the last period whose readings have arrived by each issue, given their
        delay."""
        return self.history.known_by(issued - self.delay)

    def issue_times(self, after: int, until: int) -> IntArray:
        """The scheduled issues whose readings end after `after`, and by `until`."""
        history, period = self.history, self.history.period
        first, last = after + self.delay, until + self.delay + period + history.reading_step
        if self.options.issue_at is None:
            times: IntArray = np.arange(int(history.floor(first)), last + 1, period)
        else:
            days = np.arange(first // DAY - 1, last // DAY + 2)
            times = history.clock.moment(days * DAY + _seconds_into_day(self.options.issue_at))
        known = self.known_until(times)
        return times[(after < known) & (known <= until)]

    def is_recorded(self, issued: IntArray, least_interval: int = HOUR) -> BoolArray:
        """Whether each scheduled issue enters the track record. Every daily one does.

        Of frequent ones, one an hour does, or one in five hours for a long horizon, and never more
        than one in `least_interval` seconds.
        """
        if self.options.issue_at is not None:
            return np.ones(len(issued), bool)
        usual = HOUR if self.options.longest_horizon <= _SHORT_HORIZON else _SPARSE_RECORD
        return issued % max(usual, least_interval) < self.history.period

    def spans(self, issued: IntArray) -> tuple[IntArray, IntArray]:
        """The start of each issue's first period, and its number of periods."""
        history, period = self.history, self.history.period
        first = history.floor(issued + period - 1)
        if not self.options.ends_tomorrow:
            return first, np.full(len(issued), self.most_periods)
        tomorrow = (history.clock.local(issued) // DAY + 1) * DAY
        start, stop = history.floor(
            history.clock.moment(np.add.outer([0, DAY], tomorrow)) + period - 1
        )
        first = start if self.options.horizon == NEXT_DAY else first
        return first, (stop - first) // period

    @property
    def most_periods(self) -> int:
        """The number of periods in the longest issue."""
        return -(-self.options.longest_horizon // self.history.period)

    def probes(self) -> IntArray:
        """The indices of the horizon's periods whose forecasts are kept and learned from."""
        most = _PROBES_AN_HOUR if self.options.issue_at is None else _PROBES_A_DAY
        return sampled_leads(self.most_periods, most)

    def issues(self, issued: IntArray, known_until: IntArray, targets: IntArray) -> Issues:
        """The forecasts to ask of a method, with the last sound reading that each may see."""
        return Issues(issued, known_until, self.history.latest(known_until), targets)

    def tasks(self, after: int, until: int, interval: int, phase: int) -> list[tuple[int, Task]]:
        """The tasks that fall due after `after` and by `until`, in order, each with its moment.

        Learning falls `phase` seconds into each `interval`.
        """
        clock = self.history.clock
        first, last = clock.local(np.array([after, until])) // DAY
        midnights = clock.moment(np.arange(first + 1, last + 1) * DAY) if last > first else ()
        lessons = range(after + 1 + (phase - after - 1) % interval, until + 1, interval)
        due = [(int(moment), Task.CLOSE_DAY) for moment in midnights if after < moment <= until]
        return sorted(due + [(moment, Task.LEARN) for moment in lessons])


def is_day_ahead_row(issued: IntArray, starts: IntArray, clock: Clock, gate: str) -> BoolArray:
    """Which rows of a forecast table make up the day-ahead forecasts.

    For each local day, those are its periods in the last forecast that was issued by the `gate`,
    such as "11:00", on the day before. `issued` and `starts` are the rows' issue and period.
    """
    days, day_of_row = np.unique(clock.local(starts) // DAY, return_inverse=True)
    in_time = issued <= clock.moment((days - 1) * DAY + _seconds_into_day(gate))[day_of_row]
    last = np.full(len(days), np.iinfo(np.int64).min)
    np.maximum.at(last, day_of_row[in_time], issued[in_time])
    return np.asarray(issued == last[day_of_row])


def _seconds_into_day(clock_time: str) -> int:
    hours, minutes = map(int, clock_time.split(":"))
    return hours * HOUR + minutes * MINUTE


def sampled_leads(count: int, most: int) -> IntArray:
    """The indices of at most `most` of so many leads, which lie closer together at short leads."""
    if count <= most:
        return np.arange(count)
    return np.arange(most) + ((count - most) * np.linspace(0, 1, most) ** 2).astype(np.int64)
