"""When forecasts are issued, which periods they cover, and when the daily work falls due."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, IntArray
from spancast.history.history import History
from spancast.methods.recipe import Issues
from spancast.options import NEXT_DAY, ForecastOptions, seconds

_PROBES_AN_HOUR, _PROBES_A_DAY = 25, 100


class Task(IntEnum):
    CLOSE_DAY = 0
    LEARN = 1


@dataclass
class Schedule:
    history: History
    options: ForecastOptions

    def __post_init__(self) -> None:
        self.delay = seconds(self.options.delay)

    def known_until(self, issued: int | IntArray) -> IntArray:
        return self.history.known_by(issued - self.delay)

    def issue_times(self, after: int, until: int) -> IntArray:
        """The scheduled issues whose readings end after `after`, and by `until`."""
        history, period = self.history, self.history.period
        first, last = after + self.delay, until + self.delay + period + history.reading_step
        if self.options.issue_at is None:
            times: IntArray = np.arange(int(history.floor(first)), last + 1, period)
        else:
            hours, minutes = map(int, self.options.issue_at.split(":"))
            days = np.arange(first // DAY - 1, last // DAY + 2)
            times = history.clock.moment(days * DAY + hours * HOUR + minutes * MINUTE)
        known = self.known_until(times)
        return times[(after < known) & (known <= until)]

    def is_recorded(self, issued: IntArray) -> IntArray:
        """The places of the issues that calibration learns from: at most one an hour."""
        if self.options.issue_at is not None:
            return np.arange(len(issued))
        return np.flatnonzero(issued % HOUR < self.history.period)

    def spans(self, issued: IntArray) -> tuple[IntArray, IntArray]:
        """The first period of each issue, and its number of periods."""
        history, period = self.history, self.history.period
        if self.options.horizon == NEXT_DAY:
            tomorrow = (history.clock.local(issued) // DAY + 1) * DAY
            first, stop = (history.clock.moment(day) for day in (tomorrow, tomorrow + DAY))
            return history.floor(first + period - 1), (stop - first) // period
        return history.floor(issued + period - 1), np.full(len(issued), self.most_periods)

    @property
    def most_periods(self) -> int:
        horizon = self.options.horizon or ""
        return -(-(25 * HOUR if horizon == NEXT_DAY else seconds(horizon)) // self.history.period)

    def probes(self) -> IntArray:
        """The places in the horizon that calibration learns from: denser at short leads."""
        most = _PROBES_AN_HOUR if self.options.issue_at is None else _PROBES_A_DAY
        if self.most_periods <= most:
            return np.arange(self.most_periods)
        spread = (self.most_periods - most) * np.linspace(0, 1, most) ** 2
        return np.arange(most) + spread.astype(np.int64)

    def issues(self, issued: IntArray, known_until: IntArray, targets: IntArray) -> Issues:
        return Issues(issued, known_until, self.history.latest(known_until), targets)

    def tasks(self, after: int, until: int, interval: int, phase: int) -> list[tuple[int, Task]]:
        """Local midnights, and the moments of learning, after `after` and by `until`."""
        clock = self.history.clock
        first, last = clock.local(np.array([after, until])) // DAY
        midnights = clock.moment(np.arange(first + 1, last + 1) * DAY) if last > first else ()
        lessons = range(after + 1 + (phase - after - 1) % interval, until + 1, interval)
        due = [(int(moment), Task.CLOSE_DAY) for moment in midnights if after < moment <= until]
        return sorted(due + [(moment, Task.LEARN) for moment in lessons])
