"""What a group's imbalance costs in each period: a number, or a column of a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray
from spancast.errors import InputError
from spancast.notes import Note, tell
from spancast.portfolio.contribution import Contribution
from spancast.portfolio.forecast import PortfolioForecast
from spancast.portfolio.structure import Sum
from spancast.readings.prices import Prices


@dataclass(frozen=True)
class Costs:
    fixed: FloatArray
    """Short and long. NaN for one that is a column."""
    columns: Prices | None = None
    sites: Sequence[int] = ()
    """Those whose own files have the columns."""

    @classmethod
    def of(cls, one: Sum, sites: Sequence[Contribution]) -> Self:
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
        """(2, issues, periods) The cost of each unit by which a bid is too high, and too low."""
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
