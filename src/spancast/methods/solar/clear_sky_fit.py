"""Learn a plant's clear-sky power as a table over the year and the day.

A non-negative mix of pvlib's mountings, fitted by quantile regression, finds the tilt or the
trackers and carries into seasons not yet seen. A kernel-weighted quantile of what it leaves then
adds shading, heat and whatever else is the plant's own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.methods.solar.geometry import clear_skies, sun_at
from spancast.methods.solar.past import SoundReadings, daily_ratios, trailing_sizes
from spancast.methods.solar.sun import SEASONS, SLOTS, YEAR, Sun, interpolate
from spancast.quality.daylight import noon_at

_LEVEL = 0.9
"""Clear-sky power is this quantile of the readings."""
_ROUNDS, _RIDGE = 12, 3e-3
"""The rounds of reweighting in the quantile regression, and its pull towards the usual mounting."""
_USUAL_PLANE = 1
"""The place of the usual mounting among the planes: tilted by 25° towards the equator."""
_SEASON_WIDTH = 20 * DAY
"""The width of the kernel over the year."""
_MIRRORED = 0.5
"""The weight of the date across the solstice, on which the sun takes the same course."""
_PRIOR_READINGS = 12
"""With so many readings near a cell of the table, half of their difference from the mix is
taken."""
_DUSK = 0.01
"""Added to shares of the peak before their ratio is taken."""
_LOG_RATIOS = 0.15 * np.sinh(np.linspace(-3.3, 4.1, 48))
"""The bins' edges for the log of the readings over the mix. They are finest near zero."""
_PLATEAU_WIDTH, _PLATEAU_SHARE = 0.015, 0.04
"""Inverters clip if this near the top lies more than this share of the daylight readings."""
_SETTLING_DAYS = 14
"""The first days take the size that was known at their end, as one day alone says little."""


@dataclass
class ClearSkyFit:
    """A plant's clear-sky table, and its size through time."""

    table: FloatArray
    """Clear-sky power for a size of one."""
    days: IntArray
    sizes: FloatArray
    """The plant's size, as known at the end of each of the `days`."""


def fit_clear_sky(past: SoundReadings, sun: Sun) -> ClearSkyFit:
    """Fit a plant's clear-sky power as a table over the season and the time of day, with its size.

    A mix of standard mountings and the size are fitted in turn, twice, under any inverter limit. A
    local quantile of the readings over that mix then corrects the table, as for shading.
    """
    skies, places = clear_skies(sun.latitude), sun.places(past.middles)
    planes = np.array([interpolate(one, past.length, *places) for one in skies.planes])
    table = skies.planes[_USUAL_PLANE]

    def sized(table: FloatArray) -> ClearSkyFit:
        days, ratios = daily_ratios(past, sun.look_up(table, past.middles, past.length), sun.noon)
        if not len(days):
            return ClearSkyFit(table, past.middles[:1], np.array([max(past.power.max(), 1e-9)]))
        settled = min(_SETTLING_DAYS, len(days)) - 1
        return ClearSkyFit(table, days[settled:], trailing_sizes(ratios, len(days) - settled))

    for _ in range(2):
        fitted = sized(table)
        sizes = np.interp(past.middles, fitted.days, fitted.sizes)
        share = past.power / sizes
        cap = _clipping(past.power[past.middles > past.middles[-1] - YEAR]) / sizes
        table = np.minimum(np.tensordot(_mix(planes, share, cap), skies.planes, 1), cap[-1])
    modelled = interpolate(table, past.length, *places)
    dusk = _DUSK * max(table.max(), 1e-9)
    excess = np.log((np.maximum(share, 0) + dusk) / (modelled + dusk))
    table = np.clip(
        (table + dusk) * np.exp(_local_quantile(excess, *places, past.length)) - dusk, 0, cap[-1]
    )
    table[(skies.elevation < -1) & (table < dusk)] = 0
    return sized(table)


def typical_clear_sky(location: tuple[float, float] | None) -> tuple[Sun, FloatArray]:
    """The sun and the table of a usual mounting, for a plant with no readings.

    Without a location the sun is unknown, and no hour is ruled out.
    """
    if location is None:
        return sun_at(0, DAY / 2), np.ones((SEASONS, SLOTS), np.float32)
    table = clear_skies(location[0]).planes[_USUAL_PLANE]
    return sun_at(location[0], noon_at(location[1])), (table / table.max()).astype(np.float32)


def _clipping(power: FloatArray) -> float:
    """The inverters' limit, if the readings gather just under one; otherwise infinity."""
    top = float(np.quantile(power, 0.998))
    near = np.count_nonzero(power > (1 - _PLATEAU_WIDTH) * top)
    return top if near > _PLATEAU_SHARE * np.count_nonzero(power > 0.05 * top) > 0 else np.inf


def _mix(planes: FloatArray, share: FloatArray, cap: FloatArray) -> FloatArray:
    """The non-negative weights of the mountings that give the readings' high quantile.

    It is a quantile regression by iteratively reweighted least squares, drawn to the usual
    mounting. A reading does not count against a mix that would have passed the inverters' `cap`.
    """
    lit = planes[0] > 0.01
    planes, share, cap = planes[:, lit], share[lit], cap[lit]
    mix = usual = np.eye(len(planes))[_USUAL_PLANE]
    for _ in range(_ROUNDS):
        error = share - (modelled := mix @ planes)
        weights = np.where(error > 0, _LEVEL, 1 - _LEVEL) / np.maximum(np.abs(error), 0.02)
        weighted = planes * np.where((modelled > cap) & (error < 0), 0, weights)
        pull = 1 + _RIDGE * np.sqrt(len(share))
        lower = np.linalg.cholesky(weighted @ planes.T + pull * np.eye(len(planes)))
        mix = nnls(lower.T, np.linalg.solve(lower, weighted @ share + pull * usual))[0]
    return np.asarray(mix)


def _local_quantile(
    values: FloatArray, season: FloatArray, slot: FloatArray, length: int
) -> FloatArray:
    """A table (SEASONS, SLOTS) of the 90% quantile of the `values` near each season and time of
    day.

    `values` are log ratios, at the table's fractional rows `season` and columns `slot`, from
    readings of `length` seconds. Their histogram is smoothed by a Gaussian kernel, which also takes
    in the date across the solstice. The result shrinks to zero where the values are few.
    """
    bins = len(_LOG_RATIOS) - 1
    cells = (
        season.round().astype(np.int64) % SEASONS * SLOTS + slot.round().astype(np.int64) % SLOTS
    )
    places = cells * bins + _LOG_RATIOS[1:-1].searchsorted(values)
    counts = np.bincount(places, minlength=SEASONS * SLOTS * bins).reshape(SEASONS, -1)
    seasons, slots = np.arange(SEASONS) / SEASONS, np.arange(SLOTS) / SLOTS
    solstice = -10 * DAY / YEAR
    by_season = _bell(seasons[:, None] - seasons, _SEASON_WIDTH / YEAR)
    by_season += _MIRRORED * _bell(seasons[:, None] + seasons - 2 * solstice, _SEASON_WIDTH / YEAR)
    by_slot = _bell(slots[:, None] - slots, 0.6 * length / DAY)
    near = by_slot @ (by_season @ counts).reshape(SEASONS, SLOTS, bins)
    below = near.cumsum(axis=-1)
    total = below[..., -1:]
    passed = np.clip((_LEVEL * total - below + near) / np.maximum(near, 1e-12), 0, 1)
    quantile = _LOG_RATIOS[0] + passed @ np.diff(_LOG_RATIOS)
    return np.asarray(quantile * total[..., 0] / (total[..., 0] + _PRIOR_READINGS))


def _bell(turns: FloatArray, width: float) -> FloatArray:
    """A Gaussian kernel around a circle. Distances and the width are in whole turns."""
    return np.asarray(np.exp(-0.5 * (((turns + 0.5) % 1 - 0.5) / width) ** 2))
