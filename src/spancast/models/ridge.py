"""Ridge regressions that learn one case at a time: a bank of Kalman filters. Plain NumPy."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray

_BLOCK = 12
"""So many changes of a covariance are gathered before they are applied."""
_MOST_VARIANCE = 20
"""Forgetting stops once a weight's variance is this many times its prior's."""
_FIRST_NOISE, _NOISE_RATE, _LEAST_NOISE = 0.15, 0.02, 1e-4
"""The usual size of an error at first, the share by which each case moves it, and its least
value."""
_ROUNDING = 1e-6
"""The share added to each variance, which keeps a covariance positive in single precision."""


@dataclass
class RidgeBank:
    """`f` independent regressions on `p` inputs. Variances are in units of the noise's.

    Changing the covariances is the dear part, so changes wait as vectors and are applied in blocks.
    """

    prior: FloatArray
    """(p,) The variance of each weight before any case."""
    forgetting: float
    outlier: float
    """Errors beyond this many times the usual size count for less."""
    weights: FloatArray
    covariance: FloatArray
    waiting: FloatArray
    """(f, fewer than a block, p) Their outer products are still to be taken from the covariance."""
    noise: FloatArray
    """(f,) The usual size of an error."""

    @classmethod
    def initial(cls, count: int, prior: FloatArray, forgetting: float, outlier: float) -> Self:
        """So many regressions that have seen no case."""
        prior = prior.astype(np.float32)
        weights = np.zeros((count, len(prior)), np.float32)
        covariance = np.tile(np.diag(prior), (count, 1, 1))
        noise = np.full(count, _FIRST_NOISE, np.float32)
        waiting = np.zeros((count, 0, len(prior)), np.float32)
        return cls(prior, forgetting, outlier, weights, covariance, waiting, noise)

    def predict(self, inputs: FloatArray) -> FloatArray:
        """Each regression's forecast. Inputs of the shape (..., f, p) give outputs of the shape
        (..., f)."""
        return np.asarray(np.vecdot(inputs, self.weights))

    def learn(
        self, inputs: FloatArray, targets: FloatArray, sample_weight: FloatArray | float = 1
    ) -> None:
        """Take one Kalman step for each regression, from one case each. A NaN target is skipped.

        An outlier is given a larger noise variance, so that it moves the weights less. The
        covariance's update waits until a block of them can be applied together.
        """
        errors = targets - self.predict(inputs)
        sample_weight = np.where(np.isnan(errors), 0, sample_weight).astype(np.float32)
        errors = np.where(sample_weight > 0, errors, 0).astype(np.float32)
        row = inputs[:, None, :]
        earlier = np.vecdot(self.waiting, row)[:, None, :] @ self.waiting
        gain = (row @ self.covariance - earlier)[:, 0]
        variance = np.maximum(np.vecdot(gain, inputs), 0)
        size = np.abs(errors) / np.sqrt(1 + variance)
        noise = np.maximum(size / (self.outlier * self.noise), 1) ** 1.5
        self.noise += _NOISE_RATE * sample_weight * (np.minimum(size, 4 * self.noise) - self.noise)
        np.maximum(self.noise, _LEAST_NOISE, out=self.noise)
        share = sample_weight / (sample_weight * variance + noise)
        self.weights += gain * (share * errors)[:, None]
        change = (gain * np.sqrt(share)[:, None])[:, None]
        self.waiting = np.concatenate([self.waiting, change], axis=1)
        if self.waiting.shape[1] == _BLOCK:
            self._apply_waiting()

    def _apply_waiting(self) -> None:
        """Take a block of changes from the covariances, then add the drift and the forgetting."""
        self.covariance -= self.waiting.transpose(0, 2, 1) @ self.waiting
        self.waiting = self.waiting[:, :0].copy()
        variances = np.einsum("fii->fi", self.covariance)
        variances += _ROUNDING * np.abs(variances)
        # A weight that no case informs is not forgotten further, or its variance would explode.
        informed = variances < _MOST_VARIANCE * self.prior
        growth = np.where(informed, self.forgetting ** (-_BLOCK / 2), 1).astype(np.float32)
        self.covariance *= growth[:, :, None] * growth[:, None, :]
