"""The groups of sites.toml: `NAME = [members]`, or a table `[groups.NAME]` with settings."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from spancast.errors import InputError
from spancast.kinds import KINDS, LOAD
from spancast.options import ForecastOptions, ReadOptions, reject_unknown
from spancast.portfolio.structure import Group, checked_risk, kind_of
from spancast.readings.cells.units import as_power, canonical

Settings = dict[str, Any]

_OF_THE_TABLE = [
    "coverage",
    "quantiles",
    "scenarios",
    "ramp",
    "imbalance_costs",
    "threshold",
    "seed",
]
_OF_A_GROUP = ["members", "net", "risk", "prices"]
_OF_A_METER = ["file", "weather", *ForecastOptions.names(), *ReadOptions.names()]


def read_groups(
    tables: dict[str, Any], defaults: Settings, sites: dict[str, Settings], path: Path
) -> tuple[list[Group], dict[str, Settings]]:
    """The groups, each after those that it holds, and the own settings of those with a meter."""
    given = {name: _settings(name, value, path) for name, value in tables.items()}
    for name, settings in given.items():
        for member in settings["members"]:
            if member not in sites and member not in given:
                raise InputError(
                    f'{path}, group {name}: "{member}" is not among the sites or the groups. '
                    "Mend the list."
                )
    held = {name: [one for one in given[name]["members"] if one not in sites] for name in given}
    try:
        order = list(TopologicalSorter(held).static_order())
    except CycleError as fault:
        raise InputError(
            f"{path}: the group {fault.args[1][0]} holds itself. Mend the list."
        ) from None

    groups, meters = [], {}
    inside = {name: [name] for name in sites}
    kinds = {name: str(settings.get("kind")).strip().lower() for name, settings in sites.items()}
    for name in order:
        settings, members = given[name], given[name]["members"]
        inside[name] = [site for member in members for site in inside[member]]
        if twice := [site for site, times in Counter(inside[name]).items() if times > 1]:
            raise InputError(f'{path}, group {name}: "{twice[0]}" stands twice. Mend the list.')
        groups.append(group := _group(name, settings, defaults, path))
        known = [kinds[member] for member in members if kinds[member] in KINDS]
        kinds[name] = kind_of(known or [LOAD.name], group)
        if group.has_meter:
            own = {key: settings[key] for key in settings.keys() - set(_OF_A_GROUP)}
            # The group makes the decisions. Only costs may be columns of the meter's own file.
            costs = None if group.prices else own.get("imbalance_costs")
            decisions = {"scenarios": None, "ramp": None, "imbalance_costs": costs}
            meters[name] = {"kind": kinds[name]} | own | decisions
            kinds[name] = str(meters[name]["kind"]).strip().lower()
    return groups, meters


def _settings(name: str, value: Any, path: Path) -> Settings:
    table = value if isinstance(value, dict) else {"members": value}
    settings = {key.replace("-", "_"): given for key, given in table.items()}
    members = settings.get("members")
    if not isinstance(members, list) or not members:
        raise InputError(
            f'{path}: under [groups], list the sites as {name} = ["a", "b"], or give '
            f'[groups.{name}] the line members = ["a", "b"].'
        )
    place = f"{path}, [groups.{name}]: "
    if "file" not in settings:
        allowed = [*_OF_A_GROUP, *_OF_THE_TABLE, "unit", "file"]
        if only := [key for key in settings if key in _OF_A_METER and key not in allowed]:
            raise InputError(
                f"{place}{only[0]} is for a site or a meter. Set it on the sites, or give the "
                "group a file."
            )
        reject_unknown(settings, allowed, place)
    reject_unknown(settings, [*_OF_A_GROUP, *_OF_A_METER], place)
    return settings | {"members": list(map(str, members))}


def _group(name: str, settings: Settings, defaults: Settings, path: Path) -> Group:
    place, has_meter = f"{path}, [groups.{name}]:", "file" in settings
    options = {key: value for key, value in (defaults | settings).items() if key in _OF_THE_TABLE}
    own = {key: value for key, value in settings.items() if key in options}
    try:
        ForecastOptions.pick(own | {"period": "5min", "horizon": "5min"})
    except InputError as fault:
        raise InputError(f"{place} {fault.message}") from None
    if (net := settings.get("net", "load")) not in ("load", "position"):
        raise InputError(f'{place} give net = "load" or net = "position".')
    if has_meter and "net" in settings:
        raise InputError(f"{place} a group counts as its meter does. Leave out net, and set kind.")
    risk = checked_risk(settings["risk"], f"{place} risk") if "risk" in settings else None
    if not isinstance(prices := settings.get("prices", ""), str):
        raise InputError(f"{place} give prices as a path in quotes.")
    # A meter's `unit` says how its file is read, and the group then has the meter's.
    unit = None if has_meter or "unit" not in settings else canonical(str(settings["unit"]))
    return Group(
        name,
        settings["members"],
        options,
        has_meter,
        as_power(unit)[0],
        net == "position",
        risk,
        str(path.absolute().parent / prices) if prices else None,
    )
