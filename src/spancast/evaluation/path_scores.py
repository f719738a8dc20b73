"""Scores that need joint paths: those of the scenarios themselves, and of the daily peaks.

Paths are drawn from a model's state, so these are gathered while the backtest runs.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, FloatArray, IntArray, join, select
from spancast.decisions.paths import energy_score, variogram_score
from spancast.evaluation.comparison import paired_loss
from spancast.evaluation.decision_scores import beyond, brier_scores
from spancast.evaluation.outcomes import Outcomes
from spancast.forecasting.scenarios import PEAK_PATHS, peak_rows, scenario_values
from spancast.forecasting.site import Site
from spancast.methods.recipe import random_stream
from spancast.options.records import MAX_PATH_PERIODS

_MOST_PATHS_SCORED = 500
"""The energy score costs the square of the number of paths."""
_SCORE_PATHS_EVERY = 5 * HOUR  # which works its way round the clock
_SHUFFLE_STREAM = 603
_RULES = {"energy": energy_score, "variogram": variogram_score}
_DAYS_FOR_CLIMATOLOGY = 28


class PathScores:
    """The energy and variogram scores of a site's or a group's scenarios, on some of its issues.

    The rival has the same values in each period, shuffled, and so no dependence between periods.
    """

    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes, self.count = (
            outcomes,
            min(outcomes.options.scenarios or 0, _MOST_PATHS_SCORED),
        )
        self.losses: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        """By a score's name: each issue's moment, its last period, our loss and the rival's."""

    def add(
        self, issued: int, times: IntArray, paths: FloatArray, rng: np.random.Generator
    ) -> None:
        """Score one issue's paths (periods, paths), for the periods that start at `times`."""
        actual, shuffled = self.outcomes.of(times), rng.permuted(paths, axis=1)
        for name, rule in _RULES.items():
            self.losses[name].append(
                (issued, times[-1], rule(actual, paths), rule(actual, shuffled))
            )

    def add_batch(self, site: Site, rows: Columns) -> None:
        """Draw and score a site's paths for each daily issue in `rows`, or one in five hours."""
        issues = np.unique(rows["issued"])
        if site.options.issue_at is None:
            issues = issues[issues % _SCORE_PATHS_EVERY < self.outcomes.period]
        for issued in issues[:, None]:
            made = site.engine.forecast(issued, site.schedule.known_until(issued))
            rng = random_stream(site.options, int(issued[0]), _SHUFFLE_STREAM)
            self.add(issued[0], made.issues.targets[0], scenario_values(made, self.count)[0], rng)

    def compared(self, name: str, rival: str = "independent") -> dict[str, Any] | None:
        """One score beside the rival's, over the issues whose outcomes are all known."""
        issued, time, ours, theirs = np.reshape(self.losses[name], (-1, 4)).T
        rows = {"issued": issued.astype(np.int64), "time": time.astype(np.int64)}
        return paired_loss(self.outcomes, rows, rival, ours, theirs)

    def scores(self) -> dict[str, Any]:
        """What `scores.json` has under "scenarios"."""
        return {"paths": self.count} | {name: self.compared(name) for name in _RULES}


class PeakScores:
    """Scores each day's peak: its size beside last week's, its time and its chance of an overload.

    Only each day's first issue counts, and only the whole days in it.
    """

    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes, self._forecasts, self._last_day = outcomes, list[Columns](), -1

    @staticmethod
    def suits(site: Site) -> bool:
        """Whether a site forecasts its daily peaks: it is a load with a threshold."""
        is_short = site.schedule.most_periods <= MAX_PATH_PERIODS
        return bool(site.options.thresholds) and not site.options.site_kind.generates and is_short

    def add_batch(self, site: Site, rows: Columns) -> None:
        """Forecast the peaks at the first issue of each local day, once the site is calibrated."""
        clock, history = self._outcomes.clock, self._outcomes.history
        for issued in np.unique(rows["issued"])[:, None]:
            if (today := int(clock.local(issued)[0]) // DAY) <= self._last_day:
                continue
            self._last_day, known_until = today, site.schedule.known_until(issued)
            if (made := site.engine.forecast(issued, known_until)).calibrated:
                paths, times = scenario_values(made, PEAK_PATHS)[0], made.issues.targets[0]
                moments = int(issued[0]), int(known_until[0])
                peaks = peak_rows(paths, times, *moments, history, site.options)
                peaks["read_day"] = np.full_like(peaks["day"], clock.local(moments[1]) // DAY)
                self._forecasts.append(select(peaks, peaks["whole"]))

    def scores(self) -> dict[str, Any] | None:
        """What `scores.json` has under "peaks", or None if no whole day could be scored.

        A peak's size is set against that of the same weekday in the last week read, and the chance
        of an overload against its share of the last 28 days.
        """
        outcomes, peaks = self._outcomes, join(self._forecasts)
        first_day = int(outcomes.local[0]) // DAY
        starts = np.flatnonzero(np.diff(outcomes.day, prepend=-1))
        # A day with a period missing has no peak. Nor has the first, which may be cut short.
        highs, lows = (pick.reduceat(outcomes.mean, starts) for pick in (np.maximum, np.minimum))
        highs[0] = lows[0] = np.nan
        if not peaks or np.isnan(actual := highs.take(peaks["day"] - first_day, mode="clip")).all():
            return None
        peaks, actual = select(peaks, ~np.isnan(actual)), actual[~np.isnan(actual)]
        day, read = peaks["day"] - first_day, peaks["read_day"] - first_day
        week_before = highs[np.maximum(day - 7 * ((day - read) // 7 + 1), 0)]
        errors = np.abs(peaks["median"] - actual), np.abs(week_before - actual)
        found = {
            "count": len(day),
            "coverage": np.mean((peaks["lower"] <= actual) & (actual <= peaks["upper"])),
            "bias": np.mean(peaks["median"] - actual),
            "time_right": np.mean(outcomes.of(peaks["time"]) == actual),
            "time_chance": peaks["time_chance"].mean(),
            "mae": paired_loss(outcomes, peaks, "last_week", *errors),
        }
        for side, limit in outcomes.options.thresholds.items():
            passed = beyond(highs if side == "above" else lows, side, limit)
            recent = passed.take(read[:, None] - 1 - np.arange(_DAYS_FOR_CLIMATOLOGY), mode="clip")
            usual = (np.nansum(recent, axis=1) + 0.5) / ((~np.isnan(recent)).sum(axis=1) + 1)
            found[side] = brier_scores(outcomes, peaks, peaks[side], usual, passed[day])
        return found
