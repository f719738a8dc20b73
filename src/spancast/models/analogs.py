"""The analog ensemble (Delle Monache et al. 2013): what followed the most similar past cases."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.calibration.knots import LEVELS

_NEIGHBOURS = 60
"""How many of the nearest cases make up a forecast."""
_AGEING, _YOUNG = 0.1, 10 * DAY
"""A case's squared distance grows by this much for each e-fold of its age, counted in this unit."""
_ROWS_AT_ONCE = 256
"""It keeps the table of distances in the processor's cache."""


@dataclass
class Analogs:
    """A library of past cases, in order of time: when each was, where it lies and what followed."""

    moments: IntArray
    coordinates: FloatArray
    """(cases, dimensions), scaled so that plain distance says how alike two cases are."""
    outcomes: FloatArray

    def add(self, later: "Analogs") -> None:
        self.moments = np.concatenate([self.moments, later.moments])
        self.coordinates = np.concatenate([self.coordinates, later.coordinates])
        self.outcomes = np.concatenate([self.outcomes, later.outcomes])

    def quantiles(self, coordinates: FloatArray) -> FloatArray:
        """For each row of coordinates, the quantiles at `LEVELS` of the nearest cases' outcomes.

        Older cases count as a little further away. The weights are those of Epanechnikov's kernel,
        and reach zero at the first case that is left out.
        """
        past = self.coordinates.astype(np.float64)
        age = _AGEING * np.log1p((self.moments[-1] - self.moments) / _YOUNG)
        offsets, count = (past * past).sum(axis=1) + age, min(_NEIGHBOURS, len(past) - 1)
        found = []
        for rows in np.split(coordinates, range(_ROWS_AT_ONCE, len(coordinates), _ROWS_AT_ONCE)):
            distances = offsets - 2 * rows @ past.T  # squared, less a constant for each row
            nearest = np.argpartition(distances, count, axis=1)[:, : count + 1]
            distances = np.take_along_axis(distances, nearest, axis=1)
            weights = distances[:, -1:] - distances[:, :-1] + 1e-9
            found.append(weighted_quantiles(self.outcomes[nearest[:, :-1]], weights))
        return np.concatenate(found)


def weighted_quantiles(values: FloatArray, weights: FloatArray) -> FloatArray:
    """The quantiles at `LEVELS` of each row of weighted values.

    Each value stands midway through its weight, and the values are joined by straight lines.
    """
    order = np.lexsort((weights, values))
    values, weights = (np.take_along_axis(one, order, axis=1) for one in (values, weights))
    places = (weights.cumsum(axis=1) - weights / 2) / weights.sum(axis=1, keepdims=True)
    passed = (LEVELS[:, None] - places[:, None, :-1]) / np.diff(places)[:, None]
    return np.asarray(values[:, :1] + np.vecdot(np.clip(passed, 0, 1), np.diff(values)[:, None]))
