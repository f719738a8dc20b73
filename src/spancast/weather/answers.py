"""Open-Meteo's answers and rate limits, and the cache in which one user's programs share them."""

import gzip
import hashlib
import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock

from spancast.arrays import DAY, HOUR, MINUTE, FloatArray
from spancast.errors import InputError

_KEPT = 7 * DAY
"""How long an answer stays in the folder, in seconds."""
_QUOTA_PATIENCE = 10
"""Seconds to wait for the count of requests, which others hold for a millisecond at a time."""


class Unavailable(InputError):
    """Open-Meteo gave no weather. The message says why, and never holds the key."""


class Refused(Unavailable):
    """The service is up, and has no answer to this request."""


class Denied(Refused):
    """The key's plan does not cover this kind of request, so no other try can help."""


class ModelFailed(Unavailable):
    """The service answered 500, as it does when the data of one weather model is broken."""


@dataclass(frozen=True)
class Answer:
    """The hourly columns of one answer, with `time`, and when it arrived, in seconds from 1970."""

    hourly: dict[str, FloatArray]
    arrived: int

    @classmethod
    def parse(cls, body: bytes, arrived: int) -> Self:
        """Parse a JSON body.

        A ValueError says that it is not whole, as when the service broke off.
        """
        try:
            lists = json.loads(body)["hourly"]
            hourly = {name: np.array(values, float) for name, values in lists.items()}
            times = hourly["time"]
        except (LookupError, TypeError, AttributeError) as fault:
            raise ValueError("no hourly values") from fault
        if times.ndim != 1 or not len(times) or not np.isfinite(times).all():
            raise ValueError("no times")
        if any(values.shape != times.shape for values in hourly.values()):
            raise ValueError("columns of several lengths")
        return cls(hourly, arrived)

    def column(self, name: str) -> FloatArray:
        """One column, with NaN where the service wrote null or left a weather model out."""
        return self.hourly.get(name, np.full(len(self.hourly["time"]), np.nan))


def now() -> int:
    return int(time.time())


def digest(text: str) -> str:
    """A short hash, so that a file's name gives away no address or location."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def recall(path: Path) -> Answer | None:
    """The answer kept at this path, if it is sound. The file's time says when it arrived."""
    try:
        return Answer.parse(gzip.decompress(path.read_bytes()), int(path.stat().st_mtime))
    except (OSError, EOFError, ValueError, zlib.error):
        return None


def keep(path: Path, body: bytes, arrived: int) -> None:
    """Write an answer to the cache, under its lock. A full disk costs only another request."""
    with suppress(OSError):
        path.write_bytes(gzip.compress(body, 1))
        os.utime(path, (arrived, arrived))


def forget_old(folder: Path, moment: int) -> None:
    """Delete the answers that are over a week old. The folder is searched at most once a day."""
    with suppress(OSError):
        marker = folder / "tidied"
        if not marker.exists() or marker.stat().st_mtime < moment - DAY:
            marker.touch()
            os.utime(marker, (moment, moment))
            for path in folder.glob("*.json.gz"):
                if path.stat().st_mtime < moment - _KEPT:
                    path.unlink(missing_ok=True)


FREE_LIMITS = {MINUTE: 600, HOUR: 5_000, DAY: 10_000}
"""The weight allowed in each minute, hour and day of the UTC clock."""


def weight_of(variables: int, days: int) -> float:
    """How many calls a request for one location counts as, against Open-Meteo's limits.

    One call covers 10 variables for 14 days. Each weather model's variables count again.
    """
    return max(1, variables / 10 * max(1, days / 14))


def end_of(window: int, now: int) -> int:
    """When the present minute, hour or day of the UTC clock ends. `window` is its seconds."""
    return (now // window + 1) * window


@dataclass(frozen=True)
class Quota:
    """The requests counted so far and the pauses after failures, in a file that processes share."""

    path: Path

    def spend(self, weight: float, now: int) -> int | None:
        """Count a request. If it would pass a limit, do not, and return that limit's window."""
        with self._state() as state:
            spent = {}
            for window, limit in reversed(FREE_LIMITS.items()):
                end, used = state.get(str(window), (0, 0))
                used = used if end == end_of(window, now) else 0
                if used + weight > limit:
                    return window
                spent[str(window)] = end_of(window, now), used + weight
            state |= spent
        return None

    def pause(self, host: str, until: int, reason: str) -> None:
        """Leave a host alone until this moment, and record why."""
        with self._state() as state:
            state[host] = until, reason

    def paused(self, host: str, now: int) -> str | None:
        """Why the host is left alone at present, or None if it may be asked."""
        until, reason = self._read().get(host, (0, None))
        return str(reason) if now < until <= now + DAY else None

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.path.read_bytes()))
        except (OSError, ValueError):
            return {}

    @contextmanager
    def _state(self) -> Iterator[dict[str, Any]]:
        """The file's content, under its lock. Changes are written back when the block ends."""
        with FileLock(f"{self.path}.lock", _QUOTA_PATIENCE):
            yield (state := self._read())
            with suppress(OSError):
                self.path.write_text(json.dumps(state))
