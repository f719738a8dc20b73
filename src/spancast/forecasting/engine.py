"""The one loop of live operation and of a backtest: issue, settle and learn by the data's clock."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np

from spancast import progress
from spancast.arrays import DAY, HOUR, BoolArray, Columns, IntArray
from spancast.forecasting.decide import decision_rows
from spancast.forecasting.issuing import IssuedForecasts, issue
from spancast.forecasting.track_record import TrackRecord
from spancast.history.history import History
from spancast.methods.recipe import Recipe
from spancast.methods.schedule import Schedule, Task
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag

_MOST_CELLS_AT_ONCE = 20_000
_FORGET_EVERY_DAYS = 30
_DEEP_GAP = 7 * DAY


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _one_thread() -> AbstractContextManager[Any]:
    """Training amplifies rounding, and BLAS rounds by how it splits its work."""
    return _thread_pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def read_until(history: History, limit: int | None = None) -> int:
    """The end of the last whole period that was read, by `limit`."""
    return int(history.read_until(np.array([history.end if limit is None else limit]))[0])


@dataclass
class Engine:
    options: ForecastOptions
    history: History
    recipe: Recipe
    track: TrackRecord
    now: int
    """Every issue and task whose readings end by this moment has been done."""
    learned_until: int
    """The model holds no trace of the readings after this moment."""
    learning_phase: int

    @classmethod
    def start(
        cls, method: type[Recipe], options: ForecastOptions, history: History, now: int
    ) -> Self:
        """Train on the readings up to `now`. `advance` must then replay the last of them."""
        history.forget_old(now)
        # Keyed to the readings, so that the sites of a fleet learn at different hours.
        sample = history.readings(0, int(history.count_by(now)))
        draw = zlib.crc32(sample[~np.isnan(sample)][-500:].astype(np.float32).tobytes())
        phase = history.start % HOUR + HOUR * (draw % (method.learning_interval // HOUR))
        with _one_thread():
            recipe, trained_until = method.fit(history, options, now)
        track = TrackRecord.empty(2 * len(method.sources))
        # The issue at the training's end is still to come, but no task of that moment is.
        return cls(options, history, recipe, track, trained_until - 1, trained_until, phase)

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.history, self.options)

    def advance(self, until: int, table_from: int | None = None) -> Iterator[Columns]:
        """Run on to `until`, and yield the table of every forecast issued from `table_from` on."""
        if until <= self.now:
            return
        schedule = self.schedule
        times = schedule.issue_times(self.now, until)
        after = max(self.now, self.learned_until)
        tasks = schedule.tasks(after, until, self.recipe.learning_interval, self.learning_phase)
        # In a gap the tasks wait for the next reading, as they must live.
        read = (
            self.history.read_until(schedule.known_until(times)) if len(times) and tasks else times
        )
        stops = read.searchsorted([moment for moment, _ in tasks])
        batches = np.split(times, stops)
        with _one_thread() if tasks else nullcontext():
            for at in progress.track(range(len(tasks)), "Forecasting day by day"):
                yield from self._issue_scheduled(batches[at], table_from)
                self._do(*tasks[at])
            yield from self._issue_scheduled(batches[-1], table_from)
        self.now = until

    def reissue(self) -> None:
        """The weather for the present issue came after its readings: record what it now says."""
        times = self.schedule.issue_times(self.now - 1, self.now)
        if len(times):
            self.track.withdraw(int(times[0]))
            list(self._issue_scheduled(times, None))

    def forecast(
        self, issued: IntArray, known_until: IntArray, places: IntArray | None = None
    ) -> tuple[IssuedForecasts, BoolArray]:
        """Forecasts at some places of the horizon, and which cells lie inside it."""
        schedule = self.schedule
        first, count = schedule.spans(issued)
        places = np.arange(count.max()) if places is None else places
        # An update has just made the forecast that `predict` asks for. New data empties the cache.
        asked = issued.tobytes(), known_until.tobytes(), places.tobytes()
        last, made = self.history.cache.get("forecast", (None, None))
        if asked != last:
            targets = first[:, None] + places * self.history.period
            issues = schedule.issues(issued, known_until, targets)
            made = issue(self.recipe, self.history, self.options, self.track, issues)
            self.history.cache["forecast"] = asked, made
        return made, places < count[:, None]

    def table(self, made: IssuedForecasts, cells: BoolArray) -> Columns:
        rows = made.table_rows(cells, self.schedule.delay)
        origin = {name: rows.pop(name) for name in ("source", "stale")}
        issuer = partial(issue, self.recipe, self.history, self.options, self.track)
        # The record is large, and is read from the model's file only when it is used.
        record = self.track.settled if self.options.ramp else {}
        rows |= decision_rows(made, cells, record, issuer)
        return rows | made.expectation_rows(cells) | origin

    def _issue_scheduled(self, times: IntArray, table_from: int | None) -> Iterator[Columns]:
        schedule = self.schedule
        probes = schedule.probes()
        shown = len(times) if table_from is None else times.searchsorted(table_from)
        silent = times[:shown][self._recorded(times[:shown])]
        if len(silent):
            made, cells = self.forecast(silent, schedule.known_until(silent), probes)
            self.track.add(made.pending_rows(cells))
        size = max(_MOST_CELLS_AT_ONCE // schedule.most_periods, 1)
        for first in range(shown, len(times), size):
            batch = times[first : first + size]
            made, cells = self.forecast(batch, schedule.known_until(batch))
            recorded = np.zeros_like(cells)
            recorded[self._recorded(batch)[:, None], probes[probes < cells.shape[1]]] = True
            self.track.add(made.pending_rows(cells & recorded))
            yield self.table(made, cells)

    def _recorded(self, issued: IntArray) -> IntArray:
        """The places of the issues that calibration learns from. None lies deep in a gap."""
        places = self.schedule.is_recorded(issued)
        return places[~self._deep_in_a_gap(self.schedule.known_until(issued[places]))]

    def _deep_in_a_gap(self, moments: IntArray) -> BoolArray:
        """The engine's own forecasts stop there, so that a gap of any length is quickly passed."""
        if not len(moments):
            return np.zeros(0, bool)
        return np.asarray(self.history.latest(moments, Flag.CAPPED) < moments - _DEEP_GAP)

    def _do(self, now: int, task: Task) -> None:
        history, recipe = self.history, self.recipe
        self.learned_until = now
        history.cache.pop("forecast", None)
        if task is Task.LEARN:
            if history.latest(np.array([now]), Flag.OK)[0] > now - recipe.learning_interval:
                recipe.learn(history, self.options, now)
            return
        day = int(history.clock.local(now)) // DAY
        if day % _FORGET_EVERY_DAYS == 0:
            history.forget_old(now)
        recipe.close_day(history, self.options, now)
        self.track.settle(history, self.options, recipe.calibration, now)
        if not self._deep_in_a_gap(np.array([now]))[0]:
            self._rehearse(day, now)

    def _rehearse(self, day: int, now: int) -> None:
        """Those with weather share one call, as do those without, on the first one's day."""
        history, listed = self.history, self.recipe.degraded_inputs(self.history)
        if not listed:
            return
        today = listed[day % len(listed)]
        alike = [one for one in listed if one.with_weather == today.with_weather]
        if today is not alike[0]:
            return
        moments = history.floor(np.full(len(alike), now))
        known_until = history.floor(moments - np.array([one.age for one in alike], np.int64))
        targets = moments[:, None] + np.arange(0, DAY, HOUR)
        issues = self.schedule.issues(moments, known_until, targets)
        issues.with_weather = today.with_weather
        made = issue(self.recipe, history, self.options, self.track, issues)
        self.track.add(made.pending_rows(np.ones(targets.shape, bool), rehearsal=True))
