"""Dates in text or in numbers. Which field is the day is chosen once for a whole column."""

import calendar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, FloatArray, IntArray
from spancast.readings.cells.names import key

YEAR_FIRST, NUMERIC, DOTTED, NAMED = range(4)
"""Styles of date: 2024-03-31, 31/03/2024 or 03/31/2024, 31.03.2024, and 31-Mar-24."""
NO_TIME = np.iinfo(np.int64).min

_MONTHS = (
    "january januar janvier enero gennaio janeiro januari janner",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei maj",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus augusti",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro desember",
)
_FIELDS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
"""Where the year, the month and the day stand."""
_STRAY_SHARE = 0.01
"""An order of fields still fits a column if up to this share of its dates do not exist in it."""
_SERIAL_OF_1970 = 25_569
"""A spreadsheet's number for 1 January 1970. It counts days."""
_LATEST = 7.3e9  # the year 2200


@dataclass(frozen=True)
class Days:
    """The dates of a column, and the order of fields in which they were read."""

    midnights: IntArray
    """Seconds from 1970; NO_TIME where there is no such date."""
    order: str | None = None
    """None where the dates are of a style that leaves no choice."""
    doubt: tuple[int, str] | None = None
    """A row that reads equally well in another order, and the two dates that it could be."""


@lru_cache(maxsize=256)
def month_number(name: str) -> int | None:
    """The month, from 1, that a name or its beginning means in a European language; else None."""
    start = key(name)
    fits = [
        number
        for number, names in enumerate(_MONTHS, 1)
        if any(one.startswith(start) for one in names.split())
    ]
    return fits[0] if len(fits) == 1 else None


def pack(style: int, first: Any, middle: Any, last: Any) -> IntArray:
    """Three fields and their style as one 32-bit number. Only the year has over two digits."""
    if style == YEAR_FIRST:
        first, last = last, first
    packed: IntArray = ((last * 100 + middle) * 100 + first % 100) * 4 + style
    return packed


def midnights_of(year: IntArray, month: IntArray, day: IntArray) -> IntArray:
    """Dates in seconds from 1970, or NO_TIME where there is none. Short years are 1970 to 2069."""
    year = np.where(year < 100, year + np.where(year < 70, 2000, 1900), year)
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]").astype(np.int64) + day - 1
    real = (month >= 1) & (month <= 12) & (day >= 1) & (year >= 1800) & (year <= 2200)
    real &= days < (months + np.timedelta64(1, "M")).astype("M8[D]").astype(np.int64)
    return np.where(real, days * DAY, NO_TIME)


def resolve(keys: IntArray, order: str | None, habit: str | None) -> Days:
    """Turn dates from `pack` into midnights, with one order of day, month and year for them all.

    `order` is the user's --date-order. Without it, `habit`, the order of the site's earlier files,
    is kept if the dates exist in it, and otherwise the best-fitting order is taken. If two orders
    fit equally and give different dates, the result's `doubt` names a row that shows it.
    """
    # Each distinct date is worked out once. `firsts` and `lengths` are the runs of equal keys.
    firsts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
    lengths = np.diff(firsts, append=len(keys))
    known, codes = np.unique(keys[firsts], return_inverse=True)
    # Undo `pack`. `fields` is first, middle and last as written, but a year-first date is reversed.
    style, number = known % 4, known.astype(np.int64) // 4
    fields = (number % 100, number // 100 % 100, number // 10_000)

    def read(order: str) -> IntArray:
        chosen = [fields[at] for at in _FIELDS[order]]
        fixed = (style == YEAR_FIRST) | ((style == NAMED) & (order == "month-first"))
        parts = (np.where(fixed, fields[2 - at], chosen[at]) for at in range(3))
        days = midnights_of(*parts)
        return np.where(~fixed & (fields[2] > 99), NO_TIME, days) if order == "year-first" else days

    if not style.any():
        return Days(np.repeat(read("day-first")[codes], lengths))
    readings = {one: read(one) for one in ([order] if order else _FIELDS)}
    rows = np.bincount(codes, lengths) * (known != 0)
    best = _best_orders(readings, rows, habit, bool((style == NUMERIC).any()))
    doubt = None
    if len(best) > 1 and (differs := readings[best[0]] != readings[best[1]]).any():
        at = int(differs.argmax())
        either = " or ".join(_spoken(readings[one][at]) for one in best[:2])
        doubt = (int(firsts[(codes == at).argmax()]), either)
    told = order or habit or len(best) == 1
    return Days(np.repeat(readings[best[0]][codes], lengths), best[0] if told else None, doubt)


def _best_orders(
    readings: dict[str, IntArray], rows: Any, habit: str | None, numeric: bool
) -> list[str]:
    """The orders of day, month and year that fit a column's dates best; several if they tie.

    `readings` holds the distinct dates as read in each order, and `rows` how many rows have each
    date. An order must make nearly all the dates exist. Then `habit`, the order of earlier files,
    wins, and then the order with the most consecutive days. `numeric` says that dates are written
    as 03/04/2024, the only style for which month-first is as usual as day-first.
    """

    def merit(order: str) -> tuple[bool, bool, int, float, bool]:
        days = readings[order]
        lost = float(rows[days == NO_TIME].sum())
        sound = lost <= _STRAY_SHARE * rows.sum()
        in_a_row = np.count_nonzero(np.diff(np.unique(days[days != NO_TIME])) == DAY)
        usual = order == "day-first" or (order == "month-first" and numeric)
        return sound, sound and order == habit, int(in_a_row) * sound, -lost, usual

    merits = {order: merit(order) for order in readings}
    best = [order for order in merits if merits[order] == max(merits.values())]
    return best if merits[best[0]][0] else best[:1]


def _spoken(seconds: int) -> str:
    """A date as "3 April", for a message."""
    if seconds == NO_TIME:
        return "no date"
    day = np.datetime64(int(seconds), "s").item()
    return f"{day.day} {calendar.month_name[day.month]}"


def from_numbers(numbers: FloatArray) -> tuple[IntArray, bool]:
    """Numbers as seconds from 1970, and whether they are epochs, which are in UTC by definition.

    Their size tells what they are: packed digits such as 202403311000, a spreadsheet's count of
    days, or a count of seconds, milliseconds, microseconds or nanoseconds.
    """
    known = np.isfinite(numbers) & (numbers >= 0)
    typical = float(np.median(numbers[known])) if known.any() else 0.0
    numbers = np.where(known, numbers, 0)
    digits = len(str(int(typical)))
    if digits in (8, 10, 12, 14) and 1990 <= int(str(int(typical))[:4]) < 2100:
        wall = _unpacked(np.minimum(numbers, 1e15).astype(np.int64) * 10 ** (14 - digits))
        if np.mean(wall[known] != NO_TIME) > 0.9:
            return wall, False
    if typical < 1e6:
        seconds = (numbers - _SERIAL_OF_1970) * DAY
        # A serial with five decimals is good to half a second, and with four to five seconds.
        minutes = np.rint(seconds / MINUTE) * MINUTE
        seconds = minutes if np.abs(seconds - minutes).max() < 5 else seconds
    else:
        seconds = numbers / 1000 ** ((digits - 9) // 3)
    known &= np.abs(seconds) < _LATEST
    whole = np.rint(np.where(known, seconds, 0)).astype(np.int64)
    return np.where(known, whole, NO_TIME), typical >= 1e6


def _unpacked(digits: IntArray) -> IntArray:
    """Times from numbers such as 20240331100000."""
    second, minute, hour, day, month = (digits // 100**place % 100 for place in range(5))
    midnights = midnights_of(digits // 100**5, month, day)
    real = (midnights != NO_TIME) & (hour <= 24) & (minute < 60) & (second < 60)
    return np.where(real, midnights + hour * HOUR + minute * MINUTE + second, NO_TIME)
