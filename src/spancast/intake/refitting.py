"""What a new fit takes over from the model that it replaces: all that the new files lack."""

import math
from dataclasses import replace

import numpy as np

from spancast.history.history import History
from spancast.history.plans import Plan
from spancast.history.regrid import averaged, interpolated
from spancast.history.vintages import ALWAYS, Feed, Vintages, newest_run
from spancast.intake.delivery import Delivery, Rows
from spancast.intake.grid import Grid
from spancast.intake.plans import PlantSize, plans_beside


def _rows_in(history: History) -> Rows:
    """The readings on a history's grid."""
    places = np.flatnonzero(~np.isnan(history.values))
    starts = history.start + places * history.step
    return Rows(starts, np.full(len(places), history.step), history.values[places])


def with_earlier(readings: Delivery, earlier: History) -> Delivery:
    """New readings joined with those of an earlier model that they do not cover.

    The other columns are dropped: this serves only to choose a grid and to fetch weather.
    """
    new, old = readings.rows, _rows_in(earlier)
    if not len(old):
        return readings
    covered = averaged(new.starts, new.durations, new.values, earlier.start, earlier.step)[0]
    old = old[~np.isin(earlier.count_by(old.starts), covered) & ~np.isin(old.starts, new.starts)]
    both = Rows.of(np.concatenate([new.table, old.table]))
    return replace(
        readings, starts=both.starts, durations=both.durations, values=both.values, columns={}
    )


def kept_grid(readings: Delivery, earlier: History, period: int) -> Grid | None:
    """The earlier model's grid, extended back over the new readings, if it must be kept; else None.

    It must if that model spread its meter's readings over a finer grid, and the period and the
    meter's step are unchanged. The old values would otherwise pass for finer readings.
    """
    rows = readings.rows
    is_same_meter = (rows.durations[-1:] == earlier.reading_step).all()
    if not (earlier.reading_step and earlier.period == period and is_same_meter):
        return None
    cycle = math.lcm(period, earlier.reading_step)
    cycles_back = math.ceil((earlier.start - rows.starts.min(initial=earlier.start)) / cycle)
    return Grid(earlier.start - cycles_back * cycle, earlier.step, earlier.reading_step)


def inherit(history: History, earlier: History, readings: Delivery, size: PlantSize) -> None:
    """Fill a new history's gaps with an `earlier` one's readings, feeds, plans and accepted spans.

    `readings` have been taken already, and win wherever both have a value. Everything is then
    flagged again.
    """
    for name, feed in history.feeds.items():
        if name in earlier.feeds and len(earlier.feeds[name].keys):
            _fill(feed, earlier.feeds[name], name in (Feed.OBSERVED, Feed.CURTAILED))
    for column in plans_beside(history, readings, size):  # their blanks still cancel
        column.take(history, size.full)
    for name, plan in earlier.plans.items():
        own, history.plans[name] = history.plans.get(name, Plan()), Plan(plan.rows)
        history.plans[name].merge(own.rows)
    history.accepted += [span for span in earlier.accepted if span not in history.accepted]
    if earlier.step <= max(history.step, history.reading_step):
        old = _rows_in(earlier)
        places, values = averaged(
            old.starts, old.durations, old.values, history.start, history.step
        )
        lacking = (places >= 0) & ~np.isin(places, np.flatnonzero(~np.isnan(history.values)))
        history.put(places[lacking], values[lacking])
    history.reflag()
    history.cache.clear()


def _fill(feed: Vintages, old: Vintages, is_observed: bool) -> None:
    """Add an old feed's values where a new feed has none. Columns are matched by name.

    Old runs that lack a column are left out, since they would hide the runs that have it.
    """
    old.unseal()
    has_runs, everything = old.has_runs and not is_observed, slice(None)
    if has_runs and not set(feed.names) <= set(old.names):
        return
    moments, runs, values = old.instants(everything), old.issue_times(everything), old.values
    if not has_runs:  # the newest values, each of which holds for half a step either way
        moments = np.unique(moments + np.array([[1 - old.step // 2], [0], [old.step // 2]]))
        runs, values = np.full(len(moments), ALWAYS), old.at(moments, newest_run(old))
    order = np.lexsort((moments, runs))
    rows = moments[order], runs[order], values[order]
    slots, runs, values = interpolated(*rows, feed.phase, feed.step, old.step)
    if is_observed:
        runs = feed.phase + slots * feed.step + feed.step // 2
    absent = np.full(len(slots), np.nan)
    columns = [dict(zip(old.names, values.T, strict=True)).get(one, absent) for one in feed.names]
    filled = Vintages(feed.names, feed.step, feed.phase)
    filled.merge(slots, runs, np.column_stack(columns))
    own = (feed.instants(everything) - feed.phase) // feed.step
    filled.merge(own, feed.issue_times(everything), feed.values.reshape(-1, len(feed.names)))
    feed.keys, feed.values = filled.keys, filled.values
