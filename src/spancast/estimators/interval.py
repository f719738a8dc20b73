"""The repaired interval network as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from spancast.arrays import FloatArray
from spancast.errors import InputError
from spancast.models.intervalnet.gradient import train
from spancast.models.intervalnet.measures import Examples
from spancast.models.intervalnet.network import IntervalNet
from spancast.models.intervalnet.refinement import refine
from spancast.models.training import falling_rates

_FIRST_RATE, _LAST_RATE = 1e-2, 2e-3
_TARGET_SPREAD = 3.0
"""The network expects errors of about 1, and the features explain much of the target."""
_DECAY, _MOST_DECAY = 30, 2
_HELD_OUT, _FEWEST_TO_SPLIT = 0.25, 20


class IntervalRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A band that holds `coverage` of the targets, from features that may be intervals.

    The network trains for `steps` batches on three quarters of the rows. NSGA-II then picks the
    coverage on the others, and `search_` holds its front, with widths in the target's unit.
    """

    def __init__(self, coverage: float = 0.9, steps: int = 1000, random_state: Any = 0) -> None:
        self.coverage = coverage
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any, X_radius: Any = None, y_radius: Any = None) -> Self:
        """Train on features `X` (rows, features) and targets `y`, each of which may be an interval.

        An interval is given by its centre in `X` or `y`, and half its width in `X_radius` or
        `y_radius`.
        """
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        if not 0 < self.coverage < 1 or self.steps < 1:
            raise InputError("Give a coverage between 0 and 1, and 1 or more steps.")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        self._scaler = StandardScaler().fit(X)
        centres, radii = self._inputs(X, X_radius)
        y, y_radius = y.astype(np.float64), _radii(y_radius, y, "y_radius")
        self._centre = y.mean()
        self._scale = float(y.std() + y_radius.mean()) / _TARGET_SPREAD or 1.0
        ends = (np.array([y - y_radius, y + y_radius])[..., None] - self._centre) / self._scale

        def examples(rows: Any) -> Examples:
            (low, high), no_noise = ends[:, rows], np.zeros(X.shape[1], np.float32)
            return Examples(centres[rows], radii[rows], low, high, np.ones(len(rows)), no_noise)

        order = rng.permutation(len(y))
        held = int(_HELD_OUT * len(y)) if len(y) >= _FEWEST_TO_SPLIT else 0
        self.network_ = IntervalNet.create(X.shape[1], 1, rng, self.coverage)
        rates = falling_rates(self.steps, _FIRST_RATE, _LAST_RATE)
        decay = min(_DECAY * X.shape[1] / len(y), _MOST_DECAY)
        with threadpool_limits(1):
            train(self.network_, examples(order[held:]), rng, rates, self.coverage, decay)
            self.search_ = refine(
                self.network_, examples(order[: held or None]), None, self.coverage, rng
            )
        for point in (*self.search_.front, self.search_.chosen):
            point[1] *= self._scale
        return self

    def predict_interval(self, X: Any, X_radius: Any = None) -> FloatArray:
        """The band's lower and upper ends for each row of `X`, with shape (rows, 2)."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        band = np.hstack(self.network_.band(*self._inputs(X, X_radius)))
        return np.asarray(self._centre + self._scale * band)

    def predict(self, X: Any, X_radius: Any = None) -> FloatArray:
        """The middle of the band."""
        return np.asarray(self.predict_interval(X, X_radius).mean(axis=1))

    def _inputs(self, X: FloatArray, radius: Any) -> tuple[FloatArray, FloatArray]:
        """The features' centres and radii, in standard deviations of the training rows."""
        scale = self._scaler.scale_
        return (X - self._scaler.mean_) / scale, _radii(radius, X, "X_radius") / scale


def _radii(given: Any, centres: FloatArray, name: str) -> FloatArray:
    """The checked half widths of intervals; zeros if none are given."""
    if given is None:
        return np.zeros(centres.shape)
    radii: FloatArray = check_array(given, dtype=np.float64, ensure_2d=False, input_name=name)
    if radii.shape != centres.shape or (radii < 0).any():
        raise InputError(f"{name}: give an array of shape {centres.shape}, with nothing below 0.")
    return radii
