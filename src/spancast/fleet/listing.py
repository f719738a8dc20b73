"""sites.toml: the sites with their settings, and the groups that get a total."""

import json
import secrets
import tomllib
from collections import Counter
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from spancast.errors import InputError
from spancast.fleet.group_listing import read_groups
from spancast.forecasting.forecaster import Forecaster
from spancast.intake.vendor_files import chronos_source, vendors_in
from spancast.operation.folder import FLEET_PAGE
from spancast.options import ForecastOptions, ReadOptions, applicable, reject_unknown
from spancast.portfolio.structure import Group
from spancast.report.page import SCRIPT
from spancast.weather import open_meteo

SUMMARY, PAGE = "summary.csv", FLEET_PAGE
_KEYS = ["file", "weather", *ForecastOptions.names(), *ReadOptions.names()]


@dataclass(frozen=True)
class ListedSite:
    """A fault in its settings is raised when they are used, so that it stops no other site."""

    name: str
    settings: dict[str, Any]
    listed_in: Path
    """Absolute, so that a worker finds the files from any folder."""
    run: str
    """Differs each time that the list is read. What a worker has cached is good for one run."""

    def forecaster(self) -> Forecaster:
        reject_unknown(self.settings, _KEYS, f"{self._place}: ")
        if "file" not in self.settings:
            raise InputError(f'{self._place} names no readings. Add file = "{self.name}.csv".')
        options = {key: self.settings[key] for key in self.settings.keys() - {"file", "weather"}}
        if "blend" in options:
            models = [one for one in self._texts("blend") if chronos_source(one)]
            options["blend"] = [*self.blend, *models]
        return Forecaster(**options)

    @property
    def blend(self) -> list[str]:
        """The vendors' files, as NAME=PATH."""
        vendors = vendors_in(self._texts("blend"), self.listed_in.parent)
        return [f"{name}={path}" for name, path, _ in vendors]

    @property
    def inputs(self) -> list[str]:
        return [*self.files, *self.paths("weather"), *self.blend]

    @property
    def files(self) -> list[str]:
        return self.paths("file")

    @property
    def weather(self) -> str | list[str] | None:
        if open_meteo.is_named(self.settings.get("weather")):
            return open_meteo.NAME
        paths = self.paths("weather")
        return paths[0] if len(paths) == 1 else paths or None

    def listing(self, model: Forecaster) -> dict[str, Any]:
        """The settings in one spelling, without defaults, so that only a real change shows."""
        chosen = {key: self._names(key) for key in ("file", "weather")}
        for group in (model.options, model.read_options):
            for option in fields(group):
                if (value := getattr(group, option.name)) != option.default:
                    chosen[option.name] = value
        chosen.pop("accept", None)  # each update takes it
        if "blend" in chosen:  # as typed, so that the folder can be moved
            chosen["blend"] = self._texts("blend")
        return dict(json.loads(json.dumps(chosen)))

    @property
    def _place(self) -> str:
        return f"{self.listed_in.name}, [sites.{self.name}]"

    def _names(self, key: str) -> list[str]:
        return [Path(name).as_posix() for name in self._texts(key)]

    def _texts(self, key: str) -> list[str]:
        value = self.settings.get(key, [])
        names = value if isinstance(value, list) else [value]
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"{self._place}: give {key} as a path in quotes, or a list of them.")
        return names

    def paths(self, key: str) -> list[str]:
        return [str(self.listed_in.parent / name) for name in self._names(key)]


@dataclass(frozen=True)
class Listing:
    sites: list[ListedSite]
    groups: dict[str, Group]
    """Each after those that it holds."""
    meters: list[ListedSite]
    """Of the groups that have one, under their names."""


def read_listing(path: str | Path) -> Listing:
    try:
        document = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as fault:
        raise InputError(f"{path}: {fault}. Write it as TOML, in UTF-8.") from None
    reject_unknown(document, ["defaults", "sites", "groups"], f"{path}: ")
    defaults = _settings(document.get("defaults", {}), path, "defaults")
    reject_unknown(defaults, _KEYS, f"{path}, [defaults]: ")
    place, run = Path(path).absolute(), secrets.token_hex(8)
    sites = [
        ListedSite(name, _over(defaults, _settings(own, path, f"sites.{name}")), place, run)
        for name, own in _table(document.get("sites", {}), path, "sites").items()
    ]
    if not sites:
        raise InputError(f'{path} lists no sites. Add a table [sites.NAME] with file = "NAME.csv".')
    tables = _table(document.get("groups", {}), path, "groups")
    names = [site.name for site in sites]
    # Some file systems ignore case.
    folders = Counter(name.casefold() for name in [*names, *tables, SUMMARY, PAGE, SCRIPT])
    if clash := next((name for name, times in folders.items() if times > 1), None):
        raise InputError(f'{path}: two things would be kept under the name "{clash}". Rename one.')
    settings = {site.name: site.settings for site in sites}
    groups, metered = read_groups(tables, defaults, settings, Path(path))
    meters = [ListedSite(name, _over(defaults, own), place, run) for name, own in metered.items()]
    return Listing(sites, {group.name: group for group in groups}, meters)


def _over(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A site takes only the defaults that apply to its kind."""
    return applicable(defaults, (defaults | own).get("kind")) | own


def _table(value: Any, path: str | Path, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{path}: {name} must be a table. Start it with the line [{name}].")
    return value


def _settings(value: Any, path: str | Path, name: str) -> dict[str, Any]:
    """A key may be spelt as on the command line, with hyphens."""
    return {key.replace("-", "_"): given for key, given in _table(value, path, name).items()}
