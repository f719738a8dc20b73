"""Frames of pandas, Polars and Arrow, and Parquet files, as tables of cells; and results back."""

import io
import os
from collections.abc import Hashable
from datetime import tzinfo
from typing import Any, cast

import numpy as np
import pandas as pd

from spancast.errors import InputError, missing_extra
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.cells.shapes import as_cells
from spancast.readings.cells.zones import ticks_of, zone_name
from spancast.readings.log import Log
from spancast.readings.sources import limits
from spancast.readings.sources.files import File
from spancast.readings.table.raw import Column, Table

UNNAMED = "value"
"""The name that a Series or a column gets if it has none."""
DONE = "spancast_done"
"""The key of `attrs` that lists the conversions each column has had, so that none is repeated."""
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_frame(source: object) -> bool:
    """Whether a source is a frame or a series of pandas, Polars, Arrow or the like."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return True
    if source is None or isinstance(source, str | bytes | os.PathLike | list | tuple):
        return False  # without the cost of importing narwhals
    import narwhals

    return narwhals.from_native(source, pass_through=True, allow_series=True) is not source


def as_pandas(source: Any) -> Any:
    """Any library's frame as a pandas one. It goes through NumPy, so Polars needs no PyArrow."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return source
    import narwhals

    frame = narwhals.from_native(source, allow_series=True)
    if isinstance(frame, narwhals.Series):
        frame = frame.to_frame()
    elif isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    columns: dict[str, Any] = {}
    for column in frame.iter_columns():
        if zone := getattr(column.dtype, "time_zone", None):
            utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
            columns[column.name] = pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone)
        elif column.dtype == narwhals.Decimal:
            columns[column.name] = column.cast(narwhals.Float64).to_numpy()
        else:
            columns[column.name] = column.to_numpy()
    return pd.DataFrame(columns, copy=False)


def like(table: pd.DataFrame, given: object) -> Any:
    """A pandas table in Arrow or Polars, if the frame that the user gave was not of pandas."""
    if isinstance(given, pd.DataFrame | pd.Series) or not is_frame(given):
        return table
    import narwhals

    frame = narwhals.from_native(cast(Any, given), allow_series=True)
    library = "pyarrow" if frame.implementation.is_pyarrow() else "polars"
    return in_library(table, library)


def in_library(table: pd.DataFrame, library: Any) -> Any:
    """A pandas table as a frame of "polars" or "pyarrow". NaN becomes null, and zones are kept."""
    import narwhals

    columns = {}
    values: Any
    for name, cells in table.items():
        zone = getattr(cells.dtype, "tz", None)
        if cells.dtype.kind == "M":
            values = cells.to_numpy("M8[us]")
        elif cells.dtype.kind in "fiub":
            values = cells.to_numpy()
        else:
            values = cells.astype(object).where(cells.notna(), None).tolist()
        column = narwhals.new_series(str(name), values, backend=library)
        if zone:
            column = column.dt.replace_time_zone("UTC").dt.convert_time_zone(_listed_zone(zone))
        columns[str(name)] = column
        if cells.dtype.kind == "f" and cells.hasnans:
            nulls = narwhals.new_series("", [None] * len(cells), column.dtype, backend=library)
            columns[str(name)] = column.zip_with(~column.is_nan(), nulls)
    return narwhals.from_dict(columns).to_native()


def _listed_zone(zone: tzinfo) -> str:
    """A zone's name in the IANA database, which has fixed offsets only of whole hours."""
    if not (name := zone_name(zone)).startswith(("UTC+", "UTC-")):
        return name
    return f"Etc/GMT{-int(name[3:6]):+}" if name.endswith(":00") else "UTC"


def from_pandas(source: "pd.DataFrame | pd.Series[Any]", name: str | None = None) -> Table:
    """A frame as a table of cells. Its index becomes a column too, unless it only numbers the rows.

    Integers from 10**8 up in an unnamed index are taken for epoch times, and not for row numbers.
    """
    log = Log([name or f"the {type(source).__name__}"], "row")
    index = source.index
    if isinstance(source, pd.Series):
        named: list[tuple[str, Any]] = [(_title(source.name, UNNAMED), source)]
    else:
        limits.check_size(log.name, *source.shape)
        named = _columns(source)
    numbers_rows = index.name is None and index.dtype.kind in "iu"
    if not numbers_rows or abs(next(iter(index), 0)) >= 10**8:
        taken = {title for title, _ in named}
        # The index comes last, so that --column 1 is the first column.
        for level in map(index.get_level_values, range(index.nlevels)):
            title = _title(level.name, "time")
            named.append((f"{title} (index)" if title in taken else title, level))
    columns, zones = [], dict[str, str]()
    for title, cells in named:
        # Stamps may be held by Arrow or as categories, whose types do not show pandas the zone.
        if getattr(cells.dtype, "categories", cells).dtype.kind == "M":
            cells = pd.DatetimeIndex(cells)
            zones |= {title: zone_name(cells.tz)} if cells.tz else {}
        columns.append(_cells(cells))
    titles, units = [title for title, _ in named], dict(source.attrs.get("units", {}))
    done = source.attrs.get(DONE, {})
    return Table(log, titles, columns, np.arange(len(source)), units, zones, done=done)


def _columns(frame: pd.DataFrame) -> list[tuple[str, Any]]:
    """Each column's title and cells."""
    titles = [_title(label, UNNAMED) for label in frame.columns.tolist()]
    # One call for a small frame of numbers: pandas takes 20 µs to hand out each column.
    is_small = len(frame) < 1000 and (matrix := frame.to_numpy()).dtype.kind in "fiu"
    if is_small and not (matrix >= 1e15).any():
        return list(zip(titles, matrix.T, strict=True))
    return [(title, cells) for title, (_, cells) in zip(titles, frame.items(), strict=True)]


def _title(label: Hashable, otherwise: str) -> str:
    """A column's label as text. The levels of a MultiIndex are joined by spaces."""
    if isinstance(label, tuple):
        return " ".join(map(str, label)).strip()
    return otherwise if label is None else str(label)


def _cells(column: Any) -> Column:
    """A pandas column as floats, as stamps in whole seconds, or as text."""
    kind = column.dtype.kind
    # A meter's 18-digit code would lose its last digits as a float, so it is held as text.
    is_code = kind in "iu" and len(column) and np.nanmax(np.asarray(column, float)) >= 1e15
    if kind in "fiub" and not is_code:
        is_plain = isinstance(column.dtype, np.dtype)  # and not one of pandas' nullable types
        return np.asarray(column if is_plain else column.to_numpy(float, na_value=np.nan), float)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = pd.PeriodIndex(column).to_timestamp()
    if isinstance(column, pd.DatetimeIndex):
        return whole_seconds(column)
    if not isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        column = pd.Series(column).astype("string")  # a missing cell stays missing
    codes, labels = pd.factorize(column)
    return as_cells([*labels, ""])[codes]


def whole_seconds(index: pd.DatetimeIndex) -> Column:
    """Stamps to the nearest second, in UTC if they have a zone."""
    ticks, size = ticks_of(index), _PER_SECOND[index.unit]
    seconds = (ticks + size // 2) // size
    seconds[ticks == NO_TIME] = NO_TIME
    return seconds.view("M8[s]")


def read_parquet(file: File) -> pd.DataFrame:
    """A Parquet file as a frame. Its size is checked from its metadata, before it is unpacked."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise missing_extra(f"{file.name} is Parquet, which", "pyarrow", "parquet") from None
    try:
        about = parquet.read_metadata(io.BytesIO(file.data))
        # Text stays in dictionaries: one long cell that every row repeats would fill the memory.
        texts = [one.path for one in about.schema if one.physical_type == "BYTE_ARRAY"]
        opened = parquet.ParquetFile(io.BytesIO(file.data), read_dictionary=texts)
        limits.check_size(file.name, about.num_rows, about.num_columns)
        size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        limits.check_bytes(file.name, size, "unpacks to")
        frame: pd.DataFrame = opened.read().to_pandas()
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as fault:
        reason = " ".join(str(fault).split())[:100]
        raise InputError(f"{file.name} cannot be opened ({reason}). Save it again.") from None
    return frame
