"""A network's weights, and the memory of the optimiser that trains them. This is plain NumPy, so
that a forecast need not import the compiler that training uses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray


@dataclass
class Weights:
    """All the arrays of weights of one network, laid end to end in flat vectors."""

    shapes: list[list[int]]
    """The shape of each array."""
    average: FloatArray
    """The running average of the weights. It is all that a forecast reads from a model file."""
    state: FloatArray
    """Its rows are the current weights and Adam's two moments."""
    steps: int = 0

    @classmethod
    def starting_at(cls, arrays: Sequence[FloatArray]) -> Self:
        """Untrained weights, with these first values."""
        state = np.zeros((3, sum(array.size for array in arrays)), np.float32)
        state[0] = np.concatenate([array.ravel() for array in arrays])
        return cls([list(array.shape) for array in arrays], state[0].copy(), state)

    def split(self, flat: FloatArray) -> list[FloatArray]:
        """Views of a flat vector, one in the shape of each array of weights."""
        views, start = [], 0
        for shape in self.shapes:
            stop = start + math.prod(shape)
            views.append(flat[start:stop].reshape(shape))
            start = stop
        return views

    def current(self) -> list[FloatArray]:
        """The arrays of weights that training moves."""
        return self.split(self.state[0])

    def averaged(self) -> list[FloatArray]:
        """The arrays of weights that forecasts use: a running average over the steps (Polyak
        averaging)."""
        return self.split(self.average)
