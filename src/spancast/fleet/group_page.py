"""A group's page: a site's, with its members in place of an explanation, and its reserve."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from spancast.arrays import DAY, Columns, select
from spancast.errors import Interface
from spancast.evaluation.recent_scores import FEWEST_DAYS_TO_JUDGE, RecentScores
from spancast.evaluation.site_page import track_record_sentences
from spancast.fleet.totals import PortfolioIssue, Total
from spancast.forecasting.forecast import source_labels
from spancast.notes import Note, spelled_all, without_paths
from spancast.portfolio.reserve_scores import reserve_rows
from spancast.portfolio.tables import SOURCES
from spancast.report.forecast_page import ForecastView, Member, forecast_page
from spancast.report.page import Page, Section, weather_credits
from spancast.report.reserve import record_sections, reserve_verdict
from spancast.report.wording import counted
from spancast.reserve.result import Reserve

_SHOWN = 2 * DAY
"""How much of the past the chart shows."""


def reserve_columns(issue: PortfolioIssue, total: Total) -> Columns:
    """What a group with a `risk` records of each forecast, so that its reserve can be judged.

    `net_load` is the median as net load. `up` and `down` are the reserve around it, and `added_up`
    and `added_down` what the sum of the sites' own bounds would have held.
    """
    one, rows = total.sum, total.rows
    if not one.group.risk:
        return {}
    of_sites = reserve_rows(issue.forecast, one, rows, one.group.risk)
    net_load = one.options.site_kind.sign * rows["median"]
    above = of_sites["net_load"] - net_load
    added = {"added_up": of_sites["added_up"] + above, "added_down": of_sites["added_down"] - above}
    return {"net_load": net_load, "up": rows["up"], "down": rows["down"]} | added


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


def _with_reserve(page: Page, total: Total, record: Columns, risk: float) -> Page:
    """Lead the page with the reserve to hold, and add how the past reserves did."""
    one, history = total.sum, total.history
    rows = select(record, ~np.isnan(record["up"]))
    rows["actual"] = one.options.site_kind.sign * history.periods(rows["time"]).mean
    issued = int(total.rows["issued"][0])
    reserve = Reserve(one.group.name, one.unit, risk, history, rows, issued, is_test=False)
    scores, figures = reserve.scores, reserve.figures
    outlook, *rest, periods = page.sections
    to_hold = [Section("Reserve", [figures["to_hold"]])] if "to_hold" in figures else []
    return replace(
        page,
        verdict=[*reserve_verdict(scores), *page.verdict],
        sections=[outlook, *to_hold, *rest, *record_sections(scores, figures), periods],
    )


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
    stop = int(history.floor(rows["issued"][0]))
    starts = np.arange(stop - _SHOWN, stop, history.period)
    actual = history.periods(starts).mean
    quantity, made_of = one.options.site_kind.quantity, "sum"
    if (one.weights < 0).any():
        generates = one.options.site_kind.generates
        quantity = "Net position" if generates else "Net load"
        made_of = "generation less load" if generates else "load less generation"
    basis = [f"This group forecasts the {made_of} of its members."]
    if one.meter is not None:
        basis.append("Its own meter is forecast too, and reconciled with them.")
    made_by = source_labels(SOURCES)[rows["source"], rows["stale"].astype(int)].tolist()
    view = ForecastView(
        one.group.name,
        quantity,
        one.unit,
        one.clock,
        history.period,
        one.options,
        rows,
        {} if np.isnan(actual).all() else {"time": starts, "actual": actual},
        record,
        notes=total.notes,
        basis=basis,
        daily_peaks=total.peak_rows,
        held=recent.coverage if recent.days >= FEWEST_DAYS_TO_JUDGE else None,
        track_record=track_record_sentences(recent, one.options),
        credits=weather_credits(total.status.credit),
        made_by=made_by,
        is_fallback=[source != SOURCES[0] for source in made_by],
        costs=total.costs,
        members=list(_members(issue, total, link_to)),
        due=total.status.due,
    )
    page = forecast_page(view)
    return _with_reserve(page, total, record, one.group.risk) if one.group.risk else page
