"""Which sites are forecast together as a portfolio, and what their groups ask of each."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from spancast.options import ForecastOptions, ramp_parts, seconds
from spancast.portfolio.structure import Group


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
