"""A backtest's scenarios, chances, peaks and bids, in words and tables."""

from collections.abc import Iterator

from spancast.charts.figure import Figure
from spancast.charts.scores import SIDES, WAYS, Scores
from spancast.report.page import Block, Section, Table
from spancast.report.settlement import settlement_section, settlement_sentences
from spancast.wording import (
    counted,
    exact,
    number,
    p_value,
    percent,
    with_unit,
)

_BRIER = "The Brier score is the mean squared error of a chance: lower is better."
_WARNING_CHANCE = 0.5
"""The chance at which the verdict counts a forecast as a warning."""
_NOTHING_TO_SCORE = "No forecast had all the readings that this needs."


def _loss_table(header: list[str], rival: str, named: dict[str, Scores | None]) -> Table | str:
    """A table with a row for each named loss: ours, a rival's, the skill and a test of the gap.

    `rival` is the key of the rival's loss in each score. If none was scored, it is a sentence.
    """
    rows = [
        [
            name,
            number(found["forecast"]),
            number(found[rival]),
            percent(found["skill"]),
            p_value((found["diebold_mariano"] or {}).get("p_value")),
            f"{found['count']:,}",
        ]
        for name, found in named.items()
        if found
    ]
    return Table([*header, "Diebold-Mariano", "Count"], rows) if rows else _NOTHING_TO_SCORE


def _scenarios(scores: Scores) -> Section:
    """The section on the scenarios' energy and variogram scores."""
    text = (
        f"For a sample of the issues, {scores['paths']:,} scenarios are set against the same "
        "values drawn independently in each period. The energy score judges whole paths, and the "
        "variogram score their changes. Lower is better."
    )
    header = ["Score", "Scenarios", "Independent", "Skill"]
    named = {name.capitalize(): scores[name] for name in ("energy", "variogram")}
    return Section("Scenarios", [text, _loss_table(header, "independent", named)])


def _ramps(scores: Scores, figures: dict[str, Figure]) -> Section:
    """The section on the chances of ramps."""
    size, _, window = scores["ramp"].partition("/")
    text = (
        f"A ramp is a change of {size} or more within {window}. Climatology gives how often one "
        "had come at that hour of the day. " + _BRIER
    )
    if scores["up"]:
        text += (
            f" A rise ended in {percent(scores['up']['rate'])} of the periods, and a fall in "
            f"{percent(scores['down']['rate'])}."
        )
    header = ["Brier score", "Forecast", "Climatology", "Skill"]
    table = _loss_table(header, "climatology", {name: scores[way] for way, name in WAYS.items()})
    return Section("Ramps", [text, table, *([figures["ramps"]] if "ramps" in figures else [])])


def _beyond(scores: Scores, side: str, brier: Scores, what: str) -> str:
    """Say how often the threshold was passed on one `side`, beside the mean chance that was given.

    `what` is "periods" or "days", and `brier` holds the scores of those chances.
    """
    limit = exact(scores["threshold"][SIDES[side]], scores["unit"])
    return (
        f"{percent(brier['rate'])} of the {what} {'were' if what == 'periods' else 'went'} {side} "
        f"{limit}, and the mean chance given was {percent(brier['mean_chance'])}."
    )


def warning_sentence(warnings: list[Scores], side: str, what: str) -> str:
    """Say the precision and recall of warning of an overload wherever its chance was 50% or more.

    `side` is "above" or "below", and `what` the noun for one case, such as "day".
    """
    (row,) = (row for row in warnings if row["chance"] == _WARNING_CHANCE)
    start = f"Warning at a chance of {percent(_WARNING_CHANCE, 0)} or more"
    came = f"{counted(row['events'], what)} {side} the threshold"
    if not row["warned"]:
        return f"{start} would have given no warning, against {came}."
    precision = f"{percent(row['right'] / row['warned'], 0)} of {counted(row['warned'], 'warning')}"
    if not row["events"]:
        return f"{start}, {precision} came true: there was no {what} {side} the threshold."
    recall = percent(row["right"] / row["events"], 0)
    return (
        f"{start}, {precision} came true (precision), and they caught {recall} of {came} (recall)."
    )


def _warning_table(warnings: list[Scores], side: str, what: str) -> Table:
    """What a warning at each chance would have caught, and how often it would have been false."""
    rows = [
        [
            f"{percent(row['chance'], 0)} or more",
            *(f"{row[key]:,}" for key in ("warned", "right")),
            f"{row['events'] - row['right']:,}",
            *(percent(row[key], 0) for key in ("precision", "recall")),
        ]
        for row in warnings
    ]
    header = ["Warnings", "Came true", "Missed", "Precision", "Recall"]
    return Table([f"Chance of a {what} {side}", *header], rows)


def _sides(scores: Scores) -> Iterator[tuple[str, Scores, Scores | None]]:
    """Each side that has a threshold, with the scores of its periods' chances and its days'."""
    for side in SIDES:
        if periods := scores.get("threshold", {}).get(side):
            yield side, periods, (scores.get("peaks") or {}).get(side)


def _threshold(scores: Scores, figures: dict[str, Figure]) -> Section:
    """The section on the chances of an overload, and on the warnings that they give."""
    blocks: list[Block] = []
    named: dict[str, Scores | None] = {}
    for side, periods, days in _sides(scores):
        briers = {"periods": periods} | ({"days": days} if days else {})
        blocks.append(" ".join(_beyond(scores, side, one, what) for what, one in briers.items()))
        if 0 < periods["rate"] < 1:
            named |= {f"A period {side}": periods, f"A day {side}": days}
            what = "day" if days else "period"
            blocks.append(_warning_table((days or periods)["warnings"], side, what))
    if not named:
        return Section("Threshold", [*blocks, "So the chances cannot be judged."])
    text = (
        "Precision is the share of the warnings that came true, and recall the share of the "
        f"overloads that had a warning. {_BRIER} Climatology is how often it had happened before."
    )
    table = _loss_table(["Brier score", "Forecast", "Climatology", "Skill"], "climatology", named)
    chart = [figures["threshold"]] if "threshold" in figures else []
    return Section("Threshold", [*blocks, text, table, *chart])


def _peaks(scores: Scores, unit: str | None) -> Section:
    """The section on the size and the time of daily peaks."""
    text = (
        f"For {scores['count']:,} forecasts of a whole day, the peak's band held "
        f"{percent(scores['coverage'])} of the peaks, and its median ran "
        f"{number(abs(scores['bias']), unit)} {'high' if scores['bias'] > 0 else 'low'}. The peak "
        f"fell in the likeliest period on {percent(scores['time_right'], 0)} of the days, where "
        f"the forecast gave that a chance of {percent(scores['time_chance'], 0)}."
    )
    header = [with_unit("Mean absolute error", unit), "Forecast", "Last week", "Skill"]
    blocks: list[Block] = [text, _loss_table(header, "last_week", {"A day's peak": scores["mae"]})]
    return Section("Daily peaks", blocks)


def _bids(scores: Scores, unit: str | None) -> Section:
    """The section on the bids' imbalance cost."""
    short, long = scores["costs"]
    energy = f"{unit}h" if unit and unit.endswith("W") else "unit held for an hour"
    text = f"Each {energy} short costs {short}, and each one long costs {long}."
    table = _loss_table(["Cost", "Bid", "Median", "Saved"], "median", {"A period": scores["cost"]})
    blocks = [text, table]
    if summed := scores.get("against_sites"):
        header = ["Cost", "The group's bid", "The sum of its sites' bids", "Saved"]
        blocks.append(_loss_table(header, "sum_of_bids", {"A period": summed}))
    return Section("Bids", blocks)


def decision_sections(scores: Scores, figures: dict[str, Figure]) -> list[Section]:
    """The sections on scenarios, ramps, thresholds, peaks, bids and money, where scored."""
    return [
        *([_scenarios(scores["scenarios"])] if "scenarios" in scores else []),
        *([_ramps(scores["ramps"], figures)] if "ramps" in scores else []),
        *([_threshold(scores, figures)] if "threshold" in scores else []),
        *([_peaks(scores["peaks"], scores["unit"])] if scores.get("peaks") else []),
        *([_bids(scores["bids"], scores["unit"])] if "bids" in scores else []),
        *([settlement_section(scores["settlement"])] if "settlement" in scores else []),
    ]


def decision_sentences(scores: Scores) -> list[str]:
    """The verdict's sentences on scenarios, ramps, thresholds, peaks, bids and money, if scored."""

    def compared(part: str, name: str) -> str | None:
        skill = (scores.get(part, {}).get(name) or {}).get("skill")
        return skill and f"{percent(abs(skill))} {'below' if skill > 0 else 'above'}"

    sentences = []
    energy, variogram = (compared("scenarios", name) for name in ("energy", "variogram"))
    if energy and variogram:
        sentences.append(
            f"The scenarios' energy score is {energy} that of independent draws, and their "
            f"variogram score {variogram}."
        )
    rises, falls = (compared("ramps", way) for way in WAYS)
    if rises and falls:
        sentences.append(
            f"The ramp chances' Brier score is {rises} that of climatology for rises, and {falls} "
            "for falls."
        )
    for side, periods, days in _sides(scores):
        sentence = _beyond(scores, side, periods, "periods")
        if 0 < periods["rate"] < 1 and (gap := compared("threshold", side)):
            sentence += f" The chances' squared error (Brier score) is {gap} that of climatology."
        what = "day" if days else "period"
        sentences += [sentence, warning_sentence((days or periods)["warnings"], side, what)]
    if gap := compared("peaks", "mae"):
        peaks = scores["peaks"]
        sentences.append(
            f"Daily peaks were off by {number(peaks['mae']['forecast'], scores['unit'])}, {gap} "
            f"the error of last week's, and their band held {percent(peaks['coverage'])} of them."
        )
    if saved := compared("bids", "cost"):
        cost = scores["bids"]["cost"]
        sentences.append(
            f"The bids' imbalance cost {number(cost['forecast'])} a period, {saved} the "
            f"{number(cost['median'])} of bidding the median."
        )
    if saved := compared("bids", "against_sites"):
        sentences.append(f"That cost is {saved} that of the sum of the sites' own bids.")
    if "settlement" in scores:
        sentences += settlement_sentences(scores["settlement"])
    return sentences
