"""The site's local clock. A moment is whole seconds since 1970: UTC, or a plain clock as it is."""

import datetime as dt
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from spancast.arrays import DAY, MINUTE, IntArray
from spancast.readings.cells.zones import index_of, zone_of
from spancast.wording import time_text

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_STAMP_TYPE = pd.to_datetime(["2000-01-01 00:00"]).to_numpy().dtype  # ns in pandas 2, and µs in 3
_ERA = 2**25  # about a year: offsets are tabled for the eras in use


@lru_cache(maxsize=256)
def _offset_changes(zone: str, first_era: int, last_era: int) -> tuple[IntArray, IntArray]:
    """The moments at which the zone's offset from UTC changes, and the offsets between them.

    An era is about a year (`_ERA`), counted from 1970. Changes are found by the day, and then by
    the quarter hour.
    """

    def offsets_at(moments: IntArray) -> IntArray:
        local = index_of(moments, zone).tz_localize(None)
        return local.to_numpy().astype(np.int64) - moments

    days = np.arange(first_era * _ERA // DAY, (last_era + 1) * _ERA // DAY + 2) * DAY
    changing = days[:-1][np.diff(offsets_at(days)) != 0]
    quarters = np.unique(changing[:, None] + np.arange(0, DAY + 1, 15 * MINUTE))
    moments = np.concatenate([days[:1], quarters])
    offsets = offsets_at(moments)
    changed = np.flatnonzero(np.diff(offsets)) + 1
    return moments[changed], offsets[np.concatenate([[0], changed])]


@dataclass(frozen=True)
class Clock:
    """A site's local time: that of an IANA zone or a fixed offset, or with None a plain clock."""

    zone: str | None

    @property
    def tzinfo(self) -> dt.tzinfo | None:
        return None if self.zone is None else zone_of(self.zone)

    def offset(self, moments: int | IntArray) -> IntArray:
        """Seconds by which the local clock is ahead of UTC."""
        moments = np.asarray(moments)
        if self.zone is None or not moments.size:
            return np.zeros(moments.shape, moments.dtype)
        ends = (moments.min(), moments.max()) if moments.size > 1 else (moments.item(),) * 2
        eras = int(ends[0]) // _ERA, int(ends[1]) // _ERA
        changes, offsets = _offset_changes(self.zone, *eras)
        return offsets[changes.searchsorted(moments, "right")]

    def local(self, moments: int | IntArray) -> IntArray:
        """What the wall clock shows, as seconds since 1970: `// DAY` numbers the local days."""
        return np.asarray(moments) if self.zone is None else moments + self.offset(moments)

    def moment(self, local: int | IntArray) -> IntArray:
        """When the wall clock first shows `local`. A skipped time moves on by the clock change."""
        before, after = local - self.offset(local - DAY), local - self.offset(local + DAY)
        return np.where((self.local(before) != local) & (self.local(after) == local), after, before)

    def stamps(self, moments: IntArray) -> pd.DatetimeIndex:
        """Moments as pandas stamps in the site's zone.

        Their resolution and the type of their zone are those that the user's own pandas makes, so
        that a forecast joins the user's tables. Stamps of two resolutions do not always match.
        """
        plain = pd.DatetimeIndex(moments.astype("datetime64[s]").astype(_STAMP_TYPE))
        return plain if self.zone is None else plain.tz_localize("UTC").tz_convert(self.zone)

    def written(self, moment: int, pattern: str = "%a %H:%M") -> str:
        """A moment as the local clock showed it, for a person. `pattern` is that of `strftime`."""
        return time_text(dt.datetime.fromtimestamp(int(moment), self.tzinfo or dt.UTC), pattern)

    def text(self, moment: int, timespec: str = "minutes") -> str:
        """A moment in ISO 8601, with its offset unless the clock is plain."""
        stamp = _EPOCH + dt.timedelta(seconds=int(moment))
        if self.zone is None:
            return stamp.replace(tzinfo=None).isoformat(timespec=timespec)
        return stamp.astimezone(self.tzinfo).isoformat(timespec=timespec)


def moments_of(stamps: "pd.Index | pd.Series") -> IntArray:
    """Stamps as seconds since 1970: UTC if they have a zone, and otherwise as they stand."""
    return stamps.to_numpy("datetime64[s]").view(np.int64)


def moment_in(text: str) -> int:
    """The moment that `Clock.text` wrote."""
    stamp = dt.datetime.fromisoformat(text)
    return int(stamp.replace(tzinfo=stamp.tzinfo or dt.UTC).timestamp())
