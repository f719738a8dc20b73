"""--weather open-meteo: fetch the runs that a model lacks. The engine sees only their rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, IntArray
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.vintages import ALWAYS, Feed, newest_run, runs_at
from spancast.intake.delivery import Delivery
from spancast.options import ForecastOptions, seconds
from spancast.readings.weather import with_stamps
from spancast.weather import answers, open_meteo, previous_runs
from spancast.weather.answers import Refused, Unavailable
from spancast.weather.names import COSINE, SINE
from spancast.weather.open_meteo import Order

_REFRESH = 3 * HOUR
"""How often the present forecast is fetched again. The weather models run no more often."""
_RECENT = 3 * DAY
"""A model whose readings end within this is live, and is given the present forecast."""


@dataclass(frozen=True)
class Fetched:
    """What a fetch brought: a table of weather runs, if any, and why it fell short, if it did."""

    runs: pd.DataFrame | None = None
    fault: str | None = None
    """Why something that was wanted is missing."""


def require_columns(options: ForecastOptions, zone: str | None, used: dict[str, str]) -> None:
    """Refuse to fetch for a model that was not fitted on Open-Meteo's columns."""
    order_for(options, zone)
    if not open_meteo.models_in(used, options.site_kind.name):
        raise InputError(
            "--weather open-meteo: this model was fitted on other weather, or none. "
            "Fit again, with --weather open-meteo and --location."
        )


def order_for(options: ForecastOptions, zone: str | None, used: Iterable[str] = ()) -> Order:
    """What to ask Open-Meteo for. A site without a location or a time zone is refused.

    `used` are the weather columns of a fitted model, which keeps the weather models that they name.
    """
    if options.location is None:
        raise InputError("--weather open-meteo needs the site's place. Pass --location LAT,LON.")
    if zone is None:
        raise InputError(
            "--weather open-meteo: the readings are on a plain clock, so the weather cannot be "
            "matched to them. Pass --tz with their zone, which may be UTC."
        )
    kind = options.site_kind.name
    models = open_meteo.models_in(used, kind) or options.weather_models or open_meteo.MODELS
    return Order(options.location, kind, options.reach, models)


def first_runs(options: ForecastOptions, readings: Delivery, issued: int | None) -> Fetched:
    """Fetch what was forecast for the time of a first fit's readings, and up to its issue."""
    zone = readings.zone
    order = order_for(options, zone)
    read = readings.rows.starts
    start = int(read[0]) if len(read) else issued or answers.now()
    until, is_live = _reach(max(_issue_after(readings, options) or start, issued or start))
    after = start - (previous_runs.days_to_cover(order.lead) + 1) * DAY
    try:
        past = order.past_runs(after, until)
    except Unavailable as fault:
        advice = "" if isinstance(fault, Refused) else " Try again later; what has arrived is kept."
        raise Unavailable(
            f"--weather open-meteo: the past forecasts could not be fetched: {fault}.{advice}"
        ) from None
    if past.empty:
        raise InputError(
            "--weather open-meteo: its archive has no forecasts for the time of these readings. "
            "Most begin in 2024. Give later readings, or the weather as a file."
        )
    return _with_present([past], None, order, zone, is_live)


def later_runs(
    history: History, options: ForecastOptions, readings: Delivery | None, issued: int | None
) -> Fetched:
    """Fetch the runs that the next issue could know, and that the history lacks."""
    feed = history.feeds[Feed.WEATHER]
    stored = (name.removesuffix(SINE).removesuffix(COSINE) for name in feed.names)
    order = order_for(options, history.clock.zone, stored)
    moments = history.end + seconds(options.delay), _issue_after(readings, options), issued
    until, is_live = _reach(max(moment for moment in moments if moment is not None))
    newest = max(newest_run(feed), history.start - DAY)
    frames, fault = [], None
    if until - newest >= previous_runs.CYCLE:
        try:
            frames.append(order.past_runs(newest, until))
        except Unavailable as failure:
            fault = str(failure)
    # Previous runs begin a day after their issue, so this finds the last present forecast.
    fetched = runs_at(feed, np.array([until + HOUR]), until + HOUR)[0]
    is_due = is_live and until - fetched >= _REFRESH
    return _with_present(frames, fault, order, history.clock.zone, is_due)


def _issue_after(readings: Delivery | None, options: ForecastOptions) -> int | None:
    """When the forecast that follows these readings is issued; None if there are none."""
    if readings is None or not len(rows := readings.rows):
        return None
    return int(rows.ends[-1]) + seconds(options.delay)


def _reach(until: int) -> tuple[int, bool]:
    """The moment up to which weather runs are wanted, and whether that is the present.

    It is the present if `until` is within three days of it or later, and otherwise `until` itself.
    """
    now = answers.now()
    return (now, True) if until > now - _RECENT else (until, False)


def _with_present(
    frames: list[pd.DataFrame], fault: str | None, order: Order, zone: str | None, is_due: bool
) -> Fetched:
    """Join the `frames` of past weather runs, and fetch the present forecast too if that `is_due`.

    `fault` is why an earlier fetch failed, if one did. A failure here takes its place.
    """
    if is_due:
        try:
            frames.append(order.present_run())
        except Unavailable as failure:
            fault = str(failure)
    if not (frames := [frame for frame in frames if len(frame)]):
        return Fetched(None, fault)
    runs = with_stamps(pd.concat(frames).drop_duplicates(["issued", "time"], keep="last"), zone)
    runs.attrs = {"units": order.units, open_meteo.FROM_OPEN_METEO: True}
    return Fetched(runs, fault)


def outage_note(fault: str, history: History, times: IntArray, issued: int) -> str:
    """Sentences that say what a forecast of these periods rests on, when Open-Meteo has failed."""
    runs = runs_at(history.feeds[Feed.WEATHER], times + history.period // 2, issued)
    start = f"Open-Meteo failed: {fault}."
    if runs.max() == ALWAYS:
        return f"{start} No earlier run reaches these periods, so this is the fallback's forecast."
    used = f"{start} This forecast uses the run issued at {history.clock.text(int(runs.max()))}"
    if runs[-1] != ALWAYS:
        return f"{used}."
    end = int(times[runs != ALWAYS][-1]) + history.period
    return f"{used}, and the fallback from {history.clock.text(end)}."
