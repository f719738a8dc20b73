"""How a site has been doing: its band's coverage, its skill, and the state of its readings."""

from dataclasses import asdict, dataclass

import numpy as np

from spancast.arrays import DAY, Columns, FloatArray, select
from spancast.evaluation.recent_scores import RecentScores, recent_scores
from spancast.forecasting.forecaster import Forecaster
from spancast.history.history import History
from spancast.options import ForecastOptions, seconds
from spancast.quality.flags import WORST_FLAG, Flag

SCORED_DAYS, CHECKED_DAYS = 30, 7


@dataclass(frozen=True)
class Health:
    """A score is None until a forecast has met its outcome."""

    promised: float
    coverage: float | None = None
    skill: float | None = None
    """The share by which the median's error is below that of the best baseline."""
    missing: float | None = None
    flagged: float | None = None
    read_until: str | None = None
    baseline: str | None = None
    """Which baseline that is."""
    days: int = SCORED_DAYS
    """The days behind the coverage and the skill."""


def recent_health(model: Forecaster) -> Health:
    """As of the last forecast, so that a feed that was silent by then counts as missing."""
    return _health(
        model.options, model.site.history, scores_lately(model), model.site.last_known_until
    )


def scores_lately(model: Forecaster) -> RecentScores:
    """Forecasts meet their outcomes once a day, so the scores are kept in the model until then."""
    known_until, memo = model.site.last_known_until, model.attachment.setdefault("scores", {})
    stamp = [int(model.site.learned_until), int(known_until) // DAY]
    if memo.get("scored at") != stamp:
        record = model.site.settled
        recent = record and select(record, record["time"] >= known_until - SCORED_DAYS * DAY)
        scores = recent_scores(model.site.history, model.options, recent)
        memo |= {"scored at": stamp, "scores": asdict(scores)}
    return RecentScores(**memo["scores"])


def readings_due(model: Forecaster) -> int:
    """When newer readings should have come. A site that issues once a day may get them so."""
    options = model.options
    return model.site.history.end + seconds(options.delay) + (DAY if options.issue_at else 0)


def health_over(
    options: ForecastOptions, history: History, record: Columns, known_until: int
) -> Health:
    """`record` has the columns issued, time, band and actual."""
    return _health(options, history, recent_scores(history, options, record), known_until)


def _health(
    options: ForecastOptions, history: History, scores: RecentScores, known_until: int
) -> Health:
    stop = int(history.count_by(known_until))
    first = min(max(stop - CHECKED_DAYS * DAY // history.step, 0), stop - 1)
    missing, unsound = (
        int(np.count_nonzero(np.isnan(history.readings(first, stop, worst)))) / (stop - first)
        for worst in (WORST_FLAG, Flag.CAPPED)
    )
    read_until = history.clock.text(history.end)
    shares = scores.coverage, scores.skill, missing, unsound - missing
    return Health(options.coverage, *shares, read_until, scores.baseline, scores.days)


def covered(band: FloatArray, actual: FloatArray) -> float:
    return float(np.mean((band[:, 0] <= actual) & (actual <= band[:, 2])))
