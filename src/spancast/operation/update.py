"""The one locked update of a saved model, for the command, the fleet and the service."""

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spancast.arrays import Columns, FloatArray
from spancast.errors import Interface
from spancast.forecasting.forecast import Forecast, ForecastTables, source_labels
from spancast.forecasting.forecaster import Forecaster, from_file
from spancast.forecasting.saving import is_current, options_in
from spancast.forecasting.scenarios import scenario_frame
from spancast.history.clock import Clock
from spancast.notes import Note
from spancast.operation import archive
from spancast.operation.day_ahead import keep_day_ahead
from spancast.operation.fleet_state import FleetState
from spancast.operation.folder import (
    FLEET_PAGE,
    FORECAST,
    MODEL,
    PEAKS,
    SCENARIOS,
    SITE_PAGE,
    STATUS,
    SiteFolder,
    write_derived,
)
from spancast.operation.health import readings_due, scores_lately
from spancast.operation.status import Status, status_of, weather_run_of
from spancast.storage.locks import locked
from spancast.storage.model_file import ModelFile, read_model, require_model
from spancast.storage.tables import csv_bytes, number_cells, text_cell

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
    is_reconciled: bool = False,
) -> Status | None:
    """Save the model, archive its forecast, and publish that in its folder if it has one.

    The model is saved first, so a kill loses at most a forecast that nobody has seen, and the same
    update then issues it. `pages` is full, brief or none; by default a folder that has a page gets
    a new one. A site that `is_reconciled`, and only repeats its forecast, keeps the files that its
    group made of that. Returns the folder's new status.
    """
    model.site.mark_issued(forecast)
    status = status_of(model, forecast) if folder else None
    model.save(path)
    if is_reconciled and folder and status and (shown := _standing(folder, forecast, status)):
        write_derived(folder.path / STATUS, shown.to_json())
        return shown
    if folder and status:
        draw = partial(site_html, folder.name, model, forecast, brief=pages == "brief")
        publish(folder, folder.model, forecast, status, pages, draw)
    else:
        keep_issued(Path(path), Path(path), forecast, weather_run_of(forecast))
    return status


def _standing(folder: SiteFolder, forecast: Forecast, status: Status) -> Status | None:
    """If the forecast repeats the folder's last one, its `status` with the published figures."""
    if not (old := folder.status()) or old.moment != forecast.moment:
        return None
    table = forecast_csv(forecast.rows, forecast.clock, forecast.sources)
    if archive.keep(folder.model, table, status.weather_run):
        return None
    return replace(status, outlook=old.outlook, overloads=old.overloads)


def publish(
    folder: SiteFolder,
    archived_as: Path,
    forecast: ForecastTables,
    status: Status,
    pages: str | None,
    draw: Callable[[], str],
) -> None:
    """Archive a site's or a group's forecast, and put its files in its folder.

    `draw` gives its page, if `pages` asks for one as in `commit`.
    """
    files = {FORECAST: keep_issued(folder.model, archived_as, forecast, status.weather_run)}
    if forecast.paths is not None:
        files[SCENARIOS] = scenario_csv(forecast, forecast.paths)
    if forecast.asked_peaks:
        files[PEAKS] = csv_bytes(forecast.peaks())
    if pages != "none" and (pages or folder.page.exists()):
        files[SITE_PAGE] = draw().encode()
    folder.publish(files, status)


def keep_issued(
    model: Path,
    archived_as: Path,
    forecast: ForecastTables,
    weather_run: str | None,
    unreconciled: Columns | None = None,
) -> bytes:
    """Put a forecast in an archive and, with a gate, in the day-ahead file. Returns its CSV.

    The archive is named after `archived_as`, and the day-ahead file after `model`. A site that
    its group has moved also gives its own `unreconciled` rows.
    """
    as_csv = partial(forecast_csv, clock=forecast.clock, sources=forecast.sources)
    archive.keep(archived_as, table := as_csv(forecast.rows), weather_run)
    if gate := forecast.options.gate:
        keep_day_ahead(model, forecast.rows, forecast.clock, gate, as_csv, unreconciled)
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


def scenario_csv(forecast: ForecastTables, paths: FloatArray) -> bytes:
    """Scenarios (periods, paths) of a forecast, as the CSV of `forecast.scenarios.csv`."""
    times = tuple(forecast.rows["time"].tolist())
    template = _scenario_template(forecast.moment, times, paths.shape[1], forecast.clock)
    return template % tuple(paths.T.ravel().tolist())


@lru_cache(maxsize=2)
def _scenario_template(issued: int, times: tuple[int, ...], count: int, clock: Clock) -> bytes:
    """A scenario table with a place for each value. A fleet's tables differ in nothing else."""
    blank = scenario_frame(np.full((len(times), count), np.nan), issued, np.array(times), clock)
    return csv_bytes(blank).replace(b",,", b",%r,")
