"""Net load as a portfolio of one group: the load, less what is generated."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from spancast.arrays import Columns, join
from spancast.history.history import History
from spancast.portfolio import replay
from spancast.portfolio.contribution import Contribution
from spancast.portfolio.costs import Costs
from spancast.portfolio.reserve_scores import reserve_rows
from spancast.portfolio.structure import Group, Structure
from spancast.portfolio.tables import group_rows


class NetLoad:
    def __init__(self, sides: Mapping[str, Contribution], risk: float) -> None:
        """Load comes first, and gives the unit."""
        self._sides, self._risk = list(sides.values()), risk
        self._structure = Structure.of([Group("net load", list(sides), risk=risk)], sides)
        self._sum = self._structure.sums[0]

    @property
    def unit(self) -> str | None:
        return self._sum.unit

    @property
    def history(self) -> History:
        return replay.history_of(self._sum, self._sides)

    def sized(self, first: int | None = None) -> Columns:
        """The reserve of each issue that every side made, from `first` on."""
        issued = reduce(np.intersect1d, [side.issues["issued"] for side in self._sides])
        if not len(issued := issued if first is None else issued[issued >= first]):
            return {}
        sides = [
            replace(s, issues=s.issues[np.isin(s.issues["issued"], issued)]) for s in self._sides
        ]
        one, tables = self._sum, []
        for portfolio in replay.forecasts(self._structure, sides):
            rows = group_rows(portfolio, one, portfolio.group(one), Costs.of(one, sides))
            tables.append(reserve_rows(portfolio, one, rows, self._risk))
        return join(tables)
