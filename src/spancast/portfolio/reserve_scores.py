"""How often a reserve fell short, and how much it held beside a fixed one."""

from typing import Any

import numpy as np

from spancast.arrays import HOUR, Columns, FloatArray, IntArray, places_of, select
from spancast.calibration.distribution import on_grid_at
from spancast.calibration.knots import NORMAL
from spancast.history.history import History
from spancast.portfolio.forecast import PortfolioForecast
from spancast.portfolio.structure import Sum
from spancast.portfolio.tables import rounded

_SIGNS = {"up": 1, "down": -1}


def fixed_reserve(need: FloatArray, shortfalls: int) -> float:
    """The least constant reserve that these needs pass no more than so many times."""
    place = max(len(need) - 1 - shortfalls, 0)
    return max(float(np.partition(need, place)[place]), 0)


def reserve_rows(portfolio: PortfolioForecast, one: Sum, rows: Columns, risk: float) -> Columns:
    """The reserve's table, from a group's table with `up` and `down`.

    `net_load` is the sum of the sites' medians, and `up` and `down` are measured from it.
    `added_up` and `added_down` are what adding the sites' own bounds would have held. Those bounds
    are each site's quantiles at `risk` and 1 - `risk`.
    """
    weights, edge = one.options.site_kind.sign * one.weights, NORMAL.inv_cdf(1 - risk)
    quantiles = portfolio.issues["quantiles"][one.parts, :, portfolio.lead_in :][:, portfolio.cells]
    values = weights[:, None, None] * on_grid_at(quantiles, np.array([-edge, 0, edge]))
    low, middle, high = np.sort(values).sum(axis=0).T
    size = np.repeat(portfolio.size_of(one), portfolio.cells.sum(axis=1))
    above = one.options.site_kind.sign * rows["median"] - middle
    held = {"up": np.maximum(rows["up"] + above, 0), "down": np.maximum(rows["down"] - above, 0)}
    found = {name: rounded(column, size) for name, column in ({"net_load": middle} | held).items()}
    stamps = {name: rows[name] for name in ("issued", "time")}
    return stamps | found | {"added_up": high - middle, "added_down": middle - low}


def _means(measures: dict[str, Columns], rows: IntArray | slice) -> dict[str, Any]:
    """Each measure's mean over some rows, and the share that was saved against a fixed reserve."""
    found: dict[str, Any] = {
        way: {name: float(values[rows].mean()) for name, values in own.items()}
        for way, own in measures.items()
    }
    held, fixed = (sum(found[way][name] for way in _SIGNS) for name in ("mean", "fixed"))
    count = len(measures["up"]["mean"][rows])
    return {"count": count, "saving": 1 - held / fixed if fixed else None} | found


def reserve_scores(rows: Columns, history: History) -> dict[str, Any]:
    """Score the reserve on the rows that have an outcome: overall, by lead and by month.

    It is compared with a fixed reserve for each lead, chosen in hindsight to fall short as often.
    """
    rows = select(rows, ~np.isnan(rows["actual"]))
    if not len(times := rows["time"]):
        return {"count": 0}
    leads = places_of(1 - (rows["issued"] - times) // history.period).items()
    measures: dict[str, Columns] = {}
    for way, sign in _SIGNS.items():
        need = sign * (rows["actual"] - rows["net_load"])
        short, fixed = need > rows[way], np.empty(len(need))
        for _, own in leads:
            fixed[own] = fixed_reserve(need[own], int(short[own].sum()))
        measures[way] = {
            "shortfall_rate": short,
            "mean": rows[way],
            "fixed": fixed,
            "unserved": np.maximum(need - rows[way], 0),
            "fixed_unserved": np.maximum(need - fixed, 0),
            "added_bounds": rows[f"added_{way}"],
            "added_bounds_shortfall_rate": need > rows[f"added_{way}"],
        }
    months = history.clock.local(times).astype("datetime64[s]").astype("datetime64[M]")
    return {
        "from": history.clock.text(times.min()),
        "until": history.clock.text(times.max() + history.period),
        **_means(measures, slice(None)),
        "by_lead": [
            {"hours": float(lead * history.period / HOUR)} | _means(measures, own)
            for lead, own in leads
        ],
        "by_month": [
            {"month": str(np.datetime64(month, "M"))} | _means(measures, own)
            for month, own in places_of(months.astype(np.int64)).items()
        ],
    }
