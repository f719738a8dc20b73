"""The steps from any source to one site's `Readings`, in order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import IntArray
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
from spancast.readings.timed import Timed, with_times
from spancast.readings.values import choice, power, totals
from spancast.readings.values.choice import Selection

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
    return _assemble(tables, options, kind, needed, like, None, may_be_empty)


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
    found = _assemble([table], bare, kind, needed, like, habits.step, may_be_empty=True)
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


def _assemble(
    tables: list[Table],
    options: ReadOptions,
    kind: str | None,
    needed: Sequence[str],
    like: Habits | None,
    step: int | None = None,
    may_be_empty: bool = False,
) -> Readings:
    """Turn tables of cells into readings: mean power, on a regular grid, by each period's start.

    The steps are: read the stamps, choose the columns, find each row's instant, sort and merge the
    rows, snap them to the grid, difference a running total, and convert the unit and the sign.

    `like` is the format of the site's earlier files, and None for its first. `step` is the expected
    step in seconds, for a table too short to show it. `kind`, `needed` and `may_be_empty` are as in
    `as_readings`.
    """
    timed = with_times(tables, options, like)
    table, times, log = timed.table, timed.times, timed.table.log
    columns = choice.select_columns(timed, kind, needed)
    column, at = columns.column, columns.sources[columns.column]
    title = None if at is None else table.names[at]
    _require_in_each(tables, title)
    unit, stated_unit = power.unit_of(timed, at)
    step, last = times.length or step or (like.step if like else None), like.last if like else None
    ends, reading = timed.names_ends(may_guess=True), columns.values[columns.reading]
    lengths = instants.lengths_before(times, ~np.isnan(reading), step) if ends else None
    seconds, clock = timed.instants(times, lengths, reading)
    zone = options.tz or (like.zone if like else timed.publisher.clock or clock)
    # The last lines that stop within a reading, with no line end, may have been cut short.
    unfinished = [
        place
        for place, name in table.unfinished.items()
        if names.key(name) == names.key(title or "")
    ]
    every = _in_order(timed, seconds, columns, zone, unfinished)
    if (strays := ordering.strays(every.seconds, every.places, log, last)).any():
        every = every.take(~strays)
    is_total = like.total_at is not None if like else None
    if timed.publisher.logs_changes:
        every, is_total = _from_changes(timed, every, columns, unit, is_total)
    rows, durations = ordering.gridded(every, columns.reading, log, step, last)
    every_row = None
    if needed and len(rows.seconds) < len(every.seconds):
        every_row = every.seconds, {one: every.values[columns.titles.index(one)] for one in needed}

    done, of_total = list(table.done.get(title or "", ())), dict[str, Any]()
    if is_total is None:
        is_total = totals.is_running_total(rows.values[columns.reading], durations, unit, column)
    if is_total and "power" not in done:
        at_ends = ends or bool(times.length)
        rows, durations, of_total = totals.differenced(rows, durations, columns, at_ends, like, log)
    reading = rows.values[columns.reading]
    read = np.flatnonzero(~np.isnan(reading))
    if not (len(read) or like or may_be_empty):
        raise InputError(
            f"{log.name}: {names.quoted(column)} is empty. Name another with --column."
        )
    if "power" not in done and power.to_power(reading, durations, unit, bool(of_total), log):
        done.append("power")
    power_unit = units.as_power(unit)[0]
    if like or "sign" in done:
        negated = not like or like.negated
    else:  # a site's first file decides, unless it is a load's
        called = kind or choice.kind_called(column)
        may_generate = called is None or KINDS[called].generates
        negated = may_generate and power.is_metered_negative(reading, durations, power_unit)
    if negated != ("sign" in done):
        np.subtract(0, reading, out=reading)
        log.note("generation is metered as negative, so its sign was turned")
    done = [one for one in done if one != "sign"] + ["sign"] * negated

    habits = like or Habits(
        column,
        int(durations[-1]),
        zone=zone,
        clock=clock if timed.is_zoned(times) else None,
        stamps="end" if ends else "start",
        unit=unit,
        negated=negated,
        stated_unit=stated_unit,
        time_columns=timed.titles,
        others=[one for one in columns.titles if one != column],
    )
    # A short file shows little. It fills in what was unknown, and moves on the step and the time.
    news: dict[str, Any] = {
        "date_order": habits.date_order or times.date_order,
        "decimal": habits.decimal or timed.values.mark,
    }
    if len(read) and (last is None or rows.seconds[read[-1]] > last):
        news |= {"step": int(durations[read[-1]]), "last": int(rows.seconds[read[-1]])}
    index = index_of(rows.seconds, zone)
    frame = pd.DataFrame(rows.values.T, index, _header(tuple(columns.titles)).view(), copy=False)
    if done or table.done or stated_unit not in (None, power_unit):
        stated = table.units | ({column: power_unit} if power_unit else {})
        frame.attrs = {frames.DONE: table.done | {column: done}, "units": stated}
    given = {
        one: timed.values.unit_of(at) for one in needed if (at := columns.sources[one]) is not None
    }
    cut = read[rows.places[read] == max(unfinished)] if unfinished else read[:0]
    log.warn()
    return Readings(
        frame,
        column,
        durations,
        power_unit,
        _next_options(options, column, times.date_order),
        log.name,
        replace(habits, **news, **of_total),
        rows.places,
        log,
        timed.publisher.name or None,
        table.units | {name: one for name, one in given.items() if one},
        {"hour": "end", "period": "number"}.get(times.counted or "", "end" if ends else "start"),
        int(cut[-1]) if len(cut) and not of_total else None,
        tuple(name for name, at in columns.sources.items() if at is None),
        every_row,
    )


def _require_in_each(tables: list[Table], name: str | None) -> None:
    """Refuse files of which some lack the readings' column, since those would pass for a gap."""
    for table in tables if len(tables) > 1 and name not in (None, frames.UNNAMED) else []:
        if names.key(str(name)) not in map(names.key, table.names):
            raise InputError(
                f"{table.log.name} has no column {names.quoted(str(name))}, as other files have. "
                "Give files with the same columns and units."
            )


def _from_changes(
    timed: Timed,
    rows: ordering.TimedRows,
    columns: Selection,
    unit: str | None,
    is_total: bool | None,
) -> tuple[ordering.TimedRows, bool]:
    """Resample a log that has a row only where a sensor's value changed to 5-minute rows.

    Returns the rows, and whether the values are a meter's running total. `is_total` is that answer
    from the site's earlier files, or None if it must be judged from the values.
    """
    table = timed.table
    sensors = [one for one in table.labels(table.require("entity_id"))[1] if one]
    if len(set(sensors)) > 1:
        raise InputError(
            f"{table.log.name} holds several sensors. Choose one with --where "
            f"{names.quoted(f'entity_id={sensors[0]}')}. They are {names.listed(sensors)}."
        )
    if is_total is None:  # such logs state no unit, so the values alone must tell
        spans = np.diff(rows.seconds)
        is_total = totals.is_running_total(rows.values[columns.reading], spans, unit or "kWh", "")
    table.log.note("each value was held until the next change, and read in steps of 5 minutes")
    return ordering.held_between_changes(rows, at_instants=is_total), is_total


@lru_cache(maxsize=64)
def _header(titles: tuple[str, ...]) -> "pd.Index[str]":
    """The columns' index, cached because making one is a noticeable part of reading one row."""
    return pd.Index(titles)


@lru_cache(maxsize=64)
def _next_options(options: ReadOptions, column: str, date_order: str | None) -> ReadOptions:
    """The options with what this file settled, so that the next file is read alike."""
    return replace(options, column=column, date_order=options.date_order or date_order)


def _in_order(
    timed: Timed, seconds: IntArray, columns: Selection, zone: str | None, unfinished: list[int]
) -> ordering.TimedRows:
    """The rows sorted by time, with one row for each time.

    Rows of the same time are merged if they agree, or as --duplicates says. Otherwise they are
    refused, with the option that would tell them apart. Two kinds of reading give way to any other:
    the zero of an idle register, such as the night's by day, and a number that was cut short on one
    of the `unfinished` lines.
    """
    found = ordering.TimedRows(seconds, columns.values, timed.table.places)
    if seconds.min() == NO_TIME:
        found = found.take(seconds != NO_TIME)
    if (found.seconds[1:] > found.seconds[:-1]).all():
        return found
    log, options = timed.table.log, timed.options
    found = found.take(np.argsort(found.seconds, kind="stable"))
    firsts = np.diff(found.seconds, prepend=found.seconds[0] - 1) > 0
    if firsts.all():
        log.note("rows were put in order of time")
        return found
    readings, group = found.values[columns.reading], np.cumsum(firsts) - 1
    if any(len(values) > 1 for values in wanted_values(options.where).values()):
        in_use = np.bincount(group, np.abs(readings) > 0) > 0
        readings[(readings == 0) & in_use[group]] = np.nan
    for row in np.flatnonzero(np.isin(found.places, unfinished)):
        if any(could_be_cut_from(readings[row], one) for one in readings[group == group[row]]):
            readings[row] = np.nan
    if timed.publisher.logs_changes:  # of two changes within a second, the later one holds
        return found.take(np.append(firsts[1:], True))
    checked = list(map(columns.titles.index, columns.sources))
    single, clashes = ordering.merged(found, firsts, checked, options.duplicates)
    if len(clashes) and not options.duplicates:
        raise ordering.conflict(timed.table, found, clashes, zone, timed.time_columns)
    log.note("duplicate rows were merged", found.places[~firsts])
    log.note(f"duplicates differed; the {options.duplicates} was kept", found.places[clashes])
    return single
