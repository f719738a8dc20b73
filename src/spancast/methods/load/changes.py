"""Sentences that tell the user of a recent, lasting change in the load.

The network follows such changes by itself. Nothing here alters a forecast.
"""

import numpy as np

from spancast.arrays import HOUR, BoolArray, FloatArray
from spancast.methods.load.network import NetworkState
from spancast.models.loadnet.inputs import DAY_OFF, HOLIDAY, LAGS, QUIET_WORKDAY

_FEWEST_HOURS = 12
"""A change must have lasted this long."""
_LEAST_CHANGE = 4
"""A change must be this many times the usual difference from one week to the next."""
_MOST_LEFT = 0.35
"""A description must leave at most this share of the squared change unexplained."""


def recent_change(site: NetworkState) -> str | None:
    """A step in the level, a clock that moved or a new pattern within the last week, if any.

    Each hour is compared with the same hour a week before, both freed of the weather's effect.
    Holidays and the days near them are left out.
    """
    past = site.past()
    calendar = past.calendar[0]
    is_ordinary = (past.seen[0] > 0) & (calendar[:, [HOLIDAY, QUIET_WORKDAY]] == 0).all(1)[:, None]
    plain = site.unit * np.where(is_ordinary, past.plain_load[0], np.nan).astype(np.float64)
    load = plain + site.unit * past.effects[0].mean(axis=0)
    earlier, changes = np.split(plain[7:] - plain[:-7], [LAGS - 14])
    if min(np.count_nonzero(~np.isnan(x)) for x in (earlier, changes)) < 2 * 24:
        return None
    noise = float(max(np.nanmean(np.abs(earlier)), 1e-3 * np.nanmean(np.abs(load))))
    first_day, last_week = site.today - 7, load[-14:-7]
    sentence = (
        _step(changes, last_week, noise, first_day)
        or _clock_change(changes, plain[-14:-7], noise, first_day)
        or _new_pattern(changes, calendar[-7:, DAY_OFF] > 0, noise, first_day)
    )
    return sentence and f"{sentence}. The forecast follows the change."


def _explains(fitted: FloatArray, changes: FloatArray) -> BoolArray:
    """Whether a description accounts for most of the changes along the last axis."""
    left, whole = np.nansum(np.square([changes - fitted, changes]), axis=-1)
    return np.asarray(left < _MOST_LEFT * whole)


def _step(changes: FloatArray, before: FloatArray, noise: float, first_day: int) -> str | None:
    """A sentence on a step in the load's level, if it is large and still holds; otherwise None.

    `changes` (7, 24) is the week from `first_day` less the week before, whose load is `before`.
    `noise` is the usual size of such a change. The step is the least-squares change point.
    """
    hours = np.flatnonzero(~np.isnan(changes))
    known = changes.ravel()[hours]
    counts = np.arange(len(known), 0, -1)
    steps = np.cumsum(known[::-1])[::-1] / counts
    first = int((steps**2 * counts).argmax())
    step, since = steps[first], known[first:]
    # A step in the first hour may be an older one, whose start is out of sight.
    if first == 0 or len(since) < _FEWEST_HOURS or abs(step) < _LEAST_CHANGE * noise:
        return None
    if not (_explains(step, since) and _explains(step, since[-_FEWEST_HOURS // 2 :])):
        return None
    level = before.ravel()[hours[first:]]
    is_a_share = level.min() > 0.15 * level.max() > 0
    size = f"{abs(step) / level.mean():.0%}" if is_a_share else f"{abs(step):.3g}"
    moment = np.datetime64(int(24 * first_day + hours[first]) * HOUR, "s").item()
    way = "rose" if step > 0 else "fell"
    return f"The load {way} by {size} at {moment:%Y-%m-%d %H:%M}, and has stayed there"


def _clock_change(
    changes: FloatArray, before: FloatArray, noise: float, first_day: int
) -> str | None:
    """A sentence if the last two to six days repeat the week before, an hour earlier or later.

    `changes` (7, 24) is the week from `first_day` less the week before, whose load is `before`.
    `noise` is the usual size of such a change, which the move must pass by far.
    """
    for hours, way in ((1, "later"), (-1, "earlier")):
        moved = np.roll(before, hours, axis=1) - before
        count = int(np.cumprod(_explains(moved, changes)[::-1]).sum())
        if 2 <= count < 7 and np.nanmax(np.abs(moved[-count:])) > _LEAST_CHANGE * noise:
            date = np.datetime64(first_day + 7 - count, "D")
            return f"Since {date} the load has run an hour {way}. If clocks changed, check --tz"
    return None


def _new_pattern(
    changes: FloatArray, is_off: FloatArray, noise: float, first_day: int
) -> str | None:
    """A sentence if the last two or more working days, or days off, share a large change in shape.

    `changes` (7, 24) is the week from `first_day` less the week before, and `noise` the usual size
    of such a change. The hours named are those around its peak that have 30% of it or more.
    """
    for off, kind in ((False, "working days"), (True, "days off")):
        days = np.flatnonzero((is_off == off) & ~np.isnan(changes).any(axis=1))
        latest = changes[days[-1:]].ravel()
        if len(days) < 2 or np.abs(latest).max() < 2 * _LEAST_CHANGE * noise:
            continue
        count = int(np.cumprod(_explains(latest, changes[days[::-1]])).sum())
        if count >= 2:
            peak = int(np.abs(latest).argmax())
            outside = np.flatnonzero(latest / latest[peak] < 0.3)
            start, stop = outside[outside < peak].max(initial=-1), outside[outside > peak]
            span = f"from {start + 1:02}:00 to {stop.min(initial=24):02}:00"
            date, way = np.datetime64(first_day + int(days[-count]), "D"), latest[peak] > 0
            return (
                f"Since {date}, {kind} have had a new pattern: {('less', 'more')[int(way)]} {span}"
            )
    return None
