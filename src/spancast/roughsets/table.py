"""A decision table, and the rough-set measures on it (Wang 2016, section 2)."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.errors import InputError
from spancast.roughsets.partitions import PackedRows, in_pure_block

MOST_ATTRIBUTES = 5_000
_MOST_DIRECT_CODES = 256
"""Codes below this fit in a byte, and an array of such numbers needs no encoding."""

Attributes = Iterable[Hashable] | None
"""Names of attributes. None means all of them."""


class DecisionTable:
    """Rows described by attributes, and a decision for each.

    `conditions` is a DataFrame, or an array whose columns are named 0, 1, ... Values are compared
    as they stand, so discretise measurements first. A missing value (NaN, None) is one more value:
    it equals other missing values and nothing else.

    `codes[row, a]` is the place of a value in `values[a]`, and `decision[row]` that of a class in
    `classes`. A missing value has the code after the last.
    """

    def __init__(self, conditions: Any, decision: Any) -> None:
        """Check the table, and encode each attribute's values and the decision as integers."""
        frame = conditions if isinstance(conditions, pd.DataFrame) else np.asarray(conditions)
        _check_shapes(frame.shape, np.shape(decision))
        self.codes, self.values = _encode_table(frame)
        self.decision, self.classes = _encode(pd.Series(decision))
        self.attributes: tuple[Hashable, ...] = tuple(
            getattr(frame, "columns", range(frame.shape[1]))
        )
        self._places = {name: place for place, name in enumerate(self.attributes)}
        if len(self._places) < len(self.attributes):
            raise InputError("conditions: two columns have the same name. Rename one.")
        self.packed = PackedRows(self.codes, [len(values) + 1 for values in self.values])

    def __len__(self) -> int:
        return len(self.decision)

    def subset(self, attributes: Attributes = None) -> BoolArray:
        """A flag for each attribute of the table: whether it is among those named."""
        flags = np.full(len(self.attributes), attributes is None)
        if attributes is None:
            return flags
        for name in [attributes] if isinstance(attributes, str) else attributes:
            if name not in self._places:
                raise InputError(f"The table has no attribute {name!r}. See its `attributes`.")
            flags[self._places[name]] = True
        return flags

    def names(self, subset: BoolArray) -> tuple[Hashable, ...]:
        """The flagged attributes, in the table's order."""
        return tuple(self.attributes[place] for place in subset.nonzero()[0].tolist())

    def partition(self, attributes: Attributes = None) -> IntArray:
        """Each row's block, numbered from 0. Rows of a block agree on every attribute named."""
        leaders = self.packed.leaders(self.subset(attributes))
        return np.asarray(np.cumsum(leaders == np.arange(len(self)))[leaders] - 1)

    def lower_approximation(
        self, concept: Any, attributes: Attributes = None, precision: float = 1.0
    ) -> BoolArray:
        """Rows whose block lies inside `concept`, a flag for each row.

        With a `precision` below 1, that share of the block suffices.
        """
        return self._share_inside(concept, attributes) >= _checked(precision)

    def upper_approximation(
        self, concept: Any, attributes: Attributes = None, precision: float = 1.0
    ) -> BoolArray:
        """Rows whose block meets `concept`: all but the lower approximation of its complement."""
        return ~self.lower_approximation(~np.asarray(concept, bool), attributes, precision)

    def majority(self, attributes: Attributes = None) -> tuple[IntArray, FloatArray]:
        """For each row, the code of its block's commonest class, and that class's share."""
        block = self.partition(attributes)
        classes = len(self.classes) + 1
        pairs, counts = np.unique(block * classes + self.decision, return_counts=True)
        order = np.lexsort((-counts, pairs // classes))
        top = order[np.flatnonzero(np.diff(pairs[order] // classes, prepend=-1))]
        return (pairs[top] % classes)[block], (counts[top] / np.bincount(block))[block]

    def positive_region(self, attributes: Attributes = None, precision: float = 1.0) -> BoolArray:
        """Rows in the lower approximation of some class: those that the attributes decide."""
        if _checked(precision) < 1:
            return self.majority(attributes)[1] >= precision
        return in_pure_block(self.packed.leaders(self.subset(attributes)), self.decision)

    def dependency(self, attributes: Attributes = None, precision: float = 1.0) -> float:
        """Gamma: the share of rows in the positive region (Wang 2016, eq. 3)."""
        return float(self.positive_region(attributes, precision).mean())

    def significance(
        self, attribute: Hashable, attributes: Attributes = None, precision: float = 1.0
    ) -> float:
        """The dependency that `attributes` lose without `attribute` (Wang 2016, eq. 4)."""
        subset = self.subset(attributes)
        rest = self.names(subset & ~self.subset([attribute]))
        return self.dependency(self.names(subset), precision) - self.dependency(rest, precision)

    @cached_property
    def merged_decision(self) -> IntArray:
        """The decision, with the rows outside the positive region in one class of their own.

        The attributes that decide it are those that keep the positive region, so an inconsistent
        table is searched as a consistent one.
        """
        return np.where(self.positive_region(), self.decision, -1)

    def _share_inside(self, concept: Any, attributes: Attributes) -> FloatArray:
        """For each row, the share of its block's rows that are in the concept."""
        if np.shape(concept) != (len(self),):
            raise InputError(f"concept: give True or False for each of the {len(self)} rows.")
        block = self.partition(attributes)
        return (np.bincount(block, np.asarray(concept, bool)) / np.bincount(block))[block]


def _checked(precision: float) -> float:
    """The precision of the variable-precision model (Ziarko 1993), if it is a valid one."""
    if not 0.5 < precision <= 1:
        raise InputError(f"precision {precision}: give a share above 0.5, up to 1.")
    return precision


def _check_shapes(conditions: tuple[int, ...], decision: tuple[int, ...]) -> None:
    """Refuse a table that is empty, too wide, or lacks one decision for each row."""
    if len(conditions) != 2 or decision != conditions[:1] or not conditions[0]:
        raise InputError(
            f"conditions {conditions}, decision {decision}: give a table of one row or more,"
            " and one decision for each row."
        )
    if conditions[1] > MOST_ATTRIBUTES:
        raise InputError(
            f"The table has {conditions[1]:,} attributes, and the limit is {MOST_ATTRIBUTES:,}."
            " Leave some out."
        )


def _encode_table(frame: pd.DataFrame | np.ndarray[Any, Any]) -> tuple[IntArray, list[pd.Index]]:
    """Each cell's code, with shape (rows, attributes), and each attribute's values by code."""
    small_whole_numbers = (
        isinstance(frame, np.ndarray)
        and frame.dtype.kind in "iu"
        and 0 <= np.bitwise_or.reduce(frame, axis=None) < _MOST_DIRECT_CODES
    )
    if small_whole_numbers:
        codes = np.array(frame, np.uint8, order="C")
        return codes, [pd.RangeIndex(top + 1) for top in codes.max(axis=0).tolist()]
    by_attribute = np.empty(frame.shape[::-1], np.int32)
    values = []
    for place, (_, column) in enumerate(pd.DataFrame(frame, copy=False).items()):
        by_attribute[place], distinct = _encode(column)
        values.append(distinct)
    few = all(len(distinct) < _MOST_DIRECT_CODES for distinct in values)
    return np.ascontiguousarray(by_attribute.T, np.uint8 if few else np.int32), values


def _encode(column: "pd.Series[Any]") -> tuple[IntArray, pd.Index]:
    """A column's codes and its distinct values, sorted if they have an order.

    Missing comes last.
    """
    codes, values = column.factorize(sort=has_order(column.dtype))
    return np.where(codes < 0, len(values), codes), pd.Index(values)


def has_order(dtype: Any) -> bool:
    """Whether values of this type are numbers or ordered categories."""
    return bool(dtype.kind in "iuf" or getattr(dtype, "ordered", False))
