"""Times that are written as numbers: spreadsheet serials, epochs, hours and settlement periods."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, FloatArray, IntArray
from spancast.readings.cells.dates import NO_TIME, midnights_of

_SERIAL_OF_1970 = 25_569
"""A spreadsheet's number for 1 January 1970. It counts days."""
_LATEST = 7.3e9  # the year 2200
_PERIODS_A_DAY = (24, 48, 96, 144, 288, 1440)


@dataclass(frozen=True)
class WithinDay:
    """Each row's time of day. The other fields are those of `wall_clock.Times`."""

    seconds: IntArray
    """After midnight; negative where a row has no time."""
    length: int | None = None
    counted: str | None = None
    ends: bool | None = None


def as_times(numbers: FloatArray) -> tuple[IntArray, bool]:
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
    return np.where(
        known, np.rint(np.where(known, seconds, 0)).astype(np.int64), NO_TIME
    ), typical >= 1e6


def _unpacked(digits: IntArray) -> IntArray:
    """Times from numbers such as 20240331100000."""
    second, minute, hour, day, month = (digits // 100**place % 100 for place in range(5))
    midnights = midnights_of(digits // 100**5, month, day)
    real = (midnights != NO_TIME) & (hour <= 24) & (minute < 60) & (second < 60)
    return np.where(real, midnights + hour * HOUR + minute * MINUTE + second, NO_TIME)


def within_day(
    numbers: dict[str, IntArray], midnights: IntArray, named_end: bool, step: int | None
) -> WithinDay | None:
    """The time of day from columns of numbers; None if they leave it in doubt.

    `numbers` holds the columns by their part: "hour", "minute", "period" or "time". They may be
    written as HHMM, as hours from 0 or 1, or as numbered periods. A period's length is the expected
    `step` in seconds if that fits, or else follows from the day's highest number. `midnights` is
    each row's date, and `named_end` says that the column's title speaks of ends, as "Hour Ending".
    """
    part = next(part for part in ("hour", "period", "time") if part in numbers)
    count = numbers[part]
    given = count >= 0
    if not given.any():
        return WithinDay(count)
    least, most = int(count[given].min()), int(np.quantile(count[given], 0.999, method="higher"))
    # Times written as HHMM, such as 1030.
    if part != "period" and most >= 100 and (count[given] % 100 < 60).all() and most <= 2400:
        seconds = np.where(given, count // 100 * HOUR + count % 100 * MINUTE, -1)
        return WithinDay(seconds, ends=(most == 2400 and least > 0) or named_end or None)
    days = len(np.unique(midnights[given & (midnights != NO_TIME)]))
    if part == "hour" or (part == "time" and most <= 25):
        from_one = least > 0 and (most >= 24 or named_end)
        if least > 0 and not from_one and days == 1:
            return None
        return _hours(numbers, np.where(count <= 25, count - from_one, -1), from_one)
    if step and most <= (DAY + HOUR) // step and (days == 1 or most > DAY // step // 2 + 1):
        length = step
    else:
        # A day on which the clocks change has an hour's periods more or fewer.
        fits = [
            size for size in _PERIODS_A_DAY if size - size // 24 - 1 <= most <= size + size // 24
        ]
        if not fits:
            return None
        length = DAY // fits[0]
    seconds = (count - (least > 0)) * length
    return WithinDay(np.where(given & (seconds < DAY + HOUR), seconds, -1), length, "period")


def _hours(numbers: dict[str, IntArray], hours: IntArray, from_one: bool) -> WithinDay:
    """The time of day from `hours` counted from 0, and any minutes or numbered parts of the hour.

    `numbers` may hold those as "minute" or "period". `from_one` says that the file itself counted
    its hours from 1.
    """
    seconds, length = hours * HOUR, HOUR
    if "minute" in numbers:
        minutes = numbers["minute"]
        seconds = np.where((minutes >= 0) & (minutes <= 60), seconds + minutes * MINUTE, -1)
        return WithinDay(np.where(hours < 0, -1, seconds), ends=minutes.max() == 60 or None)
    if "period" in numbers and (last := int(numbers["period"].max())) in (2, 4, 6, 12):
        length = HOUR // last
        seconds = np.where(numbers["period"] > 0, seconds + (numbers["period"] - 1) * length, -1)
    return WithinDay(np.where(hours < 0, -1, seconds), length, "hour" if from_one else None)
