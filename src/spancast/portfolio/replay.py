"""Bring a portfolio's sites to the same issues, and forecast it at each as a live run would.

Where a site made no forecast, a wide one from its own past readings stands in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.calibration.distribution import GRID_LEVELS, MIDDLE, Distribution
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.options import ForecastOptions
from spancast.portfolio.contribution import Contribution, IssueArray, PeriodMeans, targets_of
from spancast.portfolio.forecast import PortfolioForecast
from spancast.portfolio.structure import Structure, Sum

_DAYS = 28
_FEWEST_READINGS = 5
"""With fewer readings near a time of day, those of the whole day stand in."""
_WIDENING = 1.5
"""The future differs more from a few past weeks than those do among themselves."""


def at_issues_of(site: Contribution, template: Contribution) -> Contribution:
    """Stand-in forecasts for a `site` that made none, at the issues of the `template` site.

    They come from its past readings. A site that was never fitted gets an empty record of errors.
    """
    if len(site.issues):
        return replace(site, issues=fallback(site, template.issues))
    own = np.zeros_like(template.issues)  # it has never been fitted
    own["size"] = site.options.capacity or np.abs(np.nan_to_num(site.readings.values)).max(
        initial=0
    )
    issues = fallback(replace(site, issues=own), template.issues)
    return replace(site, issues=issues, errors=template.errors.known_by(0))


def fallback(site: Contribution, wanted: IssueArray) -> IssueArray:
    """A site's stand-in forecasts at the issues of `wanted`, which are another site's.

    They are its readings of the last four weeks at that time of day, widened. Before its first
    reading, any value from zero to its size is as likely. Each is marked as stale.
    """
    issues, periods = wanted.copy(), wanted["mean"].shape[1]
    earlier = np.maximum(site.issues["issued"].searchsorted(wanted["issued"], "right") - 1, 0)
    for name in ("size", "key"):
        issues[name] = site.issues[name][earlier]
    issues["settled_until"] = np.minimum(
        site.issues["settled_until"][earlier], wanted["known_until"]
    )
    issues["stale"], issues["lacks_weather"], issues["costs"] = True, False, np.nan
    issues["has_possible"], issues["curtailed"] = site.issues["has_possible"][earlier], 0
    issues["is_planned"], issues["curves"] = False, 0
    generates = site.options.site_kind.generates
    targets = targets_of(issues, site.period, issues["quantiles"].shape[1] - periods)
    for issue, starts in zip(issues, targets, strict=True):
        limits = (0, issue["size"]) if generates else (-np.inf, np.inf)
        usual = _usual(site.readings, starts, int(issue["known_until"]))
        issue["quantiles"] = np.where(np.isnan(usual), issue["size"] * GRID_LEVELS, usual).clip(
            *limits
        )
        issue["limits"] = limits
    issues["mean"] = Distribution(issues["quantiles"][:, -periods:]).mean()
    return issues


def _usual(readings: PeriodMeans, starts: IntArray, known_until: int) -> FloatArray:
    """A climatological forecast (starts, GRID), from four weeks of readings up to `known_until`.

    It is the quantiles of the readings within an hour of each time of day, or of all of them if
    those are too few, widened about the median.
    """
    end = min(known_until, readings.end)
    days = ((starts + HOUR - end) // DAY + 1)[:, None, None] + np.arange(_DAYS)[:, None]
    moments = starts[:, None, None] - DAY * days + np.array([-HOUR, 0, HOUR])
    near = readings.at(moments).reshape(len(starts), -1)
    whole = readings.at(np.arange(end - _DAYS * DAY, end, readings.period))
    is_thin = (~np.isnan(near)).sum(axis=1, keepdims=True) < _FEWEST_READINGS
    found = np.where(is_thin, _quantiles(whole[None]), _quantiles(near))
    median = found[:, MIDDLE, None]
    return np.asarray(median + _WIDENING * (found - median))


def _quantiles(samples: FloatArray) -> FloatArray:
    """(rows, GRID) The empirical quantiles of each row, leaving out NaN."""
    counts = (~np.isnan(samples)).sum(axis=1, keepdims=True)
    return np.take_along_axis(np.sort(samples), (GRID_LEVELS * counts).astype(np.int64), axis=1)


def aligned(sites: Sequence[Contribution], wanted: IssueArray) -> list[Contribution]:
    """Each site at the issues of `wanted`, with its fallback where it made no forecast."""
    found = []
    for site in sites:
        places = np.minimum(
            site.issues["issued"].searchsorted(wanted["issued"]), len(site.issues) - 1
        )
        issues = site.issues[places]
        if (absent := issues["issued"] != wanted["issued"]).any():
            issues[absent] = fallback(site, wanted[absent])
        found.append(replace(site, issues=issues))
    return found


def all_issues(sites: Sequence[Contribution]) -> IssueArray:
    """One record for each moment at which any of the sites issued a forecast."""
    found = sites[0].issues
    for site in sites[1:]:
        if (more := ~np.isin(site.issues["issued"], found["issued"])).any():
            found = np.concatenate([found, site.issues[more]])
    return found[found["issued"].argsort()]


def forecasts(structure: Structure, sites: Sequence[Contribution]) -> Iterator[PortfolioForecast]:
    """The portfolio's forecasts, in batches of issues over which no site's record changed.

    The sites must have the same issues.
    """
    states = np.array([site.issues["settled_until"] for site in sites])
    changes = np.flatnonzero(np.diff(states).any(axis=0)) + 1
    for batch in np.split(np.arange(states.shape[1]), changes):
        yield PortfolioForecast.of(structure, [replace(s, issues=s.issues[batch]) for s in sites])


def history_of(one: Sum, sites: Sequence[Contribution]) -> History:
    """The group's own readings, one a period: its meter's, or else the sum of its members'."""
    period = sites[0].period
    read = [sites[at].readings for at in one.read_from]
    spans = [(own.start, own.end) for own in read if len(own.values)]
    first, stop = min(spans, default=(0, 0))[0], max((end for _, end in spans), default=0)
    starts = np.arange(first, max(stop, first + period), period)
    values = np.sum([sites[at].readings.at(starts) * w for at, w in one.read_from.items()], axis=0)
    return history_from(one.clock, PeriodMeans(first, period, values), one.options)


def history_from(clock: Clock, readings: PeriodMeans, options: ForecastOptions) -> History:
    """Period means as a `History`, for the scores and the pages. They have no flags."""
    first, period, values = readings.start, readings.period, readings.values
    known, starts = values[~np.isnan(values)], np.arange(first, readings.end, period)
    envelope = [float(known.min(initial=0)), float(known.max(initial=1e-9))]
    flags, generates = np.zeros(len(values), np.uint8), options.site_kind.generates
    history = History(clock, first, period, period, envelope, values, flags, generates=generates)
    history.highs.rewrite(starts + period, values)
    history.negated_lows.rewrite(starts + period, -values)
    return history
