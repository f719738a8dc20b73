"""NSGA-II for real-valued genes (Deb, Pratap, Agarwal and Meyarivan 2002)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spancast.arrays import FloatArray, IntArray
from spancast.errors import InputError
from spancast.evolution.sorting import admit, pareto_ranks
from spancast.evolution.variation import breed, tournament_winners

_GENERATIONS_DRAWN_AT_ONCE = 256

Problem = Callable[[FloatArray], FloatArray | tuple[FloatArray, FloatArray]]
"""From genes (candidates, genes) to objectives (candidates, objectives), all minimised.

A constrained problem returns the objectives and each candidate's violation, 0 where feasible.
"""


@dataclass(frozen=True)
class Population:
    """Candidates, one a row, and how many were evaluated to find them."""

    genes: FloatArray
    objectives: FloatArray
    violation: FloatArray
    evaluations: int

    @staticmethod
    def merged(runs: Sequence["Population"]) -> "Population":
        """The candidates of several runs on one problem."""
        return Population(
            np.concatenate([run.genes for run in runs]),
            np.concatenate([run.objectives for run in runs]),
            np.concatenate([run.violation for run in runs]),
            sum(run.evaluations for run in runs),
        )

    def front(self) -> "Population":
        """Distinct non-dominated candidates of least violation, by their first objective."""
        rows = np.flatnonzero(self.violation <= max(self.violation.min(), 0))
        rows = rows[pareto_ranks(self.objectives[rows]) == 0]
        rows = rows[np.unique(self.objectives[rows], axis=0, return_index=True)[1]]
        return Population(
            self.genes[rows], self.objectives[rows], self.violation[rows], self.evaluations
        )


def minimise(
    problem: Problem,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    start: int | FloatArray = 100,
    generations: int = 250,
    seed: int | np.random.Generator = 0,
) -> Population:
    """Minimise several objectives at once, and return the last population, best first.

    `problem` scores a batch of candidates; see `Problem`. `lower` and `upper` bound each gene.
    `start` is the first population, or the size of a random one. Each of the `generations` breeds
    as many offspring, and the better half of all survives. A candidate that scores NaN ranks last.
    The same `seed` gives the same result.
    """
    rng = np.random.default_rng(seed)
    bounds = _bounds(lower, upper)
    first = _first_genes(start, bounds, rng)
    size, feasible = len(first), np.zeros(len(first))
    # Parents and offspring share one store, and only `order` moves. Unscored rows rank last.
    genes, order = np.concatenate([first, first]), np.arange(2 * size)
    objectives, violation = _evaluate(problem, first, feasible)
    shape = objectives.shape
    table = np.full((shape[1] + 1, 2 * size), np.inf)
    admit(table, order, objectives, violation)
    for parents in _parents(size, generations, rng):
        children = breed(genes, order, parents, bounds, rng)
        objectives, violation = _evaluate(problem, children, feasible)
        if objectives.shape != shape:
            raise InputError("problem: return the same number of objectives at every call.")
        admit(table, order, objectives, violation)
    best = order[:size]
    evaluations = size * (max(generations, 0) + 1)
    return Population(genes[best], table[:-1, best].T, table[-1, best], evaluations)


def _bounds(lower: ArrayLike, upper: ArrayLike) -> FloatArray:
    """The checked bounds as one array, with shape (2, genes)."""
    low, high = np.asarray(lower, np.float64), np.asarray(upper, np.float64)
    matching = low.ndim == 1 and low.size and low.shape == high.shape
    if not (matching and np.isfinite([low, high]).all() and (low <= high).all()):
        raise InputError("lower, upper: give two finite bounds for each gene, the lower first.")
    return np.array([low, high])


def _first_genes(
    start: int | FloatArray, bounds: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """The first population within the bounds: as given, or drawn uniformly if `start` is a size."""
    length = bounds.shape[1]
    if isinstance(start, int | np.integer):
        start = rng.uniform(bounds[0], bounds[1], (max(start, 0), length))
    genes = np.array(start, np.float64, order="C")
    if genes.shape[1:] != (length,) or len(genes) < 2 or np.isnan(genes).any():
        raise InputError(f"start: give a size of 2 or more, or that many rows of {length} genes.")
    return genes.clip(bounds[0], bounds[1])


def _parents(size: int, generations: int, rng: np.random.Generator) -> Iterator[IntArray]:
    """Each generation's pairs of parents, as places in the sorted population."""
    for done in range(0, generations, _GENERATIONS_DRAWN_AT_ONCE):
        count = min(_GENERATIONS_DRAWN_AT_ONCE, generations - done)
        yield from tournament_winners(size, (count, (size + 1) // 2, 2), rng)


def _evaluate(
    problem: Problem, genes: FloatArray, feasible: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The objectives and violations of a batch.

    An unconstrained problem gets the zeros `feasible`.
    """
    found, violation = problem(genes), feasible
    if isinstance(found, tuple):
        found, violation = found[0], np.ascontiguousarray(found[1], np.float64)
    objectives = np.ascontiguousarray(found, np.float64)
    rows_match = len(objectives) == len(violation) == len(genes)
    if not (rows_match and objectives.ndim == 2 and objectives.size and violation.ndim == 1):
        raise InputError("problem: return one row of objectives for each row of genes.")
    return objectives, violation
