"""An expert beside the networks: what the plant gave in past hours with a like weather forecast.

It needs little history, and follows a change as soon as its hours are in.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.methods.generation.blocks import Blocks, stack, standardiser_of, widths
from spancast.models.analogs import Analogs
from spancast.models.transforms import Standardiser

_LIKENESS = {
    "clear-sky index": 0.8,
    "index of the day": 0.55,
    "unsettled sky": 0.3,
    "sun's height": 0.5,
    "time of day": 0.5,
}
"""How much the first column of each block counts in the distance between two hours."""
_OTHER_DIMENSIONS = 3
"""The principal directions of the other weather columns that count in that distance."""
_RIDGE = 150
"""The penalty of the regression, in hours at full weight."""
_ADJUSTED = 0.7
"""The share of the linear forecast's difference between two hours that an analog is moved by."""
_FARTHEST = 3
"""Inputs are cut off this many standard deviations from their mean."""


@dataclass
class Likeness:
    """A linear map from an hour's inputs to coordinates in which similar hours lie close."""

    standardiser: Standardiser
    slopes: FloatArray
    """Of a ridge regression for the share. Its forecast is the first coordinate."""
    projection: FloatArray

    @classmethod
    def fit(cls, blocks: Blocks, shares: FloatArray, weights: FloatArray) -> Self:
        """Learn the coordinates in which an analog ensemble measures the distance between two
        hours.

        They are a ridge regression's forecast of `shares` (of clear-sky power), some inputs with
        fixed weights, and the first principal components of the other weather columns.
        """
        standardiser = standardiser_of(blocks)
        inputs = np.clip(standardiser(stack(blocks)), -_FARTHEST, _FARTHEST)
        inputs -= np.average(inputs, 0, weights)
        shares = shares - np.average(shares, 0, weights)
        edges = np.cumsum([0, *widths(blocks)])
        places = {name: np.arange(*edges[at : at + 2]) for at, name in enumerate(blocks)}
        inputs[:, places["season"]] = 0  # a line through a few months says nothing of the next
        weighted, unit = inputs.T * weights, np.eye(inputs.shape[1])
        slopes = np.linalg.solve(weighted @ inputs + _RIDGE * unit, weighted @ shares)
        axes = [slopes / ((inputs @ slopes).std() + 1e-9)]
        axes += [size * unit[places[name][0]] for name, size in _LIKENESS.items() if name in places]
        # The other columns count by their correlation with the share, in their main directions.
        correlations = np.abs(weighted @ shares) / (weights.sum() * shares.std() + 1e-9)
        others = (unit * correlations)[:, places["other columns"]]
        scaled = inputs @ others
        directions = np.linalg.eigh(scaled.T @ scaled)[1][:, -_OTHER_DIMENSIONS:]
        return cls(standardiser, slopes, np.column_stack([*axes, others @ directions]))

    def __call__(self, blocks: Blocks) -> tuple[FloatArray, FloatArray]:
        """Each hour's coordinates, and the part of its share that the regression accounts for."""
        inputs = np.clip(self.standardiser(stack(blocks)), -_FARTHEST, _FARTHEST)
        return np.vecdot(inputs[:, None], self.projection.T), _ADJUSTED * np.vecdot(
            inputs, self.slopes
        )


@dataclass
class SimilarHours:
    """An analog ensemble over past hours, with the measure of likeness that orders them."""

    likeness: Likeness
    analogs: Analogs

    @classmethod
    def fit(cls, starts: IntArray, blocks: Blocks, shares: FloatArray, weights: FloatArray) -> Self:
        likeness = Likeness.fit(blocks, shares, weights)
        return cls(likeness, _cases(likeness, starts, blocks, shares))

    def add(self, starts: IntArray, blocks: Blocks, shares: FloatArray) -> None:
        """Add later hours to the library, by the same measure of likeness."""
        self.analogs.add(_cases(self.likeness, starts, blocks, shares))

    def quantiles(self, blocks: Blocks) -> FloatArray:
        """The analog ensemble's quantiles for hours with these inputs, as shares of clear-sky
        power.

        They are those of the nearest past hours' residuals, added to the regression's part.
        """
        coordinates, explained = self.likeness(blocks)
        return explained[:, None] + self.analogs.quantiles(coordinates)


def _cases(likeness: Likeness, starts: IntArray, blocks: Blocks, shares: FloatArray) -> Analogs:
    """Past hours as analogs: their coordinates, and the part of each share that the regression
    leaves."""
    coordinates, explained = likeness(blocks)
    return Analogs(starts, coordinates.astype(np.float32), (shares - explained).astype(np.float32))
