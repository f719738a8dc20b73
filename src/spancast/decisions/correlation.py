"""How a forecast's errors go together in time, at any leads, from a few leads' past errors.

The correlation of the errors' normal scores is a mixture of simple curves. Every mixture is a valid
correlation, and a curve reaches the leads that were never recorded.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from spancast.arrays import HOUR, FloatArray, IntArray

_PRIOR_DAYS = 2
"""The days of errors that the typical curve counts for."""
_NUGGET = 1e-4
"""The share of independent noise that keeps every matrix positive definite."""


@dataclass(frozen=True)
class _Curve:
    """A correlation that fades with the distance between two leads, which are in hours."""

    power: float
    """Distance is taken between powers of the leads. At 0, their logs: errors that accumulate."""
    scale: float
    smooth: bool = False
    """Matern's curve of order 3/2, for errors with momentum, in place of the exponential."""
    daily: bool = False
    """Errors that come back at the same hour of the next day."""

    def between(self, one: FloatArray, other: FloatArray) -> FloatArray:
        """The correlation of the errors at each pair of leads."""
        apart = one**self.power - other**self.power if self.power else np.log(one) - np.log(other)
        distance = np.abs(apart) / self.scale
        if self.daily:
            distance = distance + 4 * np.sin(np.pi * apart / 24) ** 2
        return np.asarray(np.exp(-distance) * (1 + distance if self.smooth else 1))


_SCALES = {1.0: (0.3, 1, 3, 9, 27, 100), 0.5: (0.25, 0.7, 2), 0.0: (0.25, 0.7, 2)}
"""For each power of the lead, the scales at which curves are offered, in that power of hours."""
_CURVES = [
    *(
        _Curve(power, scale, smooth)
        for power, scales in _SCALES.items()
        for scale in scales
        for smooth in (False, True)
    ),
    *(_Curve(1, scale, daily=True) for scale in (24, 200)),
    *(_Curve(1, scale) for scale in (1e-3, np.inf)),
]
_PRIOR = np.array([0.5 * (curve in (_Curve(0, 2), _Curve(1, 9))) for curve in _CURVES])
"""The typical mixture for power: errors that accumulate, and errors that last nine hours."""


CURVE_COUNT = len(_CURVES)


def middle_leads(first_lead: float, places: IntArray, period: int) -> FloatArray:
    """The lead, in hours, of the middle of each of these places in a horizon.

    `first_lead` is the seconds from the last whole period read to the horizon's start.
    """
    return np.asarray((np.maximum(first_lead + places * period, 0) + period / 2) / HOUR)


@lru_cache(maxsize=8)
def _variograms(leads: tuple[float, ...]) -> FloatArray:
    """One less each curve's correlation (columns) at each pair of leads (rows)."""
    one, other = np.array(leads)[np.array(np.triu_indices(len(leads), 1))]
    return np.asarray(1 - np.stack([curve.between(one, other) for curve in _CURVES], 1))


@dataclass(frozen=True)
class TimeCorrelation:
    """A site's correlation of errors between any two leads, as a weight on each curve."""

    weights: FloatArray

    @classmethod
    def fit(cls, scores: FloatArray, leads: FloatArray, days: float) -> Self:
        """Fit the mixture to the normal scores of past outcomes, by non-negative least squares.

        `scores` has the shape (issues, leads), with NaN where one is unknown, and spans so many
        `days`. `leads` are in hours. With few days or none, the fit stays near a typical curve.
        """
        from scipy.optimize import nnls

        one, other = np.triu_indices(len(leads), 1)
        seen, filled = 1.0 - np.isnan(scores), np.nan_to_num(scores)
        squares = (filled**2).T @ seen
        found = filled.T @ filled / np.sqrt(np.maximum(squares * squares.T, 1e-12))
        evidence = days * (seen.T @ seen)[one, other] / max(len(scores), 1)
        # Paths are judged by their changes, so the fit is to 1 - correlation, in relative terms.
        curves = _variograms(tuple(leads.tolist()))
        wanted = evidence * (1 - found[one, other]) + _PRIOR_DAYS * curves @ _PRIOR
        wanted /= evidence + _PRIOR_DAYS
        importance = 1 / (other - one)
        importance /= importance.sum() * (wanted + _NUGGET) ** 2
        # Non-negative least squares, with a ridge towards the prior and a row for "sum to one".
        ridge, sum_to_one, root = 1e-2, 10, np.sqrt(importance)
        design = [
            root[:, None] * curves,
            ridge * np.eye(CURVE_COUNT),
            np.full(CURVE_COUNT, sum_to_one),
        ]
        weights = nnls(np.vstack(design), np.r_[root * wanted, ridge * _PRIOR, sum_to_one])[0]
        return cls(weights / weights.sum())

    def matrix(self, leads: FloatArray) -> FloatArray:
        """The correlation matrix of the errors at these leads, which are in hours."""
        total = _NUGGET * np.eye(len(leads))
        for at in np.flatnonzero(self.weights > 1e-9):
            total += (1 - _NUGGET) * self.weights[at] * _CURVES[at].between(leads[:, None], leads)
        return total
