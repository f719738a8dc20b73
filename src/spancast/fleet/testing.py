"""One site's turn in a fleet's backtest. A site that is already done is not tested again."""

import json
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from spancast.arrays import Columns, select
from spancast.evaluation.backtest import Backtest, backtest
from spancast.evaluation.scored import write_json
from spancast.fleet.handover import TESTED, TESTED_ISSUES, hand_over_backtest, lead_in_of
from spancast.fleet.listing import ListedSite
from spancast.fleet.long_table import source_of
from spancast.fleet.outcome import FORECASTS, RECEIPT, SCORES, Outcome
from spancast.fleet.plan import Role
from spancast.operation.folder import SiteFolder
from spancast.operation.health import health_over
from spancast.operation.overwriting import files_among
from spancast.portfolio.contribution import Recorder
from spancast.storage.damage import ModelFileError
from spancast.storage.snapshot import read_snapshot, write_snapshot
from spancast.storage.tables import write_csv


@dataclass
class Receipt:
    """Written last, so that it vouches for the other files."""

    inputs: str
    outcome: Outcome


def backtest_site(
    site: ListedSite, test_from: str, role: Role | None, folder: SiteFolder
) -> Outcome:
    model = site.forecaster()
    asked = [version("spancast"), site.listing(model), test_from, role and vars(role)]
    inputs = json.dumps([*asked, _ages(site)])
    files = [FORECASTS, SCORES, *([TESTED, TESTED_ISSUES] if role else [])]
    with suppress(ModelFileError):
        receipt = read_snapshot(folder.path / RECEIPT, Receipt)
        if receipt.inputs == inputs and all((folder.path / name).exists() for name in files):
            return receipt.outcome
    (folder.path / RECEIPT).unlink(missing_ok=True)
    recorder = Recorder(lead_in_of(role, model.options)) if role else None
    source, watch = source_of(site, model), recorder.add if recorder else None
    result = backtest(model, source, test_from=test_from, weather=site.weather, on_table=watch)
    # No report: at several megabytes a site, a large fleet's would fill the disk.
    write_csv(result.forecasts, folder.path / FORECASTS)
    write_json(result.scores, folder.path / SCORES)
    record, history = _settled(result), result.outcomes.history
    health = health_over(model.options, history, record, result.model.site.read_until)
    outcome = Outcome(site.name, "backtested", health=health)
    if role and recorder:
        rows = result.rows if role.is_reconciled else {}
        hand_over_backtest(
            folder, recorder.contribution(result.model), rows, result.model.site.sources
        )
    write_snapshot(folder.path / RECEIPT, Receipt(inputs, outcome))
    return outcome


def _ages(site: ListedSite) -> list[tuple[str, int, int]]:
    """The size and time of each input file."""
    paths = files_among(site.inputs)
    return sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)


def _settled(result: Backtest) -> Columns:
    rows = result.rows
    actual = result.outcomes.mean_at(result.outcomes.place(rows["time"]))
    record = {"issued": rows["issued"], "time": rows["time"], "actual": actual}
    band = np.column_stack([rows[name] for name in ("lower", "median", "upper")])
    return select(record | {"band": band}, ~np.isnan(actual))
