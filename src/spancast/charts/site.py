"""Charts of one forecast and its model: the band, the chances, the weather, the parts and rules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spancast.arrays import FloatArray, IntArray
from spancast.charts.band import (
    FIXED_TIME_AXIS,
    SILENT,
    TIME_AXIS,
    Series,
    actual_line,
    band_name,
    broken_at,
    hover,
    hover_decimals,
    misses,
    shaded,
)
from spancast.charts.figure import (
    GREEN,
    GREY,
    PERCENT,
    RED,
    Figure,
    bars,
    decimals_for,
    dots,
    figure,
    largest_of,
    line,
    time_title,
)

_BAND = ("lower", "median", "upper")
_EARLIER_BAND = "rgba(107,118,131,0.2)"
_LONGEST_STEP_JOINED = np.timedelta64(3, "h")
_MOST_PARTS_DRAWN = 5
_FEWEST_PERIODS_BEFORE = 4
"""A phone opens on the forecast, after a third as many past periods, or this many."""
CHANCES = {
    "above": "Above the threshold",
    "below": "Below the threshold",
    "ramp_up": "Ramp up",
    "ramp_down": "Ramp down",
}


def outlook_figure(
    title: str,
    x: NDArray[Any],
    columns: Series,
    first_coming: int,
    *,
    issued: str,
    zone: str | None,
    coverage: float,
    thresholds: dict[str, float],
    quantity: str,
    unit: str | None,
) -> Figure:
    """Draw a forecast after the last days' readings and the forecasts that were made for them.

    `x` has the periods' local times, and the new forecast starts at index `first_coming`. Before
    it, the band in `columns` is that of earlier issues, and may have gaps. A vertical line marks
    `issued`.
    """
    traces = []
    earlier = np.flatnonzero(~np.isnan(columns["median"][:first_coming]))
    if len(earlier):
        gaps = np.flatnonzero((np.diff(earlier) > 1) & (np.diff(x[earlier]) > _LONGEST_STEP_JOINED))
        own_x, own = broken_at(gaps, x[earlier], _taken(columns, earlier))
        traces += shaded("Earlier forecasts", own_x, own, _EARLIER_BAND)
        look = {"line": {"color": GREY, "dash": "4px,2px", "width": 1}, "showlegend": False}
        look |= {"mode": "lines", "legendgroup": "Earlier forecasts"}
        traces.append(line("Earlier median", own_x, own["median"]) | look | SILENT)
    coming = slice(first_coming, None)
    traces += shaded(band_name(coverage), x[coming], _taken(columns, coming))
    traces.append(line("Forecast", x[coming], columns["median"][coming], **SILENT))
    if "bid" in columns:
        bid = {"color": GREEN, "dash": "dot", "width": 2}
        traces.append(line("Bid", x[coming], columns["bid"][coming], line=bid, **SILENT))
    for side, threshold in thresholds.items():
        level = {"mode": "lines", "line": {"color": RED, "dash": "dash", "width": 1}}
        name = "Threshold" if side == "above" else "Low threshold"
        traces.append(line(name, x[[0, -1]], [threshold] * 2) | level | SILENT)
    if not np.isnan(columns["actual"]).all():
        traces += [actual_line(x, columns["actual"]), *misses(x, columns)]
    decimals = hover_decimals(columns)
    traces.append(hover(x, columns, coverage, unit, decimals))
    drawn = figure(title, traces, time_title(zone), quantity, TIME_AXIS, None, unit, decimals)
    now = {"type": "line", "x0": issued, "x1": issued, "yref": "paper", "y0": 0, "y1": 1}
    label = {"text": "issued", "textposition": "end", "textangle": 0, "yanchor": "bottom"}
    drawn["layout"]["legend"]["y"] = 1.07
    before = max((len(x) - first_coming) // 3, _FEWEST_PERIODS_BEFORE)
    drawn["layout"]["meta"]["narrow"] = [str(x[max(first_coming - before, 0)]), str(x[-1])]
    drawn["layout"]["shapes"] = [now | {"line": {"color": GREY, "width": 1}, "label": label}]
    return drawn


def _taken(columns: Series, places: IntArray | slice) -> Series:
    return {name: columns[name][places] for name in _BAND}


def chances_figure(x: NDArray[Any], columns: Series, zone: str | None) -> Figure:
    """Draw each period's chances of an overload and of a ramp."""
    traces = [
        line(label, x, columns[name], style)
        for style, (name, label) in enumerate(CHANCES.items())
        if name in columns
    ]
    y_axis = PERCENT | {"rangemode": "tozero"}
    title = "Chances in each period"
    drawn = figure(title, traces, time_title(zone), "Chance", FIXED_TIME_AXIS, y_axis)
    drawn["layout"]["showlegend"] = True
    return drawn


def weather_figure(
    x: NDArray[Any], name: str, values: FloatArray, zone: str | None, unit: str | None
) -> Figure:
    """Draw one known-ahead column over the periods that are forecast."""
    title, traces = f"{name}, as it was known at the issue", [line(name, x, values)]
    return figure(title, traces, time_title(zone), name, FIXED_TIME_AXIS, None, unit)


def parts_figure(
    x: NDArray[Any], parts: dict[str, FloatArray], zone: str | None, unit: str | None
) -> Figure:
    """Draw the additive terms of a forecast's median, such as each input's effect, as stacked bars.

    The first is where the forecast starts from. It would dwarf the others, and is not drawn.
    """
    base, *others = parts
    others.sort(key=lambda name: -np.abs(parts[name]).sum())
    shown = {name: parts[name] for name in others[:_MOST_PARTS_DRAWN]}
    if rest := others[_MOST_PARTS_DRAWN:]:
        shown["smaller parts"] = np.sum([parts[name] for name in rest], axis=0)
    once = np.unique(x, return_index=True)[1]  # two bars in the hour that repeats would stack
    traces = [
        bars(name, x[once], part[once], style) for style, (name, part) in enumerate(shown.items())
    ]
    decimals = decimals_for(largest_of(parts.values()))
    title = f"Changes from the starting point: {base}"
    drawn = figure(title, traces, time_title(zone), "Change", FIXED_TIME_AXIS, None, unit, decimals)
    drawn["layout"]["showlegend"] = True
    return drawn


def split_figure(
    x: NDArray[Any], net: FloatArray, split: Series, zone: str | None, unit: str | None
) -> Figure:
    """Draw net load with its `split`: the demand, and the generation behind the meter."""
    named = {"Net load": net} | {name.capitalize(): part for name, part in split.items()}
    traces = [line(name, x, part, style) for style, (name, part) in enumerate(named.items())]
    title = "Demand and generation behind the meter, as estimated"
    return figure(title, traces, time_title(zone), "Power", FIXED_TIME_AXIS, None, unit)


def _front(search: dict[str, Any]) -> Figure:
    """Draw the Pareto front of coverage against width from NSGA-II, and the chosen network."""
    coverage, width = np.array(sorted(search["front"]), np.float64).T
    traces = [dots("Networks on the front", width, coverage, size=6)]
    if chosen := search.get("chosen"):
        star = {"symbol": "star", "size": 16, "color": RED, "line": {"color": "white", "width": 1}}
        traces.append(dots("Chosen", chosen[1:], chosen[:1], **star))
    percent = {"tickformat": ".0%", "hoverformat": ".1%"}
    titles = "Width, as a share of the range", "Coverage in training"
    drawn = figure("Pareto front of the interval networks", traces, *titles, percent, percent)
    drawn["layout"]["hovermode"] = "closest"
    return drawn


def _memberships(name: str, terms: list[dict[str, Any]]) -> Figure:
    """Draw the membership functions of one input's fuzzy terms."""
    traces = [
        line(term["term"], np.array(term["x"]), np.array(term["degree"]), style, mode="lines")
        for style, term in enumerate(terms)
    ]
    drawn = figure(f"Terms of {name}", traces, name, "Membership", None, {"range": [-0.03, 1.03]})
    drawn["layout"]["showlegend"] = True
    return drawn


def model_figures(facts: dict[str, Any]) -> dict[str, Figure]:
    """The charts of what a model has learned, from the facts of its explanation."""
    figures = {"front": _front(facts["search"])} if facts.get("search") else {}
    terms: dict[str, list[dict[str, Any]]] = {}
    for term in facts.get("memberships", ()):
        terms.setdefault(term["input"], []).append(term)
    return figures | {
        f"memberships: {name}": _memberships(name, own) for name, own in terms.items()
    }
