"""The choice of a table's columns of numbers, and of the one among them that holds the readings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spancast.arrays import FloatArray
from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.cells import names, units
from spancast.readings.series import Habits
from spancast.readings.table import frames
from spancast.readings.table.raw import Table
from spancast.readings.timed import Timed
from spancast.readings.values import choice, power
from spancast.readings.values.numeric import NumericColumns


@dataclass(frozen=True)
class Selection:
    """The columns of numbers that the readings will have, under their final names."""

    titles: list[str]
    values: FloatArray
    """Shape (columns, rows), in the order of `titles`."""
    reading: int
    """Which of them holds the readings."""
    checked: list[int]
    """The columns that a forecast uses. Rows of the same time must agree in these."""
    stated_unit: str | None
    done: list[str]
    """The conversions that the readings went through when they were read before."""
    absent: tuple[str, ...]
    """Needed columns that the table lacks, which `values` holds as NaN."""
    unfinished: list[int]
    """The places of the last lines that end with the reading, and without a line end."""
    units: dict[str, str]
    """The unit of each needed column, where its title or its cells state one."""


def select_columns(
    timed: Timed,
    options: ReadOptions,
    kind: str | None,
    needed: Sequence[str],
    like: Habits | None,
    tables: list[Table],
) -> Selection:
    """Parse every column of numbers, and find the readings and the `needed` columns among them.

    A first file must have each needed column. A site's next file, which `like` describes, may lack
    any, and even the readings: it may hold only tomorrow's weather.
    """
    table, values = timed.table, timed.values
    asked = {name: table.find(name) if like else table.require(name) for name in needed}
    renamed = {at: name for name, at in asked.items() if at is not None}
    taken = [*renamed, *timed.keys]
    if like:
        column = options.column or like.column
        reading = choice.same_column(table, values, column, like, taken)
        if column.isdecimal():
            column = like.column
    else:
        reading = choice.reading_column(table, values, options.column, kind, taken)
        column = renamed.get(reading, table.names[reading])
    if reading is not None:
        if reading in timed.roles.columns:
            raise InputError(
                f"{table.log.name}: {names.quoted(table.names[reading])} is part of the time. "
                "Name the readings with --column."
            )
        _require_in_each(tables, table.names[reading])
        renamed[reading] = column
    positions = sorted({*values.numeric, *renamed})
    others = iter(
        names.unique(
            [*renamed.values(), *(table.names[at] for at in positions if at not in renamed)]
        )[len(renamed) :]
    )
    titles = [renamed[at] if at in renamed else next(others) for at in positions]
    absent = [name for name in dict.fromkeys([column, *needed]) if name not in titles]
    matrix = np.empty((len(titles) + len(absent), len(table)))
    matrix[len(titles) :] = np.nan
    for row, at in enumerate(positions):
        matrix[row] = values.of(at, essential=at in renamed)
    titles += absent
    stated, done, unfinished = None, [], []
    if reading is not None:
        stated = power.stated_unit(
            table, reading, values.units.get(reading, frozenset()), timed.keys, like
        )
        done = table.done.get(table.names[reading], [])
        own = names.key(table.names[reading])
        unfinished = [at for at, name in table.unfinished.items() if names.key(name) == own]
    checked = [titles.index(name) for name in (column, *needed)]
    found = {name: unit_of(table, values, at) for name, at in asked.items() if at is not None}
    given = {name: unit for name, unit in found.items() if unit}
    return Selection(
        titles, matrix, checked[0], checked, stated, done, tuple(absent), unfinished, given
    )


def unit_of(table: Table, values: NumericColumns, at: int) -> str | None:
    """The unit that the cells, the row of units or the title of the column at `at` states.

    Units in cells are known only after `values.of(at)` has parsed the column.
    """
    title, in_cells = table.names[at], values.units.get(at, ())
    if len(in_cells) == 1:
        return next(iter(in_cells))
    if set(names.words(title)) & {"pct", "percent", "percentage"} or "%" in title:
        return "%"
    return table.units.get(title) or units.electric_unit(title) or units.bracketed(title)[1]


def _require_in_each(tables: list[Table], name: str) -> None:
    """Refuse files of which some lack the readings' column, since those would pass for a gap."""
    wanted = names.key(name)
    for table in tables if len(tables) > 1 and name != frames.UNNAMED else []:
        if wanted not in map(names.key, table.names):
            raise InputError(
                f"{table.log.name} has no column {names.quoted(name)}, as other files have. "
                "Give files with the same columns and units."
            )
