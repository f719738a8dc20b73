"""What `spancast inspect` shows: how a file was understood, and what is doubtful in it."""

import numpy as np
import pandas as pd

from spancast.arrays import IntArray
from spancast.kinds import KINDS
from spancast.quality.flags import Flag, flag_readings
from spancast.readings.cells import names
from spancast.readings.cells.zones import ticks_of
from spancast.readings.log import Log
from spancast.readings.series import Readings
from spancast.wording import length_of_time

_FLAGGED = {
    Flag.SENTINEL: "sentinels, the numbers that loggers write for no reading",
    Flag.SPIKE: "spikes far outside the other readings",
    Flag.STUCK: "readings stuck at one value",
    Flag.DEAD: "readings that collapse to about zero, as from a dead meter",
    Flag.DARK: "readings of power at night",
    Flag.HELD: "readings held at one level: a stop, a setpoint or a stuck meter",
}
_STEPS_SHOWN = 4


def flagged_table(readings: Readings, kind: str | None = None) -> pd.DataFrame:
    """A table of `time`, `value` and `flag`, which calls each reading sound, faulty or missing.

    Each run of rows at one step is checked by itself, and a flagged reading keeps its value.
    `kind`, such as "solar", adds the checks for that kind of site.
    """
    values = readings.table[readings.column].to_numpy()
    seconds, flags = ticks_of(readings.table.index), np.zeros(len(values), int)
    generates = KINDS[kind].generates if kind else None
    for rows in _stretches(readings.durations):
        step = int(readings.durations[rows.start])
        slots = np.rint((seconds[rows] - seconds[rows.start]) / step).astype(int)
        grid = np.full(slots[-1] + 1, np.nan)
        grid[slots] = values[rows]
        sun_from = int(seconds[rows.start]) if kind and KINDS[kind].follows_sun else None
        flags[rows] = flag_readings(grid, step, generates, sun_from)[slots]
    labels = [*(flag.name.lower() for flag in Flag), "missing"]
    flags[np.isnan(values)] = len(labels) - 1
    words = pd.Categorical.from_codes(flags, pd.Index(labels))
    return pd.DataFrame({"time": readings.table.index, "value": values, "flag": words})


def understood(readings: Readings) -> dict[str, str]:
    """What the reader settled about a file, such as its column, unit, zone and step, as text."""
    habits = readings.habits
    assert habits
    read = readings.table[readings.column].dropna()
    clock = habits.zone or "a plain clock, with no zone"
    if habits.clock and habits.clock != habits.zone:
        clock += f" (written in {habits.clock})"
    stamps = f"{names.listed(habits.time_columns, ' + ')}; each names a reading's {readings.stamps}"
    facts = {
        "publisher": readings.publisher,
        "column": names.quoted(readings.column),
        "unit": readings.unit or "not stated",
        "stamps": stamps + (f"; dates are {habits.date_order}" if habits.date_order else ""),
        "zone": clock,
        "step": _steps(readings),
        "span": f"{_moment(read.index[0])} to {_moment(read.index[-1])}",
        "readings": f"{len(read):,}, from {read.min():.6g} to {read.max():.6g}",
        "others": names.listed(habits.others),
    }
    return {label: fact for label, fact in facts.items() if fact}


def findings(readings: Readings, flagged: pd.DataFrame) -> list[str]:
    """A phrase for each repair, for the gaps and for each kind of flagged reading, with its lines.

    `flagged` is the result of `flagged_table`.
    """
    log, places = readings.log, readings.places
    assert log and places is not None
    found = [log.spoken(note) for note in log.notes]
    read = np.flatnonzero(flagged["value"].notna())
    if flagged["value"].max() < 0:
        found.append("every reading is negative; the sign was left as it is")
    found += _gaps(readings, read, log, places)
    for flag, meaning in _FLAGGED.items():
        rows = np.flatnonzero(flagged["flag"] == flag.name.lower())
        if len(rows):
            runs = rows[np.diff(rows, prepend=-2) > 1]
            found.append(f"{meaning}: {len(rows):,} (from {log.lines(places[runs])})")
    if after := len(flagged) - 1 - read[-1]:
        found.append(
            f"rows after the last reading: {after:,} (from {log.lines(places[-after:][:1])})"
        )
    return found


def _gaps(readings: Readings, read: IntArray, log: Log, places: IntArray) -> list[str]:
    """A list of one phrase on the gaps of half a step or more, or an empty one if there are none.

    `read` is the rows that have a reading, and `places` every row's line in its file.
    """
    starts, durations = ticks_of(readings.table.index)[read], readings.durations[read]
    missing = np.diff(starts) - durations[:-1]
    gaps = np.flatnonzero(missing * 2 >= durations[:-1])
    if not len(gaps):
        return []
    gaps = gaps[np.argsort(-missing[gaps], kind="stable")]
    return [
        f"gaps: {len(gaps):,}, {length_of_time(missing[gaps].sum())} in all; the longest is "
        f"{length_of_time(missing[gaps[0]])} (after {log.lines(places[read[gaps]])})"
    ]


def _steps(readings: Readings) -> str:
    """The step in words, such as "1 h, then 15 min from 2024-03-01 00:00"."""
    first, *later = _stretches(readings.durations)
    changes = [
        f", then {length_of_time(readings.durations[rows.start])} "
        f"from {_moment(readings.table.index[rows.start])}"
        for rows in later[:_STEPS_SHOWN]
    ]
    more = f", and {len(later) - _STEPS_SHOWN} more changes" if len(later) > _STEPS_SHOWN else ""
    return length_of_time(readings.durations[first.start]) + "".join(changes) + more


def _stretches(durations: IntArray) -> list[slice]:
    """The runs of rows that have the same step."""
    bounds = [0, *(np.flatnonzero(np.diff(durations)) + 1).tolist(), len(durations)]
    return list(map(slice, bounds, bounds[1:]))


def _moment(stamp: pd.Timestamp) -> str:
    return stamp.isoformat(" ", "seconds" if stamp.second else "minutes")
