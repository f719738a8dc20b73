"""The network's inputs for consecutive local days: load, weather, other columns and calendar."""

from functools import cache
from typing import NamedTuple

import numpy as np
from dateutil.easter import easter

from spancast.arrays import FloatArray, IntArray
from spancast.models.loadnet.layers import Array

LAGS = 21
"""The number of recent days that the network sees hour by hour."""
WARM_UP = 4
"""The number of days before those, which only feed the smoothed temperatures."""
WEATHER_CHANNELS = 3
"""Temperature in °C, irradiance as a share of full sun, and wind speed over its mean. Any further
channel is another known-ahead column, in standard deviations from its mean."""
TEMPERATURE, SUN, WIND = range(WEATHER_CHANNELS)
COLUMN_TERMS = 8
"""The number of regression terms that each further channel gives."""

# The places of the calendar's features. The first seven are the weekdays.
DAY_OFF, LIKE_SUNDAY, HOLIDAY, OFF_YESTERDAY, OFF_TOMORROW, QUIET_WORKDAY = range(7, 13)

_HOURS = np.arange(24)
_ANGLES = np.outer(_HOURS, [1, 2, 3]) * np.pi / 12
HOUR_WAVES = np.hstack([np.sin(_ANGLES), np.cos(_ANGLES)]).astype(np.float32)
"""(24, 6) The sines, then the cosines, of the time of day and of twice and three times it."""
_DAYLIGHT = np.exp(-0.5 * ((_HOURS - 12.5) / 3) ** 2).astype(np.float32)
_MILD, _DEGREES = 16, 8
"""Temperature enters as its distance from 16 °C, in steps of 8 °C."""
_A_DAY_IN_JUNE = 18_066
"""In days since 1970. It is far from Easter and Christmas."""
_STAND_IN_HOURS = 12
"""The time over which a missing value forgets how unusual the last known one was."""


class Days(NamedTuple):
    """The inputs of some days. The leading axes are (sites, days), or one axis of single days."""

    load: Array
    """(..., 24) In any unit, and zero where there is no reading."""
    seen: Array
    """(..., 24) 1 where there is a reading."""
    weather: Array
    """(..., 24, 7) Temperature: plain, smoothed over hours and over days, and the day's high. Then
    irradiance, and wind: plain and smoothed."""
    missing: Array
    """(..., 24, 4) 1 where a stand-in took the place of temperature, irradiance or wind, and the
    share of the other columns for which one did."""
    columns: Array
    """(..., 24, COLUMN_TERMS for each other column)"""
    calendar: Array
    """(..., features) What the date says, and which inputs the site has."""


def network_inputs(load: FloatArray, channels: FloatArray, has: FloatArray, dates: Array) -> Days:
    """Scale the weather, fill its gaps and build the load network's inputs, for all but WARM_UP
    days.

    `load` is (sites, days, 24). `channels` (sites, days, inputs, 24) has temperature, irradiance,
    wind and any other columns. NaN is missing. `has` (sites, 4) says which sites have the first
    three, and holidays. `dates` is (sites, days, features), from `calendar_features`.
    """
    absent = np.zeros(channels.shape[:1] + channels.shape[2:3], bool)
    absent[:, :WEATHER_CHANNELS] = has[:, :WEATHER_CHANNELS] == 0
    channels = channels.astype(np.float32)
    channels[:, :, TEMPERATURE] = (channels[:, :, TEMPERATURE] - _MILD) / _DEGREES
    channels = np.where(absent[:, None, :, None], np.float32(0), channels)
    gaps = np.isnan(channels)[:, WARM_UP:].swapaxes(2, 3)
    channels = with_stand_ins(channels)
    others = channels[:, WARM_UP:, WEATHER_CHANNELS:]
    missing = np.zeros((*gaps.shape[:3], 4), np.float32)
    missing[..., :WEATHER_CHANNELS] = gaps[..., :WEATHER_CHANNELS]
    if others.size:
        missing[..., -1] = gaps[..., WEATHER_CHANNELS:].mean(axis=-1)
    load, dates = load[:, WARM_UP:].astype(np.float32), dates[:, WARM_UP:]
    given = np.broadcast_to(has[:, None], (*dates.shape[:2], has.shape[1]))
    seen = ~np.isnan(load)
    return Days(
        np.where(seen, load, np.float32(0)),
        seen.astype(np.float32),
        _weather_features(channels),
        missing,
        _column_terms(others),
        np.concatenate([dates, given], axis=-1, dtype=np.float32),
    )


def with_stand_ins(channels: FloatArray) -> FloatArray:
    """Fill the gaps in weather inputs (sites, days, inputs, 24) from the days before.

    A filled value starts from the last known one and fades to what was usual at its hour, so that a
    forecast shows no step where the weather ends. The first day has no days before it, and takes
    the first known value of each hour.
    """
    holes = np.isnan(channels)
    filled = channels.copy()
    first_known = np.take_along_axis(channels, holes.argmin(axis=1)[:, None], axis=1)[:, 0]
    filled[:, 0] = np.nan_to_num(first_known)
    for day in np.flatnonzero(holes[:, 1:].any(axis=(0, 2, 3))) + 1:
        before, missing = filled[:, max(day - WARM_UP, 0) : day], holes[:, day]
        usual = (before[:, -1] + before.mean(axis=1)) / 2
        # Place 0 holds the last hour of the day before.
        unusual = np.concatenate([(before[:, -1] - usual)[..., -1:], filled[:, day] - usual], -1)
        last = np.maximum.accumulate(np.where(missing, 0, _HOURS + 1), axis=-1)
        fading = np.exp((last - 1 - _HOURS) / _STAND_IN_HOURS)
        guess = usual + np.take_along_axis(unusual, last, axis=-1) * fading
        filled[:, day] = np.where(missing, guess, filled[:, day])
    return filled


@cache
def _smoothing() -> tuple[FloatArray, FloatArray]:
    """Matrices that give a day's fading means of temperature, and its moving mean of wind."""
    age = (24 * WARM_UP + _HOURS) - np.arange(24 * (WARM_UP + 1))[:, None]
    fading = np.hstack([np.exp(-np.abs(age) / hours) * (age >= 0) for hours in (3.5, 40)])
    around = np.maximum(3 - np.abs(_HOURS - _HOURS[:, None]), 0)
    return (fading / fading.sum(0)).astype(np.float32), (around / around.sum(0)).astype(np.float32)


def _weather_features(channels: FloatArray) -> FloatArray:
    """Each hour's seven weather features, from inputs without gaps that start WARM_UP days earlier.

    They are the temperature, its fading means over hours and over days, its daily high, the
    irradiance, the wind and the wind's moving mean.
    """
    fading, around = _smoothing()
    count = channels.shape[1] - WARM_UP
    lagged = [channels[:, first : first + count, TEMPERATURE] for first in range(WARM_UP + 1)]
    smooth = np.concatenate(lagged, axis=-1) @ fading
    air, sun, wind = np.moveaxis(channels[:, WARM_UP:, :WEATHER_CHANNELS], 2, 0)
    high = np.broadcast_to(air.max(axis=-1, keepdims=True), air.shape)
    return np.stack([air, smooth[..., :24], smooth[..., 24:], high, sun, wind, wind @ around], -1)


def _column_terms(columns: FloatArray) -> FloatArray:
    """Regression terms of columns (sites, days, columns, 24) whose meaning is unknown.

    Load may follow a column's value, by day only or on its high side only. Or it may follow the
    column's rank within the day, as storage follows a price in its two or four best hours.
    """
    value = columns.clip(-6, 6)
    rank = (np.sign(value[..., None] - value[..., None, :]).sum(axis=-1) + 23) / 2
    terms = [value, value * _DAYLIGHT, np.maximum(value, 0), rank / 12 - 1]
    terms += [rank < 2, rank < 4, rank > 19, rank > 21]
    by_hour = np.stack(terms, axis=-1, dtype=np.float32).swapaxes(2, 3)
    return by_hour.reshape(*by_hour.shape[:3], COLUMN_TERMS * columns.shape[2])


@cache
def easter_sundays() -> IntArray:
    """Western Easter of each year from 1970, in days since 1970."""
    return np.array([easter(year) for year in range(1970, 2200)], "M8[D]").astype(np.int64)


def month_and_day(days: IntArray) -> IntArray:
    """Days since 1970 as 100 * month + day."""
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return np.asarray(
        100 * (months.astype(np.int64) % 12 + 1) + (dates - months).astype(np.int64) + 1
    )


def calendar_features(days: IntArray, weekday: IntArray, holiday: FloatArray) -> FloatArray:
    """What the dates (..., days) say about load, as (..., days, features).

    `days` count from 1970. `weekday` runs from 0 to 6, turned so that the weekend is 5 and 6.
    `holiday` is 1 on a public holiday. The days just outside the span are taken as no holidays.
    """
    is_holiday = holiday > 0
    yesterday, tomorrow = np.zeros((2, *is_holiday.shape), bool)
    yesterday[..., 1:], tomorrow[..., :-1] = is_holiday[..., :-1], is_holiday[..., 1:]
    off = is_holiday | (weekday >= 5)
    off_yesterday = yesterday | (weekday == 0) | (weekday == 6)
    off_tomorrow = tomorrow | (weekday == 4) | (weekday == 5)
    # A date is 100 * month + day, so 1224 is 24 December. A bridge day lies between two days off.
    date, sundays = month_and_day(days), easter_sundays()
    from_easter = days - sundays[sundays.searchsorted(days - 100).clip(max=len(sundays) - 1)]
    bridge, year_end = off_yesterday & off_tomorrow & ~off, (date >= 1224) | (date <= 102)
    features = [weekday == day for day in range(7)]
    features += [off, is_holiday | (weekday == 6), is_holiday, off_yesterday, off_tomorrow]
    features += [(bridge | year_end) & ~off, bridge, yesterday, tomorrow, year_end]
    features += [(date >= 1221) | (date <= 106), (date == 1224) | (date == 1231)]
    features += [date == 1225, date == 1226, date == 101]
    features += [from_easter == -2, from_easter == 1, (from_easter >= -3) & (from_easter <= 2)]
    return np.stack(features, axis=-1, dtype=np.float32)


def ordinary_days(shape: tuple[int, ...]) -> FloatArray:
    """The calendar's features where no date matters, as for a solar plant: all Wednesdays."""
    return calendar_features(np.full(shape, _A_DAY_IN_JUNE), np.full(shape, 2), np.zeros(shape))
