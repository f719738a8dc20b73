"""The choice of the columns that tell each row's time, by their names and their cells."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spancast.errors import InputError
from spancast.readings.cells import CLOCK, DATE, EMPTY, NUMBER, TEXT, kind_of, names, stamps
from spancast.readings.cells.shapes import shape_of
from spancast.readings.cells.zones import ABBREVIATIONS
from spancast.readings.table.raw import Table

STAMP = "stamp"
"""The kind of a column that has both date and time."""

LABELLED = re.compile(r"(?:he|h|hr|hour|p|sp|q)? ?(\d{1,4})(?:[.,]0+)?[abx*]?", re.IGNORECASE)
"""The number of an hour or a period, as in "HE01", or "02X" for the repeated hour."""

_PARTS = {
    "year": "year|yr|yyyy|jahr|annee|ano|anno",
    "month": "month|mo|mm|monat|mois|mes|mese",
    "day": "day|dy|dd|tag|jour|dia|giorno|dayofmonth",
    "hour": "(opr|delivery|trading|market)?(hour|hr)(s|end|ending|beginning|ofday|number)?"
    "(est|cst|utc)?|he|hh|stunde|heures?|hora|ora|uur|godz(ina)?",
    "minute": "minutes?|min|minuto",
    "period": "(settlement|trading|delivery|time)?(period|interval)(id|number|no)?|sp|tp|isp|ptu"
    "|periodo|halfhour|quarter|slot",
    "time": "time|hhmm|zeit|uhrzeit",
    "zone": "timezone|tz|zeitzone(von)?|utcoffset|offset",
    "repeat": "dstflag|repeatedhour(flag)?",
}
"""The names of columns that hold one part of a time, as `names.key` spells them."""
_TIME_NAME = re.compile(
    r"time|^date|date$|stamp|epoch|unix|^[td]s$|^dt$|datum|zeit|fecha|^day$|utc|^column1$|^issued?$"
)
_ISSUE_NAME = re.compile(
    r"issue|^init|^run(time|date)?(utc)?$|^modelrun|reference|^reftime|^origin|^basetime|cutoff"
    r"|publi|creat|updat|modif|lastchanged|export|^evaluatedat|^forecast(made|created)"
)
_END_WORDS = {
    "end",
    "ending",
    "ende",
    "bis",
    "to",
    "until",
    "fin",
    "fine",
    "hasta",
    "he",
    "till",
    "tot",
}
_START_WORDS = {"start", "starting", "begin", "beginning", "from", "von", "van", "debut", "inicio"}
_COUNT_RANGES = ((2e4, 7e4), (1.9e7, 2.2e7), (3e8, 4.2e9), (1.9e11, 4.2e12), (1.9e13, 4.2e18))
"""Numbers that can be times: spreadsheet serials, packed digits, and counts from 1970."""


@dataclass(frozen=True)
class Roles:
    """Positions of the columns that make up the time."""

    main: int | None
    """Whole stamps, or dates."""
    parts: dict[str, int]
    """Columns named as in `_PARTS`, "clock" for times of day, and "half" for AM and PM."""
    local: int | None = None
    """Local stamps beside a main column in UTC."""
    unused: tuple[int, ...] = ()
    """Other columns of dates and times, which are no readings either."""

    @property
    def columns(self) -> list[int]:
        """The positions of all the columns that are read for the time."""
        return ([] if self.main is None else [self.main]) + list(self.parts.values())


@lru_cache(maxsize=4096)
def part_called(name: str) -> str | None:
    """The part of a time, such as "hour", that a column of this name holds; otherwise None."""
    plain = names.key(re.sub(r"\(.*\)", "", name))
    return next((part for part, pattern in _PARTS.items() if re.fullmatch(pattern, plain)), None)


@lru_cache(maxsize=4096)
def names_an_end(name: str) -> bool:
    """Whether a column's name says that it holds the ends of periods, as "Hour Ending" does."""
    found = _END_WORDS.intersection(names.words(name))
    return bool(found or re.search("^endtime|hourend|intervalend", names.key(name)))


def names_a_start(name: str) -> bool:
    return bool(_START_WORDS.intersection(names.words(name)) or "start" in names.key(name))


@lru_cache(maxsize=4096)
def names_an_issue(name: str) -> bool:
    """Whether a column's name says when a row was made or published, and not what it is about."""
    return bool(_ISSUE_NAME.search(names.key(name)))


def names_utc(name: str) -> bool:
    return bool(re.search(r"(utc|gmt)(?!\d)", names.key(name)))


def column_kind(table: Table, at: int) -> str:
    """What most of a sample of a column's cells are: STAMP, or one of the kinds in `cells`."""
    column = table.columns[at]
    if column.dtype.kind != "S":
        return STAMP if column.dtype.kind == "M" else NUMBER
    cells = table.sample(at)
    kinds = [kind for kind in map(kind_of, cells) if kind != EMPTY]
    kind = max((DATE, NUMBER, CLOCK, TEXT), key=kinds.count) if kinds else EMPTY
    forms = (stamps.form_of(shape_of(cell)) for cell in cells)
    return STAMP if kind == DATE and any(form and form.clock for form in forms) else kind


def find_roles(table: Table, time_column: str | None) -> Roles:
    """Find the columns of the time, among those of --time-column if it is given.

    Whole stamps are preferred. Next come dates with a time of day or a period, and then columns of
    year, month and day. A column of issue times is used only if there is no other.
    """
    kinds = [column_kind(table, at) for at in range(len(table.names))]
    allowed = _named_columns(table, time_column, kinds) if time_column else range(len(kinds))
    unused = tuple(at for at, kind in enumerate(kinds) if kind in (STAMP, DATE, CLOCK))
    issues = [at for at, name in enumerate(table.names) if names_an_issue(name)]
    unused += tuple(at for at in issues if kinds[at] == NUMBER and _counts_time(table, at, False))
    parts = _parts(table, kinds, allowed, told=bool(time_column))
    labels: dict[str, int] = {part: parts[part] for part in ("zone", "repeat") if part in parts}

    def of_kind(*wanted: str) -> list[int]:
        return [at for at in allowed if kinds[at] in wanted]

    whole = [at for at in of_kind(STAMP) if not names_an_issue(table.names[at])]
    in_day = parts.keys() & {"clock", "hour", "period", "time"}
    days = [at for at in of_kind(DATE) if not names_an_issue(table.names[at])] or of_kind(DATE)
    days.sort(key=lambda at: names_an_end(table.names[at]))
    if in_day and len(whole) == 1 and _only_midnights(table, whole[0]):
        whole, days = [], whole
    if not whole and not (days and in_day) and not {"year", "month", "day"} <= parts.keys():
        counts = [at for at in of_kind(NUMBER) if _counts_time(table, at, bool(time_column))]
        counts.sort(key=lambda at: at in issues)
        if counts and {parts[part] for part in in_day} - {counts[0]}:
            days = counts[:1] if _only_midnights(table, counts[0]) else []
        whole = [] if days else counts[:1] or of_kind(STAMP)
    if whole:
        main = _choose(table, whole)
        is_end = names_an_end(table.names[main])
        alike = (at for at in whole if names_an_end(table.names[at]) == is_end)
        local = (at for at in alike if not names_utc(table.names[at]))
        beside = next(local, None) if names_utc(table.names[main]) else None
        return Roles(main, labels, beside, unused)
    if days:
        calendar = ("year", "month", "day")
        rest = {part: at for part, at in parts.items() if part not in calendar}
        return Roles(days[0], rest, unused=unused + tuple(parts.values()))
    if {"year", "month", "day"} <= parts.keys():
        return Roles(None, parts, unused=unused)
    titles = names.listed([table.names[at] for at in allowed])
    raise InputError(
        f"{table.log.name}: no dates were found in {titles}. Name the columns of dates and times "
        "with --time-column, and write them as 2024-03-31 10:00."
    )


def _named_columns(table: Table, time_column: str, kinds: list[str]) -> list[int]:
    """The positions of the columns that --time-column names, as one name or as A,B."""
    if (whole := table.find(time_column)) is not None:
        return [whole]
    wanted = [name.strip() for name in time_column.split(",")]
    if table.columns[-1].dtype.kind == "M" and None in map(table.find, wanted):
        return [len(kinds) - 1]  # a frame's index stands in for the columns of the site's files
    return [table.require(name) for name in wanted]


def _parts(
    table: Table, kinds: list[str], allowed: "range | list[int]", told: bool
) -> dict[str, int]:
    """The position of the column for each part of a time, such as "year", "hour" or "zone".

    "clock" is a column of times of day, and "half" one of AM and PM. `kinds` is each column's kind
    of cell, and `allowed` the columns that may be used. If the user named those (`told`), columns
    of numbers with unknown names are taken as a date's period, or else as year, month, day and so
    on.
    """
    parts: dict[str, int] = {}
    clocks = [at for at in allowed if kinds[at] == CLOCK]
    if clocks:
        parts["clock"] = min(clocks, key=lambda at: names_an_end(table.names[at]))
    for at, name in enumerate(table.names):
        part, cells = part_called(name), table.sample(at)
        # Hours and periods may be labels with a number in them, such as "HE01".
        is_count = kinds[at] == NUMBER or (
            kinds[at] == TEXT and all(map(LABELLED.fullmatch, cells))
        )
        if part == "zone":
            if cells and all(map(_is_zone, cells)):
                parts.setdefault(part, at)
        elif clocks and kinds[at] == TEXT and set(map(str.upper, cells)) <= {"AM", "PM"}:
            parts["half"] = at
        elif part == "repeat" or (part and at in allowed and is_count):
            parts.setdefault(part, at)
    if told and len(allowed) > 1:
        dated = [
            at for at in allowed if kinds[at] in (DATE, STAMP) or _counts_time(table, at, True)
        ]
        nameless = [
            at for at in allowed if kinds[at] == NUMBER and at not in (*parts.values(), *dated)
        ]
        free = ["period"] if dated else ["year", "month", "day", "hour", "minute"]
        parts |= zip((part for part in free if part not in parts), nameless, strict=False)
    return parts


def _is_zone(cell: str) -> bool:
    return cell.upper() in ABBREVIATIONS or bool(re.match(r"(UTC|GMT)?[+-]\d|[A-Z]\w+/[A-Z]", cell))


def has_times_of_day(table: Table) -> bool:
    """Whether any column gives a time of day, so that a row cannot be a whole day."""
    kinds = [column_kind(table, at) for at in range(len(table.names))]
    stamped = (at for at, kind in enumerate(kinds) if kind == STAMP)
    own = (at for at in stamped if not names_an_issue(table.names[at]))
    return CLOCK in kinds or not all(_only_midnights(table, at) for at in own)


def _probes(table: Table, at: int) -> list[str]:
    """The text of a column's first few cells, and of some spread evenly along it."""
    rows = np.unique(np.linspace(0, len(table) - 1, 23).astype(int))
    return [text for row in {*rows, *range(min(5, len(table)))} if (text := table.text(at, row))]


def _only_midnights(table: Table, at: int) -> bool:
    """Whether a column of stamps is really one of dates, as spreadsheets write them.

    Five digits are a spreadsheet's serial day, and eight are YYYYMMDD.
    """
    dates_only = r"\d{5}|\d{8}|.*[ T](0?0:00(:00(\.0+)?)?Z?|12:00(:00)? AM)|[^:]*\D[^:.,]{0,4}"
    probes = _probes(table, at)
    if all(kind_of(text) == NUMBER for text in probes):
        dates_only = r"\d{5}|\d{8}"
    # The last row may be a footer, such as a count of the rows.
    odd = [text for text in probes if not re.fullmatch(dates_only, text)]
    return not odd or (len(probes) > 20 and odd == [table.text(at, len(table) - 1)])


def _counts_time(table: Table, at: int, told: bool) -> bool:
    """Whether a column of numbers holds times, such as epoch seconds or spreadsheet serials.

    The numbers must be of a fitting size. The column must also be the first, have a name like a
    time's, or be one that the user named with --time-column (`told`).
    """
    named = told or _TIME_NAME.search(names.key(table.names[at]))
    if not named and at:
        return False
    texts = [text.replace(",", ".") for text in _probes(table, at)]
    values = [float(text) for text in texts if re.fullmatch(r"\d+(\.\d*)?([eE]\+?\d+)?", text)]
    ranges = _COUNT_RANGES if named else _COUNT_RANGES[1:]  # a load can look like a serial
    return bool(values) and any(low <= np.median(values) < high for low, high in ranges)


def _choose(table: Table, candidates: list[int]) -> int:
    """The one to use of several columns of stamps.

    Stamps that vary through the day come first, then those in UTC or with a zone, then starts
    before ends. A tie goes to the plainest name, and is refused if the columns still differ.
    """
    if len(candidates) == 1:
        return candidates[0]

    def merit(at: int) -> tuple[bool, bool, bool, bool]:
        name, cells = table.names[at], _probes(table, at)
        forms = [stamps.form_of(shape_of(cell)) for cell in cells]
        exact = name in table.zones or any(form and (form.offset or form.zone) for form in forms)
        varies = len(set(cells)) > 1 and not _only_midnights(table, at)
        indexed = at == len(table.names) - 1 and table.columns[at].dtype.kind == "M"
        return varies, exact or names_utc(name), not names_an_end(name), indexed and name == "time"

    merits = {at: merit(at) for at in candidates}
    best = [at for at in candidates if merits[at] == max(merits.values())]
    # In weather models' output, "time" beside "valid_time" is the start of the run.
    for pattern in ("(valid|target).*", "time|timestamp|datetime"):
        plain = [at for at in best if re.fullmatch(pattern, names.key(table.names[at]))]
        if len(plain) == 1:
            return plain[0]
    if merits[best[0]][1] and any(names_utc(table.names[at]) for at in best):
        return next(at for at in best if names_utc(table.names[at]))
    if all(_probes(table, at) == _probes(table, best[0]) for at in best):
        return best[0]
    raise InputError(
        f"{table.log.name}: {names.listed([table.names[at] for at in best], ' and ')} "
        "could each be the time. Pass --time-column."
    )
