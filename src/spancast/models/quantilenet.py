"""Quantile networks: their state and their forward pass, in plain NumPy."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from spancast.arrays import FloatArray
from spancast.calibration.knots import LEVELS, SCORES
from spancast.models.weights import Weights


@dataclass
class QuantileNet:
    """Several small networks, averaged, that give each of several targets at the LEVELS.

    `weights` holds a matrix (members, inputs, units) and a bias for each of three layers. Then
    comes a linear bypass, which moves all the quantiles of a target together.
    """

    weights: Weights

    @classmethod
    def create(
        cls,
        inputs: int,
        hidden: tuple[int, int],
        targets: int,
        members: int,
        rng: np.random.Generator,
    ) -> Self:
        """An untrained network, about right for targets with a mean size of one."""
        arrays = []
        layers = pairwise((inputs, *hidden, targets * len(LEVELS)))
        for (before, units), gain in zip(layers, (1, 1, 0.1), strict=True):
            arrays.append(rng.normal(0, gain / before**0.5, (members, before, units)))
            arrays.append(np.zeros((members, 1, units)))
        arrays[-1] += np.tile(1.2 * SCORES, targets)
        return cls(Weights.starting_at([*arrays, np.zeros((members, inputs, targets))]))

    def quantiles(self, inputs: FloatArray) -> FloatArray:
        """Forecast from standardised inputs. The result has the shape (rows, targets, LEVELS), and
        rises.

        Double precision keeps a row's result the same in a batch of any size.
        """
        *layers, last, last_bias, bypass = self.weights.averaged()
        units = inputs = inputs.astype(np.float64)
        for matrix, bias in zip(layers[::2], layers[1::2], strict=True):
            units = units @ matrix + bias
            units *= 0.5 + 0.5 * units / np.sqrt(units * units + 1)
        outputs = (units @ last + last_bias).mean(axis=0).reshape(len(inputs), -1, len(LEVELS))
        return np.sort(outputs + (inputs @ bypass.mean(axis=0))[..., None], axis=-1)
