"""Give each site its new data. A table that several sites share is parsed once, and split."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spancast.databases import Query, is_database, queried
from spancast.errors import InputError
from spancast.fleet.listing import ListedSite, Listing, id_columns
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
    fault: Exception | None = None
    """Why the site cannot take its data, if that is known beforehand."""


@limits.of_a_long_table()
def split(
    source: Any, key: str | None, options: ReadOptions, held: Held = dict
) -> dict[str, Table]:
    """The rows of each site in a long table, in the order in which the sites first appear.

    `key` is the column that names the sites. Without one, "unique_id" or "site" does.
    """
    keys = id_columns(key)
    if isinstance(source := queried(source, options.query, None), Query):
        source = source.for_sites(keys[0], held())
    table = stack(tables_of(source, _with_ids_as_text(options, key)))
    if not len(table):
        raise InputError(f"{table.log.name} has no rows. Give at least one.")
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


def from_tables(
    listing: Listing,
    known: Sequence[str],
    readings: Any,
    weather: Any,
    is_whole: bool,
    held: Held = dict,
) -> list[SiteData]:
    """Each site's data, from a long table of readings and from weather for all or by site.

    A new id in the readings is a new site. A `known` site that gets nothing is left out,
    unless the table `is_whole`, as at a fit. A site without a model also gets the listed weather.
    """
    rows = {} if readings is None else split(readings, listing.id, _parsing(listing.defaults), held)
    shared, by_site = _weather_in(weather, listing, [*rows, *known], held)
    served = [name for name in known if is_whole or shared is not None or name in by_site]
    all_data = [
        SiteData(
            listing.site(name), [rows[name]] if name in rows else None, by_site.get(name, shared)
        )
        for name in dict.fromkeys([*rows, *served])
    ]
    old = set(() if is_whole else known)
    _add_listed_weather(
        listing, [d for d in all_data if d.weather is None and d.site.name not in old], held
    )
    return all_data


def from_files(listing: Listing, known: Iterable[str] = (), held: Held = dict) -> list[SiteData]:
    """The data of every site, old or new, from the files that the settings name."""
    rows: dict[str, Table] = {}
    everyone = ListedSite("defaults", listing.defaults, listing.path)
    if listing.id and (table := everyone.source("file")) is not None:
        rows = split(table, listing.id, _parsing(listing.defaults), held)
    every_name = dict.fromkeys([*listing.names, *(known if listing.id else ()), *rows])
    all_data = [SiteData(listing.site(name), is_own_file=True) for name in every_name]
    for one in all_data:
        try:
            one.site.source("weather")
            if not one.site.is_in_table:
                one.readings = one.site.source("file")
            elif one.site.name in rows:
                one.readings = [rows[one.site.name]]
        except InputError as fault:
            one.fault = fault
    _split_shared_files([one for one in all_data if not (one.fault or one.site.is_in_table)])
    _add_listed_weather(listing, [one for one in all_data if not one.fault], held)
    return all_data


def _add_listed_weather(listing: Listing, waiting: Sequence[SiteData], held: Held) -> None:
    """Give these sites the weather that their settings name. The defaults' is parsed once."""
    default = ListedSite("defaults", listing.defaults, listing.path).source("weather")
    try:
        sites = [one.site.name for one in waiting]
        shared, by_site = _weather_in(default if waiting else None, listing, sites, held)
    except (InputError, OSError):  # each site then says so, and goes on with its earlier weather
        shared, by_site = default, {}
    for one in waiting:
        is_default = one.site.settings.get("weather") is listing.defaults.get("weather")
        own = by_site.get(one.site.name, shared)
        one.weather = own if is_default else one.site.source("weather")


@limits.of_a_long_table()
def _weather_in(
    source: Any, listing: Listing, sites: Sequence[str], held: Held
) -> tuple[Any, dict[str, list[Table]]]:
    """Parse weather once: returns the tables that all sites share, or None and each site's own.

    It is split if it has the id column. `held` gives each site's last reading, from the earliest of
    which a database is asked.
    """
    if source is None or open_meteo.is_named(source):
        return source, {}
    if any(map(is_database, source if isinstance(source, list) else [source])):
        last, sql = held(), listing.defaults.get("weather_query")
        since = min((last.get(name, 0) for name in sites), default=0)  # a new site needs it all
        source = queried(source, sql, since or None, "--weather-query")
    options = _with_ids_as_text(ReadOptions(), listing.id)
    tables, by_site = tables_of(source, options, every_section=True), dict[str, list[Table]]()
    columns = [_id_column(table, listing.id, set(sites)) for table in tables]
    for table, column in zip(tables, columns, strict=True):
        if column is None or not len(table):
            return tables, {}
        for name, rows in _by_label(table, column).items():
            by_site.setdefault(name, []).append(rows.without(column))
    return None, by_site


def with_plans(
    listing: Listing, all_data: list[SiteData], known: Sequence[str], given: Any, is_whole: bool
) -> list[SiteData]:
    """Add each site's plans to its data: those `given` or, if `is_whole`, else the listed ones.

    A table with the id column gives each site its own rows, and one without gives all the same. A
    `known` site that has only plans is added to the list. An id that is no site's is named in a
    note.
    """
    default = ListedSite("defaults", listing.defaults, listing.path).source("plans")
    by_name = {one.site.name: one for one in all_data}
    for one in all_data if is_whole and given is None else ():
        if one.site.settings.get("plans") is not listing.defaults.get("plans"):
            one.plans = one.site.source("plans")
    if (source := default if given is None and is_whole else given) is None:
        return all_data
    source = queried(source, listing.defaults.get("plans_query"), None, "--plans-query")
    table = stack(tables_of(source, _with_ids_as_text(ReadOptions(), listing.id)))
    # A site with a `where` of its own picks its rows by that.
    picking = [name for name, own in listing.own.items() if own.get("where")]
    column = _id_column(table, listing.id, {*by_name, *known}.difference(picking))
    rows = {} if column is None or not len(table) else _by_label(table, column)
    if unknown := [name for name in rows if name not in by_name and name not in known]:
        sentence = f"{table.log.name} has plans for {names.listed(unknown)}, which is no site."
        tell(Note("plans-without-site", sentence, "Check the name."))
    for name in dict.fromkeys([*by_name, *known]):
        # In a kept list, a site whose rows are all gone has had its plans cancelled.
        if column is None or name in rows or table.is_kept:
            one = by_name.setdefault(name, SiteData(listing.site(name)))
            own = rows.get(name, table.take(np.zeros(0, np.int64)))
            one.plans = one.plans or [table if column is None else own.without(column)]
    return list(by_name.values())


def _split_shared_files(all_data: list[SiteData]) -> None:
    """Parse once each file from which several sites choose their rows by `where`.

    The reader still applies `where` to what a site gets, and explains a value that no row has.
    """
    wanted: dict[str, tuple[Any, list[str]]] = {}
    for one in all_data:
        try:
            options = ReadOptions.pick(one.site.settings)
        except InputError:  # the site's own fault, which is raised in its turn
            continue
        if options.where and isinstance(one.readings, list):
            key, labels = next(iter(wanted_values(options.where).items()))
            shared: Any = tuple(map(str, one.readings)), key, _parsing(one.site.settings)
            wanted[one.site.name] = shared, labels
    users, parts = Counter(shared for shared, _ in wanted.values()), dict[Any, dict[str, Table]]()
    for one in all_data:
        shared, labels = wanted.get(one.site.name, (None, []))
        if shared is None or users[shared] < 2 or len(labels) > 1:
            continue
        if shared not in parts:
            try:
                parts[shared] = split(one.readings, *shared[1:])
            except (InputError, OSError):  # each site then reads the file, and says what is wrong
                parts[shared] = {}
        if labels[0] in parts[shared]:
            one.readings = [parts[shared][labels[0]]]


def _parsing(settings: dict[str, Any]) -> ReadOptions:
    return ReadOptions(**{name: settings.get(name) for name in _PARSING})
