"""Scores as tables, for the page and the terminal."""

from collections.abc import Callable, Sequence
from typing import Any

from spancast.charts.scores import BASELINE_NAMES, Scores, main_loss
from spancast.quality.flags import Flag
from spancast.report.page import Day, Table, Term
from spancast.wording import UNKNOWN, band_name, number, p_value, percent, with_unit

_SCORES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "pinball": ("Pinball loss", number),
    "crps": ("CRPS", number),
    "winkler": ("Winkler score", number),
    "coverage": ("Coverage", percent),
    "width": ("Width", number),
    "mae": ("MAE", number),
    "rmse": ("RMSE", number),
    "bias": ("Bias", number),
    "picp": ("Range: coverage (PICP)", percent),
    "nmpiw": ("Range: width (NMPIW)", percent),
}
_MEANINGS = {
    "pinball": "The error of all the quantiles together. It ranks the forecasts",
    "crps": "The error of the whole distribution, on the scale of the MAE",
    "winkler": "The band's width, plus a charge for each miss",
    "coverage": "The share of outcomes inside the band",
    "width": "From the band's lower end to its upper, on average",
    "mae": "Mean absolute error: how far off the median was",
    "rmse": "Root mean square error, in which large errors weigh more",
    "bias": "The median's mean error. Above zero, it ran high",
    "picp": "The share of single readings inside the range band",
    "nmpiw": "That band's width, as a share of all the readings' range",
}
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


def _term(key: str, coverage: float | None) -> Term:
    """A score's name with its meaning."""
    name = _SCORES[key][0]
    if coverage and key in ("coverage", "width"):
        name += f" of the {band_name(coverage)}"
    return Term(name, _MEANINGS[key])


def _side_by_side(
    sides: dict[str, Scores], tested: list[Scores], basis: Scores, unit: str | None
) -> Table:
    """A table with a row for each score, and a column for each forecaster in `sides`.

    `tested` holds the skill and the test against each side after the first. `basis` has the levels
    and the band on which they are compared.
    """
    rows: list[list[str | Term]] = [
        [
            _term(key, basis["nominal_coverage"]),
            *(_SCORES[key][1](side.get(key)) for side in sides.values()),
        ]
        for key in _shown(_SCORES, next(iter(sides.values())), basis["levels"])
    ]
    rows.append(["Forecasts scored", *(f"{side['count']:,}" for side in sides.values())])
    rows.append([_SKILL, "", *(percent(one["skill"]["pinball"]) for one in tested)])
    tests = (one["diebold_mariano"] for one in tested)
    rows.append([_TEST, "", *(p_value(test and test["p_value"]) for test in tests)])
    return Table([with_unit("Score", unit), *sides], rows)


def summary(scores: Scores) -> Table:
    """The forecast's scores beside the baselines'."""
    baselines = {BASELINE_NAMES[key]: found for key, found in scores["baselines"].items() if found}
    sides = {"Forecast": scores} | baselines
    return _side_by_side(sides, list(baselines.values()), scores, scores["unit"])


def head_to_head(scores: Scores) -> Table:
    """Two forecasters' scores on the periods that both forecast."""
    against = scores["against"]
    sides = {against[side]["name"]: against[side] for side in ("ours", "theirs")}
    return _side_by_side(sides, [against], against, scores["unit"])


def breakdown(scores: Scores, title: str, labels: Sequence[str | Day], rows: list[Scores]) -> Table:
    """The main scores for each of some `rows`, such as months, under their `labels`."""
    keys = _shown(_IN_BREAKDOWNS, scores, scores["levels"])
    names = [_SCORES[key][0] for key in keys]
    header = [name if name == "Coverage" else with_unit(name, scores["unit"]) for name in names]
    cells = [
        [label, *(_SCORES[key][1](row[key]) for key in keys), f"{row['count']:,}"]
        for label, row in zip(labels, rows, strict=True)
    ]
    return Table([title, *header, "Count"], cells)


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
    rows = []
    for key, asked in questions.items():
        test = scores["tests"][key]
        rows.append([*asked, p_value(test["p_value"]) if test else UNKNOWN])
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
