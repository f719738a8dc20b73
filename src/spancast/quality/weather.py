"""Find weather that cannot be true: fill values, impossible values and frozen ones."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.quality.flags import is_sentinel
from spancast.weather import names as weather
from spancast.weather.names import Quantity

_HUGE = 1e15
WIND = (weather.WIND_SPEED, weather.WIND_COMPONENT, weather.WIND_GUST)
_RESTLESS = (*WIND, weather.TEMPERATURE, weather.APPARENT_TEMPERATURE)
_NEVER_LONG_AT_ZERO = (weather.GLOBAL_IRRADIANCE, weather.HUMIDITY)
_FROZEN_ALONE, _FROZEN_TOGETHER, _ZERO_TOGETHER, _FEWEST = 22 * HOUR, 7 * HOUR, 2 * HOUR, 3
_LONGEST_STEP = 12 * HOUR
_ENOUGH_TO_JUDGE = 24


@dataclass
class Column:
    """A column's new values, in order of run and then of time, and what is known beside them."""

    quantity: Quantity | None
    moments: IntArray
    runs: IntArray
    values: FloatArray
    earlier: FloatArray
    """The latest values already taken, without gaps."""
    replaced: FloatArray
    """What stands for each moment so far, or NaN."""
    fresh: int
    """The rows before this one are not new. They show what the new ones continue."""

    @property
    def usual(self) -> FloatArray:
        """Values that are mostly sound: those taken before, or at first the new ones."""
        enough = len(self.earlier) >= _ENOUGH_TO_JUDGE
        return self.earlier if enough else self.values[~np.isnan(self.values)]


def is_fill_value(values: FloatArray) -> BoolArray:
    """Loggers' codes, and those of GRIB and netCDF, such as 9.999e20, along the first axis.

    A column may pass through 9999 or 32767 on its way.
    """
    step = np.abs(np.diff(values, axis=0, prepend=np.nan))
    passing = (step > 0) & (step < 0.2 * values)
    return np.asarray((is_sentinel(values) & ~passing) | (np.abs(values) >= _HUGE))


def impossible(column: Column) -> BoolArray:
    """Outside what occurs on Earth, in any unit in which the usual values make sense."""
    quantity, values, usual = column.quantity, column.values, column.usual
    if quantity is None or not len(usual):
        return np.zeros(len(values), bool)
    low, middle, high = np.sort(usual)[[len(usual) // 20, len(usual) // 2, -1 - len(usual) // 20]]
    ranges = [quantity.plausible_in(unit) for unit in quantity.units]
    ranges = [(least, most) for least, most in ranges if least <= middle <= most]
    if not ranges:  # scaled, or not what its name says
        return np.zeros(len(values), bool)
    least, most = min(one[0] for one in ranges), max(one[1] for one in ranges)
    margin = 0.01 * (ranges[0][1] - ranges[0][0])
    # A standardised column dips below zero as a matter of course.
    found = ((values < least - margin) & (low >= least)) | (values > most + margin)
    if quantity in WIND:  # possible in km/h, but this column's speeds are not
        found |= np.abs(values) > max(quantity.plausible[1], 8 * max(high, -low))
    return np.asarray(found)


def frozen(columns: list[Column]) -> list[BoolArray]:
    """Wind and temperature never stand still for a day, nor several of them for hours."""
    found = [np.zeros(len(column.values), bool) for column in columns]
    restless = [at for at, column in enumerate(columns) if column.quantity in _RESTLESS]
    for at, column in enumerate(columns):
        if column.quantity in _RESTLESS:
            found[at] = _flat_for(column, column.values[:, None], _FROZEN_ALONE)
            if found[at].any() and column.quantity in WIND and not (column.usual % 1).any():
                # In whole units, a light wind keeps its value for days.
                days = _flat_for(column, column.values[:, None], 4 * _FROZEN_ALONE)
                found[at] = days | (found[at] & (column.values == 0))
        elif column.quantity in _NEVER_LONG_AT_ZERO and len(column.usual):
            found[at] = _suddenly_zero(column)
    if len(restless) > 1:
        first = columns[restless[0]]
        values = np.column_stack([columns[at].values for at in restless])
        together = _flat_for(first, values, _FROZEN_TOGETHER)
        together |= _flat_for(first, np.where(values == 0, 0, np.nan), _ZERO_TOGETHER, False)
        for at in restless:
            found[at] |= together
    return found


def _suddenly_zero(column: Column) -> BoolArray:
    """A day at about zero, right after bright ones. A northern winter darkens by degrees.

    This also finds watts that have become kilowatts, and per cent that is now a share.
    """
    values, top = column.values, np.max(column.usual)
    zeros = np.where(np.abs(values) <= top / 80, 0, np.nan)[:, None]
    found = _flat_for(column, zeros, _FROZEN_ALONE, stepwise=False)
    for first, stop in np.flatnonzero(np.diff(found, prepend=False, append=False)).reshape(-1, 2):
        count = 3 * DAY // int(column.moments[first + 1] - column.moments[first])
        before = np.concatenate([column.earlier, values[column.fresh : first]])[-count:]
        found[first:stop] = np.nanmax(before, initial=0) > top / 4 or not len(before)
    return found


def _flat_for(column: Column, values: FloatArray, seconds: int, stepwise: bool = True) -> BoolArray:
    """The rows of each stretch without change that lasts so long.

    If `stepwise`, the column may repeat each value of a coarser source, which is no fault.
    """
    same = (values[1:] == values[:-1]).all(axis=1) & (np.diff(column.runs) == 0)
    if not stepwise:  # two nights, with the day between missing
        same &= np.diff(column.moments) <= _LONGEST_STEP
    if not same.any():
        return np.zeros(len(values), bool)
    firsts = np.flatnonzero(np.append(True, ~same))
    counts = np.diff(firsts, append=len(values))
    elapsed = np.diff(column.moments, prepend=0).clip(0, _LONGEST_STEP).cumsum()
    spans = elapsed[firsts + counts - 1] - elapsed[firsts]
    flat = (spans >= seconds) & (counts >= _FEWEST)
    if stepwise and flat.any():
        usual = column.usual
        changes = np.count_nonzero(np.diff(usual))
        flat &= counts > 3 * len(usual) / changes if changes else True
    return np.repeat(flat, counts)
