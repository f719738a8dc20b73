"""Two forecasters on the same periods: who was better, by how much, and whether by chance."""

from typing import Any

import numpy as np

from spancast.arrays import DAY, Columns, FloatArray, IntArray, places_of, select
from spancast.evaluation.losses import Losses, Tally
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.significance import daily_test

_SKILLS = ("pinball", "crps", "winkler", "mae", "rmse")


def overlap_days(reach: int, period: int) -> int:
    """For how many days forecasts that reach this many periods ahead overlap each other."""
    return -(-reach * period // DAY)


def daily_sums(local: IntArray, values: FloatArray) -> FloatArray:
    """The sum of the values on each day that has any, from their times on the local clock."""
    return np.bincount(np.unique(local // DAY, return_inverse=True)[1], values).astype(np.float64)


def by_month(local: IntArray) -> dict[str, IntArray]:
    """The positions of the local times that fall in each month, such as "2024-03"."""
    months = local.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    return {str(np.datetime64(month, "M")): own for month, own in places_of(months).items()}


class Comparison:
    """Running sums of our losses and a rival's on the same forecasts, by lead and by day."""

    def __init__(self, outcomes: Outcomes, longest_lead: int, overlap: int) -> None:
        """`longest_lead` is in periods, and `overlap` is the days for which forecasts overlap."""
        self._outcomes, self._overlap = outcomes, overlap
        self._totals, self._gains = (Tally(), Tally()), Tally(int(outcomes.day.max()) + 1)
        self._leads = Tally(longest_lead + 1), Tally(longest_lead + 1)

    def add(self, target: IntArray, leads: list[IntArray], *sides: Losses) -> None:
        """Add our losses and the rival's for a batch of forecasts, less those that it lacks.

        `target` is the index of each forecast's period in the outcomes. `leads` has each side's.
        """
        both = ~np.isnan(sides[1]["pinball"] + sides[1].get("picp", 0))
        ours, theirs = sides if both.all() else (select(side, both) for side in sides)
        for at, side in enumerate((ours, theirs)):
            self._totals[at].add(side)
            self._leads[at].add({name: side[name] for name in ("pinball", "mae")}, leads[at][both])
        gains = {"gain": theirs["pinball"] - ours["pinball"]}
        self._gains.add(gains, self._outcomes.day[target[both]])

    def sides(self) -> list[dict[str, Any]]:
        """Our mean scores and the rival's, each with its main ones by lead."""
        return [
            totals.overall() | {"by_lead": leads.table("hours", self._outcomes.hours)}
            for totals, leads in zip(self._totals, self._leads, strict=True)
        ]

    def standing(self) -> dict[str, Any]:
        """The forecasts compared, our skill against the rival, and whether that could be chance."""
        ours, theirs = (totals.overall() for totals in self._totals)
        skills = {name: _skill(ours[name], theirs[name]) for name in _SKILLS if name in ours}
        test = daily_test(self._gains.sums["gain"][self._gains.counts > 0], self._overlap)
        return {"count": ours["count"], "skill": skills, "diebold_mariano": test}

    def scores(self) -> dict[str, Any] | None:
        """A baseline's scores, with our skill against it. None if it made none of the forecasts."""
        if not self._gains.counts.any():
            return None
        ours, theirs = self.sides()
        for own, row in zip(ours["by_lead"], theirs["by_lead"], strict=True):
            row["skill"] = _skill(own["pinball"], row["pinball"])
        return theirs | self.standing()


def _skill(ours: float, theirs: float) -> float | None:
    """The skill score: the share of the rival's loss that we save."""
    return 1 - ours / theirs if theirs > 0 else None


def paired_loss(
    outcomes: Outcomes, rows: Columns, rival: str, ours: FloatArray, theirs: FloatArray
) -> dict[str, Any] | None:
    """One loss of some forecasts beside a `rival`'s: the two means, the skill and its test.

    `rows` has their `issued` and `time`. Those where either loss is NaN are left out, and the
    result is None if all are.
    """
    if not (known := ~np.isnan(ours + theirs)).any():
        return None
    ours, theirs, period = ours[known], theirs[known], outcomes.period
    gains = daily_sums(outcomes.clock.local(rows["time"][known]), theirs - ours)
    reach = int((rows["time"] - rows["issued"]).max()) // period + 1
    return {
        "count": len(ours),
        "forecast": ours.mean(),
        rival: theirs.mean(),
        "skill": _skill(ours.sum(), theirs.sum()),
        "diebold_mariano": daily_test(gains, overlap_days(max(reach, 1), period)),
    }
