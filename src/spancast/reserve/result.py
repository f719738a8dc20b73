"""A sized reserve, as the user gets it: its table, its scores and its report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import Columns, select
from spancast.charts.band import BAND, past_figure
from spancast.charts.figure import FROM_ZERO, Figure
from spancast.charts.scores import DIRECTIONS, reserve_figures
from spancast.evaluation.scored import Result
from spancast.history.history import History
from spancast.notes import Note
from spancast.portfolio.reserve_scores import last_issues, reserve_scores, with_outcomes
from spancast.portfolio.structure import Sum
from spancast.report.forecast_page import ForecastView, forecast_page
from spancast.report.page import Page, Section, weather_credits
from spancast.report.reserve import record_sections, reserve_key_figures, reserve_verdict

_HELD = ("net_load", "up", "down")
_MEANING = "Upward reserve meets a net load above the forecast, and downward reserve one below it."


def _as_band(rows: Columns) -> Columns:
    """A reserve as a band: from net load less the downward reserve to net load plus the upward."""
    middle = rows["net_load"]
    return {"lower": middle - rows["down"], "median": middle, "upper": middle + rows["up"]}


@dataclass(repr=False)
class Reserve(Result):
    """What `size_reserve` returns: `to_frame`, `scores`, `verdict`, `plot` and `save`."""

    sum: Sum
    """Net load, as a group with a risk."""
    history: History
    rows: Columns
    """Every reserve that was sized, as `reserve_rows` gives them."""
    issued: int | None = None
    """The moment of the coming reserve, whose record the earlier rows are. None in a test."""
    notes: Sequence[Note] = ()
    credit: str | None = None
    """For the weather, where its source asks for one."""

    @cached_property
    def _past(self) -> Columns:
        return select(self.rows, self.rows["issued"] != self.issued)

    @cached_property
    def _coming(self) -> Columns:
        return select(self.rows, self.rows["issued"] == self.issued)

    def to_frame(self) -> pd.DataFrame:
        """issued, time, net_load, and up and down, which are distances from net_load."""
        rows, clock = self._past if self.issued is None else self._coming, self.history.clock
        columns: dict[str, Any] = {name: clock.stamps(rows[name]) for name in ("issued", "time")}
        return pd.DataFrame(columns | {name: rows[name] for name in _HELD})

    @cached_property
    def scores(self) -> dict[str, Any]:
        """What `scores.json` holds: how often the reserve fell short, and what is coming "next"."""
        scores = reserve_scores(self._past, self.sum, self.history)
        if self.issued is not None:
            clock, rows = self.history.clock, self._coming
            periods = [
                {"time": clock.text(time)} | {name: float(rows[name][at]) for name in _HELD}
                for at, time in enumerate(rows["time"].tolist())
            ]
            largest = {f"most_{way}": float(rows[way].max()) for way in DIRECTIONS}
            coming = {"issued": clock.text(self.issued), "minutes": self.history.period // 60}
            scores["next"] = coming | largest | {"periods": periods}
        return scores

    @cached_property
    def _view(self) -> ForecastView:
        """The coming reserve as a forecast of net load, whose band is the reserve."""
        past, options = self._past, self.sum.options
        earlier = past | {"band": np.column_stack([_as_band(past)[name] for name in BAND])}
        about = self.title, "Net load", self.sum.unit, self.history, options
        rows, credits = self._coming | _as_band(self._coming), weather_credits(self.credit)
        return ForecastView(*about, rows, earlier=earlier, notes=self.notes, credits=credits)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's charts by name, as plain dicts."""
        found, unit = {} if self.issued is None else {"next": self._view.outlook}, self.sum.unit
        if len(self._coming["time"]) > 1:
            held = {name: self._coming[way] for way, name in DIRECTIONS.items()}
            title, axis = "The reserve to hold in each period", FROM_ZERO | {"title": "Reserve"}
            found["to_hold"] = self._view.chart(title, held, axis, unit)
        if self.scores["count"]:
            rows = last_issues(with_outcomes(self._past, self.sum, self.history))
            columns = {"time": rows["time"], "actual": rows["actual"]} | _as_band(rows)
            title, coverage = "Net load, with its latest reserve", 1 - 2 * self.scores["risk"]
            clock = self.history.clock
            found["band"] = past_figure(title, clock, columns, coverage, "Net load", unit)
            found |= reserve_figures(self.scores)
        return found

    def page(self, view: ForecastView | None = None) -> Page:
        """The report. A coming reserve goes on the page of its forecast, or a group's `view`."""
        scores, verdict = self.scores, self._sentences()
        record = record_sections(scores, self.figures.get("band"))
        if self.issued is None:
            days = f"{scores['from'][:10]} to {scores['until'][:10]}" if record else ""
            page = Page(self.title, verdict, record, days, credits=weather_credits(self.credit))
            return replace(page, key_figures=reserve_key_figures(scores) if record else {})
        page = forecast_page(view or self._view)
        outlook, *rest, periods = page.sections
        to_hold = Section("Reserve", [_MEANING, self.figures.get("to_hold")])
        return replace(
            page,
            verdict=[*verdict, *page.verdict],
            sections=[outlook, to_hold, *rest, periods, *record],
            key_figures=reserve_key_figures(scores) | page.key_figures,
        )

    def _sentences(self) -> list[str]:
        return reserve_verdict(self.scores)

    def _files(self) -> dict[str, pd.DataFrame]:
        return {"reserve.csv": self.to_frame()}
