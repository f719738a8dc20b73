"""Prometheus metrics: the requests, and the state of each site's forecast."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spancast.fleet.survey import Survey
from spancast.operation.folder import FORECAST, folder_name
from spancast.service.reads import rows_of, written_at

_SITE_GAUGES = {
    "site_failed": "1 after a failure, or if the model cannot be opened.",
    "site_needs_attention": "1 if the fleet's page marks the site.",
    "overload_chance": "The highest chance, on any day ahead, of passing the threshold on a side.",
    "forecast_written_timestamp_seconds": "When the forecast last changed; 0 if it has none.",
    "readings_due_timestamp_seconds": "After when newer readings should have come.",
}
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


@dataclass(eq=False)
class SiteGauges(Collector):
    """Each site's gauges. They are read from the folder, so they show the commands' work too."""

    survey: Survey

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The gauges as the folder now stands. Prometheus calls this at each scrape."""
        failed, attention, overload, written, due = gauges = [
            GaugeMetricFamily(
                f"spancast_{name}", meaning, labels=["site", *["side"] * ("overload" in name)]
            )
            for name, meaning in _SITE_GAUGES.items()
        ]
        for outcome, concerns in rows_of(self.survey):
            site = [outcome.name]
            failed.add_metric(site, outcome.failed)
            attention.add_metric(site, bool(concerns))
            written.add_metric(
                site, written_at(self.survey.root / folder_name(outcome.name) / FORECAST)
            )
            for side in ("high", "low"):
                if chances := [one.chance for one in outcome.overloads if one.side == side]:
                    overload.add_metric([*site, side], max(chances))
            if outcome.due is not None:
                due.add_metric(site, outcome.due)
        yield from gauges


class Meter:
    """Middleware that counts and times requests.

    Its labels are routes, so their number is bounded.
    """

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._requests = Counter(
            "spancast_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "spancast_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "none")
                self._requests.labels(route, status).inc()
                self._seconds.labels(route).observe(time.perf_counter() - started)
