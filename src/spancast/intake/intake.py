"""Put readings, weather and plans into a history. All is checked before anything changes."""

import copy
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from spancast import databases
from spancast.arrays import DAY, FloatArray
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.plans import END, ISSUED, NO_END
from spancast.history.vintages import ALWAYS, Feed, Vintages
from spancast.intake import feeds, plans, readings
from spancast.intake.delivery import Delivery, Rows
from spancast.intake.grid import Grid, first_history, regrid_if_unread, spans_in
from spancast.notes import Note, collected, tell
from spancast.options import ForecastOptions, ReadOptions
from spancast.readings.cells.names import listed
from spancast.readings.plans import PlanTable, holds_plans, read_plans
from spancast.readings.reader import as_readings
from spancast.readings.series import Habits, Readings
from spancast.readings.table.opening import tables_of
from spancast.readings.weather import read_weather


@dataclass
class Intake:
    """What a site remembers of its sources, so that each later one is read and checked alike."""

    read_options: ReadOptions
    habits: Habits | None
    """How the site's files are written. None for a new plant that has had no readings."""
    column: str
    unit: str | None
    known_ahead: list[str]
    """The known-ahead columns that come with the readings."""
    weather_units: dict[str, str]
    """The weather file's columns, with their units where it states them."""
    finer: FloatArray = field(default_factory=lambda: np.zeros((0, 3)))
    """Readings that wait for others, as rows of start, duration and value: recent ones that fill
    no place of the grid alone, and those that stand alone after a gap."""
    other_units: dict[str, list[float]] = field(default_factory=dict)
    """The weather columns that last came in another unit, each with the conversion back."""
    accumulated: dict[str, int] = field(default_factory=dict)
    """The radiation columns that come as energy, as in `weather.accumulated`."""
    usual_spreads: dict[str, float] = field(default_factory=dict)
    """For a weather ensemble, the standard deviation of its members that is usual in each
    column."""

    @classmethod
    def first(
        cls, source: Any, weather: Any, options: ForecastOptions, read_options: ReadOptions
    ) -> tuple[Self, Delivery, pd.DataFrame | None]:
        """Read a site's first readings and weather, and remember how they were written.

        Returns the new `Intake`, the readings, and the weather's table or None. A plant with a
        capacity may have no readings yet.
        """
        weather = databases.queried(weather, read_options.weather_query, None, "--weather-query")
        frame = None if weather is None else read_weather(weather, read_options.tz or "UTC")
        names = [] if frame is None else feeds.weather_names(frame)
        # A name in both is taken from the weather file: beside the readings it is a measurement.
        caps = [one for one in (options.available, options.limit, options.curtailed) if one]
        elsewhere = {feeds.plain_name(str(one)) for one in (*names, *caps)}
        known = [name for name in options.known_ahead if feeds.plain_name(name) not in elsewhere]
        needed = _columns_to_read(options, known)
        if source is None:
            delivery = _no_readings(weather, options, read_options, needed)
        else:
            is_new = bool(options.capacity and (known or frame is not None or options.location))
            delivery = _read(
                source, read_options, kind=options.kind, needed=needed, may_be_empty=is_new
            )
        if delivery.column in needed:
            raise InputError(
                f'"{delivery.column}" is what is forecast, so it cannot be an input too.'
            )
        file = delivery.file
        chosen, habits = (file.options, file.habits) if file else (read_options, None)
        in_utc = (delivery.zone, chosen.tz) == ("UTC", None)
        if in_utc and options.kind and options.site_kind.follows_local_clock:
            sentence = f"{delivery.name}: the stamps are in UTC, so days and holidays will be too."
            remedy = "Load follows the local clock: pass --tz, such as Europe/Madrid."
            tell(Note("clock-utc", sentence, remedy))
        if weather is not None and delivery.zone != (read_options.tz or "UTC"):
            frame = read_weather(weather, delivery.zone)
        units = {} if frame is None else _units_in(frame)
        intake = cls(chosen, habits, delivery.column, delivery.unit, known, units)
        return intake, delivery, frame

    def read(self, source: Any, options: ForecastOptions) -> Delivery:
        """A later source of readings, read as the site's earlier ones were."""
        if isinstance(source, Delivery):
            return source
        needed = _columns_to_read(options, self.known_ahead)
        return _read(source, self.read_options, kind=options.kind, needed=needed, like=self.habits)

    def read_any(
        self, source: Any, history: History, options: ForecastOptions
    ) -> Delivery | PlanTable:
        """Read a later source as readings or, if its columns are those of plans, as plans.

        Plans that come this way are not taken for a whole list, as a file that the user keeps up
        to date is. So the earlier plans that they lack are not cancelled for that reason.
        """
        if not isinstance(source, Delivery | Readings):
            since = self.habits.last if self.habits else None
            source = tables_of(source, self.read_options, since=since)
            if holds_plans(source, self.column, _plan_aliases(options)):
                return replace(self.read_plans(source, history, options), whole_list=None)
        return self.read(source, options)

    def read_plans(self, source: Any, history: History, options: ForecastOptions) -> PlanTable:
        """Read a table of plans, such as outages or limits, in the site's time zone.

        A plan with no end lasts for ever, and one with no issue time was always known. A file or a
        query is marked as the user's whole list, from which a deleted row is cancelled.
        """
        own = self.read_options
        source = databases.queried(source, own.plans_query, None, "--plans-query")
        order = own.date_order or (self.habits.date_order if self.habits else None)
        reading = ReadOptions(tz=history.clock.zone, where=own.where, date_order=order)
        table = read_plans(tables_of(source, reading), reading, _plan_aliases(options))
        table.spans[:, END] = np.nan_to_num(table.spans[:, END], nan=NO_END)
        table.spans[:, ISSUED] = np.nan_to_num(table.spans[:, ISSUED], nan=ALWAYS)
        return table

    def read_weather(
        self, source: Any, history: History, is_first: bool = False
    ) -> pd.DataFrame | None:
        """A later source of weather. One that cannot be used must not hold up the forecast.

        If it `is_first`, for a site that was fitted without any, the history gets a feed for it.
        """
        if not is_first and Feed.WEATHER not in history.feeds:
            raise InputError("--weather: this model was fitted without it. Fit again, with it.")
        try:
            query, since = self.read_options.weather_query, None if is_first else history.end
            source = databases.queried(source, query, since, "--weather-query")
            frame = read_weather(source, history.clock.zone, list(self.weather_units))
            units = _units_in(frame) if is_first else self.weather_units
            feed = feeds.empty_weather(frame) if is_first else history.feeds[Feed.WEATHER]
            feeds.weather_rows(feed, units, frame)
        except (InputError, OSError) as fault:
            text = "THE NEW WEATHER WAS NOT USED, only what had come before."
            tell(Note("weather-unusable", f"{text} {Note.of_failure(fault).sentence}"))
            return None
        self.weather_units, history.feeds[Feed.WEATHER] = units, feed
        return frame

    def empty_history(
        self,
        delivery: Delivery,
        weather: pd.DataFrame | None,
        options: ForecastOptions,
        until: int | None,
        grid: Grid | None = None,
    ) -> History:
        """A history with the site's feeds and no data, on a grid for the readings up to `until`."""
        history = first_history(delivery, weather, options, until, grid)
        beside = {
            Feed.COLUMNS: feeds.stored_names(self.known_ahead),
            Feed.OBSERVED: feeds.stored_names(options.observed),
            **plans.plan_columns(options),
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
        delivery: Delivery | None,
        weather: pd.DataFrame | None,
        issued: int | None = None,
        accept: Iterable[str] = (),
        planned: Iterable[PlanTable] = (),
    ) -> bool:
        """Add to the history. Returns whether what is known ahead has changed.

        Args:
            issued: Up to when the user expects readings, if they said so.
            accept: Spans, as FROM/TO, whose readings are real whatever the checks say.
            planned: Tables of plans.
        """
        spans = spans_in(accept, history.clock, "--accept") if accept else []
        spans = [span for span in spans if span not in history.accepted]
        converted = [
            (table, plans.converted_spans(table, history, self._size(history, options)))
            for table in planned
        ]
        changed = bool(spans)
        with collected() as notes:  # a refusal takes nothing, so there is then nothing to tell
            if delivery and not spans and self._append_ordinary(history, options, delivery):
                changed = self._take_columns(history, options, delivery, history.end)
            elif delivery or (spans and len(self.finer)):
                changed |= self._take_readings(history, options, delivery, issued, spans)
            if spans:
                history.accept(spans)
            for table, rows in converted:
                changed |= plans.take_spans(history, table, rows)
            if weather is not None:
                changed |= self._take_weather(history, weather)
        if changed:
            feeds.remember_as_received(history)
            history.cache.clear()
        tell(*notes)
        return changed

    def withdraw(self, history: History, texts: Iterable[str]) -> int:
        """Remove the readings in these FROM/TO spans. Returns how many the grid lost."""
        lost = 0
        for first, stop in spans_in(texts, history.clock, "--withdraw"):
            waiting = Rows.of(self.finer)
            self.finer = waiting[(waiting.ends <= first) | (waiting.starts >= stop)].table
            lost += (count := history.withdraw(first, stop))
            count += len(waiting) - len(self.finer)
            span = history.clock.text(first), history.clock.text(min(stop - 1, first + 9999 * DAY))
            sentence = f"Readings that were withdrawn, from {span[0]} on: {count:,}."
            tell(Note("readings-withdrawn", sentence, span=span))
        self._note_latest(history.end)
        return lost

    def held(self, history: History) -> pd.DataFrame:
        """The readings on the grid and those that wait beside it, by time, each with its flag."""
        table, waiting = history.to_frame(self.column), Rows.of(self.finer)
        places = history.count_by(waiting.starts)
        waiting = waiting[~np.isin(places, np.flatnonzero(~np.isnan(history.values)))]
        if not len(waiting):
            return table
        index = history.clock.stamps(waiting.starts).rename("time")
        more = pd.DataFrame({self.column: waiting.values, "flag": "waiting"}, index)
        return pd.concat([table, more]).sort_index()

    def _size(self, history: History, options: ForecastOptions) -> plans.PlantSize:
        return plans.PlantSize.of(history, options, self.unit)

    def _append_ordinary(self, history: History, options: ForecastOptions, new: Delivery) -> bool:
        """Take a delivery that only brings the next few sound readings, and say whether it was one.

        Rows without readings may follow them, and readings that are already held may come first.
        The result is that of `_take_readings`, in a tenth of the time.
        """
        step, starts = history.step, new.starts
        is_simple = not len(self.finer) and Feed.COSTS not in history.feeds
        if not (is_simple and len(starts) and new.zone == history.clock.zone and self.habits):
            return False
        held, rest = divmod(history.end - int(starts[0]), step)
        is_regular = int(starts[-1]) - int(starts[0]) == (len(starts) - 1) * step
        if rest or not 0 <= held <= len(history.values) or not is_regular or history.reading_step:
            return False
        values = new.values[held:]
        values = values[: len(values) - np.count_nonzero(np.isnan(values))]
        if not len(values) or new.durations[0] != step or new.durations[-1] != step:
            return False
        if held and not (new.values[:held] == history.values[-held:]).all():
            return False
        is_past = history.end + (len(values) - 1) * step <= readings.latest_possible(
            history, int(time.time())
        )
        is_within = not options.capacity or values.max() <= options.capacity
        if not (is_past and is_within and history.append_if_ordinary(values)):
            return False
        self._learn_habits(new, history.end)
        return True

    def _take_readings(
        self,
        history: History,
        options: ForecastOptions,
        delivery: Delivery | None,
        issued: int | None,
        spans: list[list[int]],
    ) -> bool:
        """Check new readings and the columns beside them, and put them in the history.

        `spans` are newly accepted [from, to) times. With no delivery, only the waiting readings
        that they accept are taken. Returns whether any column beside the readings changed.
        """
        # The checks see the history as it will be, and a refusal leaves the real one alone.
        trial = copy.copy(history)
        trial.accepted, trial.cache = history.accepted + spans, {}
        new, columns, size = Rows.of(np.zeros((0, 3))), [], self._size(history, options)
        if delivery:
            if (delivery.zone is None) != (history.clock.zone is None):
                raise InputError(
                    f"{delivery.name}: the stamps' time zone ({delivery.zone or 'none'}) is not "
                    f"the model's ({history.clock.zone or 'none'}). Convert the stamps, or fit a "
                    "new model."
                )
            if self.habits is None:
                regrid_if_unread(trial, delivery.rows, delivery.name)
            columns = plans.plans_beside(trial, delivery, size)
            new = readings.without_cut_row(trial, self.finer, delivery)
        name = delivery.name if delivery else "--accept"
        placed = readings.place(trial, self.finer, new, issued, name)

        history.step, history.reading_step = trial.step, trial.reading_step
        history.start, history.values, history.flags = trial.start, trial.values, trial.flags
        history.accepted, self.finer = trial.accepted, placed.waiting
        changed, recheck_from = False, None
        if delivery and len(delivery.starts):
            read_until = max(history.end, placed.until)
            changed = self._take_columns(history, options, delivery, read_until)
            if sum(column.take(history, size.full) for column in columns):
                changed, recheck_from = True, int(history.count_by(delivery.starts[0]))
            self._learn_habits(delivery, read_until)
        history.put(placed.places, placed.values, recheck_from)
        if options.capacity and len(placed.places):
            readings.note_over_capacity(history, options.capacity, int(placed.places[0]), name)
        return changed

    def _take_columns(
        self, history: History, options: ForecastOptions, delivery: Delivery, read_until: int
    ) -> bool:
        """Take the known-ahead and observed columns beside the readings. Says if any changed."""
        starts, durations, changed = delivery.starts, delivery.durations, False
        if feed := history.feeds.get(Feed.COLUMNS):
            middles, values = starts + durations // 2, delivery.table_of(self.known_ahead)
            runs = np.full(len(starts), ALWAYS)
            changed |= feeds.AheadRows(feed, self.known_ahead, middles, runs, values).take(
                history.clock, read_until, self.accumulated, self.other_units, delivery.name
            )
        if feed := history.feeds.get(Feed.OBSERVED):
            values = delivery.table_of(options.observed)
            changed |= feeds.take_observed(feed, options.observed, starts, durations, values)
        return changed

    def _take_weather(self, history: History, weather: pd.DataFrame) -> bool:
        """Check a table of weather and merge it into the history. Says if anything changed."""
        feed, units = history.feeds[Feed.WEATHER], self.weather_units
        rows = feeds.weather_rows(feed, units, weather, history.present_run(feed))
        given = set(map(feeds.plain_name, feeds.weather_names(weather)))
        if lacking := listed([name for name in units if feeds.plain_name(name) not in given]):
            sentence = (
                f"--weather: {lacking}, which the model uses, is missing. The rest was taken."
            )
            tell(Note("weather-column-missing", sentence, "Add it to the file."))
        feeds.take_spread(history, weather, self.usual_spreads)
        return rows.take(
            history.clock, history.end, self.accumulated, self.other_units, "--weather"
        )

    def _learn_habits(self, delivery: Delivery, read_until: int) -> None:
        """Remember the format of the latest source, by which the next is read, and where it ended.

        A new plant's first readings also settle its column, its unit and its options for reading.
        """
        file = delivery.file
        assert file  # every delivery with rows has come through the reader
        if self.habits is None:
            self.read_options, self.column, self.unit = file.options, file.column, file.unit
        self.habits = file.habits or self.habits
        self._note_latest(read_until)

    def _note_latest(self, read_until: int) -> None:
        """Move the remembered time of the last reading back before `read_until`, if it is later.

        The reader expects the next file to follow it, so it must not be that of a reading left out.
        """
        if (habits := self.habits) and habits.last and habits.last >= read_until:
            steps_back = (habits.last - read_until) // habits.step + 1
            self.habits = replace(habits, last=habits.last - steps_back * habits.step)


def _read(source: Any, options: ReadOptions, **more: Any) -> Delivery:
    """Any source through the reader. A file's delivery is read again, with its present values."""
    if isinstance(source, Delivery):
        if not (file := source.file):
            return source
        source = replace(file, table=file.table.assign(**{file.column: source.values}))
    return Delivery.of(as_readings(source, options, **more))


def _units_in(weather: pd.DataFrame) -> dict[str, str]:
    """Each column of weather with the unit that it states, or else ""."""
    stated = weather.attrs.get("units", {})
    return {name: stated.get(name) or "" for name in feeds.weather_names(weather)}


def _columns_to_read(options: ForecastOptions, known_ahead: list[str]) -> list[str]:
    planned = plans.plan_columns(options).values()
    return list(dict.fromkeys(chain(known_ahead, options.observed, *planned)))


def _plan_aliases(options: ForecastOptions) -> dict[str, str]:
    """The site's own names for the columns of a table of plans."""
    return {feed: names[0] for feed, names in plans.plan_columns(options).items() if names}


def _no_readings(
    weather: Any, options: ForecastOptions, read_options: ReadOptions, needed: list[str]
) -> Delivery:
    """The empty delivery of a new plant, on the clock of --tz or else of its weather."""
    if needed:
        raise InputError(f'There is no table with the column "{needed[0]}". Bring one.')
    zone: str | None = read_options.tz or "UTC"
    if weather is not None and not read_options.tz:
        with suppress(InputError):  # stamps with a zone are refused on a plain clock
            read_weather(weather, None)
            zone = None
    column, none = read_options.column or options.site_kind.quantity.lower(), np.zeros(0, np.int64)
    return Delivery(none, none, np.zeros(0), {}, zone, column, read_options.unit)
