"""A whole run: every site, then every group, then the summary."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from spancast import progress
from spancast.errors import InputError
from spancast.fleet.group_testing import backtest_portfolio
from spancast.fleet.groups import issue_portfolios
from spancast.fleet.housekeeping import refuse_outputs_among_inputs, retire_unlisted
from spancast.fleet.listing import SUMMARY, ListedSite, Listing
from spancast.fleet.live import run_site
from spancast.fleet.outcome import LEFT, Outcome, attempt, raising
from spancast.fleet.plan import Portfolio, portfolios_of, save_plan
from spancast.fleet.summary import write_summary
from spancast.fleet.testing import backtest_site
from spancast.fleet.workers import Runner
from spancast.operation.folder import SiteFolder
from spancast.readings.cells.zones import parse_moment
from spancast.report.page import write_script
from spancast.storage import atomic

Work = Mapping[str, Callable[[SiteFolder], Outcome]]
_MOST_FULL_PAGES = 50
_DIED = InputError(
    "The process that ran this died, perhaps for want of memory. Run it alone to see why."
)


@dataclass(frozen=True)
class Fleet:
    listing: Listing
    out: Path
    issued: str | None = None
    test_from: str | None = None
    pages: str | None = None
    """Of each site's page: full, brief or none."""

    def __post_init__(self) -> None:
        """A slip on the command line must not fail every site, and withdraw every forecast."""
        if self.issued is not None and self.test_from is not None:
            raise InputError("A backtest issues at every scheduled time. Leave out --issued.")
        if self.test_from is not None:
            parse_moment(self.test_from, "UTC", "--test-from")
        if self.issued is not None and self.issued.strip().lower() != "now":
            parse_moment(self.issued, "UTC", "--issued")

    def run(self, runner: Runner) -> list[Outcome]:
        """The outcomes of the sites, then of the groups."""
        listing = self.listing
        listed = [*listing.sites, *listing.meters]
        names = [site.name for site in listing.sites] + list(listing.groups)
        refuse_outputs_among_inputs(self.out, listed, names)
        self.out.mkdir(parents=True, exist_ok=True)
        settings = {site.name: site.settings for site in listed}
        portfolios = portfolios_of(list(listing.groups.values()), settings)
        if self.test_from is not None:  # a backtest writes no scenarios
            portfolios = [portfolio for portfolio in portfolios if portfolio.groups]
        done = self._do(self._site_work(listed, portfolios), runner, "Sites")
        if all(one.action == LEFT for one in done.values()):
            raise InputError(done[listed[0].name].notes[0].sentence)
        atomic.count_commit()  # by the workers
        if self.test_from is None:
            retire_unlisted(self.out, listed[0].listed_in, names)
            save_plan(self.out, listed[0].listed_in, portfolios)
            if self.pages != "none":
                write_script(self.out)
            totals = self._issue(portfolios, done)
        else:
            totals = self._test(portfolios, done, runner)
        sites = [done[site.name] for site in listing.sites]
        groups = [
            one for name in listing.groups for one in _with_meter(totals[name], done.get(name))
        ]
        write_summary(self.out, sites, groups, self.test_from)
        return [*sites, *groups]

    def _site_work(self, sites: list[ListedSite], portfolios: list[Portfolio]) -> Work:
        roles = {name: role for portfolio in portfolios for name, role in portfolio.roles.items()}
        if self.test_from is None:
            pages = self.pages or ("full" if len(sites) <= _MOST_FULL_PAGES else "brief")
            return {
                site.name: partial(
                    run_site, site, self.issued, pages=pages, role=roles.get(site.name)
                )
                for site in sites
            }
        return {
            site.name: partial(backtest_site, site, self.test_from, roles.get(site.name))
            for site in sites
        }

    def _issue(
        self, portfolios: list[Portfolio], sites: Mapping[str, Outcome]
    ) -> dict[str, Outcome]:
        """A portfolio is left as it was if --issued did not suit one of its sites."""
        totals, suited = dict[str, Outcome](), []
        for portfolio in portfolios:
            if left := [sites[name] for name in portfolio.roles if sites[name].action == LEFT]:
                totals |= {
                    group.name: replace(left[0], name=group.name) for group in portfolio.groups
                }
            else:
                suited.append(portfolio)
        return totals | issue_portfolios(self.out.absolute(), suited, self.pages != "none")

    def _test(
        self, portfolios: list[Portfolio], sites: Mapping[str, Outcome], runner: Runner
    ) -> dict[str, Outcome]:
        out, failed = self.out.absolute(), {name for name in sites if sites[name].failed}
        by_name = {portfolio.groups[0].name: portfolio for portfolio in portfolios}
        jobs = {
            name: partial(backtest_portfolio, out, one, failed) for name, one in by_name.items()
        }
        totals: dict[str, Outcome] = {}
        for (name, found), _ in zip(
            runner(jobs), progress.track(list(jobs), "Totals"), strict=True
        ):
            groups = [group.name for group in by_name[name].groups]
            totals |= found or {one: attempt(out, True, one, raising(_DIED)) for one in groups}
        return totals

    def _do(self, work: Work, runner: Runner, label: str) -> dict[str, Outcome]:
        """The outcomes, in the order of the list."""
        guarded = partial(attempt, self.out.absolute(), self.test_from is not None)
        results = runner({name: partial(guarded, name, one) for name, one in work.items()})
        ended: dict[str, Outcome | None] = {}
        is_untouched = True
        for (name, outcome), _ in zip(results, progress.track(list(work), label), strict=True):
            ended[name] = outcome
            if is_untouched and not (outcome and outcome.action == LEFT):
                # An interrupted run must not leave the last one's verdict. The page is dated.
                (self.out / SUMMARY).unlink(missing_ok=True)
                is_untouched = False
        return {name: ended[name] or guarded(name, raising(_DIED)) for name in work}


def _with_meter(group: Outcome, meter: Outcome | None) -> list[Outcome]:
    """A meter shares its group's row, unless it failed where the group did not."""
    if meter is None or group.failed:
        return [group]
    if meter.failed:
        return [group, replace(meter, name=f"{meter.name} (meter)")]
    return [replace(group, notes=tuple(dict.fromkeys([*group.notes, *meter.notes])))]
