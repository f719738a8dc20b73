"""`predict(weather=...)`: a copy of the history, in which other weather is the newest run."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import MINUTE
from spancast.errors import InputError
from spancast.history.clock import moments_of
from spancast.history.history import History
from spancast.history.vintages import Feed, Vintages
from spancast.intake import feeds
from spancast.intake.intake import Intake
from spancast.readings.cells.names import listed
from spancast.readings.weather import read_weather
from spancast.weather.open_meteo import MODELS


def under_weather(history: History, intake: Intake, source: Any, issued: int) -> History:
    """The history as it would be if this weather had been issued at the moment `issued`.

    Columns and times that the source leaves out keep the weather that the model has.
    """
    frame = _known_at(read_weather(source, history.clock.zone, list(intake.weather_units)), issued)
    columns = {
        Feed.WEATHER: intake.weather_units,
        Feed.COLUMNS: dict.fromkeys(intake.known_ahead, ""),
    }
    used = [name for own in columns.values() for name in own]
    if not used:
        raise InputError("weather: this model was fitted without any. Fit again, with it.")
    given = feeds.weather_names(frame)
    sources = {name: one for name in used if (one := _column_for(name, given))}
    if not sources:
        raise InputError(f"weather: the model uses none of {listed(given)}. Give {listed(used)}.")
    changed = dict(history.feeds)
    for feed, units in columns.items():
        if own := {name: unit for name, unit in units.items() if name in sources}:
            table = frame[["time"]].assign(**{name: frame[sources[name]] for name in own})
            stated = frame.attrs.get("units", {})
            table.attrs = {"units": {name: stated.get(sources[name]) for name in own}}
            if feed == Feed.COLUMNS and len(table) > 1:  # as beside the readings, rows are periods
                table["time"] += table["time"].diff().median() / 2
            changed[feed] = _overlaid(history.feeds[feed], own, table, issued)
    return replace(history, feeds=changed)


def _known_at(frame: pd.DataFrame, issued: int) -> pd.DataFrame:
    """Each time's row from the newest run that existed at `issued`."""
    if "issued" not in frame:
        return frame
    known = frame[moments_of(frame["issued"]) <= issued]
    if known.empty:
        raise InputError("weather: every run is later than the forecast. Drop the column `issued`.")
    return known.drop_duplicates("time", keep="last").sort_values("time").drop(columns="issued")


def _column_for(name: str, given: list[str]) -> str | None:
    """The given column for one of the model's. `temperature_2m` serves every weather model's."""
    plain = {feeds.plain_name(one): one for one in given}
    spellings = (feeds.plain_name(name.removesuffix(end)) for end in ("", *MODELS))
    return next((plain[one] for one in spellings if one in plain), None)


def _overlaid(feed: Vintages, units: dict[str, str], table: pd.DataFrame, issued: int) -> Vintages:
    """A copy of the feed, with the table's values as a run issued at that moment."""
    names = feeds.stored_names(list(units))
    given = feeds.weather_rows(Vintages(names, feed.step, feed.phase), units, table)
    given.undo_accumulation({})
    slots, _, values = given.on_grid()
    rows = feed.at(feed.phase + slots * feed.step, issued)
    places = [feed.names.index(name) for name in names]
    rows[:, places] = np.where(np.isnan(values), rows[:, places], values)
    copy = replace(feed)  # merging makes new arrays
    copy.merge(slots, issued // MINUTE * MINUTE, rows)
    return copy
