"""Replace a file so that a kill or a full disk leaves the old one whole, and keep copies of it."""

import filecmp
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

commits = 0
"""How many writes this process has made lasting. A command that fails says whether it made any."""


def count_commit() -> None:
    """Note that a write has become lasting."""
    global commits
    commits += 1


@contextmanager
def replacing(
    path: str | Path, like: Path | None = None, *, sync: bool = True
) -> Iterator[BinaryIO]:
    """A new file, which takes the path's place only if the block ends well.

    It has the permissions of the file that it replaces, or of `like`. Without `sync` it survives a
    kill but perhaps not a power cut, which is enough for what the next update writes again.
    """
    old = _status_of(path)
    if old and not stat.S_ISREG(old.st_mode):  # a device or a pipe cannot be replaced
        with Path(path).open("wb") as device:
            yield device
        return
    target = Path(path).resolve() if Path(path).is_symlink() else Path(path)
    if not old:
        target.parent.mkdir(parents=True, exist_ok=True)
    remove_drafts(target)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with _unnamed_until_done(draft) as file:
            if model := like.stat() if like else old:
                _set_mode(file, draft, stat.S_IMODE(model.st_mode))
            yield file
            file.flush()
            if sync:
                os.fsync(file.fileno())
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    count_commit()
    if sync and os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove_drafts(path: Path) -> None:
    """Remove what killed writers left of a file, where the system has no unnamed files."""
    start = f".{path.name}."
    for name in os.listdir(path.parent):  # noqa: PTH208
        if name.startswith(start) and re.fullmatch(r"[0-9a-f]{8}\.partial", name[len(start) :]):
            with suppress(OSError):
                path.with_name(name).unlink()


@contextmanager
def _unnamed_until_done(draft: Path) -> Iterator[BinaryIO]:
    """Open a new file for writing, which gets the name `draft` only once the block ends well.

    So a killed writer leaves nothing behind. That needs Linux's O_TMPFILE; elsewhere the file has
    its name from the start.
    """
    try:
        descriptors = os.open("/proc/self/fd", os.O_RDONLY)
    except OSError:
        descriptors = None
    unnamed = None
    with suppress(AttributeError, OSError):
        if descriptors is not None:
            unnamed = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    try:
        with draft.open("xb") if unnamed is None else os.fdopen(unnamed, "wb") as file:
            yield file
            if unnamed is not None:
                os.link(str(unnamed), draft, src_dir_fd=descriptors)
    finally:
        if descriptors is not None:
            os.close(descriptors)


def _set_mode(file: BinaryIO, draft: Path, mode: int) -> None:
    os.chmod(file.fileno() if os.chmod in os.supports_fd else draft, mode)  # noqa: PTH101


def _status_of(path: str | Path) -> os.stat_result | None:
    """A file's status, or None if there is no such file."""
    try:
        return os.stat(path)  # noqa: PTH116
    except FileNotFoundError:
        return None


KEPT_COPIES = 3
"""Enough to undo a few wrong fits in a row, without filling the disk under a nightly one."""


def keep_copy(path: Path, stem: str) -> Path:
    """Copy the file to STEM-N.bak beside it, with the next number, and return that copy.

    Only the last `KEPT_COPIES` stay. A file that one of them already holds is not copied again.
    """
    pattern = re.compile(rf"{re.escape(stem)}-(\d+)\.bak")
    numbered = {
        int(found[1]): one
        for one in path.parent.iterdir()
        if (found := pattern.fullmatch(one.name))
    }
    copies = [numbered[number] for number in sorted(numbered)]
    if same := next((one for one in copies if filecmp.cmp(path, one, shallow=False)), None):
        return same
    copies.append(path.with_name(f"{stem}-{max(numbered, default=0) + 1}.bak"))
    copy_file(path, copies[-1])
    for old in copies[:-KEPT_COPIES]:
        old.unlink()
    return copies[-1]


def copy_file(path: Path, copy: Path) -> None:
    """Copy a model. The copy holds the same readings, so it has the same permissions throughout."""
    with path.open("rb") as old, replacing(copy, like=path) as new:
        shutil.copyfileobj(old, new)
