"""Put rows at any step onto a regular grid: means by their overlap, instants by interpolation."""

import math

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
    """The places, in steps from `origin`, that the rows cover whole, and the mean of each.

    Each row counts by its overlap. With `lacking`, a place that is covered in part is given too,
    and has that value for the rest of its time. `values` must then have one axis.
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
    if lacking is not None:
        return places, bases + (sums + (step // piece - found) * (lacking - bases)) / (
            step // piece
        )
    whole = found == step // piece
    return places[whole], (bases + sums / (step // piece))[whole]


def interpolated(
    moments: IntArray, runs: IntArray, values: FloatArray, phase: int, step: int, longest_gap: int
) -> tuple[IntArray, IntArray, FloatArray]:
    """Slots, runs and values at the instants `phase + slot * step`, within each run alone.

    The rows are sorted by run, then by moment.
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
