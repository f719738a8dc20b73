"""Who forecasts which cell: the latest readings at short leads, the weather at long ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import HOUR, BoolArray, FloatArray, IntArray
from spancast.calibration.knots import SCORES, band_score, pinball, value_at
from spancast.history.history import History
from spancast.methods.generation.weather_inputs import Targets
from spancast.methods.recipe import Issues

SOURCES = (
    "readings",
    "readings+weather",
    "weather",
    "climatology",
    "typical curve",
    "typical curve+readings",
)
READINGS, BOTH, WEATHER, CLIMATOLOGY, TYPICAL, TYPICAL_AND_READINGS = range(len(SOURCES))
_READINGS_REACH = 54 * HOUR
_HANDOVERS = np.array([0.25, 0.5, 0.75, 1, 1.5])
_LAST_HANDOVER = 6
"""After this many handovers the readings' networks would weigh under 3%, so they are not run."""
_HOURLY_CHANGE = 0.11
"""The standard deviation of a typical plant's warped change in an hour."""
_RANGE_OVER_MEAN = 1.15


@dataclass
class Leads:
    """For each cell of some issues."""

    issues: Issues
    seconds: IntArray
    """From the last sound reading to the period's end."""
    fresh: BoolArray
    """Whether the readings still say anything."""

    @classmethod
    def of(cls, history: History, issues: Issues) -> Self:
        seconds = issues.targets + (history.period - issues.latest[:, None])
        seen = (issues.latest > history.start)[:, None]
        return cls(issues, seconds, seen & (seconds <= _READINGS_REACH))

    def targets(self, cells: BoolArray) -> Targets:
        issues, rows = self.issues, np.nonzero(cells)[0]
        latest, lead = issues.latest[rows], self.seconds[cells]
        return Targets(issues.targets[cells], issues.issued[rows], latest, lead)


def readings_weight(lead: IntArray, handover: float) -> FloatArray:
    """Beside the weather's: about one half at the handover."""
    weight, last = 1 / (1 + (lead / handover) ** 2), 1 / (1 + _LAST_HANDOVER**2)
    return np.asarray(np.maximum(weight - last, 0) / (1 - last))


def best_handover(
    usual: int, lead: IntArray, readings: FloatArray, weather: FloatArray, outcomes: FloatArray
) -> float:
    """The handover with the least pinball loss: early where the weather forecast is good."""
    losses = []
    for handover in usual * _HANDOVERS:
        mixed = weather + readings_weight(lead, handover)[:, None] * (readings - weather)
        losses.append(pinball(mixed, outcomes).sum())
    return float(usual * _HANDOVERS[np.argmin(losses)])


def with_range_band(knots: FloatArray, history: History, coverage: float) -> FloatArray:
    """Quantiles, then a guess at the band of single readings, for a site that has shown none."""
    edge = band_score(coverage) * (_RANGE_OVER_MEAN if history.per_period > 1 else 1)
    band = value_at(knots, np.broadcast_to([-edge, edge], (*knots.shape[:-1], 2)))
    return np.concatenate([knots, band], axis=-1)


def random_walk(latest: FloatArray, lead: IntArray) -> FloatArray:
    """Warped quantiles by persistence, until there are readings enough to train on."""
    return np.asarray(
        latest[:, None, None] + _HOURLY_CHANGE * np.sqrt(lead / HOUR)[..., None] * SCORES
    )
