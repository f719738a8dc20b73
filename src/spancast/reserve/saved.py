"""The folder of `--models`: a model for each kind, and the reserves that they lately gave."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spancast.arrays import DAY, Columns, select
from spancast.errors import InputError
from spancast.evaluation.recent_scores import RECENT_DAYS
from spancast.forecasting.forecaster import Forecaster, load
from spancast.options import ForecastOptions, ReadOptions, flag
from spancast.readings.weather import read_weather
from spancast.reserve.inputs import suited_weather
from spancast.storage.atomic import replacing
from spancast.weather import open_meteo


@dataclass(frozen=True)
class SavedModels:
    """The folder in which a live reserve keeps its forecasters between runs."""

    folder: Path
    settings: dict[str, tuple[ForecastOptions, ReadOptions]]
    """The options that this run gives each kind."""

    def path(self, kind: str) -> Path:
        return self.folder / f"{kind}.spancast"

    @property
    def _record_path(self) -> Path:
        return self.folder / f"{'-'.join(self.settings)}.record.npz"

    def opened(self) -> dict[str, Forecaster]:
        """The models that are saved, by kind. One with other settings is refused."""
        found = {kind: load(self.path(kind)) for kind in self.settings if self.path(kind).exists()}
        for kind, model in found.items():
            options, read = self.settings[kind]
            asked = {name: value for name, value in vars(options).items() if name != "accept"}
            changed = [name for name in asked if getattr(model.options, name) != asked[name]]
            if model.attachment.get("listing", {}).get("column") != read.column:
                changed.insert(0, kind)
            if changed:
                option = flag(changed[0].replace("coverage", "risk"))
                raise InputError(
                    f"{self.path(kind)} was fitted with another {option}. Pass the same options as "
                    "then, or another folder for --models."
                )
        return found

    def record(self) -> Columns:
        """The reserves that these kinds lately gave, to be scored on the page."""
        if not self._record_path.exists():
            return {}
        with np.load(self._record_path) as file:
            return dict(file)

    def save(self, models: dict[str, Forecaster], rows: Columns) -> None:
        """Keep each kind's model, and the last 30 days of reserves, for the next run."""
        for kind, model in models.items():
            model.attachment["listing"] = {"column": self.settings[kind][1].column}
            model.save(self.path(kind))
        recent = select(rows, rows["issued"] >= rows["issued"].max() - RECENT_DAYS * DAY)
        with replacing(self._record_path) as file:
            np.savez(file, allow_pickle=False, **recent)


def update(model: Forecaster, source: Any, weather: Any, issued: Any, accept: Any) -> None:
    """Give a saved model its new readings, and the weather that suits its kind."""
    if weather is not None and not open_meteo.is_named(weather):
        frame = read_weather(weather, model.site.history.clock.zone)
        weather = suited_weather(frame, str(model.options.kind))
    model.update(source, weather, issued=issued, accept=accept)
