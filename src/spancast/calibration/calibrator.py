"""Correct each level of a forecast, from where past outcomes fell in their own forecasts.

Each outcome has a normal score within its forecast: its probability integral transform (PIT). The
quantiles of recent scores say where to read a raw forecast to get each level (PIT recalibration;
Kuleshov, Fenner and Ermon 2018). On top of that, a factor that follows the band's misses holds its
coverage (adaptive conformal inference; Gibbs and Candes 2021). Both are kept for each tabled lead,
and for each group of forecasts that err alike, such as those made without weather.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.calibration.distribution import GRID, GRID_LEVELS, MIDDLE, grid_score_of
from spancast.calibration.knots import NORMAL, band_score
from spancast.calibration.leads import (
    BORROWING,
    TABLED_LEADS,
    TABLED_SECONDS,
    by_lead,
    lead_weights,
    shared,
)

_BIN, _FARTHEST = 0.1, 7.0
"""The histogram of scores has bins this wide, out to this normal score on either side."""
_BIN_EDGES = np.linspace(-_FARTHEST - _BIN / 2, _FARTHEST + _BIN / 2, 142)
_PRIOR = np.diff([NORMAL.cdf(edge) for edge in _BIN_EDGES])
"""The share of a calibrated forecast's scores that falls in each bin."""
_LIFTS, _ALL_EDGES = np.arange(TABLED_LEADS)[:, None], np.tile(_BIN_EDGES, TABLED_LEADS)
_LOG_FACTOR_LIMITS = -0.5, 1.2
"""A long run of hits or misses changes a band by a factor of 0.6 to 3.3, and no more."""
_FEWEST_INDEPENDENT = 30
"""The degrees of freedom below which a short record widens a total's band no further."""


@dataclass(frozen=True)
class CalibrationSettings:
    """How quickly the calibration of a method's forecasts follows their errors. All are in days."""

    memory_days: float = 120
    """How long the scores of past outcomes are remembered."""
    prior_days: float = 30
    """How many days of scores the raw forecast's own shape counts for."""
    feedback_days: float = 20
    """How long the adaptive conformal factor takes to mend a wrong coverage."""
    fade_in_days: float = 0
    """Up to this lead the method sizes its band well by itself, and the spread model fades in."""


@dataclass
class CoverageControl:
    """Adaptive conformal inference: a factor that widens a band after misses and narrows it after
    hits, until it holds the share that was asked for. Both tables are (groups, TABLED_LEADS)."""

    logs: FloatArray
    """The log of the factor."""
    days: FloatArray
    """The days of evidence so far."""

    @classmethod
    def neutral(cls, groups: int) -> Self:
        return cls(np.zeros((groups, TABLED_LEADS)), np.zeros((groups, TABLED_LEADS)))


def learn_coverage(
    sites: Sequence[CoverageControl],
    group: int,
    weights: FloatArray,
    covered: FloatArray,
    coverage: float,
    settings: CalibrationSettings,
) -> None:
    """One step of adaptive conformal inference, for one `group` of forecasts at each site.

    `covered` (sites, outcomes) is the share of each of one day's outcomes that its band held, and
    `coverage` the target. `weights` are the outcomes' `lead_weights`.
    """
    weights = shared(weights)
    days = np.array([site.days[group] for site in sites]) + weights.sum(axis=-1)
    edge = band_score(coverage)
    slope = 2 * edge * NORMAL.pdf(edge)  # of the coverage against the log of the factor
    # The first days count for more, as in a running mean.
    rate = 1 / np.minimum(days + settings.feedback_days / 3, settings.feedback_days)
    logs = np.array([site.logs[group] for site in sites])
    logs += rate * np.vecdot(weights, coverage - covered[:, None]) / slope
    for site, own_days, own_logs in zip(sites, days, logs.clip(*_LOG_FACTOR_LIMITS), strict=True):
        site.days[group], site.logs[group] = own_days, own_logs


@dataclass
class Calibrator:
    """PIT recalibration that learns day by day, with a `CoverageControl` on top of it."""

    counts: FloatArray
    """(groups, TABLED_LEADS, bins) A fading histogram of scores, in days of evidence."""
    shape: FloatArray
    """(groups, TABLED_LEADS, GRID) The raw score that stands for each score of the grid."""
    control: CoverageControl

    @classmethod
    def neutral(cls, groups: int) -> Self:
        """One that changes nothing until it has learned."""
        counts = np.zeros((groups, TABLED_LEADS, len(_PRIOR)), np.float32)
        shape = np.tile(GRID, (groups, TABLED_LEADS, 1))
        return cls(counts, shape, CoverageControl.neutral(groups))

    @classmethod
    def joined(cls, sites: Sequence[Self]) -> Self:
        """Several sites' tables end to end, so that one call can read them all."""
        logs = np.concatenate([site.control.logs for site in sites])
        shape = np.concatenate([site.shape for site in sites])
        return cls(np.zeros(0), shape, CoverageControl(logs, np.zeros(0)))

    @classmethod
    def of_record(cls, scores: FloatArray, lead: IntArray, days: int, prior_days: float) -> Self:
        """Fit a total's PIT recalibration at once, to the normal `scores` of past outcomes.

        The scores span so many `days`, and a standard normal counts for `prior_days` more. The
        result is symmetric, since a past bias seldom lasts and a total's mean must stay the sum of
        its members'. Errors last about twice their lead, so a long lead has few independent ones.
        Student's t allows for that, by the first term of its Cornish-Fisher expansion.
        """
        # A portfolio keeps only a sample of its issues, so each outcome may stand for its day.
        fitted, weights = cls.neutral(1), lead_weights(lead, days=days, in_a_day=1)
        counts = _histogram(scores, weights)
        shape = _quantiles_of((counts + counts[:, ::-1]) / 2, prior_days)
        independent = np.maximum(days * DAY / (2 * TABLED_SECONDS), _FEWEST_INDEPENDENT)
        widened = shape * (1 + (GRID**2 + 1) / (4 * independent[:, None]))
        fitted.shape[0] = np.where(weights.any(axis=1, keepdims=True), widened, GRID)
        return fitted

    def raw_scores(self, group: int | IntArray, lead: IntArray) -> FloatArray:
        """The normal scores at which to read each raw forecast, to get its calibrated quantiles.

        The last axis is `GRID`. They are the quantiles of past scores for its group and lead,
        stretched about the median by the adaptive conformal factor.
        """
        middle = self.shape[..., MIDDLE, None]
        table = middle + np.exp(self.control.logs)[..., None] * (self.shape - middle)
        return by_lead(table, group, lead)

    def calibrated_scores(self, scores: FloatArray, group: IntArray, lead: IntArray) -> FloatArray:
        """Turn outcomes' normal scores in raw forecasts into their scores in calibrated ones."""
        return grid_score_of(self.raw_scores(group, lead), scores)


def learn_levels(
    sites: Sequence[Calibrator],
    group: int,
    weights: FloatArray,
    scores: FloatArray,
    settings: CalibrationSettings,
) -> None:
    """Add one day's raw scores to a group's histograms at each site, and take their quantiles.

    `scores` is (sites, outcomes), and `weights` are the outcomes' `lead_weights`.
    """
    counts = np.array([site.counts[group] for site in sites])
    counts *= 1 - weights.sum(axis=-1, keepdims=True) / settings.memory_days
    counts += _histogram(scores, weights)
    for site, own, borrowed in zip(sites, counts, BORROWING @ counts, strict=True):
        site.counts[group], site.shape[group] = own, _quantiles_of(borrowed, settings.prior_days)


def _histogram(scores: FloatArray, weights: FloatArray) -> FloatArray:
    """A histogram of outcomes' normal scores for each tabled lead, as (..., TABLED_LEADS, bins).

    `weights` is (..., TABLED_LEADS, outcomes). Each score is shared between the two bins around it.
    """
    place = (np.clip(scores, -_FARTHEST, _FARTHEST)[..., None, :] + _FARTHEST) / _BIN
    below = np.minimum(place.astype(np.int64), len(_PRIOR) - 2)
    share, rows = place - below, weights.shape[:-1]
    size = math.prod(rows) * len(_PRIOR)
    cells = below + np.arange(0, size, len(_PRIOR)).reshape(*rows, 1)
    shares = np.array([weights * (1 - share), weights * share])
    counts = np.bincount(np.append(cells, cells + 1), shares.ravel(), size)
    return np.asarray(counts, float).reshape(*rows, -1)


def _quantiles_of(counts: FloatArray, prior_days: float) -> FloatArray:
    """(TABLED_LEADS, GRID) The histograms' quantiles, shrunk towards a standard normal's."""
    totals = np.zeros((TABLED_LEADS, len(_BIN_EDGES)))
    np.cumsum(counts + prior_days * _PRIOR, axis=1, out=totals[:, 1:])
    # Each lead's levels are lifted above the last one's, so that one search serves them all.
    levels = (totals / totals[:, -1:] + _LIFTS).ravel()
    return np.asarray(np.interp(GRID_LEVELS + _LIFTS, levels, _ALL_EDGES))


def softly_covered(observed: FloatArray, band: FloatArray) -> FloatArray:
    """The share of each observed interval that lies inside its band. The last axis has their ends.

    A point is given a sliver of width, so that rounding cannot flip a hit into a miss.
    """
    low, high, lower, upper = observed[..., 0], observed[..., 1], band[..., 0], band[..., 1]
    sliver = np.maximum(0.01 * (upper - lower) - (high - low), 1e-12) / 2
    low, high = low - sliver, high + sliver
    overlap = np.maximum(np.minimum(high, upper) - np.maximum(low, lower), 0)
    return np.asarray(overlap / np.maximum(high - low, 1e-12))
