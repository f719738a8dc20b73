"""Time zones, by the names and abbreviations that files use, and moments given as options."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from spancast.arrays import HOUR, IntArray
from spancast.errors import InputError

_EAST, _CENTRAL = "America/New_York", "America/Chicago"
_MOUNTAIN, _PACIFIC = "America/Denver", "America/Los_Angeles"
ABBREVIATIONS: dict[str, tuple[float | None, str | None]] = {
    **dict.fromkeys(["Z", "UTC", "GMT"], (0, None)),
    **{"BST": (1, "Europe/London"), "WET": (0, "Europe/Lisbon"), "WEST": (1, "Europe/Lisbon")},
    **dict.fromkeys(["CET", "MEZ"], (1, "Europe/Brussels")),
    **dict.fromkeys(["CEST", "MESZ"], (2, "Europe/Brussels")),
    **{"EET": (2, "Europe/Helsinki"), "EEST": (3, "Europe/Helsinki"), "MSK": (3, None)},
    **{"EST": (-5, _EAST), "EDT": (-4, _EAST), "EPT": (None, _EAST), "ET": (None, _EAST)},
    **{"CST": (-6, _CENTRAL), "CDT": (-5, _CENTRAL), "CPT": (None, _CENTRAL)},
    **{"MST": (-7, _MOUNTAIN), "MDT": (-6, _MOUNTAIN), "MPT": (None, _MOUNTAIN)},
    **{"PST": (-8, _PACIFIC), "PDT": (-7, _PACIFIC), "PPT": (None, _PACIFIC)},
    **{"AEST": (10, "Australia/Sydney"), "AEDT": (11, "Australia/Sydney"), "AWST": (8, None)},
    **{"ACST": (9.5, "Australia/Adelaide"), "ACDT": (10.5, "Australia/Adelaide")},
    **{"NZST": (12, "Pacific/Auckland"), "NZDT": (13, "Pacific/Auckland")},
    **{"JST": (9, None), "KST": (9, None), "SAST": (2, None), "HST": (-10, None)},
    "IST": (None, None),  # India, Ireland or Israel: only --tz can tell
}
"""Hours ahead of UTC, and the region whose clocks go by that name for part of the year."""

_REGIONS = (
    *("Europe/Brussels", "Europe/London", "Europe/Helsinki", _EAST, _CENTRAL, _MOUNTAIN, _PACIFIC),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "America/Halifax"),
    *("America/St_Johns", "America/Anchorage", "America/Santiago", "America/Sao_Paulo"),
    *("America/Mexico_City", "Atlantic/Azores", "Asia/Jerusalem", "Africa/Cairo", "Asia/Tehran"),
    *("Africa/Casablanca", "Europe/Istanbul", "Europe/Moscow", "America/Asuncion", "Asia/Beirut"),
)
"""One zone for each common pattern of clock changes, tried in turn on a file's offsets."""


@lru_cache(maxsize=256)
def zone_of(name: str) -> tzinfo:
    """The zone called "Europe/Madrid", "UTC" or "UTC+10:00"."""
    if name == "UTC":
        return UTC
    if found := re.fullmatch(r"UTC([+-])(\d\d):(\d\d)", name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
        return timezone(offset if found[1] == "+" else -offset)
    return ZoneInfo(name)


def offset_name(seconds: float) -> str:
    """The name of a fixed zone, such as "UTC+10:00", from its seconds ahead of UTC."""
    hours, minutes = divmod(abs(int(seconds)) // 60, 60)
    return f"UTC{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}" if seconds else "UTC"


def zone_name(zone: tzinfo) -> str:
    """The name that `zone_of` turns back into this zone."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo, pytz
        return str(name)
    if (offset := zone.utcoffset(None)) is not None:
        return offset_name(offset.total_seconds())
    if found := re.search(r"(?:zoneinfo/|\(')([A-Z][\w+/-]*)'\)", repr(zone)):  # dateutil
        return found[1]
    raise InputError(f"The time zone {zone!r} has no name. Convert the stamps with tz_convert.")


def index_of(seconds: IntArray, zone: str | None) -> pd.DatetimeIndex:
    """Seconds from 1970 as stamps in a zone, or as naive stamps if `zone` is None."""
    dtype = pd.DatetimeTZDtype("s", zone_of(zone)) if zone else np.dtype("M8[s]")
    return pd.DatetimeIndex(seconds, dtype=dtype, name="time", copy=False)


def ticks_of(index: pd.Index) -> IntArray:
    """Stamps as whole numbers of their own unit from 1970, in UTC if they have a zone."""
    return np.asarray(index.asi8)  # type: ignore[attr-defined]


def to_utc(wall: IntArray, zone: str, first: bool | None, shifts: bool = False) -> IntArray:
    """Times on a zone's clock as seconds from 1970 in UTC.

    `first` says whether a time that autumn repeats is that of summer time, and None leaves it NaT.
    One that spring skips is NaT too, unless it `shifts` to the end of the skipped hour.
    """
    ambiguous: Any = "NaT" if first is None else np.full(len(wall), first)
    local = index_of(wall, None).tz_localize(
        zone_of(zone), ambiguous, "shift_forward" if shifts else "NaT"
    )
    return ticks_of(local).copy()


def zones_called(name: str, site_zone: str | None) -> list[str]:
    """What a file may mean by a zone's name, likeliest first; nothing if it names no zone.

    "CET" is often written for a clock that follows summer time, and "EST" for one that does not.
    """
    first = name.upper().split("/")[0]
    if found := re.fullmatch(r"(?:UTC|GMT) ?([+-]) ?(0?\d|1[0-4])(?::?([0-5]\d))?", first):
        return [offset_name(int(found[1] + "1") * (int(found[2]) * 60 + int(found[3] or 0)) * 60)]
    if first not in ABBREVIATIONS:
        try:
            return [ZoneInfo(name).key] if "/" in name else []
        except (KeyError, ValueError, OSError):
            return []
    hours, region = ABBREVIATIONS[first]
    if "/" in name:
        summer = ABBREVIATIONS.get(name.upper().split("/")[1], (None, None))[1]
        return [found_region] if (found_region := region or summer) else []
    fixed = None if hours is None else offset_name(hours * HOUR)
    if hours != 0 and (offset := _offset_in(site_zone, first)) is not None:
        return [str(site_zone), offset_name(offset)]
    choices = [region, fixed] if first in ("CET", "MEZ", "EET", "WET") else [fixed, region]
    return [choice for choice in choices if choice]


def offset_called(name: str, site_zone: str | None) -> int | None:
    """The offset that a name such as "EDT" gives to the one stamp beside it."""
    if (offset := _offset_in(site_zone, name.upper())) is not None:
        return offset
    hours = ABBREVIATIONS.get(name.upper(), (None, None))[0]
    return None if hours is None else int(hours * HOUR)


def _offset_in(zone: str | None, abbreviation: str) -> int | None:
    """The offset in seconds that an abbreviation has in a zone; None if the zone does not use it.

    January and July are tried, to cover both standard and summer time.
    """
    for month in (1, 7) if zone else ():
        moment = datetime(2020, month, 1, tzinfo=zone_of(str(zone)))
        if moment.tzname() == abbreviation and (offset := moment.utcoffset()) is not None:
            return int(offset.total_seconds())
    return None


def zone_with(instants: IntArray, offsets: IntArray) -> str:
    """The name of a time zone that had these offsets from UTC at these instants, both in seconds.

    One constant offset gives a fixed zone. Otherwise common regions are tried on about 500 evenly
    spread rows and on the row after each change. It is "UTC" if none of them fits.
    """
    changes = np.flatnonzero(offsets[1:] != offsets[:-1])
    if not len(changes):
        return offset_name(offsets[0])
    spread = np.linspace(0, len(instants) - 1, 500).astype(int)
    # One side of each change may name a period's end, which is written at the old offset.
    probes = np.setdiff1d(np.concatenate([spread, changes[:500] + 1]), changes)
    probes = np.union1d(probes, [0, len(instants) - 1])
    for region in _REGIONS:
        local = index_of(instants[probes], region).tz_localize(None).to_numpy().view(np.int64)
        if np.array_equal(local - instants[probes], offsets[probes]):
            return region
    return "UTC"


def parse_moment(moment: object, zone: str | tzinfo | None, option_name: str) -> pd.Timestamp:
    """A moment that the user gave for the option `option_name`, in the site's `zone`.

    If the site's stamps have no zone, an offset is refused, except "Z": such stamps are often UTC.
    A local time that daylight saving skips moves forward, and one that it repeats is refused.
    """
    place = f"{option_name} {str(moment)[:60]}"
    zone = zone_of(zone) if isinstance(zone, str) else zone
    stamp = _timestamp(moment)
    if stamp is None or not 1900 <= stamp.year <= 2200:
        raise InputError(f"{place}: give a date or a time, year first, such as 2024-03-31T10:00.")
    if stamp.tz is not None:
        if zone is None and stamp.utcoffset():
            raise InputError(f"{place}: the readings have no zone. Drop the offset, or pass --tz.")
        return stamp.tz_convert(zone)
    if zone is None:
        return stamp
    early, late = (stamp.tz_localize(zone, first, "shift_forward") for first in (True, False))
    if early != late:
        raise InputError(
            f"{place}: the clocks showed that time twice. "
            f"Give its offset, as in {min(early, late).isoformat()}."
        )
    return early


def _timestamp(moment: object) -> pd.Timestamp | None:
    """A date, or text that can be read in only one way, as a Timestamp; otherwise None."""
    if isinstance(moment, str):
        # Only what reads one way: pandas would take 03/04/2024 for March without a word.
        if not re.match(r"\s*\d{4}(?:[-/]\d|\d{4}|$)|.*[A-Za-z]{3}.*\b\d{4}\b", moment):
            return None
    elif not isinstance(moment, date | np.datetime64):
        return None
    try:
        stamp = pd.Timestamp(moment)
    except (ValueError, OverflowError):
        return None
    return None if pd.isna(stamp) else stamp
