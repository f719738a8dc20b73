"""Plans: the capacity in service, limits and costs. Each holds its value through its row."""

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.regrid import averaged
from spancast.history.vintages import ALWAYS, Feed
from spancast.intake.rows import columns_of
from spancast.options import ForecastOptions
from spancast.quality.flags import is_sentinel
from spancast.readings.series import Readings

_CAPS = (Feed.AVAILABLE, Feed.LIMIT)
_PASSES, _OFTEN = 1.1, 0.05


def cost_columns(options: ForecastOptions) -> list[str]:
    """Those of the two imbalance costs that are names of columns, not numbers."""

    def is_number(text: str) -> bool:
        return bool(np.isfinite(pd.to_numeric(text, errors="coerce")))

    return list(dict.fromkeys(cost for cost in options.imbalance_costs if not is_number(cost)))


def plan_columns(options: ForecastOptions) -> dict[str, list[str]]:
    """The feeds whose columns hold their value through each row, and the columns of each."""
    available = [options.available] if options.available else []
    limit = [options.limit] if isinstance(options.limit, str) else []
    return {Feed.AVAILABLE: available, Feed.LIMIT: limit, Feed.COSTS: cost_columns(options)}


def take_plans(history: History, readings: Readings) -> bool:
    """A cap that is sent again replaces the old one, so a blank cancels it."""
    starts, changed = readings.starts, False
    cancels = np.ones(len(starts), bool)
    if readings.log and len(readings.log.files) > 1:
        # The readings may have come in a file of their own, which says nothing of the plan.
        cancels = np.isnan(columns_of(readings, [readings.column])[:, 0])
    for name in (*_CAPS, Feed.COSTS):
        if (feed := history.feeds.get(name)) is None:
            continue
        values = columns_of(readings, feed.names)
        table = np.column_stack([np.where(is_sentinel(values), np.nan, values), cancels])
        origin = feed.phase - feed.step // 2
        slots, means = averaged(starts, readings.durations, table, origin, feed.step)
        if name in _CAPS and feed.names[0] not in readings.absent:
            changed |= feed.erase(slots[np.isnan(means[:, 0]) & (means[:, -1] > 0)], 0)
        changed |= feed.merge(slots, ALWAYS, means[:, :-1])
    return changed


def refuse_other_units(history: History, options: ForecastOptions, readings: Readings) -> None:
    full = options.capacity or max(history.envelope[1], float(history.highest(history.end)))
    for name in history.feeds.keys() & _CAPS:
        feed = history.feeds[name]
        plan, power = columns_of(readings, [feed.names[0], readings.column]).T
        place = f'{readings.name}: "{feed.names[0]}"'
        _refuse_other_unit(place, plan, power, full, feed.values, name == Feed.LIMIT)
    if history.fixed_limit and history.fixed_limit <= 1 and full > 2:
        limit = np.array([history.fixed_limit])
        _refuse_other_unit("--limit", limit, limit * np.nan, history.envelope[1], limit, True)


def _refuse_other_unit(
    place: str,
    plan: FloatArray,
    readings: FloatArray,
    full: float,
    earlier: FloatArray,
    is_limit: bool,
) -> None:
    """Refuse a cap that is a share, a percentage, or a thousand times the plant's `full` power.

    `readings` stand beside the plan's values, and `earlier` has the values already taken.
    """
    given = (plan > 0) & ~is_sentinel(plan)
    if not given.any():
        return
    plan, readings = plan[given], readings[given]
    top, read = plan.max(), ~np.isnan(readings)
    passed = read.any() and np.mean(readings[read] > _PASSES * plan[read] + 0.01 * full) > _OFTEN
    # One turbine of a small farm can be under 1 MW. Readings that keep to the cap show as much.
    credible = full <= 2 or (full < 20 and (earlier > 1).any()) or (read.any() and not passed)
    # A limit may stand far above the plant to say that there is none, but then at one value.
    above_full = not is_limit or len(np.unique(plan[plan > _PASSES * full])) > 1
    if top <= 1 and (passed or not credible) and full > _PASSES:
        looks = "a share"
    elif top == 100 and ((passed and full > 150) or (full < 40 and above_full)):
        looks = "a percentage"
    elif plan.min() > 100 * full and above_full:
        looks = "another unit"
    else:
        return
    raise InputError(
        f"{place} reaches {top:g} where the plant gives {full:g}, so it looks like {looks}. "
        "Give it in the readings' unit."
    )
