"""Figures as plain dicts in plotly's schema, which cost nothing to build and need no plotly.

Coordinates are NumPy arrays, lists, or stamps from `wall_clock`. Every name and title is escaped.
"""

import html
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spancast.arrays import HOUR, MINUTE, IntArray
from spancast.history.clock import Clock
from spancast.wording import with_unit

Figure = dict[str, Any]
Trace = dict[str, Any]
Axis = dict[str, Any]
"""Plotly's settings of an axis, in which `title` is plain text."""

# The palette of Okabe and Ito. Lines differ in their dashes too, for print in grey.
BLUE, ORANGE, GREEN, PURPLE, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"
INK, GREY = "#1c2530", "#6b7683"
_COLOURS = BLUE, ORANGE, GREEN, PURPLE, RED
_DASHES = "solid", "dash", "dot", "dashdot", "longdash"
_FONT = "system-ui, -apple-system, 'Segoe UI', 'Liberation Sans', Arial, sans-serif"
_LEGEND = {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"}
_FEW_POINTS = 30
_HOVER_DIGITS = 4
PERCENT: Axis = {"tickformat": ".0%", "hoverformat": ".1%"}
FROM_ZERO: Axis = {"rangemode": "tozero"}
DATES: Axis = {
    "type": "date",
    "hoverformat": "%a %-d %b %Y, %H:%M",
    # By the milliseconds between ticks. Plotly shows the second line only where it changes.
    "tickformatstops": [
        {"dtickrange": [None, 86_399_999], "value": "%H:%M\n%a %-d %b"},
        {"dtickrange": [86_400_000, "M1"], "value": "%-d %b\n%Y"},
    ],
}


def plain(text: object) -> str:
    """Escape a user's text, since plotly reads tags, links and templates in its labels."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def _repeats(clock: Clock, moments: IntArray) -> NDArray[np.bool_]:
    """Which moments lie within an hour of a change that puts the clocks back."""
    return np.asarray(clock.offset(moments - HOUR) > clock.offset(moments + HOUR))


def wall_clock(clock: Clock, moments: IntArray) -> NDArray[Any]:
    """Where moments stand on a time axis: at the local time, since plotly knows no zones.

    When the clocks go back, an hour comes twice. The first then takes the first half of that hour
    on the axis and the second takes the rest, so that no line doubles back over itself.
    """
    local, repeats = clock.local(moments), _repeats(clock, moments)
    around = moments[repeats, None] + np.arange(-HOUR, HOUR, MINUTE)
    local[repeats] = moments[repeats] + clock.offset(around).mean(axis=1)
    return local.astype("datetime64[s]")


def clock_title(title: str, zone: str | None) -> str:
    """The title of an axis of local times, such as "Day (Europe/Madrid)"."""
    return f"{title} ({zone or 'the clock of the file'})"


def line(name: str, x: Any, y: Any, style: int = 0, **more: Any) -> Trace:
    """A line trace. `style` picks its colour and dashes, and `more` overrides its settings."""
    mode, style = "lines+markers" if len(x) <= _FEW_POINTS else "lines", style % len(_COLOURS)
    look = {"mode": mode, "line": {"color": _COLOURS[style], "dash": _DASHES[style], "width": 2}}
    return {"type": "scatter", "name": plain(name), "x": x, "y": y} | look | more


def lines(x: Any, series: dict[str, Any]) -> list[Trace]:
    """A line for each named series, each in a style of its own."""
    return [line(name, x, y, style) for style, (name, y) in enumerate(series.items())]


def guide(name: str, x: Any, y: Any) -> Trace:
    """A thin grey line to compare with, such as the coverage that was promised."""
    look = {"color": GREY, "dash": "dash", "width": 1}
    return line(name, x, y, mode="lines", line=look, hoverinfo="skip")


def dots(name: str, x: Any, y: Any, **marker: Any) -> Trace:
    return line(name, x, y, mode="markers", marker={"color": BLUE} | marker)


def bars(name: str, x: Any, y: Any, style: int = 0) -> Trace:
    colour = _COLOURS[style] if style < len(_COLOURS) else GREY
    return {"type": "bar", "name": plain(name), "x": x, "y": y, "marker": {"color": colour}}


def decimals_for(*columns: Any) -> int:
    """The decimals that give the largest value in some arrays four significant digits."""
    largest = max(np.fmax.reduce(np.abs(np.asarray(one, float)), initial=0) for one in columns)
    digits = math.floor(math.log10(largest)) + 1 if 0 < largest < math.inf else _HOVER_DIGITS
    return min(max(_HOVER_DIGITS - digits, 0), 12)


def figure(
    title: str,
    traces: list[Trace],
    x_axis: Axis,
    y_axis: Axis,
    unit: str | None = None,
    decimals: int | None = None,
) -> Figure:
    """Put traces into a figure with the report's common look.

    `unit` is that of y. `decimals` are those that a hover shows, and all that a page then keeps of
    the values.
    """
    for trace in traces:
        if unit and "hoverinfo" not in trace:
            trace.setdefault("hovertemplate", f"%{{y}} {plain(unit)}")
    shown = decimals_for(*(one["y"] for one in traces)) if decimals is None else decimals
    numbers = {"hoverformat": f",.{shown}f", "separatethousands": True, "exponentformat": "none"}

    def styled(axis: Axis, unit: str | None = None) -> Axis:
        name = {"text": plain(with_unit(axis["title"], unit)), "standoff": 8, "font": {"size": 13}}
        look = {"automargin": True, "gridcolor": "#e7eaee", "zerolinecolor": "#c3c9d0"}
        # A fixed range lets a finger on a chart scroll the page.
        return look | axis | {"title": name, "fixedrange": True}

    is_scatter = traces[0].get("mode") == "markers" and x_axis.get("type") != "date"
    layout = {
        "title": {"text": plain(title)},
        "xaxis": styled(x_axis),
        "yaxis": styled(numbers | y_axis, unit),
        "font": {"family": _FONT, "size": 12, "color": INK},
        "legend": _LEGEND,
        "showlegend": [trace["name"] for trace in traces] != [plain(y_axis["title"])],
        "hovermode": "closest" if is_scatter else "x unified",
        "hoverlabel": {"namelength": -1},
        "barmode": "relative",
        "plot_bgcolor": "white",
        "meta": {"decimals": decimals},
    }
    return {"data": traces, "layout": layout}


def time_figure(
    title: str,
    traces: list[Trace],
    clock: Clock,
    moments: IntArray,
    y_axis: Axis | str,
    unit: str | None = None,
    decimals: int | None = None,
) -> Figure:
    """A figure over these moments, in which an hour that the clocks repeat is shaded and named.

    The traces' x comes from `wall_clock`. `y_axis` may be only a title.
    """
    x_axis = DATES | {"title": clock_title("Time", clock.zone)}
    y_axis = {"title": y_axis} if isinstance(y_axis, str) else y_axis
    drawn = figure(title, traces, x_axis, y_axis, unit, decimals)
    hours = np.unique(clock.local(moments[_repeats(clock, moments)]) // HOUR * HOUR)
    look = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    look |= {"fillcolor": "#f7e8c8", "line": {"width": 0}, "name": "Repeated hour"}
    drawn["layout"]["shapes"] = [
        look | {"x0": str(hour), "x1": str(hour + np.timedelta64(1, "h")), "showlegend": not at}
        for at, hour in enumerate(hours.astype("datetime64[s]"))
    ]
    drawn["layout"]["showlegend"] |= len(hours) > 0
    return drawn


def time_lines(
    title: str,
    series: dict[str, Any],
    clock: Clock,
    moments: IntArray,
    y_axis: Axis | str,
    unit: str | None = None,
) -> Figure:
    """A `time_figure` with a line for each named series."""
    traces = lines(wall_clock(clock, moments), series)
    return time_figure(title, traces, clock, moments, y_axis, unit)


def to_plotly(drawn: Figure) -> Any:
    """The figure as plotly's own object, for a notebook."""
    from plotly import graph_objects

    return graph_objects.Figure(drawn)
