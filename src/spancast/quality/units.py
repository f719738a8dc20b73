"""Find temperatures and wind speeds that have turned to another unit, in which they are possible.

A change shows as values that come again converted, or as a jump that converting undoes. It lasts
for as long as converting brings the values nearer to those before it.
"""

from itertools import permutations

import numpy as np

from spancast.arrays import DAY, BoolArray, FloatArray
from spancast.quality.weather import WIND, Column
from spancast.weather.names import DEW_POINT, TEMPERATURES

Conversion = list[float]
"""The factor and the offset that lead back to the unit on which the model was fitted."""

_DEGREES_OF_A_JUMP, _BLOCK, _FEWEST = 12, 24, 6


def other_units(columns: dict[str, Column], lasting: dict[str, Conversion]) -> list[BoolArray]:
    """Each column's rows in another unit. `lasting` carries the changes from call to call."""
    found = {name: _changed(column, lasting.get(name)) for name, column in columns.items()}
    speeds = [name for name, column in columns.items() if column.quantity in WIND]
    # A feed changes all its speeds at once. One of several is a storm that only looks converted.
    outvoted = 2 * sum(found[name][0].any() for name in speeds) < len(speeds)
    for name, (rows, conversion) in found.items():
        if outvoted and name in speeds and name not in lasting:
            rows[:], conversion = False, None
        lasting.pop(name, None)
        lasting |= {name: conversion} if conversion else {}
    return [rows for rows, _ in found.values()]


def _changed(column: Column, lasting: Conversion | None) -> tuple[BoolArray, Conversion | None]:
    """The rows in another unit, and its conversion if that lasts beyond the last row."""
    found, values, quantity = np.zeros(len(column.values), bool), column.values, column.quantity
    if quantity is None or quantity not in (*WIND, *TEMPERATURES, DEW_POINT):
        return found, None
    conversions = [
        [given[0] / fitted[0], (given[1] - fitted[1]) / fitted[0]]
        for given, fitted in permutations(quantity.units.values(), 2)
    ]
    revised = np.flatnonzero(np.abs(values - column.replaced) > 0)
    before = column.earlier
    if lasting:
        # A rolling file starts with rows that were taken before the change.
        first = int(np.append((values != column.replaced)[column.fresh :], True).argmax())
        first += column.fresh
    elif lasting := _undoing(values[revised], column.replaced[revised], conversions):
        first = int(revised[0])
        found[first : revised[-1] + 1] = True
    elif quantity not in WIND and (jump := _first_jump(column, conversions)):
        first, lasting = jump
        before = values[:first][~np.isnan(values[:first])]
    else:
        return found, None
    size = np.abs if quantity in WIND else np.asarray
    scale = np.log1p if quantity in WIND else np.asarray
    level = scale(size(before[-30 * _BLOCK :]).mean())

    def nearer_converted(given: FloatArray) -> BoolArray:
        converted = lasting[0] * given + lasting[1]
        return np.asarray(np.abs(scale(converted) - level) < np.abs(scale(given) - level))

    for start in range(first, len(values), _BLOCK):
        block = size(values[start : start + _BLOCK])
        if found[start] or np.isnan(block).all() or nearer_converted(_mean(block)):
            found[start : start + _BLOCK] = True
            continue
        # The block in which the old unit returns may begin in the other.
        found[start : start + _BLOCK] = np.logical_and.accumulate(nearer_converted(block))
        return found, None
    return found, lasting


def _mean(values: FloatArray) -> FloatArray:
    return np.asarray(np.nanmean(values))


def _undoing(new: FloatArray, old: FloatArray, conversions: list[Conversion]) -> Conversion | None:
    """The conversion that turns revised values back into nearly what they were."""
    if len(new) < _FEWEST:
        return None
    change = np.abs(new - old).mean()
    for factor, offset in conversions:
        # Knots and miles an hour differ less than two forecasts do.
        distinct = change > _DEGREES_OF_A_JUMP if offset else not 0.6 < factor < 1.7
        left = np.abs(factor * new + offset - old).mean()
        if distinct and left < (0.15 * change if offset else 0.1 * np.abs(old).mean()):
            return [factor, offset]
    return None


def _first_jump(column: Column, conversions: list[Conversion]) -> tuple[int, Conversion] | None:
    """Both the step and the change in the mean around it must be undone."""
    rows = np.flatnonzero(~np.isnan(column.values))
    values, near = column.values[rows], np.abs(np.diff(column.moments[rows])) <= 2 * DAY
    for at in np.flatnonzero((np.abs(np.diff(values)) > _DEGREES_OF_A_JUMP) & near) + 1:
        before = np.array([values[at - 1], values[max(at - _BLOCK, 0) : at].mean()])
        after = np.array([values[at], values[at : at + _BLOCK].mean()])
        gap = np.abs(after - before)
        for factor, offset in conversions if at >= _FEWEST and gap[1] > _DEGREES_OF_A_JUMP else ():
            if (np.abs(factor * after + offset - before) < gap / 3).all():
                return int(rows[at]), [factor, offset]
    return None
