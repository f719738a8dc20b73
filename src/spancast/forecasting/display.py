"""How forecasters and forecasts show themselves at a prompt and in a notebook."""

from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd

from spancast.history.history import History
from spancast.options import ForecastOptions, ReadOptions, options_in

_MOST_ROWS = 48
"""A notebook shows this many periods of a forecast."""


def chosen_options(*records: ForecastOptions | ReadOptions) -> dict[str, Any]:
    """The options that differ from their defaults."""
    return {
        name: value
        for one in records
        for name, option in options_in(type(one)).items()
        if (value := getattr(one, name)) != option.default
    }


def fitted_text(column: str, unit: str | None, history: History, read_until: int) -> str:
    """What a fitted forecaster says of its readings."""
    start, end = (history.clock.text(moment) for moment in (history.start, read_until))
    return f'fitted on "{column}"{f" in {unit}" if unit else ""}, from {start} to {end}'


def forecaster_text(name: str, chosen: Mapping[str, Any], state: str) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in chosen.items())}), {state}"


def forecaster_html(name: str, chosen: Mapping[str, Any], state: str) -> str:
    """A forecaster in a notebook: its state, and a table of the options that were chosen."""
    meanings = options_in(ForecastOptions) | options_in(ReadOptions)
    rows = [(key, repr(value), meanings[key].meaning) for key, value in chosen.items()]
    table = pd.DataFrame(rows, columns=["option", "value", "meaning"]).to_html(index=False)
    return f"<p><strong>{escape(name)}</strong>, {escape(state)}</p>{table}"


def forecast_heading(issued: pd.Timestamp, options: ForecastOptions, unit: str | None) -> str:
    """The line above a forecast's table."""
    return (
        f"Forecast of {options.kind} issued {issued:%Y-%m-%d %H:%M %Z}".rstrip()
        + f", with a {options.coverage * 100:g}% band"
        + (f", in {unit}" if unit else "")
    )


def forecast_text(heading: str, frame: pd.DataFrame) -> str:
    return f"{heading}\n{_by_time(frame)!r}"


def forecast_html(heading: str, frame: pd.DataFrame) -> str:
    return f"<p>{escape(heading)}</p>{_by_time(frame).to_html(max_rows=_MOST_ROWS)}"


def _by_time(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop(columns="issued").set_index("time")
