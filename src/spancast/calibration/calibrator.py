"""Online calibration, from forecasts that were really issued.

Each outcome has a normal score within its forecast: its probability integral transform (PIT). The
quantiles of recent scores correct every level (PIT recalibration; Kuleshov, Fenner and Ermon 2018),
and a stretch driven by the band's misses holds its coverage (adaptive conformal inference; Gibbs
and Candes 2021). Both are kept for each group of forecasts and each tabled lead.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.calibration.knots import NORMAL
from spancast.calibration.leads import BORROWING, TABLED_LEADS, by_lead, lead_weights

_NOMINAL_STEP = 0.25
_NOMINAL = np.arange(-16, 17) * _NOMINAL_STEP
_NOMINAL_LEVELS = np.array([NORMAL.cdf(score) for score in _NOMINAL])
_BIN, _FARTHEST = 0.1, 7.0
_BIN_EDGES = np.linspace(-_FARTHEST - _BIN / 2, _FARTHEST + _BIN / 2, 142)
_PRIOR = np.diff([NORMAL.cdf(edge) for edge in _BIN_EDGES])
_STRETCH_LIMITS = -0.5, 1.2


@dataclass(frozen=True)
class CalibrationSettings:
    """How a recipe's calibration weighs the past and the lead. Each is in days."""

    memory_days: float = 120
    """How long scores are remembered."""
    prior_days: float = 30
    """How many days of scores the raw forecast's own shape counts for."""
    feedback_days: float = 20
    """How long the stretch takes to mend a wrong coverage."""
    fade_in_days: float = 0
    """Up to this lead the method sizes its band well by itself, and the spread model fades in."""


def band_score(coverage: float) -> float:
    """The normal score of the upper end of a central band."""
    return NORMAL.inv_cdf(0.5 + coverage / 2)


@dataclass
class CoverageControl:
    """The log of the factor by which bands are widened, for each group and tabled lead."""

    logs: FloatArray
    days: FloatArray

    @classmethod
    def none(cls, groups: int) -> Self:
        return cls(np.zeros((groups, TABLED_LEADS)), np.zeros((groups, TABLED_LEADS)))

    def factor(self, group: IntArray, lead: IntArray) -> FloatArray:
        return np.exp(by_lead(self.logs[..., None], group, lead)[..., 0])

    def learn(
        self,
        group: int,
        lead: IntArray,
        covered: FloatArray,
        coverage: float,
        settings: CalibrationSettings,
    ) -> None:
        weights = BORROWING @ lead_weights(lead)
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
        self.days[group] += weights.sum(axis=1)
        edge = band_score(coverage)
        slope = 2 * edge * NORMAL.pdf(edge)  # of coverage against the log stretch
        # The first days count for more, as in a running mean.
        rate = 1 / np.minimum(self.days[group] + settings.feedback_days / 3, settings.feedback_days)
        moved = self.logs[group] + rate * (weights @ (coverage - covered)) / slope
        self.logs[group] = np.clip(moved, *_STRETCH_LIMITS)


@dataclass
class Calibrator:
    counts: FloatArray
    """A fading histogram of scores, for each group and tabled lead."""
    shape: FloatArray
    """The raw score that stands for each nominal score, for each group and tabled lead."""
    stretch: CoverageControl

    @classmethod
    def neutral(cls, groups: int) -> Self:
        counts = np.zeros((groups, TABLED_LEADS, len(_PRIOR)))
        return cls(
            counts, np.tile(_NOMINAL, (groups, TABLED_LEADS, 1)), CoverageControl.none(groups)
        )

    def raw_scores(self, nominal: FloatArray, group: IntArray, lead: IntArray) -> FloatArray:
        """Where to read each raw forecast, so that it gives the `nominal` scores (last axis)."""
        middle = self.shape[..., len(_NOMINAL) // 2, None]
        table = middle + np.exp(self.stretch.logs)[..., None] * (self.shape - middle)
        place = (nominal - _NOMINAL[0]) / _NOMINAL_STEP
        left = np.minimum(np.maximum(place.astype(np.int64), 0), len(_NOMINAL) - 2)
        if nominal.ndim == 1:
            below, above = table[..., left], table[..., left + 1]
            return by_lead(below + (place - left) * (above - below), group, lead)
        rows = by_lead(table, group, lead)
        near, far = (np.take_along_axis(rows, at, axis=-1) for at in (left, left + 1))
        return np.asarray(near + (place - left) * (far - near))

    def nominal_scores(self, scores: FloatArray, group: IntArray, lead: IntArray) -> FloatArray:
        """The calibrated normal score of each raw score: the inverse of `raw_scores`."""
        table = self.raw_scores(_NOMINAL, group, lead)
        passed = (scores[:, None] - table[:, :-1]) / np.maximum(np.diff(table, axis=1), 1e-9)
        return np.asarray(_NOMINAL[0] + _NOMINAL_STEP * np.clip(passed, 0, 1).sum(axis=1))

    def learn_shape(
        self, group: int, lead: IntArray, scores: FloatArray, settings: CalibrationSettings
    ) -> None:
        weights = lead_weights(lead)
        place = (np.clip(scores, -_FARTHEST, _FARTHEST) + _FARTHEST) / _BIN
        # Each score is shared between the two bins around it.
        below = np.minimum(place.astype(np.int64), len(_PRIOR) - 2)[:, None] + np.arange(2)
        in_bins = np.zeros((len(scores), len(_PRIOR)))
        in_bins[np.arange(len(scores))[:, None], below] = 1 - np.abs(place[:, None] - below)
        self.counts[group] *= 1 - weights.sum(axis=1, keepdims=True) / settings.memory_days
        self.counts[group] += weights @ in_bins
        totals = np.cumsum(BORROWING @ self.counts[group] + settings.prior_days * _PRIOR, axis=1)
        for shape, total in zip(self.shape[group], totals, strict=True):
            shape[:] = np.interp(_NOMINAL_LEVELS * total[-1], total, _BIN_EDGES[1:])


def softly_covered(
    low: FloatArray, high: FloatArray, lower: FloatArray, upper: FloatArray
) -> FloatArray:
    """The share of each [low, high] inside its band.

    A point is given a sliver of width, so that rounding cannot flip a hit into a miss.
    """
    sliver = np.maximum(0.01 * (upper - lower) - (high - low), 1e-12) / 2
    low, high = low - sliver, high + sliver
    overlap = np.maximum(np.minimum(high, upper) - np.maximum(low, lower), 0)
    return np.asarray(overlap / np.maximum(high - low, 1e-12))
