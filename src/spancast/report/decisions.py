"""A backtest's scenarios, chances, peaks and bids, in words and tables."""

from spancast.charts.figure import Figure
from spancast.charts.scores import SIDES, WAYS, Scores
from spancast.report.page import Block, Section, Table
from spancast.report.settlement import settlement_finding
from spancast.wording import (
    counted,
    exact,
    number,
    p_value,
    percent,
    saved,
    signed,
    with_unit,
)

Finding = tuple[list[str], list[Block]]
"""What is said of one kind of decision: sentences for the verdict, and blocks for its section."""
_BRIER = (
    "The Brier score is the mean squared error of a chance: lower is better. Climatology is how "
    "often the event had come before."
)
_WARNING_CHANCE = 0.5
"""The chance at which the verdict counts a forecast as a warning."""
_NOTHING_TO_SCORE = "No forecast had all the readings that this needs."


def _loss_table(header: list[str], rival: str, named: dict[str, Scores | None]) -> Table | str:
    """A table with a row for each named loss: ours, a rival's, the skill and a test of the gap.

    `header` names the first two columns, and `rival` is the key of the rival's loss in each score.
    If none was scored, the result is a sentence.
    """
    rows = [
        [
            name,
            number(found["forecast"]),
            number(found[rival]),
            percent(found["skill"]),
            p_value(found["diebold_mariano"]),
            f"{found['count']:,}",
        ]
        for name, found in named.items()
        if found
    ]
    header = [*header, rival.replace("_", " ").capitalize(), "Skill", "Diebold-Mariano", "Count"]
    return Table(header, rows) if rows else _NOTHING_TO_SCORE


def _gap(found: Scores | None) -> str | None:
    """A paired loss beside its rival's, such as "12.5% below". None if equal or unknown."""
    return saved(found["skill"]) if found and found["skill"] else None


def _scenarios(scores: Scores) -> Finding:
    """The scenarios' energy and variogram scores."""
    own, said = scores["scenarios"], []
    named = {name.capitalize(): own[name] for name in ("energy", "variogram")}
    if all(gaps := [*map(_gap, named.values())]):
        said.append(
            f"The scenarios' energy score is {gaps[0]} that of independent draws, and their "
            f"variogram score {gaps[1]}."
        )
    text = (
        f"For a sample of the issues, {own['paths']:,} scenarios are set against the same "
        "values drawn independently in each period. The energy score judges whole paths, and the "
        "variogram score their changes. Lower is better."
    )
    return said, [text, _loss_table(["Score", "Scenarios"], "independent", named)]


def _ramps(scores: Scores) -> Finding:
    """The chances of ramps."""
    own, said = scores["ramps"], []
    named = {name: own[way] for way, name in WAYS.items()}
    if all(gaps := [*map(_gap, named.values())]):
        said.append(
            f"The ramp chances' Brier score is {gaps[0]} that of climatology for rises, and "
            f"{gaps[1]} for falls."
        )
    size, _, window = own["ramp"].partition("/")
    text = f"A ramp is a change of {size} or more within {window}. {_BRIER}"
    if own["up"]:
        rises, falls = (percent(own[way]["rate"]) for way in WAYS)
        text += f" A rise ended in {rises} of the periods, and a fall in {falls}."
    return said, [text, _loss_table(["Brier score", "Forecast"], "climatology", named)]


def warning_sentence(warnings: list[Scores], side: str, what: str) -> str:
    """Say the precision and recall of warning of an overload wherever its chance was 50% or more.

    `side` is "above" or "below", and `what` the noun for one case, such as "day".
    """
    (row,) = (row for row in warnings if row["chance"] == _WARNING_CHANCE)
    least = percent(_WARNING_CHANCE, 0)
    start = f"Warning at a chance of {least} or more"
    came = f"{counted(row['events'], what)} {side} the threshold"
    if not row["warned"]:
        return f"No chance reached {least}, so no warning would have been given, against {came}."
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


def _threshold(scores: Scores) -> Finding:
    """The chances of an overload on each side, and the warnings that they give."""
    said, blocks, named = [], list[Block](), dict[str, Scores | None]()
    for side in (side for side in SIDES if scores["threshold"].get(side)):
        periods, days = scores["threshold"][side], (scores.get("peaks") or {}).get(side)
        limit = exact(scores["threshold"][SIDES[side]], scores["unit"])
        rates = [
            f"{percent(brier['rate'])} of the {what} {side} {limit}, and the mean chance given was "
            f"{percent(brier['mean_chance'])}."
            for what, brier in (("periods were", periods), ("days went", days))
            if brier
        ]
        blocks.append(" ".join(rates))
        warnings = (days or periods)["warnings"], side, "day" if days else "period"
        if 0 < periods["rate"] < 1:
            named |= {f"A period {side}": periods, f"A day {side}": days}
            blocks.append(_warning_table(*warnings))
            if gap := _gap(periods):
                rates[0] += (
                    f" The chances' squared error (Brier score) is {gap} that of climatology."
                )
        said += [rates[0], warning_sentence(*warnings)]
    if not named:
        return said, [*blocks, "So the chances cannot be judged."]
    text = (
        "Precision is the share of the warnings that came true, and recall the share of the "
        f"overloads that had a warning. {_BRIER}"
    )
    return said, [*blocks, text, _loss_table(["Brier score", "Forecast"], "climatology", named)]


def _peaks(scores: Scores) -> Finding:
    """The size and the time of daily peaks."""
    own, unit, said = scores["peaks"], scores["unit"], []
    if gap := _gap(own["mae"]):
        said.append(
            f"Daily peaks were off by {number(own['mae']['forecast'], unit)}, {gap} the error of "
            f"last week's, and their band held {percent(own['coverage'])} of them."
        )
    text = (
        f"For {own['count']:,} forecasts of a whole day, the peak's band held "
        f"{percent(own['coverage'])} of the peaks, and its median ran "
        f"{signed(own['bias'], 'high', 'low', unit)}. The peak fell in the likeliest period on "
        f"{percent(own['time_right'], 0)} of the days, where the forecast gave that a chance of "
        f"{percent(own['time_chance'], 0)}."
    )
    header = [with_unit("Mean absolute error", unit), "Forecast"]
    return said, [text, _loss_table(header, "last_week", {"A day's peak": own["mae"]})]


def _bids(scores: Scores) -> Finding:
    """The bids' imbalance cost, beside the median's and, for a group, its sites' own bids'."""
    own, unit, said = scores["bids"], scores["unit"], []
    (short, long), cost = own["costs"], own["cost"]
    energy = f"{unit}h" if unit and unit.endswith("W") else "unit held for an hour"
    text = f"Each {energy} short costs {short}, and each one long costs {long}."
    blocks: list[Block] = [text, _loss_table(["Cost", "Bid"], "median", {"A period": cost})]
    if gap := _gap(cost):
        said.append(
            f"The bids' imbalance cost {number(cost['forecast'])} a period, {gap} the "
            f"{number(cost['median'])} of bidding the median."
        )
    if gap := _gap(summed := own.get("against_sites")):
        said.append(f"That cost is {gap} that of the sum of the sites' own bids.")
        blocks.append(_loss_table(["Cost", "The group's bid"], "sum_of_bids", {"A period": summed}))
    return said, blocks


_TOPICS = {
    "scenarios": ("Scenarios", _scenarios),
    "ramps": ("Ramps", _ramps),
    "threshold": ("Threshold", _threshold),
    "peaks": ("Daily peaks", _peaks),
    "bids": ("Bids", _bids),
    "settlement": ("Settlement", settlement_finding),
}
"""For each key of `scores.json`, its section's title and what words it."""


def decision_sections(scores: Scores, figures: dict[str, Figure]) -> list[Section]:
    """A section on each kind of decision that was scored, with its chart if it has one."""
    scored = {key: topic for key, topic in _TOPICS.items() if scores.get(key)}
    return [
        Section(title, [*of(scores)[1], figures.get(key)]) for key, (title, of) in scored.items()
    ]


def decision_sentences(scores: Scores) -> list[str]:
    """The verdict's sentences on each kind of decision that was scored."""
    return [one for key, (_, of) in _TOPICS.items() if scores.get(key) for one in of(scores)[0]]
