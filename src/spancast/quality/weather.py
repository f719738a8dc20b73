"""Weather that cannot be true: impossible or frozen values, and measurements given as forecasts."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, BoolArray, FloatArray, IntArray
from spancast.quality.thresholds import (
    DEEPEST_DIP,
    DIM,
    ENOUGH_TO_JUDGE,
    FROZEN_ALONE,
    FROZEN_TOGETHER,
    LONGEST_WEATHER_STEP,
    MEASURED_CORRELATION,
    RANGE_MARGIN,
    TEMPERATURE_JUMP,
    WILD_WIND,
    ZERO_TOGETHER,
)
from spancast.weather import names as weather
from spancast.weather.names import Quantity

WIND = (weather.WIND_SPEED, weather.WIND_COMPONENT, weather.WIND_GUST)
_RESTLESS = (*WIND, weather.TEMPERATURE, weather.APPARENT_TEMPERATURE)
"""The quantities that never keep one value for long."""
_NEVER_LONG_AT_ZERO = (weather.GLOBAL_IRRADIANCE, weather.TILTED_IRRADIANCE, weather.HUMIDITY)
"""The quantities that are never about zero for a whole day, outside the polar night."""
_PROFILE_DAYS, _FEWEST_HOURS = 10, 200
"""Days over which a daily pattern is averaged, and the hours that a correlation needs."""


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
        enough = len(self.earlier) >= ENOUGH_TO_JUDGE
        return self.earlier if enough else self.values[~np.isnan(self.values)]


def is_plainly_sound(
    quantity: Quantity | None, earlier: FloatArray, before: FloatArray, new: FloatArray, step: int
) -> bool:
    """The quick answer for an ordinary update: no detector would find fault with the `new` values.

    `earlier` has the column's recent values, and `before` those that the new ones continue, `step`
    seconds apart. Speeds never pass, since a change of their unit can stay within their range.
    """
    highest = earlier.max()
    if quantity in WIND or not (earlier.min() <= new.min() and new.max() <= highest):
        return False
    if quantity in _NEVER_LONG_AT_ZERO:
        return bool(new.min() > DIM * highest)
    if quantity is None:
        return True
    values = np.concatenate([before, new])
    changes = np.abs(values[1:] - values[:-1])
    repeats = len(changes) - np.count_nonzero(changes)
    is_moving = repeats * step < (FROZEN_TOGETHER if values.all() else ZERO_TOGETHER)
    return bool(is_moving and changes.max() <= TEMPERATURE_JUMP)


def impossible(quantity: Quantity | None, values: FloatArray, usual: FloatArray) -> BoolArray:
    """Which of a weather column's values lie outside what occurs on Earth.

    `usual` has values of the column that are mostly sound. Its unit may be unknown, so the range is
    that of all the units in which their median is possible. Wind far above them is impossible too.
    """
    if quantity is None or not len(usual):
        return np.zeros(len(values), bool)
    low, middle, high = np.sort(usual)[[len(usual) // 20, len(usual) // 2, -1 - len(usual) // 20]]
    ranges = [quantity.plausible_in(unit) for unit in quantity.units]
    offset = RANGE_MARGIN * max(high, -low)  # as of a sensor that reads just under zero at night
    ranges = [(least, most) for least, most in ranges if least - offset <= middle <= most]
    if not ranges:  # scaled, or not what its name says
        return np.zeros(len(values), bool)
    least, most = min(one[0] for one in ranges), max(one[1] for one in ranges)
    margin = RANGE_MARGIN * (ranges[0][1] - ranges[0][0])
    if low < least - offset:  # a standardised column dips below zero, though not very far
        least -= DEEPEST_DIP * abs(high)
        low = max(low, least)
    found = (values < least - margin) | (values > most + margin)
    if quantity in WIND:  # possible in km/h, but this column's speeds are not
        found |= np.abs(values) > max(quantity.plausible[1], WILD_WIND * max(high, -low))
    return np.asarray(found)


def frozen(columns: list[Column]) -> list[BoolArray]:
    """For each weather column, the rows in which its source had frozen or gone blank.

    Wind and temperature never stand still for a day, nor several of them together for hours.
    Irradiance and humidity do not suddenly fall to zero for a day.
    """
    found = [np.zeros(len(column.values), bool) for column in columns]
    restless = [at for at, column in enumerate(columns) if column.quantity in _RESTLESS]
    for at, column in enumerate(columns):
        if column.quantity in _RESTLESS:
            found[at] = _flat_for(column, column.values[:, None], FROZEN_ALONE)
            if found[at].any() and column.quantity in WIND and not (column.usual % 1).any():
                # In whole units, a light wind keeps its value for days.
                days = _flat_for(column, column.values[:, None], 4 * FROZEN_ALONE)
                found[at] = days | (found[at] & (column.values == 0))
        elif column.quantity in _NEVER_LONG_AT_ZERO and len(column.usual):
            found[at] = _suddenly_zero(column)
    if len(restless) > 1:
        first = columns[restless[0]]
        values = np.column_stack([columns[at].values for at in restless])
        together = _flat_for(first, values, FROZEN_TOGETHER)
        together |= _flat_for(first, np.where(values == 0, 0, np.nan), ZERO_TOGETHER, False)
        for at in restless:
            found[at] |= together
    return found


def _suddenly_zero(column: Column) -> BoolArray:
    """The rows of a day or more at about zero that follow high values in the last three days.

    A northern winter darkens by degrees, and so passes. This also finds watts that have become
    kilowatts, and per cent that is now a share.
    """
    values, top = column.values, np.max(column.usual)
    zeros = np.where(np.abs(values) <= DIM * top, 0, np.nan)[:, None]
    found = _flat_for(column, zeros, FROZEN_ALONE, stepwise=False)
    for first, stop in np.flatnonzero(np.diff(found, prepend=False, append=False)).reshape(-1, 2):
        count = 3 * DAY // int(column.moments[first + 1] - column.moments[first])
        before = np.concatenate([column.earlier, values[column.fresh : first]])[-count:]
        found[first:stop] = np.nanmax(before, initial=0) > top / 4 or not len(before)
    return found


def _flat_for(column: Column, values: FloatArray, seconds: int, stepwise: bool = True) -> BoolArray:
    """Which rows lie in a run of at least `seconds` in which no column of `values` changes.

    `values` is (rows, columns), and `column` gives the rows' times and weather runs. If `stepwise`,
    the source may repeat each value of a coarser one, so a run must be three times its usual
    length.
    """
    same = (values[1:] == values[:-1]).all(axis=1) & (np.diff(column.runs) == 0)
    if not stepwise:  # two nights, with the day between missing
        same &= np.diff(column.moments) <= LONGEST_WEATHER_STEP
    if not same.any():
        return np.zeros(len(values), bool)
    firsts = np.flatnonzero(np.append(True, ~same))
    counts = np.diff(firsts, append=len(values))
    elapsed = np.diff(column.moments, prepend=0).clip(0, LONGEST_WEATHER_STEP).cumsum()
    spans = elapsed[firsts + counts - 1] - elapsed[firsts]
    flat = (spans >= seconds) & (counts > 2)
    if stepwise and flat.any():
        usual = column.usual
        changes = np.count_nonzero(np.diff(usual))
        flat &= counts > 3 * len(usual) / changes if changes else True
    return np.repeat(flat, counts)


def looks_measured(column: FloatArray, readings: FloatArray) -> bool:
    """Whether a column that is said to be known ahead was in truth measured.

    A forecast has the day's shape, but cannot time the changes from one hour to the next. So a
    column whose hourly changes follow the readings', beyond the daily pattern, is a measurement.
    Both are hourly means over the same whole multiple of ten days, with NaN in gaps.
    """
    one, other = _surprises(column), _surprises(readings)
    both = ~np.isnan(one + other)
    if both.sum() < _FEWEST_HOURS or one[both].std() * other[both].std() == 0:
        return False
    return bool(abs(np.corrcoef(one[both], other[both])[0, 1]) > MEASURED_CORRELATION)


def _surprises(hourly: FloatArray) -> FloatArray:
    """How each hour differs from its neighbours, less what is usual at that hour of the day.

    That is the second difference, less its mean at the same hour within each block of ten days.
    """
    bends = np.diff(hourly, 2, prepend=np.nan, append=np.nan).reshape(-1, _PROFILE_DAYS, 24)
    known = np.maximum((~np.isnan(bends)).sum(axis=1, keepdims=True), 1)
    return np.asarray((bends - np.nansum(bends, axis=1, keepdims=True) / known).ravel())
