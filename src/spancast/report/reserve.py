"""A reserve in words and tables, from what its `scores.json` holds."""

from operator import itemgetter

from spancast.charts.figure import Figure
from spancast.charts.scores import DIRECTIONS, Scores, reserve_figures
from spancast.history.clock import Clock, moment_in
from spancast.report.page import Block, Section, Table
from spancast.wording import FULL_DATE, number, percent, saved, with_unit

_NEAR_THE_RISK = 0.3
"""A shortfall rate within this share of the risk is about as promised."""
_FEWEST_SHORTFALLS = 3
"""A record in which fewer are to be expected cannot show whether the risk is kept."""
_MOST_LEADS_LISTED = 24
_BY_MONTH = "The fixed reserve is the same in every month, so a hard month saves less."


def _is_judged(scores: Scores) -> bool:
    """Whether the record is long enough to show if the risk is kept, and to fit a fixed reserve."""
    return bool(scores["count"] * scores["risk"] >= _FEWEST_SHORTFALLS)


def _record(scores: Scores) -> list[str]:
    """Say how often the reserve fell short, and how much it held beside a fixed one."""
    risk, unit, up, down = (scores[key] for key in ("risk", "unit", "up", "down"))
    rates = [side["shortfall_rate"] for side in (up, down)]
    how = "about as often as"
    if max(rates) > (1 + _NEAR_THE_RISK) * risk:
        how = "more often than"
    elif max(rates) < (1 - _NEAR_THE_RISK) * risk:
        how = "less often than"
    stretch = "In its earlier issues, the" if "next" in scores else "The"
    claim = f"{stretch} reserve fell short {how} the {risk * 100:g}% risk allows."
    if not _is_judged(scores):
        claim = "The reserve's record is too short to judge it by."
    sentences = [
        claim,
        f"Of {scores['count']:,} outcomes, {percent(rates[0], 2)} passed the upward reserve and "
        f"{percent(rates[1], 2)} the downward.",
        f"It held a mean of {number(up['mean'], unit)} up and {number(down['mean'], unit)} down.",
    ]
    if _is_judged(scores) and (saving := scores["saving"]):
        gap = saved(saving, "less", "more")
        sentences[-1] += f" That is {gap} than a fixed reserve that fell short as often."
    return sentences


def _when(stamp: str, zone: str | None, pattern: str = "%a %H:%M") -> str:
    """Format an ISO stamp on the site's clock."""
    return Clock(zone).written(moment_in(stamp), pattern)


def _to_hold(scores: Scores) -> list[str]:
    """Say what reserve to hold in the first coming period, and the most that is needed."""
    coming, risk, unit, zone = (scores[key] for key in ("next", "risk", "unit", "zone"))
    first, *later = periods = coming["periods"]
    length = "hour" if coming["minutes"] == 60 else f"{coming['minutes']} minutes"
    sentences = [
        f"For the {length} from {_when(first['time'], zone)}, hold {number(first['up'], unit)} "
        f"of upward reserve and {number(first['down'], unit)} of downward.",
        f"Each then falls short with a chance of {risk * 100:g}%.",
    ]
    if later:
        up, down = (max(periods, key=itemgetter(way)) for way in DIRECTIONS)
        sentences.append(
            f"Over the {len(periods)} periods, the most is {number(up['up'], unit)} upward, at "
            f"{_when(up['time'], zone)}, and {number(down['down'], unit)} downward, at "
            f"{_when(down['time'], zone)}."
        )
    return sentences


def reserve_verdict(scores: Scores) -> list[str]:
    """What to hold, if a reserve is coming, and then its record."""
    sentences = _to_hold(scores) if "next" in scores else []
    if not scores["count"]:
        return [*sentences, "No reserve has an outcome yet, so there is no record to judge it by."]
    return sentences + _record(scores)


def _comparison(scores: Scores) -> Section:
    """The section that sets the sized reserve beside a fixed one and beside added bounds."""
    text = (
        "The fixed reserve lies around the same forecast. It is chosen in hindsight, for each "
        "lead, to fall short as often as the sized one. Added bounds are the sum of each "
        "forecast's own bounds at the risk. Unserved is the mean amount beyond the reserve."
    )
    measures = {
        "Sized: shortfall rate": "shortfall_rate",
        "Sized: mean reserve": "mean",
        "Sized: unserved": "unserved",
        "Fixed: mean reserve": "fixed",
        "Fixed: unserved": "fixed_unserved",
        "Added bounds: shortfall rate": "added_bounds_shortfall_rate",
        "Added bounds: mean reserve": "added_bounds",
    }
    rows = [
        [label, *(percent(scores[way][key], 2) for way in DIRECTIONS)]
        if key.endswith("rate")
        else [label, *(number(scores[way][key], scores["unit"]) for way in DIRECTIONS)]
        for label, key in measures.items()
    ]
    return Section("Beside a fixed reserve", [text, Table(["Reserve", *DIRECTIONS.values()], rows)])


def _breakdown(title: str, labelled: dict[str, Scores], unit: str | None) -> Table:
    """A table of the shortfalls and the mean reserve, with a row for each lead or month."""
    header = ["Short up", "Short down", with_unit("Up", unit), with_unit("Down", unit), "Saved"]
    rows = [
        [
            label,
            *(percent(row[way]["shortfall_rate"]) for way in DIRECTIONS),
            *(number(row[way]["mean"]) for way in DIRECTIONS),
            percent(row["saving"]),
            f"{row['count']:,}",
        ]
        for label, row in labelled.items()
    ]
    return Table([title, *header, "Count"], rows)


def _shortfalls(scores: Scores) -> list[Block]:
    """A table of the largest shortfalls."""
    rows = [
        [
            _when(row["time"], scores["zone"], FULL_DATE),
            DIRECTIONS[row["way"]],
            *map(number, (row["needed"], row["held"], row["needed"] - row["held"])),
        ]
        for row in scores["shortfalls"]
    ]
    if not rows:
        return ["The last reserve that was sized for each period was always enough."]
    amounts = (with_unit(name, scores["unit"]) for name in ("Needed", "Held", "Short by"))
    text = "The largest shortfalls, against the last reserve that was sized for each period:"
    return [text, Table(["From", "Direction", *amounts], rows, 2)]


def record_sections(scores: Scores, band: Figure | None = None) -> list[Section]:
    """The sections on how past reserves did, led by a chart of them if there is one."""
    if not scores["count"]:
        return []
    shortfalls = Section("Past shortfalls", [band, *_shortfalls(scores)])
    if not _is_judged(scores):
        return [shortfalls]
    unit, listed, figures = scores["unit"], scores["by_lead"], reserve_figures(scores)
    listed = listed[:: -(-len(listed) // _MOST_LEADS_LISTED)]
    leads = _breakdown("Lead", {f"{row['hours']:.4g} h": row for row in listed}, unit)
    months = _breakdown("Month", {row["month"]: row for row in scores["by_month"]}, unit)
    by_lead = figures.get("size_by_lead"), figures.get("shortfall_by_lead"), leads
    by_month = figures.get("shortfall_by_month"), _BY_MONTH, months
    return [
        shortfalls,
        _comparison(scores),
        Section("Reserve by lead", by_lead if listed[1:] else ()),
        Section("Reserve by month", by_month if scores["by_month"][1:] else ()),
    ]


def reserve_key_figures(scores: Scores) -> dict[str, str]:
    """By label, the reserve to hold first or, with none coming, its shortfalls and its saving."""
    if coming := scores.get("next"):
        first, unit = coming["periods"][0], scores["unit"]
        start = _when(first["time"], scores["zone"])
        return {f"{way}ward reserve, from {start}": number(first[way], unit) for way in DIRECTIONS}
    rates = {f"{way}ward shortfalls": scores[way]["shortfall_rate"] for way in DIRECTIONS}
    found = {label: percent(rate, 2) for label, rate in rates.items()}
    return found | {"saved against a fixed reserve": percent(scores["saving"])}
