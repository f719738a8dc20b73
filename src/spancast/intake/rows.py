"""New readings as rows, on their way from a table to the grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import DAY, MINUTE, BoolArray, FloatArray, IntArray
from spancast.errors import InputError
from spancast.history.history import History
from spancast.notes import Note, tell
from spancast.readings.series import Readings

_KEEP_FINER_READINGS = 7 * DAY
_TIMES_OVER = 6


@dataclass(frozen=True)
class Rows:
    """Readings in order of time, before they are put on the grid."""

    starts: IntArray
    durations: IntArray
    values: FloatArray

    @classmethod
    def of(cls, table: FloatArray) -> Self:
        return cls(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2])

    @classmethod
    def read(cls, readings: Readings) -> "Rows":
        """The rows of a table that have a reading."""
        values = columns_of(readings, [readings.column])[:, 0]
        return cls(readings.starts, readings.durations, values)[np.isfinite(values)]

    @property
    def table(self) -> FloatArray:
        return np.column_stack([self.starts, self.durations, self.values])

    @property
    def ends(self) -> IntArray:
        return self.starts + self.durations

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: slice | BoolArray | IntArray) -> "Rows":
        return Rows(self.starts[chosen], self.durations[chosen], self.values[chosen])


def columns_of(readings: Readings, names: list[str]) -> FloatArray:
    titles = readings.table.columns.tolist()
    return readings.table.to_numpy(np.float64)[:, [titles.index(name) for name in names]]


def with_waiting(history: History, finer: FloatArray, new: Rows) -> Rows:
    """A lone reading was a stray if new ones come before it."""
    waiting = Rows.of(finer)
    waiting = waiting[~np.isin(waiting.starts, new.starts)] if len(waiting) else waiting
    if not len(waiting):
        return new
    fresh = new.starts[new.ends > history.end]
    kept = waiting.starts < max(history.end + history.period, fresh[0] if len(fresh) else 2**62)
    rows = Rows.of(np.concatenate([new.table, waiting[kept].table]))
    return rows[np.argsort(rows.starts, kind="stable")]


def fit_for_grid(history: History, rows: Rows, name: str) -> tuple[Rows, FloatArray]:
    """The rows that the grid can take, and those of them that later rows may need."""
    step = max(history.step, history.reading_step)
    coarse = rows.durations > step
    if len(history.values) and (coarse & (rows.starts >= history.end)).any():
        raise InputError(
            f"{name}: the readings are {rows.durations.max() / MINUTE:g} minutes apart, "
            f"and the model needs them every {step / MINUTE:g}. Fit a new model on "
            "the coarser feed."
        )
    rows = rows[~coarse & (rows.starts >= history.start)]
    recent = rows.starts > rows.starts.max(initial=0) - _KEEP_FINER_READINGS
    return rows, rows[recent & (rows.durations % history.step > 0)].table


def without_cut_row(history: History, finer: FloatArray, rows: Rows, readings: Readings) -> Rows:
    """A last line that has lost the digits of a known reading does not correct it."""
    if not (last := readings.unfinished):
        return rows
    start = readings.starts[last.row]
    place = int(history.count_by(start))
    known = np.append(finer[finer[:, 0] == start, 2], history.readings(place, place + 1))[0]
    if np.isnan(known) or not last.could_be_cut_from(float(known)):
        return rows
    note = f"the last line is cut short, so the known reading of {known:g} stays"
    tell(Note("last-line-cut", f"{readings.name}: {note}."))
    return rows[rows.starts != start]


def over_capacity(history: History, capacity: float, first: int) -> list[str]:
    stop = len(history.values)
    ceiling = history.ceiling(history.end, capacity)
    if not (history.readings(first, stop) > ceiling).any():
        return []
    recent = history.readings(min(first, stop - 7 * DAY // history.step), stop)
    if len(over := recent[recent > ceiling]) < _TIMES_OVER:
        return []
    return [
        f"{len(over):,} readings pass --capacity {capacity:g} by much, up to {over.max():g}. No "
        "band holds them. Check the unit, and fit again with a higher --capacity or none"
    ]
