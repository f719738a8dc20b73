"""The forecasts of a portfolio's groups, from its sites' contributions.

Nothing is kept from one issue to the next. So a live run equals a backtest whenever its sites'
forecasts do, and a group can be changed at any time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.calibration.distribution import GRID
from spancast.portfolio.contribution import Contribution, IssueArray, cells_of, targets_of
from spancast.portfolio.hierarchy import MeterShare, add_gaps, is_uninformed, move, reconcile
from spancast.portfolio.past_errors import PastErrors
from spancast.portfolio.structure import Structure, Sum
from spancast.portfolio.total import SumModel


@dataclass(frozen=True)
class GroupForecast:
    """One group's distribution, for `n` issues by their periods.

    `quantiles` is on `GRID`, and starts with the periods before the horizon, as a site's does.
    """

    quantiles: FloatArray
    mean: FloatArray
    past: PastErrors
    """Only its scores are known."""


@dataclass(frozen=True)
class PortfolioForecast:
    """A portfolio's sites, reconciled and ready to be added, at one or several issues.

    No site's record of errors changes between those issues, so they share one correlation.
    """

    structure: Structure
    period: int
    issues: IssueArray
    """(series, n) Sites, meters and gaps. Sites and gaps are reconciled."""
    shifts: FloatArray
    """(series, n, periods) By how much they were moved for that."""
    past: PastErrors
    meter_shares: dict[str, MeterShare]

    @classmethod
    def of(cls, structure: Structure, sites: Sequence[Contribution]) -> Self:
        """Stack the sites' forecasts, and reconcile them with any groups' meters.

        The gap between a meter and its members is added as one more series. `sites` are in the
        order of the structure's names, and all have the same issues.
        """
        gaps = len(structure.metered)
        issues = np.stack([site.issues for site in [*sites, *[sites[0]] * gaps]])
        known = [site.errors.known_by(int(site.issues["settled_until"][0])) for site in sites]
        past = PastErrors.side_by_side(known + [known[0].known_by(0)] * gaps)
        shifts: FloatArray = np.zeros(issues["mean"].shape)
        shares: dict[str, MeterShare] = {}
        if gaps:
            add_gaps(structure, sites, issues, past)
            shifts, shares = reconcile(structure, issues, past)
            move(issues, shifts)
        return cls(structure, sites[0].period, issues, shifts, past, shares)

    @property
    def lead_in(self) -> int:
        """How many periods before the horizon the quantiles start."""
        return int(self.issues["quantiles"].shape[2] - self.issues["mean"].shape[2])

    @property
    def issued(self) -> IntArray:
        """The moment of each issue. Of sites that were issued minutes apart, it is the last."""
        return np.asarray(self.issues["issued"].max(axis=0))

    @property
    def targets(self) -> IntArray:
        return targets_of(self.issues[0], self.period)

    @property
    def cells(self) -> BoolArray:
        return cells_of(self.issues[0])

    def by_row(self, by_issue: NDArray[Any]) -> NDArray[Any]:
        """Repeat each issue's value for every row that it has in a forecast table."""
        return np.repeat(by_issue, self.issues["count"][0])

    def quantiles_of(self, series: IntArray) -> FloatArray:
        """(series, rows, GRID) The quantiles of some series, for each row of a forecast table."""
        return np.asarray(self.issues["quantiles"][series, :, self.lead_in :][:, self.cells])

    def sites_of(self, one: Sum) -> IntArray:
        """The series numbers of a group's sites at every level, and of its own meter."""
        sites = one.parts[one.parts < len(self.structure.names)]
        return sites if one.meter is None else np.append(sites, one.meter)

    def size_of(self, one: Sum) -> FloatArray:
        """A group's size at each issue: its meter's capacity or peak, or else its sites' sum."""
        if one.meter is not None:
            return np.asarray(self.issues["size"][one.meter])
        return np.asarray(np.abs(one.weights) @ self.issues["size"][one.parts])

    def group(self, one: Sum) -> GroupForecast:
        """The distribution of a group's sum, by a Gaussian copula of its members' forecasts.

        If the group has a meter, the band is averaged with that of the meter's own forecast, around
        the reconciled mean.
        """
        parts, past = self.issues[one.parts], self.past.of_sites(one.parts)
        seed = [one.options.seed, abs(int(parts["settled_until"].max()))]
        total = SumModel.fit(past, self.structure.kinds[one.parts], one.weights, seed)
        ends = targets_of(self.issues[0], self.period, self.lead_in) + self.period
        leads = ends - self.issued[:, None]
        cells = parts["quantiles"].reshape(len(parts), -1, len(GRID))
        quantiles = total.quantiles(cells, leads.ravel()).reshape(*leads.shape, -1)
        mean = np.tensordot(one.weights, parts["mean"], 1)
        if one.meter is not None:
            # The band is an average of the meter's own and of the sum's, each around the mean.
            meter, ahead = self.issues[one.meter], quantiles[:, self.lead_in :]
            weight, narrowing = (part[..., None] for part in self.meter_shares[one.group.name])
            own = meter["quantiles"][:, self.lead_in :] - meter["mean"][..., None]
            around = weight * own + (1 - weight) * (ahead - mean[..., None])
            limits = meter["limits"].copy()
            if not one.options.site_kind.generates:  # switching may take a load past its records
                limits[is_uninformed(one, self.issues)] = -np.inf, np.inf
            ahead[:] = (mean[..., None] + narrowing * around).clip(limits[..., :1], limits[..., 1:])
        return GroupForecast(quantiles, mean, total.past)
