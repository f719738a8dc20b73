"""Settlement: what bids earned at real prices, beside other bids and beside perfect foresight."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, FloatArray, IntArray, places_of
from spancast.errors import InputError
from spancast.evaluation.comparison import daily_test
from spancast.evaluation.forecast_table import ForecastTable, last_for_each_period
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.scores import horizon_scores
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag
from spancast.readings.cells.units import WATTS
from spancast.readings.prices import Prices

_USUAL_GATE = "12:00"
"""When the European day-ahead auction closes."""


def revenue(sold: FloatArray, delivered: FloatArray, prices: FloatArray) -> FloatArray:
    """The money for energy that was sold day-ahead, once its imbalance is settled.

    A shortage is bought back at the short price, and a surplus is sold at the long one. The last
    axis of `prices` has the day-ahead, short and long prices. A load sells a negative amount.
    """
    day_ahead, short, long = np.moveaxis(prices, -1, 0)
    surplus = delivered - sold
    return np.asarray(day_ahead * sold + np.where(surplus < 0, short, long) * surplus)


def _delivered_and_priced(
    times: IntArray, outcomes: Outcomes, prices: Prices
) -> tuple[FloatArray, FloatArray]:
    """The power and the prices in each settlement period of the periods that start at `times`.

    The shapes are (settlement periods, times) and that with a last axis of the three prices. A
    market settles every quarter of an hourly bid by itself, so a shortage in one does not cancel a
    surplus in the next. That is followed wherever the readings are fine enough to show it.
    """
    period, step = outcomes.period, prices.step
    if period % step or step % outcomes.history.step:
        step = period
    readings = outcomes.history.periods(times, worst=Flag.CAPPED).readings
    delivered = readings.reshape(period // step, -1, len(times)).mean(axis=1)
    return delivered, prices.over(np.add.outer(np.arange(0, period, step), times), step)


def settlement(
    rows: Columns,
    outcomes: Outcomes,
    prices: Prices,
    unit: str | None,
    others: Mapping[str, FloatArray] | None = None,
) -> dict[str, Any]:
    """Settle each period once, on the last forecast for it: its `bid`, or else its median.

    Money is in the prices' currency, and readings with no unit are taken as MW. `others` are more
    bids to compare, each with a value for every row. The result is a part of `scores.json`.
    """
    last = last_for_each_period(rows["time"])
    times = rows["time"][last]
    delivered, paid = _delivered_and_priced(times, outcomes, prices)
    is_read = ~np.isnan(actual := delivered.mean(axis=0))
    if not (known := is_read & ~np.isnan(paid).any(axis=(0, 2))).any():
        raise InputError(
            "--prices: no period has a bid, a reading and its prices. The bids run from "
            f"{outcomes.clock.text(times[0])} to {outcomes.clock.text(times[-1])}; give prices "
            "for that time."
        )
    options = outcomes.options
    megawatt_hours = WATTS.get(unit or "", WATTS["MW"]) / WATTS["MW"] * outcomes.period / HOUR
    to_sold = megawatt_hours * (-options.site_kind.sign if options.kind else 1)
    bids = {"bid": rows.get("bid", rows["median"]), "median": rows["median"], **(others or {})}
    amounts = {name: bid[last] for name, bid in bids.items()} | {"perfect": actual}
    earned = {
        name: revenue(to_sold * amount, to_sold * delivered, paid).mean(axis=0)[known]
        for name, amount in amounts.items()
    }
    local = outcomes.clock.local(times[known])
    days = np.unique(local // DAY, return_inverse=True)[1]
    rival = "other" if "other" in earned else "median"
    gains = np.bincount(days, earned["bid"] - earned[rival]).astype(np.float64)
    months = local.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    return {
        "count": int(known.sum()),
        "unread": int((~is_read).sum()),
        "unpriced": int((is_read & ~known).sum()),
        "has_bids": "bid" in rows,
        "unit_assumed": unit not in WATTS,
        "single_price": bool((paid[:, known, 1] == paid[:, known, 2]).all()),
        "energy_mwh": float(abs(actual[known].sum()) * megawatt_hours),
        "earned": {name: float(money.sum()) for name, money in earned.items()},
        "diebold_mariano": daily_test(gains, 1),
        "by_month": [
            {"month": str(np.datetime64(month, "M"))}
            | {name: float(money[own].sum()) for name, money in earned.items()}
            for month, own in places_of(months).items()
        ],
    }


def market_scores(
    table: ForecastTable,
    outcomes: Outcomes,
    options: ForecastOptions,
    prices: Prices | None,
    unit: str | None,
    others: Mapping[str, FloatArray] | None = None,
) -> dict[str, Any]:
    """What a trader wants of a site's or a group's backtest: "horizons" and "settlement".

    A forecast through tomorrow is scored for intraday and day-ahead apart, and only its bids at the
    gate are settled. `others` are rival bids, one for each of the table's rows.
    """
    found, others = dict[str, Any](), others or {}
    bids = replace(table, rows=table.rows | dict(others))
    if options.horizon == "through-tomorrow":
        gate = options.gate or _USUAL_GATE
        found["horizons"] = horizon_scores(table, outcomes, gate)
        bids = bids.at_gate(outcomes, gate) if prices else bids
    if prices:
        rivals = {name: bids.rows[name] for name in others}
        found["settlement"] = settlement(bids.rows, outcomes, prices, unit, rivals)
    return found
