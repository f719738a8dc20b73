"""Which known-ahead columns are sunlight, and how their stamps lie against the readings'."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, FloatArray, IntArray
from spancast.history.history import History
from spancast.quality.daylight import Daylight, around_zero

_FINE, _LONGEST_SHIFT = 15 * MINUTE, 3 * HOUR
"""The step, and the reach, of the search for the offset of a column's stamps."""
_LEAST_CORRELATION, _DARK = 0.5, 0.02
"""Sunlight follows the clear sky at least this closely, and at night is under this share of its
peak."""
_DUSK, _HIGHEST_INDEX = 0.02, 3
"""What is added to the clear sky's value before dividing by it, and the highest index that is
believed."""


@dataclass
class Light:
    """A column that rises and sets with the sun: an irradiance, or a forecast of power."""

    column: int
    clear: float
    """Its value where the clear sky's is one, whatever its unit."""
    tilted: bool
    """Whether it follows the plant's clear-sky course rather than that of level ground."""

    @classmethod
    def fit(cls, column: int, values: FloatArray, ground: FloatArray, plant: FloatArray) -> Self:
        """Find which clear-sky curve a sunlight column follows, and its scale against that.

        `ground` is the clear-sky irradiance on level ground, and `plant` the plant's clear-sky
        power. The scale is the 90% quantile of the ratio, over the brighter half of the moments.
        """
        tilted = correlation(values, plant) > correlation(values, ground)
        known = ~np.isnan(values)
        values, clear = values[known], (plant if tilted else ground)[known]
        high = clear >= np.median(clear)
        ratio = np.quantile(values[high] / (clear[high] + 1e-9), 0.9)
        return cls(column, max(float(ratio), 1e-9), tilted)

    def index(self, values: FloatArray, ground: FloatArray, plant: FloatArray) -> FloatArray:
        """The column's clear-sky index: its values over those that a cloudless sky would give."""
        return clear_sky_index(values / self.clear, plant if self.tilted else ground)


def clear_sky_index(light: FloatArray, clear: FloatArray) -> FloatArray:
    """Light over the clear sky's, both with a peak near one. It is drawn to a half as they fade at
    dusk."""
    return np.asarray(np.minimum((light + _DUSK / 2) / (clear + _DUSK), _HIGHEST_INDEX))


def is_sunlight(values: FloatArray, ground: FloatArray) -> bool:
    """Whether a column follows the clear sky on level `ground`, and is about zero at night.

    A temperature follows the sun too, but fails the second test.
    """
    known = ~np.isnan(values)
    values, ground = values[known], ground[known]
    if correlation(values, ground) < _LEAST_CORRELATION:
        return False
    dark = ground <= np.quantile(ground, 0.2)
    return bool(np.median(np.abs(values[dark])) < _DARK * np.quantile(values, 0.99))


def stamp_shift(history: History, column: int, starts: IntArray, noon: float) -> int:
    """The seconds by which a sunlight column's stamps are late: 1800 for the mean of the hour
    before.

    It is the column's own solar noon, from its sunrises and sunsets, less the plant's `noon`, to a
    quarter of an hour. The best correlation with power would mislead, since reading between two
    stamps averages away noise.
    """
    first = max(int(starts[0]), int(starts[-1]) - 365 * DAY)
    moments = np.arange(first // HOUR * HOUR, int(starts[-1]), _FINE)
    values = history.ahead(moments, moments)[:, column]
    known = ~np.isnan(values)
    if not (values[known] > 0).any():
        return 0
    late = around_zero(np.array(Daylight.of(moments[known], values[known]).noon() - noon))
    return round(float(np.clip(late, -_LONGEST_SHIFT, _LONGEST_SHIFT)) / _FINE) * _FINE


def correlation(one: FloatArray, other: FloatArray, weights: FloatArray | None = None) -> float:
    """The weighted correlation of two series, scaled down by how often the first is missing."""
    known = ~np.isnan(one)
    if known.sum() < 3 or np.ptp(one[known]) == 0 or np.ptp(other[known]) == 0:
        return 0
    moments = np.cov(one[known], other[known], aweights=None if weights is None else weights[known])
    return float(moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1]) * known.mean())
