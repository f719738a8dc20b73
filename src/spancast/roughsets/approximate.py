"""Approximate reducts, for noisy tables whose rows are in time order.

An exact reduct memorises noise: enough irrelevant attributes tell every row apart. Here the classes
are counted on the first two thirds of the rows, and a set of attributes is judged on the rest.
"""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.compiled import fast_kernel
from spancast.roughsets.discretise import cut_points, to_terms
from spancast.roughsets.genetic import POPULATION, evolve
from spancast.roughsets.rules import Rule, residual_rules

MOST_CELLS = 20_000
"""The most combinations of terms that a reduct's attributes may have."""
_CLASSES = 5
_PRIOR_ROWS = 100.0
"""A cell's class frequencies are shrunk to the overall ones, as if by so many rows."""
_STRETCHES = 32
"""The later rows are cut into so many parts, to estimate the standard error of a gain."""
_RIDGE = 5.0


@dataclass(frozen=True)
class ApproximateReduct:
    """Attributes (column numbers, rising), and the dependency of the decision on them.

    The dependency is the ranked-probability skill, on the later rows, of the class frequencies
    that the earlier rows show in each cell: 0 is no better than overall frequencies, 1 is exact.
    """

    attributes: tuple[int, ...]
    dependency: float


def approximate_reduct(
    codes: IntArray,
    decision: IntArray,
    costs: FloatArray,
    rng: np.random.Generator,
    *,
    most_attributes: int = 5,
    standard_errors: float | FloatArray = 2.0,
) -> ApproximateReduct:
    """The attributes with the highest dependency less their costs; none, if none pays.

    `codes` is (rows, attributes) of terms from 0, as `discretise` gives, and `decision` holds
    ordered classes from 0. `costs[a]` is the dependency that attribute `a` must add: about 0.001
    for one that is trusted, 0.004 for one that may be noise. What it adds must also exceed
    `standard_errors` times its standard error over stretches of the later rows, so a lucky spell
    lets no attribute in. Pass 0 to leave that test out, or a number for each attribute.
    """
    skill = _HeldOutSkill(codes, decision)
    count = codes.shape[1]

    def fitness(subsets: BoolArray) -> FloatArray:
        sizes = subsets.sum(axis=1)
        fits = (sizes <= most_attributes) & (subsets @ np.log(skill.terms) <= np.log(MOST_CELLS))
        scores = -1.0 - sizes
        scores[fits] = [skill.dependency(subset) for subset in subsets[fits]]
        return np.asarray(scores - subsets @ costs)

    nothing = np.zeros(count, bool)
    if len(decision) < 3 or not count:
        return ApproximateReduct((), 0.0)
    few = rng.random((POPULATION, count)) < 2.5 / count
    best = evolve(fitness, np.vstack([nothing, np.eye(count, dtype=bool), few]), nothing, rng)[0]
    while best.any():
        kept = np.flatnonzero(best)
        without = best & (np.arange(count) != kept[:, None])
        gains = skill.by_stretch(best) - np.array([skill.by_stretch(rest) for rest in without])
        errors = np.broadcast_to(standard_errors, count)[kept]
        doubt = errors * gains.std(axis=1) * np.sqrt(_STRETCHES)
        margins = gains.sum(axis=1) - np.maximum(costs[kept], doubt)
        if margins.min() > 0:
            break
        best = without[margins.argmin()]
    return ApproximateReduct(tuple(np.flatnonzero(best).tolist()), skill.dependency(best))


def successive_reducts(
    codes: IntArray,
    residual: FloatArray,
    costs: FloatArray,
    rng: np.random.Generator,
    *,
    rounds: int = 8,
    rules_each: int = 6,
    least_share: float = 0.03,
    standard_errors: float | FloatArray = 2.0,
) -> tuple[list[ApproximateReduct], list[Rule]]:
    """Reducts and their rules for a finite numeric residual, each on what earlier rules leave.

    The decision of a round is the quintile of what is left. The rounds end early when no attribute
    pays, so both lists may be empty. See `approximate_reduct` and `residual_rules`. Clip outliers
    first: the rules are fitted by least squares.
    """
    reducts: list[ApproximateReduct] = []
    rules: list[Rule] = []
    left = residual
    for _ in range(rounds):
        decision = to_terms(left, cut_points(left, _CLASSES))
        reduct = approximate_reduct(codes, decision, costs, rng, standard_errors=standard_errors)
        known = {rule.conditions for rule in rules}
        found = residual_rules(codes, reduct.attributes, left, rules_each, least_share)
        if not (new := [rule for rule in found if rule.conditions not in known]):
            break
        reducts.append(reduct)
        rules += new
        # Single precision counts matching rows exactly, up to 16 million.
        units = np.array([np.ones(len(left)), *(rule.matches(codes) for rule in rules)], np.float32)
        gram = (units @ units.T).astype(np.float64) + _RIDGE * np.eye(len(units))
        weights = np.linalg.solve(gram, units @ residual.astype(np.float32))
        left = residual - weights.astype(np.float32) @ units
    return reducts, rules


class _HeldOutSkill:
    """The skill with which a set of attributes predicts the decision on the last third of rows."""

    def __init__(self, codes: IntArray, decision: IntArray) -> None:
        """Count the classes in the first two thirds of the rows, and score that on the rest."""
        self.terms = codes.max(axis=0, initial=0).astype(np.int64) + 1
        self._columns = np.ascontiguousarray(codes.T, np.uint16)
        self._decision = decision.astype(np.uint32)
        self._counted = len(decision) * 2 // 3
        earlier = np.bincount(decision[: self._counted], minlength=decision.max(initial=0) + 1)
        self._prior = np.cumsum(earlier) / max(self._counted, 1)
        self._baseline = self._losses(np.zeros(len(self.terms), bool), _STRETCHES)
        self._total = float(self._baseline.sum()) + 1e-9

    def dependency(self, subset: BoolArray) -> float:
        """The ranked-probability skill score against overall class frequencies, from 0 to 1."""
        return 1 - (float(self._losses(subset, 1)[0]) + 1e-9) / self._total

    def by_stretch(self, subset: BoolArray) -> FloatArray:
        """The dependency, split into what each consecutive part of the later rows contributes."""
        return (self._baseline - self._losses(subset, _STRETCHES)) / self._total

    def _losses(self, subset: BoolArray, stretches: int) -> FloatArray:
        """The ranked-probability score of the later rows, summed within consecutive parts."""
        losses = np.zeros(stretches)
        _add_losses(
            self._columns, self.terms, subset, self._decision, self._counted, self._prior, losses
        )
        return losses


@fast_kernel
def _add_losses(
    columns: IntArray,
    terms: IntArray,
    subset: BoolArray,
    decision: IntArray,
    counted: int,
    prior: FloatArray,
    losses: FloatArray,
) -> None:
    """Add to `losses` the ranked probability score of predicting each row's class from `subset`.

    A cell is a combination of those attributes' values. Its class frequencies are counted on the
    first `counted` rows, and shrunk to the cumulative overall ones, `prior`. The later rows are
    scored in as many consecutive runs as `losses` has entries. `terms` counts each attribute's
    values.
    """
    rows, classes = len(decision), len(prior)
    slots = decision.copy()
    size = classes
    for attribute in range(len(subset)):
        if subset[attribute]:
            column, stride = columns[attribute], np.uint32(size)
            for row in range(rows):
                slots[row] += column[row] * stride
            size *= terms[attribute]
    # A slot is a cell and a class. It holds their count, and then the loss of such a row.
    table = np.zeros(size)
    for row in range(counted):
        table[slots[row]] += 1
    for cell in range(0, size, classes):
        total = 0.0
        for level in range(classes):
            total += table[cell + level]
            table[cell + level] = total
        loss = 0.0
        for level in range(classes):
            share = (table[cell + level] + _PRIOR_ROWS * prior[level]) / (total + _PRIOR_ROWS)
            table[cell + level] = share
            loss += (1 - share) ** 2
        for level in range(classes):
            share = table[cell + level]
            table[cell + level] = loss
            loss += 2 * share - 1
    later = rows - counted
    for stretch in range(len(losses)):
        start = counted + later * stretch // len(losses)
        loss = 0.0
        for slot in slots[start : counted + later * (stretch + 1) // len(losses)]:
            loss += table[slot]
        losses[stretch] += loss
