"""Two forecasters head to head, on every period that both forecast."""

from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import DAY, MINUTE, Columns, IntArray
from spancast.errors import InputError
from spancast.evaluation.comparison import Comparison, overlap_days
from spancast.evaluation.forecast_table import ForecastTable, last_for_each_period
from spancast.evaluation.losses import Losses, losses
from spancast.evaluation.outcomes import Outcomes
from spancast.readings.forecast_columns import band_levels

_ALIKE_WITHIN, _ALIKE_SHARE_OF_LEAD = 15 * MINUTE, 0.15
"""Two mean leads are alike if they differ by up to this time, or by this share of the shorter."""
_DAY_AHEAD_SHARE = 0.9
"""A table is a day-ahead one if this share of its rows was issued on the day before delivery."""


def paired(
    ours: ForecastTable, theirs: ForecastTable, names: tuple[str, str], outcomes: Outcomes
) -> tuple[ForecastTable, ForecastTable]:
    """The two tables row against row, for every period that both forecast and that was read.

    A period's forecasts are paired wherever both have the same issue time. A period with no such
    pair gets one: its two closest issues.
    """
    left, right = (
        pd.DataFrame({"issued": one.rows["issued"], "time": one.rows["time"]}).reset_index(
            names=side
        )
        for side, one in (("ours", ours), ("theirs", theirs))
    )
    same = left.merge(right, on=["issued", "time"])
    rest, right = left[~left["time"].isin(same["time"])], right.assign(other=right["issued"])
    near = pd.merge_asof(rest, right, on="issued", by="time", direction="nearest").dropna()
    apart = (near["issued"] - near["other"]).abs().to_numpy()
    near = near.iloc[apart.argsort(kind="stable")].drop_duplicates("time")
    pairs = np.vstack([one[["ours", "theirs"]].to_numpy(np.int64) for one in (same, near)])
    pairs = pairs[pairs[:, 0].argsort()]
    pairs = pairs[~np.isnan(outcomes.of(ours.rows["time"][pairs[:, 0]]))]
    if not len(pairs):
        raise InputError(
            f"{names[0]} and {names[1]} share no period that has its readings. Check their stamps."
        )
    return ours.take(pairs[:, 0]), theirs.take(pairs[:, 1])


def left_out(ours: ForecastTable, theirs: ForecastTable, compared: IntArray) -> dict[str, int]:
    """Count the periods that a comparison left out: those in only one table, and those not read.

    `compared` has the start of the period of each pair of forecasts that was compared.
    """
    own, other = np.unique(ours.rows["time"]), np.unique(theirs.rows["time"])
    shared = len(np.intersect1d(own, other, assume_unique=True))
    unread = shared - len(np.unique(compared))
    return {"only_ours": len(own) - shared, "only_theirs": len(other) - shared, "unread": unread}


def bids_within(
    table: ForecastTable, compared: ForecastTable, common: Outcomes, step: int
) -> Columns:
    """A table's bids for every `step` seconds of the periods on which it was compared.

    `table` is at its own period, and `compared` is its side of the pairs, at the `common` one. A
    market settles each of its periods by itself, so bids must not be averaged as errors are.
    """
    last = last_for_each_period(compared.rows["time"])
    issue_of = pd.Series(compared.rows["issued"][last], compared.rows["time"][last])
    due = issue_of.reindex(common.history.floor(table.rows["time"])).to_numpy()
    known = table.take(np.flatnonzero(table.rows["issued"] <= due))
    latest = known.take(last_for_each_period(known.rows["time"]))
    times = np.add.outer(issue_of.index.to_numpy(), np.arange(0, common.period, step)).ravel()
    return latest.take(latest.rows["time"].searchsorted(times, "right") - 1).rows | {"time": times}


def _look_as_far_ahead(ours: ForecastTable, theirs: ForecastTable, outcomes: Outcomes) -> bool:
    """Whether two tables can be ranked: their mean leads are alike, or both are day-ahead ones."""

    def is_day_ahead(table: ForecastTable) -> bool:
        issued, time = (outcomes.clock.local(table.rows[key]) // DAY for key in ("issued", "time"))
        # A table without issue times counts as day-ahead unless it was given another lead.
        is_assumed = np.all(table.leads(outcomes.period) * outcomes.period == DAY)
        return bool(is_assumed or np.mean(time - issued == 1) >= _DAY_AHEAD_SHARE)

    ahead = [np.mean(t.rows["time"] + outcomes.period - t.rows["issued"]) for t in (ours, theirs)]
    are_alike = np.ptp(ahead) <= max(_ALIKE_WITHIN, _ALIKE_SHARE_OF_LEAD * min(ahead))
    return bool(are_alike) or (is_day_ahead(ours) and is_day_ahead(theirs))


def head_to_head(
    ours: ForecastTable, theirs: ForecastTable, names: tuple[str, str], outcomes: Outcomes
) -> dict[str, Any]:
    """Score two tables that `paired` made, at the quantiles that both give.

    The result is `against` in `scores.json`, and `names` are what it calls the two tables.
    """
    levels = [level for level in ours.levels if level in theirs.levels]
    bands = [one.coverage for one in (ours, theirs) if one.coverage]
    bands += [round(1 - 2 * level, 9) for level in levels if level < 0.5]
    coverage = next((band for band in bands if set(band_levels(band)) <= set(levels)), None)

    def losses_of(table: ForecastTable) -> Losses:
        target, quantiles = outcomes.place(table.rows["time"]), table.quantiles(levels)
        certain = outcomes.certain(target, quantiles[0], quantiles[-1])
        point = table.rows["median"]
        return losses(outcomes.mean[target], point, quantiles, levels, coverage, certain)

    leads = [one.leads(outcomes.period) for one in (ours, theirs)]
    longest = max(int(lead.max()) for lead in leads)
    overlap = overlap_days(longest + ours.delay // outcomes.period, outcomes.period)
    comparison = Comparison(outcomes, longest, overlap)
    for rows, chunk in ours.scored_chunks(outcomes):
        sides = losses_of(chunk), losses_of(theirs.take(rows))
        comparison.add(outcomes.place(chunk.rows["time"]), [own[rows] for own in leads], *sides)
    result = comparison.standing()
    for side, name, own, found in zip(
        ("ours", "theirs"), names, leads, comparison.sides(), strict=True
    ):
        result[side] = {"name": name, "mean_lead_hours": outcomes.hours(own).mean()} | found
    same_lead = _look_as_far_ahead(ours, theirs, outcomes)
    return result | {"levels": levels, "nominal_coverage": coverage, "same_lead": same_lead}
