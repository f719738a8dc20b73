"""Keep back the readings that would wrongly move a model's clock forward."""

import time

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE
from spancast.history.history import History
from spancast.intake.rows import Rows

_SKEW, _FARTHEST_ZONE = 5 * MINUTE, 14 * HOUR
_STRAY_GAP, _RECENT = 12 * HOUR, 3 * HOUR
_RESTING = 0.02


def timely(history: History, rows: Rows, issued: int | None) -> tuple[Rows, Rows, list[str]]:
    """The rows to take, a last one that waits to be confirmed, and what to tell the user.

    `issued` is up to when the user expects readings, if they said so.
    """
    text, notes = history.clock.text, []
    now = int(time.time())
    today = now + (_SKEW if history.clock.zone else _FARTHEST_ZONE)
    # A site whose readings all lie in the future is a simulation, and has no today.
    simulated = max(history.start, history.end - DAY) > today
    if (first := _start_of_padding(history, rows, issued, None if simulated else now)) is not None:
        notes.append(
            f"the zeros from {text(rows.starts[first])} on look like padding for times not yet "
            "read, and were left out. Leave such cells blank, or pass --accept if they are real"
        )
        rows = rows[:first]
    if not simulated and (future := rows.starts > today).any():
        notes.append(
            f"readings stamped in the future were left out: {future.sum():,}, from "
            f"{text(rows.starts[future][0])}. Check the stamps and their time zone"
        )
        rows = rows[~future]
    waiting = rows[:0]
    while len(rows) and _last_is_stray(history, rows, [now, issued]):
        rows, waiting = rows[:-1], rows[-1:]
    if len(waiting):
        notes.append(
            f"the reading at {text(waiting.starts[0])} stands alone, long after the others. It is "
            "taken only once another follows it, or with --accept"
        )
    return rows, waiting, notes


def _last_is_stray(history: History, rows: Rows, presents: list[int | None]) -> bool:
    """A feed that returns after a gap does so at the present, or with more than one reading."""
    if len(rows) == 1 and not len(history.values):
        return False
    start, end = int(rows.starts[-1]), int(rows.ends[-1])
    before = max(history.end, int(rows.ends[-2]) if len(rows) > 1 else history.end)
    expected = any(moment and abs(moment - end) <= _RECENT for moment in presents)
    return start - before > _STRAY_GAP and not expected and not _accepted(history, start)


def _start_of_padding(
    history: History, rows: Rows, issued: int | None, now: int | None
) -> int | None:
    """Exports often fill the rest of the day with zeros. Where do those of the last rows start?"""
    if not len(rows) or rows.values[-1] != 0 or rows.ends[-1] <= history.end:
        return None
    first = len(rows) - int(np.logical_and.accumulate(rows.values[::-1] == 0).sum())
    end, (low, high) = int(rows.ends[-1]), history.envelope
    to_midnight = history.clock.local(end) % DAY == 0 and first < len(rows) - 1
    # A plain clock may be that of any zone, so the present alone does not tell.
    present = [issued, now + _SKEW if now and (history.clock.zone or to_midnight) else None]
    unread = rows.starts >= min([end, *(moment for moment in present if moment)])
    before = rows.values[first - 1] if first else history.values[-1:].sum()
    sudden = end - rows.starts[first] <= DAY and abs(before) > _RESTING * (high - low)
    if unread[-1]:
        first = first if sudden else max(first, int(unread.argmax()))
    elif not (sudden and to_midnight and not history.generates and low > _RESTING * high):
        return None
    return None if _accepted(history, int(rows.starts[first])) else first


def _accepted(history: History, moment: int) -> bool:
    return bool(history.is_accepted(history.count_by(np.array([moment])))[0])
