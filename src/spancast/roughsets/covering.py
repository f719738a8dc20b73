"""Decision rules that cover a table, each as general as it can be without a new mistake."""

from functools import lru_cache, reduce
from operator import and_

import numpy as np

from spancast.arrays import BoolArray
from spancast.roughsets.rules import Condition, Rule
from spancast.roughsets.table import Attributes, DecisionTable, has_order

MOST_RULES = 5_000
_CACHED_BYTES = 200_000_000


def decision_rules(table: DecisionTable, attributes: Attributes = None) -> list[Rule]:
    """Shortened rules on `attributes`, usually a reduct, by falling support.

    A rule starts from one block of rows and takes its commonest class. It drops conditions, and
    widens those on numbers or ordered categories to runs of values, while every block that it
    matches has that commonest class. A rule from the positive region stays inside it, with
    certainty 1. So no two rules disagree on a row of the table, and each row meets one, unless that
    takes more than `MOST_RULES`: then the largest certain blocks come first. Conditions and
    outcomes are the table's codes.
    """
    places = np.flatnonzero(table.subset(attributes)).tolist()
    names = [table.attributes[place] for place in places]
    block = table.partition(names)
    majority, share = table.majority(names)
    sets = _RowSets(table)
    uncertain = _as_bits(share < 1)
    outvoted = lru_cache(sets.cached)(lambda outcome: _as_bits(majority != outcome))
    agreeing = lru_cache(sets.cached)(lambda outcome: _as_bits(table.decision == outcome))
    _, leaders, sizes = np.unique(block, return_index=True, return_counts=True)
    waiting = leaders[np.lexsort((-sizes, share[leaders] < 1))]
    rules: list[Rule] = []
    while len(waiting) and len(rules) < MOST_RULES:
        row, outcome = waiting[0], int(majority[waiting[0]])
        barred = outvoted(outcome) | (uncertain if share[row] == 1 else 0)
        exact = [(place, code, code) for place in places for code in [int(table.codes[row, place])]]
        conditions = sets.widened(sets.shortened(exact, barred), barred)
        met = sets.meeting(conditions)
        certainty = (met & agreeing(outcome)).bit_count() / met.bit_count()
        rules.append(Rule(tuple(sorted(conditions)), outcome, met.bit_count(), certainty))
        waiting = waiting[~_as_flags(met, len(table))[waiting]]
    return _without_spares(rules, sets)


def _without_spares(rules: list[Rule], sets: "_RowSets") -> list[Rule]:
    """Drop each rule whose rows all meet rules that are as certain and have more support."""
    kept = []
    covered = 0
    for rule in sorted(rules, key=lambda rule: (rule.certainty < 1, -rule.support)):
        if (more := covered | sets.meeting(list(rule.conditions))) != covered:
            kept.append(rule)
            covered = more
    return sorted(kept, key=lambda rule: -rule.support)


class _RowSets:
    """Sets of a table's rows as Python integers, a bit for each row."""

    def __init__(self, table: DecisionTable) -> None:
        self._table = table
        self._every = (1 << len(table)) - 1
        self.cached = _CACHED_BYTES // (len(table) // 2 + 1000)
        self._rows = lru_cache(self.cached)(self._find_rows)

    def meeting(self, conditions: list[Condition], among: int | None = None) -> int:
        """The rows that meet every condition, out of all rows or those in `among`."""
        return reduce(and_, map(self._rows, conditions), self._every if among is None else among)

    def shortened(self, conditions: list[Condition], barred: int) -> list[Condition]:
        """Drop conditions, the narrowest first, as long as no `barred` row meets the rest.

        `barred` has a bit for each row that the rule must not match.
        """
        conditions = sorted(conditions, key=lambda condition: self._rows(condition).bit_count())
        later = [barred]
        for condition in reversed(conditions[1:]):
            later.append(later[-1] & self._rows(condition))
        kept, met = [], self._every
        for condition, intruders in zip(conditions, reversed(later), strict=False):
            if met & intruders:
                kept.append(condition)
                met &= self._rows(condition)
        return kept

    def widened(self, conditions: list[Condition], barred: int) -> list[Condition]:
        """Widen each condition on ordered values, as long as it matches no `barred` row.

        `barred` has a bit for each row that the rule must not match.
        """
        conditions = list(conditions)
        for place, (attribute, first, last) in enumerate(conditions):
            values = self._table.values[attribute]
            if has_order(values.dtype) and len(values) > 2 and last < len(values):
                near = self.meeting(conditions[:place] + conditions[place + 1 :], barred)
                while first > 0 and not near & self._rows((attribute, first - 1, first - 1)):
                    first -= 1
                while last + 1 < len(values) and not near & self._rows(
                    (attribute, last + 1, last + 1)
                ):
                    last += 1
                conditions[place] = attribute, first, last
        return conditions

    def _find_rows(self, condition: Condition) -> int:
        return _as_bits(Rule((condition,), 0, 0, 0).matches(self._table.codes))


def _as_bits(flags: BoolArray) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _as_flags(bits: int, rows: int) -> BoolArray:
    octets = np.frombuffer(bits.to_bytes(rows // 8 + 1, "little"), np.uint8)
    return np.unpackbits(octets, count=rows, bitorder="little").view(bool)
