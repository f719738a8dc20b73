"""The past periods from which a power curve is learned: one an hour, when the plant ran freely."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.history.history import History
from spancast.methods.generation.scale import Scale
from spancast.methods.generation.stops import LONG_STOP, Expected, running_total, standstill
from spancast.quality.flags import Flag

_STOP_CONTEXT = 3 * DAY
"""How far before the first period a stop is traced back."""


@dataclass
class PastPeriods:
    """Past periods with their weather and their power, as examples to learn from."""

    starts: IntArray
    issued: IntArray
    """When the weather that is to be learned from was known."""
    columns: FloatArray
    """(periods, `ahead_names`) at each period's middle."""
    warped: FloatArray
    """The warped share of its scale that the plant gave."""
    weights: FloatArray
    """Each period's sample weight: its scale, as a share of full power."""

    def select(self, chosen: BoolArray | slice) -> "PastPeriods":
        return PastPeriods(*(part[chosen] for part in vars(self).values()))


def spacing(history: History) -> int:
    """The seconds between learned periods. Closer ones tell a weather model nothing new."""
    return max(HOUR // history.period, 1) * history.period


def hourly_starts(history: History, first: int, until: int) -> IntArray:
    """The starts of the periods to train on, one an hour, from `first` up to `until`."""
    every = spacing(history)
    return np.arange(first + (history.start % history.period - first) % every, until, every)


def past_periods(
    history: History, scale: Scale, starts: IntArray, lead: int, worst: Flag = Flag.OK
) -> PastPeriods:
    """Training examples for the power curve: each period's weather, transformed power and weight.

    A period is dropped if it has no weather, a reading flagged above `worst`, or no possible power,
    as at night. Its weather is the forecast from `lead` seconds before it, or else the one known at
    its start.
    """
    power = history.periods(starts, worst).mean
    starts, power = starts[~np.isnan(power)], power[~np.isnan(power)]
    scales = scale.in_service_at(history, starts, history.period, starts)
    middles, issued = starts + history.period // 2, starts - lead
    columns = history.ahead(middles, issued)
    if (late := np.isnan(columns).all(axis=1)).any():
        issued[late], columns[late] = starts[late], history.ahead(middles[late], starts[late])
    warped = scale.warp.forward(power / np.where(scales > 0, scales, np.nan))
    past = PastPeriods(starts, issued, columns, warped, scales / scale.full(history, starts))
    return past.select((scales > 0) & ~np.isnan(columns).all(axis=1))


def in_long_stop(
    history: History, scale: Scale, expected: Expected, starts: IntArray, hindsight: bool
) -> BoolArray:
    """Whether each period ended during a long standstill in weather that should have given power.

    `starts` must rise. With `hindsight` a stop counts from its first hour. Without, it counts only
    once it has lost `LONG_STOP` hours of full output, as live operation would see it.
    """
    if not len(starts):
        return np.zeros(0, bool)
    last = history.count_by(starts + history.period) - 1
    first = int(last[0]) - _STOP_CONTEXT // history.step
    stood, lost_hours = standstill(history, scale, expected, first, int(last[-1]) + 1)
    long = lost_hours >= LONG_STOP
    if hindsight:
        long = running_total(stood[::-1] > 0, long[::-1].astype(float))[::-1] > 0
    return np.asarray(long[last - first])
