"""What every package shares: array types, lengths of time in seconds, and tables as plain
columns."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """The items that share each key, in the order in which they came."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def batches_of(items: Sequence[_Item], size: int) -> list[Sequence[_Item]]:
    """The items in order, in batches of up to `size`, which is taken to be at least one."""
    return [items[first : first + max(size, 1)] for first in range(0, len(items), max(size, 1))]


def places_of(labels: IntArray) -> dict[int, IntArray]:
    """The positions at which each label occurs, in rising order of the labels."""
    order = np.argsort(labels, kind="stable")
    distinct, firsts = np.unique(labels[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False))


Columns = dict[str, NDArray[Any]]
"""A table as arrays of equal length, by name. It costs far less than a DataFrame in an hourly
update. With no columns it has no rows.
"""


def select(rows: Columns, chosen: BoolArray) -> Columns:
    """The rows of a table that a mask chooses."""
    places = np.flatnonzero(chosen)  # NumPy is slow to mask the rows of a matrix
    return {name: column.take(places, axis=0) for name, column in rows.items()}


def join(tables: list[Columns]) -> Columns:
    """Tables end to end. A column of floats that only some of them have is NaN in the others."""
    tables = [table for table in tables if table]
    samples = {name: column for table in tables for name, column in table.items()}

    def part(table: Columns, name: str) -> NDArray[Any]:
        if name in table:
            return table[name]
        length, like = len(next(iter(table.values()))), samples[name]
        return np.full((length, *like.shape[1:]), np.nan, like.dtype)

    return {name: np.concatenate([part(table, name) for table in tables]) for name in samples}


def known_mean(values: FloatArray, axis: int = 0) -> FloatArray:
    """The mean along an axis of the values that are not NaN. It is NaN where all are.

    Unlike `np.nanmean` it gives no warning, and it adds in order, so that its bits do not depend on
    how many cases are in the batch.
    """
    known = ~np.isnan(values)
    totals, counts = sum(np.moveaxis(np.where(known, values, 0), axis, 0)), known.sum(axis)
    return np.asarray(totals / np.where(counts, counts, np.nan))
