"""Anyone's table of forecasts, as it is read to be scored or to be blended in."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from spancast.arrays import Columns, select
from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.cells import names
from spancast.readings.forecast_columns import forecast_columns
from spancast.readings.table.opening import tables_of
from spancast.readings.timed import with_times

_MOST_CONFLICTS, _CONFLICTS_BY_THE_CLOCK = 0.01, 12
"""Differing forecasts for one period are a slip up to this share, or an hour of five minutes."""


@dataclass
class Forecasts:
    """One table of forecasts, in order of issue and time. Stamps are starts, in seconds."""

    name: str
    rows: Columns
    """The columns under spancast's names. `issued` and `bid` are there if the table has them."""
    coverage: float | None
    """That of `lower` and `upper`; None where there is no band."""
    unit: str | None
    """The unit that the columns' names state, if any."""
    files: int
    """How many files it came from. Deliveries may overlap, so each may have a period again."""

    @classmethod
    def read(
        cls,
        source: Any,
        name: str,
        options: ReadOptions,
        point: str | None = None,
        coverage: float | None = None,
        takes_utc: bool = False,
    ) -> Self:
        """Read files or a DataFrame of forecasts, which messages call `name`.

        `point` names the column of the point forecast and `coverage` the band, where the user gave
        them. The site's --where applies if the table has its column. `takes_utc` is as in
        `Timed.numbers_by_time`. A blank bid becomes the median.
        """
        tables = tables_of(source, options)
        options = replace(options, where=tables[0].applicable(options.where))
        table = with_times(tables, options).numbers_by_time(takes_utc=takes_utc)
        rows: Columns
        rows, coverage, unit = forecast_columns(table, name, point, coverage)
        for title in (title for title in table if names.bare_key(str(title)) == "bid"):
            rows["bid"] = np.where(table[title].isna(), rows["median"], table[title])
        rows |= {key: table[key].to_numpy() for key in ("issued", "time") if key in table}
        return cls(name, rows, coverage, unit, len(tables))

    @property
    def keys(self) -> list[str]:
        """The columns that tell the rows apart: any `issued`, and `time`."""
        return [key for key in ("issued", "time") if key in self.rows]

    @property
    def step(self) -> int | None:
        """The usual seconds between the periods that are forecast."""
        gaps = np.diff(self.rows["time"])
        if "issued" in self.rows and (within := np.diff(self.rows["issued"]) == 0).any():
            gaps = gaps[within]
        lengths, counts = np.unique(gaps[gaps > 0], return_counts=True)
        return int(lengths[counts.argmax()]) if len(lengths) else None

    def drop_repeats(self) -> int:
        """Keep the last row of each issue and period, and return how many others differed.

        Many that differ within a file are refused, as it then holds several sites or issues.
        """
        rows = self.rows
        repeated = np.logical_and.reduce([np.diff(rows[key]) == 0 for key in self.keys])
        differing = np.cumsum(~repeated)[repeated & (np.diff(rows["median"]) != 0)]
        periods = np.count_nonzero(~repeated) + 1
        conflicts = np.count_nonzero(np.bincount(differing) >= self.files)
        if conflicts > min(max(_MOST_CONFLICTS * periods, _CONFLICTS_BY_THE_CLOCK), periods / 2):
            raise InputError(
                f"{self.name} has several forecasts for {conflicts:,} periods. Add a column of "
                "issue times named issued, or keep one site's rows, as --where does."
            )
        self.rows = select(rows, np.append(~repeated, True)) if repeated.any() else rows
        return len(differing)

    def averaged(self, values: Columns, step: int, origin: int, period: int) -> Columns:
        """The means of `values` over each period that the rows of one issue cover whole.

        `values` has columns beside these rows, which each last `step` seconds. The periods start at
        `origin` and every `period` seconds. Rows are cut into pieces that fit both lengths. The
        result has the `keys` too.
        """
        piece, keys = math.gcd(step, period), self.keys
        rows = {key: self.rows[key] for key in keys} | values
        pieces = pd.DataFrame({name: one.repeat(step // piece) for name, one in rows.items()})
        pieces["time"] = np.add.outer(rows["time"], np.arange(0, step, piece)).ravel()
        pieces = pieces.drop_duplicates(keys, keep="last")
        pieces["time"] -= (pieces["time"] - origin) % period
        groups = pieces.groupby(keys)
        means = groups.mean()[groups.size() == period // piece].reset_index()
        return {str(name): means[name].to_numpy() for name in means}
