"""The state of a fleet's folder, from its small files. The command and the service both read it so.

Several lists may share one folder, and each keeps there the names of its sites and its portfolios.
"""

import json
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from spancast.errors import InputError
from spancast.fleet.handover import Portfolio
from spancast.fleet.summary import LEFT, Outcome, at_present
from spancast.notes import Note, collected
from spancast.operation.folder import (
    FAILURE,
    FORECAST,
    METER_FAILURE,
    MODEL,
    RETIRED,
    STATUS,
    SiteFolder,
    Version,
    folder_name,
    is_folder_name,
    version_of,
)
from spancast.portfolio.structure import Group
from spancast.storage.atomic import replacing
from spancast.storage.damage import ModelFileError
from spancast.storage.locks import locked
from spancast.storage.model_file import read_model

_SLOW_SURVEY_SECONDS, _TIMES_AS_LONG, _MOST_ALWAYS_SURVEYED = 0.1, 10, 500
"""A survey of over 500 sites that takes a tenth of a second serves for ten times as long."""


def list_file(out: Path, what: str, listed_in: Path | None) -> Path:
    """The hidden file in which one list keeps its "listed" names, or its "portfolios"."""
    key = zlib.crc32(os.fsencode(os.path.relpath(listed_in, out))) if listed_in else 0
    return out / f".{what}-{key:08x}.json"


def read_json(path: Path, otherwise: Any) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return otherwise


def keep_json(path: Path, value: Any) -> None:
    """Write a value unless the file already holds it. What JSON cannot hold is kept as text."""
    text = json.dumps(value, default=str)
    if json.loads(text) != read_json(path, None):
        with replacing(path) as file:
            file.write(text.encode())


def keep_list(
    out: Path, listed_in: Path | None, names: list[str], portfolios: Sequence[Portfolio]
) -> None:
    """Keep a list's names and portfolios, for the service and for `load`, which have no list.

    What has left the list is retired. A portfolio that another list had for the same sites is
    dropped: the last list to run a site has it.
    """
    grouped = [name for one in portfolios for name in sorted(one.names)]
    names, path = list(dict.fromkeys([*names, *grouped])), list_file(out, "listed", listed_in)
    for name in set(read_json(path, [])).difference(names):
        if folder := find_site(out, name):
            with locked(folder.model):
                folder.retire(
                    f"{name} is no longer in {listed_in.name if listed_in else 'its fleet'}."
                )
    keep_json(path, names)
    keep_json(own := list_file(out, "portfolios", listed_in), list(map(asdict, portfolios)))
    for path in set(out.glob(".portfolios-*.json")) - {own}:
        others = read_json(path, [])
        keep_json(
            path, [one for one in others if Portfolio.from_json(one).names.isdisjoint(grouped)]
        )


def read_groups(out: Path) -> dict[str, Group]:
    """The groups of every list in a folder, by name."""
    return {group.name: group for one in read_plans(out) for group in one.groups}


def read_plans(out: Path) -> list[Portfolio]:
    """The portfolios of every list in a folder."""
    files = sorted(out.glob(".portfolios-*.json"))
    return [Portfolio.from_json(given) for path in files for given in read_json(path, [])]


def find_site(root: Path, name: str) -> SiteFolder | None:
    """The folder of a site or group, by its own name or its folder's. No link is followed."""
    own = name if is_folder_name(name) else folder_name(name)
    if not is_folder_name(own) or (path := root / own).is_symlink() or not path.is_dir():
        return None
    names = set(os.listdir(path))  # noqa: PTH208
    is_site = RETIRED not in names and names & {MODEL, FAILURE, METER_FAILURE, FORECAST}
    return SiteFolder(path) if is_site else None


def all_sites(root: Path) -> list[SiteFolder]:
    """The folders of the sites and groups that are not retired."""
    names = sorted(os.listdir(root))  # noqa: PTH208
    return [folder for name in filter(is_folder_name, names) if (folder := find_site(root, name))]


def fail(out: Path, name: str, fault: Exception, is_meter: bool = False) -> Outcome:
    """Withdraw a site's or a group's live forecast, and leave the cause in its folder."""
    if (outcome := Outcome.of_failure(name, fault)).action != LEFT:
        with suppress(InputError, OSError), locked((folder := SiteFolder.named(out, name)).model):
            folder.fail(outcome.notes[0].sentence, is_meter)
    return outcome


@dataclass
class Survey:
    """The outcome of each site in a folder. A site is read again only if its files have changed."""

    root: Path
    _known: dict[Path, tuple[list[Version], list[Outcome]]] = field(default_factory=dict)
    _last: tuple[float, list[Outcome]] = (0, [])

    def outcomes(self, folder: SiteFolder) -> list[Outcome]:
        """The state of a folder's site or group, and then that of its meter if that failed."""
        files = (MODEL, STATUS, FAILURE, METER_FAILURE)
        versions = [version_of(f"{folder.path}/{name}") for name in files]
        known = self._known.get(folder.path)
        if not known or known[0] != versions:
            known = self._known[folder.path] = versions, self._read(folder, *versions)
        return known[1]

    def all(self, may_be_old: bool = False) -> list[Outcome]:
        """Every outcome, by name. `may_be_old` lets a slow survey serve for some seconds."""
        if (started := time.monotonic()) >= self._last[0] or not may_be_old:
            groups = read_groups(self.root)
            outcomes = [
                replace(one, is_group=True) if folder.name in groups else one
                for folder in all_sites(self.root)
                for one in self.outcomes(folder)
            ]
            took = time.monotonic() - started
            is_slow = took > _SLOW_SURVEY_SECONDS and len(outcomes) > _MOST_ALWAYS_SURVEYED
            self._last = started + is_slow * _TIMES_AS_LONG * took, at_present(outcomes)
        return self._last[1]

    def _read(
        self, folder: SiteFolder, model: Version, status: Version, failed: Version, meter: Version
    ) -> list[Outcome]:
        """Read a folder's outcomes. The versions say which of its files are there."""
        name = folder.name
        if cause := (failed and folder.cause_of_failure()) or _damage_in(folder, model, status):
            found = [Outcome(name, "failed", notes=(Note("failed", cause),))]
        elif known := folder.status():
            found = [Outcome.of(name, "updated", known)]
        else:
            found = [Outcome(name, "unknown", notes=(Note("not-updated", "not updated yet"),))]
        if not found[0].failed and meter and (cause := folder.cause_of_failure(is_meter=True)):
            found.append(Outcome(f"{name} (meter)", "failed", notes=(Note("failed", cause),)))
        return found


def _damage_in(folder: SiteFolder, model: Version, status: Version) -> str | None:
    """Why a site's model cannot be used, or None, given the versions of its two files.

    The model is opened only if it is newer than the status. A reader that finds damage makes it so.
    """
    try:
        if model and not (status and status[1] >= model[1]):
            with collected():  # damage that can be mended is told of by the next update
                read_model(folder.model, lazily=True)
    except (ModelFileError, OSError) as fault:
        return Note.of_failure(fault).sentence
    return None
