"""Tables to CSV: ISO stamps, exact numbers, and text that a spreadsheet will not run."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from spancast.storage.atomic import replacing

_ROWS_AT_ONCE = 20_000


def text_cell(text: Any) -> str:
    """Text as a CSV cell: quoted if need be, and with an apostrophe before a seeming formula."""
    cell = "" if pd.isna(text) else str(text)
    if cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        cell = "'" + cell
    return '"' + cell.replace('"', '""') + '"' if set(cell) & set(',;"\r\n') else cell


def _iso(stamps: pd.DatetimeIndex) -> list[str]:
    """Stamps in ISO 8601, with their offsets if they have a zone."""
    wall = stamps.tz_localize(None).to_numpy("datetime64[s]")
    texts = np.datetime_as_string(wall)
    if stamps.tz is not None:
        offsets = wall - stamps.tz_convert(None).to_numpy("datetime64[s]")
        _, first, codes = np.unique(offsets, return_index=True, return_inverse=True)
        texts = np.char.add(
            texts,
            np.array([stamps[at].isoformat(timespec="seconds")[19:] for at in first], str)[codes],
        )
    return list(texts.tolist())


def number_cells(values: NDArray[Any]) -> list[str]:
    """Numbers as CSV cells: the shortest digits that read back exactly, and blank for NaN."""
    if values.dtype.kind != "f" or not len(values):
        return list(map(repr, values.tolist()))
    values = np.ascontiguousarray(values, np.float64)
    cells = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode().split(",")
    # JSON has the same shortest digits, but spells exponents otherwise.
    sizes = np.abs(values)
    for at in np.flatnonzero(~((sizes >= 1e-4) & (sizes < 1e15) | (sizes == 0))).tolist():
        cells[at] = "" if math.isnan(number := float(values[at])) else repr(number)
    return cells


def _cells(column: pd.Series) -> list[str]:
    """A column as CSV cells. Each distinct stamp or text is spelt once."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return number_cells(column.to_numpy())
    codes, distinct = pd.factorize(column)
    spelt = str if column.dtype.kind in "fiub" else text_cell  # pandas' numbers that may be absent
    texts = _iso(distinct) if isinstance(distinct, pd.DatetimeIndex) else map(spelt, distinct)
    return list(np.array([*texts, ""], object)[codes].tolist())


def csv_text(frame: pd.DataFrame, header: bool = True) -> Iterator[str]:
    """The table in pieces. Several times faster than `to_csv`, for a long backtest's sake."""
    if header:
        yield ",".join(map(text_cell, frame.columns)) + "\n"
    for first in range(0, len(frame), _ROWS_AT_ONCE):
        columns = [
            _cells(column) for _, column in frame.iloc[first : first + _ROWS_AT_ONCE].items()
        ]
        yield "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """The whole table as CSV."""
    return "".join(csv_text(frame)).encode()


def _json(frame: pd.DataFrame) -> bytes:
    """A list with an object for each row. Stamps are ISO text, and what is missing is null."""
    columns = [
        _iso(pd.DatetimeIndex(column))
        if column.dtype.kind == "M"
        else column.astype(object).where(column.notna(), None).tolist()
        for _, column in frame.items()
    ]
    names = list(map(str, frame.columns))
    rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    return orjson.dumps(rows, option=orjson.OPT_APPEND_NEWLINE)


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write Parquet or JSON if the path's ending says so, and otherwise CSV."""
    ending = Path(path).suffix.lower()
    if ending not in (".parquet", ".json"):
        write_csv(frame, path)
        return
    content = _json(frame) if ending == ".json" else frame.to_parquet(index=False)
    with replacing(path) as file:
        file.write(content)


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table as CSV, replacing the file only when all of it is written."""
    with replacing(path) as file:
        file.writelines(piece.encode() for piece in csv_text(frame))
