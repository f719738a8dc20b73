"""What a solar plant's readings say by themselves: its size through time, and a simple envelope.

The envelope is a high quantile of recent power at the same time of day (Bacher, Madsen and Nielsen
2009). It needs no fitted model, and serves the baselines and the telling of day from night.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spancast.arrays import DAY, MINUTE, FloatArray, IntArray
from spancast.history.history import History
from spancast.history.regrid import Periods
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag

_FINEST = 30 * MINUTE
"""Finer readings are averaged to about this step."""
_HIGH_SUN, _DARK_DAY = 0.6, 0.05
"""The sun is high above this share of the day's clear-sky peak. A day whose best ratio is under
this share of the best day's had the plant off."""
_YEAR_DAYS, _RECENT_DAYS = 365, 45
"""The days from which the usual size is taken, and the recent ones that can overrule it."""
_USUAL_LEVEL, _RISE, _FALL = 0.85, 0.92, 1.15
"""The quantile of the days' ratios that is the size. It is at least this share of the third best
recent day, and at most this multiple of the best."""


@dataclass
class SoundReadings:
    """A plant's sound readings in order, as means over `length` seconds around each of
    `middles`."""

    middles: IntArray
    power: FloatArray
    length: int

    @classmethod
    def before(cls, history: History, now: int, span: int) -> Self:
        """The unflagged readings of the `span` seconds before `now`, with finer ones averaged to
        half hours.
        """
        count = max(_FINEST // history.step, 1)
        first, stop = (int(history.count_by(at)) // count * count for at in (now - span, now))
        first, length = max(first, 0), count * history.step
        power = Periods(history.readings(first, stop, worst=Flag.OK).reshape(-1, count).T).mean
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


def daily_ratios(
    past: SoundReadings, clear: FloatArray, noon: float
) -> tuple[IntArray, FloatArray]:
    """The end of each day on which the plant ran, and that day's best ratio of power to `clear`.

    `clear` is the clear-sky power at each reading, and only readings in high sun count. Days run
    between solar midnights, half a day from `noon`. The ratios show the plant's size.
    """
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
    """The plant's size as known after each of the `last` days, from its daily ratios to clear-sky
    power.

    It is a high quantile of the last year's ratios, which a cloudy month does not move. It gives
    way when three recent days stand well above it, or when no recent day comes near it.
    """
    padded = np.concatenate([np.full(_YEAR_DAYS - 1, -np.inf), ratios])
    years = sliding_window_view(padded, _YEAR_DAYS)[-last:]
    counts = np.isfinite(years).sum(axis=1)
    places = _YEAR_DAYS - 1 - ((1 - _USUAL_LEVEL) * counts).astype(np.int64)
    usual = np.sort(years, axis=1)[np.arange(len(years)), places]
    recent = np.sort(years[:, -_RECENT_DAYS:], axis=1)
    return np.asarray(np.clip(usual, _RISE * recent[:, -3], _FALL * recent[:, -1]))


_ENVELOPE_DAYS, _FEWEST_DAYS = 21, 3
"""The days over which the envelope is taken, and the fewest of them that must have been read."""
_NIGHT = 0.01
"""It is night while clear-sky power is under this share of its peak in the day."""


def clear_sky_power(
    history: History,
    options: ForecastOptions,
    starts: IntArray,
    known_until: int | IntArray | None = None,
) -> FloatArray:
    """The second highest power of the last three weeks at each period's time of day.

    Only periods a day or more before it count, and only those that ended by `known_until`, which
    broadcasts to `starts`. Zero means night, and NaN that too little is known.
    """
    if not starts.size:
        return np.zeros(starts.shape)
    per_day = DAY // history.period
    places = (starts - history.start) // history.period
    until = history.end if known_until is None else np.minimum(known_until, history.end)
    last_known = (until - history.start) // history.period - 1
    places = places - per_day * np.maximum(-((last_known - places) // per_day), 1)
    first = int(places.min()) // per_day - _ENVELOPE_DAYS
    days = np.arange(first * per_day, (int(places.max()) // per_day + 1) * per_day)
    power = history.periods(history.start + days * history.period).mean.reshape(-1, per_day)
    weeks = sliding_window_view(np.where(np.isnan(power), -np.inf, power), _ENVELOPE_DAYS, axis=0)
    ranked = np.sort(weeks, axis=-1)
    clear = np.where(np.isfinite(ranked[..., -_FEWEST_DAYS]), ranked[..., -2], np.nan).ravel()
    peak = np.fmax.reduce(sliding_window_view(clear, per_day), axis=1)
    clear = np.where(clear[per_day - 1 :] <= _NIGHT * peak, 0, np.maximum(clear[per_day - 1 :], 0))
    return np.asarray(clear[places - (first + _ENVELOPE_DAYS) * per_day + 1])
