"""The model file: a document and its arrays, in the present format whichever one was saved."""

import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spancast.notes import Note, tell
from spancast.storage import format_1
from spancast.storage.atomic import copy_file, keep_copy, remove_drafts
from spancast.storage.codec import Parts, arrays_in
from spancast.storage.damage import DamagedFile, ModelFileError, foreign, refusing_damage, too_new
from spancast.storage.locks import locked
from spancast.storage.parts import MAGIC, Changes, PartFile, commits_in, current_header, write_parts

VERSION = 2
"""The format that is written. Raise it only to rename or remove an entry of the record."""
MIGRATIONS: dict[int, Callable[[dict[str, Any]], None]] = {}
"""For each format from 2 on, what turns its record into the next one's, in place."""

Revision = bytes | tuple[int, ...] | None


@dataclass
class ModelFile:
    """An open model file: a JSON document, and the arrays that it names."""

    name: str
    path: Path
    document: dict[str, Any]
    parts: Parts
    version: int
    """The format in which the file stands."""
    revision: Revision
    """Differs after any save that changes something."""
    is_damaged: bool = False
    """Whether the document is what could be recovered from it."""


def read_model(path: str | Path, *, lazily: bool = False) -> ModelFile:
    """Open a model file, which needs no lock. What is whole in a damaged one is given with a note.

    `lazily` leaves each array to be read, and checked, when it is asked for.
    """
    require_model(path)
    name, target = str(path), Path(os.path.realpath(path))
    try:
        return _migrated(_read(name, target, lazily))
    except DamagedFile:
        with refusing_damage(name):
            found = recovered(target)
        if found is None or found[0] > VERSION:
            raise
    version, document, arrays, lost = found
    outcome = f"Its readings were recovered, without {lost}." if lost else "Nothing was lost."
    again = "" if "learned" in document else " The model has learned again from its readings."
    remedy = "Check the disk, and send again what is missing." if lost else "Check the disk."
    tell(Note("model-damaged", f"{name} is damaged. {outcome}{again}", remedy))
    return _migrated(ModelFile(name, target, document, arrays, version, revision_at(target), True))


def _read(name: str, target: Path, lazily: bool) -> ModelFile:
    """Open a model file in its own format, and refuse one that is foreign or newer.

    With `lazily` its arrays are read on demand, unless another program has touched the file. `name`
    is for messages.
    """
    file = target.open("rb", buffering=0)
    with refusing_damage(name):
        start = file.read(len(MAGIC))
        if start != MAGIC:
            with file:
                if not format_1.MAGIC.startswith(start[:4]):
                    raise EOFError if _is_nearly(start, MAGIC) else foreign(name)
                record, arrays = format_1.read_record(file, name)
                document, revision = {"record": record}, format_1.checksums(file)
            return ModelFile(name, target, document, arrays, 1, revision)
        parts = PartFile(file, name)
        if parts.version > VERSION:
            raise too_new(name, f"in format {parts.version}, and this one reads up to {VERSION}")
        if not lazily or not parts.is_as_saved():
            parts.read_all()
        return ModelFile(name, target, parts.document, parts, parts.version, parts.header)


def _is_nearly(start: bytes, magic: bytes) -> bool:
    """Whether a file starts with the magic, but for being cut short or for one damaged byte."""
    wrong = sum(one != other for one, other in zip(start, magic, strict=False))
    return wrong <= (len(start) == len(magic))


def write_model(
    path: str | Path, document: dict[str, Any], changes: Changes, opened: ModelFile | None = None
) -> Revision:
    """Commit a document and its arrays, and return the file's new revision.

    If they were `opened` from this file, only what has changed is written. A file that was damaged
    or in an older format is first copied to a .bak.
    """
    target = Path(os.path.realpath(path))
    with locked(target):
        own = opened if opened and opened.path == target and target.exists() else None
        remove_drafts(target)
        if (
            own
            and isinstance(own.parts, PartFile)
            and own.parts.can_append(VERSION, revision_at(target))
        ):
            own.parts.save(target, document, changes)
            return own.parts.header
        if own and own.is_damaged:
            keep_copy(target, f"{target.name}.damaged")
        elif own and own.version < VERSION:
            copy_file(target, target.with_name(f"{target.name}.format-{own.version}.bak"))
        source: Parts = opened.parts if opened else {}
        whole = {name: source[name] if new is None else new for name, new in changes.items()}
        header, _ = write_parts(target, VERSION, document, whole)
        if own:
            own.version, own.is_damaged = VERSION, False
        return header


def require_model(path: str | Path) -> None:
    """Refuse a path that is not a file."""
    if Path(path).is_dir():
        raise ModelFileError(f"{path} is a folder. Name a model file, such as NAME/model.spancast.")
    if not Path(path).is_file():
        raise ModelFileError(f"{path}: there is no such model file. Make one with spancast fit.")


def is_model(path: Path) -> bool:
    """Whether a file is a model, by how it starts. A damaged model counts too."""
    if not path.is_file():
        return False
    start = current_header(path)
    return (len(start) > len(MAGIC) and _is_nearly(start[: len(MAGIC)], MAGIC)) or (
        start.startswith(format_1.MAGIC) and b"model.json" in start
    )


def _migrated(file: ModelFile) -> ModelFile:
    """The file with its record in the present format. Older learned state is dropped."""
    for version in range(max(file.version, 2), VERSION):
        MIGRATIONS[version](file.document["record"])
        file.document.pop("learned", None)
    return file


def revision_at(path: Path) -> Revision:
    """What tells the present content of a file from any other. None if it is absent or empty."""
    if not path.is_file() or not (header := current_header(path)):
        return None
    if header.startswith(format_1.MAGIC):
        with suppress(zipfile.BadZipFile):
            return format_1.checksums(path)
    return header


def recovered(path: Path) -> tuple[int, dict[str, Any], dict[str, bytes], str] | None:
    """The format, document and arrays of the newest commit whose readings are whole, if any.

    Damaged learned state is dropped, and so learned again. Any other damaged table is emptied. The
    last item says what was lost, in words.
    """
    for version, document, parts, is_last in commits_in(path):
        record = document.get("record", {})
        if "readings" not in record or _is_damaged(record["readings"], parts):
            continue
        lost = [] if is_last else ["its last update"]
        if _is_damaged(document, parts):
            document.pop("learned", None)
        for name, entry in record.items():
            tables = entry["dict"] if name in ("feeds", "plans") else [[name, entry]]
            lost += [f'its "{title}"' for title, table in tables if _emptied(table, parts)]
        for array in arrays_in(document.get("attachment")):
            _emptied({"array": array}, parts)
        return version, document, parts, " and ".join(lost)
    return None


def _is_damaged(data: Any, parts: dict[str, bytes]) -> bool:
    return any(name not in parts for name, *_ in arrays_in(data))


def _emptied(table: Any, parts: dict[str, bytes]) -> bool:
    """Leave an encoded table no rows, if any of its arrays is damaged. Says whether one was."""
    if not _is_damaged(table, parts):
        return False
    for name, _, shape, _ in arrays_in(table):
        parts[name], shape[0] = b"", 0
    return True
