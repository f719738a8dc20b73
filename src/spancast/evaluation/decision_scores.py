"""What a backtest's chances and bids were worth, beside plain alternatives.

Sites and groups are scored alike, from the whole table of forecasts once the test has ended.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from spancast.arrays import HOUR, Columns, FloatArray, places_of
from spancast.charts.scores import SIDES, WAYS
from spancast.decisions.bids import imbalance_cost
from spancast.decisions.paths import rises_and_falls
from spancast.evaluation.comparison import paired_loss
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.scores import horizon_scores
from spancast.evaluation.settlement import settlement
from spancast.readings.prices import Prices

_CHANCES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])
"""The edges of the bins of a reliability diagram. Each belongs to the bin above it."""
_WARNING_CHANCES = (0.1, 0.2, 0.5, 0.9)
"""The levels from which a chance is also scored as a warning."""
_PRIOR_PERIODS = 10
"""In climatology, the rate over all hours counts as this many periods of each hour."""
_USUAL_GATE = "12:00"
"""When the European day-ahead auction closes."""


def beyond(values: FloatArray, side: str, limit: float) -> FloatArray:
    """1 where a value lies "above" or "below" the limit, 0 where not, and NaN where unknown."""
    return np.asarray(np.heaviside(values - limit if side == "above" else limit - values, 0))


def brier_scores(
    outcomes: Outcomes, rows: Columns, chance: FloatArray, usual: FloatArray, happened: FloatArray
) -> dict[str, Any] | None:
    """The Brier score (1950) of an event's chances beside climatology's `usual` ones.

    `happened` is 1 for each of the `rows` in which the event came, 0 where it did not, and NaN
    where that is unknown. The chances' reliability is added, with the precision and recall of
    giving a warning whenever they reach each of some levels.
    """
    losses = ((one - happened) ** 2 for one in (chance, usual))
    if not (brier := paired_loss(outcomes, rows, "climatology", *losses)):
        return None
    chance, happened = (one[~np.isnan(happened)] for one in (chance, happened))
    brier |= {"rate": happened.mean(), "mean_chance": chance.mean(), "warnings": []}
    brier["reliability"] = [
        {"count": len(own), "chance": chance[own].mean(), "happened": happened[own].mean()}
        for own in places_of(_CHANCES.searchsorted(chance, "right")).values()
    ]
    for level in _WARNING_CHANCES:
        came = happened[chance >= level]
        warned, right, events = len(came), int(came.sum()), int(happened.sum())
        row = {"chance": level, "warned": warned, "right": right, "events": events}
        shares = {"precision": right / (warned or np.nan), "recall": right / (events or np.nan)}
        brier["warnings"].append(row | shares)
    return brier


def _event_scores(
    table: ForecastTable, outcomes: Outcomes, column: str, came: FloatArray
) -> dict[str, Any] | None:
    """Score a column of chances of an event. `came` is 1, 0 or NaN for each of the periods.

    Climatology is how often the event had come at that hour of the day, in all that had been read
    at the issue, shrunk towards its rate over all hours.
    """
    at_hour = outcomes.hour_of_day[:, None] == np.arange(24)
    counted = at_hour & np.array([came == 1, ~np.isnan(came)])[..., None]
    events, periods = np.cumsum(counted, axis=1) - counted  # of the periods before each one
    overall = events.sum(axis=1, keepdims=True) / np.maximum(periods.sum(axis=1, keepdims=True), 1)
    rates = (events + _PRIOR_PERIODS * overall) / (periods + _PRIOR_PERIODS)
    target = np.minimum(outcomes.place(table.rows["time"]), len(came) - 1)
    usual = rates[table.known(outcomes).clip(0, len(came) - 1), outcomes.hour_of_day[target]]
    return brier_scores(outcomes, table.rows, table.rows[column], usual, came[target])


def decision_scores(
    table: ForecastTable,
    outcomes: Outcomes,
    terms: Columns,
    prices: Prices | None,
    unit: str | None,
) -> dict[str, Any]:
    """The scores of whichever of ramps, thresholds and bids the options ask for, and the money.

    `terms` has, for each row of the table, the `ramp_size` that its chances meant and the costs of
    a bid that is `too_high` and `too_low`. A group also gives the `sum_of_bids` of its sites. A
    forecast through tomorrow is scored for intraday and day-ahead apart, and only its bids at the
    gate are settled at the `prices`.
    """
    options, rows, found = outcomes.options, table.rows, dict[str, Any]()
    if options.ramp:
        window, found["ramps"] = options.ramp_periods, {"ramp": options.ramp}
        changes = rises_and_falls(np.append(np.full(window, np.nan), outcomes.mean), window)
        # A ramp that is given as a share grows with the highest reading.
        size = np.interp(outcomes.starts, rows["issued"], terms["ramp_size"])
        for way, change in zip(WAYS, changes, strict=True):
            came = np.heaviside(change - size, 1)
            found["ramps"][way] = _event_scores(table, outcomes, f"ramp_{way}", came)
    for side, limit in options.thresholds.items():
        brier = _event_scores(table, outcomes, side, beyond(outcomes.mean, side, limit))
        found.setdefault("threshold", {}).update({SIDES[side]: limit, side: brier})

    rivals = {name: terms[name] for name in terms.keys() & {"sum_of_bids"}}
    if options.imbalance_costs:
        basis = outcomes.of(rows["time"]), terms["too_high"], terms["too_low"]
        bids = {"bid": rows["bid"], "median": rows["median"]} | rivals
        paid = {name: imbalance_cost(bids[name], *basis) * outcomes.period / HOUR for name in bids}
        found["bids"] = {"costs": options.imbalance_costs}
        for key, rival in zip(("cost", "against_sites"), ("median", *rivals), strict=False):
            found["bids"][key] = paired_loss(outcomes, rows, rival, paid["bid"], paid[rival])

    settled = replace(table, rows=rows | rivals)
    if options.horizon == "through-tomorrow":
        gate = options.gate or _USUAL_GATE
        found["horizons"] = horizon_scores(table, outcomes, gate)
        settled = settled.at_gate(outcomes, gate) if prices else settled
    if prices:
        others = {name: settled.rows[name] for name in rivals}
        found["settlement"] = settlement(settled.rows, outcomes, prices, unit, others)
    return found
