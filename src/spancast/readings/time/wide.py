"""Tables with one row a day and a column for each period, turned into one row a period."""

import re
from dataclasses import replace

import numpy as np

from spancast.arrays import DAY
from spancast.readings.cells import CLOCK, kind_of, stamps
from spancast.readings.cells.shapes import as_cells
from spancast.readings.cells.units import electric_unit, without_unit
from spancast.readings.table.frames import UNNAMED
from spancast.readings.table.raw import Column, Table, is_text, joined
from spancast.readings.time.roles import has_times_of_day

_FEWEST = 23
"""The fewest columns of periods that make a day: 23 hours, when the clocks go forward."""
_NUMBERED = re.compile(r"(\D*?)[ _]?(\d{1,3})(?:\.0)?([abx*h時时시]?)", re.IGNORECASE)
_PERIOD_WORDS = re.compile(
    r"|h|he|hh|hr|hour|hour ending|hora|ora|stunde|p|sp|tp|q|v|period|interval|value|[km]wh?",
    re.IGNORECASE,
)
_COUNTS = (24, 25, 48, 50, 96, 100, 144, 150, 288, 300)
"""How many numbered periods a day may have, with and without autumn's extra hour."""


def lengthen(table: Table) -> Table:
    """Melt a table with a row a day and a column a period into one with a row a period.

    Blank cells give no row, and numbers to the right of the periods, such as a day's total, are
    dropped. Any other table comes back as it is.
    """
    if len(table.names) <= _FEWEST:
        return table
    by_clock = _clock_columns(table.names)
    found = by_clock or _numbered_columns(table.names)
    if not found or (not by_clock and has_times_of_day(table)):  # 24 turbines are no 24 hours
        return table
    periods, title, labels = found
    others = [at for at in range(len(table.names)) if at not in periods]
    rows = np.repeat(np.arange(len(table)), len(periods))
    values = joined([table.columns[at] for at in periods], [len(table)] * len(periods))
    values = values.reshape(len(periods), len(table)).T.ravel()
    first = table.names[periods[0]]
    unit = table.units.get(first) or electric_unit(first)
    # Totals and peaks of the day are not readings.
    kept = [
        at for at in others if is_text(table.columns[at]) or table.columns[at].dtype.kind == "M"
    ]
    kept += [at for at in others if at not in kept and at < periods[0]]
    long = replace(
        table,
        names=[*(table.names[at] for at in kept), title, UNNAMED],
        columns=[*(table.columns[at][rows] for at in kept), np.tile(labels, len(table)), values],
        places=table.places[rows],
        units={UNNAMED: unit} if unit else {},
    )
    table.log.note(f"one row a day, with {len(periods)} columns of periods")
    # Columns for the extra hour of autumn are blank on every other day.
    return long.take(values != b"" if is_text(values) else ~np.isnan(values))


def _clock_columns(names: list[str]) -> tuple[list[int], str, Column] | None:
    """The columns that are named as times of day, or None if they are too few for a day.

    Returns their positions, a title for the new column of times, and each time as text. A midnight
    that ends the row becomes 24:00.
    """
    titles = [without_unit(name).strip(" _") for name in names]
    periods = [at for at, title in enumerate(titles) if kind_of(title) == CLOCK]
    if len(periods) < _FEWEST:
        return None
    labels = [titles[at] for at in periods]
    clock = stamps.parse(as_cells(labels)).clock
    if clock[0] > 0 and clock[-1] % DAY == 0 and clock[0] < clock[1]:
        labels[-1] = "24:00"
    return periods, "time of day", as_cells(labels)


def _numbered_columns(names: list[str]) -> tuple[list[int], str, Column] | None:
    """The columns that number a day's periods, as "HE1" or "1" do; None unless they make a day.

    Returns their positions, a title for the new column, and each one's number counted from 1.
    """
    matches = {at: _NUMBERED.fullmatch(name) for at, name in enumerate(names)}
    numbers = {
        at: int(found[2])
        for at, found in matches.items()
        if found and _PERIOD_WORDS.fullmatch(found[1].strip(" _"))
    }
    distinct = sorted(set(numbers.values()))
    if (
        len(distinct) not in _COUNTS
        or distinct[0] > 1
        or distinct[-1] - distinct[0] >= len(distinct)
    ):
        return None
    title = "hour" if len(distinct) <= 25 else "period"
    return list(numbers), title, np.array(list(numbers.values()), float) + 1 - distinct[0]
