"""Inputs from the temperature and from the other known-ahead columns, all standardised."""

from functools import cache

import numpy as np

from spancast.arrays import FloatArray
from spancast.history.local_days import HOURS
from spancast.methods.load.ensemble.lag_inputs import NEXT_HOUR, Block

Attributes = dict[str, FloatArray]
"""What rules may read, by name. Each is (n, 24) or (n, 1)."""

_TRAILING_DAY = (HOURS + 1) + HOURS[:, None]
"""Of the last 48 hours, the 24 (rows) that end with each hour of the day."""


def interactions(first: FloatArray, second: FloatArray) -> FloatArray:
    """The product of each column of `first` with each column of `second`."""
    products = first[:, :, None] * second[:, None]
    return products.reshape(len(products), -1, products.shape[-1])


def temperature_inputs(
    days: FloatArray,
    knots: FloatArray,
    last_of_kind: FloatArray,
    day_off: FloatArray,
    yearly_wave: FloatArray,
) -> tuple[dict[str, Block], Attributes]:
    """The blocks of inputs from the temperature, and what rules may read of it.

    `days` is (n, 9, 24), and ends with the day itself. The response may bend at the `knots`.
    `last_of_kind` weighs the past days, and `yearly_wave` is the season's sine and cosine.
    """
    count, today, hourly = len(days), days[:, -1:], days.reshape(len(days), 1, -1)
    smooth = _exponential_means(_with_day_before(days), 0.25)
    trailing = hourly[:, 0, -48:][:, _TRAILING_DAY]
    highest, lowest = trailing.max(axis=1, keepdims=True), trailing.min(axis=1, keepdims=True)
    splines = _linear_spline(smooth, knots)
    now, yesterday, week = splines[:, -1], splines[:, -2], splines[:, :-1]

    def spline(values: FloatArray) -> FloatArray:
        return _linear_spline(values[:, 0], knots)

    blocks = {
        "temperature": {
            "smoothed": now,
            "at the hour": spline(today),
            "an hour later": spline(today[..., NEXT_HOUR]),
            "smoothed over a day": spline(_exponential_means(hourly, 0.05)),
            "24-hour high": spline(highest),
            "24-hour mean": spline(trailing.mean(axis=1, keepdims=True)),
            "two and one hours earlier": trailing[:, -3:-1],
            "24-hour low": lowest,
            "smoothed over three days": _exponential_means(hourly, 0.015),
        },
        "day's temperature": {
            "high": spline(today.max(axis=2, keepdims=True)),
            "mean": spline(today.mean(axis=2, keepdims=True)),
            "low": spline(today.min(axis=2, keepdims=True)),
        },
        "past temperature": {
            "yesterday, smoothed": yesterday,
            "a week ago, smoothed": week[:, 0],
            "last week, smoothed": week.mean(axis=1),
            "last day of the kind, smoothed": (
                last_of_kind[..., -7:] @ week.reshape(count, 7, -1)
            ).reshape(now.shape),
            "yesterday": days[:, -2:-1],
        },
        "evening temperature": {
            "yesterday's last hour, smoothed": yesterday[..., 23:],
            "yesterday's mean, smoothed": yesterday.mean(axis=2, keepdims=True),
            "yesterday's last hour": days[:, -2:-1, 23:],
        },
        "temperature by kind": {
            "on a day off": now * day_off,
            "by season": interactions(now[:, ::2], yearly_wave),
        },
    }
    attributes = {
        "now": smooth[:, -1],
        "since yesterday": smooth[:, -1] - smooth[:, -2],
        "against the week": smooth[:, -1] - smooth[:, :-1].mean(axis=1),
        "highest": highest[:, 0],
        "lowest": lowest[:, 0],
    }
    return blocks, attributes


def other_inputs(days: FloatArray, temperature: FloatArray | None) -> tuple[Block, Attributes]:
    """The inputs from any other column (n, days, 24), and what rules may read of it.

    `temperature` is the day's own (n, 1, 24), with which the column may interact.
    """
    pairs = _with_day_before(days[:, -3:])
    smooth = _exponential_means(pairs, 0.35)
    yesterday, now = smooth[:, :1], smooth[:, 1:]
    block = {
        "smoothed": now,
        "yesterday, smoothed": yesterday,
        "smoothed over half a day": _exponential_means(pairs[:, 1:], 0.08),
        "yesterday's last hour, smoothed": yesterday[..., 23:],
    }
    if temperature is not None:
        block["by temperature"] = now * temperature
    return block, {"now": now[:, 0], "since yesterday": (now - yesterday)[:, 0]}


def _with_day_before(days: FloatArray) -> FloatArray:
    """(n, days - 1, 48) Each day's hours, after those of the day before."""
    return np.concatenate([days[:, :-1], days[:, 1:]], axis=2)


def _exponential_means(hours: FloatArray, rate: float) -> FloatArray:
    """The exponentially weighted mean at each of the last 24 hours of the last axis."""
    return hours @ _exponential_weights(hours.shape[-1], rate)


@cache
def _exponential_weights(hours: int, rate: float) -> FloatArray:
    """The matrix (hours, 24) that gives exponentially weighted means at the last 24 hours."""
    age = (hours - 24 + HOURS) - np.arange(hours)[:, None]
    weights = np.where(age >= 0, (1 - rate) ** np.abs(age), 0)
    weights /= weights.sum(axis=0)
    return np.where(weights > 1e-9, weights, 0).astype(np.float32)


def _linear_spline(values: FloatArray, knots: FloatArray) -> FloatArray:
    """A piecewise linear basis (..., knots, hours): how much of each value lies in each range.

    The ranges meet at every knot but the first, and the outer two have no end. Each part is
    measured from zero, so the parts sum to the value.
    """
    edges = np.array([-np.inf, *knots[1:], np.inf], np.float32)[:, None]
    low, high = edges[:-1], edges[1:]
    inside = np.minimum(np.maximum(values[..., None, :], low, dtype=np.float32), high)
    return np.asarray(inside - np.minimum(np.maximum(low, 0), high))
