"""The one locked update of a saved model, for the command, the fleet and the service."""

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spancast.arrays import Columns
from spancast.errors import Interface
from spancast.forecasting.forecast import Forecast, source_labels
from spancast.forecasting.forecaster import Forecaster, from_file
from spancast.forecasting.saving import is_current, options_in
from spancast.history.clock import Clock
from spancast.notes import Note
from spancast.operation import archive
from spancast.operation.day_ahead import keep_day_ahead
from spancast.operation.fleet_state import FleetState
from spancast.operation.folder import FLEET_PAGE, FORECAST, MODEL, SiteFolder
from spancast.operation.health import readings_due, scores_lately
from spancast.operation.status import Status, peaks_of, status_of, weather_run_of
from spancast.storage.locks import locked
from spancast.storage.model_file import ModelFile, read_model, require_model
from spancast.storage.tables import csv_text, number_cells, text_cell

if TYPE_CHECKING:
    from spancast.report.page import Page


@contextmanager
def opened(path: str | Path) -> Iterator[Forecaster]:
    """The saved model, which no other program changes until the block ends."""
    require_model(path)
    with locked(path):
        yield lazily_loaded(path)


def lazily_loaded(source: str | Path | ModelFile) -> Forecaster:
    """A saved model that reads each large array when it is first used, which many never are."""
    file = source if isinstance(source, ModelFile) else read_model(source, lazily=True)
    model = from_file(file, lazily=True)
    # The cache points back at the history, and would keep the file open until a collection.
    weakref.finalize(model, model.site.history.cache.clear)
    return model


def current(path: str | Path) -> Forecaster:
    """The saved model, to read from. One that learns again is saved, so that it does so once."""
    file = read_model(path, lazily=True)
    if is_current(file, options_in(file)) or not os.access(file.path.parent, os.W_OK):
        return lazily_loaded(file)
    del file  # Windows replaces no file that is open
    with opened(path) as model:
        return model.save(path)


def update(
    model: Forecaster,
    path: str | Path,
    readings: Any = None,
    weather: Any = None,
    issued: Any = None,
    *,
    in_fleet: bool = False,
    **more: Any,
) -> Forecast:
    """Take new data, issue a forecast, and put both on disk. The caller holds the path's lock.

    `more` goes to the forecaster's own `update`. If anything is refused, nothing is written. A
    fleet's model also refreshes the files in its folder, whoever updates it.
    """
    if model.attachment.get("listing"):
        FleetState.of(model.attachment, model.site.history).attach_to(model)
    forecast = model.update(readings, weather, issued=issued, **more).predict(issued)
    commit(model, path, forecast, folder_of(model, path, in_fleet))
    return forecast


def commit(
    model: Forecaster,
    path: str | Path,
    forecast: Forecast,
    folder: SiteFolder | None,
    pages: str | None = None,
) -> Status | None:
    """Save the model, archive its forecast, and publish that in its folder if it has one.

    The model is saved first, so a kill loses at most a forecast that nobody has seen, and the same
    update then issues it. `pages` is full, brief or none; by default a folder that has a page gets
    a new one. Returns the folder's new status.
    """
    model.site.mark_issued(forecast)
    status = status_of(model, forecast) if folder else None
    model.save(path)
    about = model.site.history.clock, forecast.sources, model.options.gate, weather_run_of(forecast)
    table = keep_issued(Path(path), Path(path), forecast.rows, *about)
    if folder and status:
        scenarios = None if forecast.paths is None else csv_bytes(forecast.scenarios())
        peaks = csv_bytes(forecast.peaks()) if peaks_of(forecast) else None
        page = None
        if pages != "none" and (pages or folder.page.exists()):
            page = site_html(folder.name, model, forecast, brief=pages == "brief").encode()
        folder.publish(table, status, scenarios, peaks, page)
    return status


def keep_issued(
    model: Path,
    archived_as: Path,
    rows: Columns,
    clock: Clock,
    sources: Sequence[str],
    gate: str | None,
    weather_run: str | None,
) -> bytes:
    """Put a forecast in an archive and, with a gate, in the day-ahead file. Returns its CSV.

    The archive is named after `archived_as`, and the day-ahead file after `model`.
    """
    as_csv = partial(forecast_csv, clock=clock, sources=sources)
    archive.keep(archived_as, table := as_csv(rows), weather_run)
    if gate:
        keep_day_ahead(model, rows, clock, gate, as_csv)
    return table


def folder_of(model: Forecaster, path: str | Path, in_fleet: bool = False) -> SiteFolder | None:
    """The site's folder, if the model is a fleet's."""
    is_site = (in_fleet or model.attachment.get("listing")) and Path(path).name == MODEL
    return SiteFolder(Path(path).parent) if is_site else None


def site_html(
    name: str,
    model: Forecaster,
    forecast: Forecast,
    notes: Sequence[Note] = (),
    brief: bool = False,
) -> str:
    """The page in a site's folder. Most updates draw none, and need not import what does."""
    from spancast.evaluation.site_page import site_page

    recent, due = scores_lately(model), readings_due(model)
    return folder_html(
        site_page(model, forecast, name=name, recent=recent, notes=notes, brief=brief, due=due)
    )


def folder_html(page: "Page") -> str:
    """A site's or a group's page with its links, drawn by the script that the fleet shares."""
    from spancast.report.page import SCRIPT, Link

    links = Link("All sites", f"../{FLEET_PAGE}"), Link(FORECAST, FORECAST)
    return replace(page, links=links, interface=Interface.FLEET).html(f"../{SCRIPT}")


def forecast_csv(rows: Columns, clock: Clock, sources: Sequence[str]) -> bytes:
    """One issue's table as CSV. For so few rows, pandas would cost more than the forecast did."""
    columns = {}
    for name, values in rows.items():
        if name in ("issued", "time"):
            columns[name] = [_stamp(clock.zone, moment) for moment in values.tolist()]
        elif name == "source":
            labels = _source_cells(tuple(sources))
            columns[name] = labels[values, rows["stale"].astype(int)].tolist()
        elif name != "stale":
            columns[name] = number_cells(values)
    lines = [columns, *zip(*columns.values(), strict=True)]
    return ("\n".join(map(",".join, lines)) + "\n").encode()


@lru_cache(maxsize=8192)
def _stamp(zone: str | None, moment: int) -> str:
    """The sites of a fleet share their stamps, so each is spelt once."""
    return Clock(zone).text(moment, "seconds")


@lru_cache(maxsize=64)
def _source_cells(sources: tuple[str, ...]) -> Any:
    return np.vectorize(text_cell, [object])(source_labels(sources))


def csv_bytes(frame: pd.DataFrame) -> bytes:
    return "".join(csv_text(frame)).encode()
