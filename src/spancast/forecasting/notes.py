"""The notes that go with a forecast, for the command, Python and HTTP alike."""

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray
from spancast.forecasting.issuing import IssuedForecasts
from spancast.forecasting.limits import is_dark, only_dark_between
from spancast.forecasting.parts import blend_notes
from spancast.history.history import History
from spancast.history.vintages import Feed
from spancast.methods.recipe import Recipe
from spancast.notes import Note
from spancast.options import ForecastOptions
from spancast.quality.flags import WORST_FLAG, Flag
from spancast.wording import length_of_time

_LEFT_OUT = {
    Flag.SENTINEL: "a logger's code for no reading",
    Flag.SPIKE: "far outside the site's other readings",
    Flag.STUCK: "stuck at one value",
    Flag.DEAD: "about zero, as from a dead meter or another unit",
    Flag.DARK: "power at night, which a solar plant cannot give",
}
"""The flags that keep a reading out of a forecast, each as a note describes it."""
_ANY_GAP_WITHIN, _ANY_FLAG_WITHIN, _MUCH = 6 * HOUR, DAY, 0.1
"""Any gap, or any flag, that is this recent gets a note. So does this share of older readings."""
_PASSES = 0.05
"""Readings pass a plan if they are above it by this share of the usual highest reading."""


def notes_on(made: IssuedForecasts, recipe: Recipe) -> list[Note]:
    """The notes on one issue: on its readings, its weather, the blend and then the method's own."""
    notes = reading_notes(made.history, int(made.issues.known_until[0]), made.options)
    if missing := made.missing_ahead():
        advice = "Bring its forecast, in --weather or in rows after the last reading."
        notes.append(Note("weather-missing", missing, advice))
    return notes + blend_notes(made) + recipe.notes(made.history.usual, made.options, made.issues)


def reading_notes(
    history: History, known_until: int, options: ForecastOptions | None = None
) -> list[Note]:
    """Notes on the late, missing and flagged readings that bear on a forecast from this moment.

    Any of the latest readings do, and so does a large part of the last day or, for load, the last
    week.
    """
    read_until = int(history.latest(np.array([known_until]), worst=WORST_FLAG)[0])
    if read_until == history.start:
        return []
    notes, text = [], history.clock.text
    is_late = read_until <= known_until - history.period
    if is_late and not only_dark_between(history, options, read_until, known_until):
        span = text(read_until), text(known_until)
        sentence = (
            f"There are no readings since {span[0]}, {length_of_time(known_until - read_until)} "
            "before those that this forecast should have. Its band is wider."
        )
        notes.append(Note("readings-late", sentence, "Check the feed.", span=span))
    stop = int(history.count_by(read_until))
    first = max(stop - (DAY if history.generates else 7 * DAY) // history.step, 0)
    flags, missing = history.flags[first:stop], np.isnan(history.values[first:stop])
    gaps = np.flatnonzero(missing)
    missing[gaps] = ~is_dark(history, options, history.start + (first + gaps) * history.step)

    def account(found: BoolArray, within: int) -> tuple[str, tuple[str, str]] | None:
        """The total length and the first and last time of the readings `found`, as text.

        It is None unless one lies in the last `within` seconds, or they are a large share.
        """
        if not found[-within // history.step :].any() and found.mean() < _MUCH:
            return None
        places = first + np.flatnonzero(found)
        since, until = (
            text(history.start + int(place) * history.step) for place in places[[0, -1]]
        )
        return length_of_time(len(places) * history.step), (since, until)

    notes += _passed_cap_note(history, read_until)
    if not (missing.any() or flags.any()):
        return notes
    if told := account(missing, _ANY_GAP_WITHIN):
        sentence = f"Recent readings are missing: {told[0]} of them, within {'/'.join(told[1])}."
        notes.append(Note("readings-missing", sentence, span=told[1]))
    for flag, meaning in _LEFT_OUT.items():
        if told := account(flags == flag, _ANY_FLAG_WITHIN):
            within = "/".join(told[1])
            sentence = f"This forecast leaves out {told[0]} of recent readings that are {meaning}."
            remedy = f"If they are real, pass --accept {within}."
            if flag is Flag.SENTINEL:
                sentence, remedy = f"{sentence} They lie within {within}.", ""
            notes.append(Note(f"readings-{flag.name.lower()}", sentence, remedy, span=told[1]))
    if flags[-1] == Flag.HELD:
        notes.append(_held_note(history, stop))
    return notes


def _passed_cap_note(history: History, read_until: int) -> list[Note]:
    """A note if the readings were above --available or --limit for two hours of the last day.

    The forecast still keeps to that plan, so the user should check it.
    """
    if not (
        history.fixed_limit or history.has_plan(Feed.AVAILABLE) or history.has_plan(Feed.LIMIT)
    ):
        return []
    starts = history.floor(read_until) - np.arange(history.period, DAY + 1, history.period)
    excess = history.periods(starts, worst=Flag.CAPPED).mean - history.cap(starts, read_until)
    passed = excess > _PASSES * history.envelope[1]
    if (seconds := int(passed.sum()) * history.period) < 2 * HOUR:
        return []
    sentence = (
        f"For {length_of_time(seconds)} of the last day the readings passed --available or "
        f"--limit, by up to {excess[passed].max():.4g}."
    )
    return [Note("plan-passed", sentence, "The forecast keeps to the plan, so check it.")]


def _held_note(history: History, stop: int) -> Note:
    """A note that the plant's output has stood at one value, and since when.

    It looks back from the reading before index `stop`, to the last that differed by over 2% of the
    usual range.
    """
    value, span = history.values[stop - 1], history.envelope[1] - history.envelope[0]
    moved = np.flatnonzero(np.abs(history.values[:stop] - value) > 0.02 * span)
    since = history.start + (int(moved[-1]) + 1 if len(moved) else 0) * history.step
    sentence = (
        f"The plant has stood at about {value:z.4g} since {history.clock.text(since)}: a stop, a "
        "setpoint or a stuck meter. The first hours of this forecast follow that, and later ones "
        "allow for its end."
    )
    return Note("plant-held", sentence, "If you know the plan, give it in --available or --limit.")
