"""What the service reads from a fleet's folder. Files are replaced whole, so no read waits."""

import csv
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from starlette.exceptions import HTTPException

from spancast.errors import InputError
from spancast.fleet.summary import Outcome, Row, concerns_of, latest_moment, ranked
from spancast.fleet.survey import Survey, all_sites, find_site
from spancast.notes import Note
from spancast.operation.day_ahead import joined_tables
from spancast.operation.folder import DAY_AHEAD, STATUS, SiteFolder, version_of
from spancast.operation.health import Health, recent_health
from spancast.operation.status import Status
from spancast.operation.update import current, opened, update
from spancast.readings.sources.files import AUDIT_COLUMNS
from spancast.service.problems import status_and_detail
from spancast.service.schemas import Explained, SiteForecast, SiteHealth, SiteState, told_as
from spancast.storage.locks import BusyError, locked


def survey_of(request: Request) -> Survey:
    """The service's `Survey`: its view of the state of every site in the fleet's folder."""
    survey: Survey = request.app.state.survey
    return survey


async def with_fresh_totals(request: Request) -> None:
    """A dependency of the routes that show the whole fleet: its groups first follow any posts."""
    await request.app.state.totals.before_reading()


async def _site(request: Request, name: str) -> SiteFolder:
    """The folder of the site that a request's path names."""
    if folder := find_site(survey_of(request).root, name):
        if request.method == "GET":
            await request.app.state.totals.before_reading(folder.name)
        return folder
    raise HTTPException(404, "There is no such site in this fleet. /sites lists them.")


Site = Annotated[SiteFolder, Depends(_site)]


Read = TypeVar("Read")
_TEXT_COLUMNS = ("time", "source", *AUDIT_COLUMNS)


def rows_of(survey: Survey) -> list[Row]:
    """The sites and then the groups, each with its concerns, and the worst first."""
    sites, groups = ranked(survey.all(may_be_old=True))
    return sites + groups


def state_of(outcome: Outcome, concerns: list[Note]) -> SiteState:
    """A site's entry in the list of sites."""
    told = told_as(concerns)
    return SiteState(
        name=outcome.name,
        status="failed" if outcome.failed else "ok",
        cause=told.warnings[0] if outcome.failed else None,
        concerns=[] if outcome.failed else told.warnings,
        notes=told.notes,
        overloads=list(outcome.overloads),
    )


def concerns_at(folder: SiteFolder, survey: Survey) -> Row:
    """The result of a site's last run, and the notes on it that need a look.

    The rest of the fleet is read too, since a site may be late beside the others.
    """
    outcome = survey.outcomes(folder)[0]
    outcome = outcome.as_of(present := latest_moment([outcome, *survey.all(may_be_old=True)]))
    return outcome, concerns_of(outcome, present)


def require_model(folder: SiteFolder) -> None:
    """Refuse a request that needs a model, if the folder is a total's or a failed new site's."""
    if not folder.model.is_file():
        why = folder.cause_of_failure() or "It is a group's total: turn to its sites."
        raise HTTPException(409, f"{folder.name} has no model. {why}")


def forecast_table(folder: SiteFolder) -> bytes:
    """A site's newest forecast as CSV. If its model is newer than that, it is issued first."""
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


def day_ahead_table(folder: Path) -> bytes:
    """The bids that stood at the last gate, as CSV: of one site's folder, or of the fleet's."""
    try:
        return (folder / DAY_AHEAD).read_bytes()
    except FileNotFoundError:
        advice = "That needs --gate 11:00, and a forecast that was issued by that time."
        raise HTTPException(404, f"There is no day-ahead file. {advice}") from None


def latest_forecast(folder: SiteFolder) -> SiteForecast:
    """A site's newest forecast for JSON, with its notes."""
    table, status = forecast_table(folder), folder.status() or Status()
    return as_forecast(folder, table, status.notes, status.credit, status.weather_run)


def as_forecast(
    folder: SiteFolder,
    table: bytes,
    notes: Sequence[Note] = (),
    credit: str | None = None,
    weather_run: str | None = None,
) -> SiteForecast:
    """The CSV text of one issue as rows of numbers."""

    def cell(name: str, text: str) -> str | float | None:
        return text if name in _TEXT_COLUMNS else float(text) if text else None

    rows = list(csv.DictReader(io.StringIO(table.decode())))
    return SiteForecast(
        site=folder.name,
        issued=rows[0]["issued"],
        rows=[{name: cell(name, row[name]) for name in row if name != "issued"} for row in rows],
        weather_run=weather_run,
        weather_credit=credit,
        **vars(told_as(notes)),
    )


def of_every_site(
    root: Path, read: Callable[[SiteFolder], Read]
) -> tuple[list[Read], dict[str, str]]:
    """What `read` gives for each site and group, and the cause wherever it fails, by name."""
    found, failed = [], {}
    for folder in all_sites(root):
        try:
            found.append(read(folder))
        except (HTTPException, InputError, OSError) as fault:
            failed[folder.name] = status_and_detail(fault)[1]
    return found, failed


def all_forecasts_table(root: Path) -> bytes:
    """Every newest forecast in one CSV table. A column that a site lacks is blank in its rows."""
    tables, _ = of_every_site(root, lambda folder: (folder.name, forecast_table(folder)))
    return joined_tables(dict(tables))


def explanation_of(folder: SiteFolder) -> Explained:
    """The explanation of a site's last forecast, cached until its model changes."""
    require_model(folder)
    return _explained(folder, version_of(folder.model))


def health_of(folder: SiteFolder, survey: Survey) -> SiteHealth:
    """A site's state and recent scores. A total has no model, so its scores are in its status."""
    status = None if folder.model.is_file() else folder.status()
    if not (health := status.health if status else None):
        require_model(folder)
        health = _health(folder, version_of(folder.model))
    return SiteHealth(**state_of(*concerns_at(folder, survey)).model_dump(), health=health)


def written_at(path: Path) -> float:
    """When a file was last written, in seconds from 1970; zero if it is not there."""
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


def _is_behind_model(folder: SiteFolder) -> bool:
    """Whether a model is newer than its forecast, as after a save from Python or a kill."""
    later = (folder.path / STATUS, folder.forecast, folder.failure)
    saved = written_at(folder.model)
    return all(saved > written_at(path) for path in later)


@lru_cache(maxsize=256)
def _explained(folder: SiteFolder, version: object) -> Explained:
    """A site's explanation. `version` identifies its model's file, and only keys the cache."""
    site = current(folder.model).site
    found, credit = site.explain_last(), site.weather_credit
    return Explained(site=folder.name, text=found.text, facts=found.facts, weather_credit=credit)


@lru_cache(maxsize=4096)
def _health(folder: SiteFolder, version: object) -> Health:
    """A site's recent scores. `version` identifies its model's file, and only keys the cache."""
    return recent_health(current(folder.model))
