"""A site's page, from its model and its latest forecast."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, select
from spancast.charts.band import band_name
from spancast.charts.scores import BASELINE_NAMES
from spancast.evaluation.recent_scores import RECENT_DAYS, RecentScores, recent_scores
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.forecaster import Forecaster
from spancast.notes import Note, distinct
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag
from spancast.report.forecast_page import ForecastView, forecast_page
from spancast.report.page import Link, Page, weather_credits
from spancast.report.wording import FULL_DATE, percent

_FEWEST_DAYS_SHOWN, _MOST_DAYS_SHOWN = 2, 7
_BRIEF = (
    "This page is brief, to keep a large fleet quick. With fleet --pages full, or from spancast "
    "serve, it also has the earlier forecasts and the parts of this one."
)


def _readings(forecast: Forecast) -> Columns:
    history, times = forecast.made.history, forecast.rows["time"]
    known_until = int(forecast.made.issues.known_until[0])
    length = 3 * len(times) * history.period
    days = min(max(length // DAY, _FEWEST_DAYS_SHOWN), _MOST_DAYS_SHOWN)
    starts = np.arange(known_until - days * DAY, known_until, history.period)
    return {"time": starts, "actual": history.periods(starts, Flag.CAPPED).mean}


def _basis(forecast: Forecast) -> list[str]:
    made = forecast.made
    sources = [forecast.sources[code] for code in dict.fromkeys(forecast.rows["source"].tolist())]
    sentences = [f"Made from: {', then '.join(sources)}."]
    if (latest := int(made.issues.latest[0])) > made.history.start:
        ended = np.datetime64(int(made.history.clock.local(latest)), "s").item()
        sentences.append(f"The last sound reading ended on {ended:{FULL_DATE}}.")
    if (run := forecast.weather_run) is not None:
        age = (made.issues.issued[0] - run.timestamp()) / HOUR
        sentences.append(
            f"The weather is from the run of {run:{FULL_DATE}}, {age:.0f} h before the issue."
        )
    elif made.history.ahead_names:
        sentences.append("What is known ahead has no issue times, so its run is not known.")
    return sentences


def track_record_sentences(recent: RecentScores, options: ForecastOptions) -> list[str]:
    if recent.coverage is None:
        return ["No forecast has met its outcome yet."]
    when = " by daylight" if options.site_kind.clear_sky else ""
    sentences = [
        f"In the last {RECENT_DAYS} days, the {band_name(options.coverage)} held "
        f"{percent(recent.coverage)} of {recent.count:,} outcomes{when}."
    ]
    if recent.skill is not None and recent.baseline:
        sentences.append(
            f"The median's error was {percent(abs(recent.skill), 0)} "
            f"{'below' if recent.skill >= 0 else 'above'} that of "
            f"{BASELINE_NAMES[recent.baseline].lower()}, the best simple baseline."
        )
    return sentences


def site_page(
    model: Forecaster,
    forecast: Forecast | None = None,
    *,
    name: str | None = None,
    recent: RecentScores | None = None,
    notes: Sequence[Note] = (),
    links: Sequence[Link] = (),
    brief: bool = False,
) -> Page:
    """The page of a forecast that the model has just made; by default, of `model.predict()`.

    `name` heads it. `notes` are further warnings, and `recent` saves scoring the record again.
    A `brief` page leaves out what is slow to make: earlier forecasts, daily peaks and the parts.
    """
    forecast = model.predict() if forecast is None else forecast
    options, history, readings = model.options, forecast.made.history, _readings(forecast)
    if recent is None and not brief:
        record, known_until = model.site.settled, int(forecast.made.issues.known_until[0])
        record = record and select(record, record["time"] >= known_until - RECENT_DAYS * DAY)
        recent = recent_scores(history, options, record)
    view = ForecastView(
        name or model.site.series_name,
        options.site_kind.quantity,
        forecast.unit,
        history.clock,
        history.period,
        options,
        forecast.rows,
        readings,
        notes=distinct(forecast.notes, notes),
        basis=[*_basis(forecast), *([_BRIEF] if brief else [])],
        held=recent.coverage if recent else None,
        track_record=track_record_sentences(recent, options) if recent else (),
        links=links,
        credits=weather_credits(forecast.weather_credit),
    )
    if not brief:
        view = replace(
            view,
            earlier=model.site.forecasts_since(int(readings["time"][0])),
            explanation=model.site.explanation_of(forecast),
            daily_peaks={} if options.site_kind.generates else forecast.peak_rows,
        )
    return forecast_page(view)
