"""Forecast the gap at each meter, then move every forecast so that the means add up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.portfolio.contribution import Contribution, IssueArray, targets_of
from spancast.portfolio.gap import Gap
from spancast.portfolio.past_errors import REMEMBERED, PastErrors
from spancast.portfolio.quantiles import GRID, mean_of, spread_of
from spancast.portfolio.reconciliation import MinTrace
from spancast.portfolio.structure import Structure, Sum

_ENOUGH_ON_RECORD, _FEWEST_DAYS = 0.8, 3


class MeterShare(NamedTuple):
    """Each is (n, periods)."""

    weight: FloatArray
    """Of the meter's own quantiles, beside those of the sum of its parts."""
    narrowing: FloatArray
    """Of their weighted mean, since the two forecasts do not always err together."""


def _past_readings(
    structure: Structure, sites: Sequence[Contribution], starts: IntArray
) -> FloatArray:
    """(series, starts) With each gap as its meter less the rest. NaN where one is unknown."""
    readings = np.empty((len(structure.kinds), *starts.shape))
    readings[: len(sites)] = [site.readings.at(starts) for site in sites]
    for one in structure.metered:
        readings[one.parts[-1]] = readings[one.meter] - _members(one, readings)
    return readings


def _members(one: Sum, values: FloatArray) -> FloatArray:
    return np.tensordot(one.weights[:-1], values[one.parts[:-1]], 1)


def add_gaps(
    structure: Structure, sites: Sequence[Contribution], issues: IssueArray, past: PastErrors
) -> None:
    """Fill in the gaps' rows of `issues` (series, n) and of `past`, as if each gap were a site."""
    period, settled = sites[0].period, issues["settled_until"][: len(sites), 0]
    stop = int(settled.max())
    starts = np.arange(stop - REMEMBERED, stop, period)
    readings = _past_readings(structure, sites, starts)
    lead_in = issues["quantiles"].shape[2] - issues["mean"].shape[2]
    targets = targets_of(issues[0], period, lead_in)
    means = np.concatenate([mean_of(issues["quantiles"][:, :, :lead_in]), issues["mean"]], axis=2)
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


def move(issues: IssueArray, shifts: FloatArray) -> None:
    """Add `shifts` to the forecasts in `issues`, as far as their limits allow."""
    quantiles, limits = issues["quantiles"][..., -shifts.shape[-1] :, :], issues["limits"]
    moved = (quantiles + shifts[..., None]).clip(limits[..., :1], limits[..., 1:])
    issues["mean"] += mean_of(moved - quantiles)
    quantiles[:] = moved


def reconcile(
    structure: Structure, issues: IssueArray, past: PastErrors
) -> tuple[FloatArray, dict[str, MeterShare]]:
    """The shift of each part's forecast, and how each meter's own enters its group's band."""
    metered, shape = structure.metered, issues["mean"].shape
    constraints = np.zeros((len(metered), len(issues)))
    for row, one in zip(constraints, metered, strict=True):
        row[one.parts], row[one.meter] = -one.weights, 1
    quantiles = issues["quantiles"][:, :, -shape[2] :]
    variances = spread_of(quantiles).reshape(len(issues), -1).astype(np.float64) ** 2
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
    """The size of the weighted mean of two past errors, over the weighted mean of their sizes."""
    first, second = weight * np.linalg.norm(one), (1 - weight) * np.linalg.norm(other)
    squares = first**2 + second**2 + 2 * weight * (1 - weight) * (one @ other)
    sizes = np.maximum(first + second, 1e-30)
    return np.where(first * second > 0, np.sqrt(np.maximum(squares, 0)) / sizes, 1)


def _common_errors(past: PastErrors, sites: int) -> FloatArray:
    """(series, cases) Of the issues that most sites have on record. A gap in those counts as 0."""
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
