"""A site's readings on a regular grid, their flags, its plans, and what is known ahead."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import DAY, BoolArray, FloatArray, IntArray
from spancast.history.clock import Clock
from spancast.history.plans import ISSUED, START, Plan
from spancast.history.regrid import Periods
from spancast.history.vintages import ALWAYS, Feed, Vintages, newest_run
from spancast.quality.flags import (
    LOOKBACK,
    WORST_FLAG,
    Checks,
    Envelope,
    Flag,
    flag_curtailment,
    flag_outages,
)
from spancast.quality.thresholds import OVER_NAMEPLATE

_LONGEST_MEMORY, _MOST_READINGS = 4 * 366 * DAY, 550_000
"""Seconds and places that a history keeps. Older readings add little, and slow every update."""
_LEAST_FACTOR = 0.1
"""With less than this share of a load left, scaling it up again would magnify only noise."""
_CAPS = {
    Feed.AVAILABLE: flag_outages,
    Feed.LIMIT: flag_curtailment,
    Feed.CURTAILED: flag_curtailment,
}
"""The plans that can hold a plant down, each with what flags the readings that it did."""


@dataclass
class RunningMaximum:
    """The highest value that a series had shown by any moment. Only its rises are kept."""

    moments: IntArray = field(default_factory=lambda: np.array([-(2**62)]))
    values: FloatArray = field(default_factory=lambda: np.array([-np.inf]))

    def by(self, moments: int | IntArray) -> FloatArray:
        """The maximum at each moment; minus infinity before the first value."""
        return self.values[self.moments.searchsorted(moments, "right") - 1]

    def rewrite(self, moments: IntArray, values: FloatArray) -> None:
        """Work the maximum out again from the first of these `moments` on, given their `values`."""
        kept = self.moments.searchsorted(moments[0])
        running = np.fmax.accumulate(np.concatenate([self.values[kept - 1 : kept], values]))
        rises = values > running[:-1]
        self.moments = np.concatenate([self.moments[:kept], moments[rises]])
        self.values = np.concatenate([self.values[:kept], values[rises]])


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
    """The seconds over which a forecast is a mean: a whole number of steps."""
    envelope: list[float]
    """The usual lowest and highest reading when the model was fitted."""
    values: FloatArray = field(default_factory=lambda: np.zeros(0))
    flags: IntArray = field(default_factory=lambda: np.zeros(0, np.uint8))
    highs: RunningMaximum = field(default_factory=RunningMaximum)
    negated_lows: RunningMaximum = field(default_factory=RunningMaximum)
    feeds: dict[str, Vintages] = field(default_factory=dict)
    """The columns that came with times, by the feed's name. A site has only those that it uses."""
    plans: dict[str, Plan] = field(default_factory=dict)
    """The plans that came as spans, by the name of the feed that they add to."""
    generates: bool = False
    """Whether the site is a generator, for which zero and a setpoint are real states."""
    follows_sun: bool = False
    fixed_limit: float | None = None
    """A --limit that is a number. One that is a column is a feed."""
    accepted: list[list[int]] = field(default_factory=list)
    """The spans, as [from, to), whose readings the user has declared real."""
    reading_step: int = 0
    """The readings' own step, where a period is not a whole number of them; otherwise 0."""
    switching_known_at: int = ALWAYS
    """Switching that was announced by this moment is also taken out of the earlier readings."""
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """For what is derived from the history. Emptied when that changes, and never saved."""

    @property
    def end(self) -> int:
        """The end of the grid of readings, in seconds since 1970."""
        return self.start + len(self.values) * self.step

    @property
    def per_period(self) -> int:
        """How many steps of the readings' grid make one forecast period."""
        return self.period // self.step

    @property
    def memory(self) -> int:
        """How many seconds of the past are kept."""
        return min(_LONGEST_MEMORY, _MOST_READINGS * self.step)

    @property
    def ahead_feeds(self) -> list[Vintages]:
        """The feeds that methods take as inputs for the periods that they forecast."""
        return [self.feeds[name] for name in Feed.AHEAD if name in self.feeds]

    @property
    def ahead_names(self) -> list[str]:
        """The names of the known-ahead and weather columns, in the order of `ahead`."""
        return [name for feed in self.ahead_feeds for name in feed.names]

    def floor(self, moments: int | IntArray) -> IntArray:
        """The start of the period in which each moment lies."""
        return np.asarray(moments - (moments - self.start) % self.period)

    def known_by(self, moments: int | IntArray) -> IntArray:
        """The end of the last period whose readings have all ended by each moment.

        Where a meter's reading runs past a period's end, that period is known only once the reading
        ends.
        """
        return self.floor(moments - (moments - self.start) % (self.reading_step or self.step))

    def known_at(self, ends: int | IntArray) -> IntArray:
        """When the last reading of a period that ends at each moment has ended."""
        return np.asarray(ends + (self.start - ends) % (self.reading_step or self.step))

    def count_by(self, moments: int | IntArray) -> IntArray:
        """How many steps of the grid have ended by each moment: the index of the next one."""
        return np.asarray((moments - self.start) // self.step)

    def readings(self, first: int, stop: int, worst: Flag = Flag.HELD) -> FloatArray:
        """The readings from index `first` up to `stop` of the regular grid.

        They are NaN in a gap, off the grid, and where the quality flag is above `worst`.
        """
        found = np.full(stop - first, np.nan)
        inside = slice(max(first, 0), max(min(stop, len(self.values)), 0))
        usable = self.flags[inside] <= int(worst)  # NumPy would widen the flags for an enumeration
        np.copyto(found[inside.start - first :][: len(usable)], self.values[inside], where=usable)
        return found

    def periods(self, starts: IntArray, worst: Flag = Flag.OK) -> Periods:
        """The readings in the periods that start at these moments; NaN if flagged above `worst`."""
        places = np.add.outer(np.arange(self.per_period), self.count_by(starts))
        if not len(self.values):
            return Periods(np.full(places.shape, np.nan))
        usable = (places >= 0) & (places < len(self.values))
        usable &= self.flags.take(places, mode="clip") <= int(worst)
        return Periods(np.where(usable, self.values.take(places, mode="clip"), np.nan))

    def latest(self, moments: IntArray, worst: Flag = Flag.HELD) -> IntArray:
        """The end of the last usable reading that had ended by each moment; `start` if none.

        A reading is usable if its quality flag is no higher than `worst`. The search looks ever
        further back, so that it is quick when there is no gap.
        """
        if moments.shape == (1,):  # the usual question of an hourly update
            last = min((moments.item() - self.start) // self.step, len(self.values)) - 1
            if last >= 0 and self.flags.item(last) <= worst and not math.isnan(self.values[last]):
                return np.array([self.start + (last + 1) * self.step])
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
        return self.floor(self.latest(moments, worst=WORST_FLAG))

    def highest(self, moments: int | IntArray) -> FloatArray:
        """The highest real reading that had ended by each moment."""
        return self.highs.by(moments)

    def lowest(self, moments: int | IntArray) -> FloatArray:
        """The lowest real reading that had ended by each moment."""
        return -self.negated_lows.by(moments)

    def ceiling(self, moments: int | IntArray, capacity: float | None) -> FloatArray:
        """The most that a plant can give, as known at each moment: its capacity or its record.

        Turbines at rated power read a little over their nameplate, so such readings lift the
        capacity. One that the usual readings pass by far is taken as a cap that the user means, and
        is not lifted.
        """
        highest = self.highest(moments)
        if capacity is None:
            return highest
        most = OVER_NAMEPLATE * capacity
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

    def present_run(self, feed: Vintages) -> int:
        """The issue time for rows that come without one, so that no earlier run hides them."""
        return max(newest_run(feed), int(self.floor(self.end))) if feed.has_runs else ALWAYS

    def has_plan(self, name: str) -> bool:
        """Whether the site has this kind of plan, as a column or as spans."""
        return name in self.feeds or name in self.plans

    def planned(
        self, name: str, starts: IntArray, length: int, issued: int | IntArray
    ) -> FloatArray:
        """A plan's values through `length` seconds from each start, as known at `issued`.

        The first axis runs through that time in equal parts, and NaN means that nothing is planned.
        Where a column and a span both give a value, the lower holds.
        """
        feed, plan = self.feeds.get(name), self.plans.get(name)
        step = plan.resolution(self.start, self.step) if plan else self.step
        moments = np.add.outer(np.arange(step // 2, length, step), starts)
        found = plan.at(moments, issued, name in Feed.SHIFTS) if plan else moments * np.nan
        if feed:
            middles = moments - (moments - self.start) % self.step + self.step // 2
            found = np.fmin(found, feed.at(middles, issued)[..., 0])
        return found

    def in_service(self, starts: IntArray, issued: int | IntArray) -> Periods | None:
        """The capacity in service through the periods that start at these moments."""
        if not self.has_plan(Feed.AVAILABLE):
            return None
        return Periods(self.planned(Feed.AVAILABLE, starts, self.period, issued))

    def limit(self, starts: IntArray, issued: int | IntArray) -> Periods | None:
        """The export limit or setpoint through the periods that start at these moments."""
        if self.has_plan(Feed.LIMIT):
            planned = self.planned(Feed.LIMIT, starts, self.period, issued)
            fixed = np.nan if self.fixed_limit is None else self.fixed_limit
            return Periods(np.fmin(planned, fixed))
        if self.fixed_limit is None:
            return None
        return Periods(np.full((1, *starts.shape), self.fixed_limit))

    def caps(self, starts: IntArray, issued: int | IntArray) -> FloatArray:
        """The most that the capacity in service and the limit allow; infinite with neither.

        The first axis runs through each period in equal parts.
        """
        caps = np.full((1, *starts.shape), np.inf)
        for plan in filter(None, (self.in_service(starts, issued), self.limit(starts, issued))):
            parts = math.lcm(len(caps), len(plan.readings))
            both = (one.repeat(parts // len(one), axis=0) for one in (caps, plan.readings))
            caps = np.maximum(np.fmin(*both), 0)
        return caps

    def cap(self, starts: IntArray, issued: int | IntArray) -> FloatArray:
        """The highest mean that `caps` allow each period; infinite if a part of it is free."""
        return np.asarray(self.caps(starts, issued).mean(axis=0))

    def shift(
        self, starts: IntArray, length: int, issued: int | IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """The planned switching over `length` seconds from each start, as a factor and an amount.

        The load is `factor * usual + amount`, where `usual` is what it would be without switching.
        """
        share, amount = (
            np.nan_to_num(self.planned(name, starts, length, issued)).mean(axis=0)
            for name in (Feed.SHIFT_SHARE, Feed.SHIFT)
        )
        return np.maximum(1 + share, 0), amount

    @property
    def is_shifted(self) -> bool:
        """Whether the plans switch any load on or off."""
        return Feed.SHIFT in self.plans or Feed.SHIFT_SHARE in self.plans

    def switching(self, first: int, stop: int) -> tuple[FloatArray, FloatArray]:
        """The planned switching, as a factor and an amount, in the readings from `first` to `stop`.

        Those are grid indices. The plans are as known when each reading ended, or at
        `switching_known_at` if that is later.
        """
        starts = self.start + self.step * np.arange(first, stop)
        known = np.maximum(starts + self.step, self.switching_known_at)
        return self.shift(starts, self.step, known)

    def late_switching(self, by: int) -> list[int]:
        """When, after `switching_known_at` and by this moment, plans changed past switching."""
        plans = [self.plans[name].rows for name in Feed.SHIFTS if name in self.plans]
        late = (rows[rows[:, ISSUED] > rows[:, START] + self.step, ISSUED] for rows in plans)
        told = {int(moment) for moments in late for moment in moments}
        return sorted(moment for moment in told if self.switching_known_at < moment <= by)

    @property
    def usual(self) -> "History":
        """This history as experts see it: as it would have been without planned switching."""
        if not self.is_shifted:
            return self
        if "usual" not in self.cache:
            self.cache["usual"] = replace(self, values=self._unshifted(0), plans={})
        usual: History = self.cache["usual"]
        return usual

    def _unshifted(self, first: int) -> FloatArray:
        """The readings from place `first` on, as they would have been without planned switching.

        A reading is NaN if all its load was switched off, since it then shows nothing.
        """
        if not self.is_shifted:
            return self.values[first:]
        factor, amount = self.switching(first, len(self.values))
        return (self.values[first:] - amount) / np.where(factor > _LEAST_FACTOR, factor, np.nan)

    def put(self, places: IntArray, values: FloatArray, recheck_from: int | None = None) -> None:
        """Store new or corrected readings at the rising grid indices `places`, and flag them.

        The flags are worked out again from the first change on, or from the index `recheck_from` if
        that is earlier.
        """
        if len(places) and (extra := int(places[-1]) + 1 - len(self.values)) > 0:
            self.values = np.concatenate([self.values, np.full(extra, np.nan)])
        changed = places[self.values[places] != values]
        self.values[places] = values
        first = min([len(self.flags), *changed[:1].tolist()])
        first = first if recheck_from is None else max(min(first, recheck_from), 0)
        if first < len(self.values):
            self.cache.clear()
            self._flag_from(first)

    def append_if_ordinary(self, new: FloatArray) -> bool:
        """Add the next few readings, as `put` would, if they plainly need no flag. Says if it did.

        This is all that most hourly updates do, so it is kept quick. It declines for a site with
        plans or caps, which needs the full checks.
        """
        if self.plans or not self.feeds.keys().isdisjoint(_CAPS):
            return False
        values, known = np.concatenate([self.values, new]), len(self.values)
        context = max(known - LOOKBACK // self.step, 0)
        seen = -float(self.negated_lows.values[-1]), float(self.highs.values[-1])
        if not self._checks(context).are_plainly_sound(values[context:], known - context, seen):
            return False
        self.values = values
        self.flags = np.concatenate([self.flags, np.zeros(len(new), np.uint8)])
        self.cache.clear()
        return True

    def reach_back(self, moment: int) -> None:
        """Extend the grid of readings backwards with gaps, if need be, to start by this moment."""
        cycles = math.ceil((self.start - moment) / self._cycle)
        if (count := cycles * self._cycle // self.step) > 0:
            self.start -= count * self.step
            self.values = np.concatenate([np.full(count, np.nan), self.values])
            self.flags = np.concatenate([np.zeros(count, np.uint8), self.flags])
            self.cache.clear()

    def withdraw(self, first: int, stop: int) -> int:
        """Remove the readings that overlap the time between two moments. Returns how many.

        The grid then ends with the last reading that is left.
        """
        places = slice(max(int(self.count_by(first)), 0), max(int(self.count_by(stop - 1)) + 1, 0))
        if count := np.count_nonzero(~np.isnan(self.values[places])):
            self.values[places] = np.nan
            size = int(np.flatnonzero(~np.isnan(self.values)).max(initial=-1)) + 1
            self.values, self.flags = self.values[:size], self.flags[:size]
            self.highs, self.negated_lows = RunningMaximum(), RunningMaximum()
            self.reflag()
        return int(count)

    def to_frame(self, column: str) -> pd.DataFrame:
        """The readings by time, each with the name of its flag."""
        step = self.reading_step if self.reading_step % self.step == 0 < self.reading_step else 0
        places = np.flatnonzero(~np.isnan(self.values))
        places = places[places * self.step % step == 0] if step else places
        flags = np.array([flag.name.lower() for flag in Flag])[self.flags[places]]
        index = self.clock.stamps(self.start + places * self.step).rename("time")
        return pd.DataFrame({column: self.values[places], "flag": flags}, index)

    def is_accepted(self, places: IntArray) -> BoolArray:
        """Whether the user has declared the readings at these grid indices real."""
        found = np.zeros(len(places), bool)
        for first, stop in self.accepted:
            starts = self.start + places * self.step
            found |= (starts + self.step > first) & (starts < stop)
        return found

    def accept(self, spans: list[list[int]]) -> None:
        """Take the readings in these spans as real from now on."""
        self.accepted = self.accepted + [span for span in spans if span not in self.accepted]
        self.reflag(int(self.count_by(min(span[0] for span in spans))))

    def reflag(self, first: int = 0) -> None:
        """Work out the quality flags and the running extremes again, from this grid index on."""
        self.put(np.zeros(0, np.int64), np.zeros(0), recheck_from=first)

    def _checks(self, first: int) -> Checks:
        """The quality checks, set up for the readings from this grid index on."""
        usual, start = (self.envelope[0], self.envelope[1]), self.start + first * self.step
        return Checks(self.step, usual, self.generates, self.reading_step, self.follows_sun, start)

    def _envelope_at(self, moment: int) -> Envelope:
        """The lowest and highest reading to expect: the usual range, widened by all seen so far."""
        low, high = float(self.lowest(moment)), float(self.highest(moment))
        return min(self.envelope[0], low), max(self.envelope[1], high)

    def _flag_from(self, first: int) -> None:
        """Work out the flags and the running extremes from the grid index `first` on.

        The checks see some earlier readings for context, with planned switching taken out. Readings
        that an outage, a limit or a curtailment held down are flagged last.
        """
        context, moment = max(first - LOOKBACK // self.step, 0), self.start + first * self.step
        values = self._unshifted(context)
        accepted = self.is_accepted(np.arange(context, len(self.values)))
        earlier = self.flags[context:first]
        flags = self._checks(context).flags(values, earlier, self._envelope_at(moment), accepted)
        values = values[first - context :]
        ends = moment + self.step * np.arange(1, len(values) + 1)
        real = np.where((flags <= Flag.HELD) | (flags == Flag.STUCK), values, np.nan)
        self.highs.rewrite(ends, real)
        self.negated_lows.rewrite(ends, -real)
        for name in filter(self.has_plan, _CAPS):
            full = np.maximum(self.highest(ends), self.envelope[1])
            parts = self.planned(name, ends - self.step, self.step, ends)
            # A cap on part of a reading's time leaves the plant its full power for the rest.
            cap = np.where(np.isnan(parts), full, parts).mean(axis=0)
            _CAPS[name](flags, values, np.where(np.isnan(parts).all(axis=0), np.nan, cap), full)
        self.flags = np.concatenate([self.flags[:first], flags])

    @property
    def _cycle(self) -> int:
        """The grid's start moves by multiples of this, as a period and a reading start there."""
        return math.lcm(self.period, self.reading_step or self.step)

    def forget_old(self, now: int) -> None:
        """Drop the readings and feeds that are older than `memory`."""
        cycle = self._cycle // self.step
        first = min(int(self.count_by(now - self.memory)), len(self.values) - 1) // cycle * cycle
        if first > 0:
            self.start += first * self.step
            self.values, self.flags = self.values[first:], self.flags[first:]
            self.cache.clear()
        for feed in self.feeds.values():
            feed.forget(self.start, now)
