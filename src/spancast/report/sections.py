"""The page of a backtest, or of anyone's scored forecasts."""

from collections.abc import Sequence

from spancast.arrays import HOUR
from spancast.charts.figure import Figure
from spancast.charts.scores import Scores
from spancast.notes import Note
from spancast.report import tables
from spancast.report.decisions import decision_sections
from spancast.report.page import Block, Choice, Day, Page, Section, Table
from spancast.report.reserve import record_sections
from spancast.report.settlement import money_tables, worth_sentence
from spancast.report.verdict import best_baseline, verdict
from spancast.wording import band_name, length_of_time, listed, number, percent, with_unit

Figures = dict[str, Figure]
_WORST_DAYS = 10
_BASELINES = {
    "persistence": "persistence repeats the last reading",
    "yesterday": "yesterday repeats the same time on the last day that was read",
    "last_week": "last week repeats the same time a week before",
    "climatology": "climatology gives what is usual at that hour",
    "clear_sky_persistence": "clear-sky persistence keeps the last share of clear-sky power",
    "recent_days": "recent days gives what that hour brought in the last 20 days",
}


def _what_happened(by_lead: Figures) -> Section:
    """The section with the forecasts over their outcomes, at the shortest lead and the longest."""
    hint = "Point at a chart, or tap it, for the values. To zoom, use the buttons or the slider."
    first, *further = by_lead
    if not further:
        return Section("What happened", [hint, by_lead[first]])
    charts = [Choice("Lead", by_lead, lead) for lead in (first, further[-1])]
    return Section("What happened", [f"{hint} Both charts move together.", *charts])


def _skill(scores: Scores) -> Section:
    """The section with every score beside those of the baselines."""
    baselines = listed([_BASELINES[key] for key in scores["baselines"]])
    text = (
        f"Nearer zero is better, except for coverage. The baselines are simple forecasts: "
        f"{baselines}. Each sees only what the forecast could, and has a band from its own past."
    )
    if scores["by_daylight"] and scores["nominal_coverage"]:
        text += " The band's scores leave out the night, when any band would hold."
    return Section("Scores", [text, tables.summary(scores)])


def _head_to_head(scores: Scores, figures: Figures) -> Section:
    """The section that compares two forecasters, in scores, charts and money."""
    ours, theirs = (scores["against"][side] for side in ("ours", "theirs"))
    text = (
        f"Only what both forecast counts here. The mean lead of {ours['name']} is "
        f"{ours['mean_lead_hours']:.1f} h, and that of {theirs['name']} "
        f"{theirs['mean_lead_hours']:.1f} h. Nearer zero is better, except for coverage."
    )
    blocks: list[Block] = [text, tables.head_to_head(scores), figures["both"]]
    if ours["by_lead"][1:] and theirs["by_lead"][1:]:
        blocks.append(figures["against"])
    if found := scores["against"].get("settlement"):
        labels = {"bid": ours["name"], "other": theirs["name"], "perfect": "Perfect foresight"}
        blocks += [worth_sentence(scores["against"]), *money_tables(found, labels)]
    return Section("Head to head", blocks)


def _reliability(scores: Scores, figures: Figures) -> list[Section]:
    """The sections on whether the quantiles and the band hold, if the forecasts have any."""
    if "reliability" not in figures:
        return []
    text = "A reliable forecast has as many outcomes below each quantile as its level says."
    charts = map(figures.get, ("reliability", "coverage_by_lead", "coverage_by_hour"))
    over_time = figures.get("rolling_coverage"), scores["tests"] and tables.band_tests(scores)
    return [Section("Reliability", [text, *charts]), Section("Coverage over time", over_time)]


def _errors(scores: Scores, figures: Figures) -> Section:
    """The section on the errors by lead, hour, month and level."""
    months, levels = scores["by_month"], scores["by_level"]
    spans = [" to ".join(map(number, row["median_between"])) for row in levels]
    by_month = tables.breakdown(scores, "Month", [row["month"] for row in months], months)
    by_level = tables.breakdown(scores, with_unit("Forecast", scores["unit"]), spans, levels)
    charts = figures["error_by_lead"], figures["error_by_hour"]
    return Section("Where the errors are", [*charts, by_month, by_level])


def _worst_days(scores: Scores) -> Section:
    days = tables.worst_days(scores, _WORST_DAYS)
    table = tables.breakdown(scores, "Day", [Day(row["day"]) for row in days], days)
    return Section("The worst days", ["Choose a day to see it in the chart.", table])


def _quality(scores: Scores) -> Section:
    """The section on missing and flagged readings, and on which model answered."""
    readings, unscored = scores["readings"], scores["unscored"]
    gap = readings["longest_gap_hours"]
    text = (
        f"A period is scored if all its {readings['step_minutes']:g}-minute readings are real. "
        f"That leaves {scores['count']:,} of {unscored + scores['count']:,} forecasts."
    ) + (f" The longest gap lasted {length_of_time(round(gap * HOUR))}." if gap else "")
    blocks: list[str | Table] = [text, tables.quality(scores)]
    if len(sources := scores.get("by_source", ())) > 1:
        names = [row["source"] for row in sources]
        blocks.append(tables.breakdown(scores, "Made by", names, sources))
    return Section("Data quality", blocks)


def _key_figures(scores: Scores) -> dict[str, str]:
    """The skill, the coverage, the width and the error, by their labels."""
    found = {}
    if best := best_baseline(scores):
        skill = best[1]["skill"]["pinball"]
        found[f"{'less' if skill >= 0 else 'more'} loss than {best[0]}"] = percent(abs(skill))
    if nominal := scores["nominal_coverage"]:
        when = ", by daylight" if scores["by_daylight"] else ""
        found[f"inside the {band_name(nominal)}{when}"] = percent(scores["coverage"])
        found["mean width of the band"] = number(scores["width"], scores["unit"])
    return found | {"mean absolute error": number(scores["mae"], scores["unit"])}


def scores_page(
    title: str,
    scores: Scores,
    notes: Sequence[Note],
    by_lead: Figures,
    figures: Figures,
    more: Sequence[Section],
) -> Page:
    """Lay out the report. `by_lead` has a chart for each lead, and `more` are the last sections."""
    sections = [
        _what_happened(by_lead),
        *([_head_to_head(scores, figures)] if "against" in scores else []),
        _skill(scores),
        *_reliability(scores, figures),
        _errors(scores, figures),
        _worst_days(scores),
        _quality(scores),
        *decision_sections(scores, figures),
        *(record_sections(scores["reserve"]) if "reserve" in scores else []),
        *more,
    ]
    days, leads = scores["by_day"], scores["by_lead"]
    subtitle = (
        f"{days[0]['day']} to {days[-1]['day']}; periods of {scores['period_minutes']} minutes, "
        f"up to {leads[-1]['hours']:.4g} h ahead"
    )
    sentences = verdict(scores, notes)
    others = [note for note in notes if note not in sentences]
    return Page(title, sentences, sections, subtitle, _key_figures(scores), others)
