"""The distribution of a weighted sum of sites: a total, a net load or a net position.

The sites' own distributions are joined by a Gaussian copula, and added by simulation. The result is
then recalibrated on how the same sum of their past scores fell.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.calibration.calibrator import Calibrator
from spancast.calibration.distribution import GRID, MIDDLE, Distribution, on_grid_at
from spancast.decisions.paths import ranks_of, strata
from spancast.portfolio.dependence import SiteCorrelation
from spancast.portfolio.past_errors import CELL, PastErrors

_DRAWS, _PAST_DRAWS = 2000, 1000
"""The simulated sums behind a forecast, and behind the score of a past one."""
_SITES_AT_ONCE, _CELLS_AT_ONCE = 64, 2000
"""These bound the memory of a large portfolio or a long backtest."""
_STRATA = strata(_DRAWS)
_AT_STRATA = on_grid_at(np.eye(len(GRID)), _STRATA).T.astype(np.float32)
"""(draws, GRID) The weights that read a distribution at the middle of each stratum."""
_PRIOR_DAYS = 30
"""How many days of scores the copula itself counts for."""


@dataclass(frozen=True)
class SumModel:
    """The copula and the calibration of one sum, fitted to its sites' past errors."""

    weights: FloatArray
    ranks: IntArray
    """(sites, draws) The stratum that each site takes in each draw. All cells share the draws."""
    calibrator: Calibrator
    """Says where to read the simulated sum, so that each level holds."""
    past: PastErrors
    """The sum's own past scores."""

    @classmethod
    def fit(cls, past: PastErrors, kinds: IntArray, weights: FloatArray, seed: list[int]) -> Self:
        """Fit a Gaussian copula to the sites' past errors, and recalibrate their weighted sum.

        The copula's draws are antithetic, and are kept as ranks. `past` has the sites side by side,
        and `kinds` numbers each one's kind.
        """
        correlation = SiteCorrelation.fit(past, kinds)
        half = correlation.draw(_DRAWS // 2, np.random.default_rng(seed))
        ranks = ranks_of(np.hstack([half, -half]))
        summed = _summed_scores(past, ranks, weights)
        known = ~np.isnan(summed.scores)
        days = len(np.unique(summed.ends[known] // DAY))
        record = summed.scores[known].astype(np.float64), summed.leads[known], days
        calibrator = Calibrator.of_record(*record, _PRIOR_DAYS)
        return cls(weights, ranks, calibrator, summed)

    def quantiles(self, sites: FloatArray, leads: IntArray) -> FloatArray:
        """The quantiles (periods, GRID) of the sum, from the sites' own (sites, periods, GRID).

        The sum is simulated from the copula, and read at levels recalibrated for its `leads`. Where
        at most one site is uncertain, as beside solar plants at night, the quantiles are simply
        added. No level lies beyond the sum of the sites' own extremes.
        """
        together = np.zeros(sites.shape[1:])
        for own, weight in zip(sites, self.weights.tolist(), strict=True):
            together += Distribution(own.astype(np.float64)).scaled(weight).quantiles
        scores = self.calibrator.raw_scores(0, leads)
        simulated = np.empty(scores.shape)
        for first in range(0, len(leads), _CELLS_AT_ONCE):
            cells = slice(first, first + _CELLS_AT_ONCE)
            simulated[cells] = _at_scores(self._sorted_sums(sites[:, cells]), scores[cells])
        simulated += (self.weights @ sites[..., MIDDLE])[:, None]
        simulated = simulated.clip(together[:, :1], together[:, -1:])
        is_lone = (~Distribution(sites).is_certain()).sum(axis=0) <= 1
        return np.where(is_lone[:, None], together, simulated)

    def _sorted_sums(self, sites: FloatArray) -> FloatArray:
        """(cells, draws) Simulated sums in rising order, less the sum of the sites' medians.

        A draw is linear in a site's quantiles, so all cells are drawn in one matrix product.
        """
        sums = np.zeros((sites.shape[1], _DRAWS), np.float32)
        for first in range(0, len(sites), _SITES_AT_ONCE):
            block = slice(first, first + _SITES_AT_ONCE)
            own = (sites[block] - sites[block, :, MIDDLE, None]) * self.weights[block, None, None]
            reading = _AT_STRATA[self.ranks[block].T].reshape(_DRAWS, -1)
            sums += own.astype(np.float32).swapaxes(0, 1).reshape(len(sums), -1) @ reading.T
        sums.sort(axis=1)
        return sums


def _at_scores(sums: FloatArray, scores: FloatArray) -> FloatArray:
    """Read each row of sorted simulated `sums` at these normal scores.

    The two outermost draws on each side are too noisy to use, so beyond the third the straight line
    from the median goes on.
    """
    inside = scores.clip(_STRATA[2], _STRATA[-3])
    place = np.interp(inside, _STRATA, np.arange(_DRAWS))
    left = place.astype(np.int64)
    below, above = (np.take_along_axis(sums, at, axis=1) for at in (left, left + 1))
    values, median = below + (above - below) * (place - left), sums[:, _DRAWS // 2, None]
    beyond = np.maximum(np.abs(scores) / _STRATA[-3], 1)
    return np.asarray(median + (values - median) * beyond)


def _summed_scores(past: PastErrors, ranks: IntArray, weights: FloatArray) -> PastErrors:
    """The normal score of each past sum, among the copula's draws of that sum.

    Each site's past forecast is taken as a split normal, for its real score and its draws alike. So
    these scores are standard normal if the sites are calibrated and the copula is right. They show
    a correlation that varies with the lead, errors that are large together, and wrong tails.
    """
    scores = past.scores.reshape(len(weights), -1)
    spreads = past.spreads.reshape(*scores.shape, 2) * weights[:, None, None].astype(np.float32)
    spreads[np.isnan(scores)] = 0
    draws = _STRATA[ranks[:, :_PAST_DRAWS]].astype(np.float32)
    sums, drawn = np.zeros(scores.shape[1]), np.zeros((scores.shape[1], _PAST_DRAWS), np.float32)
    for side, part in enumerate((np.fmin, np.fmax)):
        sums += (spreads[..., side] * part(scores, 0)).sum(axis=0)
        drawn += np.ascontiguousarray(spreads[..., side].T) @ part(draws, 0)
    passed = np.count_nonzero(drawn < sums[:, None].astype(np.float32), axis=1)
    cells = np.full((len(sums), CELL), np.nan, np.float32)
    cells[:, 0] = np.where(spreads.any(axis=(0, 2)), strata(_PAST_DRAWS + 1)[passed], np.nan)
    return PastErrors(past.issued, past.ends, cells.reshape(*past.ends.shape, CELL))
