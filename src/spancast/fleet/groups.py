"""The groups in a fleet's folder: read what their sites handed over, and write the totals."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from urllib.parse import quote

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, FloatArray, IntArray, join, select
from spancast.errors import InputError
from spancast.evaluation.recent_scores import RECENT_DAYS, recent_scores
from spancast.fleet.group_page import group_page
from spancast.fleet.handover import LIVE, Handover, read_arrays, write_arrays
from spancast.fleet.outcome import Outcome, attempt, fail
from spancast.fleet.plan import Portfolio, Role
from spancast.fleet.totals import Member, PortfolioIssue, joint_scenarios
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.forecaster import Forecaster
from spancast.forecasting.scenarios import scenario_frame
from spancast.history.clock import Clock
from spancast.notes import collected
from spancast.operation import archive
from spancast.operation.folder import (
    FORECAST,
    SCENARIOS,
    STATUS,
    SiteFolder,
    version_of,
    write_derived,
)
from spancast.operation.status import Outlook, Status, weather_run_of
from spancast.operation.update import commit, csv_bytes, current, folder_html, keep_issued, opened
from spancast.portfolio.reserve_scores import reserve_rows
from spancast.portfolio.structure import Sum
from spancast.portfolio.tables import SOURCES
from spancast.storage.locks import locked

_RECONCILED = "reconciled"
"""Names the archive of a forecast that is not its model's own: reconciled.archive.csv."""
_RECORD = ".record"
"""In a group's folder: its recent bands, which wait to be scored."""
_HOURS_APART = 5
"""Of a group's older issues, one in five hours is kept for scoring: that goes round the clock."""


def hand_over(
    folder: SiteFolder, model: Forecaster, forecast: Forecast, role: Role, earlier: Handover | None
) -> Handover:
    """Write what a site's groups need of a forecast, once its model has been saved."""
    found = Handover.of(model, forecast, role, earlier, _version(folder, role))
    found.write(folder.path / LIVE)
    return found


def issue_portfolios(
    out: Path, portfolios: Sequence[Portfolio], pages: str | None = None
) -> dict[str, Outcome]:
    """Issue and publish every group. A portfolio that fails stops no other.

    `pages` is as for a site's `commit`.
    """
    outcomes, issues, failing = dict[str, Outcome](), [], partial(fail, out)
    with locked(out / "portfolios"):
        for portfolio in portfolios:
            try:
                members = {name: _member(out, name, portfolio) for name in portfolio.roles}
                issue = PortfolioIssue.of(portfolio, members, partial(_reissue, out, portfolio))
                for name, rows in issue.reconciled():
                    _publish_reconciled(SiteFolder.named(out, name), issue.fresh[name], rows)
                issues.append(issue)
            except Exception as fault:
                outcomes |= {group.name: failing(group.name, fault) for group in portfolio.groups}
        paths = _write_scenarios(out, issues)
        for issue in issues:
            for name in (group.name for group in issue.portfolio.groups):
                work = partial(_publish_group, out, issue, name, paths.get(name), pages)
                outcomes[name] = replace(attempt(name, work, failing), is_group=True)
    return outcomes


def _version(folder: SiteFolder, role: Role) -> list[int]:
    """A site's model file version and its role in its groups, which show a stale handover."""
    return [*(version_of(folder.model) or ()), role.ramp_window, role.is_reconciled]


def _member(out: Path, name: str, portfolio: Portfolio) -> Member:
    """A site of a portfolio as its groups see it: its handover, its status and any failure.

    The handover is the summary of its forecast that is kept for the groups. A missing or stale one
    is made again from the model. If that cannot be opened, the last one still has the site's past.
    """
    try:
        folder, role = SiteFolder.named(out, name), portfolio.roles[name]
    except InputError as fault:
        return Member(None, None, fault.message)
    is_meter = any(group.name == name for group in portfolio.groups)
    found, cause = Handover.read(folder.path / LIVE), folder.cause_of_failure(is_meter)
    if folder.model.exists() and (found is None or found.version != _version(folder, role)):
        try:
            with collected():
                model = current(folder.model)
                found = hand_over(folder, model, model.site.last_forecast(), role, found)
        except (InputError, OSError) as fault:
            cause = cause or Outcome.of_failure(name, fault).notes[0].sentence
    if (status := folder.status()) and status.is_total:  # a meter's notes are among its group's
        own = (note for note in status.notes if note.site == name)
        status = Status(notes=tuple(own), weather_run=found.weather_run if found else None)
    return Member(found, status, cause)


def _reissue(out: Path, portfolio: Portfolio, name: str, moment: int) -> Member | None:
    """Forecast a lagging site for its portfolio's moment.

    If that uses a newer weather run, it becomes the site's own forecast too. So a site and its
    groups never rest on different runs, and the forecast of a dead feed still shows its age.
    """
    folder, role = SiteFolder.named(out, name), portfolio.roles[name]
    member = _member(out, name, portfolio)
    with suppress(InputError, OSError), collected(), opened(folder.model) as model:
        forecast = model.predict(model.site.history.clock.stamps(np.array([moment]))[0])
        if (
            member.status
            and not member.cause
            and member.status.weather_run != weather_run_of(forecast)
        ):
            status = commit(model, folder.model, forecast, folder)
            return Member(hand_over(folder, model, forecast, role, member.handover), status)
        found = Handover.of(model, forecast, role, member.handover, _version(folder, role))
        found = replace(found, own_issue=member.handover.own_issue if member.handover else 0)
        found.write(folder.path / LIVE)
        return replace(member, handover=found)
    return None


def _is_unchanged(folder: SiteFolder, found: Handover) -> bool:
    """Whether the site has not been updated since it handed over. That brings another refresh."""
    return list(version_of(folder.model) or ()) == found.version[:3]


def published_archive(folder: SiteFolder) -> Path:
    """What the archive of a folder's published forecasts is named after: its model, as a rule."""

    def last_written(stem: Path) -> int:
        kinds = (archive.archive_path(stem, kind) for kind in (archive.ARCHIVE, archive.REVISIONS))
        files = (one for path in kinds for one in folder.path.glob(f"{path.stem}*.csv"))
        return max((one.stat().st_mtime_ns for one in files), default=0)

    reconciled = folder.path / _RECONCILED
    is_reconciled = archive.archive_path(reconciled).exists()
    return max(reconciled, folder.model, key=last_written) if is_reconciled else folder.model


def _publish_reconciled(folder: SiteFolder, found: Handover, rows: Columns) -> None:
    """Put a site's reconciled table in place of its own, unless it has been updated meanwhile."""
    site = found.contribution
    about = site.clock, found.sources, site.options.gate, found.weather_run
    with locked(folder.model):
        if _is_unchanged(folder, found):
            table = keep_issued(folder.model, folder.path / _RECONCILED, rows, *about)
            write_derived(folder.path / FORECAST, table)
            if status := folder.status():
                outlook = Outlook.of(rows, site.unit)
                write_derived(folder.path / STATUS, replace(status, outlook=outlook).to_json())


def _write_scenarios(out: Path, issues: Sequence[PortfolioIssue]) -> dict[str, FloatArray]:
    """Replace the sites' own scenarios with joint ones. Returns the groups' paths."""
    of_groups, groups = {}, {group.name for one in issues for group in one.portfolio.groups}
    for at, name, paths in joint_scenarios(issues):
        if name in groups:
            of_groups[name] = paths
            continue
        found, forecast = issues[at].fresh[name], issues[at].forecast
        times = forecast.targets[forecast.cells]
        table = _scenario_csv(paths, found.own_issue, times, found.contribution.clock)
        with locked((folder := SiteFolder.named(out, name)).model):
            if _is_unchanged(folder, found):
                write_derived(folder.path / SCENARIOS, table)
    return of_groups


def _scenario_csv(paths: FloatArray, issued: int, times: IntArray, clock: Clock) -> bytes:
    """Scenarios (periods, paths) as the CSV of `forecast.scenarios.csv`."""
    template = _template(issued, tuple(times.tolist()), paths.shape[1], clock)
    return template % tuple(paths.T.ravel().tolist())


@lru_cache(maxsize=2)
def _template(issued: int, times: tuple[int, ...], count: int, clock: Clock) -> bytes:
    """A scenario table with a place for each value. The sites' tables differ in nothing else."""
    blank = scenario_frame(np.full((len(times), count), np.nan), issued, np.array(times), clock)
    return csv_bytes(blank).replace(b",,", b",%r,")


def _publish_group(
    out: Path, issue: PortfolioIssue, name: str, paths: FloatArray | None, pages: str | None
) -> Outcome:
    """Write a group's files, which are those of a site, and score its recent forecasts."""
    total, folder = issue.total(name, paths), SiteFolder.named(out, name)
    one, rows, status = total.sum, total.rows, total.status
    with locked(folder.model):
        reserve = reserve_rows(issue.forecast, one, rows) if one.group.risk else {}
        record = _recorded(folder, one, rows, reserve)
        actual = total.history.periods(record["time"]).mean
        settled = select(record | {"actual": actual}, ~np.isnan(actual))
        recent = recent_scores(total.history, one.options, settled)
        scores = {key: getattr(recent, key) for key in ("coverage", "skill", "baseline", "days")}
        status = replace(status, health=status.health and replace(status.health, **scores))

        stem = folder.path / _RECONCILED if one.group.has_meter else folder.model
        about = one.clock, SOURCES, one.options.gate, status.weather_run
        table = keep_issued(folder.model, stem, rows, *about)
        scenarios = None if paths is None else csv_bytes(total.scenarios())
        peaks, html = csv_bytes(total.peaks()) if total.peak_rows else None, None
        if pages != "none" and (pages or folder.page.exists()):
            page = group_page(issue, total, record, recent, partial(_link, out, issue))
            html = folder_html(page).encode()
        folder.publish(table, status, scenarios, peaks, html)
    return Outcome.of(name, "totalled", status)


def _link(out: Path, issue: PortfolioIssue, name: str) -> str | None:
    """The way from a group's page to a member's page or, if it has none, to its table."""
    with suppress(InputError):
        folder = SiteFolder.named(out, name)
        is_group = any(group.name == name for group in issue.portfolio.groups)
        if is_group or folder.forecast.exists():
            file = folder.page if is_group or folder.page.exists() else folder.forecast
            return f"../{quote(folder.path.name)}/{file.name}"
    return None


def _recorded(folder: SiteFolder, one: Sum, rows: Columns, more: Columns) -> Columns:
    """Add this forecast's band and `more` columns to a group's record for scoring, and return it.

    The record keeps 30 days. Of issues over two days old it keeps one in five hours, unless they
    are daily. It starts afresh if the group's unit, kind or members have changed.
    """
    issued, members = int(rows["issued"][0]), [one.unit, one.options.kind, *one.group.members]
    about, record = read_arrays(folder.path / _RECORD) or (None, {})
    band = np.column_stack([rows[name] for name in ("lower", "median", "upper")])
    tables = [{"issued": rows["issued"], "time": rows["time"], "band": band} | more]
    if about == members:
        age = issued - record["issued"]
        is_sampled = (age < 2 * DAY) | (record["issued"] // HOUR % _HOURS_APART == 0)
        is_sampled |= one.options.issue_at is not None
        tables.insert(0, select(record, (age > 0) & (age < RECENT_DAYS * DAY) & is_sampled))
    record = join(tables)
    write_arrays(folder.path / _RECORD, members, record)
    return record
