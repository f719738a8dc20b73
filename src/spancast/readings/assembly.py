"""The steps from tables of cells to a site's readings, in order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.errors import InputError
from spancast.kinds import KINDS
from spancast.options import ReadOptions
from spancast.readings.cells import names, units
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.cells.zones import index_of
from spancast.readings.log import Log
from spancast.readings.selection import Selection, select_columns
from spancast.readings.series import Habits, LastReading, Readings, could_be_cut_from
from spancast.readings.table import frames
from spancast.readings.table.raw import Table, wanted_values
from spancast.readings.time import conventions, instants, ordering
from spancast.readings.timed import Timed, with_times
from spancast.readings.totals import differenced, is_running_total
from spancast.readings.values import choice, power


def assemble(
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
    `reader.as_readings`.
    """
    timed = with_times(tables, options, like)
    table, times, log = timed.table, timed.times, timed.table.log
    columns = select_columns(timed, options, kind, needed, like, tables)
    step = times.length or step or (like.step if like else None)
    ends = _names_ends(timed, options, like)
    reading = columns.values[columns.reading]
    lengths = instants.lengths_before(times, ~np.isnan(reading), step) if ends else None
    last = like.last if like else None
    found, zoned = timed.instants(times, lengths, reading)
    zone = options.tz or (like.zone if like else timed.publisher.clock or found.zone)
    ordered = in_order(timed, found.seconds, columns, options, zone)
    if (strays := ordering.strays(ordered.seconds, ordered.places, log, last)).any():
        ordered = ordered.take(~strays)
    unit, done = _unit(timed, columns, options, like), list(columns.done)
    is_total = like.total_at is not None if like else None
    if timed.publisher.logs_changes:
        ordered, is_total = _from_changes(timed, ordered, columns, unit, is_total)
    every = ordered
    ordered, durations = ordering.gridded(ordered, columns.reading, log, step, last)
    every_row = None
    if needed and len(ordered.seconds) < len(every.seconds):
        every_row = every.seconds, {one: every.values[columns.titles.index(one)] for one in needed}

    column = columns.titles[columns.reading]
    if is_total is None:
        is_total = is_running_total(ordered.values[columns.reading], durations, unit, column)
    totals = None
    if is_total and "power" not in done:
        totals = differenced(ordered, durations, columns, ends or bool(times.length), like, log)
        ordered, durations = totals.rows, totals.durations
    reading = ordered.values[columns.reading]
    # The row of a last line that had no line end, whose number may have been cut short.
    doubtful = np.flatnonzero(ordered.places == max(columns.unfinished, default=-1))
    written = reading[doubtful]
    blank = np.isnan(reading)
    # The position of the last reading, counted from the end, so it is never 0.
    latest = None if blank.all() else -1 - int(blank[::-1].argmin())
    if latest is None and like is None and not may_be_empty:
        raise InputError(
            f"{log.name}: {names.quoted(column)} is empty. Name another with --column."
        )
    if "power" not in done and (power.to_power(reading, durations, unit, bool(totals), log)):
        done.append("power")
    negated, done = _turn_sign(reading, durations, unit, column, done, kind, like, log)
    unfinished = None
    if len(doubtful) and not totals and not np.isnan(written[-1]):
        row = int(doubtful[-1])
        scale = power.scale_of(unit, durations[row], False) * (-1 if negated else 1)
        unfinished = LastReading(row, float(written[-1]), float(scale))
    habits = Habits(
        column,
        int(durations[latest or -1]),
        int(ordered.seconds[latest]) if latest else last,
        zone,
        found.zone if zoned else None,
        "end" if ends else "start",
        times.date_order,
        timed.values.mark,
        unit,
        negated,
        columns.stated_unit,
        timed.titles,
        [title for title in columns.titles if title != column],
    )
    habits = _carried_on(like, habits) if like else habits
    if totals:
        habits = replace(
            habits,
            total_at=totals.total_at,
            total_row=totals.total_row,
            large_step=totals.large_step,
        )
    index = index_of(ordered.seconds, zone)
    frame = pd.DataFrame(ordered.values.T, index, _header(tuple(columns.titles)).view(), copy=False)
    power_unit = units.as_power(unit)[0]
    if done or table.done or columns.stated_unit not in (None, power_unit):
        stated = table.units | ({column: power_unit} if power_unit else {})
        frame.attrs = {frames.DONE: table.done | {column: done}, "units": stated}
    log.warn()
    return Readings(
        frame,
        column,
        durations,
        power_unit,
        _next_options(options, column, times.date_order),
        log.name,
        habits,
        ordered.places,
        log,
        timed.publisher.name or None,
        table.units | columns.units,
        {"hour": "end", "period": "number"}.get(times.counted or "", "end" if ends else "start"),
        unfinished,
        columns.absent,
        every_row,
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
        is_total = is_running_total(rows.values[columns.reading], spans, unit or "kWh", "")
    table.log.note("each value was held until the next change, and read in steps of 5 minutes")
    return ordering.held_between_changes(rows, at_instants=is_total), is_total


def _names_ends(timed: Timed, options: ReadOptions, like: Habits | None) -> bool:
    """Whether the stamps name the end of each reading, and not its start.

    Where no option, publisher or earlier file (`like`) says, stamps that run from one step past
    midnight to midnight are taken for ends, and the user is told of that guess.
    """
    if conventions.names_ends(timed.times, options, timed.publisher, like, timed.titles):
        return True
    settled = like or options.stamps or timed.publisher.name
    if settled or not conventions.spans_whole_days(timed.times, timed.titles):
        return False
    timed.table.log.note(
        "the stamps run from one step past midnight to midnight, so they were taken for the end "
        "of each reading; --stamps start or end settles that",
        lossy=True,
    )
    return True


def _unit(
    timed: Timed, columns: Selection, options: ReadOptions, like: Habits | None
) -> str | None:
    """The readings' unit: from --unit, the site's earlier files (`like`), this file, or its
    publisher, in that order. A publisher known to write MWh for MW overrules the file.
    """
    if options.unit:
        return units.canonical(options.unit)
    if like and columns.stated_unit in (None, like.stated_unit):
        return like.unit or timed.publisher.unit
    if timed.publisher.mislabels and units.is_energy(columns.stated_unit):
        timed.table.log.note(f"{timed.publisher.name} writes {columns.stated_unit} for power")
        return timed.publisher.unit
    return columns.stated_unit or timed.publisher.unit


def _turn_sign(
    reading: FloatArray,
    durations: IntArray,
    unit: str | None,
    column: str,
    done: list[str],
    kind: str | None,
    like: Habits | None,
    log: Log,
) -> tuple[bool, list[str]]:
    """Make generation positive, in place, if it is metered with the sign of a load.

    A site's first file decides that from its values, and later files follow it (`like`). `done`
    names the conversions that the readings have had already, so that the sign is not turned twice.
    Returns whether the meter counts generation as negative, and `done` brought up to date.
    """
    if like:
        negated = like.negated
    else:
        called = kind or choice.kind_called(column)
        may_generate = called is None or KINDS[called].generates
        negated = "sign" in done or (
            may_generate and power.is_metered_negative(reading, durations, units.as_power(unit)[0])
        )
    if negated != ("sign" in done):
        np.subtract(0, reading, out=reading)
        log.note("generation is metered as negative, so its sign was turned")
    return negated, [one for one in done if one != "sign"] + ["sign"] * negated


def _carried_on(like: Habits, now: Habits) -> Habits:
    """The remembered format of a site's files (`like`), updated by the file just read (`now`).

    A short file shows little, so only the step and the time of the last reading move on, and only
    if the file is newer. The order of dates and the decimal mark are filled in if they were
    unknown.
    """
    newer = like.last is None or (now.last is not None and now.last >= like.last)
    return replace(
        like,
        step=now.step if newer and now.last != like.last else like.step,
        last=now.last if newer else like.last,
        date_order=like.date_order or now.date_order,
        decimal=like.decimal or now.decimal,
    )


@lru_cache(maxsize=64)
def _header(titles: tuple[str, ...]) -> "pd.Index[str]":
    """The columns' index, cached because making one is a noticeable part of reading one row."""
    return pd.Index(titles)


@lru_cache(maxsize=64)
def _next_options(options: ReadOptions, column: str, date_order: str | None) -> ReadOptions:
    """The options with what this file settled, so that the next file is read alike."""
    return replace(options, column=column, date_order=options.date_order or date_order)


def in_order(
    timed: Timed, seconds: IntArray, columns: Selection, options: ReadOptions, zone: str | None
) -> ordering.TimedRows:
    """The rows sorted by time, with one row for each time.

    Rows of the same time are merged if they agree, or as --duplicates says. Otherwise they are
    refused, with the option that would tell them apart.
    """
    found = ordering.TimedRows(seconds, columns.values, timed.table.places)
    if seconds.min() == NO_TIME:
        found = found.take(seconds != NO_TIME)
    if (found.seconds[1:] > found.seconds[:-1]).all():
        return found
    log = timed.table.log
    found = found.take(np.argsort(found.seconds, kind="stable"))
    firsts = np.diff(found.seconds, prepend=found.seconds[0] - 1) > 0
    if firsts.all():
        log.note("rows were put in order of time")
        return found
    parts = any(len(values) > 1 for values in wanted_values(options.where).values())
    found = _without_stand_ins(found, firsts, columns, parts)
    if timed.publisher.logs_changes:  # of two changes within a second, the later one holds
        return found.take(np.append(firsts[1:], True))
    single, clashes = ordering.merged(found, firsts, columns.checked, options.duplicates)
    if len(clashes) and not options.duplicates:
        raise ordering.conflict(timed.table, found, clashes, zone, timed.time_columns)
    log.note("duplicate rows were merged", found.places[~firsts])
    log.note(f"duplicates differed; the {options.duplicates} was kept", found.places[clashes])
    return single


def _without_stand_ins(
    rows: ordering.TimedRows, firsts: BoolArray, columns: Selection, has_registers: bool
) -> ordering.TimedRows:
    """Blank, in place, the readings that only seem to conflict with a row of the same time.

    One is the zero of a meter's idle register, such as the night register by day; `has_registers`
    says that --where chose several such series. The other is a number that was cut short at the end
    of a file. `firsts` marks the first of the sorted rows of each time.
    """
    readings, group = rows.values[columns.reading], np.cumsum(firsts) - 1
    if has_registers:
        in_use = np.bincount(group, np.abs(readings) > 0) > 0
        readings[(readings == 0) & in_use[group]] = np.nan
    for row in np.flatnonzero(np.isin(rows.places, columns.unfinished)):
        if any(could_be_cut_from(readings[row], one) for one in readings[group == group[row]]):
            readings[row] = np.nan
    return rows
