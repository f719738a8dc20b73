"""The default load method, which has two experts.

A pretrained network forecasts any site from its second day. Once there are months of history, an
ensemble around a rough-set fuzzy network joins it. The core blends the two by their recent loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.calibration.calibrator import CalibrationSettings
from spancast.calibration.knots import LEVELS, MEDIAN
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.local_days import Hours, local_seconds
from spancast.history.public_holidays import calendar_of
from spancast.methods.load.calendar import SATURDAY, SiteCalendar
from spancast.methods.load.changes import new_level_step, recent_change
from spancast.methods.load.channels import find_channels
from spancast.methods.load.days import Days, LevelStep, View, day_of, read_days, views
from spancast.methods.load.ensemble.daily_history import PAST_DAYS
from spancast.methods.load.ensemble.model import ENSEMBLE, REREAD_DAYS, Ensemble
from spancast.methods.load.network import DAYS_BEFORE, NetworkState, close_days, hourly_paths
from spancast.methods.load.periods import Frame, Paths, WithinHour
from spancast.methods.recipe import (
    DegradedInputs,
    Draft,
    Explanation,
    Issues,
    Recipe,
    random_stream,
)
from spancast.models.loadnet.inputs import TEMPERATURE
from spancast.notes import Note
from spancast.options import NEXT_DAY, ForecastOptions

_LONGEST_REPLAY_DAYS = 45
"""A fit leaves this many days, or a quarter of the history, for the blend and the calibration."""
_LONGEST_REFIT_DAYS = 450
_NETWORK_DAYS = 550
"""Older days have faded from the network's memories, so a fit does not read them."""
_ENSEMBLE_DAYS = 120
"""With fewer days of readings the ensemble adds more noise than skill, and is not fitted."""
_LONG_GAP = 14 * DAY
"""With no reading for this long, the ensemble's lagged inputs say nothing."""
_REHEARSE_EVERY_DAYS, _TRAIN_EVERY_DAYS = 6, 3
_FAR_BEYOND = 2
"""°C past the history, from which the ensemble's straight lines are not to be trusted."""


@dataclass
class LoadRecipe(Recipe):
    """What has been learned of one site's load."""

    version = 4
    sources = ("readings", "readings+weather")
    shortest_history = 2 * DAY
    reach = 7 * DAY
    fitted_together = 256
    replay_interval = 25 * HOUR
    # The network is nearly calibrated by itself, so a site's few outcomes move its shape little.
    calibration = CalibrationSettings(memory_days=240, prior_days=600, feedback_days=200)

    network: NetworkState
    ensemble: Ensemble | None
    within_hour: WithinHour | None
    """Only where readings are finer than an hour."""
    refit_on: int
    """The local day on which both experts start afresh from the whole history."""

    @classmethod
    def check(cls, options: ForecastOptions) -> None:
        if options.holidays is not None:
            calendar_of(options.holidays)

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> tuple[Self, int]:
        return cls.fit_many([history], [options], [now])[0]

    @classmethod
    def fit_many(
        cls, histories: Sequence[History], options: Sequence[ForecastOptions], nows: Sequence[int]
    ) -> list[tuple[Self, int]]:
        """Fit each site on all but its last days, which are left for the blend and the calibration.

        Returns each one's method, and the moment at which its training ended.
        """
        fitted, jobs = [], []
        for history, own, now in zip(histories, options, nows, strict=True):
            starts = np.arange(history.start, now, history.period)
            whole = starts[~np.isnan(history.periods(starts).low)]
            replayed = min(len(whole) // 4, _LONGEST_REPLAY_DAYS * DAY // history.period)
            until = int(whole[-replayed]) if replayed else now
            if (started := cls._started(history, own, until, [])) is None:
                raise InputError(
                    "Too few hours were read whole to forecast load. Add more history."
                )
            recipe, days = started
            # Finer readings say nothing more about the whole hours of the next day.
            is_hours_of_tomorrow = own.horizon == NEXT_DAY and history.period == HOUR
            if max(history.step, history.reading_step) < HOUR and not is_hours_of_tomorrow:
                recipe.within_hour = WithinHour.initial(history.step, history.period)
            fitted.append((recipe, until))
            jobs.append((recipe.network, days))
        close_days(jobs)
        return fitted

    @classmethod
    def _started(
        cls, history: History, options: ForecastOptions, now: int, steps: list[LevelStep]
    ) -> tuple[Self, Days] | None:
        """Set up the method afresh from the history up to `now`: the calendar, the inputs and the
        experts.

        The ensemble is trained here, if there are enough days. The network is not: the days that it
        must still take in are returned with the method. Returns None if under 12 hours were read.
        """
        today, names = day_of(history, now), history.ahead_names
        first = day_of(history, history.start)
        days = read_days(history, None, steps, first - DAYS_BEFORE, today + 1, now)
        closed = days.between(first, today)
        hours_read = np.count_nonzero(~np.isnan(closed.load))
        if hours_read < 12:
            return None
        dates = np.arange(first, today)
        calendar = SiteCalendar.of(options.holidays, dates, closed.load, names, closed.ahead)
        days = days._replace(holiday=calendar.holidays(days.first, days.ahead))
        ensemble = None
        if hours_read >= 24 * _ENSEMBLE_DAYS:
            from spancast.methods.load.ensemble.fitting import fit_ensemble

            ensemble = fit_ensemble(days, calendar, names, random_stream(options, now))
        stations = ensemble.columns.stations if ensemble else []
        channels = find_channels(names, closed, calendar.holiday_columns, stations)
        oldest = max(first, int(dates[closed.read][-1]) - _NETWORK_DAYS)
        network = NetworkState.new(channels, calendar, steps, closed.between(oldest, today))
        wait = _days_until_refit(closed, calendar.holiday_columns)
        recipe = cls(network, ensemble, None, today + wait)
        return recipe, days.between(oldest - DAYS_BEFORE, today + 1)

    def close_day(self, history: History, options: ForecastOptions, now: int) -> None:
        self.close_day_many([self], [history], [options], [now])

    @classmethod
    def close_day_many(
        cls,
        recipes: Sequence[Self],
        histories: Sequence[History],
        options: Sequence[ForecastOptions],
        nows: Sequence[int],
    ) -> None:
        """Let each site's network, ensemble and within-hour model learn the days that ended by its
        `now`.

        A site that has already learned them is passed over.
        """
        jobs, finer, closed = [], [], []
        for recipe, history, now in zip(recipes, histories, nows, strict=True):
            network, tomorrow = recipe.network, day_of(history, now)
            today, back = network.today, PAST_DAYS if recipe.ensemble else DAYS_BEFORE
            # The days of a long silence are closed together, at the last midnight before it ends.
            if tomorrow <= today or history.read_until(np.array([now + DAY]))[0] < now - _LONG_GAP:
                continue
            days = read_days(
                history, network.calendar, network.steps, today - back, tomorrow + 1, now
            )
            jobs.append((network, days.between(today - DAYS_BEFORE, tomorrow + 1)))
            closed.append((recipe, history, now))
            if recipe.ensemble:
                recipe.ensemble.close(days, tomorrow)
            if recipe.within_hour and days.read[back]:
                finer.append((recipe, history, now, days.between(today - 1, today + 2)))
        _learn_within_hours(finer)
        close_days(jobs)
        for recipe, history, now in closed:
            if step := new_level_step(recipe.network):
                recipe._follow(step, history, now)
            if history.end < now + DAY:  # no replayed day needs the note
                recipe.network.change = recent_change(recipe.network) or ""

    def _follow(self, step: LevelStep, history: History, now: int) -> None:
        """Give both experts their past again, with the load before the `step` at the new level."""
        old, today = self.network, self.network.today
        steps, oldest = (
            [*old.steps, step],
            max(day_of(history, history.start), today - _NETWORK_DAYS),
        )
        days = read_days(history, old.calendar, steps, oldest - DAYS_BEFORE, today + 1, now)
        network = NetworkState.new(old.channels, old.calendar, steps, days.between(oldest, today))
        close_days([(network, days)])
        self.network = network
        if self.ensemble:
            self.ensemble.read_again(days.between(oldest, today))

    def learn(self, history: History, options: ForecastOptions, now: int) -> None:
        """Fit both experts afresh when that is due, or else train the fuzzy network on every third
        day.
        """
        today = self.network.today
        if today >= self.refit_on and (
            started := self._started(history, options, now, self.network.steps)
        ):
            fresh, days = started
            close_days([(fresh.network, days)])
            self.network, self.ensemble = fresh.network, fresh.ensemble
            self.refit_on, self.network.change = fresh.refit_on, recent_change(fresh.network) or ""
        elif self.ensemble and today % _TRAIN_EVERY_DAYS == 1:
            from spancast.methods.load.ensemble.fitting import train_further

            train_further(self.ensemble.model, random_stream(options, now))

    def is_weekend(self, days: IntArray) -> BoolArray:
        return self.network.calendar.week.weekdays(days) >= SATURDAY

    def degraded_inputs(self, history: History) -> list[DegradedInputs]:
        due = self.network.channels and self.network.today % _REHEARSE_EVERY_DAYS == 0
        return [DegradedInputs(with_weather=False)] if due else []

    def forecast(self, history: History, options: ForecastOptions, issues: Issues) -> Draft:
        return self.forecast_many([self], [history], [options], [issues])[0]

    @classmethod
    def forecast_many(
        cls,
        recipes: Sequence[Self],
        histories: Sequence[History],
        options: Sequence[ForecastOptions],
        issues: Sequence[Issues],
    ) -> list[Draft]:
        """Each site's uncalibrated quantiles from the network, with the ensemble's as a further
        expert.

        The issues of all the sites go through the network together.
        """
        drafts, wanted = [], []
        for recipe, history, own in zip(recipes, histories, issues, strict=True):
            shape, experts = own.targets.shape, {}
            if recipe.ensemble and ENSEMBLE not in own.skipped:
                experts[ENSEMBLE] = np.full((*shape, len(LEVELS)), np.nan)
            knots, source = np.empty((*shape, len(LEVELS))), np.empty(shape, np.int64)
            drafts.append(Draft(knots, source, experts=experts))
            wanted += [(recipe, history, own, drafts[-1], x) for x in recipe._views(history, own)]
        # The curve within an hour needs the days before those that are forecast.
        jobs = [
            (recipe.network, view, 0 if recipe.within_hour else int(view.target_hours.min()) // 24)
            for recipe, *_, view in wanted
        ]
        for job, (paths, has_weather) in zip(wanted, hourly_paths(jobs), strict=True):
            recipe, history, own, draft, view = job
            draft.knots[view.issues] = recipe._of_periods(paths, view, history, own)
            draft.source[view.issues] = has_weather[view.target_hours]
            if draft.experts:
                draft.experts[ENSEMBLE][view.issues] = recipe._of_ensemble(
                    paths, view, history, own
                )
        return drafts

    def _views(self, history: History, issues: Issues) -> list[View]:
        """Split the issues by the weather that they saw, with the past days that this site's models
        read.
        """
        days_before = REREAD_DAYS if self.ensemble else 1 if self.within_hour else 0
        network = self.network
        return list(
            views(history, network.calendar, network.steps, issues, network.today, days_before)
        )

    def _of_ensemble(
        self, of_network: Paths, view: View, history: History, issues: Issues
    ) -> FloatArray | float:
        """The ensemble's median with the network's spread around it, for the view's issues.

        It is NaN after a long gap, and on days whose temperature passes all of the history.
        """
        is_stale = (issues.known_until - issues.latest)[view.issues] > _LONG_GAP
        if self.ensemble is None or is_stale.all():
            return np.nan
        paths = of_network._replace(median=self.ensemble.medians(view.days, view.hours_known))
        knots = self._of_periods(paths, view, history, issues)
        is_beyond = np.abs(self._beyond_history(view)).max(axis=1) > _FAR_BEYOND
        knots[is_beyond[view.target_hours // 24] | is_stale[:, None]] = np.nan
        return knots

    def _of_periods(self, paths: Paths, view: View, history: History, issues: Issues) -> FloatArray:
        """Turn an expert's hourly forecasts into quantiles (issues, periods, LEVELS) for the view's
        issues.

        A period takes the forecast of its hour, refined within the hour if the readings are finer.
        """
        days, at = view.days, (view.rows[:, None], view.target_hours)
        if self.within_hour or view.target_hours.min() < view.hours_known[-1]:
            paths = paths.with_readings(
                days.load[self.network.today - days.first], view.hours_known
            )
        median, spread = paths.median[at], paths.spread[at]
        if self.within_hour:
            known_until = issues.known_until[view.issues]
            origins = local_seconds(history, known_until)
            starts = local_seconds(history, issues.targets[view.issues])
            latest, frame = _last_hour(history, known_until), self._frame(days)
            median, factor = self.within_hour.refine(
                paths, frame, view.rows, origins, latest, starts
            )
            spread = spread * factor[..., None]
        return np.asarray(median[..., None] + spread)

    def _frame(self, days: Days) -> Frame:
        """What the within-hour model needs of `days`: today's start, yesterday's load and the days
        off.
        """
        today = self.network.today
        days = days.between(today - 1, days.stop)
        is_weekend = self.is_weekend(np.arange(days.first, days.stop))
        return Frame(today * DAY, days.load[0], is_weekend | (days.holiday > 0))

    def _beyond_history(self, view: View) -> FloatArray:
        """(days from today, 24) By how many °C the temperature passes all those of the history."""
        network = self.network
        ahead = view.days.between(network.today, view.days.stop).ahead
        if not network.temperatures:
            return np.zeros((len(ahead), 24))
        channel = network.channels[TEMPERATURE]
        degrees = channel.in_own_unit(ahead) * channel.factor + channel.offset
        lowest, highest = network.temperatures
        return np.asarray(np.nan_to_num(degrees - degrees.clip(lowest, highest)))

    def notes(self, history: History, options: ForecastOptions, issue: Issues) -> list[Note]:
        """Notes on a recent lasting change in the load, and on a temperature beyond all of the
        history.
        """
        network, notes = self.network, []
        if change := recent_change(network) if network.change is None else network.change:
            notes.append(Note("load-shifted", change))
        if network.temperatures:
            view = self._views(history, issue)[0]
            beyond = self._beyond_history(view).ravel()[view.target_hours[0]]
            if abs(farthest := beyond[np.abs(beyond).argmax()]) > _FAR_BEYOND:
                channel, record = (
                    network.channels[TEMPERATURE],
                    network.temperatures[int(farthest > 0)],
                )
                reached, known = (
                    np.array([record + farthest, record]) - channel.offset
                ) / channel.factor
                sentence = (
                    f'"{channel.name(history.ahead_names)}" reaches {reached:.1f}, and the '
                    f"{'highest' if farthest > 0 else 'lowest'} in the history is {known:.1f}. "
                    "The load's response there is a guess, so the band is wider."
                )
                notes.append(Note("weather-unprecedented", sentence))
        return notes

    def explain(self, history: History, options: ForecastOptions, issue: Issues) -> Explanation:
        """Explain one issue: the terms of the network's median, and the ensemble's rules."""
        from spancast.methods.load.explanation import Explainer

        network = self.network
        view = next(
            views(history, network.calendar, network.steps, issue, network.today, DAYS_BEFORE)
        )
        median = self.forecast(history, options, issue).knots[0, :, MEDIAN]
        names = history.ahead_names
        return Explainer(network, self.ensemble, names, issue.units, view, median).explanation()


def _learn_within_hours(jobs: Sequence[tuple[LoadRecipe, History, int, Days]]) -> None:
    """Teach each site's `within_hour` the day that has ended, by forecasting it from each hour.

    A job's days are that day and its two neighbours.
    """
    hours = np.arange(25)
    asked = [
        (recipe.network, View(days, slice(0), hours, hours, hours[None, :24]), 0)
        for recipe, *_, days in jobs
    ]
    for (recipe, history, now, days), (paths, _) in zip(jobs, hourly_paths(asked), strict=True):
        readings = Hours.of(history, days.first, days.first + 2).readings(history, now)
        paths = paths.with_readings(days.load[1], hours)
        if recipe.within_hour:
            recipe.within_hour.learn(
                paths, recipe._frame(days), readings.reshape(48, -1)[23:].ravel()
            )


def _last_hour(history: History, known_until: IntArray) -> FloatArray:
    """(issues, readings in an hour) The readings before each moment, newest first."""
    places = history.count_by(known_until)[:, None] - np.arange(1, HOUR // history.step + 1)
    first = int(places.min())
    return history.readings(first, int(places.max()) + 1)[places - first]


def _days_until_refit(days: Days, holiday_columns: list[int]) -> int:
    """The wait until there is twice as much to learn from, or enough for the ensemble.

    What counts is the load or its scarcest column, so weather that starts late comes into use soon.
    """
    columns = np.delete(days.ahead[days.read], holiday_columns, axis=1)
    count = int(np.count_nonzero(~np.isnan(days.load))) // 24
    scarcest = np.sum(~np.isnan(columns).all(axis=2), axis=0).min(initial=count)
    wait = np.clip(scarcest, min(count + 1, 7), _LONGEST_REFIT_DAYS)
    return int(min(wait, _ENSEMBLE_DAYS + 1 - count) if count < _ENSEMBLE_DAYS else wait)
