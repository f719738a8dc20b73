"""The reader of weather forecasts, for one place or several, and for one run or many."""

import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from spancast.arrays import MINUTE, BoolArray, FloatArray
from spancast.errors import InputError
from spancast.notes import Note, tell
from spancast.options import ReadOptions
from spancast.quality.codes import is_fill_value
from spancast.quality.weather import impossible
from spancast.readings.cells import names, units
from spancast.readings.cells.zones import index_of
from spancast.readings.table import statements
from spancast.readings.table.opening import tables_of
from spancast.readings.table.raw import Table
from spancast.readings.timed import with_times
from spancast.weather import accumulated, ensembles, previous_runs
from spancast.weather.names import METRES_A_SECOND, quantity_of
from spancast.weather.open_meteo import FROM_OPEN_METEO, NAME, is_named

_PLACE = "location_id"
_COARSEST_CELL = 0.5
"""In degrees: how far apart two weather models may put the cell of one place."""


@dataclass(frozen=True)
class Download:
    """One place's rows in one file."""

    file: int
    label: str | None
    """What tells the places within the file apart."""
    position: tuple[float, float] | None
    """Of the weather model's cell."""
    elevation: str
    """Of the place that was asked for, whatever the model. As text, two missing ones are equal."""
    frame: pd.DataFrame
    """`time` and any `issued` in seconds, and the weather under names without units, in m/s."""
    units: dict[str, str]

    @classmethod
    def of(cls, table: Table, label: str | None, about: dict[str, str], zone: str | None) -> Self:
        """Read one place's rows. `about` is its row in the details above Open-Meteo's table.

        An ensemble with a row for each member is reduced to its mean and spread. Rows that repeat
        exactly are dropped, and other rows of the same issue and time are refused.
        """
        frame = with_times([table], ReadOptions(tz=zone)).numbers_by_time(at_instants=True)
        keys = [name for name in ("issued", "time") if name in frame]
        members = [name for name in table.names if names.key(name) in ensembles.MEMBER_TITLES]
        frame, stated = _without_units(frame, table)
        if members and frame.duplicated(keys).any():
            frame = ensembles.reduced(
                frame.drop(columns=members, errors="ignore"), keys, _is_broken
            )
        elif frame.duplicated(keys).any():
            frame = frame.drop_duplicates()
            if (repeats := frame.duplicated(keys)).any():
                raise table.log.fault(
                    frame.index[repeats][0],
                    "this time has other values in an earlier row. Add a column `issued` for "
                    f"overlapping runs or `{_PLACE}` for several places, or pass --tz if the clock "
                    "repeats an hour.",
                )
        # Means that were moved to the middles of their steps before are off the whole steps.
        step = accumulated.step_of(frame) if accumulated.has_means(frame) else 0
        if step and (about or not (frame["time"] % step).any()):
            frame = accumulated.at_middles(frame)

        def number(key: str) -> float:
            return float(pd.to_numeric(about.get(key, "").replace(",", "."), errors="coerce"))

        position = (number("latitude"), number("longitude")) if about else None
        return cls(table.file, label, position, str(number("elevation")), frame, stated)


def _is_broken(name: str, values: FloatArray, usual: FloatArray) -> BoolArray:
    """Which values of an ensemble's members are fill values, or impossible for that quantity."""
    return is_fill_value(values) | impossible(quantity_of(name), values, usual)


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


def read_weather(source: Any, zone: str | None, used: Collection[str] = ()) -> pd.DataFrame:
    """Weather forecasts: `time`, `issued` if the source has it, and columns of floats.

    Stamps are instants in the site's zone, or on its plain clock. Speeds are in m/s, and
    `attrs["units"]` has the units that were stated. Several places give columns that end in
    `_place1`, `_place2` and so on. An ensemble gives its mean and spread, unless the columns that
    the model has `used` are the members' own.
    """
    if is_named(source):
        raise InputError(f"{NAME} cannot be fetched here. Use fit or update, or give a file.")
    tables = tables_of(source, ReadOptions(tz=zone), every_section=True)
    name = tables[0].log.name
    downloads = [one for table in tables for one in _places_in(table, zone)]
    if not downloads:
        raise InputError(f"{name}: no row has a {_PLACE}. Fill it in, or remove it.")
    frame, stated = _joined(downloads, name)
    frame = ensembles.without_member_columns(frame, used, _is_broken)
    if previous_runs.has_previous_days(frame):
        frame = _as_runs(frame, name)
    frame = with_stamps(frame, zone)
    frame.attrs["units"] = {
        one: stated[key] for one in frame.columns if (key := _variable(one)) in stated
    }
    was_credited = isinstance(source, pd.DataFrame) and FROM_OPEN_METEO in source.attrs
    if was_credited or any(one.position for one in downloads):
        frame.attrs[FROM_OPEN_METEO] = True
    return frame


def with_stamps(frame: pd.DataFrame, zone: str | None) -> pd.DataFrame:
    """The frame sorted by issue and time, with those columns turned from seconds to stamps."""
    keys = [name for name in ("issued", "time") if name in frame]
    frame = frame.sort_values(keys, ignore_index=True)
    return frame.assign(**{key: index_of(frame[key].to_numpy("int64"), zone) for key in keys})


def _places_in(table: Table, zone: str | None) -> Iterator[Download]:
    """The rows of each place in one table."""
    details = statements.details(table)
    if (at := table.find(_PLACE)) is None:
        yield Download.of(table, None, details[0] if details else {}, zone)
        return
    codes, labels = table.labels(at)
    for code, label in enumerate(labels):
        about = next((place for place in details if place.get(_PLACE) == label), {})
        part = table.without(at).take(codes == code)
        if about:  # each place has its own offset from UTC
            part = replace(part, preamble=(tuple(about), tuple(about.values())))
        if label:
            yield Download.of(part, label, about, zone)


def _as_runs(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Open-Meteo's `_previous_dayN` columns as runs with issue times.

    A variable with no such columns is left out, with a note about the file called `name`.
    """
    runs = previous_runs.as_runs(frame, int(time.time()) // MINUTE * MINUTE)
    if lone := [one for one in frame.columns if previous_runs.split_name(one)[0] not in runs]:
        sentence = (
            f"{name}: {names.listed(lone)} has no previous days beside it, so its past is no "
            "forecast, and it was left out."
        )
        tell(Note("weather-column-unused", sentence, "Download its previous days too."))
    return runs


def _without_units(frame: pd.DataFrame, table: Table) -> tuple[pd.DataFrame, dict[str, str]]:
    """The frame with names without their units and speeds in m/s, and each stated unit."""
    split = {title: units.bracketed(title) for title in frame.columns}
    bare = names.unique([name for name, _ in split.values()])
    stated = {}
    for (title, (_, unit)), name in zip(split.items(), bare, strict=True):
        unit = unit or table.units.get(title)
        if unit and unit.lower() in METRES_A_SECOND:
            frame[title] *= METRES_A_SECOND[unit.lower()]
            unit = "m/s"
        if unit and name not in ("time", "issued"):
            stated[name] = unit
    return frame.set_axis(bare, axis=1), stated


def _variable(column: str) -> str:
    """A column's name without the ending of an ensemble's member or of a previous day."""
    return ensembles.MEMBER_ENDING.sub("", previous_runs.split_name(column)[0])


def _joined(downloads: list[Download], name: str) -> tuple[pd.DataFrame, dict[str, str]]:
    """Downloads side by side or end to end, and the unit of each variable that states one.

    Where they overlap, the one that starts later is newer. The columns of several places get
    endings such as "_place2". `name` is what messages call the source.
    """
    if len({"issued" in one.frame for one in downloads}) > 1:
        raise InputError(f"{name}: only some weather files have `issued`. Add it to the others.")
    keys = [key for key in ("time", "issued") if key in downloads[0].frame]
    numbers, frames, stated = place_numbers(downloads), [], dict[str, str]()
    for download, number in zip(downloads, numbers, strict=True):
        place = f"_place{number + 1}" if max(numbers) else ""
        titles = [one if one in keys else one + place for one in download.frame.columns]
        frames.append(download.frame.set_axis(titles, axis=1))
        for column, unit in download.units.items():
            if (earlier := stated.setdefault(_variable(column + place), unit)) != unit:
                raise InputError(
                    f"{name}: {names.quoted(column)} is in {earlier} in one weather file and in "
                    f"{unit} in another. Download them in the same units."
                )
    if len(frames) == 1:
        return frames[0], stated
    whole = pd.concat(sorted(frames, key=lambda frame: frame["time"].min()))
    return whole.groupby(keys, as_index=False).last(), stated
