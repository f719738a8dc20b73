"""Every forecast that a model has issued, in CSV files beside it that are only ever added to.

The archive holds the first forecast of each issue time. A later, different one for the same time,
after a correction or newer weather, goes to the revisions. Each row ends with the audit columns,
which say when it was really written, by which version, and from which weather run. A file that
has grown large is packed with gzip under a name of its own, and a new one starts.
"""

import gzip
import mmap
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path

from spancast.readings.sources.files import AUDIT_COLUMNS, packs_of
from spancast.storage.atomic import count_commit, replacing

RELEASE = version("spancast")
ARCHIVE, REVISIONS = "archive", "revisions"
_AUDIT_HEADER = "".join(f",{name}" for name in AUDIT_COLUMNS).encode()
_RECENT_BYTES = 2**19
"""How far back a repeat of the newest forecasts is looked for."""
_PACKED_FROM_BYTES = 2**23
"""About four months of hourly forecasts for a day ahead. A spreadsheet still opens such a file."""


def archive_path(model: str | Path, kind: str = ARCHIVE, number: int = 1) -> Path:
    """site.archive.csv for site.spancast; site.archive.2.csv once its columns have changed."""
    model = Path(model).resolve() if Path(model).is_symlink() else Path(model)
    ending = f"{kind}.csv" if number == 1 else f"{kind}.{number}.csv"
    return model.with_name(f"{model.name.removesuffix('.spancast')}.{ending}")


def is_archive(path: Path) -> bool:
    """Whether this is an archive's name, and its model or the archive itself is there."""
    pattern = rf"(.+)\.(?:{ARCHIVE}|{REVISIONS})(?:\.\d+)?\.(?:csv|from-\w+\.csv\.gz)"
    found = re.fullmatch(pattern, path.resolve().name)
    models = [path.with_name(found[1] + ending) for ending in ("", ".spancast")] if found else []
    return bool(found) and any(one.is_file() for one in [path, *models])


def keep(model: str | Path, table: bytes, weather_run: str | None = None) -> bool:
    """Add one forecast, as CSV with its header, to a model's archive. The caller holds the lock.

    A repeat of an issue time's latest forecast adds nothing, and rows that a crash left out are
    completed. Any other forecast for an archived issue time goes to the file of revisions. Returns
    whether anything was added.
    """
    header, *rows = table.splitlines()
    header, stamp = header + _AUDIT_HEADER, _issued(rows[0])
    written = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    audit = f",{written},{RELEASE},{weather_run or ''}\n".encode()

    archive = _file_for(model, ARCHIVE, header, stamp)
    with _content(archive) as content:
        is_newest = _is_later(
            stamp, _issued(content[content.rfind(b"\n", 0, len(content) - 1) + 1 :])
        )
        said = _rows_issued_at(content, stamp, _RECENT_BYTES if is_newest else len(content))
        oldest = content[len(header) + 1 : len(header) + 1 + len(stamp)]
        is_full = len(content) >= _PACKED_FROM_BYTES
    # An issue time before this file's first may be in a packed part.
    is_packed = not said and _is_later(oldest, stamp) and packs_of(archive)
    if len(said) < len(rows) and said == rows[: len(said)] and not is_packed:  # new, or cut short
        _append(archive, header, audit.join(rows[len(said) :]) + audit, is_full and is_newest)
        return True
    revisions = _file_for(model, REVISIONS, header, stamp)
    with _content(revisions) as content:
        revised = _rows_issued_at(content, stamp, _RECENT_BYTES + 2 * len(table))
        is_full = len(content) >= _PACKED_FROM_BYTES
    if is_new := (revised or said)[-len(rows) :] != rows:
        _append(revisions, header, audit.join(rows) + audit, is_full)
    return is_new


def _issued(row: bytes) -> bytes:
    return row.partition(b",")[0]


def _is_later(stamp: bytes, other: bytes) -> bool:
    try:
        return datetime.fromisoformat(stamp.decode()) > datetime.fromisoformat(other.decode())
    except (ValueError, TypeError):
        return False


def _file_for(model: str | Path, kind: str, header: bytes, stamp: bytes) -> Path:
    """The first of a model's numbered archive files that is new, or that a forecast fits.

    It fits one with the same `header`, whose issue times are as long as `stamp`: with an offset, or
    without.
    """

    def suits(path: Path) -> bool:
        try:
            with path.open("rb") as file:
                own_header, row = file.readline(), file.readline()
        except FileNotFoundError:
            return True
        is_whole = row.endswith(b"\n")
        return own_header == header + b"\n" and is_whole and len(_issued(row)) == len(stamp)

    return next(filter(suits, (archive_path(model, kind, number) for number in count(1))))


@contextmanager
def _content(path: Path) -> Iterator[mmap.mmap | bytes]:
    """The file's whole rows, mapped in memory; no bytes if it does not exist.

    A last row that a crash cut short was never delivered, and is cut off the file.
    """
    if not path.exists():
        yield b""
        return
    with path.open("r+b", buffering=0) as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            whole = content.rfind(b"\n") + 1
            if whole == len(content):
                yield content
                return
        file.truncate(whole)
    with _content(path) as mended:
        yield mended


def _rows_issued_at(content: mmap.mmap | bytes, stamp: bytes, last_bytes: int) -> list[bytes]:
    """The rows of that issue time within the file's last bytes, without their audit columns."""
    start = b"\n" + stamp + b","
    if (first := content.find(start, max(len(content) - last_bytes, 0))) < 0:
        return []
    lines = content[first + 1 : content.find(b"\n", content.rfind(start) + 1)].split(b"\n")
    return [row.rsplit(b",", len(AUDIT_COLUMNS))[0] for row in lines if _issued(row) == stamp]


def _append(path: Path, header: bytes, rows: bytes, packs_first: bool) -> None:
    """Add rows to an archive's file, whole or not at all.

    With `packs_first`, the file is first gzipped under a name of its own, and a new one starts.
    That can be repeated after a crash, and doubles no row.
    """
    if packs_first:
        with path.open("rb") as old:
            _, row = old.readline(), old.readline()
            # The time of writing sets apart two packs that start with one issue time.
            first = re.sub(rb"\W", b"", row.rsplit(b",", len(AUDIT_COLUMNS))[1] + _issued(row))
            old.seek(0)
            name = path.with_name(f"{path.stem}.from-{first.decode()}.csv.gz")
            with replacing(name, like=path) as file, gzip.GzipFile("", "wb", 6, file, 0) as packed:
                shutil.copyfileobj(old, packed)
    if packs_first or not path.exists():
        with replacing(path) as new:
            new.write(header + b"\n" + rows)
        return
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while rows:
                rows = rows[file.write(rows) :]
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(size)
            raise
    count_commit()
