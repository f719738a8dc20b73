"""A fleet's forecast and its backtest, as the user gets them: one tidy frame for all the sites."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, Self

import narwhals
import numpy as np
import pandas as pd

from spancast.arrays import Columns, join
from spancast.errors import InputError
from spancast.evaluation.ranking import FleetBacktest
from spancast.fleet.batch import LiveSite
from spancast.fleet.handover import Handover, read_arrays
from spancast.fleet.long_table import unshared
from spancast.fleet.outcome import Outcome, named
from spancast.fleet.page import fleet_page
from spancast.fleet.plan import Portfolio
from spancast.fleet.run import SCORES
from spancast.fleet.summary import overloads_frame
from spancast.fleet.testing import TABLE
from spancast.fleet.totals import Member, PortfolioIssue, Total, joint_scenarios
from spancast.forecasting.forecast import Forecast, source_labels
from spancast.forecasting.forecaster import Forecaster
from spancast.history.clock import Clock
from spancast.notes import Note, collected
from spancast.operation.folder import SiteFolder
from spancast.operation.status import Overload, overloads_in, peaks_of, status_of, weather_run_of
from spancast.portfolio.tables import SOURCES
from spancast.readings.table import frames
from spancast.report.page import Page

SiteTable = tuple[Columns, Clock, Sequence[str]]
"""One site's rows, the clock of their stamps, and the names behind the codes in `source`."""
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
        ids = table[self.id] if self.id in getattr(table, "columns", ()) else None
        if ids is None and self.id in table.index.names:
            ids = table.index.get_level_values(self.id)
        numbers = [] if ids is None else ids.dropna().tolist()
        is_whole = bool(numbers) and all(isinstance(one, Real) and one % 1 == 0 for one in numbers)
        return replace(self, like=frame.head(0).to_native(), has_whole_ids=is_whole)

    def ids(self, names: Sequence[str], counts: Sequence[int]) -> Any:
        """The column of ids: each name repeated by its count.

        Ids that came as integers are integers again, unless some name, such as a group's, is not
        one.
        """
        is_whole = self.has_whole_ids and all(one.lstrip("-").isdecimal() for one in names)
        return np.repeat(
            np.array(list(map(int, names))) if is_whole else np.array(names, object), counts
        )

    def out(self, frame: pd.DataFrame) -> Any:
        return frame if self.like is None else frames.like(frame, self.like)

    def joined(self, tables: Mapping[str, SiteTable]) -> pd.DataFrame:
        """Many sites' tables as one. A column that only some have is blank in the others."""
        if not tables:
            return pd.DataFrame(columns=[self.id, "issued", "time", "lower", "median", "upper"])
        counts = [len(rows["time"]) for rows, _, _ in tables.values()]
        columns: dict[str, Any] = join([rows for rows, _, _ in tables.values()])
        # Each site's codes are shifted past those of the other lists of sources.
        lists = list(dict.fromkeys(tuple(sources) for _, _, sources in tables.values()))
        firsts = dict(zip(lists, np.cumsum([0, *map(len, lists)]).tolist(), strict=False))
        shifts = np.repeat([firsts[tuple(sources)] for _, _, sources in tables.values()], counts)
        labels = source_labels([name for sources in lists for name in sources])
        source = labels[columns.pop("source") + shifts, columns.pop("stale").astype(int)]
        clocks = [clock for _, clock, _ in tables.values()]
        for name in ("issued", "time"):
            columns[name] = _stamps(columns[name], clocks, counts)
        last = {"source": source} | {
            name: columns.pop(name) for name in columns.keys() & {"actual"}
        }
        return pd.DataFrame({self.id: self.ids(list(tables), counts)} | columns | last)

    def stacked(self, parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """Frames of several sites as one, in UTC if their zones differ."""
        zones = {str(part["time"].dt.tz) for part in parts.values()}
        for part in parts.values() if len(zones) > 1 else ():
            for name in part.select_dtypes(["datetime", "datetimetz"]):
                stamps = part[name]
                part[name] = (
                    stamps.map(pd.Timestamp.isoformat)
                    if "None" in zones
                    else stamps.dt.tz_convert("UTC")
                )
        frame = pd.concat(parts.values(), ignore_index=True)
        frame.insert(0, self.id, self.ids(list(parts), list(map(len, parts.values()))))
        return frame


def _stamps(moments: Any, clocks: list[Clock], counts: list[int]) -> Any:
    """Stamps in the sites' one zone, or else in UTC. Beside plain clocks they can only be text."""
    zones = {clock.zone for clock in clocks}
    if len(zones) == 1 or None not in zones:
        return Clock(clocks[0].zone if len(zones) == 1 else "UTC").stamps(moments)
    owners = np.repeat(np.arange(len(clocks)), counts).tolist()
    return [clocks[at].text(one, "seconds") for at, one in zip(owners, moments, strict=True)]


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
        issues = []
        for portfolio in portfolios:
            for name in (group.name for group in portfolio.groups):
                parts.pop(name, None)
                if name in failed:
                    failed[f"{name} (meter)"] = failed.pop(name)
            member = partial(_member, sites, parts, portfolio)
            try:
                members = {name: member(name) for name in portfolio.roles}
                issues.append(issue := PortfolioIssue.of(portfolio, members, member))
            except InputError as fault:
                failed |= {group.name: Note.of_failure(fault) for group in portfolio.groups}
                continue
            parts |= {name: replace(parts[name], rows=rows) for name, rows in issue.reconciled()}
        paths = {name: values for _, name, values in joint_scenarios(issues)}
        parts |= {name: replace(parts[name], paths=paths[name]) for name in paths.keys() & parts}
        for issue in issues:
            for name in (group.name for group in issue.portfolio.groups):
                try:
                    parts[name] = issue.total(name, paths.get(name))
                except InputError as fault:
                    failed[name] = Note.of_failure(fault)
        return cls(parts, failed, framing, {n: s.model for n, s in sites.items() if s.model})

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
        return self.framing.joined({name: _table_of(part) for name, part in self.parts.items()})

    def overloads(self) -> Any:
        """The days that may pass a threshold, likeliest first, as in a folder's overloads.csv."""
        found = {name: _overloads_of(part) for name, part in self.parts.items()}
        table = overloads_frame(found)
        ids = dict(zip(found, self.framing.ids(list(found), [1] * len(found)), strict=True))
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
            status = part.status if isinstance(part, Total) else status_of(self.models[name], part)
            outcomes.append(Outcome.of(name, "updated", status))
        return fleet_page(outcomes, lambda _: None)

    def __repr__(self) -> str:
        failed = f"\nFailed: {named(self.failed)}." if self.failed else ""
        return f"Forecasts of {len(self.parts):,} sites and groups\n{self.to_pandas()}{failed}"


def _member(
    sites: dict[str, LiveSite],
    parts: dict[str, Forecast | Total],
    portfolio: Portfolio,
    name: str,
    moment: int | None = None,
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
            stamp = model.site.history.clock.stamps(np.array([moment]))[0]
            forecast = model.predict(stamp, weather=unshared(site.what_if))
    if name in parts and weather_run_of(own) != weather_run_of(forecast):
        parts[name] = own = forecast  # a site and its groups rest on the same weather run
    found = Handover.of(model, forecast, portfolio.roles[name], site.handover)
    site.handover = replace(found, own_issue=int(own.rows["issued"][0]))
    return Member(site.handover, status_of(model, own), cause)


def _table_of(part: Forecast | Total) -> SiteTable:
    if isinstance(part, Total):
        return part.rows, part.sum.clock, SOURCES
    return part.rows, part.made.history.clock, part.sources


def _overloads_of(part: Forecast | Total) -> Sequence[Overload]:
    if isinstance(part, Total):
        return part.status.overloads
    clock = part.made.history.clock
    return list(overloads_in(part.rows, peaks_of(part), part.made.options, clock))


def gathered_backtest(
    out: Path, outcomes: list[Outcome], framing: Framing, title: str
) -> FleetBacktest:
    """Join what a backtest left in the sites' folders."""
    tables, scores = dict[str, SiteTable](), {}
    for one in (one for one in outcomes if not one.failed):
        path = SiteFolder.named(out, one.name).path
        (zone, sources), rows = read_arrays(path / TABLE) or ((None, []), {})
        tables[one.name] = rows, Clock(zone), sources
        if (path / SCORES).exists():
            scores[one.name] = json.loads((path / SCORES).read_bytes())
    failures = {one.name: one.notes[0] for one in outcomes if one.failed}
    return FleetBacktest(title, framing.id, framing.out(framing.joined(tables)), scores, failures)
