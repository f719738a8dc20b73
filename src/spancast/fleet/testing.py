"""A fleet's backtest: each site by itself, and then each portfolio from what they handed over.

It works in a folder, so that memory grows neither with the sites nor with the length of the test.
A site whose settings and data are as in the last run there is not tested again.
"""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spancast.arrays import Columns, FloatArray, IntArray, select
from spancast.errors import InputError
from spancast.evaluation.backtest import backtest
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.ranking import FleetBacktest
from spancast.evaluation.scored import write_json
from spancast.evaluation.scores import all_scores
from spancast.fleet.handover import Handover, Portfolio, Role, read_arrays, write_arrays
from spancast.fleet.long_table import unshared
from spancast.fleet.results import Framing
from spancast.fleet.run import FORECASTS, SCORES, each_site
from spancast.fleet.site_data import SiteData
from spancast.fleet.summary import Outcome, attempt, with_groups
from spancast.fleet.totals import NO_MEMBERS
from spancast.fleet.workers import DIED, Runner, in_batches
from spancast.forecasting.forecast import to_frame
from spancast.history.clock import Clock
from spancast.notes import Note, collected
from spancast.operation.archive import RELEASE
from spancast.operation.folder import SiteFolder, files_among, write_derived
from spancast.operation.health import Health, covered, health_over
from spancast.operation.status import Status
from spancast.options import seconds
from spancast.portfolio import replay
from spancast.portfolio.contribution import Contribution, IssueArray, Recorder
from spancast.portfolio.forecast import PortfolioForecast
from spancast.portfolio.scoring import GroupBacktest
from spancast.portfolio.structure import Structure
from spancast.portfolio.tables import SOURCES, moved_rows
from spancast.readings.table.raw import Table
from spancast.storage.atomic import replacing
from spancast.storage.locks import locked
from spancast.storage.tables import write_csv

_TABLE = ".tested.table"
"""A site's or a group's table as arrays, for a backtest whose tables are joined afterwards."""
TESTED, TESTED_ISSUES, _OWN_TABLE = ".tested.contribution", ".tested.issues.npy", ".tested.own"
_RECEIPT = "backtest.receipt"
"""Says what was tested, and how it went. It is written last, and so vouches for the other files."""
_BYTES_AT_ONCE = 2**27
"""How much of its sites' issues a portfolio's backtest holds in memory."""
_OF_THE_READINGS = ("readings", "flagged")
"""The scores that describe a site's readings, which reconciling does not change."""


@dataclass(frozen=True)
class FolderTest:
    """One backtest in a folder. It is sent to each worker with its sites or its portfolio."""

    out: Path
    test_from: Any
    writes_csv: bool = True
    """Whether each table is written for users, or as arrays."""
    prices: Any = None

    def run(
        self, all_data: Sequence[SiteData], portfolios: Sequence[Portfolio], runner: Runner
    ) -> list[Outcome]:
        """The outcomes of the sites, and then of the groups."""
        ended = each_site(
            runner, self._sites, all_data, lambda d, why: self._fail(d.site.name, why)
        )
        done = {outcome.name: outcome for outcome in ended}
        failed, totals = {name for name in done if done[name].failed}, dict[str, Outcome]()
        work = {one.group_names[0]: one for one in portfolios}
        for first, found in in_batches(runner, partial(self._portfolios, failed), work):
            totals |= found or {name: self._fail(name, DIED) for name in work[first].group_names}
        return with_groups({one.site.name: done[one.site.name] for one in all_data}, totals)

    def gathered(self, outcomes: list[Outcome], framing: Framing, title: str) -> FleetBacktest:
        """Join what a test that wrote arrays has left in the sites' folders."""
        tables, scores = {}, {}
        for name in (one.name for one in outcomes if not one.failed):
            path = SiteFolder.named(self.out, name).path
            (zone, sources), rows = read_arrays(path / _TABLE) or ((None, []), {})
            tables[name] = to_frame(rows, Clock(zone), sources)
            if (path / SCORES).exists():
                scores[name] = json.loads((path / SCORES).read_bytes())
        failures = {one.name: one.notes[0] for one in outcomes if one.failed}
        frame = framing.out(framing.stacked(tables))
        return FleetBacktest(title, framing.id, frame, scores, failures)

    def _fail(self, name: str, fault: Exception) -> Outcome:
        with suppress(InputError, OSError):
            for file in (_RECEIPT, FORECASTS, _TABLE, SCORES):
                (SiteFolder.named(self.out, name).path / file).unlink(missing_ok=True)
        return Outcome(name, "failed", notes=(Note.of_failure(fault),))

    def _write_table(self, path: Path, rows: Columns, clock: Clock, sources: list[str]) -> None:
        """Write a site's or a group's forecasts, with `actual` only in the arrays."""
        if self.writes_csv:
            own = {name: column for name, column in rows.items() if name != "actual"}
            write_csv(to_frame(own, clock, sources), path / FORECASTS)
        else:
            write_arrays(path / _TABLE, [clock.zone, sources], rows)

    def _sites(self, work: list[SiteData]) -> dict[str, Outcome]:
        return {d.site.name: attempt(d.site.name, partial(self._site, d), self._fail) for d in work}

    def _site(self, data: SiteData) -> Outcome:
        """Test one site, unless its receipt shows that this very test is done."""
        if data.fault:
            raise data.fault
        site, role, path = data.site, data.role, SiteFolder.named(self.out, data.site.name).path
        asked = [RELEASE, site.listing(), self.test_from, role and vars(role), data.period]
        inputs = json.dumps([*asked, _fingerprint(data)], default=str).encode() + b"\n"
        files = [_RECEIPT, FORECASTS, SCORES, *([TESTED, TESTED_ISSUES] if role else [])]
        # A backtest touches no live file, so it need not hold up the live runs.
        with locked(path / FORECASTS):
            is_whole = all((path / name).exists() for name in files)
            receipt = (path / _RECEIPT).read_bytes() if is_whole else b""
            if receipt.startswith(inputs) and (found := Status.from_json(receipt[len(inputs) :])):
                return Outcome.of(site.name, "backtested", found)
            (path / _RECEIPT).unlink(missing_ok=True)
            with collected() as notes:
                health = self._test_site(data, role, path)
            status = Status(health=health, notes=tuple(notes))
            write_derived(path / _RECEIPT, inputs + status.to_json())
        return Outcome.of(site.name, "backtested", status)

    def _test_site(self, data: SiteData, role: Role | None, path: Path) -> Health:
        """Backtest one site, write its forecasts and scores in `path`, and return its health.

        With a `role` in a group, it also saves what the group's test needs. It writes no report: at
        several megabytes a site, a large fleet's would fill the disk.
        """
        model = data.site.forecaster(data.period)
        if data.readings is None:
            raise InputError(f"{data.site.place} has no readings. Check its name and its file.")
        recorder = Recorder(role.lead_in(model.options)) if role else None
        result = backtest(
            model,
            unshared(data.readings),
            test_from=self.test_from,
            weather=unshared(data.weather),
            plans=unshared(data.plans),
            prices=self.prices,
            on_table=recorder.add if recorder else None,
        )
        site, outcomes = result.model.site, result.outcomes
        rows = _with_actual(result.rows, outcomes)
        self._write_table(path, rows, outcomes.clock, site.sources)
        write_json(result.scores, path / SCORES)
        if role and recorder:
            # The issues stand apart, so that a large portfolio reads only those that it needs.
            own = recorder.contribution(site)
            with replacing(path / TESTED_ISSUES) as file:
                np.save(file, own.issues)
            write_arrays(path / _OWN_TABLE, None, rows if role.is_reconciled else {})
            Handover(replace(own, issues=own.issues[-1:]), {}, site.sources).write(path / TESTED)
        return health_over(model.options, outcomes.history, _settled(rows), site.read_until)

    def _portfolios(self, failed: set[str], work: list[Portfolio]) -> dict[str, Any]:
        return {one.group_names[0]: self._portfolio(one, failed) for one in work}

    def _portfolio(self, portfolio: Portfolio, failed: set[str]) -> dict[str, Outcome]:
        """The outcome of each group. A site that failed is left out, and the groups say so."""
        names = portfolio.group_names
        try:
            with collected() as notes:
                tests = self._replay(portfolio, [n for n in portfolio.roles if n not in failed])
        except Exception as fault:
            return {name: self._fail(name, fault) for name in names}
        return {
            name: attempt(name, partial(self._write_group, tests.get(name), notes), self._fail)
            for name in names
        }

    def _replay(self, portfolio: Portfolio, names: list[str]) -> dict[str, GroupBacktest]:
        """Run a portfolio's groups through the test, and reconcile its sites."""
        paths, tested = {name: SiteFolder.named(self.out, name).path for name in names}, {}
        for name, path in paths.items():
            if not (found := Handover.read(path / TESTED)):
                (path / _RECEIPT).unlink(missing_ok=True)  # so the next run tests the site again
                raise InputError(f"What {name} handed over to its groups is damaged. Run again.")
            tested[name] = found
        if not (sites := {name: found.contribution for name, found in tested.items()}):
            raise NO_MEMBERS
        structure = Structure.of(portfolio.groups, sites)
        tests = {one.group.name: GroupBacktest(one, list(sites.values())) for one in structure.sums}
        moved = [at for at, name in enumerate(names) if portfolio.roles[name].is_reconciled]
        issued, shifts = [], []
        for forecast in _forecasts(list(paths.values()), structure, list(sites.values())):
            for test in tests.values():
                test.add(forecast)
            issued.append(forecast.issued)
            shifts.append(forecast.shifts[moved].astype(np.float32))
        for at, name in enumerate(names[place] for place in moved):
            own = np.concatenate([batch[at] for batch in shifts])
            self._reconcile(paths[name], tested[name], np.concatenate(issued), own)
        return tests

    def _reconcile(self, path: Path, found: Handover, issued: IntArray, shifts: FloatArray) -> None:
        """Move a site's tested forecasts so that they add up to a meter's, and score them again.

        `shifts` has the moves, with a row for each of the portfolio's `issued` times. The scores of
        the site's readings and of its decisions stay.
        """
        site, options = found.contribution, found.contribution.options
        issues = np.load(path / TESTED_ISSUES)
        _, own_rows = read_arrays(path / _OWN_TABLE) or (None, {})
        rows = moved_rows(own_rows, issues, shifts[issued.searchsorted(issues["issued"])], options)
        self._write_table(path, rows, site.clock, found.sources)
        table = ForecastTable(rows, options.coverage, seconds(options.delay), found.sources)
        outcomes = Outcomes(replay.history_from(site.clock, site.readings, options), options)
        own, again = json.loads((path / SCORES).read_bytes()), all_scores(table, outcomes)
        write_json(own | again | {name: own[name] for name in _OF_THE_READINGS}, path / SCORES)

    def _write_group(self, test: GroupBacktest | None, notes: list[Note]) -> Outcome:
        """Write a group's table and, if it has outcomes, its scores and its report."""
        if test is None:
            raise NO_MEMBERS
        one, scored = test.sum, test.scored(self.prices)
        path = SiteFolder.named(self.out, one.group.name).path
        rows = _with_actual(scored.table.rows, test.outcomes)
        self._write_table(path, rows, one.clock, SOURCES)
        settled, health = _settled(rows), Health(one.options.coverage)
        if (known := settled["band"][:, 0] < settled["band"][:, 2]).any():
            scored.save(path) if self.writes_csv else write_json(scored.scores, path / SCORES)
            health = replace(
                health, coverage=covered(settled["band"][known], settled["actual"][known])
            )
        else:
            for name in (SCORES, "report.html"):
                (path / name).unlink(missing_ok=True)
        width = float((rows["upper"] - rows["lower"]).sum()) / (test.summed_width or np.inf) or 1.0
        told = (*one.notes, *(notes if one.options.imbalance_costs else ()))
        return Outcome(one.group.name, "totalled", notes=told, health=health, width=width)


def _with_actual(rows: Columns, outcomes: Outcomes) -> Columns:
    return rows | {"actual": outcomes.mean_at(outcomes.place(rows["time"]))}


def _settled(rows: Columns) -> Columns:
    """The rows that have an outcome, as a track record holds them."""
    band = np.column_stack([rows[name] for name in ("lower", "median", "upper")])
    record = {name: rows[name] for name in ("issued", "time", "actual")}
    return select(record | {"band": band}, ~np.isnan(rows["actual"]))


def _fingerprint(data: SiteData) -> list[Any]:
    """What changes with a site's data: its rows of a long table, and its files' sizes and times."""
    sources = [one for one in (data.readings, data.weather, data.plans) if isinstance(one, list)]
    tables = [one for source in sources for one in source if isinstance(one, Table)]
    paths = [one for source in sources for one in source if isinstance(one, str)]
    files = files_among([*paths, *data.site.blend])
    ages = sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files)
    return [ages, [zlib.crc32(cells.tobytes()) for table in tables for cells in table.columns]]


def _forecasts(
    paths: list[Path], structure: Structure, tested: list[Contribution]
) -> Iterator[PortfolioForecast]:
    """A portfolio's forecasts through the test, in spans of issue times that fit in memory.

    `paths` are the folders that hold its sites' issues, and `tested` the rest of what each gave.
    """

    def issues_in(path: Path) -> IssueArray:
        return np.load(path / TESTED_ISSUES, mmap_mode="r")  # type: ignore[no-any-return]

    moments = [np.array(issues_in(path)["issued"]) for path in paths]
    everyones = np.unique(np.concatenate(moments))
    parts = len(everyones) * len(tested) * tested[0].issues.itemsize // _BYTES_AT_ONCE + 1
    for span in np.array_split(everyones, min(parts, len(everyones))):
        sites = []
        for path, site, own in zip(paths, tested, moments, strict=True):
            first, stop = own.searchsorted([span[0], span[-1] + 1])
            # With the issue before, from which a site that has stopped takes its size.
            issues = np.array(issues_in(path)[max(first - 1, 0) : max(stop, 1)])
            sites.append(replace(site, issues=issues))
        wanted = replay.all_issues(sites)
        aligned = replay.aligned(sites, wanted[np.isin(wanted["issued"], span)])
        yield from replay.forecasts(structure, aligned)
