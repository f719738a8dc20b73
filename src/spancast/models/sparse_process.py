"""Gaussian process regression through inducing points, updated as rows come.

This is the subset of regressors (Quiñonero-Candela and Rasmussen 2005): a ridge regression on
Nyström features, whose cost is linear in the number of rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray, IntArray

_JITTER = 1e-3
"""It is added to the kernel's diagonal, so that inducing points may coincide."""


def _squared_exponential(points: FloatArray, centres: FloatArray) -> FloatArray:
    """The kernel between each point (rows) and each centre (columns), both in length scales."""
    exponent = points @ centres.T
    exponent -= 0.5 * (points * points).sum(axis=1, keepdims=True)
    exponent -= 0.5 * (centres * centres).sum(axis=1)
    return np.exp(exponent, out=exponent)


@dataclass
class Kernel:
    """A squared-exponential kernel on some of the inputs."""

    columns: IntArray
    lengths: FloatArray
    centres: FloatArray
    """The inducing points, in lengths."""
    whitening: FloatArray
    """Turns the kernel's values at the centres into features with a standard normal prior."""

    @classmethod
    def at(cls, rows: FloatArray, lengths: FloatArray, amplitude: float) -> Self:
        """With these rows as inducing points. An input of infinite length is left out."""
        columns = np.flatnonzero(np.isfinite(lengths))
        centres = rows[:, columns] / lengths[columns]
        covariance = _squared_exponential(centres, centres) + _JITTER * np.eye(len(centres))
        whitening = amplitude * np.linalg.inv(np.linalg.cholesky(covariance)).T
        return cls(columns, lengths[columns], centres, whitening.astype(np.float32))

    def features(self, inputs: FloatArray) -> FloatArray:
        """The Nyström features of rows of inputs, with one column for each inducing point."""
        points = inputs[:, self.columns] / self.lengths
        return _squared_exponential(points, self.centres) @ self.whitening


@dataclass
class SparseProcess:
    """A Bayesian linear regression on a constant, the inputs and some kernels' features."""

    slopes: FloatArray
    """The prior's standard deviation for each input's slope."""
    kernels: list[Kernel]
    precision: FloatArray
    """With `moments`, the normal equations of all the rows so far and of the prior."""
    moments: FloatArray
    weights: FloatArray

    @classmethod
    def prior(cls, slopes: FloatArray, kernels: list[Kernel], noise: float) -> Self:
        """A process that has seen no rows. `noise` is the variance of a row with weight one."""
        count = 1 + int(np.count_nonzero(slopes)) + sum(len(kernel.centres) for kernel in kernels)
        return cls(slopes, kernels, noise * np.eye(count), np.zeros(count), np.zeros(count))

    def features(self, inputs: FloatArray, sizes: FloatArray) -> FloatArray:
        """The regression's features. `sizes` scales all but the constant, row by row."""
        used = self.slopes > 0
        smooth = [kernel.features(inputs) for kernel in self.kernels]
        varying = np.hstack([inputs[:, used] * self.slopes[used], *smooth]) * sizes[:, None]
        return np.column_stack([np.ones(len(inputs)), varying])

    def partial_fit(self, features: FloatArray, targets: FloatArray, weights: FloatArray) -> None:
        """Add weighted rows, and solve again. The result is as if all rows had come at once."""
        roots = np.sqrt(weights)
        weighted = features * roots[:, None]
        self.precision = self.precision + weighted.T @ weighted
        self.moments = self.moments + weighted.T @ (targets * roots)
        self.weights = np.linalg.solve(self.precision, self.moments)
