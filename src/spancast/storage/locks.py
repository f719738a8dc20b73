"""One writer at a time for a file, among threads, processes and machines that share its disk."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from spancast.errors import InputError

_PATIENCE = 600
"""Seconds to wait for a lock: longer than any fit, and shorter than a scheduler's hour."""
_POLL_SECONDS = 0.01
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
"""The errors by which a file system says that it has no locks."""
_held: ContextVar[frozenset[tuple[int, str]]] = ContextVar("held", default=frozenset())
"""The process and file of each lock held. A thread given a copy of the context shares them."""


class BusyError(InputError):
    """Another program holds the lock."""


@contextmanager
def locked(path: str | Path, patience: float = _PATIENCE) -> Iterator[None]:
    """Hold the path's lock. The holder may take it again, and the system frees it after a kill."""
    process, held = os.getpid(), _held.get()
    target = str(path) if (process, str(path)) in held else os.path.realpath(path)
    if (holding := (process, target)) in held:
        yield
        return
    folder, name = os.path.split(target)
    # A soft lock outlives a killed holder, and shuts out nobody who has a real one.
    lock = FileLock(f"{folder}{os.sep}.{name}.lock", fallback_to_soft=False)
    try:
        lock.acquire(patience, _POLL_SECONDS)
    except Timeout:
        raise BusyError(
            f"{path}: another program has been writing this for {patience:g} seconds. "
            "Nothing was changed. Try again when it has finished."
        ) from None
    except OSError as fault:
        if fault.errno not in _NO_LOCKS:
            raise
        raise InputError(
            f"{path}: this file system has no locks, so two writers could lose each other's "
            "readings. Keep models on a local disk, or on one with flock, such as NFSv4."
        ) from None
    _held.set(held | {holding})
    try:
        yield
    finally:
        _held.set(_held.get() - {holding})
        lock.release()
