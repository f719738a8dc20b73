"""What bids earned at real prices, beside bidding the median and beside perfect foresight."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, FloatArray, places_of
from spancast.errors import InputError
from spancast.evaluation.comparison import daily_test
from spancast.evaluation.outcomes import Outcomes
from spancast.readings.cells.units import WATTS
from spancast.readings.prices import Prices


def revenue(sold: FloatArray, delivered: FloatArray, prices: FloatArray) -> FloatArray:
    """What is sold is paid the day-ahead price, and the imbalance is bought or sold at its own.

    `prices` are day-ahead, short and long (last axis). A load sells a negative amount.
    """
    day_ahead, short, long = np.moveaxis(prices, -1, 0)
    surplus = delivered - sold
    return np.asarray(day_ahead * sold + np.where(surplus < 0, short, long) * surplus)


def settlement(
    rows: Columns,
    outcomes: Outcomes,
    prices: Prices,
    unit: str | None,
    others: Mapping[str, FloatArray] | None = None,
) -> dict[str, Any]:
    """In the prices' currency. Each period is settled once, on the last bid that was made for it.

    Prices are for one MWh, and readings with no unit are taken as MW. `others` are more bids to
    compare, with one for each row.
    """
    last = len(rows["time"]) - 1 - np.unique(rows["time"][::-1], return_index=True)[1]
    times = rows["time"][last]
    actual, paid = outcomes.mean_at(outcomes.place(times)), prices.over(times, outcomes.period)
    known = ~np.isnan(actual + paid.sum(axis=1))
    if not known.any():
        raise InputError(
            "--prices: no period has a bid, a reading and its prices. The bids run from "
            f"{outcomes.clock.text(times[0])} to {outcomes.clock.text(times[-1])}; give prices "
            "for that time."
        )
    megawatt_hours = WATTS.get(unit or "", WATTS["MW"]) / WATTS["MW"] * outcomes.period / HOUR
    to_sold = -outcomes.options.site_kind.sign * megawatt_hours
    bids = {name: rows[name] for name in ("bid", "median")} | dict(others or {})
    amounts = {name: bid[last] for name, bid in bids.items()} | {"perfect": actual}
    earned = {
        name: revenue(to_sold * amount, to_sold * actual, paid)[known]
        for name, amount in amounts.items()
    }
    local = outcomes.clock.local(times[known])
    days = np.unique(local // DAY, return_inverse=True)[1]
    gains = np.bincount(days, earned["bid"] - earned["median"]).astype(np.float64)
    months = local.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    return {
        "count": int(known.sum()),
        "unpriced": int((~known & ~np.isnan(actual)).sum()),
        "unit_assumed": unit not in WATTS,
        "single_price": bool((paid[known, 1] == paid[known, 2]).all()),
        "energy_mwh": float(abs(actual[known].sum()) * megawatt_hours),
        "earned": {name: float(money.sum()) for name, money in earned.items()},
        "diebold_mariano": daily_test(gains, 1),
        "by_month": [
            {"month": str(np.datetime64(month, "M"))}
            | {name: float(money[own].sum()) for name, money in earned.items()}
            for month, own in places_of(months).items()
        ],
    }
