"""A table of cells that have no meaning yet, and the joining and filtering of such tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spancast.arrays import BoolArray, IntArray
from spancast.errors import InputError
from spancast.readings.cells import names
from spancast.readings.cells.shapes import as_cells, distinct, sample, text_of
from spancast.readings.log import FILE_SHIFT, Log
from spancast.readings.sources import limits

Column = NDArray[Any]
"""Floats, stamps (datetime64[s]) or text (see `shapes.TextColumn`)."""


@dataclass(frozen=True)
class Table:
    """Named columns of cells, with what the source said around them."""

    log: Log
    names: list[str]
    columns: list[Column]
    places: IntArray
    """Where each row stood in the source. See `log.FILE_SHIFT`."""
    units: dict[str, str] = field(default_factory=dict)
    """Units stated apart from the names, as in a row of units."""
    zones: dict[str, str] = field(default_factory=dict)
    """The zones of columns of stamps that are held in UTC."""
    preamble: tuple[tuple[str, ...], ...] = ()
    """The rows above the header, which may state a unit or a zone."""
    separator: str = ","
    decimal: str | None = None
    """The decimal mark that the columns already read as floats showed."""
    done: dict[str, list[str]] = field(default_factory=dict)
    """Conversions that each column has been through, where the table was read before."""
    unfinished: dict[int, str] = field(default_factory=dict)
    """Last lines without a line end, by place, and the column in which each stops."""
    file: int = 0
    """The number of its file among a source's, which the sections of one file share."""
    is_workbook: bool = False
    """Whether it is a spreadsheet's sheet, whose cells hold a percentage as a fraction."""
    whole_list: str | None = None
    """For a table of plans, the name of the list that it holds in full: that of a file on disk or
    of a query, which the user can keep up to date. A frame, a post, a stream or a pipe is only one
    delivery, whatever its name. All of those together make the list whose name is empty."""

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: BoolArray | IntArray) -> "Table":
        return replace(
            self, columns=[column[rows] for column in self.columns], places=self.places[rows]
        )

    def equals(self, other: "Table") -> bool:
        """Whether two tables have the same names and cells."""
        ours, theirs = ([cells.tobytes() for cells in one.columns] for one in (self, other))
        return self.names == other.names and ours == theirs

    def without(self, *positions: int) -> "Table":
        """The table without the columns at these positions."""
        kept = [at for at in range(len(self.names)) if at not in positions]
        titles, columns = [self.names[at] for at in kept], [self.columns[at] for at in kept]
        return replace(self, names=titles, columns=columns)

    def applicable(self, conditions: Sequence[str]) -> list[str]:
        """Those conditions of --where whose key is a column of this table."""
        return [one for one in conditions if self.find(one.partition("=")[0].strip()) is not None]

    def find(self, wanted: str) -> int | None:
        """The position of the column that a user means by this name or number, or None."""
        return names.find(wanted, self.names, self.log.name)

    def require(self, wanted: str) -> int:
        """As `find`, but an unknown name is refused, with the near ones."""
        return names.require(wanted, self.names, self.log.name)

    def text(self, column: int, row: int) -> str:
        """One cell as text, which is empty if the cell is."""
        cell = self.columns[column][row]
        if isinstance(cell, bytes):
            return text_of(cell)
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")

    def sample(self, column: int) -> list[str]:
        """A few filled cells from all along a column of text; none for numbers or stamps."""
        return sample(self.columns[column]) if is_text(self.columns[column]) else []

    def labels(self, column: int) -> tuple[IntArray, list[str]]:
        """A code for each cell of a column, and the text of each code."""
        cells = self.columns[column]
        if is_text(cells):
            return distinct(cells)
        _, firsts, codes = np.unique(cells, return_index=True, return_inverse=True)
        return codes, [self.text(column, row) for row in firsts]


def is_text(column: Column) -> bool:
    return column.dtype.kind == "S"


def stack(tables: Sequence[Table]) -> Table:
    """Several tables as one, with their columns matched by name. Empty ones are passed over."""
    tables = [table for table in tables if len(table)] or tables[:1]
    first = tables[0]
    if len(tables) == 1:
        return first
    if any(table.zones != first.zones for table in tables):
        tables = [_zones_as_text(table) for table in tables]
        first = tables[0]
    by_key = [dict(zip(_keys(table), table.columns, strict=True)) for table in tables]
    titles: dict[str, str] = {}
    for table in tables:
        for one, name in zip(_keys(table), table.names, strict=True):
            titles.setdefault(one, name)
        if table.units != first.units:
            raise InputError(
                f"{table.log.name} states other units than {first.log.name}. Export them alike."
            )
    log = Log([table.log.name for table in tables], first.log.word)
    limits.check_size(log.name, sum(map(len, tables)), len(titles))
    places, unfinished = [], dict[int, str]()
    for number, table in enumerate(tables):
        shift = np.int64(number << FILE_SHIFT)
        places.append(table.places + shift)
        log.notes += [replace(note, places=note.places + shift) for note in table.log.notes]
        unfinished |= {int(place + shift): name for place, name in table.unfinished.items()}
    sizes = [len(table) for table in tables]
    return replace(
        first,
        log=log,
        names=list(titles.values()),
        columns=[joined([columns.get(one) for columns in by_key], sizes) for one in titles],
        places=np.concatenate(places),
        decimal=next((table.decimal for table in tables if table.decimal), None),
        unfinished=unfinished,
    )


def _keys(table: Table) -> list[str]:
    """A distinct key for each column, which ignores the case and spacing of its name."""
    return names.unique([names.key(name) for name in table.names])


def joined(parts: list[Column | None], sizes: list[int]) -> Column:
    """One column from the same column of several tables, which have `sizes` rows.

    A table that lacks the column (None) gives blanks. If the types differ, all become text.
    """
    kinds = {part.dtype.kind for part in parts if part is not None}
    if len(kinds) > 1:
        parts = [part if part is None or is_text(part) else _as_text(part) for part in parts]
    blank = {"f": np.nan, "M": np.datetime64("NaT", "s")}.get("".join(kinds), b"")
    filled = zip(parts, sizes, strict=True)
    return np.concatenate([np.full(size, blank) if part is None else part for part, size in filled])


def _as_text(column: Column, suffix: bytes = b"") -> Column:
    """A column of floats or stamps as text. The `suffix` follows each stamp."""
    if column.dtype.kind == "M":
        return np.char.add(column.astype("S19"), suffix).astype("S24")
    # Whole numbers lose their ".0", which would speak for a decimal point.
    return as_cells(str(cell).removesuffix(".0") for cell in column.tolist())


def _zones_as_text(table: Table) -> Table:
    """The table with its zoned stamps as text in UTC, so that it can join one with other zones."""
    columns = [
        _as_text(column, b"Z") if name in table.zones else column
        for name, column in zip(table.names, table.columns, strict=True)
    ]
    return replace(table, columns=columns, zones={})


def wanted_values(conditions: Sequence[str]) -> dict[str, list[str]]:
    """The conditions of --where as the values wanted for each key.

    A row must have one of the values, for every key.
    """
    spelt: dict[str, str] = {}
    wanted: dict[str, list[str]] = {}
    for condition in conditions:
        name, value = (part.strip() for part in condition.split("=", 1))
        wanted.setdefault(spelt.setdefault(names.key(name), name), []).append(value)
    return wanted


def filter_rows(table: Table, conditions: Sequence[str], is_update: bool = False) -> Table:
    """The rows that meet the KEY=VALUE conditions of --where.

    A value that no row has is refused. With `is_update`, for a site's later file, a key's column
    may be missing, and one of a key's values is enough.
    """
    conditions = table.applicable(conditions) if is_update else conditions
    if not conditions or not len(table):
        return table
    kept = np.ones(len(table), bool)
    for name, values in wanted_values(conditions).items():
        codes, labels = table.labels(column := table.require(name))
        fits = np.array([_fitting(labels, value) for value in values])
        if not fits.any() or not (is_update or fits.any(axis=1).all()):
            absent = values[int(fits.any(axis=1).argmin())]
            raise InputError(
                f"{table.log.name}: no row has {table.names[column]}={absent}. "
                + names.suggest(absent, [label for label in labels[:5000] if label] or [""])
            )
        kept &= np.logical_or.reduce(fits)[codes]
    if not kept.any():
        raise InputError(f"{table.log.name}: no one row has {' and '.join(conditions)}. Drop one.")
    return table.take(kept)


def _fitting(labels: list[str], wanted: str) -> BoolArray:
    """Which labels are the one wanted: exactly if any is, and otherwise whatever the case."""
    if wanted in labels:
        return np.array([label == wanted for label in labels])
    return np.array([label.casefold() == wanted.casefold() for label in labels], bool)
