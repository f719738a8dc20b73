"""Forecasts to be scored, whoever made them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from spancast.arrays import BoolArray, Columns, FloatArray, IntArray
from spancast.errors import InputError
from spancast.evaluation.outcomes import Outcomes
from spancast.methods.schedule import is_day_ahead_row
from spancast.readings.forecast_columns import level_columns

_VALUES_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 50_000, 4000


def last_for_each_period(times: IntArray) -> IntArray:
    """The index of each period's last row, in order of time. The rows are in order of issue."""
    return np.asarray(len(times) - 1 - np.unique(times[::-1], return_index=True)[1])


@dataclass(frozen=True)
class ForecastTable:
    """The columns of a forecast table, in order of issue and time. Stamps are in seconds."""

    rows: Columns
    coverage: float | None
    """That of `lower` and `upper`; None where there is no band."""
    delay: int = 0
    sources: list[str] = field(default_factory=list)
    """The names behind the codes in `source`."""

    def __len__(self) -> int:
        return len(self.rows["time"])

    @property
    def level_columns(self) -> dict[float, str]:
        """Each quantile level's column name, such as {0.05: "lower"}, by rising level."""
        return level_columns(self.rows, self.coverage)

    @property
    def levels(self) -> list[float]:
        return list(self.level_columns)

    def quantiles(self, levels: list[float]) -> FloatArray:
        """The forecasts at these levels, as (levels, rows)."""
        columns = self.level_columns
        return np.stack([self.rows[columns[level]] for level in levels])

    def take(self, chosen: slice | IntArray | BoolArray) -> Self:
        return replace(self, rows={name: column[chosen] for name, column in self.rows.items()})

    def at_gate(self, outcomes: Outcomes, gate: str) -> Self:
        """The day-ahead forecasts: for each day, the last one issued by the gate on its eve."""
        kept = is_day_ahead_row(self.rows["issued"], self.rows["time"], outcomes.clock, gate)
        if not kept.any():
            raise InputError(f"--gate {gate}: no forecast for a day was issued by then on its eve.")
        return self.take(kept)

    def scored_chunks(self, outcomes: Outcomes) -> Iterator[tuple[IntArray, Self]]:
        """The rows that have an outcome, with their indices, in chunks that fit a CPU's cache."""
        size = max(_VALUES_AT_ONCE // len(self.levels), _FEWEST_ROWS_AT_ONCE)
        for first in range(0, len(self), size):
            chunk = self.take(slice(first, first + size))
            known = np.flatnonzero(~np.isnan(outcomes.of(chunk.rows["time"])))
            if len(known):
                yield first + known, chunk if len(known) == len(chunk) else chunk.take(known)

    def leads(self, period: int) -> IntArray:
        """Periods from the issue to the end of the period that is forecast, rounded up."""
        return np.asarray(1 - (self.rows["issued"] - self.rows["time"]) // period)

    def known(self, outcomes: Outcomes) -> IntArray:
        """For each row, the index in the outcomes of the first period not yet read at its issue."""
        return outcomes.place(self.rows["issued"] - self.delay)
