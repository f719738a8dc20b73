"""A meter's running total: how one is recognised, and turned into the energy of each step."""

import re
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.errors import InputError
from spancast.readings.cells import names, units
from spancast.readings.log import Log
from spancast.readings.series import Habits
from spancast.readings.time.ordering import TimedRows
from spancast.readings.values.choice import Selection

_NAMED = re.compile(
    r"cumul|running|lifetime|meterread|register|counter|totali[sz]|^etotal|yield|energ"
    r"|zahlerstand|zaehlerstand|meterstand|^index.|matarstallning"
)
"""Names that suggest a running total, for a column with no unit."""
_FEWEST_STEPS, _FEWEST_RISES = 24, 8
"""So many rows, and so many rises among them, are needed to tell a total from a rising load."""
_RISES_TO_A_FALL = 4
"""A total rises at least this many times for each fall. A daily counter falls once a day."""
_LEAP, _PLAUSIBLE, _ROUNDING = 50, 3, 0.01
"""In multiples of a large step's energy. A rise above `_LEAP` is a new meter, one within
`_PLAUSIBLE` may be real, and a fall within `_ROUNDING` is only rounding.
"""


def is_running_total(totals: FloatArray, durations: IntArray, unit: str | None, name: str) -> bool:
    """Whether a column is a meter's running total, and not the energy of each step.

    Its `unit` must be one of energy or, with no unit, its `name` must suggest a total. Over a day
    or more it must mostly rise, and nearly every fall must be a reset to under half its value.
    """
    if not (units.is_energy(unit) if unit else _NAMED.search(names.key(name))):
        return False
    known = totals[~np.isnan(totals)]
    changes = np.diff(known)
    if len(changes) < _FEWEST_STEPS - 1 or durations.sum() < DAY or not (changes > 0).any():
        return False
    falls = changes < -_ROUNDING * large_step(totals)
    rises, resets = np.count_nonzero(changes > 0), falls & (known[1:] < known[:-1] / 2)
    return bool(
        rises >= max(_FEWEST_RISES, _RISES_TO_A_FALL * falls.sum())
        and np.count_nonzero(falls & ~resets) * 100 <= rises
    )


def large_step(totals: FloatArray) -> float:
    """The energy that 95% of the rising steps stay within."""
    changes = np.diff(totals[~np.isnan(totals)])
    rises = changes[changes > 0]
    return float(np.quantile(rises, 0.95, method="lower")) if len(rises) else 0.0


def energies(earlier: FloatArray, later: FloatArray, large: float, step: int) -> FloatArray:
    """The energy between totals one step apart; NaN where a reset or a new meter hides it.

    A fall is bridged if it is a register rolling over, or a daily counter starting again. `large`
    is a large rise in one step, by which those and leaps are judged, and `step` is in seconds.
    """
    rises = later - earlier
    found = np.where(rises < -_ROUNDING * large, np.nan, rises.clip(0))
    found[found > _LEAP * large] = np.nan
    fell = np.flatnonzero((rises < -_ROUNDING * large) & (earlier > 0) & (later >= 0))
    old, new = earlier[fell], later[fell]
    # A register rolls over at a power of ten, or of two in a logger.
    limit = np.minimum(10 ** np.ceil(np.log10(old)), 256 ** np.ceil(np.log2(old) / 8))
    rolled = limit - old + new
    is_daily = old <= _day_of(large, step)
    # A day's counter that shows 0 was cleared before the step was read, unless it stood still.
    restarted = is_daily & (new <= _PLAUSIBLE * large) & ((new > 0) | (rises[fell - 1] == 0))
    found[fell] = np.select(
        [restarted, ~is_daily & (rolled <= _PLAUSIBLE * large)], [new, rolled], np.nan
    )
    return found


def _day_of(large: float, step: int) -> float:
    """A bound on one day's energy, given a `large` rise in one step of `step` seconds."""
    return _PLAUSIBLE * large * max(DAY / step, 1)


def differenced(
    rows: TimedRows,
    durations: IntArray,
    columns: Selection,
    at_ends: bool,
    like: Habits | None,
    log: Log,
) -> tuple[TimedRows, IntArray, dict[str, Any]]:
    """Replace a meter's running total by the energy of each row's period.

    A total is of an instant: the row's start, or its end if `at_ends`. A period gets NaN unless the
    totals at both its ends are known. `like` holds the last total of the site's earlier files.
    Returns the rows, their durations, and the fields of `Habits` from which the next file goes on.
    """
    reading = columns.reading
    large, last_at = (like.large_step, like.total_at) if like else (0.0, None)
    changes = np.diff(rows.values[reading, ~np.isnan(rows.values[reading])])
    falls = np.count_nonzero(changes < -_ROUNDING * large)
    if like and falls >= 4 and falls * 2 > np.count_nonzero(changes > 0):
        raise InputError(
            f"{log.name}: the site's readings were a meter's running total, and these rise and "
            "fall. Give the total, or fit the site anew."
        )
    if not like or len(durations) * durations[-1] >= 7 * DAY:
        large = max(large, large_step(rows.values[reading]))
    if like and last_at and rows.seconds[0] > last_at:
        # With the last file's last row in front, even one new row gives a difference.
        row = [[like.total_row.get(title, np.nan)] for title in columns.titles]
        seconds, places = np.append(last_at, rows.seconds), np.append(rows.places[0], rows.places)
        rows = TimedRows(seconds, np.hstack([row, rows.values]), places)
        durations = np.append(like.step, durations)
    step, totals = int(durations[-1]), rows.values[reading]
    # A logger writes zeros while it cannot reach the meter. Only a day's counter is ever cleared.
    before = np.maximum.accumulate(np.where(totals > 0, np.arange(len(totals)), 0))
    totals = np.where((totals == 0) & (totals[before] > _day_of(large, step)), np.nan, totals)
    known = np.flatnonzero(~np.isnan(totals))
    first, second = known[:-1], known[1:]
    owners = second if at_ends else first
    # A local day may be an hour longer or shorter.
    whole = abs(np.diff(rows.seconds[known]) - durations[first]) <= (HOUR if step > HOUR else 0)
    found = energies(totals[first], totals[second], large, step)
    log.note("a meter's running total was read by its differences")
    log.note(
        "the total fell or leapt, so these steps are missing",
        rows.places[second[whole & np.isnan(found)]],
    )
    large = float(np.nanmax(found[whole] / 3, initial=large))  # a plant may grow, or summer come
    values = rows.values.copy()
    values[reading] = np.nan
    values[reading, owners[whole]] = found[whole]
    habits: dict[str, Any] = {"large_step": large}
    if not last_at or (rows.seconds[known] >= last_at).any():
        last = zip(columns.titles, rows.values[:, known[-1]].tolist(), strict=True)
        habits["total_row"] = {title: value for title, value in last if not np.isnan(value)}
        habits["total_at"] = int(rows.seconds[known[-1]])
    return TimedRows(rows.seconds, values, rows.places), durations, habits
