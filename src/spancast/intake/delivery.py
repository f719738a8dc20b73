"""One batch of a site's readings as plain arrays, whether it came from a file or a long table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.readings.cells.zones import zone_name
from spancast.readings.series import Readings


@dataclass(frozen=True)
class Rows:
    """Readings in order of time, before they are put on a grid. Times are seconds since 1970."""

    starts: IntArray
    durations: IntArray
    values: FloatArray

    @classmethod
    def of(cls, table: FloatArray) -> Self:
        """From (rows, 3) starts, durations and values, in any order."""
        table = table[np.argsort(table[:, 0], kind="stable")]
        return cls(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2])

    @property
    def table(self) -> FloatArray:
        """(rows, 3) The starts, durations and values."""
        return np.column_stack([self.starts, self.durations, self.values])

    @property
    def ends(self) -> IntArray:
        return self.starts + self.durations

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: slice | BoolArray | IntArray) -> "Rows":
        return Rows(self.starts[chosen], self.durations[chosen], self.values[chosen])


@dataclass(frozen=True)
class Delivery:
    """The rows of one site's table, as the reader gave them or with other values put in.

    `update` takes one in place of a file or a frame, so a fleet can read one site's rows and hand
    the others the result with their own numbers. The readings are checked as any others are.
    """

    starts: IntArray
    """When each row starts, rising, in seconds since 1970: UTC, or the plain clock's own."""
    durations: IntArray
    """Each row's length in seconds."""
    values: FloatArray
    """The readings as power, with generation positive. NaN in a row that has none."""
    columns: Mapping[str, FloatArray]
    """The other columns that the site's options name. One that is left out says nothing."""
    zone: str | None
    """The site's time zone; None for a plain clock."""
    column: str
    """What the readings are called."""
    unit: str | None
    name: str = "readings"
    """What messages call the source."""
    file: Readings | None = None
    """What the reader made of the source; None for a new plant that has no source."""

    @classmethod
    def of(cls, readings: Readings) -> Self:
        """The arrays of what the reader gave."""
        table, zone = readings.table, getattr(readings.table.index, "tz", None)
        columns = dict(zip(table.columns.tolist(), table.to_numpy(np.float64).T, strict=True))
        values = columns.pop(readings.column)
        given = {name: one for name, one in columns.items() if name not in readings.absent}
        about = None if zone is None else zone_name(zone), readings.column, readings.unit
        return cls(
            readings.starts, readings.durations, values, given, *about, readings.name, readings
        )

    @property
    def rows(self) -> Rows:
        """The rows that have a reading."""
        return Rows(self.starts, self.durations, self.values)[np.isfinite(self.values)]

    def table_of(self, names: list[str] | tuple[str, ...]) -> FloatArray:
        """(rows, names) These columns, with NaN for one that was left out."""
        table = np.empty((len(self.starts), len(names)))
        for at, name in enumerate(names):
            table[:, at] = self.columns.get(name, np.nan)
        return table
