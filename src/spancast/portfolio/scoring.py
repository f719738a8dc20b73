"""A group's backtest: its table, and the same scores as a site's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, FloatArray, join
from spancast.calibration.distribution import on_grid_at
from spancast.decisions.bids import cheapest_bid, imbalance_cost
from spancast.decisions.paths import energy_score, variogram_score, variogram_score_across
from spancast.evaluation.comparison import PairedLoss
from spancast.evaluation.event_scores import RampScores, ThresholdScores
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.scored import Scored
from spancast.evaluation.settlement import market_scores
from spancast.options import seconds
from spancast.portfolio.contribution import Contribution
from spancast.portfolio.forecast import PortfolioForecast
from spancast.portfolio.replay import history_of
from spancast.portfolio.reserve_scores import reserve_rows, reserve_scores
from spancast.portfolio.scenarios import joint_paths
from spancast.portfolio.structure import Sum
from spancast.portfolio.tables import SOURCES, Costs, group_rows, ramp_sizes, summed_width
from spancast.readings.prices import Prices

_MOST_PATHS_SCORED, _MOST_SITES_COMPARED = 500, 12
"""These scores cost the square of the paths and of the sites, so samples stand in."""


class _PathScores:
    """The energy and variogram scores of a group's scenarios, on one issue a day.

    The group's paths are scored in time, and its sites' paths against each other.
    """

    def __init__(self, one: Sum, sites: Sequence[Contribution], outcomes: Outcomes) -> None:
        """Start each score's running comparison with its rival, for the group `one`."""
        self._one, self._sites, self._outcomes = one, sites, outcomes
        self._count = min(one.options.scenarios or 0, _MOST_PATHS_SCORED)
        self._in_time = {
            name: PairedLoss(outcomes, "independent") for name in ("energy", "variogram")
        }
        self._across = {
            rival: PairedLoss(outcomes, rival) for rival in ("independent", "identical")
        }

    def add(self, portfolio: PortfolioForecast) -> None:
        """Score the scenarios of one issue of a batch, by the energy and variogram scores.

        The group's paths are compared with the same values shuffled in time. Its sites' paths are
        compared with independent ones, and with perfectly correlated ones. An issue whose outcomes
        are not all known is passed over.
        """
        one, outcomes = self._one, self._outcomes
        at = 5 * int(portfolio.issued[0]) // DAY % len(portfolio.issued)  # round the clock
        times = portfolio.targets[at, portfolio.cells[at]]
        actual = outcomes.mean_at(outcomes.place(times))
        if np.isnan(actual).any():
            return
        series = portfolio.past.of_sites(one.parts), portfolio.structure.kinds[one.parts]
        drawn = joint_paths(
            portfolio.issues[one.parts, at],
            *series,
            portfolio.period,
            self._count,
            one.options.seed,
        )
        paths = np.array(list(drawn)) * one.weights[:, None, None]
        rng, stamps = np.random.default_rng(abs(times[0])), (portfolio.issued[[at]], times[-1:])
        sides = paths.sum(axis=0), rng.permuted(paths.sum(axis=0), axis=1)
        for name, rule in (("energy", energy_score), ("variogram", variogram_score)):
            self._in_time[name].add(*stamps, *np.array([[rule(actual, side)] for side in sides]))
        chosen = np.flatnonzero(one.parts < len(self._sites))[:_MOST_SITES_COMPARED]
        read = [one.weights[at] * self._sites[one.parts[at]].readings.at(times) for at in chosen]
        rivals = {
            "independent": rng.permuted(paths[chosen], axis=2),
            "identical": np.sort(paths[chosen]),
        }
        ours = variogram_score_across(np.array(read), paths[chosen])
        for name, theirs in rivals.items():
            losses = np.array([[ours], [variogram_score_across(np.array(read), theirs)]])
            self._across[name].add(*stamps, *losses)

    def scores(self) -> dict[str, Any]:
        in_time = {name: loss.scores() for name, loss in self._in_time.items()}
        across = {name: loss.scores() for name, loss in self._across.items()}
        return {"paths": self._count} | in_time | {"variogram_across_sites": across}


class _BidScores:
    """What the group's bid cost, beside its median and beside the sum of its sites' own bids."""

    def __init__(self, one: Sum, costs: Costs, outcomes: Outcomes) -> None:
        self._one, self._costs, self._outcomes = one, costs, outcomes
        self._losses = {rival: PairedLoss(outcomes, rival) for rival in ("median", "sum_of_bids")}
        self.summed_bids: list[FloatArray] = []

    def add(self, portfolio: PortfolioForecast, rows: Columns) -> None:
        """Add up the imbalance cost of the group's bids, beside its median's and its sites' own
        bids'.

        A site that counts negatively in the group has its two costs swapped.
        """
        one, outcomes, cells = self._one, self._outcomes, portfolio.cells
        costs = self._costs.too_high_and_low(portfolio, one)[:, cells]
        summed = np.zeros(len(rows["time"]))
        for part, weight in zip(one.parts, one.weights, strict=True):
            own = portfolio.issues["quantiles"][part, :, portfolio.lead_in :][cells]
            summed += weight * cheapest_bid(
                partial(on_grid_at, own), *costs[:: int(np.sign(weight))]
            )
        self.summed_bids.append(summed)
        actual, hours = outcomes.mean_at(outcomes.place(rows["time"])), outcomes.period / HOUR
        for name, rival in (("median", rows["median"]), ("sum_of_bids", summed)):
            paid = (hours * imbalance_cost(bid, actual, *costs) for bid in (rows["bid"], rival))
            self._losses[name].add(rows["issued"], rows["time"], *paid)

    def scores(self) -> dict[str, Any]:
        median, summed = (loss.scores() for loss in self._losses.values())
        return {"costs": self._one.options.imbalance_costs, "cost": median, "against_sites": summed}


class GroupBacktest:
    """One group's backtest, which is given its portfolio's forecasts a batch at a time."""

    def __init__(self, one: Sum, sites: Sequence[Contribution]) -> None:
        """Gather the group's outcomes, and set up a scorer for each output that its options ask
        for.
        """
        options = one.options
        self.sum, self._costs = one, Costs.of(one, sites)
        self.outcomes = outcomes = Outcomes(history_of(one, sites), options)
        self._tables: list[Columns] = []
        self._reserves: list[Columns] = []
        self.summed_width = 0.0
        self._paths = _PathScores(one, sites, outcomes) if options.scenarios else None
        self._ramps = RampScores(options, outcomes) if options.ramp else None
        self._above = ThresholdScores(options, outcomes) if options.thresholds else None
        self._bids = _BidScores(one, self._costs, outcomes) if options.imbalance_costs else None

    def add(self, portfolio: PortfolioForecast) -> None:
        """Make the group's rows for a batch of issues, and score their decisions."""
        one = self.sum
        rows = group_rows(portfolio, one, portfolio.group(one), self._costs)
        self._tables.append(rows)
        self.summed_width += summed_width(portfolio, one)
        if self._paths:
            self._paths.add(portfolio)
        if self._ramps:
            self._ramps.add(
                rows, np.repeat(ramp_sizes(portfolio, one), portfolio.cells.sum(axis=1))
            )
        if self._above:
            self._above.add(rows)
        if self._bids:
            self._bids.add(portfolio, rows)
        if one.group.risk:
            self._reserves.append(reserve_rows(portfolio, one, rows))

    def scored(self, prices: Any = None) -> Scored:
        """The whole table beside its outcomes, with the scores of all that the group asked for.

        It is settled at the group's own prices, or else at `prices`, which are the whole fleet's.
        """
        one, outcomes, rows = self.sum, self.outcomes, join(self._tables)
        parts = {"scenarios": self._paths, "ramps": self._ramps, "threshold": self._above}
        more = {
            name: part.scores() for name, part in (parts | {"bids": self._bids}).items() if part
        }
        table = ForecastTable(rows, one.options.coverage, seconds(one.options.delay), SOURCES)
        prices = one.group.prices or prices
        market = None if prices is None else Prices.of_market(prices, one.clock.zone)
        others = {"sum_of_bids": np.concatenate(self._bids.summed_bids)} if self._bids else {}
        more |= market_scores(table, outcomes, one.options, market, one.unit, others)
        if reserves := join(self._reserves):
            more["reserve"] = reserve_scores(reserves, one, outcomes.history)
        name = one.group.name
        return Scored(f"Backtest of {name}", name, one.unit, table, outcomes, more)
