"""Give each site its new data. A table that several sites share is parsed once, and split."""

import re
import zlib
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spancast.databases import is_database, queried
from spancast.errors import InputError
from spancast.fleet.handover import Role
from spancast.fleet.listing import SOURCE_KEYS, ListedSite, Listing
from spancast.fleet.long_table import Held, by_label, id_column, split, with_ids_as_text
from spancast.notes import Note, tell
from spancast.options import ReadOptions
from spancast.readings.cells import names
from spancast.readings.sources import limits
from spancast.readings.table.opening import tables_of
from spancast.readings.table.raw import Table, stack, wanted_values
from spancast.weather import open_meteo

_PARSING = ("column", "sheet", "encoding", "decimal", "query")
"""The options that act before a table's rows are chosen."""
_LISTED = "the plans of sites.toml"
"""The list that a site's setting `plans` stands for, whatever file it names at the time."""
_NO_PLANS = pd.DataFrame(columns=["start", "end", "available", "shift"])
"""An empty list, which cancels a site's listed plans once its setting has been removed."""
_MOST_FRAMES_KEPT = 100
"""So many earlier frames or posts of plans are recognised if one of their rows comes again."""
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:[.,]0+)?")
"""An id such as 007 or 7.0. Its group is the plain number."""


class Given(NamedTuple):
    """The tables that a user gives a fleet. Each has rows of any of its sites, or is None."""

    readings: Any = None
    weather: Any = None
    plans: Any = None
    sent_plans: list[list[int]] | None = None
    """The checksums of the rows of each earlier frame or post of plans. It is kept up in place."""


@dataclass
class SiteData:
    """What a run has for one site. Each is anything that a forecaster reads, or None."""

    site: ListedSite
    readings: Any = None
    weather: Any = None
    plans: list[Table] | None = None
    is_own_file: bool = False
    """Whether the readings are from the site's listed file, which is read again at every run."""
    period: str | None = None
    """The period that a first fit takes if the settings name none: that of the site's groups."""
    role: Role | None = None
    """What the site's groups ask of it, if it is in any."""
    fault: Exception | None = None
    """Why the site cannot take its data, if that is known beforehand."""


def data_by_site(
    listing: Listing, known: Sequence[str], given: Given, is_whole: bool, held: Held = dict
) -> list[SiteData]:
    """Each site's new data, from the tables that are given or, without any, from the listed files.

    A new id in the readings is a new site, which also gets the listed weather. A `known` site that
    gets nothing is left out, unless the data `is_whole`, as at a fit or when the files are read.
    """
    readings, weather, plans, sent = given
    reads_files = readings is None and weather is None and (plans is None or is_whole)
    if reads_files:
        readings, known = (listing.everyone.source("file"), known) if listing.id else (None, ())
    is_whole |= reads_files
    rows = {} if readings is None else split(readings, listing.id, _parsing(listing.defaults), held)
    _refuse_respelt_ids(rows.keys(), {*listing.names, *known})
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
    if plans is not None:
        table = _plans_table(plans, listing.defaults, with_ids_as_text(ReadOptions(), listing.id))
        if table.whole_list is None and sent is not None and _is_whole_list(table, sent):
            table = replace(table, whole_list="")
        for name, own in _plans_by_site(table, listing, [*sites, *known]).items():
            data_of(name).plans = own
    elif is_whole:
        _add_listed_plans(listing, list(sites.values()))
    return list(sites.values())


def _refuse_respelt_ids(ids: AbstractSet[str], known: AbstractSet[str]) -> None:
    """Refuse a new id such as 7 or 7.0 in a table that lacks the known site 007, or the reverse.

    Spreadsheets and pandas respell ids that look like numbers, and the site would miss its rows.
    """

    def by_number(names: AbstractSet[str]) -> dict[str, str]:
        return {found[1]: found[0] for found in map(_WHOLE_NUMBER.fullmatch, names) if found}

    if new := by_number(ids - known):
        absent = by_number(known - ids)
        for number in sorted(new.keys() & absent.keys()):
            raise InputError(
                f'The id "{new[number]}" is new, and differs from the site "{absent[number]}" only '
                "in its leading zeros or decimals. Keep the ids as text, so that they stay whole."
            )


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
    options = with_ids_as_text(ReadOptions(), listing.id)
    tables, by_site = tables_of(source, options, every_section=True), dict[str, list[Table]]()
    columns = [id_column(table, listing.id, set(sites)) for table in tables]
    for table, column in zip(tables, columns, strict=True):
        if column is None or not len(table):
            return dict.fromkeys(sites, tables)
        for name, rows in by_label(table, column).items():
            by_site.setdefault(name, []).append(rows.without(column))
    return {name: by_site[name] for name in sites if name in by_site}


def _plans_table(source: Any, settings: dict[str, Any], reading: ReadOptions) -> Table:
    """Parse plans, from a frame, from files or from the query in the `settings`."""
    source = queried(source, settings.get("plans_query"), None, "--plans-query")
    return stack(tables_of(source, reading))


def _is_whole_list(table: Table, sent: list[list[int]]) -> bool:
    """Whether a frame or a post of plans replaces the earlier ones, whose rows are in `sent`.

    It does if it is empty, or repeats a row of another one. A site alone judges that for itself,
    but here the repeated row may be another site's. `sent` is brought up to date.
    """
    cells = ([table.text(at, row) for at in range(len(table.names))] for row in range(len(table)))
    rows = sorted({zlib.crc32(repr(row).encode()) for row in cells})
    if rows in sent:
        return False
    is_whole = not rows or not set(rows).isdisjoint(chain.from_iterable(sent))
    sent[:] = [*([] if is_whole else sent[-_MOST_FRAMES_KEPT:]), rows] if rows else []
    return is_whole


def _add_listed_plans(listing: Listing, all_data: Sequence[SiteData]) -> None:
    """Give each site the plans that its settings name. The defaults' are parsed once.

    They are one list, so a site whose file of plans is changed for another, or taken out of
    sites.toml, loses the coming plans that it had from there.
    """

    def listed(site: ListedSite, reading: ReadOptions) -> Table | None:
        if (source := site.source("plans")) is None and not listing.path:
            return None
        table = _plans_table(_NO_PLANS if source is None else source, site.settings, reading)
        return replace(table, whole_list=_LISTED)

    shared = listed(listing.everyone, with_ids_as_text(ReadOptions(), listing.id))
    names_of_sites = [one.site.name for one in all_data]
    by_site = {} if shared is None else _plans_by_site(shared, listing, names_of_sites)
    for one in (one for one in all_data if not one.fault):
        try:
            if one.site.shares("plans", listing):
                one.plans = by_site.get(one.site.name)
            elif (
                own := listed(one.site, ReadOptions(where=one.site.settings.get("where")))
            ) is not None:
                one.plans = [own]
        except (InputError, OSError) as fault:
            one.fault = fault


def _plans_by_site(table: Table, listing: Listing, sites: Sequence[str]) -> dict[str, list[Table]]:
    """Split plans as the weather is split. An id that is no site's is named in a note."""
    # A site with a `where` of its own picks its rows by that.
    picking = [name for name, own in listing.own.items() if own.get("where")]
    if (column := id_column(table, listing.id, set(sites).difference(picking))) is None:
        return {name: [table] for name in sites}
    rows = by_label(table, column) if len(table) else {}
    if unknown := sorted(rows.keys() - set(sites)):
        sentence = f"{table.log.name} has plans for {names.listed(unknown)}, which is no site."
        tell(Note("plans-without-site", sentence, "Check the name."))
    # In a whole list, a site whose rows are all gone has had its plans cancelled.
    planned = (name for name in sites if name in rows or table.whole_list is not None)
    none = table.take(np.zeros(0, np.int64))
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
