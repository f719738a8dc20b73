"""The file in which a site hands its contribution to its portfolio. It can always be made again."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from spancast import __version__
from spancast.arrays import Columns
from spancast.fleet.array_file import read_arrays, write_arrays
from spancast.fleet.plan import Role
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.forecaster import Forecaster
from spancast.history.clock import Clock
from spancast.operation.folder import SiteFolder
from spancast.options import ForecastOptions, seconds
from spancast.portfolio.contribution import Contribution, PeriodMeans, issue_type
from spancast.portfolio.past_errors import PastErrors
from spancast.storage.atomic import replacing

LIVE, TESTED = ".contribution", ".tested.contribution"
TESTED_TABLE, TESTED_ISSUES = ".tested.table", ".tested.issues.npy"
_OPTIONS = (
    *("kind", "capacity", "delay", "horizon", "period", "issue_at", "coverage", "quantiles"),
    *("scenarios", "seed", "imbalance_costs", "threshold"),
)


def lead_in_of(role: Role, options: ForecastOptions) -> int:
    return -(-role.ramp_window // seconds(options.period))


def version_of(folder: SiteFolder, role: Role) -> list[int]:
    """It changes whenever the model is saved, or something else is asked of the site."""
    status = folder.model.stat()
    return [status.st_ino, status.st_mtime_ns, status.st_size, role.ramp_window, role.is_reconciled]


@dataclass(frozen=True)
class Handover:
    contribution: Contribution
    rows: Columns
    """The site's own table, if it is to be reconciled."""
    sources: list[str]
    version: list[int]
    own_issue: int = 0
    """When the site last issued. The contribution may have been made for a later moment."""
    credit: str | None = None
    """For the weather, where its source asks for one."""
    learned: list[float] = field(default_factory=list)
    """It changes whenever the model's track record may have."""

    @classmethod
    def of(
        cls,
        model: Forecaster,
        forecast: Forecast,
        role: Role,
        version: list[int],
        earlier: "Handover | None",
    ) -> Self:
        """The errors in an `earlier` handover serve until the model learns, as it does daily."""
        learned = [int(model.site.learned_until), version[0], *model.site.history.envelope]
        known = earlier.contribution if earlier and earlier.learned == learned else None
        lead_in, rows = lead_in_of(role, model.options), forecast.rows
        contribution = Contribution.live(model, forecast.made, rows, lead_in, known)
        kept = rows if role.is_reconciled else {}
        about = int(rows["issued"][0]), model.site.weather_credit, learned
        return cls(contribution, kept, forecast.sources, version, *about)

    def write(self, path: Path) -> None:
        site, issues = self.contribution, self.contribution.issues
        about = {
            "release": __version__,
            "options": {name: getattr(site.options, name) for name in _OPTIONS},
            "site": [site.unit, site.clock.zone, site.readings.start],
            "periods": [issues["mean"].shape[1], issues["quantiles"].shape[1]],
            "more": [self.sources, self.version, self.own_issue, self.credit, self.learned],
        }
        arrays = {f"row {name}": column for name, column in self.rows.items()} | vars(site.errors)
        write_arrays(path, about, arrays | {"issues": issues, "readings": site.readings.values})

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if it is absent or damaged, or another release wrote it."""
        about, arrays = read_arrays(path) or ({}, {})
        if about.get("release") != __version__:
            return None
        options, (periods, with_lead_in) = ForecastOptions(**about["options"]), about["periods"]
        unit, zone, start = about["site"]
        issues = arrays["issues"].view(issue_type(periods, with_lead_in - periods))
        errors = PastErrors(arrays["issued"], arrays["ends"], arrays["cells"])
        readings = PeriodMeans(start, seconds(options.period), arrays["readings"])
        site = Contribution(options, unit, Clock(zone), issues, errors, readings)
        rows = {name[4:]: column for name, column in arrays.items() if name.startswith("row ")}
        return cls(site, rows, *about["more"])


def hand_over(
    folder: SiteFolder, model: Forecaster, forecast: Forecast, role: Role, is_refitted: bool
) -> None:
    """After the model was saved, while it is still in memory."""
    earlier = None if is_refitted else Handover.read(folder.path / LIVE)
    Handover.of(model, forecast, role, version_of(folder, role), earlier).write(folder.path / LIVE)


def hand_over_backtest(
    folder: SiteFolder, site: Contribution, rows: Columns, sources: list[str]
) -> None:
    """The issues and the table stand apart, so that a large portfolio reads only what it needs."""
    with replacing(folder.path / TESTED_ISSUES) as file:
        np.save(file, site.issues)
    write_arrays(folder.path / TESTED_TABLE, None, rows)
    Handover(replace(site, issues=site.issues[-1:]), {}, sources, []).write(folder.path / TESTED)
