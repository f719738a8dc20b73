"""The repaired interval network: its state and its forward pass, in plain NumPy.

An interval is a centre and a radius. A weight multiplies the centre, and its size the radius.
Every bias is an interval too, so that a point can give a band.
"""

from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Self

import numpy as np

from spancast.arrays import FloatArray
from spancast.models.weights import Weights

MEMBERS = 4
"""The networks whose bands are averaged."""
HIDDEN_UNITS = (32, 16)
KNEE = 0.25
"""How gently the rectifier bends: it is (x + sqrt(x² + KNEE)) / 2."""
_ROWS_AT_ONCE = 512
"""It keeps the hidden units in the processor's cache."""

Intervals = tuple[FloatArray, FloatArray]
"""Centres and radii."""


@dataclass
class IntervalNet:
    """Several small networks, whose bands are averaged.

    `weights` holds, for each of three layers, a matrix (members, units, inputs) and a bias (centre
    and radius, members, units); then a linear bypass. `offsets` is what the search adds to the
    merged last layer of output 0.
    """

    weights: Weights
    offsets: FloatArray

    @classmethod
    def create(
        cls, inputs: int, outputs: int, rng: np.random.Generator, coverage: float = 0.9
    ) -> Self:
        """An untrained network, whose band is about right for standardised targets."""
        radius = 0.6 * NormalDist().inv_cdf(0.5 + coverage / 2)
        layers = pairwise((inputs, *HIDDEN_UNITS, outputs))
        gains, radii = (1, 1, 0.3), (0.3 * radius, 0.01, radius)
        arrays = []
        for (before, units), gain, bias_radius in zip(layers, gains, radii, strict=True):
            arrays.append(rng.normal(0, gain / before**0.5, (MEMBERS, units, before)))
            arrays.append(np.multiply.outer([0, bias_radius], np.ones((MEMBERS, units))))
        arrays.append(np.zeros((MEMBERS, outputs, inputs)))
        return cls(Weights.starting_at(arrays), np.zeros(2 + MEMBERS * HIDDEN_UNITS[-1]))

    def band(self, centres: FloatArray, radii: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The lower and upper ends of the forecast band, each (rows, outputs), by interval
        arithmetic.

        The inputs are given as `centres`. The first of them also have `radii`, and the rest are
        points. Double precision keeps a row's band the same, to 1e-12, in a batch of any size.
        """
        hidden, bypassed = self.before_last_layer(centres.astype(float), radii.astype(float))
        layer = self.last_layer()
        layer[0] += self.offsets
        centre, radius = through_last_layer(layer, hidden, bypassed)
        return (centre - radius).T, (centre + radius).T

    def last_layer(self) -> FloatArray:
        """The members' mean as one layer: for each output, bias centre, bias radius and weights."""
        matrix, bias = self.weights.averaged()[4:6]
        parts = [bias[0].mean(axis=0), np.abs(bias[1]).mean(axis=0), *(matrix / MEMBERS)]
        return np.column_stack(parts).astype(float)

    def before_last_layer(
        self, centres: FloatArray, radii: FloatArray
    ) -> tuple[Intervals, Intervals]:
        """Run the inputs through the two hidden layers, and through the linear skip connection.

        Returns all the members' last hidden units (units, rows), and the members' mean skip
        connection (outputs, rows). Each is a pair of centres and radii.
        """
        first, first_bias, second, second_bias, _, _, bypass = self.weights.averaged()
        hidden = np.empty((2, MEMBERS * HIDDEN_UNITS[-1], len(centres)), centres.dtype)
        for start in range(0, len(centres), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            units = _activate(_multiply(first, (centres[rows].T, radii[rows].T)), first_bias)
            units = _activate(_multiply(second, units), second_bias)
            hidden[:, :, rows] = np.reshape(units, (*hidden.shape[:2], -1))
        sizes = np.abs(bypass[..., : radii.shape[1]]).mean(axis=0)
        return (hidden[0], hidden[1]), (bypass.mean(axis=0) @ centres.T, sizes @ radii.T)


def through_last_layer(layer: FloatArray, hidden: Intervals, bypassed: Intervals) -> Intervals:
    """The output intervals, as centres and radii, from the hidden units and the skip connection.

    Each row of `layer` gives one output. It holds the bias's centre, the bias's radius and the
    weights.
    """
    centre, radius = _multiply(layer[:, 2:], hidden)
    centre += bypassed[0]
    centre += layer[:, :1]
    radius += bypassed[1]
    radius += np.maximum(layer[:, 1:2], 0)
    return centre, radius


def _multiply(matrix: FloatArray, intervals: Intervals) -> Intervals:
    """A matrix times intervals, as centres and radii. Inputs past the last radius are points."""
    centres, radii = intervals
    return matrix @ centres, np.abs(matrix[..., : radii.shape[-2]]) @ radii


def _activate(intervals: Intervals, bias: FloatArray) -> Intervals:
    """Add the bias and apply a smooth rectifier. It only rises, so it maps an interval's ends to
    ends."""
    centre = intervals[0] + bias[0, ..., None]
    radius = intervals[1] + np.abs(bias[1, ..., None])
    low, high = centre - radius, centre + radius
    low += np.sqrt(low * low + KNEE)
    high += np.sqrt(high * high + KNEE)
    return (high + low) / 4, (high - low) / 4
