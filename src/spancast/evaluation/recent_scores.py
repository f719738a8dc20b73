"""Coverage and skill of a live site's recent forecasts: cheap enough for every update."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, Columns, select
from spancast.evaluation.baselines import baselines_for
from spancast.evaluation.outcomes import Outcomes
from spancast.history.history import History
from spancast.options import ForecastOptions, seconds

RECENT_DAYS = 30
FEWEST_DAYS_TO_JUDGE = 7
"""In a shorter record, chance alone can move the coverage by twenty points."""
_PAST_FOR_BASELINES = 56 * DAY


@dataclass(frozen=True)
class RecentScores:
    """How a site's recent forecasts did. A score is None until one has met its outcome."""

    count: int = 0
    """The outcomes behind `coverage`: for solar, those by daylight."""
    coverage: float | None = None
    skill: float | None = None
    """The share by which the median's absolute error is below that of the best baseline."""
    baseline: str | None = None
    """That baseline's key in `BASELINES`."""
    days: int = 0
    """The days on which those outcomes fell."""
    span: int = 0
    """The days from the first of them to the last, which a young record keeps under 30."""


def recent_scores(
    history: History, options: ForecastOptions, record: Columns, now: int | None = None
) -> RecentScores:
    """Score a track record: the band's coverage, and the median's skill against the baselines.

    `record` has the columns issued, time, band (lower, median, upper) and actual. With the moment
    `now`, only the 30 days before it count.
    """
    if record and now is not None:
        record = select(record, record["time"] >= now - RECENT_DAYS * DAY)
    if not record or not len(record["time"]):
        return RecentScores()
    known_until = record["issued"] - seconds(options.delay)
    outcomes = Outcomes(history, options, int(known_until.min()) - _PAST_FOR_BASELINES)
    target, known = outcomes.place(record["time"]), np.maximum(outcomes.place(known_until), 0)
    (lower, median, upper), actual = record["band"].T, record["actual"]
    held = ((lower <= actual) & (actual <= upper))[~outcomes.certain(target, lower, upper)]
    coverage = float(held.mean()) if len(held) else None

    errors, skills = np.abs(median - actual), {}
    schedule = np.unique(known), int((target - known).max()) + 1
    for name, baseline in baselines_for(outcomes, [0.5], *schedule).items():
        theirs = np.abs(baseline.forecast(target, known)[0] - actual)
        if (whole := np.nansum(theirs)) > 0:
            skills[name] = float(1 - errors[~np.isnan(theirs)].sum() / whole)
    best = min(skills, key=skills.__getitem__, default=None)
    days = len(np.unique(record["time"] // DAY))
    span = -(-(int(np.ptp(record["time"])) + history.period) // DAY)
    return RecentScores(len(held), coverage, skills.get(best or ""), best, days, span)
