"""The discernibility matrix relative to the decision, and the core.

An entry is the set of attributes on which two rows differ, for rows that a reduct must tell apart.
The matrix is quadratic in rows, so a search holds a sample of it, checks its answers against the
table itself, and adds the entries that a wrong answer missed.
"""

from collections.abc import Hashable

import numpy as np

from spancast.arrays import BoolArray, IntArray
from spancast.errors import InputError
from spancast.roughsets.hitting import to_bits, to_flags, without_supersets
from spancast.roughsets.table import DecisionTable

MOST_MATRIX_ROWS = 2_000
_MOST_PAIRS_IN_FULL = 200_000
"""A matrix with up to this many pairs of rows is held whole. Of a larger one, a sample is."""
_PAIRS_SAMPLED = 30_000
_CELLS_AT_ONCE = 2_000_000
_FIRST_ROWS = 1024
_ENTRIES_FROM_A_CHECK = 64


def discernibility_matrix(table: DecisionTable) -> dict[tuple[int, int], frozenset[Hashable]]:
    """The entry of each pair of rows (earlier, later) that a reduct must tell apart (eq. 1).

    Those are the pairs with different decisions in the positive region, and those with one row
    inside that region and one outside.
    """
    if len(table) > MOST_MATRIX_ROWS:
        raise InputError(
            f"The table has {len(table):,} rows, and the matrix is listed for up to"
            f" {MOST_MATRIX_ROWS:,}. The core and the reducts do not need it."
        )
    pairs = _to_tell_apart(table, np.array(np.triu_indices(len(table), 1)))
    distinct, which = np.unique(_entries(table, pairs), axis=0, return_inverse=True)
    sets = [frozenset(table.names(flags)) for flags in to_flags(distinct, len(table.attributes))]
    return {(i, j): sets[k] for i, j, k in zip(*pairs.tolist(), which.tolist(), strict=True)}


def core(table: DecisionTable) -> tuple[Hashable, ...]:
    """The attributes in every reduct: those that stand alone in an entry of the matrix."""
    return table.names(MatrixSample(table, np.random.default_rng(0)).core)


class MatrixSample:
    """The entries of a table's discernibility matrix that a search has seen so far.

    An entry is a row of bits, one for each attribute. `sample` is an even draw from the matrix, or
    all of a small one. `core` flags the attributes that every reduct has.
    """

    def __init__(self, table: DecisionTable, rng: np.random.Generator) -> None:
        """Draw the pairs of rows, or take all those of a small table, and find the core."""
        self.table = table
        self.rows_checked = 0
        self._whole = len(table) * (len(table) - 1) // 2 <= _MOST_PAIRS_IN_FULL
        if self._whole:
            pairs = rng.permutation(np.array(np.triu_indices(len(table), 1)), axis=1)
        else:
            pairs = rng.integers(len(table), size=(2, _PAIRS_SAMPLED))
        self.sample = _entries(table, _to_tell_apart(table, pairs))
        self._parts = [self.sample]
        self.core = np.zeros(len(table.attributes), bool)
        self._mark_core(np.arange(len(self.core)))
        self.tidy(64)

    @property
    def entries(self) -> IntArray:
        """The sample, and the entries that checks against the table have added."""
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts)]
        return self._parts[0]

    def tidy(self, effort: int) -> None:
        """Drop each entry that contains one of the `effort` shortest, by the law of absorption.

        A set of attributes that meets the shorter entry meets the longer one too.
        """
        self._parts = [without_supersets(self.entries, effort)]

    def unmet(self, subset: BoolArray) -> IntArray:
        """The entries seen that hold no attribute of `subset`."""
        return self.entries[~(self.entries & to_bits(subset)).any(axis=1)]

    def confirms(self, subset: BoolArray) -> bool:
        """Whether a set of attributes that meets the sampled entries also decides the whole table.

        If it does not, some of the entries that it missed are added to the sample.
        """
        return self._whole or self._keeps_positive_region(subset)

    def _keeps_positive_region(self, subset: BoolArray) -> bool:
        """Whether no two rows that agree on the subset differ in their decision.

        If some do, their entries of the discernibility matrix are added to those seen.
        """
        decision = self.table.merged_decision
        rows = _FIRST_ROWS
        # Most wrong answers fail on the first few rows.
        while True:
            leaders = self.table.packed.leaders(subset, rows)
            self.rows_checked += len(leaders)
            clashes = np.flatnonzero(decision[leaders] != decision[:rows])
            if len(clashes):
                clashes = clashes[:: len(clashes) // _ENTRIES_FROM_A_CHECK + 1]
                self._parts.append(_entries(self.table, np.array([clashes, leaders[clashes]])))
                return False
            if rows >= len(decision):
                return True
            rows *= 16

    def _mark_core(self, group: IntArray) -> None:
        """Flag the core attributes among `group`: those that the table cannot be decided without.

        A group that can be spared whole has none. Any other is halved, down to single attributes.
        """
        rest = np.ones(len(self.core), bool)
        rest[group] = False
        if self._keeps_positive_region(rest):
            return
        if len(group) == 1:
            self.core[group] = True
        else:
            self._mark_core(group[::2])
            self._mark_core(group[1::2])


def _to_tell_apart(table: DecisionTable, pairs: IntArray) -> IntArray:
    """Those of the pairs of rows, shape (2, pairs), whose decisions differ."""
    return pairs[:, table.merged_decision[pairs[0]] != table.merged_decision[pairs[1]]]


def _entries(table: DecisionTable, pairs: IntArray) -> IntArray:
    """For each pair of rows, the bits of the attributes on which they differ."""
    batch = _CELLS_AT_ONCE // (len(table.attributes) + 1)
    starts = range(0, pairs.shape[1] + 1, batch)
    rows = (table.codes.take(pairs[:, start : start + batch], axis=0) for start in starts)
    return np.concatenate([to_bits(one != other) for one, other in rows])
