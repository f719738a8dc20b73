"""The routes of the HTTP API, and the application that holds them."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic import AfterValidator
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from spancast.fleet.summary import WARNING_CHANCE, overloads_frame
from spancast.fleet.survey import Survey
from spancast.operation.folder import DAY_AHEAD, FORECAST, OVERLOADS, SiteFolder
from spancast.operation.status import Status
from spancast.service import pages, posts, problems, reads, schemas
from spancast.service.guard import Guard
from spancast.service.metrics import Meter, SiteGauges
from spancast.service.posts import Body, Post
from spancast.service.reads import Site, survey_of
from spancast.service.workers import Pool, Totals
from spancast.storage.tables import csv_bytes

_READINGS = schemas.table_body([{"time": "2024-05-01T10:00", "value": 12.5}])
_MANY = schemas.table_body([{"site": "F12", "time": "2024-05-01T10:00", "value": 12.5}])
_PLANS = schemas.table_body([{"start": "2024-05-02T08:00", "end": "2024-05-02T16:00", "limit": 0}])
_AS_CSV: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/csv": {}}}},
}
_OF_THE_FLEET = [Depends(reads.with_fresh_totals)]
_VENDOR = schemas.table_body([{"time": "2024-05-01T12:00", "median": 11.0}])
_WEATHER = schemas.table_body([{"time": "2024-05-01T12:00", "u100": 4.2, "v100": -1.3}])


def _with_plus(text: str) -> str:
    """Restore the + of a time's offset, which a query string turns into a space unless escaped."""
    return re.sub(r"(\d:\d\d(?:\.\d+)?) (?=\d\d)", r"\1+", text)


_Stamps = Annotated[str, AfterValidator(_with_plus)]
Issued = Annotated[
    _Stamps | None,
    Query(description="A time, or now. By default the end of the last whole period."),
]
Withdraw = Annotated[list[_Stamps], Query(description="FROM/TO: the readings to remove.")]
Accept = Annotated[
    list[_Stamps] | None,
    Query(description="FROM/TO: these readings are real, whatever the checks say."),
]
router = APIRouter(
    responses={
        status: {"model": schemas.Problem, "description": meaning}
        for status, meaning in problems.MEANINGS.items()
    }
)


# Each route's docstring is its description on the API's page.


@router.get("/sites", dependencies=_OF_THE_FLEET)
def list_sites(request: Request) -> list[schemas.SiteState]:
    """Every site and group with its state.

    The likeliest overloads come first, then the rest by name.
    """
    states = [reads.state_of(*row) for row in reads.rows_of(survey_of(request))]

    def order(state: schemas.SiteState) -> tuple[float, str]:
        chance = max((one.chance for one in state.overloads), default=0)
        return -chance * (chance >= WARNING_CHANCE), state.name

    return sorted(states, key=order)


@router.get("/forecasts", dependencies=_OF_THE_FLEET)
def get_all_forecasts(request: Request) -> schemas.AllForecasts:
    """The newest forecast of every site and group, in one call."""
    forecasts, failed = reads.of_every_site(survey_of(request).root, reads.latest_forecast)
    return schemas.AllForecasts(forecasts=forecasts, failed=failed)


@router.get("/forecasts.csv", dependencies=_OF_THE_FLEET, **_AS_CSV)
def get_all_forecasts_as_csv(request: Request) -> Response:
    """The same as one long table, which begins with the column site."""
    return _csv(reads.all_forecasts_table(survey_of(request).root))


@router.get(f"/{OVERLOADS}", dependencies=_OF_THE_FLEET, **_AS_CSV)
def get_overloads(request: Request) -> Response:
    """Each day on which a site may pass a threshold, with the highest chance first."""
    overloads = {one.name: one.overloads for one in survey_of(request).all(may_be_old=True)}
    return _csv(csv_bytes(overloads_frame(overloads)))


@router.get(f"/{DAY_AHEAD}", **_AS_CSV)
async def get_all_day_ahead(request: Request) -> Response:
    """Every site's rows for the next day, as they stood at the gate."""
    await request.app.state.totals.refresh()
    return _csv(reads.day_ahead_table(survey_of(request).root))


@router.post("/readings", openapi_extra=_MANY)
async def post_many_sites_readings(
    request: Request, issued: Issued = None
) -> schemas.AcceptedForMany:
    """Many sites' readings in one long table. A new name is a new site, with the fleet's defaults.

    The fleet's id column names each row's site; if it has none, site or unique_id does.
    """
    return await _take_for_many(request, Post("readings", await _body(request), issued))


@router.post("/weather", openapi_extra=_WEATHER)
async def post_many_sites_weather(
    request: Request, issued: Issued = None
) -> schemas.AcceptedForMany:
    """A weather forecast for every site or, with the id column, for each of those that it names."""
    return await _take_for_many(request, Post("weather", await _body(request), issued))


@router.post("/plans", openapi_extra=_PLANS)
async def post_many_sites_plans(request: Request, issued: Issued = None) -> schemas.AcceptedForMany:
    """Plans for every site or, with the id column, for each of those that they name."""
    return await _take_for_many(request, Post("plans", await _body(request), issued))


@router.get("/sites/{name}/forecast")
def get_forecast(site: Site) -> schemas.SiteForecast:
    """The newest forecast of a site or a group."""
    return reads.latest_forecast(site)


@router.get(f"/sites/{{name}}/{FORECAST}", **_AS_CSV)
def get_forecast_as_csv(site: Site) -> Response:
    """The same as a table."""
    return _csv(reads.forecast_table(site))


@router.get("/sites/{name}/day-ahead")
def get_day_ahead(site: Site) -> schemas.SiteForecast:
    """The next day's rows from the last forecast that was issued by the gate."""
    credit = (site.status() or Status()).credit
    return reads.as_forecast(site, reads.day_ahead_table(site.path), credit=credit)


@router.get(f"/sites/{{name}}/{DAY_AHEAD}", **_AS_CSV)
def get_day_ahead_as_csv(site: Site) -> Response:
    """The same as a table."""
    return _csv(reads.day_ahead_table(site.path))


@router.get("/sites/{name}/explanation")
def get_explanation(site: Site) -> schemas.Explained:
    """What the site's model has learned, and what drove its last forecast."""
    return reads.explanation_of(site)


@router.get("/sites/{name}/health")
def get_site_health(site: Site, request: Request) -> schemas.SiteHealth:
    """Recent coverage and skill, and the shares of missing and flagged readings."""
    return reads.health_of(site, survey_of(request))


@router.post("/sites/{name}/readings", openapi_extra=_READINGS)
async def post_readings(
    site: Site, request: Request, issued: Issued = None, accept: Accept = None
) -> schemas.Accepted:
    """Rows with the columns of the site's own files. Overlap with earlier posts is harmless."""
    return await _take(site, request, Post("readings", await _body(request), issued, accept))


@router.delete("/sites/{name}/readings")
async def withdraw_readings(
    site: Site, request: Request, withdraw: Withdraw, issued: Issued = None
) -> schemas.Accepted:
    """Remove misdated readings. The site learns again without them, as slowly as at a fit."""
    return await _take(site, request, Post("readings", None, issued, withdraw=withdraw))


@router.post("/sites/{name}/weather", openapi_extra=_WEATHER)
async def post_weather(site: Site, request: Request, issued: Issued = None) -> schemas.Accepted:
    """Rows with the columns of the site's weather file."""
    return await _take(site, request, Post("weather", await _body(request), issued))


@router.post("/sites/{name}/plans", openapi_extra=_PLANS)
async def post_plans(site: Site, request: Request, issued: Issued = None) -> schemas.Accepted:
    """Planned outages, limits or switching: rows of start, end, and available, limit or shift."""
    return await _take(site, request, Post("plans", await _body(request), issued))


@router.post("/sites/{name}/blend/{vendor}", openapi_extra=_VENDOR)
async def post_vendors_forecast(
    site: Site, vendor: str, request: Request, issued: Issued = None
) -> schemas.Accepted:
    """A newer forecast from one of the vendors that the site blends."""
    return await _take(site, request, Post("blend", await _body(request), issued, vendor=vendor))


@router.get("/health")
def get_health(request: Request) -> schemas.ServiceHealth:
    """The number of sites, those that have failed, and those that need attention."""
    rows = reads.rows_of(survey_of(request))
    failed = sorted(one.name for one, _ in rows if one.failed)
    attention = [one.name for one, concerns in rows if concerns and not one.failed]
    return schemas.ServiceHealth(sites=len(rows), failed=failed, attention=attention)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request) -> Response:
    """Prometheus metrics: the requests, and each site's state and chance of an overload."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)


def _csv(table: bytes) -> Response:
    return Response(table, media_type="text/csv")


async def _take(site: SiteFolder, request: Request, post: Post) -> schemas.Accepted:
    """Hand one site's post to a worker, and have its groups follow."""
    reads.require_model(site)
    pool: Pool = request.app.state.pool
    accepted = await pool.in_turn(posts.take, site.model, post)
    request.app.state.totals.note_post(site.name)
    return accepted


async def _take_for_many(request: Request, post: Post) -> schemas.AcceptedForMany:
    """Hand a long table to a worker, which also brings the groups and the summary up to date."""
    pool: Pool = request.app.state.pool
    return await pool.in_turn(posts.take_for_many, survey_of(request).root, post)


async def _body(request: Request) -> Body:
    """The request's whole body. A form is refused, with the way to send the file itself."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type.startswith("multipart/"):
        raise HTTPException(415, 'Post the file itself as the body, as "curl --data-binary" does.')
    try:
        return Body(await request.body(), media_type.endswith(("/json", "+json")))
    except ClientDisconnect:
        raise HTTPException(422, "The body was cut short.") from None


async def _on_fault(request: Request, fault: Exception) -> Response:
    return problems.as_response(request, fault)


@asynccontextmanager
async def _with_pool(app: FastAPI) -> AsyncIterator[None]:
    """Start the workers with the service, and finish the groups' totals before it stops."""
    try:
        app.state.pool.warm_up()
        app.state.totals.catch_up()
        yield
        await app.state.totals.close()
    finally:
        app.state.pool.close()


def create_app(root: Path, token: str | None = None) -> FastAPI:
    """The ASGI application that serves the fleet's folder `root`.

    With a `token`, every request must carry it. Without one, only requests to a loopback name pass.
    """
    # FastAPI's own pages would run another host's scripts with this origin, so `pages` has ours.
    app = FastAPI(
        title="spancast",
        version=version("spancast"),
        docs_url=None,
        redoc_url=None,
        lifespan=_with_pool,
        exception_handlers=dict.fromkeys(problems.FAULTS, _on_fault),
    )
    app.state.survey, app.state.registry = Survey(root.absolute()), CollectorRegistry()
    app.state.pool = Pool()
    app.state.totals = Totals(root.absolute(), app.state.pool)
    app.state.registry.register(SiteGauges(app.state.survey))
    # The guard checks the token. This only states it in OpenAPI.
    app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False))] * bool(token))
    app.include_router(pages.router)
    app.add_middleware(Guard, token=token)
    app.add_middleware(Meter, registry=app.state.registry)
    return app
