"""A sized reserve, as the user gets it: its table, its scores and its report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import DAY, Columns, select
from spancast.charts.figure import Figure
from spancast.charts.reserve import reserve_band, reserve_figures, reserve_outlook, reserve_to_hold
from spancast.evaluation.forecast_table import last_for_each_period
from spancast.evaluation.scored import chosen_plot, write_json
from spancast.history.history import History
from spancast.notes import Note
from spancast.portfolio.reserve_scores import reserve_scores
from spancast.report.page import Page, weather_credits
from spancast.report.reserve import reserve_page, reserve_verdict
from spancast.storage.tables import write_csv

_DAYS_IN_VIEW, _DAYS_BEFORE = 7, 2
"""The days that a chart of the past opens on, and those shown before the coming reserve."""
_MOST_SHORTFALLS_LISTED = 10
_HELD = ("net_load", "up", "down")


def _last_issue_for_each_period(rows: Columns) -> Columns:
    latest = last_for_each_period(rows["time"])
    return {name: column[latest] for name, column in rows.items()}


@dataclass(repr=False)
class Reserve:
    """What `size_reserve` returns: `to_frame`, `scores`, `verdict`, `plot` and `save`."""

    title: str
    unit: str | None
    risk: float
    history: History
    rows: Columns
    """Those issued before `first` only taught the reserve its errors."""
    first: int
    is_test: bool
    notes: Sequence[Note] = ()
    credit: str | None = None
    """For the weather, where its source asks for one."""

    @cached_property
    def _wanted(self) -> Columns:
        return select(self.rows, self.rows["issued"] >= self.first)

    @cached_property
    def _judged(self) -> Columns:
        """The rows that are scored: those asked for in a test, and else the issues before the live
        one.
        """
        return self._wanted if self.is_test else select(self.rows, self.rows["issued"] < self.first)

    def to_frame(self) -> pd.DataFrame:
        """issued, time, net_load, and up and down, which are distances from net_load."""
        rows, clock = self._wanted, self.history.clock
        columns: dict[str, Any] = {name: clock.stamps(rows[name]) for name in ("issued", "time")}
        return pd.DataFrame(columns | {name: rows[name] for name in _HELD})

    @cached_property
    def scores(self) -> dict[str, Any]:
        """What `scores.json` holds: how often the reserve fell short, and its largest shortfalls.

        A live reserve also has the coming periods, under "next".
        """
        scores: dict[str, Any] = {
            "risk": self.risk,
            "unit": self.unit,
            "zone": self.history.clock.zone,
        }
        if not self.is_test:
            largest = {f"most_{way}": float(self._wanted[way].max()) for way in ("up", "down")}
            clock, rows = self.history.clock, self._wanted
            periods = [
                {"time": clock.text(time)} | {name: float(rows[name][at]) for name in _HELD}
                for at, time in enumerate(rows["time"].tolist())
            ]
            coming = {"issued": clock.text(self.first), "minutes": self.history.period // 60}
            scores["next"] = coming | largest | {"periods": periods}
        return scores | reserve_scores(self._judged, self.history) | {"shortfalls": self._largest}

    @property
    def _largest(self) -> list[dict[str, Any]]:
        """The periods that went furthest beyond the last reserve that was sized for them."""
        rows = _last_issue_for_each_period(self._judged)
        needs = rows["actual"] - rows["net_load"]
        held = np.where(needs > 0, rows["up"], rows["down"])
        beyond = np.nan_to_num(np.abs(needs) - held)
        return [
            {"time": self.history.clock.text(rows["time"][at])}
            | {"way": "up" if needs[at] > 0 else "down"}
            | {"needed": float(abs(needs[at])), "held": float(held[at])}
            for at in np.argsort(-beyond)[:_MOST_SHORTFALLS_LISTED]
            if beyond[at] > 0
        ]

    @property
    def verdict(self) -> str:
        return "\n".join(reserve_verdict(self.scores))

    def _band(self, title: str, rows: Columns) -> Figure:
        latest = _last_issue_for_each_period(rows)
        stamps = self.history.clock.stamps(latest["time"])
        in_view = _DAYS_IN_VIEW * DAY // self.history.period
        return reserve_band(title, stamps, latest, self.risk, self.unit, in_view)

    def _outlook(self) -> Figure:
        """The coming periods, after the last days' net load and the reserve that was held."""
        history, times = self.history, self._wanted["time"]
        before = _DAYS_BEFORE * DAY if len(times) * history.period > DAY // 4 else DAY // 2
        starts = np.arange(int(history.floor(self.first - before)), times[-1] + 1, history.period)
        shown = (self.rows["time"] >= starts[0]) & (self.rows["time"] <= starts[-1])
        latest = _last_issue_for_each_period(select(self.rows, shown))
        columns = {name: np.full(len(starts), np.nan) for name in _HELD}
        for name, column in columns.items():
            column[starts.searchsorted(latest["time"])] = latest[name]
        read = starts + history.period <= self.first
        columns["actual"] = np.where(read, history.periods(starts).mean, np.nan)
        stamps = history.clock.stamps(np.append(starts, self.first))
        coming = int(starts.searchsorted(times[0]))
        return reserve_outlook(stamps[:-1], columns, coming, stamps[-1:], self.risk, self.unit)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's charts by name, as plain dicts."""
        figures = {}
        if not self.is_test:
            figures["next"] = self._outlook()
            if len(times := self._wanted["time"]) > 1:
                stamps = self.history.clock.stamps(times)
                figures["to_hold"] = reserve_to_hold(stamps, self._wanted, self.unit)
        if self.scores["count"]:
            scored = select(self._judged, ~np.isnan(self._judged["actual"]))
            figures["band"] = self._band("Net load, and the last reserve sized for it", scored)
            figures |= reserve_figures(self.scores)
        return figures

    def plot(self, name: str | None = None) -> Any:
        """One of `figures`, by default the first, as a plotly figure."""
        return chosen_plot(self.figures, name or next(iter(self.figures), "band"))

    def page(self) -> Page:
        """The report. That of a live reserve warns once all its periods are past."""
        page = reserve_page(self.title, self.scores, self.figures)
        page = replace(page, notes=self.notes, credits=weather_credits(self.credit))
        if self.is_test:
            return page
        # A plain clock may be that of any zone.
        slack = self.history.period + (0 if self.history.clock.zone else DAY // 2)
        end = int(self._wanted["time"][-1]) + slack
        return replace(page, outdated=(end, "This reserve has run out: all its periods are past."))

    def save(self, folder: str | Path) -> None:
        """Write `reserve.csv`, `scores.json` and `report.html` into the folder."""
        write_csv(self.to_frame(), Path(folder) / "reserve.csv")
        write_json(self.scores, Path(folder) / "scores.json")
        self.page().write(Path(folder) / "report.html")

    def __repr__(self) -> str:
        return self.verdict
