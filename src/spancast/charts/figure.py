"""Figures as plain dicts in plotly's schema, which cost nothing to build and need no plotly.

Coordinates are NumPy arrays, lists, or stamps from `wall_clock`. Every name and title is escaped.
"""

import html
import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Figure = dict[str, Any]
Trace = dict[str, Any]

# The palette of Okabe and Ito. Lines differ in their dashes too, for print in grey.
BLUE, ORANGE, GREEN, PURPLE, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"
INK, GREY, BAND = "#1c2530", "#6b7683", "rgba(86,180,233,0.38)"
_STYLES = [
    (BLUE, "solid"),
    (ORANGE, "dash"),
    (GREEN, "dot"),
    (PURPLE, "dashdot"),
    (RED, "longdash"),
]
_FONT = "system-ui, -apple-system, 'Segoe UI', 'Liberation Sans', Arial, sans-serif"
_FEW_POINTS = 30
_HOVER_DIGITS = 4
PERCENT = {"tickformat": ".0%", "hoverformat": ".1%"}


def plain(text: object) -> str:
    """Escape a user's text, since plotly reads tags, links and templates in its labels."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def with_unit(label: str, unit: str | None) -> str:
    return f"{label} ({unit})" if unit else label


def wall_clock(stamps: "pd.DatetimeIndex | pd.Series") -> NDArray[Any]:
    """Stamps as the site's clock showed them, since plotly knows no zones."""
    return pd.DatetimeIndex(stamps).tz_localize(None).to_numpy("datetime64[s]")


def time_title(zone: object) -> str:
    return f"Time ({zone or 'the clock of the file'})"


def line(name: str, x: Any, y: Any, style: int = 0, **more: Any) -> Trace:
    """A line trace. `style` picks its colour and dashes, and `more` overrides its settings."""
    colour, dash = _STYLES[style % len(_STYLES)]
    mode = "lines+markers" if len(x) <= _FEW_POINTS else "lines"
    look = {"mode": mode, "line": {"color": colour, "dash": dash, "width": 2}}
    return {"type": "scatter", "name": plain(name), "x": x, "y": y} | look | more


def guide(name: str, x: Any, y: Any) -> Trace:
    """A thin grey line to compare with, such as the coverage that was promised."""
    look = {"color": GREY, "dash": "dash", "width": 1}
    return line(name, x, y, mode="lines", line=look, hoverinfo="skip")


def dots(name: str, x: Any, y: Any, **marker: Any) -> Trace:
    return line(name, x, y, mode="markers", marker={"color": BLUE} | marker)


def bars(name: str, x: Any, y: Any, style: int = 0) -> Trace:
    colour = _STYLES[style][0] if style < len(_STYLES) else GREY
    return {"type": "bar", "name": plain(name), "x": x, "y": y, "marker": {"color": colour}}


def decimals_for(largest: float) -> int:
    """The decimals that give a value of this size four significant digits."""
    digits = math.floor(math.log10(largest)) + 1 if 0 < largest < math.inf else 1
    return min(max(_HOVER_DIGITS - digits, 0), 12)


def largest_of(columns: Any) -> float:
    """The largest absolute value in some arrays, ignoring NaN."""
    sizes = (np.fmax.reduce(np.abs(np.asarray(one, float)), initial=0) for one in columns)
    return float(max(sizes, default=0))


def figure(
    title: str,
    traces: list[Trace],
    x_title: str,
    y_title: str,
    x_axis: dict[str, Any] | None = None,
    y_axis: dict[str, Any] | None = None,
    unit: str | None = None,
    decimals: int | None = None,
) -> Figure:
    """Put traces into a figure with the report's common look.

    `x_axis` and `y_axis` add to plotly's settings of the axes, and `unit` is that of y. `decimals`
    are those that a hover shows, and all that a page then keeps of the values.
    """
    if unit:
        traces = [{"hovertemplate": f"%{{y}} {plain(unit)}"} | trace for trace in traces]
        for trace in traces:
            if trace.get("hoverinfo") == "skip":
                del trace["hovertemplate"]
    shown = decimals_for(largest_of(one["y"] for one in traces)) if decimals is None else decimals

    def axis(text: str) -> dict[str, Any]:
        return {
            "title": {"text": plain(text), "standoff": 8, "font": {"size": 13}},
            "automargin": True,
            "fixedrange": True,  # so that a finger on a chart scrolls the page
            "gridcolor": "#e7eaee",
            "zerolinecolor": "#c3c9d0",
        }

    layout = {
        "title": {"text": plain(title)},
        "xaxis": axis(x_title) | (x_axis or {}),
        "yaxis": axis(with_unit(y_title, unit))
        | {"hoverformat": f",.{shown}f", "separatethousands": True, "exponentformat": "none"}
        | (y_axis or {}),
        "font": {"family": _FONT, "size": 12, "color": INK},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.01,
            "yanchor": "bottom",
            "traceorder": "normal",
        },
        "showlegend": len(traces) > 1,
        "hovermode": "x unified",
        "hoverlabel": {"namelength": -1},
        "barmode": "relative",
        "plot_bgcolor": "white",
        "meta": {"decimals": decimals},
    }
    return {"data": traces, "layout": layout}


def to_plotly(drawn: Figure) -> Any:
    """The figure as plotly's own object, for a notebook."""
    from plotly import graph_objects

    return graph_objects.Figure(drawn)
