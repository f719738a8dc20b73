"""A plant that stands still in good weather, or is held at a setpoint, and how long that lasts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.calibration.knots import LEVELS, SCORES, value_at
from spancast.history.history import History
from spancast.methods.generation.scale import Scale
from spancast.quality.flags import Flag, stands_still
from spancast.quality.thresholds import SETPOINT_NOISE

LONGEST = 14 * DAY
"""A stop is traced back no further."""
LONG_STOP = 1.5
"""Lost output, in hours at full power, above which a stop is left out of training."""
_FOLLOWED, _REPORTED = 0.5, 12 * HOUR
"""The lost output, in hours at full power, from which a forecast follows a stop; and the length
from which a long stop is reported."""
_FORECAST_ERROR, _DIM = 0.3, 0.15
"""The share of the scale that the weather may wrongly promise; and the share of full power under
which a scale is too dim for a standstill to show anything."""

Expected = Callable[[IntArray], FloatArray]
"""The share of its scale that the weather promised at each moment. NaN where there is none."""


def running_total(inside: BoolArray, amounts: FloatArray) -> FloatArray:
    """The running sum of `amounts`, which starts again from zero wherever `inside` is false."""
    total = np.cumsum(np.where(inside, amounts, 0))
    return np.asarray(total - np.maximum.accumulate(np.where(inside, 0, total)))


def standstill(
    history: History, scale: Scale, expected: Expected, first: int, stop: int
) -> tuple[FloatArray, FloatArray]:
    """For each reading from index `first` to `stop`: the seconds stood so far, and the output lost.

    Lost output is in hours at full power. It is the share that the weather promised (`expected`),
    less a usual forecast error, summed over the stop, so a calm adds none. A gap neither ends a
    stop nor adds to it, and no value depends on a later reading.
    """
    ends = history.start + history.step * np.arange(first + 1, stop + 1)
    power, full = history.readings(first, stop), scale.full(history, ends)
    still, lost_hours = stands_still(power, full), np.zeros(len(ends))
    if still.any():
        moments = ends[still]
        scales = scale.in_service_at(history, moments - history.step, history.step, moments)
        if len(lit := np.flatnonzero(still)[scales > _DIM * full[still]]):
            promised = np.fmax(expected(ends[lit] - history.step // 2) - _FORECAST_ERROR, 0)
            lost_hours[lit] = promised * history.step / HOUR
    unbroken = still | np.isnan(power)
    return running_total(unbroken, still * float(history.step)), running_total(unbroken, lost_hours)


@dataclass
class Restrictions:
    """For each issue, the stop or setpoint that the plant was under when it was last read."""

    seconds: IntArray
    """How long it had lasted. Zero where the plant ran freely."""
    power: FloatArray
    """The power at which the plant was held, in the readings' unit."""
    lost_hours: FloatArray
    """The output that a stop has lost so far, in hours at full power."""
    covered: BoolArray | bool = False
    """Whether `power` is the most that it gave, as under snow, rather than a steady level."""

    def chance(self, lead: IntArray) -> FloatArray:
        """The chance that it is still in force after each lead.

        Repair times have a heavy tail. By a Pareto law of index one, a stop is as likely as not to
        last as long again.
        """
        return np.asarray(self.seconds[:, None] / (self.seconds[:, None] + lead))


def restrictions_at(
    history: History, scale: Scale, expected: Expected, latest: IntArray
) -> Restrictions | None:
    """Find the stops and setpoints that were in force at the readings that end at `latest`.

    None if the plant ran freely at all of them. A reading counts if it is flagged as held, or if
    the plant stands still and has lost `_FOLLOWED` hours of full output by what the weather
    promised (`expected`). A setpoint has lasted for as long as the readings have been steady.
    """
    last = history.count_by(latest) - 1
    if last.max() < 0:
        return None
    power, flagged = history.values[last], history.flags[last] == Flag.HELD
    still = stands_still(power, scale.full(history, latest))
    if not (doubtful := (last >= 0) & (flagged | still)).any():
        return None
    first, stop = int(last[doubtful].min()) - LONGEST // history.step, int(last[doubtful].max()) + 1
    at = np.where(doubtful, last - first, 0)
    stood, lost_hours = (part[at] for part in standstill(history, scale, expected, first, stop))
    readings = history.readings(first, stop)
    steady = np.abs(np.diff(readings, prepend=np.nan)) <= SETPOINT_NOISE * np.abs(readings)
    steady |= np.isnan(history.readings(first, stop, worst=Flag.DERATED))
    seconds = np.where(
        still, stood, running_total(steady, np.isfinite(readings) * float(history.step))[at]
    )
    held = doubtful & (flagged | (lost_hours >= _FOLLOWED))
    if not held.any():
        return None
    return Restrictions(
        (held * np.minimum(seconds, LONGEST)).astype(np.int64), power, lost_hours * still
    )


def long_stops(
    history: History, scale: Scale, expected: Expected, first: int, until: int
) -> list[list[int]]:
    """The start and end, in seconds since 1970, of each long stop between `first` and `until`.

    A stop is long if it lasted `_REPORTED` seconds and lost twice `LONG_STOP` hours of full output,
    by what the weather promised (`expected`).
    """
    begin, stop = max(int(history.count_by(first)), 0), int(history.count_by(until))
    if stop <= begin:
        return []
    stood, lost_hours = standstill(history, scale, expected, begin, stop)
    last = np.flatnonzero(
        (stood >= _REPORTED) & (lost_hours >= 2 * LONG_STOP) & (np.append(stood[1:], 0) == 0)
    )
    firsts = np.flatnonzero(np.diff(stood > 0, prepend=False) & (stood > 0))
    spans = np.column_stack([firsts[firsts.searchsorted(last, "right") - 1], last + 1]) + begin
    return (history.start + history.step * spans).tolist()  # type: ignore[no-any-return]


def capped_by_chance(power: FloatArray, cap: FloatArray, chance: FloatArray) -> FloatArray:
    """Quantiles of a mixture: the forecast `power`, or with this `chance` that power cut off at
    `cap`.

    The last axis has the quantiles, and then the two ends of the band for single readings. Those
    ends keep their distance from the 5% and 95% quantiles, unless such a quantile is at the cap.
    """
    knots, band = power[..., :-2], power[..., -2:]
    cap, chance = cap[..., None], chance[..., None]
    # Above the cap only the free share of outcomes is left, so its quantiles are read lower down.
    free_levels = (LEVELS - chance) / np.maximum(1 - chance, 1e-9)
    free = value_at(knots, np.broadcast_to(np.interp(free_levels, LEVELS, SCORES), knots.shape))
    mixed = np.maximum(np.minimum(knots, cap), np.where(free_levels > 0, free, -np.inf))
    mixed = np.where(chance > 0, mixed, knots)
    ends = [1, -2]
    margin = np.where(mixed[..., ends] == cap, 0, band - knots[..., ends])
    return np.concatenate([mixed, mixed[..., ends] + margin], axis=-1)
