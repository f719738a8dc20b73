"""Reconcile a hierarchy, in which a group has a meter of its own above its members.

The gap between a meter and its members is forecast as if it were one more site. Every forecast is
then moved so that the means add up, by minimum trace reconciliation (MinT; Wickramasuriya,
Athanasopoulos and Hyndman 2019).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.calibration.distribution import GRID, Distribution
from spancast.portfolio.contribution import Contribution, IssueArray, targets_of
from spancast.portfolio.past_errors import REMEMBERED, PastErrors
from spancast.portfolio.structure import Structure, Sum

_ENOUGH_ON_RECORD, _FEWEST_DAYS = 0.8, 3
"""Past errors are used where this share of the sites has them, once there are so many days."""


_FADING = 10 * DAY
"""A period this old counts 1/e as much in the gap's regression."""
_RIDGE = 0.01
"""The penalty on the gap's daily shape, which a few periods cannot tell."""
_FEWEST_PERIODS = 12
"""Twice the number of the gap's coefficients."""


@dataclass(frozen=True)
class Gap:
    """The steady gap between a meter and its members: losses, and whatever is not listed.

    It is a regression on the members' sum and the time of day, in which recent days count most.
    """

    centre: float
    scale: float
    coefficients: FloatArray

    @classmethod
    def fit(cls, local: IntArray, members: FloatArray, meter: FloatArray) -> Self | None:
        """Regress the meter less its `members`' sum on that sum and the time of day, by weighted
        ridge.

        Recent periods count most. `local` has their starts on the local clock. Returns None if too
        few were read whole.
        """
        known = ~np.isnan(members + meter)
        if known.sum() < _FEWEST_PERIODS:
            return None
        local, members, gaps = local[known], members[known], (meter - members)[known]
        weights = np.exp((local - local.max()) / _FADING)
        weights /= weights.sum()
        centre, scale = float(weights @ members), float(members.std()) or 1.0
        features = _features(local, (members - centre) / scale)
        penalty = _RIDGE * np.diag([0, 0, 1, 1, 1, 1]) + 1e-9 * np.eye(features.shape[1])
        gram = (features.T * weights) @ features + penalty
        return cls(centre, scale, np.linalg.solve(gram, (weights * gaps) @ features))

    @property
    def slope(self) -> float:
        """How much the gap grows with each unit of the members' sum."""
        return float(self.coefficients[1]) / self.scale

    def at(self, local: IntArray, members: FloatArray) -> FloatArray:
        """The gap at these local times, given the members' sum."""
        features = _features(local, (members - self.centre) / self.scale)
        return np.asarray(np.vecdot(features, self.coefficients))


def _features(local: IntArray, level: FloatArray) -> FloatArray:
    """A constant, the members' scaled sum, and the first two harmonics of the day."""
    angle = 2 * np.pi * (local % DAY) / DAY
    waves = [wave(turns * angle) for turns in (1, 2) for wave in (np.cos, np.sin)]
    return np.stack([np.ones(level.shape), level, *waves], axis=-1)


_SHRINKAGE = 0.3
"""Of the errors' covariance, towards its diagonal."""


@dataclass(frozen=True)
class MinTrace:
    """MinT: forecasts that disagree are each moved as far as their past errors say is due.

    W is the errors' covariance and A holds one constraint for each meter. W itself is never formed.
    """

    constraints: FloatArray
    """A: (meters, series). A row times coherent forecasts is zero."""
    blame: FloatArray
    """W A': (series, meters)."""

    @classmethod
    def fit(
        cls, constraints: FloatArray, errors: FloatArray, shrinkage: float | None = None
    ) -> Self:
        """Set up minimum trace (MinT) reconciliation, from past forecast `errors` (series, cases).

        Their covariance W is shrunk towards its diagonal by the share `shrinkage`. Only W A' is
        kept, as `blame`, where A is `constraints`. It says how much of a mismatch at a meter each
        series takes.
        """
        shrinkage = _SHRINKAGE if shrinkage is None else shrinkage
        sample = errors @ (constraints @ errors).T
        diagonal = np.vecdot(errors, errors)[:, None] * constraints.T
        blame = ((1 - shrinkage) * sample + shrinkage * diagonal) / max(errors.shape[1], 1)
        return cls(constraints, blame)

    def shifts(self, means: FloatArray, extra: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Minimum trace (MinT) reconciliation: what to add to `means` (series, periods) so that
        they add up.

        It is -W A' (A W A')^-1 A means, for the errors' covariance W and the constraints A. `extra`
        is added to W's diagonal in each period, as for a stale forecast. Also returns the variance
        of each meter's mismatch in each period.
        """
        rows, unusual = self.constraints, extra.any(axis=1)
        more = (rows[:, unusual] * extra[unusual].T[:, None]) @ rows[:, unusual].T
        covariance = rows @ self.blame + more
        multipliers = np.linalg.pinv(covariance, hermitian=True) @ (rows @ means).T[..., None]
        shifts = self.blame @ multipliers[..., 0].T + extra * (rows.T @ multipliers[..., 0].T)
        return -shifts, np.diagonal(covariance, axis1=1, axis2=2).T


class MeterShare(NamedTuple):
    """How a meter's own forecast enters its group's band. Each array is (issues, periods)."""

    weight: FloatArray
    """Of the meter's own quantiles, beside those of the sum of its parts."""
    narrowing: FloatArray
    """Of their weighted mean, since the two forecasts do not always err together."""


def _past_readings(
    structure: Structure, sites: Sequence[Contribution], starts: IntArray
) -> FloatArray:
    """Past readings (series, starts) of the sites and meters, and then of the gaps; NaN where
    unknown.

    A gap is a group's meter less the sum of its members.
    """
    readings = np.empty((len(structure.kinds), *starts.shape))
    readings[: len(sites)] = [site.readings.at(starts) for site in sites]
    for one in structure.metered:
        readings[one.parts[-1]] = readings[one.meter] - _members(one, readings)
    return readings


def _members(one: Sum, values: FloatArray) -> FloatArray:
    """The weighted sum of a metered group's parts, without its gap."""
    return np.tensordot(one.weights[:-1], values[one.parts[:-1]], 1)


def add_gaps(
    structure: Structure, sites: Sequence[Contribution], issues: IssueArray, past: PastErrors
) -> None:
    """Forecast the gap between each group's meter and its members, such as losses, as one more
    site.

    Its rows of `issues` (series, issues) and of `past` are filled in place. Its mean is a
    regression on the members' sum and the time of day, with a normal spread from its past errors.
    With too few readings, it is the meter's forecast less the members'.
    """
    period, settled = sites[0].period, issues["settled_until"][: len(sites), 0]
    stop = int(settled.max())
    starts = np.arange(stop - REMEMBERED, stop, period)
    readings = _past_readings(structure, sites, starts)
    lead_in = issues["quantiles"].shape[2] - issues["mean"].shape[2]
    targets = targets_of(issues[0], period, lead_in)
    means = np.concatenate(
        [Distribution(issues["quantiles"][:, :, :lead_in]).mean(), issues["mean"]], axis=2
    )
    for one in structure.metered:
        place, local = one.parts[-1], one.clock.local(starts)
        members, meter = _members(one, readings), readings[one.meter]
        # A site with late readings has settled less, and a live run has nothing of it past that.
        own = settled[np.append(one.parts[one.parts < len(sites)], [*one.read_from])]
        meter = np.where(starts < own[own > 0].min(initial=stop), meter, np.nan)
        spread = 0.0
        if gap := Gap.fit(local, members, meter):
            means[place] = gap.at(one.clock.local(targets), _members(one, means))
            residuals = np.append(meter - members - gap.at(local, members), np.nan)
            errors = residuals[
                np.minimum((past.ends - starts[0]) // period - 1, len(starts)).clip(-1)
            ]
            errors += gap.slope * _members(one, np.nan_to_num(past.errors))
            if (known := ~np.isnan(errors)).any():
                spread = float(np.sqrt(np.mean(errors[known] ** 2)))
                past.scores[place] = errors / max(spread, 1e-30)
                past.spreads[place], past.errors[place] = spread, errors
        else:  # nothing says that the meter is wrong
            means[place] = means[one.meter] - _members(one, means)
        row = issues[place]
        row["mean"], row["limits"], row["costs"] = (
            means[place, :, lead_in:],
            (-np.inf, np.inf),
            np.nan,
        )
        row["quantiles"] = means[place, ..., None] + spread * GRID
        row["stale"], row["lacks_weather"], row["size"] = False, False, 0
        row["has_possible"], row["curtailed"] = False, 0


def move(issues: IssueArray, shifts: FloatArray) -> None:
    """Add `shifts` to the forecasts in `issues`, as far as their limits allow."""
    quantiles, limits = issues["quantiles"][..., -shifts.shape[-1] :, :], issues["limits"]
    moved = (quantiles + shifts[..., None]).clip(limits[..., :1], limits[..., 1:])
    issues["mean"] += Distribution(moved).mean() - Distribution(quantiles).mean()
    quantiles[:] = moved


def reconcile(
    structure: Structure, issues: IssueArray, past: PastErrors
) -> tuple[FloatArray, dict[str, MeterShare]]:
    """Reconcile the forecasts with their groups' meters, by minimum trace (MinT).

    Returns the shift of each mean (series, issues, periods), which is zero for a series that lies
    under no meter. Also returns, by group, the weight of the meter's own forecast in the group's
    band, and the factor by which averaging the two narrows it.
    """
    metered, shape = structure.metered, issues["mean"].shape
    constraints = np.zeros((len(metered), len(issues)))
    for row, one in zip(constraints, metered, strict=True):
        row[one.parts], row[one.meter] = -one.weights, 1
    quantiles = issues["quantiles"][:, :, -shape[2] :]
    variances = Distribution(quantiles).spread().reshape(len(issues), -1).astype(np.float64) ** 2
    errors = _common_errors(past, len(structure.names))
    usual = np.vecdot(errors, errors)[:, None] / max(errors.shape[1], 1)
    # A forecast with no record, or from stale readings, is judged by its own spread.
    doubted = np.repeat(issues["stale"], shape[2], axis=1) | (usual == 0)
    extra = doubted * np.maximum(variances - usual, 0)
    method = MinTrace.fit(constraints, errors)
    shifts, disagreement = method.shifts(issues["mean"].reshape(len(issues), -1), extra)

    # Only what lies below a meter moves. A metered group's mean is then the sum of its parts'.
    shifts[~np.isin(np.arange(len(issues)), np.concatenate([one.parts for one in metered]))] = 0
    shares = {}
    for at, one in enumerate(metered):
        blame = method.blame[one.meter, at] + extra[one.meter]
        weight = (1 - blame / np.maximum(disagreement[at], 1e-30)).clip(0, 1).reshape(shape[1:])
        own = errors[one.meter]
        narrowing = _narrowing(own, own - constraints[at] @ errors, weight)
        shares[one.group.name] = MeterShare(weight, narrowing)
    return shifts.reshape(shape), shares


def _narrowing(one: FloatArray, other: FloatArray, weight: FloatArray) -> FloatArray:
    """The factor by which averaging two forecasts narrows their band, as their errors cancel.

    It is the size of the weighted mean of their past errors, over the weighted mean of their sizes.
    """
    first, second = weight * np.linalg.norm(one), (1 - weight) * np.linalg.norm(other)
    squares = first**2 + second**2 + 2 * weight * (1 - weight) * (one @ other)
    sizes = np.maximum(first + second, 1e-30)
    return np.where(first * second > 0, np.sqrt(np.maximum(squares, 0)) / sizes, 1)


def _common_errors(past: PastErrors, sites: int) -> FloatArray:
    """The past errors (series, cases) from which MinT's covariance is estimated, with 0 for a gap.

    A case is an issue and lead that most of the first `sites` series have on record. There are none
    until those span `_FEWEST_DAYS`.
    """
    has = np.asarray(~np.isnan(past.errors[:sites]).all(axis=2))
    recorded = has.any(axis=1)
    kept = has[recorded].sum(axis=0) >= _ENOUGH_ON_RECORD * recorded.sum()
    if len(np.unique(past.issued[kept] // DAY)) < _FEWEST_DAYS:
        kept[:] = False
    errors = past.errors[:, kept].reshape(len(past.errors), -1)
    known = ~np.isnan(errors[:sites][recorded])
    return np.nan_to_num(errors[:, known.sum(axis=0) >= _ENOUGH_ON_RECORD * len(known)]).astype(
        float
    )
