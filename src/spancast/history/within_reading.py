"""What a reading that is longer than the period hides of the periods inside it.

The grid repeats such a reading, so a method forecasts the reading's mean. A period's own mean
differs from it by the day's usual slope, and by a part that no reading shows.
"""

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray, known_mean
from spancast.history.history import History

_DAYS = 21
"""Days from which a time of day's usual slope and roughness are taken: three of each weekday."""
_WANDER = 0.25
"""A random walk's variance within a reading is a quarter of that of its step between readings.
Noise without memory adds to it, and shows as steps that reverse."""


def shift_and_spread(
    history: History, known_until: IntArray, targets: IntArray
) -> tuple[FloatArray, FloatArray] | None:
    """How a period's mean differs from that of the longer meter reading that holds it.

    Returns the mean and the standard deviation of that difference (issues, periods), or None if
    readings are no longer than periods. The mean follows the usual slope at that time of day in the
    last three weeks. The variance is that of a random walk plus noise, from the steps between
    readings.
    """
    length = history.reading_step
    if length <= history.period:
        return None
    position = ((targets - history.start) % length + history.period / 2) / length - 0.5
    days_back = (targets + 3 * length - known_until[:, None]) // DAY + 1
    then = (targets - days_back * DAY)[..., None] - DAY * np.arange(_DAYS)
    before, same, after = (_readings_at(history, then + offset) for offset in (-length, 0, length))
    usual_in, usual_out = _mean(same - before), _mean(after - same)
    step_in, step_out = same - before - usual_in[..., None], after - same - usual_out[..., None]
    steps = _mean((step_in**2 + step_out**2) / 2)
    reversals = np.maximum(-_mean(step_in * step_out), 0)
    # Where the usual day bends, it is unknown just when within the reading it does.
    slope, bend = (usual_in + usual_out) / 2, (usual_out - usual_in) / 2
    periods = length / history.period
    variance = _WANDER * (1 - 1 / periods) * (steps + bend**2) + (periods - 1) * reversals
    # The first and last periods of a reading stray furthest from its mean.
    return slope * position, np.sqrt(variance * (0.5 + 6 * position**2))


def _readings_at(history: History, moments: IntArray) -> FloatArray:
    """The reading that covers each moment, or NaN."""
    places = history.count_by(moments)
    first = int(places.min())
    return history.readings(first, int(places.max()) + 1)[places - first]


def _mean(values: FloatArray) -> FloatArray:
    """The mean along the last axis of the values that are there; zero if none is."""
    return np.nan_to_num(known_mean(values, -1))
