"""Parsers of single columns of text: numbers, stamps, zones, units and names."""

from functools import lru_cache

from spancast.readings.cells import numbers, stamps
from spancast.readings.cells.shapes import shape_of

EMPTY, NUMBER, DATE, CLOCK, TEXT = "empty", "number", "date", "clock", "text"


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> str:
    """Whether a cell is empty, a number, a date, a time of day or other text."""
    return _kind(shape_of(cell))


@lru_cache(maxsize=4096)
def _kind(shape: str) -> str:
    """The kind of a cell, from its shape: its text with every digit turned to 0."""
    if numbers.is_missing(shape):
        return EMPTY
    if numbers.form_of(shape):
        return NUMBER
    form = stamps.form_of(shape)
    return TEXT if form is None else DATE if form.date else CLOCK
