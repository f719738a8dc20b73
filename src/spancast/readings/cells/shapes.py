"""Cells grouped by shape, so that a column is parsed once for each way of writing it.

A shape is a cell with every digit turned to 0: "31.12.2024" has the shape "00.00.0000". A million
cells have a few shapes. Each is parsed once, and the digits of its cells are combined by NumPy.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spancast.arrays import IntArray

TextColumn = NDArray[np.bytes_]
"""A column of UTF-8 text, whose width is a multiple of 8."""

_CHUNK = 1 << 14  # rows that stay in the processor's cache
_SAMPLE = 24
_ZERO = ord("0")
_PLAIN = str.maketrans("\u2212\u2013\u2014\u2019", "---'", "\0\ufeff\u200e\u200f")
_TO_SHAPE = str.maketrans("123456789", "0" * 9)


@dataclass(frozen=True)
class Group:
    """The cells of a column that have one shape, with their digits."""

    shape: str
    rows: slice | IntArray
    digits: NDArray[np.uint8]
    """One row for each 0 of the shape, one column for each cell."""

    def number(self, span: tuple[int, int]) -> NDArray[Any]:
        """The digits within these characters of the shape, as one whole number for each cell."""
        first = self.shape.count("0", 0, span[0])
        count = self.shape.count("0", *span)
        total: NDArray[Any] = np.zeros(self.digits.shape[1], np.int32 if count < 10 else np.int64)
        for digit in self.digits[first : first + count]:
            total *= 10
            total += digit
        return total


def tidy(text: str) -> str:
    """Text without full-width forms, typographic dashes and stray space."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN)
    return " ".join(text.split())


@lru_cache(maxsize=4096)
def shape_of(text: str) -> str:
    """The tidied text with every digit turned to 0."""
    return tidy(text).translate(_TO_SHAPE)


def text_of(cell: bytes) -> str:
    return tidy(cell.decode(errors="replace"))


def as_cells(values: Any, longest: int = 128) -> TextColumn:
    """Any values as a column of text, each cut to `longest` bytes."""
    cells = np.array([str(value).encode()[:longest] for value in values], dtype="S")
    return cells.astype(f"S{-(-cells.itemsize // 8) * 8}")


def sample(cells: TextColumn) -> list[str]:
    """A few of the cells that are not empty, from all along the column."""
    spread = cells[:: max(1, len(cells) // _SAMPLE)]
    if np.count_nonzero(spread) < len(spread) // 2:
        filled = cells[cells != b""]
        spread = filled[:: max(1, len(filled) // _SAMPLE)]
    return [text for cell in spread.tolist() if (text := text_of(cell))]


def distinct(cells: TextColumn) -> tuple[IntArray, list[str]]:
    """A code for each cell, and the text of each code."""
    codes = _codes(_matrix(cells))
    firsts = np.zeros(codes.max(initial=-1) + 1, np.intp)
    firsts[codes] = np.arange(len(codes))
    return codes, [text_of(cell) for cell in cells[firsts].tolist()]


def groups(cells: TextColumn) -> Iterator[Group]:
    """A column's cells in groups of one shape, which is their text with every digit turned to 0.

    The column is worked through in chunks, so a long one may give a shape several times.
    """
    for start in range(0, len(cells), _CHUNK):
        matrix = _matrix(cells[start : start + _CHUNK])
        digits = matrix - np.uint8(_ZERO)
        shapes = matrix - digits * (digits < 10).view(np.uint8)
        words = shapes.view(np.uint64)
        if np.array_equal(words[1:], words[:-1]):
            yield from _group(cells, slice(start, start + len(matrix)), shapes[0], digits)
            continue
        codes = _codes(shapes).astype(np.int16)
        order = np.argsort(codes, kind="stable")
        for rows in np.split(order, np.cumsum(np.bincount(codes))[:-1]):
            yield from _group(cells, rows + start, shapes[rows[0]], digits.take(rows, axis=0))


def _group(
    cells: TextColumn, rows: slice | IntArray, shape: NDArray[np.uint8], digits: NDArray[np.uint8]
) -> Iterator[Group]:
    """Make the `Group` of the cells at `rows`, which are written alike but for their digits.

    `shape` is their common bytes with each digit turned to "0", and `digits` (rows, bytes) is each
    byte less that of "0". Full-width digits escape that step, so cells with them are converted to
    ASCII and grouped again, which may give several groups.
    """
    raw = shape.tobytes()
    text = text_of(raw.rstrip(b"\0"))
    if raw.isascii() or sum(map(text.count, "0123456789")) == raw.count(b"0"):
        yield Group(text, rows, digits.T[shape == _ZERO])
        return
    # Full-width digits: tidy each cell, and group them again.
    places = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
    tidied = (text_of(cell).encode("ascii", "replace").decode() for cell in cells[rows].tolist())
    for group in groups(as_cells(tidied)):
        yield Group(group.shape, places[group.rows], group.digits)


def _matrix(cells: TextColumn) -> NDArray[np.uint8]:
    """The bytes of a column of text, with shape (cells, width)."""
    return np.ascontiguousarray(cells).view(np.uint8).reshape(len(cells), cells.itemsize)


def _codes(matrix: NDArray[np.uint8]) -> IntArray:
    """A code from 0 for each row of bytes, which equal rows share.

    Rows are compared by a 64-bit multiplicative hash, as that is quicker than comparing text.
    """
    mixed = np.zeros(len(matrix), np.uint64)
    for word in matrix.view(np.uint64).T:
        mixed ^= word
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return pd.factorize(mixed)[0]
