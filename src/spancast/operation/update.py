"""The one locked update, for the command, the fleet and the service."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from spancast.forecasting.forecast import Forecast
from spancast.forecasting.forecaster import Forecaster, from_file
from spancast.forecasting.saving import is_current, options_in
from spancast.operation import archive
from spancast.operation.fleet_state import FleetState
from spancast.operation.folder import MODEL, SiteFolder
from spancast.operation.forecast_csv import forecast_csv
from spancast.operation.health import readings_due, recent_health
from spancast.operation.status import Status
from spancast.storage.locks import locked
from spancast.storage.model_file import ModelFile, read_model, require_model
from spancast.storage.tables import csv_text


@contextmanager
def opened(path: str | Path) -> Iterator[Forecaster]:
    """The saved model, which no other program changes until the block ends."""
    require_model(path)
    with locked(path):
        yield lazily_loaded(path)


def lazily_loaded(source: str | Path | ModelFile) -> Forecaster:
    """Each large array is read from the file when it is first used, which many never are."""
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
    blend: Any = None,
    accept: Any = None,
    in_fleet: bool = False,
    from_own_file: bool = False,
) -> Forecast:
    """Take the news, issue a forecast, and put both on disk. The caller holds the path's lock.

    Whatever is refused, nothing is written. The model is saved first, so a kill loses at most a
    forecast that nobody has seen, and the same update then issues it. A fleet's model also
    refreshes the forecast in its folder, whoever updates it. `from_own_file` says that the readings
    are the file in the fleet's list, which may still hold values that were corrected since.
    """
    state = FleetState.of(model.attachment, model.site.history)
    if from_own_file:
        readings = state.take_filed(model.site.read(readings), model.site.history)
    model.update(readings, weather, issued=issued, blend=blend, accept=accept)
    if state.listing:
        state.attach_to(model)
    forecast = model.predict(issued)
    model.site.mark_issued(forecast)
    table = forecast_csv(forecast)
    folder = folder_of(model, path, in_fleet)
    beside = _beside(model, forecast) if folder else ()
    model.save(path)
    archive.keep(path, table)
    if folder:
        folder.publish(table, *beside)
    return forecast


def folder_of(model: Forecaster, path: str | Path, in_fleet: bool = False) -> SiteFolder | None:
    """The site's folder, if the model is a fleet's."""
    is_site = (in_fleet or model.attachment.get("listing")) and Path(path).name == MODEL
    return SiteFolder(Path(path).parent) if is_site else None


def status_of(model: Forecaster, forecast: Forecast) -> Status:
    moment = int(forecast.made.issues.issued[0])
    stamp, notes = model.site.history.clock.text(moment), tuple(forecast.notes)
    health, credit = recent_health(model), model.site.weather_credit
    return Status(stamp, moment, readings_due(model), health, notes, credit=credit)


def _beside(model: Forecaster, forecast: Forecast) -> tuple[Any, ...]:
    """What a folder holds beside the forecast: the scenarios, the status and the peaks."""
    scenarios = None if forecast.paths is None else csv_bytes(forecast.scenarios())
    peaks = (
        csv_bytes(forecast.peaks()) if model.options.writes_peaks and forecast.peak_rows else None
    )
    return scenarios, status_of(model, forecast), peaks


def csv_bytes(frame: pd.DataFrame) -> bytes:
    return "".join(csv_text(frame)).encode()
