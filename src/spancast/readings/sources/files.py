"""Paths, globs, archives and streams, unpacked to the bytes of each file in them."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from spancast.databases import name_of
from spancast.errors import InputError
from spancast.readings.sources import limits

_PACKINGS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
"""The first bytes of each kind of packed file, and how to open it."""
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
"""A zip archive with one of these members is an Excel or ODS workbook."""
_TABLE_SUFFIXES = {".csv", ".tsv", ".dat", ".xls", ".xlsx", ".ods", ".parquet", ".gz", ".zip"}
"""Where an archive has members with these endings, its others are taken for notes."""
_MAX_NESTING = 3
_BLOCK = 1 << 22
DAMAGED = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
"""What unpacking raises on a broken file."""

AUDIT_COLUMNS = ("written", "version", "weather_run")
"""They end each row of a model's archive, and are no part of its forecasts."""


@dataclass(frozen=True)
class File:
    """One unpacked file, with the name by which messages call it."""

    name: str
    data: bytes
    format: str
    """One of "text", "workbook" and "parquet"."""
    is_on_disk: bool = False
    """Whether it was named by the path of an ordinary file, and is no pipe, stream or bytes."""


def files_of(source: object) -> Iterator[File]:
    """The unpacked files of a path, a glob, bytes, a stream, or a list of these."""
    unpacker = _Unpacker()
    for one in source if isinstance(source, list | tuple) else [source]:
        if isinstance(one, str | os.PathLike):
            for path in _paths(os.fspath(one)):
                # The shell can put an ordinary file behind /dev/stdin, and another the next time.
                is_on_disk = path.is_file() and not re.match("/dev/(stdin|fd/)", str(path))
                for file in unpacker.files(str(path), _read(path)):
                    yield replace(file, is_on_disk=is_on_disk)
        elif isinstance(one, bytes | bytearray):
            yield from unpacker.files("the data", bytes(one))
        elif hasattr(one, "read"):
            name = str(getattr(one, "name", "the data"))
            yield from unpacker.files(name, _drain(name, one, 0, "holds"))
        else:
            raise InputError(
                f"The type {type(one).__name__} cannot be read. "
                "Give a file, a database's URL, a Series or a DataFrame."
            )


def packs_of(path: Path) -> list[Path]:
    """The gzipped earlier parts of a model's archive of forecasts; none for any other file."""
    if not re.search(r"\.(archive|revisions)(\.\d+)?\.csv$", path.name):
        return []
    return sorted(path.parent.glob(f"{glob.escape(path.stem)}.from-*.csv.gz"))


def _paths(pattern: str) -> list[Path]:
    """The file at a path, or else the files that it matches as a glob, sorted by name.

    A model's archive of forecasts is preceded by its gzipped earlier parts.
    """
    if "://" in pattern:
        raise InputError(f"{name_of(pattern)} is an address. Download the file first.")
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 (Path's raises on an unknown user)
    if os.path.lexists(pattern):
        return [*packs_of(Path(pattern)), Path(pattern)]
    found = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (Path's takes no root)
    if not found:
        raise InputError(f"{pattern[:200]}: there is no such file. Check the path.")
    return list(dict.fromkeys(one for name in found for one in [*packs_of(Path(name)), Path(name)]))


def _read(path: Path) -> bytes:
    """The bytes of a file or a named pipe, within the limit of size."""
    if path.is_dir():
        raise InputError(f'{path} is a folder. Name its files, as in "{path / "*.csv"}".')
    try:
        limits.check_bytes(str(path), path.stat().st_size)
        with path.open("rb") as stream:
            return stream.read() if path.is_file() else _drain(str(path), stream, 0, "holds")
    except OSError as fault:
        raise InputError(f"{path}: {fault.strerror}. Check the path.") from None


def _drain(name: str, stream: Any, spent: int, verb: str) -> bytes:
    """Read a stream to its end, or refuse it once it passes the limit of size.

    `spent` is the bytes that earlier files have used of that limit. `name` and `verb` word the
    refusal, as in "farm.gz unpacks to".
    """
    whole = io.BytesIO()
    while block := stream.read(_BLOCK):
        whole.write(block.encode() if isinstance(block, str) else block)
        limits.check_bytes(name, spent + whole.tell(), verb)
    return whole.getvalue()


class _Unpacker:
    """Opens archives by their content, and holds all files together to the limits."""

    def __init__(self) -> None:
        self.spent = 0
        self.count = 0

    def files(self, name: str, data: bytes, depth: int = 0) -> Iterator[File]:
        """The file itself, or the files in it if it is packed. It lies in `depth` archives."""
        self.count += 1
        if self.count > limits.MAX_FILES:
            raise InputError(f"{name}: the limit is {limits.MAX_FILES:,} files. Join them first.")
        if depth > _MAX_NESTING:
            raise InputError(f"{name} is an archive in too many archives. Unpack it first.")
        opener = next((one for magic, one in _PACKINGS.items() if data.startswith(magic)), None)
        try:
            if opener:
                data = _drain(name, opener(io.BytesIO(data)), self.spent, "unpacks to")
                yield from self.files(name, data, depth + 1)
            elif data.startswith(b"PK\x03\x04"):
                yield from self._members(name, data, depth)
            else:
                self._spend(name, len(data), "brings the data to" if self.spent else "holds")
                formats = {b"PAR1": "parquet", b"\xd0\xcf\x11\xe0": "workbook"}
                yield File(name, data, formats.get(data[:4], "text"))
        except InputError:
            raise
        except DAMAGED as fault:
            raise InputError(f"{name} cannot be unpacked ({fault}). Download it again.") from None

    def _spend(self, name: str, size: int, verb: str) -> None:
        """Count bytes against the limit. `verb` words the refusal, as in "unpacks to"."""
        self.spent += size
        limits.check_bytes(name, self.spent, verb)

    def _members(self, name: str, data: bytes, depth: int) -> Iterator[File]:
        """The tables in a zip archive, or the archive itself if it is a workbook."""
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(member.file_size for member in archive.infolist())
        limits.check_bytes(name, self.spent + size, "unpacks to")
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            self._spend(name, size, "unpacks to")
            yield File(name, data, "workbook")
            return
        members = [
            member
            for member in sorted(archive.namelist())
            if not member.endswith("/") and not PurePosixPath(member).name.startswith(".")
        ]
        tables = [one for one in members if PurePosixPath(one).suffix.lower() in _TABLE_SUFFIXES]
        for member in tables or members:
            content = _drain(name, archive.open(member), self.spent, "unpacks to")
            yield from self.files(f"{name}/{member}", content, depth + 1)
