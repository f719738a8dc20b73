"""Read a table of plans: rows with a start, an end, and a value for the time between."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.databases import Query
from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.cells import names, units
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.cells.zones import zone_of
from spancast.readings.selection import unit_of
from spancast.readings.sources.files import files_of
from spancast.readings.table import frames
from spancast.readings.table.delimited import as_utf8
from spancast.readings.table.opening import tables_of
from spancast.readings.table.raw import Table, filter_rows, is_text, stack, without_rows
from spancast.readings.time.roles import Roles, names_an_issue
from spancast.readings.time.wall_clock import Hints, read_times
from spancast.readings.values.numeric import NumericColumns

MAX_PLANS = 20_000
"""Rows of one site's table. Values that change every period belong in a column beside the readings.
"""
_KINDS = ("available", "limit", "shift")
_EDGES = ({"start", "from", "begin"}, {"end", "to", "until"})
"""Words in the titles of the columns with a plan's start, and with its end."""


@dataclass(frozen=True)
class PlanTable:
    """A table of plans, as it was written."""

    name: str
    spans: FloatArray
    """(rows, 3) The start, end and issue time in seconds since 1970. NaN where one is blank."""
    values: dict[str, FloatArray]
    """Those of "available", "limit" and "shift" that the table has. NaN in a blank cell."""
    units: dict[str, list[str | None]]
    """The unit of each of those values, where its cell or its column states one."""
    is_kept: bool = False
    """Whether it is a file or a query that is kept up to date, and so is the whole list."""


def is_kept(name: str) -> bool:
    """Whether a source is a file or a query, judged by the name that messages call it.

    The user keeps those up to date, so each holds the whole list of plans. A frame or posted bytes
    may hold only some.
    """
    return name not in ("the data", "the DataFrame")


def plan_tables(source: object, options: ReadOptions) -> list[Table]:
    """A source of plans as tables of cells. Unlike readings, a file may have only its header."""
    try:
        return tables_of(source, options)
    except InputError:
        if isinstance(source, Query):
            raise
        if frames.is_frame(source):
            if len(frame := frames.as_pandas(source)):
                raise
            return [without_rows("the DataFrame", list(map(str, frame.reset_index())))]
        file = next(iter(files_of(source)))
        lines = (
            as_utf8(file, options.encoding).strip().splitlines() if file.format == "text" else []
        )
        if len(lines) != 1:
            raise
    titles = re.split("[,;\t]", lines[0].decode())
    return [without_rows(file.name, [title.strip(' "') for title in titles])]


def holds_plans(tables: list[Table], column: str, aliases: dict[str, str]) -> bool:
    """Whether tables that were given as readings are really plans, such as outages or limits.

    They are if they have columns for a start, an end and a plan's value, and lack the site's
    `column` of readings. `aliases` gives the site's own names for the columns of values.
    """
    table = tables[0]
    has_spans = all(_edge(table, words) is not None for words in _EDGES)
    is_unread = column.isdecimal() or table.find(column) is None
    return has_spans and is_unread and bool(_value_columns(table, aliases))


def read_plans(tables: list[Table], options: ReadOptions, aliases: dict[str, str]) -> PlanTable:
    """One site's plans.

    `options` has the site's zone, its usual order of dates, and the `where` that picks its rows
    from a shared table. `aliases` gives the site's own name for a plan's column, if it has one.
    """
    table = stack(tables)
    where = [one for one in options.where if table.find(one.partition("=")[0].strip()) is not None]
    table = filter_rows(table, where, is_update=True) if where else table
    edges, columns = [_edge(table, words) for words in _EDGES], _value_columns(table, aliases)
    if edges[0] is None or edges[1] is None or not columns:
        raise InputError(
            f"{table.log.name} has the columns {names.listed(table.names)}. Plans need start, end, "
            "and available, limit or shift."
        )
    if len(table) > MAX_PLANS:
        raise InputError(
            f"{table.log.name} has {len(table):,} plans; the limit is {MAX_PLANS:,}. Give values "
            "that change every period as a column beside the readings."
        )
    issue = next((at for at, name in enumerate(table.names) if names_an_issue(name)), None)
    timed = [edges[0], edges[1], *([] if issue is None else [issue])]
    spans = np.full((len(table), 3), np.nan)
    spans[:, : len(timed)] = _moments(table, timed, options).T
    # An end that only repeats its start's date means that one day.
    spans[spans[:, 0] == spans[:, 1], 1] += DAY
    if (wrong := np.isnan(spans[:, 0]) | (spans[:, 1] < spans[:, 0])).any():
        cause = "this plan has no start, or ends before it. Give a start and a later end."
        raise table.log.fault(table.places[wrong.argmax()], cause)
    numbers = NumericColumns(table, set(timed), options.decimal, None)
    read = {kind: _values(table, numbers, at) for kind, at in columns.items()}
    values, stated = ({kind: both[part] for kind, both in read.items()} for part in (0, 1))
    return PlanTable(table.log.name, spans, values, stated)  # type: ignore[arg-type]


def _edge(table: Table, words: set[str]) -> int | None:
    """The column whose name has one of these words, such as "Start time" or "valid_from"."""
    found = (at for at, name in enumerate(table.names) if words & set(names.words(name)))
    return next(found, None)


def _value_columns(table: Table, aliases: dict[str, str]) -> dict[str, int]:
    """The position of each kind of plan that the table has a column for."""
    found = {}
    for kind in _KINDS:
        named = (at for at, name in enumerate(table.names) if kind in names.words(name))
        own = table.find(aliases[kind]) if kind in aliases else None
        if (at := next(named, None) if own is None else own) is not None:
            found[kind] = at
    return found


def _moments(table: Table, columns: Sequence[int], options: ReadOptions) -> FloatArray:
    """The times in these columns, in seconds from 1970, with shape (columns, rows).

    Blank cells give NaN. In the hour that autumn repeats, the first column, which is the start,
    takes the earlier instant and the others the later, so that a plan covers both.
    """
    found = np.full((len(columns), len(table)), np.nan)
    order = options.date_order
    for moments, at in zip(found, columns, strict=True):
        rows = np.flatnonzero([bool(table.text(at, row)) for row in range(len(table))])
        if not len(rows):
            continue
        given = table.take(rows)
        times = read_times(given, Roles(at, {}), Hints(None, order, zone=options.tz))
        order = times.date_order or order
        if (lost := times.wall == NO_TIME).any():
            text = names.quoted(given.text(at, int(lost.argmax())))
            raise table.log.fault(given.places[lost.argmax()], f"{text} is not a date and time.")
        if times.offsets is None:
            moments[rows] = _on_clock(
                times.wall, next(iter(times.clocks), options.tz), at == columns[0]
            )
        elif options.tz is None and times.offsets.any():
            raise InputError(
                f"{table.log.name}: its times have a zone, and the readings' none. Pass --tz."
            )
        else:
            moments[rows] = times.wall - times.offsets
    return found


def _on_clock(wall: IntArray, zone: str | None, earliest: bool) -> IntArray:
    """Local times in a zone as seconds from 1970 in UTC. They are unchanged if there is no zone.

    Of a time that daylight saving repeats, `earliest` chooses the first. One that it skips moves
    forward.
    """
    if zone is None:
        return wall
    stamps = pd.DatetimeIndex(wall.astype("datetime64[s]"))
    local = stamps.tz_localize(zone_of(zone), np.full(len(wall), earliest), "shift_forward")
    return np.asarray(local.to_numpy("datetime64[s]").view(np.int64))


def _values(table: Table, numbers: NumericColumns, at: int) -> tuple[FloatArray, list[str | None]]:
    """A column's numbers and the unit of each. A cell that is not a number is refused.

    A plan cannot go without its value, since a blank would cancel it.
    """
    values, cells = numbers.of(at), table.columns[at]
    own: list[str | None] = [None] * len(table)
    for row in range(len(table)) if is_text(cells) else ():
        text = table.text(at, row).strip()
        if text and np.isnan(values[row]) and text.lower() not in ("nan", "null", "none", "na"):
            cause = f"{names.quoted(text)} is not a number. Give one, or leave the cell blank."
            raise table.log.fault(table.places[row], cause)
        own[row] = "%" if text.endswith("%") else units.electric_unit(text)
    numbers.units.pop(at, None)
    titled = unit_of(table, numbers, at)
    return values, [unit or titled for unit in own]
