"""A table's columns as numbers, with the decimal mark that each column or the file shows."""

import re

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.errors import InputError
from spancast.readings.cells import EMPTY, NUMBER, kind_of
from spancast.readings.cells.names import quoted, words
from spancast.readings.cells.numbers import COMMA, POINT, TRUTHS, NumberColumn, Numbers
from spancast.readings.cells.shapes import sample
from spancast.readings.cells.units import bracketed, electric_unit
from spancast.readings.table.raw import Table, is_text

_JUNK_SHARE = 0.2
"""A needed column is refused if more than this share of its cells are not numbers."""


class NumericColumns:
    """The columns of a table that hold numbers, which are parsed when they are asked for.

    `times` are the columns to pass over. `told` is the decimal mark from --decimal, and `habit`
    that of the site's earlier files or the publisher, which holds only if this file shows none.
    """

    def __init__(self, table: Table, times: set[int], told: str | None, habit: str | None) -> None:
        self.table, self.told = table, told
        self.numeric = [
            at for at in range(len(table.names)) if at not in times and _is_numeric(table, at)
        ]
        self._texts = {
            at: NumberColumn(table.columns[at]) for at in self.numeric if is_text(table.columns[at])
        }
        marks = {table.decimal, *(column.mark for column in self._texts.values())} - {None}
        self.mark = told or (marks.pop() if len(marks) == 1 else habit)
        self.units: dict[int, frozenset[str]] = {}
        """The units that the cells of a column carry, as in "12 kW"."""

    def of(self, at: int, essential: bool = False) -> FloatArray:
        """The numbers in the column at `at`, with NaN where a cell holds none.

        An `essential` column is one that the forecast uses. There an unclear decimal mark is
        refused, and cells that are not numbers are noted, or refused if they are many.
        """
        table = self.table
        if table.columns[at].dtype.kind == "M":
            raise InputError(
                f"{table.log.name}: {quoted(table.names[at])} holds times, not numbers."
            )
        found = Numbers(table.columns[at])
        if is_text(table.columns[at]):
            column = self._texts.get(at) or NumberColumn(table.columns[at])
            found = column.numbers(self._mark_of(column, at, essential))
            self.units[at] = found.units
        values, junk = found.values, found.junk
        if (endless := np.isinf(values)).any():
            values = np.where(endless, np.nan, values)
            junk = endless if junk is None else junk | endless
        if essential and junk is not None:
            self._report(at, np.flatnonzero(junk), int(np.count_nonzero(~np.isnan(values))))
        return values

    def unit_of(self, at: int) -> str | None:
        """Any unit, such as kW or %, that a column's cells, its row of units or its title states.

        Units in cells are known only after `of` has parsed the column.
        """
        title, in_cells = self.table.names[at], self.units.get(at, ())
        if len(in_cells) == 1:
            return next(iter(in_cells))
        if set(words(title)) & {"pct", "percent", "percentage"} or "%" in title:
            return "%"
        return self.table.units.get(title) or electric_unit(title) or bracketed(title)[1]

    def _mark_of(self, column: NumberColumn, at: int, essential: bool) -> str:
        """A column's decimal mark: from --decimal, its cells, the other columns or the separator.

        If the forecast uses the column (`essential`), mixed marks are refused, and so is a mark
        that could as well be for thousands.
        """
        table = self.table
        if essential and min(column.votes.values()) > 2:
            raise InputError(
                f"{table.log.name}: {quoted(table.names[at])} has both decimal points and decimal "
                "commas. Write all its numbers with one mark."
            )
        if mark := self.told or column.mark or self.mark:
            return mark
        # Commas between cells leave the point for decimals; semicolons suggest a decimal comma.
        usual = COMMA if table.separator == ";" else POINT
        settled = table.separator == "," or (table.separator, column.unclear) == (";", COMMA)
        if essential and column.unclear and not settled:
            sign = b"." if column.unclear == POINT else b","
            row = int((np.char.find(table.columns[at], sign) >= 0).argmax())
            raise table.log.fault(
                table.places[row],
                f"the mark in {quoted(table.text(at, row))} could be for decimals or for "
                "thousands. Pass --decimal point or --decimal comma.",
            )
        return usual

    def _report(self, at: int, junk: IntArray, good: int) -> None:
        """Note that the cells in the rows `junk` are no numbers, or refuse a column with many.

        `good` is the count of its cells that are numbers.
        """
        table = self.table
        example, name = quoted(table.text(at, junk[0])), quoted(table.names[at])
        if len(junk) > _JUNK_SHARE * (len(junk) + good) and (len(junk) > 1 or not good):
            raise table.log.fault(
                table.places[junk[0]],
                f"{example} in {name} is not a number. "
                "Name a column of numbers, written with one decimal mark throughout.",
            )
        text = f"cells of {name} that are not numbers, such as {example}, count as missing"
        table.log.note(text, table.places[junk], lossy=True)


def _is_numeric(table: Table, at: int) -> bool:
    """Whether at least half of a sample of a column's filled cells are numbers, or yes and no."""
    column = table.columns[at]
    # An empty column without a name is a margin, or a separator at the end of each line.
    nameless = re.fullmatch(r"column \d+", table.names[at])
    if not is_text(column):
        return column.dtype.kind == "f" and not (nameless and np.isnan(column).all())
    cells = [cell for cell in sample(column) if kind_of(cell) != EMPTY]
    if nameless and not cells:
        return False
    fitting = sum(kind_of(cell) == NUMBER or cell.lower() in TRUTHS for cell in cells)
    return fitting * 2 >= len(cells)
