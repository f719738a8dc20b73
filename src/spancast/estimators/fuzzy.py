"""The fuzzy network as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from spancast.arrays import FloatArray
from spancast.errors import InputError
from spancast.models.fuzzynet.gradient import train_network
from spancast.models.fuzzynet.network import FuzzyNetwork, NetworkInputs
from spancast.models.training import falling_rates
from spancast.roughsets.approximate import successive_reducts
from spancast.roughsets.discretise import discretise

_MOST_TERMS = 10
_ATTRIBUTE_COST, _EDGE_WIDTH, _FACTORS = 0.002, 0.35, 4
_BATCH, _FIRST_RATE, _LAST_RATE, _DECAY = 128, 0.02, 0.002, 0.05


class FuzzyRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A linear part, plus a Takagi-Sugeno unit for each rough-set rule on what that part leaves.

    Each feature is cut into `terms` fuzzy terms, and the network trains for `steps` batches. After
    `fit`, `rules_` holds the rules, whose terms lie between the features' `cuts_`, and whose
    outcomes are in standard deviations of the target. `network_` is the trained network.
    """

    def __init__(self, terms: int = 5, steps: int = 1000, random_state: Any = 0) -> None:
        self.terms = terms
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the rules and train the network on `X` (rows, features) and the targets `y`.

        Rough-set rules are found for the residuals of a ridge regression, and become the network's
        units.
        """
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        if self.terms not in range(2, _MOST_TERMS + 1) or self.steps < 1:
            raise InputError(f"Give from 2 to {_MOST_TERMS} terms, and 1 or more steps.")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        # The reducts are judged on the last third of the rows, which must be like the rest.
        order = rng.permutation(len(y))
        X, y = X[order], y[order].astype(np.float64)
        self._scaler = StandardScaler().fit(X)
        self._centre, self._scale = y.mean(), y.std() or 1.0
        cases, targets = self._cases(X), (y - self._centre) / self._scale
        residual = targets - Ridge().fit(cases.inputs, targets).predict(cases.inputs)
        codes, self.cuts_ = discretise(X, [self.terms] * X.shape[1])
        costs = np.full(X.shape[1], _ATTRIBUTE_COST)
        self.rules_ = successive_reducts(codes, residual, costs, rng)[1]
        centres, scales = self._scaler.mean_, self._scaler.scale_
        self.network_ = FuzzyNetwork.from_rules(
            self.rules_,
            np.array([rule.outcome for rule in self.rules_]),
            [(cuts - centres[at]) / scales[at] for at, cuts in enumerate(self.cuts_)],
            np.full(X.shape[1], _EDGE_WIDTH),
            cases,
            rng,
            normalised=False,
            factors=_FACTORS if self.rules_ else 0,
        )
        batches = rng.integers(len(y), size=(self.steps, _BATCH))
        rates = falling_rates(self.steps, _FIRST_RATE, _LAST_RATE)
        train_network(self.network_, cases, targets, batches, rates, decay=_DECAY)
        return self

    def predict(self, X: Any) -> FloatArray:
        """The predicted target for each row of `X`."""
        check_is_fitted(self)
        cases = self._cases(validate_data(self, X, dtype=np.float64, reset=False))
        return np.asarray(self._centre + self._scale * self.network_.predict(cases))

    def _cases(self, X: FloatArray) -> NetworkInputs:
        """The standardised features, in double precision so that no result depends on its batch."""
        standard = (X - self._scaler.mean_) / self._scaler.scale_
        return NetworkInputs(standard, standard, standard[:, :0])
