"""Copies of a model that is about to be replaced."""

import filecmp
import re
import shutil
from pathlib import Path

from spancast.storage.atomic import replacing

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
    """Copy a model, with the original's permissions from the first byte on, since it holds the same
    readings."""
    with path.open("rb") as old, replacing(copy, like=path) as new:
        shutil.copyfileobj(old, new)
