"""Two forecasters on the same periods: who was better, by how much, and whether by chance."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.evaluation.losses import Losses, Tally
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.significance import daily_error, daily_span, diebold_mariano

_SKILLS = ("pinball", "crps", "winkler", "mae", "rmse")


def overlap_days(reach: int, period: int) -> int:
    """For how many days forecasts that reach this many periods ahead overlap each other."""
    return -(-reach * period // DAY)


def daily_test(sums: FloatArray, overlap: int) -> dict[str, Any] | None:
    """The Diebold-Mariano test of whether daily sums have a mean of zero.

    `overlap` is the number of days for which the forecasts overlap. The result is None if the days
    are too few, or all alike.
    """
    span = daily_span(len(sums), overlap)
    test = None if span is None else diebold_mariano(sums, daily_error(sums, span))
    return None if test is None else asdict(test) | {"days": len(sums), "span_days": span}


class Comparison:
    """Running sums of our losses and a rival's on the same forecasts, also by lead and day."""

    def __init__(self, outcomes: Outcomes, longest_lead: int, overlap: int) -> None:
        self._period, self._overlap = outcomes.period, overlap
        self._day = outcomes.local // DAY - outcomes.local.min() // DAY
        self._ours, self._theirs = Tally(1), Tally(1)
        self._leads, self._days = Tally(longest_lead + 1), Tally(int(self._day.max()) + 1)

    def add(self, target: IntArray, lead: IntArray, ours: Losses, theirs: Losses) -> None:
        """Add both sides' losses for a batch of forecasts. Those that the rival lacks are skipped.

        `target` is the index of each forecast's period in the outcomes, and `lead` is in periods.
        """
        both = ~np.isnan(theirs["pinball"] + theirs.get("picp", 0))
        if not both.all():
            target, lead = target[both], lead[both]
            ours, theirs = ({k: loss[both] for k, loss in side.items()} for side in (ours, theirs))
        if len(target):
            self._ours.add_all(ours)
            self._theirs.add_all(theirs)
            gain: Losses = {"gain": theirs["pinball"] - ours["pinball"]}
            self._leads.add(lead, gain | {name: theirs[name] for name in ("pinball", "mae")})
            self._days.add(self._day[target], gain)

    def scores(self) -> dict[str, Any] | None:
        """The other side's scores, and our skill: the share of its loss that we save."""
        if not self._theirs.counts.any():
            return None
        ours, theirs = self._ours.overall(), self._theirs.overall()
        hours = np.arange(len(self._leads.counts)) * self._period / HOUR
        by_lead = self._leads.table("hours", hours)
        for row in by_lead:
            row["skill"] = _skill(row["pinball"] - row.pop("gain"), row["pinball"])
        gains = self._days.sums["gain"][self._days.counts > 0]
        return theirs | {
            "skill": {name: _skill(ours[name], theirs[name]) for name in _SKILLS if name in ours},
            "diebold_mariano": daily_test(gains, self._overlap),
            "by_lead": by_lead,
        }


def _skill(ours: float, theirs: float) -> float | None:
    """The skill score: the share of the rival's loss that we save."""
    return 1 - ours / theirs if theirs > 0 else None


class PairedLoss:
    """One loss of the forecast beside that of a plain alternative, summed by day for a test."""

    def __init__(self, outcomes: Outcomes, rival: str) -> None:
        self._outcomes, self._rival, self._reach = outcomes, rival, 1
        self._first_day = int(outcomes.local.min()) // DAY
        self._days = Tally(int(outcomes.local.max()) // DAY - self._first_day + 1)

    def add(self, issued: IntArray, time: IntArray, ours: FloatArray, theirs: FloatArray) -> None:
        """Add the two losses of some forecasts. Those where either is NaN are left out."""
        if not (known := ~np.isnan(ours + theirs)).any():
            return
        outcomes = self._outcomes
        self._reach = max(self._reach, int((time - issued).max()) // outcomes.period + 1)
        day = outcomes.local[outcomes.place(time[known])] // DAY - self._first_day
        self._days.add(day, {"ours": ours[known], "theirs": theirs[known]})

    def scores(self) -> dict[str, Any] | None:
        """The two mean losses, the skill and the Diebold-Mariano test; None if empty."""
        days = self._days
        if not (count := int(days.counts.sum())):
            return None
        ours, theirs = (days.sums[side][days.counts > 0] for side in ("ours", "theirs"))
        gains, whole = theirs - ours, float(theirs.sum())
        overlap = overlap_days(self._reach, self._outcomes.period)
        return {
            "count": count,
            "forecast": float(ours.sum()) / count,
            self._rival: whole / count,
            "skill": float(gains.sum()) / whole if whole > 0 else None,
            "diebold_mariano": daily_test(gains, overlap),
        }
