"""The first fit: from what a user gives to a site with a trained method."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR
from spancast.errors import InputError
from spancast.forecasting.engine import Engine, read_until
from spancast.forecasting.issue_times import delay_of, moment_of
from spancast.forecasting.refitting import inherit, kept_grid, with_earlier
from spancast.forecasting.site import Site
from spancast.history.clock import Clock, moments_of
from spancast.history.history import History
from spancast.intake import fetching
from spancast.intake.grid import zone_of_readings
from spancast.intake.intake import Intake
from spancast.intake.vendor_files import Vendor, take_first_vendors, vendors_in
from spancast.methods.outside.chronos import require_chronos
from spancast.methods.recipe import Recipe, recipe_for
from spancast.options import NEXT_DAY, ForecastOptions, ReadOptions, seconds
from spancast.readings.series import Readings
from spancast.weather import open_meteo


@dataclass
class Given:
    readings: Any
    weather: Any
    vendor_frames: list[Vendor]
    earlier: History | None
    """The history of a model that is being replaced. What the new files lack is kept."""


def first_fit(
    options: ForecastOptions, read_options: ReadOptions, given: Given, issued: Any, option: str
) -> tuple[Site, int, str | None]:
    """The site, the moment up to which its engine may run, and why a fetch failed, if one did.

    `option` is the name by which the user gave `issued`.
    """
    recipe, source, weather = recipe_for(options), given.readings, given.weather
    _check_horizon(options, recipe, has_weather=weather is not None or bool(options.known_ahead))
    if source is None and options.capacity is None:
        raise InputError(f"There are no readings. Give a file of them.{other_way(recipe)}")
    fetches = open_meteo.is_named(weather)
    files = None if fetches else weather
    intake, readings, frame = Intake.first(source, files, options, read_options)
    clock, known, grid = Clock(zone_of_readings(readings)), readings, None
    if given.earlier:
        known = with_earlier(readings, given.earlier, clock)
        grid = kept_grid(readings, given.earlier, seconds(options.period))
    moment, limit = None, None
    if issued is not None:
        moment = moment_of(issued, clock, option)
        limit = moment - delay_of(options, issued)
        if options.capacity is None:  # with one, a plant can start before its readings
            _check_not_before(known, limit, f"{option} {issued}")
    origin, fault = None, None
    if fetches:
        fetched = fetching.first_runs(options, known, moment)
        assert fetched.runs is not None
        origin, frame, fault = open_meteo.NAME, fetched.runs, fetched.fault
        intake.weather_units = frame.attrs["units"]
    elif frame is not None and open_meteo.FROM_OPEN_METEO in frame.attrs:
        origin = open_meteo.DOWNLOADED
    history = intake.empty_history(known, frame, options, limit, grid)
    intake.take(history, options, readings, frame)
    take_first_vendors(history, intake, vendors_in(options.blend) + given.vendor_frames)
    if given.earlier:
        inherit(history, given.earlier, readings)
    require_chronos(options)
    now = read_until(history, None if limit is None else int(history.known_by(limit)))
    check_enough(
        history,
        options,
        recipe,
        now,
        readings.name if issued is None else f"{readings.name}, before {option} {issued}",
    )
    site = Site(intake, Engine.start(recipe, options, history, now), weather_source=origin)
    return site, now, fault


def _check_horizon(options: ForecastOptions, recipe: type[Recipe], has_weather: bool) -> None:
    if options.horizon == NEXT_DAY:
        return
    horizon = seconds(options.horizon or "")
    if horizon < seconds(options.period):
        raise InputError(
            f"--horizon {options.horizon} is shorter than a period. Pass a shorter --period."
        )
    if horizon > recipe.reach and not has_weather:
        raise InputError(
            f"--horizon {options.horizon}: readings alone reach {recipe.reach // HOUR}h. "
            "To go further, add --weather or --known-ahead."
        )


def _check_not_before(readings: Readings, limit: int, asked: str) -> None:
    index = readings.table.index
    if len(index) and limit <= moments_of(index[:1])[0]:
        raise InputError(
            f"{asked} is before the first reading, at {index[0].isoformat()}. Pass a later time."
        )


_ENOUGH_OF_THE_HISTORY = 0.85


def check_enough(
    history: History, options: ForecastOptions, recipe: type[Recipe], now: int, place: str
) -> None:
    starts = np.arange(history.start, now, history.period)
    whole = np.count_nonzero(~np.isnan(history.periods(starts).low)) * history.period
    enough = whole >= _ENOUGH_OF_THE_HISTORY * recipe.shortest_history
    if enough or recipe.has_prior(options, history.ahead_names):
        return
    raise InputError(
        f"{place}: there are {whole / DAY:.1f} days of whole periods with sound readings, and "
        f"{recipe.shortest_history // DAY} days are needed to start. Add more history."
        + other_way(recipe)
    )


def other_way(recipe: type[Recipe]) -> str:
    return f" A new site can start with {recipe.prior_needs}." if recipe.prior_needs else ""
