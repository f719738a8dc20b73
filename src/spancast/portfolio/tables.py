"""A group's forecast, and a reconciled site's, with the columns of any forecast table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from spancast.arrays import Columns, FloatArray, IntArray
from spancast.calibration.distribution import Distribution, on_grid_at
from spancast.calibration.knots import NORMAL, band_score
from spancast.decisions.bids import cheapest_bid
from spancast.decisions.paths import draw_ranks, ramp_chances, strata
from spancast.errors import InputError
from spancast.forecasting.scenarios import PEAK_PATHS, RAMP_PATHS, RAMP_STRATA, PeakPaths
from spancast.history.history import History
from spancast.notes import Note, tell
from spancast.options import ForecastOptions, ramp_parts
from spancast.portfolio.contribution import Contribution, IssueArray, cells_of
from spancast.portfolio.forecast import GroupForecast, PortfolioForecast
from spancast.portfolio.hierarchy import move
from spancast.portfolio.replay import history_from
from spancast.portfolio.scenarios import site_factor, time_factor
from spancast.portfolio.structure import Sum
from spancast.readings.prices import Prices

SOURCES = ["total", "total with a member's fallback", "total without some members"]
"""What a group's `source` says: all is well, a member lacks its weather, or one is left out."""
_DIGITS = 7
_AMOUNTS = ("lower", "median", "upper", "range_lower", "range_upper", "bid")
"""The columns in the readings' unit, which move with a reconciled forecast."""


@dataclass(frozen=True)
class Costs:
    """What a group's imbalance costs in each period: two numbers, or columns of a file."""

    fixed: FloatArray
    """Short and long. NaN for one that is a column."""
    columns: Prices | None = None
    sites: Sequence[int] = ()
    """Those whose own files have the columns."""

    @classmethod
    def of(cls, one: Sum, sites: Sequence[Contribution]) -> Self:
        """Find a group's costs. A column comes from a site that has it, or else from `prices`."""
        pair = one.options.imbalance_costs
        fixed = np.array([_number(cost) for cost in pair])
        names = [cost for cost, number in zip(pair, fixed, strict=True) if np.isnan(number)]
        if not names:
            return cls(fixed)
        places = [*([] if one.meter is None else [one.meter]), *one.parts[one.parts < len(sites)]]
        if having := [at for at in places if sites[at].options.imbalance_costs == pair]:
            return cls(fixed, sites=having)
        if not one.group.prices:
            raise InputError(
                f'imbalance_costs names the column "{names[0]}", which none of the group\'s sites '
                'uses. Add prices = "FILE" to the group, with that column.'
            )
        return cls(fixed, Prices.read(one.group.prices, names, one.clock.zone))

    def too_high_and_low(self, portfolio: PortfolioForecast, one: Sum) -> FloatArray:
        """(2, issues, periods) The cost of each unit by which a bid is too high, and too low.

        Being short is a bid too high for a generator, and too low for a load. A note is told if any
        cost is unknown.
        """
        costs = np.tile(self.fixed, (*portfolio.targets.shape, 1))
        if self.columns:
            costs[..., np.isnan(self.fixed)] = self.columns.over(
                portfolio.targets, portfolio.period
            )
        for site in self.sites:
            costs = np.where(np.isnan(costs), portfolio.issues["costs"][site], costs)
        if np.isnan(costs[portfolio.cells]).any():
            sentence = "Some periods have no imbalance costs, so their bid is the median."
            tell(Note("costs-missing", sentence, "Give costs for the whole horizon."))
        return np.moveaxis(costs, -1, 0)[:: 1 if one.options.site_kind.generates else -1]


def _number(cost: str) -> float:
    try:
        return float(cost)
    except ValueError:
        return np.nan


def rounded(values: FloatArray, size: FloatArray | float) -> FloatArray:
    """Round values to seven significant digits of a site's or a group's `size`."""
    scale = 10.0 ** (_DIGITS - np.ceil(np.log10(np.clip(size, 1e-9, 10**_DIGITS))))
    return np.asarray(np.round(values * scale) / scale + 0.0)


def group_rows(
    portfolio: PortfolioForecast, one: Sum, forecast: GroupForecast, costs: Costs
) -> Columns:
    """A group's forecast table, with one row for each issue and period.

    It has the columns that the group's options ask for. `source` is a place in `SOURCES`.
    """
    options, quantiles = one.options, forecast.quantiles[:, portfolio.lead_in :]
    size, edge = portfolio.size_of(one)[:, None], band_score(options.coverage)

    def at(score: float) -> FloatArray:
        return on_grid_at(quantiles, np.array([score]))[..., 0]

    named = {"lower": -edge, "median": 0, "upper": edge}
    named |= {f"q{level:g}": NORMAL.inv_cdf(level) for level in options.quantiles}
    columns = {name: rounded(at(score), size) for name, score in named.items()}
    if options.ramp:
        columns["ramp_up"], columns["ramp_down"] = _ramps(portfolio, one, forecast)
    if options.imbalance_costs:
        bid = cheapest_bid(partial(on_grid_at, quantiles), *costs.too_high_and_low(portfolio, one))
        columns["bid"] = rounded(bid, size)
    columns["mean"] = rounded(forecast.mean, size)
    if (parts := portfolio.issues[one.parts])["has_possible"].any():
        curtailed = np.tensordot(one.weights, parts["curtailed"], 1)
        columns["possible"] = rounded(forecast.mean + curtailed, size)
    columns |= _chances(quantiles, options)
    if risk := one.group.risk:
        # Upward reserve meets more load, or less generation.
        sign = options.site_kind.sign
        for name, way in (("up", sign), ("down", -sign)):
            columns[name] = rounded(way * (at(-way * NORMAL.inv_cdf(risk)) - at(0)), size)
    if one.meter is not None:
        columns["gap"] = rounded(portfolio.issues["mean"][one.parts[-1]], size)

    cells, sites = portfolio.cells, portfolio.sites_of(one)
    stale = portfolio.by_row(portfolio.issues["stale"][sites].max(axis=0))
    rows: Columns = {"issued": portfolio.by_row(portfolio.issued), "time": portfolio.targets[cells]}
    rows |= {name: column[cells] for name, column in columns.items()}
    lacks_weather = portfolio.issues["lacks_weather"][sites][:, cells].any(axis=0)
    return rows | {"source": np.where(one.is_partial, 2, lacks_weather.astype(int)), "stale": stale}


def group_peak_paths(
    portfolio: PortfolioForecast, one: Sum, forecast: GroupForecast, history: History
) -> PeakPaths:
    """The simulated outcomes of a group's one issue. `history` has its readings."""
    ranks = path_ranks(portfolio, one, forecast, PEAK_PATHS)
    values = _at_ranks(portfolio, forecast.quantiles[0], ranks, portfolio.size_of(one)[0])
    return PeakPaths(values, history, int(portfolio.issues["known_until"].min()))


def site_peak_paths(portfolio: PortfolioForecast, place: int, site: Contribution) -> PeakPaths:
    """The simulated outcomes of one issue of a reconciled `site`, which is series `place`."""
    issue = portfolio.issues[place, 0]
    factor = site_factor(portfolio.past.of_sites(place), issue, portfolio.period)
    rng = np.random.default_rng([site.options.seed, int(issue["key"])])
    ranks = draw_ranks(factor, PEAK_PATHS, rng)
    values = _at_ranks(portfolio, issue["quantiles"], ranks, issue["size"])
    history = history_from(site.clock, site.readings, site.options)
    return PeakPaths(values, history, int(issue["known_until"]))


def _at_ranks(
    portfolio: PortfolioForecast, quantiles: FloatArray, ranks: IntArray, size: float
) -> FloatArray:
    """Paths (periods, paths) that take evenly spaced quantiles of one issue at these `ranks`."""
    values = on_grid_at(quantiles[portfolio.lead_in :], strata(ranks.shape[1]))
    return rounded(np.take_along_axis(values, ranks, axis=1)[portfolio.cells[0]], size)


def path_ranks(
    portfolio: PortfolioForecast, one: Sum, forecast: GroupForecast, count: int, lead_in: int = 0
) -> IntArray:
    """(periods, paths) The rank of each path in each period, correlated as the group's errors are.

    A day's issues share these draws, so that a chance moves only when the forecast does.
    """
    issues = portfolio.issues[one.parts[0]]
    factor = time_factor(forecast.past, issues[0], portfolio.period, lead_in)
    rng = np.random.default_rng([one.options.seed, abs(int(issues["settled_until"][0]))])
    return draw_ranks(factor, count, rng)


def ramp_sizes(portfolio: PortfolioForecast, one: Sum) -> FloatArray:
    """The size of the group's ramp at each issue. A share is one of the group's size."""
    size, is_share, _ = ramp_parts(one.options.ramp or "")
    return size * (portfolio.size_of(one) if is_share else np.ones(len(portfolio.issued)))


def _ramps(portfolio: PortfolioForecast, one: Sum, forecast: GroupForecast) -> FloatArray:
    """The chances of a rise and of a fall (first axis) that end in each period of each issue."""
    window = one.options.ramp_periods
    values = on_grid_at(forecast.quantiles[:, portfolio.lead_in - window :], strata(RAMP_STRATA))
    slices = path_ranks(portfolio, one, forecast, RAMP_PATHS, window) // (RAMP_PATHS // RAMP_STRATA)
    return ramp_chances(values, slices, ramp_sizes(portfolio, one), window)


def moved_rows(
    rows: Columns, issues: IssueArray, shifts: FloatArray, options: ForecastOptions
) -> Columns:
    """A site's own forecast table, moved by reconciliation's `shifts` (issues, periods).

    The values stay within the site's limits, and the mean and the thresholds' chances are found
    again.
    """
    issues, cells, rows = issues.copy(), cells_of(issues), dict(rows)
    move(issues, shifts)
    size, limits = np.repeat(issues["size"], issues["count"]), issues["limits"][cells].T
    for name in {*_AMOUNTS, *(f"q{level:g}" for level in options.quantiles)} & rows.keys():
        rows[name] = rounded((rows[name] + shifts[cells]).clip(*limits), size)
    rows["mean"] = rounded(issues["mean"][cells], size)
    if "possible" in rows:
        rows["possible"] = rounded((issues["mean"] + issues["curtailed"])[cells], size)
    return rows | _chances(issues["quantiles"][:, -cells.shape[1] :][cells], options)


def _chances(quantiles: FloatArray, options: ForecastOptions) -> Columns:
    """The columns `above` and `below`, for the thresholds that the options have."""
    chances = Distribution(quantiles.astype(np.float64)).chances(options.thresholds)
    return {side: chance.round(4) for side, chance in chances.items()}


def summed_width(portfolio: PortfolioForecast, one: Sum) -> float:
    """The width of the sites' own bands, added up over the sites and the periods."""
    scores = band_score(one.options.coverage) * np.array([-1, 1])
    edges = on_grid_at(portfolio.quantiles_of(one.parts), scores)
    return float(np.abs(one.weights) @ np.diff(edges).sum(axis=(1, 2)))
