"""A backtest's scenarios, chances, peaks and bids, in words and tables."""

from spancast.charts.figure import Figure, with_unit
from spancast.charts.scores import WAYS, Scores
from spancast.report.page import Block, Section, Table
from spancast.report.settlement import settlement_section, settlement_sentence
from spancast.report.wording import exact, number, p_value, percent

_BRIER = "The Brier score is the mean squared error of a chance: lower is better."
_NOTHING_TO_SCORE = "No forecast had all the readings that this needs."


def _loss_table(header: list[str], rival: str, named: dict[str, Scores | None]) -> Table | str:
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
    text = (
        f"For a sample of the issues, {scores['paths']:,} scenarios are set against the same "
        "values drawn independently in each period. The energy score judges whole paths, and the "
        "variogram score their changes. Lower is better."
    )
    header = ["Score", "Scenarios", "Independent", "Skill"]
    named = {name.capitalize(): scores[name] for name in ("energy", "variogram")}
    return Section("Scenarios", [text, _loss_table(header, "independent", named)])


def _ramps(scores: Scores, figures: dict[str, Figure]) -> Section:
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


def _passing(brier: Scores, what: str) -> str:
    return (
        f"{percent(brier['rate'])} of the {what} passed it, and the mean chance given was "
        f"{percent(brier['mean_chance'])}"
    )


def _threshold(scores: Scores, figures: dict[str, Figure]) -> Section:
    periods, days = scores["threshold"]["above"], (scores.get("peaks") or {}).get("above")
    text = f"The threshold is {exact(scores['threshold']['threshold'], scores['unit'])}. "
    for brier, what in ((periods, "periods"), (days, "days")):
        text += f"{_passing(brier, what)}. " if brier else ""
    if not periods or periods["rate"] in (0, 1):
        return Section("Threshold", [f"{text}So the chances cannot be judged."])
    text += f"Climatology gives how often that had happened before. {_BRIER}"
    header = ["Brier score", "Forecast", "Climatology", "Skill"]
    table = _loss_table(header, "climatology", {"A period": periods, "A day": days})
    chart = [figures["threshold"]] if "threshold" in figures else []
    return Section("Threshold", [text, table, *chart])


def _peaks(scores: Scores, unit: str | None) -> Section:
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
    return [
        *([_scenarios(scores["scenarios"])] if "scenarios" in scores else []),
        *([_ramps(scores["ramps"], figures)] if "ramps" in scores else []),
        *([_threshold(scores, figures)] if "threshold" in scores else []),
        *([_peaks(scores["peaks"], scores["unit"])] if scores.get("peaks") else []),
        *([_bids(scores["bids"], scores["unit"])] if "bids" in scores else []),
        *([settlement_section(scores["settlement"])] if "settlement" in scores else []),
    ]


def decision_sentences(scores: Scores) -> list[str]:
    """For the verdict."""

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
    if periods := scores.get("threshold", {}).get("above"):
        threshold = exact(scores["threshold"]["threshold"], scores["unit"])
        sentences.append(f"The threshold is {threshold}: {_passing(periods, 'periods')}.")
        if 0 < periods["rate"] < 1 and (above := compared("threshold", "above")):
            error = "The chances' squared error (Brier score)"
            sentences[-1] += f" {error} is {above} that of climatology."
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
        sentences.append(settlement_sentence(scores["settlement"]))
    return sentences
