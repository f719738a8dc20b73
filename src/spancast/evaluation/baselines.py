"""Baselines: simple forecasts to beat. Each sees only the readings that the real forecast could.

Periods are given by their index in the `Outcomes`: `target` is the one that is forecast, and
`known` is the first that had not been read at the issue. Quantiles have the shape (levels,
forecasts).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from spancast.arrays import DAY, BoolArray, FloatArray, IntArray
from spancast.evaluation.outcomes import Outcomes
from spancast.kinds import USUAL_BASELINES
from spancast.methods.schedule import sampled_leads

_YEAR = 365 * DAY
_LONGEST_WITHOUT_REFIT = 28 * DAY
FEWEST_EXAMPLES = 7
"""A baseline with fewer past errors than this gives no quantiles."""


@dataclass
class Baseline(ABC):
    """A simple forecaster that answers for many issues at once."""

    outcomes: Outcomes
    truth: FloatArray
    """What is forecast, for each period."""
    levels: list[float]
    issues: IntArray
    """The distinct values of `known` that will be asked, rising."""
    reach: int
    """The most periods from `known` to the end of a target."""

    @abstractmethod
    def forecast(self, target: IntArray, known: IntArray) -> tuple[FloatArray, FloatArray]:
        """The point and the quantiles. Where too little of the past is known, they are NaN."""


class DressedPoint(Baseline):
    """A point forecast dressed with the empirical quantiles of its own errors of the last year."""

    def _scale(self, target: IntArray, known: IntArray) -> FloatArray | float:
        """The size by which errors are divided before they are pooled; 0 for a certain point."""
        return 1.0

    @abstractmethod
    def _centre(self, target: IntArray, known: IntArray) -> FloatArray:
        """The value to which the error quantiles are added."""

    @abstractmethod
    def _group(self, target: IntArray, known: IntArray) -> IntArray:
        """For each forecast, the group of past errors that applies: a row of `_examples`."""

    @abstractmethod
    def _examples(self, past: IntArray) -> tuple[IntArray, IntArray]:
        """Past forecasts from which to learn the errors, within the periods `past`.

        Returns the index of each one's target and of the first period unread at its issue. They
        broadcast to (groups, examples).
        """

    def forecast(self, target: IntArray, known: IntArray) -> tuple[FloatArray, FloatArray]:
        """The point forecasts, and their quantiles with shape (levels, forecasts).

        `target` is the index of each period that is forecast, and `known` that of the first period
        unread at its issue. The quantiles are the point plus the error quantiles last estimated
        before the issue, kept within the range of the readings until then.
        """
        known = np.maximum(known, 0)
        centre = self._centre(target, known)
        fit = self._refits.searchsorted(known, "right") - 1
        spread = fit * self._spreads.shape[2] + self._group(target, known)
        errors = self._spreads.reshape(len(self.levels), -1).take(spread, axis=1)
        if isinstance(scale := self._scale(target, known), np.ndarray):
            errors = np.where(scale == 0, 0, errors * scale)
        quantiles = centre + errors
        lowest, highest = self._limits
        return centre, np.minimum(np.maximum(quantiles, lowest[known]), highest[known])

    @cached_property
    def _limits(self) -> tuple[FloatArray, FloatArray]:
        """The lowest and the highest reading before each period, which no quantile passes."""
        history, starts = self.outcomes.history, self.outcomes.starts
        last = self.outcomes.last_reading
        return np.fmin(history.lowest(starts), last), np.fmax(history.highest(starts), last)

    @cached_property
    def _refits(self) -> IntArray:
        """The indices of the periods at which the error quantiles are estimated anew.

        The wait is a quarter of the history so far, but from one day to four weeks.
        """
        period, refits = self.outcomes.period, [int(self.issues[0])]
        while refits[-1] < self.issues[-1]:
            wait = min(max(refits[-1] // 4, DAY // period), _LONGEST_WITHOUT_REFIT // period)
            refits.append(refits[-1] + wait)
        return np.array(refits[:-1] if refits[-1] > self.issues[-1] else refits)

    @cached_property
    def _spreads(self) -> FloatArray:
        """The error quantiles, as (levels, refits, groups)."""
        return np.stack([self._fit(until) for until in self._refits.tolist()], axis=1)

    def _fit(self, until: int) -> FloatArray:
        """The quantiles (levels, groups) of the errors in the year before period `until`.

        A group is a lead or an hour of the day, as the baseline chooses. One with too few errors is
        NaN.
        """
        first = max(until - _YEAR // self.outcomes.period, 0)
        target, known = self._examples(np.arange(first, max(until, 1)))
        seen = (target >= 0) & (target < until)
        target = np.where(seen, target, 0)
        scale = self._scale(target, known)
        errors = self.truth[target] - self._centre(target, known)
        errors /= np.where(seen & (scale > 0), scale, np.nan)
        errors.sort(axis=1)
        counts = np.count_nonzero(~np.isnan(errors), axis=1)
        ranks = np.array(self.levels)[:, None] * np.maximum(counts - 1, 0)
        return np.where(counts >= FEWEST_EXAMPLES, at_ranks(errors, ranks), np.nan)


def at_ranks(ordered: FloatArray, ranks: FloatArray) -> FloatArray:
    """Interpolate each sorted row of `ordered` at fractional ranks, which count from 0.

    `ranks` and the result have the shape (levels, rows).
    """
    rows = np.arange(len(ordered))
    below, above = (ordered[rows, side(ranks).astype(int)] for side in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (ranks % 1))


_MOST_LEADS, _MOST_EXAMPLES = 48, 1000
"""Caps on the leads and the past errors that a baseline keeps, for speed."""
_SEASONS_TRIED = 4
"""How many days or weeks back the seasonal naive forecast looks to get past a gap."""


def _thinned(places: IntArray) -> IntArray:
    """An even sample of these indices of periods, small enough to keep a long backtest quick."""
    picks = np.linspace(0, len(places) - 1, min(len(places), _MOST_EXAMPLES))
    return places[picks.astype(np.int64)]


class Persistence(DressedPoint):
    """Persistence: the last reading, with its past errors at the same lead and hour of issue."""

    @cached_property
    def _leads(self) -> IntArray:
        """The leads, in periods, at which errors are kept: all, or a sample of many."""
        return sampled_leads(self.reach, _MOST_LEADS)

    @cached_property
    def _nearest_lead(self) -> IntArray:
        """For every lead, the place of the nearest one in `_leads`."""
        return ((self._leads[1:] + self._leads[:-1]) / 2).searchsorted(np.arange(self.reach))

    @cached_property
    def _at_issue_hour(self) -> BoolArray:
        """Which periods fall in an hour of the day at which forecasts are issued."""
        hours = self.outcomes.hour_of_day
        return np.isin(hours, np.unique(hours[self.issues]))

    def _centre(self, target: IntArray, known: IntArray) -> FloatArray:
        return self.outcomes.last_reading[known]

    def _group(self, target: IntArray, known: IntArray) -> IntArray:
        return self._nearest_lead.take(target - known)

    def _examples(self, past: IntArray) -> tuple[IntArray, IntArray]:
        alike = past[self._at_issue_hour[past]]
        known = _thinned(alike if len(alike) else past)
        return known + self._leads[:, None], known


@dataclass
class SeasonalNaive(DressedPoint):
    """The seasonal naive forecast: the same local time on the latest day or week read."""

    season: int = DAY

    @cached_property
    def _season_before(self) -> IntArray:
        """For each period, the place of the same local time one season earlier, or -1."""
        outcomes = self.outcomes
        return np.maximum(outcomes.place(outcomes.clock.moment(outcomes.local - self.season)), -1)

    def _centre(self, target: IntArray, known: IntArray) -> FloatArray:
        """The outcome at the target's local time on the latest day or week read by the issue.

        If that one is missing, a few earlier ones are tried, and then it is NaN.
        """
        centre = np.full(target.shape, np.nan)
        for _ in range(self.reach * self.outcomes.period // self.season + _SEASONS_TRIED):
            # Place -1 is the unknown one, and leads back to itself.
            target = np.where(target < 0, -1, self._season_before[target])
            centre = np.where(np.isnan(centre) & (target < known), self.truth[target], centre)
            if not np.isnan(centre).any():
                break
        return centre

    def _group(self, target: IntArray, known: IntArray) -> IntArray:
        return (target - known) // (self.season // self.outcomes.period)

    def _examples(self, past: IntArray) -> tuple[IntArray, IntArray]:
        known = _thinned(past)
        return known + np.arange(0, self.reach, self.season // self.outcomes.period)[:, None], known


class Climatology(DressedPoint):
    """The values of the year before, at the same hour of the day. Its point is their median."""

    def forecast(self, target: IntArray, known: IntArray) -> tuple[FloatArray, FloatArray]:
        _, quantiles = super().forecast(target, known)
        return quantiles[self.levels.index(0.5)], quantiles

    def _centre(self, target: IntArray, known: IntArray) -> FloatArray:
        return np.zeros(target.shape)

    def _group(self, target: IntArray, known: IntArray) -> IntArray:
        return self.outcomes.hour_of_day[target]

    def _examples(self, past: IntArray) -> tuple[IntArray, IntArray]:
        """The periods `past` sorted into a row for each hour of the day, padded with -1."""
        hours = self.outcomes.hour_of_day[past].astype(np.uint8)
        counts = np.bincount(hours, minlength=24)
        target = np.full((24, counts.max()), -1)
        target[np.arange(counts.max()) < counts[:, None]] = past[hours.argsort(kind="stable")]
        return target, target


_LOW_SUN = 0.2
"""Under this share of the day's clear-sky peak, a ratio to clear-sky power is mostly noise."""
_RECENT_DAYS = 20


class ClearSkyPersistence(Persistence):
    """Smart persistence: the last share of clear-sky power, in good sun, times the coming one."""

    @cached_property
    def _low_sun(self) -> FloatArray:
        """For each period, the clear-sky power under which the sun counts as low."""
        power = pd.Series(self.outcomes.clear_sky)
        return _LOW_SUN * power.rolling(DAY // self.outcomes.period, 1).max().to_numpy(np.float64)

    @cached_property
    def _last_share(self) -> FloatArray:
        """For each period, the last clear-sky index before it: power over clear-sky power."""
        clear = self.outcomes.clear_sky
        shares = self.truth / np.where(clear > self._low_sun, clear, np.nan)
        return pd.Series(shares).ffill().shift().to_numpy(np.float64)

    def _stand_in(self, target: IntArray, known: IntArray) -> IntArray:
        """The period whose clear-sky power is used for a target.

        Clear-sky power is learned from the days before each period. So a target more than a day
        ahead takes the same time on the first coming day, which draws on nothing unread.
        """
        place = known + (target - known) % (DAY // self.outcomes.period)
        return np.minimum(place, len(self.truth) - 1)

    def _centre(self, target: IntArray, known: IntArray) -> FloatArray:
        return self._last_share[known] * self.outcomes.clear_sky[self._stand_in(target, known)]

    def _scale(self, target: IntArray, known: IntArray) -> FloatArray:
        """The target's clear-sky power, to which errors are relative, with a floor in low sun.

        `target` and `known` count periods, and `known` is the first that had not been read. The
        clear-sky power is taken from the first coming day, so that it rests on nothing unread.
        """
        place = self._stand_in(target, known)
        clear = self.outcomes.clear_sky[place]
        return np.where(clear == 0, 0, np.maximum(clear, self._low_sun[place]))


class RecentDays(Baseline):
    """The persistence ensemble: the power at that time of day on the last 20 days that are read."""

    def forecast(self, target: IntArray, known: IntArray) -> tuple[FloatArray, FloatArray]:
        """The median and the quantiles (levels, forecasts) of the last 20 days at that time of day.

        `target` is the index of each period that is forecast, and `known` that of the first period
        unread at its issue. With too few of those days read, the forecast is NaN.
        """
        per_day = DAY // self.outcomes.period
        latest, which = np.unique(known + (target - known) % per_day - per_day, return_inverse=True)
        places = latest[:, None] - per_day * np.arange(_RECENT_DAYS)
        members = np.sort(self.outcomes.mean_at(places), axis=1)
        counts = np.count_nonzero(~np.isnan(members), axis=1)
        # Weibull's plotting positions, with which so few members still cover what they promise.
        ranks = np.array(self.levels)[:, None] * (counts + 1) - 1
        quantiles = at_ranks(members, np.maximum(np.minimum(ranks, counts - 1), 0))
        quantiles = np.where(counts >= FEWEST_EXAMPLES, quantiles, np.nan)[:, which]
        return quantiles[self.levels.index(0.5)], quantiles


BASELINES: dict[str, Callable[..., Baseline]] = {
    "persistence": Persistence,
    "yesterday": SeasonalNaive,
    "last_week": partial(SeasonalNaive, season=7 * DAY),
    "climatology": Climatology,
    "clear_sky_persistence": ClearSkyPersistence,
    "recent_days": RecentDays,
}


def baselines_for(
    outcomes: Outcomes, levels: list[float], issues: IntArray, reach: int
) -> dict[str, Baseline]:
    """The baselines that suit the kind of site, by their keys in `scores.json`.

    They give quantiles at `levels`. `issues` has the index of the first unread period at each
    issue, and `reach` is the most periods from there to the end of a forecast.
    """
    options = outcomes.options
    names = options.site_kind.baselines if options.kind else USUAL_BASELINES
    return {name: BASELINES[name](outcomes, outcomes.mean, levels, issues, reach) for name in names}
