"""Scores as tables, for the page and the terminal."""

from collections.abc import Iterable
from typing import Any

from spancast.charts.scores import Scores, main_loss, named_baselines
from spancast.quality.flags import Flag
from spancast.report.page import Cell, Table, Term
from spancast.wording import band_name, number, p_value, percent, with_unit

_SCORES = {
    "pinball": Term("Pinball loss", "The error of all the quantiles together. It ranks forecasts"),
    "crps": Term("CRPS", "The error of the whole distribution, on the scale of the MAE"),
    "winkler": Term("Winkler score", "The band's width, plus a charge for each miss"),
    "coverage": Term("Coverage", "The share of outcomes inside the band"),
    "width": Term("Width", "From the band's lower end to its upper, on average"),
    "mae": Term("MAE", "Mean absolute error: how far off the median was"),
    "rmse": Term("RMSE", "Root mean square error, in which large errors weigh more"),
    "bias": Term("Bias", "The median's mean error. Above zero, it ran high"),
    "picp": Term("Range: coverage (PICP)", "The share of single readings inside the range band"),
    "nmpiw": Term("Range: width (NMPIW)", "That band's width, as a share of the readings' range"),
}
_SHARES = ("coverage", "picp", "nmpiw")
_SKILL = Term("Skill against it", "The share of its loss that the first column saves")
_TEST = Term("Diebold-Mariano", "Under p = 0.05, the difference is more than chance")
_IN_BREAKDOWNS = ("pinball", "mae", "bias", "coverage", "width")
_FLAGS = {
    "ok": "Sound",
    "derated": "Made with capacity out of service",
    "held": "At a standstill or a setpoint",
    "capped": "Held down by an outage or a limit",
    "sentinel": "A logger's code for no reading",
    "spike": "Spikes",
    "stuck": "Stuck",
    "dead": "Collapsed to about zero",
}


def _shown(keys: Any, row: Scores, levels: list[float]) -> list[str]:
    """The scores worth showing. For a point forecast, pinball loss and CRPS only repeat the MAE."""
    return [key for key in keys if key in row and (levels[1:] or key not in ("pinball", "crps"))]


def _cell(row: Scores, key: str) -> str:
    """One score as text: a percentage, or a number in the readings' unit."""
    return percent(row.get(key)) if key in _SHARES else number(row.get(key))


def _side_by_side(
    sides: dict[str, Scores], tested: list[Scores], basis: Scores, unit: str | None
) -> Table:
    """A table with a row for each score, and a column for each forecaster in `sides`.

    `tested` holds the skill and the test against each side after the first. `basis` has the levels
    and the band on which they are compared.
    """
    rows: list[list[Cell]] = []
    for key in _shown(_SCORES, next(iter(sides.values())), basis["levels"]):
        term = _SCORES[key]
        if key in ("coverage", "width"):
            term = Term(f"{term} of the {band_name(basis['nominal_coverage'])}", term.meaning)
        rows.append([term, *(_cell(side, key) for side in sides.values())])
    rows.append(["Forecasts scored", *(f"{side['count']:,}" for side in sides.values())])
    rows.append([_SKILL, "", *(percent(one["skill"]["pinball"]) for one in tested)])
    rows.append([_TEST, "", *(p_value(one["diebold_mariano"]) for one in tested)])
    return Table([with_unit("Score", unit), *sides], rows)


def summary(scores: Scores) -> Table:
    """The forecast's scores beside the baselines'."""
    baselines = named_baselines(scores)
    sides = {"Forecast": scores} | baselines
    return _side_by_side(sides, list(baselines.values()), scores, scores["unit"])


def head_to_head(scores: Scores) -> Table:
    """Two forecasters' scores on the periods that both forecast."""
    against = scores["against"]
    sides = {against[side]["name"]: against[side] for side in ("ours", "theirs")}
    return _side_by_side(sides, [against], against, scores["unit"])


def breakdown(scores: Scores, title: str, labels: Iterable[Cell], rows: list[Scores]) -> Table:
    """The main scores for each of some `rows`, such as months, under their `labels`."""
    columns = {title: labels}
    for key in _shown(_IN_BREAKDOWNS, scores, scores["levels"]):
        name = with_unit(_SCORES[key].text, None if key in _SHARES else scores["unit"])
        columns[name] = [_cell(row, key) for row in rows]
    return Table.of(columns | {"Count": [f"{row['count']:,}" for row in rows]})


def worst_days(scores: Scores, count: int) -> list[Scores]:
    """The days with the highest mean loss, among those with at least half the usual forecasts."""
    days = scores["by_day"]
    usual = sorted(day["count"] for day in days)[len(days) // 2]
    whole = [day for day in days if 2 * day["count"] >= usual]
    return sorted(whole, key=lambda day: -day[main_loss(scores)[0]])[:count]


def band_tests(scores: Scores) -> Table:
    """The tests of the band, each as a question with its p-value."""
    questions = {
        "coverage": ("Is coverage as promised, at all leads together?", "Daily sums"),
        "kupiec": ("Is it so for forecasts that do not overlap?", "Kupiec"),
        "christoffersen": ("Are their misses independent?", "Christoffersen"),
    }
    tests = scores["tests"]
    rows = [[*asked, p_value(tests[key])] for key, asked in questions.items()]
    return Table(["Question (a small p says no)", "Test", "Result"], rows, text_columns=2)


def quality(scores: Scores) -> Table:
    """How many readings were sound, flagged or missing, and whether they were scored."""
    readings = scores["readings"]
    counts = [
        (_FLAGS.get(name, name), "scored" if Flag[name.upper()] <= Flag.CAPPED else "left out", n)
        for name, n in readings["flags"].items()
        if n
    ]
    counts.append(("Missing", "left out", readings["missing"]))
    rows = [[*words, f"{n:,}", percent(n / readings["expected"], 2)] for *words, n in counts]
    return Table(["Readings", "Use", "Count", "Share"], rows, text_columns=2)
