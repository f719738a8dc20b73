"""The steps from any source to one site's `Readings`, in order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray, IntArray
from spancast.errors import InputError
from spancast.kinds import KINDS
from spancast.options import ReadOptions, reject_unknown
from spancast.readings.cells import names, units
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.cells.zones import index_of
from spancast.readings.series import Habits, Readings, could_be_cut_from
from spancast.readings.table import frames
from spancast.readings.table.opening import tables_of
from spancast.readings.table.raw import Table, wanted_values
from spancast.readings.time import instants, ordering
from spancast.readings.time.ordering import TimedRows
from spancast.readings.timed import with_times
from spancast.readings.values import choice, power, totals

_OF_THE_COLUMN = ["unit", "stated_unit", "total_at", "total_row", "large_step"]
"""The fields of `Habits` that hold only while the same column is read."""


def read(source: Any, **options: Any) -> Readings:
    """Read one site's readings, as every command does.

    `source` is a path, a glob, bytes, a stream, a Series, a frame of pandas, Polars or Arrow, or a
    list of these. It may also be a database's URL, with `query`. The `options` are those of
    `spancast inspect`, such as `column="Power"` and `tz="Europe/Paris"`. Input that can be read in
    two ways raises an `InputError` that names the option which decides.
    """
    reject_unknown(options, ReadOptions.names())
    return as_readings(source, ReadOptions(**options))


def as_readings(
    source: Any,
    options: ReadOptions,
    *,
    kind: str | None = None,
    needed: Sequence[str] = (),
    like: Habits | None = None,
    may_be_empty: bool = False,
) -> Readings:
    """Read one site's readings from any source, or reuse `Readings` that already fit the options.

    `needed` names other columns that the model uses, which come back under those names. `kind`,
    such as "wind", helps to find the column of readings. `like` is the format of the site's earlier
    files, by which a short later file is read. With `may_be_empty`, a first file needs no reading.
    """
    if isinstance(source, Readings):
        own, asked = vars(source.options) | {"column": source.column}, vars(options)
        is_same = all(asked[one] in (None, own[one]) for one in ("column", "tz", "unit", "stamps"))
        if like is None and is_same and all(name in source.table for name in needed):
            return source
        return _read_again(source, options, kind, needed, like)
    tables = tables_of(source, options, since=like.last if like else None)
    return _Assembly(tables, options, kind, needed, like).readings(None, may_be_empty)


def _read_again(
    source: Readings,
    options: ReadOptions,
    kind: str | None,
    needed: Sequence[str],
    like: Habits | None,
) -> Readings:
    """Read a `Readings` object again with another column or zone, or as a site's next file.

    Its stamps and units were converted the first time, so only new options are applied. The result
    remembers the format of the original file (its `Habits`), because the site's next file will be
    written like that one. The other parameters are those of `as_readings`.
    """
    habits = source.habits or Habits(source.column, int(source.durations[-1]))
    table = frames.from_pandas(source.table, source.name)
    table = replace(table, units=source.units | table.units, done=dict(table.done))
    if source.unit and source.column not in table.units:
        table.units[source.column] = source.unit
    given = {name: one for name, one in vars(options).items() if one not in (None, ())}
    settled = replace(source.options, **given)
    column = options.column or source.column
    if like and table.find(column) is None:
        table.names[table.names.index(source.column)] = column
        for facts in (table.units, table.done):
            if source.column in facts:
                facts[column] = facts[source.column]  # type: ignore[assignment]
    to_shift = settled.stamps == "end" and habits.stamps != "end"
    bare = ReadOptions(
        column=column, tz=settled.tz, unit=settled.unit, stamps="end" if to_shift else "start"
    )
    found = _Assembly([table], bare, kind, needed, like).readings(habits.step, may_be_empty=True)
    assert found.habits
    if like is None:
        kept = ["date_order", "decimal", "time_columns", "clock"]
        kept += _OF_THE_COLUMN if found.column == source.column else []
        older = {name: getattr(habits, name) for name in kept}
        older["unit"] = found.habits.unit if options.unit else older.get("unit", found.habits.unit)
        older["stamps"] = "end" if to_shift else habits.stamps
        found = replace(found, habits=replace(found.habits, **older))
    return replace(
        found,
        options=replace(settled, column=found.column),
        publisher=source.publisher,
        absent=tuple(dict.fromkeys(source.absent + found.absent)),
        stamps=source.stamps if not to_shift else "end",
    )


class _Assembly:
    """The steps from tables of cells to one site's readings, each working on what the last left.

    `like` is the format of the site's earlier files, and None for its first. `kind` and `needed`
    are as in `as_readings`.
    """

    def __init__(
        self,
        tables: list[Table],
        options: ReadOptions,
        kind: str | None,
        needed: Sequence[str],
        like: Habits | None,
    ) -> None:
        """Read the stamps, and choose the columns and the unit."""
        self.options, self.kind, self.needed, self.like = options, kind, needed, like
        self.timed = timed = with_times(tables, options, like)
        self.columns, self.log = choice.select_columns(timed, kind, needed), timed.table.log
        at = self.columns.sources[self.columns.column]
        title = "" if at is None else timed.table.names[at]
        key = names.key(title)
        for table in tables if tables[1:] and title not in ("", frames.UNNAMED) else []:
            if key not in map(names.key, table.names):  # its rows would pass for a gap
                raise InputError(
                    f"{table.log.name} has no column {names.quoted(title)}, as other files have. "
                    "Give files with the same columns and units."
                )
        self.unit, self.stated_unit = power.unit_of(timed, at)
        self.ends = timed.names_ends(may_guess=True)
        self.is_total = like.total_at is not None if like else None
        # The conversions that the readings have had, if they were read before.
        self.done = set(timed.table.done.get(title, ()))
        # The last lines that stop within a reading, with no line end, may have been cut short.
        self.unfinished = [
            at for at, one in timed.table.unfinished.items() if names.key(one) == key
        ]

    def readings(self, step: int | None, may_be_empty: bool) -> Readings:
        """Run the steps. `step` is the seconds to expect, for a table too short to show them."""
        timed, columns, like, log = self.timed, self.columns, self.like, self.log
        times, reading, last = (
            timed.times,
            columns.values[columns.reading],
            like.last if like else None,
        )
        step = times.length or step or (like.step if like else None)
        lengths = instants.lengths_before(times, ~np.isnan(reading), step) if self.ends else None
        seconds, self.clock = timed.instants(times, lengths, reading)
        self.zone = self.options.tz or (like.zone if like else timed.publisher.clock or self.clock)
        every = self._in_order(seconds)
        if (strays := ordering.strays(every.seconds, every.places, log, last)).any():
            every = every.take(~strays)
        if timed.publisher.logs_changes:
            every = self._from_changes(every)
        self.rows, self.durations = ordering.gridded(every, columns.reading, log, step, last)
        finer = None
        if self.needed and len(self.rows.seconds) < len(every.seconds):
            finer = every.seconds, dict(zip(columns.titles, every.values, strict=True))
        of_total = self._to_power()
        if not (like or may_be_empty) and np.isnan(self._reading).all():
            empty = names.quoted(columns.column)
            raise InputError(f"{log.name}: {empty} is empty. Name another with --column.")
        self._turn_sign()
        log.warn()
        return self._result(replace(self._habits(), **of_total), finer)

    def _in_order(self, seconds: IntArray) -> TimedRows:
        """The rows sorted by their starts, `seconds`, with one row for each time.

        Rows of the same time are merged if they agree, or as --duplicates says. Otherwise they are
        refused, with the option that would tell them apart. Two kinds of reading give way to any
        other: the zero of an idle register, such as the night's by day, and a number cut short.
        """
        timed, columns, log, keep = self.timed, self.columns, self.log, self.options.duplicates
        rows = TimedRows(seconds, columns.values, timed.table.places)
        if seconds.min() == NO_TIME:
            rows = rows.take(seconds != NO_TIME)
        if (rows.seconds[1:] > rows.seconds[:-1]).all():
            return rows
        rows = rows.take(np.argsort(rows.seconds, kind="stable"))
        firsts = np.diff(rows.seconds, prepend=rows.seconds[0] - 1) > 0
        if firsts.all():
            log.note("rows were put in order of time")
            return rows
        readings, group = rows.values[columns.reading], np.cumsum(firsts) - 1
        if any(len(values) > 1 for values in wanted_values(self.options.where).values()):
            in_use = np.bincount(group, np.abs(readings) > 0) > 0
            readings[(readings == 0) & in_use[group]] = np.nan
        for row in np.flatnonzero(np.isin(rows.places, self.unfinished)):
            if any(could_be_cut_from(readings[row], one) for one in readings[group == group[row]]):
                readings[row] = np.nan
        if timed.publisher.logs_changes:  # of two changes within a second, the later one holds
            return rows.take(np.append(firsts[1:], True))
        checked = list(map(columns.titles.index, columns.sources))
        single, clashes = ordering.merged(rows, firsts, checked, keep)
        if len(clashes) and not keep:
            raise ordering.conflict(timed.table, rows, clashes, self.zone, timed.time_columns)
        log.note("duplicate rows were merged", rows.places[~firsts])
        log.note(f"duplicates differed; the {keep} was kept", rows.places[clashes])
        return single

    def _from_changes(self, rows: TimedRows) -> TimedRows:
        """Resample a log that has a row only where a sensor's value changed to 5-minute rows."""
        table = self.timed.table
        sensors = [one for one in table.labels(table.require("entity_id"))[1] if one]
        if len(set(sensors)) > 1:
            raise InputError(
                f"{table.log.name} holds several sensors. Choose one with --where "
                f"{names.quoted(f'entity_id={sensors[0]}')}. They are {names.listed(sensors)}."
            )
        if self.is_total is None:  # such logs state no unit, so the values alone must tell
            values, spans = rows.values[self.columns.reading], np.diff(rows.seconds)
            self.is_total = totals.is_running_total(values, spans, self.unit or "kWh", "")
        self.log.note("each value was held until the next change, and read in steps of 5 minutes")
        return ordering.held_between_changes(rows, at_instants=self.is_total)

    @property
    def _reading(self) -> FloatArray:
        values: FloatArray = self.rows.values[self.columns.reading]
        return values

    def _to_power(self) -> dict[str, Any]:
        """Turn energy, or a running total, into mean power. Returns any `Habits` of the total."""
        of_total: dict[str, Any] = {}
        if "power" in self.done:
            return of_total
        if self.is_total is None:
            column = self.columns.column
            self.is_total = totals.is_running_total(
                self._reading, self.durations, self.unit, column
            )
        if self.is_total:
            at_ends, self.unfinished = self.ends or bool(self.timed.times.length), []
            self.rows, self.durations, of_total = totals.differenced(
                self.rows, self.durations, self.columns, at_ends, self.like, self.log
            )
        if power.to_power(self._reading, self.durations, self.unit, self.is_total, self.log):
            self.done.add("power")
        return of_total

    def _turn_sign(self) -> None:
        """Make generation positive, if it is metered with the sign of a load.

        A site's first file decides that from its values, and later files follow it.
        """
        was_turned = "sign" in self.done
        negated = self.like.negated if self.like else was_turned
        if not (self.like or was_turned):
            kind = self.kind or choice.kind_called(self.columns.column)
            if kind is None or KINDS[kind].generates:
                negated = power.is_metered_negative(self._reading, self.durations, self.unit)
        if negated != was_turned:
            np.subtract(0, self._reading, out=self._reading)
            self.log.note("generation is metered as negative, so its sign was turned")
            self.done ^= {"sign"}

    def _habits(self) -> Habits:
        """How the site's files are written, as this one and the earlier ones show.

        A later file may be short. It only fills in what was unknown, and moves on the step and the
        time of the last reading if it is newer.
        """
        timed, column = self.timed, self.columns.column
        habits = self.like or Habits(
            column,
            int(self.durations[-1]),
            zone=self.zone,
            clock=self.clock if timed.is_zoned(timed.times) else None,
            stamps="end" if self.ends else "start",
            unit=self.unit,
            negated="sign" in self.done,
            stated_unit=self.stated_unit,
            time_columns=timed.titles,
            others=[one for one in self.columns.titles if one != column],
        )
        step, last, read = habits.step, habits.last, np.flatnonzero(~np.isnan(self._reading))
        if len(read) and (last is None or self.rows.seconds[read[-1]] > last):
            step, last = int(self.durations[read[-1]]), int(self.rows.seconds[read[-1]])
        order, mark = (
            habits.date_order or timed.times.date_order,
            habits.decimal or timed.values.mark,
        )
        return replace(habits, step=step, last=last, date_order=order, decimal=mark)

    def _result(
        self, habits: Habits, finer: tuple[IntArray, dict[str, FloatArray]] | None
    ) -> Readings:
        """The rows as `Readings`. Their frame records its conversions, so that none is repeated."""
        timed, table, columns, rows = self.timed, self.timed.table, self.columns, self.rows
        column, unit = columns.column, units.as_power(self.unit)[0]
        index, header = index_of(rows.seconds, self.zone), _header(tuple(columns.titles)).view()
        frame = pd.DataFrame(rows.values.T, index, header, copy=False)
        if self.done or table.done or self.stated_unit not in (None, unit):
            stated = table.units | ({column: unit} if unit else {})
            frame.attrs = {frames.DONE: table.done | {column: sorted(self.done)}, "units": stated}
        used = {one: at for one, at in columns.sources.items() if at is not None}
        given = {one: timed.values.unit_of(used[one]) for one in self.needed if one in used}
        is_cut = (rows.places == max(self.unfinished, default=-1)) & ~np.isnan(self._reading)
        named = {"hour": "end", "period": "number"}.get(timed.times.counted or "")
        return Readings(
            frame,
            column,
            self.durations,
            unit,
            _next_options(self.options, column, timed.times.date_order),
            self.log.name,
            habits,
            rows.places,
            self.log,
            timed.publisher.name or None,
            table.units | {name: one for name, one in given.items() if one},
            named or ("end" if self.ends else "start"),
            int(np.flatnonzero(is_cut)[-1]) if is_cut.any() else None,
            tuple(one for one in columns.sources if one not in used),
            finer,
        )


@lru_cache(maxsize=64)
def _header(titles: tuple[str, ...]) -> "pd.Index[str]":
    """The columns' index, cached because making one is a noticeable part of reading one row."""
    return pd.Index(titles)


@lru_cache(maxsize=64)
def _next_options(options: ReadOptions, column: str, date_order: str | None) -> ReadOptions:
    """The options with what this file settled, so that the next file is read alike."""
    return replace(options, column=column, date_order=options.date_order or date_order)
