"""Which sites are forecast together, what their groups ask of each, and what each hands over.

In a fleet's folder the handover is a small file, so a total is made without opening any model. It
can always be made again from the model.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from spancast.arrays import Columns
from spancast.forecasting.forecast import Forecast, ForecastTables
from spancast.forecasting.forecaster import Forecaster
from spancast.history.clock import Clock
from spancast.history.regrid import averaged
from spancast.intake.delivery import Delivery
from spancast.operation.archive import RELEASE
from spancast.operation.folder import write_derived
from spancast.operation.status import weather_run_of
from spancast.options import ForecastOptions, ramp_parts, seconds
from spancast.portfolio.contribution import Contribution, PeriodMeans, issue_type
from spancast.portfolio.past_errors import PastErrors
from spancast.portfolio.structure import Group

LIVE = ".contribution"
"""In a site's folder: the handover of its latest forecast."""
_CHECKSUM_BYTES, _ALIGNMENT = 4, 8
_OPTIONS = (
    *("kind", "capacity", "delay", "horizon", "period", "issue_at", "coverage", "quantiles"),
    *("scenarios", "seed", "imbalance_costs", "threshold", "threshold_low", "gate"),
)
"""Those of a site's options that its groups use."""
_WRITER = f"{RELEASE} {zlib.crc32(str([_OPTIONS, issue_type(1, 0)]).encode())}"
"""A file is used only by the release, and with the layout, that wrote it."""


@dataclass(frozen=True)
class Role:
    """What a portfolio asks of one of its sites."""

    ramp_window: int = 0
    """The longest ramp of any of its groups, in seconds."""
    is_reconciled: bool = False
    """Whether the site lies below a meter, whose forecast then moves the site's own."""

    def lead_in(self, options: ForecastOptions) -> int:
        """How many periods before the horizon the groups' ramps need."""
        return -(-self.ramp_window // seconds(options.period))


@dataclass(frozen=True)
class Portfolio:
    """Groups that share sites, with those sites and their meters. Or one site with scenarios."""

    groups: list[Group]
    roles: dict[str, Role]
    has_scenarios: bool

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> Self:
        roles = {
            name: Role(own["ramp_window"], own["is_reconciled"])
            for name, own in given["roles"].items()
        }
        return cls([Group(**group) for group in given["groups"]], roles, given["has_scenarios"])

    @property
    def group_names(self) -> list[str]:
        return [group.name for group in self.groups]

    @property
    def names(self) -> set[str]:
        return {*self.roles, *self.group_names}


def portfolios_of(groups: Sequence[Group], sites: Mapping[str, dict[str, Any]]) -> list[Portfolio]:
    """Sort a fleet into portfolios that share no site.

    `groups` stand after those that they hold. `sites` has the settings of the sites and meters.
    Sites in no group count too if they have scenarios, since a fleet's are drawn together.
    """
    linked = [_portfolio(own, sites) for own in _connected(groups)]
    grouped = {name for portfolio in linked for name in portfolio.roles}
    alone = [
        Portfolio([], {name: Role()}, True)
        for name, settings in sites.items()
        if name not in grouped and settings.get("scenarios")
    ]
    return linked + alone if len(linked + alone) > 1 else linked


def _connected(groups: Sequence[Group]) -> list[list[Group]]:
    """The sets of groups that are linked by their members, found by union-find."""
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while (above := leaders.setdefault(name, name)) != name:
            name = above
        return name

    for group in groups:
        for member in group.members:
            leaders[leader(member)] = leader(group.name)
    found: dict[str, list[Group]] = {}
    for group in groups:
        found.setdefault(leader(group.name), []).append(group)
    return list(found.values())


def _portfolio(groups: list[Group], sites: Mapping[str, dict[str, Any]]) -> Portfolio:
    """Linked groups as a portfolio, with the role of each of their sites and meters."""
    window = 0
    for group in groups:
        with suppress(ValueError):  # no ramp, or one that is refused where it is used
            window = max(window, ramp_parts(str(group.options.get("ramp")).strip())[2])
    metered = {group.name for group in groups if group.has_meter}
    below_a_meter: set[str] = set()
    for group in reversed(groups):
        if group.has_meter or group.name in below_a_meter:
            below_a_meter |= set(group.members)
    names = [name for group in groups for name in (*group.members, group.name) if name in sites]
    roles = {name: Role(window, name in below_a_meter and name not in metered) for name in names}
    settings = [*(group.options for group in groups), *(sites[name] for name in roles)]
    return Portfolio(groups, roles, any(one.get("scenarios") for one in settings))


def write_arrays(path: Path, about: Any, arrays: Mapping[str, np.ndarray[Any, Any]]) -> None:
    """Write a checksum, a line of JSON and the arrays' bytes. It opens far faster than .npz."""
    shapes = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    parts = [json.dumps([about, shapes]).encode() + b"\n", *(a.tobytes() for a in arrays.values())]
    content = b"".join(part + bytes(-len(part) % _ALIGNMENT) for part in parts)
    write_derived(path, zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) + content)


def read_arrays(path: Path) -> tuple[Any, Columns] | None:
    """What `write_arrays` wrote, or None if the file is absent or damaged."""
    try:
        with path.open("rb") as file:
            checksum, content = file.read(_CHECKSUM_BYTES), bytearray(file.read())
    except OSError:
        return None
    if not content or zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) != checksum:
        return None
    offset = content.index(b"\n") + 1
    about, shapes = json.loads(content[:offset])
    arrays = {}
    for name, (kind, shape) in shapes.items():
        offset += -offset % _ALIGNMENT
        arrays[name] = np.frombuffer(content, kind, np.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return about, arrays


def unfitted_contribution(options: ForecastOptions, readings: Delivery) -> Contribution:
    """The contribution of a site that has some readings and no model. It has no issues."""
    clock, period = Clock(readings.zone), seconds(options.period)
    values = readings.values
    read = np.isfinite(values)
    starts, durations = readings.starts[read], readings.durations[read]
    origin = int(starts[0] - clock.local(starts[0]) % period)
    places, means = averaged(starts, durations, values[read], origin, period)
    on_grid = np.full(int(places.max(initial=-1)) + 1, np.nan)
    on_grid[places] = means
    past, issues = PeriodMeans(origin, period, on_grid), np.zeros(0, issue_type(1, 0))
    return Contribution(options, readings.unit, clock, issues, PastErrors.none(1), past)


@dataclass(frozen=True)
class Handover:
    """A site's contribution to its groups, with what is needed to publish it beside them."""

    contribution: Contribution
    rows: Columns = field(default_factory=dict)
    """The site's own table."""
    sources: list[str] = field(default_factory=list)
    version: list[int] = field(default_factory=list)
    """Of the model file and of the site's role. In memory there is none."""
    own_issue: int = 0
    """When the site last issued. The contribution may have been made for a later moment."""
    weather_run: str | None = None
    learned: list[float] = field(default_factory=list)
    """It changes whenever the model's track record may have."""

    @classmethod
    def of(
        cls,
        model: Forecaster,
        forecast: Forecast,
        role: Role,
        earlier: "Handover | None",
        version: list[int] | None = None,
    ) -> Self:
        """What a site hands over for a forecast that its model has just made.

        An `earlier` handover's past errors serve until the model learns, which is daily.
        """
        site, rows, version = model.site, forecast.rows, version or []
        learned = [int(site.learned_until), *version[:1], *site.history.envelope]
        known = earlier.contribution if earlier and earlier.learned == learned else None
        lead_in = role.lead_in(model.options)
        contribution = Contribution.live(site, forecast.made, rows, lead_in, known)
        about = forecast.moment, weather_run_of(forecast), learned
        return cls(contribution, rows, list(forecast.sources), version, *about)

    @property
    def tables(self) -> ForecastTables:
        """The site's own forecast, without its scenarios or peaks."""
        site = self.contribution
        return ForecastTables(
            rows=self.rows,
            clock=site.clock,
            sources=self.sources,
            options=site.options,
            unit=site.unit,
        )

    def write(self, path: Path) -> None:
        """Write it as one file of arrays."""
        site, issues = self.contribution, self.contribution.issues
        about = {
            "writer": _WRITER,
            "options": {name: getattr(site.options, name) for name in _OPTIONS},
            "site": [site.unit, site.clock.zone, site.readings.start],
            "periods": [issues["mean"].shape[1], issues["quantiles"].shape[1]],
            "more": [self.sources, self.version, self.own_issue, self.weather_run, self.learned],
        }
        arrays = {f"row {name}": column for name, column in self.rows.items()} | vars(site.errors)
        write_arrays(path, about, arrays | {"issues": issues, "readings": site.readings.values})

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """The handover in a file. None if it is absent, damaged or another release's."""
        about, arrays = read_arrays(path) or ({}, {})
        if about.get("writer") != _WRITER:
            return None
        options, (periods, with_lead_in) = ForecastOptions(**about["options"]), about["periods"]
        unit, zone, start = about["site"]
        issues = arrays["issues"].view(issue_type(periods, with_lead_in - periods))
        errors = PastErrors(arrays["issued"], arrays["ends"], arrays["cells"])
        readings = PeriodMeans(start, seconds(options.period), arrays["readings"])
        site = Contribution(options, unit, Clock(zone), issues, errors, readings)
        rows = {name[4:]: column for name, column in arrays.items() if name.startswith("row ")}
        return cls(site, rows, *about["more"])
