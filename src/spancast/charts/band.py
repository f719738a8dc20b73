"""A forecast's band over what happened."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spancast.arrays import FloatArray, IntArray
from spancast.charts.figure import (
    BAND,
    BLUE,
    GREY,
    INK,
    RED,
    Figure,
    Trace,
    decimals_for,
    dots,
    figure,
    largest_of,
    line,
    plain,
    time_title,
    wall_clock,
)

Series = dict[str, FloatArray]
"""Columns of a chart, by their names in a forecast table."""

TIME_AXIS: dict[str, Any] = {
    "type": "date",
    "fixedrange": False,
    "hoverformat": "%a %-d %b %Y, %H:%M",
    # By the milliseconds between ticks. Plotly shows the second line only where it changes.
    "tickformatstops": [
        {"dtickrange": [None, 86_399_999], "value": "%H:%M\n%a %-d %b"},
        {"dtickrange": [86_400_000, "M1"], "value": "%-d %b\n%Y"},
    ],
}
FIXED_TIME_AXIS = TIME_AXIS | {"fixedrange": True}
_MOST_MARKS = 5000
_RANGE = {"color": GREY, "dash": "dot", "width": 1}
SILENT: dict[str, Any] = {"hoverinfo": "skip"}


def band_name(coverage: float) -> str:
    return f"{coverage * 100:g}% band"


def band_figure(
    title: str,
    stamps: pd.DatetimeIndex,
    columns: Series,
    coverage: float | None,
    quantity: str,
    unit: str | None,
    periods_in_view: int | None = None,
    labels: dict[str, str] | None = None,
) -> Figure:
    """Draw forecasts over time, with their band and their outcomes.

    `columns` has `median`, and may have `actual`, `lower`, `upper`, the range band and `other`,
    which is a second forecaster's median. `labels` then names the two.
    With more periods than `periods_in_view`, the chart opens on the last ones, over a slider.
    """
    x, x_axis = wall_clock(stamps), dict(TIME_AXIS)
    if periods_in_view and len(x) > periods_in_view:
        x_axis["range"] = [str(x[-periods_in_view]), str(x[-1])]
        x_axis["rangeslider"] = {"thickness": 0.1, "range": [str(x[0]), str(x[-1])]}
    marks = misses(x, columns)
    steps = np.diff(stamps.to_numpy("datetime64[s]"))
    gaps = np.flatnonzero(steps > steps.min()) if len(steps) else np.zeros(0, int)
    x, columns = broken_at(gaps, x, columns)

    traces = shaded(band_name(coverage), x, columns) if coverage else []
    if "range_lower" in columns:
        look: dict[str, Any] = {"mode": "lines", "line": _RANGE, "legendgroup": "range"} | SILENT
        traces.append(line("Range, lower", x, columns["range_lower"], showlegend=False, **look))
        traces.append(line("Range of the readings", x, columns["range_upper"], **look))
    labels = labels or {"median": "Forecast"}
    if "other" in columns:
        traces.append(line(labels["other"], x, columns["other"], 1, **SILENT))
    traces.append(line(labels["median"], x, columns["median"], **SILENT))
    if "actual" in columns:
        traces[-1]["line"] |= {"width": 1.5, "dash": "4px,2px"}
        traces.append(actual_line(x, columns["actual"]))
    decimals = hover_decimals(columns)
    traces += [*marks, hover(x, columns, coverage, unit, decimals, labels)]
    return figure(title, traces, time_title(stamps.tz), quantity, x_axis, None, unit, decimals)


def broken_at(gaps: IntArray, x: NDArray[Any], columns: Series) -> tuple[NDArray[Any], Series]:
    """Insert points that break the lines and pinch the band shut on both sides of each gap.

    Plotly would fill straight across one. `gaps` are the indices in `x` after which a gap opens.
    The added points have no median, and so no hover.
    """
    if not len(gaps):
        return x, columns
    before, edges = np.repeat(gaps + 1, 2), np.column_stack([gaps, gaps + 1]).ravel()
    pinched = dict.fromkeys(("lower", "upper"), columns["median"][edges])
    return np.insert(x, before, x[edges]), {
        name: np.insert(values.astype(np.float64), before, pinched.get(name, np.nan))
        for name, values in columns.items()
    }


def shaded(name: str, x: NDArray[Any], columns: Series, fill: str = BAND) -> list[Trace]:
    """The traces that shade a band. A band of one period is drawn as a bar."""
    lower, median, upper = (columns[key] for key in ("lower", "median", "upper"))
    if np.count_nonzero(~np.isnan(median)) == 1:  # which has no area
        reach = {"array": upper - median, "arrayminus": median - lower}
        look = {"color": fill, "thickness": 18, "width": 0}
        return [dots(name, x, median, color=fill) | {"error_y": reach | look} | SILENT]
    edge = {"mode": "lines", "line": {"width": 0, "color": BLUE}, "legendgroup": plain(name)}
    return [
        line("Lower", x, lower, showlegend=False) | edge | SILENT,
        line(name, x, upper, fill="tonexty", fillcolor=fill) | edge | SILENT,
    ]


def actual_line(x: NDArray[Any], actual: FloatArray) -> Trace:
    return line("Actual", x, actual, line={"color": INK, "width": 1.5}, **SILENT)


def misses(x: NDArray[Any], columns: Series) -> list[Trace]:
    """Crosses on the outcomes that fell outside the band."""
    if not {"actual", "lower"} <= columns.keys():
        return []
    missed = (columns["actual"] < columns["lower"]) | (columns["actual"] > columns["upper"])
    if not 0 < missed.sum() <= _MOST_MARKS:
        return []
    cross = {"symbol": "x-thin", "size": 6, "line": {"color": RED, "width": 1.5}}
    return [dots("Missed", x[missed], columns["actual"][missed], **cross) | SILENT]


def hover_decimals(columns: Series) -> int:
    """The decimals that suit both the outcome and the forecast, even where one dwarfs the other."""
    sizes = (largest_of([columns[name]]) for name in ("actual", "median") if name in columns)
    return decimals_for(min(filter(None, sizes), default=0))


def hover(
    x: NDArray[Any],
    columns: Series,
    coverage: float | None,
    unit: str | None,
    decimals: int,
    labels: dict[str, str] | None = None,
) -> Trace:
    """An invisible trace whose hover label gives all of a period's values.

    Plotly's own hover would fill a series' gap with its value from the next period.
    """
    labels = {"actual": "Actual", "median": "Forecast"} | (labels or {})
    parts = {plain(label): [name] for name, label in labels.items()}
    parts |= {band_name(coverage): ["lower", "upper"]} if coverage else {}
    parts |= {"Range of the readings": ["range_lower", "range_upper"], "Bid": ["bid"]}
    parts = {label: names for label, names in parts.items() if names[0] in columns}
    order = [name for names in parts.values() for name in names]
    shown = {name: f"%{{customdata[{at}]:,.{decimals}f}}" for at, name in enumerate(order)}
    suffix = f" {plain(unit)}" if unit else ""
    lines = [
        f"{label}: <b>{' to '.join(shown[name] for name in names)}{suffix}</b>"
        for label, names in parts.items()
    ]
    # A template for each combination of parts that a period may have.
    templates = [
        "<br>".join(text for at, text in enumerate(lines) if present >> at & 1) + "<extra></extra>"
        for present in range(2 ** len(lines))
    ]
    present = sum(~np.isnan(columns[own[0]]) << at for at, own in enumerate(parts.values()))
    median = columns["median"]
    return line(
        "Values",
        x,
        np.where(np.isnan(median), columns.get("actual", median), median),
        mode="lines",
        line={"width": 0},
        showlegend=False,
        customdata=np.column_stack([columns[name] for name in order]),
        hovertemplate=np.array(templates, object)[present],
    )
