"""Joint paths of many sites: scenario k of each is one possible future of them all.

A Gaussian copula: draws are correlated between the sites as their errors were, and then in time as
each site's own were. In every period a site's values are its quantiles at evenly spaced levels.
"""

import zlib
from collections.abc import Iterator

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.calibration.distribution import GRID, on_grid_at
from spancast.decisions.correlation import TimeCorrelation, middle_leads
from spancast.decisions.paths import ranks_of, strata
from spancast.portfolio.contribution import IssueArray, issue_type
from spancast.portfolio.dependence import SiteCorrelation
from spancast.portfolio.past_errors import PastErrors

_ALLOWANCE = 0.07
"""A total's band is recalibrated, and summed paths are not. What the sites of a kind have in common
counts this much more in the paths, which brings their sum from 7% under the band's width to 3%."""


def time_factor(past: PastErrors, issue: np.void, period: int, lead_in: int = 0) -> FloatArray:
    """The Cholesky factor of the correlation in time of one site's or group's forecast errors.

    It is fitted to the normal scores in `past`. It covers the horizon of `issue`, and the `lead_in`
    periods before it.
    """
    delay, start = (int(issue[name] - issue["known_until"]) for name in ("issued", "first"))
    places = np.arange(-lead_in, len(issue["mean"]))
    sampled = np.zeros(past.ends.shape[1], np.int64)
    if len(past.ends):
        start = int(np.median(past.leads[:, 0])) - period + delay
        sampled = (past.ends[0] - past.ends[0, 0]) // period
    days = len(np.unique(past.issued[~np.isnan(past.scores).all(axis=1)] // DAY))
    recorded, wanted = (middle_leads(start, at, period) for at in (sampled, places))
    correlation = TimeCorrelation.fit(past.scores.astype(np.float64), recorded, days)
    return np.linalg.cholesky(correlation.matrix(wanted))


def site_factor(past: PastErrors, issue: np.void, period: int) -> FloatArray:
    """As `time_factor`, but with the site's own correlation if it handed one over.

    That rests on more leads than `past` has, and is the one that the site would use alone.
    """
    if not issue["curves"].any():
        return time_factor(past, issue, period)
    leads = middle_leads(issue["first_lead"], np.arange(len(issue["mean"])), period)
    return np.linalg.cholesky(TimeCorrelation(issue["curves"]).matrix(leads))


def without_lead_in(issues: IssueArray) -> IssueArray:
    """The same issues, without the quantiles of the periods before the horizon."""
    periods = issues["mean"].shape[-1]
    found = np.zeros(issues.shape, issue_type(periods, 0))
    for name in found.dtype.names or ():
        found[name] = issues[name][..., -periods:, :] if name == "quantiles" else issues[name]
    return found


def joint_paths(
    issues: IssueArray, past: PastErrors, kinds: IntArray, period: int, count: int, seed: int
) -> Iterator[FloatArray]:
    """Draw `count` joint scenarios, and yield each site's as (periods, paths).

    The draws are correlated between the sites, and then in time, as the `past` errors were.
    `issues` has one issue of each site, and `kinds` numbers each one's kind.
    """
    between_sites = SiteCorrelation.fit(past, kinds)
    at_strata = on_grid_at(np.eye(len(GRID)), strata(count))
    periods, keys = int(issues["count"][0]), zlib.crc32(issues["key"].tobytes())
    rng = np.random.default_rng([seed, abs(int(issues["issued"].max())), keys])
    draws = np.empty((len(issues), periods, count), np.float32)
    for place in range(periods):
        draws[:, place] = between_sites.draw(count, rng)
    for kind in np.unique(kinds):
        alike = (kinds == kind)[:, None, None]
        np.add(draws, _ALLOWANCE * draws.mean(axis=0, where=alike), out=draws, where=alike)
    for site, issue in enumerate(issues):
        factor = site_factor(past.of_sites(site), issue, period)
        values = issue["quantiles"][-len(factor) :][:periods] @ at_strata
        ranks = ranks_of(factor[:periods, :periods] @ draws[site])
        yield np.take_along_axis(values, ranks, axis=1)
