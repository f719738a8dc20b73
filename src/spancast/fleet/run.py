"""A fleet in its folder: batches of sites are opened, updated and committed, and then summed up."""

import glob
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from spancast.errors import InputError
from spancast.fleet import batch
from spancast.fleet.batch import LiveSite
from spancast.fleet.groups import hand_over, publish_groups
from spancast.fleet.handover import LIVE, Handover, Portfolio, Role, read_arrays, write_arrays
from spancast.fleet.listing import FLEET_FILES, ListedSite, clashing
from spancast.fleet.page import fleet_page
from spancast.fleet.refit import HOW_IT_IS_READ, Replaced
from spancast.fleet.site_data import SiteData
from spancast.fleet.summary import (
    LEFT,
    Outcome,
    lateness,
    latest_moment,
    overloads_frame,
    ranked,
    summary_frame,
    with_groups,
)
from spancast.fleet.survey import Survey, fail, find_site, read_plans
from spancast.fleet.workers import DIED, Runner, in_batches, seldom_collecting, together
from spancast.forecasting.forecaster import allow_replacing, from_file
from spancast.forecasting.saving import attachment_in, options_in
from spancast.notes import collected
from spancast.operation.archive import is_archive
from spancast.operation.day_ahead import joined_tables
from spancast.operation.folder import (
    DAY_AHEAD,
    FLEET_PAGE,
    FORECAST,
    OVERLOADS,
    PEAKS,
    SCENARIOS,
    SITE_PAGE,
    SUMMARY,
    SiteFolder,
    files_among,
    folder_name,
    write_derived,
)
from spancast.operation.status import Status
from spancast.operation.update import commit, current, lazily_loaded, site_html
from spancast.options import ForecastOptions
from spancast.readings.log import Log
from spancast.readings.table.raw import Table
from spancast.report.page import write_script
from spancast.storage import atomic
from spancast.storage.locks import locked
from spancast.storage.model_file import read_model
from spancast.storage.tables import csv_bytes

FORECASTS, SCORES = "forecasts.csv", "scores.json"
"""A backtest's files in a site's folder."""
CLASH = InputError("Its name is taken in the folder, where case does not count. Rename it.")
_WAITING, _WAITING_PLANS = ".waiting", ".waiting-plans"
"""In a new site's folder: its rows and its plans so far, while the rows are too few for a fit."""
_ABOUT_A_TABLE = ("names", "units", "zones", "separator", "decimal", "is_workbook", "whole_list")
_MOST_SITES_WITH_PAGES = 50
"""A page costs many times an update, so a larger fleet draws one only when it is asked for."""


def open_site(out: Path, listed: ListedSite, news: SiteData | None, lazily: bool) -> LiveSite:
    """A site as its folder holds it. A fault in opening it is kept as the site's.

    With `news`, a site whose settings have changed is set up to be fitted again. If they concern
    how its rows are read, and none have come, it goes on as it was until some do.
    """
    site = LiveSite(listed)
    with site.guarded():
        folder = SiteFolder.named(out, listed.name)
        if not folder.model.exists():
            site.waiting = next(iter(_read_tables(folder.path / _WAITING)), None)
            site.waiting_plans = _read_tables(folder.path / _WAITING_PLANS)
            return site
        file = read_model(folder.model, lazily=lazily)
        changed = listed.changes_from(attachment_in(file).get("listing", {})) if news else set()
        # A stated period of 1h looks like no setting, but a threshold gives a shorter default.
        period = listed.settings.get("period") if news else None
        if period and ForecastOptions(period=period).period != options_in(file).period:
            changed.add("period")
        if changed and news and (news.readings is not None or changed.isdisjoint(HOW_IT_IS_READ)):
            site.replaced = Replaced.of(file, changed)
        else:
            site.model = lazily_loaded(file) if lazily else from_file(file)
    return site


def commit_site(
    out: Path, site: LiveSite, role: Role | None, pages: str | None, keeps_model: bool = False
) -> Outcome:
    """Put a site's model and forecast in its folder, or else the cause of its failure.

    With `keeps_model`, a site that failed still has its model saved, with all that it took before.

    `role` is what its groups ask of it, if it is in any, and `pages` is full, brief or none. A new
    site that could not be fitted keeps its rows for the next run.
    """
    name, model, forecast = site.listed.name, site.model, site.forecast
    with locked((folder := SiteFolder.named(out, name)).model):
        if model and forecast:
            if site.action == "refitted":
                allow_replacing(model, folder.model, "replaced")
            with collected():
                is_reconciled = bool(role and role.is_reconciled)
                status = commit(model, folder.model, forecast, folder, pages, is_reconciled)
            if role:
                earlier = Handover.read(folder.path / LIVE) if site.action == "updated" else None
                hand_over(folder, model, forecast, role, earlier)
            if site.action == "fitted":
                (folder.path / _WAITING).unlink(missing_ok=True)
                (folder.path / _WAITING_PLANS).unlink(missing_ok=True)
            return Outcome.of(name, site.action, status or Status())
        if model and keeps_model:
            model.save(folder.model)
        if site.waiting:
            _write_tables(folder.path / _WAITING, [site.waiting])
        if site.waiting_plans:
            _write_tables(folder.path / _WAITING_PLANS, site.waiting_plans)
        if role and site.handover and not folder.model.exists():
            site.handover.write(folder.path / LIVE)
        fault = site.fault or InputError("It has no readings.")
        return fail(out, name, fault, site.listed.is_meter)


def _write_tables(path: Path, tables: list[Table]) -> None:
    """Keep tables of cells as they came, until a fit can read them."""
    about = [[one.log.name, {key: getattr(one, key) for key in _ABOUT_A_TABLE}] for one in tables]
    columns = (cells for one in tables for cells in one.columns)
    write_arrays(path, about, {str(at): cells for at, cells in enumerate(columns)})


def _read_tables(path: Path) -> list[Table]:
    """What `_write_tables` kept; nothing if the file is absent or damaged."""
    about, arrays = read_arrays(path) or ([], {})
    tables, rest = [], iter(arrays.values())
    for name, fields in about:
        columns = [next(rest) for _ in fields["names"]]
        places = np.arange(len(columns[0]))
        tables.append(Table(Log([name], "row"), columns=columns, places=places, **fields))
    return tables


@dataclass(frozen=True)
class Run:
    """One run in a fleet's folder. It is sent to each worker with a batch of sites."""

    out: Path
    issued: Any
    pages: str | None
    """full, brief or none. By default, a folder that has a page gets a new one."""
    may_refit: bool
    """Whether the sites' settings are the user's own, so that a change in them counts."""

    @seldom_collecting()
    def batch(self, work: Sequence[SiteData]) -> dict[str, Outcome]:
        """Lock some sites, take them through their update together, and commit them."""
        with ExitStack() as locks:
            pairs = []
            # Locks are taken in one order, so two runs cannot each wait for the other.
            for data in sorted(work, key=lambda one: one.site.name):
                site = LiveSite(listed := data.site)
                with site.guarded():
                    locks.enter_context(locked(SiteFolder.named(self.out, listed.name).model))
                    site = open_site(self.out, listed, data if self.may_refit else None, True)
                pairs.append((site, data))
            batch.take([pair for pair in pairs if not pair[0].fault], self.issued)
            batch.issue([site for site, _ in pairs], self.issued)
            return together({pair[1].site.name: partial(self._commit, *pair) for pair in pairs})

    def _commit(self, site: LiveSite, data: SiteData) -> Outcome:
        try:
            return commit_site(self.out, site, data.role, self.pages)
        except Exception as fault:
            return self._fail(data, fault)

    def _fail(self, data: SiteData, fault: Exception) -> Outcome:
        return fail(self.out, data.site.name, fault, data.site.is_meter)

    def sites(self, all_data: Sequence[SiteData], runner: Runner) -> dict[str, Outcome]:
        """Run every site that has data, in batches, and return the outcomes by name.

        If --issued suits none of them, nothing has changed, and that error is raised.
        """
        done, is_untouched = {}, True
        for outcome in each_site(runner, self.batch, all_data, self._fail):
            done[outcome.name] = outcome
            if is_untouched and outcome.action != LEFT:
                # An interrupted run must not leave the last one's verdict. The page is dated.
                (self.out / SUMMARY).unlink(missing_ok=True)
                is_untouched = False
        if is_untouched and done:
            raise InputError(done[all_data[0].site.name].notes[0].sentence)
        atomic.count_commit()  # by the workers
        return {one.site.name: done[one.site.name] for one in all_data}


def each_site(
    runner: Runner,
    run_batch: Callable[[list[SiteData]], dict[str, Outcome]],
    all_data: Sequence[SiteData],
    on_death: Callable[[SiteData, Exception], Outcome],
) -> Iterator[Outcome]:
    """Yield the sites' outcomes as their batches end. None is run whose folder is another's."""
    work = {one.site.name: one for one in all_data}
    for name in clashing(list(work)):
        del work[name]
        yield Outcome.of_failure(name, CLASH)
    for name, outcome in in_batches(runner, run_batch, work):
        yield outcome or on_death(work[name], DIED)


def period_in(out: Path, name: str) -> str | None:
    """The period of a site's saved model, if it has one."""
    with suppress(InputError, OSError):
        return options_in(read_model(SiteFolder.named(out, name).model, lazily=True)).period
    return None


def pages_for(count: int, asked: str | None) -> str:
    """Which page each of so many sites gets."""
    return asked or ("full" if count <= _MOST_SITES_WITH_PAGES else "none")


def finish(
    out: Path, sites: Mapping[str, Outcome], portfolios: Sequence[Portfolio], pages: str | None
) -> list[Outcome]:
    """After the sites, issue their groups and write the summary. Returns every outcome.

    A portfolio is left as it was if --issued did not suit one of its sites.
    """
    totals, suited = dict[str, Outcome](), []
    for portfolio in portfolios:
        if left := [sites[n] for n in portfolio.roles if n in sites and sites[n].action == LEFT]:
            totals |= {name: replace(left[0], name=name) for name in portfolio.group_names}
        else:
            suited.append(portfolio)
    totals |= publish_groups(out, suited, pages)
    homeless = [one for one in sites.values() if one.failed and not find_site(out, one.name)]
    write_summary(out, [*_survey(out).all(), *homeless])
    return with_groups(sites, totals)


def touched_by(portfolios: Sequence[Portfolio], changed: Iterable[str]) -> list[Portfolio]:
    """The portfolios that rest on these sites. Scenarios are drawn for a whole fleet at once."""
    names = set(changed)
    redraws = any(one.has_scenarios and names & one.names for one in portfolios)
    return [one for one in portfolios if names & one.names or (redraws and one.has_scenarios)]


def refresh(out: Path, changed: Iterable[str]) -> None:
    """Bring a folder's groups, summary and page up to date, after these sites were updated."""
    publish_groups(out, touched_by(read_plans(out), changed))
    if (out / FLEET_PAGE).exists():
        write_summary(out, _survey(out).all())


@lru_cache(maxsize=1)
def _survey(out: Path) -> Survey:
    return Survey(out)


def write_summary(out: Path, outcomes: Sequence[Outcome], test_from: str | None = None) -> None:
    """Write the files that describe the whole fleet, and warn on the pages of late sites."""

    def file_of(name: str) -> str:
        if test_from:
            return FORECASTS
        return SITE_PAGE if (out / folder_name(name) / SITE_PAGE).exists() else FORECAST

    with locked(out / SUMMARY):
        sites, groups = ranked(outcomes)
        write_derived(out / SUMMARY, csv_bytes(summary_frame([*sites, *groups])))
        write_derived(out / FLEET_PAGE, fleet_page(outcomes, file_of, test_from).html().encode())
        if test_from:
            return
        overloads = overloads_frame({one.name: one.overloads for one in outcomes})
        write_derived(out / OVERLOADS, csv_bytes(overloads))
        files = {one.name: out / folder_name(one.name) / DAY_AHEAD for one in outcomes}
        if tables := {name: path.read_bytes() for name, path in files.items() if path.exists()}:
            write_derived(out / DAY_AHEAD, joined_tables(tables))
    present, has_pages = latest_moment(outcomes), False
    for one, _ in [*sites, *groups]:
        if has_page := not one.failed and file_of(one.name) == SITE_PAGE:
            _warn_if_late(SiteFolder.named(out, one.name), one, present)
        has_pages |= has_page
    if has_pages:
        write_script(out)


def _warn_if_late(folder: SiteFolder, site: Outcome, present: int) -> None:
    """Only the whole fleet shows that a site is late, so its page is drawn again to say so."""
    if site.is_group or not (late := list(lateness(site, present))):
        return
    with suppress(InputError, OSError), collected(), locked(folder.model):
        model = current(folder.model)
        page = site_html(site.name, model, model.site.last_forecast(), [*late, *site.notes])
        write_derived(folder.page, page.encode())


def refuse_outputs_among_inputs(
    out: Path, all_data: Iterable[SiteData], groups: Iterable[str]
) -> None:
    """Stop a run that would write over a file that one of its sites reads."""
    in_a_folder = (FORECAST, SCENARIOS, PEAKS, DAY_AHEAD, FORECASTS, SCORES)
    endings = (*FLEET_FILES, *in_a_folder, "archive.csv")
    suspects, folders = set(), set(map(folder_name, groups))
    for site in (one.site for one in all_data):
        folders.add(folder_name(site.name))
        with suppress(InputError):  # that site's own failure
            suspects |= {one for one in site.inputs if one.endswith(endings) or glob.has_magic(one)}
    root = out.resolve()
    for path in map(Path.resolve, files_among(suspects)):
        is_sites = path.parent.parent == root and path.parent.name in folders
        if (path.parent == root and path.name in FLEET_FILES) or (
            is_sites and (path.name in in_a_folder or is_archive(path))
        ):
            raise InputError(
                f"--out {out} would replace {path}, which a site reads. Name another folder."
            )
