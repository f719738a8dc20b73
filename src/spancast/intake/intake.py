"""Put a user's readings and weather into the history. All is checked before anything changes."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.regrid import averaged
from spancast.history.vintages import ALWAYS, Feed, Vintages, newest_run
from spancast.intake import feeds, plans
from spancast.intake.accept import accepted_spans
from spancast.intake.feed_changes import refuse_changed_feed
from spancast.intake.grid import (
    Grid,
    first_history,
    no_readings,
    refuse_other_clock,
    regrid_if_unread,
    zone_of_readings,
)
from spancast.intake.plans import plan_columns
from spancast.intake.rows import (
    Rows,
    columns_of,
    fit_for_grid,
    over_capacity,
    with_waiting,
    without_cut_row,
)
from spancast.intake.stamps import timely
from spancast.notes import Note, tell
from spancast.options import ForecastOptions, ReadOptions
from spancast.readings.reader import as_readings
from spancast.readings.series import Habits, Readings
from spancast.readings.weather import read_weather


def _columns_to_read(options: ForecastOptions, known_ahead: list[str]) -> list[str]:
    planned = plan_columns(options).values()
    return list(dict.fromkeys(chain(known_ahead, options.observed, *planned)))


def _warn(place: str, notes: Iterable[str]) -> None:
    for note in notes:
        tell(Note("input-doubtful", f"{place}: {note}."))


@dataclass
class Intake:
    read_options: ReadOptions
    habits: Habits | None
    column: str
    unit: str | None
    known_ahead: list[str]
    """The known-ahead columns that come with the readings."""
    weather_units: dict[str, str]
    """The weather file's columns, with their units where it states them."""
    finer: FloatArray = field(default_factory=lambda: np.zeros((0, 3)))
    """Readings that wait for others, as rows of start, duration and value: recent ones that fill
    no place of the grid alone, and one that stands alone after a gap."""
    other_units: dict[str, list[float]] = field(default_factory=dict)
    """The weather columns that last came in another unit, each with the conversion back."""
    accumulated: dict[str, int] = field(default_factory=dict)
    """The radiation columns that come as energy, as in `weather.accumulated`."""

    @classmethod
    def first(
        cls, source: Any, weather: Any, options: ForecastOptions, read_options: ReadOptions
    ) -> tuple[Self, Readings, pd.DataFrame | None]:
        """Read a site's first files. A plant with a capacity may have no readings yet."""
        frame = None if weather is None else read_weather(weather, read_options.tz or "UTC")
        names = [] if frame is None else feeds.weather_names(frame)
        # A name in both is taken from the weather file: beside the readings it is a measurement.
        caps = plan_columns(options)
        elsewhere = set(map(feeds.plain_name, names + caps[Feed.AVAILABLE] + caps[Feed.LIMIT]))
        known = [name for name in options.known_ahead if feeds.plain_name(name) not in elsewhere]
        needed = _columns_to_read(options, known)
        if source is None:
            readings = no_readings(weather, options, read_options, needed)
        else:
            is_new = bool(options.capacity and (known or frame is not None or options.location))
            readings = as_readings(
                source, read_options, kind=options.kind, needed=needed, may_be_empty=is_new
            )
        if readings.column in needed:
            raise InputError(
                f'"{readings.column}" is what is forecast, so it cannot be an input too.'
            )
        zone = zone_of_readings(readings)
        in_utc = (zone, readings.options.tz) == ("UTC", None)
        if in_utc and options.kind and options.site_kind.follows_local_clock:
            advice = "Load follows the local clock: pass --tz, such as Europe/Madrid"
            _warn(
                readings.name,
                [f"the stamps are in UTC, so days and holidays will be too. {advice}"],
            )
        if weather is not None and zone != (read_options.tz or "UTC"):
            frame = read_weather(weather, zone)
        stated = {} if frame is None else frame.attrs.get("units", {})
        units = {name: stated.get(name) or "" for name in names}
        intake = cls(
            readings.options, readings.habits, readings.column, readings.unit, known, units
        )
        return intake, readings, frame

    def read(self, source: Any, options: ForecastOptions) -> Readings:
        needed = _columns_to_read(options, self.known_ahead)
        return as_readings(
            source, self.read_options, kind=options.kind, needed=needed, like=self.habits
        )

    def read_weather(self, source: Any, history: History) -> pd.DataFrame | None:
        """A later weather file. One that cannot be used must not hold up the forecast."""
        if Feed.WEATHER not in history.feeds:
            raise InputError("--weather: this model was fitted without it. Fit again, with it.")
        try:
            frame = read_weather(source, history.clock.zone)
            feeds.weather_rows(history.feeds[Feed.WEATHER], self.weather_units, frame)
        except (InputError, OSError) as fault:
            text = "THE NEW WEATHER WAS NOT USED, only what had come before."
            tell(Note("weather-unusable", f"{text} {Note.of_failure(fault).sentence}"))
            return None
        return frame

    def empty_history(
        self,
        readings: Readings,
        weather: pd.DataFrame | None,
        options: ForecastOptions,
        until: int | None,
        grid: Grid | None = None,
    ) -> History:
        """A grid that suits the readings up to `until`, with the site's feeds."""
        history = first_history(readings, weather, options, until, grid)
        history.accepted = accepted_spans(options.accept, history.clock)
        beside = {
            Feed.COLUMNS: feeds.stored_names(self.known_ahead),
            Feed.OBSERVED: feeds.stored_names(options.observed),
            **plan_columns(options),
        }
        for feed, names in beside.items():
            if names:
                phase = history.start % history.step + history.step // 2
                history.feeds[feed] = Vintages(names, history.step, phase)
        if weather is not None:
            history.feeds[Feed.WEATHER] = feeds.empty_weather(weather)
        return history

    def take(
        self,
        history: History,
        options: ForecastOptions,
        readings: Readings | None,
        weather: pd.DataFrame | None,
        issued: int | None = None,
        accept: Iterable[str] = (),
    ) -> bool:
        """Add to the history. Returns whether what is known ahead has changed.

        `issued` is up to when the user expects readings, if they said so.
        """
        spans = [
            one for one in accepted_spans(accept, history.clock) if one not in history.accepted
        ]
        changed = False
        if readings is not None or (spans and len(self.finer)):
            changed = self._take_readings(history, options, readings, issued, spans)
        if spans:
            history.accept(spans)
        if weather is not None:
            rows = feeds.weather_rows(history.feeds[Feed.WEATHER], self.weather_units, weather)
            rows.undo_accumulation(self.accumulated)
            if "issued" not in weather and rows.feed.has_runs:
                # Or else every older run would hide it.
                present = max(newest_run(rows.feed), int(history.floor(history.end)))
                rows.runs = np.full(len(rows.runs), present)
            _warn("--weather", rows.check(history, self.other_units))
            changed |= rows.merge(history.end)
        if changed or spans:
            feeds.remember_as_received(history)
            history.cache.clear()
        return changed or bool(spans)

    def _take_readings(
        self,
        history: History,
        options: ForecastOptions,
        readings: Readings | None,
        issued: int | None,
        spans: list[list[int]],
    ) -> bool:
        name = readings.name if readings else "--accept"
        new = Rows.read(readings) if readings else Rows.of(np.zeros((0, 3)))
        # The checks see the history as it will be, and a refusal leaves the real one alone.
        trial = copy.copy(history)
        trial.accepted = history.accepted + spans
        if readings:
            refuse_other_clock(readings, history)
            if self.habits is None:
                regrid_if_unread(trial, new, name)
            plans.refuse_other_units(trial, options, readings)
            new = without_cut_row(trial, self.finer, new, readings)
        rows, alone, notes = timely(trial, with_waiting(trial, self.finer, new), issued)
        rows, finer = fit_for_grid(trial, rows, name)
        places, values = averaged(rows.starts, rows.durations, rows.values, trial.start, trial.step)
        if len(history.values):
            refuse_changed_feed(trial, places, values, name)

        history.start, history.step = trial.start, trial.step
        history.reading_step, history.accepted = trial.reading_step, trial.accepted
        self.finer = np.concatenate([finer, alone.table])
        changed, recheck_from = False, None
        if readings and len(readings.starts):
            read_until = max(history.end, int(rows.ends.max(initial=0)))
            changed = self._take_columns(history, options, readings, read_until, notes)
            if plans.take_plans(history, readings):
                first = readings.starts[0]
                changed, recheck_from = True, int(history.count_by(first))
            self._learn_habits(readings, read_until)
        history.put(places, values, recheck_from)
        if options.capacity and len(places):
            notes += over_capacity(history, options.capacity, int(places[0]))
        _warn(name, notes)
        return changed

    def _take_columns(
        self,
        history: History,
        options: ForecastOptions,
        readings: Readings,
        read_until: int,
        notes: list[str],
    ) -> bool:
        starts, durations, changed = readings.starts, readings.durations, False
        if feed := history.feeds.get(Feed.COLUMNS):
            runs, values = np.full(len(starts), ALWAYS), columns_of(readings, self.known_ahead)
            rows = feeds.AheadRows(feed, self.known_ahead, starts + durations // 2, runs, values)
            rows.undo_accumulation(self.accumulated)
            notes += rows.check(history, self.other_units)
            changed |= rows.merge(read_until)
        if feed := history.feeds.get(Feed.OBSERVED):
            values = columns_of(readings, list(options.observed))
            changed |= feeds.take_observed(feed, options.observed, starts, durations, values)
        return changed

    def _learn_habits(self, readings: Readings, read_until: int) -> None:
        if self.habits is None:
            self.read_options, self.column = readings.options, readings.column
            self.unit = readings.unit
        self.habits = habits = readings.habits or self.habits
        if habits and habits.last and habits.last >= read_until:
            self.habits = replace(habits, last=read_until - habits.step)
