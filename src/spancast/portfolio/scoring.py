"""A group's backtest: its table, and the same scores as a site's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from spancast.arrays import DAY, Columns, join
from spancast.calibration.distribution import on_grid_at
from spancast.decisions.bids import cheapest_bid
from spancast.decisions.paths import variogram_score_across
from spancast.evaluation.decision_scores import decision_scores
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.path_scores import PathScores
from spancast.evaluation.scored import Scored
from spancast.options import seconds
from spancast.portfolio.contribution import Contribution
from spancast.portfolio.forecast import PortfolioForecast
from spancast.portfolio.replay import history_of
from spancast.portfolio.reserve_scores import reserve_rows, reserve_scores
from spancast.portfolio.scenarios import joint_paths
from spancast.portfolio.structure import Sum
from spancast.portfolio.tables import SOURCES, Costs, group_rows, ramp_sizes, summed_width
from spancast.readings.prices import Prices

_MOST_SITES_COMPARED = 12
"""The variogram score across sites costs the square of their number, so a sample stands in."""
_RIVALS = "independent", "identical"


class GroupBacktest:
    """One group's backtest, which is given its portfolio's forecasts a batch at a time."""

    def __init__(self, one: Sum, sites: Sequence[Contribution]) -> None:
        self.sum, self._sites, self._costs = one, sites, Costs.of(one, sites)
        self.outcomes = Outcomes(history_of(one, sites), one.options)
        self.summed_width, self._paths = 0.0, PathScores(self.outcomes)
        self._tables: list[Columns] = []
        self._terms: list[Columns] = []
        """For each row, what `decision_scores` and `reserve_scores` need besides the table."""

    def add(self, portfolio: PortfolioForecast) -> None:
        """Make the group's rows for a batch of issues, and keep what its decisions rested on."""
        one = self.sum
        rows = group_rows(portfolio, one, portfolio.group(one), self._costs)
        terms = reserve_rows(portfolio, one, rows) if one.group.risk else {}
        if one.options.ramp:
            terms["ramp_size"] = portfolio.by_row(ramp_sizes(portfolio, one))
        if one.options.imbalance_costs:
            costs = self._costs.too_high_and_low(portfolio, one)[:, portfolio.cells]
            terms |= {"too_high": costs[0], "too_low": costs[1], "sum_of_bids": 0 * rows["bid"]}
            for own, weight in zip(portfolio.quantiles_of(one.parts), one.weights, strict=True):
                # A site that counts negatively in the group has its two costs swapped.
                bid = cheapest_bid(partial(on_grid_at, own), *costs[:: int(np.sign(weight))])
                terms["sum_of_bids"] += weight * bid
        if one.options.scenarios:
            self._add_paths(portfolio)
        self._tables.append(rows)
        self._terms.append(terms)
        self.summed_width += summed_width(portfolio, one)

    def _add_paths(self, portfolio: PortfolioForecast) -> None:
        """Score the scenarios of one issue of a batch, if all its outcomes are known.

        The group's paths are scored in time, as a site's are. Its sites' paths are scored against
        each other, beside independent ones and perfectly correlated ones.
        """
        one, scores = self.sum, self._paths
        at = 5 * int(portfolio.issued[0]) // DAY % len(portfolio.issued)  # round the clock
        issued, times = portfolio.issued[at], portfolio.targets[at, portfolio.cells[at]]
        if np.isnan(self.outcomes.of(times)).any():
            return
        past, kinds = portfolio.past.of_sites(one.parts), portfolio.structure.kinds[one.parts]
        issues, rng = portfolio.issues[one.parts, at], np.random.default_rng(abs(times[0]))
        drawn = joint_paths(issues, past, kinds, portfolio.period, scores.count, one.options.seed)
        paths = np.array(list(drawn)) * one.weights[:, None, None]
        scores.add(issued, times, paths.sum(axis=0), rng)
        chosen = np.flatnonzero(one.parts < len(self._sites))[:_MOST_SITES_COMPARED]
        read = [one.weights[at] * self._sites[one.parts[at]].readings.at(times) for at in chosen]
        sides = paths[chosen], rng.permuted(paths[chosen], axis=2), np.sort(paths[chosen])
        ours, *theirs = (variogram_score_across(np.array(read), side) for side in sides)
        for rival, loss in zip(_RIVALS, theirs, strict=True):
            scores.losses[rival].append((issued, times[-1], ours, loss))

    def scored(self, prices: Any = None) -> Scored:
        """The whole table beside its outcomes, with the scores of all that the group asked for.

        It is settled at the group's own prices, or else at `prices`, which are the whole fleet's.
        """
        one, outcomes, options, terms = self.sum, self.outcomes, self.sum.options, join(self._terms)
        table = ForecastTable(join(self._tables), options.coverage, seconds(options.delay), SOURCES)
        prices = one.group.prices or prices
        market = None if prices is None else Prices.of_market(prices, one.clock.zone)
        more = decision_scores(table, outcomes, terms, market, one.unit)
        if options.scenarios:
            across = {rival: self._paths.compared(rival, rival) for rival in _RIVALS}
            more["scenarios"] = self._paths.scores() | {"variogram_across_sites": across}
        if one.group.risk:
            more["reserve"] = reserve_scores(terms, one, outcomes.history)
        name = one.group.name
        return Scored(f"Backtest of {name}", name, one.unit, table, outcomes, more)
