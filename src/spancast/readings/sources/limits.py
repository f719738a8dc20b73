"""The limits on what the reader takes, so that too large an input is refused at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from spancast.errors import InputError

MAX_BYTES = 500_000_000
"""Of all the files of one series together, both packed and unpacked."""
MAX_FILES = 20_000
MAX_ROWS = 12_000_000
"""Ten years of 1-minute readings are 5.3 million rows."""
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 10_000_000
"""A workbook's cells pass through Python objects, at about ten times the memory of text."""
MAX_TABLE_CELLS = 50_000_000
"""Of a decision table."""
MAX_QUERY_CELLS = 50_000_000
"""A database's rows pass through Python objects too."""
MAX_YEARS = 50
MAX_STEPS = 30_000_000
"""The span divided by the finest step: what a regular grid over the readings would hold."""
_lowered_bytes: ContextVar[int] = ContextVar("lowered_bytes", default=2**62)
LONG_TABLE_TIMES = 8
"""A table of many sites may be this many times as large. Each site's rows keep to the limits."""
_times: ContextVar[int] = ContextVar("times", default=1)
_LESS = "Export fewer columns or a shorter time."


class TooLarge(InputError):
    """The data passes a limit of size."""


@contextmanager
def lowered_to(most_bytes: int) -> Iterator[None]:
    """Within this block, lower the limit of size to `most_bytes` after unpacking.

    The limits on cells and on text in memory are lowered to match.
    """
    earlier = _lowered_bytes.set(most_bytes)
    try:
        yield
    finally:
        _lowered_bytes.reset(earlier)


@contextmanager
def of_a_long_table() -> Iterator[None]:
    """Within this block, the limits on bytes, rows and cells are those of a table of many sites."""
    earlier = _times.set(LONG_TABLE_TIMES)
    try:
        yield
    finally:
        _times.reset(earlier)


def check_bytes(name: str, size: int, what: str = "holds") -> None:
    """Refuse too many bytes. `what` words the refusal, as in "unpacks to"."""
    if size > (limit := min(MAX_BYTES * _times.get(), _lowered_bytes.get())):
        raise TooLarge(f"{name} {what} more than the limit of {limit // 10**6} MB. {_LESS}")


def check_size(name: str, rows: int, columns: int, most_cells: int = MAX_CELLS) -> None:
    """Refuse a table with too many columns, rows or cells."""
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS * _times.get(), "rows"),
        (rows * columns, min(most_cells * _times.get(), _lowered_bytes.get() // 4), "cells"),
    ):
        if count > limit:
            raise TooLarge(f"{name} has {count:,} {what}, and the limit is {limit:,}. {_LESS}")


def check_memory(name: str, text_bytes: int) -> None:
    """Refuse too much text. Each cell takes its column's greatest width, so a file can swell."""
    if text_bytes > (limit := min(2 * MAX_BYTES * _times.get(), 4 * _lowered_bytes.get())):
        most = f"the limit of {limit // 10**6} MB in memory"
        raise TooLarge(f"{name} has more text than {most}. {_LESS}")
