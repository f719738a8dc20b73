"""Choose the clock and the regular grid on which a site's readings are kept."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, MINUTE, IntArray
from spancast.errors import InputError
from spancast.history.clock import Clock, moments_of
from spancast.history.history import History
from spancast.intake.rows import Rows
from spancast.options import ForecastOptions, ReadOptions, seconds
from spancast.quality.flags import looks_like_a_generator, usual_envelope
from spancast.readings.cells.zones import zone_name, zone_of
from spancast.readings.series import Readings
from spancast.readings.weather import read_weather

_LONGEST_STEP = 3 * HOUR
_SHOWS_ITS_RANGE = 10 * DAY


class Grid(NamedTuple):
    start: int
    step: int
    reading_step: int
    """As in `History`."""


def zone_of_readings(readings: Readings) -> str | None:
    zone = getattr(readings.table.index, "tz", None)
    return None if zone is None else zone_name(zone)


def refuse_other_clock(readings: Readings, history: History) -> None:
    zone = zone_of_readings(readings)
    if (zone is None) != (history.clock.zone is None):
        raise InputError(
            f"{readings.name}: the stamps' time zone ({zone or 'none'}) is not the "
            f"model's ({history.clock.zone or 'none'}). Convert the stamps, or fit a new model."
        )


def no_readings(
    weather: Any, options: ForecastOptions, read_options: ReadOptions, needed: list[str]
) -> Readings:
    if needed:
        raise InputError(f'There is no table with the column "{needed[0]}". Bring one.')
    zone = read_options.tz or "UTC"
    if weather is not None and not read_options.tz:
        with suppress(InputError):  # stamps with a zone are refused on a plain clock
            zone = read_weather(weather, None)["time"].dt.tz
    index = pd.DatetimeIndex([], tz=None if zone is None else zone_of(str(zone)))
    column = read_options.column or options.site_kind.quantity.lower()
    table = pd.DataFrame({column: np.zeros(0)}, index)
    return Readings(table, column, np.zeros(0, np.int64), read_options.unit, read_options)


def first_history(
    readings: Readings,
    weather: pd.DataFrame | None,
    options: ForecastOptions,
    until: int | None,
    kept: Grid | None = None,
) -> History:
    """An empty history that suits the readings up to `until`, or a new plant's capacity."""
    period, clock = seconds(options.period), Clock(zone_of_readings(readings))
    rows = Rows.read(readings)
    past = rows if until is None else rows[rows.ends <= until]
    if not len(past) and not options.capacity:
        advice = (
            ". For a new plant, pass --capacity"
            if options.kind and options.site_kind.generates
            else ""
        )
        raise InputError(
            f'{readings.name}: "{readings.column}" has no readings to learn from{advice}.'
        )
    if kept:
        grid = kept
    elif len(past):
        grid = grid_for(past.starts, past.durations, period, clock, readings.name)
    elif len(readings.table):
        starts = readings.starts
        grid = grid_for(starts, readings.durations, period, clock, readings.name)
    elif weather is None:
        raise InputError("There are no readings. Bring some or, for a new plant, --weather.")
    else:
        first = int(moments_of(weather["time"]).min())
        grid = Grid(first - int(clock.local(first)) % period, period, 0)
    step = max(grid.step, grid.reading_step)
    if options.kind:
        generates = options.site_kind.generates
    else:
        generates = looks_like_a_generator(past.values, step)
    low, high = usual_envelope(past.values, step, generates)
    if options.capacity and past.durations.sum() < _SHOWS_ITS_RANGE:
        low, high = min(low, 0), max(high, options.capacity)
    if low == high:
        raise InputError(
            f'{readings.name}: "{readings.column}" is constant, at {low:g}, so there is nothing '
            "to forecast. Check --column."
        )
    history = History(clock, grid.start, grid.step, period, [low, high], generates=generates)
    history.reading_step = grid.reading_step
    history.fixed_limit = None if isinstance(options.limit, str) else options.limit
    return history


def regrid_if_unread(history: History, rows: Rows, name: str) -> None:
    """A site that had only weather takes the step of its first readings."""
    if len(history.values) or not len(rows):
        return
    grid = grid_for(rows.starts, rows.durations, history.period, history.clock, name)
    cycle = math.lcm(history.period, grid.reading_step or grid.step)
    history.start = grid.start - math.ceil(max(grid.start - history.start, 0) / cycle) * cycle
    history.step, history.reading_step = grid.step, grid.reading_step


def grid_for(starts: IntArray, durations: IntArray, period: int, clock: Clock, name: str) -> Grid:
    """The readings' own step if a period is a whole number of them, and otherwise the period.

    Periods follow the local clock, unless the readings themselves do not.
    """
    latest = int(durations[-1])
    if latest > _LONGEST_STEP:
        raise InputError(
            f"{name}: the readings are {latest / HOUR:g} hours apart, and the limit is "
            f"{_LONGEST_STEP // HOUR}. Bring finer ones."
        )
    if period % latest == 0:
        usable = period % durations == 0
        step = math.lcm(MINUTE, *np.unique(durations[usable]).tolist())
        first = int(starts[usable][0])
        past_period = int(clock.local(first)) % period
        return Grid(first - past_period + past_period % int(durations[usable][0]), step, 0)
    # The grid starts where both a reading and a period do.
    first = int(starts[durations <= latest][0])
    first -= (first - int(starts[-1])) % latest
    edges = first - np.arange(0, math.lcm(period, latest), latest)
    return Grid(int(edges[(clock.local(edges) % period == 0).argmax()]), period, latest)
