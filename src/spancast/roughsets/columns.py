"""What a decision table's columns hold: names, ordered numbers, measurements or row labels."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray
from spancast.roughsets.discretise import cut_points, to_terms

_BANDS = 5
"""A measurement is cut into this many bands of equal counts."""
_MOST_FRACTIONS, _MOST_WHOLE_NUMBERS = 20, 100
"""With more distinct values than this, a column of numbers is a measurement."""
_FEWEST_COUNTED, _FEWEST_NAMED = 5, 20
"""The rows needed to take distinct values for labels: if they count up, or if they are words."""
_NO_NUMBER = ["", "?", "na", "n/a", "#n/a", "nan", "null"]
_LABEL_NAME = re.compile(r"(?i:(.*[\W_])?id|index)|.*[a-z]I[Dd]")


@dataclass(frozen=True)
class Column:
    """One attribute's values as symbols to compare.

    With `cuts`, they are bands of a measurement.
    """

    symbols: "pd.Series[Any]"
    cuts: FloatArray | None = None
    labels_rows: bool = False
    """Whether the column only names the rows, as an id does."""

    def test(self, values: pd.Index, first: int, last: int) -> dict[str, Any]:
        """A rule's condition on this column, for output: {"is": value}, or its bounds.

        The condition is met by the table's `values` from position `first` to `last`.
        """
        if first == len(values):
            return {"is": None}
        if self.cuts is None and first == last:
            return {"is": _plain(values[first])}
        if self.cuts is None:
            low, high = {"at_least": _plain(values[first])}, {"at_most": _plain(values[last])}
        else:
            edges = [-np.inf, *map(_plain, self.cuts), np.inf]
            low, high = {"above": edges[first]}, {"at_most": edges[last + 1]}
        return (low if first else {}) | (high if last < len(values) - 1 else {})


def understand(name: str, cells: "pd.Series[str]") -> Column:
    """Read a decision table's column of text as names, ordered numbers or bands of a measurement.

    A measurement is cut into bands of equal counts, and a column that only labels the rows is
    marked. Either would tell nearly every row apart, and so would "decide" any table alone.
    """
    codes, texts = cells.factorize()
    merged, distinct = pd.Index(texts).str.strip().factorize()
    codes, texts = merged[codes], pd.Index(distinct)
    numbers = _numbers(texts)
    labels_rows = _labels_rows(name, texts, len(cells), numeric=numbers is not None)
    if numbers is None:
        names = pd.Series(pd.Categorical.from_codes(codes, texts))
        return Column(names.where(names != ""), None, labels_rows)
    if not is_measurement(numbers[codes]):
        real = np.unique(numbers[~np.isnan(numbers)])
        places = pd.Index(real).get_indexer(pd.Index(numbers))
        return Column(_ordered(places[codes], real), None, labels_rows)
    cuts = cut_points(numbers[codes], _BANDS)
    terms = np.where(np.isnan(numbers), -1, to_terms(numbers, cuts))
    return Column(_ordered(terms[codes], np.arange(len(cuts) + 1.0)), cuts, labels_rows)


def is_measurement(numbers: FloatArray) -> bool:
    """Whether a column has too many distinct numbers for each to be a symbol."""
    distinct = pd.unique(numbers[~np.isnan(numbers)])
    codes = (distinct == distinct.round()).all() and len(distinct) <= len(numbers) / 2
    return len(distinct) > (_MOST_WHOLE_NUMBERS if codes else _MOST_FRACTIONS)


def in_words(test: dict[str, Any]) -> str:
    """A condition from `Column.test` as the words that follow "is", such as "above 31.5"."""
    if "is" in test:
        return "missing" if test["is"] is None else str(test["is"])
    if "at_least" in test and "at_most" in test:
        return f"{test['at_least']} to {test['at_most']}"
    bounds = (f"{word.replace('_', ' ')} {bound}" for word, bound in test.items())
    return " and ".join(bounds) or "not missing"


def _ordered(places: Any, values: FloatArray) -> "pd.Series[Any]":
    return pd.Series(pd.Categorical.from_codes(places, pd.Index(values), ordered=True))


def _numbers(texts: pd.Index) -> FloatArray | None:
    """Each text's number, with NaN for a missing one. None if the column is not of numbers.

    A comma separates thousands if every text fits that, and is otherwise a decimal mark.
    """
    absent = texts.str.lower().isin(_NO_NUMBER)
    if texts[~absent].str.fullmatch(r"-?\d+(,\d+)?").all():
        thousands = texts[~absent].str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})?|0").all()
        texts = texts.str.replace(",", "" if thousands else ".")
    numbers = _parsed(texts.where(~absent))
    # Longer codes would lose digits, and two of them could become one.
    exact = np.abs(numbers) < 2.0**53
    return numbers if exact.any() and (exact | absent).all() else None


def _parsed(texts: pd.Index) -> FloatArray:
    return np.array(pd.to_numeric(pd.Series(texts), errors="coerce"), np.float64)


def _labels_rows(name: str, texts: pd.Index, rows: int, numeric: bool) -> bool:
    """Whether nearly every row has its own value, and the column looks like an id or a counter."""
    if rows < 2 or len(texts) < 0.9 * rows:
        return False
    if _LABEL_NAME.fullmatch(name) or (not numeric and rows >= _FEWEST_NAMED):
        return True
    serial = _parsed(texts.str.replace(r"^[^\W\d]+[ _-]?", "", regex=True))
    return len(texts) == rows >= _FEWEST_COUNTED and bool((np.diff(serial) == 1).all())


def _plain(value: Any) -> str | int | float:
    if isinstance(value, str):
        return value
    return int(value) if float(value).is_integer() else float(value)
