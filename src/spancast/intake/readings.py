"""Decide where each new reading goes: onto the grid, into waiting, or out with a note.

No reading is dropped in silence. `place` changes only the trial history that it is given, so a
refusal leaves the site as it was.
"""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, FloatArray, IntArray
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.regrid import averaged
from spancast.intake.delivery import Delivery, Rows
from spancast.intake.grid import LONGEST_STEP
from spancast.notes import Note, tell
from spancast.quality import stamps, thresholds, units
from spancast.quality.codes import is_sentinel, is_wrapped
from spancast.quality.flags import Flag
from spancast.readings.series import could_be_cut_from
from spancast.readings.values.power import scale_of

_LONGEST_WAIT = 7 * DAY
"""How long a reading waits for the others that would fill a place of the grid with it."""


class Placed(NamedTuple):
    """What is to become of a delivery's readings."""

    places: IntArray
    values: FloatArray
    """The mean of the readings in each of those places of the grid."""
    waiting: FloatArray
    """(rows, 3) As `Intake.finer`."""
    until: int
    """The end of the last reading that is taken, or zero."""


def place(
    history: History, waiting: FloatArray, new: Rows, issued: int | None, name: str
) -> Placed:
    """Check new readings and those that were `waiting`, and average them onto the history's grid.

    Padding and future readings are left out, lone ones wait, and a changed zone, unit or site is
    refused. The history's start moves back if readings come from before it. `issued` is up to when
    the user expects readings, if they said so, and `name` is what messages call the source.
    """
    placing = _Placing(history, name)
    rows, alone = placing.without_strays(placing.timely(new, issued), Rows.of(waiting), issued)
    rows = placing.within_memory(rows)
    if len(rows):
        history.reach_back(int(rows.starts[0]))
    is_coarse = rows.durations > max(history.step, history.reading_step)
    coarse, rows = rows[is_coarse], rows[~is_coarse]
    places, values = averaged(rows.starts, rows.durations, rows.values, history.start, history.step)
    parts = placing.parts_of_places(rows, places)
    places, values = placing.with_coarse(places, values, coarse)
    if len(history.values):
        placing.refuse_changed_feed(places, values)
    waiting, until = np.concatenate([parts.table, alone.table]), int(rows.ends.max(initial=0))
    return Placed(places, values, waiting, until)


def latest_possible(history: History, now: int) -> float:
    """The last moment at which a reading can have started, by the computer's clock.

    A site whose readings all lie in the future is a simulation, and has no such limit.
    """
    latest = now + (thresholds.CLOCK_SKEW if history.clock.zone else thresholds.FARTHEST_ZONE)
    return np.inf if max(history.start, history.end - DAY) > latest else latest


@dataclass
class _Placing:
    """The steps of `place`, which share a history and the name of the source."""

    history: History
    name: str

    def _note(self, code: str, rows: Rows, finding: str, remedy: str = "") -> None:
        """Say what was found of these rows, if there are any, with their count and times."""
        if len(rows):
            first, last = (self.history.clock.text(at) for at in rows.starts[[0, -1]])
            which = (
                f"{len(rows):,}, from {first} to {last}" if len(rows) > 1 else f"one, at {first}"
            )
            sentence = f"{self.name}: {finding}: {which}."
            tell(Note(code, sentence, remedy, span=(first, last)))

    def _is_accepted(self, moment: int) -> bool:
        return bool(self.history.is_accepted(self.history.count_by(np.array([moment])))[0])

    def timely(self, rows: Rows, issued: int | None) -> Rows:
        """The rows without trailing zeros for times not yet read, or stamps in the future.

        Both are noted. `issued` is up to when the user expects readings, if they said so.
        """
        history, now = self.history, int(time.time())
        latest, (low, high) = latest_possible(history, now), history.envelope
        if len(rows) and rows.values[-1] == 0 and rows.ends[-1] > history.end:
            to_midnight = bool(history.clock.local(rows.ends[-1]) % DAY == 0)
            # A plain clock may be that of any zone, so the computer's clock alone does not tell.
            knows_now = latest < np.inf and (history.clock.zone or to_midnight)
            presents = filter(None, [issued, now + thresholds.CLOCK_SKEW if knows_now else None])
            is_never_zero = not history.generates and low > thresholds.SAME_LEVEL * high
            first = stamps.start_of_padding(
                rows.starts,
                rows.values,
                float(history.values[-1:].sum()),
                high - low,
                min(presents, default=None),
                to_midnight and is_never_zero,
            )
            if first is not None and not self._is_accepted(int(rows.starts[first])):
                finding = "zeros that look like padding for times not yet read were left out"
                remedy = "Leave such cells blank, or pass --accept if they are real."
                self._note("readings-padding", rows[first:], finding, remedy)
                rows = rows[:first]
        future = rows.starts > latest
        finding = "readings stamped in the future were left out"
        self._note(
            "readings-future", rows[future], finding, "Check the stamps and their time zone."
        )
        return rows[~future]

    def without_strays(self, new: Rows, waiting: Rows, issued: int | None) -> tuple[Rows, Rows]:
        """The rows to take, and those that stand alone after a gap and wait to be confirmed.

        A lone reading would move the model's clock past readings that are still to come. It is
        taken when a neighbour arrives after the same gap, or when the other readings pass it.
        """
        history = self.history
        waiting = waiting[~np.isin(waiting.starts, new.starts)] if len(waiting) else waiting
        fresh = new[new.ends > history.end]
        is_ahead = np.zeros(len(waiting), bool)
        if len(fresh) and fresh.starts[0] - history.end <= thresholds.STRAY_GAP:
            is_ahead = waiting.starts >= fresh.ends[-1] + history.period
        rows = (
            Rows.of(np.concatenate([new.table, waiting[~is_ahead].table])) if len(waiting) else new
        )
        read_until = history.end if len(history.values) else None
        kept = len(rows) - stamps.count_of_strays(rows.starts, rows.ends, read_until)
        presents = [moment for moment in (int(time.time()), issued) if moment]
        for at in range(kept, len(rows)):
            is_due = min(abs(now - rows.ends[at]) for now in presents) <= thresholds.NEAR_PRESENT
            kept = at + 1 if is_due or self._is_accepted(int(rows.starts[at])) else kept
        alone = rows[kept:]
        self._note(
            "readings-stray",
            alone[np.isin(alone.starts, new.starts)],
            "a reading that stands alone, long after the others, waits until another joins it",
            "Pass --accept to take it now, or --withdraw if it is misdated.",
        )
        return rows[:kept], Rows.of(np.concatenate([alone.table, waiting[is_ahead].table]))

    def within_memory(self, rows: Rows) -> Rows:
        """The rows without those older than the model keeps, unless its grid already reaches them.

        A first fit takes all, since a backtest starts from the old ones, and then forgets them.
        """
        history = self.history
        end = max(history.end, int(rows.ends.max(initial=0)))
        oldest = min(end - history.memory, history.start if len(history.values) else end)
        is_old = rows.starts < oldest
        # A file that grows for years repeats, with each update, what was forgotten long ago.
        is_rolling = end > history.end > history.start + history.memory - 31 * DAY
        if not is_rolling:
            finding = (
                f"a model keeps {history.memory // DAY:,} days, so older readings are not kept"
            )
            self._note("readings-forgotten", rows[is_old], finding)
        return rows[~is_old] if len(history.values) else rows

    def parts_of_places(self, rows: Rows, filled: IntArray) -> Rows:
        """The last week's rows that cover only part of a grid step, and so wait for the rest.

        Older ones are noted if no step that they touch has a value. `filled` are the indices of the
        steps that this delivery fills.
        """
        history = self.history
        parts = rows[rows.durations % history.step > 0]
        recent = parts.starts > rows.starts.max(initial=0) - _LONGEST_WAIT
        if not recent.all():
            old = parts[~recent]
            touched = history.count_by(np.array([old.starts, old.ends - 1]))
            held = np.union1d(filled, np.flatnonzero(~np.isnan(history.values)))
            finding = f"readings that fill no whole {history.step / MINUTE:g} minutes were left out"
            self._note("readings-incomplete", old[np.isin(touched, held).sum(axis=0) == 0], finding)
        return parts[recent]

    def with_coarse(
        self, places: IntArray, values: FloatArray, coarse: Rows
    ) -> tuple[IntArray, FloatArray]:
        """Add readings that are coarser than the grid to the `values` at the indices `places`.

        They fill only gaps. Coarse readings after the newest fine one are refused, since the feed
        itself has then become too coarse.
        """
        if not len(coarse):
            return places, values
        history = self.history
        size = max(len(history.values), int(places.max(initial=-1)) + 1)
        if len(history.values) and history.count_by(coarse.starts[-1]) >= size:
            step = max(history.step, history.reading_step)
            raise InputError(
                f"{self.name}: the readings are {coarse.durations.max() / MINUTE:g} minutes apart, "
                f"and the model needs them every {step / MINUTE:g}. Fit a new model on the "
                "coarser feed."
            )
        is_usable = coarse.durations <= LONGEST_STEP
        finding = f"readings over {LONGEST_STEP // HOUR} hours long were left out"
        self._note("readings-too-coarse", coarse[~is_usable], finding)
        rows = coarse[is_usable]
        more, means = averaged(
            rows.starts, rows.durations, rows.values, history.start, history.step
        )
        held = np.union1d(places, np.flatnonzero(~np.isnan(history.values)))
        is_gap = (more < size) & ~np.isin(more, held)
        finding = "coarser readings than the model's were used only where it had none"
        self._note("readings-coarse", rows, finding)
        order = np.argsort(both := np.concatenate([places, more[is_gap]]))
        return both[order], np.concatenate([values, means[is_gap]])[order]

    def refuse_changed_feed(self, places: IntArray, values: FloatArray) -> None:
        """Refuse readings whose zone, unit or site has changed, unless they were accepted."""
        history, known = self.history, self.history.values
        plain = ~is_sentinel(values) & ~history.is_accepted(places)
        plain &= ~(is_wrapped(values, history.envelope[1]) & history.generates)
        places, values = places[plain], values[plain]
        if not len(places):
            return
        low, high = history.envelope
        size = max(abs(low), high, float(history.highest(history.end)))
        is_dead, again = history.flags[-1] == Flag.DEAD, places[places < len(known)]
        if shift := len(again) and stamps.clock_shift(known, places, values, history.step):
            cause = (
                f"these are readings already taken, moved by {shift / HOUR:+g} h, so the feed's "
                "time zone has changed"
            )
        elif way := units.readings_unit_change(known, places, values, size, history.step, is_dead):
            cause = (
                f"the readings are far {way} than this site's, so the feed's unit seems to have "
                "changed"
            )
        elif count := len(again) and self._count_rewritten(again, values[: len(again)]):
            cause = f"it would change {count:,} sound readings by much, so it may be another site's"
        else:
            return
        first, last = (
            history.clock.text(history.start + at * history.step) for at in places[[0, -1]]
        )
        raise InputError(
            f"{self.name}: {cause}. The model is unchanged. Mend the readings or, if they are "
            f"right, pass --accept {first}/{last}."
        )

    def _count_rewritten(self, places: IntArray, values: FloatArray) -> int:
        """How many sound readings at these grid indices the new `values` would change by much.

        It is 0 for a day's worth or less. Old readings that repeat a neighbour do not count, since
        they may have come from a coarser export.
        """
        history = self.history
        old, apart = history.values[places], max(history.reading_step // history.step, 1)
        sound = history.flags[places] == Flag.OK
        for neighbours in (places - apart, places + apart):
            sound &= old != history.values.take(neighbours, mode="clip")
        span = history.envelope[1] - history.envelope[0]
        return stamps.count_rewritten(old, values, sound, span, history.step)


def without_cut_row(history: History, waiting: FloatArray, delivery: Delivery) -> Rows:
    """The delivery's readings, less a last line that has lost the digits of a known reading."""
    rows, file = delivery.rows, delivery.file
    if not (file and file.habits and (last := file.unfinished) is not None):
        return rows
    start = delivery.starts[last]
    at = int(history.count_by(start))
    known = np.append(waiting[waiting[:, 0] == start, 2], history.readings(at, at + 1))[0]
    scale = (
        scale_of(file.habits.unit, delivery.durations[last], False) * (-1) ** file.habits.negated
    )
    if np.isnan(known) or not could_be_cut_from(delivery.values[last] / scale, known / scale):
        return rows
    sentence = f"the last line is cut short, so the known reading of {known:g} stays."
    tell(Note("last-line-cut", f"{delivery.name}: {sentence}"))
    return rows[rows.starts != start]


def note_over_capacity(history: History, capacity: float, first: int, name: str) -> None:
    """Tell if the readings from index `first` on, and the last week's, often pass --capacity."""
    stop, ceiling = len(history.values), history.ceiling(history.end, capacity)
    if not (history.readings(first, stop) > ceiling).any():
        return
    recent = history.readings(min(first, stop - 7 * DAY // history.step), stop)
    if len(over := recent[recent > ceiling]) < thresholds.FEWEST_OVER_CAPACITY:
        return
    sentence = (
        f"With {name}, {len(over):,} readings pass --capacity {capacity:g} by much, up to "
        f"{over.max():g}. No band holds them."
    )
    remedy = "Check the unit, and fit again with a higher --capacity or none."
    tell(Note("capacity-passed", sentence, remedy))
