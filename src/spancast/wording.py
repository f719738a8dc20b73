"""Numbers, times and lists as a reader wants them. What is unknown is a dash."""

import math
from datetime import datetime
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, IntArray

UNKNOWN = "\N{EN DASH}"
FULL_DATE = "%a %d %b %Y, %H:%M"
_SIGNIFICANT = 0.05


def number(value: float | None, unit: str | None = None) -> str:
    """A number with three significant digits, or more before the point, and never an exponent."""
    if value is None or not math.isfinite(value):
        return UNKNOWN
    decimals = min(max(2 - math.floor(math.log10(abs(value))), 0), 9) if value else 0
    return f"{value:z,.{decimals}f}" + (f" {unit}" if unit else "")


def exact(value: float, unit: str | None) -> str:
    """A number that the user gave, with all its digits."""
    return f"{value:,.12g}" + (f" {unit}" if unit else "")


def with_unit(label: str, unit: str | None) -> str:
    """A column's or an axis's name, such as "Load (MW)". A user's own may have it already."""
    return f"{label} ({unit})" if unit and not label.endswith(f"({unit})") else label


def band_name(coverage: float) -> str:
    """Such as "90% band"."""
    return f"{coverage * 100:g}% band"


def signed(amount: float, positive: str, negative: str, unit: str | None) -> str:
    """An amount with a word for its sign, such as "12.5 MW high"."""
    return f"{number(abs(amount), unit)} {positive if amount > 0 else negative}"


def saved(skill: float, less: str = "below", more: str = "above") -> str:
    """A loss beside a rival's, from the share of it that was saved, such as "12.5% below"."""
    return f"{percent(abs(skill))} {less if skill >= 0 else more}"


def percent(share: float | None, decimals: int = 1) -> str:
    return UNKNOWN if share is None or not math.isfinite(share) else f"{share:z.{decimals}%}"


def chance(share: float) -> str:
    """A chance in whole percents, which never rounds to a certainty."""
    if share <= 0.005:
        return "under 1%"
    return "over 99%" if share >= 0.995 else percent(share, 0)


def p_value(test: dict[str, Any] | None) -> str:
    """A test's p-value, such as "p = 0.020"."""
    if test is None:
        return UNKNOWN
    p = test["p_value"]
    return "p < 0.001" if p < 0.001 else f"p = {p:.{3 if p < 0.1 else 2}f}"


def is_significant(test: dict[str, Any] | None) -> bool:
    """Whether a test was possible, and found more than chance."""
    return test is not None and bool(test["p_value"] < _SIGNIFICANT)


def listed(items: list[str], most: int | None = None) -> str:
    """Join as in "a, b and c". Two or more items after the first `most` are only counted."""
    if most and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    """Such as "1 day" or "1,200 days"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def length_of_time(seconds: int) -> str:
    """A length of time in its largest fitting unit, such as "15 min", "1.5 h" or "3 days"."""
    sizes = ((2 * DAY, DAY, "days"), (HOUR, HOUR, "h"), (MINUTE, MINUTE, "min"), (0, 1, "s"))
    size, unit = next((size, unit) for least, size, unit in sizes if seconds >= least)
    return f"{round(seconds / size, 1):,g} {unit}"


def time_text(stamp: datetime, pattern: str) -> str:
    """Format a local time. In the hour that the clocks repeat, the zone's name is added."""
    is_repeated = stamp.replace(fold=0).utcoffset() != stamp.replace(fold=1).utcoffset()
    return format(stamp, f"{pattern} %Z" if is_repeated and "%H" in pattern else pattern)


def lead_range(leads: IntArray) -> str:
    """Leads in seconds as a range, such as "15 to 38 h", without the 3% at each end."""
    rare = len(leads) * 3 // 100
    shortest, longest = np.sort(leads)[[rare, -1 - rare]].tolist()
    size, unit = (HOUR, "h") if longest >= HOUR else (MINUTE, "min")
    ends = dict.fromkeys(f"{round(lead / size, 2):g}" for lead in (shortest, longest))
    return f"{' to '.join(ends)} {unit}"
