"""The way from the times that rows state to instants, through the changes of daylight saving."""

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.cells.stamps import NO_OFFSET
from spancast.readings.cells.zones import index_of, offset_name, to_utc, zone_of, zone_with
from spancast.readings.table.raw import Table
from spancast.readings.time import steps
from spancast.readings.time.wall_clock import Times

_NEAR = 61  # rows that reach an hour, at one a minute


def localise(wall: IntArray, zone: str, marks: BoolArray | None, due: int | None) -> IntArray:
    """Local times in a zone as seconds from 1970 in UTC; NO_TIME for one that spring skips.

    A time in the hour that autumn repeats is placed by the file's `marks` of its second pass, or
    else by the order of the rows. If a file opens in that hour, it is taken for the second pass
    when later rows follow, or when the site's next reading is `due` then.
    """
    if (fixed := zone_of(zone).utcoffset(None)) is not None:
        return wall - int(fixed.total_seconds()) if fixed else wall
    instants = to_utc(wall, zone, None)
    unclear = np.flatnonzero(instants == NO_TIME)
    if not len(unclear):
        return instants
    either = [to_utc(wall[unclear], zone, first) for first in (True, False)]
    real = either[0] != NO_TIME
    rows, early, late = unclear[real], np.minimum(*either)[real], np.maximum(*either)[real]
    backwards = np.count_nonzero(wall[1:] < wall[:-1]) > np.count_nonzero(wall[1:] > wall[:-1])
    marked = np.zeros(len(rows), bool) if marks is None else marks[rows]
    breaks = np.flatnonzero((np.diff(rows) > 1) | (np.abs(np.diff(early)) > DAY)) + 1
    # Each visit is one run of neighbouring rows within a repeated hour.
    for visit in np.split(np.arange(len(rows)), breaks) if len(rows) else []:
        visit = visit[::-1] if backwards else visit
        second = marked[visit] if marked.any() else _second_by_order(wall[rows[visit]])
        opens_file = rows[visit[0]] == (len(wall) - 1 if backwards else 0)
        if opens_file and not second.any():
            # The rows run on into the next hour, or the first pass has been read before.
            second |= len(visit) < len(wall) or (due is not None and late[visit[0]] <= due)
        instants[rows[visit]] = np.where(second, late[visit], early[visit])
    return instants


def _second_by_order(wall: IntArray) -> BoolArray:
    """Which of the neighbouring rows within a repeated hour belong to its second pass."""
    turns = np.flatnonzero(np.diff(wall) <= 0)
    if len(turns) == 1 and (wall[turns[0] + 1] < wall[turns[0]] or len(wall) == 2):
        return np.arange(len(wall)) > int(turns[0])
    # Sorted by the clock, the passes interleave: 02:00, 02:00, 02:15, 02:15.
    stamps = pd.Series(wall).groupby(wall)
    return np.array(stamps.cumcount() * 2 >= stamps.transform("size"))


def from_midnight(times: Times, zone: str, due: int | None) -> IntArray:
    """The starts in UTC of periods that are numbered through the day; NO_TIME for impossible ones.

    Settlement periods count elapsed time, so a day has 46 to 50. Hours may instead follow the
    clock, and skip or repeat a number. The days on which the clocks change show which it is. `due`
    is as in `localise`.
    """
    wall, days = times.wall, times.days
    assert days is not None
    known, codes = np.unique(days, return_inverse=True)
    opening, closing = (to_utc(known + shift, zone, True, shifts=True) for shift in (0, DAY))
    elapsed: IntArray = opening[codes] + wall - days
    if (closing - opening == DAY).all() or (wall - days >= DAY).any():
        return np.where(elapsed < closing[codes], elapsed, NO_TIME)
    by_clock = localise(wall, zone, times.second_pass, due)
    lengths = (closing - opening)[codes]
    follows_clock = (elapsed >= closing[codes]).any() or (
        (lengths > DAY).any() and (wall - days)[lengths > DAY].max() >= DAY - HOUR
    )
    if follows_clock or (times.counted == "hour" and (by_clock != NO_TIME).all()):
        return by_clock
    return elapsed


def locate(
    table: Table,
    times: Times,
    candidates: list[str],
    lengths: IntArray | None,
    values: FloatArray,
    stated_clock: bool,
    due: int | None,
) -> tuple[IntArray, str | None]:
    """The instant at which each row starts, and the time zone that the file suggests for the site.

    Stamps with an offset are exact. The others are tried in each zone of `candidates`, and the one
    in which the `values` are most evenly spaced wins. With no candidates they stay naive. A row
    in an hour that the clocks skipped gets NO_TIME.

    `lengths` are the seconds to take off stamps that name an end. `stated_clock` says that the
    candidates come from the file or its publisher, and not just from --tz. `due` is when the
    site's next reading should start, which settles a repeated hour.
    """
    before = 0 if lengths is None else lengths
    stated = None if times.offsets is None else times.offsets != NO_OFFSET
    if times.offsets is not None and stated is not None and stated.all():
        seconds: IntArray = times.wall - times.offsets
        return seconds - before, _local(times, times.zone or zone_with(seconds, times.offsets))
    if not candidates:
        _refuse_without_zone(table, times, stated)
        return times.wall - before, None
    trials = []
    for clock in candidates:
        if times.counted:
            trials.append((clock, from_midnight(times, clock, due)))
            continue
        # "Hour ending 02:00" may or may not be written on the day that skips it. Both are tried.
        trials.append((clock, localise(times.wall - before, clock, times.second_pass, due)))
        if lengths is not None and "/" in clock:
            ends = localise(times.wall, clock, times.second_pass, due)
            trials.append((clock, np.where(ends == NO_TIME, NO_TIME, ends - lengths)))
    if len(trials) > 1:
        trials.sort(key=lambda trial: _faults(trial[1], np.abs(values) > 0))
    clock, seconds = trials[0]
    if times.offsets is not None:
        seconds = np.where(times.offsets != NO_OFFSET, times.wall - times.offsets - before, seconds)
    if seconds.min() == NO_TIME:
        _check_skipped(table, times, clock, seconds, values, stated_clock)
    return seconds, _local(times, times.zone or clock)


def lengths_before(times: Times, filled: BoolArray, usual: int | None) -> IntArray | None:
    """The length in seconds of the period that each stamp ends; None if the stamps show no step.

    Only the rows that have a reading (`filled`) show the step, if there are over 12. `usual` is the
    step expected.
    """
    ends = times.wall
    if times.offsets is not None and (times.offsets != NO_OFFSET).all():
        ends = ends - times.offsets
    # Backwards in time, ends are starts.
    order = np.argsort(-ends, kind="stable")
    stamps = -ends[order]
    telling = stamps[filled[order]] if np.count_nonzero(filled) > 12 else stamps
    found = steps.step_runs(telling[np.diff(telling, prepend=telling[0] - 1) > 0], usual)
    if not found:
        return None
    lengths = np.empty_like(ends)
    lengths[order] = steps.on_grid(stamps, found)[1]
    return lengths


def _faults(seconds: IntArray, filled: BoolArray) -> int:
    """A penalty for how badly a time zone fits the rows, given their instants in that zone.

    Each reading at a time that the zone skips counts 2, and each change in the spacing of the
    readings counts 1. Only the `filled` rows are looked at.
    """
    real = np.sort(seconds[(seconds != NO_TIME) & filled])
    return 2 * int(np.count_nonzero(filled) - len(real)) + int(np.count_nonzero(np.diff(real, 2)))


def _local(times: Times, zone: str) -> str:
    """The site's zone: that of a column of local times beside stamps in UTC, or else `zone`.

    The two columns must differ as zones do: by whole quarter-hours, and by about 14 hours at most.
    """
    if times.local is None or zone != "UTC" or times.local.min() == NO_TIME:
        return zone
    offsets = times.local - times.wall
    if np.abs(offsets).max() > DAY * 0.6 or (offsets % 900).any():
        return zone
    return zone_with(times.wall, offsets)


def _refuse_without_zone(table: Table, times: Times, stated: BoolArray | None) -> None:
    """Refuse stamps that need a time zone, where none is known.

    They do if only some have an offset (`stated` marks those), or if a day has 25 hours.
    """
    if stated is not None and stated.any():
        raise table.log.fault(
            table.places[stated.argmin()],
            "this stamp has no offset, and others have. Pass --tz to say which zone it is in.",
        )
    if times.days is not None and (beyond := times.wall - times.days >= DAY).any():
        raise table.log.fault(
            table.places[beyond.argmax()],
            "this day has 25 hours, so the clock follows daylight saving. "
            "Pass --tz with the site's zone, such as Europe/Madrid.",
        )


def _is_padding(wall: IntArray, values: FloatArray, row: int) -> bool:
    """Whether a value is that of the hour before or after, or their mean, made up to fill a day."""
    near = slice(max(row - _NEAR, 0), row + _NEAR)
    sides = values[near][np.abs(wall[near] - wall[row]) == HOUR]
    return len(sides) == 2 and bool(np.isclose([*sides, sides.mean()], values[row], 1e-5).any())


def _check_skipped(
    table: Table, times: Times, clock: str, seconds: IntArray, values: FloatArray, sure: bool
) -> None:
    """Note the rows in the hour that spring skips, or refuse them if they show the zone is wrong.

    Those rows have NO_TIME in `seconds`. A real, non-zero value there suggests that the stamps
    ignore daylight saving. It is still only noted if the file also repeats an autumn hour, or if
    `sure` says that the file or its publisher stated the zone `clock`.
    """
    skipped = seconds == NO_TIME
    used = skipped & (np.abs(values) > 0)
    used[used] = [not _is_padding(times.wall, values, row) for row in np.flatnonzero(used).tolist()]
    real = seconds[~skipped]
    repeats_an_hour = len(np.unique(real)) > len(np.unique(times.wall[~skipped]))
    if skipped.all() or (used.any() and not sure and not repeats_an_hour):
        row = int(used.argmax())
        year = index_of(times.wall[row] + np.array([-DAY, DAY]), clock)
        standard = min(stamp.utcoffset().total_seconds() for stamp in year)  # type: ignore[union-attr]
        raise table.log.fault(
            table.places[row],
            f"the clocks of {clock} skipped this time, yet it has a value. If the stamps ignore "
            f"daylight saving, pass their offset, as in --tz {offset_name(standard)} or --tz UTC. "
            "If they name the end of each reading, pass --stamps end.",
        )
    text = f"rows in the hour that the clocks of {clock} skipped were left out"
    table.log.note(text, table.places[skipped], lossy=bool(used.any()))
