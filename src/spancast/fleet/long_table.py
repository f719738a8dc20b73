"""Give each site its new data. A table that several sites share is parsed once, and split."""

from collections.abc import Callable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from spancast.databases import Query, is_database, queried
from spancast.errors import InputError
from spancast.fleet.handover import Role
from spancast.fleet.listing import SOURCE_KEYS, ListedSite, Listing, id_columns
from spancast.notes import Note, tell
from spancast.options import ReadOptions
from spancast.readings.cells import names
from spancast.readings.log import Log
from spancast.readings.sources import limits
from spancast.readings.table.opening import tables_of
from spancast.readings.table.raw import Table, stack, wanted_values
from spancast.weather import open_meteo

_PARSING = ("column", "sheet", "encoding", "decimal", "query")
"""The options that act before a table's rows are chosen."""
_LONGEST_NUMBER = 5
"""An id of more digits than this does not equal a plan's or the weather's value by chance."""

Held = Callable[[], Mapping[str, int]]
"""Gives the time of each site's last reading. Only a database needs it, to send just the news."""


class Given(NamedTuple):
    """The tables that a user gives a fleet. Each has rows of any of its sites, or is None."""

    readings: Any = None
    weather: Any = None
    plans: Any = None


@dataclass
class SiteData:
    """What a run has for one site. Each is anything that a forecaster reads, or None."""

    site: ListedSite
    readings: Any = None
    weather: Any = None
    plans: Any = None
    is_own_file: bool = False
    """Whether the readings are from the site's listed file, which is read again at every run."""
    period: str | None = None
    """The period that a first fit takes if the settings name none: that of the site's groups."""
    role: Role | None = None
    """What the site's groups ask of it, if it is in any."""
    fault: Exception | None = None
    """Why the site cannot take its data, if that is known beforehand."""


@limits.of_a_long_table()
def split(
    source: Any, key: str | None, options: ReadOptions, held: Held = dict
) -> dict[str, Table]:
    """The rows of each site in a long table, in the order in which the sites first appear.

    `key` is the column that names the sites. Without one, "unique_id" or "site" does. A table
    with no rows has no sites.
    """
    keys = id_columns(key)
    if isinstance(source := queried(source, options.query, None), Query):
        source = source.for_sites(keys[0], held())
    table = stack(tables_of(source, _with_ids_as_text(options, key)))
    if not len(table):
        return {}
    if (found := _id_column(table, key)) is None:
        raise InputError(
            f"{table.log.name} has no column {names.quoted(keys[0])} to tell the sites apart. "
            f"Name one of {names.listed(table.names)} with --id."
        )
    return _by_label(table, found)


def _with_ids_as_text(options: ReadOptions, key: str | None) -> ReadOptions:
    """A column in `where` is kept as text, so "007" and an 18-digit meter number stay whole."""
    return replace(options, where=[f"{one}=" for one in id_columns(key)])


def _id_column(table: Table, key: str | None, sites: AbstractSet[str] = frozenset()) -> int | None:
    """The position of the column that names each row's site, if the table has one.

    A table without one is for every site. So one that names `sites` under another title is refused.
    """
    keys = id_columns(key)
    if (found := next((at for at in map(table.find, keys) if at is not None), None)) is not None:
        return found
    for at, title in enumerate(table.names if sites and len(table) else ()):
        first = table.text(at, 0)
        may_be_a_value = first.lstrip("-").isdecimal() and len(first) <= _LONGEST_NUMBER
        if first in sites and not (
            may_be_a_value and {"id", "site"}.isdisjoint(names.words(title))
        ):
            raise InputError(
                f"{table.log.name} names sites in {names.quoted(title)}, so its rows cannot be for "
                f"all of them. Call that column {names.quoted(keys[0])}."
            )
    return None


def _by_label(table: Table, column: int) -> dict[str, Table]:
    """Split a table by the labels in one column, with one sort. Rows without a label are noted."""
    codes, labels = table.labels(column)
    # Cells that differ only in their padding have one label.
    distinct, merged = np.unique(labels, return_inverse=True)
    order = np.argsort(codes := merged[codes], kind="stable")
    ends = np.cumsum(counts := np.bincount(codes, minlength=len(distinct)))
    columns, places = [cells[order] for cells in table.columns], table.places[order]
    kept = np.flatnonzero(counts)
    parts = {}
    for at in kept[np.argsort(order[(ends - counts)[kept]])].tolist():
        rows = slice(ends[at] - counts[at], ends[at])
        own = [cells[rows] for cells in columns]
        parts[str(distinct[at])] = replace(table, columns=own, places=places[rows])
    if unnamed := parts.pop("", None):
        sentence = (
            f"{table.log.name}: {names.quoted(table.names[column])} is blank in "
            f"{table.log.lines(unnamed.places)}, so no site took those rows."
        )
        tell(Note("rows-without-site", sentence, "Fill in their site."))
    return parts


def unshared(source: Any) -> Any:
    """A source for one site to read. Reading writes in a table's log, so it gets its own.

    The limits of size for one series apply here.
    """
    if not (isinstance(source, list) and source and isinstance(source[0], Table)):
        return source
    limits.check_size(source[0].log.name, sum(map(len, source)), len(source[0].names))
    return [replace(t, log=Log(t.log.files, t.log.word, list(t.log.notes))) for t in source]


def data_by_site(
    listing: Listing, known: Sequence[str], given: Given, is_whole: bool, held: Held = dict
) -> list[SiteData]:
    """Each site's new data, from the tables that are given or, without any, from the listed files.

    A new id in the readings is a new site, which also gets the listed weather. A `known` site that
    gets nothing is left out, unless the data `is_whole`, as at a fit or when the files are read.
    """
    readings, weather, plans = given
    reads_files = readings is None and weather is None and (plans is None or is_whole)
    if reads_files:
        readings, known = (listing.everyone.source("file"), known) if listing.id else (None, ())
    is_whole |= reads_files
    rows = {} if readings is None else split(readings, listing.id, _parsing(listing.defaults), held)
    named = [*listing.names, *known] if is_whole else []
    sites: dict[str, SiteData] = {}

    def data_of(name: str) -> SiteData:
        return sites.get(name) or sites.setdefault(name, SiteData(listing.site(name)))

    for name in [*named, *rows] if reads_files else [*rows, *named]:
        data_of(name).readings = [rows[name]] if name in rows else None
    if reads_files:
        _add_own_files(list(sites.values()))
    old = set(() if is_whole else known)
    for name, own in _weather_by_site(weather, listing, [*sites, *known], held).items():
        data_of(name).weather = own
    waiting = [sites[name] for name in sites if name not in old and sites[name].weather is None]
    _add_listed_weather(listing, [one for one in waiting if not one.fault], held)
    if plans is None and is_whole:
        plans = listing.everyone.source("plans")
        for one in sites.values():
            if not (one.fault or one.site.shares("plans", listing)):
                one.plans = one.site.source("plans")
    for name, own in _plans_by_site(plans, listing, [*sites, *known]).items():
        data_of(name).plans = data_of(name).plans or own
    return list(sites.values())


def _add_own_files(all_data: list[SiteData]) -> None:
    """Give each site that is not in the long table the files that its settings name."""
    for one in all_data:
        one.is_own_file = True
        try:
            own = {key: one.site.source(key) for key in SOURCE_KEYS}
            one.readings = one.readings if one.site.is_in_table else own["file"]
        except InputError as fault:
            one.fault = fault
    _split_shared_files([one for one in all_data if not (one.fault or one.site.is_in_table)])


def _add_listed_weather(listing: Listing, waiting: Sequence[SiteData], held: Held) -> None:
    """Give these sites the weather that their settings name. The defaults' is parsed once."""
    sharing = [one.site.name for one in waiting if one.site.shares("weather", listing)]
    default = listing.everyone.source("weather")
    try:
        by_site = _weather_by_site(default, listing, sharing, held)
    except (InputError, OSError):  # each site then says so, and goes on with its earlier weather
        by_site = dict.fromkeys(sharing, default)
    for one in waiting:
        is_shared = one.site.shares("weather", listing)
        one.weather = by_site.get(one.site.name) if is_shared else one.site.source("weather")


@limits.of_a_long_table()
def _weather_by_site(
    source: Any, listing: Listing, sites: Sequence[str], held: Held
) -> dict[str, Any]:
    """Parse weather once. With the id column each site gets its own rows, and otherwise all."""
    if source is None or not sites:
        return {}
    if open_meteo.is_named(source):
        return dict.fromkeys(sites, source)
    if any(map(is_database, source if isinstance(source, list) else [source])):
        last, sql = held(), listing.defaults.get("weather_query")
        since = min(last.get(name, 0) for name in sites)  # a new site needs it all
        source = queried(source, sql, since or None, "--weather-query")
    options = _with_ids_as_text(ReadOptions(), listing.id)
    tables, by_site = tables_of(source, options, every_section=True), dict[str, list[Table]]()
    columns = [_id_column(table, listing.id, set(sites)) for table in tables]
    for table, column in zip(tables, columns, strict=True):
        if column is None or not len(table):
            return dict.fromkeys(sites, tables)
        for name, rows in _by_label(table, column).items():
            by_site.setdefault(name, []).append(rows.without(column))
    return {name: by_site[name] for name in sites if name in by_site}


def _plans_by_site(source: Any, listing: Listing, sites: Sequence[str]) -> dict[str, list[Table]]:
    """Parse plans once, as for weather. An id that is no site's is named in a note."""
    if source is None:
        return {}
    source = queried(source, listing.defaults.get("plans_query"), None, "--plans-query")
    table = stack(tables_of(source, _with_ids_as_text(ReadOptions(), listing.id)))
    # A site with a `where` of its own picks its rows by that.
    picking = [name for name, own in listing.own.items() if own.get("where")]
    if (column := _id_column(table, listing.id, set(sites).difference(picking))) is None:
        return {name: [table] for name in sites}
    rows = _by_label(table, column) if len(table) else {}
    if unknown := sorted(rows.keys() - set(sites)):
        sentence = f"{table.log.name} has plans for {names.listed(unknown)}, which is no site."
        tell(Note("plans-without-site", sentence, "Check the name."))
    # In a kept list, a site whose rows are all gone has had its plans cancelled.
    none, planned = (
        table.take(np.zeros(0, np.int64)),
        (n for n in sites if n in rows or table.is_kept),
    )
    return {name: [rows.get(name, none).without(column)] for name in planned}


def _split_shared_files(all_data: list[SiteData]) -> None:
    """Parse once each file from which several sites choose their rows by `where`.

    The reader still applies `where` to what a site gets, and explains a value that no row has.
    """
    sharing: dict[Any, list[tuple[SiteData, str]]] = {}
    for one in all_data:
        with suppress(InputError):  # the site's own fault, which is raised in its turn
            if (where := ReadOptions.pick(one.site.settings).where) and isinstance(
                one.readings, list
            ):
                key, labels = next(iter(wanted_values(where).items()))
                shared = tuple(map(str, one.readings)), key, _parsing(one.site.settings)
                sharing.setdefault(shared, []).extend([(one, labels[0])] * (len(labels) == 1))
    for (_, key, options), users in sharing.items():
        with suppress(InputError, OSError):  # each site then reads the file, and says what is wrong
            parts = split(users[0][0].readings, key, options) if len(users) > 1 else {}
            for one, label in users:
                one.readings = [parts[label]] if label in parts else one.readings


def _parsing(settings: dict[str, Any]) -> ReadOptions:
    return ReadOptions(**{name: settings.get(name) for name in _PARSING})
