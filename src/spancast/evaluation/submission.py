"""A submission: anyone's table of forecasts, read, checked and put on the periods to be scored."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, MINUTE, Columns, select
from spancast.errors import InputError
from spancast.evaluation.comparison import daily_test
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.history.clock import moments_of
from spancast.notes import Note, tell
from spancast.options import ReadOptions
from spancast.readings.cells import names
from spancast.readings.cells.units import power_factor
from spancast.readings.forecast_columns import forecast_columns, stated_unit, titles_of
from spancast.readings.forecast_tables import read_forecast_table
from spancast.wording import length_of_time

_LONGEST_LEAD = 366 * DAY
_MOST_CONFLICTS, _CONFLICTS_BY_THE_CLOCK = 0.01, 12
"""Differing forecasts for one period are a slip up to this share, or an hour of five minutes."""
_ODD_RATIO = 3
"""Forecasts this many times as large or as small as the readings must be in another unit."""
_SHIFTS = [sign * hours * HOUR for hours in range(1, 13) for sign in (-1, 1)]
"""The errors of stamps that are tried, besides one period: those of a wrong zone."""
_FAR_BETTER, _FAR_BETTER_IN_A_MONTH = 0.05, 0.15
"""Stamps are doubted if moving them saves over this share of all the error, or of a month's."""
_LEADS_IN_A_SHIFT = 6
"""Any forecast resembles the readings just before its issue. So only those that look this many
times as far ahead as a shift can show that their stamps are late by it, and the shift must save a
larger share of the error than it does of the lead."""
_CHANCE = 0.01
"""The p-value that a shift must reach, which is low since many are tried."""
_MOST_ROWS_SHIFTED = 20_000


def _table(source: Any, options: ReadOptions) -> pd.DataFrame:
    """Read a table of forecasts, and try again without --where if that fails.

    The option may have been meant only for the readings, if they come from a table of many sites.
    """
    try:
        return read_forecast_table(source, options)
    except InputError:
        if not options.where:
            raise
    return read_forecast_table(source, replace(options, where=()))


def _without_repeats(rows: Columns, name: str) -> Columns:
    """Keep the last of the sorted rows that have the same issue time and period.

    A few whose medians differ are noted. Many are refused, as the table called `name` then holds
    several sites or issues.
    """
    keys = [rows[key] for key in ("issued", "time") if key in rows]
    repeated = np.logical_and.reduce([key[1:] == key[:-1] for key in keys])
    conflicts = np.count_nonzero(repeated & (rows["median"][1:] != rows["median"][:-1]))
    if conflicts > max(_MOST_CONFLICTS * len(repeated), _CONFLICTS_BY_THE_CLOCK):
        raise InputError(
            f"{name} has several forecasts for {conflicts:,} periods. Add a column of issue times "
            "named issued, or choose one site with --where."
        )
    if conflicts:
        sentence = f"{name} has two forecasts for {conflicts:,} periods: the later row counts."
        tell(Note("forecasts-repeated", sentence))
    return select(rows, np.append(~repeated, True)) if repeated.any() else rows


@dataclass
class Submission:
    """One table of forecasts. What is mended, left out or doubted in it is told as a note."""

    name: str
    rows: Columns
    """The columns under spancast's names. `issued` and `bid` are there if the table has them."""
    coverage: float | None
    unit: str | None
    """The unit of power or energy, if the columns' names state one."""
    prefix: str = field(default="forecast", kw_only=True)
    """How this table's own options begin, as in --forecast-stamps."""

    @classmethod
    def read(
        cls, source: Any, name: str, options: ReadOptions, point: str | None, coverage: float | None
    ) -> Self:
        """Read a file or a DataFrame of forecasts, leaving out rows with an empty cell.

        `name` is what messages call it. `point` names the column of the point forecast and
        `coverage` the band to score, where the user gave them. A blank bid becomes the median.
        """
        table = _table(source, options)
        if options.tz is None and table["time"].dt.tz is not None:
            raise InputError(
                f"The stamps of {name} have a zone, and the readings' have none. Pass --tz."
            )
        values, coverage = forecast_columns(table, name, point, coverage)
        rows: Columns = dict(values)
        whole = np.logical_and.reduce([np.isfinite(column) for column in rows.values()])
        if not whole.any():
            raise InputError(
                f"{name}: no row has every column of the forecast. Remove the empty ones."
            )
        for title in (title for title in table if names.bare_key(str(title)) == "bid"):
            rows["bid"] = np.where(table[title].isna(), rows["median"], table[title])
        rows |= {key: moments_of(table[key]) for key in ("issued", "time") if key in table}
        if not whole.all():
            sentence = f"Rows of {name} left out, as they have empty cells: {(~whole).sum():,}."
            tell(Note("forecasts-left-out", sentence))
            rows = select(rows, whole)
        unit = stated_unit(titles_of(table[whole], [rows[key] for key in values]))
        return cls(name, _without_repeats(rows, name), coverage, unit)

    def convert_to(self, unit: str | None) -> None:
        """Convert to the readings' unit of power. An energy is that of the table's own period."""
        if (factor := power_factor(self.unit, unit, self.step or HOUR)) != 1:
            values = self.rows.keys() - {"issued", "time"}
            self.rows = self.rows | {key: factor * self.rows[key] for key in values}
            tell(Note("unit-converted", f"{self.name} was converted from {self.unit} to {unit}."))

    @property
    def step(self) -> int | None:
        """The usual seconds between the periods that are forecast."""
        gaps = np.diff(self.rows["time"])
        if "issued" in self.rows and (within := np.diff(self.rows["issued"]) == 0).any():
            gaps = gaps[within]
        lengths, counts = np.unique(gaps[gaps > 0], return_counts=True)
        return int(lengths[counts.argmax()]) if len(lengths) else None

    def aligned(self, outcomes: Outcomes, lead: int, delay: int) -> ForecastTable:
        """The forecasts on the outcomes' periods, ready to be scored.

        Finer rows are averaged, and lose their quantiles. Rows issued after their period began, or
        off the periods' grid, are left out. Notes say so, and say if the unit or the stamps look
        wrong. `lead` stands in for missing issue times and `delay` is how late readings come, both
        in seconds.
        """
        rows, coverage, period, step = self.rows, self.coverage, outcomes.period, self.step
        if step and step < period:
            rows, coverage = self._averaged(outcomes, step), None
            sentence = (
                f"{self.name} was averaged from {step // MINUTE} to {period // MINUTE} minutes. "
                "Quantiles do not average, so only its point counts."
            )
            tell(Note("forecasts-averaged", sentence))
        if "issued" not in rows:
            rows = rows | {"issued": rows["time"] + period - max(lead, period)}
            sentence = (
                f"{self.name} has no issue times, so it was taken as made {lead / HOUR:g} h ahead."
            )
            tell(Note("lead-assumed", sentence, "If not, pass --lead."))
        if (rows["time"] - rows["issued"] > _LONGEST_LEAD).any():
            raise InputError(
                f"{self.name} has forecasts from over a year ahead. Check its issue times."
            )
        late, astray = rows["time"] < rows["issued"], (rows["time"] - outcomes.start) % period != 0
        faults = {"issued after their period began": late, "they start within a period": astray}
        for cause, faulty in faults.items():
            sentence = f"Rows of {self.name} left out, as {cause}: {faulty.sum():,}."
            if faulty.any() and (late | astray).all():
                raise InputError(f"{sentence} None is left: check the stamps, --tz and --period.")
            if faulty.any():
                tell(Note("forecasts-left-out", sentence))
        rows = select(rows, ~(late | astray)) if (late | astray).any() else rows
        table = ForecastTable(rows, coverage, delay)
        if len(table) and not self._doubt_unit(table, outcomes):
            self._doubt_stamps(table, outcomes)
        return table

    def _averaged(self, outcomes: Outcomes, step: int) -> Columns:
        """The mean point and bid of each period that the finer rows cover whole."""
        keys = {name: self.rows[name] for name in ("issued",) if name in self.rows}
        keys["time"] = outcomes.history.floor(self.rows["time"])
        points = {name: self.rows[name] for name in ("median", "bid") if name in self.rows}
        groups = pd.DataFrame(keys | points).groupby(list(keys))
        means = groups.mean()[groups.size() * step == outcomes.period].reset_index()
        return {str(name): means[name].to_numpy() for name in means}

    def _doubt_unit(self, table: ForecastTable, outcomes: Outcomes) -> bool:
        """Tell, and return True, if the forecasts are far too large or small for the readings."""
        actual = np.abs(outcomes.of(table.rows["time"]))
        forecast, read = np.abs(table.rows["median"][~np.isnan(actual)]).sum(), np.nansum(actual)
        if (
            not forecast
            or not read
            or (ratio := max(forecast / read, read / forecast)) < _ODD_RATIO
        ):
            return False
        sentence = (
            f"{self.name} is {float(f'{ratio:.3g}'):,g} times as "
            f"{'large' if forecast > read else 'small'} as the readings, so its scores say little."
        )
        tell(Note("unit-doubtful", sentence, "Check their units."))
        return True

    def _doubt_stamps(self, table: ForecastTable, outcomes: Outcomes) -> None:
        """Tell the user if the forecasts fit the readings far better when shifted in time.

        Shifts of one period and of up to 12 hours are tried, and the best must pass a
        Diebold-Mariano test. Each month is tried by itself too, since a wrong zone may be an hour
        off in summer only.
        """
        rows = table.take(slice(None, None, len(table) // _MOST_ROWS_SHIFTED + 1)).rows
        period, times = outcomes.period, rows["time"]
        shifts = np.array(list(dict.fromkeys([-period, period, *_SHIFTS])))[:, None]
        as_stamped = np.abs(rows["median"] - outcomes.of(times))
        gains = as_stamped - np.abs(rows["median"] - outcomes.of(times + shifts))
        ahead = times + period - rows["issued"]
        # Any forecast resembles the readings just before its issue. So only far leads can show that
        # stamps are late, and the shift must then save more than its share of the lead.
        is_far = ahead >= -_LEADS_IN_A_SHIFT * shifts
        months = times.astype("datetime64[s]").astype("datetime64[M]")
        for own in [np.ones(len(times), bool), *(months == month for month in np.unique(months))]:
            best = int(np.nansum((gains * is_far)[:, own], axis=1).argmax())
            tried = own & is_far[best] & ~np.isnan(gains[best])
            gain, error = gains[best, tried], as_stamped[tried].sum()
            least = _FAR_BETTER if own.all() else _FAR_BETTER_IN_A_MONTH
            if gain.sum() <= error * max(least, -shifts[best, 0] / np.median(ahead[own])):
                continue
            days = np.unique(times[tried] // DAY, return_inverse=True)[1]
            test = daily_test(np.bincount(days, gain).astype(float), 1)
            if test and test["p_value"] < _CHANCE:
                span = outcomes.clock.text(times[own].min()), outcomes.clock.text(times[own].max())
                when = "" if own.all() else f" from {span[0][:10]} to {span[1][:10]}"
                saved = np.nansum(gains[:, own], axis=1) / np.nansum(as_stamped[own])
                shift = int(shifts[saved.argmax(), 0])
                sentence = (
                    f"The stamps of {self.name} look {length_of_time(abs(shift))} "
                    f"{'late' if shift < 0 else 'early'}{when}: moved by that, its error is "
                    f"{saved.max():.0%} smaller. So its scores say little."
                )
                remedy = (
                    f"If they name the end of each period, pass --{self.prefix}-stamps end. "
                    f"If they are in another zone, pass --{self.prefix}-tz."
                )
                tell(Note("stamps-doubtful", sentence, remedy, span=span))
                return
