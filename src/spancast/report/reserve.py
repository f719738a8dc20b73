"""A reserve in words and as a page, from what its `scores.json` holds."""

from datetime import UTC, datetime
from operator import itemgetter

from spancast.charts.figure import Figure, decimals_for, with_unit
from spancast.charts.reserve import DIRECTIONS
from spancast.charts.scores import Scores
from spancast.history.clock import Clock
from spancast.report.page import Block, Page, Section, Table
from spancast.report.wording import local_time, number, percent

_NEAR_THE_RISK = 0.3
"""A shortfall rate within this share of the risk is about as promised."""
_FEWEST_SHORTFALLS = 3
"""A record in which fewer are to be expected cannot show whether the risk is kept."""
_MOST_LEADS_LISTED, _MOST_PERIODS_LISTED = 24, 300
_BY_MONTH = "The fixed reserve is the same in every month, so a hard month saves less."


def _record(scores: Scores) -> list[str]:
    """Say how often the reserve fell short, and how much it held beside a fixed one."""
    risk, unit, up, down = (scores[key] for key in ("risk", "unit", "up", "down"))
    rates = [side["shortfall_rate"] for side in (up, down)]
    how = "about as often as"
    if max(rates) > (1 + _NEAR_THE_RISK) * risk:
        how = "more often than"
    elif max(rates) < (1 - _NEAR_THE_RISK) * risk:
        how = "less often than"
    stretch = "Over the issues that led up to it, the" if "next" in scores else "The"
    claim = f"{stretch} reserve fell short {how} the {risk * 100:g}% risk allows."
    if scores["count"] * risk < _FEWEST_SHORTFALLS:
        claim = "The reserve's record is too short to judge it by."
    sentences = [
        claim,
        f"Of {scores['count']:,} outcomes, {percent(rates[0], 2)} passed the upward reserve and "
        f"{percent(rates[1], 2)} the downward.",
        f"It held a mean of {number(up['mean'], unit)} up and {number(down['mean'], unit)} down.",
    ]
    if saving := scores["saving"]:
        sentences[-1] += (
            f" That is {percent(abs(saving))} {'less' if saving > 0 else 'more'} than a fixed "
            "reserve that fell short as often."
        )
    return sentences


def _when(stamp: str, zone: str | None, pattern: str = "%a %H:%M") -> str:
    """Format an ISO stamp on the site's clock."""
    return local_time(Clock(zone), _moment(stamp), pattern)


def _moment(stamp: str) -> int:
    time = datetime.fromisoformat(stamp)
    return int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())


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


def _periods(coming: Scores, unit: str | None, zone: str | None) -> list[Block]:
    """A table of the reserve to hold in each coming period."""
    listed = coming["periods"][:_MOST_PERIODS_LISTED]
    decimals = decimals_for(max(coming["most_up"], coming["most_down"]))
    names = DIRECTIONS | {"net_load": "Net load"}
    rows = [
        [
            _when(row["time"], zone, "%a %d %b %H:%M"),
            *(f"{row[name]:z,.{decimals}f}" for name in names),
        ]
        for row in listed
    ]
    text = "Upward reserve meets a net load above the forecast, and downward reserve one below it."
    if len(listed) < len(coming["periods"]):
        text += f" These are the first {len(listed)} periods; reserve.csv has them all."
    return [text, Table(["From", *(with_unit(label, unit) for label in names.values())], rows)]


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


def _drawn(figures: dict[str, Figure], ending: str) -> list[Figure]:
    """The figures whose names have this ending."""
    return [figure for name, figure in figures.items() if name.endswith(ending)]


def _shortfalls(scores: Scores) -> list[Block]:
    """A table of the largest shortfalls."""
    rows = [
        [
            _when(row["time"], scores["zone"], "%a %d %b %Y, %H:%M"),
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


def record_sections(scores: Scores, figures: dict[str, Figure]) -> list[Section]:
    """The sections on how past reserves did. There are none until one has an outcome."""
    if not scores["count"]:
        return []
    unit, listed = scores["unit"], scores["by_lead"]
    listed = listed[:: -(-len(listed) // _MOST_LEADS_LISTED)]
    leads = _breakdown("Lead", {f"{row['hours']:.4g} h": row for row in listed}, unit)
    months = _breakdown("Month", {row["month"]: row for row in scores["by_month"]}, unit)
    return [
        Section("Past shortfalls", [*_drawn(figures, "band"), *_shortfalls(scores)]),
        _comparison(scores),
        Section("By lead", [*_drawn(figures, "by_lead"), leads]),
        Section("By month", [*_drawn(figures, "by_month"), _BY_MONTH, months]),
    ]


def reserve_page(title: str, scores: Scores, figures: dict[str, Figure]) -> Page:
    """Lay out the page: what is coming, and then how past reserves did."""
    sections, subtitle, key_figures = [], "", {}
    if coming := scores.get("next"):
        charts = [*_drawn(figures, "to_hold"), *_drawn(figures, "next")]
        periods = _periods(coming, scores["unit"], scores["zone"])
        sections += [Section("What is coming", charts), Section("Period by period", periods)]
    sections += record_sections(scores, figures)
    if scores["count"]:
        subtitle = f"{scores['from'][:10]} to {scores['until'][:10]}"
        key_figures = {
            f"{name.lower()} shortfalls": percent(scores[way]["shortfall_rate"], 2)
            for way, name in DIRECTIONS.items()
        } | {"saved against a fixed reserve": percent(scores["saving"])}
    if coming:
        zone, first = scores["zone"], coming["periods"][0]
        subtitle = f"Issued {_when(coming['issued'], zone, '%a %d %b %Y, %H:%M')}"
        subtitle += f" ({zone})." if zone else "."
        key_figures = {
            f"{name.lower()}, from {_when(first['time'], zone)}": number(first[way], scores["unit"])
            for way, name in DIRECTIONS.items()
        }
    return Page(title, reserve_verdict(scores), sections, subtitle, key_figures)
