"""Where the table is in a text file: its separator, its header, its units and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from spancast.readings.cells import CLOCK, DATE, EMPTY, NUMBER, TEXT, kind_of, units
from spancast.readings.cells.names import key
from spancast.readings.cells.shapes import tidy

Row = list[str]
_HEADER_ROWS, _PROBES = 5, 30
"""How many rows are examined above the data for a header, and as a sample of the data."""
SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",")
_DATED = re.compile(r"\d[-/.]\w{1,3}[-/.]\d|\d:\d\d")
_QUOTED = re.compile(r'"[^"]*"')


@dataclass(frozen=True)
class DataRows:
    """What the rows of data look like."""

    kinds: list[str]
    anchor: int
    """A column whose kind of cell marks a row as data: the dates, or else the first numbers."""

    def is_data(self, row: Row) -> bool:
        """Whether the row has the kind of cell in the anchor column that rows of data have."""
        return self.anchor < len(row) and kind_of(row[self.anchor]) == self.kinds[self.anchor]

    def is_typical(self, row: Row) -> bool:
        """Whether the row is full, and has numbers and no words where the data has numbers."""
        pairs = set(zip(map(kind_of, row), self.kinds, strict=False))
        whole = len(row) == len(self.kinds)
        return whole and (TEXT, NUMBER) not in pairs and (NUMBER, NUMBER) in pairs

    def could_name(self, row: Row) -> bool:
        """Whether a row could be the header: it is no data, and fills half the data's columns."""
        wanted = [at for at, kind in enumerate(self.kinds) if kind != EMPTY and at != self.anchor]
        others = wanted or [at for at in range(len(self.kinds)) if at != self.anchor]
        return not self.is_data(row) and count_filled(row, others) * 2 >= max(len(wanted), 1)

    def has_numbers(self, row: Row) -> bool:
        return (NUMBER, NUMBER) in zip(map(kind_of, row), self.kinds, strict=False)

    def has_values(self, row: Row) -> bool:
        """Whether a row has numbers where the data has, and something like a date."""
        stamp = row[self.anchor] if self.anchor < len(row) else ""
        return self.has_numbers(row) and any(letter.isdigit() for letter in stamp)

    def first_row(self, rows: Sequence[Row]) -> int:
        """The position of the first row of data.

        A dated line such as "Exported,2024-03-01" looks like data, so the search starts again
        whenever a possible header follows, until a typical row of data is met.
        """
        first, dated = None, (at for at, row in enumerate(rows) if self.is_data(row))
        for at, row in enumerate(rows):
            if self.is_data(row):
                first = at if first is None else first
                if self.is_typical(row) or at > first + _PROBES:
                    break
            elif self.could_name(row) and not self.has_values(row):
                first = None
        return next(dated) if first is None else first


def count_filled(row: Row, columns: Sequence[int]) -> int:
    """How many of these columns the row fills."""
    return sum(at < len(row) and bool(row[at].strip()) for at in columns)


def is_title(row: Row, width: int) -> bool:
    """Whether a row is a title or a remark: it is too short, or begins as "Meter:" does."""
    return row[0].rstrip().endswith(":") or len(row) < width - 1


def is_units(row: Row) -> bool:
    """Whether most of a row's cells are units, or it gives the columns' types."""
    filled = [cell for cell in map(tidy, row) if cell]
    fits = [units.is_unit(cell) or cell[0] + cell[-1] in ("()", "[]") for cell in filled]
    return sum(fits) * 2 > len(filled) or {"String", "Number"}.issubset(filled)


@dataclass(frozen=True)
class Layout:
    """A table's names and units, and where its rows begin."""

    names: list[str]
    units: dict[str, str]
    header: int
    """The row of names, or the first row where there is none: what lies above is preamble."""
    first: int
    anchor: int
    """A column that every row of data fills: the dates, or else the first numbers."""


def split(line: str, separator: str) -> Row:
    """One line's cells, with quotes respected."""
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    elif '"' not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def separator_of(lines: Sequence[str]) -> str:
    """The separator between cells: the one in Excel's "sep=" line, or that most lines have.

    The last lines are examined, and dated ones by preference. Spaces are the separator if under
    half of the lines have any other. The comma loses a tie, since it may be a decimal mark.
    """
    if lines and (told := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])) and told[1] in _SEPARATORS:
        return told[1]
    filled = [line for line in lines[-10 * _PROBES :] if line.strip()]
    dated = [line for line in filled if _DATED.search(line) and not line.startswith("#")]
    probes = (dated if len(dated) > len(filled) // 4 else filled)[-_PROBES:]
    bare = [_QUOTED.sub("", line) for line in probes]
    cut = {one: sum(one in line for line in bare) for one in _SEPARATORS}
    most = max(cut.values())
    if most * 2 < len(probes) or not most:
        spaced = [line for line in probes if " " in line.strip() and kind_of(line) != DATE]
        if len(spaced) * 2 > len(probes):
            return SPACES
    fitting = [one for one in _SEPARATORS if cut[one] >= 0.8 * most] if most else [","]
    if len(fitting) == 1:
        return fitting[0]
    # A cell may hold another separator, as "BZN|FI" does. The true one sets the dates free.
    return max(
        fitting, key=lambda one: any(DATE in map(kind_of, split(line, one)) for line in probes)
    )


def locate(rows: Sequence[Row]) -> Layout | None:
    """The layout of a table of stamps and numbers, from a file's first rows; None if it has none.

    The header is the nearest row of names above the first row of data. A row of units between the
    two is told apart from the names. There may be no header at all.
    """
    kinds = _column_kinds(rows)
    anchor = next((kinds.index(kind) for kind in (DATE, CLOCK, NUMBER) if kind in kinds), None)
    if anchor is None:
        return None
    data, width = DataRows(kinds, anchor), len(kinds)
    first = data.first_row(rows)
    above = [at for at in range(first) if any(cell.strip() for cell in rows[at])]
    headers = [at for at in reversed(above[-_HEADER_ROWS:]) if data.could_name(rows[at])]
    if not (wordy := [at for at in headers if not data.has_values(rows[at])]):
        return Layout([f"column {at + 1}" for at in range(width)], {}, first, first, anchor)
    # Names may be numbers, unless a whole row of words stands above them.
    words = [at for at in wordy if not data.has_numbers(rows[at])]
    if any(not is_title(rows[at], width) and all(map(str.strip, rows[at])) for at in words):
        wordy = words
    header = next((at for at in wordy if not is_units(rows[at])), None)
    if header is None or is_title(rows[header], width):
        header = wordy[0]  # a name such as "MW" is a unit too
    # A first row with a bad stamp is still a row of data.
    first = min((at for at in headers if at > header and at not in wordy), default=first)
    names = _names(rows, header, kinds)
    below = next((rows[at] for at in reversed(wordy) if at > header), [])
    stated = zip(names, (tidy(cell).strip("()[] -") for cell in below), strict=False)
    return Layout(names, {name: unit for name, unit in stated if unit}, header, first, anchor)


def _column_kinds(rows: Sequence[Row]) -> list[str]:
    """The commonest kind of cell in each column, such as date or number, in the last rows of data.

    Rows with a date and a number are preferred as the sample, and only rows of the usual width
    count.
    """
    probes: list[list[str]] = []
    for row in reversed(rows):
        kinds = [kind_of(cell) for cell in row]
        if len(row) > 1 and {DATE, CLOCK, NUMBER}.intersection(kinds):
            probes.append(kinds)
        if len(probes) == _PROBES:
            break
    for wanted in ({DATE}, {DATE, NUMBER}):
        fitting = [kinds for kinds in probes if wanted.issubset(kinds)]
        if fitting and (wanted.issubset(probes[0]) or len(fitting) * 2 >= len(probes)):
            probes = fitting
    if not probes:
        return []
    width = Counter(map(len, probes[: max(3, len(probes) // 2)])).most_common(1)[0][0]
    columns = zip(*(kinds for kinds in probes if len(kinds) == width), strict=True)
    counts = (Counter(kind for kind in column if kind != EMPTY) for column in columns)
    return [count.most_common(1)[0][0] if count else EMPTY for count in counts]


def _names(rows: Sequence[Row], header: int, kinds: list[str]) -> list[str]:
    """A name for each column, from the header row and, where needed, the row of groups above it."""
    names = [" ".join(cell.split()) for cell in rows[header]]
    names[0] = names[0].lstrip("# ") or names[0]
    if len(names) == len(kinds) - 1 and kinds[:2] == [DATE, CLOCK] and kinds[-1] != EMPTY:
        names.insert(1, "time of day")  # spaces separate the columns, and so the stamp's halves
    keys = [key(name) for name in names if name]
    if header and (len(set(keys)) < len(keys) or not names[0]) and len(rows[header - 1]) > 1:
        names = _with_groups(names, [tidy(cell) for cell in rows[header - 1]], keys)
    return [name or f"column {at + 1}" for at, name in enumerate(names)]


def _with_groups(names: list[str], groups: list[str], keys: list[str]) -> list[str]:
    """Column names that repeat or are blank, told apart by the row above: "Turbine 2 Power".

    `groups` is that row, in which a merged cell holds for the blanks to its right. `keys` are the
    names in the form in which they are compared.
    """
    joined, group = [], ""
    counts = Counter(keys)
    # pandas writes a header of two levels with the upper one in full, and none over the index.
    is_level = len(groups) == len(names) and all(kind_of(one) == TEXT for one in groups[1:])
    is_level &= not names[0] and not groups[0]
    for name, above in zip(names, groups + [""] * len(names), strict=False):
        group = above or group
        repeats = (is_level or counts[key(name)] > 1) and kind_of(name) == TEXT
        joined.append(f"{group} {name}".strip() if repeats else name or above)
    return joined
