"""Choose the regular grid on which a site's readings are kept, and start its history."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, MINUTE, IntArray
from spancast.errors import InputError
from spancast.history.clock import Clock, moments_of
from spancast.history.history import History
from spancast.history.plans import NO_END
from spancast.intake.delivery import Delivery, Rows
from spancast.options import ForecastOptions, seconds
from spancast.quality.codes import is_sentinel
from spancast.quality.daylight import wrong_kind
from spancast.quality.flags import looks_like_a_generator, usual_envelope
from spancast.readings.cells.zones import parse_moment

LONGEST_STEP = 3 * HOUR
"""Coarser readings show too little of the day to forecast its hours."""
_SHOWS_ITS_RANGE = 10 * DAY
"""A plant with fewer readings may not have reached its capacity yet."""


class Grid(NamedTuple):
    """The fields of `History` that place its readings in time."""

    start: int
    step: int
    reading_step: int


def first_history(
    delivery: Delivery,
    weather: pd.DataFrame | None,
    options: ForecastOptions,
    until: int | None,
    kept: Grid | None = None,
) -> History:
    """An empty history that suits the readings up to `until`, or a new plant's capacity.

    `kept` is the grid of a model that is being replaced, if that is to stay.
    """
    period, clock, rows = seconds(options.period), Clock(delivery.zone), delivery.rows
    past = rows if until is None else rows[rows.ends <= until]
    place, kind = f'{delivery.name}: "{delivery.column}"', options.kind and options.site_kind
    if not len(past) and not options.capacity:
        advice = " For a new plant, pass --capacity." if kind and kind.generates else ""
        raise InputError(f"{place} has no readings to learn from.{advice}")
    if kept:
        grid = kept
    elif len(delivery.starts):
        timed = past if len(past) else delivery
        grid = grid_for(timed.starts, timed.durations, period, clock, delivery.name)
    elif weather is None:
        raise InputError("There are no readings. Bring some or, for a new plant, --weather.")
    else:
        first = int(moments_of(weather["time"]).min())
        grid = Grid(first - int(clock.local(first)) % period, period, 0)
    step = max(grid.step, grid.reading_step)
    generates = kind.generates if kind else looks_like_a_generator(past.values, step)
    low, high = usual_envelope(past.values, step, generates)
    if options.capacity and past.durations.sum() < _SHOWS_ITS_RANGE:
        low, high = min(low, 0), max(high, options.capacity)
    if low == high:
        raise InputError(
            f"{place} is constant, at {low:g}, so there is nothing to forecast. Check --column."
        )
    history = History(clock, grid.start, grid.step, period, [low, high], generates=generates)
    history.reading_step = grid.reading_step
    history.accepted = spans_in(options.accept, clock, "--accept")
    apply_options(history, options)
    return history


def apply_options(history: History, options: ForecastOptions) -> None:
    """Set a history's fixed limit and kind of site from the options. Those are not saved in it."""
    history.fixed_limit = None if isinstance(options.limit, str) else options.limit
    if options.kind:
        history.generates = options.site_kind.generates
        history.follows_sun = options.site_kind.follows_sun


def refuse_wrong_kind(history: History, delivery: Delivery, until: int | None, kind: str) -> None:
    """Refuse to fit a plant whose readings up to `until` are plainly another kind's.

    Readings that were accepted are not looked at.
    """
    if not history.generates:
        return
    rows, place = delivery.rows, f'{delivery.name}: "{delivery.column}"'
    rows = rows if until is None else rows[rows.ends <= until]
    rows = rows[~history.is_accepted(history.count_by(rows.starts)) & ~is_sentinel(rows.values)]
    values = np.minimum(rows.values, history.envelope[1])
    if len(rows) and (how := wrong_kind(rows.starts, values, history.follows_sun)):
        raise InputError(
            f"{place} does not look like {kind} power: its readings {how}. Check --kind and "
            f"--column or, if they are right, pass --accept {history.clock.text(rows.starts[0])}/"
            f"{history.clock.text(rows.starts[-1])}."
        )


def regrid_if_unread(history: History, rows: Rows, name: str) -> None:
    """Give a site that had only weather the step of its first readings."""
    if len(history.values) or not len(rows):
        return
    grid = grid_for(rows.starts, rows.durations, history.period, history.clock, name)
    cycle = math.lcm(history.period, grid.reading_step or grid.step)
    history.start = grid.start - math.ceil(max(grid.start - history.start, 0) / cycle) * cycle
    history.step, history.reading_step = grid.step, grid.reading_step


def grid_for(starts: IntArray, durations: IntArray, period: int, clock: Clock, name: str) -> Grid:
    """The regular grid on which to keep readings with these starts and durations, in seconds.

    Its step is the readings' own if a forecast `period` is a whole number of them. Otherwise it is
    the period, and `reading_step` records theirs. Periods follow the local clock, unless the
    readings themselves do not. `name` is the source's, for messages.
    """
    latest = int(durations[-1])
    if latest > LONGEST_STEP:
        raise InputError(
            f"{name}: the readings are {latest / HOUR:g} hours apart, and the limit is "
            f"{LONGEST_STEP // HOUR}. Bring finer ones."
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


def spans_in(texts: Iterable[str], clock: Clock, option: str) -> list[list[int]]:
    """An option's FROM/TO texts as [from, to) in seconds.

    TO is included, as one reading or as a whole day. "FROM/" has no end.
    """

    def moment(text: object) -> int:
        return int(parse_moment(text, clock.zone, option).timestamp())

    found = []
    for span in texts:
        first, slash, last = (part.strip() for part in span.partition("/"))
        last = last if slash else first
        stop = moment(last) + 1 if last else NO_END
        if len(last) == len("2024-03-01"):
            stop = moment(pd.Timestamp(last) + pd.Timedelta(days=1))
        if stop <= moment(first):
            raise InputError(f"{option} {span}: it ends before it starts. Give FROM/TO.")
        found.append([moment(first), stop])
    return found
