"""A vendor's file as this site's forecast: its own rows and columns, in the readings' unit."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray, IntArray
from spancast.errors import InputError
from spancast.history.clock import moments_of
from spancast.history.history import History
from spancast.history.vintages import ALWAYS
from spancast.intake.grid import LONGEST_STEP
from spancast.intake.intake import Intake
from spancast.notes import Note, collected, tell
from spancast.options import ReadOptions
from spancast.quality.thresholds import SAME_LEVEL
from spancast.readings.cells.units import SHARES, WATTS, bracketed, electric_unit, power_factor
from spancast.readings.forecast_columns import forecast_columns, stated_unit, titles_of
from spancast.readings.forecast_tables import read_forecast_table
from spancast.readings.table.opening import tables_of
from spancast.readings.table.raw import Table
from spancast.weather.names import quantity_of

_MOST_REPEATED, _REPEATED_BY_THE_CLOCK = 0.01, 12
"""The share of periods, and the count, that may have two values because the clocks went back."""


class VendorTable:
    """One vendor's file, read and checked.

    `times` and `issued` are in seconds, `step` is the length of a row, and `columns` has the median
    and any band or quantiles, in the readings' unit. `coverage` is that of the band.
    """

    def __init__(self, source: Any, place: str, history: History, intake: Intake) -> None:
        """Read `source`, which messages call `place`, in the site's time zone and unit.

        The site's --where applies if the file has its column, and weather columns are dropped.
        Values given as shares, as negative generation or for several sites are refused.
        """
        self.place, self.history = place, history
        zone = history.clock.zone
        files = tables_of(source, ReadOptions(tz=zone))
        keys = {one: one.partition("=")[0].strip() for one in intake.read_options.where}
        where = [one for one, key in keys.items() if files[0].find(key) is not None]
        table = _without_weather(self._read(files, ReadOptions(tz=zone, where=where)))
        self._check_zone(table["time"])
        self.times = moments_of(table["time"])
        self.issued: IntArray = (
            moments_of(table["issued"]) if "issued" in table else np.full(len(table), ALWAYS)
        )
        gaps = np.diff(self.times)[(np.diff(self.issued) == 0) & (np.diff(self.times) > 0)]
        lengths, counts = np.unique(gaps[gaps <= LONGEST_STEP], return_counts=True)
        self.step = int(lengths[counts.argmax()]) if len(lengths) else history.period

        with collected():  # the blend learns for itself how far to trust the band
            columns, self.coverage = forecast_columns(table, place, None, None)
        titles = titles_of(table, columns.values())
        if intake.unit in WATTS and any(bracketed(title)[1] in SHARES for title in titles):
            raise InputError(f"{place}: its values are shares. Give them in {intake.unit}.")
        factor = power_factor(stated_unit(titles), intake.unit, self.step)
        self.columns = {name: factor * values for name, values in columns.items()}
        self._check_one_series(self.columns["median"], len(files))
        self._check_sign(self.columns["median"])

    def _read(self, files: list[Table], options: ReadOptions) -> pd.DataFrame:
        """Read the files. If day and month are in doubt, take the order that lies nearest the
        readings.
        """
        try:
            return read_forecast_table(files, options)
        except InputError:
            tables = []
            for order in ("day-first", "month-first"):
                with suppress(InputError):
                    tables.append(read_forecast_table(files, replace(options, date_order=order)))
            if len(tables) < 2:
                raise
        return min(tables, key=lambda one: np.abs(moments_of(one["time"]) - self.history.end).max())

    def _check_zone(self, times: pd.Series) -> None:
        """Refuse stamps with an offset if the readings have no zone. UTC passes, with a note."""
        if self.history.clock.zone is not None or times.dt.tz is None:
            return
        if any(stamp.utcoffset() for stamp in times.iloc[[0, -1]]):
            raise InputError(
                f"{self.place}: its stamps have a zone, and the readings' none. Pass --tz."
            )
        sentence = (
            f"{self.place}: its stamps are in UTC, so the readings' plain clock is taken as UTC "
            "too."
        )
        tell(Note("clock-assumed", sentence, "If it is not, pass --tz."))

    def _check_one_series(self, medians: FloatArray, files: int) -> None:
        """Refuse a table with several sites or runs in it that no column tells apart.

        Deliveries may overlap, so each of the `files` may have its own value for a period.
        """
        values = pd.Series(medians).groupby([self.issued, self.times]).nunique()
        repeated = int((values > files).sum())
        if repeated > min(
            max(_MOST_REPEATED * len(values), _REPEATED_BY_THE_CLOCK), len(values) / 2
        ):
            raise InputError(
                f"{self.place} has several forecasts for {repeated:,} periods. Keep this site's "
                "rows alone, or add a column of issue times named issued."
            )

    def _check_sign(self, medians: FloatArray) -> None:
        """Refuse a plant's forecast that gives generation as negative."""
        low, high = self.history.envelope
        said = medians[np.isfinite(medians)]
        is_negative = (
            len(said) and said.max() <= 0 and said.mean() < low - SAME_LEVEL * (high - low)
        )
        if self.history.generates and is_negative:
            raise InputError(f"{self.place}: its power is negative. Give generation as positive.")


def _without_weather(table: pd.DataFrame) -> pd.DataFrame:
    """The table without the weather columns that vendors often set beside the power."""
    titles = [str(title) for title in table if title not in ("issued", "time")]
    weather = [title for title in titles if _is_weather(title)]
    return table.drop(columns=weather) if weather != titles else table


def _is_weather(title: str) -> bool:
    """Whether a title names weather. A column that is called just "wind" may well be the power."""
    is_power = electric_unit(title) or title.strip().lower() == "wind"
    return quantity_of(title) is not None and not is_power
