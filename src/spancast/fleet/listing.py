"""A fleet's settings, from sites.toml or from Python: its defaults, its sites and its groups."""

import json
import os
import tomllib
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Self

from spancast.databases import is_database, name_of
from spancast.errors import InputError
from spancast.forecasting.forecaster import Forecaster, chosen_options
from spancast.intake.vendor_files import chronos_source, vendors_in
from spancast.kinds import KINDS, LOAD
from spancast.operation.folder import DAY_AHEAD, FLEET_PAGE, OVERLOADS, SUMMARY
from spancast.options import ForecastOptions, ReadOptions, applicable, options_in, reject_unknown
from spancast.options.values import as_conditions
from spancast.portfolio.structure import Group, checked_risk, kind_of
from spancast.readings.cells.units import as_power, canonical
from spancast.report.page import SCRIPT
from spancast.weather import open_meteo

Settings = dict[str, Any]

DEFAULT_ID = "unique_id"
FLEET_FILES = (SUMMARY, OVERLOADS, DAY_AHEAD, FLEET_PAGE, SCRIPT)
"""What stands in a fleet's folder beside the sites' own folders."""
SOURCE_KEYS = ("file", "weather", "plans")
_OF_A_SITE = [*SOURCE_KEYS, *ForecastOptions.names(), *ReadOptions.names()]
_OF_A_GROUP = ["members", "net", "risk", "prices"]
_OF_A_GROUPS_TABLE = [
    *("coverage", "quantiles", "scenarios", "ramp", "imbalance_costs", "seed", "gate"),
    *("threshold", "threshold_low"),
]


@dataclass(frozen=True)
class ListedSite:
    """One site's settings. A fault in them is raised when they are used, and stops no other."""

    name: str
    settings: Settings
    listed_in: Path | None = None
    """The absolute path of sites.toml, at whose folder the site's own paths start."""
    is_meter: bool = False
    """Whether it is the meter of the group that has its name."""
    is_in_table: bool = False
    """Whether its readings are its rows of the fleet's long table."""
    id_columns: tuple[str, ...] = ()
    """The names that the column of ids may have in a long table."""
    spellings: dict[str, Settings] = field(default_factory=dict, compare=False, repr=False)
    """What `listing` has made of each set of options. A fleet's sites share it."""

    def forecaster(self, period: str | None = None) -> Forecaster:
        """A forecaster with these settings, not yet fitted. `period` serves if they name none."""
        reject_unknown(self.settings, _OF_A_SITE, f"{self.place}: ")
        options = {key: self.settings[key] for key in self.settings.keys() - SOURCE_KEYS}
        if models := [one for one in self._texts("blend") if chronos_source(one)] + self.blend:
            options["blend"] = models
        return Forecaster(**({"period": period} if period else {}) | options)

    @property
    def place(self) -> str:
        """What messages call these settings."""
        return f"{self.listed_in.name}, [sites.{self.name}]" if self.listed_in else self.name

    @property
    def blend(self) -> list[str]:
        """The vendors' files, as NAME=PATH."""
        if not (texts := self._texts("blend")):
            return []
        return [f"{name}={path}" for name, path, _ in vendors_in(texts, self._folder)]

    @property
    def inputs(self) -> list[str]:
        """Every path and glob that the site reads."""
        return [*self._paths("file"), *self._paths("weather"), *self._paths("plans"), *self.blend]

    def source(self, key: str) -> Any:
        """Its "file", "weather" or "plans": a list of paths, a frame, "open-meteo" or None."""
        given = self.settings.get(key)
        is_no_path = open_meteo.is_named(given) or is_database(given)
        return given if is_no_path else self._paths(key) or given

    def shares(self, key: str, listing: "Listing") -> bool:
        """Whether the site takes this setting from the fleet's defaults."""
        return self.settings.get(key) is listing.defaults.get(key)

    def listing(self) -> Settings:
        """The settings in one spelling, without defaults, so that only a real change shows."""
        chosen: Settings = {
            key: [
                name_of(one) if is_database(one) else Path(one).as_posix()
                for one in self._texts(key)
            ]
            for key in ("file", "weather")  # new plans need no new fit
        }
        own = {key: self.settings[key] for key in self.settings.keys() - {"where", *SOURCE_KEYS}}
        if (text := repr(sorted(own.items()))) not in self.spellings:
            options = chosen_options(self.forecaster())
            # Each update takes `accept` anew, and `where` is each site's own.
            kept = {name: options[name] for name in options.keys() - {"accept", "where"}}
            self.spellings[text] = json.loads(json.dumps(kept, sort_keys=True))
        chosen |= self.spellings[text]
        if where := self.settings.get("where"):
            chosen["where"] = list(as_conditions(where))
        if "blend" in chosen:  # as typed, so that the folder can be moved
            chosen["blend"] = self._texts("blend")
        return chosen

    def changes_from(self, fitted_with: Settings) -> set[str]:
        """The settings that differ from a model's. With any, the site must be fitted again.

        Data that Python gave as a frame has no name, and so is no change from any file.
        """
        listing = self.listing()
        before = applicable(fitted_with, listing.get("kind"))
        changed = {key for key in listing | before if listing.get(key) != before.get(key)}
        return changed if before.get("file") and listing["file"] else changed - set(SOURCE_KEYS)

    @property
    def _folder(self) -> Path:
        return self.listed_in.parent if self.listed_in else Path.cwd()

    def _texts(self, key: str) -> list[str]:
        """The paths under a key, as typed. From Python it may hold frames, which are none."""
        value = self.settings.get(key, [])
        names = value if isinstance(value, list | tuple) else [value]
        if all(isinstance(name, str | Path) for name in names):
            return list(map(os.fspath, names))
        if self.listed_in:
            raise InputError(f"{self.place}: give {key} as a path in quotes, or a list of them.")
        return []

    def _paths(self, key: str) -> list[str]:
        return [
            name if is_database(name) else str(self._folder / name) for name in self._texts(key)
        ]


@dataclass(frozen=True)
class Listing:
    """The settings of a whole fleet. Faults outside a site's own settings are refused at once."""

    id: str | None
    """The column that names each row's site, if the readings come in one long table."""
    defaults: Settings
    own: dict[str, Settings]
    """The settings of each site that is listed by name."""
    group_settings: dict[str, Settings]
    """Each group after those that it holds."""
    path: Path | None = None

    @classmethod
    def of(cls, document: Mapping[str, Any], path: Path | None = None) -> Self:
        """From the tables `defaults`, `sites` and `groups`, as sites.toml has them."""
        place = str(path or "Fleet")
        reject_unknown(document, ["defaults", "sites", "groups"], f"{place}: ")
        defaults = _settings(document.get("defaults", {}), place, "defaults")
        reject_unknown(defaults, ["id", *_OF_A_SITE], f"{place}, [defaults]: " if path else "")
        own = {
            str(name): _settings(given, place, f"sites.{name}")
            for name, given in _table(document.get("sites", {}), place, "sites").items()
        }
        have_files = own and any("file" in given for given in [defaults, *own.values()])
        if path and not own and "file" not in defaults:
            raise InputError(f'{path} lists no sites. Add [sites.NAME] with file = "NAME.csv".')
        key = defaults.pop("id", None) or (None if have_files else DEFAULT_ID)
        groups = {
            str(name): _group_settings(str(name), given, place)
            for name, given in _table(document.get("groups", {}), place, "groups").items()
        }
        # With a long table, a group's meter may have rows there, and so settings among the sites'.
        if clash := clashing([*(own.keys() - groups.keys() if key else own), *groups]):
            raise InputError(f'{place}: two things would be kept as "{clash[0]}". Rename one.')
        ordered = _in_order(groups, own, place, has_table=bool(key))
        listing = cls(key and str(key), defaults, own, ordered, path and path.absolute())
        listing.groups(())
        return listing

    @cached_property
    def names(self) -> list[str]:
        """The sites and meters that the settings name. A long table may bring more."""
        groups = self.group_settings
        members = [name for group in groups.values() for name in group["members"]]
        sites = [name for name in dict.fromkeys([*self.own, *members]) if name not in groups]
        return sites + [name for name in groups if "file" in groups[name]]

    @cached_property
    def everyone(self) -> ListedSite:
        """The defaults, as if they were a site's settings."""
        return ListedSite("defaults", self.defaults, self.path)

    def site(self, name: str) -> ListedSite:
        """The settings of a site or a meter, over those of the defaults that suit its kind."""
        own = self.own.get(name, {})
        if (group := self.group_settings.get(name)) is not None:
            of_meter = group.keys() - _OF_A_GROUP if "file" in group else ()
            own = {"kind": self._kinds[name]} | {key: group[key] for key in of_meter} | own
            # The group makes the decisions. Only costs may be columns of the meter's own file.
            costs = None if group.get("prices") else own.get("imbalance_costs")
            own |= {"scenarios": None, "ramp": None, "imbalance_costs": costs, "gate": None}
        settings = applicable(self.defaults, own.get("kind", self.defaults.get("kind"))) | own
        if is_in_table := bool(self.id) and "file" not in own:
            settings["where"] = (f"{self.id}={name}", *as_conditions(settings.get("where") or ()))
        shared = id_columns(self.id), self.everyone.spellings
        return ListedSite(name, settings, self.path, group is not None, is_in_table, *shared)

    def groups(self, names: Collection[str]) -> list[Group]:
        """The groups. One has a meter if it names a file, or is among these sites' names."""
        return [
            _group(name, given, self.defaults, self.path, "file" in given or name in names)
            for name, given in self.group_settings.items()
        ]

    @cached_property
    def _kinds(self) -> dict[str, str]:
        """The kind of each group's meter: its own setting, or else that of the members."""
        kinds: dict[str, str] = {}
        for group in self.groups(()):
            members = [
                kinds.get(name) or str((self.defaults | self.own.get(name, {})).get("kind"))
                for name in group.members
            ]
            known = [kind for one in members if (kind := one.strip().lower()) in KINDS]
            stated = self.group_settings[group.name].get("kind")
            kinds[group.name] = str(stated or kind_of(known or [LOAD.name], group))
        return kinds


def id_columns(key: str | None) -> tuple[str, ...]:
    """The names that a long table's column of ids may have, in a fleet with this `id` or none."""
    return (key,) if key else (DEFAULT_ID, "site")


def read_listing(path: str | Path) -> Listing:
    """Read a sites.toml."""
    try:
        document = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as fault:
        raise InputError(f"{path}: {fault}. Write it as TOML, in UTF-8.") from None
    return Listing.of(document, Path(path))


def saved_options(settings: Settings) -> Settings:
    """The options among some settings, as JSON holds them. No path or URL is among them."""
    declared, kept = options_in(ForecastOptions) | options_in(ReadOptions), {}
    for key in settings.keys() & declared.keys() - {"blend"}:
        with suppress(InputError):  # the site says what is wrong when it is fitted
            kept[key] = declared[key].clean(settings[key])
    fetches = open_meteo.is_named(settings.get("weather"))
    return dict(sorted(kept.items())) | ({"weather": open_meteo.NAME} if fetches else {})


def clashing(names: list[str]) -> list[str]:
    """The names that an earlier one, or a fleet's own file, has taken. Some disks ignore case."""
    taken, found = set(FLEET_FILES), []
    for name in names:
        found += [name] * (name.casefold() in taken)
        taken.add(name.casefold())
    return found


def _table(value: Any, place: str, name: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{place}: {name} must be a table: a dict, or [{name}] in a file.")
    return value


def _settings(value: Any, place: str, name: str) -> Settings:
    """A table of settings, with any hyphens in its keys turned to underscores."""
    return {str(key).replace("-", "_"): one for key, one in _table(value, place, name).items()}


def _group_settings(name: str, value: Any, place: str) -> Settings:
    """A group is given as `NAME = [members]`, or as a table with `members` and its settings."""
    settings = _settings(value if isinstance(value, Mapping) else {"members": value}, place, name)
    members: Any = settings.get("members")
    is_list = isinstance(members, Collection) and not isinstance(members, str | Mapping)
    if not (is_list and len(members)):
        raise InputError(
            f'{place}: under [groups], list the sites as {name} = ["a", "b"], or give '
            f'[groups.{name}] the line members = ["a", "b"].'
        )
    allowed = [*_OF_A_GROUP, *_OF_A_GROUPS_TABLE, "unit", "file"]
    if "file" in settings:
        allowed += _OF_A_SITE
    elif only := [key for key in settings if key in _OF_A_SITE and key not in allowed]:
        raise InputError(
            f"{place}, [groups.{name}]: {only[0]} is for a site or a meter. Set it on the sites, "
            "or give the group a file."
        )
    reject_unknown(settings, allowed, f"{place}, [groups.{name}]: ")
    return settings | {"members": list(map(str, members))}


def _in_order(
    groups: dict[str, Settings], sites: Collection[str], place: str, has_table: bool
) -> dict[str, Settings]:
    """The groups, each after those that it holds. None may hold a site twice, at any depth.

    Unless the fleet `has_table`, a long one that may bring any name, each member must be among the
    listed `sites` or the groups. `place` names the settings in messages.
    """
    held = {name: [one for one in groups[name]["members"] if one in groups] for name in groups}
    try:
        order = list(TopologicalSorter(held).static_order())
    except CycleError as fault:
        raise InputError(f"{place}: the group {fault.args[1][0]} holds itself. Mend it.") from None
    inside: dict[str, list[str]] = {}
    for name in order:
        inside[name] = [site for one in groups[name]["members"] for site in inside.get(one, [one])]
        for site, times in Counter(inside[name]).items():
            if times > 1 or not (has_table or site in sites):
                wrong = "stands twice" if times > 1 else "is not among the sites or the groups"
                raise InputError(f'{place}, group {name}: "{site}" {wrong}. Mend the list.')
    return {name: groups[name] for name in order}


def _group(
    name: str, settings: Settings, defaults: Settings, path: Path | None, has_meter: bool
) -> Group:
    """Check one group's settings, and make its `Group`. Errors name its table in the file `path`.

    `defaults` supply the options of its forecast, such as the coverage. Its period and horizon are
    those of its sites, and not yet known, so the options are checked against lenient stand-ins.
    `has_meter` says that it has readings of its own.
    """
    place = f"{path or 'Fleet'}, [groups.{name}]:"
    options = {key: one for key, one in (defaults | settings).items() if key in _OF_A_GROUPS_TABLE}
    own = {key: value for key, value in settings.items() if key in options}
    try:
        ForecastOptions.pick(own | {"period": "1h", "horizon": "next-day", "ramp": None})
        ForecastOptions.pick({"period": "5min", "horizon": "5min", "ramp": own.get("ramp")})
    except InputError as fault:
        raise InputError(f"{place} {fault.message}") from None
    if (net := settings.get("net", "load")) not in ("load", "position"):
        raise InputError(f'{place} give net = "load" or net = "position".')
    if "file" in settings and "net" in settings:
        raise InputError(f"{place} a group counts as its meter does. Leave out net, and set kind.")
    risk = checked_risk(settings["risk"], f"{place} risk") if "risk" in settings else None
    if not isinstance(prices := settings.get("prices", ""), str | Path):
        raise InputError(f"{place} give prices as a path in quotes.")
    # A meter's `unit` says how its file is read, and the group then has the meter's.
    unit = (
        None if "file" in settings or "unit" not in settings else canonical(str(settings["unit"]))
    )
    market = str((path.parent if path else Path()).absolute() / prices) if prices else None
    members, as_position = settings["members"], net == "position"
    return Group(name, members, options, has_meter, as_power(unit)[0], as_position, risk, market)
