"""The choice of a table's columns of numbers, and of the one among them that holds the readings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spancast.arrays import FloatArray
from spancast.errors import InputError
from spancast.readings.cells import names
from spancast.readings.cells.numbers import TRUTHS
from spancast.readings.series import Habits
from spancast.readings.table import statements
from spancast.readings.table.frames import UNNAMED
from spancast.readings.table.numeric import NumericColumns
from spancast.readings.table.raw import Table
from spancast.readings.timed import Timed
from spancast.weather.names import quantity_of

_PLAINLY = {
    "wind": re.compile(
        r"(wind|farm|total|actual|lv|grid)*(active)?(power|generation|production|output)"
        r"(output|avg|mean|actual)?|wind(on|off)shore|pavg|eolien|eolica|leistung|wirkleistung"
    ),
    "solar": re.compile(
        r"(solar|pv|plant|total|actual|grid|ac)*(active)?(power|generation|production|output)"
        r"(output|avg|mean|actual|ac)?|solar(pv)?|pv|pac|solaire|photovoltaik|leistung|wirkleistung"
    ),
    "load": re.compile(
        r"(total|actual|system|electric|electricity)*(load|demand|consumption|usage)(actual)?"
        r"|last|netzlast|verbrauch|consommation|demanda|consumo"
    ),
}
"""For each kind of site, the names that plainly mean its readings, as `names.bare_key` spells them.
"""
_NEVER = re.compile(r"speed|holiday|price|^rrp$|forecast|^flag$")
"""Names that are not the readings, unless --column says so."""
_FARM_OR_TURBINE = re.compile(r"wind|t\d*")
_COUNTER = re.compile(r"column\d+|unnamed\d*|index|id|no|nr|row|record|")
_METER = re.compile(
    r"uniqueid|nmi|mprn|mpan|ean(code)?|cups|(meter)?serial(number|no)?|meter(id|number|no)"
)
"""Names of columns that hold a meter's number."""


@dataclass(frozen=True)
class Selection:
    """The columns of numbers that the readings will have, under their final names."""

    titles: list[str]
    values: FloatArray
    """Shape (columns, rows), in the order of `titles`."""
    reading: int
    """Which of them holds the readings."""
    sources: dict[str, int | None]
    """Where in the table the readings and each needed column stood. These are what a forecast
    uses. One that the table lacks has None here, and NaN in `values`."""

    @property
    def column(self) -> str:
        return self.titles[self.reading]


def select_columns(timed: Timed, kind: str | None, needed: Sequence[str]) -> Selection:
    """Parse every column of numbers, and find the readings and the `needed` columns among them.

    A first file must have each needed column. A site's next file may lack any, and even the
    readings: it may hold only tomorrow's weather.
    """
    table, values, wanted, like = timed.table, timed.values, timed.options.column, timed.like
    sources = {name: table.find(name) if like else table.require(name) for name in needed}
    renamed = {at: name for name, at in sources.items() if at is not None}
    if like:
        column = wanted if wanted and not wanted.isdecimal() else like.column
        at = _same_column(table, values, wanted or column, like, [*renamed, *timed.keys])
    else:
        at = _reading_column(table, values, wanted, kind, [*renamed, *timed.keys])
        column = renamed.get(at, table.names[at])
    if at in timed.roles.columns:
        raise InputError(
            f"{table.log.name}: {names.quoted(table.names[at])} is part of the time. "
            "Name the readings with --column."
        )
    sources[column] = at
    renamed |= {} if at is None else {at: column}
    # Another column of the same name is told apart, and the one that is used keeps its name.
    titled = renamed | {at: table.names[at] for at in values.numeric if at not in renamed}
    titled = dict(sorted(zip(titled, names.unique(list(titled.values())), strict=True)))
    titles = list(dict.fromkeys([*titled.values(), column, *needed]))
    matrix = np.full((len(titles), len(table)), np.nan)
    for row, at in enumerate(titled):
        matrix[row] = values.of(at, essential=at in renamed)
    return Selection(titles, matrix, titles.index(column), sources)


def _reading_column(
    table: Table, values: NumericColumns, wanted: str | None, kind: str | None, taken: Sequence[int]
) -> int:
    """The position of the readings in a site's first file. The `taken` columns are no candidates.

    Without `wanted`, it is the only column that is plainly named for the kind, or the only one left
    when weather, prices and counters are set aside. Any doubt is refused, with the candidates.
    """
    if wanted is not None:
        return table.require(wanted)
    free = _free_columns(table, values, taken)
    if "ds" in table.names and "y" in (titles := [table.names[at] for at in free]):
        return free[titles.index("y")]  # the layout of Prophet and Nixtla
    plain = [
        at for at in free if kind_called(table.names[at], kind) in ([kind] if kind else _PLAINLY)
    ]
    if not kind and len(plain) > 1:  # beside a site's own readings, "solar" is a part of them
        plain = [at for at in plain if kind_called(table.names[at]) != "solar"] or plain
    if len(plain) == 1:
        return plain[0]
    free = [at for at in free if not np.isnan(values.of(at)).all()] or free
    likely = [at for at in free if not _is_something_else(table, at)]
    if kind and len(free) > 1:
        likely = [at for at in likely if kind_called(table.names[at], kind) in (kind, None)]
    if unnamed := [at for at in free if table.names[at] == UNNAMED]:
        return unnamed[0]
    electric = [at for at in likely if statements.unit_of(table, at)]
    if len(likely) == 1 and (len(free) == 1 or electric):
        return likely[0]
    if not free:
        raise InputError(
            f"{table.log.name} has no column of numbers to read, among "
            f"{names.listed(table.names)}. Add the readings, or name them with --column."
        )
    titles = [table.names[at] for at in dict.fromkeys(plain + likely + free)]
    raise InputError(
        f"{table.log.name}: which column holds the readings? Pass --column with one of "
        f"{names.listed(titles)}."
    )


def _same_column(
    table: Table, values: NumericColumns, wanted: str, like: Habits, taken: Sequence[int]
) -> int | None:
    """The position of the readings in a site's later file; None if it has only other known columns.

    Such a file may hold just tomorrow's weather. `wanted` is the readings' name, `like` the format
    of the earlier files, and `taken` the columns that are no candidates. A Series or an unnamed
    column is taken for the readings. Any other new name in their place is refused.
    """
    found = table.find(wanted)
    if found is not None and (found in values.numeric or not wanted.isdecimal()):
        return found
    known = {names.bare_key(name) for name in like.others}
    free = _free_columns(table, values, taken)
    new = [at for at in free if names.bare_key(table.names[at]) not in known]
    if len(new) == 1 and (table.log.name == "the Series" or table.names[new[0]] == UNNAMED):
        return new[0]
    return table.require(wanted) if new or not values.numeric else None


def kind_called(name: str, expected: str | None = None) -> str | None:
    """The kind of site that a column's name plainly means, as "Demand" means load; else None.

    A name such as "Power" suits several kinds, and then `expected` wins if it is one of them.
    """
    plain = names.bare_key(name)
    kinds = [kind for kind, pattern in _PLAINLY.items() if pattern.fullmatch(plain)]
    return expected if expected in kinds else next(iter(kinds), None)


def _is_something_else(table: Table, at: int) -> bool:
    """Whether a column's name says that it holds weather, prices or forecasts."""
    plain = names.bare_key(table.names[at])
    may_be_power = _FARM_OR_TURBINE.fullmatch(plain) or statements.own_unit(table, at)
    return bool(_NEVER.search(plain) or (quantity_of(table.names[at]) and not may_be_power))


def _free_columns(table: Table, values: NumericColumns, taken: Sequence[int]) -> list[int]:
    """The columns of numbers that are not taken, and are no row numbers, flags or meter codes."""

    def counts_rows(at: int) -> bool:
        if len(values.numeric) == 1 or not _COUNTER.fullmatch(names.key(table.names[at])):
            return False
        numbers = values.of(at)
        return bool((np.diff(numbers) == 1).all() or np.isnan(numbers).all())

    return [
        at
        for at in values.numeric
        if not (at in taken or counts_rows(at) or TRUTHS.keys() & map(str.lower, table.sample(at)))
        and not _METER.fullmatch(names.key(table.names[at]))
    ]
