"""CSV and other delimited text, decoded and parsed into a table of cells."""

import re
from collections.abc import Sequence

import numpy as np

from spancast.arrays import IntArray
from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.cells import CLOCK, DATE, NUMBER, kind_of, names, numbers
from spancast.readings.cells.names import quoted
from spancast.readings.cells.shapes import shape_of
from spancast.readings.log import Log
from spancast.readings.sources import limits
from spancast.readings.sources.files import File
from spancast.readings.table import layout, sections
from spancast.readings.table.body import FLOATS, MANY_ROWS, STAMPS, UTC_STAMPS, WIDEST_CELL, Body
from spancast.readings.table.layout import Layout, Row
from spancast.readings.table.raw import Column, Table, is_text

_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "cp932", "gb18030"]
_HEAD_BYTES, _HEAD_LINES, _TAIL_LINES = 1 << 20, 400, 40
"""How much of a file's start and end is examined to find its layout and its columns' types."""

_PLAIN_NUMBER = re.compile(r"[+-]?0*\.?0*(?:[eE][+-]?0+)?")
_SURE_POINT = re.compile(r"(?:^-?0|\d{4})\.\d|\.(?!\d{3}$)\d")
"""A point that cannot mark thousands, as in 0.123, 1234.567 or 1.25."""
_ISO_STAMP = re.compile(r"0000-00-00[T ]00:00(?::00)?(?P<utc>Z)?")
_WRAPPED = re.compile(rb'"(?:[^"]|"")*"\r?')


def as_utf8(file: File, encoding: str | None) -> bytes:
    """A file's text as UTF-8, from the `encoding` given or else from a detected one.

    A byte-order mark is dropped, lone carriage returns become line feeds, and quotes that a
    spreadsheet put round whole lines are removed.
    """
    data = file.data
    if encoding:
        try:
            data = data.decode(encoding).encode()
        except (LookupError, UnicodeError):
            raise InputError(
                f"{file.name} is not text in {encoding}. Pass another --encoding, such as cp1252."
            ) from None
    elif not data.isascii():
        from charset_normalizer import from_bytes

        fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0)
        best = next((one for one in fits if one.encoding == "utf_8"), fits.best())
        if best is None:
            raise InputError(f"{file.name} is not text. Export it as CSV, or pass --encoding.")
        data = str(best).encode()
    data = data.removeprefix("\ufeff".encode())
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        data = re.sub(rb"\r(?!\n)", b"\n", data.replace(b"\r\r\n", b"\n"))
    return _unwrapped(data)


def _unwrapped(data: bytes) -> bytes:
    """The text without the quotes that a spreadsheet adds if it took each line for one cell."""
    lines = data[: 1 << 14].split(b"\n", 10)[:-1]
    if len(lines) < 2 or not all(map(_WRAPPED.fullmatch, lines)):
        return data
    return re.sub(rb'(?m)^"|"(?=\r?$)', b"", data).replace(b'""', b'"')


def head_lines(data: bytes, name: str) -> list[bytes]:
    """A file's first whole lines. An empty file, or one with too many columns, is refused here."""
    lines = data[:_HEAD_BYTES].split(b"\n", _HEAD_LINES)
    if len(lines) > _HEAD_LINES or len(data) > _HEAD_BYTES:
        lines.pop()
    if not lines or not data[:_HEAD_BYTES].strip():
        what = "is empty" if lines else "has a line of over 1 MB, so it is no table"
        raise InputError(f"{name} {what}. Export it again, as CSV.")
    for separator in (b",", b";", b"\t"):
        limits.check_size(name, 1, max(line.count(separator) for line in lines[-3:]) + 1)
    return lines


def decoded(lines: Sequence[bytes]) -> list[str]:
    return [line.decode(errors="replace").rstrip("\r") for line in lines]


def count_lines(data: bytes) -> int:
    view = np.frombuffer(data, np.uint8)
    blocks = range(0, len(view), _HEAD_BYTES)
    return 1 + sum(int(np.count_nonzero(view[at : at + _HEAD_BYTES] == 10)) for at in blocks)


def parse(data: bytes, log: Log, options: ReadOptions, section: slice | None = None) -> Table:
    """Cut delimited UTF-8 text into a table of named columns of cells.

    The separator, header and column types are found from the first and last lines. A footer is
    dropped, and so is a last line that was cut short. If the text holds several tables, the main
    one is read, unless `section` gives another's span of bytes.
    """
    section = section or sections.main_section(data, options.column)
    before, data = data[: section.start], data[section]
    skipped = before.count(b"\n")
    lines = head_lines(data, log.name)
    texts = decoded(lines)
    separator = layout.separator_of(texts)
    rows = [layout.split(text, separator) for text in texts]
    found = layout.locate(rows)
    if found is None:
        if len(filled := [row for row in rows if "".join(row).strip()]) == 1 and filled[0][1:]:
            titles = [title.strip() for title in filled[0]]  # as in an empty list of plans
            return Table(log, titles, [np.zeros(0) for _ in titles], np.zeros(0, np.int64))
        raise InputError(
            f"{log.name} has no rows of stamps and numbers. "
            "Give a table with a column of times and a column of readings."
        )
    start = sum(len(line) + 1 for line in lines[: found.first])
    end, tail = _last_rows(data, start, separator, found.anchor)
    is_open = end == len(data) and not data.endswith((b"\n", b"\r"))
    cut = is_open and bool(tail) and is_cut_short(tail[-1], tail[:-1], len(found.names))
    if cut:
        end, is_open = data.rindex(b"\n") + 1, False
        text = "the last line was cut short, and was left out"
        log.note(text, np.array([skipped + count_lines(data)]), lossy=True)
    probes = rows[found.first :][:_TAIL_LINES] + tail
    probes = [row for row in probes if _is_data(row, found.anchor)]
    width = max([len(found.names), len(rows[found.first]), *map(len, probes)])
    most_rows = count_lines(data)
    limits.check_size(log.name, most_rows, width)
    types, decimal = _cell_types(probes, width, separator, most_rows > MANY_ROWS)
    if options.decimal == numbers.COMMA:
        types = ["S24" if one == FLOATS else one for one in types]
    # A long table's ids are names, so "007" is not 7. A condition without a value asks for that.
    ids = {names.key(one[:-1]) for one in options.where if one.endswith("=")}
    for at, title in enumerate(found.names if ids else ()):
        types[at] = "S24" if types[at] == FLOATS and names.key(title) in ids else types[at]
    first_line = skipped + found.first + 1
    body = Body(data[:end], start, most_rows, separator, log, first_line)
    columns = body.columns(types)
    utc = [at for at, one in enumerate(types) if one == UTC_STAMPS and not is_text(columns[at])]
    places = np.arange(first_line, first_line + len(columns[0]), dtype=np.int32)
    _refuse_extra_cells(columns, found, places, log)
    above = decoded(before.split(b"\n", _HEAD_LINES)[:_HEAD_LINES])
    preamble = [layout.split(text, separator) for text in above]
    return Table(
        log,
        found.names,
        columns[: len(found.names)],
        places,
        found.units,
        {found.names[at]: "UTC" for at in utc if at < len(found.names)},
        preamble=tuple(map(tuple, preamble + rows[: found.header])),
        separator=separator,
        decimal=decimal,
        unfinished={int(places[-1]): found.names[-1]} if is_open else {},
    )


def _is_data(row: Row, anchor: int) -> bool:
    """Whether a row is data, and not a title or a footer.

    It is if its cell in column `anchor`, which usually holds the dates, is a date or a number. If
    that cell is blank, as under a merged date, a time of day in any cell will do.
    """
    cell = row[anchor].strip() if anchor < len(row) else ""
    if not cell:
        return CLOCK in map(kind_of, row)
    return cell[:1].isdigit() or kind_of(cell) in (DATE, NUMBER)


def _last_rows(data: bytes, start: int, separator: str, anchor: int) -> tuple[int, list[Row]]:
    """The byte at which the data ends and any footer begins, and the last rows of data.

    The rows begin at byte `start`, and `anchor` is the column by which a row of data is known.
    """
    lines = data[max(start, len(data) - (1 << 16)) :].rsplit(b"\n", _TAIL_LINES)
    rows = [layout.split(text, separator) for text in decoded(lines)]
    end = len(data)
    while len(rows) > 1 and not (len(rows[-1]) > 1 and _is_data(rows[-1], anchor)):
        rows.pop()
        end -= len(lines.pop()) + 1
    # Keep the last line end, so that a file without a footer is not copied.
    return min(end + 1, len(data)), rows[1:]


def _cell_types(
    probes: list[Row], width: int, separator: str, many: bool
) -> tuple[list[str], str | None]:
    """The type in which pandas is to read each of `width` columns, judged from sample rows.

    Plain numbers are read as floats, and ISO stamps as stamps if the file has `many` rows. The rest
    is read as bytes, a little wider than the longest sample. Also returns the point as the decimal
    mark, if plain numbers prove it, or else None.
    """
    types, decimal = [], None
    for at in range(width):
        cells = {row[at].strip() for row in probes if at < len(row)}
        shapes = {shape_of(cell) for cell in cells}
        plain = all(numbers.is_missing(one) or _PLAIN_NUMBER.fullmatch(one) for one in shapes)
        # A meter's 18-digit code would lose its last digits as a float.
        plain = plain and "0" * 16 not in (shape[:16] for shape in shapes)
        pointed = plain and any(map(_SURE_POINT.search, cells))
        decimal = numbers.POINT if pointed else decimal
        if pointed or (plain and separator == ","):
            types.append(FLOATS)
        elif many and len(shapes) == 1 and (iso := _ISO_STAMP.fullmatch(shapes.pop())):
            types.append(UTC_STAMPS if iso["utc"] else STAMPS)
        else:
            longest = max((len(cell.encode()) for cell in cells), default=0)
            types.append(f"S{min(WIDEST_CELL, (longest + 3) // 8 * 8 + 8)}")
    return types, decimal


def _refuse_extra_cells(columns: list[Column], found: Layout, places: IntArray, log: Log) -> None:
    """Refuse a cell beyond the header, since the row's others may be in the wrong columns."""
    for cells in columns[len(found.names) :]:
        filled = np.char.strip(cells) != b"" if is_text(cells) else ~np.isnan(cells)
        if filled.any():
            raise log.fault(
                places[filled.argmax()],
                f"there are more cells than the {len(found.names)} names of the header, which ends "
                f"with {quoted(found.names[-1])}. Name every column, and put quotes round a cell "
                "that holds the separator.",
            )


_ENOUGH_ROWS = 8
_DECIMALS = re.compile(r"[.,]0*$")


def is_cut_short(row: Row, above: list[Row], width: int) -> bool:
    """Whether a last line with no line end is surely unfinished, judged by the rows `above` it.

    A file that is read while it is being written may end in the middle of a cell. The signs are
    fewer cells than those rows and the header's `width`, a shorter stamp, or fewer decimals in a
    column where all numbers have equally many.
    """
    at = len(row) - 1
    if above and len(row) < min(width, *map(len, above)):
        return True
    shape = shape_of(row[at])
    cells = [other[at] for other in above if at < len(other) and other[at].strip()]
    if cells and kind_of(cells[-1]) in (DATE, CLOCK):
        return len(shape) < min(len(shape_of(cell)) for cell in cells)
    if len(cells) < _ENOUGH_ROWS or kind_of(cells[-1]) != NUMBER:
        return False
    # Padding, as in 12.50, shows that every number has as many decimals.
    decimals = {_decimals(shape_of(cell)) for cell in cells}
    padded = len(decimals) == 1 and min(decimals) > 2 and any(one.endswith("0") for one in cells)
    return padded and bool(shape) and _decimals(shape) < min(decimals)


def _decimals(shape: str) -> int:
    """The length of a number's decimal part, with its mark, from its shape."""
    return len(found[0]) if (found := _DECIMALS.search(shape)) else 0
