"""The groups in a fleet's folder: read what their sites handed over, and write the totals."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, join, select
from spancast.errors import InputError
from spancast.evaluation.recent_scores import RECENT_DAYS, recent_scores
from spancast.fleet.group_page import group_page
from spancast.fleet.handover import LIVE, Handover, Portfolio, Role, read_arrays, write_arrays
from spancast.fleet.summary import Outcome, attempt
from spancast.fleet.survey import fail
from spancast.fleet.totals import Member, PortfolioIssue, Total, issue_portfolios
from spancast.forecasting.forecast import Forecast, ForecastTables
from spancast.forecasting.forecaster import Forecaster
from spancast.notes import Note, collected
from spancast.operation import archive
from spancast.operation.folder import (
    PEAKS,
    SCENARIOS,
    STATUS,
    SiteFolder,
    version_of,
    write_derived,
)
from spancast.operation.status import Status, weather_run_of
from spancast.operation.update import (
    commit,
    current,
    folder_html,
    keep_issued,
    opened,
    publish,
    scenario_csv,
)
from spancast.portfolio.reserve_scores import reserve_rows
from spancast.portfolio.structure import Sum
from spancast.storage.locks import locked
from spancast.storage.tables import csv_bytes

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


def publish_groups(
    out: Path, portfolios: Sequence[Portfolio], pages: str | None = None
) -> dict[str, Outcome]:
    """Issue and publish every group, and return their outcomes. One that fails stops no other.

    `pages` is as for a site's `commit`.
    """
    outcomes = {}
    with locked(out / "portfolios"):
        for issue, name, made in issue_portfolios(portfolios, partial(_member, out)):
            if isinstance(made, Exception):
                outcomes[name] = fail(out, name, made)
            elif issue and isinstance(made, Total):
                work = partial(_publish_group, out, issue, made, pages)
                outcomes[name] = attempt(name, work, partial(fail, out))
            elif issue:
                _publish_member(SiteFolder.named(out, name), issue, made)
    return outcomes


def _version(folder: SiteFolder, role: Role) -> list[int]:
    """A site's model file version and its role in its groups, which show a stale handover."""
    return [*(version_of(folder.model) or ()), role.ramp_window, role.is_reconciled]


def _member(out: Path, portfolio: Portfolio, name: str, moment: int | None) -> Member:
    """A site in a folder as its groups see it: its handover, its status and any failure.

    A missing or stale handover is made again from the model. If that cannot be opened, the last one
    still has the site's past.

    With a `moment`, a lagging site is forecast for that. If this uses a newer weather run, it
    becomes the site's own forecast too. So a site and its groups never rest on different runs, and
    the forecast of a dead feed still shows its age.
    """
    try:
        folder, role = SiteFolder.named(out, name), portfolio.roles[name]
    except InputError as fault:
        return Member(None, None, fault.message)
    found, status = Handover.read(folder.path / LIVE), folder.status()
    cause = folder.cause_of_failure(is_meter=name in portfolio.group_names)
    if folder.model.exists() and (found is None or found.version != _version(folder, role)):
        try:
            with collected():
                model = current(folder.model)
                found = hand_over(folder, model, model.site.last_forecast(), role, found)
        except (InputError, OSError) as fault:
            cause = cause or Note.of_failure(fault).sentence
    if status and status.is_total:  # a meter's notes are among its group's
        own = (note for note in status.notes if note.site == name)
        status = Status(notes=tuple(own), weather_run=found.weather_run if found else None)
    if moment is None or found is None:
        return Member(found, status, cause)
    with suppress(InputError, OSError), collected(), opened(folder.model) as model:
        forecast = model.predict(found.contribution.clock.stamps(np.array([moment]))[0])
        if status and not cause and status.weather_run != weather_run_of(forecast):
            status = commit(model, folder.model, forecast, folder)
            found = hand_over(folder, model, forecast, role, found)
        else:
            again = Handover.of(model, forecast, role, found, _version(folder, role))
            (found := replace(again, own_issue=found.own_issue)).write(folder.path / LIVE)
    return Member(found, status, cause)


def published_archive(folder: SiteFolder) -> Path:
    """What the archive of a folder's published forecasts is named after: its model, as a rule."""

    def last_written(stem: Path) -> int:
        kinds = (archive.archive_path(stem, kind) for kind in (archive.ARCHIVE, archive.REVISIONS))
        files = (one for path in kinds for one in folder.path.glob(f"{path.stem}*.csv"))
        return max((one.stat().st_mtime_ns for one in files), default=0)

    reconciled = folder.path / _RECONCILED
    is_reconciled = archive.archive_path(reconciled).exists()
    return max(reconciled, folder.model, key=last_written) if is_reconciled else folder.model


def _publish_member(folder: SiteFolder, issue: PortfolioIssue, forecast: ForecastTables) -> None:
    """Put a site's reconciled table, peaks and overloads, and joint scenarios, in place of its own.

    A site that has been updated since it handed over is left alone: that brings another refresh.
    """
    found, role = issue.fresh[folder.name], issue.portfolio.roles[folder.name]
    with locked(folder.model):
        if found.version != _version(folder, role):
            return
        if forecast.paths is not None:
            write_derived(folder.path / SCENARIOS, scenario_csv(forecast, forecast.paths))
        if role.is_reconciled:
            table = keep_issued(
                folder.model, folder.path / _RECONCILED, forecast, found.weather_run, found.rows
            )
            write_derived(folder.forecast, table)
            if forecast.asked_peaks:
                write_derived(folder.path / PEAKS, csv_bytes(forecast.peaks()))
            if status := folder.status():
                moved = Status.of_forecast(forecast)
                status = replace(status, outlook=moved.outlook, overloads=moved.overloads)
                write_derived(folder.path / STATUS, status.to_json())


def _publish_group(out: Path, issue: PortfolioIssue, total: Total, pages: str | None) -> Outcome:
    """Write a group's files, which are those of a site, and score its recent forecasts."""
    one, rows, status = total.sum, total.rows, total.status
    folder = SiteFolder.named(out, one.group.name)
    with locked(folder.model):
        reserve = reserve_rows(issue.forecast, one, rows) if one.group.risk else {}
        record = _recorded(folder, one, rows, reserve)
        actual = total.history.periods(record["time"]).mean
        settled = select(record | {"actual": actual}, ~np.isnan(actual))
        recent = recent_scores(total.history, one.options, settled)
        scores = {key: getattr(recent, key) for key in ("coverage", "skill", "baseline", "days")}
        status = replace(status, health=status.health and replace(status.health, **scores))

        def draw() -> str:
            return folder_html(group_page(issue, total, record, recent, partial(_link, out, issue)))

        archived_as = folder.path / _RECONCILED if one.group.has_meter else folder.model
        publish(folder, archived_as, total, status, pages, draw)
    return Outcome.of(one.group.name, "totalled", status)


def _link(out: Path, issue: PortfolioIssue, name: str) -> str | None:
    """The way from a group's page to a member's page or, if it has none, to its table."""
    with suppress(InputError):
        folder = SiteFolder.named(out, name)
        is_group = name in issue.portfolio.group_names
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
