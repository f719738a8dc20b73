"""Read a table of plans: rows with a start, an end, and a value for the time between."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, BoolArray, FloatArray
from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.cells import names, units
from spancast.readings.cells.zones import to_utc
from spancast.readings.table import statements
from spancast.readings.table.numeric import NumericColumns
from spancast.readings.table.raw import Table, filter_rows, is_text, stack
from spancast.readings.time.roles import names_an_issue
from spancast.readings.time.wall_clock import Hints, read_every_time

MAX_PLANS = 20_000
"""Rows of one site's table. Values that change every period belong in a column beside the readings.
"""
_KINDS = ("available", "limit", "shift")
_EDGES = {"start": {"start", "from", "begin"}, "end": {"end", "to", "until"}}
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
    whole_list: str | None
    """The name of the list that it holds in full, if it does. See `Table.whole_list`."""


def holds_plans(tables: list[Table], column: str, aliases: dict[str, str]) -> bool:
    """Whether tables that were given as readings are really plans, such as outages or limits.

    They are if they have columns for a start, an end and a plan's value, and lack the site's
    `column` of readings. `aliases` gives the site's own names for the columns of values.
    """
    is_unread = column.isdecimal() or tables[0].find(column) is None
    return is_unread and bool(_columns_in(tables[0], aliases))


def read_plans(tables: list[Table], options: ReadOptions, aliases: dict[str, str]) -> PlanTable:
    """One site's plans.

    `options` has the site's zone, its usual order of dates, and the `where` that picks its rows
    from a shared table. `aliases` gives the site's own name for a plan's column, if it has one.
    """
    table = filter_rows(stack(tables), options.where, is_update=True)
    if not (columns := _columns_in(table, aliases)):
        raise InputError(
            f"{table.log.name} has the columns {names.listed(table.names)}. Plans need start, end, "
            "and available, limit or shift."
        )
    if len(table) > MAX_PLANS:
        raise InputError(
            f"{table.log.name} has {len(table):,} plans; the limit is {MAX_PLANS:,}. Give values "
            "that change every period as a column beside the readings."
        )
    table = table.take(np.any([_filled(table, at) for at in columns.values()], axis=0))
    spans = _spans(table, columns, options)
    if (wrong := np.isnan(spans[:, 0]) | (spans[:, 1] < spans[:, 0])).any():
        cause = "this plan has no start, or ends before it. Give a start and a later end."
        raise table.log.fault(table.places[wrong.argmax()], cause)
    numbers = NumericColumns(
        table, {columns[one] for one in columns if one not in _KINDS}, None, None
    )
    plans = PlanTable(table.log.name, spans, {}, {}, table.whole_list)
    for kind in filter(columns.__contains__, _KINDS):
        plans.values[kind], plans.units[kind] = _values(table, numbers, columns[kind])
    return plans


def _columns_in(table: Table, aliases: dict[str, str]) -> dict[str, int]:
    """The positions of "start", "end", any "issued", and each kind of plan that the table has.

    Titles such as "Start time" and "valid_from" will do. It is empty if the table holds no plans.
    """
    found: dict[str, int] = {}
    for at, title in reversed(list(enumerate(table.names))):  # so the first that fits is kept
        words = set(names.words(title))
        found |= {role: at for role in (*_EDGES, *_KINDS) if words & _EDGES.get(role, {role})}
        found |= {"issued": at} if names_an_issue(title) else {}
    for kind in aliases.keys() & _KINDS:
        if (own := table.find(aliases[kind])) is not None:
            found[kind] = own
    return found if _EDGES.keys() <= found.keys() and found.keys() & _KINDS else {}


def _filled(table: Table, at: int) -> BoolArray:
    """Which cells of a column are not blank."""
    return np.array([bool(table.text(at, row)) for row in range(len(table))], bool)


def _spans(table: Table, columns: dict[str, int], options: ReadOptions) -> FloatArray:
    """(rows, 3) Each plan's start, end and issue time in seconds from 1970, or NaN if blank.

    In the hour that autumn repeats, the start takes the earlier instant and the others the later,
    so that a plan covers both. An end that only repeats its start's date means that one local day.
    """
    spans, order = np.full((len(table), 3), np.nan), options.date_order
    local_starts = np.full(len(table), np.nan)
    for moments, role in zip(spans.T, (*_EDGES, "issued"), strict=True):
        if role not in columns or not (rows := _filled(table, columns[role])).any():
            continue
        times = read_every_time(
            table.take(rows), columns[role], Hints(None, order, zone=options.tz)
        )
        order, zone = times.date_order or order, next(iter(times.clocks), options.tz)
        if times.offsets is None:
            if role == "start":
                local_starts[rows] = times.wall
            wall = times.wall + DAY * (role == "end") * (times.wall == local_starts[rows])
            moments[rows] = to_utc(wall, zone or "UTC", role == "start", shifts=True)
        elif options.tz is None and times.offsets.any():
            raise InputError(
                f"{table.log.name}: its times have a zone, and the readings' none. Pass --tz."
            )
        else:
            moments[rows] = times.wall - times.offsets
    return spans


def _values(table: Table, numbers: NumericColumns, at: int) -> tuple[FloatArray, list[str | None]]:
    """A column's numbers and the unit of each. A cell that is not a number is refused.

    A plan cannot go without its value, since a blank would cancel it. A unit may stand in the cell,
    in a column "unit", or in the column's name.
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
    titled, column = numbers.unit_of(at), statements.unit_column(table)
    for row in range(len(table)) if column is not None else ():
        text = table.text(column or 0, row).strip()
        own[row] = own[row] or (text if text in units.SHARES else units.electric_unit(f"({text})"))
    found = [unit or titled for unit in own]
    may_be_a_share = np.array([unit in (None, "%") for unit in found], bool)
    is_fraction = may_be_a_share & (np.abs(values) <= 1) & (values != 0)
    if table.is_workbook and is_fraction.any():
        raise table.log.fault(
            table.places[is_fraction.argmax()],
            f"{values[is_fraction][0]:g} may be a percentage: workbooks store those as fractions. "
            "End the column's name in (MW), or in (pu) for fractions, or save the sheet as CSV.",
        )
    return values, found
