"""What a live portfolio writes: each group's files, and the tables of its reconciled sites."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, join, select
from spancast.decisions.paths import strata
from spancast.evaluation.recent_scores import RECENT_DAYS, recent_scores
from spancast.fleet.array_file import read_arrays, write_arrays
from spancast.fleet.gathering import Gathered
from spancast.fleet.handover import Handover
from spancast.fleet.outcome import Outcome
from spancast.fleet.plan import Portfolio
from spancast.forecasting.daily_peaks import PEAK_PATHS, peak_rows, peaks_frame
from spancast.forecasting.forecast import to_frame
from spancast.history.history import History
from spancast.notes import Note
from spancast.operation import archive
from spancast.operation.folder import FORECAST, SiteFolder
from spancast.operation.health import Health
from spancast.operation.pages import LINKS
from spancast.operation.status import Status
from spancast.operation.update import csv_bytes
from spancast.options import seconds
from spancast.portfolio.costs import Costs
from spancast.portfolio.forecast import GroupForecast, PortfolioForecast
from spancast.portfolio.page import group_page
from spancast.portfolio.quantiles import interpolation
from spancast.portfolio.replay import history_of
from spancast.portfolio.structure import Sum
from spancast.portfolio.tables import SOURCES, group_rows, moved_rows, path_ranks, summed_width
from spancast.report.page import SCRIPT, weather_credits
from spancast.storage.atomic import replacing
from spancast.storage.locks import locked

_RECONCILED = "reconciled"
"""Names the archive of a forecast that is not its model's own: reconciled.archive.csv."""
_RECORD = ".record"
_MOST_NAMED, _HOURS_APART = 5, 5


def replace_in_site(path: Path, found: Handover, name: str, content: bytes) -> bool:
    """Unless the site has been updated since it handed over: that brings another refresh."""
    folder = SiteFolder(path)
    with locked(folder.model):
        status = folder.model.stat()
        if [status.st_ino, status.st_mtime_ns, status.st_size] != found.version[:3]:
            return False
        with replacing(path / name, sync=False) as file:
            file.write(content)
    return True


def publish_reconciled(
    out: Path, portfolio: Portfolio, gathered: Gathered, forecast: PortfolioForecast
) -> None:
    for name, shifts in zip(forecast.structure.names, forecast.shifts, strict=False):
        if portfolio.roles[name].is_reconciled and (found := gathered.fresh.get(name)):
            site = found.contribution
            rows = moved_rows(found.rows, site.issues, shifts, site.options)
            table = csv_bytes(to_frame(rows, site.clock, found.sources))
            if replace_in_site(out / name, found, FORECAST, table):
                archive.keep(out / name / _RECONCILED, table)


def publish_group(
    gathered: Gathered,
    portfolio: PortfolioForecast,
    one: Sum,
    scenarios: bytes | None,
    pages: bool,
    folder: SiteFolder,
) -> Outcome:
    sites, options = list(gathered.sites.values()), one.options
    forecast, history = portfolio.group(one), history_of(one, sites)
    rows = group_rows(portfolio, one, forecast, Costs.of(one, sites))
    peaks = _peaks(portfolio, one, forecast, history)
    record = _recorded(folder, one, rows)
    actual = history.periods(record["time"]).mean
    recent = recent_scores(history, options, select(record | {"actual": actual}, actual == actual))

    moment, used = int(portfolio.issued[0]), [sites[at] for at in portfolio.sites_of(one)]
    due = min((site.readings.end for site in used if len(site.readings.values)), default=moment)
    due += seconds(options.delay) + (DAY if options.issue_at else 0)
    health = Health(
        options.coverage, recent.coverage, recent.skill, baseline=recent.baseline, days=recent.days
    )
    summed = summed_width(portfolio, one)
    width = float((rows["upper"] - rows["lower"]).sum()) / summed if summed else 1.0
    notes = _notes(gathered, portfolio, one)
    status = Status(one.clock.text(moment), moment, due, health, notes, width, gathered.credit)

    table = csv_bytes(to_frame(rows, one.clock, SOURCES))
    archive.keep(folder.path / _RECONCILED if one.group.has_meter else folder.model, table)
    peak_table = csv_bytes(peaks_frame(peaks, one.clock)) if peaks else None
    folder.publish(table, scenarios, status, peak_table)
    if pages or folder.page.exists():
        page = group_page(one, rows, history, record, recent, peaks)
        page = replace(page, notes=notes, links=LINKS, credits=weather_credits(gathered.credit))
        folder.publish_page(page.html(f"../{SCRIPT}"))
    return Outcome.of(one.group.name, "totalled", status)


def _notes(gathered: Gathered, portfolio: PortfolioForecast, one: Sum) -> tuple[Note, ...]:
    places = portfolio.sites_of(one)
    stale = [portfolio.structure.names[at] for at in places[portfolio.issues["stale"][places, 0]]]
    troubles = {
        "failed": [name for name in stale if name in gathered.failed],
        "had no recent readings": [name for name in stale if name not in gathered.failed],
    }
    notes = []
    for trouble, names in troubles.items():
        shown = ["its meter" if name == one.group.name else name for name in names[:_MOST_NAMED]]
        more = [f"{len(names) - _MOST_NAMED:,} more"] * (len(names) > _MOST_NAMED)
        if names:
            *others, last = shown + more
            who = f"{', '.join(others)} and {last}" if others else last
            notes.append(Note("member-stale", f"The band is wider than usual: {who} {trouble}."))
    return tuple(notes)


def _peaks(
    portfolio: PortfolioForecast, one: Sum, forecast: GroupForecast, history: History
) -> Columns:
    if not one.options.writes_peaks:
        return {}
    times = portfolio.targets[portfolio.cells]
    values = forecast.quantiles[0, portfolio.lead_in :] @ interpolation(strata(PEAK_PATHS))
    paths = np.take_along_axis(values, path_ranks(portfolio, one, forecast, PEAK_PATHS), axis=1)
    moments = int(portfolio.issued[0]), int(portfolio.issues["known_until"].min())
    return peak_rows(paths[: len(times)], times, *moments, history, one.options)


def _recorded(folder: SiteFolder, one: Sum, rows: Columns) -> Columns:
    """The group's recent bands with this one, to be scored when their outcomes come."""
    issued, members = int(rows["issued"][0]), [one.unit, one.options.kind, *one.group.members]
    about, record = read_arrays(folder.path / _RECORD) or (None, {})
    band = np.column_stack([rows[name] for name in ("lower", "median", "upper")])
    tables = [{"issued": rows["issued"], "time": rows["time"], "band": band}]
    if about == members:
        age = issued - record["issued"]
        is_sampled = (age < 2 * DAY) | (record["issued"] // HOUR % _HOURS_APART == 0)
        is_sampled |= one.options.issue_at is not None
        tables.insert(0, select(record, (age > 0) & (age < RECENT_DAYS * DAY) & is_sampled))
    record = join(tables)
    write_arrays(folder.path / _RECORD, members, record)
    return record
