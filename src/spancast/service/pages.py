"""The fleet's page and each site's, made from the folder as it now stands."""

from functools import lru_cache

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from spancast.fleet.page import fleet_page
from spancast.notes import Note
from spancast.operation.folder import (
    FLEET_PAGE,
    FORECAST,
    SITE_PAGE,
    SiteFolder,
    folder_name,
    version_of,
)
from spancast.operation.update import current, site_html
from spancast.report.page import SCRIPT, script_bytes
from spancast.service import reads
from spancast.service.lookup import Site, states_of

_HEADERS = {
    "Cache-Control": "no-store",
    "Refresh": "300",
    "Content-Security-Policy": "frame-ancestors 'self'",
}
# The addresses mirror the fleet's folder, so the pages' links are the same in both.
router = APIRouter(include_in_schema=False)


@router.get("/")
def get_home() -> Response:
    return RedirectResponse(f"sites/{FLEET_PAGE}")


@router.get(f"/sites/{FLEET_PAGE}")
def get_fleet_page(request: Request) -> Response:
    states = states_of(request)

    def file_of(name: str) -> str:
        folder = SiteFolder(states.root / folder_name(name))
        return SITE_PAGE if folder.model.exists() or folder.page.exists() else FORECAST

    return HTMLResponse(fleet_page(states.all(may_be_old=True), file_of).html(), headers=_HEADERS)


@router.get(f"/sites/{SCRIPT}")
def get_script() -> Response:
    headers = {"Cache-Control": "private, max-age=86400"}
    return Response(script_bytes(), media_type="text/javascript", headers=headers)


@router.get(f"/sites/{{name}}/{SITE_PAGE}")
def get_site_page(site: Site, request: Request) -> Response:
    reads.forecast_table(site)  # refuses a failed site, and issues one that is behind its model
    status = site.status()
    if site.model.is_file() and not (status and status.is_total):
        notes = tuple(reads.concerns_at(site, states_of(request))[1])
        return HTMLResponse(_page_of(site, version_of(site.model), notes), headers=_HEADERS)
    if not site.page.is_file():
        raise HTTPException(404, f"This total has no page. Its table is {FORECAST}.")
    return HTMLResponse(site.page.read_bytes(), headers=_HEADERS)


@lru_cache(maxsize=64)
def _page_of(folder: SiteFolder, version: object, notes: tuple[Note, ...]) -> str:
    model = current(folder.model)
    return site_html(folder.name, model, model.site.last_forecast(), notes)
