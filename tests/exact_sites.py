"""Contributions of made-up sites whose forecasts are exactly right."""

from dataclasses import replace

import numpy as np

from spancast.arrays import DAY, HOUR, join
from spancast.calibration.distribution import GRID, Distribution
from spancast.history.clock import Clock
from spancast.options import ForecastOptions
from spancast.portfolio import replay
from spancast.portfolio.contribution import Contribution, PeriodMeans, issue_type
from spancast.portfolio.past_errors import PastErrors
from spancast.portfolio.structure import Structure
from spancast.portfolio.tables import Costs, group_rows

START, EDGE = 20_000 * DAY, 1.645


def correlated_scores(sites, days, between=0.0, in_time=0.0, seed=0):
    """(sites, days, 24) Standard normal, with one shared part, and autoregressive within a day."""
    rng, hours = np.random.default_rng(seed), np.arange(24)
    draws = rng.normal(size=(sites + 1, days, 24))
    draws = draws @ np.linalg.cholesky(in_time ** np.abs(hours[:, None] - hours)).T
    return between**0.5 * draws[0] + (1 - between) ** 0.5 * draws[1:]


def site(scores, centre=100.0, spread=1.0, kind="load", unit="MW", warp=None, lead_in=0, **options):
    """It issues each midnight for 24 hours. Its outcome is `centre + spread * warp(scores)`."""
    warp, days = warp or (lambda z: z), len(scores)
    centre, spread = (np.broadcast_to(one, scores.shape) for one in (centre, spread))
    actual, midnights = centre + spread * warp(scores), START + DAY * np.arange(days)
    issues = np.zeros(days, issue_type(24, lead_in))
    for name in ("issued", "known_until", "settled_until", "first"):
        issues[name] = midnights
    issues["count"], issues["size"], issues["key"] = (
        24,
        np.abs(centre).max(),
        abs(scores[0, 0]) * 1e9,
    )
    issues["quantiles"][:, lead_in:] = centre[..., None] + spread[..., None] * warp(GRID)
    issues["quantiles"][:, :lead_in] = np.roll(actual, 1, axis=0)[:, 24 - lead_in :, None]
    issues["mean"] = Distribution(issues["quantiles"][:, lead_in:]).mean()
    issues["limits"], issues["costs"] = (-np.inf, np.inf), np.nan
    sides = spread * np.diff(warp(np.array([-EDGE, 0, EDGE])))[:, None, None] / EDGE
    cells = np.stack([np.where(spread > 0, scores, np.nan), actual - centre, *sides], axis=-1)
    ends = midnights[:, None] + HOUR * np.arange(1, 25)
    errors = PastErrors(midnights, ends, cells.astype(np.float32))
    options = ForecastOptions(kind=kind, horizon="24h", issue_at="00:00", **options)
    readings = PeriodMeans(START, HOUR, actual.ravel())
    return Contribution(options, unit, Clock(None), issues, errors, readings)


def forecasts(groups, sites, days=slice(-1, None)):
    chosen = [replace(one, issues=one.issues[days]) for one in sites.values()]
    return list(replay.forecasts(Structure.of(groups, sites), chosen))


def tables(groups, sites, days=slice(-1, None)):
    found = {group.name: [] for group in groups}
    for portfolio in forecasts(groups, sites, days):
        for one in portfolio.structure.sums:
            costs = Costs.of(one, list(sites.values()))
            found[one.group.name].append(group_rows(portfolio, one, portfolio.group(one), costs))
    return {name: join(rows) for name, rows in found.items()}


def named(sites):
    return {f"s{at}": one for at, one in enumerate(sites)}
