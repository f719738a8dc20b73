"""Turn the columns beside the readings, and weather files, into rows of the history's feeds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, MINUTE, BoolArray, FloatArray, IntArray
from spancast.errors import InputError
from spancast.history.clock import moments_of
from spancast.history.history import History
from spancast.history.regrid import averaged, interpolated
from spancast.history.vintages import ALWAYS, Feed, Vintages
from spancast.quality.units import Conversion, other_units
from spancast.quality.weather import Column, frozen, impossible, is_fill_value
from spancast.readings.cells.names import listed
from spancast.weather.accumulated import as_irradiance, find_accumulated
from spancast.weather.names import COSINE, SINE, WIND_DIRECTION, quantity_of

_LONGEST_HOLE, _LONGEST_WEATHER_STEP = 3 * HOUR, 12 * HOUR
_CONTEXT, _USUAL_ROWS = 24 * HOUR, 2000
MAX_KNOWN_AHEAD = 200
_REACH, RECEIVED_MEMORY = 2 * DAY, 30 * DAY


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def stored_names(names: Sequence[str]) -> list[str]:
    """A direction is stored as its sine and cosine, since 359 and 1 do not average to 180."""
    if len(names) > MAX_KNOWN_AHEAD:
        raise InputError(
            f"There are {len(names)} known-ahead columns; the limit is {MAX_KNOWN_AHEAD}."
        )
    ends = {True: (SINE, COSINE), False: ("",)}
    return [name + end for name in names for end in ends[quantity_of(name) is WIND_DIRECTION]]


def _stored_values(names: Sequence[str], values: FloatArray) -> FloatArray:
    columns, values = [], np.where(is_fill_value(values), np.nan, values)
    for name, column in zip(names, values.T, strict=True):
        turns = quantity_of(name) is WIND_DIRECTION
        columns += [np.sin(np.radians(column)), np.cos(np.radians(column))] if turns else [column]
    return np.column_stack(columns)


@dataclass
class AheadRows:
    """New rows for a feed of known-ahead values, in order of run and then of time."""

    feed: Vintages
    names: list[str]
    moments: IntArray
    runs: IntArray
    values: FloatArray
    longest_hole: int = _LONGEST_HOLE
    """Shorter holes are bridged."""
    rejected: dict[str, BoolArray] = field(default_factory=dict)

    def undo_accumulation(self, accumulated: dict[str, int]) -> None:
        """Turn radiation in J/m² into W/m². A feed's first rows add such columns to the dict."""
        if len(self.feed.keys) and not accumulated:
            return
        fill = is_fill_value(self.values)
        rows = self.names, self.moments, self.runs, np.where(fill, np.nan, self.values)
        if not len(self.feed.keys):
            accumulated |= find_accumulated(*rows)
        self.values = np.where(fill, self.values, as_irradiance(accumulated, *rows))

    def check(self, history: History, units: dict[str, Conversion]) -> list[str]:
        """Blank what cannot be true, and say what. `units` has the columns now in another unit."""
        given = ~np.isnan(self.values)
        if not given.any():
            return []
        fill = is_fill_value(self.values)
        columns = self._columns(np.where(fill, np.nan, self.values))
        fresh = slice(columns[0].fresh, None)
        beyond = [impossible(column) for column in columns]
        for column, found in zip(columns, beyond, strict=True):
            column.values[found] = np.nan
        still = frozen(columns)
        for column, found in zip(columns, still, strict=True):
            column.values[found] = np.nan
        converted = other_units(dict(zip(self.names, columns, strict=True)), units)
        causes = {
            "holds a fill value": fill,
            "is impossible, or in another unit": np.column_stack(beyond)[fresh],
            "is frozen": np.column_stack(still)[fresh],
            "seems to be in another unit": np.column_stack(converted)[fresh],
        }
        notes, rejected = [], np.zeros_like(given)
        for cause, found in causes.items():
            if (found := found & given & ~rejected).any():
                rejected |= found
                names = listed([self.names[at] for at in np.flatnonzero(found.any(axis=0))])
                times = self.moments[found.any(axis=1)]
                notes.append(
                    f"{names} {cause} in {len(times):,} of the rows, the first at "
                    f"{history.clock.text(times.min())}, and was not used there. Check its source"
                )
        self.values = np.where(rejected, np.nan, self.values)
        self.rejected = dict(zip(self.names, rejected.T, strict=True))
        return notes

    def _columns(self, values: FloatArray) -> list[Column]:
        """Without runs, each column starts with the stored day that the new rows continue."""
        feed, moments, runs = self.feed, self.moments, self.runs
        stored = feed.values.reshape(-1, len(feed.names))
        before = slice(0)
        if runs[0] == ALWAYS:
            stop = int(feed.rows_before(moments[0]))
            before = slice(max(stop - _CONTEXT // feed.step, 0), stop)
        moments = np.concatenate([feed.instants(before), moments])
        fresh = len(moments) - len(runs)
        runs = np.concatenate([np.full(fresh, ALWAYS), runs])
        replaced = feed.at(moments, np.maximum(runs, 0))
        columns = []
        earlier: FloatArray
        for name, new in zip(self.names, values.T, strict=True):
            earlier, old, context = np.zeros(0), np.full(len(runs), np.nan), np.full(fresh, np.nan)
            if name in feed.names:  # a direction is not stored as given
                at = feed.names.index(name)
                earlier, old, context = (
                    stored[-_USUAL_ROWS:, at],
                    replaced[:, at],
                    stored[before, at],
                )
            known = earlier[~np.isnan(earlier)], old, fresh
            whole = np.concatenate([context, new])
            columns.append(Column(quantity_of(name), moments, runs, whole, *known))
        return columns

    def merge(self, coming_from: int) -> bool:
        """Returns whether anything changed.

        Without runs, newer values replace older ones, so a rejected one leaves a coming hole.
        """
        feed, changed = self.feed, False
        if not len(self.runs):
            return False
        for name, rejected in self.rejected.items() if self.runs[0] == ALWAYS else ():
            if len(moments := self.moments[rejected & (self.moments >= coming_from)]):
                first, last = (moments[[0, -1]] - feed.phase) // feed.step
                for stored in stored_names([name]):
                    changed |= feed.erase(np.arange(first, last + 1), feed.names.index(stored))
        return feed.merge(*self.on_grid()) | changed

    def on_grid(self) -> tuple[IntArray, IntArray, FloatArray]:
        """The slots, runs and values, as the feed stores them."""
        grid = self.feed.phase, self.feed.step, self.longest_hole
        return interpolated(self.moments, self.runs, _stored_values(self.names, self.values), *grid)


def take_observed(
    feed: Vintages, names: Sequence[str], starts: IntArray, durations: IntArray, values: FloatArray
) -> bool:
    """Measurements beside the readings. Holes stay, since bridging one would use a later value."""
    origin = feed.phase - feed.step // 2
    slots, means = averaged(starts, durations, _stored_values(names, values), origin, feed.step)
    return feed.merge(slots, origin + (slots + 1) * feed.step, means)


def remember_as_received(history: History) -> None:
    """Keep, for each coming hour, the first value that was given for it."""
    for name in Feed.AHEAD:
        if (feed := history.feeds.get(name)) is None or feed.has_runs or not len(history.values):
            continue
        first = history.feeds.get(Feed.RECEIVED + name) or Vintages(feed.names, HOUR, feed.phase)
        after = max([history.end, *first.instants(slice(-1, None))])
        slots = np.arange((after - first.phase) // HOUR, (history.end + _REACH) // HOUR) + 1
        if first.merge(slots, history.end, feed.at(first.phase + slots * HOUR, history.end)):
            history.feeds[Feed.RECEIVED + name] = first
            if first.instants(slice(1))[0] < history.end - 2 * RECEIVED_MEMORY:
                first.forget(history.end - RECEIVED_MEMORY, history.end)


def weather_names(weather: pd.DataFrame) -> list[str]:
    return [str(name) for name in weather.columns if name not in ("time", "issued")]


def empty_weather(weather: pd.DataFrame) -> Vintages:
    moments = np.unique(moments_of(weather["time"]))
    usual = int(np.median(np.diff(moments))) if len(moments) > 1 else HOUR
    step = next((step for step in (15 * MINUTE, 30 * MINUTE) if usual <= step), HOUR)
    return Vintages(stored_names(weather_names(weather)), step, int(moments[0]) % step)


def weather_rows(feed: Vintages, units: dict[str, str], weather: pd.DataFrame) -> AheadRows:
    """`units` has the columns that the model was fitted on."""
    given = {plain_name(name): name for name in weather_names(weather)}
    stated: dict[str, Any] = weather.attrs.get("units", {})
    for name, unit in units.items():
        if plain_name(name) not in given:
            raise InputError(f'--weather: the column "{name}", which the model uses, is missing.')
        if unit and (now := stated.get(given[plain_name(name)]) or unit) != unit:
            raise InputError(
                f'--weather: "{name}" was in {unit} and is now in {now}. Convert it, or fit again.'
            )
    moments = moments_of(weather["time"])
    runs = moments_of(weather["issued"]) if "issued" in weather else np.full(len(moments), ALWAYS)
    order = np.lexsort((moments, runs))
    values = weather[[given[plain_name(name)] for name in units]].to_numpy(np.float64)[order]
    return AheadRows(feed, list(units), moments[order], runs[order], values, _LONGEST_WEATHER_STEP)
