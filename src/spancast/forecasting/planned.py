"""What plans do to a calibrated forecast: planned switching, limits within a period, curtailment.

Experts and the calibration see a load as it would be without switching, and a plant as it would
run with no setpoint. So neither has to learn what the user has already said, and these steps come
after both.
"""

from dataclasses import replace

import numpy as np

from spancast.arrays import FloatArray
from spancast.calibration.distribution import GRID, GRID_LEVELS, Distribution, on_grid_at
from spancast.calibration.knots import chance_below
from spancast.history.history import History
from spancast.history.vintages import Feed
from spancast.methods.recipe import Issues

_FINE = np.linspace(GRID[0], GRID[-1], 301)
_FINE_LEVELS = chance_below(_FINE)
"""A table of the normal distribution, which is read backwards for its inverse."""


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
