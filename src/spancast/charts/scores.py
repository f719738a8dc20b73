"""Charts of scores. Each takes what `scores.json` holds."""

from typing import Any

import numpy as np

from spancast.arrays import FloatArray
from spancast.charts.figure import (
    DATES,
    FROM_ZERO,
    PERCENT,
    Axis,
    Figure,
    clock_title,
    dots,
    figure,
    guide,
    line,
    lines,
    plain,
)

Scores = dict[str, Any]
BASELINE_NAMES = {
    "persistence": "Persistence",
    "yesterday": "Yesterday",
    "last_week": "Last week",
    "climatology": "Climatology",
    "clear_sky_persistence": "Clear-sky persistence",
    "recent_days": "Recent days",
}
SIDES = {"above": "threshold", "below": "threshold_low"}
"""The two sides of an overload: the column of each one's chance, and the option of its limit."""
WAYS = {"up": "Rise", "down": "Fall"}
"""The two ways of a ramp."""
DIRECTIONS = {"up": "Upward", "down": "Downward"}
"""The two directions of a reserve."""
_LEAD: Axis = {"title": "Lead, to the end of the period", "ticksuffix": " h"}
_COVERAGE: Axis = PERCENT | {"title": "Outcomes inside the band"}
_LONG_TEST_DAYS, _FEWEST_FORECASTS = 90, 20


def main_loss(scores: Scores) -> tuple[str, str]:
    """The key and the name of the loss that ranks these forecasts."""
    return ("pinball", "pinball loss") if scores["levels"][1:] else ("mae", "mean absolute error")


def _columns(rows: list[Scores], *names: str) -> list[FloatArray]:
    """Some columns of a table of scores, with NaN for what could not be computed."""
    return [np.array([row[name] for row in rows], np.float64) for name in names]


def _by_lead(scores: Scores, name: str) -> tuple[FloatArray, FloatArray]:
    """The leads and one score at each, without rare leads such as the 25th hour of a day."""
    most = max(row["count"] for row in scores["by_lead"])
    usual = [row for row in scores["by_lead"] if 10 * row["count"] >= most]
    hours, values = _columns(usual, "hours", name)
    return hours, values


def _error_by_lead(title: str, sides: dict[str, Scores], basis: Scores, unit: str | None) -> Figure:
    """Draw each named forecaster's loss by lead. `basis` has the levels that they share."""
    loss, label = main_loss(basis)
    traces = [line(name, *_by_lead(sides[name], loss), at) for at, name in enumerate(sides)]
    return figure(title, traces, _LEAD, FROM_ZERO | {"title": label.capitalize()}, unit)


def _reliability(scores: Scores) -> Figure:
    """The reliability diagram: the share of outcomes below each quantile, against its level."""
    levels, below, at_or_below = _columns(scores["by_quantile"], "level", "below", "at_or_below")
    # An outcome that equals its quantile, as in a calm, may count on either side.
    observed = np.clip(levels, below, at_or_below)
    traces = [line("Forecast", levels, observed), guide("Perfect", [0, 1], [0, 1])]
    titles = "Level of the quantile", "Share of outcomes below it"
    x_axis, y_axis = (PERCENT | {"title": title, "range": [-0.02, 1.02]} for title in titles)
    return figure("Outcomes below each quantile", traces, x_axis, y_axis)


def _coverage(title: str, nominal: float, x_axis: Axis, x: Any, coverage: FloatArray) -> Figure:
    """Draw the band's coverage along any axis, beside the `nominal` one that it promised."""
    traces = [line("Coverage", x, coverage), guide("Promised", x[[0, -1]], [nominal, nominal])]
    lowest = float(np.nanmin(coverage, initial=nominal - 0.1)) - 0.02
    return figure(title, traces, x_axis, _COVERAGE | {"range": [lowest, 1.01]})


def _rolling_coverage(scores: Scores) -> Figure:
    """Draw the band's coverage over a moving window of days, which suits the test's length."""
    scored = np.array([row["day"] for row in scores["by_day"]], "datetime64[D]")
    days = np.arange(scored[0], scored[-1] + np.timedelta64(1, "D"))
    window = 30 if len(days) >= _LONG_TEST_DAYS else 7 if len(days) >= 14 else 1
    counts, shares = _columns(scores["by_day"], "band_count", "coverage")
    held, total = (
        np.convolve(np.bincount(days.searchsorted(scored), weights), np.ones(window), "valid")
        for weights in (np.nan_to_num(counts * shares), counts)
    )
    title = f"over the {window} days up to each day" if window > 1 else "of each day"
    axis = DATES | {"title": clock_title("Day", scores["zone"]), "hoverformat": "%a %-d %b %Y"}
    points = days[window - 1 :], held / np.where(total > 0, total, np.nan)
    return _coverage(f"Coverage {title}", scores["nominal_coverage"], axis, *points)


def _event_reliability(title: str, briers: dict[str, Scores | None]) -> Figure | None:
    """A reliability diagram of chances: how often the event came, by the chance given."""
    traces, highest = [], 0.05
    for style, (name, brier) in enumerate(briers.items()):
        bins = brier["reliability"] if brier else []
        if bins := [row for row in bins if row["count"] >= _FEWEST_FORECASTS]:
            given, came = _columns(bins, "chance", "happened")
            traces.append(line(name, given, came, style))
            highest = max(highest, *given.tolist(), *came.tolist())
    if not traces:
        return None
    traces.append(guide("Perfect", [0, highest], [0, highest]))
    titles = "Chance given", "Share that happened"
    x_axis, y_axis = (PERCENT | FROM_ZERO | {"title": title} for title in titles)
    return figure(title, traces, x_axis, y_axis)


def score_figures(scores: Scores) -> dict[str, Figure]:
    """The charts of errors, reliability, coverage and chances that these scores allow, by name."""
    unit, found = scores["unit"], dict[str, Figure | None]()
    sides = {"Forecast": scores} | named_baselines(scores)
    title = "Error by lead, beside the baselines"
    found["error_by_lead"] = _error_by_lead(title, sides, scores, unit)
    hour_axis: Axis = {"title": clock_title("Hour of the day", scores["zone"]), "ticksuffix": ":00"}
    hour_axis |= {"tickvals": [0, 6, 12, 18]}
    hours, mae, bias = _columns(scores["by_hour"], "hour", "mae", "bias")
    traces = lines(hours, {"Mean absolute error": mae, "Bias": bias})
    y_axis = FROM_ZERO | {"title": "Error"}
    found["error_by_hour"] = figure("Error by hour of the day", traces, hour_axis, y_axis, unit)
    if scores["levels"][1:]:
        found["reliability"] = _reliability(scores)
    if nominal := scores["nominal_coverage"]:
        points = _by_lead(scores, "coverage")
        found["coverage_by_lead"] = _coverage("Coverage by lead", nominal, _LEAD, *points)
        title, (held,) = "Coverage by hour of the day", _columns(scores["by_hour"], "coverage")
        found["coverage_by_hour"] = _coverage(title, nominal, hour_axis, hours, held)
        found["rolling_coverage"] = _rolling_coverage(scores)
    if against := scores.get("against"):
        sides = {against[side]["name"]: against[side] for side in ("ours", "theirs")}
        title = "Error by lead, on the periods that both have"
        found["against"] = _error_by_lead(title, sides, against, unit)
    briers = {name: scores.get("ramps", {}).get(way) for way, name in WAYS.items()}
    found["ramps"] = _event_reliability("Ramps that came, by the chance given", briers)
    briers = {side.capitalize(): scores.get("threshold", {}).get(side) for side in SIDES}
    title = "Periods beyond a threshold, by the chance given"
    found["threshold"] = _event_reliability(title, briers)
    return {name: drawn for name, drawn in found.items() if drawn}


def named_baselines(scores: Scores) -> dict[str, Scores]:
    """The scores of each baseline that could forecast, under its name for a reader."""
    return {BASELINE_NAMES[key]: found for key, found in scores["baselines"].items() if found}


def _shortfalls(by: str, risk: float, rows: list[Scores], x: list[Any], x_axis: Axis) -> Figure:
    """Draw a reserve's shortfall rates in both directions, beside the risk that was asked for."""
    rates = {name: [row[way]["shortfall_rate"] for row in rows] for way, name in DIRECTIONS.items()}
    traces = [*lines(x, rates), guide("Risk", [x[0], x[-1]], [risk, risk])]
    y_axis = {"title": "Periods that fell short", "tickformat": ".1%", "hoverformat": ".2%"}
    return figure(f"Shortfalls by {by}", traces, x_axis, FROM_ZERO | y_axis)


def reserve_figures(scores: Scores) -> dict[str, Figure]:
    """A reserve's charts by lead and by month, where there is more than one lead or month."""
    found, risk, leads, months = {}, scores["risk"], scores["by_lead"], scores["by_month"]
    if leads[1:]:
        hours = [row["hours"] for row in leads]
        kinds = {"Sized": "mean", "Fixed": "fixed", "Added bounds": "added_bounds"}
        held = {name: [r["up"][key] + r["down"][key] for r in leads] for name, key in kinds.items()}
        y_axis, title = FROM_ZERO | {"title": "Upward plus downward"}, "Mean reserve by lead"
        found["size_by_lead"] = figure(title, lines(hours, held), _LEAD, y_axis, scores["unit"])
        found["shortfall_by_lead"] = _shortfalls("lead", risk, leads, hours, _LEAD)
    if months[1:]:
        x_axis = {"title": clock_title("Month", scores["zone"]), "type": "category"}
        names = [row["month"] for row in months]
        found["shortfall_by_month"] = _shortfalls("month", risk, months, names, x_axis)
    return found


def ranking_figure(sites: list[Scores]) -> Figure:
    """Draw a dot for each site of a ranking, at its skill and its band's coverage."""
    skill, coverage, promised = _columns(sites, "skill", "coverage", "promised")
    marks = dots("Sites", skill, coverage, size=7, opacity=0.7)
    marks["text"] = [plain(row["site"]) for row in sites]
    marks["hovertemplate"] = "%{text}<br>Skill %{x}<br>Coverage %{y}<extra></extra>"
    traces = [marks, guide("Promised", [min(skill.min(), 0), skill.max()], [promised[0]] * 2)]
    x_axis = PERCENT | {"title": "Skill against the best baseline"}
    return figure("Skill and coverage of each site", traces, x_axis, _COVERAGE)
