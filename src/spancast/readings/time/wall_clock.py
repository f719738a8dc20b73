"""The time that each row states on the file's own clock, before any zone is applied."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, BoolArray, FloatArray, IntArray
from spancast.readings.cells import NUMBER, dates, stamps
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.cells.names import key, quoted
from spancast.readings.cells.numbers import POINT, TRUTHS, NumberColumn
from spancast.readings.table import statements
from spancast.readings.table.raw import Table, is_text
from spancast.readings.time.roles import LABELLED, Roles, column_kind, names_an_end

_PERIODS_A_DAY = (24, 48, 96, 144, 288, 1440)
_UNREAD_SHARE = 0.05
"""Rows with an unreadable stamp are left out up to this share. Beyond it the file is refused."""


@dataclass(frozen=True)
class Hints:
    """What options, the publisher and the site's earlier files say about the stamps."""

    date_order: str | None = None
    usual_order: str | None = None
    step: int | None = None
    zone: str | None = None


@dataclass
class Times:
    """The time of each row as it was written, with all that the stamps say about their clock."""

    wall: IntArray
    """Seconds from 1970 as the file's clock showed them; NO_TIME where a row has no time."""
    offsets: IntArray | None = None
    """Seconds ahead of UTC, where stamps state them; NO_OFFSET for a row that does not."""
    clocks: list[str] = field(default_factory=list)
    """Zones that the file may mean for stamps without an offset, likeliest first."""
    zone: str | None = None
    """The local zone, where the stamps name it apart from their offsets."""
    ends: bool | None = None
    """Whether the stamps name ends of periods; None if they do not say."""
    length: int | None = None
    """The length of a period, where the stamps show it."""
    second_pass: BoolArray | None = None
    """Rows marked as the second of a repeated hour."""
    counted: str | None = None
    """"hour" or "period" where periods are numbered from midnight; `wall` then holds starts."""
    days: IntArray | None = None
    """The midnights from which periods are numbered."""
    date_order: str | None = None
    local: IntArray | None = None
    """The local clock, from another column."""

    def take(self, rows: BoolArray) -> "Times":
        arrays = [name for name, one in vars(self).items() if isinstance(one, np.ndarray)]
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})


def read_times(table: Table, roles: Roles, hints: Hints) -> Times:
    """Put each row's time together from the columns that `roles` names."""
    if roles.main is None:
        year, month, day = (_whole(table, roles.parts[part]) for part in ("year", "month", "day"))
        times = Times(dates.midnights_of(year, month, day))
    else:
        times = _column(table, roles.main, hints)
    if roles.main is not None and "clock" in roles.parts and is_text(table.columns[roles.main]):
        # Merged cells give the date on a day's first row only.
        given = np.where(table.columns[roles.main] != b"", np.arange(len(table)), 0)
        times.wall = times.wall[np.maximum.accumulate(given)]
    days = times.wall
    if "clock" in roles.parts:
        parsed = stamps.parse(table.columns[roles.parts["clock"]])
        if "half" in roles.parts:
            codes, labels = table.labels(roles.parts["half"])
            later = np.array([one.upper() == "PM" for one in labels])[codes] * (DAY // 2)
            parsed.clock = np.where(parsed.clock < 0, -1, parsed.clock % (DAY // 2) + later)
        _add_clock(times, parsed, hints, table)
    elif roles.parts.keys() & {"hour", "period", "time"}:
        _add_numbers(times, table, roles, hints)
    times.days = days if times.counted else None
    if "zone" in roles.parts and times.offsets is None:
        codes, labels = table.labels(roles.parts["zone"])
        _add_zones(
            times, {one: codes == code for code, one in enumerate(labels[:50])}, hints, table
        )
    if "repeat" in roles.parts:
        codes, labels = table.labels(roles.parts["repeat"])
        times.second_pass = np.array([TRUTHS.get(one.lower()) == 1 for one in labels])[codes]
    if roles.local is not None:
        usual = replace(hints, usual_order=times.date_order or hints.usual_order)
        times.local = _column(table, roles.local, usual).wall
    titles = [table.names[at] for at in roles.columns]
    if times.ends is None and not times.counted and any(map(names_an_end, titles)):
        times.ends = True
    times.clocks = times.clocks or statements.clocks(table, titles, hints.zone)
    return times


def read_every_time(table: Table, at: int, hints: Hints) -> Times:
    """The times in one column, such as that of issue times. A row without one is refused."""
    times = read_times(table, Roles(at, {}), hints)
    if (lost := times.wall == NO_TIME).any():
        raise table.log.fault(
            table.places[lost.argmax()],
            f"{quoted(table.text(at, int(lost.argmax())))} in {quoted(table.names[at])} is not a "
            "date and time. Write one, as in 2024-03-31 10:00.",
        )
    return times


def timed_rows(table: Table, roles: Roles, times: Times) -> BoolArray | None:
    """A mask of the rows whose time could be read, or None if all could.

    The others are dropped silently if they hold no number, as blank lines and titles do. A few with
    numbers are noted, and many are refused.
    """
    if times.wall.min() != NO_TIME:
        return None
    timed: BoolArray = times.wall != NO_TIME
    lost = ~timed
    has_digits = np.zeros(np.count_nonzero(lost), bool)
    for cells in table.columns:
        if is_text(cells):
            letters = cells[lost].view(np.uint8).reshape(-1, cells.itemsize)
            has_digits |= np.isin(letters[:, 0], list(b"0123456789-+"))
        else:
            has_digits |= ~np.isnan(cells[lost])
    bad = np.flatnonzero(lost)[has_digits]
    if len(bad) or not timed.any():
        row = bad[0] if len(bad) else 0
        stamp = quoted(" ".join(table.text(at, row) for at in roles.columns).strip())
        if len(bad) > max(_UNREAD_SHARE * len(table), len(table) > 5) or not timed.any():
            raise table.log.fault(
                table.places[row],
                f"{stamp} is not a date and time. Write all stamps alike, as in 2024-03-31 10:00, "
                "or check --time-column and --date-order.",
            )
        text = f"rows without a date and time, such as {stamp}, were left out"
        table.log.note(text, table.places[bad], lossy=True)
    return timed


def _column(table: Table, at: int, hints: Hints) -> Times:
    """The times in one column of stamps or dates, which may be typed, numbers or text."""
    cells = table.columns[at]
    if cells.dtype.kind == "M":
        zone = table.zones.get(table.names[at])
        return Times(cells.view(np.int64), clocks=["UTC"] if zone else [], zone=zone)
    if column_kind(table, at) == NUMBER:
        wall, is_utc = dates.from_numbers(_floats(table, at))
        return Times(wall, clocks=["UTC"] if is_utc else [])
    parsed = stamps.parse(cells)
    days = dates.resolve(parsed.date_keys, hints.date_order, hints.usual_order)
    if days.doubt:
        row, either = days.doubt
        raise table.log.fault(
            table.places[row],
            f"{quoted(table.text(at, row))} could be {either}. "
            "Pass --date-order day-first or month-first.",
        )
    times = Times(days.midnights, date_order=days.order)
    np.maximum(parsed.clock, 0, out=parsed.clock)  # spreadsheets drop the time at midnight
    _add_clock(times, parsed, hints, table, apart=False)
    return times


def _add_clock(
    times: Times, parsed: stamps.Stamps, hints: Hints, table: Table, apart: bool = True
) -> None:
    """Add parsed times of day to the dates in `times`, with any offsets and zones that they state.

    Days that run to 24:00 and have no 00:00 show that the stamps name ends, and 25:00 that they
    count hours. `apart` says that the times had their own column, where 00:00 may mean 24:00.
    """
    clock = parsed.clock
    if apart and not parsed.length:
        # A day that runs from 00:15 to 00:00 ends at the next midnight.
        closing = (
            (clock[1:] == 0) & (clock[:-1] >= DAY - HOUR) & (times.wall[1:] == times.wall[:-1])
        )
        if closing.any() and np.count_nonzero(closing) >= np.count_nonzero(clock == 0) - 1:
            clock[clock == 0] = DAY
    _advance(times, clock)
    times.length, times.second_pass = parsed.length, parsed.second_pass
    if parsed.length:
        times.ends = False
    elif (latest := clock.max()) >= DAY and clock.min(initial=1, where=clock >= 0) > 0:
        times.ends = True
        if latest > DAY:  # 25:00 counts hours, on the day when the clocks go back
            times.length, times.counted, times.ends = HOUR, "hour", None
            times.wall = np.where(times.wall == NO_TIME, NO_TIME, times.wall - HOUR)
    if parsed.offsets is not None:
        times.offsets = parsed.offsets
    if parsed.zones:
        _add_zones(times, parsed.zones, hints, table)


def _advance(times: Times, seconds: IntArray) -> None:
    """Add the time of day, which is negative where a row has none."""
    lost = (times.wall == NO_TIME) | (seconds < 0)
    times.wall = times.wall + seconds
    times.wall[lost] = NO_TIME


def _add_numbers(times: Times, table: Table, roles: Roles, hints: Hints) -> None:
    """Add to the dates in `times` the hours, minutes or periods that stand in columns of numbers.

    They may be written as HHMM, as hours from 0 or 1, or as numbered periods. Numbers with a
    fraction are days if none is above 1, as in spreadsheets, and otherwise hours. A period's length
    is the expected step if that fits, or else follows from the day's highest number.
    """
    part = next(part for part in ("hour", "period", "time") if part in roles.parts)
    at = roles.parts[part]
    title, shares, count = table.names[at], _floats(table, at), _whole(table, at)
    if part != "period" and (shares % 1 > 0).any():
        seconds = np.rint(shares * (DAY if np.nanmax(shares) <= 1 else HOUR) / MINUTE) * MINUTE
        if part == "time" and np.nanmax(shares) > 1:
            raise table.log.fault(table.places[0], "write the time of day with a colon, as 10:30.")
        return _advance(times, np.where(seconds <= DAY, seconds, -1).astype(np.int64))
    if not (given := count >= 0).any():
        return _advance(times, count)
    least, most = int(count[given].min()), int(np.quantile(count[given], 0.999, method="higher"))
    if part != "period" and 100 <= most <= 2400 and (count[given] % 100 < 60).all():  # as 1030
        times.ends = (most == 2400 and least > 0) or None
        return _advance(times, np.where(given, count // 100 * HOUR + count % 100 * MINUTE, -1))
    is_one_day = len(np.unique(times.wall[given & (times.wall != NO_TIME)])) == 1
    if part == "hour" or (part == "time" and most <= 25):
        from_one = least > 0 and (most >= 24 or names_an_end(title))
        if from_one or least == 0 or not is_one_day:
            return _add_hours(
                times, table, roles, np.where(count <= 25, count - from_one, -1), from_one
            )
    else:
        # A day on which the clocks change has an hour's periods more or fewer.
        fits = [
            DAY // size for size in _PERIODS_A_DAY if -1 - size // 24 <= most - size <= size // 24
        ]
        step = HOUR // 2 if re.search("settlement|halfhour|^sp$", key(title)) else hints.step
        if step and most <= (DAY + HOUR) // step and (is_one_day or most > DAY // step // 2 + 1):
            fits = [step]
        if fits:
            times.length, times.counted, starts = fits[0], "period", (count - (least > 0)) * fits[0]
            return _advance(times, np.where(given & (starts < DAY + HOUR), starts, -1))
    raise table.log.fault(
        table.places[0],
        f"{quoted(title)} does not show how long a period is, or whether it counts from 0 or 1. "
        "Give a whole day of rows, or times such as 10:00.",
    )


def _add_hours(times: Times, table: Table, roles: Roles, hours: IntArray, from_one: bool) -> None:
    """Add to `times` the `hours` counted from 0, and any minutes or numbered parts of the hour.

    `from_one` says that the file itself counted its hours from 1.
    """
    seconds = hours * HOUR
    if "minute" in roles.parts:
        minutes = _whole(table, roles.parts["minute"])
        seconds = np.where((minutes >= 0) & (minutes <= 60), seconds + minutes * MINUTE, -1)
        times.ends = minutes.max() == 60 or None
    else:
        times.length, times.counted = HOUR, "hour" if from_one else None
        parts = _whole(table, roles.parts["period"]) if "period" in roles.parts else hours * 0
        if (last := int(parts.max())) in (2, 4, 6, 12):
            times.length = HOUR // last
            seconds = np.where(parts > 0, seconds + (parts - 1) * times.length, -1)
    _advance(times, np.where(hours < 0, -1, seconds))


def _add_zones(times: Times, zones: dict[str, BoolArray], hints: Hints, table: Table) -> None:
    """Record in `times` the time zones that rows name. `zones` has the rows of each name.

    A name with a fixed offset, such as "EDT", sets those rows' offsets. Its region becomes the
    file's zone only if several names occur, since "EST" alone may mean no summer time. A region's
    name, such as "Europe/Paris", becomes the zone of every stamp without an offset. Any other name
    is refused.
    """
    for name, rows in zones.items():
        offset, region = statements.cell_zone(name, hints.zone)
        if offset is not None:
            if times.offsets is None:
                times.offsets = np.full(len(rows), stamps.NO_OFFSET, np.int32)
            times.offsets[rows] = offset
            times.zone = times.zone or (region if len(zones) > 1 else None)
        elif region:
            times.clocks = [region]
        elif name:
            raise table.log.fault(
                table.places[rows.argmax()],
                f"the zone {quoted(name)} is unknown or has several meanings. Pass --tz.",
            )


def _floats(table: Table, at: int) -> FloatArray:
    """A column as floats, whether it was read as numbers or as text."""
    cells = table.columns[at]
    if not is_text(cells):
        return cells
    column = NumberColumn(cells)
    return column.numbers(column.mark or POINT).values


def _whole(table: Table, at: int) -> IntArray:
    """A column of whole numbers; -1 where a cell is none."""
    cells = table.columns[at]
    if is_text(cells):
        codes, labels = table.labels(at)
        numbers = [int(one[1]) if one else -1 for one in map(LABELLED.fullmatch, labels)]
        return np.array(numbers)[codes]
    return np.where((cells == np.rint(cells)) & (abs(cells) < 1e6), cells, -1).astype(np.int64)
