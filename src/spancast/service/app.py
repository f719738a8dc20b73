"""The routes."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic import AfterValidator
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from spancast.errors import InputError, Interface, spelled
from spancast.fleet.survey import Survey
from spancast.notes import without_paths
from spancast.operation.folder import SiteFolder
from spancast.service import pages, reads, schemas
from spancast.service.guard import MAX_BODY_BYTES, Guard
from spancast.service.lookup import Site, states_of
from spancast.service.metrics import Meter, SiteGauges
from spancast.service.pool import Pool
from spancast.service.posts import Body, Post
from spancast.service.totals import Totals
from spancast.storage.damage import ModelFileError
from spancast.storage.locks import BusyError

_PROBLEMS = {
    401: "The token is missing or wrong.",
    403: "The host or the origin is refused.",
    404: "There is no such site.",
    409: "The site has failed, or its model cannot be opened.",
    413: f"The body passes {MAX_BODY_BYTES >> 20} MB.",
    415: "The body is a form.",
    422: "The data was refused, and nothing was changed.",
    503: "The site is busy, or the disk refused. Try again.",
}
_READINGS = schemas.table_body([{"time": "2024-05-01T10:00", "value": 12.5}])
_VENDOR = schemas.table_body([{"time": "2024-05-01T12:00", "median": 11.0}])
_WEATHER = schemas.table_body([{"time": "2024-05-01T12:00", "u100": 4.2, "v100": -1.3}])


def _with_plus(text: str) -> str:
    """The + of an offset arrives as a space, unless the sender wrote it as %2B."""
    return re.sub(r"(\d:\d\d(?:\.\d+)?) (?=\d\d)", r"\1+", text)


_Stamps = Annotated[str, AfterValidator(_with_plus)]
Issued = Annotated[
    _Stamps | None,
    Query(description="A time, or now. By default the end of the last whole period."),
]
Accept = Annotated[
    list[_Stamps] | None,
    Query(description="FROM/TO: these readings are real, whatever the checks say."),
]
router = APIRouter(
    responses={
        code: {"model": schemas.Problem, "description": _PROBLEMS[code]} for code in _PROBLEMS
    }
)


@router.get("/sites")
def list_sites(request: Request) -> list[schemas.SiteState]:
    rows = reads.rows_of(states_of(request))
    return sorted((reads.state_of(*row) for row in rows), key=lambda state: state.name)


@router.get("/sites/{name}/forecast")
def get_forecast(site: Site) -> schemas.LatestForecast:
    return reads.latest_forecast(site)


@router.get(
    "/sites/{name}/forecast.csv",
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def get_forecast_as_csv(site: Site) -> Response:
    return Response(reads.forecast_table(site), media_type="text/csv")


@router.get("/sites/{name}/explanation")
def get_explanation(site: Site) -> schemas.Explained:
    return reads.explanation_of(site)


@router.get("/sites/{name}/health")
def get_site_health(site: Site, request: Request) -> schemas.SiteHealth:
    return reads.health_of(site, states_of(request))


@router.post("/sites/{name}/readings", openapi_extra=_READINGS)
async def post_readings(
    site: Site, request: Request, issued: Issued = None, accept: Accept = None
) -> schemas.Accepted:
    """Rows with the columns of the site's own files. Overlap with earlier posts is harmless."""
    return await _take(site, request, Post(issued, await _body(site, request), accept))


@router.post("/sites/{name}/weather", openapi_extra=_WEATHER)
async def post_weather(site: Site, request: Request, issued: Issued = None) -> schemas.Accepted:
    """Rows with the columns of the site's weather file."""
    return await _take(site, request, Post(issued, weather=await _body(site, request)))


@router.post("/sites/{name}/blend/{vendor}", openapi_extra=_VENDOR)
async def post_vendors_forecast(
    site: Site, vendor: str, request: Request, issued: Issued = None
) -> schemas.Accepted:
    """Another forecast, as for --blend VENDOR=FILE."""
    return await _take(site, request, Post(issued, blend=(vendor, await _body(site, request))))


@router.get("/health")
def get_health(request: Request) -> schemas.ServiceHealth:
    rows = reads.rows_of(states_of(request))
    failed = sorted(one.name for one, _ in rows if one.failed)
    attention = [one.name for one, concerns in rows if concerns and not one.failed]
    return schemas.ServiceHealth(sites=len(rows), failed=failed, attention=attention)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)


async def _take(site: SiteFolder, request: Request, post: Post) -> schemas.Accepted:
    pool: Pool = request.app.state.pool
    accepted = await pool.take(site.model, post)
    request.app.state.totals.note_post(site.name)
    return accepted


async def _body(site: SiteFolder, request: Request) -> Body:
    reads.require_model(site)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type.startswith("multipart/"):
        raise HTTPException(415, 'Post the file itself as the body, as "curl --data-binary" does.')
    try:
        return Body(await request.body(), media_type.endswith(("/json", "+json")))
    except ClientDisconnect:
        raise HTTPException(422, "The body was cut short.") from None


async def _as_problem(request: Request, fault: Any) -> JSONResponse:
    if isinstance(fault, OSError):
        return JSONResponse({"detail": f"The disk refused: {fault.strerror}. Try again."}, 503)
    if isinstance(fault, HTTPException):
        detail = without_paths(spelled(str(fault.detail), Interface.HTTP))
        return JSONResponse({"detail": detail}, fault.status_code, fault.headers)
    if isinstance(fault, ModelFileError):
        states_of(request).note_damage(request.state.site, fault.message)
    status = {ModelFileError: 409, BusyError: 503}.get(type(fault), 422)
    return JSONResponse({"detail": without_paths(spelled(fault.message, Interface.HTTP))}, status)


@asynccontextmanager
async def _with_pool(app: FastAPI) -> AsyncIterator[None]:
    app.state.pool = Pool()
    app.state.totals = Totals(app.state.states.root, app.state.pool)
    try:
        app.state.totals.catch_up()
        yield
        await app.state.totals.close()
    finally:
        app.state.pool.close()


def create_app(root: Path, token: str | None = None) -> FastAPI:
    # No documentation pages: they would run another host's scripts with this service's origin.
    app = FastAPI(
        title="spancast",
        version=version("spancast"),
        docs_url=None,
        redoc_url=None,
        lifespan=_with_pool,
        exception_handlers=dict.fromkeys((InputError, OSError, HTTPException), _as_problem),
    )
    app.state.states, app.state.registry = Survey(root.absolute()), CollectorRegistry()
    app.state.registry.register(SiteGauges(app.state.states))
    # The guard checks the token. This only states it in OpenAPI.
    app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False))] * bool(token))
    app.include_router(pages.router)
    app.add_middleware(Guard, token=token)
    app.add_middleware(Meter, registry=app.state.registry)
    return app
