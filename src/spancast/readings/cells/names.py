"""The matching of column names, whatever their case, accents and spacing, and their quoting."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

from spancast.errors import InputError
from spancast.readings.cells.units import without_unit

_LISTED = 25
"""The most names that one message lists."""


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words of a name, in lower case: "HourUTC" and "hour_utc" have the same."""
    plain = unicodedata.normalize("NFKD", name)
    plain = "".join(letter for letter in plain if not "\u0300" <= letter <= "\u036f")
    plain = re.sub(r"(?<=[a-z])(?=[A-Z][A-Za-z])", " ", plain)
    return tuple(re.findall(r"[^\W_]+", plain.casefold()))


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A name reduced for comparing: its words in lower case, with nothing between them."""
    return "".join(words(name))


@lru_cache(maxsize=4096)
def bare_key(name: str) -> str:
    """The `key` of a name without its unit, so that "load" matches "Load [MW]"."""
    # ENTSO-E ends the name of what was generated so, beside a plant's "Actual Consumption".
    return re.sub("(?<=.)actualaggregated$", "", key(without_unit(name)))


def find(wanted: str, names: Sequence[str], place: str) -> int | None:
    """The position of a column, by its name with or without its unit, or by its number from 1.

    It is None if no column fits. A name that fits several is refused, and `place` names the source
    in that message.
    """
    if names.count(wanted) == 1:
        return names.index(wanted)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    for reduce in (str.casefold, key, bare_key):
        found = [at for at, name in enumerate(names) if reduce(name) == reduce(wanted) != ""]
        if len(found) == 1:
            return found[0]
        if found:
            numbers = " and ".join(str(at + 1) for at in found[:_LISTED])
            raise InputError(
                f'{place}: "{wanted}" fits columns {numbers}. Give its whole name or its number.'
            )
    return None


def require(wanted: str, names: Sequence[str], place: str) -> int:
    """As `find`, but an unknown name is refused. `place` names the source in the message."""
    if (found := find(wanted, names, place)) is None:
        advice = suggest(wanted, names)
        if not wanted.isascii() and not advice.isascii():
            advice += " If the names are garbled, pass --encoding, such as cp1252."
        raise InputError(f"{place} has no column {quoted(wanted)}. {advice}")
    return found


def suggest(wanted: str, names: Sequence[str]) -> str:
    """A sentence that offers the names nearest to the one wanted, or else all of them."""
    by_key = {key(name): name for name in names}
    near = [one for one in by_key if key(wanted) and key(wanted) in one]
    near += get_close_matches(key(wanted), by_key, 3)
    if near:
        return f"Did you mean {listed([by_key[one] for one in dict.fromkeys(near)], ' or ')}?"
    return f"Choose from {listed(names)}."


def listed(names: Sequence[str], between: str = ", ") -> str:
    """Names in quotes for a message, cut short if there are many."""
    shown = between.join(quoted(name) for name in names[:_LISTED])
    return shown + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")


def quoted(text: str) -> str:
    """A file's own text, fit for a one-line message in a terminal."""
    return '"' + "".join(letter if letter.isprintable() else " " for letter in text[:80]) + '"'


def unique(names: Sequence[str]) -> list[str]:
    """The names made distinct: a repeated one gets its position from 1, as in "power (3)"."""
    seen: dict[str, int] = {}
    return [
        name if seen.setdefault(name, at) == at else f"{name} ({at + 1})"
        for at, name in enumerate(names)
    ]
