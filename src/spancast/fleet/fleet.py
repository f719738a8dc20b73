"""`Fleet`: many sites and their groups, with the verbs of one forecaster."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd

from spancast.errors import InputError
from spancast.evaluation.ranking import FleetBacktest
from spancast.evaluation.scored import name_of
from spancast.fleet import batch, run
from spancast.fleet.batch import LiveSite
from spancast.fleet.groups import published_archive
from spancast.fleet.handover import Portfolio, portfolios_of
from spancast.fleet.listing import Listing, clashing, read_listing, saved_options
from spancast.fleet.long_table import Held, unshared
from spancast.fleet.results import FleetForecast, Framing
from spancast.fleet.site_data import Given, SiteData, data_by_site
from spancast.fleet.summary import Outcome, digest
from spancast.fleet.survey import (
    all_sites,
    keep_json,
    keep_list,
    list_file,
    read_groups,
    read_json,
    read_plans,
)
from spancast.fleet.testing import FolderTest
from spancast.fleet.workers import DIED, in_batches, runner
from spancast.forecasting.forecaster import Forecaster
from spancast.notes import Note, tell
from spancast.operation.folder import SiteFolder, folder_name
from spancast.operation.sending import send_archives
from spancast.readings.cells.zones import parse_moment

_SETTINGS = ".fleet.json"
"""In a fleet's folder: the id column and the options that a new site takes."""
_SENT_PLANS = ".sent-plans.json"
"""In a fleet's folder: the checksums by which a frame or a post of plans is known to come again."""
_OF_THE_ROWS = (
    "query",
    "weather_query",
    "column",
    "known_ahead",
    "observed",
    "available",
    "curtailed",
)
"""The options that say which columns of a database a site uses."""


class Fleet:
    """Forecasts for many sites, from one long table with a row for each site and time.

    `Fleet(id="feeder", kind="load").fit(frame).predict().to_frame()`

    Each site gets what it would get from a forecaster of its own. A site that fails stops no other:
    it is listed in `failed`, with its cause. `fleet["F12"]` is one site's forecaster.

    Args:
        id: The column that names each row's site. By default "unique_id".
        sites: The options of single sites, by id, such as `{"F12": {"threshold": 4.5}}`.
        groups: The members of each total, by its name: a list of ids, or a dict with `members`
            and the group's own options. Rows under a group's name are its own meter.
        jobs: How many processes fit, backtest or `run` the sites. None is one for each core.
        **options: Any option of a forecaster, for every site. `kind` is needed.
    """

    def __init__(
        self,
        *,
        id: str | None = None,
        sites: Mapping[Any, Mapping[str, Any]] | None = None,
        groups: Mapping[Any, Any] | None = None,
        jobs: int | None = 1,
        **options: Any,
    ) -> None:
        self._given = {"id": id, "sites": sites, "groups": groups, "jobs": jobs} | options
        document = {"defaults": options | {"id": id}, "sites": sites or {}, "groups": groups or {}}
        self.jobs, self._listing = jobs, Listing.of(document)
        self._sites: dict[str, LiveSite] = {}
        self._framing = Framing(self._listing.id or "site")
        self._loaded_from: Path | None = None
        """The folder that gives the sites and groups of a fleet that has no list of its own."""
        self._issued: Any = None
        self._sent_plans: list[list[int]] = []

    @classmethod
    def from_toml(cls, path: str | Path, jobs: int | None = 1) -> Self:
        """The fleet that a sites.toml lists. Its verbs read the listed files, if given no table."""
        fleet = cls(jobs=jobs)
        fleet._listing = read_listing(path)
        fleet._framing = Framing(fleet._listing.id or "site")
        return fleet

    @classmethod
    def in_folder(cls, folder: str | Path, jobs: int | None = 1) -> Self:
        """The fleet that is in a folder, ready to `run` there. No model is opened."""
        settings = read_json(Path(folder) / _SETTINGS, {})
        key, has_whole_ids = settings.get("id"), settings.get("has_whole_ids", False)
        fleet = cls(id=key, sites=settings.get("sites"), jobs=jobs, **settings.get("defaults", {}))
        fleet._listing = replace(fleet._listing, id=key)
        fleet._framing = Framing(key or "site", None, has_whole_ids)
        fleet._loaded_from = Path(folder).absolute()
        return fleet

    @classmethod
    def load(cls, folder: str | Path, jobs: int | None = 1) -> Self:
        """Open every site in a fleet's folder. Nothing is written until `save`."""
        fleet, out = cls.in_folder(folder, jobs), Path(folder).absolute()
        groups, fleet._sent_plans = read_groups(out), read_json(out / _SENT_PLANS, [])
        for own in all_sites(out):
            if (group := groups.get(own.name)) is None or group.has_meter:
                listed = replace(fleet._listing.site(own.name), is_meter=group is not None)
                site = fleet._sites[own.name] = run.open_site(out, listed, None, lazily=False)
                if cause := own.cause_of_failure(listed.is_meter):
                    site.fault = InputError(cause)
        if not fleet._sites:
            raise InputError(f"{folder} holds no fleet. Name a model file, or a fleet's folder.")
        tell(*digest({name: site.notes for name, site in fleet._sites.items()}))
        return fleet

    def __getitem__(self, name: object) -> Forecaster:
        if (site := self._sites[str(name)]).model is None:
            raise InputError(f"{name} has no model. {self.failed[str(name)].sentence}")
        return site.model

    def __iter__(self) -> Iterator[str]:
        return iter(self._sites)

    def __contains__(self, name: object) -> bool:
        return str(name) in self._sites

    def __len__(self) -> int:
        return len(self._sites)

    def __repr__(self) -> str:
        state = f"{len(self):,} sites, {len(self.failed):,} failed" if self._sites else "not fitted"
        return f"Fleet(id={self._framing.id!r}): {state}"

    @property
    def failed(self) -> dict[str, Note]:
        """The cause of each site's failure in its last fit or update, by id."""
        return {name: Note.of_failure(s.fault) for name, s in self._sites.items() if s.fault}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments as they were given, from which `sklearn.clone` makes an unfitted copy."""
        return dict(self._given)

    def __sklearn_clone__(self) -> Self:
        """An unfitted copy, which keeps even the settings that came from a file or a folder."""
        fleet = copy(self)
        fleet._sites, fleet._issued, fleet._sent_plans = {}, None, []
        return fleet

    def fit(
        self, readings: Any = None, weather: Any = None, *, issued: Any = None, plans: Any = None
    ) -> Self:
        """Learn every site afresh.

        Args:
            readings: A long table: a pandas, Polars or Arrow frame, or files.
            weather: A weather forecast for all the sites or, with the id column, for each.
            issued: Learn only what a forecast issued at this time may know.
            plans: Outages, limits or switching, with the id column; without it, for every site.
        """
        self._sent_plans = []
        all_data, _ = self._prepare(Given(readings, weather, plans, self._sent_plans))
        work = {one.site.name: (LiveSite(one.site), one) for one in all_data}
        sites = {name: site for name, (site, _) in work.items()}
        with runner(self.jobs, None, len(work)) as workers:
            for name, site in in_batches(workers, partial(_taken, issued), work):
                sites[name] = site or replace(sites[name], fault=DIED)
        if not any(site.model for site in sites.values()):
            raise next((site.fault for site in sites.values() if site.fault), _NO_SITES)
        self._sites, self._issued = sites, issued
        self._tell(list(sites.values()))
        return self

    def update(
        self,
        readings: Any = None,
        weather: Any = None,
        *,
        issued: Any = None,
        plans: Any = None,
        accept: Any = None,
        blend: Any = None,
        withdraw: Any = None,
    ) -> Self:
        """Take new, late or corrected rows of any of the sites. A new id is a new site.

        The arguments are those of `fit`. `accept`, `blend` and `withdraw` go to each site that gets
        data. A table with no rows changes nothing.
        """
        self._require_sites()
        _check_time(issued, "--issued")
        given = Given(readings, weather, plans, self._sent_plans)
        all_data, _ = self._prepare(given, list(self._sites), False, self._held, self._period_of)
        new = (one.site for one in all_data if one.site.name not in self._sites)
        self._sites |= {listed.name: LiveSite(listed) for listed in new}
        work = [(self._sites[one.site.name], one) for one in all_data]
        more = {"accept": accept, "blend": blend, "withdraw": withdraw}
        batch.take(work, issued, **{key: one for key, one in more.items() if one is not None})
        self._issued = issued
        self._tell([site for site, _ in work])
        return self

    def predict(self, issued: Any = None, *, weather: Any = None) -> FleetForecast:
        """Forecast every site and group: from the end of its readings, a given time, or "now".

        `weather` asks what the forecasts would be under other weather. No model is changed.
        """
        sites = self._issue(issued, weather)
        if not any(site.forecast for site in sites.values()):
            raise next(site.fault for site in sites.values() if site.fault)
        forecast = FleetForecast.of(sites, self._portfolios(list(sites)), self._framing)
        for name, site in sites.items() if weather is None else ():
            self._sites[name].handover = site.handover  # its past errors serve again
        # What a site's last update told, and what a member says, has been told already.
        own = {name: [cause] for name, cause in forecast.failed.items()}
        for name, part in forecast.parts.items():
            told = sites[name].notes if name in sites else ()
            own[name] = [note for note in part.notes if not note.site and note not in told]
        tell(*digest(own))
        self._issued = issued
        return forecast

    def save(self, folder: str | Path, pages: str | None = None) -> Self:
        """Write the folder that `spancast fleet` writes, which `load` and `spancast serve` open.

        It holds each model with its forecast, issued as the last call had it. A model that another
        program has updated since it was loaded is not replaced: that is an error, after the other
        sites have been saved. `pages` is as for `run`.
        """
        out, portfolios = Path(folder).absolute(), self._portfolios(list(self._sites))
        roles = {name: role for one in portfolios for name, role in one.roles.items()}
        done = {name: Outcome.of_failure(name, run.CLASH) for name in clashing(list(self._sites))}
        refused: list[Exception] = [InputError(f"{name}: {run.CLASH.message}") for name in done]
        site_pages = run.pages_for(len(self), pages)
        for name, site in self._issue(self._issued).items():
            try:
                if name not in done:
                    done[name] = run.commit_site(out, site, roles.get(name), site_pages, True)
            except (InputError, OSError) as fault:
                refused.append(fault)
        self._keep_settings(out, list(self._sites), portfolios)
        if self._sent_plans:
            keep_json(out / _SENT_PLANS, self._sent_plans)
        run.finish(out, done, portfolios, pages or "full")
        if refused:
            raise refused[0]
        return self

    def run(
        self,
        folder: str | Path,
        readings: Any = None,
        weather: Any = None,
        *,
        issued: Any = None,
        plans: Any = None,
        pages: str | None = None,
        cluster: str | None = None,
    ) -> list[Outcome]:
        """Do what `spancast fleet` does: fit or update the sites in a folder, a batch at a time.

        No model stays in memory. Returns each site's and group's `name`, `action` and `notes`.

        Args:
            readings: As for `update`. If no data at all is given, the listed files.
            pages: Each site's page: "full", "brief" or "none". By default, full for up to 50 sites.
            cluster: The address of a Dask scheduler, to run the batches there.
        """
        _check_time(issued, "--issued")
        out = Path(folder).absolute()
        sent = None if plans is None else read_json(out / _SENT_PLANS, [])
        given = Given(readings, weather, plans, sent)
        is_whole = all(table is None for table in given) and not self._loaded_from
        held = partial(self._held_in, out, known := self._names_in(out))
        all_data, portfolios = self._prepare(
            given, known, is_whole, held, partial(run.period_in, out)
        )
        run.refuse_outputs_among_inputs(out, all_data, self._listing.group_settings)
        delivered = [one.site.name for one in all_data]
        if not (names := delivered if is_whole else list(dict.fromkeys([*known, *delivered]))):
            raise _NO_SITES
        keeps_pages = bool(self._loaded_from) and not pages
        site_pages = None if keeps_pages else run.pages_for(len(names), pages)
        out.mkdir(parents=True, exist_ok=True)
        with runner(self.jobs, cluster, len(all_data)) as workers:
            job = run.Run(out, issued, site_pages, may_refit=not self._loaded_from)
            done = job.sites(all_data, workers)
        self._keep_settings(out, names, portfolios)
        if sent is not None:
            keep_json(out / _SENT_PLANS, sent)
        touched = portfolios if is_whole else run.touched_by(portfolios, delivered)
        return run.finish(out, done, touched, None if keeps_pages else pages or "full")

    @staticmethod
    def send(folder: str | Path, to: str) -> int:
        """Write the forecasts in a fleet's folder that a database's table `forecasts` lacks.

        `to` is the database's URL. Returns the number of rows written.
        """
        archives = {one.name: published_archive(one) for one in all_sites(Path(folder))}
        return send_archives(to, archives)

    def backtest(
        self,
        readings: Any = None,
        *,
        test_from: Any,
        weather: Any = None,
        plans: Any = None,
        prices: Any = None,
    ) -> FleetBacktest:
        """Replay every site and group from `test_from` on. The fleet itself is not changed."""
        with TemporaryDirectory(prefix="spancast-") as folder:
            test = FolderTest(Path(folder), test_from, writes_csv=False, prices=prices)
            outcomes = self._test(test, Given(readings, weather, plans), None)
            if all(one.failed for one in outcomes):
                raise InputError(outcomes[0].notes[0].sentence)
            tell(*digest({one.name: one.notes for one in outcomes}))
            title = f"Backtest of {name_of(readings) or 'the fleet'}"
            return test.gathered(outcomes, self._framing, title)

    def backtest_in(
        self, folder: str | Path, test_from: Any, cluster: str | None = None
    ) -> list[Outcome]:
        """Do what `spancast fleet --test-from` does: each site's files go in its own folder."""
        test = FolderTest(Path(folder).absolute(), test_from)
        run.write_summary(test.out, outcomes := self._test(test, Given(), cluster), str(test_from))
        return outcomes

    def _test(self, test: FolderTest, given: Given, cluster: str | None) -> list[Outcome]:
        """Backtest every site and group in the test's folder."""
        _check_time(test.test_from, "--test-from")
        all_data, portfolios = self._prepare(given, is_test=True)
        run.refuse_outputs_among_inputs(test.out, all_data, self._listing.group_settings)
        if not all_data:
            raise _NO_SITES
        with runner(self.jobs, cluster, len(all_data)) as workers:
            return test.run(all_data, portfolios, workers)

    def _prepare(
        self,
        given: Given,
        known: Sequence[str] = (),
        is_whole: bool = True,
        held: Held = dict,
        period_of: Callable[[str], str | None] = lambda _: None,
        is_test: bool = False,
    ) -> tuple[list[SiteData], list[Portfolio]]:
        """Each site's new data, with its part in its groups, and the fleet's portfolios.

        `known` are the sites that exist already. `held` gives the time of their last readings, and
        `period_of` a fitted one's period. Data that `is_whole` says which sites the fleet has.
        """
        all_data = data_by_site(self._listing, known, given, is_whole, held)
        self._framing = self._framing.as_in(given.readings)
        groups = read_groups(self._loaded_from) if self._loaded_from else {}
        for one in (one for one in all_data if one.site.name in groups):
            one.site = replace(one.site, is_meter=True)
            if not groups[one.site.name].has_meter:
                one.fault = InputError("This is a group without a meter: it takes no readings.")
        names = [*(() if is_whole else known), *(one.site.name for one in all_data)]
        # A backtest writes no scenarios, so a site that is in no group is in no portfolio.
        portfolios = [one for one in self._portfolios(names) if one.groups or not is_test]
        batch.join_portfolios(all_data, portfolios, period_of)
        return all_data, portfolios

    def _held(self) -> dict[str, int]:
        """The time of each fitted site's last reading."""
        return {name: s.model.site.history.end for name, s in self._sites.items() if s.model}

    def _period_of(self, name: str) -> str | None:
        return site.model.options.period if (site := self._sites.get(name)) and site.model else None

    def _held_in(self, out: Path, names: Sequence[str]) -> dict[str, int]:
        """The time of the last reading of each named site in the folder `out`, from its status.

        It is empty if the options that choose the columns have changed, so that their whole past is
        fetched.
        """
        kept = read_json(out / _SETTINGS, {}).get("defaults", {})
        asked = json.loads(json.dumps(saved_options(self._listing.defaults)))
        if any(asked.get(key) != kept.get(key) for key in _OF_THE_ROWS):
            return {}
        statuses = {name: SiteFolder(out / folder_name(name)).status() for name in names}
        return {
            name: int(pd.Timestamp(status.health.read_until).timestamp())
            for name, status in statuses.items()
            if status and status.health and status.health.read_until
        }

    def _portfolios(self, names: Sequence[str]) -> list[Portfolio]:
        """The sets of linked groups and sites that are issued together, given the sites' names."""
        if self._loaded_from:
            return read_plans(self._loaded_from)
        listing = self._listing
        has_scenarios = any(
            own.get("scenarios") for own in [listing.defaults, *listing.own.values()]
        )
        wanted = dict.fromkeys([*listing.names, *names] if has_scenarios else listing.names)
        wanted |= dict.fromkeys(listing.group_settings.keys() & names)
        settings = {name: listing.site(name).settings for name in wanted}
        return portfolios_of(listing.groups(set(names)), settings)

    def _names_in(self, out: Path) -> list[str]:
        """The sites and meters that this fleet had in a folder after its last run there."""
        if self._loaded_from:
            return [folder.name for folder in all_sites(out) if folder.model.exists()]
        earlier = read_json(list_file(out, "listed", self._listing.path), [])
        totals = {name for name, group in read_groups(out).items() if not group.has_meter}
        # A site leaves a long table's fleet when its folder is deleted.
        return [n for n in earlier if n not in totals and (out / folder_name(n)).is_dir()]

    def _keep_settings(self, out: Path, names: list[str], portfolios: list[Portfolio]) -> None:
        """Keep what `load` and the service need, and retire what has left the list.

        The paths and URLs of the data are not kept, since one may hold a password.
        """
        listing = self._listing
        if self._loaded_from == out:
            return
        keep_list(out, listing.path, names, portfolios)
        own = {name: saved_options(one) for name, one in listing.own.items() if listing.id}
        ids = {"id": listing.id, "has_whole_ids": self._framing.has_whole_ids}
        keep_json(
            out / _SETTINGS, ids | {"defaults": saved_options(listing.defaults), "sites": own}
        )

    def _require_sites(self) -> None:
        if not self._sites:
            raise InputError("The fleet has not been fitted. Call fit first.")

    def _issue(self, issued: Any, weather: Any = None) -> dict[str, LiveSite]:
        """Copies of the sites, each with its forecast or with the fault that kept it from one."""
        self._require_sites()
        _check_time(issued, "--issued")
        # So one forecast's fault does not stay with its site.
        sites = {name: LiveSite(**vars(site)) for name, site in self._sites.items()}
        batch.issue(list(sites.values()), issued)
        if weather is not None:
            for data in data_by_site(self._listing, list(sites), Given(None, weather), False):
                if (site := sites[data.site.name]).model and site.forecast:
                    site.what_if, site.forecast = data.weather, None
                    with site.guarded():
                        site.forecast = site.model.predict(issued, weather=unshared(data.weather))
        return sites

    def _tell(self, sites: Sequence[LiveSite]) -> None:
        """Warn of the sites' failures and notes, naming a few sites for each kind."""
        failures = {s.listed.name: [Note.of_failure(s.fault)] for s in sites if s.fault}
        tell(*digest(failures), *digest({s.listed.name: s.notes for s in sites if s.notes}))


_NO_SITES = InputError("There are no readings. Give a table with a row for each site and time.")


def _taken(issued: Any, work: list[tuple[LiveSite, SiteData]]) -> dict[str, LiveSite]:
    """Fit or update one batch of sites, and return them by name. It runs in a worker."""
    batch.take(work, issued)
    return {site.listed.name: site for site, _ in work}


def _check_time(value: Any, option: str) -> None:
    """Refuse a slip at once, so that it does not fail every site."""
    if value is not None and not (option == "--issued" and str(value).strip().lower() == "now"):
        parse_moment(value, "UTC", option)
