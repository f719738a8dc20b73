"""Names for array types and for lengths of time in seconds, and a grouping that NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def places_of(labels: IntArray) -> dict[int, IntArray]:
    """Where each label stands, in rising order of the labels."""
    order = np.argsort(labels, kind="stable")
    distinct, firsts = np.unique(labels[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False))


Columns = dict[str, NDArray[Any]]
"""A table as columns of equal length. With no columns it has no rows."""


def select(rows: Columns, chosen: BoolArray) -> Columns:
    places = np.flatnonzero(chosen)  # NumPy is slow to mask the rows of a matrix
    return {name: column.take(places, axis=0) for name, column in rows.items()}


def join(tables: list[Columns]) -> Columns:
    """End to end. A column of floats that only some tables have is NaN in the others."""
    tables = [table for table in tables if table]
    samples = {name: column for table in tables for name, column in table.items()}

    def part(table: Columns, name: str) -> NDArray[Any]:
        if name in table:
            return table[name]
        length, like = len(next(iter(table.values()))), samples[name]
        return np.full((length, *like.shape[1:]), np.nan, like.dtype)

    return {name: np.concatenate([part(table, name) for table in tables]) for name in samples}
