"""What became of one site or total, whatever went wrong on the way."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from spancast.errors import InputError
from spancast.notes import Note, collected, distinct
from spancast.operation.folder import SiteFolder
from spancast.operation.health import Health
from spancast.operation.status import Status
from spancast.storage.locks import locked

FORECASTS, SCORES, RECEIPT = "forecasts.csv", "scores.json", "backtest.receipt"
LEFT = "left as it was"
"""The action of a site that could not be issued at `--issued`. Its files stay."""


@dataclass(frozen=True)
class Outcome:
    name: str
    action: str
    """fitted, refitted, updated, backtested, totalled, failed, or left as it was."""
    notes: tuple[Note, ...] = ()
    """The cause of a failure, or the warnings."""
    issued: str | None = None
    moment: int | None = None
    """`issued`, in seconds."""
    health: Health | None = None
    width: float | None = None
    """Of a total's band, as a share of the width of the summed bounds."""
    due: int | None = None
    """The moment after which newer readings should have come."""
    credit: str | None = None

    @classmethod
    def of(cls, name: str, action: str, status: Status) -> Self:
        return cls(name, action, **vars(status))

    @property
    def failed(self) -> bool:
        return self.action in ("failed", LEFT)


def attempt(out: Path, testing: bool, name: str, work: Callable[[SiteFolder], Outcome]) -> Outcome:
    """Do the work under the folder's lock. If it fails, withdraw what it would have replaced."""
    try:
        folder = SiteFolder.named(out, name)
        # A backtest touches no live file, so it need not hold up the live ones.
        with locked(folder.path / FORECASTS if testing else folder.model):
            try:
                with collected() as notes:
                    outcome = work(folder)
                return replace(outcome, notes=tuple(distinct(outcome.notes, notes)))
            except Exception as fault:
                if isinstance(fault, InputError) and "--issued " in fault.message and not testing:
                    return Outcome(name, LEFT, (Note.of_failure(fault),))
                with suppress(OSError):
                    _withdraw(folder, Note.of_failure(fault).sentence, testing)
                raise
    except Exception as fault:
        return Outcome(name, "failed", (Note.of_failure(fault),))


def raising(fault: Exception) -> Callable[[SiteFolder], Outcome]:
    def work(_: SiteFolder) -> Outcome:
        raise fault

    return work


def _withdraw(folder: SiteFolder, cause: str, testing: bool) -> None:
    if testing:
        for name in (RECEIPT, FORECASTS, SCORES):
            (folder.path / name).unlink(missing_ok=True)
    else:
        folder.fail(cause)
