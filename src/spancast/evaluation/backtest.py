"""A backtest: the live forecaster, run over a long stretch of the past."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from spancast.arrays import Columns, join
from spancast.charts.figure import Figure
from spancast.charts.scores import event_figures
from spancast.charts.site import model_figures
from spancast.errors import InputError
from spancast.evaluation.decision_scores import DecisionScorer
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.scored import Scored
from spancast.evaluation.settlement import settlement
from spancast.forecasting.forecast import to_frame
from spancast.forecasting.forecaster import Forecaster, replay_of
from spancast.intake.feed_measured import measured_columns
from spancast.options import seconds
from spancast.readings.prices import Prices
from spancast.report.decisions import decision_sections
from spancast.report.explanation import model_sections
from spancast.report.page import Page, Section, weather_credits
from spancast.storage.tables import write_csv
from spancast.weather.names import TEMPERATURES, quantity_of


@dataclass(repr=False)
class Backtest(Scored):
    """What `backtest` returns: all that `score` does, with the `forecasts` and the `model`."""

    model: Forecaster
    """The forecaster as it stood at the end of the readings."""
    decision_scores: dict[str, Any]

    @property
    def rows(self) -> Columns:
        return self.table.rows

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        return to_frame(self.rows, self.outcomes.clock, self.table.sources)

    @cached_property
    def _facts(self) -> dict[str, Any]:
        return self.model.explain().facts

    def _more_scores(self) -> dict[str, Any]:
        search = self.model.site.search()
        return ({"search": search} if search else {}) | self._doubts() | self.decision_scores

    def _doubts(self) -> dict[str, list[str]]:
        """The known-ahead columns that look measured, and those of which that cannot be told."""
        history, options = self.outcomes.history, self.model.options
        measured = measured_columns(history, options, history.end)
        undated = [
            name
            for feed in history.ahead_feeds
            for name in feed.names
            if not feed.has_runs and quantity_of(name) in TEMPERATURES and name not in measured
        ]
        # A generator follows its weather closely enough for a measurement to show. Load does not.
        undated = [] if options.site_kind.generates else undated
        return {"looks_measured": measured, "may_be_measured": undated}

    def _more_figures(self) -> dict[str, Figure]:
        return event_figures(self.scores) | model_figures(self._facts)

    def _more_sections(self) -> list[Section]:
        decisions = decision_sections(self.scores, self.figures)
        return decisions + model_sections(
            self._facts, self.figures, self.outcomes.clock.zone, self.unit
        )

    def page(self) -> Page:
        return replace(super().page(), credits=weather_credits(self.model.site.weather_credit))

    def save(self, folder: str | Path) -> None:
        """Write `forecasts.csv`, `scores.json` and `report.html` into the folder."""
        write_csv(self.forecasts, Path(folder) / "forecasts.csv")
        super().save(folder)


def backtest(
    forecaster: Forecaster,
    readings: Any,
    *,
    test_from: Any,
    weather: Any = None,
    prices: Any = None,
    on_table: Callable[[Forecaster, Columns], None] | None = None,
) -> Backtest:
    """Fit a copy of the forecaster on what was known at `test_from`, and issue from then on.

    `prices` is a table of day-ahead and imbalance prices, at which the bids are settled. `on_table`
    is called with each batch of forecasts, while the model still stands where it issued them.
    """
    if prices is not None and not forecaster.options.imbalance_costs:
        raise InputError("--prices settles bids. Add --imbalance-costs SHORT,LONG to make them.")
    model = copy.copy(forecaster)
    replay = replay_of(model, readings, weather, test_from)
    first = next(replay)
    options, column = model.options, model.site.series_name
    # As it runs on, the model forgets the oldest readings, which the scores still need.
    outcomes = Outcomes(copy.copy(model.site.history), options)
    decisions = DecisionScorer(model, outcomes)
    market = None if prices is None else Prices.of_market(prices, outcomes.clock.zone)
    batches = []
    for rows in chain([first], replay):
        if on_table:
            on_table(model, rows)
        batches.append(decisions.add(rows))
    table = ForecastTable(
        join(batches), options.coverage, seconds(options.delay), model.site.sources
    )
    title, scores = f"Backtest of {column}", decisions.scores()
    if market:
        scores["settlement"] = settlement(table.rows, outcomes, market, model.site.series_unit)
    return Backtest(title, column, model.site.series_unit, table, outcomes, model, scores)
