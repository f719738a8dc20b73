"""The one way to tell the user something about a job that was done: a `Note`.

Code that finds something returns a note, or passes it to `tell`. Whoever runs a job gathers what
is told with `collected`, and shows it on its page, in its status or in its answer. A note that
nobody collects becomes a Python warning, which the command prints.
"""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

from spancast.errors import InputError, Interface, SpancastWarning, spelled

_FOLDER = r"[^/\\\s:](?:[^/\\:\n]*[^/\\\s:])?"
_FOLDERS = re.compile(rf"""(?<![^\s"'(=])(?:[A-Za-z]:)?[/\\](?:{_FOLDER}[/\\])+""")


class Note(str):
    """Something that the user should know. As a string, it is its whole text in Python's spelling.

    Attributes:
        code: The kind of note, for programs, such as "readings-late". The wording may change
            between releases, and the code does not.
        sentence: What was found, in whole sentences.
        remedy: What the user can do about it, if anything. It names options as the command does,
            and `spelled` gives them in any other interface's way.
        site: The site that it is about, where several are shown together.
        span: The first and last time that it is about, in ISO 8601 on the site's clock.
    """

    code: str
    sentence: str
    remedy: str
    site: str | None
    span: tuple[str, str] | None

    def __new__(
        cls,
        code: str,
        sentence: str,
        remedy: str = "",
        site: str | None = None,
        span: tuple[str, str] | None = None,
    ) -> Self:
        note = super().__new__(cls, _text(sentence, remedy, site, Interface.PYTHON))
        vars(note).update(code=code, sentence=sentence, remedy=remedy, site=site, span=span)
        return note

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.code, self.sentence, self.remedy, self.site, self.span

    def spelled(self, interface: Interface) -> str:
        """The whole text, with options named as this interface takes them."""
        return _text(self.sentence, self.remedy, self.site, interface)

    def about(self, site: str) -> "Note":
        """This note as a group shows it, led by its member's name unless it already has one."""
        return Note(self.code, self.sentence, self.remedy, self.site or site, self.span)

    def to_record(self, interface: Interface = Interface.COMMAND) -> dict[str, Any]:
        """The five fields, for JSON. Keep the default spelling if they are to be read back."""
        words = {name: spelled(getattr(self, name), interface) for name in ("sentence", "remedy")}
        return {"code": self.code, "site": self.site, "span": self.span, **words}

    @classmethod
    def from_record(cls, record: Mapping[str, Any] | str) -> Self:
        """Read what `to_record` wrote, or the bare text that earlier releases kept."""
        if isinstance(record, str):
            return cls("note", record)
        span = record["span"] and tuple(record["span"])
        return cls(record["code"], record["sentence"], record["remedy"], record["site"], span)

    @classmethod
    def of_failure(cls, fault: Exception, code: str = "failed") -> Self:
        """The cause of an exception, in one line."""
        if isinstance(fault, InputError):
            return cls(code, fault.message)
        if isinstance(fault, OSError) and fault.filename:
            return cls(code, f"{fault.filename}: {fault.strerror}.")
        return cls(code, " ".join(f"{type(fault).__name__}: {fault}".split()))


def _text(sentence: str, remedy: str, site: str | None, interface: Interface) -> str:
    words = spelled(f"{sentence} {remedy}".strip(), interface)
    return f"{site}: {words}" if site else words


def spelled_all(lines: Iterable[str], interface: Interface) -> list[str]:
    """Lines of text, of which those that are notes name options as this interface does."""
    return [line.spelled(interface) if isinstance(line, Note) else line for line in lines]


def without_paths(message: str) -> str:
    """Cut each absolute path down to its file's name.

    Pages and HTTP answers are passed around, and their readers need not see this machine's folders.
    """
    return _FOLDERS.sub("", message)


def distinct(*lists: Iterable[Note]) -> list[Note]:
    """The notes of all these lists in order, each once."""
    return list(dict.fromkeys(note for notes in lists for note in notes))


@dataclass
class _Collector:
    refused: Collection[str]
    passes_on: bool
    notes: list[Note] = field(default_factory=list)


_collectors: ContextVar[tuple[_Collector, ...]] = ContextVar("collectors", default=())


def tell(*notes: Note) -> None:
    """Give notes to the innermost `collected` block or, if there is none, raise them as warnings.

    A block takes each note once, and hands it outwards only if it has `pass_on`. A note whose code
    any open block refuses raises an `InputError`.
    """
    collectors = _collectors.get()
    for note in notes:
        if any(note.code in collector.refused for collector in collectors):
            raise InputError(note.sentence)
        for collector in reversed(collectors):
            if note in collector.notes:
                break
            collector.notes.append(note)
            if not collector.passes_on:
                break
        else:
            warnings.warn(SpancastWarning(note), stacklevel=3)


@contextmanager
def collected(*, pass_on: bool = False, refuse: Collection[str] = ()) -> Iterator[list[Note]]:
    """Gather the notes that this thread tells inside the block, each once, as they come.

    Args:
        pass_on: Whether they also go on to an outer collector, or to Python's warnings.
        refuse: The codes of notes that raise an `InputError` in place of being told.
    """
    collector = _Collector(refuse, pass_on)
    token = _collectors.set((*_collectors.get(), collector))
    try:
        yield collector.notes
    finally:
        _collectors.reset(token)
