"""The state of every site, from the small files in its folder. No model is opened needlessly."""

import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from spancast.fleet.concerns import Row, concerns_of, latest_moment, ranked
from spancast.fleet.outcome import Outcome
from spancast.notes import Note, without_paths
from spancast.operation.folder import FAILURE, FORECAST, MODEL, RETIRED, STATUS, SiteFolder, is_name
from spancast.storage.damage import ModelFileError
from spancast.storage.model_file import read_model

Version = tuple[int, int, int] | None
_SLOW_SURVEY_SECONDS, _TIMES_AS_LONG = 0.1, 10


def version_of(path: str | Path) -> Version:
    """Differs whenever the file has changed. None if it is not there."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def find_site(root: Path, name: str) -> SiteFolder | None:
    """A link is not followed out of the folder."""
    if not is_name(name) or (path := root / name).is_symlink() or not path.is_dir():
        return None
    names = os.listdir(path)  # noqa: PTH208
    is_site = RETIRED not in names and any(one in names for one in (MODEL, FAILURE, FORECAST))
    return SiteFolder(path) if is_site else None


def all_sites(root: Path) -> list[SiteFolder]:
    return [folder for name in sorted(os.listdir(root)) if (folder := find_site(root, name))]  # noqa: PTH208


@dataclass
class States:
    root: Path
    _outcomes: dict[Path, tuple[list[Version], Outcome]] = field(default_factory=dict)
    _damage: dict[Path, tuple[Version, str]] = field(default_factory=dict)
    _survey: tuple[float, list[Outcome]] = (0, [])

    def outcome(self, folder: SiteFolder) -> Outcome:
        versions = [version_of(f"{folder.path}/{name}") for name in (MODEL, STATUS, FAILURE)]
        known = self._outcomes.get(folder.path)
        if not known or known[0] != versions:
            known = self._outcomes[folder.path] = versions, self._read(folder, versions[0])
        return known[1]

    def all(self) -> list[Outcome]:
        """In a fleet so large that a survey is slow, one serves for some seconds."""
        if (started := time.monotonic()) >= self._survey[0]:
            outcomes = [self.outcome(folder) for folder in all_sites(self.root)]
            took = time.monotonic() - started
            is_slow = took > _SLOW_SURVEY_SECONDS and len(outcomes) > 500
            self._survey = started + is_slow * _TIMES_AS_LONG * took, outcomes
        return self._survey[1]

    def rows(self) -> tuple[list[Row], list[Row]]:
        """The sites and the totals, each worst first."""
        outcomes = self.all()
        groups = [one for one in outcomes if one.width is not None]
        return ranked([one for one in outcomes if one.width is None], groups)

    def row(self, folder: SiteFolder) -> Row:
        outcome = self.outcome(folder)
        return outcome, concerns_of(outcome, latest_moment([outcome, *self.all()]))

    def note_damage(self, folder: SiteFolder, cause: str) -> None:
        """For damage that showed only when a part of the model was used."""
        self._damage[folder.path] = version_of(folder.model), cause
        self._outcomes.pop(folder.path, None)

    def _read(self, folder: SiteFolder, model: Version) -> Outcome:
        name = folder.path.name
        if cause := folder.cause_of_failure() or (model and self._damage_in(folder, model)):
            return Outcome(name, "failed", (_without_paths(Note("failed", cause)),))
        if not (status := folder.status()):
            return Outcome(name, "unknown", (Note("not-updated", "not updated yet"),))
        notes = tuple(map(_without_paths, status.notes))
        return Outcome.of(name, "updated", replace(status, notes=notes))

    def _damage_in(self, folder: SiteFolder, model: Version) -> str | None:
        version, cause = self._damage.get(folder.path, (None, None))
        try:
            read_model(folder.model, lazily=True)
        except ModelFileError as fault:
            return fault.message
        except OSError as fault:
            return f"{MODEL}: {fault.strerror}."
        return cause if version == model else None


def _without_paths(note: Note) -> Note:
    return Note(note.code, without_paths(note.sentence), note.remedy, note.site, note.span)
