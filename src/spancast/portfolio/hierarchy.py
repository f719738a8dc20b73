"""Reconcile a hierarchy, in which a group has a meter of its own above its members.

The gap between a meter and its members is forecast as if it were one more site. Every forecast is
then moved so that the means add up, by minimum trace reconciliation (MinT; Wickramasuriya,
Athanasopoulos and Hyndman 2019).
"""

from collections.abc import Sequence

import numpy as np

from spancast.arrays import DAY, BoolArray, FloatArray, IntArray
from spancast.calibration.distribution import GRID, Distribution
from spancast.portfolio.contribution import Contribution, IssueArray, PeriodMeans, targets_of
from spancast.portfolio.past_errors import REMEMBERED, PastErrors
from spancast.portfolio.structure import Structure, Sum

_ENOUGH_ON_RECORD, _FEWEST_DAYS = 0.8, 3
"""Past errors are used where this share of the sites has them, once there are so many days."""
_SHRINKAGE = 0.3
"""The share by which the errors' covariance is shrunk towards its diagonal."""
_FADING = 10 * DAY
"""A period this old counts 1/e as much in the gap's regression."""
_RIDGE = 0.01
"""The penalty on the gap's daily shape, which a few periods cannot tell."""
_FEWEST_PERIODS = 12
"""Twice the number of the gap's coefficients."""
_SET_ASIDE = 1e8
"""A forecast with this many times its group's variance takes all of their mismatch upon itself."""


MeterShare = tuple[FloatArray, FloatArray]
"""The weight of a meter's own quantiles in its group's band, and the factor by which averaging them
with the members' sum narrows that band. Each is (issues, periods)."""


def _gap_features(local: IntArray, members: FloatArray) -> FloatArray:
    """What a gap is regressed on: the members' sum, a constant, and two harmonics of the day."""
    angle = 2 * np.pi * (local % DAY) / DAY
    waves = [wave(turns * angle) for turns in (1, 2) for wave in (np.cos, np.sin)]
    return np.stack([members, np.ones(members.shape), *waves], axis=-1)


def _gap_coefficients(local: IntArray, members: FloatArray, gaps: FloatArray) -> FloatArray | None:
    """Regress the gap between a meter and its `members`' sum on `_gap_features`, by weighted ridge.

    Recent periods count most. `local` has their starts on the local clock. The result is None if
    too few were read whole.
    """
    if (known := ~np.isnan(gaps)).sum() < _FEWEST_PERIODS:
        return None
    weights = np.exp((local[known] - local[known].max()) / _FADING)
    roots = np.sqrt(weights / weights.sum())
    features = _gap_features(local[known], members[known])
    # Centred, so that a sum which never varies gets no slope.
    features[:, 0] -= (centre := roots**2 @ features[:, 0])
    design = np.vstack([roots[:, None] * features, np.sqrt(_RIDGE) * np.eye(6)[2:]])
    coefficients = np.linalg.lstsq(design, np.append(roots * gaps[known], np.zeros(4)))[0]
    coefficients[1] -= coefficients[0] * centre
    return np.asarray(coefficients)


def min_trace(
    constraints: FloatArray,
    meters: list[int],
    errors: FloatArray,
    means: FloatArray,
    extra: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Minimum trace reconciliation: what to add to `means` (series, periods) so that they add up.

    That is -W A' (A W A')^-1 A means. A is `constraints` (meters, series), each row of which gives
    zero on coherent forecasts. W is the covariance of the past `errors` (series, cases), shrunk
    towards its diagonal, and is never formed. `extra` is added to that diagonal in each period, as
    for a stale forecast.

    Also returns the share (meters, periods) of each meter's mismatch that is due to the meter's
    own forecast. `meters` has each one's series number.
    """
    sample = errors @ (constraints @ errors).T
    diagonal = np.vecdot(errors, errors)[:, None] * constraints.T
    blame = ((1 - _SHRINKAGE) * sample + _SHRINKAGE * diagonal) / max(errors.shape[1], 1)
    unusual = extra.any(axis=1)
    more = (constraints[:, unusual] * extra[unusual].T[:, None]) @ constraints[:, unusual].T
    covariance = constraints @ blame + more
    mismatches = (constraints @ means).T[..., None]
    multipliers = (np.linalg.pinv(covariance, hermitian=True) @ mismatches)[..., 0].T
    shifts = blame @ multipliers + extra * (constraints.T @ multipliers)
    own = blame[meters, np.arange(len(meters)), None] + extra[meters]
    return -shifts, own / np.maximum(np.diagonal(covariance, axis1=1, axis2=2).T, 1e-30)


def _members(one: Sum, values: FloatArray, among: BoolArray | slice = slice(None)) -> FloatArray:
    """The weighted sum of a metered group's parts, or of some `among` them, without its gap."""
    return np.tensordot(one.weights[:-1][among], values[one.parts[:-1][among]], 1)


def add_gaps(
    structure: Structure, sites: Sequence[Contribution], issues: IssueArray, past: PastErrors
) -> None:
    """Forecast the gap between each meter and its members, such as losses, as one more site.

    Its rows of `issues` (series, issues) and of `past` are filled in place. Its mean is a
    regression on the members' sum and the time of day, with a normal spread from its past errors.
    With too few readings, it is the meter's forecast less the members'.
    """
    period, settled = sites[0].period, issues["settled_until"][: len(sites), 0]
    stop = int(settled.max())
    starts = np.arange(stop - REMEMBERED, stop, period)
    readings = np.empty((len(structure.kinds), len(starts)))
    readings[: len(sites)] = [site.readings.at(starts) for site in sites]
    lead_in = issues["quantiles"].shape[2] - issues["mean"].shape[2]
    targets = targets_of(issues[0], period, lead_in)
    means = np.concatenate(
        [Distribution(issues["quantiles"][:, :, :lead_in]).mean(), issues["mean"]], axis=2
    )
    for one in structure.metered:
        place, local = one.parts[-1], one.clock.local(starts)
        members = _members(one, readings)
        readings[place] = readings[one.meter] - members
        # A site with late readings has settled less, and a live run has nothing of it past that.
        own = settled[np.append(one.parts[one.parts < len(sites)], [*one.read_from])]
        gaps = np.where(starts < own[own > 0].min(initial=stop), readings[place], np.nan)
        spread = 0.0
        if (fit := _gap_coefficients(local, members, gaps)) is not None:
            coming = _gap_features(one.clock.local(targets), _members(one, means))
            means[place] = np.vecdot(coming, fit)
            residuals = PeriodMeans(starts[0], period, gaps - _gap_features(local, members) @ fit)
            errors = residuals.at(past.ends - period)
            errors += fit[0] * _members(one, np.nan_to_num(past.errors))
            if (known := ~np.isnan(errors)).any():
                spread = float(np.sqrt(np.mean(errors[known] ** 2)))
                past.scores[place] = errors / max(spread, 1e-30)
                past.spreads[place], past.errors[place] = spread, errors
        else:  # nothing says that the meter is wrong
            means[place] = means[one.meter] - _members(one, means)
        # Load that is not listed goes with the members, but not with their outages or switching.
        spreads, planned = np.full(len(targets), spread), issues["is_planned"][one.parts[:-1]].T
        for which in np.unique(planned[planned.any(axis=1)], axis=0):
            free, at = _members(one, readings, ~which), (planned == which).all(axis=1)
            if (fit := _gap_coefficients(local, free, gaps)) is not None:
                coming = _gap_features(one.clock.local(targets), _members(one, means, ~which))
                means[place, at] = np.vecdot(coming, fit)[at]
                spreads[at] = max(spread, np.nanstd(gaps - _gap_features(local, free) @ fit))
        row = issues[place]
        row["quantiles"] = means[place, ..., None] + spreads[:, None, None] * GRID
        row["mean"], row["limits"] = means[place, :, lead_in:], (-np.inf, np.inf)
        row["stale"], row["lacks_weather"], row["size"] = False, False, 0
        row["has_possible"], row["curtailed"], row["costs"] = False, 0, np.nan
        row["is_planned"], row["curves"] = issues["is_planned"][one.meter], 0


def move(issues: IssueArray, shifts: FloatArray) -> None:
    """Add `shifts` to the forecasts in `issues`, as far as their limits allow."""
    quantiles, limits = issues["quantiles"][..., -shifts.shape[-1] :, :], issues["limits"]
    moved = (quantiles + shifts[..., None]).clip(limits[..., :1], limits[..., 1:])
    issues["mean"] += Distribution(moved).mean() - Distribution(quantiles).mean()
    quantiles[:] = moved


def is_uninformed(one: Sum, issues: IssueArray) -> BoolArray:
    """For each issue, whether a group's members know something that its meter's model does not.

    That is so if they have plans and it has none, or if it alone lacks recent readings. Their sum
    then stands, where reconciliation would take the news for an error and spread it over them all.
    """
    planned, stale = issues["is_planned"], issues["stale"]
    lacks_plans = planned[one.parts].any(axis=0) & ~planned[one.meter]
    return np.asarray(lacks_plans | (stale[one.meter] & ~stale[one.parts].any(axis=0)))


def reconcile(
    structure: Structure, issues: IssueArray, past: PastErrors
) -> tuple[FloatArray, dict[str, MeterShare]]:
    """Reconcile the forecasts with their groups' meters, by minimum trace (MinT).

    Returns the shift of each mean (series, issues, periods), which is zero for a series that lies
    under no meter, and each metered group's `MeterShare`.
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
    for one in metered:
        doubt = _SET_ASIDE * (variances[one.parts].sum(axis=0) + variances[one.meter])
        # What only the meter's own plans foresee is no member's, and so lies in the gap.
        extra[one.parts[-1]] += doubt * np.repeat(issues["is_planned"][one.meter], shape[2])
        extra[one.meter] += doubt * np.repeat(is_uninformed(one, issues), shape[2])
    meters = [one.meter for one in metered if one.meter is not None]
    means = issues["mean"].reshape(len(issues), -1)
    shifts, own_fault = min_trace(constraints, meters, errors, means, extra)
    # Only what lies below a meter moves. A metered group's mean is then the sum of its parts'.
    shifts[~np.isin(np.arange(len(issues)), np.concatenate([one.parts for one in metered]))] = 0
    shares = {}
    for at, one in enumerate(metered):
        weight, own = (1 - own_fault[at]).clip(0, 1).reshape(shape[1:]), errors[one.meter]
        shares[one.group.name] = weight, _narrowing(own, own - constraints[at] @ errors, weight)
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

    A case is an issue and lead that most of the first `sites` series have on record, leaving aside
    those with no record at all. There are none until the cases span `_FEWEST_DAYS`.
    """
    known = ~np.isnan(past.errors[:sites])
    kept = known.sum(axis=0) >= _ENOUGH_ON_RECORD * known.any(axis=(1, 2)).sum()
    kept &= len(np.unique(past.issued[kept.any(axis=1)] // DAY)) >= _FEWEST_DAYS
    return np.nan_to_num(past.errors[:, kept]).astype(float)
