"""How the errors of several sites go together: the correlation of their normal scores.

It is the sample correlation, kept as a factor whose rank is at most the number of past cells. No
step inverts it, so it serves with more sites than days. It is not shrunk towards independence: the
variance of a total is the sum of all its entries, and over many sites any such bias adds up.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.portfolio.past_errors import PastErrors

_PRIOR_CORRELATION, _PRIOR_DAYS = 0.5, 7
"""Assumed between sites of one kind, until so many days of their errors have replaced it."""
_SLOPE_PRIOR_SHARE = 0.15
"""The share of the record for which the other sites' usual slope counts, in a site's own."""
_LARGEST_SCORE = 4
"""Normal scores are cut off here, so that one outlier cannot make a correlation."""
_NUGGET = 1e-4
"""A little independent variance, which keeps the matrix positive definite."""


@dataclass(frozen=True)
class SiteCorrelation:
    """The correlation between sites, in factor form: `factor @ factor.T + diag(private ** 2)`."""

    factor: FloatArray
    private: FloatArray

    @classmethod
    def fit(cls, past: PastErrors, kinds: IntArray) -> Self:
        """Estimate the correlation between sites from the normal scores of their past outcomes.

        `past` has the sites side by side, and `kinds` numbers each one's kind from 0. Until a kind
        has a week of scores, its sites lean on a prior correlation with each other.
        """
        scores = past.scores.reshape(len(kinds), -1).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        cells, days = scores.shape[1], past.ends.ravel() // DAY
        factor = np.zeros((len(kinds), cells + kinds.max() + 1), np.float32)
        for kind in np.unique(kinds):
            sites = np.flatnonzero(kinds == kind)
            seen = np.flatnonzero(~np.isnan(scores[sites]).all(axis=0))
            prior = max(1 - len(np.unique(days[seen])) / _PRIOR_DAYS, 0) ** 2
            factor[sites, cells + kind] = np.sqrt(prior * _PRIOR_CORRELATION)
            if len(seen):
                block = np.ix_(sites, seen)
                factor[block] = _completed(scores[block]) * np.sqrt((1 - prior) / len(seen))
        factor /= np.sqrt(np.maximum(np.vecdot(factor, factor), 1) + _NUGGET)[:, None]
        private = np.sqrt(1 - np.vecdot(factor, factor))
        if len(factor) < factor.shape[1]:
            # The same correlation, from fewer columns.
            return cls(
                np.linalg.cholesky(cls(factor, private).matrix()).astype(np.float32), 0 * private
            )
        return cls(factor, private)

    def matrix(self) -> FloatArray:
        """(sites, sites) The correlation in full."""
        factor = self.factor.astype(np.float64)
        return np.asarray(factor @ factor.T + np.diag(self.private.astype(np.float64) ** 2))

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """(sites, count) Standard normal draws with this correlation."""
        draws = self.factor @ rng.standard_normal((self.factor.shape[1], count), np.float32)
        if self.private.any():
            draws += self.private[:, None] * rng.standard_normal(draws.shape, np.float32)
        return np.asarray(draws)


def _completed(scores: FloatArray) -> FloatArray:
    """Scale each site's scores to unit size, and fill its gaps by regression on the others' mean.

    Filling them with zeros would make a young site look independent of the rest.
    """
    seen, filled = ~np.isnan(scores), np.nan_to_num(scores)
    sizes = np.sqrt(np.vecdot(filled, filled) / np.maximum(seen.sum(axis=1), 1))
    filled /= np.maximum(sizes, 1e-6)[:, None]
    if seen.all():
        return filled
    others = (filled.sum(axis=0) - filled) / np.maximum(seen.sum(axis=0) - seen, 1)
    products, squares = np.vecdot(filled, others), np.vecdot(others * seen, others)
    weight = _SLOPE_PRIOR_SHARE * np.vecdot(others, others).mean() + 1e-9
    usual = (products.sum() + weight * _PRIOR_CORRELATION) / (squares.sum() + weight)
    slopes = (products + weight * usual) / (squares + weight)
    return np.where(seen, filled, slopes[:, None] * others)
