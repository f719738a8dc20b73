"""Rows put in order: one for each time, on a regular grid, and within the limits of span."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, BoolArray, FloatArray, IntArray
from spancast.errors import InputError
from spancast.readings.cells import names
from spancast.readings.cells.zones import index_of
from spancast.readings.log import Log
from spancast.readings.sources import limits
from spancast.readings.table.raw import Table
from spancast.readings.time import steps

YEAR = 366 * DAY
_STEP_OF_CHANGES = 5 * MINUTE
"""The step at which a log of changes is read: the finest period that can be forecast."""
_OFF_GRID_SHARE = 0.25
"""A file is refused if more than this share of its readings lie far from its grid."""


@dataclass(frozen=True)
class TimedRows:
    """Rows of numbers, each with its start in seconds from 1970 and its place in the source."""

    seconds: IntArray
    values: FloatArray
    """One row for each column of numbers, so that each is contiguous."""
    places: IntArray

    def take(self, rows: BoolArray | IntArray) -> "TimedRows":
        return TimedRows(self.seconds[rows], self.values[:, rows], self.places[rows])


def strays(seconds: IntArray, places: IntArray, log: Log, last: int | None = None) -> BoolArray:
    """Which of these sorted times lie years from the rest, as a reset clock writes them.

    The rows are split at gaps of over a year, and a part with under about 1% of the largest's rows
    is stray, with a note. What is left is refused if it spans too long, or leaps over three years
    on from `last`, the time of the site's last reading. `places` are the rows' lines.
    """
    lost = np.zeros(len(seconds), bool)
    if seconds[-1] - seconds[0] > YEAR:
        sizes = np.diff(np.flatnonzero(np.diff(seconds) > YEAR), prepend=-1, append=len(lost) - 1)
        lost = np.repeat(sizes <= max(sizes.max() // 100, sizes.max() > 2), sizes)
        when = np.datetime64(int(seconds[lost.argmax()]), "s")
        text = f"rows stamped years away from the rest, such as {when}, were left out"
        log.note(text, places[lost], lossy=True)
        seconds, places = (seconds[~lost], places[~lost]) if lost.any() else (seconds, places)
    if seconds[-1] - seconds[0] > limits.MAX_YEARS * YEAR:
        raise InputError(
            f"{log.name} spans more than the limit of {limits.MAX_YEARS} years. Check the stamps "
            f"of {log.lines(places[[0, -1]])}, or give a shorter time."
        )
    if last is not None and (far := np.diff(seconds.clip(last), prepend=last) > 3 * YEAR).any():
        raise log.fault(
            places[far.argmax()],
            "this is years after the site's last reading. Correct the stamp, or fit the site anew.",
        )
    return lost


def merged(
    rows: TimedRows, firsts: BoolArray, checked: list[int], keep: str | None
) -> tuple[TimedRows, IntArray]:
    """Merge the sorted rows of each time into one. `firsts` marks the first row of each time.

    `keep` is "first", which None also means, "last" or "mean", of the values that are not blank.
    Also returns the positions of the rows that differ from the value kept in a `checked` column.
    For a mean, they are compared with the first value.
    """
    starts, group = np.flatnonzero(firsts), np.cumsum(firsts) - 1
    values = np.empty((len(rows.values), len(starts)))
    clashes = np.zeros(len(group), bool)
    positions = np.arange(len(group))
    for at, column in enumerate(rows.values):
        known = ~np.isnan(column)
        if keep == "last":
            chosen = np.maximum.reduceat(np.where(known, positions, starts[group]), starts)
        else:
            chosen = np.minimum.reduceat(np.where(known, positions, len(group)), starts)
        values[at] = np.append(column, np.nan)[chosen]
        if at in checked:  # one download may round what another does not
            clashes |= known & ~np.isclose(column, values[at, group], rtol=1e-9, atol=0)
        if keep == "mean":
            counts = np.maximum(np.add.reduceat(known.astype(int), starts), 1)
            values[at] += (
                np.add.reduceat(np.nan_to_num(column - values[at, group]), starts) / counts
            )
    return TimedRows(rows.seconds[starts], values, rows.places[starts]), np.flatnonzero(clashes)


def conflict(
    table: Table, rows: TimedRows, clashes: IntArray, zone: str | None, times: set[int]
) -> InputError:
    """The error for rows of the same time that differ, with the option that would settle it.

    `clashes` are their positions in `rows`, and `times` the positions of the table's time columns.
    The advice is --where for several series in one table, --tz or --stamps for a repeated autumn
    hour, --sheet for a workbook, and otherwise --duplicates.
    """
    moment = rows.seconds[clashes[0]]
    same = rows.places[rows.seconds == moment]
    when = index_of(np.array([moment]), zone)[0]
    start = f"{when:%Y-%m-%d %H:%M} has other values than on {table.log.lines(same[:1])}."
    advice = "Pass --duplicates first, last or mean."
    if where := _telling_column(table, same, times, len(clashes) / len(rows.seconds)):
        advice = f"If the table holds several series, choose one with --where {where}"
    elif _in_autumn_nights(rows.seconds[clashes], zone):
        advice = "If the stamps name the end of each reading, pass --stamps end; else check --tz."
        if zone is None:
            advice = (
                "The clock seems to repeat an hour for daylight saving. "
                "Pass --tz with the site's zone, such as Europe/Madrid."
            )
    elif ", sheet " in table.log.name:
        advice = "Choose a sheet with --sheet, or pass --duplicates first, last or mean."
    return table.log.fault(rows.places[clashes[0]], f"{start} {advice}")


def _telling_column(table: Table, places: IntArray, times: set[int], share: float) -> str | None:
    """Advice for --where: KEY=VALUE and the choices, for a column that tells several series apart.

    `places` are the lines of rows that share one time. The column must differ among them, have few
    other labels, and not be among the time columns, `times`. `share` is the share of all rows that
    conflict: under a tenth, the table is hardly several series, and the answer is None.
    """
    rows = np.flatnonzero(np.isin(table.places, places))[:2000]
    best: tuple[tuple[int, bool], str] | None = None
    for at, name in enumerate(table.names):
        if at in times or share < 0.1:
            continue
        codes, labels = table.labels(at)
        here = [labels[code] for code in dict.fromkeys(codes[rows].tolist())]
        is_measured = table.columns[at].dtype.kind == "f" and "." in "".join(here)
        if len(here) > 1 and len(labels) <= 2 * len(here) + 2 and not is_measured:
            merit = (len(here), table.columns[at].dtype.kind == "S")
            if best is None or merit > best[0]:
                option = names.quoted(f"{name}={here[0]}")
                best = (merit, f"{option}. Its values are {names.listed(here)}.")
    return best[1] if best else None


def _in_autumn_nights(seconds: IntArray, zone: str | None) -> bool:
    """Whether these times look like the hour that daylight saving repeats.

    That is at night, in the autumn of either hemisphere, and at most two hours in a year.
    """
    local = index_of(seconds, zone)
    night = np.isin(local.hour, (23, 0, 1, 2, 3, 4)) & np.isin(local.month, (2, 3, 4, 9, 10, 11))
    return bool(night.mean() > 0.9) and len(np.unique(seconds // HOUR)) <= 2 * len(set(local.year))


def held_between_changes(rows: TimedRows, at_instants: bool) -> TimedRows:
    """Rows at a regular step, from sorted rows whose values each hold until the next row.

    A step's value is its time-weighted mean, or NaN if any part of it is unknown. With
    `at_instants`, as for a running total, it is the value that held when the step began.
    """
    step, seconds = _STEP_OF_CHANGES, rows.seconds
    starts = np.arange(seconds[0] // step, seconds[-1] // step + 2) * step
    holding = np.searchsorted(seconds, starts[:-1], side="right") - 1
    places = rows.places[holding.clip(0)]
    if at_instants:
        return TimedRows(
            starts[:-1], np.where(holding < 0, np.nan, rows.values[:, holding]), places
        )
    cuts = np.union1d(starts, seconds)
    row = np.searchsorted(seconds, cuts[:-1], side="right") - 1
    pieces = np.where((row < 0) | (row == len(seconds) - 1), np.nan, rows.values[:, row])
    sums = np.add.reduceat(pieces * np.diff(cuts), np.searchsorted(cuts, starts[:-1]), axis=1)
    return TimedRows(starts[:-1], sums / step, places)


def gridded(
    rows: TimedRows, reading: int, log: Log, usual: int | None, anchor: int | None
) -> tuple[TimedRows, IntArray]:
    """The rows moved onto the regular grid of their step, and each one's step in seconds.

    No value is changed or made up. Of several rows at one grid point the nearest reading is kept,
    and the file is refused if many lie over a quarter of a step off. `reading` is the column of
    readings, `usual` the step that is expected, and `anchor` a time on its grid.
    """
    filled = ~np.isnan(rows.values[reading])
    count = int(np.count_nonzero(filled))
    # Blank rows between readings, or finer rows of weather, do not make the step finer.
    enough = count < len(filled) and (count > 12 or (usual and count))
    found = steps.step_runs(rows.seconds[filled] if enough else rows.seconds, usual, anchor)
    if usual and not count:
        found = [steps.StepRun(int(rows.seconds[0]), usual, (anchor or 0) % usual)]
    if not found:
        raise InputError(f"{log.name}: one row does not show the step. Give at least two.")
    finest = min(run.step for run in found)
    if (rows.seconds[-1] - rows.seconds[0]) // finest > limits.MAX_STEPS:
        raise InputError(
            f"{log.name} spans more than the limit of {limits.MAX_STEPS:,} steps of {finest} s. "
            "Average the readings over a longer step, or give a shorter time."
        )
    if found[0].exact and not enough:
        return rows, np.full(len(filled), finest)
    slots, durations = steps.on_grid(rows.seconds, found)
    if np.array_equal(slots, rows.seconds):
        return rows, durations
    distance = np.abs(slots - rows.seconds)
    order = np.lexsort((distance, ~filled, slots))
    kept = order[np.diff(slots[order], prepend=slots[order[0]] - 1) > 0]
    kept = kept[filled[kept] | (distance[kept] * 4 <= durations[kept])]
    lost = filled.copy()
    lost[kept] = False
    astray = lost | (filled & (distance * 4 > durations))
    if np.count_nonzero(astray) > max(2, _OFF_GRID_SHARE * count) or not len(kept):
        raise log.fault(
            rows.places[astray.argmax()],
            "the stamps keep to no regular step. Average the readings over a fixed step, "
            "or choose one series with --where.",
        )
    log.note("readings between two others on the grid were left out", rows.places[lost])
    log.note("stamps were moved to the nearest step", rows.places[kept[distance[kept] > 0]])
    return TimedRows(slots[kept], rows.values[:, kept], rows.places[kept]), durations[kept]
