"""Zones and units that a file states outside its cells: in names, titles and blocks of details."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile, takewhile

from spancast.arrays import HOUR
from spancast.errors import InputError
from spancast.readings.cells import NUMBER, kind_of, units
from spancast.readings.cells.names import key, quoted, words
from spancast.readings.cells.numbers import COMMA, POINT, NumberColumn
from spancast.readings.cells.shapes import as_cells, sample, tidy
from spancast.readings.cells.zones import (
    ABBREVIATIONS,
    offset_called,
    offset_name,
    zone_of,
    zones_called,
)
from spancast.readings.table.raw import Table, is_text

_ZONE = r"(?:UTC|GMT) ?[+-] ?\d\d?(?::?\d\d)?|[A-Z][A-Za-z]+/[A-Z][\w/-]+"
_ZONE_LINE = re.compile(
    r"(?i:time ?zone|zeitzone|fuseau horaire|(?:times?|timestamps?|hours?) (?:are )?in)"
    rf"\W{{1,4}}({_ZONE}|[A-Z]{{3,4}}\b)"
)
_UNIT_LINE = re.compile(
    r"(?<![a-z])(?:units?(?: of measure(?:ment)?)?|uom|einheit|unit[éà]|unidade?|eenheid|enhe[td]"
    r"|jednostka|yksikkö|単位|单位|單位|단위|единиц\w*(?: измерения)?|μονάδα|values in)"
    r"\W{1,4}((?:[kmg]|万k)?wh?)(?![a-z0-9_])",
    re.I,
)
"""A line such as "Unit: kWh", in several languages."""
_UNIT_IN_TITLE = re.compile(
    r"(?:[(\[]|\b(?:in|en|em|i) )((?:[kmg]|万k)wh?|wh)(?![a-z0-9_/])[)\]]?", re.I
)
_OF_THE_PLANT = re.compile(
    r"capacit|install|nenn|rated|nominal|contra[ct]|souscrit|peak|max|summe|sum\b|limit"
    r"|容量|定格|용량|установл",
    re.I,
)
"""Words of a line whose unit is that of a nameplate or a sum, and not of the readings."""
_AFTER_A_NUMBER = re.compile(r"\d\s*[kmg]?w", re.I)


def details(table: Table) -> list[dict[str, str]]:
    """The small table that Open-Meteo writes above its data, as a dict for each location.

    The keys are its titles, such as "latitude" and "utc_offset_seconds". Other files give none.
    """
    for at, row in enumerate(table.preamble):
        if "utcoffsetseconds" in map(key, row):
            titles = ["_".join(words(cell)) for cell in row]
            places = [
                dict(zip(titles, map(tidy, one), strict=False)) for one in table.preamble[at:]
            ]
            is_place = (kind_of(place.get("latitude", "")) == NUMBER for place in places)
            rows = dropwhile(lambda pair: not pair[0], zip(is_place, places, strict=True))
            return [place for _, place in takewhile(lambda pair: pair[0], rows)]
    return []


def _offset(table: Table, written: str) -> str:
    """The zone, such as "UTC+01:00", of Open-Meteo's `utc_offset_seconds`."""
    column = NumberColumn(as_cells([written]))
    # An offset is whole, so "3,600" and "3.600" are both an hour.
    mark = column.mark or (COMMA if column.unclear == POINT else POINT)
    seconds = float(column.numbers(mark).values[0])
    if not abs(seconds) <= 14 * HOUR:
        raise InputError(
            f"{table.log.name}: utc_offset_seconds is {quoted(written)}. Download the file again."
        )
    return offset_name(seconds)


def clocks(table: Table, titles: Sequence[str], site_zone: str | None) -> list[str]:
    """The time zones that a file may mean for its stamps, likeliest first; none if it states none.

    They come from `titles`, the names of the time columns, or else from the lines above the table.
    There may be several, as "CET" can be a fixed offset or a region with summer time. The site's
    own zone helps to read an abbreviation.
    """
    for title in titles:
        if found := _in_title(f"{title} {table.units.get(title, '')}", site_zone):
            return list(found)
    # Open-Meteo names a zone too, but writes every stamp at this one offset.
    offsets = {place.get("utc_offset_seconds", "") for place in details(table)}
    if len(offsets) == 1:
        return [_offset(table, offsets.pop())]
    for row in table.preamble:
        if told := _ZONE_LINE.search(" ".join(row)):
            return zones_called(told[1], site_zone)
    return []


@lru_cache(maxsize=256)
def _in_title(title: str, site_zone: str | None) -> tuple[str, ...]:
    """The zones that a column's name may mean, as "Time (CET)" does, likeliest first."""
    spelt = re.findall(_ZONE, title) + [word.upper() for word in words(title) if len(word) > 2]
    spelt += re.findall(r"(?<=\()ET(?=\))|UTC$", title.strip().upper())
    # "Zeit ist" and "Time West" name no zone.
    spelt = [name for name in spelt if name not in ("IST", "WEST", "WET") or name in title]
    meant = (zones_called(name, site_zone) for name in spelt)
    return tuple(next((found for found in meant if found), ()))


def cell_zone(name: str, site_zone: str | None) -> tuple[int | None, str | None]:
    """What a zone's label in a row, such as "EDT", "+02:00" or "Europe/Paris", stands for.

    Returns its seconds ahead of UTC and its region, each None where the label does not give it.
    """
    if (offset := offset_called(name, site_zone)) is not None:
        return offset, ABBREVIATIONS.get(name.upper(), (None, None))[1]
    found = zones_called(f"UTC{name}" if name[:1] in ("+", "-") else name, site_zone)
    if found and (fixed := zone_of(found[0]).utcoffset(None)) is not None:
        return int(fixed.total_seconds()), None
    return None, found[0] if found else None


def own_unit(table: Table, at: int) -> str | None:
    """The unit of power or energy in a column's name, or in the row under it."""
    name = table.names[at]
    if units.is_electric(below := units.canonical(table.units.get(name, ""))):
        return below
    return units.electric_unit(name)


def unit_column(table: Table) -> int | None:
    """The position of a column of text that is titled "unit", if the table has one."""
    at = next((at for at in map(table.find, ("unit", "units", "uom")) if at is not None), None)
    return at if at is not None and is_text(table.columns[at]) else None


def next_to(table: Table, at: int) -> str | None:
    """What a column "unit" right next to column `at` says, if all its rows say the same."""
    if (other := unit_column(table)) is None or abs(other - at) != 1:
        return None
    codes, labels = table.labels(other)
    stated = {units.canonical(labels[code]) for code in set(codes.tolist())} - {""}
    return stated.pop() if len(stated) == 1 else None


def unit_of(table: Table, at: int, keys: Sequence[int] = ()) -> str | None:
    """The unit that the file gives for a column: its own, beside it, or above the table.

    `keys` are the columns whose labels chose the series.
    """
    return own_unit(table, at) or _beside(table, at, keys) or _above(table)


def _beside(table: Table, at: int, keys: Sequence[int]) -> str | None:
    """The unit of column `at`, from the nearest column of units or of labels that hold one.

    Such a label is "Active import (kWh)". `keys` are the columns that --where names. Of two columns
    equally near, the one to the right wins.
    """
    for other in sorted(range(len(table.names)), key=lambda one: (abs(one - at - 0.25), one)):
        if other == at or not is_text(cells := table.columns[other]):
            continue
        probes = sample(cells)
        if set(probes) <= {"W", "w"} and "unit" not in table.names[other].lower():
            continue  # as likely the west, or a status
        if all(_in_label(cell, other in keys) for cell in probes):
            labels = table.labels(other)[1]
            stated = {unit for label in labels if (unit := _in_label(label, other in keys))}
            if len(stated) > 1:
                raise InputError(
                    f"{table.log.name}: {quoted(table.names[other])} has "
                    f"{' and '.join(sorted(stated))}. Choose the rows of one with --where."
                )
            return stated.pop()
    return None


@lru_cache(maxsize=4096)
def _in_label(label: str, is_key: bool) -> str | None:
    """The unit of power or energy in a row's label. `is_key` says that --where chose that label."""
    if units.is_electric(unit := units.canonical(label)):
        return unit
    if _AFTER_A_NUMBER.search(label):  # a nameplate, as in "Hill Farm 12 MW"
        return None
    return units.electric_unit(label) if is_key or _UNIT_IN_TITLE.search(label) else None


def _above(table: Table) -> str | None:
    """The unit that the lines above the table state, or the sheet's name, if they agree on one."""
    lines = [units.in_latin(" ".join(row)).strip() for row in table.preamble]
    for line in lines:
        if found := _UNIT_LINE.search(line):
            return units.canonical(found[1])
    # A title's unit, unless the line goes on to give a figure in that unit.
    stated = {
        units.canonical(found[1])
        for line in [*lines, *table.log.name.split(", sheet ")[1:]]
        for found in _UNIT_IN_TITLE.finditer(line)
        if not _OF_THE_PLANT.search(line) and not re.fullmatch(r"\W*[\d.,]+", line[found.end() :])
    }
    return stated.pop() if len(stated) == 1 else None
