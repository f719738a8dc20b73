"""Files that hold several tables one after another, as Open-Meteo's and AEMO's do."""

import re

from spancast.arrays import DAY
from spancast.readings.cells.names import bare_key

_HEAD = 1 << 14
"""How many bytes of a file or section are examined to tell what it holds."""
_MOST = 100
_VALUE = re.compile(rb"""(?:^|[,;\t])[\s"'(+-]*\d|\d:\d\d""")
_NEXT_TABLE = re.compile(rb"\n[ \t\r,;]*\n(?= *[A-Za-z\"][^\n]*[,;\t])|\n(?=I,)")
"""A blank line before a row of names, or the "I" record that is AEMO's header."""
_DATE = re.compile(rb"\d+[-/.:]\d+[-/.:]\d+(?:[ T]\d+:[\d:]+)?")
_OPEN_METEO = re.compile(rb"utc[_ ]?offset[_ ]?seconds", re.IGNORECASE)
_EPOCH = re.compile(rb"\b\d{9,10}\b")
_CLOCKED = re.compile(rb"(?:\W*\d+\W*[,;\t])?[^,;\t]*(?:\d:\d\d|\d{5}\.\d)")


def sections_of(data: bytes) -> list[slice]:
    """The span of bytes of each table. A file is searched whole only if its head shows a second."""
    starts, last = [0], b""
    for found in _NEXT_TABLE.finditer(data) if _NEXT_TABLE.search(data, 0, _HEAD) else ():
        header = _first_line(data, found.end())
        if (header.startswith(b"I,") or not _VALUE.search(header)) and header != last:
            starts.append(found.end())
            last = header
        if len(starts) > _MOST:
            break
    return list(map(slice, starts, [*starts[1:], len(data)]))


def main_section(data: bytes, column: str | None) -> slice:
    """The span of bytes of the main table, in a file that may hold several.

    Tables with dates and numbers come first, then those whose header has `column`, then the
    longest. It is the whole file if no table has dates.
    """
    found = sections_of(data)
    if len(found) == 1:
        return found[0]

    def merit(section: slice) -> tuple[bool, bool, int]:
        lines = data[section.start : min(section.stop, section.start + _HEAD)].split(b"\n")
        dated = [line for line in lines[1:] if _DATE.search(line)]
        # A block of details has dates too, but no number beside them.
        has_rows = any(re.search(rb"\d", _DATE.sub(b"", line)) for line in dated)
        titles = re.sub(rb"[,;\t|]", b" ", lines[0]).decode(errors="replace")
        named = bool(column and not column.isdecimal() and bare_key(column) in bare_key(titles))
        size = data.count(b"\n", section.start, section.stop) if dated else 0
        return has_rows, named and bool(dated), size

    best = max(reversed(found), key=merit)
    return best if merit(best)[2] else slice(0, len(data))


def within_days(data: bytes) -> list[slice]:
    """The spans of bytes of an Open-Meteo file's hourly and finer tables, finest last.

    Its tables of daily and of current values are left out. Any other file gives an empty list.
    """
    if not (marker := _OPEN_METEO.search(data, 0, _HEAD)):
        return []
    details, *others = (one for one in sections_of(data) if one.stop > marker.start())
    below = data[marker.end() : details.stop].split(b"\n")[1:]
    places = sum(bool(re.search(rb"\d", line)) for line in below)

    def is_series(section: slice) -> bool:
        """Whether a table has several rows for a location, less than a day apart."""
        lines = data[section].strip().split(b"\n", places + 1)[1:]
        if len(lines) <= places:
            return False
        epochs = [int(found[0]) for line in lines[:2] if (found := _EPOCH.search(line))]
        return (
            epochs[1] - epochs[0] < DAY if len(epochs) == 2 else any(map(_CLOCKED.match, lines[:2]))
        )

    return list(filter(is_series, reversed(others)))


def _first_line(data: bytes, start: int) -> bytes:
    return data[start : start + _HEAD].split(b"\n", 1)[0].strip()
