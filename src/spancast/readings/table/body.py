"""The rows of a delimited table, cut into typed columns by pandas' CSV parser."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spancast.errors import InputError
from spancast.readings.cells.numbers import MISSING_MARKS
from spancast.readings.log import Log
from spancast.readings.sources import limits
from spancast.readings.table.frames import whole_seconds
from spancast.readings.table.layout import SPACES
from spancast.readings.table.raw import Column

FLOATS, STAMPS, UTC_STAMPS = "floats", "stamps", "utc stamps"
WIDEST_CELL = 128
"""In bytes. Longer text is cut, since no stamp, number or label needs more."""
MANY_ROWS = 20_000
"""From this many rows on, pandas parses ISO stamps and marks such as "#REF!" itself, for speed. A
shorter table keeps them as text, so that a list of plans can tell such a mark from a blank."""
_CELLS_AT_ONCE = 1 << 18  # few enough that pandas uses the same memory again
_CHECKS_CHUNKS = not pd.__version__.startswith("2.")
"""pandas 2 overlooks extra cells in the first row of a chunk, so there a file is one chunk."""
_FEW_ROWS = 200
"""Up to this many plain rows are split in Python, which is then quicker than pandas."""
# pandas rounds a longer number its own way, and a reading must not depend on its file's length.
_SHORT_NUMBER = re.compile(rb"|-?(?=[\d.]{1,15}$)\d+\.?\d*")
_MARKS = sorted({spell(mark) for mark in MISSING_MARKS for spell in (str, str.upper)})


@dataclass(frozen=True)
class Body:
    """The part of a file that holds its rows of data."""

    data: bytes
    start: int
    """The byte at which the rows begin."""
    most_rows: int
    separator: str
    log: Log
    first_line: int

    def columns(self, types: list[str]) -> list[Column]:
        """Columns of these types: FLOATS, STAMPS, UTC_STAMPS, or text such as "S24".

        A column that does not fit its type is read again, as text or as wider text.
        """
        if self.most_rows <= _FEW_ROWS and (few := self._split(types)):
            return few
        columns: dict[int, Column] = {}
        pending = dict(enumerate(types))
        while pending:
            row_bytes = sum(_dtype(one).itemsize for one in pending.values())
            limits.check_memory(self.log.name, self.most_rows * row_bytes)
            columns |= self._read(pending, len(types))
            pending = {
                at: "S32" if _dtype(one).itemsize < 32 else f"S{WIDEST_CELL}"
                for at, one in pending.items()
                if at not in columns
            }
        return [columns[at] for at in range(len(types))]

    def _split(self, types: list[str]) -> list[Column] | None:
        """The columns split in plain Python, which for a few rows is quicker than starting pandas.

        It is None unless the rows are unquoted ASCII and every cell fits its column's type.
        """
        text = self.data[self.start :]
        if b'"' in text or not text.isascii() or self.separator == SPACES:
            return None
        rows = [line.split(self.separator.encode()) for line in text.splitlines()]
        if {len(row) for row in rows} != {len(types)}:
            return None
        columns: list[Column] = []
        for wanted, cells in zip(types, zip(*rows, strict=True), strict=True):
            if wanted == FLOATS and all(map(_SHORT_NUMBER.fullmatch, cells)):
                columns.append(np.array([float(cell or "nan") for cell in cells]))
            elif wanted[0] == "S" and max(map(len, cells)) < int(wanted[1:]):
                columns.append(np.array(cells, wanted))
            else:
                return None
        return columns

    def _read(self, types: dict[int, str], count: int) -> dict[int, Column]:
        """The columns that fit their `types`, by position, out of `count` columns in all."""
        columns = {at: np.empty(self.most_rows, _dtype(one)) for at, one in types.items()}
        end = 0
        for chunk in self._chunks(types, count):
            start, end = end, end + len(chunk)
            for at in list(columns):
                if not _copy(chunk[at], types[at], columns[at][start:end]):
                    del columns[at]
        return {at: cells[:end] for at, cells in columns.items()}

    def _chunks(self, types: dict[int, str], count: int) -> Iterator[pd.DataFrame]:
        """The rows in chunks, so that pandas never holds a whole file as Python strings."""
        stream = io.BytesIO(self.data)
        stream.seek(self.start)
        texts: dict[Any, Any] = {at: one for at, one in types.items() if one.startswith("S")}
        try:
            yield from pd.read_csv(
                stream,
                sep=r"\s+" if self.separator == SPACES else self.separator,
                names=list(range(count)),
                usecols=list(types) if len(types) < count else None,
                dtype=texts,
                parse_dates=[at for at, one in types.items() if one in (STAMPS, UTC_STAMPS)],
                date_format="ISO8601",
                index_col=False,
                na_values=_MARKS if self.most_rows > MANY_ROWS else [""],
                keep_default_na=self.most_rows > MANY_ROWS,
                skip_blank_lines=False,
                skipinitialspace=b' "' in self.data[self.start : self.start + (1 << 16)],
                encoding_errors="replace",
                low_memory=False,
                chunksize=max(_CELLS_AT_ONCE // count, 5000 if _CHECKS_CHUNKS else self.most_rows),
            )
        except (ValueError, OverflowError) as fault:
            raise self._fault(str(fault)) from None

    def _fault(self, message: str) -> InputError:
        """pandas' complaint as an error that names the file's own line."""
        if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", message):
            return self.log.fault(
                self.first_line + int(found[2]) - 1,
                f"there are {found[3]} cells, and other rows have {found[1]}. "
                "Put quotes round a cell that holds the separator.",
            )
        if found := re.search(r"inside string starting at row (\d+)", message):
            return self.log.fault(
                self.first_line + int(found[1]), "a quote is never closed. Close or remove it."
            )
        return InputError(f"{self.log.name} is not a table of text. Export it again, as CSV.")


def _dtype(wanted: str) -> np.dtype[Any]:
    return np.dtype({FLOATS: "f8", STAMPS: "M8[s]", UTC_STAMPS: "M8[s]"}.get(wanted, wanted))


def _copy(found: "pd.Series[Any]", wanted: str, into: Column) -> bool:
    """Copy a chunk of a column `into` its array, and return whether it fits the type `wanted`.

    Text that fills its whole width may have been cut, so it fits only at the greatest width.
    """
    if wanted in (STAMPS, UTC_STAMPS):
        zone = str(getattr(found.dtype, "tz", None))
        if found.dtype.kind != "M" or zone != ("UTC" if wanted == UTC_STAMPS else "None"):
            return False
        into[:] = whole_seconds(pd.DatetimeIndex(found))
        return True
    cells = found.to_numpy()
    if wanted == FLOATS and cells.dtype.kind not in "iuf":
        return False
    into[:] = cells
    if wanted == FLOATS or into.itemsize == WIDEST_CELL:
        return True
    return not into.view(np.uint8)[into.itemsize - 1 :: into.itemsize].any()
