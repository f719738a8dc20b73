"""The reader of weather forecasts, for one place or several, and for one run or many."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from spancast.arrays import MINUTE
from spancast.errors import InputError
from spancast.notes import Note, tell
from spancast.options import ReadOptions
from spancast.readings.cells import names, units
from spancast.readings.forecast_tables import forecasts_in, with_stamps
from spancast.readings.table import statements
from spancast.readings.table.opening import tables_of
from spancast.readings.table.raw import Table
from spancast.readings.timed import with_times
from spancast.weather import accumulated, ensembles, previous_runs
from spancast.weather.open_meteo import FROM_OPEN_METEO, NAME, is_named

_COARSEST_CELL = 0.5
"""In degrees: how far apart two weather models may put the cell of one place."""


@dataclass(frozen=True)
class Download:
    """One place's rows in one file."""

    file: int
    label: str | None
    position: tuple[float, float] | None
    """Of the weather model's cell."""
    elevation: str | None
    """Of the place that was asked for, whatever the model."""
    frame: pd.DataFrame

    @classmethod
    def of(cls, file: int, label: str | None, about: dict[str, str], frame: pd.DataFrame) -> Self:
        """A download, placed by the block of details that Open-Meteo writes above its table.

        `file` counts the files that were given, and `label` tells the places within one apart. The
        elevation is kept as text, so that two missing ones compare as equal.
        """

        def number(key: str) -> float:
            return float(pd.to_numeric(about.get(key, "").replace(",", "."), errors="coerce"))

        position = (number("latitude"), number("longitude")) if about else None
        return cls(file, label, position, str(number("elevation")) if about else None, frame)


def place_numbers(downloads: list[Download]) -> list[int]:
    """Which downloads are of the same location: a number for each, from 0 in order of appearance.

    Each weather model gives its own grid cell, so positions a little apart may be one location.
    """
    places: list[list[Download]] = []
    numbers = []
    for download in downloads:
        distances = [_distance(download, place) for place in places]
        if min(distances, default=math.inf) == math.inf:
            distances.append(0)
            places.append([])
        numbers.append(distances.index(min(distances)))
        places[numbers[-1]].append(download)
    return numbers


def _distance(new: Download, place: list[Download]) -> float:
    """Degrees from a download's grid cell to the nearest among `place`, one location's downloads.

    It is infinite if the download is of another location: it has another label in the same file, or
    another elevation, or lies too far off. Without positions, the labels decide.
    """
    if same_file := [one for one in place if one.file == new.file]:
        return 0 if same_file[0].label == new.label else math.inf
    first = place[0]
    if new.position is None or first.position is None:
        return 0 if (new.position, new.label) == (first.position, first.label) else math.inf
    distance = min(math.dist(new.position, one.position) for one in place if one.position)
    if new.elevation != first.elevation or not distance <= _COARSEST_CELL:
        return math.inf
    # At sea every place has one elevation. Nobody downloads the same thing twice from two cells.
    return math.inf if distance and any(_repeats(new, one) for one in place) else distance


def _repeats(new: Download, old: Download) -> bool:
    """Whether two downloads hold some of the same variables for mostly the same hours."""
    if not set(new.frame.columns) & set(old.frame.columns) - {"time", "issued"}:
        return False
    shared = new.frame["time"].isin(old.frame["time"]).sum()
    return bool(shared * 2 > max(len(new.frame), len(old.frame)))


_PLACE = "location_id"


def read_weather(source: Any, zone: str | None, used: Collection[str] = ()) -> pd.DataFrame:
    """Weather forecasts: `time`, `issued` if the source has it, and columns of floats.

    Stamps are instants in the site's zone, or on its plain clock. Speeds are in m/s, and
    `attrs["units"]` has the units that were stated. Several places give columns that end in
    `_place1`, `_place2` and so on. An ensemble gives its mean and spread, unless the columns that
    the model has `used` are the members' own.
    """
    if is_named(source):
        raise InputError(f"{NAME} cannot be fetched here. Use fit or update, or give a file.")
    options = ReadOptions(tz=zone)
    tables = tables_of(source, options, every_section=True)
    name = tables[0].log.name
    downloads = [one for table in tables for one in _places_in(table, options)]
    if not downloads:
        raise InputError(f"{name}: no row has a {_PLACE}. Fill it in, or remove it.")
    numbers = place_numbers(downloads)
    frames = [
        _suffixed(one.frame, f"_place{number + 1}") if max(numbers) else one.frame
        for one, number in zip(downloads, numbers, strict=True)
    ]
    frame = ensembles.without_member_columns(_joined(frames, name), used)
    if previous_runs.has_previous_days(frame):
        frame = _as_runs(frame, name)
    if any(one.position for one in downloads) or _is_credited(source):
        frame.attrs[FROM_OPEN_METEO] = True
    return with_stamps(frame, zone)


def _is_credited(source: Any) -> bool:
    """Whether a frame was read from Open-Meteo before, and so still needs its credit."""
    return isinstance(source, pd.DataFrame) and FROM_OPEN_METEO in source.attrs


def _places_in(table: Table, options: ReadOptions) -> list[Download]:
    """The rows of each place in one table."""
    details = statements.details(table)
    if (at := table.find(_PLACE)) is None:
        about = details[0] if details else {}
        return [Download.of(table.file, None, about, _one_place(table, options))]
    codes, labels = table.labels(at)
    others = [one for one in range(len(table.names)) if one != at]
    places = []
    for code, label in enumerate(labels):
        about = next((place for place in details if place.get(_PLACE) == label), {})
        part = replace(
            table,
            names=[table.names[one] for one in others],
            columns=[table.columns[one] for one in others],
            preamble=(tuple(about), tuple(about.values())) if about else table.preamble,
        ).take(codes == code)
        if label:
            places.append(Download.of(table.file, label, about, _one_place(part, options)))
    return places


def _as_runs(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Open-Meteo's `_previous_dayN` columns as runs with issue times.

    A variable with no such columns is left out, with a note about the file called `name`.
    """
    runs = previous_runs.as_runs(frame, int(time.time()) // MINUTE * MINUTE)
    stated = {previous_runs.split_name(one)[0]: unit for one, unit in frame.attrs["units"].items()}
    runs.attrs = {"units": {one: unit for one, unit in stated.items() if one in runs}}
    if lone := [one for one in frame.columns if previous_runs.split_name(one)[0] not in runs]:
        sentence = (
            f"{name}: {names.listed(lone)} has no previous days beside it, so its past is no "
            "forecast, and it was left out."
        )
        tell(Note("weather-column-unused", sentence, "Download its previous days too."))
    return runs


def _one_place(table: Table, options: ReadOptions) -> pd.DataFrame:
    """One location's weather as a frame with times in seconds, names without units, and m/s.

    An ensemble with a row for each member is reduced to its mean and spread. Rows that repeat
    exactly are dropped, and other rows of the same issue and time are refused.
    """
    frame, zone = forecasts_in(with_times([table], options), options, at_instants=True)
    if zone and not options.tz:
        raise InputError(
            f"{table.log.name}: the weather's stamps are in {zone}, and the readings are on a "
            "plain clock. Pass --tz with the zone of the readings, which may be UTC."
        )
    keys = [name for name in ("issued", "time") if name in frame]
    members = [name for name in table.names if names.key(name) in ensembles.MEMBER_TITLES]
    if members and frame.duplicated(keys).any():
        frame = _without_units(frame.drop(columns=members, errors="ignore"), table)
        return _at_middles(ensembles.reduced(frame, keys), table)
    if frame.duplicated(keys).any():
        frame = frame.drop_duplicates()
        if (repeats := frame.duplicated(keys)).any():
            raise table.log.fault(
                frame.index[repeats][0],
                "this time has other values in an earlier row. Add a column `issued` for "
                f"overlapping runs or `{_PLACE}` for several places, or pass --tz if the clock "
                "repeats an hour.",
            )
    return _at_middles(_without_units(frame, table), table)


def _at_middles(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Move Open-Meteo's means over the step before each stamp to the middle of that step."""
    # A frame that has been through here is off the whole steps.
    step = accumulated.step_of(frame) if accumulated.has_means(frame) else 0
    if step and (statements.details(table) or not (frame["time"] % step).any()):
        return accumulated.at_middles(frame)
    return frame


def _without_units(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Names without their units, and speeds in m/s."""
    split = {title: units.bracketed(title) for title in frame.columns}
    bare = names.unique([name for name, _ in split.values()])
    stated = {}
    for (title, (_, unit)), name in zip(split.items(), bare, strict=True):
        unit = unit or table.units.get(title)
        if unit and unit.lower() in units.METRES_A_SECOND:
            frame[title] *= units.METRES_A_SECOND[unit.lower()]
            unit = "m/s"
        if unit and name not in ("time", "issued"):
            stated[name] = unit
    frame = frame if bare == list(split) else frame.set_axis(bare, axis=1)
    frame.attrs = {"units": stated}
    return frame


def _suffixed(frame: pd.DataFrame, suffix: str) -> pd.DataFrame:
    """The frame with a suffix, such as "_place2", on the name of each weather column."""
    stated = {name + suffix: unit for name, unit in frame.attrs["units"].items()}
    frame = frame.rename(columns=lambda name: name if name in ("time", "issued") else name + suffix)
    frame.attrs = {"units": stated}
    return frame


def _joined(frames: list[pd.DataFrame], name: str) -> pd.DataFrame:
    """Files side by side or end to end. Where they overlap, the one that starts later is newer."""
    if len(frames) == 1:
        return frames[0]
    if len({"issued" in frame for frame in frames}) > 1:
        raise InputError(f"{name}: only some weather files have `issued`. Add it to the others.")
    stated: dict[str, str] = {}
    for frame in frames:
        for column, unit in frame.attrs["units"].items():
            if stated.setdefault(column, unit) != unit:
                raise InputError(
                    f"{name}: {names.quoted(column)} is in {stated[column]} in one weather file "
                    f"and in {unit} in another. Download them in the same units."
                )
    keys = [key for key in ("time", "issued") if key in frames[0]]
    whole = pd.concat(sorted(frames, key=lambda frame: frame["time"].min()))
    joined = whole.groupby(keys, as_index=False).last()
    joined.attrs = {"units": stated}
    return joined
