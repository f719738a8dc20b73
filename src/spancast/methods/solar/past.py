"""The readings from which clear-sky power is learned, and the plant's size through time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spancast.arrays import DAY, MINUTE, FloatArray, IntArray
from spancast.history.history import History
from spancast.history.periods import Periods
from spancast.quality.flags import Flag

_FINEST = 30 * MINUTE
_HIGH_SUN, _DARK_DAY = 0.6, 0.05
_YEAR_DAYS, _RECENT_DAYS = 365, 45
_USUAL_LEVEL, _RISE, _FALL = 0.85, 0.92, 1.15


@dataclass
class Past:
    """Sound readings in order, averaged to about half an hour."""

    middles: IntArray
    power: FloatArray
    length: int

    @classmethod
    def before(cls, history: History, now: int, span: int) -> Self:
        count = max(_FINEST // history.step, 1)
        first, stop = (int(history.count_by(at)) // count * count for at in (now - span, now))
        first, length = max(first, 0), count * history.step
        power = Periods(history.readings(first, stop, Flag.OK).reshape(-1, count).T).mean
        sound = np.flatnonzero(~np.isnan(power))
        return cls(
            history.start + first * history.step + sound * length + length // 2,
            power[sound],
            length,
        )

    @property
    def lit_days(self) -> int:
        """On how many days the plant gave power, beyond a meter's noise."""
        lit = (
            self.power > 0.1 * np.abs(np.quantile(self.power, [0.01, 0.99])).max()
            if len(self.power)
            else []
        )
        return len(np.unique(self.middles[lit] // DAY))


def daily_ratios(past: Past, clear: FloatArray, noon: float) -> tuple[IntArray, FloatArray]:
    """The end of each day on which the plant ran, and its best ratio to `clear` in high sun."""
    midnight = round(noon) - DAY // 2
    days, first, of_row = np.unique((past.middles - midnight) // DAY, True, True)
    if not len(days):
        return days, np.zeros(0)
    high = clear > np.maximum(
        _HIGH_SUN * np.maximum.reduceat(clear, first)[of_row], 0.1 * clear.max()
    )
    # The mean of two neighbours, since the edge of a cloud can brighten one reading.
    ratios = np.where(high, past.power, 0) / np.where(high, clear, 1)
    best = np.maximum.reduceat((ratios + np.append(ratios[1:], 0)) / 2, first)
    ran = best > _DARK_DAY * max(best.max(), 0)
    return (days[ran] + 1) * DAY + midnight, best[ran]


def trailing_sizes(ratios: FloatArray, last: int) -> FloatArray:
    """The plant's size after each of the `last` days, from that day's ratio and those before it.

    It is a high quantile of the year's days, which a cloudy month does not move. It gives way when
    three recent days stand well above it, or when no recent day comes near it.
    """
    padded = np.concatenate([np.full(_YEAR_DAYS - 1, -np.inf), ratios])
    years = sliding_window_view(padded, _YEAR_DAYS)[-last:]
    counts = np.isfinite(years).sum(axis=1)
    places = _YEAR_DAYS - 1 - ((1 - _USUAL_LEVEL) * counts).astype(np.int64)
    usual = np.sort(years, axis=1)[np.arange(len(years)), places]
    recent = np.sort(years[:, -_RECENT_DAYS:], axis=1)
    return np.asarray(np.clip(usual, _RISE * recent[:, -3], _FALL * recent[:, -1]))
