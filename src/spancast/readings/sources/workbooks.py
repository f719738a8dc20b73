"""Excel and ODS workbooks.

Each sheet becomes comma-separated text, which is read as a CSV file is.
"""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any

from spancast.errors import InputError
from spancast.readings.cells import names
from spancast.readings.sources import limits
from spancast.readings.sources.files import DAMAGED, File

_BLOCK = 1 << 22
_CELL_COLUMN = re.compile(rb"""\br=["']([A-Z]+)\d""")
_CELL_ROW = re.compile(rb"""\br=["'][A-Z]*(\d+)""")


def sheets(file: File, wanted: str | None) -> Iterator[tuple[str, bytes]]:
    """The name for messages and the text of each visible sheet, or of the one that is `wanted`."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_extent(file)
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        titles = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        if wanted is not None:
            if (at := names.find(wanted, book.sheet_names, file.name)) is None:
                advice = names.suggest(wanted, book.sheet_names)
                raise InputError(f'{file.name} has no sheet "{wanted}". {advice}')
            titles = [book.sheet_names[at]]
        for title in titles:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            name = f"{file.name}, sheet {title}" if len(book.sheet_names) > 1 else file.name
            if sheet.end:
                limits.check_size(name, sheet.end[0] + 1, sheet.end[1] + 1, limits.MAX_SHEET_CELLS)
                yield name, _as_text(sheet.to_python(skip_empty_area=False))
    except InputError:
        raise
    except (CalamineError, *DAMAGED) as fault:
        raise InputError(f"{file.name} cannot be opened ({fault}). Save it again.") from None


def _check_extent(file: File) -> None:
    """Refuse a sheet with a very distant cell before Calamine allocates its whole rectangle."""
    if not file.data.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(file.data))
    for member in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
            continue
        rows = columns = 0
        with archive.open(member) as stream:
            overlap = b""
            while block := stream.read(_BLOCK):
                # Cells that hold only a format are not allocated.
                text = re.sub(rb"<(?:c|row) [^>]*/>|<row [^>]*>", b"", overlap + block)
                overlap = block[-40:]
                rows = max([rows, *map(int, set(_CELL_ROW.findall(text)))])
                columns = max([columns, *map(_column_number, set(_CELL_COLUMN.findall(text)))])
                limits.check_size(file.name, rows, columns, limits.MAX_SHEET_CELLS)


def _column_number(letters: bytes) -> int:
    """A spreadsheet column's number from its letters: 1 for A, and 27 for AA."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8])))


def _as_text(rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    """A cell as a CSV file would hold it: whole numbers with no ".0", and times in ISO form."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e15 else value
    if isinstance(value, str):
        return " ".join(value.split())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return value.isoformat() if isinstance(value, datetime | time) else value
