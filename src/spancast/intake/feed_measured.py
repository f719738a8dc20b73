"""Whether a column that is said to be known ahead was in truth measured."""

import re

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray
from spancast.history.history import History
from spancast.options import ForecastOptions
from spancast.weather.names import wind_vectors

_SAYS_SO = re.compile(r"measured|observed|nacelle|(?<![a-z])(obs|actual)(?![a-z])", re.I)
_LOOKED_AT, _PROFILE_DAYS, _FEWEST_HOURS = 120 * DAY, 10, 200
_TOO_CLOSE = 0.6


def measured_columns(history: History, options: ForecastOptions, until: int) -> list[str]:
    """The known-ahead and weather columns that look measured, in the readings up to `until`.

    A forecast has the day's shape, but cannot time the changes from one hour to the next. So a
    column whose hourly changes follow the readings', beyond the daily pattern, is a measurement.
    Load answers too slowly to temperature for that to show, so only its name can tell.
    """
    if not (names := history.ahead_names):
        return []
    stop = int(history.floor(min(until, history.end)))
    hours = np.arange(stop - _LOOKED_AT, stop, HOUR)
    starts = hours[:, None] + np.arange(0, HOUR, history.period)
    readings = _surprises(history.periods(starts).mean.mean(axis=1))
    steps = hours[:, None] + np.arange(history.step // 2, HOUR, history.step)
    columns = history.ahead(steps, hours[:, None] - HOUR)
    found = {name for name in names if _SAYS_SO.search(name)}
    for group in [[at] for at in range(len(names))] + wind_vectors(names):
        values = np.hypot(*columns[..., group].T).T if group[1:] else columns[..., group[0]]
        changes = _surprises(values.mean(axis=1))
        both = ~np.isnan(changes + readings)
        judged = both.sum() >= _FEWEST_HOURS and changes[both].std() * readings[both].std() > 0
        if judged and abs(np.corrcoef(changes[both], readings[both])[0, 1]) > _TOO_CLOSE:
            found |= {names[at] for at in group}
    return [name for name in names if name in found and "forecast" not in name.lower()]


def _surprises(hourly: FloatArray) -> FloatArray:
    """How each hour differs from the mean of its neighbours, less what is usual at that hour."""
    bends = np.diff(hourly, 2, prepend=np.nan, append=np.nan).reshape(-1, _PROFILE_DAYS, 24)
    known = np.maximum((~np.isnan(bends)).sum(axis=1, keepdims=True), 1)
    return np.asarray((bends - np.nansum(bends, axis=1, keepdims=True) / known).ravel())
