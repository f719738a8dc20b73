"""How often a reserve fell short, and how much it held beside a fixed one."""

from typing import Any

import numpy as np

from spancast.arrays import HOUR, Columns, FloatArray, IntArray, places_of, select
from spancast.calibration.distribution import on_grid_at
from spancast.calibration.knots import NORMAL
from spancast.evaluation.comparison import by_month
from spancast.evaluation.forecast_table import last_for_each_period
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.portfolio.forecast import PortfolioForecast
from spancast.portfolio.structure import Sum
from spancast.portfolio.tables import rounded

_SIGNS = {"up": 1, "down": -1}
_MOST_SHORTFALLS_LISTED = 10


def fixed_reserve(need: FloatArray, shortfalls: int) -> float:
    """The least constant reserve that these needs pass no more than so many times."""
    place = max(len(need) - 1 - shortfalls, 0)
    return max(float(np.partition(need, place)[place]), 0)


def reserve_rows(
    portfolio: PortfolioForecast, one: Sum, rows: Columns, around_sites: bool = False
) -> Columns:
    """What is kept of a group's table, `rows`, so that its reserve can be judged later.

    `net_load` is the group's median or, with `around_sites`, the sum of its sites' medians. `up`
    and `down` are the reserve around it. `added_up` and `added_down` are what adding the sites' own
    bounds at the group's risk would have held.
    """
    sign, edge = one.options.site_kind.sign, NORMAL.inv_cdf(1 - (one.group.risk or 0))
    own = on_grid_at(portfolio.quantiles_of(one.parts), np.array([-edge, 0, edge]))
    low, middle, high = np.sort(sign * one.weights[:, None, None] * own).sum(axis=0).T
    size, median = portfolio.by_row(portfolio.size_of(one)), sign * rows["median"]
    centre = rounded(middle, size) if around_sites else median
    return {
        "issued": rows["issued"],
        "time": rows["time"],
        "net_load": centre,
        "up": rounded(np.maximum(median + rows["up"] - centre, 0), size),
        "down": rounded(np.maximum(centre - median + rows["down"], 0), size),
        "added_up": high - centre,
        "added_down": centre - low,
    }


def last_issues(rows: Columns) -> Columns:
    """Each period's last row, in order of time."""
    latest = last_for_each_period(rows["time"])
    return {name: column[latest] for name, column in rows.items()}


def _largest_shortfalls(rows: Columns, clock: Clock) -> list[dict[str, Any]]:
    """The periods that went furthest beyond the last reserve that was sized for them."""
    rows = last_issues(rows)
    needs = rows["actual"] - rows["net_load"]
    held = np.where(needs > 0, rows["up"], rows["down"])
    return [
        {"time": clock.text(rows["time"][at]), "way": "up" if needs[at] > 0 else "down"}
        | {"needed": float(abs(needs[at])), "held": float(held[at])}
        for at in np.argsort(held - np.abs(needs))[:_MOST_SHORTFALLS_LISTED]
        if abs(needs[at]) > held[at]
    ]


def _means(measures: dict[str, Columns], rows: IntArray | slice) -> dict[str, Any]:
    """Each measure's mean over some rows, and the share that was saved against a fixed reserve."""
    found: dict[str, Any] = {
        way: {name: float(values[rows].mean()) for name, values in own.items()}
        for way, own in measures.items()
    }
    held, fixed = (sum(found[way][name] for way in _SIGNS) for name in ("mean", "fixed"))
    count = len(measures["up"]["mean"][rows])
    return {"count": count, "saving": 1 - held / fixed if fixed else None} | found


def with_outcomes(rows: Columns, one: Sum, history: History) -> Columns:
    """Those of a reserve's rows whose period has been read, with the net load as `actual`."""
    actual = one.options.site_kind.sign * history.periods(rows["time"]).mean
    return select(rows | {"actual": actual}, ~np.isnan(actual))


def reserve_scores(rows: Columns, one: Sum, history: History) -> dict[str, Any]:
    """Score a group's reserve on the rows that have an outcome: overall, by lead and by month.

    It is compared with a fixed reserve for each lead, chosen in hindsight to fall short as often.
    """
    rows = with_outcomes(rows, one, history)
    found = {"risk": one.group.risk, "unit": one.unit, "zone": history.clock.zone}
    if not len(times := rows["time"]):
        return found | {"count": 0, "shortfalls": []}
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
    return found | {
        "from": history.clock.text(times.min()),
        "until": history.clock.text(times.max() + history.period),
        **_means(measures, slice(None)),
        "by_lead": [
            {"hours": float(lead * history.period / HOUR)} | _means(measures, own)
            for lead, own in leads
        ],
        "by_month": [
            {"month": month} | _means(measures, own)
            for month, own in by_month(history.clock.local(times)).items()
        ],
        "shortfalls": _largest_shortfalls(rows, history.clock),
    }
