"""One table that holds many sites is parsed once in each process, not once for each site."""

import copy
from dataclasses import replace
from functools import lru_cache

import numpy as np

from spancast.arrays import IntArray
from spancast.fleet.listing import ListedSite
from spancast.forecasting.forecaster import Forecaster
from spancast.options import ReadOptions
from spancast.readings.table.opening import tables_of
from spancast.readings.table.raw import Table, wanted_values

_NO_ROWS = np.zeros(0, np.int64)


def source_of(site: ListedSite, model: Forecaster) -> list[str] | list[Table]:
    """The site's files, or its rows of them. The reader still applies `where`, and explains it."""
    options = model.read_options
    if not options.where:
        return site.files
    key, wanted = next(iter(wanted_values(options.where).items()))
    parsing = ReadOptions(column=options.column, sheet=options.sheet, encoding=options.encoding)
    indexed = _indexed(site.run, tuple(site.files), parsing, key)
    tables = [table for table, _ in indexed]
    if all(any(one in rows for _, rows in indexed) for one in wanted):
        tables = [table.take(_among(rows, wanted)) if rows else table for table, rows in indexed]
    return [replace(table, log=copy.deepcopy(table.log)) for table in tables]


def _among(rows: dict[str, IntArray], labels: list[str]) -> IntArray:
    return np.unique(np.concatenate([rows.get(label, _NO_ROWS) for label in labels]))


@lru_cache(maxsize=2)
def _indexed(
    run: str, files: tuple[str, ...], parsing: ReadOptions, key: str
) -> list[tuple[Table, dict[str, IntArray]]]:
    return [(table, _rows_by_label(table, key)) for table in tables_of(list(files), parsing)]


def _rows_by_label(table: Table, key: str) -> dict[str, IntArray]:
    if (column := table.find(key)) is None:
        return {}
    codes, labels = table.labels(column)
    # Cells that differ only in their padding have one label.
    distinct, merged = np.unique(labels, return_inverse=True)
    codes = merged[codes]
    ends = np.cumsum(np.bincount(codes, minlength=len(distinct)))
    rows = np.split(np.argsort(codes, kind="stable"), ends[:-1])
    return dict(zip(distinct.tolist(), rows, strict=True))
