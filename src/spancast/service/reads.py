"""What the service reads from the folder. Files are replaced whole, so no read waits."""

import csv
import io
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from starlette.exceptions import HTTPException

from spancast.errors import Interface
from spancast.fleet.outcome import Outcome
from spancast.fleet.summary import Row, concerns_of, latest_moment, ranked
from spancast.fleet.survey import Survey
from spancast.notes import Note, without_paths
from spancast.operation.folder import STATUS, SiteFolder, version_of
from spancast.operation.health import Health, recent_health
from spancast.operation.update import current, opened, update
from spancast.service.schemas import Explained, LatestForecast, SiteHealth, SiteState
from spancast.storage.locks import BusyError, locked

_TEXT_COLUMNS = ("time", "source")


def rows_of(survey: Survey) -> list[Row]:
    """The sites and then the groups, each with its concerns, and the worst first."""
    sites, groups = ranked(survey.all(may_be_old=True))
    return sites + groups


def state_of(outcome: Outcome, concerns: list[Note]) -> SiteState:
    texts = [without_paths(note.spelled(Interface.HTTP)) for note in concerns]
    if outcome.failed:
        return SiteState(name=outcome.name, status="failed", cause=texts[0], concerns=[])
    return SiteState(name=outcome.name, status="ok", cause=None, concerns=texts)


def concerns_at(folder: SiteFolder, survey: Survey) -> Row:
    """One site's outcome, and what is worth a look about it in its fleet."""
    outcome = survey.outcomes(folder)[0]
    return outcome, concerns_of(outcome, latest_moment([outcome, *survey.all(may_be_old=True)]))


def require_model(folder: SiteFolder) -> None:
    if not folder.model.is_file():
        why = folder.cause_of_failure() or "It is a group's total: turn to its sites."
        raise HTTPException(409, f"{folder.name} has no model. {why}")


def forecast_table(folder: SiteFolder) -> bytes:
    if _is_behind_model(folder):
        # If the lock is held, its holder is about to publish.
        with suppress(BusyError), locked(folder.model, patience=0):
            if _is_behind_model(folder):
                with opened(folder.model) as model:
                    update(model, folder.model, in_fleet=True)
    try:
        return folder.forecast.read_bytes()
    except FileNotFoundError:
        if cause := folder.cause_of_failure():
            raise HTTPException(409, f"The site failed, and has no forecast. {cause}") from None
        raise BusyError("The site's first forecast is being made. Ask again.") from None


def latest_forecast(folder: SiteFolder) -> LatestForecast:
    rows = list(csv.DictReader(io.StringIO(forecast_table(folder).decode())))
    issued = {row.pop("issued") for row in rows}.pop()

    def cell(name: str, text: str) -> str | float | None:
        return text if name in _TEXT_COLUMNS else float(text) if text else None

    cells = [{name: cell(name, text) for name, text in row.items()} for row in rows]
    told = status.notes if (status := folder.status()) else ()
    notes = [without_paths(note.spelled(Interface.HTTP)) for note in told]
    return LatestForecast(site=folder.name, issued=issued, rows=cells, warnings=notes)


def explanation_of(folder: SiteFolder) -> Explained:
    require_model(folder)
    return _explained(folder, version_of(folder.model))


def health_of(folder: SiteFolder, states: Survey) -> SiteHealth:
    status = None if folder.model.is_file() else folder.status()
    if not (health := status.health if status else None):
        require_model(folder)
        health = _health(folder, version_of(folder.model))
    return SiteHealth(**state_of(*concerns_at(folder, states)).model_dump(), health=health)


def written_at(path: Path) -> float:
    """Zero for a file that is not there."""
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


def _is_behind_model(folder: SiteFolder) -> bool:
    """After `spancast fit`, a save from Python, or a kill between the two writes."""
    later = (folder.path / STATUS, folder.forecast, folder.failure)
    saved = written_at(folder.model)
    return all(saved > written_at(path) for path in later)


@lru_cache(maxsize=256)
def _explained(folder: SiteFolder, version: object) -> Explained:
    explanation = current(folder.model).site.explain_last()
    return Explained(site=folder.name, text=explanation.text, facts=explanation.facts)


@lru_cache(maxsize=4096)
def _health(folder: SiteFolder, version: object) -> Health:
    return recent_health(current(folder.model))
