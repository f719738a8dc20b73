"""A forecast, as the user gets it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spancast.arrays import DAY, Columns, FloatArray
from spancast.errors import InputError
from spancast.forecasting.issuing import IssuedForecasts
from spancast.forecasting.parts import expert_weights
from spancast.forecasting.scenarios import (
    PEAK_PATHS,
    PeakPaths,
    peak_rows,
    peaks_frame,
    scenario_frame,
    scenario_values,
)
from spancast.history.clock import Clock
from spancast.history.vintages import ALWAYS, Feed, runs_at
from spancast.notes import Note
from spancast.options import ForecastOptions
from spancast.options.records import MAX_PATH_PERIODS
from spancast.wording import band_name

_MOST_ROWS_SHOWN = 48
"""A notebook shows this many periods of a forecast."""


def source_labels(sources: Sequence[str]) -> NDArray[np.object_]:
    """What the `source` column says: for each source, its label with fresh and stale readings."""
    return np.array([[name, f"{name} (stale readings)"] for name in sources], dtype=object)


def to_frame(rows: Columns, clock: Clock, sources: Sequence[str]) -> pd.DataFrame:
    """A forecast table's plain columns as users get them, with local times and named sources."""
    columns: dict[str, Any] = dict(rows)
    columns["issued"], columns["time"] = clock.stamps(rows["issued"]), clock.stamps(rows["time"])
    columns["source"] = source_labels(sources)[rows["source"], columns.pop("stale").astype(int)]
    return pd.DataFrame(columns)


@dataclass(kw_only=True, repr=False)
class ForecastTables:
    """One issue of a site or of a group: its table, its scenarios and its daily peaks."""

    rows: Columns
    """The table as plain columns, with times in seconds since 1970."""
    clock: Clock
    sources: Sequence[str]
    """The names behind the codes in the table's `source`."""
    options: ForecastOptions
    unit: str | None
    paths: FloatArray | None = None
    """Periods by scenarios."""
    notes: list[Note] = field(default_factory=list)
    """What the user should know of this forecast, such as flagged readings or missing weather."""
    draw_peak_paths: Callable[[], PeakPaths] | None = None
    """How a group, or a site that its group has reconciled, simulates its outcomes."""

    @property
    def moment(self) -> int:
        """When the forecast was issued, in seconds since 1970."""
        return int(self.rows["issued"][0])

    @property
    def issued(self) -> pd.Timestamp:
        """When the forecast was issued, on the site's clock."""
        return self.clock.stamps(self.rows["issued"][:1])[0]

    @property
    def stale(self) -> bool:
        """Whether the latest readings were missing or unsound when it was issued."""
        return bool(self.rows["stale"].any())

    @cached_property
    def _peak_paths(self) -> PeakPaths | None:
        """The simulated outcomes from which peaks are read, or None if there can be none."""
        is_short = len(self.rows["time"]) <= MAX_PATH_PERIODS
        return self._drawn_paths() if is_short else None

    def _drawn_paths(self) -> PeakPaths | None:
        """Simulate the outcomes, if this forecast has been told how."""
        return self.draw_peak_paths() if self.draw_peak_paths else None

    def _peaks(self, with_readings: bool) -> Columns:
        """Each day's peak in the simulated outcomes and, if asked, in today's readings."""
        if (paths := self._peak_paths) is None:
            return {}
        times = self.rows["time"]
        # Without readings, they are said to have ended before the forecast's first day began.
        until = paths.known_until if with_readings else int(times[0]) - 2 * DAY
        return peak_rows(paths.values, times, self.moment, until, paths.history, self.options)

    @cached_property
    def peak_rows(self) -> Columns:
        """What `peaks` gives, as plain columns; none where it would refuse."""
        return self._peaks(with_readings=True)

    @property
    def coming_peaks(self) -> Columns:
        """As `peak_rows`, but only of the periods that are forecast: nobody can act on the past."""
        return self._peaks(with_readings=False)

    @property
    def asked_peaks(self) -> Columns:
        """`peak_rows`, if the options ask for a table of them beside the forecast."""
        return self.peak_rows if self.options.writes_peaks else {}

    def to_frame(self) -> pd.DataFrame:
        """One row for each period: issued, time, lower, median, upper, and what else was asked."""
        return to_frame(self.rows, self.clock, self.sources)

    def scenarios(self) -> pd.DataFrame:
        """One row for each scenario and period: issued, scenario, time, value, probability."""
        if self.paths is None:
            raise InputError("No scenarios were asked for. Pass --scenarios 200.")
        return scenario_frame(self.paths, self.moment, self.rows["time"], self.clock)

    def peaks(self) -> pd.DataFrame:
        """One row for each local day: the band of its highest period, and the likeliest `time`.

        `time_chance` is the chance that the peak falls then, and `above` that the day passes the
        threshold. With a low threshold, `below` and the columns that begin with `low_` say the same
        of the day's lowest period. `whole` is false where part of the day is neither read nor
        forecast.
        """
        if not self.peak_rows:
            raise InputError(
                f"Peaks need the default method, and up to {MAX_PATH_PERIODS:,} periods."
            )
        return peaks_frame(self.peak_rows, self.clock)

    def __repr__(self) -> str:
        heading, table = self._shown()
        return f"{heading}\n{table!r}"

    def _repr_html_(self) -> str:
        heading, table = self._shown()
        return f"<p>{escape(heading)}</p>{table.to_html(max_rows=_MOST_ROWS_SHOWN)}"

    def _shown(self) -> tuple[str, pd.DataFrame]:
        """The heading and the table that a prompt or a notebook shows."""
        heading = f"Forecast of {self.options.kind} issued {self.issue_text()}"
        return heading, self.to_frame().drop(columns="issued").set_index("time")

    def issue_text(self) -> str:
        """Such as "2024-05-01 10:00 CEST, with a 90% band, in MW"."""
        issued, band = f"{self.issued:%Y-%m-%d %H:%M %Z}".rstrip(), band_name(self.options.coverage)
        return f"{issued}, with a {band}" + (f", in {self.unit}" if self.unit else "")


@dataclass(kw_only=True, repr=False)
class Forecast(ForecastTables):
    """What `predict` returns: one issue's table, with its scenarios, its peaks and its notes."""

    made: IssuedForecasts
    weather_credit: str | None = None
    """To be shown with the forecast, where the weather's licence asks for it."""
    own_notes: list[Note] = field(default_factory=list)
    """Those of the notes that came up in making it, rather than in the last fit or update."""

    @property
    def weather_run(self) -> pd.Timestamp | None:
        """When the newest weather run that it used was issued; None if the weather has no runs."""
        history = self.made.history
        if Feed.WEATHER not in history.feeds:
            return None
        middles, issued = self.rows["time"] + history.period // 2, int(self.made.issues.issued[0])
        run = runs_at(history.feeds[Feed.WEATHER], middles, issued).max(keepdims=True)
        return None if run[0] == ALWAYS else history.clock.stamps(run)[0]

    def _drawn_paths(self) -> PeakPaths | None:
        """Joint paths from the site's own forecast, unless a group has moved that."""
        if self.draw_peak_paths or not (made := self.made).calibrated:
            return super()._drawn_paths()
        values = scenario_values(made, PEAK_PATHS)[0]
        return PeakPaths(values, made.history, int(made.issues.known_until[0]))

    @property
    def experts(self) -> dict[str, float]:
        """Each expert's weight in this forecast, the heaviest first."""
        return expert_weights(self.made)

    def plot(self) -> Any:
        """The band, after the readings that led up to it, as a plotly figure."""
        from spancast.charts.band import outlook_figure
        from spancast.charts.figure import to_plotly

        history, options = self.made.history, self.made.options
        quantity = options.site_kind.quantity
        drawn = outlook_figure(self.rows, {}, history, options, quantity, self.unit)
        drawn["layout"]["title"]["text"] = f"Forecast issued {self.issued:%Y-%m-%d %H:%M}"
        return to_plotly(drawn)
