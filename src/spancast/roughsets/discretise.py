"""Discretisation: numbers are cut into ordered bands, which rough sets call terms.

Term `k` holds the values above `cuts[k - 1]`, up to `cuts[k]`.
"""

from collections.abc import Sequence

import numpy as np

from spancast.arrays import FloatArray, IntArray

_MOST_CLUSTER_STEPS = 100


def cut_points(values: FloatArray, terms: int) -> FloatArray:
    """Rising cuts that split the finite values into at most `terms` terms of about equal counts.

    A cut lies between two values that occur, so no term is empty, and a value that fills most of
    a column (no rain) gets a term of its own. Few distinct values get a term each.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) <= terms:
        return _between(distinct, np.arange(len(distinct) - 1))
    below = np.cumsum(counts)[:-1]
    wanted = np.arange(1, terms) * counts.sum() / terms
    return _between(distinct, np.unique(np.abs(below - wanted[:, None]).argmin(axis=1)))


def cluster_cuts(values: FloatArray, classes: int) -> FloatArray:
    """Rising cuts between at most `classes` k-means clusters of the finite values."""
    values = values[np.isfinite(values)]
    if len(np.unique(values)) <= classes:
        return cut_points(values, classes)
    low, high = np.quantile(values, [0.01, 0.99])
    cuts = np.linspace(low, high, classes + 1)[1:-1]
    for _ in range(_MOST_CLUSTER_STEPS):
        cluster = np.unique(to_terms(values, cuts), return_inverse=True)[1]
        centres = np.bincount(cluster, values) / np.bincount(cluster)
        before, cuts = cuts, (centres[1:] + centres[:-1]) / 2
        if np.array_equal(before, cuts):
            break
    return cuts


def to_terms(values: FloatArray, cuts: FloatArray) -> IntArray:
    """The term of each value, from 0 to `len(cuts)`. NaN gets `len(cuts) + 1`, a term apart."""
    terms = np.zeros(np.shape(values), np.int32)
    for cut in cuts:
        terms += values > cut
    terms[np.isnan(values)] = len(cuts) + 1
    return terms


def discretise(values: FloatArray, terms: Sequence[int]) -> tuple[IntArray, list[FloatArray]]:
    """The codes (rows, attributes) of a table of numbers, and the cuts of each attribute.

    `terms[a]` is the most terms that attribute `a` may have; see `cut_points` and `to_terms`.
    """
    codes = np.empty(values.shape, np.int32, order="F")
    cuts = []
    for attribute, most in enumerate(terms):
        column = np.ascontiguousarray(values[:, attribute])
        cuts.append(cut_points(column, most))
        codes[:, attribute] = to_terms(column, cuts[-1])
    return codes, cuts


def _between(distinct: FloatArray, after: IntArray) -> FloatArray:
    """A short decimal near the middle of each gap, so that a rule reads "above 31.5"."""
    cuts = []
    for low, high in zip(distinct[after].tolist(), distinct[after + 1].tolist(), strict=True):
        middle = low / 2 + high / 2
        rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
        cuts.append(next((cut for cut in rounded if abs(cut - middle) < (high - low) / 4), low))
    return np.array(cuts, np.float64)
