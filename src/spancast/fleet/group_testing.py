"""A portfolio's turn in a fleet's backtest, from the files that its sites handed over."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.errors import InputError
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.scored import write_json
from spancast.evaluation.scores import all_scores
from spancast.fleet.array_file import read_arrays
from spancast.fleet.handover import TESTED, TESTED_ISSUES, TESTED_TABLE, Handover
from spancast.fleet.outcome import FORECASTS, RECEIPT, SCORES, Outcome, attempt, raising
from spancast.fleet.plan import Portfolio
from spancast.forecasting.forecast import to_frame
from spancast.notes import Note, collected
from spancast.operation.folder import SiteFolder
from spancast.operation.health import Health, covered
from spancast.options import seconds
from spancast.portfolio import replay
from spancast.portfolio.contribution import Contribution, IssueArray
from spancast.portfolio.fallback import without_past
from spancast.portfolio.forecast import PortfolioForecast
from spancast.portfolio.scoring import GroupBacktest
from spancast.portfolio.structure import Structure
from spancast.portfolio.tables import SOURCES, moved_rows
from spancast.storage.tables import write_csv

_BYTES_AT_ONCE = 2**27
_OF_THE_READINGS = ("readings", "flagged")


def backtest_portfolio(out: Path, portfolio: Portfolio, failed: set[str]) -> dict[str, Outcome]:
    """The outcome of each group. A site that failed has a wide fallback, and no outcomes."""
    try:
        with collected() as notes:
            tests = _replay(out, portfolio, failed)
    except Exception as fault:
        return {g.name: attempt(out, True, g.name, raising(fault)) for g in portfolio.groups}
    outcomes = {}
    for test in tests:
        one, names = test.sum, list(portfolio.roles)
        missing = [
            names[at] for at in (*one.parts, one.meter) if at is not None and at < len(names)
        ]
        own = [
            Note("member-failed", f"The band is wider than usual: {n} failed.")
            for n in missing
            if n in failed
        ][:5]
        own += notes if one.options.imbalance_costs else []
        outcomes[one.group.name] = attempt(out, True, one.group.name, partial(_write, test, own))
    return outcomes


def _damaged(path: Path) -> InputError:
    """So that the next run tests the site again."""
    (path / RECEIPT).unlink(missing_ok=True)
    return InputError(f"What {path.name} handed over to its groups is damaged. Run again.")


def _replay(out: Path, portfolio: Portfolio, failed: set[str]) -> list[GroupBacktest]:
    tested = {}
    for name in portfolio.roles.keys() - failed:
        if not (found := Handover.read(out / name / TESTED)):
            raise _damaged(out / name)
        tested[name] = found.contribution
    if not tested:
        raise InputError("There is no total, since every one of its sites has failed.")
    tested = {name: tested[name] for name in portfolio.roles if name in tested}
    sites = _with_fallbacks(portfolio, tested)
    structure = Structure.of(portfolio.groups, sites)
    tests = [GroupBacktest(one, list(sites.values())) for one in structure.sums]
    moved = [at for at, role in enumerate(portfolio.roles.values()) if role.is_reconciled]
    issued, shifts = [], []
    for forecast in _forecasts(out, portfolio, structure, tested):
        for test in tests:
            test.add(forecast)
        issued.append(forecast.issued)
        shifts.append(forecast.shifts[moved].astype(np.float32))
    for at, place in enumerate(moved):
        if (name := structure.names[place]) in tested:
            own = np.concatenate([batch[at] for batch in shifts])
            _reconcile(out / name, np.concatenate(issued), own)
    return tests


def _with_fallbacks(
    portfolio: Portfolio, tested: dict[str, Contribution]
) -> dict[str, Contribution]:
    peers = list(tested.values())
    return {
        name: tested.get(name) or without_past(role.options(), peers)
        for name, role in portfolio.roles.items()
    }


def _forecasts(
    out: Path, portfolio: Portfolio, structure: Structure, tested: dict[str, Contribution]
) -> Iterator[PortfolioForecast]:
    """A span of issues at a time, so that memory does not grow with the length of the test."""

    def issues_in(name: str) -> IssueArray:
        return np.load(out / name / TESTED_ISSUES, mmap_mode="r")  # type: ignore[no-any-return]

    moments = {name: np.array(issues_in(name)["issued"]) for name in tested}
    everyones = np.unique(np.concatenate(list(moments.values())))
    size = len(portfolio.roles) * next(iter(tested.values())).issues.itemsize
    for span in np.array_split(
        everyones, min(len(everyones) * size // _BYTES_AT_ONCE + 1, len(everyones))
    ):
        sites = {}
        for name, site in tested.items():
            first, stop = moments[name].searchsorted([span[0], span[-1] + 1])
            # With the issue before, from which a site that has stopped takes its size.
            sites[name] = replace(
                site, issues=np.array(issues_in(name)[max(first - 1, 0) : max(stop, 1)])
            )
        wanted = replay.all_issues(list(sites.values()))
        aligned = replay.aligned(list(sites.values()), wanted[np.isin(wanted["issued"], span)])
        every = _with_fallbacks(portfolio, dict(zip(sites, aligned, strict=True)))
        yield from replay.forecasts(structure, list(every.values()))


def _reconcile(path: Path, issued: IntArray, shifts: FloatArray) -> None:
    """Replace a site's table, and the scores of its band. Those of its decisions stay its own."""
    found, issues = Handover.read(path / TESTED), np.load(path / TESTED_ISSUES)
    if not found or not (own_table := read_arrays(path / TESTED_TABLE)):
        raise _damaged(path)
    site, options = found.contribution, found.contribution.options
    rows = moved_rows(own_table[1], issues, shifts[issued.searchsorted(issues["issued"])], options)
    write_csv(to_frame(rows, site.clock, found.sources), path / FORECASTS)
    table = ForecastTable(rows, options.coverage, seconds(options.delay), found.sources)
    outcomes = Outcomes(replay.history_from(site.clock, site.readings, options), options)
    own, again = json.loads((path / SCORES).read_bytes()), all_scores(table, outcomes)
    write_json(own | again | {name: own[name] for name in _OF_THE_READINGS}, path / SCORES)


def _write(test: GroupBacktest, notes: list[Note], folder: SiteFolder) -> Outcome:
    one, scored = test.sum, test.scored()
    rows, outcomes = scored.table.rows, test.outcomes
    write_csv(to_frame(rows, one.clock, SOURCES), folder.path / FORECASTS)
    band = np.column_stack([rows[name] for name in ("lower", "median", "upper")])
    actual, health = outcomes.mean_at(outcomes.place(rows["time"])), Health(one.options.coverage)
    if (known := ~np.isnan(actual) & (band[:, 0] < band[:, 2])).any():
        scored.save(folder.path)
        health = replace(health, coverage=covered(band[known], actual[known]))
    else:
        for name in (SCORES, "report.html"):
            (folder.path / name).unlink(missing_ok=True)
    width = float((band[:, 2] - band[:, 0]).sum()) / test.summed_width if test.summed_width else 1.0
    return Outcome(one.group.name, "totalled", tuple(notes), health=health, width=width)
