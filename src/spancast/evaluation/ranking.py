"""The result of a backtest of many sites: one table of forecasts, and the sites ranked."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from spancast.charts.figure import Figure
from spancast.charts.scores import ranking_figure
from spancast.evaluation.scored import Result
from spancast.notes import Note
from spancast.readings.table.frames import as_pandas
from spancast.report.page import Page, Table
from spancast.report.ranking import ranking_sections, ranking_table, ranking_verdict
from spancast.report.verdict import band_claim, best_baseline

_MOST_SITES_PRINTED = 20


def _standing(scores: dict[str, Any]) -> dict[str, Any]:
    """One site's row of the ranking, from its scores."""
    baseline, found = best_baseline(scores) or (None, None)
    size = abs(scores["mean_actual"])
    return {
        "skill": found and found["skill"]["pinball"],
        "baseline": baseline,
        "coverage": scores["coverage"],
        "promised": scores["nominal_coverage"],
        "band": None if scores["coverage"] is None else band_claim(scores)[0],
        **{key: scores[key] for key in ("pinball", "mae", "bias", "unit", "count")},
        "relative_mae": scores["mae"] / size if size else None,
    }


@dataclass(repr=False)
class FleetBacktest(Result):
    """What `backtest` returns for many sites: `forecasts`, `ranking`, `verdict` and `scores`."""

    id_column: str
    forecasts: Any
    """Every site's forecasts with their `actual`, in one frame that begins with the id."""
    site_scores: dict[str, dict[str, Any]]
    """Each site's scores, as a backtest of it alone gives them."""
    failures: dict[str, Note] = field(default_factory=dict)
    """The cause for each site that could not be tested."""

    @cached_property
    def _ranked(self) -> list[dict[str, Any]]:
        rows = [{"site": name, **_standing(own)} for name, own in self.site_scores.items()]
        rows.sort(key=lambda row: float("inf") if row["skill"] is None else -row["skill"])
        return [{"rank": rank} | row for rank, row in enumerate(rows, 1)]

    @property
    def ranking(self) -> pd.DataFrame:
        """A row for each site, best first by its `skill` against its best simple baseline.

        Skill has no unit, so it compares large sites with small ones.
        """
        frame = pd.DataFrame(self._ranked, columns=None if self._ranked else ["rank", "site"])
        frame.insert(0, self.id_column, frame.pop("site"), allow_duplicates=True)
        return frame

    @property
    def notes(self) -> list[Note]:
        """Why each site that failed did so, and then every other site's notes."""
        notes = [cause.about(str(name)) for name, cause in self.failures.items()]
        for name, scores in self.site_scores.items():
            notes += [Note.from_record(record).about(str(name)) for record in scores["notes"]]
        return notes

    @property
    def scores(self) -> dict[str, Any]:
        """What `scores.json` holds: the `ranking`, the `notes`, and each of the `sites`."""
        notes = [note.to_record(self.interface) for note in self.notes]
        return {"ranking": self._ranked, "notes": notes, "sites": self.site_scores}

    def _sentences(self) -> list[str]:
        return ranking_verdict(self._ranked, self.site_scores, self.failures)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's chart of each site's skill and coverage, if several have both."""
        rated = [row for row in self._ranked if row["skill"] is not None and row["band"]]
        return {"ranking": ranking_figure(rated)} if rated[1:] else {}

    def page(self) -> Page:
        """The report."""
        sections = ranking_sections(self._ranked, self.figures, self.notes, self.interface)
        return Page(self.title, self._sentences(), sections)

    def _files(self) -> dict[str, pd.DataFrame]:
        return {"forecasts.csv": as_pandas(self.forecasts), "ranking.csv": self.ranking}

    def _summary(self) -> Table:
        return ranking_table(self._ranked[:_MOST_SITES_PRINTED])
