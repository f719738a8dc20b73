"""A plant that stands still in good weather, or is held at a setpoint, and how long that lasts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.calibration.knots import LEVELS, SCORES, value_at
from spancast.history.history import History
from spancast.methods.generation.scale import Scale
from spancast.quality.flags import Flag
from spancast.quality.held_back import stands_still
from spancast.quality.thresholds import SETPOINT_NOISE

LONGEST = 14 * DAY
"""A stop is traced back no further."""
LONG_STOP = 1.5
"""A stop with this `missed` teaches the power curve nothing."""
_FOLLOWED, _REPORTED = 0.5, 12 * HOUR
_FORECAST_ERROR, _DIM = 0.3, 0.15

Expected = Callable[[IntArray], FloatArray]
"""The share of its scale that the weather promised at each moment. NaN where there is none."""


def runs(inside: BoolArray, amounts: FloatArray) -> FloatArray:
    """The running sum of `amounts`, which starts again wherever `inside` is false."""
    total = np.cumsum(np.where(inside, amounts, 0))
    return np.asarray(total - np.maximum.accumulate(np.where(inside, 0, total)))


def standstill(
    history: History, scale: Scale, expected: Expected, first: int, stop: int
) -> tuple[FloatArray, FloatArray]:
    """For each place: the seconds for which the plant has stood, and what it has `missed`.

    That is the promised share, less a usual forecast error, summed over those hours. A gap neither
    ends a stop nor adds to it, and no place depends on a later one.
    """
    ends = history.start + history.step * np.arange(first + 1, stop + 1)
    power, full = history.readings(first, stop), scale.full(history, ends)
    still, missed = stands_still(power, full), np.zeros(len(ends))
    if still.any():
        moments = ends[still]
        scales = scale.in_service_at(history, moments - history.step, history.step, moments)
        if len(lit := np.flatnonzero(still)[scales > _DIM * full[still]]):
            promised = np.fmax(expected(ends[lit] - history.step // 2) - _FORECAST_ERROR, 0)
            missed[lit] = promised * history.step / HOUR
    unbroken = still | np.isnan(power)
    return runs(unbroken, still * float(history.step)), runs(unbroken, missed)


@dataclass
class Holds:
    """For each issue, what the plant was held at when last read."""

    seconds: IntArray
    """For how long. Zero where it ran freely."""
    power: FloatArray
    missed: FloatArray
    covered: BoolArray | bool = False
    """Whether `power` is the most that it gave, as under snow, rather than a steady level."""

    def chance(self, lead: IntArray) -> FloatArray:
        """That it still holds after `lead`. Repair times are heavy-tailed: as a Pareto law with
        index one, a hold is as likely as not to last as long again."""
        return np.asarray(self.seconds[:, None] / (self.seconds[:, None] + lead))


def holds_at(history: History, scale: Scale, expected: Expected, latest: IntArray) -> Holds | None:
    """From the readings that end at `latest`. None if the plant ran freely at all of them."""
    last = history.count_by(latest) - 1
    if last.max() < 0:
        return None
    power, flagged = history.values[last], history.flags[last] == Flag.HELD
    still = stands_still(power, scale.full(history, latest))
    if not (doubtful := (last >= 0) & (flagged | still)).any():
        return None
    first, stop = int(last[doubtful].min()) - LONGEST // history.step, int(last[doubtful].max()) + 1
    at = np.where(doubtful, last - first, 0)
    stood, missed = (part[at] for part in standstill(history, scale, expected, first, stop))
    readings = history.readings(first, stop)
    steady = np.abs(np.diff(readings, prepend=np.nan)) <= SETPOINT_NOISE * np.abs(readings)
    steady |= np.isnan(history.readings(first, stop, Flag.DERATED))
    seconds = np.where(still, stood, runs(steady, np.isfinite(readings) * float(history.step))[at])
    held = doubtful & (flagged | (missed >= _FOLLOWED))
    if not held.any():
        return None
    return Holds((held * np.minimum(seconds, LONGEST)).astype(np.int64), power, missed * still)


def long_stops(
    history: History, scale: Scale, expected: Expected, first: int, until: int
) -> list[list[int]]:
    """The start and end of each stop between two moments that is worth a report."""
    begin, stop = max(int(history.count_by(first)), 0), int(history.count_by(until))
    if stop <= begin:
        return []
    stood, missed = standstill(history, scale, expected, begin, stop)
    last = np.flatnonzero(
        (stood >= _REPORTED) & (missed >= 2 * LONG_STOP) & (np.append(stood[1:], 0) == 0)
    )
    firsts = np.flatnonzero(np.diff(stood > 0, prepend=False) & (stood > 0))
    spans = np.column_stack([firsts[firsts.searchsorted(last, "right") - 1], last + 1]) + begin
    return (history.start + history.step * spans).tolist()  # type: ignore[no-any-return]


def capped_by_chance(power: FloatArray, cap: FloatArray, chance: FloatArray) -> FloatArray:
    """Quantiles and range band (last axis) of power that is capped with some chance."""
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
