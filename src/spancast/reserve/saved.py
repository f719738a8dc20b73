"""The folder of `--models`: a model for each kind, and the reserves that they lately gave."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spancast.arrays import DAY, Columns, select
from spancast.errors import InputError
from spancast.forecasting.forecaster import Forecaster, load
from spancast.options import ForecastOptions, ReadOptions, flag
from spancast.readings.weather import read_weather
from spancast.reserve.inputs import suited_weather
from spancast.storage.atomic import replacing
from spancast.weather import open_meteo

_RECORD_DAYS = 30


@dataclass(frozen=True)
class SavedModels:
    """The folder in which a live reserve keeps its forecasters between runs."""

    folder: Path

    def path(self, kind: str) -> Path:
        return self.folder / f"{kind}.spancast"

    def opened(self, options: ForecastOptions, read: ReadOptions) -> Forecaster | None:
        """The saved model of this kind, if there is one. One with other settings is refused."""
        if not (path := self.path(str(options.kind))).exists():
            return None
        model = load(path)
        asked = {name: value for name, value in vars(options).items() if name != "accept"}
        changed = [name for name in asked if getattr(model.options, name) != asked[name]]
        if model.attachment.get("listing", {}).get("column") != read.column:
            changed.insert(0, str(options.kind))
        if changed:
            raise InputError(
                f"{path} was fitted with another {flag(changed[0].replace('coverage', 'risk'))}. "
                "Pass the same options as then, or another folder for --models."
            )
        return model

    def save(self, model: Forecaster, read: ReadOptions) -> None:
        model.attachment["listing"] = {"column": read.column}
        model.save(self.path(str(model.options.kind)))

    def record(self, kinds: Iterable[str]) -> Columns:
        """The reserves that these kinds lately gave, to be scored on the page."""
        if not (path := self._record_path(kinds)).exists():
            return {}
        with np.load(path) as file:
            return dict(file)

    def keep(self, kinds: Iterable[str], rows: Columns) -> None:
        """Keep the last 30 days of reserves for the next run."""
        recent = select(rows, rows["issued"] >= rows["issued"].max() - _RECORD_DAYS * DAY)
        with replacing(self._record_path(kinds)) as file:
            np.savez(file, allow_pickle=False, **recent)

    def _record_path(self, kinds: Iterable[str]) -> Path:
        return self.folder / f"{'-'.join(kinds)}.record.npz"


def update(model: Forecaster, source: Any, weather: Any, issued: Any, accept: Any) -> None:
    """Give a saved model its new readings, and the weather that suits its kind."""
    if weather is not None and not open_meteo.is_named(weather):
        frame = read_weather(weather, model.site.history.clock.zone)
        weather = suited_weather(frame, str(model.options.kind))
    model.update(source, weather, issued=issued, accept=accept)
