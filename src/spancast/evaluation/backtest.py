"""A backtest: the live forecaster, run over a long stretch of the past and then scored."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import Columns, join
from spancast.charts.figure import Figure
from spancast.errors import InputError
from spancast.evaluation.decision_scores import decision_scores
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.path_scores import PathScores, PeakScores
from spancast.evaluation.scored import Scored, name_of
from spancast.forecasting.decide import ramp_size, unit_costs
from spancast.forecasting.forecast import to_frame
from spancast.forecasting.forecaster import Forecaster, replay_of
from spancast.forecasting.issuing import IssuedForecasts
from spancast.forecasting.site import Site
from spancast.history.vintages import ALWAYS, Feed
from spancast.intake.feeds import measured_columns
from spancast.notes import Note, collected
from spancast.options import seconds
from spancast.readings.prices import Prices
from spancast.report.explanation import model_figures, model_sections
from spancast.report.page import Page, Section, weather_credits
from spancast.weather.names import TEMPERATURES, quantity_of
from spancast.wording import counted, listed, number

_AT_THE_LIMIT = 0.98
"""A forecast whose band reaches this share of the limit was held down by it."""


@dataclass(repr=False, kw_only=True)
class Backtest(Scored):
    """What `backtest` returns: all that `score` does, with the `forecasts` and the `model`."""

    model: Forecaster
    """The forecaster as it stood at the end of the readings."""

    @property
    def rows(self) -> Columns:
        return self.table.rows

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """Every forecast, with its outcome in `actual`: NaN if a reading is missing or flagged."""
        frame = to_frame(self.rows, self.outcomes.clock, self.table.sources)
        frame["actual"] = self.outcomes.of(self.rows["time"])
        return frame

    @cached_property
    def _facts(self) -> dict[str, Any]:
        return self.model.explain().facts

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's charts by name, as plain dicts."""
        return super().figures | model_figures(self._facts)

    def _more_sections(self) -> list[Section]:
        return model_sections(self._facts, self.figures, self.outcomes.clock, self.unit)

    def page(self) -> Page:
        """The report."""
        return replace(super().page(), credits=weather_credits(self.model.site.weather_credit))

    def _files(self) -> dict[str, pd.DataFrame]:
        """The outcomes have a file of their own, since programs join theirs to `forecasts.csv`."""
        actuals = self.forecasts[["time", "actual"]].drop_duplicates("time").sort_values("time")
        return {"forecasts.csv": self.forecasts.drop(columns="actual"), "actuals.csv": actuals}


def _doubt_weather(result: Backtest) -> None:
    """Add notes to a backtest whose weather may have been measured, and not forecast.

    One names the known-ahead columns that look measured. For load, where a measurement does not
    show, another names the temperatures that came without issue times.
    """
    history, options = result.outcomes.history, result.model.options
    measured = measured_columns(history, history.end)
    # A generator follows its weather closely enough for a measurement to show. Load does not.
    undated = [
        name
        for feed in history.ahead_feeds
        if not feed.has_runs and not options.site_kind.generates
        for name in feed.names
        if quantity_of(name) in TEMPERATURES and name not in measured
    ]
    result.more |= {"looks_measured": measured, "may_be_measured": undated}
    shown = [listed([f'"{name}"' for name in names], 3) for names in (measured, undated)]
    if measured:
        sentence = (
            f"{shown[0]} look{'' if measured[1:] else 's'} measured, not forecast. Live operation "
            "has only forecasts of the weather, and will do worse."
        )
        result.found.append(Note("weather-measured", sentence, "Test on past forecasts of it."))
    if undated:
        sentence = (
            f"No issue times came with {shown[1]}. If that weather was measured rather than "
            "forecast, live errors will be larger."
        )
        result.found.append(Note("weather-undated", sentence))


def _doubt_limit(result: Backtest) -> None:
    """Add a note to a backtest whose export limit had no issue times, and so was always known.

    Setpoints often follow the auction, and a backtest that knows them flatters the forecast. So the
    mean absolute error is also given without the forecasts that the limit held down.
    """
    history, rows = result.outcomes.history, result.rows
    if not history.has_plan(Feed.LIMIT):
        return
    # What is seen from before any issue had no issue time.
    limit = np.fmin.reduce(history.planned(Feed.LIMIT, rows["time"], history.period, ALWAYS))
    column = history.feeds[Feed.LIMIT].values if Feed.LIMIT in history.feeds else np.zeros(0)
    errors = np.abs(rows["median"] - result.outcomes.of(rows["time"]))
    # The highest value is what the column says when nothing is curtailed.
    is_limited = (limit < np.nanmax(column, initial=history.envelope[1])) & (
        rows["upper"] >= _AT_THE_LIMIT * limit
    )
    limited, free = (errors[own & ~np.isnan(errors)] for own in (is_limited, ~is_limited))
    if len(limited) and len(free):
        result.more["without_limit"] = {"count": len(free), "mae": float(free.mean())}
        sentence = (
            "The limit has no issue times, so every forecast was taken to know it. It held down "
            f"{counted(len(limited), 'forecast')}. Without those, the median was off by "
            f"{number(free.mean(), result.unit)} on average."
        )
        remedy = "If the setpoints come only after the forecast, give them with --curtailed."
        result.found.append(Note("limit-assumed-known", sentence, remedy))


def _terms(site: Site, rows: Columns) -> Columns:
    """The ramp's size and the imbalance costs behind each of some rows that were just issued."""
    history, options, terms = site.history, site.options, {}
    if options.ramp:
        terms["ramp_size"] = ramp_size(history, options, site.schedule.known_until(rows["issued"]))
    if options.imbalance_costs:
        costs = unit_costs(history, options, rows["time"], rows["issued"])
        terms["too_high"], terms["too_low"] = costs
    return terms


def backtest(
    forecaster: Forecaster,
    readings: Any,
    *,
    test_from: Any,
    weather: Any = None,
    plans: Any = None,
    prices: Any = None,
    on_table: Callable[[Forecaster, IssuedForecasts, Columns], None] | None = None,
) -> Backtest:
    """Fit a copy of the forecaster on what was known at `test_from`, and issue from then on.

    Args:
        forecaster: Gives the options. It need not be fitted, and is not changed.
        readings: A file, a Series or a DataFrame, as for `fit`.
        test_from: The time of the first forecast.
        weather: Past weather forecasts, as for `fit`.
        plans: Past plans, as for `fit`. Give `issued`, or they count as always known.
        prices: A table of day-ahead and imbalance prices, or a list of them, to settle the bids.
        on_table: Is called with each batch of forecasts, while the model still stands where it
            issued them.
    """
    if prices is not None and not forecaster.options.imbalance_costs:
        raise InputError("--prices settles bids. Add --imbalance-costs SHORT,LONG to make them.")
    model, batches, terms = copy.copy(forecaster), [], []
    with collected(pass_on=True) as told:
        replay = replay_of(model, readings, weather, test_from, plans)
        first = next(replay)
        options, site = model.options, model.site
        # As it runs on, the model forgets the oldest readings, which the scores still need.
        outcomes = Outcomes(copy.copy(site.history), options)
        market = None if prices is None else Prices.of_market(prices, outcomes.clock.zone)
        drawn: dict[str, PathScores | PeakScores] = {}
        if options.scenarios:
            drawn["scenarios"] = PathScores(outcomes)
        if PeakScores.suits(site):
            drawn["peaks"] = PeakScores(outcomes)
        for made, rows in chain([first], replay):
            if on_table:
                on_table(model, made, rows)
            for part in drawn.values():
                part.add_batch(site, rows)
            batches.append(rows)
            terms.append(_terms(site, rows))
    table = ForecastTable(join(batches), options.coverage, seconds(options.delay), site.sources)
    column, unit = site.series_name, site.series_unit
    more = {name: part.scores() for name, part in drawn.items()}
    more |= decision_scores(table, outcomes, join(terms), market, unit)
    if search := site.search():
        more["search"] = search
    title = f"Backtest of {column}" + (f" in {file}" if (file := name_of(readings)) else "")
    result = Backtest(title, column, unit, table, outcomes, more, told=told, model=model)
    _doubt_weather(result)
    _doubt_limit(result)
    return result
