"""A shortest reduct as a scikit-learn feature selector."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from spancast.arrays import BoolArray
from spancast.errors import InputError
from spancast.roughsets.columns import is_measurement
from spancast.roughsets.discretise import cut_points, to_terms
from spancast.roughsets.reducts import shortest_reduct
from spancast.roughsets.table import DecisionTable


class ReductSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the fewest features that decide the target as well as all of them do.

    A feature or target with many distinct numbers is first cut into `terms` bands of equal counts.
    NaN in a feature is one more value. After `fit`, `support_` and `core_` flag the reduct and the
    core, `dependency_` is gamma, and `proven_shortest_` says whether no reduct is shorter.
    """

    def __init__(self, terms: int = 5, random_state: Any = 0) -> None:
        self.terms = terms
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Find a shortest reduct of the features `X` (rows, features) for the target `y`."""
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        if not isinstance(self.terms, int | np.integer) or self.terms < 2:
            raise InputError(f"terms {self.terms}: give a whole number, 2 or more.")
        conditions = np.column_stack([self._symbols(column) for column in X.T])
        table = DecisionTable(conditions, self._symbols(y) if y.dtype.kind in "iuf" else y)
        reduct = shortest_reduct(table, check_random_state(self.random_state).randint(2**31))
        self.support_, self.core_ = table.subset(reduct.attributes), table.subset(reduct.core)
        self.dependency_, self.proven_shortest_ = table.dependency(), reduct.proven_shortest
        return self

    def _symbols(self, column: Any) -> Any:
        """A column as values to compare: its bands if it is a measurement, and otherwise itself."""
        if is_measurement(column):
            return to_terms(column, cut_points(column, self.terms))
        return column

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags
