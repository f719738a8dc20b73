"""A wide forecast from a site's own past readings, for when its model can give none."""

from dataclasses import replace

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.calibration.knots import NORMAL
from spancast.portfolio.contribution import Contribution, IssueArray, PeriodMeans, targets_of
from spancast.portfolio.quantiles import GRID, MIDDLE, mean_of

_LEVELS = np.array([NORMAL.cdf(score) for score in GRID])
_DAYS = 28
_FEWEST_READINGS = 5
"""With fewer readings near a time of day, those of the whole day stand in."""
_WIDENING = 1.5
"""The future differs more from a few past weeks than those do among themselves."""


def at_issues_of(site: Contribution, template: Contribution) -> Contribution:
    """The site with its fallback, at the moments and for the periods of another site's issues."""
    if len(site.issues):
        return replace(site, issues=fallback(site, template.issues))
    own = np.zeros_like(template.issues)  # it has never been fitted
    own["size"] = site.options.capacity or np.abs(np.nan_to_num(site.readings.values)).max(
        initial=0
    )
    issues = fallback(replace(site, issues=own), template.issues)
    return replace(site, issues=issues, errors=template.errors.known_by(0))


def fallback(site: Contribution, wanted: IssueArray) -> IssueArray:
    """The site's forecasts at the issues of `wanted`, which are another site's.

    They are its last four weeks at that time of day, widened. Before its first reading, any value
    from zero to its size is as likely.
    """
    issues, periods = wanted.copy(), wanted["mean"].shape[1]
    earlier = np.maximum(site.issues["issued"].searchsorted(wanted["issued"], "right") - 1, 0)
    for name in ("size", "key"):
        issues[name] = site.issues[name][earlier]
    issues["settled_until"] = np.minimum(
        site.issues["settled_until"][earlier], wanted["known_until"]
    )
    issues["stale"], issues["lacks_weather"], issues["costs"] = True, False, np.nan
    generates = site.options.site_kind.generates
    targets = targets_of(issues, site.period, issues["quantiles"].shape[1] - periods)
    for issue, starts in zip(issues, targets, strict=True):
        limits = (0, issue["size"]) if generates else (-np.inf, np.inf)
        usual = _usual(site.readings, starts, int(issue["known_until"]))
        issue["quantiles"] = np.where(np.isnan(usual), issue["size"] * _LEVELS, usual).clip(*limits)
        issue["limits"] = limits
    issues["mean"] = mean_of(issues["quantiles"][:, -periods:])
    return issues


def _usual(readings: PeriodMeans, starts: IntArray, known_until: int) -> FloatArray:
    """(starts, GRID) Quantiles of the readings within an hour of each time of day, widened."""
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
    return np.take_along_axis(np.sort(samples), (_LEVELS * counts).astype(np.int64), axis=1)
