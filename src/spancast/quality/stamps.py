"""Readings whose stamps cannot be trusted: padding, stray stamps, a moved clock, another site's."""

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.quality.thresholds import (
    FARTHEST_ZONE,
    FEWEST_COMPARED,
    REWRITTEN,
    SAME_LEVEL,
    STRAY_GAP,
)

_MOST_COMPARED = 200
"""Readings that are enough to recognise a stretch. It affects only the speed."""


def count_of_strays(starts: IntArray, ends: IntArray, read_until: int | None) -> int:
    """How many of the last readings each stand alone, long after everything before them.

    A feed that returns after a gap brings more than one reading, so these are probably misdated.
    `read_until` is the end of the readings that are already held, if there are any.
    """
    earliest = starts[:1] if read_until is None else np.array([read_until])
    before = np.maximum(np.concatenate([earliest, ends[:-1]]), earliest)
    return int(np.logical_and.accumulate((starts - before > STRAY_GAP)[::-1]).sum())


def start_of_padding(
    starts: IntArray,
    values: FloatArray,
    before: float,
    span: float,
    present: int | None,
    ends_the_day: bool,
) -> int | None:
    """The index at which an export's trailing zeros for times not yet read begin; else None.

    Zeros are such padding if they run on past the `present`, though after a gradual fall only from
    then on. They also are if they come suddenly and `ends_the_day` says that they run to midnight,
    at a site that is never at zero. `before` is the reading before these rows, and `span` the
    site's range.
    """
    if not (zeros := int(np.logical_and.accumulate(values[::-1] == 0).sum())):
        return None
    first = len(values) - zeros
    last_real = values[first - 1] if first else before
    is_sudden = starts[-1] - starts[first] < DAY and abs(last_real) > SAME_LEVEL * span
    if present is not None and starts[-1] >= present:
        return first if is_sudden else max(first, int(starts.searchsorted(present)))
    return first if is_sudden and ends_the_day and zeros > 1 else None


def clock_shift(known: FloatArray, places: IntArray, values: FloatArray, step: int) -> int:
    """The seconds by which readings that repeat `known` ones have moved; zero if they have not.

    `places` are the indices that the new `values` have in `known`, whose readings are `step`
    seconds apart. A shift is found if 70% of their distinct values match under it, and at most half
    without.
    """
    overlap = places < len(known)
    places, values = places[overlap][:_MOST_COMPARED], values[overlap][:_MOST_COMPARED]
    if (different := len(np.unique(values))) < FEWEST_COMPARED:
        return 0

    def agreement(shift: int) -> float:
        moved = known.take(places - shift // step, mode="clip")
        return len(np.unique(values[moved == values])) / different

    if agreement(0) > 0.5:
        return 0
    best = max(range(-FARTHEST_ZONE, FARTHEST_ZONE + 1, max(step, HOUR // 2)), key=agreement)
    return best if agreement(best) > 0.7 else 0


def count_rewritten(
    old: FloatArray, new: FloatArray, sound: BoolArray, span: float, step: int
) -> int:
    """How many `sound` readings would change by much from `old` to `new`; 0 up to a day's worth.

    More than that suggests another site's file. `span` is the site's range, and `step` is in
    seconds. Old zeros do not count, since they often stand in for readings that come late.
    """
    count = np.count_nonzero(sound & (old != 0) & (np.abs(new - old) > REWRITTEN * span))
    return int(count) if count * step > DAY else 0
