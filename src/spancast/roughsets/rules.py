"""IF-THEN rules, and the search for short ones that explain a model's residual.

This is plain NumPy, so that predicting with rules needs no Numba.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray

Condition = tuple[int, int, int]
"""(attribute, first term, last term): met where the attribute's code lies from first to last."""

_LONGEST = 3
_WORTH_OF_A_LONGER_RULE = 0.95
"""Each further condition scales a rule's gain by this, so that the shorter wins a near tie."""
_SHRINKAGE = 0.1
"""A ridge penalty, as a share of a rule's support, against rules that nearly repeat others."""


@dataclass(frozen=True)
class Rule:
    """IF every condition is met THEN the outcome.

    `support` counts the rows that meet the conditions. In a decision rule the outcome is a class's
    code, and `certainty` the share of those rows in that class. In a rule for a residual the
    outcome is their mean residual, and `certainty` the share whose residual has that sign.
    """

    conditions: tuple[Condition, ...]
    outcome: float
    support: int
    certainty: float

    def matches(self, codes: IntArray) -> BoolArray:
        """Which rows of `codes` (rows, attributes) meet every condition."""
        return _matches(self.conditions, codes)


def residual_rules(
    codes: IntArray,
    attributes: Sequence[int],
    residual: FloatArray,
    count: int,
    least_share: float = 0.03,
) -> list[Rule]:
    """Up to `count` short rules on a reduct's `attributes` that explain a finite residual.

    Terms are ordered. A rule has one to three conditions, each a run of neighbouring terms, and
    matches at least `least_share` of the rows. Each is the one that explains most of what a
    constant and the rules before it leave, and its outcome and certainty are of that remainder.
    """
    if not len(attributes):
        return []
    reduct = codes[:, list(attributes)]
    shape = tuple(reduct.max(axis=0) + 1)
    cell = np.ravel_multi_index(tuple(reduct.T), shape)
    cells = np.indices(shape).reshape(len(shape), -1).T
    counts = np.bincount(cell, minlength=len(cells)).astype(np.float64)
    sums = np.bincount(cell, residual, len(cells))
    candidates = _Candidates(shape)
    support = candidates.totals(counts)
    allowed = (support >= max(least_share * len(cell), 1)) & (support < len(cell))
    worth = allowed * _WORTH_OF_A_LONGER_RULE**candidates.lengths
    # Orthogonal least squares: a rule is worth only the part that earlier units do not span.
    unspanned = support * (1 + _SHRINKAGE)
    basis = np.zeros((0, len(cells)))
    met = np.ones(len(cells), bool)
    rules: list[Rule] = []
    while len(rules) < count and allowed.any():
        direction = met - (basis @ (met * counts)) @ basis
        direction /= np.sqrt(direction**2 @ counts)
        basis = np.vstack([basis, direction])
        unspanned -= candidates.totals(direction * counts) ** 2
        fitted = (basis @ sums) @ basis
        gains = candidates.totals(sums - fitted * counts) ** 2 * worth / np.maximum(unspanned, 1e-9)
        if gains.max() <= 1e-9 * (residual @ residual):
            break
        conditions = candidates.conditions(int(gains.argmax()))
        met = _matches(conditions, cells)
        left = (residual - fitted[cell])[met[cell]]
        named = tuple((int(attributes[place]), first, last) for place, first, last in conditions)
        outcome = float(left.mean())
        rules.append(Rule(named, outcome, len(left), float(np.mean(left * outcome > 0))))
    return rules


def _matches(conditions: Sequence[Condition], codes: IntArray) -> BoolArray:
    """Which rows of `codes` meet every condition."""
    met = np.ones(len(codes), bool)
    for attribute, first, last in conditions:
        met &= (codes[:, attribute] >= first) & (codes[:, attribute] <= last)
    return met


class _Candidates:
    """Every rule of up to three conditions on a grid of terms, numbered with the shorter first."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        """List the candidate rules, for attributes with the numbers of ranges in `shape`."""
        self._shape = shape
        self._runs = [list(_runs(terms)) for terms in shape]
        self._covers = [
            np.array([[first <= term <= last for first, last in runs] for term in range(terms)])
            for terms, runs in zip(shape, self._runs, strict=True)
        ]
        axes = [axis for axis, terms in enumerate(shape) if terms > 1]
        self._groups = [g for size in range(1, _LONGEST + 1) for g in combinations(axes, size)]
        sizes = [int(np.prod(self._grid(group))) for group in self._groups]
        self._starts = np.cumsum([0, *sizes])
        self.lengths = np.repeat([len(group) for group in self._groups], sizes)

    def totals(self, by_cell: FloatArray) -> FloatArray:
        """For each candidate rule, the sum of `by_cell` over the cells that it matches."""
        totals = np.empty(self._starts[-1])
        for group, start in zip(self._groups, self._starts, strict=False):
            others = tuple(axis for axis in range(len(self._shape)) if axis not in group)
            part = by_cell.reshape(self._shape).sum(axis=others)
            for axis in group:
                part = part.reshape(self._shape[axis], -1).T @ self._covers[axis]
            totals[start : start + part.size] = part.ravel()
        return totals

    def conditions(self, candidate: int) -> tuple[Condition, ...]:
        """The conditions of the candidate with this number."""
        place = int(np.searchsorted(self._starts, candidate, side="right")) - 1
        group = self._groups[place]
        runs = np.unravel_index(candidate - self._starts[place], self._grid(group))
        chosen = zip(group, map(int, runs), strict=True)
        return tuple((axis, *self._runs[axis][run]) for axis, run in chosen)

    def _grid(self, group: tuple[int, ...]) -> list[int]:
        return [len(self._runs[axis]) for axis in group]


def _runs(terms: int) -> Iterator[tuple[int, int]]:
    """Every run of neighbouring terms but the whole."""
    for length in range(1, terms):
        for first in range(terms - length + 1):
            yield first, first + length - 1
