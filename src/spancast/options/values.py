"""The converters of options: each turns typed text or a Python value into one spelling of it.

A bad value raises ValueError, with the way out as its message.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import time, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

NEXT_DAY, THROUGH_TOMORROW = "next-day", "through-tomorrow"
MOST_HOURS = {NEXT_DAY: 25, THROUGH_TOMORROW: 49}
"""The horizons that end with the next local day, and their length when the clocks go back."""
PERIODS = ("5min", "10min", "15min", "30min", "1h")
MAX_HORIZON_DAYS = 35
MAX_QUANTILES = 199
MAX_WEATHER_MODELS = 8
_UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 604800}
_DEGREES = re.compile(r"([+-]?\d*\.?\d+(?:E-\d+)?)\s*°?\s*([NSEW]?)")
_DURATION = re.compile(
    r"(\d+(?:\.\d+)?)\s*(m(?:ins?|inutes?)?|h(?:rs?|ours?)?|d(?:ays?)?|w(?:eeks?)?)"
)


@lru_cache(maxsize=256)
def seconds(duration: str) -> int:
    """The length of a duration such as "15min", "6h" or "2d"."""
    found = _DURATION.fullmatch(duration.strip().lower())
    if not found:
        raise ValueError("give a number and a unit, such as 30min, 6h or 2d")
    return round(float(found[1]) * _UNIT_SECONDS[found[2][0]])


def as_duration(value: Any) -> str:
    """A timedelta, or text such as "2d", in whole hours or else minutes: "48h" or "90min"."""
    length = value.total_seconds() if isinstance(value, timedelta) else seconds(str(value))
    if not 0 <= length <= MAX_HORIZON_DAYS * 86400 or length % 60:
        raise ValueError(f"give whole minutes, up to {MAX_HORIZON_DAYS} days")
    return f"{length / 60:.0f}min" if length % 3600 else f"{length / 3600:.0f}h"


def as_horizon(value: Any) -> str:
    """A horizon as "next-day", "through-tomorrow", or a length such as "6h"."""
    name = re.sub("[_ ]", "-", str(value).strip().lower())
    return name if name in MOST_HOURS else as_duration(value)


def one_of(*choices: str) -> Callable[[Any], str]:
    """The converter for an option that takes one of these words, in any case."""

    def choose(value: Any) -> str:
        if (choice := str(value).strip().lower()) not in choices:
            raise ValueError(f"choose one of {', '.join(choices)}")
        return choice

    return choose


def as_period(value: Any) -> str:
    return one_of(*PERIODS)(as_duration(value))


def items_of(value: Any) -> list[Any]:
    """The items of a list, or of text with commas between them. Anything else is one item."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def as_names(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(item) for item in items_of(value)))


def as_weather_models(value: Any) -> tuple[str, ...]:
    """Names of Open-Meteo's weather models. The service itself says which of them exist."""
    models = tuple(dict.fromkeys(name.lower() for name in as_names(value)))
    if len(models) > MAX_WEATHER_MODELS or not all(re.fullmatch(r"\w+", one) for one in models):
        raise ValueError(f"name up to {MAX_WEATHER_MODELS}, such as ecmwf_ifs025,icon_eu")
    if any(re.search("seamless|best_match|_mix", model) for model in models):
        raise ValueError(
            "a mix of models is not the same in past runs as in live ones. Name single models, "
            "such as icon_global,icon_eu"
        )
    return models


def as_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError("give a number") from None


def as_finite(value: Any) -> float:
    if not math.isfinite(number := as_number(value)):
        raise ValueError("give a number")
    return number


def as_texts(value: Any) -> tuple[str, ...]:
    """One text or several. A comma separates nothing, since a path may hold one."""
    texts = value if isinstance(value, list | tuple) else [value]
    return tuple(dict.fromkeys(map(str, texts)))


def as_share(value: Any) -> float:
    if not 0 < (share := as_number(value)) < 1:
        raise ValueError("give a share between 0 and 1, such as 0.9")
    return share


def as_levels(value: Any) -> tuple[float, ...]:
    """Levels of quantiles between 0 and 1, sorted and distinct."""
    levels = tuple(sorted({float(f"{as_share(item):g}") for item in items_of(value)}))
    if len(levels) > MAX_QUANTILES:
        raise ValueError(f"the limit is {MAX_QUANTILES} quantiles")
    return levels


def as_positive(value: Any) -> float:
    if not 0 < (number := as_number(value)) < math.inf:
        raise ValueError("give a number above zero")
    return number


def as_limit(value: Any) -> float | str:
    """An export limit: a positive number, or the name of a column."""
    if re.fullmatch(r"[\d.]+\s*%", str(value).strip()):
        raise ValueError("give the limit in the readings' unit, not as a share")
    try:
        float(value)
    except (TypeError, ValueError):
        return as_column(value)
    return as_positive(value)


def as_column(value: Any) -> str:
    if not isinstance(value, str | int):
        raise ValueError("name a column, and put its values beside the readings")
    return str(value)


def as_spans(value: Any) -> tuple[str, ...]:
    """Spans of time as FROM/TO. A day alone is that day, and FROM/ has no end."""
    spans = tuple(str(span).strip() for item in items_of(value) for span in items_of(item))
    day = r"\d{4}-\d\d-\d\d[^/]*"
    if not all(re.fullmatch(rf"{day}(/\s*({day})?)?", span) for span in spans):
        raise ValueError("give FROM/TO, such as 2024-03-01T06:00/2024-03-04")
    return spans


def whole_from(least: int, most: int) -> Callable[[Any], int]:
    """The converter for a whole number in this range, both ends included."""

    def convert(value: Any) -> int:
        if not str(value).isdecimal() or not least <= int(value) <= most:
            raise ValueError(f"give a whole number from {least} to {most}")
        return int(value)

    return convert


def as_clock_time(value: Any) -> str:
    """A time of day as "HH:MM"."""
    text = value.strftime("%H:%M") if isinstance(value, time) else str(value).strip()
    found = re.fullmatch(r"([01]?\d|2[0-3])(?::([0-5]\d)(?::00)?)?", text)
    if not found:
        raise ValueError("give a time of day, such as 10:00")
    return f"{int(found[1]):02}:{found[2] or '00'}"


def as_zone(value: Any) -> str:
    """A zone's IANA name in its proper case, or a fixed offset as "UTC+10:00"."""
    name = str(value).strip()
    if found := re.fullmatch(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", name.upper()):
        return f"UTC{found[1]}{int(found[2]):02}:{found[3] or '00'}"
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in zones:
        raise ValueError("give a zone such as Europe/Madrid, UTC or UTC+10")
    return zones[name.lower()]


def as_conditions(value: Any) -> tuple[str, ...]:
    """The conditions of --where as KEY=VALUE texts, from such texts or from a mapping."""
    if isinstance(value, Mapping):
        value = [
            f"{key}={one}"
            for key, wanted in value.items()
            for one in (wanted if isinstance(wanted, list | tuple) else [wanted])
        ]
    conditions = (value,) if isinstance(value, str) else tuple(map(str, value))
    if not all("=" in condition for condition in conditions):
        raise ValueError("give KEY=VALUE")
    return conditions


def ramp_parts(ramp: str) -> tuple[float, bool, int]:
    """The size of a ramp such as "30%/2h" or "150/1h", whether it is a share, and its seconds."""
    found = re.fullmatch(r"(\d*\.?\d+)\s*(%?)\s*/(.+)", ramp)
    if not found:
        raise ValueError("give a share or an amount with no unit, then a time: 30%/2h or 150/1h")
    size, window = as_positive(found[1]) / (100 if found[2] else 1), seconds(found[3])
    if found[2] and size > 1:
        raise ValueError("give a share of at most 100%")
    if not 0 < window <= 86400:
        raise ValueError("give a time of one period to 24h")
    return size, bool(found[2]), window


def as_ramp(value: Any) -> str:
    ramp_parts(text := str(value).strip())
    return text


def as_costs(value: Any) -> tuple[str, ...]:
    """The costs of being short and long, each a number or a column's name, as text."""
    pair = tuple(str(item) for item in items_of(value))
    if len(pair) not in (0, 2):
        raise ValueError("give two costs, as SHORT,LONG")
    numbers = [float(cost) for cost in pair if re.fullmatch(r"[+-]?\d*\.?\d+", cost)]
    if min(numbers, default=0) < 0 or numbers == [0, 0]:
        raise ValueError("give what each unit short and long loses you: not negative, nor both 0")
    return pair


def as_location(value: Any) -> tuple[float, float]:
    """Latitude and longitude, in degrees north and east."""
    parts = [_DEGREES.fullmatch(str(item).strip().upper()) for item in items_of(value)]
    found = [part for part in parts if part]
    sides = "".join(part[2] or "." for part in found)
    if len(parts) != 2 or not re.fullmatch("[NS.][EW.]", sides):
        raise ValueError("give latitude and longitude in decimal degrees, such as 40.4,-3.7")
    north, east = (-abs(float(one[1])) if one[2] in ("S", "W") else float(one[1]) for one in found)
    if abs(north) > 90 or abs(east) > 180:
        raise ValueError("give latitude (-90 to 90) first, then longitude (-180 to 180)")
    return north, east
