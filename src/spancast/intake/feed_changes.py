"""Refuse readings whose unit, clock or site has changed, although no header says so."""

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.errors import InputError
from spancast.history.history import History
from spancast.quality.flags import OTHER_UNIT, Flag, is_sentinel

_FEWEST_DIFFERENT = 3
_TINY = 1 / 500
_REWRITTEN = 0.05


def refuse_changed_feed(history: History, places: IntArray, values: FloatArray, name: str) -> None:
    """Readings that the user has accepted are not looked at."""
    plain = ~is_sentinel(values) & ~history.is_accepted(places)
    places, values = places[plain], values[plain]
    if not len(places):
        return
    overlaps = places[0] < len(history.values)
    if shift := overlaps and _shift_against_known(history, places, values):
        cause = (
            f"these are readings already taken, moved by {shift / HOUR:+g} h, so the feed's time "
            "zone has changed"
        )
    elif change := _change_of_size(history, places, values):
        cause = (
            f"the readings are far {change} than this site's, so the feed's unit seems to have "
            "changed"
        )
    elif count := overlaps and _rewritten(history, places, values):
        cause = f"it would change {count:,} sound readings by much, so it may be another site's"
    else:
        return
    first, last = (history.clock.text(history.start + at * history.step) for at in places[[0, -1]])
    raise InputError(
        f"{name}: {cause}. The model is unchanged. Mend the readings or, if they are right, pass "
        f"--accept {first}/{last}."
    )


def _shift_against_known(history: History, places: IntArray, values: FloatArray) -> int:
    """The seconds by which the first readings, if they repeat known ones, have moved."""
    head = places < len(history.values)
    places, values = places[head][:200], values[head][:200]
    if (different := len(np.unique(values))) < 2 * _FEWEST_DIFFERENT:
        return 0

    def agreement(shift: int) -> float:
        known = history.values.take(places - shift // history.step, mode="clip")
        return len(np.unique(values[known == values])) / different

    if agreement(0) > 0.5:
        return 0
    best = max(range(-14 * HOUR, 14 * HOUR + 1, max(history.step, HOUR // 2)), key=agreement)
    return best if agreement(best) > 0.7 else 0


def _change_of_size(history: History, places: IntArray, values: FloatArray) -> str | None:
    """New readings are judged together with their like from earlier updates."""
    size = max(abs(history.envelope[0]), history.envelope[1], float(history.highest(history.end)))
    magnitudes = np.abs(values)
    if magnitudes.max() <= OTHER_UNIT * size and magnitudes.min() > _TINY * size:
        return None
    known = places < len(history.values)
    old = history.values[places[known]]
    again, old = (one[np.abs(old) > 0.02 * size] for one in (values[known], old))
    if len(old) and not (again == old).any() and np.isclose(1000 * again, old, rtol=0.01).any():
        return "smaller"
    settled, new = _end_of_ordinary(history.values, size), values[~known]
    odd = history.values[settled:][~np.isnan(history.values[settled:])]
    continued = np.concatenate([odd, new]) if len(new) else new
    for stretch in (values, continued):
        huge = np.abs(stretch) > OTHER_UNIT * size
        if _are_several(stretch[huge]) and huge.mean() > 0.3:
            return "larger"
    # A load's collapse is flagged and not followed, so its forecast can still go out.
    if history.flags[-1] == Flag.DEAD or not _are_several(continued):
        return None
    if np.abs(continued).max() > _TINY * size:
        return None
    after_a_gap = not len(odd) and places[~known][0] > len(history.values)
    past = history.values[:settled]
    past = np.append(past[~np.isnan(past)], [np.nan] * int(after_a_gap))
    lasted = len(continued) * history.step
    return "smaller" if _are_thousandths(continued, past, size, lasted) else None


def _are_several(values: FloatArray) -> bool:
    return len(values) >= _FEWEST_DIFFERENT and len(np.unique(values)) >= _FEWEST_DIFFERENT


def _end_of_ordinary(values: FloatArray, size: float, reach: int = 256) -> int:
    """The place after the last reading that is zero, or neither tiny nor huge."""
    tail = np.abs(values[-reach:])
    ordinary = np.flatnonzero((tail == 0) | ((tail > _TINY * size) & (tail <= OTHER_UNIT * size)))
    if len(ordinary):
        return len(values) - len(tail) + int(ordinary[-1]) + 1
    return _end_of_ordinary(values, size, 16 * reach) if reach < len(values) else 0


def _are_thousandths(values: FloatArray, past: FloatArray, size: float, lasted: int) -> bool:
    """Whether tiny readings are a site's real ones over a thousand. A calm gives tiny ones too."""
    if np.nanmin(past, initial=0) < -0.1 * size:  # net load has both signs
        values, past = np.abs(values), np.abs(past)
    tiny, scaled, before = _TINY * size, 1000 * values, past[-1:].sum()
    different = len(np.unique(values[values > 0]))
    if np.mean(values > 0) < 0.7 or different < _FEWEST_DIFFERENT:
        return False
    # A plant that is shut down can also drop to a trickle. Once it has, that is believed.
    has_dropped = ((past[:-1] > 0.1 * size) & (past[1:] > 0) & (past[1:] <= tiny)).any()
    if before > 0.1 * size and abs(scaled[0] - before) < 0.5 * before and not has_dropped:
        return True
    # Otherwise they must outlast every calm here and, if power faded into them, swing for a day.
    sudden = not 0 < before < 0.02 * size and scaled.max() > 0.1 * size
    if not sudden and (lasted < DAY or np.ptp(scaled) < 0.4 * size):
        return False
    varying = (past > 0) & (past <= tiny) & (np.diff(past, prepend=0) != 0)
    longest = np.diff(np.flatnonzero(np.concatenate([[True], ~varying, [True]]))).max() - 1
    return bool(different > 2 * longest + 2)


def _rewritten(history: History, places: IntArray, values: FloatArray) -> int:
    """How many sound readings would change by much, if that is over a day's worth.

    Zeros do not count, since they often stand in for readings that come late.
    """
    known = places < len(history.values)
    old, sound = history.values[places[known]], history.flags[places[known]] == Flag.OK
    span = history.envelope[1] - history.envelope[0]
    count = np.count_nonzero(sound & (old != 0) & (np.abs(values[known] - old) > _REWRITTEN * span))
    return int(count) if count * history.step > DAY else 0
