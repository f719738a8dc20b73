"""The files of one site in a fleet's folder, which `fleet`, `update` and `serve` share."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from spancast.errors import InputError
from spancast.operation.status import Status
from spancast.storage.atomic import replacing

MODEL, FORECAST, SITE_PAGE = "model.spancast", "forecast.csv", "forecast.html"
SCENARIOS, PEAKS, DAY_AHEAD = "forecast.scenarios.csv", "forecast.peaks.csv", "day-ahead.csv"
STATUS, RETIRED = "status.json", "retired.txt"
FAILURE, METER_FAILURE = "failure.txt", "meter-failure.txt"
FLEET_PAGE, SUMMARY, OVERLOADS = "fleet.html", "summary.csv", "overloads.csv"
_OF_THE_LATEST_FORECAST = (FORECAST, SCENARIOS, PEAKS, SITE_PAGE, STATUS)

_PLAIN_NAME = re.compile(r"\w([\w .,+&@#()'-]{0,78}[\w)])?")
_LONGEST_NAME_BYTES = 240
"""File systems take 255, and a lock's name is a little longer than its file's."""

Version = tuple[int, int, int] | None
"""A file's inode, time of change and size, or None if it is not there."""


def folder_name(name: str) -> str:
    """The name of a site's folder: its own, or percent-encoded if some system could not take it."""
    return name if _PLAIN_NAME.fullmatch(name) else quote(name, safe="").replace(".", "%2E")


def is_folder_name(text: str) -> bool:
    """Whether the text is what `folder_name` gives, and so lies directly inside a fleet's."""
    return folder_name(unquote(text)) == text and 0 < len(text.encode()) <= _LONGEST_NAME_BYTES


def version_of(path: str | Path) -> Version:
    """What differs whenever the file has changed."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def files_among(inputs: Iterable[str]) -> list[Path]:
    """The files that exist, of paths, globs and the NAME=FILE of --blend."""
    patterns = {os.path.expanduser(part) for one in inputs for part in (one, one.partition("=")[2])}  # noqa: PTH111
    found = (glob.glob(pattern, recursive=True) for pattern in patterns)  # noqa: PTH207
    return [Path(name) for name in patterns.union(*found) if os.path.isfile(name)]  # noqa: PTH113


def write_derived(path: Path, content: bytes) -> None:
    """Replace a file that the next update writes again, and that so need not wait for the disk."""
    with replacing(path, sync=False) as file:
        file.write(content)


@dataclass(frozen=True)
class SiteFolder:
    """The folder of a site or a group. It holds a fresh forecast, or the cause of a failure.

    Whoever writes in it holds the lock of its model file.
    """

    path: Path

    @classmethod
    def named(cls, fleet: Path, name: str) -> Self:
        """The folder of the site with this name, inside a fleet's."""
        if not is_folder_name(own := folder_name(name)):
            raise InputError(f"{name!r:.90} cannot name a folder. Use 1 to 80 characters.")
        return cls(fleet / own)

    @property
    def name(self) -> str:
        """The site's name."""
        return unquote(self.path.absolute().name)

    @property
    def model(self) -> Path:
        return self.path / MODEL

    @property
    def forecast(self) -> Path:
        return self.path / FORECAST

    @property
    def failure(self) -> Path:
        return self.path / FAILURE

    @property
    def page(self) -> Path:
        return self.path / SITE_PAGE

    def publish(self, files: Mapping[str, bytes], status: Status) -> None:
        """Put a forecast's files, by name, in place of the last one's. None of those stays.

        A file that has not changed is not written again, so a table's age shows a dead feed.
        """
        there = set(os.listdir(self.path)) if self.path.is_dir() else set()  # noqa: PTH208
        for name, content in sorted(files.items(), reverse=True):  # so forecast.csv comes last
            if name not in there or (self.path / name).read_bytes() != content:
                write_derived(self.path / name, content)
        write_derived(self.path / STATUS, status.to_json())
        outdated = {SCENARIOS, PEAKS, SITE_PAGE, FAILURE, RETIRED}.difference(files)
        self._remove(there & (outdated if status.is_total else outdated | {METER_FAILURE}))

    def fail(self, cause: str, is_meter: bool = False) -> None:
        """Withdraw the forecast, so that nobody takes it for a fresh one. The archive has it.

        If only a group's meter has failed, the group keeps its forecast.
        """
        self._remove([] if is_meter else [*_OF_THE_LATEST_FORECAST, RETIRED])
        write_derived(self.path / (METER_FAILURE if is_meter else FAILURE), f"{cause}\n".encode())

    def retire(self, reason: str) -> None:
        """Withdraw the forecast of a site that is no longer run. Its model and archive stay."""
        write_derived(self.path / RETIRED, f"{reason}\n".encode())
        self._remove([*_OF_THE_LATEST_FORECAST, FAILURE, METER_FAILURE])

    def status(self) -> Status | None:
        """What is known of the latest forecast, if there is one."""
        try:
            return Status.from_json((self.path / STATUS).read_bytes())
        except FileNotFoundError:
            return None

    def cause_of_failure(self, is_meter: bool = False) -> str | None:
        """Why the last run failed here, or at the group's meter, if it did."""
        try:
            return (self.path / (METER_FAILURE if is_meter else FAILURE)).read_text("utf-8").strip()
        except FileNotFoundError:
            return None

    def _remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
