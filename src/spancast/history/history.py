"""A site's readings on a regular grid, their flags, and what is known ahead."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spancast.arrays import DAY, BoolArray, FloatArray, IntArray
from spancast.history.clock import Clock
from spancast.history.periods import Periods
from spancast.history.running_maximum import RunningMaximum
from spancast.history.vintages import Feed, Vintages
from spancast.quality.flags import LOOKBACK, WORST_FLAG, Checks, Flag
from spancast.quality.held_back import flag_curtailment, flag_outages

_LONGEST_MEMORY = 4 * 366 * DAY
_MOST_READINGS = 550_000
_OVER_NAMEPLATE = 1.05


@dataclass
class History:
    """A regular grid of places: place `i` covers `step` seconds from `start + i * step`.

    `start` is a period's start. In a backtest the grid holds the future too, so whoever reads it
    for a moment must stop there. `worst` is the highest flag that still counts as a reading.
    """

    clock: Clock
    start: int
    step: int
    period: int
    envelope: list[float]
    """The usual lowest and highest reading when the model was fitted."""
    values: FloatArray = field(default_factory=lambda: np.zeros(0))
    flags: IntArray = field(default_factory=lambda: np.zeros(0, np.uint8))
    highs: RunningMaximum = field(default_factory=RunningMaximum)
    negated_lows: RunningMaximum = field(default_factory=RunningMaximum)
    feeds: dict[str, Vintages] = field(default_factory=dict)
    """Everything but the readings, by the feed's name. A site has only those that it uses."""
    generates: bool = False
    """Whether the site is a generator, for which zero and a setpoint are real states."""
    fixed_limit: float | None = None
    """A --limit that is a number. One that is a column is a feed."""
    accepted: list[list[int]] = field(default_factory=list)
    """The spans, as [from, to), whose readings the user has declared real."""
    reading_step: int = 0
    """The readings' own step, where a period is not a whole number of them; otherwise 0."""
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """For what is derived from the history. Emptied when that changes, and never saved."""

    @property
    def end(self) -> int:
        return self.start + len(self.values) * self.step

    @property
    def per_period(self) -> int:
        return self.period // self.step

    @property
    def memory(self) -> int:
        """How many seconds of the past are kept."""
        return min(_LONGEST_MEMORY, _MOST_READINGS * self.step)

    @property
    def ahead_feeds(self) -> list[Vintages]:
        """The feeds that methods take as inputs for the periods that they forecast."""
        return [self.feeds[name] for name in (Feed.COLUMNS, Feed.WEATHER) if name in self.feeds]

    @property
    def ahead_names(self) -> list[str]:
        return [name for feed in self.ahead_feeds for name in feed.names]

    def floor(self, moments: int | IntArray) -> IntArray:
        """The start of the period in which each moment lies."""
        return np.asarray(moments - (moments - self.start) % self.period)

    def known_by(self, moments: int | IntArray) -> IntArray:
        """The end of the last period whose readings have all ended by each moment."""
        return self.floor(moments - (moments - self.start) % (self.reading_step or self.step))

    def known_at(self, ends: int | IntArray) -> IntArray:
        """When the last reading of a period that ends at each moment has ended."""
        return np.asarray(ends + (self.start - ends) % (self.reading_step or self.step))

    def count_by(self, moments: int | IntArray) -> IntArray:
        """How many places of the grid have ended by each moment."""
        return np.asarray((moments - self.start) // self.step)

    def readings(self, first: int, stop: int, worst: Flag = Flag.HELD) -> FloatArray:
        """Places `first` to `stop`, with NaN for a gap, a worse flag or a place off the grid."""
        found = np.full(stop - first, np.nan)
        inside = slice(max(first, 0), max(min(stop, len(self.values)), 0))
        usable = self.flags[inside] <= int(worst)  # NumPy would widen the flags for an enumeration
        np.copyto(found[inside.start - first :][: len(usable)], self.values[inside], where=usable)
        return found

    def periods(self, starts: IntArray, worst: Flag = Flag.OK) -> Periods:
        """The periods that start at these moments."""
        places = np.add.outer(np.arange(self.per_period), self.count_by(starts))
        if not len(self.values):
            return Periods(np.full(places.shape, np.nan))
        usable = (places >= 0) & (places < len(self.values))
        usable &= self.flags.take(places, mode="clip") <= int(worst)
        return Periods(np.where(usable, self.values.take(places, mode="clip"), np.nan))

    def latest(self, moments: IntArray, worst: Flag = Flag.HELD) -> IntArray:
        """The end of the last usable reading that had ended by each moment; `start` if none."""
        counts = np.minimum(np.maximum(self.count_by(moments), 0), len(self.values))
        earliest, stop, reach = int(counts.min()), int(counts.max()), 16
        while True:
            first = max(earliest - reach, 0)
            ends = (~np.isnan(self.readings(first, stop, worst))).nonzero()[0] + (first + 1)
            if first == 0 or (len(ends) and ends[0] <= earliest):
                ends = np.concatenate([[0], ends])
                return self.start + self.step * ends[ends.searchsorted(counts, "right") - 1]
            reach *= 16

    def read_until(self, moments: IntArray) -> IntArray:
        """The end of the last whole period that had been read by each moment, flagged or not."""
        return self.floor(self.latest(moments, WORST_FLAG))

    def highest(self, moments: int | IntArray) -> FloatArray:
        """The highest real reading that had ended by each moment."""
        return self.highs.by(moments)

    def lowest(self, moments: int | IntArray) -> FloatArray:
        return -self.negated_lows.by(moments)

    def ceiling(self, moments: int | IntArray, capacity: float | None) -> FloatArray:
        """The most that a plant can give, as known at each moment.

        Turbines at rated power read a little over their nameplate, so such readings lift it. A
        capacity that the usual readings pass by far is a cap of the user's, and stands.
        """
        highest = self.highest(moments)
        if capacity is None:
            return highest
        most = _OVER_NAMEPLATE * capacity
        return np.clip(highest, capacity, most if self.envelope[1] <= most else capacity)

    def observed(self, first: int, stop: int) -> FloatArray:
        """(places, columns) The --observed columns beside `readings(first, stop)`; NaN in gaps.

        Like a reading, a value is known once its place has ended.
        """
        if (feed := self.feeds.get(Feed.OBSERVED)) is None:
            return np.zeros((stop - first, 0))
        starts = self.start + self.step * np.arange(first, stop)
        return feed.at(starts + self.step // 2, starts + self.step)

    def ahead(self, moments: IntArray, issued: int | IntArray) -> FloatArray:
        """The columns of `ahead_names` (last axis) at each instant, as known at `issued`."""
        parts = [feed.at(moments, issued) for feed in self.ahead_feeds]
        return np.concatenate(parts, axis=-1) if parts else np.zeros((*moments.shape, 0))

    def in_service(self, starts: IntArray, issued: int | IntArray) -> Periods | None:
        """The capacity in service through the periods that start at these moments."""
        return self._plan(Feed.AVAILABLE, starts, issued)

    def limit(self, starts: IntArray, issued: int | IntArray) -> Periods | None:
        """The export limit or setpoint through the periods that start at these moments."""
        if self.fixed_limit is not None:
            return Periods(np.full((1, *starts.shape), self.fixed_limit))
        return self._plan(Feed.LIMIT, starts, issued)

    def cap(self, starts: IntArray, issued: int | IntArray) -> FloatArray:
        """The highest mean that the capacity in service and the limit allow; inf with neither."""
        caps = np.full((1, *starts.shape), np.inf)
        for plan in (self.in_service(starts, issued), self.limit(starts, issued)):
            if plan:
                caps = np.fmin(caps, np.maximum(plan.readings, 0))
        return np.asarray(caps.mean(axis=0))

    def _plan(self, name: str, starts: IntArray, issued: int | IntArray) -> Periods | None:
        if (plan := self.feeds.get(name)) is None:
            return None
        middles = np.add.outer(np.arange(self.per_period) * self.step + self.step // 2, starts)
        return Periods(plan.at(middles, issued)[..., 0])

    def put(self, places: IntArray, values: FloatArray, recheck_from: int | None = None) -> None:
        """Take new or corrected readings, in order of place, and flag from the first change on."""
        if len(places) and (extra := int(places[-1]) + 1 - len(self.values)) > 0:
            self.values = np.concatenate([self.values, np.full(extra, np.nan)])
        changed = places[self.values[places] != values]
        self.values[places] = values
        first = min([len(self.flags), *changed[:1].tolist()])
        first = first if recheck_from is None else max(min(first, recheck_from), 0)
        if first < len(self.values):
            self.cache.clear()
            self._flag_from(first)

    def is_accepted(self, places: IntArray) -> BoolArray:
        """Whether the user has declared the readings at these places real."""
        found = np.zeros(len(places), bool)
        for first, stop in self.accepted:
            starts = self.start + places * self.step
            found |= (starts + self.step > first) & (starts < stop)
        return found

    def accept(self, spans: list[list[int]]) -> None:
        """Take the readings in these spans as real from now on."""
        self.accepted = self.accepted + [span for span in spans if span not in self.accepted]
        first = int(self.count_by(min(span[0] for span in spans)))
        self.put(np.zeros(0, np.int64), np.zeros(0), recheck_from=first)

    def reflag(self) -> None:
        """Derive the flags and the running extremes again, from the readings and the feeds."""
        self.put(np.zeros(0, np.int64), np.zeros(0), recheck_from=0)

    def _flag_from(self, first: int) -> None:
        context, moment = max(first - LOOKBACK // self.step, 0), self.start + first * self.step
        low = min(self.envelope[0], float(self.lowest(moment)))
        high = max(self.envelope[1], float(self.highest(moment)))
        usual = self.envelope[0], self.envelope[1]
        flags = Checks(self.step, usual, self.generates, self.reading_step).flags(
            self.values[context:],
            self.flags[context:first],
            (low, high),
            self.is_accepted(np.arange(context, len(self.values))),
        )
        values = self.values[first:]
        ends = moment + self.step * np.arange(1, len(values) + 1)
        real = np.where((flags <= Flag.HELD) | (flags == Flag.STUCK), values, np.nan)
        self.highs.rewrite(ends, real)
        self.negated_lows.rewrite(ends, -real)
        for name, flag in ((Feed.AVAILABLE, flag_outages), (Feed.LIMIT, flag_curtailment)):
            if plan := self.feeds.get(name):
                cap = plan.at(ends - self.step + self.step // 2, ends)[:, 0]
                flag(flags, values, cap, np.maximum(self.highest(ends), self.envelope[1]))
        self.flags = np.concatenate([self.flags[:first], flags])

    def forget_old(self, now: int) -> None:
        # The grid must go on starting where both a period and a reading do.
        cycle = math.lcm(self.period, self.reading_step or self.step) // self.step
        first = min(int(self.count_by(now - self.memory)), len(self.values) - 1) // cycle * cycle
        if first > 0:
            self.start += first * self.step
            self.values, self.flags = self.values[first:], self.flags[first:]
            self.cache.clear()
        for feed in self.feeds.values():
            feed.forget(self.start, now)
