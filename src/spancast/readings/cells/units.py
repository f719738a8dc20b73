"""Units of power, energy and speed, as the headers of files write them."""

import re
from functools import lru_cache
from unicodedata import normalize

from spancast.weather.names import METRES_A_SECOND

_ELECTRIC = re.compile(r"([kmg]|万k)?w(h)?(/h)?", re.IGNORECASE)
_IN_NAME = re.compile(
    r"(?:(?<![A-Za-z/])|(?<=[a-z])(?=[KMG][Ww]|Wh)|(?<=[A-Za-z]{4})(?=kw|KW|mw|MW))"
    r"((?i:(?:[kmg]|万k)w(?:h/h|h)?|wh)|(?<=[(\[])W(?=[)\]]))(?![A-Za-z]|/(?!\s*\d))"
)
"""A unit of power or energy within a name: on its own, or at the end of a word in camel case."""
_BRACKETS = re.compile(r"\s*[(\[\uff08]([^()\[\]\uff08]*)[)\]\uff09]")
_OTHER = re.compile(
    r"-*|%|°.?|deg\w*( ?[cf])?|[cfk]|[hk]?pa|m?bar|[cmk]?m|s|rpm|hz|p\.?u\.?"
    r"|k?[va]|[km]?v(a|ar|arh)"
    r"|k?w/m[2²]|(eur|usd|gbp|[€$£])(/\w+)?|[ymdhs/.: t-]{5,}|utc|gmt|ts|rn|avg|smp|units?",
    re.IGNORECASE,
)
"""What else may stand in a row of units."""
_PREFIXES = {"": "", "k": "k", "m": "M", "g": "G", "万k": "万k"}
_PREFIX_IN = {"": "", "к": "k", "М": "M", "Г": "G", "千": "k", "兆": "M", "吉": "G"}  # noqa: RUF001
_FOREIGN = re.compile("([кМГ千兆吉])?(?:Вт|(?<=[千兆吉])瓦)([·⋅*. -]?(?:ч|год)\\b|[时時])?")
WATTS = {"W": 1.0, "kW": 1e3, "MW": 1e6, "GW": 1e9}
OF_CURRENT = ("A", "kA", "VA", "kVA", "MVA")
"""Units in which a feeder's load is also read. They do not convert to watts."""
SHARES = {"%": 0.01, "pu": 1, "p.u.": 1, "p.u": 1}
"""The units of a share of full power, each with its value as a fraction."""


def in_latin(text: str) -> str:
    """The text with units in other scripts, such as МВт or 兆瓦, respelt in Latin, as MW."""
    if text.isascii():
        return text
    text = re.sub("[\uff01-\uff5e\u3380-\u33df]", lambda wide: normalize("NFKC", wide[0]), text)
    return _FOREIGN.sub(
        lambda found: _PREFIX_IN[found[1] or ""] + ("Wh" if found[2] else "W"), text
    )


def canonical(unit: str) -> str:
    """A unit's one spelling: "MWh" for "mwh", and "MW" for "MWh/h". Others stay as written."""
    found = _ELECTRIC.fullmatch(in_latin(unit).strip(" ()[]."))
    if not found:
        return unit.strip()
    return _PREFIXES[(found[1] or "").lower()] + ("Wh" if found[2] and not found[3] else "W")


def is_electric(unit: str) -> bool:
    """Whether this is a unit of power or of energy, from W to GWh."""
    return bool(_ELECTRIC.fullmatch(unit))


def is_energy(unit: str | None) -> bool:
    return unit is not None and is_electric(unit) and unit.endswith("Wh")


def is_unit(text: str) -> bool:
    """Whether a cell could stand in a row of units."""
    inner = in_latin(text).strip(" ()[]")
    return is_electric(inner) or inner.lower() in METRES_A_SECOND or bool(_OTHER.fullmatch(inner))


@lru_cache(maxsize=4096)
def electric_unit(name: str) -> str | None:
    """The unit of power or energy in a name such as "Load [MW]" or "PJME_MW"."""
    found = _IN_NAME.findall(re.sub(r"\b([kKMG]) (?=Wh?\b)", r"\1", in_latin(name)))
    return canonical(found[-1]) if found else None


def bracketed(name: str) -> tuple[str, str | None]:
    """A name such as "wind_speed_10m (km/h)" apart from its unit, if it ends in one."""
    found = _BRACKETS.search(name)
    if found and found.start() and found.end() == len(name):
        unit = found[1].strip()
        symbol = len(unit) <= 3 and not unit.isascii()
        if is_unit(unit) or symbol or "/" in unit or unit in ("wmo code", "inch", "ft"):
            return name[: found.start()], unit or None
    return name, None


def without_unit(name: str) -> str:
    return _IN_NAME.sub("", bracketed(name)[0])


def as_power(unit: str | None) -> tuple[str | None, int]:
    """The unit of power that goes with a file's unit, and a factor to it: ("kW", 1) for kWh.

    The factor is 1 except for the Chinese 万kW, which is 10 MW. It does not turn energy into power.
    """
    if unit is None or not is_electric(unit):
        return unit, 1
    return ("MW", 10) if unit.startswith("万") else (unit.removesuffix("h"), 1)


def power_factor(unit: str | None, power_unit: str | None, step: int) -> float:
    """From power, or energy over `step` seconds, to a unit of power. 1 if either is not known."""
    own, tens = as_power(unit)
    if own not in WATTS or power_unit not in WATTS:
        return 1
    return tens * WATTS[own] / WATTS[power_unit] * (3600 / step if is_energy(unit) else 1)
