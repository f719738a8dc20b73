"""Charts of a reserve. Those of its scores take what `scores.json` holds."""

from typing import Any

import pandas as pd

from spancast.arrays import FloatArray
from spancast.charts.band import TIME_AXIS, band_figure
from spancast.charts.figure import (
    Figure,
    decimals_for,
    figure,
    guide,
    largest_of,
    line,
    time_title,
    wall_clock,
)
from spancast.charts.scores import Scores
from spancast.charts.site import outlook_figure

DIRECTIONS = {"up": "Upward", "down": "Downward"}
_LEAD = "Hours ahead, to the end of the period"


def _as_band(columns: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """A reserve as a band: from net load less the downward reserve to net load plus the upward."""
    middle = columns["net_load"]
    band = {"lower": middle - columns["down"], "median": middle, "upper": middle + columns["up"]}
    return band | {"actual": columns["actual"]}


def reserve_band(
    title: str,
    stamps: pd.DatetimeIndex,
    columns: dict[str, FloatArray],
    risk: float,
    unit: str | None,
    periods_in_view: int,
) -> Figure:
    """Draw past net load with the reserve that was held around its forecast."""
    band = _as_band(columns)
    return band_figure(title, stamps, band, 1 - 2 * risk, "Net load", unit, periods_in_view)


def reserve_outlook(
    stamps: pd.DatetimeIndex,
    columns: dict[str, FloatArray],
    first_coming: int,
    issued: pd.DatetimeIndex,
    risk: float,
    unit: str | None,
) -> Figure:
    """Draw the coming net load and its reserve from `first_coming` on, after the past."""
    return outlook_figure(
        "Net load, with the reserve around it",
        wall_clock(stamps),
        _as_band(columns),
        first_coming,
        issued=str(wall_clock(issued)[0]),
        zone=str(stamps.tz) if stamps.tz else None,
        coverage=1 - 2 * risk,
        thresholds={},
        quantity="Net load",
        unit=unit,
    )


def reserve_to_hold(
    stamps: pd.DatetimeIndex, columns: dict[str, FloatArray], unit: str | None
) -> Figure:
    """Draw the upward and the downward reserve of each coming period."""
    x, held = wall_clock(stamps), [columns[way] for way in DIRECTIONS]
    traces = [line(name, x, held[style], style) for style, name in enumerate(DIRECTIONS.values())]
    axes = TIME_AXIS | {"fixedrange": True}, {"rangemode": "tozero"}
    title, decimals = "The reserve to hold in each period", decimals_for(largest_of(held))
    return figure(title, traces, time_title(stamps.tz), "Reserve", *axes, unit, decimals)


def _shortfalls(
    title: str, risk: float, rows: list[Scores], x: Any, x_title: str, x_axis: Scores | None = None
) -> Figure:
    """Draw the shortfall rates in both directions beside the risk that was asked for."""
    traces = [
        line(name, x, [row[way]["shortfall_rate"] for row in rows], style)
        for style, (way, name) in enumerate(DIRECTIONS.items())
    ]
    traces.append(guide("Risk", [x[0], x[-1]], [risk, risk]))
    y_axis = {"tickformat": ".1%", "hoverformat": ".2%", "rangemode": "tozero"}
    return figure(title, traces, x_title, "Periods that fell short", x_axis, y_axis)


def reserve_figures(scores: Scores) -> dict[str, Figure]:
    """The charts by lead and by month, where there is more than one lead or month."""
    figures, risk, leads, months = {}, scores["risk"], scores["by_lead"], scores["by_month"]
    if leads[1:]:
        hours = [row["hours"] for row in leads]
        kinds = {"mean": "Sized", "fixed": "Fixed", "added_bounds": "Added bounds"}
        traces = [
            line(name, hours, [row["up"][key] + row["down"][key] for row in leads], style)
            for style, (key, name) in enumerate(kinds.items())
        ]
        axes = None, {"rangemode": "tozero"}
        figures["size_by_lead"] = figure(
            "Mean reserve by lead", traces, _LEAD, "Upward plus downward", *axes, scores["unit"]
        )
        figures["shortfall_by_lead"] = _shortfalls("Shortfalls by lead", risk, leads, hours, _LEAD)
    if months[1:]:
        names = [row["month"] for row in months]
        month = time_title(scores["zone"]).replace("Time", "Month")
        figures["shortfall_by_month"] = _shortfalls(
            "Shortfalls by month", risk, months, names, month, {"type": "category"}
        )
    return figures
