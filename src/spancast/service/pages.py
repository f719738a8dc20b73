"""The pages for a browser: the fleet's, each site's and the API's, as the folder now stands."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from spancast.fleet.page import fleet_page
from spancast.notes import Note
from spancast.operation.folder import (
    FLEET_PAGE,
    FORECAST,
    OVERLOADS,
    SITE_PAGE,
    SiteFolder,
    folder_name,
    version_of,
)
from spancast.operation.update import current, site_html
from spancast.report.page import SCRIPT, Block, Details, Link, Page, Section, Table, script_bytes
from spancast.service import reads
from spancast.service.problems import MEANINGS
from spancast.service.reads import Site, survey_of
from spancast.service.schemas import MAX_BODY_BYTES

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


@router.get(f"/sites/{FLEET_PAGE}", dependencies=[Depends(reads.with_fresh_totals)])
def get_fleet_page(request: Request) -> Response:
    """The page of all sites, with links to the service's own tables."""
    survey = survey_of(request)

    def file_of(name: str) -> str:
        folder = SiteFolder(survey.root / folder_name(name))
        return SITE_PAGE if folder.model.exists() or folder.page.exists() else FORECAST

    page = fleet_page(survey.all(may_be_old=True), file_of)
    links = [Link(name, f"../{name}") for name in ("forecasts.csv", OVERLOADS)]
    page = replace(page, links=[*page.links, *links, Link("The API", "../docs")])
    return HTMLResponse(page.html(), headers=_HEADERS)


@router.get("/docs")
def get_api_page(request: Request) -> Response:
    """The API as a page to read, made from its OpenAPI schema. It loads nothing from elsewhere."""
    schema, address = request.app.openapi(), str(request.base_url).rstrip("/")
    groups: dict[str, list[Block]] = {"The whole fleet": [], "One site or group": []}
    for path, methods in schema["paths"].items():
        for method, route in methods.items():
            about = _route_in_words(schema, address, method.upper(), path, route)
            groups["One site or group" if "{name}" in path else "The whole fleet"] += about
    statuses = [[str(status), meaning] for status, meaning in MEANINGS.items()]
    sections = [Section(title, blocks) for title, blocks in groups.items()]
    sections.append(Section("When a request fails", [Table(["Status", "Meaning"], statuses, 2)]))
    verdict = [
        "Post readings, and get forecasts.",
        "A body is a file like the site's own or, with Content-Type: application/json, a list of "
        f"rows. It may hold {MAX_BODY_BYTES >> 20} MB after unpacking.",
        "If the service has a token, add -H 'Authorization: Bearer TOKEN' to each example.",
    ]
    links = [Link("All sites", f"sites/{FLEET_PAGE}"), Link("openapi.json", "openapi.json")]
    return HTMLResponse(Page("The API", verdict, sections, links=links).html())


def _route_in_words(
    schema: dict[str, Any], address: str, method: str, path: str, route: dict[str, Any]
) -> list[Block]:
    """What a route does, and under that an example of its call, its parameters and its answer."""
    path = re.sub(r"{(\w+)}", lambda part: part[1].upper(), path)
    lines = [f"curl {'-X DELETE ' * (method == 'DELETE')}{address}{path}"]
    if body := route.get("requestBody"):
        lines = [f"curl --data-binary @rows.csv {address}{path}", "", "rows.csv:"]
        lines += body["content"]["text/csv"]["example"].splitlines()
    if queries := [one for one in route.get("parameters", ()) if one["in"] == "query"]:
        lines += ["", *(f"?{one['name']}=  {one['description']}" for one in queries)]
    answer = route["responses"]["200"]["content"].get("application/json", {}).get("schema", {})
    if model := answer.get("items", answer).get("$ref", "").rpartition("/")[2]:
        fields = schema["components"]["schemas"][model]["properties"]
        lines += ["", f"The answer is JSON{', a list of objects' * ('items' in answer)}, with:"]
        lines += [
            f"  {name:<15} {one.get('description', '')}".rstrip() for name, one in fields.items()
        ]
    return [Details(f"{method} {path}", "\n".join(lines)), " ".join(route["description"].split())]


@router.get(f"/sites/{SCRIPT}")
def get_script() -> Response:
    """The library that draws the charts, which all the pages share."""
    headers = {"Cache-Control": "private, max-age=86400"}
    return Response(script_bytes(), media_type="text/javascript", headers=headers)


@router.get(f"/sites/{{name}}/{SITE_PAGE}")
def get_site_page(site: Site, request: Request) -> Response:
    """A site's page, drawn when it is asked for; or a group's, from its folder."""
    reads.forecast_table(site)  # refuses a failed site, and issues one that is behind its model
    status = site.status()
    if site.model.is_file() and not (status and status.is_total):
        notes = tuple(reads.concerns_at(site, survey_of(request))[1])
        return HTMLResponse(_page_of(site, version_of(site.model), notes), headers=_HEADERS)
    if not site.page.is_file():
        raise HTTPException(404, f"This total has no page. Its table is {FORECAST}.")
    return HTMLResponse(site.page.read_bytes(), headers=_HEADERS)


@lru_cache(maxsize=64)
def _page_of(folder: SiteFolder, version: object, notes: tuple[Note, ...]) -> str:
    """A site's page, cached until its model's `version` or its notes change."""
    model = current(folder.model)
    return site_html(folder.name, model, model.site.last_forecast(), notes)
