"""Scores of the chances of events: ramps, periods and days beyond a threshold, and daily peaks."""

from typing import Any

import numpy as np

from spancast.arrays import DAY, BoolArray, Columns, FloatArray, IntArray, select
from spancast.charts.scores import SIDES
from spancast.decisions.paths import rises_and_falls
from spancast.evaluation.comparison import PairedLoss
from spancast.evaluation.losses import Tally
from spancast.evaluation.outcomes import Outcomes
from spancast.forecasting.daily_peaks import PEAK_PATHS, peak_rows
from spancast.forecasting.decide import ramp_size
from spancast.forecasting.forecaster import Forecaster
from spancast.forecasting.scenarios import scenario_values
from spancast.options import ForecastOptions, seconds

_CHANCES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])
"""The edges of the bins of a reliability diagram. Each belongs to the bin above it."""
_WARNING_CHANCES = (0.1, 0.2, 0.5, 0.9)
"""The edges from which a chance is also scored as a warning."""
_PRIOR_PERIODS = 10
"""In climatology, the rate over all hours counts as this many periods of each hour."""


class BrierScore:
    """The Brier score (1950) of an event's chances beside climatology's, and their reliability."""

    def __init__(self, outcomes: Outcomes) -> None:
        self._loss, self._by_chance = PairedLoss(outcomes, "climatology"), Tally(len(_CHANCES) + 1)

    def add(
        self, rows: Columns, chance: FloatArray, usual: FloatArray, happened: FloatArray
    ) -> None:
        """Add the chances that the forecasts in `rows` gave, and climatology's `usual` ones.

        `happened` is 1 where the event came, 0 where it did not, and NaN where that is unknown.
        """
        losses = ((one - happened) ** 2 for one in (chance, usual))
        self._loss.add(rows["issued"], rows["time"], *losses)
        if (known := ~np.isnan(happened)).any():
            sums = {"chance": chance[known], "happened": happened[known]}
            self._by_chance.add(_CHANCES.searchsorted(sums["chance"], "right"), sums)

    def scores(self) -> dict[str, Any] | None:
        """The scores as `scores.json` has them, or None if no outcome is known."""
        if (brier := self._loss.scores()) is None:
            return None
        tally = self._by_chance
        reliability = [
            {"count": count} | {name: sums[at] / count for name, sums in tally.sums.items()}
            for at, count in enumerate(tally.counts.tolist())
            if count
        ]
        means = tally.overall()
        rates = {"rate": means["happened"], "mean_chance": means["chance"]}
        return brier | rates | {"reliability": reliability, "warnings": self._warnings()}

    def _warnings(self) -> list[dict[str, Any]]:
        """The precision and recall of giving a warning whenever the chance reaches each level."""
        counts, happened, rows = self._by_chance.counts, self._by_chance.sums["happened"], []
        for chance in _WARNING_CHANCES:
            first = _CHANCES.searchsorted(chance, "right")
            warned, right, events = (
                int(n.sum()) for n in (counts[first:], happened[first:], happened)
            )
            rows.append(
                {"chance": chance, "warned": warned, "right": right, "events": events}
                | {"precision": right / warned if warned else None}
                | {"recall": right / events if events else None}
            )
        return rows


def _beyond(values: FloatArray, side: str, limit: float) -> FloatArray:
    """1 where a value lies above or below the limit, 0 where not, and NaN where it is unknown."""
    return np.asarray(np.heaviside(values - limit if side == "above" else limit - values, 0))


def _hourly_rates(outcomes: Outcomes, happened: BoolArray, seen: BoolArray) -> FloatArray:
    """How often an event came at each of the 24 hours of the day, shrunk to its overall rate.

    This is the climatological chance. `happened` and `seen` run from the first period to the last
    that had been read, and mark those with the event and those with a known outcome.
    """
    hours = outcomes.hour_of_day[: len(seen)]
    events, periods = (np.bincount(hours[kept], None, 24) for kept in (happened, seen))
    overall = events.sum() / max(periods.sum(), 1)
    return np.asarray((events + _PRIOR_PERIODS * overall) / (periods + _PRIOR_PERIODS))


def _places(options: ForecastOptions, outcomes: Outcomes, rows: Columns) -> tuple[IntArray, int]:
    """The index of each row's period in the outcomes, and the periods read by the first issue."""
    target = np.minimum(outcomes.place(rows["time"]), len(outcomes.mean) - 1)
    return target, int(outcomes.place(rows["issued"][0] - seconds(options.delay)))


class RampScores:
    """Scores the chances of a rise and of a fall."""

    def __init__(self, options: ForecastOptions, outcomes: Outcomes) -> None:
        self._options, self._outcomes = options, outcomes
        window = options.ramp_periods
        changes = rises_and_falls(np.append(np.full(window, np.nan), outcomes.mean), window)
        self._changes = dict(zip(("up", "down"), changes, strict=True))
        self._briers = {way: BrierScore(outcomes) for way in self._changes}

    def add(self, rows: Columns, size: FloatArray | None = None) -> None:
        """Score a batch's chances of a rise and of a fall against what happened.

        `size` is the change that counts as a ramp in each row. By default it comes from --ramp and
        the history at the issue.
        """
        options, outcomes = self._options, self._outcomes
        if size is None:
            known_until = outcomes.history.floor(rows["issued"] - seconds(options.delay))
            size = ramp_size(outcomes.history, options, known_until)
        target, known = _places(options, outcomes, rows)
        for way, changes in self._changes.items():
            past = changes[:known]
            usual = _hourly_rates(outcomes, past >= size[0], ~np.isnan(past))
            happened = np.heaviside(changes[target] - size, 1)
            usual = usual[outcomes.hour_of_day[target]]
            self._briers[way].add(rows, rows[f"ramp_{way}"], usual, happened)

    def scores(self) -> dict[str, Any]:
        found = {way: brier.scores() for way, brier in self._briers.items()}
        return {"ramp": self._options.ramp} | found


class ThresholdScores:
    """Scores each period's chance of lying beyond a threshold, on each side that has one."""

    def __init__(self, options: ForecastOptions, outcomes: Outcomes) -> None:
        self._options, self._outcomes, self._limits = options, outcomes, options.thresholds
        self._briers = {side: BrierScore(outcomes) for side in self._limits}
        self._passed = {side: _beyond(outcomes.mean, side, at) for side, at in self._limits.items()}

    def add(self, rows: Columns) -> None:
        outcomes = self._outcomes
        target, known = _places(self._options, outcomes, rows)
        for side, passed in self._passed.items():
            usual = _hourly_rates(outcomes, passed[:known] == 1, ~np.isnan(passed[:known]))
            usual = usual[outcomes.hour_of_day[target]]
            self._briers[side].add(rows, rows[side], usual, passed[target])

    def scores(self) -> dict[str, Any]:
        limits = {SIDES[side]: limit for side, limit in self._limits.items()}
        return limits | {side: brier.scores() for side, brier in self._briers.items()}


_RECENT_DAYS = 28


class PeakScores:
    """Scores each day's peak: its size beside last week's, its time and its chance of an overload.

    Only each day's first issue counts, and only the whole days in it.
    """

    def __init__(self, model: Forecaster, outcomes: Outcomes) -> None:
        """Find each local day's actual peak and low, and set up the empty sums."""
        self._model, self._outcomes = model, outcomes
        self._error = PairedLoss(outcomes, "last_week")
        self._briers = {side: BrierScore(outcomes) for side in model.options.thresholds}
        self._hits, self._last_day = Tally(1), -1
        day = outcomes.local // DAY
        self._first_day, starts = int(day[0]), np.flatnonzero(np.diff(day, prepend=-1))
        # A day with a period missing has no peak. Nor has the first, which may be cut short.
        self._peaks = np.maximum.reduceat(outcomes.mean, starts)
        self._lows = np.minimum.reduceat(outcomes.mean, starts)
        self._peaks[0] = self._lows[0] = np.nan

    def add(self, rows: Columns) -> None:
        """Score the first issue of each local day that a batch of forecasts holds."""
        for issued in np.unique(rows["issued"])[:, None]:
            if (today := int(self._outcomes.clock.local(issued)[0]) // DAY) > self._last_day:
                self._last_day = today
                self._add_issue(issued, rows["time"][rows["issued"] == issued])

    def _add_issue(self, issued: IntArray, times: IntArray) -> None:
        """Forecast the daily peaks from one issue's scenarios, and score those of whole days.

        `issued` is an array of one moment, and `times` are its periods' starts. The peak's size is
        set against that of the same weekday in the last week read, and the chance of an overload
        against its share of the last 28 days. An issue that is not yet calibrated is skipped.
        """
        model, outcomes = self._model, self._outcomes
        known_until = model.site.schedule.known_until(issued)
        made = model.site.engine.forecast(issued, known_until)
        if not made.calibrated:
            return
        paths = scenario_values(made, PEAK_PATHS)[0]
        moments = int(issued[0]), int(known_until[0])
        peaks = peak_rows(paths, times, *moments, outcomes.history, model.options)
        day = np.minimum(peaks["day"] - self._first_day, len(self._peaks) - 1)
        if not (kept := peaks["whole"] & ~np.isnan(self._peaks[day])).any():
            return
        peaks, day = select(peaks, kept), day[kept]
        actual, read = self._peaks[day], int(outcomes.clock.local(known_until)[0]) // DAY
        read -= self._first_day
        week_before = self._peaks[np.maximum(day - 7 * ((day - read) // 7 + 1), 0)]
        errors = np.abs(peaks["median"] - actual), np.abs(week_before - actual)
        self._error.add(peaks["issued"], peaks["time"], *errors)
        hits = {
            "coverage": (peaks["lower"] <= actual) & (actual <= peaks["upper"]),
            "bias": peaks["median"] - actual,
            "time_right": outcomes.of(peaks["time"]) == actual,
            "time_chance": peaks["time_chance"],
        }
        self._hits.add_all(hits)
        for side, limit in model.options.thresholds.items():
            passed = _beyond(self._peaks if side == "above" else self._lows, side, limit)
            recent = passed[max(read - _RECENT_DAYS, 0) : read]
            usual = (np.nansum(recent) + 0.5) / (np.count_nonzero(~np.isnan(recent)) + 1)
            self._briers[side].add(peaks, peaks[side], np.full(len(day), usual), passed[day])

    def scores(self) -> dict[str, Any] | None:
        if not self._hits.counts.any():
            return None
        briers = {side: brier.scores() for side, brier in self._briers.items()}
        return self._hits.overall() | {"mae": self._error.scores()} | briers
