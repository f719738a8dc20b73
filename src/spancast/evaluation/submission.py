"""Anyone's forecasts, from their own file to a table on the periods that are scored."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, MINUTE, Columns, select
from spancast.errors import InputError
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.history.clock import moments_of
from spancast.options import ReadOptions
from spancast.readings.cells.units import power_factor
from spancast.readings.forecast_columns import forecast_columns, stated_unit, titles_of
from spancast.readings.forecast_tables import read_forecast_table

_LONGEST_LEAD = 366 * DAY
_MOST_CONFLICTS = 0.01


def _table(source: Any, options: ReadOptions) -> pd.DataFrame:
    try:
        return read_forecast_table(source, options)
    except InputError:
        if not options.where:
            raise
    # Readings from a long table may go with forecasts of that one site.
    return read_forecast_table(source, replace(options, where=()))


def _without_repeats(rows: Columns, place: str, notes: list[str]) -> Columns:
    keys = [rows[name] for name in ("issued", "time") if name in rows]
    repeated = np.logical_and.reduce([key[1:] == key[:-1] for key in keys])
    conflicts = np.count_nonzero(repeated & (rows["median"][1:] != rows["median"][:-1]))
    if conflicts > max(_MOST_CONFLICTS * len(repeated), 12):
        raise InputError(
            f"{place} has several forecasts for {conflicts:,} periods. Add a column of issue times "
            "named issued, or choose one site with --where."
        )
    if conflicts:
        notes.append(f"{place} has two forecasts for {conflicts:,} periods: the later row counts.")
    return select(rows, np.append(~repeated, True)) if repeated.any() else rows


@dataclass
class Submission:
    name: str
    rows: Columns
    """`issued` is there only if the table has it."""
    coverage: float | None
    unit: str | None
    """That of power or energy, if the columns' names state one."""

    @classmethod
    def read(
        cls,
        source: Any,
        name: str,
        options: ReadOptions,
        point: str | None,
        coverage: float | None,
        notes: list[str],
    ) -> Self:
        """`options.tz` is the zone of the readings; None for a plain clock."""
        table = _table(source, options)
        if options.tz is None and table["time"].dt.tz is not None:
            raise InputError(
                f"The stamps of {name} have a zone, and the readings' have none. Pass --tz."
            )
        values, coverage = forecast_columns(table, name, point, coverage, notes)
        rows: Columns = dict(values)
        whole = np.logical_and.reduce([np.isfinite(column) for column in rows.values()])
        if not whole.any():
            raise InputError(
                f"{name}: no row has every column of the forecast. Remove the empty ones."
            )
        rows |= {key: moments_of(table[key]) for key in ("issued", "time") if key in table}
        if not whole.all():
            notes.append(f"Rows of {name} left out, as they have empty cells: {(~whole).sum():,}.")
            rows = select(rows, whole)
        unit = stated_unit(titles_of(table[whole], [rows[key] for key in values]))
        return cls(name, _without_repeats(rows, name, notes), coverage, unit)

    def convert_to(self, unit: str | None, notes: list[str]) -> None:
        """To the readings' unit of power. An energy is that of the table's own period."""
        if (factor := power_factor(self.unit, unit, self.step or HOUR)) != 1:
            values = self.rows.keys() - {"issued", "time"}
            self.rows = self.rows | {key: factor * self.rows[key] for key in values}
            notes.append(f"{self.name} was converted from {self.unit} to {unit}.")

    @property
    def step(self) -> int | None:
        """The usual seconds between the periods that are forecast."""
        gaps = np.diff(self.rows["time"])
        if "issued" in self.rows and (within := np.diff(self.rows["issued"]) == 0).any():
            gaps = gaps[within]
        lengths, counts = np.unique(gaps[gaps > 0], return_counts=True)
        return int(lengths[counts.argmax()]) if len(lengths) else None

    def aligned(self, outcomes: Outcomes, lead: int, delay: int, notes: list[str]) -> ForecastTable:
        """`lead` stands in for issue times that the table does not give."""
        rows, coverage, period, step = self.rows, self.coverage, outcomes.period, self.step
        if step and step < period:
            rows, coverage = self._averaged(outcomes, step), None
            notes.append(
                f"{self.name} was averaged from {step // MINUTE} to {period // MINUTE} minutes. "
                "Quantiles do not average, so only its point counts."
            )
        if "issued" not in rows:
            rows = rows | {"issued": rows["time"] + period - max(lead, period)}
        if (rows["time"] - rows["issued"] > _LONGEST_LEAD).any():
            raise InputError(
                f"{self.name} has forecasts from over a year ahead. Check its issue times."
            )
        if (late := rows["time"] < rows["issued"]).any():
            notes.append(
                f"Rows of {self.name} left out, as issued after their period began: {late.sum():,}."
            )
        if (astray := (rows["time"] - outcomes.history.start) % period != 0).any():
            notes.append(
                f"Rows of {self.name} left out, as they start within a period: {astray.sum():,}."
            )
        if (late | astray).all() and len(late):
            raise InputError(f"{notes[-1]} None is left: check the stamps, --tz and --period.")
        return ForecastTable(
            select(rows, ~(late | astray)) if (late | astray).any() else rows, coverage, delay
        )

    def _averaged(self, outcomes: Outcomes, step: int) -> Columns:
        keys = {name: self.rows[name] for name in ("issued",) if name in self.rows}
        keys["time"] = outcomes.history.floor(self.rows["time"])
        groups = pd.DataFrame(keys | {"median": self.rows["median"]}).groupby(list(keys))["median"]
        means = groups.mean()[groups.size() * step == outcomes.period].reset_index()
        return {str(name): means[name].to_numpy() for name in means}
