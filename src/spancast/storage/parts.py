"""A file of named parts, to which a save appends only what has changed.

    header    the magic, the format's version, and the place, length and CRC-32 of the index
    data      pieces of parts, and the indexes of earlier saves
    spare     a header of its own, and the index again, compressed
    index     JSON: a document, and for each part its CRC-32, its length and where its pieces lie

A save syncs its data and index, and then commits by rewriting the header, which lies within one
sector. No other committed byte ever changes. So a reader needs no lock, and a plain copy is whole
even if it is made during a save or after a kill. SQLite needs its journal beside it for that.
If the header or the index is damaged, or the tail is cut off, the spares are found by their magic.
"""

import json
import os
import re
import struct
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, starmap
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson

from spancast.storage.atomic import count_commit, replacing
from spancast.storage.damage import MAX_JSON_BYTES, check_room, check_size, refusing_damage

MAGIC = b"spancast model\n\0"
_HEADER = struct.Struct("<16sIQQI")
_MOST_APPENDED_SHARE, _MOST_TIMES_LIVE = 0.25, 3
"""A file is written anew when a save changes this share of it, or it has grown to so many times
the size of its parts."""
_SMALL_BYTES = 2**17
"""Appending this much costs no more than the sync, whatever share of the file it is."""
_SPARE_SLACK = 512
"""Bytes by which a spare may grow when the places in it have moved past its own length."""
_SHORTEST_PIECE = 2**10
"""A shorter last piece is written again with what follows it, so that a part has few pieces."""
_NANOSECONDS_OF_SEAL = 10**6
"""The part of a file's time of change that `_seal` sets: all below a millisecond."""

Changes = Mapping[str, bytes | None]
"""Every part that a save holds. None stands for one that was never read, and is as it was."""


Part = list[Any]
"""Its CRC-32, its length, and its pieces. Each piece is a place in the file and a length."""
_LENGTH = itemgetter(1)


class PartFile:
    """One commit of a file. A part is read, and checked, when it is first asked for."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        """Read and check the header and the index. This object keeps `file`, and closes it."""
        self.name, self._file = name, file
        self._close: Callable[[], object] | None = weakref.finalize(self, file.close)
        self._contents: dict[str, bytes] = {}
        self.header = _header_of(file)
        _, self.version, place, length, checksum = _HEADER.unpack(self.header)
        check_size(name, 0, length)
        self._end = place + length
        text = self._bytes_at(place, length)
        if zlib.crc32(text, self.version) != checksum:
            raise ValueError("the index fails its checksum")
        index = orjson.loads(text)
        self.document: Any = index["document"]
        self._parts: dict[str, Part] = index["parts"]
        check_size(name, _size(self._parts), 0)

    def __getitem__(self, name: str) -> bytes:
        """A part's bytes, checked against their checksum."""
        if name not in self._contents:
            with refusing_damage(self.name):
                checksum, size, pieces = self._parts[name]
                if sum(map(_LENGTH, pieces)) != size:
                    raise ValueError(f"{name} is not of its stated length")
                content = b"".join(starmap(self._bytes_at, pieces))
                if zlib.crc32(content) != checksum:
                    with suppress(OSError):  # without its seal, the next reader checks it whole
                        os.utime(self.name)
                    raise ValueError(f"{name} fails its checksum")
            self._contents[name] = content
        return self._contents[name]

    def read_all(self) -> None:
        """Check every part now, and let go of the file."""
        for name in self._parts:
            self[name]
        if self._close:
            self._close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle holds every part, and so needs no open file."""
        self.read_all()
        return vars(self) | {"_file": None, "_close": None}

    def is_as_saved(self) -> bool:
        """Whether nothing but a save has written to the file.

        A save sets the last digits of the file's modification time to a checksum of its header, and
        any other write changes them.
        """
        changed = os.fstat(self._file.fileno()).st_mtime_ns
        return changed % _NANOSECONDS_OF_SEAL == _seal_of(self.header)

    def can_append(self, version: int, header: object) -> bool:
        """Whether the file still has this commit's header, and the format that is to be written."""
        return (self.version, self.header) == (version, header)

    def save(self, path: Path, document: Any, changes: Changes) -> None:
        """Save a new document and its arrays to the same file, by appending only what has changed.

        The file is written anew if much has changed, if it has grown too large, or if it is read-
        only or hard-linked. The caller holds the lock, and has checked that nobody else has saved.
        """
        parts, added, end = {}, [], self._end
        for name, content in changes.items():
            if content is None or (name in self._parts and content == self._contents.get(name)):
                parts[name] = self._parts[name]
                continue
            parts[name], new = self._changed(name, content, end)
            added.append(new)
            end += len(new)
        check_room(path, size := _size(parts))
        if (parts, document) == (self._parts, self.document):
            return
        most_changed = end - self._end > _MOST_APPENDED_SHARE * size + _SMALL_BYTES
        # A second link is someone's backup.
        is_ours = os.access(path, os.W_OK) and path.stat().st_nlink == 1
        if most_changed or end > _MOST_TIMES_LIVE * size + _SMALL_BYTES // 4 or not is_ours:
            self.read_all()
            whole = {name: self[name] if new is None else new for name, new in changes.items()}
            self.header, parts = write_parts(path, self.version, document, whole)
        else:
            spare = _spare(self.version, end, index := _index(document, parts))
            header = _header(self.version, end + len(spare), index)
            _append(path, self._end, b"".join([*added, spare, index]), header)
            self.header = header
        self._end = sum(_HEADER.unpack(self.header)[2:4])
        self._parts, self.document = parts, document
        self._contents |= {name: new for name, new in changes.items() if new is not None}

    def _changed(self, name: str, content: bytes, place: int) -> tuple[Part, bytes]:
        """An array's new index entry, and the bytes to append for it at the offset `place`.

        The start that `content` shares with the stored bytes stays where it is, so an array that
        only grows costs only its new end.
        """
        old = self._contents.get(name, b"") if name in self._parts else b""
        pieces, kept, same = [], 0, _common_prefix(old, content)
        checksum, _, old_pieces = self._parts[name] if same else (0, 0, [])
        for start, length in old_pieces:
            if kept < same:
                pieces.append([start, min(length, same - kept)])
                kept += length
        checksum = zlib.crc32(content[same:], checksum) if same == len(old) else zlib.crc32(content)
        if pieces and same < len(content) and pieces[-1][1] < _SHORTEST_PIECE:
            same -= pieces.pop()[1]
        if new := content[same:]:
            pieces.append([place, len(new)])
        return [checksum, len(content), pieces], new

    def _bytes_at(self, place: int, length: int) -> bytes:
        """Read a piece, which must lie within this commit."""
        if not 0 <= place <= place + length <= self._end:
            raise ValueError("a piece lies outside the file")
        self._file.seek(place)
        return self._file.read(length)


def write_parts(
    path: Path, version: int, document: Any, contents: Mapping[str, bytes]
) -> tuple[bytes, dict[str, Part]]:
    """Write a whole file, of a JSON `document` and named arrays' bytes, in place of the old.

    The same contents give the same bytes. Returns the header, and each array's entry in the index.
    """
    check_room(path, size := sum(map(len, contents.values())))
    checksums = {name: zlib.crc32(content) for name, content in contents.items()}

    def laid_out(end: int) -> dict[str, Part]:
        parts = {}
        for name, content in contents.items():
            parts[name] = [checksums[name], len(content), [[end, len(content)]] if content else []]
            end += len(content)
        return parts

    # The spare comes first, so that it outlasts a cut at any point after the readings.
    # It is a compressed copy of the index, for recovery from damage.
    room = len(_spare(version, 0, _index(document, laid_out(0)))) + _SPARE_SLACK
    index = _index(document, parts := laid_out(_HEADER.size + room))
    header, spare = (
        _header(version, _HEADER.size + room + size, index),
        _spare(version, _HEADER.size, index),
    )
    with replacing(path) as file:
        file.writelines([header, spare[:room].ljust(room, b"\0"), *contents.values(), index])
    _seal(path, header)
    return header, parts


def commits_in(path: Path) -> Iterator[tuple[int, Any, dict[str, bytes], bool]]:
    """Search a damaged file for the saves that can still be read, and yield them newest first.

    Each save left a spare copy of its index, found by the magic bytes. A result has the format's
    version, the document, the arrays that pass their checksums, and whether it was the last save.
    """
    check_size(path, path.stat().st_size // (_MOST_TIMES_LIVE + 1), 0)
    content = path.read_bytes()
    for version, index, is_last in chain(_checked_indexes(content), _indexes_before_cut(content)):
        parts = dict[str, bytes]()
        check_size(path, _size(index["parts"]), 0)
        for name, (checksum, size, pieces) in index["parts"].items():
            if sum(map(_LENGTH, pieces)) == size:
                part = b"".join(content[start : start + length] for start, length in pieces)
                parts |= {name: part} if zlib.crc32(part) == checksum else {}
        yield version, index["document"], parts, is_last


def _checked_indexes(content: bytes) -> Iterator[tuple[int, Any, bool]]:
    """The format and index of each commit whose header or spare is sound, and if it is the last."""
    headers = [found.start() for found in re.finditer(re.escape(MAGIC), content)]
    seen, last_checksum = set(), _HEADER.unpack(content[: _HEADER.size].ljust(_HEADER.size))[4]
    for at in [at for at in headers[:1] if at == 0] + [at for at in headers[::-1] if at]:
        _, version, place, length, checksum = _HEADER.unpack(
            content[at:][: _HEADER.size].ljust(_HEADER.size)
        )
        text = content[place : place + length]
        if not text or zlib.crc32(text, version) != checksum:
            continue
        text = zlib.decompressobj().decompress(text, MAX_JSON_BYTES) if at else text
        is_last = content.endswith(text) or zlib.crc32(text, version) == last_checksum
        if text not in seen:
            seen.add(text)
            yield version, orjson.loads(text), is_last


def _indexes_before_cut(content: bytes) -> Iterator[tuple[int, Any, bool]]:
    """The same for a file that has lost its tail, and was saved before spares were written.

    Its indexes are found by how they start. A cut changes no byte before it, so they need no
    checksum, and the one that it runs through still has its document and its first parts.
    """
    _, version, place, length, _ = _HEADER.unpack(content[: _HEADER.size].ljust(_HEADER.size))
    at = len(content) if len(content) < place + length else 0
    while (at := content.rfind(b'{"document":', 0, at)) > 0:
        text = content[at : at + MAX_JSON_BYTES]
        if at == place:
            text = text[: max(text.rfind(b"]]]"), text.rfind(b"[]]")) + 3] + b"}}"
        with suppress(ValueError):
            yield (
                version,
                json.JSONDecoder().raw_decode(text.decode(errors="replace"))[0],
                at == place,
            )


def current_header(path: Path) -> bytes:
    """A file's first bytes, which differ after any save that changes something."""
    with path.open("rb", buffering=0) as file:
        return file.read(_HEADER.size)


def _header_of(file: BinaryIO) -> bytes:
    """The header, read until it stands still: a read may overlap the write that commits."""
    last = None
    while file.seek(0) == 0 and (header := file.read(_HEADER.size)) != last:
        last = header
    if len(header) < _HEADER.size:
        raise EOFError
    return header


def _header(version: int, place: int, index: bytes) -> bytes:
    return _HEADER.pack(MAGIC, version, place, len(index), zlib.crc32(index, version))


def _index(document: Any, parts: dict[str, Part]) -> bytes:
    return orjson.dumps({"document": document, "parts": parts})


def _spare(version: int, place: int, index: bytes) -> bytes:
    """A compressed copy of the index after a header of its own, to stand at `place`."""
    packed = zlib.compress(index, 1)
    return _header(version, place + _HEADER.size, packed) + packed


def _size(parts: dict[str, Part]) -> int:
    """The bytes in all the parts."""
    return sum(map(_LENGTH, parts.values()))


def _append(path: Path, end: int, data: bytes, header: bytes) -> None:
    """Write and sync the data at `end`, and only then the header that commits it."""

    def write_at(place: int, rest: bytes) -> None:
        file.seek(place)
        while rest:
            rest = rest[file.write(rest) :]
        os.fsync(file.fileno())

    with path.open("r+b", buffering=0) as file:
        if file.seek(0, os.SEEK_END) > end:  # left by a killed save
            file.truncate(end)
        try:
            write_at(end, data)
        except BaseException:
            file.truncate(end)
            raise
        count_commit()
        write_at(0, header)
    _seal(path, header)


def _seal_of(header: bytes) -> int:
    """The nanoseconds that a save with this header leaves in the file's time of change."""
    return zlib.crc32(header) % _NANOSECONDS_OF_SEAL


def _seal(path: Path, header: bytes) -> None:
    """Set the last digits of the file's modification time to a checksum of its header.

    A later write by any other program then shows, without reading the file.
    """
    status = path.stat()
    sealed = status.st_mtime_ns - (status.st_mtime_ns - _seal_of(header)) % _NANOSECONDS_OF_SEAL
    with suppress(OSError):  # only its owner may
        os.utime(path, ns=(status.st_atime_ns, sealed))


def _common_prefix(old: bytes, new: bytes) -> int:
    """How many bytes at their start are the same."""
    if new.startswith(old):
        return len(old)
    size = min(len(old), len(new))
    differs = np.frombuffer(old, np.uint8, size) != np.frombuffer(new, np.uint8, size)
    return int(np.append(differs, True).argmax())
