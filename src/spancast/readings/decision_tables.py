"""The reader of decision tables for `spancast reduce`: rows of text, with no times."""

import csv
import io
import re
import sys
from collections import Counter
from decimal import Decimal
from typing import Any

import pandas as pd

from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.cells import names
from spancast.readings.cells.shapes import tidy
from spancast.readings.log import Log
from spancast.readings.sources import limits
from spancast.readings.sources.files import File, files_of
from spancast.readings.table import delimited, frames, layout
from spancast.readings.table.opening import parse_sheets
from spancast.readings.table.raw import wanted_values

_TITLE_ROWS, _SAMPLED_ROWS = 30, 300
"""How many rows are examined from the top for titles, and from the middle as a sample."""
_NUMBER = re.compile(r"[+-]?(?:[1-9]\d*|0)?(?:[.,]\d+|(?<=\d))(?:[eE][+-]?\d{1,3})?")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def read_table(source: Any, options: ReadOptions) -> pd.DataFrame:
    """A table of text with a header. Spellings of one value, as "1" and "1.0", become one."""
    if frames.is_frame(source):
        name, parts = "the DataFrame", [_as_text(pd.DataFrame(frames.as_pandas(source)))]
    else:
        files = list(files_of(source))
        name, parts = files[0].name if files else "", [_table_in(file, options) for file in files]
    if not parts or any(list(part.columns) != list(parts[0].columns) for part in parts):
        raise InputError(f"{name}: give one table, or several with the same columns.")
    table = pd.concat(parts, ignore_index=True)
    table = pd.DataFrame({title: _one_spelling(table[title]) for title in table.columns})
    for title, values in wanted_values(options.where).items():
        cells = table.iloc[:, names.require(title, list(table.columns), name)]
        identities = cells.map(_identity)
        for wanted in values:
            if not (identities == _identity(wanted)).any():
                advice = names.suggest(wanted, list(cells.unique()))
                raise InputError(f"{name}: no row has {title}={wanted}. {advice}")
        table = table[identities.isin(list(map(_identity, values)))]
        table = table.drop(columns=[cells.name]) if len(values) == 1 else table
    return table.reset_index(drop=True)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    titles = names.unique([str(title) for title in frame.columns])
    return frame.astype(str).mask(frame.isna(), "").set_axis(titles, axis=1)


def _table_in(file: File, options: ReadOptions) -> pd.DataFrame:
    """The one table in a file.

    Of a workbook's sheets, that is the one much larger than the rest.
    """
    if file.format == "parquet":
        return _as_text(frames.read_parquet(file))
    if file.format == "text":
        return _parse(delimited.as_utf8(file, options.encoding), Log([file.name]))
    sheets = sorted(parse_sheets(file, options, _parse), key=lambda sheet: -sheet.size)
    if len(sheets) > 1 and sheets[1].size * 2 > sheets[0].size:
        raise InputError(f"{file.name} has tables in several sheets. Pass --sheet.")
    return sheets[0]


def _parse(data: bytes, log: Log) -> pd.DataFrame:
    """Delimited text as a frame of strings, without its titles, footers and unnamed margins."""
    head = delimited.decoded(delimited.head_lines(data, log.name))
    separator = layout.separator_of(head)
    width = max(len(layout.split(line, separator)) for line in head)
    limits.check_size(log.name, delimited.count_lines(data), width, limits.MAX_TABLE_CELLS)
    text = io.StringIO(data.decode(errors="replace"), newline=None)
    lines = (line.strip() for line in text) if separator == layout.SPACES else text
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        # A decision table has few different values, so equal cells share one string.
        filled = (list(map(sys.intern, row)) for row in reader if "".join(row).strip())
        rows = [(reader.line_num, row) for row in filled]
    except csv.Error:
        raise log.fault(reader.line_num, "a quote is never closed. Close or remove it.") from None
    rows = [(line, row) for line, row in rows if len(row) > 1 or not row[0].startswith(("#", "`"))]
    header, first = _header_in([row for _, row in rows])
    titles, body = rows[header][1] if rows else [], rows[first:]
    while body and _is_footer(body[-1][1], len(titles)):
        body.pop()
    if len(titles) < 2 or not body:
        raise InputError(
            f"{log.name} has no table. Give a header and rows, of two columns or more."
        )
    width = max(at for at, title in enumerate(titles) if title.strip()) + 1
    for line, row in body:
        if len(row) < width or "".join(row[width:]).strip():
            raise log.fault(
                line,
                f"there are {len(row)} cells, and the header has {width}. Give every row a cell "
                "for each column, and put quotes round a cell that holds the separator.",
            )
    table = pd.DataFrame([row[:width] for _, row in body], dtype=str)
    # A column without a name is a margin, or the numbers of the rows.
    kept = [
        at for at in range(width) if titles[at].strip() or table[at].nunique() not in (1, len(body))
    ]
    titles = names.unique([tidy(titles[at]) or f"column {at + 1}" for at in kept])
    return table[kept].set_axis(titles, axis=1)


def _header_in(rows: list[list[str]]) -> tuple[int, int]:
    """The first row that names every column in use, and the first row of data, past any units."""
    lower = rows[len(rows) // 2 : len(rows) // 2 + _SAMPLED_ROWS]
    counts = Counter(at for row in lower for at, cell in enumerate(row) if cell.strip())
    wanted = [at for at, count in counts.items() if count * 2 >= len(lower)]
    needed = [at for at in wanted if at or len(wanted) <= 2]  # row numbers need no name
    names_all = (
        at
        for at, row in enumerate(rows[:_TITLE_ROWS])
        if layout.count_filled(row, needed) == len(needed) and not layout.is_title(row, len(wanted))
    )
    header = next(names_all, 0)
    if len(rows) > header + 3 and layout.is_units(below := rows[header + 1]):
        # A value such as "m" or "-" looks like a unit, but it is a letter, or it recurs.
        cells = [(at, cell) for at, cell in enumerate(below) if cell.strip()]
        letter = any(len(cell) == 1 and cell.isalpha() for _, cell in cells)
        recurs = (row[at : at + 1] == [cell] for at, cell in cells for row in rows[header + 2 :])
        if not letter and not any(recurs):
            return header, header + 2
    return header, header + 1


def _is_footer(row: list[str], width: int) -> bool:
    """Whether a last row is a remark or a row of totals, and not one of the table's cases."""
    filled = [cell.strip() for cell in row if cell.strip()]
    totals = filled[0].lower() in ("total", "totals", "sum") and all(
        _NUMBER.fullmatch(cell) for cell in filled[1:]
    )
    return (len(row) == 1 and width > 2) or totals


def _identity(cell: str) -> object:
    """What the spellings of one value share: its number, or its text without case and full stop."""
    text = tidy(_COLOUR.sub("", cell))
    if _NUMBER.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return text.casefold().removesuffix(".") or text


def _one_spelling(cells: "pd.Series[str]") -> "pd.Series[str]":
    """The column with all spellings of one value, such as "1" and "1.0", made the commonest.

    Letter codes that differ only in case stay apart if each fills over a twentieth of the rows.
    """
    chosen: dict[object, str] = {}
    mapping, counts = {}, cells.value_counts()
    # Short codes, such as AA, Aa and aa, may use both cases on purpose, if each is common.
    codes = all(len(str(cell).strip()) <= 2 for cell in counts.index)
    for cell, count in counts.items():
        text = tidy(_COLOUR.sub("", str(cell)))
        first = chosen.setdefault(_identity(text), text)
        own = (codes or len(text) == 1) and text.isalpha() and count > max(1, len(cells) // 20)
        mapping[cell] = text if own else first
    return cells.map(mapping)
