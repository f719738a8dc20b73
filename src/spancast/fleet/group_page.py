"""A group's page: a site's, with its members in place of an explanation, and its reserve."""

from collections.abc import Callable, Iterator

import numpy as np

from spancast.arrays import Columns, select
from spancast.errors import Interface
from spancast.evaluation.recent_scores import FEWEST_DAYS_TO_JUDGE, RecentScores
from spancast.evaluation.site_page import track_record_sentences
from spancast.fleet.totals import PortfolioIssue, Total
from spancast.notes import Note, spelled_all, without_paths
from spancast.portfolio.tables import SOURCES
from spancast.report.forecast_page import ForecastView, Member, forecast_page
from spancast.report.page import Page, weather_credits
from spancast.reserve.result import Reserve
from spancast.wording import counted


def _members(
    issue: PortfolioIssue, total: Total, link_to: Callable[[str], str | None]
) -> Iterator[Member]:
    """The group's own members, and then the sites of the groups among them."""
    groups = {group.name: group for group in issue.portfolio.groups}
    names = dict.fromkeys([*total.sum.group.members, *total.weather_runs])
    for name in (name for name in names if name != total.sum.group.name):
        member, run = issue.members.get(name), total.weather_runs.get(name)
        notes = [*member.status.notes] if member and member.status else []
        notes = [Note("failed", f"Failed: {member.cause}")] if member and member.cause else notes
        if not notes and name in issue.sites and issue.sites[name].issues[0]["stale"]:
            notes = [Note("readings-late", "It has no recent readings.")]
        state = without_paths(" ".join(spelled_all(notes, Interface.FLEET)))
        if name in groups and not state:
            state = f"a group of {counted(len(groups[name].members), 'member')}"
        yield Member(name, link_to(name), state or "fine", run, bool(notes))


def group_page(
    issue: PortfolioIssue,
    total: Total,
    record: Columns,
    recent: RecentScores,
    link_to: Callable[[str], str | None],
) -> Page:
    """The page of a group's latest forecast.

    `record` has its recent forecasts, this one included, and `recent` their scores. `link_to` gives
    the address of a member's page.
    """
    one, rows, history = total.sum, total.rows, total.history
    quantity, made_of = one.options.site_kind.quantity, "sum"
    if (one.weights < 0).any():
        generates = one.options.site_kind.generates
        quantity = "Net position" if generates else "Net load"
        made_of = "generation less load" if generates else "load less generation"
    basis = [f"This group forecasts the {made_of} of its members."]
    if one.meter is not None:
        basis.append("Its own meter is forecast too, and reconciled with them.")
    view = ForecastView(
        one.group.name,
        quantity,
        one.unit,
        history,
        one.options,
        rows,
        SOURCES,
        SOURCES[1:],
        record,
        notes=total.notes,
        basis=basis,
        daily_peaks=total.asked_peaks,
        held=recent.coverage if recent.days >= FEWEST_DAYS_TO_JUDGE else None,
        track_record=track_record_sentences(recent, one.options),
        credits=weather_credits(total.status.credit),
        costs=total.costs,
        members=list(_members(issue, total, link_to)),
        due=total.status.due,
    )
    if not one.group.risk:
        return forecast_page(view)
    held = select(record, ~np.isnan(record["up"]))
    return Reserve(view.name, one, history, held, int(rows["issued"][0])).page(view)
