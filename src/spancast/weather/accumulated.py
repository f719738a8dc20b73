"""Irradiance that is not given as a value at an instant, and its conversion to one.

ECMWF's forecasts add radiation up in J/m² from the start of each run, ERA5-Land from midnight, and
ERA5 over each step. These become the mean over the usual step before the stamp. Open-Meteo gives
such means already, and `at_middles` moves them to the middle of their step.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from spancast.arrays import HOUR, FloatArray, IntArray
from spancast.weather.names import PRECIPITATION, SUNSHINE, WIND_DIRECTION, WIND_GUST, quantity_of

RUNNING = 0
"""In place of the seconds that a value covers: it is a running total."""
_BRIGHTEST = 1600
"""W/m². No mean is brighter."""
_SURELY_JOULES = 100_000
"""A column whose large values pass this holds J/m², since no irradiance in W/m² comes near."""
_LONGEST_STEP = 12 * HOUR
"""Totals that lie further apart than this, in seconds, give no useful mean."""
_ROUNDING = 1e-4
"""The share of a total by which packed weather data may be off."""


def find_accumulated(
    names: Sequence[str], moments: IntArray, runs: IntArray, values: FloatArray
) -> dict[str, int]:
    """The columns of radiation that are in J/m², each with the seconds that a value covers.

    That is RUNNING for a total that mostly rises, and either stands still at night or is too large
    for one step. `values` is (rows, names), in order of run and then of time, and `runs` and
    `moments` give those for each row. A few rows cannot tell, so a site's first file decides.
    """
    found = {}
    for name, column in zip(names, values.T, strict=True):
        quantity, known = quantity_of(name), np.flatnonzero(np.isfinite(column))
        follows = np.diff(runs[known]) == 0
        if quantity is None or "J/m²" not in quantity.units or not follows.any():
            continue
        energy, step = column[known], int(np.median(np.diff(moments[known])[follows]))
        top = np.quantile(energy, 0.98)  # under any fill values
        changes, noise = np.diff(energy)[follows], _ROUNDING * top
        rises, falls = np.sum(changes > noise), np.sum(changes < -noise)
        stands_at_night = np.mean((np.abs(changes) <= noise) & (energy[1:][follows] > noise)) > 0.1
        if 3 * falls < rises and (stands_at_night or top > _BRIGHTEST * step):
            found[name] = RUNNING
        elif top > _SURELY_JOULES:
            found[name] = step
    return found


def as_irradiance(
    accumulated: Mapping[str, int],
    names: Sequence[str],
    moments: IntArray,
    runs: IntArray,
    values: FloatArray,
) -> FloatArray:
    """A copy of `values` with the `accumulated` columns in W/m². Rows are by run, then by time."""
    values = values.copy()
    for at, name in enumerate(names):
        if accumulated.get(name) == RUNNING:
            known = np.flatnonzero(np.isfinite(values[:, at]))
            values[known, at] = _rates(moments[known], runs[known], values[known, at])
        elif name in accumulated:
            values[:, at] /= accumulated[name]
    return values


def _rates(moments: IntArray, runs: IntArray, totals: FloatArray) -> FloatArray:
    """Mean irradiance in W/m² over the step before each row, from running totals in J/m².

    `moments` is each row's time in seconds, and `runs` its weather run. The result is NaN in a
    run's first row and after a long gap. A total that falls by over 1% has started again from zero.
    """
    lengths, gains = np.diff(moments), np.diff(totals)
    follows = (np.diff(runs) == 0) & (lengths > 0) & (lengths <= _LONGEST_STEP)
    rates = np.full(len(totals), np.nan)
    if not follows.any():
        return rates
    restarted = gains < -100 * _ROUNDING * np.abs(totals[:-1])
    gains = np.maximum(np.where(restarted, totals[1:], gains), 0)
    rates[1:][follows] = gains[follows] / lengths[follows]
    # Steps lengthen late in a run. Those means are moved on to where a usual step's would stand.
    late = np.maximum(lengths - np.median(lengths[follows]), 0)[:-1]
    onward = np.nan_to_num(np.diff(rates[1:])) * late / np.maximum(lengths[:-1] + lengths[1:], 1)
    rates[1:-1] += onward
    return rates


_MEAN = re.compile(
    r"((shortwave|direct|diffuse|terrestrial)_radiation|(direct_normal|global_tilted)_irradiance)"
    r"(?!_instant|_sum)"
)
_OF_THE_STEP = (PRECIPITATION, SUNSHINE, WIND_GUST)
"""The other quantities that Open-Meteo gives for the step before the stamp."""


def has_means(frame: pd.DataFrame) -> bool:
    """Whether a frame has any of Open-Meteo's columns of mean irradiance."""
    return any(_MEAN.match(name) for name in frame.columns)


def step_of(frame: pd.DataFrame) -> int:
    """The usual seconds between a frame's times; 0 if it has only one."""
    gaps = np.diff(np.unique(frame["time"]))
    return int(np.median(gaps)) if len(gaps) else 0


def at_middles(frame: pd.DataFrame) -> pd.DataFrame:
    """Each row moved to the middle of the step that it ends, where a mean holds best.

    Instants are interpolated to there. `time` and `issued` are in seconds.
    """
    keys = [key for key in ("issued", "time") if key in frame]
    frame, step = frame.sort_values(keys), step_of(frame)
    follows = (frame["time"].diff() == step) & (frame[keys[:-1]].diff() == 0).all(axis=1)
    moved = {"time": frame["time"] - step // 2}
    for name in frame.columns.drop(keys):
        quantity = quantity_of(name)
        if not _MEAN.match(name) and quantity not in _OF_THE_STEP:
            back = (frame[name].shift() - frame[name]).where(follows).fillna(0)
            if quantity is WIND_DIRECTION:
                moved[name] = (frame[name] + ((back + 180) % 360 - 180) / 2) % 360
            else:
                moved[name] = frame[name] + back / 2
    return frame.assign(**moved)
