"""What bounds a calibrated forecast: what the site can physically do, and its plans.

The floor and the ceiling go into the forecast's `Distribution`. The band, the quantiles, the mean,
the chances, the bids, the scenarios and the peaks are all read from that, so none of them can pass
these limits, whatever an expert or the calibration says.

Experts and the calibration see a load as it would be without switching, and a plant as it would
run with no setpoint. So neither has to learn what the user has already said.
"""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from spancast.arrays import DAY, BoolArray, FloatArray, IntArray
from spancast.calibration.distribution import GRID, GRID_LEVELS, Distribution, on_grid_at
from spancast.calibration.knots import chance_below
from spancast.history.history import History
from spancast.history.vintages import Feed
from spancast.methods.recipe import Draft, Issues
from spancast.options import ForecastOptions

_LEAST_HEADROOM = 0.15
"""How far a load with a long history may pass its record, as a share of that record. A history of
n days adds 1/n to it, since a short one has not yet shown what the load can do."""
_LEAST_RECORD = 0.25
"""A record near zero, as of a feeder that hardly ever imports, counts as this share of the site's
size when its headroom is found."""
_FINE = np.linspace(GRID[0], GRID[-1], 301)
_FINE_LEVELS = chance_below(_FINE)
"""A table of the normal distribution, which is read backwards for its inverse."""


def physical_limits(
    sites: Sequence[tuple[History, Issues, Draft]], median: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The least and the most that each period can be, for sites of one kind (first axis).

    A plant's limits are those that its method knows, such as its capacity and the night, and those
    of its plans. A load has no nameplate, so its limits come from its own records, and move out
    with the forecast's `median`.
    """
    lowest, highest = np.empty((2, *median.shape))
    for at, (history, issues, draft) in enumerate(sites):
        lowest[at], highest[at] = draft.floor, draft.ceiling
        if history.generates:
            planned = history.cap(issues.targets, issues.issued[:, None])
            highest[at] = np.minimum(highest[at], planned)
    if not sites[0][0].generates:
        floor, ceiling = _limits_of_loads(sites, median)
        lowest, highest = np.maximum(lowest, floor), np.minimum(highest, ceiling)
    return np.minimum(lowest, highest), highest


def _limits_of_loads(
    sites: Sequence[tuple[History, Issues, Draft]], median: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The records of import and of export that were known at each issue, with some headroom.

    A tail reaches only a little past the record: clouds can take away a feeder's solar, but cannot
    add demand. The limit moves out with a median that itself passes the record, as in the first
    heat wave, but never further than the site's whole size beyond it. A load that has never
    exported stays at or above zero.
    """
    known = [(history, issues.known_until[:, None]) for history, issues, _ in sites]
    records = np.array([(-one.lowest(at), one.highest(at)) for one, at in known]).swapaxes(0, 1)
    size = np.abs(records).max(axis=0)
    headroom = _LEAST_HEADROOM + DAY / np.maximum([at - one.start for one, at in known], DAY)
    reach = np.maximum(records, [-median, median])
    reach += headroom * np.maximum(np.abs(reach), _LEAST_RECORD * size)
    export, ceiling = np.minimum(reach, records + size)
    return np.where(records[0] > 0, -export, 0), ceiling


_DUSK = 0.15
"""Under this share of the day's clear-sky peak, a logger may be asleep."""


def is_dark(history: History, options: ForecastOptions | None, moments: IntArray) -> BoolArray:
    """Whether a solar plant has lately given next to nothing at these times of day.

    Many loggers write nothing then, and that is no gap in their feed. It is false for other kinds.
    """
    if options is None or (place := options.site_kind.clear_sky) is None or not len(moments):
        return np.zeros(len(moments), bool)
    starts = history.floor(moments)
    day = starts.min() - np.arange(0, DAY, history.period)
    clear = resolve_name(f"spancast.methods.{place}")(history, options, np.append(starts, day))
    peak = np.fmax.reduce(clear[len(starts) :])
    return np.asarray((peak > 0) & ~(clear[: len(starts)] > _DUSK * peak))


def only_dark_between(
    history: History, options: ForecastOptions | None, first: int, until: int
) -> bool:
    """Whether the whole span between two moments is one night of a solar plant."""
    moments = np.arange(first, min(until, first + DAY), history.period)
    return until - first < DAY and bool(is_dark(history, options, moments).all())


def changes_forecasts(history: History) -> bool:
    """Whether a site has any plan that `under_plans` or `under_curtailment` would apply."""
    return history.is_shifted or any(map(history.has_plan, (Feed.LIMIT, Feed.CURTAILED)))


def under_plans(
    own: Distribution, band: FloatArray | None, history: History, issues: Issues
) -> Distribution:
    """Add a load's planned switching, or a plant's limits that cover only part of a period.

    A limit that covers a whole period is simply the distribution's ceiling. The lower end of the
    `band` for single readings (issues, periods, 2) is brought down to the limit, in place.
    """
    issued = issues.issued[:, None]
    if history.is_shifted:
        factor, amount = history.shift(issues.targets, history.period, issued)
        # A load that has never exported does not start to because some of it is switched away.
        least = np.where(np.asarray(own.floor) < 0, -np.inf, 0)
        limits = (np.maximum(factor * one + amount, least) for one in (own.floor, own.ceiling))
        quantiles = factor[..., None] * own.quantiles + amount[..., None]
        return Distribution(quantiles, *limits)
    if (limit := history.limit(issues.targets, issued)) is None or len(limit.readings) == 1:
        return own
    caps = np.nan_to_num(np.maximum(limit.readings, 0), nan=np.inf)
    varies = (caps != caps[0]).any(axis=0)
    capped = own.quantiles.copy()
    capped[varies] = np.minimum(capped[varies], caps[:, varies, None]).mean(axis=0)
    if band is not None:
        band[..., 0] = np.minimum(band[..., 0], caps.min(axis=0))
    return replace(own, quantiles=capped)


def under_curtailment(own: Distribution, chance: FloatArray, setpoint: FloatArray) -> Distribution:
    """The mixture of a free plant and one that is held to `setpoint`, which has this `chance`.

    Above the setpoint only the free share of the outcomes is left, so its quantiles are read at
    lower levels. `chance` and `setpoint` are (issues, periods). The band for single readings is not
    changed.
    """
    chance, setpoint = chance[..., None], setpoint[..., None]
    levels = (GRID_LEVELS - chance) / np.maximum(1 - chance, 1e-9)
    free = on_grid_at(own.quantiles, np.interp(levels, _FINE_LEVELS, _FINE))
    quantiles = np.maximum(np.minimum(own.quantiles, setpoint), np.where(levels > 0, free, -np.inf))
    return replace(own, quantiles=quantiles)
