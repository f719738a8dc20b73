"""Correct each level of a forecast, from where past outcomes fell in their own forecasts.

Each outcome has a normal score within its forecast: its probability integral transform (PIT). The
quantiles of recent scores say where to read a raw forecast to get each level (PIT recalibration;
Kuleshov, Fenner and Ermon 2018). On top of that, a factor that follows the band's misses holds its
coverage (adaptive conformal inference; Gibbs and Candes 2021). Both are kept for each tabled lead,
and for each group of forecasts that err alike, such as those made without weather.
"""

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
    shared_lead_weights,
)

_BIN, _FARTHEST = 0.1, 7.0
"""The histogram of scores has bins this wide, out to this normal score on either side."""
_BIN_EDGES = np.linspace(-_FARTHEST - _BIN / 2, _FARTHEST + _BIN / 2, 142)
_PRIOR = np.diff([NORMAL.cdf(edge) for edge in _BIN_EDGES])
"""The share of a calibrated forecast's scores that falls in each bin."""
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

    def learn(
        self,
        group: int,
        lead: IntArray,
        covered: FloatArray,
        coverage: float,
        settings: CalibrationSettings,
    ) -> None:
        """One step of adaptive conformal inference: widen after too many misses, and narrow after
        too few.

        `covered` is the share of each of one day's outcomes that its band held, and `coverage` the
        target. Only the factors of this `group` of forecasts move, each by the outcomes near its
        lead.
        """
        weights = shared_lead_weights(lead)
        self.days[group] += weights.sum(axis=1)
        edge = band_score(coverage)
        slope = 2 * edge * NORMAL.pdf(edge)  # of the coverage against the log of the factor
        # The first days count for more, as in a running mean.
        rate = 1 / np.minimum(self.days[group] + settings.feedback_days / 3, settings.feedback_days)
        moved = self.logs[group] + rate * (weights @ (coverage - covered)) / slope
        self.logs[group] = np.clip(moved, *_LOG_FACTOR_LIMITS)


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
        """Stack several sites' tables, so that one call can calibrate them all. The result cannot
        learn.
        """
        logs = np.concatenate([site.control.logs for site in sites])
        shape = np.concatenate([site.shape for site in sites])
        return cls(np.zeros(0), shape, CoverageControl(logs, np.zeros(0)))

    @classmethod
    def of_record(cls, scores: FloatArray, lead: IntArray, days: int, prior_days: float) -> Self:
        """Fit a PIT recalibration at once to the normal `scores` of past outcomes. It serves a
        total of sites.

        The scores span so many `days`, and a standard normal counts for `prior_days` more. The
        result is symmetric, since a past bias seldom lasts and a total's mean must stay the sum of
        its members'. Errors last about twice their lead, so a long lead has few independent ones.
        Student's t allows for that, by the first term of its Cornish-Fisher expansion.
        """
        # A portfolio keeps only a sample of its issues, so each outcome may stand for its day.
        fitted, weights = cls.neutral(1), lead_weights(lead, days, in_a_day=1)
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

    def learn_shape(
        self, group: int, lead: IntArray, scores: FloatArray, settings: CalibrationSettings
    ) -> None:
        """Add one day's raw scores to a group's histograms, and take their quantiles again."""
        weights = lead_weights(lead)
        self.counts[group] *= 1 - weights.sum(axis=1, keepdims=True) / settings.memory_days
        self.counts[group] += _histogram(scores, weights)
        self.shape[group] = _quantiles_of(BORROWING @ self.counts[group], settings.prior_days)


def _histogram(scores: FloatArray, weights: FloatArray) -> FloatArray:
    """A histogram of outcomes' normal scores for each tabled lead, as (TABLED_LEADS, bins).

    `weights` is (TABLED_LEADS, outcomes). Each score is shared between the two bins around it.
    """
    place = (np.clip(scores, -_FARTHEST, _FARTHEST) + _FARTHEST) / _BIN
    below = np.minimum(place.astype(np.int64), len(_PRIOR) - 2)
    share, size = place - below, TABLED_LEADS * len(_PRIOR)
    cells = (below + len(_PRIOR) * np.arange(TABLED_LEADS)[:, None]).ravel()
    counts = np.bincount(cells, (weights * (1 - share)).ravel(), size)
    counts += np.bincount(cells + 1, (weights * share).ravel(), size)
    return np.asarray(counts, float).reshape(TABLED_LEADS, -1)


def _quantiles_of(counts: FloatArray, prior_days: float) -> FloatArray:
    """(TABLED_LEADS, GRID) The histograms' quantiles, shrunk towards a standard normal's."""
    totals = np.cumsum(counts + prior_days * _PRIOR, axis=1)
    return np.array([np.interp(GRID_LEVELS * row[-1], row, _BIN_EDGES[1:]) for row in totals])


def softly_covered(
    low: FloatArray, high: FloatArray, lower: FloatArray, upper: FloatArray
) -> FloatArray:
    """The share of each observed interval [low, high] that lies inside its band [lower, upper].

    A point is given a sliver of width, so that rounding cannot flip a hit into a miss.
    """
    sliver = np.maximum(0.01 * (upper - lower) - (high - low), 1e-12) / 2
    low, high = low - sliver, high + sliver
    overlap = np.maximum(np.minimum(high, upper) - np.maximum(low, lower), 0)
    return np.asarray(overlap / np.maximum(high - low, 1e-12))
