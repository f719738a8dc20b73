"""The first fit: read and check what a user gives, into a site that is ready to be trained."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, IntArray
from spancast.errors import InputError
from spancast.forecasting.engine import read_until
from spancast.forecasting.issue_times import delay_of, moment_of
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.history.public_holidays import region_hint
from spancast.intake import fetching
from spancast.intake.delivery import Delivery
from spancast.intake.grid import refuse_wrong_kind
from spancast.intake.intake import Intake
from spancast.intake.plans import PlantSize
from spancast.intake.refitting import inherit, kept_grid, with_earlier
from spancast.intake.vendor_files import Vendor, take_first_vendors, vendors_in
from spancast.methods.outside.chronos import require_chronos
from spancast.methods.recipe import Recipe, recipe_for
from spancast.notes import Note, tell
from spancast.options import ForecastOptions, ReadOptions, seconds
from spancast.options.values import PERIODS
from spancast.weather import open_meteo

_ENOUGH_OF_THE_HISTORY = 0.85
"""The share of a method's shortest history that must have been read whole. Gaps are usual."""
_LATEST_READINGS = 100
"""So many of the last readings say what the meter's step is now."""


@dataclass
class Given:
    """What a user gives to a first fit, beside the options."""

    readings: Any
    weather: Any
    vendor_frames: list[Vendor]
    earlier: History | None
    """The history of a model that is being replaced. What the new files lack is kept."""
    names_period: bool
    """Whether the user chose `--period`, or left it to its default."""
    plans: Any
    waiting_plans: Sequence[Any] = ()
    """Sources of plans that came, in this order, while the site had too few readings for a fit."""


@dataclass
class Untrained:
    """A site whose data has been read and checked, and whose method has still to be trained."""

    options: ForecastOptions
    intake: Intake
    history: History
    now: int
    """The end of the readings that it may learn from."""
    weather_source: str | None
    fetch_fault: str | None
    told: list[Note] = field(default_factory=list)
    """The notes on its data."""


def first_history(
    options: ForecastOptions, read_options: ReadOptions, given: Given, issued: Any, option: str
) -> Untrained:
    """Read what the user gave into a new history, and refuse what no model could start from.

    `option` is the name by which the user gave `issued`, for messages.
    """
    recipe, source, weather = recipe_for(options), given.readings, given.weather
    _check_horizon(options, recipe, has_weather=weather is not None or bool(options.known_ahead))
    if source is None and options.capacity is None:
        raise InputError(f"There are no readings. Give a file of them.{other_way(recipe)}")
    fetches = open_meteo.is_named(weather)
    files = None if fetches else weather
    intake, readings, frame = Intake.first(source, files, options, read_options)
    if options.thresholds and not given.names_period:
        options = replace(options, period=period_for(readings.durations))
    clock, known, grid = Clock(readings.zone), readings, None
    if given.earlier:
        known = with_earlier(readings, given.earlier)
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
    refuse_wrong_kind(history, known, limit, options.site_kind.name)
    planned = [] if given.plans is None else [intake.read_plans(given.plans, history, options)]
    intake.take(history, options, readings, frame)
    for waiting in given.waiting_plans:
        try:
            table = intake.read_plans(waiting, history, options)
            intake.take(history, options, None, None, planned=[table])
        except InputError as error:  # they cannot be sent back, and must not hold up the fit
            tell(Note("plans-unusable", f"{error.message} These earlier plans were left out."))
    intake.take(history, options, None, None, planned=planned)
    take_first_vendors(history, intake, vendors_in(options.blend) + given.vendor_frames)
    if given.earlier:
        inherit(history, given.earlier, readings, PlantSize.of(history, options, intake.unit))
    require_chronos(options)
    if options.holidays and (hint := region_hint(options.holidays, history.end // DAY)):
        tell(Note("holidays-region", hint))
    now = read_until(history, None if limit is None else int(history.known_by(limit)))
    if late := history.late_switching(moment or now + seconds(options.delay)):
        history.switching_known_at = late[-1]
        history.reflag()
    place = readings.name if issued is None else f"{readings.name}, before {option} {issued}"
    check_enough(history, options, recipe, now, place)
    return Untrained(options, intake, history, now, origin, fault)


def period_for(durations: IntArray) -> str:
    """The shortest forecast period that holds one of the latest readings, by their `durations`.

    It is the default with a threshold, since a mean over more readings would hide the overloads.
    """
    step = np.median(durations[-_LATEST_READINGS:]) if len(durations) else HOUR
    return next((period for period in PERIODS if seconds(period) >= step), PERIODS[-1])


def _check_horizon(options: ForecastOptions, recipe: type[Recipe], has_weather: bool) -> None:
    """Refuse a horizon that is shorter than a period, or further than readings alone can see."""
    if options.ends_tomorrow:
        return
    horizon = options.longest_horizon
    if horizon < seconds(options.period):
        raise InputError(
            f"--horizon {options.horizon} is shorter than a period. Pass a shorter --period."
        )
    if horizon > recipe.reach and not has_weather:
        raise InputError(
            f"--horizon {options.horizon}: readings alone reach {recipe.reach // HOUR}h. "
            "To go further, add --weather or --known-ahead."
        )


def _check_not_before(readings: Delivery, limit: int, asked: str) -> None:
    """Refuse an issue time before which there is nothing to learn from."""
    if len(readings.starts) and limit <= readings.starts[0]:
        first = Clock(readings.zone).text(readings.starts[0], "seconds")
        raise InputError(f"{asked} is before the first reading, at {first}. Pass a later time.")


def check_enough(
    history: History, options: ForecastOptions, recipe: type[Recipe], now: int, place: str
) -> None:
    """Refuse a history that is too short, unless the method can start from a typical site."""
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
    """A sentence on how a site can start with no history, if the method allows that."""
    return f" A new site can start with {recipe.prior_needs}." if recipe.prior_needs else ""
