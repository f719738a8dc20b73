"""Issue a portfolio live: its groups' totals, its reconciled sites and the joint scenarios.

It is issued at the moment of its most recent site. Nothing here reads or writes a file, so a fleet
in memory and one in a folder get the same totals.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from spancast.arrays import DAY, FloatArray, grouped
from spancast.errors import InputError
from spancast.fleet.handover import Handover, Portfolio
from spancast.fleet.summary import MOST_NAMED, digest
from spancast.forecasting.forecast import ForecastTables
from spancast.history.history import History
from spancast.notes import Note, collected, distinct
from spancast.operation.health import Health
from spancast.operation.status import Status
from spancast.options import seconds
from spancast.portfolio.contribution import Contribution
from spancast.portfolio.forecast import PortfolioForecast
from spancast.portfolio.past_errors import PastErrors
from spancast.portfolio.replay import at_issues_of, history_of
from spancast.portfolio.scenarios import joint_paths, without_lead_in
from spancast.portfolio.structure import SCHEDULE, Structure, Sum, differences, require_alike
from spancast.portfolio.tables import (
    SOURCES,
    Costs,
    group_peak_paths,
    group_rows,
    moved_rows,
    rounded,
    site_peak_paths,
    summed_width,
)
from spancast.wording import listed

NO_MEMBERS = InputError("There is no total, since every one of its sites has failed.")


@dataclass(frozen=True)
class Member:
    """What is known of one site or meter of a portfolio."""

    handover: Handover | None
    """None if it was never read."""
    status: Status | None
    cause: str | None = None
    """Why its last fit or update failed, if it did."""


MemberOf = Callable[[Portfolio, str, int | None], Member]
"""Gives the named site of a portfolio. With a moment, the site is forecast again for that."""


@dataclass(kw_only=True, repr=False)
class Total(ForecastTables):
    """A group's forecast. Its notes are the group's own, and then its members'."""

    sum: Sum
    history: History
    """The group's own readings."""
    weather_runs: dict[str, str | None]
    """Of each of its sites."""
    costs: tuple[FloatArray, FloatArray] | None
    """The costs of being short and long in each period, on which its bids rest."""
    status: Status = field(init=False)


@dataclass
class PortfolioIssue:
    """One portfolio's forecast at one moment."""

    portfolio: Portfolio
    members: dict[str, Member]
    sites: dict[str, Contribution]
    """Those that take part, all for the same periods. A site that was never read is not here."""
    forecast: PortfolioForecast
    fresh: dict[str, Handover] = field(default_factory=dict)
    """The sites whose own latest forecast is for this moment."""

    @classmethod
    def of(cls, portfolio: Portfolio, member_of: MemberOf) -> Self:
        """Bring a portfolio's sites to the issue time of its most recent one, and forecast it.

        A site that lags is forecast again. One without a model is judged by its own
        readings, and one that has failed counts as stale, or is left out if it no longer fits the
        rest.
        """
        members = {name: member_of(portfolio, name, None) for name in portfolio.roles}
        latest = {name: one.handover for name, one in members.items() if one.handover}
        if not (working := [name for name in latest if not members[name].cause]):
            raise NO_MEMBERS
        newest = max(working, key=lambda name: latest[name].own_issue)
        moment, template = latest[newest].own_issue, latest[newest].contribution
        # A handover may have been made for a site that has since been refitted to an earlier end.
        if template.issues["issued"][0] != moment:
            template = (
                member_of(portfolio, newest, moment).handover or latest[newest]
            ).contribution

        sites, fresh = {}, {}
        for name, found in latest.items():
            if members[name].cause and differences(template, found.contribution):
                continue
            require_alike(newest, template, name, found.contribution)
            if not _is_for(found.contribution, template):
                members[name] = member_of(portfolio, name, moment)
                found = members[name].handover or found
            site = found.contribution
            if not _is_for(site, template):
                site = at_issues_of(site, template)
            elif members[name].cause:
                site = replace(site, issues=site.issues.copy())
                site.issues["stale"] = True
            elif site.issues["issued"][0] == found.own_issue:
                fresh[name] = found
            sites[name] = site
        structure = Structure.of(portfolio.groups, sites)
        forecast = PortfolioForecast.of(structure, list(sites.values()))
        return cls(portfolio, members, sites, forecast, fresh)

    def reconciled(self) -> Iterator[tuple[str, ForecastTables]]:
        """The forecast of each site below a meter, moved so that the means add up."""
        for place, name in enumerate(self.sites):
            if self.portfolio.roles[name].is_reconciled and (found := self.fresh.get(name)):
                site = found.contribution
                rows = moved_rows(
                    found.rows, site.issues, self.forecast.shifts[place], site.options
                )
                draw = partial(site_peak_paths, self.forecast, place, site)
                yield name, replace(found.tables, rows=rows, draw_peak_paths=draw)

    def total(self, name: str, paths: FloatArray | None) -> Total:
        """The forecast of one of the portfolio's groups."""
        portfolio, sites = self.forecast, list(self.sites.values())
        if not (one := next((s for s in portfolio.structure.sums if s.group.name == name), None)):
            raise NO_MEMBERS
        options, forecast, history = one.options, portfolio.group(one), history_of(one, sites)
        with collected() as notes:
            costs, behind_bids = Costs.of(one, sites), None
            rows = group_rows(portfolio, one, forecast, costs)
            if options.imbalance_costs:
                high, low = costs.too_high_and_low(portfolio, one)[:, portfolio.cells]
                behind_bids = (high, low) if options.site_kind.generates else (low, high)
        names = [portfolio.structure.names[at] for at in portfolio.sites_of(one)]
        members = {name: self.members[name] for name in names}
        total = Total(
            rows=rows,
            clock=one.clock,
            sources=SOURCES,
            options=options,
            unit=one.unit,
            paths=paths,
            notes=distinct(self._notes(one, members), notes),
            sum=one,
            draw_peak_paths=partial(group_peak_paths, portfolio, one, forecast, history),
            history=history,
            weather_runs={
                n: own.handover.weather_run for n, own in members.items() if own.handover
            },
            costs=behind_bids,
        )
        statuses = [member.status for member in members.values() if member.status]
        due = min(self.sites[name].readings.end for name in names) + seconds(options.delay)
        summed = summed_width(portfolio, one)
        total.status = replace(
            Status.of_forecast(total),
            due=due + (DAY if options.issue_at else 0),
            health=_worst_health(options.coverage, statuses),
            width=float((rows["upper"] - rows["lower"]).sum()) / summed if summed else 1.0,
            credit=next((own.credit for own in statuses if own.credit), None),
            weather_run=max((own.weather_run or "" for own in statuses), default="") or None,
        )
        return total

    def _notes(self, one: Sum, members: dict[str, Member]) -> list[Note]:
        """What is amiss with the sum, followed by all that its members say."""
        issues = {name: self.sites[name].issues[0] for name in members}
        stale = [name for name in members if issues[name]["stale"]]
        troubles = {
            ("member-failed", "failed"): [name for name in stale if members[name].cause],
            ("member-stale", "had no recent readings"): [n for n in stale if not members[n].cause],
            ("member-without-weather", "had no weather for some periods"): [
                name for name in members if issues[name]["lacks_weather"].any()
            ],
        }
        notes = list(one.notes)
        for (code, trouble), names in troubles.items():
            if who := listed(
                ["its meter" if n == one.group.name else n for n in names], MOST_NAMED
            ):
                notes.append(Note(code, f"The band is wider than usual: {who} {trouble}."))
        said = {name: own.status.notes for name, own in members.items() if own.status}
        for name in [*members, *one.left_out]:
            if name in self.members and (cause := self.members[name].cause):
                said[name] = (Note("failed", cause),)
        return notes + digest(said)


def issue_portfolios(
    portfolios: Sequence[Portfolio], member_of: MemberOf
) -> Iterator[tuple[PortfolioIssue | None, str, ForecastTables | Exception]]:
    """Issue portfolios, and yield each forecast that comes of it, with its portfolio and its name.

    First come the sites whose forecasts have been reconciled or have joint scenarios, and then the
    groups. A group that has no total comes with the fault instead, and stops no other.
    """
    issues = []
    for portfolio in portfolios:
        try:
            issues.append(PortfolioIssue.of(portfolio, member_of))
        except Exception as fault:
            yield from [(None, name, fault) for name in portfolio.group_names]
    moved = {name: (issue, name, own) for issue in issues for name, own in issue.reconciled()}
    groups = {name: issue for issue in issues for name in issue.portfolio.group_names}
    paths_of_groups = {}
    for issue, name, paths in _joint_scenarios(issues):
        if name in groups:
            paths_of_groups[name] = paths
        else:
            own = moved.pop(name)[2] if name in moved else issue.fresh[name].tables
            yield issue, name, replace(own, paths=paths)
    yield from moved.values()
    for name, issue in groups.items():
        try:
            yield issue, name, issue.total(name, paths_of_groups.get(name))
        except Exception as fault:
            yield issue, name, fault


def _is_for(site: Contribution, template: Contribution) -> bool:
    """Whether a site's forecast is for the same periods and about the same issue as `template`.

    Sites issued "now" differ by the minutes of the run, so less than a period is allowed.
    """
    if not len(site.issues) or site.issues.dtype != template.issues.dtype:
        return False
    own, wanted = site.issues[0], template.issues[0]
    is_near = abs(own["issued"] - wanted["issued"]) < site.period
    return bool(is_near and own["first"] == wanted["first"])


def _worst_health(promised: float, members: Sequence[Status]) -> Health:
    """A total's readings are as sound as those of its worst member."""
    known = [status.health for status in members if status.health]
    missing, flagged, without_weather = (
        max((getattr(health, name) or 0 for health in known), default=0)
        for name in ("missing", "flagged", "without_weather")
    )
    return Health(promised, missing=missing, flagged=flagged, without_weather=without_weather)


def _joint_scenarios(
    issues: Sequence[PortfolioIssue],
) -> Iterator[tuple[PortfolioIssue, str, FloatArray]]:
    """Draw the paths of all sites that share a schedule together, and add them up for the groups.

    Yields a portfolio, the name of a site or a group in it, and its periods by paths. The sites
    come one at a time, so that a large fleet need not hold them all.
    """

    def schedule(issue: PortfolioIssue) -> tuple[object, ...]:
        site, first = next(iter(issue.sites.values())), issue.forecast.issues[0, 0]
        options = (getattr(site.options, name) for name in SCHEDULE)
        return *options, site.clock.zone is None, first["first"], first["count"]

    for alike in grouped((one for one in issues if one.portfolio.has_scenarios), schedule).values():
        forecasts = [issue.forecast for issue in alike]
        options = [site.options for issue in alike for site in issue.sites.values()]
        options += [own.options for one in forecasts for own in one.structure.sums]
        series = np.concatenate([without_lead_in(one.issues[:, 0]) for one in forecasts])
        pasts = [one.past.of_sites(at) for one in forecasts for at in range(len(one.issues))]
        kinds = np.concatenate([one.structure.kinds for one in forecasts])
        past, period = PastErrors.side_by_side(pasts), forecasts[0].period
        for count in {one.scenarios for one in options if one.scenarios}:
            paths = joint_paths(series, past, kinds, period, count, options[0].seed)
            for issue in alike:
                yield from ((issue, *named) for named in _own_paths(issue, paths, count))


def _own_paths(
    issue: PortfolioIssue, paths: Iterator[FloatArray], count: int
) -> Iterator[tuple[str, FloatArray]]:
    """Take one portfolio's series from `paths`, and yield scenarios (periods, count) by name.

    Each group's are the weighted sum of its members'. Only the sites and groups that asked for
    `count` scenarios are yielded.
    """
    forecast, names = issue.forecast, issue.forecast.structure.names
    sums = [one for one in forecast.structure.sums if one.options.scenarios == count]
    totals, shares = np.zeros((len(sums), int(forecast.cells.sum()), count)), defaultdict(list)
    for total, one in zip(totals, sums, strict=True):
        for part, weight in zip(one.parts.tolist(), one.weights.tolist(), strict=True):
            shares[part].append((total, weight))
    groups = issue.portfolio.group_names
    for place, own in enumerate(forecast.issues[:, 0]):
        values = next(paths)
        for total, weight in shares[place]:
            total += weight * values
        found = issue.fresh.get(names[place]) if place < len(names) else None
        if found and names[place] not in groups and found.contribution.options.scenarios == count:
            yield names[place], rounded(values, own["size"])
    for total, one in zip(totals, sums, strict=True):
        yield one.group.name, rounded(total, forecast.size_of(one)[0])
