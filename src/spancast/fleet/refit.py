"""Fit a fleet's site again, after its settings changed, with all that its old model held."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from spancast.forecasting.forecaster import Forecaster, inherit_history
from spancast.forecasting.saving import attachment_in, recorded_in
from spancast.history.history import History
from spancast.intake.delivery import Delivery
from spancast.intake.intake import Intake
from spancast.notes import Note, tell
from spancast.operation.fleet_state import FleetState
from spancast.options import ReadOptions
from spancast.storage.model_file import ModelFile
from spancast.weather import open_meteo

_NAMING_THE_SERIES = ("kind", "column", "where", "tz", "stamps", "unit")
"""The settings whose change may mean that the site's file now holds another series."""
HOW_IT_IS_READ = (
    *("file", "kind", "known_ahead", "observed", "available", "limit", "curtailed"),
    *("imbalance_costs", *ReadOptions.names()),
)
"""The settings that say which file and columns hold a site's readings, and how they are written."""
_ALIKE_WITHIN, _LEAST_ALIKE_SHARE, _FEWEST_COMPARED = 0.01, 0.5, 6
"""Two series are one if half of at least six shared readings agree within 1%."""
_MOST_TIMES_THE_SIZE = 30
"""Readings this much larger than the model's are taken to be in another unit."""


@dataclass
class Replaced:
    """The record of the model that a refit replaces."""

    intake: Intake
    history: History
    state: FleetState
    changed: set[str]
    """The settings that differ from those with which it was fitted."""

    @classmethod
    def of(cls, file: ModelFile, changed: set[str]) -> Self:
        intake, history, _ = recorded_in(file)
        return cls(intake, history, FleetState.of(attachment_in(file), history), changed)


def refit(
    model: Forecaster,
    source: Any,
    weather: Any,
    plans: Any,
    issued: str | None,
    old: Replaced,
) -> None:
    """Fit a new model on the site's data and on all that the old one held.

    So readings that were posted, or have left a rolling file, stay. The old ones are dropped only
    if the data is another series. Without a `source`, `HOW_IT_IS_READ` must not have changed.
    """
    if source is None:
        none, series = np.zeros(0, np.int64), (old.intake.column, old.intake.unit)
        nothing = Delivery(none, none, np.zeros(0), {}, old.history.clock.zone, *series)
        inherit_history(model, old.history)
        model.fit(nothing, weather, issued=issued, plans=plans)
        model.site.intake = replace(
            model.site.intake, read_options=old.intake.read_options, habits=old.intake.habits
        )
        model.read_options = old.intake.read_options
        old.state.attach_to(model)
        return
    if old.intake.habits and old.changed.isdisjoint(HOW_IT_IS_READ):
        # A rolling file may be too short to show its own step, order of dates or unit.
        readings = old.intake.read(source, model.options)
    else:
        files = None if open_meteo.is_named(weather) else weather
        _, readings, _ = Intake.first(source, files, model.options, model.read_options)
    model.read_options = readings.file.options if readings.file else model.read_options
    if not _is_same_series(readings, old):
        sentence = (
            f"{readings.name} does not continue the readings in this site's model, so the site "
            "starts afresh from it. The old model stays beside the new, as a .bak file."
        )
        tell(Note("series-replaced", sentence))
        model.fit(readings, weather, issued=issued, plans=plans)
        return
    inherit_history(model, old.history)
    model.fit(old.state.take_filed(readings, old.history), weather, issued=issued, plans=plans)
    old.state.take_filed(readings, model.site.history)
    old.state.attach_to(model)


def _is_same_series(readings: Delivery, old: Replaced) -> bool:
    """Whether new readings continue the old model's.

    That is judged by the readings that both hold or, with too few, by the settings and the size.
    """
    history, unit, changed = old.history, old.intake.unit, old.changed
    if not changed & {"file", "time_column", "sheet", *_NAMING_THE_SERIES}:
        return True
    if (readings.zone is None) != (history.clock.zone is None):
        return False
    new = pd.Series(readings.values).groupby(history.count_by(readings.starts)).mean().dropna()
    places = new.index.to_numpy()
    known = history.values.take(places, mode="clip") if len(history.values) else np.nan * places
    # Two farms in a calm, or two plants at night, agree by chance.
    telling = (places >= 0) & (places < len(history.values)) & (np.abs(known) + new.abs() > 0)
    if telling.sum() >= _FEWEST_COMPARED:
        alike = np.isclose(new[telling], known[telling], rtol=_ALIKE_WITHIN)
        return bool(alike.mean() >= _LEAST_ALIKE_SHARE)
    is_in_scale = new.abs().median() < _MOST_TIMES_THE_SIZE * np.abs(history.envelope).max()
    same_unit = None in (readings.unit, unit) or readings.unit == unit
    return bool(is_in_scale) and same_unit and not changed & set(_NAMING_THE_SERIES)
