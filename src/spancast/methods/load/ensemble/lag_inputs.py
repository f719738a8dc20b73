"""Inputs from the load of the days before. All are measured from the last week's mean."""

from functools import cache
from typing import NamedTuple

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.history.local_days import HOURS
from spancast.methods.load.calendar import FRIDAY, SUNDAY
from spancast.methods.load.ensemble.daily_history import PAST_DAYS

Block = dict[str, FloatArray]
"""Inputs by name. Each is (n days, k columns, 24), or (n, k, 1) if it holds all day."""

_AGES = np.arange(PAST_DAYS, 0, -1)
_LAGS = (1, 2, 3, 7, 14)
_SLOW_FADING = 0.93
"""In the slow shape, each day weighs this much of the next."""
_PERSISTENCE = 0.25
"""The share of yesterday's anomaly that the baseline carries on."""
NEXT_HOUR = np.minimum(HOURS + 1, 23)

_FADING = np.float32(0.7)
"""Each like day weighs this much of the next one."""


class LikeDays(NamedTuple):
    """Weights on the past days (last axis) that sum to 1. A holiday is like a Sunday.

    The kinds of day are working days, Saturdays and Sundays. An axis of 2 is for the day, then for
    its yesterday.
    """

    last_of_kind: FloatArray
    """(n, 1, days)"""
    same_kind: FloatArray
    """(n, 2, days)"""
    same_weekday: FloatArray
    """(n, 2, days)"""


def like_days(weekday: IntArray, holiday: FloatArray) -> LikeDays:
    """Weights on the past days, for means over those that are like the forecast day in the
    calendar.

    Each matching day weighs `_FADING` times the next one, and a holiday counts as a Sunday. The
    same is done for yesterday. Both arguments are (n, days + 1), and end with the forecast day.
    """
    past, ordinary = weekday[:, None, :-1], 1 - holiday[:, None, :-1]
    own, own_holiday = weekday[:, [-1, -2], None], holiday[:, [-1, -2], None]
    sundays = np.maximum(past == SUNDAY, 1 - ordinary).repeat(2, axis=1)
    # Axis 0 is the test: the same kind of day, then the same weekday. Sundays are added as a third.
    same = np.stack([np.maximum(past, FRIDAY) == np.maximum(own, FRIDAY), past == own])
    matches = np.concatenate([np.where(own == SUNDAY, sundays, same * ordinary), sundays[None]])
    matches[:, :, 1, -1] = 0  # yesterday is compared with the days before it
    later_matches = np.cumsum(matches[..., ::-1], axis=-1)[..., ::-1] - matches
    kind, same_weekday, sunday = _normalised(matches * np.exp(np.log(_FADING) * later_matches))
    last_kind, _, last_sunday = _normalised(matches * np.maximum(1 - later_matches, 0))
    return LikeDays(
        last_of_kind=(last_kind + own_holiday * (last_sunday - last_kind))[:, :1],
        same_kind=kind + own_holiday * (sunday - kind),
        same_weekday=same_weekday + own_holiday * (sunday - same_weekday),
    )


def _normalised(weights: FloatArray) -> FloatArray:
    """Weights that sum to one along the last axis. With no like day, all days count evenly."""
    weights = weights + 1e-6
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


class LagInputs(NamedTuple):
    """What the past load says of `n` days."""

    hourly: Block
    """What past days did at the hour."""
    daily: Block
    """What holds for the whole day, such as how yesterday ended."""
    baseline: FloatArray
    """(n, 24) The last week's mean, the weekday's profile, and part of yesterday's anomaly."""
    anomaly: FloatArray
    """(n, 24) Yesterday, less its own weekday's usual profile."""


def lag_inputs(past: FloatArray, like: LikeDays) -> LagInputs:
    """The lagged-load inputs and a baseline forecast, from the load `past` (n, PAST_DAYS, 24).

    `past` ends with yesterday, and `like` weighs its days by the calendar. A shape is a day less
    its own mean, and a profile is a day less the mean of the week that ends with it.
    """
    level = past[:, -7:].mean(axis=(1, 2))[:, None]
    load = past - level[..., None]
    day_means = load.mean(axis=2, keepdims=True)
    shapes, profiles = load - day_means, load - _trailing_week() @ day_means
    yesterday, same_kind = load[:, -1:], like.same_kind @ shapes
    usual, usual_yesterday = (like.same_weekday @ profiles).swapaxes(0, 1)[:, :, None]
    hourly = {
        "days ago": load[:, [-lag for lag in _LAGS]],
        "last week": load[:, -7:].mean(axis=1, keepdims=True),
        "slow shape": _slow_weights() @ shapes,
        "last day of the kind": like.last_of_kind @ load,
        "shape of the kind": same_kind[:, :1],
        "profile of the weekday": usual,
        "profile of yesterday's weekday": usual_yesterday,
        "yesterday, an hour later": yesterday[..., NEXT_HOUR],
        "yesterday, an hour earlier": np.concatenate(
            [load[:, -2:-1, 23:], yesterday[..., :23]], axis=2
        ),
    }
    daily = {
        "parts of yesterday": _parts_of_a_day() @ yesterday.swapaxes(1, 2),
        "means of days ago": day_means[:, [-1, -7, -8]],
        "mean of four weeks": day_means[:, -28:].mean(axis=1, keepdims=True),
        "last hour of days ago": load[:, [-2, -8], 23:],
        "last hour of the week before yesterday": load[:, -8:-1, 23:].mean(axis=1, keepdims=True),
        "last hour of yesterday's kind": same_kind[:, 1:, 23:],
    }
    anomaly = (yesterday - usual_yesterday)[:, 0]
    baseline = level + usual[:, 0] + _PERSISTENCE * anomaly
    return LagInputs(hourly, daily, baseline, anomaly)


@cache
def _slow_weights() -> FloatArray:
    """(1, PAST_DAYS) The weights of a slowly fading mean of the past days."""
    weights = _SLOW_FADING ** _AGES[None]
    return np.asarray(weights / weights.sum(), np.float32)


@cache
def _trailing_week() -> FloatArray:
    """For each past day (rows), the weights of the week that ends with it."""
    gap = _AGES - np.minimum(_AGES, PAST_DAYS - 6)[:, None]
    return np.asarray((gap >= 0) & (gap < 7), np.float32) / 7


@cache
def _parts_of_a_day() -> FloatArray:
    """Weights (parts, 24) that average a day's hours into inputs for the next day.

    The parts are the hours 23, 22, 21 and 19, the morning, the afternoon, and each even hour to 20.
    """
    parts = [[23], [22], [21], [19], range(6, 10), range(12, 18), *HOURS[:21:2, None]]
    return np.array([np.isin(HOURS, part) / len(part) for part in parts], np.float32)
