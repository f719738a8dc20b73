"""Check weather and the columns beside the readings, and merge them into the history's feeds.

A faulty value is left out, and costs only itself: the sound columns beside it are still used.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, MINUTE, BoolArray, FloatArray, IntArray
from spancast.errors import InputError
from spancast.history.clock import Clock, moments_of
from spancast.history.history import History
from spancast.history.regrid import averaged, interpolated
from spancast.history.vintages import ALWAYS, Feed, Vintages
from spancast.notes import Note, tell
from spancast.quality.codes import is_fill_value
from spancast.quality.thresholds import LONGEST_WEATHER_STEP, TEMPERATURE_JUMP
from spancast.quality.units import Conversion, weather_in_other_units
from spancast.quality.weather import Column, frozen, impossible, is_plainly_sound, looks_measured
from spancast.readings.cells.names import listed
from spancast.weather.accumulated import as_irradiance, find_accumulated
from spancast.weather.ensembles import SPREAD
from spancast.weather.names import COSINE, SINE, WIND_DIRECTION, quantity_of, wind_vectors

MAX_KNOWN_AHEAD = 200
"""Columns of one feed. More would make training slow, and add only noise."""
RECEIVED_MEMORY = 30 * DAY
"""How long values are kept as they were first received, to measure how much they were revised."""
_RECEIVED_REACH = 2 * DAY
"""How far ahead they are kept: as far as a day-ahead forecast looks."""
_LONGEST_HOLE = 3 * HOUR
"""Shorter holes in a column beside the readings are bridged by interpolation."""
_USUAL_ROWS, _FEWEST_ROWS = 2000, 240
"""The most and the fewest earlier rows from which a column's usual behaviour is learned."""
_LEAST_EXPLAINED = 0.8
"""The share of a column's variance that others must explain, to stand in for it."""
_SAYS_MEASURED = re.compile(r"measured|observed|nacelle|(?<![a-z])(obs|actual)(?![a-z])", re.I)


def plain_name(name: str) -> str:
    """A column's name without its case, spaces and signs, by which two files' names are matched."""
    return re.sub(r"[\W_]+", "", name.casefold())


def stored_names(names: Sequence[str]) -> list[str]:
    """The names under which these columns are stored. Too many columns are refused.

    A wind direction becomes a sine and a cosine, since 359 and 1 do not average to 180.
    """
    if len(names) > MAX_KNOWN_AHEAD:
        raise InputError(
            f"There are {len(names)} known-ahead columns; the limit is {MAX_KNOWN_AHEAD}."
        )
    ends = {True: (SINE, COSINE), False: ("",)}
    return [name + end for name in names for end in ends[quantity_of(name) is WIND_DIRECTION]]


def _stored_values(names: Sequence[str], values: FloatArray) -> FloatArray:
    """The columns as stored: fill values are NaN, and a direction is a sine and a cosine."""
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
    """Each row's issue time. Undated rows have ALWAYS, and replace the earlier values."""
    values: FloatArray
    """(rows, names)"""
    longest_hole: int = _LONGEST_HOLE

    @property
    def is_undated(self) -> bool:
        return bool(self.runs[0] == ALWAYS)

    def take(
        self,
        clock: Clock,
        coming_from: int,
        accumulated: dict[str, int],
        other_units: dict[str, Conversion],
        source: str,
    ) -> bool:
        """Check the rows, merge them into their feed, and return whether it changed.

        Faulty values are left out, and holes are estimated from the other columns. Notes say so,
        under the name `source`. `coming_from` is where the readings end. `accumulated` and
        `other_units` are the site's records of columns in J/m² and in a changed unit.
        """
        feed, changed = self.feed, False
        if not (accumulated or other_units) and (slot := self._slot_if_ordinary()) is not None:
            return self.feed.overlay(slot, self.values)
        if np.isnan(self.values).all():
            return False
        feed.unseal((int(self.moments.min()) - DAY - feed.phase) // feed.step)
        self.undo_accumulation(accumulated)
        given = ~np.isnan(self.values)
        for cause, found in self._faults(other_units):
            names = _marked(self.names, found)
            times = self.moments[found.any(axis=1)]
            span = clock.text(times.min()), clock.text(times.max())
            sentence = (
                f"{source}: {names} {cause} in {len(times):,} of the rows, the first at "
                f"{span[0]}, and was not used there."
            )
            tell(Note("weather-faulty", sentence, "Check its source.", span=span))
        # An undated value would have replaced the older one, so that is as doubtful.
        for name, rejected in zip(self.names, (given & np.isnan(self.values)).T, strict=True):
            moments = self.moments[rejected & (self.moments >= coming_from)]
            for stored in stored_names([name]) if self.is_undated and len(moments) else ():
                first, last = (moments[[0, -1]] - feed.phase) // feed.step
                changed |= feed.erase(np.arange(first, last + 1), feed.names.index(stored))
        slots, runs, values = self.on_grid()
        values, estimated = _with_stand_ins(feed, slots, runs, values)
        coming = feed.phase + slots * feed.step >= coming_from
        if names := _marked(feed.names, estimated[coming]):
            sentence = f"where {names} is lacking, it was estimated from the other columns."
            tell(Note("weather-estimated", f"{source}: {sentence}"))
        return feed.merge(slots, runs, values) | changed

    def _slot_if_ordinary(self) -> int | None:
        """The feed's grid index for the first row, if the rows can skip the full checks; else None.

        They can if they continue or overlap a feed without issue times, at its own step, and are
        plainly sound.
        """
        feed, count = self.feed, len(self.moments)
        last = feed.undated_until(_FEWEST_ROWS)
        if last is None or not self.is_undated or feed.names != self.names:
            return None
        slot, rest = divmod(int(self.moments[0]) - feed.phase, feed.step)
        is_regular = int(self.moments[-1]) - int(self.moments[0]) == (count - 1) * feed.step
        held, context = last + 1 - slot, DAY // feed.step
        if rest or not is_regular or not 0 <= held <= _FEWEST_ROWS - context:
            return None
        first = len(feed.keys) - held
        old = feed.values[first : first + count]
        if held and not np.abs(self.values[: len(old)] - old).max() <= TEMPERATURE_JUMP:
            return None
        if len(old) == count and (self.values == old).all():
            return slot
        for name, stored, new in zip(self.names, feed.values.T, self.values.T, strict=True):
            before = stored[first - context : first]
            if not is_plainly_sound(
                quantity_of(name), stored[-_USUAL_ROWS:], before, new, feed.step
            ):
                return None
        return slot

    def undo_accumulation(self, accumulated: dict[str, int]) -> None:
        """Turn radiation in J/m² into W/m².

        `accumulated` has such columns, with the seconds that each value covers. A feed's first rows
        fill it.
        """
        if len(self.feed.keys) and not accumulated:
            return
        fill = is_fill_value(self.values)
        rows = self.names, self.moments, self.runs, np.where(fill, np.nan, self.values)
        if not len(self.feed.keys):
            accumulated |= find_accumulated(*rows)
        self.values = np.where(fill, self.values, as_irradiance(accumulated, *rows))

    def _faults(self, other_units: dict[str, Conversion]) -> Iterator[tuple[str, BoolArray]]:
        """Blank what cannot be true. Yields each cause in words, with its cells (rows, names).

        Each detector sees the columns without what the earlier ones found.
        """
        if (found := is_fill_value(self.values)).any():
            self.values = np.where(found, np.nan, self.values)
            yield "holds a fill value", found
        columns = self._columns()
        detectors: dict[str, Callable[[], list[BoolArray]]] = {
            "is impossible, or in another unit": lambda: [
                impossible(one.quantity, one.values, one.usual) for one in columns.values()
            ],
            "is frozen": lambda: frozen(list(columns.values())),
            "seems to be in another unit": lambda: weather_in_other_units(columns, other_units),
        }
        for cause, detect in detectors.items():
            for column, rows in zip(columns.values(), detect(), strict=True):
                column.values[rows] = np.nan
            left = np.column_stack([one.values[one.fresh :] for one in columns.values()])
            if (found := np.isnan(left) & ~np.isnan(self.values)).any():
                self.values = left
                yield cause, found

    def _columns(self) -> dict[str, Column]:
        """Each column as the quality checks take it, with the feed's earlier values.

        Rows without issue times are led by the stored day before them, so that a jump or a frozen
        run shows across deliveries.
        """
        feed = self.feed
        stored = feed.values.reshape(-1, len(feed.names))
        stop = int(feed.rows_before(self.moments[0]))
        before = slice(max(stop - DAY // feed.step, 0), stop) if self.is_undated else slice(0)
        moments = np.concatenate([feed.instants(before), self.moments])
        fresh = len(moments) - len(self.moments)
        runs = np.concatenate([np.full(fresh, ALWAYS), self.runs])
        replaced = feed.at(moments, np.maximum(runs, 0))
        columns = {}
        for name, new in zip(self.names, self.values.T, strict=True):
            whole = np.concatenate([np.full(fresh, np.nan), new])
            column = Column(quantity_of(name), moments, runs, whole, new[:0], whole * np.nan, fresh)
            if name in feed.names:  # a direction is not stored as given
                at = feed.names.index(name)
                earlier = stored[-_USUAL_ROWS:, at]
                column.earlier, column.replaced = earlier[~np.isnan(earlier)], replaced[:, at]
                whole[:fresh] = stored[before, at]
            columns[name] = column
        return columns

    def on_grid(self) -> tuple[IntArray, IntArray, FloatArray]:
        """The rows interpolated to the feed's grid: their indices there, issue times and values."""
        grid = self.feed.phase, self.feed.step, self.longest_hole
        return interpolated(self.moments, self.runs, _stored_values(self.names, self.values), *grid)


def _marked(names: list[str], cells: BoolArray) -> str:
    """The names, for a message, of the columns in which any of these cells (rows, names) is set."""
    return listed([names[at] for at in np.flatnonzero(cells.any(axis=0))])


def _with_stand_ins(
    feed: Vintages, slots: IntArray, runs: IntArray, values: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """New rows whose holes are estimated from their other columns, and which cells those are.

    `slots` are the rows' indices on the feed's grid, and `runs` their issue times. Each estimate is
    a linear regression on the whole rows that came before. A column that the others explain poorly
    keeps its hole. In rows without issue times, a value that the feed already has fills it first.
    """
    holes = np.isnan(values)
    rows = np.flatnonzero(holes.any(axis=1) & ~holes.all(axis=1))
    estimated = np.zeros_like(holes)
    if not len(rows):
        return values, estimated
    stored = feed.values.reshape(-1, len(feed.names))[-_USUAL_ROWS:]
    both, values = np.concatenate([stored, values]), values.copy()
    whole = np.flatnonzero(~np.isnan(both).any(axis=1))
    if runs[0] == ALWAYS:
        standing = feed.at(feed.phase + slots[rows] * feed.step, 0)
        values[rows] = np.where(holes[rows], standing, values[rows])
    # Rows that lack the same columns share a regression, which is renewed now and then.
    groups = np.column_stack([rows // _USUAL_ROWS, np.isnan(values[rows])])
    patterns, labels = np.unique(groups, axis=0, return_inverse=True)
    for label, lacking in enumerate(patterns[:, 1:].astype(bool)):
        own = rows[labels.ravel() == label]
        past = both[whole[whole < len(stored) + own[0]][-_USUAL_ROWS:]]
        if len(past) < _FEWEST_ROWS or not lacking.any():
            continue
        mean = past.mean(axis=0)
        inputs, targets = (past - mean)[:, ~lacking], (past - mean)[:, lacking]
        slopes = np.linalg.lstsq(inputs, targets, rcond=1e-6)[0]
        unexplained = (targets - inputs @ slopes).var(axis=0)
        is_good = unexplained < (1 - _LEAST_EXPLAINED) * targets.var(axis=0)
        guesses = (values[own] - mean)[:, ~lacking] @ slopes + mean[lacking]
        guesses = np.maximum(guesses, np.where(past[:, lacking].min(axis=0) < 0, -np.inf, 0))
        cells = np.ix_(own, np.flatnonzero(lacking)[is_good])
        values[cells], estimated[cells] = guesses[:, is_good], True
    return values, estimated


def take_observed(
    feed: Vintages, names: Sequence[str], starts: IntArray, durations: IntArray, values: FloatArray
) -> bool:
    """Average measured columns onto their feed's grid, and return whether the feed changed.

    Each value counts as known from the end of its step. Holes stay, since bridging one would use a
    later value.
    """
    origin = feed.phase - feed.step // 2
    slots, means = averaged(starts, durations, _stored_values(names, values), origin, feed.step)
    return feed.merge(slots, origin + (slots + 1) * feed.step, means)


def take_spread(history: History, weather: pd.DataFrame, usual: dict[str, float]) -> None:
    """Take an ensemble's spread: the mean over its columns, each as a share of its `usual` one.

    A site's first rows of an ensemble set `usual`, which then never changes.
    """
    titles = [str(name) for name in weather if str(name).endswith(SPREAD)]
    if not titles:
        return
    means = weather[titles][:_FEWEST_ROWS].mean()
    usual |= {} if usual else {name: float(means[name]) for name in titles if means[name] > 0}
    if not (titles := [name for name in titles if name in usual]):
        return
    shares = (weather[titles] / [usual[name] for name in titles]).mean(axis=1)
    own = history.feeds[Feed.WEATHER]
    feed = history.feeds.setdefault(Feed.SPREAD, Vintages([Feed.SPREAD], own.step, own.phase))
    table = weather[[key for key in ("issued", "time") if key in weather]].assign(spread=shares)
    feed.merge(*weather_rows(feed, {Feed.SPREAD: ""}, table, history.present_run(feed)).on_grid())


def remember_as_received(history: History) -> None:
    """Keep the first value that an undated feed gave for each coming hour.

    Later values replace it in the feed itself, and the difference shows the forecast's error.
    """
    for name in Feed.AHEAD:
        if (feed := history.feeds.get(name)) is None or feed.has_runs or not len(history.values):
            continue
        first = history.feeds.get(Feed.RECEIVED + name) or Vintages(feed.names, HOUR, feed.phase)
        after = max(history.end, first.last_instant)
        until = min(history.end + _RECEIVED_REACH, feed.last_instant + feed.step // 2)
        slots = np.arange((after - first.phase) // HOUR, (until - first.phase) // HOUR) + 1
        if not len(slots):
            continue
        if first.merge(slots, history.end, feed.at(first.phase + slots * HOUR, history.end)):
            history.feeds[Feed.RECEIVED + name] = first
            if first.instants(slice(1))[0] < history.end - 2 * RECEIVED_MEMORY:
                first.forget(history.end - RECEIVED_MEMORY, history.end)


def weather_names(weather: pd.DataFrame) -> list[str]:
    """The columns of a table of weather that hold weather."""
    names = map(str, weather.columns)
    return [name for name in names if name not in ("time", "issued") and not name.endswith(SPREAD)]


def empty_weather(weather: pd.DataFrame) -> Vintages:
    """A feed for this table's columns, at its step if that is 15 or 30 minutes, else hourly."""
    moments = np.unique(moments_of(weather["time"]))
    usual = int(np.median(np.diff(moments))) if len(moments) > 1 else HOUR
    step = next((step for step in (15 * MINUTE, 30 * MINUTE) if usual <= step), HOUR)
    return Vintages(stored_names(weather_names(weather)), step, int(moments[0]) % step)


def weather_rows(
    feed: Vintages, units: dict[str, str], weather: pd.DataFrame, present: int = ALWAYS
) -> AheadRows:
    """A table of weather as rows for a feed. `units` has the columns that the model was fitted on.

    A column that the table lacks is blank. A table with none of them, or in other units, is
    refused. Rows that have no issue time get `present`.
    """
    given = {plain_name(name): name for name in weather_names(weather)}
    titles = [given.get(plain_name(name)) for name in units]
    if not any(titles):
        raise InputError(f"--weather has none of the model's columns: {listed(list(units))}.")
    stated: dict[Any, Any] = weather.attrs.get("units", {})
    for (name, unit), title in zip(units.items(), titles, strict=True):
        if unit and (now := stated.get(title) or unit) != unit:
            raise InputError(
                f'--weather: "{name}" was in {unit} and is now in {now}. Convert it, or fit again.'
            )
    moments = moments_of(weather["time"])
    runs = moments_of(weather["issued"]) if "issued" in weather else np.full(len(weather), present)
    order = np.lexsort((moments, runs))
    columns = [weather[one].to_numpy(float) if one else moments * np.nan for one in titles]
    rows = moments[order], runs[order], np.column_stack(columns)[order]
    return AheadRows(feed, list(units), *rows, LONGEST_WEATHER_STEP)


def measured_columns(history: History, until: int) -> list[str]:
    """The known-ahead and weather columns that look measured, in the 120 days up to `until`.

    Load answers too slowly to temperature for that to show, so there only a column's name can tell.
    """
    if not (names := history.ahead_names):
        return []
    stop = int(history.floor(min(until, history.end)))
    hours = np.arange(stop - 120 * DAY, stop, HOUR)
    periods = history.periods(hours[:, None] + np.arange(0, HOUR, history.period))
    steps = hours[:, None] + np.arange(history.step // 2, HOUR, history.step)
    columns = history.ahead(steps, hours[:, None] - HOUR)
    found = {name for name in names if _SAYS_MEASURED.search(name)}
    for group in [[at] for at in range(len(names))] + wind_vectors(names):
        values = np.hypot(*columns[..., group].T).T if group[1:] else columns[..., group[0]]
        if looks_measured(values.mean(axis=1), periods.mean.mean(axis=1)):
            found |= {names[at] for at in group}
    return [name for name in names if name in found and "forecast" not in name.lower()]
