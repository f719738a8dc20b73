"""Columns of text as numbers, with one decimal mark decided for each whole column."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spancast.arrays import BoolArray, FloatArray
from spancast.readings.cells import units
from spancast.readings.cells.shapes import Group, TextColumn, groups

POINT, COMMA = "point", "comma"
MISSING_MARKS = (
    *("", "-", "--", "---", ".", "..", "...", "?", "*", "x", "na", "n/a", "n.a.", "n/e", "nd"),
    *("n/d", "n.d.", "n.v.", "k.a.", "nan", "nat", "null", "none", "nil", "missing", "\\n", "<na>"),
    *("unavailable", "unknown"),
    *("no data", "bad", "#n/a", "#nv", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!"),
)
"""What exports write for a missing value, in lower case."""
TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "t", "wahr", "vrai", "verdadero", "ja", "oui"], 1.0),
    **dict.fromkeys(["false", "no", "n", "f", "falsch", "faux", "falso", "nein", "non"], 0.0),
}
_NUMBER = re.compile(
    r"""(?:'|=")?(?P<open>\()?(?P<sign>[+-])?\ ?(?P<body>[.,]?0(?:[0.,'\ ]*0)?[.,]?)
    (?:e(?P<power>[+-]?0{1,3}))?(?(open)\))(?P<minus>-)?\ ?(?P<unit>[a-z%°][a-z/]*)?"?""",
    re.IGNORECASE | re.VERBOSE,
)
_BODIES = {
    POINT: re.compile(r"(?:0*|0{1,3}(?:(?:,00)*,000|[' ]000)+)(?:\.(0*))?"),
    COMMA: re.compile(r"(?:0*|0{1,3}(?:[.' ]000)+)(?:,(0*))?"),
}
"""For each decimal mark, the shapes of digits and marks that make sense with it."""
_EXACT_DIGITS = 15  # a float holds a whole number of this length exactly


@dataclass(frozen=True)
class Form:
    """One way of writing a number."""

    body: tuple[int, int]
    """The span of the shape that holds the digits and marks. `power` is that of the exponent."""
    power: tuple[int, int] | None
    negative: bool
    unit: str | None
    decimals: dict[str, int]
    """The digits after the decimal mark, for each mark with which the shape makes sense."""


@dataclass(frozen=True)
class Numbers:
    """A column as floats, with NaN where a cell holds no number."""

    values: FloatArray
    junk: BoolArray | None = None
    """Cells that are neither a number nor a mark for a missing one."""
    units: frozenset[str] = frozenset()


@lru_cache(maxsize=4096)
def form_of(shape: str) -> Form | None:
    """How a number is written, or None if the text is no number.

    `shape` is a cell with every digit turned to 0, such as "-0.000,00 kW".
    """
    found = _NUMBER.fullmatch(shape)
    if not found or (found["unit"] and not units.is_unit(found["unit"])):
        return None
    fits = {mark: pattern.fullmatch(found["body"]) for mark, pattern in _BODIES.items()}
    decimals = {mark: len(fit[1] or "") for mark, fit in fits.items() if fit}
    if not decimals:
        return None
    negative = bool(found["open"] or found["minus"] or found["sign"] == "-")
    power = found.span("power") if found["power"] else None
    return Form(found.span("body"), power, negative, found["unit"], decimals)


@lru_cache(maxsize=4096)
def is_missing(shape: str) -> bool:
    return shape.lower() in MISSING_MARKS


class NumberColumn:
    """A column's cells, with what they show of the decimal mark."""

    def __init__(self, cells: TextColumn) -> None:
        self.cells = cells
        self.groups = list(groups(cells))
        self.votes = {POINT: 0, COMMA: 0}
        self.unclear: str | None = None
        """The mark in cells such as 1.234, which make sense either way."""
        for group in self.groups:
            if form := form_of(group.shape):
                self._weigh(group, form)

    def _weigh(self, group: Group, form: Form) -> None:
        """Count a group of like-written cells as votes for the point or the comma as decimal mark.

        Cells such as 1.234 make sense either way. They set `unclear`, and vote only if they begin
        with 0 or have an exponent.
        """
        if len(form.decimals) == 1:
            self.votes[next(iter(form.decimals))] += group.digits.shape[1]
        elif len(set(form.decimals.values())) == 2:
            mark = max(form.decimals, key=form.decimals.__getitem__)
            # Nobody writes 0.123 or 1.234e5 with a mark for thousands.
            sure = len(group.digits[0]) if form.power else np.count_nonzero(group.digits[0] == 0)
            self.votes[mark] += int(sure)
            self.unclear = mark

    @property
    def mark(self) -> str | None:
        """The decimal mark that most cells show; None if no cell tells."""
        return max(self.votes, key=self.votes.__getitem__) if any(self.votes.values()) else None

    def numbers(self, mark: str) -> Numbers:
        """The column's values, read with this decimal mark."""
        values = np.full(len(self.cells), np.nan)
        junk = np.zeros(len(self.cells), bool)
        seen = set()
        for group in self.groups:
            form = form_of(group.shape)
            if form and mark in form.decimals:
                values[group.rows] = self._values(group, form, mark)
                seen |= {units.canonical(form.unit)} if form.unit else set()
            elif group.shape.lower() in TRUTHS:
                values[group.rows] = TRUTHS[group.shape.lower()]
            elif not is_missing(group.shape):
                junk[group.rows] = True
        return Numbers(values, junk if junk.any() else None, frozenset(seen))

    def _values(self, group: Group, form: Form, mark: str) -> FloatArray:
        """The values of one group of cells, rounded exactly as Python's `float` would."""
        length = group.shape.count("0", *form.body)
        values: FloatArray
        if length <= _EXACT_DIGITS and not form.power:
            values = group.number(form.body) / 10.0 ** form.decimals[mark]
        else:
            power = np.zeros(group.digits.shape[1], np.int32)
            if form.power:
                power = group.number(form.power) * (-1 if "-" in group.shape[form.power[0]] else 1)
            digits = np.ascontiguousarray(group.digits[:length].T + ord("0")).view(f"S{length}")
            exponents = (power - form.decimals[mark]).astype("S8")
            with np.errstate(over="ignore"):
                values = (digits.ravel() + b"e" + exponents).astype(float)
        return np.asarray(-values if form.negative else values)
