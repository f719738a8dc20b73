"""The verdict and report of a backtest of many sites. `ranked` has each one's row, best first."""

from collections.abc import Mapping, Sequence
from statistics import median

from spancast.charts.figure import Figure
from spancast.charts.scores import SIDES, Scores
from spancast.errors import Interface
from spancast.notes import Note, without_paths
from spancast.report.decisions import warning_sentence
from spancast.report.page import MOST_WITHOUT_SEARCH, Section, Table
from spancast.wording import counted, listed, number, percent

_MOST_NAMED = 3


def _named(rows: Sequence[Scores]) -> str:
    return listed([str(row["site"]) for row in rows], _MOST_NAMED)


def _overloads(site_scores: Mapping[str, Scores]) -> list[str]:
    """The precision and recall of the overload warnings on each side, over all the sites' days."""
    sentences = []
    for side in SIDES:
        days = [(one.get("peaks") or {}).get(side) for one in site_scores.values()]
        if found := [brier["warnings"] for brier in days if brier]:
            totals = [
                {"chance": rows[0]["chance"]}
                | {key: sum(row[key] for row in rows) for key in ("warned", "right", "events")}
                for rows in zip(*found, strict=True)
            ]
            sentences.append(warning_sentence(totals, side, "site-day"))
    return sentences


def ranking_verdict(
    ranked: list[Scores], site_scores: Mapping[str, Scores], failures: Mapping[str, Note]
) -> list[str]:
    """A headline on how many sites beat their baselines, and then which need a look."""
    sentences = []
    if rated := [row for row in ranked if row["skill"] is not None]:
        behind = [row for row in reversed(rated) if row["skill"] <= 0]
        sentences += [
            f"The forecast is ahead of the best simple baseline at {len(rated) - len(behind):,} of "
            f"{counted(len(rated), 'site')}.",
            f"Its median skill is {percent(median(row['skill'] for row in rated))}, from "
            f"{percent(rated[-1]['skill'])} at {rated[-1]['site']} to "
            f"{percent(rated[0]['skill'])} at {rated[0]['site']}.",
            *([f"It is no better than the baseline at {_named(behind)}."] if behind else []),
        ]
    if banded := [row for row in ranked if row["band"]]:
        narrow = [row for row in reversed(banded) if row["band"] == "is too narrow"]
        sentences.append(
            f"At the median site the band held {percent(median(r['coverage'] for r in banded))} of "
            "the outcomes." + (f" It is too narrow at {_named(narrow)}." if narrow else "")
        )
    sentences += _overloads(site_scores)
    if flagged := [name for name, one in site_scores.items() if one.get("flagged")]:
        count = sum(site_scores[name]["flagged"] for name in flagged)
        sentences.append(
            f"That leaves out {counted(count, 'forecast')} whose readings were flagged, at "
            f"{listed(list(map(str, flagged)), _MOST_NAMED)}. Real peaks can look like spikes."
        )
    if failures:
        names = listed(list(map(str, failures)), _MOST_NAMED)
        sentences.append(f"{counted(len(failures), 'site')} could not be tested: {names}.")
    return sentences or ["No site has enough readings to be compared with a baseline."]


def ranking_table(ranked: list[Scores]) -> Table:
    """The sites in order. Those behind their baseline, or with too narrow a band, are marked."""
    header = ["Site", "Best baseline", "Rank", "Skill", "Coverage", "MAE", "MAE / mean", "Count"]
    rows = [
        [
            str(row["site"]),
            row["baseline"] or "",
            f"{row['rank']:,}",
            *(percent(row[key]) for key in ("skill", "coverage")),
            number(row["mae"], row["unit"]),
            percent(row["relative_mae"]),
            f"{row['count']:,}",
        ]
        for row in ranked
    ]
    marked = frozenset(
        at
        for at, row in enumerate(ranked)
        if (row["skill"] or 0) < 0 or row["band"] == "is too narrow"
    )
    return Table(header, rows, 2, marked, searchable=len(rows) > MOST_WITHOUT_SEARCH)


def ranking_sections(
    ranked: list[Scores], figures: dict[str, Figure], notes: list[Note], interface: Interface
) -> list[Section]:
    """The report's sections. The notes are a table, since there may be thousands."""
    key = (
        "Skill is the share of the best simple baseline's pinball loss that the forecast saves. "
        "Coverage is the share of outcomes inside the band, and MAE the median's mean absolute "
        "error. A marked site is behind its baseline, or its band is too narrow."
    )
    sections = [Section("Sites, best first", [key, ranking_table(ranked), *figures.values()])]
    if notes:
        rows = [
            [str(note.site), without_paths(note.spelled(interface).removeprefix(f"{note.site}: "))]
            for note in notes
        ]
        table = Table(["Site", "Note"], rows, 2, searchable=len(rows) > MOST_WITHOUT_SEARCH)
        sections.append(Section("Notes", [table]))
    return sections
