"""The default load method: a Gaussian process that learns within days, and beside it an ensemble
around a rough-set fuzzy network, which learns from years. The core blends the two."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from spancast.arrays import DAY, HOUR, IntArray
from spancast.calibration.calibrator import CalibrationSettings
from spancast.calibration.knots import LEVELS, MEDIAN
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.local_days import Hours, local_seconds
from spancast.history.public_holidays import calendar_of, region_hint
from spancast.methods.load.days import Days, Preprocessor, View, day_of, first_day_of
from spancast.methods.load.ensemble.daily_history import PAST_DAYS
from spancast.methods.load.ensemble.model import ENSEMBLE, Ensemble
from spancast.methods.load.explanation import Explainer
from spancast.methods.load.notes import beyond_sentence, shift_sentences
from spancast.methods.load.paths import DAYS_BEFORE, Paths
from spancast.methods.load.process.basis import Inputs
from spancast.methods.load.process.channels import find_channels
from spancast.methods.load.process.model import Process
from spancast.methods.load.quantiles import quantiles_of
from spancast.methods.load.shifts import find_shift, joined
from spancast.methods.load.stand_ins import PAST_WEATHER_DAYS
from spancast.methods.load.within_hour import WithinHour
from spancast.methods.recipe import (
    DegradedInputs,
    Draft,
    Explanation,
    Issues,
    Recipe,
    random_stream,
)
from spancast.notes import Note, tell
from spancast.options import ForecastOptions

_LONGEST_REPLAY_DAYS, _LONGEST_REFIT_DAYS = 45, 450
_FEWEST_DAYS, _FEWEST_ENSEMBLE_DAYS = 3, 14
_LONG_GAP = 14 * DAY
_REHEARSE_EVERY_DAYS = _TRAIN_EVERY_DAYS = 3
_FAR_BEYOND = 2
"""Degrees past the history, from which the ensemble's straight lines are not to be trusted."""


@dataclass
class LoadRecipe(Recipe):
    version = 3
    sources = ("readings", "readings+weather")
    shortest_history = 7 * DAY
    reach = 7 * DAY
    calibration = CalibrationSettings(memory_days=240, prior_days=120, feedback_days=200)

    preprocessor: Preprocessor
    process: Process
    ensemble: Ensemble | None
    within_hour: WithinHour | None
    refit_on: int
    """The local day from which training starts afresh."""

    @classmethod
    def check(cls, options: ForecastOptions) -> None:
        if options.holidays is not None:
            calendar_of(options.holidays)

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> tuple[Self, int]:
        if options.holidays and (hint := region_hint(options.holidays, now // DAY)):
            tell(Note("holidays-region", hint))
        starts = np.arange(history.start, now, history.period)
        whole = starts[~np.isnan(history.periods(starts).low)]
        until = int(whole[-min(len(whole) // 4, _LONGEST_REPLAY_DAYS * DAY // history.period)])
        recipe = cls._fitted(history, options, until, None)
        if recipe is None:
            raise InputError("Too few hours were read whole to forecast load. Add more history.")
        return recipe, until

    @classmethod
    def _fitted(
        cls, history: History, options: ForecastOptions, now: int, earlier: "LoadRecipe | None"
    ) -> Self | None:
        today, rng, names = day_of(history, now), random_stream(options, now), history.ahead_names
        hourly = Hours.of(history, first_day_of(history), today + 1).means(history, now)[:-1]
        days_read = np.count_nonzero(~np.isnan(hourly)) / 24
        if days_read < _FEWEST_DAYS:
            return None
        shifts = earlier.preprocessor.shifts if earlier else []
        preprocessor = Preprocessor.of(history, options.holidays, now, shifts)
        calendar, days = preprocessor.calendar, preprocessor.all_days(history, today, now)
        ensemble, stations, kept = None, [], []
        if days_read >= _FEWEST_ENSEMBLE_DAYS:
            from spancast.methods.load.ensemble.fitting import fit_ensemble

            ensemble = fit_ensemble(days, calendar, names, rng)
            stations, kept = ensemble.columns.stations, ensemble.columns.others
        channels = find_channels(names, days.ahead[:-1], calendar.holiday_columns, stations, kept)
        process = Process.fit(
            _with_holidays_of(ensemble, days),
            today,
            calendar.week,
            channels,
            earlier.process if earlier else None,
            rng,
        )
        wait = _days_until_refit(days, calendar.holiday_columns)
        within_hour = earlier.within_hour if earlier else None
        if earlier is None and max(history.step, history.reading_step) < HOUR:
            within_hour = WithinHour.initial(history.step, history.period)
        return cls(preprocessor, process, ensemble, within_hour, today + wait)

    def close_day(self, history: History, options: ForecastOptions, now: int) -> None:
        preprocessor, process = self.preprocessor, self.process
        while (today := process.today) < day_of(history, now):
            if history.latest(np.array([now]))[0] < today * DAY - _LONG_GAP:
                process.skip(1)
                if self.ensemble:
                    self.ensemble.model.daily.skip()
                continue
            days = preprocessor.days(history, today - PAST_DAYS, today + 2, now)
            if process.is_outdated(days):
                process.refilter(self._all_days(history, now))
            if self.ensemble:
                self.ensemble.close(days)
            days = _with_holidays_of(self.ensemble, days)
            inputs = process.basis.inputs(days, np.array([today]))
            if self.within_hour and days.read[PAST_DAYS]:
                self._learn_within_hour(self.within_hour, history, days, inputs, now)
            process.close(inputs, days)
            # Until the week has been seen twice, a weekend would pass for a shift.
            evidence = process.evidence_of_a_shift(days) if self.ensemble else None
            if evidence and (shift := find_shift(evidence, preprocessor.scale, process.basis.week)):
                preprocessor.shifts = joined(preprocessor.shifts, shift)
                days = self._all_days(history, now)
                process.follow(shift, days, random_stream(options, now))
                if self.ensemble:
                    self.ensemble.model.daily.amend(days.load[:-1])

    def _all_days(self, history: History, now: int) -> Days:
        days = self.preprocessor.all_days(history, self.process.today, now)
        return _with_holidays_of(self.ensemble, days)

    def _learn_within_hour(
        self, within_hour: WithinHour, history: History, days: Days, inputs: Inputs, now: int
    ) -> None:
        today, to_log = self.process.today, self.preprocessor.scale.to_log
        readings = Hours.of(history, today - 1, today + 1).readings(history, now)
        periods = readings[1].reshape(DAY // within_hour.period, -1).mean(axis=1)
        paths = self.process.paths(inputs, days, np.arange(25))
        off = self.preprocessor.days_off(days, paths.start)
        within_hour.learn(
            paths, off, to_log(readings.reshape(48, -1)[23:].ravel()), to_log(periods)
        )

    def learn(self, history: History, options: ForecastOptions, now: int) -> None:
        today, rng = self.process.today, random_stream(options, now)
        if today >= self.refit_on and (fresh := self._fitted(history, options, now, self)):
            for field in fields(self):
                setattr(self, field.name, getattr(fresh, field.name))
            return
        if today >= self.process.tune_on:
            self.process.tune(self._all_days(history, now), rng)
        if self.ensemble and self.ensemble.is_mature and today % _TRAIN_EVERY_DAYS == 1:
            from spancast.methods.load.ensemble.network_training import partial_fit

            partial_fit(self.ensemble.model, rng)

    def degraded_inputs(self, history: History) -> list[DegradedInputs]:
        due = self.process.basis.channels and self.process.today % _REHEARSE_EVERY_DAYS == 0
        return [DegradedInputs(with_weather=False)] if due else []

    def forecast(self, history: History, options: ForecastOptions, issues: Issues) -> Draft:
        if later := self._after_a_long_gap(history, issues):
            return later.forecast(history, options, issues)
        knots, others = np.full((2, *issues.targets.shape, len(LEVELS)), np.nan)
        has_weather = np.zeros(issues.targets.shape, np.int64)
        is_fresh = issues.known_until - issues.latest <= _LONG_GAP
        is_wanted = self.ensemble and self.ensemble.is_mature and ENSEMBLE not in issues.skipped
        ensemble = self.ensemble if is_wanted else None
        for view in self._views(history, issues, PAST_WEATHER_DAYS):
            hours, paths = self._hours(history, issues)[view.issues], self._paths(view)
            rest = view, issues, history, self.preprocessor, self.within_hour
            knots[view.issues] = quantiles_of(paths, *rest)
            has_weather[view.issues] = ~paths.no_weather[24 * DAYS_BEFORE + hours]
            if ensemble and is_fresh[view.issues].any():
                own = quantiles_of(ensemble.paths(view.days, view.hours_known), *rest)
                beyond = np.abs(self.process.beyond_history(view.days)).max(axis=1) > _FAR_BEYOND
                own[beyond[hours // 24] | ~is_fresh[view.issues, None]] = np.nan
                others[view.issues] = own
        floor = np.where(history.lowest(issues.known_until) < 0, -np.inf, 0)
        source = has_weather * bool(self.process.basis.channels)
        return Draft(knots, source, floor[:, None], experts={ENSEMBLE: others} if ensemble else {})

    def _after_a_long_gap(self, history: History, issues: Issues) -> "LoadRecipe | None":
        """Days close only when readings come. A copy passes a long gap in one step."""
        today, until = self.process.today, int(issues.known_until.min())
        if until - max(issues.latest.max(), today * DAY) <= _LONG_GAP:
            return None
        process = deepcopy(self.process)
        days = self.preprocessor.days(history, today - PAST_WEATHER_DAYS, today + 2, until)
        process.close(process.basis.inputs(days, np.array([today])), days)
        process.skip(day_of(history, until) - process.today)
        return replace(self, process=process, ensemble=None)

    def notes(self, history: History, options: ForecastOptions, issue: Issues) -> list[Note]:
        if later := self._after_a_long_gap(history, issue):
            return later.notes(history, options, issue)
        notes = [Note("load-shifted", sentence) for sentence in self._shift_sentences()]
        process = self.process
        if not np.isnan(process.extremes).any():
            view = next(self._views(history, issue, 0))
            beyond = process.beyond_history(view.days).ravel()[self._hours(history, issue)[0]]
            if abs(farthest := beyond[np.abs(beyond).argmax()]) > _FAR_BEYOND:
                channel = process.basis.channels[0]
                name = channel.name(history.ahead_names)
                sentence = beyond_sentence(name, channel, farthest, process.extremes)
                notes.append(Note("weather-unprecedented", sentence))
        return notes

    def explain(self, history: History, options: ForecastOptions, issue: Issues) -> Explanation:
        if later := self._after_a_long_gap(history, issue):
            return later.explain(history, options, issue)
        view = next(self._views(history, issue, PAST_WEATHER_DAYS + 7))
        rest = view, issue, history, self.preprocessor, self.within_hour
        explainer = Explainer(
            self.preprocessor,
            self.process,
            self.ensemble,
            history.ahead_names,
            issue.units,
            view,
            self._hours(history, issue)[0],
            quantiles_of(self._paths(view), *rest)[0, :, MEDIAN],
        )
        return explainer.explanation(self._shift_sentences())

    def _shift_sentences(self) -> list[str]:
        usual = float(self.preprocessor.scale.to_load(self.process.recent.filled()).mean())
        return list(shift_sentences(self.preprocessor.shifts, self.process.today, usual))

    def _views(self, history: History, issues: Issues, days_before: int) -> Iterator[View]:
        today = self.process.today
        stop = day_of(history, int(issues.targets.max())) + 2
        return self.preprocessor.views(history, issues, today - days_before, today, stop)

    def _paths(self, view: View) -> Paths:
        wanted = np.arange(self.process.today, view.days.stop - 1)
        inputs = self.process.basis.inputs(_with_holidays_of(self.ensemble, view.days), wanted)
        return self.process.paths(inputs, view.days, view.hours_known)

    def _hours(self, history: History, issues: Issues) -> IntArray:
        """The hour of each target, counted from today's first."""
        return local_seconds(history, issues.targets) // HOUR - 24 * self.process.today


def _days_until_refit(days: Days, holiday_columns: list[int]) -> int:
    """Until there is twice as much to learn from, of the load or of its scarcest column."""
    columns = np.delete(days.ahead[days.read], holiday_columns, axis=1)
    count = int(np.count_nonzero(~np.isnan(days.load[:-1]))) // 24
    scarcest = np.sum(~np.isnan(columns).all(axis=2), axis=0).min(initial=count)
    return int(np.clip(scarcest, min(count, _FEWEST_ENSEMBLE_DAYS), _LONGEST_REFIT_DAYS))


def _with_holidays_of(ensemble: Ensemble | None, days: Days) -> Days:
    return ensemble.with_suspected_holidays(days) if ensemble else days
