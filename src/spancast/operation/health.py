"""How a site has been doing: its band's coverage, its skill, and the state of its readings."""

from dataclasses import asdict, dataclass

import numpy as np

from spancast.arrays import DAY, Columns, FloatArray
from spancast.evaluation.recent_scores import (
    FEWEST_DAYS_TO_JUDGE,
    RECENT_DAYS,
    RecentScores,
    recent_scores,
)
from spancast.forecasting.forecaster import Forecaster
from spancast.history.history import History
from spancast.options import ForecastOptions, seconds
from spancast.quality.flags import WORST_FLAG, Flag

CHECKED_DAYS = 7
"""The days over which readings are checked."""


@dataclass(frozen=True)
class Health:
    """A site's recent scores, and the state of its data. Each is a share from 0 to 1.

    A score is None until a forecast has met its outcome.
    """

    promised: float
    """The coverage that the band should have."""
    coverage: float | None = None
    skill: float | None = None
    """The share by which the median's error is below that of the best baseline."""
    missing: float | None = None
    flagged: float | None = None
    read_until: str | None = None
    baseline: str | None = None
    """Which baseline that is."""
    days: int = RECENT_DAYS
    """The days behind the coverage and the skill."""
    without_weather: float = 0
    """The share of the latest forecast's periods that lacked weather or a known-ahead column."""

    @property
    def unsound(self) -> float | None:
        """The share of recent readings that are missing or flagged."""
        return None if self.missing is None else self.missing + (self.flagged or 0)

    @property
    def is_judged(self) -> bool:
        """Whether the record is long enough for the scores to mean something."""
        return self.coverage is not None and self.days >= FEWEST_DAYS_TO_JUDGE


def recent_health(model: Forecaster) -> Health:
    """A live site's health as of its last forecast. A feed silent by then counts as missing."""
    return _health(
        model.options, model.site.history, scores_lately(model), model.site.last_known_until
    )


def scores_lately(model: Forecaster) -> RecentScores:
    """The last 30 days' scores. They change once a day, so the model file keeps them meanwhile."""
    known_until, memo = model.site.last_known_until, model.attachment.setdefault("scores", {})
    stamp = [int(model.site.learned_until), int(known_until) // DAY]
    if memo.get("scored at") != stamp:
        scores = recent_scores(model.site.history, model.options, model.site.settled, known_until)
        memo |= {"scored at": stamp, "scores": asdict(scores)}
    return RecentScores(**memo["scores"])


def readings_due(model: Forecaster) -> int:
    """When newer readings should have come. A site that issues once a day may get them so."""
    options = model.options
    return model.site.history.end + seconds(options.delay) + (DAY if options.issue_at else 0)


def health_over(
    options: ForecastOptions, history: History, record: Columns, known_until: int
) -> Health:
    """The health shown by a record with the columns issued, time, band and actual."""
    return _health(options, history, recent_scores(history, options, record), known_until)


def _health(
    options: ForecastOptions, history: History, scores: RecentScores, known_until: int
) -> Health:
    """The scores, with the shares of the last week's readings that are missing and flagged."""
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
    """The share of outcomes inside their band, whose columns are lower, median and upper."""
    return float(np.mean((band[:, 0] <= actual) & (actual <= band[:, 2])))
