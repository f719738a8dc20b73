"""Settlement: what bids earned at real prices, beside other bids and beside perfect foresight."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spancast.arrays import HOUR, Columns, FloatArray, IntArray
from spancast.errors import InputError
from spancast.evaluation.comparison import by_month, daily_sums
from spancast.evaluation.forecast_table import last_for_each_period
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.significance import daily_test
from spancast.quality.flags import Flag
from spancast.readings.cells.units import WATTS
from spancast.readings.prices import Prices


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
    gains = daily_sums(local, earned["bid"] - earned.get("other", earned["median"]))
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
            {"month": month} | {name: float(money[own].sum()) for name, money in earned.items()}
            for month, own in by_month(local).items()
        ],
    }
