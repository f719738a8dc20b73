"""A submission: anyone's table of forecasts, read, checked and put on the periods to be scored."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, Columns, FloatArray, select
from spancast.errors import InputError
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.significance import daily_test
from spancast.notes import Note, tell
from spancast.options import ReadOptions
from spancast.readings.cells.units import power_factor
from spancast.readings.forecasts import Forecasts
from spancast.wording import length_of_time

_LONGEST_LEAD = 366 * DAY
_ODD_RATIO = 3
"""Forecasts this many times as large or as small as the readings must be in another unit."""
_SHIFTS = range(HOUR, 13 * HOUR, HOUR)
"""The errors of stamps that are tried both ways, besides one period: those of a wrong zone."""
_BETTER, _BETTER_IN_A_MONTH = 0.03, 0.15
"""Stamps are doubted if moving them saves over this share of all the error, or of a month's. A
day-ahead wind forecast that is an hour off loses about 4%, and half an hour costs little."""
_LEADS_IN_A_SHIFT = 3
"""Only forecasts that look this many times as far ahead as a shift can show that their stamps are
late by it. Nearer ones trail the readings anyway."""
_CHANCE = 0.002
"""The p-value that a shift must reach, which is low since many are tried."""
_MOST_ROWS_SHIFTED = 20_000


def _savings(errors: FloatArray) -> FloatArray:
    """The share of the error that each shift saves, from errors (shifts, rows) led by no shift."""
    gains = errors[0] - errors
    return np.asarray(np.nansum(gains, axis=1) / max(np.nansum(errors[0]), 1e-300))


@dataclass
class Submission(Forecasts):
    """Forecasts to be scored. What is mended, left out or doubted in them is told as a note."""

    prefix: str = field(default="forecast", kw_only=True)
    """How this table's own options begin, as in --forecast-stamps."""

    @classmethod
    def of(
        cls, source: Any, name: str, options: ReadOptions, point: str | None, coverage: float | None
    ) -> Self:
        """Read a table as `Forecasts.read` does, without rows that repeat or have an empty cell."""
        try:
            found = cls.read(source, name, options, point, coverage)
        except InputError:  # --where may have been meant only for the readings
            if not options.where:
                raise
            found = cls.read(source, name, replace(options, where=()), point, coverage)
        whole = np.logical_and.reduce([np.isfinite(column) for column in found.rows.values()])
        if not whole.any():
            raise InputError(
                f"{name}: no row has every column of the forecast. Remove the empty ones."
            )
        if not whole.all():
            sentence = f"Rows of {name} left out, as they have empty cells: {(~whole).sum():,}."
            tell(Note("forecasts-left-out", sentence))
            found.rows = select(found.rows, whole)
        if conflicts := found.drop_repeats():
            sentence = f"{name} has two forecasts for {conflicts:,} periods: the later row counts."
            tell(Note("forecasts-repeated", sentence))
        return found

    def convert_to(self, unit: str | None) -> None:
        """Convert to the readings' unit of power. An energy is that of the table's own period."""
        if (factor := power_factor(self.unit, unit, self.step or HOUR)) != 1:
            values = self.rows.keys() - {"issued", "time"}
            self.rows = self.rows | {key: factor * self.rows[key] for key in values}
            tell(Note("unit-converted", f"{self.name} was converted from {self.unit} to {unit}."))

    def aligned(self, outcomes: Outcomes, lead: int, delay: int) -> ForecastTable:
        """The forecasts on the outcomes' periods, ready to be scored.

        Finer rows are averaged, and lose their quantiles. Rows issued after their period began, or
        off the periods' grid, are left out. Notes say so, and say if the unit or the stamps look
        wrong. `lead` stands in for missing issue times and `delay` is how late readings come, both
        in seconds.
        """
        rows, coverage, period, step = self.rows, self.coverage, outcomes.period, self.step
        if step and step < period:
            points: Columns = {name: rows[name] for name in ("median", "bid") if name in rows}
            rows, coverage = self.averaged(points, step, outcomes.start, period), None
            sentence = (
                f"{self.name} was averaged from {step // MINUTE} to {period // MINUTE} minutes. "
                "Quantiles do not average, so only its point counts there."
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

        Shifts of one period and of up to 12 hours are tried. Any forecast resembles the readings
        just before its issue, so the best shift must save more than it does for persistence. It
        must also beat the opposite shift in a Diebold-Mariano test. Sound stamps favour neither,
        so that sees a wrong hour from fewer days than a test against no shift would.
        Each month is tried by itself too, since a wrong zone may be an hour off in summer only.
        """
        rows = table.take(slice(None, None, len(table) // _MOST_ROWS_SHIFTED + 1)).rows
        period, times = outcomes.period, rows["time"]
        # No shift comes first, and `errors[-at]` is for the opposite of `shifts[at]`.
        sizes = np.unique([period, *_SHIFTS])
        shifts = np.concatenate([[0], sizes, -sizes[::-1]])
        read = outcomes.of(times + shifts[:, None])
        errors = np.abs(rows["median"] - read)
        persistence = np.abs(outcomes.of(rows["issued"] - table.delay - period) - read)
        months = times.astype("datetime64[s]").astype("datetime64[M]")
        for own in [np.ones(len(times), bool), *(months == month for month in np.unique(months))]:
            lead = np.median((times + period - rows["issued"])[own])
            saved = np.where(-_LEADS_IN_A_SHIFT * shifts <= lead, _savings(errors[:, own]), 0)
            best = int(saved.argmax())
            least = _BETTER if own.all() else _BETTER_IN_A_MONTH
            if saved[best] <= least + max(_savings(persistence[:, own])[best], 0):
                continue
            gain = np.nan_to_num(errors[-best, own] - errors[best, own])
            days = np.unique(times[own] // DAY, return_inverse=True)[1]
            test = daily_test(np.bincount(days, gain).astype(float), 1)
            if test and test["p_value"] < _CHANCE:
                span = outcomes.clock.text(times[own].min()), outcomes.clock.text(times[own].max())
                when = "" if own.all() else f" from {span[0][:10]} to {span[1][:10]}"
                shift = int(shifts[best])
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
