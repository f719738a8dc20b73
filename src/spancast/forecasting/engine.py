"""The one loop of live operation and of a backtest: issue, settle and learn by the data's clock.

Every function here takes a list of sites, and one site is the list of one. Sites with the same
method go through it and through the calibration together, and each gets what it would get alone.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from spancast import progress
from spancast.arrays import DAY, HOUR, BoolArray, Columns, IntArray, grouped
from spancast.forecasting.decide import decision_rows
from spancast.forecasting.issuing import MOST_CELLS_AT_ONCE, IssuedForecasts, Request, issue
from spancast.forecasting.track_record import Knowledge, TrackRecord, settle
from spancast.history.history import History
from spancast.methods.recipe import Issues, recipe_for
from spancast.methods.schedule import Schedule, Task
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag

_FORGET_EVERY_DAYS = 30
"""How often the readings that have grown too old are dropped."""
_DEEP_GAP = 7 * DAY
"""So long after the last reading nothing is recorded, so that a gap of any length passes fast."""


@cache
def _thread_pools() -> Any:
    """The controller of BLAS's threads. Finding the libraries is slow, so it is made once."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _one_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread: it rounds by how it splits its work, and training amplifies it."""
    return _thread_pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def read_until(history: History, limit: int | None = None) -> int:
    """The end of the last whole period that was read, or that had been by the moment `limit`."""
    return int(history.read_until(np.array([history.end if limit is None else limit]))[0])


class _Step(NamedTuple):
    """Some scheduled issues, and the task that falls due after them, if any."""

    issued: IntArray
    task: Task | None = None
    moment: int = 0


@dataclass
class Engine(Knowledge):
    """What a site knows, and how far its clock has run."""

    now: int
    """Every issue and task whose readings end by this moment has been done."""
    learned_until: int
    """The model holds no trace of the readings after this moment."""
    learning_phase: int
    """The seconds into each of the method's learning intervals at which this site learns."""
    fitted_at: int
    """The end of the first fit's readings. Issues before it were replayed, and never went out."""

    @classmethod
    def start_all(
        cls, options: Sequence[ForecastOptions], histories: Sequence[History], nows: Sequence[int]
    ) -> list[Self]:
        """Train several sites that have the same method, each on its readings up to its `now`.

        Each engine stands at the end of its training, from where `advance` must replay the rest.
        """
        method, engines = recipe_for(options[0]), []
        for history, now in zip(histories, nows, strict=True):
            history.forget_old(now)
        with _one_thread():
            fitted = method.fit_many([history.usual for history in histories], options, nows)
        sites = zip(options, histories, nows, fitted, strict=True)
        for own, history, now, (recipe, until) in sites:
            # Each source has two calibration groups: for a site that sat on a limit, and for one
            # that did not.
            track = TrackRecord.empty(2 * len(method.sources))
            phase = _learning_phase(history, now, method.learning_interval)
            # The issue at the training's end is still to come, but no task of that moment is.
            engines.append(cls(own, history, recipe, track, until - 1, until, phase, now))
        return engines

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.history, self.options)

    def advance(self, until: int) -> None:
        """Record the scheduled forecasts and do the tasks whose readings end by `until`."""
        advance([self], [until])

    def backtest(self, until: int, first: int) -> Iterator[tuple[IssuedForecasts, Columns]]:
        """Advance, and yield every scheduled forecast from `first` on, with its table.

        Each batch is yielded while the engine still stands where it issued them.
        """
        for made in _run([self], [until], first):
            yield made, self.table(made)

    def reissue(self) -> None:
        """Record the present issue again, because its weather came after its readings."""
        times = self.schedule.issue_times(self.now - 1, self.now)
        if len(times):
            self.track.withdraw(int(times[0]))
            _record([(self, times)])

    def request(
        self, issued: IntArray, known_until: IntArray, places: IntArray | None = None
    ) -> Request:
        """What to pass to `issue`, for forecasts from the readings up to `known_until`.

        `places` are the indices of the periods that are wanted within the horizon; by default, all.
        """
        schedule = self.schedule
        first, count = schedule.spans(issued)
        places = np.arange(count.max()) if places is None else places
        targets = first[:, None] + places * self.history.period
        issues = schedule.issues(issued, known_until, targets)
        return Request(self, issues, places < count[:, None])

    def forecast(self, issued: IntArray, known_until: IntArray) -> IssuedForecasts:
        """Calibrated forecasts over the horizon, for any number of issue times."""
        return issue([self.request(issued, known_until)])[0]

    def forecast_for(self, issues: Issues) -> IssuedForecasts:
        """Calibrated forecasts of any periods, whether or not they lie in the horizon."""
        return issue([Request(self, issues, np.ones(issues.targets.shape, bool))])[0]

    def table(self, made: IssuedForecasts) -> Columns:
        """The forecast table's columns, in the order in which users see them."""
        decisions = decision_rows(made, self.forecast_for)
        return made.band_rows() | decisions | made.expectation_rows() | made.source_rows()

    def _steps(self, until: int) -> list[_Step]:
        """The work that is due up to `until`, in order.

        Each step has some scheduled issue times, and then the task that follows them: closing a
        day, or training. The last step has no task.
        """
        if until <= self.now:
            return []
        schedule, interval = self.schedule, self.recipe.learning_interval
        times = schedule.issue_times(self.now, until)
        tasks = schedule.tasks(self.learned_until, until, interval, self.learning_phase)
        if not tasks:
            return [_Step(times)]
        # In a gap the tasks wait for the next reading, as they must live.
        read = self.history.read_until(schedule.known_until(times)) if len(times) else times
        *before, last = np.split(times, read.searchsorted([moment for moment, _ in tasks]))
        steps = [_Step(own, task, at) for own, (at, task) in zip(before, tasks, strict=True)]
        return [*steps, _Step(last)]

    def _is_recorded(self, issued: IntArray) -> BoolArray:
        """Whether each scheduled issue enters the track record, from which the site learns.

        Issues are sampled, more sparsely while a first fit is replayed, and none is kept deep in a
        gap of the readings.
        """
        schedule = self.schedule
        recorded = schedule.is_recorded(issued)
        if recorded.any():
            known_until = schedule.known_until(issued)
            replayed = schedule.is_recorded(issued, self.recipe.replay_interval)
            recorded &= replayed | (known_until >= self.fitted_at)
            if len(known_until := known_until[recorded]):
                recorded[recorded] = ~self._is_deep_in_a_gap(known_until)
        return recorded

    def _is_deep_in_a_gap(self, moments: IntArray) -> BoolArray:
        """Whether each moment lies more than a week after the last reading before it."""
        return np.asarray(self.history.latest(moments, worst=Flag.CAPPED) < moments - _DEEP_GAP)

    def _rehearsal(self, day: int, now: int) -> Request | None:
        """Today's practice forecast with inputs withheld, which keeps each fallback calibrated.

        The method's cases take turns by the day. Those that agree on whether there is weather are
        issued in one call, on the first one's day.
        """
        history, cases = self.history, self.recipe.degraded_inputs(self.history)
        if not cases or self._is_deep_in_a_gap(np.array([now]))[0]:
            return None
        today = cases[day % len(cases)]
        alike = [one for one in cases if one.with_weather == today.with_weather]
        if today is not alike[0]:
            return None
        moments = history.floor(np.full(len(alike), now))
        known_until = history.floor(moments - np.array([one.age for one in alike], np.int64))
        targets, latest = moments[:, None] + np.arange(0, DAY, HOUR), history.latest(known_until)
        issues = Issues(moments, known_until, latest, targets, today.with_weather)
        return Request(self, issues, np.ones(targets.shape, bool))


def _learning_phase(history: History, now: int, interval: int) -> int:
    """The offset in seconds, within each training `interval`, at which this site trains.

    It is an hour chosen by a hash of its last 500 readings, so that a fleet's sites train at
    different hours, and each the same way on every run.
    """
    sample = history.readings(0, int(history.count_by(now)))
    draw = zlib.crc32(sample[~np.isnan(sample)][-500:].astype(np.float32).tobytes())
    return history.start % HOUR + HOUR * (draw % (interval // HOUR))


def advance(engines: Sequence[Engine], untils: Sequence[int]) -> None:
    """Run each engine on to its moment: record its scheduled forecasts, settle them and learn.

    If this raises an error, each engine keeps the steps that it has done, and can go on alone.
    """
    for _ in _run(engines, untils, None):
        pass


def _run(
    engines: Sequence[Engine], untils: Sequence[int], shown_from: int | None
) -> Iterator[IssuedForecasts]:
    """Run each engine on to its moment in `untils`: issue its forecasts, close its days and train.

    The engines move in step, so that their forecasts are made in batches. Issues from the moment
    `shown_from` on are made over the whole horizon and yielded. Of the others, only the sample for
    the track record is made.
    """
    plans = [engine._steps(until) for engine, until in zip(engines, untils, strict=True)]
    rounds = max(map(len, plans), default=0)
    with _one_thread() if rounds > 1 else nullcontext():
        for at in progress.track(range(rounds), "Forecasting day by day"):
            due = [(one, plan[at]) for one, plan in zip(engines, plans, strict=True) if plan[at:]]
            issuing = [(engine, step.issued) for engine, step in due if len(step.issued)]
            if shown_from is None:
                _record(issuing)
            else:
                _record([(engine, times[times < shown_from]) for engine, times in issuing])
                for engine, times in issuing:
                    yield from _show(engine, times[times >= shown_from])
            for engine, times in issuing:
                engine.now = int(engine.schedule.known_until(times[-1]))
            _close_days([(one, step.moment) for one, step in due if step.task is Task.CLOSE_DAY])
            for engine, step in due:
                if step.task is Task.LEARN:
                    _learn(engine, step.moment)
    for engine, until in zip(engines, untils, strict=True):
        engine.now = max(engine.now, until)


def _record(issuing: list[tuple[Engine, IntArray]]) -> None:
    """Add to each site's track record the sample of scheduled forecasts that it learns from.

    `issuing` pairs each engine with its issue times. Only some issues and some leads are forecast.
    """
    requests = []
    for engine, times in issuing:
        if len(times := times[engine._is_recorded(times)]):
            schedule = engine.schedule
            requests.append(engine.request(times, schedule.known_until(times), schedule.probes()))
    for request, made in zip(requests, issue(requests), strict=True):
        request.site.track.add(made.pending_rows(made.cells))


def _show(engine: Engine, times: IntArray) -> Iterator[IssuedForecasts]:
    """Yield the scheduled forecasts at these `times` over the whole horizon, in batches.

    The same sample of them enters the track record as in live operation.
    """
    schedule = engine.schedule
    size = max(MOST_CELLS_AT_ONCE // schedule.most_periods, 1)
    for first in range(0, len(times), size):
        batch = times[first : first + size]
        made = engine.forecast(batch, schedule.known_until(batch))
        probed = np.isin(np.arange(made.cells.shape[1]), schedule.probes())
        is_recorded = made.cells & engine._is_recorded(batch)[:, None] & probed
        engine.track.add(made.pending_rows(is_recorded))
        yield made


def _learn(engine: Engine, now: int) -> None:
    """Let the method train, unless no sound reading has come since it last did."""
    history, recipe = engine.history.usual, engine.recipe
    if history.latest(np.array([now]), worst=Flag.OK)[0] > now - recipe.learning_interval:
        recipe.learn(history, engine.options, now)
    engine.learned_until = now


def _close_days(closing: list[tuple[Engine, int]]) -> None:
    """Do the work of local midnight, for each pair of an engine and that moment.

    The method takes in the day, and the blend and calibration learn from the forecasts whose
    outcomes are now known. A practice forecast with inputs withheld is then recorded, to keep the
    fallbacks calibrated. Old readings are dropped now and then.
    """
    days = [int(engine.history.clock.local(now)) // DAY for engine, now in closing]
    for (engine, now), day in zip(closing, days, strict=True):
        if day % _FORGET_EVERY_DAYS == 0:
            engine.history.forget_old(now)
    for method, alike in grouped(closing, lambda pair: type(pair[0].recipe)).items():
        parts = [(one.recipe, one.history.usual, one.options, now) for one, now in alike]
        method.close_day_many(*zip(*parts, strict=True))
    settle(closing)
    requests = []
    for (engine, now), day in zip(closing, days, strict=True):
        engine.learned_until = now
        if request := engine._rehearsal(day, now):
            requests.append(request)
    for request, made in zip(requests, issue(requests), strict=True):
        request.site.track.add(made.pending_rows(made.cells, rehearsal=True))
