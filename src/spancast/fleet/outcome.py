"""What became of one site or total in a run, and how a failure is left in its folder."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from spancast.errors import InputError
from spancast.notes import Note, collected, distinct
from spancast.operation.folder import SiteFolder
from spancast.operation.status import Status
from spancast.storage.locks import locked

LEFT = "left as it was"
"""The action of a site that could not be issued at `--issued`. Its files stay."""
_MOST_NAMED = 5
"""So many sites are named in one sentence, and the rest are counted."""


@dataclass(frozen=True)
class Outcome(Status):
    """A site's status after a run. If it failed, its one note is the cause."""

    name: str
    action: str
    """fitted, refitted, updated, backtested, totalled, failed, or left as it was."""
    is_group: bool = False

    @classmethod
    def of(cls, name: str, action: str, status: Status) -> Self:
        return cls(name, action, status.is_total, **vars(status))

    @classmethod
    def of_failure(cls, name: str, fault: Exception) -> Self:
        """The outcome of a site whose run raised `fault`.

        A slip in `--issued` is no fault of the site's, so it is then left as it was, with its
        forecast.
        """
        is_slip = isinstance(fault, InputError) and "--issued " in fault.message
        return cls(name, LEFT if is_slip else "failed", notes=(Note.of_failure(fault),))

    @property
    def failed(self) -> bool:
        return self.action in ("failed", LEFT)


def fail(out: Path, name: str, fault: Exception, is_meter: bool = False) -> Outcome:
    """Withdraw a site's or a group's live forecast, and leave the cause in its folder."""
    if (outcome := Outcome.of_failure(name, fault)).action != LEFT:
        with suppress(InputError, OSError), locked((folder := SiteFolder.named(out, name)).model):
            folder.fail(outcome.notes[0].sentence, is_meter)
    return outcome


def attempt(name: str, work: Callable[[], Outcome], on_fault: Callable[..., Outcome]) -> Outcome:
    """The work's outcome with the notes that it told, or else `on_fault(name, exception)`."""
    try:
        with collected() as notes:
            outcome = work()
    except Exception as fault:
        return on_fault(name, fault)
    return replace(outcome, notes=tuple(distinct(outcome.notes, notes)))


def named(names: Iterable[str], most: int = _MOST_NAMED) -> str:
    """Such as "a, b and c", or "a, b, c, d, e and 20 more"."""
    shown = list(names)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def digest(notes: Mapping[str, Iterable[Note]]) -> list[Note]:
    """Many sites' notes, each led by its site's name. Past five sites, a code is only counted."""
    by_code: dict[str, dict[str, list[Note]]] = {}
    for name, own in notes.items():
        for note in own:
            by_code.setdefault(note.code, {}).setdefault(name, []).append(note)
    found = []
    for code, sites in by_code.items():
        names = list(sites)
        found += [note.about(name) for name in names[:_MOST_NAMED] for note in sites[name]]
        if rest := names[_MOST_NAMED:]:
            found.append(Note(code, f"The same kind of note ({code}) is on {named(rest)}."))
    return found
