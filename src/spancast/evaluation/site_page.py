"""A site's page, from its model and its latest forecast."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from spancast.arrays import DAY, HOUR, FloatArray
from spancast.charts.scores import BASELINE_NAMES
from spancast.evaluation.recent_scores import (
    FEWEST_DAYS_TO_JUDGE,
    RecentScores,
    recent_scores,
)
from spancast.forecasting.decide import short_and_long
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.forecaster import Forecaster
from spancast.notes import Note, distinct
from spancast.options import ForecastOptions
from spancast.report.forecast_page import ForecastView, forecast_page
from spancast.report.page import Link, Page, weather_credits
from spancast.wording import FULL_DATE, band_name, counted, percent, saved

_MOST_COLUMNS_DRAWN, _EARLIER_SHOWN = 24, 7 * DAY
_FALLBACKS = ("climatology", "recent weeks (no weather)")
"""The sources that stand in for a model. So do the readings alone, at a site that has weather."""
_BRIEF = (
    "This page is brief, to keep a large fleet quick. With fleet --pages full, or from spancast "
    "serve, it also has the earlier forecasts and the parts of this one."
)


def _basis(forecast: Forecast) -> list[str]:
    """Say which model answered, when the readings ended, and which weather run it used."""
    made = forecast.made
    sources = [forecast.sources[code] for code in dict.fromkeys(forecast.rows["source"].tolist())]
    sentences = [f"Made from: {', then '.join(sources)}."]
    if (latest := int(made.issues.latest[0])) > made.history.start:
        ended = made.history.clock.written(latest, FULL_DATE)
        sentences.append(f"The last sound reading ended on {ended}.")
    if (run := forecast.weather_run) is not None:
        age = (made.issues.issued[0] - run.timestamp()) / HOUR
        sentences.append(
            f"The weather is from the run of {run:{FULL_DATE}}, {age:.0f} h before the issue."
        )
    elif made.history.ahead_names:
        sentences.append("What is known ahead has no issue times, so its run is not known.")
    return sentences


def track_record_sentences(recent: RecentScores, options: ForecastOptions) -> list[str]:
    """Say how often the band held lately, over how many days, and how the median did."""
    if recent.coverage is None:
        return ["No forecast has met its outcome yet."]
    when = " by daylight" if options.site_kind.clear_sky else ""
    sentences = [
        f"Over {counted(recent.span or recent.days, 'day')} of forecasts, the "
        f"{band_name(options.coverage)} held "
        f"{percent(recent.coverage)} of {recent.count:,} outcomes{when}."
    ]
    if recent.skill is not None and recent.baseline:
        gap, rival = saved(recent.skill), BASELINE_NAMES[recent.baseline].lower()
        sentences.append(f"The median's error was {gap} that of {rival}, the best simple baseline.")
    if recent.days < FEWEST_DAYS_TO_JUDGE:
        sentences.append("That record is too short to judge the forecast by.")
    return sentences


def _weather(model: Forecaster, forecast: Forecast) -> dict[str, tuple[FloatArray, str | None]]:
    """The values and unit of up to 24 known-ahead columns, as they were known at the issue.

    Each value is that of the middle of a period that is forecast.
    """
    history, units = forecast.made.history, model.site.intake.weather_units
    found: dict[str, tuple[FloatArray, str | None]] = {}
    for feed in history.ahead_feeds:
        values = feed.at(forecast.rows["time"] + history.period // 2, forecast.rows["issued"])
        found |= {name: (values[:, at], units.get(name)) for at, name in enumerate(feed.names)}
    return dict(islice(found.items(), _MOST_COLUMNS_DRAWN))


def site_page(
    model: Forecaster,
    forecast: Forecast | None = None,
    *,
    name: str | None = None,
    recent: RecentScores | None = None,
    notes: Sequence[Note] = (),
    links: Sequence[Link] = (),
    brief: bool = False,
    due: int | None = None,
) -> Page:
    """Make the page of a forecast. Its `write` saves it, and a notebook shows it.

    Args:
        model: The forecaster, before it takes any newer readings.
        forecast: What it has just made; by default, `model.predict()`.
        name: The page's heading; by default, the name of the readings' column.
        recent: The scores of the track record, if they are already known.
        notes: More notes than the forecast's own.
        links: Links to other pages, set above the heading.
        brief: Leave out what is slow to make: earlier forecasts, daily peaks and the parts.
        due: When newer readings should come, in seconds since 1970. Some hours after that, by the
            reader's clock, the page says that the site is late.
    """
    forecast = model.predict() if forecast is None else forecast
    options, history, rows = model.options, forecast.made.history, forecast.rows
    if recent is None and not brief:
        known_until = int(forecast.made.issues.known_until[0])
        recent = recent_scores(history, options, model.site.settled, known_until)
    view = ForecastView(
        name or model.site.series_name,
        options.site_kind.quantity,
        forecast.unit,
        history,
        options,
        rows,
        forecast.sources,
        [*_FALLBACKS, *(["readings"] if history.ahead_names else [])],
        notes=distinct(forecast.notes, notes),
        basis=[*_basis(forecast), *([_BRIEF] if brief else [])],
        held=recent.coverage if recent and recent.days >= FEWEST_DAYS_TO_JUDGE else None,
        track_record=track_record_sentences(recent, options) if recent else (),
        links=links,
        costs=short_and_long(history, options, rows["time"], rows["issued"])
        if "bid" in rows
        else None,
        due=due,
        credits=weather_credits(forecast.weather_credit),
    )
    if not brief:
        has_peaks = options.thresholds or not options.site_kind.generates
        view = replace(
            view,
            earlier=model.site.forecasts_since(int(rows["issued"][0]) - _EARLIER_SHOWN),
            explanation=model.site.explanation_of(forecast),
            weather=_weather(model, forecast),
            daily_peaks=forecast.peak_rows if has_peaks else {},
        )
    return forecast_page(view)
