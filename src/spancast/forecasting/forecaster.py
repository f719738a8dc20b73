"""The forecaster and its verbs. Below it are the same verbs in halves, for many sites at once."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import cache
from html import escape
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self, TypeVar

import pandas as pd

from spancast.arrays import Columns, batches_of, grouped
from spancast.errors import InputError
from spancast.forecasting.engine import Engine, advance, read_until
from spancast.forecasting.first_fit import Given, Untrained, check_enough, first_history
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.issue_times import issue_moments, moment_of
from spancast.forecasting.issuing import IssuedForecasts
from spancast.forecasting.relearning import (
    has_much_older,
    has_other_switching,
    late_switching,
    learned_again,
)
from spancast.forecasting.saving import attachment_in, options_in, site_in, write_site
from spancast.forecasting.site import Site, forecasts_of
from spancast.history.history import History
from spancast.intake import fetching
from spancast.intake.delivery import Delivery
from spancast.intake.vendor_files import (
    blend_entries,
    chronos_source,
    take_later_vendors,
    vendors_in,
)
from spancast.methods.outside.chronos import chronos_experts
from spancast.methods.recipe import Explanation, recipe_for
from spancast.notes import Note, collected, tell
from spancast.options import ForecastOptions, ReadOptions, reject_unknown, seconds
from spancast.options import options_in as declared_in
from spancast.options.values import items_of
from spancast.readings.plans import PlanTable
from spancast.storage.atomic import keep_copy
from spancast.storage.model_file import ModelFile, Revision, read_model, revision_at
from spancast.weather import open_meteo

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Forecaster:
    """A forecaster of any `kind`. It takes the command's options, with `_` for `-`.

    `WindForecaster`, `SolarForecaster` and `LoadForecaster` each list the options of their kind.
    """

    kind: ClassVar[str | None] = None

    def __init__(self, *, weather: Any = None, plans: Any = None, **options: Any) -> None:
        """Check the options and fill in the method's default horizon. No readings are read yet."""
        self._given = options | {"weather": weather} | ({} if plans is None else {"plans": plans})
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
        self._weather, self._plans = weather, plans
        self._site: Site | None = None
        self._earlier: History | None = None
        """The history of a model that `fit` is to replace. What the new files lack is kept."""
        self._opened: ModelFile | None = None
        self._revisions: dict[Path, Revision] = {}
        """What each file held when this model was last loaded from it or saved to it."""
        self.attachment: dict[str, Any] = {}
        """Plain values and arrays that `save` keeps for the program that runs this model."""

    @property
    def site(self) -> Site:
        """The fitted state, for spancast's own modules. It may change in any release."""
        if self._site is None:
            raise InputError("The forecaster has not been fitted. Call fit first.")
        return self._site

    @property
    def readings(self) -> pd.DataFrame:
        """Every reading that the model holds, by time: its value, and then its `flag`.

        Readings at a finer step than the model's are given as their means. One that waits for its
        neighbours has the flag "waiting".
        """
        return self.site.intake.held(self.site.history)

    def __repr__(self) -> str:
        chosen = ", ".join(f"{name}={value!r}" for name, value in self._chosen().items())
        return f"{type(self).__name__}({chosen}), {self._state()}"

    def _repr_html_(self) -> str:
        meanings = declared_in(ForecastOptions) | declared_in(ReadOptions)
        rows = [(name, repr(one), meanings[name].meaning) for name, one in self._chosen().items()]
        table = pd.DataFrame(rows, columns=["option", "value", "meaning"]).to_html(index=False)
        return f"<p><strong>{type(self).__name__}</strong>, {escape(self._state())}</p>{table}"

    def _chosen(self) -> dict[str, Any]:
        """The options that differ from their defaults, other than a kind that the class fixes."""
        chosen = chosen_options(self)
        return {name: one for name, one in chosen.items() if name != "kind" or not self.kind}

    def _state(self) -> str:
        """Whether it is fitted, and on what."""
        if not (site := self._site):
            return "not fitted"
        start, end = map(site.history.clock.text, (site.history.start, site.read_until))
        unit = f" in {site.series_unit}" if site.series_unit else ""
        return f'fitted on "{site.series_name}"{unit}, from {start} to {end}'

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options as they were given, from which `sklearn.clone` makes an unfitted copy."""
        return dict(self._given)

    def fit(
        self, readings: Any = None, weather: Any = None, *, issued: Any = None, plans: Any = None
    ) -> Self:
        """Learn from a site's history, and return this forecaster.

        Args:
            readings: A path, a glob, a list of paths, a Series, a DataFrame, or what `read` gave.
                A new plant needs none, but then it needs `capacity` and weather.
            weather: Weather forecasts as a file or a DataFrame, or "open-meteo" to fetch them.
            issued: Learn only what a forecast issued at this time may know. Later readings are
                kept for the next update.
            plans: A file or a DataFrame with `start`, `end`, and `available`, `limit` or `shift`.
        """
        _train([(self, take_first_data(self, readings, weather, issued=issued, plans=plans))])
        return self

    def update(
        self,
        readings: Any = None,
        weather: Any = None,
        *,
        issued: Any = None,
        blend: Any = None,
        accept: Any = None,
        plans: Any = None,
        withdraw: Any = None,
    ) -> Self:
        """Take new data, do the learning that has fallen due, and return this forecaster.

        Args:
            readings: New, late or corrected readings, in any form that `fit` takes.
            weather: New weather forecasts. If none are given, a model that was fitted with
                "open-meteo" fetches what it lacks.
            issued: Work through only the readings that a forecast issued at this time may know.
            blend: New forecasts from vendors, in any form that the option takes.
            accept: Spans, as FROM/TO, whose readings are real whatever the checks say.
            plans: New, changed or cancelled plans, as for `fit`.
            withdraw: Spans, as FROM/TO, whose readings are removed first, such as misdated ones.
        """
        more = {"blend": blend, "accept": accept, "plans": plans, "withdraw": withdraw}
        until = take_data(self, readings, weather, issued=issued, **more)
        self.site.engine.advance(until)
        return self

    def _new_weather(
        self, weather: Any, readings: Delivery | None, issued: Any
    ) -> pd.DataFrame | None:
        """The weather for an update: what the user gave, or else what Open-Meteo has that is new.

        A fetch that failed is noted in the site's `fetch_fault`, for the next forecast to report.
        """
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
        """Issue a forecast, and raise its notes as warnings. The model is not changed.

        Args:
            issued: The time of the forecast, or "now". Later readings and weather runs are not
                seen. By default it is the end of the last whole period read, plus the delay.
            weather: Other weather, to ask what the forecast would be under it.
        """
        forecast = self.site.forecast(issue_moments(self.site.engine, issued), weather)
        tell(*forecast.own_notes)
        return forecast

    def explain(self, issued: Any = None) -> Explanation:
        """Say what the model has learned, and what drove the forecast that `predict` gives.

        Args:
            issued: The time of that forecast, as for `predict`.
        """
        return self.site.explain(*issue_moments(self.site.engine, issued))

    def track_record(self) -> pd.DataFrame:
        """The last 90 days of recorded forecasts, beside their outcomes."""
        return self.site.track_record()

    def save(self, path: str | Path) -> Self:
        """Write the model file, which `load` opens. A kill or a full disk leaves the old one.

        It refuses to replace a file that is no model, a model with newer readings, or one that
        another program has updated since this one was loaded from it or saved to it.
        """
        write_site(path, self.site, self._opened, self.attachment, self._revisions)
        return self


def chosen_options(model: Forecaster) -> dict[str, Any]:
    """A forecaster's options that differ from their defaults."""
    return {
        name: value
        for record in (model.options, model.read_options)
        for name, option in declared_in(type(record)).items()
        if (value := getattr(record, name)) != option.default
    }


@cache
def _unfitted(name: str) -> Forecaster:
    """One unfitted forecaster of the class of this name, of which each loaded model is a copy."""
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
    model.attachment, model._revisions = attachment_in(file), {file.path: file.revision}
    model.options, model.read_options = options, model.site.intake.read_options
    fetched = open_meteo.NAME if model.site.weather_source == open_meteo.NAME else None
    model._given = chosen_options(model) | {"period": options.period, "weather": fetched}
    return model


def replay_of(
    model: Forecaster, readings: Any, weather: Any, test_from: Any, plans: Any = None
) -> Iterator[tuple[IssuedForecasts, Columns]]:
    """Fit on what was known at `test_from`, then run on, yielding every scheduled forecast."""
    given = {"issued": test_from, "plans": plans, "option": "--test-from"}
    _train([(model, take_first_data(model, readings, weather, **given))], replays=False)
    engine = model.site.engine
    history, first = engine.history, moment_of(test_from, engine.history.clock, "--test-from")
    end = read_until(history)
    last = int(engine.schedule.known_until(end - history.period))
    if not len(times := engine.schedule.issue_times(engine.now, last)) or times[-1] < first:
        raise InputError(
            f"--test-from {test_from} leaves nothing to test: the readings end at "
            f"{history.clock.text(end)}. Pass an earlier time."
        )
    for now, told in late_switching(engine, int(times[-1])):
        yield from engine.backtest(now, first)
        engine = model.site.engine = learned_again(engine, history, engine.now, told)
    yield from engine.backtest(last, first)
    engine.advance(end)


def allow_replacing(model: Forecaster, path: Path, stem: str) -> Path | None:
    """Let the next `save` replace whatever is at the path, which is first copied to STEM-N.bak.

    The caller holds the path's lock. Returns the copy, if there was anything to keep.
    """
    model._revisions[path.resolve()] = revision_at(path)
    return keep_copy(path, stem) if path.is_file() and path.stat().st_size else None


def inherit_history(model: Forecaster, earlier: History) -> None:
    """Have the next `fit` keep what this history holds and its own files lack."""
    model._earlier = earlier


def take_first_data(
    model: Forecaster,
    readings: Any = None,
    weather: Any = None,
    *,
    issued: Any = None,
    plans: Any = None,
    waiting_plans: Sequence[Any] = (),
    option: str = "--issued",
) -> Untrained:
    """The first half of `fit`, which reads and checks one site's data. `fit_all` does the rest.

    `waiting_plans` came before the site could be fitted. `option` is the name by which the user
    gave `issued`, for messages.
    """
    weather = model._weather if weather is None else weather
    plans = model._plans if plans is None else plans
    names_period = model._given.get("period") is not None
    given = Given(readings, weather, model._vendor_frames, model._earlier, names_period, plans)
    given.waiting_plans = waiting_plans
    with collected(pass_on=True) as told:
        site = first_history(model.options, model.read_options, given, issued, option)
    site.told = told
    return site


def _train(sites: Sequence[tuple[Forecaster, Untrained]], replays: bool = True) -> list[None]:
    """Train sites that have the same method, and replay their last days to calibrate them.

    A backtest passes `replays=False` and does that itself, since its first forecast may be the
    replay's last.
    """
    options, histories, nows = zip(*((s.options, s.history, s.now) for _, s in sites), strict=True)
    with collected(pass_on=True) as told:
        engines = Engine.start_all(options, histories, nows)
        if replays:
            advance(engines, nows)
    for (model, first), engine in zip(sites, engines, strict=True):
        site = model._site = Site(first.intake, engine, weather_source=first.weather_source)
        site.fetch_fault, site.told = first.fetch_fault, first.told + told
        model.options, model._opened, model._revisions = first.options, None, {}
    return [None] * len(sites)


def fit_all(models: Sequence[Forecaster], sites: Sequence[Untrained]) -> list[Exception | None]:
    """The second half of `fit`, for many sites together. Returns each one's error, or None.

    Notes are not told, but kept in each model's `site.told`, and so in its forecasts.
    """
    faults: dict[int, Exception | None] = {}
    by_method = grouped(range(len(sites)), lambda at: recipe_for(sites[at].options))
    for method, alike in by_method.items():
        for batch in batches_of(alike, method.fitted_together):
            pairs = [(models[at], sites[at]) for at in batch]
            faults.update(zip(batch, _together_or_alone(_train, pairs), strict=True))
    return [faults[at] for at in range(len(sites))]


def take_data(
    model: Forecaster,
    readings: Any = None,
    weather: Any = None,
    *,
    issued: Any = None,
    blend: Any = None,
    accept: Any = None,
    plans: Any = None,
    withdraw: Any = None,
    may_add_weather: bool = False,
) -> int:
    """Take one site's new data into its history, and return the moment up to which it may now run.

    This is the first half of `update`, which documents the arguments, and `advance_all` is the
    second. The model is trained afresh if readings were withdrawn, many older ones were added, or
    past switching came to light. If only the weather, plans or vendors' forecasts changed, the
    present issue is recorded again. A site that was fitted without weather refuses any, unless it
    `may_add_weather`: then it takes it up, and is trained afresh too.
    """
    site, options = model.site, model.options
    intake, engine, history = site.intake, site.engine, site.history
    moment = limit = None
    if issued is not None:
        moment, limit = (int(one[0]) for one in issue_moments(engine, issued))
    entries, frames = blend_entries(blend)
    if any(map(chronos_source, entries)) and not chronos_experts(options):
        raise InputError("--blend chronos-2: this model was fitted without it. Fit again.")
    with collected(pass_on=True) as site.told:
        read = None if readings is None else intake.read_any(readings, history, options)
        planned = [] if plans is None else [intake.read_plans(plans, history, options)]
        if isinstance(read, PlanTable):
            planned.insert(0, read)
            read = None
        is_given = weather is not None and not open_meteo.is_named(weather)
        adds_weather = may_add_weather and is_given and not intake.weather_units
        if withdraw is not None or adds_weather:
            # Should the new data be refused, the site must stay as it was.
            intake, history = copy(intake), deepcopy(history)
        if adds_weather:
            frame = intake.read_weather(weather, history, is_first=True)
            adds_weather = frame is not None
        else:
            frame = model._new_weather(weather, read, issued)
        spans = () if accept is None else ForecastOptions(accept=accept).accept
        start, earlier_plans = history.start, dict(history.plans)
        withdrawn = withdraw is not None and intake.withdraw(history, map(str, items_of(withdraw)))
        outlook_changed = intake.take(history, options, read, frame, limit, spans, planned)
        outlook_changed |= take_later_vendors(history, intake, vendors_in(entries) + frames)
        until = read_until(history, limit)
        is_switched = planned and has_other_switching(history, earlier_plans, engine.learned_until)
        if withdrawn or adds_weather or is_switched or has_much_older(history, start):
            place = "After --withdraw" if withdrawn else "After this update"
            check_enough(history, options, type(engine.recipe), until, place)
            engine = learned_again(engine, history, min(until, engine.now))
        site.intake, site.engine, engine.history = intake, engine, history
        for now, told in late_switching(engine, moment or until + seconds(options.delay)):
            engine.advance(now)
            engine = site.engine = learned_again(engine, history, engine.now, told)
        if adds_weather:
            tell(Note("weather-added", "This site had no weather, and has learned again with it."))
    if until == engine.now and outlook_changed:
        engine.reissue()
    return until


def advance_all(models: Sequence[Forecaster], untils: Sequence[int]) -> list[Exception | None]:
    """The second half of `update`, for many sites together. Returns each one's error, or None."""

    def run(places: Sequence[int]) -> Sequence[None]:
        advance([models[at].site.engine for at in places], [untils[at] for at in places])
        return [None] * len(places)

    return _together_or_alone(run, range(len(models)))


def predict_all(models: Sequence[Forecaster], issued: Any = None) -> list[Forecast | Exception]:
    """`predict` for many sites together: each one's forecast, or its error. No note is told."""

    def predict(sites: Sequence[Site]) -> list[Forecast]:
        return forecasts_of(sites, [issue_moments(site.engine, issued) for site in sites])

    return _together_or_alone(predict, [model.site for model in models])


def _together_or_alone(
    work: Callable[[Sequence[_Item]], Sequence[_Result]], sites: Sequence[_Item]
) -> list[_Result | Exception]:
    """Do the work for all the sites at once. If that fails, or tells a note, which names no site,
    do it for each site alone. So one bad site stops no other, and its error is its own."""
    try:
        with collected() as told:
            results = work(sites)
        if len(sites) == 1 or not told:
            return list(results)
    except Exception as fault:
        if len(sites) == 1:
            return [fault]
    return [result for site in sites for result in _together_or_alone(work, [site])]
