"""The parser of stamps: columns of text become dates, times of day and offsets from UTC."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, BoolArray, IntArray
from spancast.readings.cells import dates
from spancast.readings.cells.shapes import Group, TextColumn, groups
from spancast.readings.cells.zones import ABBREVIATIONS

Span = tuple[int, int]
NO_OFFSET = np.iinfo(np.int32).min

_WORD = r"[^\W\d_]{3,10}\.?"
_WEEKDAY = r"(?:mon?|tue|wed|thu|fri?|sa|sun|di|mi|do|so|lun|mar|mer|jeu|jue|ven|vie)[^\W\d_]*\.?"
_DATE = (
    rf"(?:{_WEEKDAY},?\ )??(?:"
    r"(?P<a>0{1,4})(?P<mark>[-/.\ 年년])\ ?(?P<b>0{1,2})[-/.\ 月월]\ ?"
    r"(?P<c>0{4}|0{1,2})(?![0:])[日일.]?"
    rf"|(?P<d>0{{1,4}})(?:st|nd|rd|th)?[-/.\ ]*(?:de\ )?(?P<dm>{_WORD})[-/\ ,]*(?:de\ )?"
    r"(?P<dy>0{4}|0{1,2})(?!0)"
    rf"|(?P<m>{_WORD})[-/\ ](?P<md>0{{1,2}})(?:st|nd|rd|th)?[-/\ ,]+(?P<my>0{{4}}|00)(?![0:])"
    r"|(?P<packed>0{8}))"
)
_CLOCK = (
    r"(?P<hour>0{1,2})(?P<fold>[AB](?=:))?"
    r"(?:[:.h時时]?(?P<minute>00)(?:[:.分]?(?P<second>00)(?:[.,:](?P<part>0)0{0,8})?)?)?[h時时分秒]?"
    r"(?:\ ?(?P<half>[ap])\.?\ ?m\.?)?(?:\ Uhr)?"
)
_ZONE = (
    r"(?:\ ?(?:UTC|GMT)?\ ?(?P<sign>[+-])(?P<hours>0{1,2})(?::?(?P<minutes>00))?)?"
    r"(?:\ ?[(\[]?(?P<zone>[a-z][a-z_/]*|\*)[)\]]?)?"
)
_STAMP = re.compile(rf"'?(?:{_DATE})?(?:(?:[T_:,-]|,?\ (?:-\ |at\ )?)?{_CLOCK}{_ZONE})?", re.I)
_RANGE = re.compile(r" ?(?:-|/|~|\bto\b|\bbis\b) ?")
_SECOND_PASS = ("DST", "*")
"""Marks after a time that say it is the second of a repeated hour."""


@dataclass(frozen=True)
class Form:
    """One way of writing a stamp: where its fields are."""

    date: tuple[Span, Span | int, Span] | None
    """Three fields in the order of `style`; a month given by name is a number."""
    style: int
    clock: tuple[Span | None, ...] | None
    """The spans of the hour, the minute, the second and its first decimal."""
    half: str | None
    """"a" or "p" on a 12-hour clock."""
    offset: tuple[int, Span, Span | None] | None
    """The offset's sign, and the spans of its hours and minutes."""
    zone: str | None
    second_pass: bool
    until: "Form | None" = None
    """The end, where a cell gives a range."""
    or_range: "Form | None" = None
    """In "2024-03-31 04:00-05:00" only the other cells tell a range from an offset."""


@dataclass
class Stamps:
    """The parts of each cell. A cell that has no date has a key of 0, and no time a clock of -1."""

    date_keys: IntArray
    clock: IntArray
    offsets: IntArray | None = None
    zones: dict[str, BoolArray] | None = None
    second_pass: BoolArray | None = None
    length: int | None = None
    """The length of the first range."""


@lru_cache(maxsize=4096)
def form_of(shape: str) -> Form | None:
    """Where the fields of a stamp, or of a range of two, stand in a cell; None if it is neither.

    `shape` is the cell with every digit turned to 0. One that could end in either an offset or a
    range's end, as "2024-03-31 04:00-05:00" does, is given with both forms.
    """
    if not 3 <= len(shape) <= 100 or "0" not in shape:
        return None
    whole = _single(shape, 0, len(shape))
    dated = whole is not None and whole.date is not None
    if dated and not re.search(r" 0?0:00 ?- ?0?0:00$", shape):
        return whole
    for middle in _RANGE.finditer(shape):
        start = _single(shape, 0, middle.start(), bare_hours=True)
        end = _single(shape, middle.end(), len(shape), bare_hours=True)
        if start and end and start.clock and end.clock:
            # "(CET/CEST)" after a range holds for both ends.
            zone = start.zone or (end.zone if end.zone and "/" in end.zone else None)
            ranged = replace(start, zone=zone, until=end)
            return replace(whole, or_range=ranged) if whole and dated else ranged
    return whole


def _single(shape: str, start: int, end: int, bare_hours: bool = False) -> Form | None:
    """Where the fields of the one stamp in `shape[start:end]` stand; None if it is no stamp.

    `shape` is a cell with every digit turned to 0. With `bare_hours`, as within a range, a number
    such as "10" counts as a time of day.
    """
    found = _STAMP.fullmatch(shape, start, end)
    if not found:
        return None
    date, style = _date(found)
    if style < 0:
        return None
    zone = found["zone"]
    if zone and zone.upper() not in (*ABBREVIATIONS, *_SECOND_PASS) and "/" not in zone:
        return None
    written = shape[start:end]
    is_clock = found["half"] or re.search("0[AB]?[:h時时]", written)
    if not date and not is_clock and not (bare_hours and written in ("0", "00", "00.00")):
        return None

    def span(name: str) -> Span | None:
        return found.span(name) if found[name] else None

    clock = tuple(map(span, ("hour", "minute", "second", "part"))) if found["hour"] else None
    offset = None
    if found["sign"]:
        offset = (-1 if found["sign"] == "-" else 1, found.span("hours"), span("minutes"))
    second_pass = found["fold"] == "B" or (zone or "").upper() in _SECOND_PASS
    half = found["half"] and found["half"].lower()
    return Form(date, style, clock, half, offset, None if second_pass else zone, second_pass)


def _date(found: re.Match[str]) -> tuple[tuple[Span, Span | int, Span] | None, int]:
    """The spans of the three fields of a matched date, and its style, such as `dates.DOTTED`.

    A month that is given by name has its number in place of a span. The spans are None if the stamp
    has no date, and the style is -1 if its fields can make none.
    """
    if found["packed"]:
        at = found.start("packed")
        return ((at, at + 4), (at + 4, at + 6), (at + 6, at + 8)), dates.YEAR_FIRST
    if found["a"]:
        fields = (found.span("a"), found.span("b"), found.span("c"))
        if len(found["a"]) == 4:
            return fields, dates.YEAR_FIRST
        style = dates.DOTTED if found["mark"] == "." else dates.NUMERIC
        return fields, style if len(found["a"]) < 3 and len(found["c"]) > 1 else -1
    if name := found["dm"] or found["m"]:
        month = dates.month_number(name)
        if not month:
            return None, -1
        if found["m"]:
            return (found.span("my"), month, found.span("md")), dates.YEAR_FIRST
        style = dates.YEAR_FIRST if len(found["d"]) == 4 else dates.NAMED
        return (found.span("d"), month, found.span("dy")), style
    return None, dates.YEAR_FIRST


def parse(cells: TextColumn) -> Stamps:
    """Each cell's date, time of day and zone. Which field is the day is left to `dates.resolve`."""
    count = len(cells)
    stamps = Stamps(np.zeros(count, np.int32), np.full(count, -1, np.int32))
    is_range = None
    for group in groups(cells):
        form = form_of(group.shape)
        if form is None:
            continue
        if form.or_range and form.or_range.until:
            length = (_clock(group, form.or_range.until) - _clock(group, form)) % DAY
            is_range = bool((length <= HOUR).all()) if is_range is None else is_range
            form = form.or_range if is_range else form
        keys = _date_keys(group, form)
        if form.clock:
            clock = _clock(group, form)
            stamps.clock[group.rows] = clock
            if clock.min() < 0:
                keys = np.where(clock < 0, 0, keys)
            if form.until and stamps.length is None:
                stamps.length = int(_clock(group, form.until)[0] - clock[0]) % DAY or None
        stamps.date_keys[group.rows] = keys
        _add_zone(stamps, group, form)
    return stamps


def _date_keys(group: Group, form: Form) -> IntArray | int:
    """The group's dates as `dates.pack` gives them; 0 if the cells have none."""
    if not form.date:
        return 0
    first, middle, last = (
        field if isinstance(field, int) else group.number(field) for field in form.date
    )
    return dates.pack(form.style, first, middle, last)


def _clock(group: Group, form: Form) -> IntArray:
    """Each cell's time of day in seconds after midnight, or -1 where there is no such time.

    Times run up to 24:00, or up to 25:00 in a column without dates, which may count the hours of
    the day when the clocks go back.
    """
    assert form.clock and form.clock[0]
    hour = group.number(form.clock[0])
    minute, second, tenth = (group.number(span) if span else 0 for span in form.clock[1:])
    if form.half:
        hour = np.where(hour > 12, hour, hour % 12 + 12 * (form.half == "p"))
    clock: IntArray = hour * HOUR + minute * MINUTE + second + (tenth >= 5)
    clock[(clock > DAY + HOUR * bool(not form.date)) | (minute > 59) | (second > 60)] = -1
    return clock


def _add_zone(stamps: Stamps, group: Group, form: Form) -> None:
    """Record a group's offsets, named zone and mark of a repeated hour in `stamps`.

    No zone is over 14 hours from UTC, so a cell with a larger offset loses its date, and counts as
    unreadable.
    """
    count = len(stamps.clock)
    if form.offset or form.zone in ("Z", "z"):
        if stamps.offsets is None:
            stamps.offsets = np.full(count, NO_OFFSET, np.int32)
        stamps.offsets[group.rows] = 0
    if form.offset and stamps.offsets is not None:
        sign, hours, minutes = form.offset
        size = group.number(hours) * HOUR + (group.number(minutes) * MINUTE if minutes else 0)
        stamps.offsets[group.rows] = sign * size
        stamps.date_keys[group.rows] *= size <= 14 * HOUR
    elif form.zone and form.zone.upper() != "Z":
        stamps.zones = stamps.zones or {}
        if form.zone not in stamps.zones:
            stamps.zones[form.zone] = np.zeros(count, bool)
        stamps.zones[form.zone][group.rows] = True
    if form.second_pass:
        if stamps.second_pass is None:
            stamps.second_pass = np.zeros(count, bool)
        stamps.second_pass[group.rows] = True
