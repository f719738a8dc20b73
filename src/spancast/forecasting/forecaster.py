"""What every forecaster does: fit, update and predict."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import pandas as pd

from spancast.arrays import Columns
from spancast.errors import InputError
from spancast.forecasting import display
from spancast.forecasting.engine import read_until
from spancast.forecasting.first_fit import Given, first_fit
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.issue_times import issue_moments, moment_of
from spancast.forecasting.saving import attachment_in, options_in, site_in, write_site
from spancast.forecasting.site import Site
from spancast.history.history import History
from spancast.intake import fetching
from spancast.intake.vendor_files import (
    blend_entries,
    chronos_source,
    take_later_vendors,
    vendors_in,
)
from spancast.methods.outside.chronos import chronos_experts
from spancast.methods.recipe import Explanation, recipe_for
from spancast.notes import tell
from spancast.options import ForecastOptions, ReadOptions, reject_unknown
from spancast.readings.series import Readings
from spancast.storage.model_file import ModelFile, read_model
from spancast.weather import open_meteo


class Forecaster:
    """A forecaster of any `kind`. Takes the command line's options, with `_` for `-`."""

    kind: ClassVar[str | None] = None

    def __init__(self, *, weather: Any = None, **options: Any) -> None:
        reject_unknown(options, ForecastOptions.names() + ReadOptions.names())
        options["blend"], self._vendor_frames = blend_entries(options.get("blend"))
        chosen = ForecastOptions.pick(options | {"kind": options.get("kind") or self.kind})
        if self.kind not in (None, chosen.kind):
            raise InputError(
                f"A {type(self).__name__} cannot forecast {chosen.kind}. "
                f"Use {chosen.site_kind.forecaster}."
            )
        recipe = recipe_for(chosen)
        chosen.refuse_inapplicable()
        chosen = replace(chosen, horizon=chosen.horizon or recipe.default_horizon(chosen))
        recipe.check(chosen)
        self.options, self.read_options = chosen, ReadOptions.pick(options)
        self._weather = weather
        self._site: Site | None = None
        self._earlier: History | None = None
        """The history of a model that `fit` is to replace. What the new files lack is kept."""
        self._opened: ModelFile | None = None
        self.attachment: dict[str, Any] = {}
        """Plain values and arrays that `save` keeps for the program that runs this model."""

    @property
    def site(self) -> Site:
        """The fitted state, for spancast's own modules. It may change in any release."""
        if self._site is None:
            raise InputError("The forecaster has not been fitted. Call fit first.")
        return self._site

    def __repr__(self) -> str:
        return display.forecaster_text(*self._shown())

    def _repr_html_(self) -> str:
        return display.forecaster_html(*self._shown())

    def _shown(self) -> tuple[str, dict[str, Any], str]:
        chosen, state = display.chosen_options(self.options, self.read_options), "not fitted"
        if self.kind:
            del chosen["kind"]
        if self._site:
            series = self.site.series_name, self.site.series_unit
            state = display.fitted_text(*series, self.site.history, self.site.read_until)
        return type(self).__name__, chosen, state

    def fit(self, readings: Any = None, weather: Any = None, *, issued: Any = None) -> Self:
        """Learn from a file, a pandas Series or DataFrame, or what `read` gave.

        With `issued`, learn only what a forecast issued then may know; later readings are kept.
        A new plant needs no readings, but then `capacity` and weather.
        """
        now = self._start(readings, weather, issued, "--issued")
        list(self.site.engine.advance(now))
        return self

    def update(
        self,
        readings: Any = None,
        weather: Any = None,
        *,
        issued: Any = None,
        blend: Any = None,
        accept: Any = None,
    ) -> Self:
        """Take new, late or corrected readings, weather and `blend` files; learn what is due.

        `accept` is as the option: the readings in these spans are real, now and from now on.
        A model that was fitted with `weather="open-meteo"` fetches what it lacks, unless given any.
        """
        intake, engine = self.site.intake, self.site.engine
        history = engine.history
        limit = None if issued is None else int(issue_moments(engine, issued)[1][0])
        entries, frames = blend_entries(blend)
        if any(map(chronos_source, entries)) and not chronos_experts(self.options):
            raise InputError("--blend chronos-2: this model was fitted without it. Fit again.")
        read = None if readings is None else intake.read(readings, self.options)
        frame = self._new_weather(weather, read, issued)
        spans = () if accept is None else ForecastOptions(accept=accept).accept
        outlook_changed = intake.take(history, self.options, read, frame, limit, spans)
        outlook_changed |= take_later_vendors(history, intake, vendors_in(entries) + frames)
        now = read_until(history, limit)
        if now == engine.now and outlook_changed:
            engine.reissue()
        list(engine.advance(now))
        return self

    def _new_weather(
        self, weather: Any, readings: Readings | None, issued: Any
    ) -> pd.DataFrame | None:
        zone, self.site.fetch_fault = self.site.history.clock.zone, None
        if open_meteo.is_named(self.site.weather_source if weather is None else weather):
            fetching.require_columns(self.options, zone, self.site.intake.weather_units)
            moment = None if issued is None else int(issue_moments(self.site.engine, issued)[0][0])
            fetched = fetching.later_runs(self.site.history, self.options, readings, moment)
            self.site.fetch_fault = fetched.fault
            return fetched.runs
        return (
            None if weather is None else self.site.intake.read_weather(weather, self.site.history)
        )

    def predict(self, issued: Any = None, *, weather: Any = None) -> Forecast:
        """Forecast from the end of the last whole period read, from a given moment, or "now".

        `weather` asks what the forecast would be under other weather. The model is not changed.
        """
        forecast = self.site.forecast(issue_moments(self.site.engine, issued), weather)
        tell(*forecast.notes)
        return forecast

    def explain(self, issued: Any = None) -> Explanation:
        """What the model has learned, and what drove the forecast that `predict` gives."""
        return self.site.explain(*issue_moments(self.site.engine, issued))

    def track_record(self) -> pd.DataFrame:
        """The last 90 days of recorded forecasts, beside their outcomes."""
        return self.site.track_record()

    def save(self, path: str | Path) -> Self:
        """Write the model file, which `load` opens. A kill or a full disk leaves the old one."""
        write_site(path, self.site, self._opened, self.attachment)
        return self

    def _start(self, source: Any, weather: Any, issued: Any, option: str) -> int:
        """Train the recipe. Returns the moment up to which the engine may then run."""
        weather = self._weather if weather is None else weather
        given = Given(source, weather, self._vendor_frames, self._earlier)
        self._site, now, fault = first_fit(self.options, self.read_options, given, issued, option)
        self._site.fetch_fault = fault
        return now


@cache
def _unfitted(name: str) -> Forecaster:
    model: Forecaster = resolve_name(f"spancast.forecasting.by_kind:{name}")()
    return model


def load(path: str | Path) -> Forecaster:
    """Open a model that `save` or `spancast fit` wrote. No code in the file is run.

    One from another release may first learn again, with a warning. `save` keeps the result.
    """
    return from_file(read_model(path))


def from_file(file: ModelFile, lazily: bool = False) -> Forecaster:
    """A saved model, as its kind's own class. `lazily` reads each large array when it is used.

    Its options are kept as they are, since a file may hold some that a new model would refuse.
    """
    options = options_in(file)
    model = copy(_unfitted(options.site_kind.forecaster))
    model._site, model._opened = site_in(file, options, lazily), file
    model.attachment = attachment_in(file)
    model.options, model.read_options = options, model.site.intake.read_options
    return model


def replay_of(model: Forecaster, readings: Any, weather: Any, test_from: Any) -> Iterator[Columns]:
    """Fit on what was known at `test_from`, then run on, yielding every scheduled forecast."""
    model._start(readings, weather, test_from, "--test-from")
    engine = model.site.engine
    history, first = engine.history, moment_of(test_from, engine.history.clock, "--test-from")
    end = read_until(history)
    last = int(engine.schedule.known_until(end - history.period))
    if not len(times := engine.schedule.issue_times(engine.now, last)) or times[-1] < first:
        raise InputError(
            f"--test-from {test_from} leaves nothing to test: the readings end at "
            f"{history.clock.text(end)}. Pass an earlier time."
        )
    yield from engine.advance(last, first)
    list(engine.advance(end))


def inherit_history(model: Forecaster, earlier: History) -> None:
    """Have the next `fit` keep what this history holds and its own files lack."""
    model._earlier = earlier
