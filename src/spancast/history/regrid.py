"""Put rows at any step onto a regular grid, and a grid's readings into periods."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spancast.arrays import FloatArray, IntArray


def _counting(counts: IntArray) -> IntArray:
    """0, 1, ... up to each count in turn."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts))


def averaged(
    starts: IntArray,
    durations: IntArray,
    values: FloatArray,
    origin: int,
    step: int,
    lacking: float | None = None,
) -> tuple[IntArray, FloatArray]:
    """Time-weighted means of rows of any durations, on a grid of `step` seconds from `origin`.

    Returns the indices of the steps that are covered whole, and their means. With `lacking`, a step
    that is covered in part is given too, with that value for the rest of its time, and `values`
    must have one axis. Where rows overlap, the first counts.
    """
    offsets = starts - origin
    if not len(starts) or ((durations == step).all() and not (offsets % step).any()):
        return offsets // step, values
    piece = math.gcd(step, int(np.gcd.reduce(durations)), int(np.gcd.reduce(offsets)))
    counts = durations // piece
    pieces, first = np.unique(np.repeat(offsets // piece, counts) + _counting(counts), True)
    places, starts_at, found = np.unique(pieces * piece // step, True, return_counts=True)
    pieces_values = np.repeat(values, counts, axis=0)[first]
    # Summing differences keeps a flat stretch exactly flat.
    bases = pieces_values[starts_at]
    sums = np.add.reduceat(pieces_values - np.repeat(bases, found, axis=0), starts_at, axis=0)
    count = step // piece
    if lacking is not None:
        return places, bases + (sums + (count - found) * (lacking - bases)) / count
    return places[found == count], (bases + sums / count)[found == count]


def interpolated(
    moments: IntArray, runs: IntArray, values: FloatArray, phase: int, step: int, longest_gap: int
) -> tuple[IntArray, IntArray, FloatArray]:
    """Interpolate each forecast run linearly onto the instants `phase + slot * step`.

    The rows are sorted by their run's issue time, `runs`, and then by moment. Gaps longer than
    `longest_gap` seconds are not bridged. Returns each new row's slot, run and values.
    """
    offsets, gaps = moments - phase, np.diff(moments)
    joined = (np.diff(runs) == 0) & (gaps <= longest_gap)
    if not (offsets % step).any() and (gaps[joined] == step).all() and not np.isnan(values).any():
        return offsets // step, runs, values
    first = -(-offsets // step)
    counts = np.where(np.append(joined, False), np.diff(first, append=0), offsets % step == 0)
    slots = np.repeat(first, counts) + _counting(counts)
    # Laying the runs end to end, far apart, lets one interpolation serve them all.
    shifts = np.unique(runs, return_inverse=True)[1] * (np.ptp(moments) + 2 * longest_gap)
    wanted, given = slots * step + np.repeat(shifts, counts), offsets + shifts
    found = np.full((len(slots), values.shape[1]), np.nan)
    for column, target in zip(values.T, found.T, strict=True):
        known = given[~np.isnan(column)]
        if len(known):
            after = known.take(known.searchsorted(wanted), mode="clip")
            before = known.take(known.searchsorted(wanted, "right") - 1, mode="clip")
            near = (before <= wanted) & (wanted <= after) & (after - before <= longest_gap)
            target[near] = np.interp(wanted[near], known, column[~np.isnan(column)])
    return slots, np.repeat(runs, counts), found


@dataclass
class Periods:
    """The readings within some periods, which run along the first axis of `readings`.

    A period with a reading missing has NaN for every statistic, so gaps stay gaps.
    """

    readings: FloatArray

    @cached_property
    def low(self) -> FloatArray:
        """The lowest reading of each period."""
        return np.asarray(self.readings.min(axis=0))

    @cached_property
    def high(self) -> FloatArray:
        """The highest reading of each period."""
        return np.asarray(self.readings.max(axis=0))

    @cached_property
    def mean(self) -> FloatArray:
        """The mean of each period, which is what is forecast."""
        if len(self.readings) == 1:
            return self.last
        # Summed in order, so that the bits do not depend on the array's shape.
        mean: FloatArray = sum(self.readings[1:], self.readings[0]) / len(self.readings)
        # Rounding must not lift a plateau's mean above the plateau.
        return np.asarray(np.minimum(np.maximum(mean, self.low), self.high))

    @cached_property
    def spread(self) -> FloatArray:
        """The standard deviation of the readings."""
        return np.asarray(np.sqrt(sum((self.readings - self.mean) ** 2) / len(self.readings)))

    @cached_property
    def last(self) -> FloatArray:
        """The last reading of each period."""
        return np.asarray(self.readings[-1])

    def interval(self, kind: str) -> tuple[FloatArray, FloatArray]:
        """The `min-max` or `mean-sd` interval of each period (Ak et al. 2013, section 4)."""
        if kind == "mean-sd":
            return self.mean - self.spread, self.mean + self.spread
        return self.low, self.high
