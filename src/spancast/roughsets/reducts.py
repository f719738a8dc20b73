"""Reducts: sets of attributes that decide as many rows as all of them do, with none to spare."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from spancast.arrays import BoolArray, FloatArray
from spancast.errors import InputError
from spancast.roughsets.discernibility import MatrixSample
from spancast.roughsets.genetic import ELITE, POPULATION, evolve
from spancast.roughsets.hitting import hitting_sets, to_bits, to_flags
from spancast.roughsets.partitions import in_pure_block
from spancast.roughsets.table import DecisionTable

MOST_REDUCTS = 200_000
_STEPS_FOR_SHORTEST = 2_000_000_000
"""The exact search's budget in steps, each about one operation on a 64-bit word: some seconds."""
_STEPS_FOR_ALL = 3_000_000_000
_STEPS_A_ROW = 10
"""What checking a candidate against the table costs in such steps: for each row, and once."""
_STEPS_A_CHECK = 20_000
_FIRST_BATCH = 512
_FITNESS_ROWS = 500
"""The genetic fitness is estimated on so many rows, and so many entries of the matrix."""
_FITNESS_ENTRIES = 2000
_DEPENDENCY_WEIGHT = 0.5


@dataclass(frozen=True)
class Reduct:
    """A true reduct, the table's core, and whether it is proven that no reduct is shorter."""

    attributes: tuple[Hashable, ...]
    core: tuple[Hashable, ...]
    proven_shortest: bool


def genetic_reduct(table: DecisionTable, seed: int = 0) -> Reduct:
    """The shortest reduct that the genetic search finds (Wang 2016), with repair."""
    rng = np.random.default_rng(seed)
    matrix = MatrixSample(table, rng)
    best = _shortest_repair(matrix, _elite(matrix, rng))
    return _named(matrix, best, proven=False)


def shortest_reduct(table: DecisionTable, seed: int = 0) -> Reduct:
    """A shortest reduct: an exact search rules out, or finds, any shorter than the genetic one.

    The problem is NP-hard, so the exact search gives up after a fixed count of steps (seconds).
    The result is then a true reduct that is not `proven_shortest`.
    """
    rng = np.random.default_rng(seed)
    matrix = MatrixSample(table, rng)
    elite = _elite(matrix, rng)
    best = _repair(matrix, elite[0])
    search = _ExactSearch(matrix, _STEPS_FOR_SHORTEST)
    for size in range(matrix.core.sum(), best.sum()):
        if found := search.reducts(size, 1):
            return _named(matrix, found[0], proven=True)
        if search.steps < 0:
            best = _shortest_repair(matrix, np.vstack([best, elite[1:]]))
            return _named(matrix, best, proven=best.sum() == size)
    return _named(matrix, best, proven=True)


def all_reducts(table: DecisionTable) -> list[tuple[Hashable, ...]]:
    """Every reduct, the shortest first. Refuses past `MOST_REDUCTS`, or a fixed count of steps."""
    matrix = MatrixSample(table, np.random.default_rng(0))
    matrix.tidy(5000)
    search = _ExactSearch(matrix, _STEPS_FOR_ALL)
    found = search.reducts(len(table.attributes), MOST_REDUCTS + 1)
    advice = "Ask for one reduct, or leave out some attributes."
    if len(found) > MOST_REDUCTS:
        raise InputError(f"The table has more than the limit of {MOST_REDUCTS:,} reducts. {advice}")
    if search.steps < 0:
        raise InputError(f"Listing every reduct of this table would take too long. {advice}")
    found.sort(key=lambda subset: (np.count_nonzero(subset), (~subset).tobytes()))
    return [table.names(subset) for subset in found]


def _named(matrix: MatrixSample, subset: BoolArray, proven: bool) -> Reduct:
    """A set of attribute flags as a `Reduct`, under the table's names."""
    names = matrix.table.names
    # Attributes beyond the core mean that the core is no reduct, so one more is the least.
    proven = bool(proven or subset.sum() <= matrix.core.sum() + 1)
    return Reduct(names(subset), names(matrix.core), proven)


def _elite(matrix: MatrixSample, rng: np.random.Generator) -> BoolArray:
    """The best sets of attributes from the genetic search of Wang (2016). They need not be reducts.

    Fitness rewards few attributes, meeting many entries of the discernibility matrix, and keeping
    the dependency. If the core is already a reduct, it alone is returned.
    """
    table, count = matrix.table, len(matrix.core)
    if not len(matrix.unmet(matrix.core)) and matrix.confirms(matrix.core):
        return matrix.core[None]
    entries = matrix.sample[:_FITNESS_ENTRIES]

    def dependency(subset: BoolArray) -> int:
        leaders = table.packed.leaders(subset, _FITNESS_ROWS)
        return int(np.count_nonzero(in_pure_block(leaders, table.decision[:_FITNESS_ROWS])))

    whole = max(dependency(table.subset()), 1)

    def fitness(subsets: BoolArray) -> FloatArray:
        few = 1 - subsets.mean(axis=1)
        met = (to_bits(subsets)[:, None] & entries).any(axis=2).sum(axis=1) / max(len(entries), 1)
        closeness = np.array([dependency(subset) for subset in subsets]) / whole
        return np.asarray(few + met + _DEPENDENCY_WEIGHT * closeness)

    density = np.linspace(0, min(count, 24) / count, POPULATION)[:, None]
    return evolve(fitness, rng.random((POPULATION, count)) < density, matrix.core, rng)[:ELITE]


def _shortest_repair(matrix: MatrixSample, subsets: BoolArray) -> BoolArray:
    """The smallest of the reducts that these sets of attributes are repaired to."""
    return min((_repair(matrix, subset) for subset in subsets), key=np.count_nonzero)


def _repair(matrix: MatrixSample, subset: BoolArray) -> BoolArray:
    """Make a true reduct of any set of attributes.

    The attribute in most of the unmet entries is added until every entry is met. Then each
    attribute that is not needed is dropped.
    """
    subset = subset.copy()
    order = np.flatnonzero(subset & ~matrix.core).tolist()
    while len(unmet := matrix.unmet(subset)) or not matrix.confirms(subset):
        if len(unmet):
            order.append(int(to_flags(unmet[:4096], len(subset)).sum(axis=0).argmax()))
            subset[order[-1]] = True
    for attribute in order:
        subset[attribute] = False
        subset[attribute] = len(matrix.unmet(subset)) > 0 or not matrix.confirms(subset)
    return subset


class _ExactSearch:
    """Minimal sets that meet the entries seen, each checked against the table.

    One that passes is a reduct, and when all pass there is no other. `steps` bounds the work by a
    count and not by the clock, so that every machine gives the same answer.
    """

    def __init__(self, matrix: MatrixSample, steps: int) -> None:
        self._matrix = matrix
        self.steps = steps

    def reducts(self, size: int, wanted: int) -> list[BoolArray]:
        """Find up to `wanted` reducts of at most `size` attributes, while steps are left.

        Minimal hitting sets of the sampled matrix are checked against the table. One that fails
        adds entries to the sample, and the search runs again.
        """
        matrix = self._matrix
        passed: dict[bytes, BoolArray] = {}
        batch = _FIRST_BATCH
        while self.steps >= 0:
            found, self.steps = hitting_sets(matrix.entries, size, batch, self.steps)
            failures = 0
            for bits in found:
                if bits.tobytes() in passed:
                    continue
                if self._passes(subset := to_flags(bits, len(matrix.core))):
                    passed[bits.tobytes()] = subset
                else:
                    failures += 1
                if len(passed) == wanted or self.steps < 0:
                    return list(passed.values())
                if failures == _FIRST_BATCH:
                    break
            if failures:
                matrix.tidy(64)
            elif len(found) < batch:
                break
            else:
                batch = min(32 * batch, wanted)
        return list(passed.values())

    def _passes(self, subset: BoolArray) -> bool:
        """Whether a candidate holds on the whole table. The check is charged to `steps`."""
        before = self._matrix.rows_checked
        passes = self._matrix.confirms(subset)
        if rows := self._matrix.rows_checked - before:
            self.steps -= _STEPS_A_CHECK + _STEPS_A_ROW * rows
        return passes
