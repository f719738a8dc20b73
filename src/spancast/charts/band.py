"""The band chart: forecasts over what happened, for a backtest or for the coming forecast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spancast.arrays import DAY, HOUR, Columns, IntArray, places_of
from spancast.charts.figure import (
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    Figure,
    Trace,
    decimals_for,
    dots,
    line,
    plain,
    time_figure,
    wall_clock,
)
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag
from spancast.wording import band_name, lead_range

BAND = ("lower", "median", "upper")
_FILL, _EARLIER_FILL = "rgba(86,180,233,0.38)", "rgba(107,118,131,0.2)"
_SILENT: dict[str, Any] = {"hoverinfo": "skip", "mode": "lines"}
_MOST_MARKS = 5000
_PERIODS_IN_VIEW, _FEWEST_DAYS_SHOWN, _MOST_DAYS_SHOWN = 7 * 24, 2, 7
_LONGEST_STEP_JOINED = 3 * HOUR
"""Earlier forecasts are kept only at some leads. Their band is drawn across gaps up to this."""
_FEWEST_PERIODS_BEFORE = 4
"""A phone opens on the forecast, after a third as many past periods, or this many."""


def past_figure(
    title: str,
    clock: Clock,
    columns: Columns,
    coverage: float | None,
    quantity: str,
    unit: str | None,
    labels: dict[str, str] | None = None,
) -> Figure:
    """Draw past forecasts over their outcomes. A long chart opens on its end, over a slider.

    `columns` has `time`, `median` and `actual`, and the band if it has a `coverage`. It may have
    `other`, a second forecaster's median, and `labels` then names the two.
    """
    step = int(np.diff(columns["time"]).min(initial=DAY))
    x, broken = _broken_at_gaps(clock, columns, step)
    labels = labels or {"median": "Forecast"}
    traces = _shaded(band_name(coverage), x, broken, _FILL) if coverage else []
    if "other" in columns:
        traces.append(line(labels["other"], x, broken["other"], 1, **_SILENT))
    look = {"color": BLUE, "width": 1.5, "dash": "4px,2px"}
    traces.append(line(labels["median"], x, broken["median"], line=look, hoverinfo="skip"))
    drawn = _over_outcomes(title, clock, x, broken, traces, coverage, quantity, unit, labels)
    in_view = max(_PERIODS_IN_VIEW, _FEWEST_DAYS_SHOWN * DAY // step)
    if len(columns["time"]) > in_view:
        first, last = map(str, wall_clock(clock, columns["time"][[-in_view, -1]]))
        slider = {"thickness": 0.1, "range": [str(x[0]), last]}
        drawn["layout"]["xaxis"] |= {"range": [first, last], "rangeslider": slider}
    return drawn


def outlook_figure(
    rows: Columns,
    earlier: Columns,
    history: History,
    options: ForecastOptions,
    quantity: str,
    unit: str | None,
) -> Figure:
    """Draw one forecast after the last days' readings and the forecasts that were made for them.

    `rows` is the forecast's table. `earlier` is a track record, with `issued`, `time` and `band`,
    and may be empty. The readings go back three horizons, but from two days to seven.
    """
    clock, period, issued = history.clock, history.period, int(rows["issued"][0])
    days = min(max(3 * len(rows["time"]) * period // DAY, _FEWEST_DAYS_SHOWN), _MOST_DAYS_SHOWN)
    times = np.arange(int(rows["time"][-1]), issued - days * DAY - 1, -period)[::-1]
    is_read = times + period <= issued
    actual = np.where(is_read, history.periods(times, worst=Flag.CAPPED).mean, np.nan)
    columns: Columns = {"time": times, "actual": actual}
    for name in rows.keys() & {*BAND, "range_lower", "range_upper", "bid"}:
        columns[name] = np.append(np.full(len(times) - len(rows[name]), np.nan), rows[name])

    title, traces = "The forecast, after the last days' readings", []
    if len(chosen := _comparable(earlier, rows, int(times[0]), period)):
        past = {"time": earlier["time"][chosen]}
        for name, values in zip(BAND, earlier["band"][chosen].T, strict=True):
            columns[name][times.searchsorted(past["time"])] = past[name] = values
        own_x, own = _broken_at_gaps(clock, past, _LONGEST_STEP_JOINED)
        traces = _shaded("Earlier forecasts", own_x, own, _EARLIER_FILL)
        look = {"color": GREY, "dash": "4px,2px", "width": 1}
        traces.append(line("Earlier median", own_x, own["median"], line=look, **_SILENT))
        traces[-1] |= {"showlegend": False, "legendgroup": "Earlier forecasts"}
        leads, is_past = past["time"] - earlier["issued"][chosen] + period, past["time"] < issued
        ahead = lead_range(leads[is_past] if is_past.any() else leads)
        title += f" and the forecasts made {ahead} before them"

    x, coming = wall_clock(clock, times), wall_clock(clock, rows["time"])
    traces += _shaded(band_name(options.coverage), coming, rows, _FILL)
    if "range_lower" in rows:
        edge = {"line": {"color": BLUE, "dash": "dot", "width": 1}, "legendgroup": "range"}
        lower = line("Range, lower", coming, rows["range_lower"], showlegend=False)
        upper = line("Readings' range", coming, rows["range_upper"])
        traces += [lower | edge | _SILENT, upper | edge | _SILENT]
    traces.append(line("Forecast", coming, rows["median"], hoverinfo="skip"))
    if "bid" in rows:
        look = {"color": GREEN, "dash": "dot", "width": 2}
        traces.append(line("Bid", coming, rows["bid"], line=look, hoverinfo="skip"))
    for side, threshold in options.thresholds.items():
        name, look = "Threshold", {"color": RED, "dash": "dash", "width": 1}
        name = name if side == "above" else "Low threshold"
        traces.append(line(name, x[[0, -1]], [threshold] * 2, line=look, **_SILENT))
    drawn = _over_outcomes(title, clock, x, columns, traces, options.coverage, quantity, unit, {})

    layout, now = drawn["layout"], str(wall_clock(clock, rows["issued"][:1])[0])
    marker = {"type": "line", "x0": now, "x1": now, "yref": "paper", "y0": 0, "y1": 1}
    marker |= {"line": {"color": GREY, "width": 1}, "name": "Issued", "showlegend": True}
    layout["shapes"].append(marker)
    on_a_phone = x[-len(coming) - max(len(coming) // 3, _FEWEST_PERIODS_BEFORE) :]
    layout["meta"]["narrow"] = [str(on_a_phone[0]), str(x[-1])]
    return drawn


def _comparable(earlier: Columns, rows: Columns, first: int, period: int) -> IntArray:
    """The indices in `earlier` of one forecast for each period from `first` until those in `rows`.

    It is the one that looked most nearly as far ahead as the last of `rows`, or a day if that is
    less. A long horizon is recorded only at some leads, and a mix of far and near ones looks
    ragged. So a period is left out if its lead is further off than the time between two issues.
    """
    if not earlier or not len(times := earlier["time"]):
        return np.zeros(0, np.int64)
    leads, gaps = times - earlier["issued"], np.diff(np.unique(earlier["issued"]))
    apart = np.abs(leads - min(rows["time"][-1] - rows["issued"][0], DAY - period))
    is_shown = (leads < leads.min() + DAY) & (times >= first) & (times < rows["time"][0])
    leeway = np.median(gaps) if len(gaps) else DAY
    kept = np.flatnonzero(is_shown & (apart <= apart.min(initial=DAY, where=is_shown) + leeway))
    kept = kept[np.lexsort((apart[kept], times[kept]))]
    return kept[np.diff(times[kept], prepend=first - 1) > 0]


def _broken_at_gaps(clock: Clock, columns: Columns, step: int) -> tuple[NDArray[Any], Columns]:
    """The chart's times and the columns, with points that break the lines at gaps over `step`.

    Plotly would fill straight across a gap, so the band is pinched shut on both of its sides. The
    added points have no median, and so no hover.
    """
    gaps = np.flatnonzero(np.diff(columns["time"]) > step)
    before, edges = np.repeat(gaps + 1, 2), np.column_stack([gaps, gaps + 1]).ravel()
    added = dict.fromkeys(("lower", "upper"), columns["median"][edges])
    added["time"] = columns["time"][edges]
    broken = {name: np.insert(columns[name], before, added.get(name, np.nan)) for name in columns}
    return wall_clock(clock, broken["time"]), broken


def _shaded(name: str, x: NDArray[Any], columns: Columns, fill: str) -> list[Trace]:
    """The traces that shade a band. A band of one period has no area, and is drawn as a bar."""
    lower, median, upper = (columns[key] for key in BAND)
    if len(x) == 1:
        reach = {"array": upper - median, "arrayminus": median - lower}
        look = {"color": fill, "thickness": 18, "width": 0}
        return [dots(name, x, median, color=fill) | {"error_y": reach | look, "hoverinfo": "skip"}]
    edge = {"line": {"width": 0, "color": BLUE}, "legendgroup": plain(name)} | _SILENT
    return [
        line("Lower", x, lower, showlegend=False) | edge,
        line(name, x, upper, fill="tonexty", fillcolor=fill) | edge,
    ]


def _over_outcomes(
    title: str,
    clock: Clock,
    x: NDArray[Any],
    columns: Columns,
    traces: list[Trace],
    coverage: float | None,
    quantity: str,
    unit: str | None,
    labels: dict[str, str],
) -> Figure:
    """Finish a band chart: add the outcomes, crosses on those that were missed, and the hover.

    The hover is an invisible trace that gives all of a period's values. Plotly's own would fill a
    series' gap with its value from the next period. `labels` names further columns for it.
    """
    actual, median = columns["actual"], columns["median"]
    if not np.isnan(actual).all():
        traces.append(
            line("Actual", x, actual, line={"color": INK, "width": 1.5}, hoverinfo="skip")
        )
    missed = (actual < columns.get("lower", np.nan)) | (actual > columns.get("upper", np.nan))
    if 0 < missed.sum() <= _MOST_MARKS:
        cross = {"symbol": "x-thin", "size": 6, "line": {"color": RED, "width": 1.5}}
        traces.append(dots("Missed", x[missed], actual[missed], **cross) | {"hoverinfo": "skip"})

    labels = {"actual": "Actual", "median": "Forecast"} | labels
    parts = {plain(label): [name] for name, label in labels.items()}
    parts |= {band_name(coverage): ["lower", "upper"]} if coverage else {}
    parts |= {"Range of the readings": ["range_lower", "range_upper"], "Bid": ["bid"]}
    parts = {label: names for label, names in parts.items() if names[0] in columns}
    order = [name for names in parts.values() for name in names]
    # The decimals suit both the outcome and the forecast, even where one dwarfs the other.
    decimals = max(decimals_for(actual), decimals_for(median))
    shown = {name: f"%{{customdata[{at}]:,.{decimals}f}}" for at, name in enumerate(order)}
    suffix = f" {plain(unit)}" if unit else ""
    texts = [
        f"{label}: <b>{' to '.join(shown[name] for name in names)}{suffix}</b>"
        for label, names in parts.items()
    ]
    # Each combination of parts that a period may have gets its own template.
    present = sum(~np.isnan(columns[own[0]]) << at for at, own in enumerate(parts.values()))
    templates = np.empty(len(x), object)
    for bits, places in places_of(np.asarray(present)).items():
        own = (text for at, text in enumerate(texts) if bits >> at & 1)
        templates[places] = "<br>".join(own) + "<extra></extra>"
    hover = line("Values", x, np.where(np.isnan(median), actual, median), mode="lines")
    hover |= {"line": {"width": 0}, "showlegend": False, "hovertemplate": templates}
    hover["customdata"] = np.column_stack([columns[name] for name in order])
    drawn = time_figure(title, [*traces, hover], clock, columns["time"], quantity, unit, decimals)
    drawn["layout"]["xaxis"]["fixedrange"] = False
    return drawn
