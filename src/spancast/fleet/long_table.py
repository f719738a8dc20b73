"""Split a long table, in which several sites have their rows, by its column of ids."""

from collections.abc import Callable, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import replace
from typing import Any

import numpy as np

from spancast.databases import Query, queried
from spancast.errors import InputError
from spancast.fleet.listing import id_columns
from spancast.notes import Note, tell
from spancast.options import ReadOptions
from spancast.readings.cells import names
from spancast.readings.log import Log
from spancast.readings.sources import limits
from spancast.readings.table.opening import tables_of
from spancast.readings.table.raw import Table, stack

_LONGEST_NUMBER = 5
"""An id of more digits than this does not equal a plan's or the weather's value by chance."""


Held = Callable[[], Mapping[str, int]]
"""Gives the time of each site's last reading. Only a database needs it, to send just the news."""


@limits.of_a_long_table()
def split(
    source: Any, key: str | None, options: ReadOptions, held: Held = dict
) -> dict[str, Table]:
    """The rows of each site in a long table, in the order in which the sites first appear.

    `key` is the column that names the sites. Without one, "unique_id" or "site" does. A table
    with no rows has no sites.
    """
    keys = id_columns(key)
    if isinstance(source := queried(source, options.query, None), Query):
        source = source.for_sites(keys[0], held())
    table = stack(tables_of(source, with_ids_as_text(options, key)))
    if not len(table):
        return {}
    if (found := id_column(table, key)) is None:
        raise InputError(
            f"{table.log.name} has no column {names.quoted(keys[0])} to tell the sites apart. "
            f"Name one of {names.listed(table.names)} with --id."
        )
    return by_label(table, found)


def with_ids_as_text(options: ReadOptions, key: str | None) -> ReadOptions:
    """A column in `where` is kept as text, so "007" and an 18-digit meter number stay whole."""
    return replace(options, where=[f"{one}=" for one in id_columns(key)])


def id_column(table: Table, key: str | None, sites: AbstractSet[str] = frozenset()) -> int | None:
    """The position of the column that names each row's site, if the table has one.

    A table without one is for every site. So one that names `sites` under another title is refused.
    """
    keys = id_columns(key)
    if (found := next((at for at in map(table.find, keys) if at is not None), None)) is not None:
        return found
    for at, title in enumerate(table.names if sites and len(table) else ()):
        first = table.text(at, 0)
        may_be_a_value = first.lstrip("-").isdecimal() and len(first) <= _LONGEST_NUMBER
        if first in sites and not (
            may_be_a_value and {"id", "site"}.isdisjoint(names.words(title))
        ):
            raise InputError(
                f"{table.log.name} names sites in {names.quoted(title)}, so its rows cannot be for "
                f"all of them. Call that column {names.quoted(keys[0])}."
            )
    return None


def by_label(table: Table, column: int) -> dict[str, Table]:
    """Split a table by the labels in one column, with one sort. Rows without a label are noted."""
    codes, labels = table.labels(column)
    # Cells that differ only in their padding have one label.
    distinct, merged = np.unique(labels, return_inverse=True)
    order = np.argsort(codes := merged[codes], kind="stable")
    ends = np.cumsum(counts := np.bincount(codes, minlength=len(distinct)))
    columns, places = [cells[order] for cells in table.columns], table.places[order]
    kept = np.flatnonzero(counts)
    parts = {}
    for at in kept[np.argsort(order[(ends - counts)[kept]])].tolist():
        rows = slice(ends[at] - counts[at], ends[at])
        own = [cells[rows] for cells in columns]
        parts[str(distinct[at])] = replace(table, columns=own, places=places[rows])
    parts.pop(table.names[column], None)  # the header again, where files were joined end to end
    if unnamed := parts.pop("", None):
        sentence = (
            f"{table.log.name}: {names.quoted(table.names[column])} is blank in "
            f"{table.log.lines(unnamed.places)}, so no site took those rows."
        )
        tell(Note("rows-without-site", sentence, "Fill in their site."))
    return parts


def unshared(source: Any) -> Any:
    """A source for one site to read. Reading writes in a table's log, so it gets its own.

    The limits of size for one series apply here.
    """
    if not (isinstance(source, list) and source and isinstance(source[0], Table)):
        return source
    limits.check_size(source[0].log.name, sum(map(len, source)), len(source[0].names))
    return [replace(t, log=Log(t.log.files, t.log.word, list(t.log.notes))) for t in source]
