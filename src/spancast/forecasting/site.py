"""A fitted site: its state, and what the rest of spancast may ask of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import Columns, IntArray, join
from spancast.forecasting.engine import Engine
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.issue_times import issue_moments
from spancast.forecasting.issuing import IssuedForecasts, issue
from spancast.forecasting.notes import notes_on
from spancast.forecasting.parts import with_exact_parts, with_parts_of
from spancast.forecasting.scenarios import scenario_values
from spancast.history.history import History
from spancast.intake import fetching
from spancast.intake.intake import Intake
from spancast.intake.what_if import under_weather
from spancast.methods.recipe import Explanation, Issues
from spancast.methods.schedule import Schedule
from spancast.notes import Note, collected, distinct
from spancast.options import ForecastOptions
from spancast.weather import open_meteo

CORE_VERSION = 3
"""Raise it when the flags, the calibration or the pending forecasts change their meaning.
Saved models then learn again."""


@dataclass
class Site:
    """All that a fitted forecaster knows, and all that a model file holds."""

    intake: Intake
    """How its readings and weather are read and taken in."""
    engine: Engine
    last_issue: tuple[int, int, int] | None = None
    """The engine's `now` at the last archived forecast, and its `issued` and `known_until`."""
    weather_source: str | None = None
    """"open-meteo" for a site that fetches its weather, and "open-meteo files" for downloads."""
    fetch_fault: str | None = field(default=None, init=False)
    """Why the last fetch of weather failed, if it did. It is not saved."""
    told: list[Note] = field(default_factory=list, init=False)
    """The notes of the last fit or update, which its forecasts repeat. They are not saved."""

    @property
    def options(self) -> ForecastOptions:
        return self.engine.options

    @property
    def history(self) -> History:
        return self.engine.history

    @property
    def schedule(self) -> Schedule:
        return self.engine.schedule

    @property
    def read_until(self) -> int:
        """The moment up to which the readings have been worked through."""
        return self.engine.now

    @property
    def last_known_until(self) -> int:
        """Up to when the last forecast that went out expected readings; later in a gap."""
        last = self.last_issue
        return max(self.read_until, last[2]) if last else self.read_until

    @property
    def settled(self) -> Columns:
        """The track record as plain columns: issued, time, band, actual and score."""
        return self.engine.track.settled

    def forecasts_since(self, moment: int) -> Columns:
        """Recorded forecasts of the periods from then on, settled or not: issued, time, band."""
        track, tables = self.engine.track, []
        for rows in filter(None, (track.settled, track.pending)):
            kept = (rows["time"] >= moment) & ~rows.get("rehearsal", np.False_)
            tables.append({name: rows[name][kept] for name in ("issued", "time", "band")})
        return join(tables)

    @property
    def sources(self) -> list[str]:
        """The names behind the codes in a table's `source`."""
        return list(self.engine.recipe.sources)

    @property
    def series_name(self) -> str:
        """The column that holds the readings."""
        return self.intake.column

    @property
    def series_unit(self) -> str | None:
        return self.intake.unit

    @property
    def weather_credit(self) -> str | None:
        """To be shown with the forecasts, where the weather's licence asks for it."""
        return open_meteo.CREDIT if self.weather_source else None

    @property
    def learned_until(self) -> int:
        """The moment of the last learning or calibration."""
        return self.engine.learned_until

    def search(self) -> dict[str, Any] | None:
        """Where NSGA-II ran: its `evaluations`, its `front` and the `chosen` point."""
        return self.engine.recipe.search()

    def track_record(self) -> pd.DataFrame:
        """The last 90 days of recorded forecasts, beside their outcomes.

        `score` is the outcome's normal score within its calibrated forecast.
        """
        engine = self.engine
        record, clock = engine.track.settled, engine.history.clock
        if not record:
            return pd.DataFrame(
                columns=["issued", "time", "lower", "median", "upper", "actual", "score"]
            )
        columns: dict[str, Any] = {name: clock.stamps(record[name]) for name in ("issued", "time")}
        columns |= dict(zip(("lower", "median", "upper"), record["band"].T, strict=True))
        return pd.DataFrame(columns | {name: record[name] for name in ("actual", "score")})

    def last_forecast(self) -> Forecast:
        """The forecast that was last archived, unless the model has moved on since."""
        return self.forecast(self._last_moments())

    def forecast(self, moments: tuple[IntArray, IntArray], weather: Any = None) -> Forecast:
        """The forecast for one pair of `issue_moments`; with `weather`, under that weather."""
        site = self
        if weather is not None:
            other = under_weather(self.history, self.intake, weather, int(moments[0][0]))
            site = replace(self, engine=replace(self.engine, history=other))
        return forecasts_of([site], [moments])[0]

    def _presented(self, made: IssuedForecasts, on_issue: list[Note]) -> Forecast:
        """A finished issue as the user gets it. Making it told the notes `on_issue`."""
        count = self.options.scenarios
        paths = scenario_values(made, count)[0] if count else None
        with collected() as on_table:
            rows = self.engine.table(made)
        notes = [*notes_on(made, self.engine.recipe), *on_issue, *on_table]
        if self.fetch_fault:
            moment = int(made.issues.issued[0])
            outage = fetching.outage_note(self.fetch_fault, self.history, rows["time"], moment)
            notes.insert(0, Note("weather-outage", outage))
        return Forecast(
            rows=rows,
            clock=self.history.clock,
            sources=self.sources,
            options=self.options,
            unit=self.series_unit,
            paths=paths,
            notes=distinct(self.told, notes),
            made=made,
            weather_credit=self.weather_credit,
            own_notes=distinct(notes),
        )

    def mark_issued(self, forecast: Forecast) -> None:
        """Remember which forecast went out, for `explain_last` and the site's health."""
        issues = forecast.made.issues
        self.last_issue = self.read_until, int(issues.issued[0]), int(issues.known_until[0])

    def explain_last(self) -> Explanation:
        """Explain the forecast that was last archived, unless the model has moved on since."""
        return self.explain(*self._last_moments())

    def explanation_of(self, forecast: Forecast) -> Explanation:
        """For a forecast that was just made. Its text has no table of parts, which saves time."""
        return with_exact_parts(forecast.made, self._learned(forecast.made.issues))

    def explain(self, issued: IntArray, known_until: IntArray) -> Explanation:
        """Explain the forecast for one pair of `issue_moments`, with a table of its parts."""
        made = self.engine.forecast(issued, known_until)
        return with_parts_of(made, self._learned(made.issues))

    def _learned(self, issues: Issues) -> Explanation:
        """The method's own explanation of one issue, in the units of the site's columns."""
        engine, units = self.engine, self.intake.weather_units
        issues = replace(issues, units=units | {"": self.series_unit or ""})
        return engine.recipe.explain(engine.history.usual, self.options, issues)

    def _last_moments(self) -> tuple[IntArray, IntArray]:
        """The `issue_moments` of the last archived forecast, unless the model has moved on."""
        last = self.last_issue
        if last is None or last[0] != self.engine.now:
            return issue_moments(self.engine, None)
        return np.array(last[1:2]), np.array(last[2:])


def forecasts_of(
    sites: Sequence[Site], moments: Sequence[tuple[IntArray, IntArray]]
) -> list[Forecast]:
    """Each site's forecast for its own pair of `issue_moments`, made together."""
    requests = [site.engine.request(*own) for site, own in zip(sites, moments, strict=True)]
    with collected(pass_on=len(sites) > 1) as told:
        made = issue(requests)
    return [site._presented(own, told) for site, own in zip(sites, made, strict=True)]
