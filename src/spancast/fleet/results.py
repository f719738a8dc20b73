"""A fleet's forecast, as the user gets it: one tidy frame for all the sites."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import narwhals
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spancast.arrays import grouped, join
from spancast.errors import InputError
from spancast.fleet.batch import LiveSite
from spancast.fleet.handover import Handover, Portfolio
from spancast.fleet.long_table import unshared
from spancast.fleet.page import fleet_page
from spancast.fleet.summary import MOST_NAMED, Outcome, at_present, lateness, overloads_frame
from spancast.fleet.totals import Member, Total, issue_portfolios
from spancast.forecasting.forecast import Forecast, ForecastTables, to_frame
from spancast.forecasting.forecaster import Forecaster
from spancast.notes import Note, collected
from spancast.operation.health import readings_due
from spancast.operation.status import Status, status_of, weather_run_of
from spancast.readings.table import frames
from spancast.report.page import Page
from spancast.wording import listed

_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_IDS_LOOKED_AT = 100
"""So many rows show of what type a frame's ids are."""


@dataclass(frozen=True)
class Framing:
    """How a fleet's tables go out: in the user's own library, and led by their own ids."""

    id: str
    like: Any = None
    """A frame of the library that the readings came in. By default pandas."""
    has_whole_ids: bool = False
    """Whether the ids came as whole numbers."""

    def as_in(self, readings: Any) -> Self:
        """The framing that answers these readings in kind, if they are a frame."""
        if not frames.is_frame(readings):
            return self
        frame = narwhals.from_native(readings, allow_series=True).head(_IDS_LOOKED_AT)
        if isinstance(frame, narwhals.LazyFrame):
            frame = frame.collect()
        table = frames.as_pandas(frame.to_native())
        if self.id in table.index.names:
            table = table.index.to_frame(index=False)
        ids = table[self.id].dropna().tolist() if self.id in getattr(table, "columns", ()) else []
        is_whole = all(isinstance(one, Real) and one % 1 == 0 for one in ids)
        whole = is_whole if ids else self.has_whole_ids
        return replace(self, like=frame.head(0).to_native(), has_whole_ids=whole)

    def ids(self, names: Collection[str]) -> NDArray[Any]:
        """These names as ids. Those that came as integers are so again, if all still can be."""
        is_whole = self.has_whole_ids and all(map(_INTEGER.fullmatch, names))
        return np.array(list(map(int, names))) if is_whole else np.array(list(names), object)

    def out(self, frame: pd.DataFrame) -> Any:
        return frame if self.like is None else frames.like(frame, self.like)

    def stacked(self, parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """The frames of several sites as one, led by their ids."""
        placed = [part.set_axis(np.full(len(part), at)) for at, part in enumerate(parts.values())]
        return self._stacked(parts, placed)

    def joined(self, parts: Mapping[str, ForecastTables]) -> pd.DataFrame:
        """Many sites' forecasts as one frame. Those with the same clock are converted together."""
        placed = []
        for (clock, sources), alike in grouped(
            enumerate(parts.values()), lambda pair: (pair[1].clock, tuple(pair[1].sources))
        ).items():
            places, tables = zip(*((at, part.rows) for at, part in alike), strict=True)
            index = np.repeat(places, [len(rows["time"]) for rows in tables])
            placed.append(to_frame(join(list(tables)), clock, sources).set_axis(index))
        return self._stacked(parts, placed)

    def _stacked(self, names: Collection[str], parts: list[pd.DataFrame]) -> pd.DataFrame:
        """Frames as one, where their index is each row's place among the sites' `names`.

        A column that only some have is blank in the others. Stamps in several zones come in UTC,
        and beside plain clocks they can only be text.
        """
        zones = {str(part["time"].dt.tz) for part in parts}
        for part in parts if len(zones) > 1 else ():
            for name, stamps in part.select_dtypes(["datetime", "datetimetz"]).items():
                as_text = "None" in zones
                part[name] = (
                    stamps.map(pd.Timestamp.isoformat) if as_text else stamps.dt.tz_convert("UTC")
                )
        frame = pd.concat(parts).sort_index(kind="stable")
        frame.insert(0, self.id, self.ids(names)[frame.index])
        last = [name for name in ("source", "actual") if name in frame]
        return frame[[*frame.columns.drop(last), *last]].reset_index(drop=True)


@dataclass(repr=False)
class FleetForecast:
    """One issue of every site and group. `forecast["north"]` gives one of them.

    Attributes:
        failed: The cause of each failure, by the name of the site or group. These have no rows.
    """

    parts: dict[str, Forecast | Total]
    failed: dict[str, Note]
    framing: Framing
    models: dict[str, Forecaster]

    @classmethod
    def of(cls, sites: dict[str, LiveSite], portfolios: list[Portfolio], framing: Framing) -> Self:
        """Gather the sites' forecasts, add their groups, and give the sites their joint form."""
        parts: dict[str, Forecast | Total] = {n: s.forecast for n, s in sites.items() if s.forecast}
        failed = {name: Note.of_failure(site.fault) for name, site in sites.items() if site.fault}
        for name in (name for portfolio in portfolios for name in portfolio.group_names):
            parts.pop(name, None)
            if name in failed:
                failed[f"{name} (meter)"] = failed.pop(name)
        for _, name, made in issue_portfolios(portfolios, partial(_member, sites, parts)):
            if isinstance(made, Exception):
                failed[name] = Note.of_failure(made)
            elif isinstance(made, Total):
                parts[name] = made
            else:
                paths = parts[name].paths if made.paths is None else made.paths
                parts[name] = replace(
                    parts[name], rows=made.rows, paths=paths, draw_peak_paths=made.draw_peak_paths
                )
        models = {name: site.model for name, site in sites.items() if site.model}
        present = max((part.moment for part in parts.values()), default=0)
        for name, part in parts.items():
            if isinstance(part, Forecast):
                part.notes += lateness(Status(due=readings_due(models[name])), present)
        return cls(parts, failed, framing, models)

    def __getitem__(self, name: object) -> Forecast | Total:
        if cause := self.failed.get(str(name)):
            raise InputError(f"{name} has no forecast. {cause.sentence}")
        return self.parts[str(name)]

    @property
    def notes(self) -> list[Note]:
        """Every site's and group's notes. Each has its name in `site`."""
        own = [(name, n) for name, part in self.parts.items() for n in part.notes if not n.site]
        return [note.about(name) for name, note in [*self.failed.items(), *own]]

    def to_frame(self) -> Any:
        """One row for each site and period: the id, issued, time, lower, median, upper and more.

        It is a pandas, Polars or Arrow table, as the readings were. The groups follow the sites.
        """
        return self.framing.out(self.to_pandas())

    def to_pandas(self) -> pd.DataFrame:
        """The same table as `to_frame`, always as a pandas DataFrame."""
        return self.framing.joined(self.parts)

    def overloads(self) -> Any:
        """The days that may pass a threshold, likeliest first, as in a folder's overloads.csv."""
        own = [Outcome.of(name, "", Status.of_forecast(part)) for name, part in self.parts.items()]
        table = overloads_frame({one.name: one.overloads for one in at_present(own)})
        ids = dict(zip(self.parts, self.framing.ids(self.parts), strict=True))
        return self.framing.out(table.assign(site=table["site"].map(ids)))

    def peaks(self) -> Any:
        """Each site's daily peaks, as `Forecast.peaks` gives them, in one table."""
        parts = {name: part.peaks() for name, part in self.parts.items() if part.peak_rows}
        if not parts:
            raise InputError("No site has daily peaks: they need the default method.")
        return self.framing.out(self.framing.stacked(parts))

    def scenarios(self) -> Any:
        """Each site's paths in one table. Scenario k of all the sites is one possible future."""
        parts = {n: part.scenarios() for n, part in self.parts.items() if part.paths is not None}
        if not parts:
            raise InputError("No scenarios were asked for. Pass --scenarios 200.")
        return self.framing.out(self.framing.stacked(parts))

    def page(self) -> Page:
        """One page for all the sites: the overloads, what needs attention, and each forecast."""
        outcomes = [Outcome(name, "failed", notes=(why,)) for name, why in self.failed.items()]
        for name, part in self.parts.items():
            status = (
                status_of(self.models[name], part) if isinstance(part, Forecast) else part.status
            )
            outcomes.append(Outcome.of(name, "updated", status))
        return fleet_page(at_present(outcomes), lambda _: None)

    def __repr__(self) -> str:
        failed = f"\nFailed: {listed(list(self.failed), MOST_NAMED)}." if self.failed else ""
        return f"Forecasts of {len(self.parts):,} sites and groups\n{self.to_pandas()}{failed}"


def _member(
    sites: dict[str, LiveSite],
    parts: dict[str, Forecast | Total],
    portfolio: Portfolio,
    name: str,
    moment: int | None,
) -> Member:
    """A site in memory as its groups see it. With a `moment`, it is forecast again for that."""
    if (site := sites.get(name)) is None:
        return Member(None, None, "It has no readings.")
    cause, model = Note.of_failure(site.fault).sentence if site.fault else None, site.model
    if model is None:
        return Member(site.handover, None, cause)
    with collected():
        forecast = own = site.forecast or model.predict()
        if moment is not None:
            stamp = own.clock.stamps(np.array([moment]))[0]
            forecast = model.predict(stamp, weather=unshared(site.what_if))
    if name in parts and weather_run_of(own) != weather_run_of(forecast):
        parts[name] = own = forecast  # a site and its groups rest on the same weather run
    found = Handover.of(model, forecast, portfolio.roles[name], site.handover)
    site.handover = replace(found, own_issue=own.moment)
    return Member(site.handover, status_of(model, own), cause)
