"""The columns that the decision options add to a forecast table."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spancast.arrays import BoolArray, Columns, FloatArray, IntArray, known_mean
from spancast.decisions.bids import cheapest_bid
from spancast.decisions.paths import ramp_chances, strata
from spancast.forecasting.issuing import IssuedForecasts
from spancast.forecasting.scenarios import RAMP_STRATA, copula_for
from spancast.history.history import History
from spancast.history.vintages import Feed
from spancast.methods.recipe import Issues
from spancast.notes import Note, tell
from spancast.options import ForecastOptions, ramp_parts
from spancast.quality.flags import Flag

Issuer = Callable[[Issues], IssuedForecasts]
"""Forecasts other periods, from the same state as some forecasts that were just made."""


def decision_rows(made: IssuedForecasts, issue: Issuer) -> Columns:
    """The columns `ramp_up`, `ramp_down` and `bid`, as far as the options ask for them."""
    rows: Columns = {}
    if made.options.ramp:
        rows["ramp_up"], rows["ramp_down"] = _ramp_chances(made, issue)[:, made.cells]
    if made.options.imbalance_costs:
        rows["bid"] = _bids(made, made.cells)
    return rows


def ramp_size(history: History, options: ForecastOptions, known_until: IntArray) -> FloatArray:
    """The change that counts as a ramp at each issue, in the readings' unit.

    If `--ramp` gives a share, it is a share of the capacity, or else of the highest reading so far.
    """
    size, is_share, _ = ramp_parts(options.ramp or "")
    whole = (options.capacity or np.abs(history.highest(known_until))) if is_share else 1
    return np.asarray(size * np.broadcast_to(whole, known_until.shape))


def lead_in_values(
    made: IssuedForecasts, issue: Issuer, count: int, scores: FloatArray
) -> FloatArray:
    """The quantiles, at these normal scores, of the `count` periods before each issue's horizon.

    A ramp may begin in them. Those that were read are certain, and the others are forecast. `issue`
    makes those forecasts. The result has the shape (issues, count, scores).
    """
    issues, history = made.issues, made.history
    starts = issues.targets[:, :1] + history.period * np.arange(-count, 0)
    known_until = issues.known_until[:, None]
    read = np.where(starts < known_until, history.periods(starts, worst=Flag.CAPPED).mean, np.nan)
    values = np.repeat(read[..., None], len(scores), axis=-1)
    if not np.isnan(read).any():
        return values
    # For a gap in the readings, the first period that can be forecast stands in.
    earlier = issue(replace(issues, targets=np.maximum(starts, known_until)))
    return np.where(np.isnan(values), earlier.distribution.at(scores), values)


def _ramp_chances(made: IssuedForecasts, issue: Issuer) -> FloatArray:
    """The chance of a rise and of a fall (first axis) that end in each period of each issue.

    They are counted over joint paths from the site's Gaussian copula. `issue` forecasts the unread
    periods before the horizon, in which a ramp may begin.
    """
    scores = strata(RAMP_STRATA)
    before = lead_in_values(made, issue, made.options.ramp_periods, scores)
    parts = before, made.distribution.at(scores)
    sizes = ramp_size(made.history, made.options, made.issues.known_until)
    slices = copula_for(made).ramp_slices
    return ramp_chances(np.concatenate(parts, axis=1), slices, sizes, made.options.ramp_periods)


def short_and_long(
    history: History, options: ForecastOptions, starts: IntArray, issued: IntArray
) -> tuple[FloatArray, FloatArray]:
    """The cost of each unit short, and of each unit long, in these periods, as known at issue.

    A cost is a number in the options, or the period's mean of a column. It is NaN where it is
    unknown.
    """

    def cost(name: str) -> FloatArray:
        """The cost in each period: the mean of the column of this name, or the number it spells."""
        costs = history.feeds.get(Feed.COSTS)
        if costs is None or name not in costs.names:
            return np.full(starts.shape, float(name))
        middles = np.add.outer(np.arange(history.step // 2, history.period, history.step), starts)
        within = costs.at(middles, issued)[..., costs.names.index(name)]
        # A market that is slower than the readings may give its cost once a period.
        return known_mean(within)

    short, long = map(cost, options.imbalance_costs)
    return short, long


def unit_costs(
    history: History, options: ForecastOptions, starts: IntArray, issued: IntArray
) -> tuple[FloatArray, FloatArray]:
    """What each unit costs by which a bid is too high, and too low.

    A farm is short when it makes less than it sold; a load, when it takes more than it bought.
    """
    short, long = short_and_long(history, options, starts, issued)
    return (short, long) if options.site_kind.generates else (long, short)


def _bids(made: IssuedForecasts, cells: BoolArray) -> FloatArray:
    """The bid with the least expected imbalance cost, in each period that the mask `cells` selects.

    Where a cost is unknown the bid is the median, and a note says so.
    """
    issues, spread = made.issues, made.distribution
    too_high, too_low = unit_costs(
        made.history, made.options, issues.targets, issues.issued[:, None]
    )
    if np.isnan(too_high + too_low)[cells].any():
        sentence = "Some periods have no imbalance costs, so their bid is the median."
        remedy = "Give --imbalance-costs for the whole horizon, in rows after the last reading."
        tell(Note("costs-missing", sentence, remedy))
    return made.rounded(cheapest_bid(spread.at, too_high, too_low)[..., None])[cells][:, 0]
