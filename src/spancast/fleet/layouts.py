"""Read the rows of many sites at the cost of one, where they differ only in their numbers.

In a long table nearly all sites have the same stamps, and were written alike before. The reader
then does the same to each: it puts the rows in order, and turns the numbers into power. So one
site goes through the reader, and the others take its result with their own numbers.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.fleet.long_table import unshared
from spancast.forecasting.site import Site
from spancast.intake.delivery import Delivery
from spancast.intake.plans import plan_columns
from spancast.readings.table.raw import Table
from spancast.readings.values.power import scale_of


@dataclass(frozen=True)
class _Layout:
    """What the reader did to one site's rows."""

    read: Delivery
    order: IntArray
    """The rows in order of time."""
    scale: FloatArray | float
    """From the table's numbers to power."""
    places: dict[str, int]
    """Where the readings, and each of the other columns, stand in the table."""

    def applied_to(self, table: Table) -> Delivery:
        columns = {name: table.columns[at][self.order] for name, at in self.places.items()}
        values = columns.pop(self.read.column) * self.scale + 0.0
        return replace(self.read, values=values, columns=columns)


@dataclass
class Layouts:
    """The layouts that one batch of sites has shown so far."""

    _known: dict[Any, _Layout | None] = field(default_factory=dict)

    def read(self, site: Site, source: Any) -> Any:
        """Read a site's new rows, by reusing what the reader did for a site with the same stamps.

        Without such a site, they go through the reader. A table of plans is returned unread.
        """
        is_rows = isinstance(source, list) and len(source) == 1 and isinstance(source[0], Table)
        key = _key(site, source[0]) if is_rows else None
        if key and (layout := self._known.get(key)):
            return layout.applied_to(source[0])
        read = site.intake.read_any(unshared(source), site.history, site.options)
        if not isinstance(read, Delivery):
            return unshared(source)
        if key:
            self._known[key] = _layout_of(source[0], read)
        return read


def _key(site: Site, table: Table) -> Any:
    """A cache key that is equal for sites whose rows the reader would treat alike.

    It holds the site's file format and options, its stamps and text, and which cells are blank. It
    is None where the numbers themselves matter, as for a running total or a column of plans.
    """
    habits, options, reading = site.intake.habits, site.options, site.intake.read_options
    has_plans = any(plan_columns(options).values())
    if habits is None or habits.total_at is not None or len(reading.where) != 1 or has_plans:
        return None
    id_column = table.find(reading.where[0].partition("=")[0].strip())
    cells = [
        np.isfinite(column)
        if column.dtype.kind == "f" and name not in habits.time_columns
        else column
        for at, (name, column) in enumerate(zip(table.names, table.columns, strict=True))
        if at != id_column
    ]
    if table.unfinished and int(table.places[-1]) in table.unfinished:
        return None
    settings = (
        *(vars(habits) | {"total_row": None}).values(),
        *(vars(reading) | {"where": None}).values(),
    )
    inputs = options.kind, *site.intake.known_ahead, *options.observed
    return settings, inputs, *(one.tobytes() for one in cells)


def _layout_of(table: Table, read: Delivery) -> _Layout | None:
    """The order and the scale by which the reader turned `table` into `read`, to reuse for others.

    It is None unless the reader kept every row, had no doubts, and these two steps give exactly its
    result.
    """
    file = read.file
    if not (file and file.habits and file.log and file.places is not None):
        return None
    places = {name: table.find(name) for name in (read.column, *read.columns)}
    found = {name: at for name, at in places.items() if at is not None}
    is_plain = found.keys() == places.keys() and not any(
        table.columns[at].dtype.kind != "f" or np.isinf(table.columns[at]).any()
        for at in found.values()
    )
    if not is_plain or len(read.starts) != len(table) or any(note.lossy for note in file.log.notes):
        return None
    sign = -1 if file.habits.negated else 1
    scale = sign * scale_of(file.habits.unit, read.durations, False)
    by_place = np.argsort(table.places)
    layout = _Layout(read, by_place[table.places[by_place].searchsorted(file.places)], scale, found)
    again = layout.applied_to(table)
    pairs = [
        (again.values, read.values),
        *((again.columns[n], read.columns[n]) for n in read.columns),
    ]
    # Readings that are all zero would agree under any scale.
    is_telling = np.nan_to_num(read.values).any()
    return (
        layout
        if is_telling and all(np.array_equal(*pair, equal_nan=True) for pair in pairs)
        else None
    )
