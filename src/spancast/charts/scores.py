"""Charts of scores. Each takes what `scores.json` holds."""

from typing import Any

import numpy as np

from spancast.arrays import FloatArray
from spancast.charts.band import FIXED_TIME_AXIS
from spancast.charts.figure import (
    PERCENT,
    Figure,
    Trace,
    dots,
    figure,
    guide,
    line,
    plain,
    time_title,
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
_LEAD = "Lead, to the end of the period"
_IN_HOURS = {"ticksuffix": " h"}
_ON_THE_HOUR = {"tickvals": [0, 6, 12, 18], "ticksuffix": ":00"}
_FROM_ZERO = {"rangemode": "tozero"}
_LONG_TEST_DAYS = 90


def _column(rows: list[Scores], name: str) -> FloatArray:
    return np.array([row[name] for row in rows], np.float64)


def _usual_leads(scores: Scores) -> list[Scores]:
    """The scores by lead, without rare and noisy leads such as the 25th hour of a day."""
    most = max(row["count"] for row in scores["by_lead"])
    return [row for row in scores["by_lead"] if 10 * row["count"] >= most]


def _curve(name: str, rows: list[Scores], x: str, y: str, style: int = 0) -> Trace:
    return line(name, _column(rows, x), _column(rows, y), style)


def main_loss(scores: Scores) -> tuple[str, str]:
    """The key and the name of the loss that ranks these forecasts."""
    return ("pinball", "pinball loss") if scores["levels"][1:] else ("mae", "mean absolute error")


def _by_lead(title: str, traces: list[Trace], loss: str, unit: str | None) -> Figure:
    return figure(title, traces, _LEAD, loss.capitalize(), _IN_HOURS, _FROM_ZERO, unit)


def _hour_title(scores: Scores) -> str:
    return time_title(scores["zone"]).replace("Time", "Hour of the day")


def _error_by_lead(scores: Scores) -> Figure:
    """Draw the forecast's loss at each lead, beside that of each baseline."""
    loss = main_loss(scores)[0]
    traces = [_curve("Forecast", _usual_leads(scores), "hours", loss)]
    for style, (key, baseline) in enumerate(scores["baselines"].items(), 1):
        if baseline:
            traces.append(_curve(BASELINE_NAMES[key], _usual_leads(baseline), "hours", loss, style))
    title = "Error by lead, beside the baselines"
    return _by_lead(title, traces, main_loss(scores)[1], scores["unit"])


def _error_by_hour(scores: Scores) -> Figure:
    """Draw the mean absolute error and the bias at each hour of the day."""
    traces = [
        _curve(name, scores["by_hour"], "hour", key, style)
        for style, (key, name) in enumerate([("mae", "Mean absolute error"), ("bias", "Bias")])
    ]
    titles = _hour_title(scores), "Error"
    title = "Error by hour of the day"
    return figure(title, traces, *titles, _ON_THE_HOUR, _FROM_ZERO, scores["unit"])


def _against(scores: Scores) -> Figure:
    """Draw two forecasters' losses by lead."""
    against = scores["against"]
    loss = main_loss(against)[0]
    traces = [
        _curve(against[side]["name"], _usual_leads(against[side]), "hours", loss, style)
        for style, side in enumerate(("ours", "theirs"))
    ]
    title = "Error by lead, on the periods that both have"
    return _by_lead(title, traces, main_loss(against)[1], scores["unit"])


def _reliability(scores: Scores) -> Figure:
    """The reliability diagram: the share of outcomes below each quantile, against its level."""
    rows = scores["by_quantile"]
    levels = _column(rows, "level")
    # An outcome that equals its quantile, as in a calm, may count on either side.
    observed = np.clip(levels, _column(rows, "below"), _column(rows, "at_or_below"))
    traces = [line("Forecast", levels, observed), guide("Perfect", [0, 1], [0, 1])]
    axis = PERCENT | {"range": [-0.02, 1.02]}
    return figure(
        "Outcomes below each quantile",
        traces,
        "Level of the quantile",
        "Share of outcomes below it",
        axis,
        axis,
    )


def _coverage_figure(
    title: str, scores: Scores, x: Any, coverage: FloatArray, x_title: str, x_axis: Scores | None
) -> Figure:
    """Draw the band's coverage along any axis, beside what it promised."""
    nominal = scores["nominal_coverage"]
    traces = [line("Coverage", x, coverage), guide("Promised", x[[0, -1]], [nominal, nominal])]
    lowest = float(np.nanmin(coverage, initial=nominal - 0.1)) - 0.02
    return figure(
        title,
        traces,
        x_title,
        "Outcomes inside the band",
        x_axis,
        PERCENT | {"range": [lowest, 1.01]},
    )


def _coverage_by_lead(scores: Scores) -> Figure:
    hours, coverage = (_column(_usual_leads(scores), name) for name in ("hours", "coverage"))
    return _coverage_figure("Coverage by lead", scores, hours, coverage, _LEAD, _IN_HOURS)


def _coverage_by_hour(scores: Scores) -> Figure:
    hours, coverage = (_column(scores["by_hour"], name) for name in ("hour", "coverage"))
    title = "Coverage by hour of the day"
    return _coverage_figure(title, scores, hours, coverage, _hour_title(scores), _ON_THE_HOUR)


def _rolling_coverage(scores: Scores) -> Figure:
    """Draw the band's coverage over a moving window of days, which suits the test's length."""
    rows = scores["by_day"]
    scored = np.array([row["day"] for row in rows], "datetime64[D]")
    days = np.arange(scored[0], scored[-1] + np.timedelta64(1, "D"))
    window = 30 if len(days) >= _LONG_TEST_DAYS else 7 if len(days) >= 14 else 1
    place, counts = (scored - days[0]).astype(np.int64), _column(rows, "band_count")
    held, total = (
        np.convolve(np.bincount(place, weights), np.ones(window), "valid")
        for weights in (np.nan_to_num(counts * _column(rows, "coverage")), counts)
    )
    coverage = held / np.where(total > 0, total, np.nan)
    title = (
        f"Coverage over the {window} days up to each day" if window > 1 else "Coverage of each day"
    )
    day = time_title(scores["zone"]).replace("Time", "Day")
    axis = FIXED_TIME_AXIS | {"hoverformat": "%a %-d %b %Y"}
    return _coverage_figure(title, scores, days[window - 1 :], coverage, day, axis)


def score_figures(scores: Scores) -> dict[str, Figure]:
    """The charts of errors, reliability and coverage that these scores allow, by name."""
    makers = {"error_by_lead": _error_by_lead, "error_by_hour": _error_by_hour}
    if scores["levels"][1:]:
        makers["reliability"] = _reliability
    if scores["nominal_coverage"]:
        makers |= {"coverage_by_lead": _coverage_by_lead, "coverage_by_hour": _coverage_by_hour}
        makers["rolling_coverage"] = _rolling_coverage
    if "against" in scores:
        makers["against"] = _against
    return {name: make(scores) for name, make in makers.items()}


SIDES = {"above": "threshold", "below": "threshold_low"}
"""The two sides of an overload: the column of each one's chance, and the option of its limit."""
WAYS = {"up": "Rise", "down": "Fall"}
_FEWEST_FORECASTS = 20


def _event_reliability(title: str, briers: dict[str, Scores | None]) -> Figure | None:
    """A reliability diagram of chances: how often the event came, by the chance given."""
    traces, highest = [], 0.05
    for style, (name, brier) in enumerate(briers.items()):
        bins = brier["reliability"] if brier else []
        if bins := [row for row in bins if row["count"] >= _FEWEST_FORECASTS]:
            given, came = ([row[key] for row in bins] for key in ("chance", "happened"))
            traces.append(line(name, given, came, style))
            highest = max(highest, *given, *came)
    if not traces:
        return None
    traces.append(guide("Perfect", [0, highest], [0, highest]))
    axis = PERCENT | {"rangemode": "tozero"}
    return figure(title, traces, "Chance given", "Share that happened", axis, axis)


def event_figures(scores: Scores) -> dict[str, Figure]:
    """The reliability diagrams of the ramps' and the thresholds' chances, where there are any."""
    ramps = {name: scores.get("ramps", {}).get(way) for way, name in WAYS.items()}
    sides = {side.capitalize(): scores.get("threshold", {}).get(side) for side in SIDES}
    figures = {
        "ramps": _event_reliability("Ramps that came, by the chance given", ramps),
        "threshold": _event_reliability("Periods beyond a threshold, by the chance given", sides),
    }
    return {name: drawn for name, drawn in figures.items() if drawn}


def ranking_figure(sites: list[Scores]) -> Figure:
    """Draw a dot for each site of a ranking, at its skill and its band's coverage."""
    skill, promised = _column(sites, "skill"), sites[0]["promised"]
    marks = dots("Sites", skill, _column(sites, "coverage"), size=7, opacity=0.7)
    marks["text"] = [plain(row["site"]) for row in sites]
    marks["hovertemplate"] = "%{text}<br>Skill %{x}<br>Coverage %{y}<extra></extra>"
    traces = [marks, guide("Promised", [min(skill.min(), 0), skill.max()], [promised] * 2)]
    titles = "Skill against the best baseline", "Outcomes inside the band"
    drawn = figure("Skill and coverage of each site", traces, *titles, PERCENT, PERCENT)
    drawn["layout"]["hovermode"] = "closest"
    return drawn
