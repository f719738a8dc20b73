"""The result of scoring: forecasts beside what happened, with their scores, charts and report."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from spancast.charts.figure import Figure, to_plotly
from spancast.charts.scores import score_figures
from spancast.errors import InputError, Interface
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.lead_charts import both_figure, lead_figures
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.scores import all_scores
from spancast.notes import Note, distinct
from spancast.report.page import Page, Section, Table, notebook_html, worded
from spancast.report.sections import scores_page
from spancast.report.tables import summary
from spancast.report.text import table_text
from spancast.report.verdict import flagged_notes, verdict
from spancast.storage.atomic import replacing
from spancast.storage.tables import write_csv


def _strict(value: Any) -> Any:
    """The value as JSON can hold it: None for NaN, and no digits that are only rounding."""
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    return [_strict(item) for item in value] if isinstance(value, list | tuple) else value


def json_text(scores: dict[str, Any]) -> str:
    """The content of `scores.json`."""
    layout = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(_strict(scores), option=layout).decode()


def write_json(scores: dict[str, Any], path: str | Path) -> None:
    with replacing(path) as file:
        file.write(json_text(scores).encode())


def name_of(source: Any) -> str | None:
    """The name of a file, or of the first of a list, for a title. None for a frame or a URL."""
    first = source[0] if isinstance(source, list | tuple) and source else source
    return Path(first).name if isinstance(first, str | Path) and "://" not in str(first) else None


@dataclass(repr=False)
class Result(ABC):
    """What a backtest, a scoring and a reserve have in common: a verdict, scores and a report."""

    title: str
    interface: Interface = field(default=Interface.PYTHON, kw_only=True)
    """How the verdict and the files name options."""

    @property
    @abstractmethod
    def scores(self) -> dict[str, Any]:
        """What `scores.json` holds."""

    @abstractmethod
    def page(self) -> Page:
        """The report."""

    @abstractmethod
    def _sentences(self) -> list[str]:
        """The lines of the verdict."""

    def _summary(self) -> Table | None:
        """The table that a prompt or a notebook shows under the verdict."""
        return None

    def _files(self) -> dict[str, pd.DataFrame]:
        """The tables that `save` writes, by their files' names."""
        return {}

    @property
    def figures(self) -> dict[str, Figure]:
        """The report's charts by name, as plain dicts."""
        return {}

    @property
    def verdict(self) -> str:
        """The result in plain words: a headline, the evidence and any notes, a line for each."""
        return "\n".join(self._sentences())

    def plot(self, name: str | None = None) -> Any:
        """One of `figures`, by default the first, as a plotly figure."""
        name, names = name or next(iter(self.figures), ""), ", ".join(self.figures)
        if name not in self.figures:
            raise InputError(f'There is no chart "{name}". Choose from: {names}.')
        return to_plotly(self.figures[name])

    def save(self, folder: str | Path) -> None:
        """Write `scores.json`, `report.html` and any tables of forecasts into the folder."""
        for name, frame in self._files().items():
            write_csv(frame, Path(folder) / name)
        write_json(self.scores, Path(folder) / "scores.json")
        replace(self.page(), interface=self.interface).write(Path(folder) / "report.html")

    def __repr__(self) -> str:
        table = self._summary()
        return f"{self.title}\n{self.verdict}" + (f"\n\n{table_text(table)}" if table else "")

    def _repr_html_(self) -> str:
        return notebook_html(self.title, self._sentences(), self._summary())


@dataclass(repr=False)
class Scored(Result):
    """What `score` returns. It has the `verdict`, `scores` and `notes`, and `plot` and `save`."""

    quantity: str
    """What the axes call the readings."""
    unit: str | None
    table: ForecastTable
    outcomes: Outcomes
    more: dict[str, Any] = field(default_factory=dict)
    """The scores that only some tables have, such as `settlement` and `against`."""
    _: KW_ONLY
    found: list[Note] = field(default_factory=list)
    """Notes on how far the scores can be trusted. The verdict gives them."""
    told: list[Note] = field(default_factory=list)
    """Notes that were raised as warnings on the way, so that only the files repeat them."""
    pair: tuple[tuple[ForecastTable, ForecastTable], Outcomes] | None = None
    """The two tables that were compared, row against row, and the outcomes at their period."""

    @cached_property
    def _measured(self) -> dict[str, Any]:
        return dict(
            _strict({"unit": self.unit} | all_scores(self.table, self.outcomes) | self.more)
        )

    @property
    def notes(self) -> list[Note]:
        """All that the user should know of these scores."""
        return distinct(self.found, flagged_notes(self._measured), self.told)

    @cached_property
    def scores(self) -> dict[str, Any]:
        """What `scores.json` holds."""
        return self._measured | {
            "notes": _strict([n.to_record(self.interface) for n in self.notes])
        }

    def _sentences(self) -> list[str]:
        """The verdict, and then the notes that are neither its headline nor were warned of."""
        sentences = verdict(self._measured, self.notes)
        sentences += [note for note in self.notes if note not in (*sentences, *self.told)]
        return worded(sentences, self.interface)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's charts by name, as plain dicts."""
        nearest, *further = self._by_lead.values()
        figures = {"band": nearest} | ({"band_furthest": further[-1]} if further else {})
        if self.pair:
            names = [self.more["against"][side]["name"] for side in ("ours", "theirs")]
            tables, outcomes = self.pair
            figures["both"] = both_figure(tables, names, outcomes, self.quantity, self.unit)
        return figures | score_figures(self.scores)

    @cached_property
    def _by_lead(self) -> dict[str, Figure]:
        return lead_figures(self.table, self.outcomes, self.scores, self.quantity, self.unit)

    def _more_sections(self) -> list[Section]:
        return []

    def page(self) -> Page:
        """The report."""
        more = self._more_sections()
        return scores_page(self.title, self.scores, self.notes, self._by_lead, self.figures, more)

    def _summary(self) -> Table:
        return summary(self.scores)
