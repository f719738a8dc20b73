"""Scores in plain words. A difference is called real only where a test finds it so."""

from collections.abc import Sequence
from typing import Any

from spancast.charts.scores import Scores, main_loss, named_baselines
from spancast.notes import Note
from spancast.report.decisions import decision_sentences
from spancast.report.reserve import reserve_verdict
from spancast.report.settlement import worth_sentence
from spancast.wording import (
    band_name,
    counted,
    is_significant,
    listed,
    number,
    p_value,
    percent,
    saved,
    signed,
)

_TOLERATED_SHARE_OF_MISSES = 0.2
"""A band holds if its misses are within this share of those that it promised."""
_COVERAGE_DIFFERS, _ERROR_DIFFERS = 0.005, 0.03
"""The changes in coverage, and in the error as a share of itself, that are worth a mention."""
_VOIDING = ("unit-doubtful", "stamps-doubtful")
"""The codes of the notes after which the scores say nothing of skill."""
_KEPT_OUT = {
    "sentinel": "a logger's code",
    "spike": "spikes",
    "stuck": "stuck",
    "dead": "collapsed to zero",
}
_PINBALL = "pinball loss, which judges the median and the band together,"


def _evidence(test: dict[str, Any] | None, subject: str = "that") -> str:
    """Say whether a test found its `subject` to be more than chance, with the p-value."""
    if test is None:
        return "there are too few days to rule out chance"
    finding = "is more than chance" if is_significant(test) else "could be chance"
    return f"{subject} {finding} ({p_value(test)})"


def _standing(rival: Scores, name: str) -> str:
    """Say how the forecast stands to a rival. It "beats" one only where the test agrees."""
    skill = rival["skill"]["pinball"]
    if is_significant(test := rival["diebold_mariano"]):
        return f"beats {name}" if test["statistic"] > 0 else f"is worse than {name}"
    if not skill:
        return f"is no better than {name}"
    return f"is {'ahead of' if skill > 0 else 'behind'} {name} so far, perhaps by chance"


def _difference(rival: Scores, name: str, loss: str) -> str:
    """Say by how much our loss differs from a rival's, and whether by chance."""
    skill = rival["skill"]["pinball"]
    if skill is None:
        return f"{loss} cannot beat that of {name}, which is zero."
    if skill == 0:
        return f"{loss} equals that of {name}."
    return f"{loss} is {saved(skill)} that of {name}; {_evidence(rival['diebold_mariano'])}."


def best_baseline(scores: Scores) -> tuple[str, Scores] | None:
    """The name and scores of the baseline that is hardest to beat."""
    named = named_baselines(scores).items()
    found = [(name.lower(), one) for name, one in named if one["skill"]["pinball"] is not None]
    return min(found, key=lambda named: named[1]["skill"]["pinball"], default=None)


def _loss_name(scores: Scores) -> str:
    """The name of the loss that ranks the forecasts, with its meaning, for its first mention."""
    key, name = main_loss(scores)
    return _PINBALL if key == "pinball" else name


def _skill_claim(scores: Scores) -> str:
    """What the headline says of the forecast against its best baseline."""
    if best := best_baseline(scores):
        return _standing(best[1], "the best simple baseline")
    return "has too few readings behind it to be compared with a baseline"


def band_claim(scores: Scores) -> tuple[str, str]:
    """Judge the band's coverage: that it "holds", or is or may be too narrow or too wide.

    It holds if its misses are within a fifth of those promised. Otherwise a test decides between
    "is" and "may be". The second text ends the sentence that gives the coverage, and may be empty.
    """
    nominal, coverage = scores["nominal_coverage"], scores["coverage"]
    test = scores["tests"]["coverage"]
    if abs(coverage - nominal) <= _TOLERATED_SHARE_OF_MISSES * min(nominal, 1 - nominal):
        aside = f": a little {'more' if coverage > nominal else 'less'} often than it promised"
        return "holds", aside if is_significant(test) else ""
    # A band that misses always, or never, gives daily sums no variation to work on.
    if coverage in (0, 1):
        test = scores["tests"]["kupiec"]
    fault = "too narrow" if coverage < nominal else "wider than it needs to be"
    evidence = _evidence(test, "the gap from its promise")
    return f"{'is' if is_significant(test) else 'may be'} {fault}", f"; {evidence}"


def _has_band(scores: Scores) -> bool:
    return scores.get("coverage") is not None


def _band_sentences(scores: Scores) -> list[str]:
    """Give the band's coverage and width, and any hours in which it fails."""
    if not _has_band(scores):
        return []
    outcomes = f"{scores['band_count']:,} outcomes{' by daylight' if scores['by_daylight'] else ''}"
    sentences = [
        f"The {band_name(scores['nominal_coverage'])} held {percent(scores['coverage'])} of "
        f"{outcomes}{band_claim(scores)[1]}. Its mean width was "
        f"{number(scores['width'], scores['unit'])}."
    ]
    if rows := _failing_hours(scores):
        held = sum(row["coverage"] * row["band_count"] for row in rows)
        share = percent(held / sum(row["band_count"] for row in rows))
        sentences.append(
            f"It fails {hour_spans(scores['failing_hours'])}, where it held only {share}: more "
            "misses than chance explains."
        )
    return sentences


def _failing_hours(scores: Scores) -> list[Scores]:
    """The scores of the hours in which the band fails; none if it fails in all of them."""
    hours = [row for row in scores["by_hour"] if row.get("band_count")]
    failing = [row for row in hours if row["hour"] in scores.get("failing_hours", ())]
    return failing if len(failing) < len(hours) else []


def _band_headline(scores: Scores) -> str:
    """The headline's clause on the band, such as ", and its 90% band holds".

    It also says if the band fails in some hours, or would be too narrow with the flagged readings.
    """
    if not _has_band(scores):
        return ""
    claim, together = band_claim(scores)[0], scores | scores.get("with_flagged", {})
    band = f", and its {band_name(scores['nominal_coverage'])}"
    if "narrow" in (whole := band_claim(together)[0]) and "narrow" not in claim:
        return f"{band} {whole} if the flagged readings are real"
    if _failing_hours(scores) and "narrow" not in claim:
        overall = "holds overall" if claim == "holds" else "is wide overall"
        return f"{band} {overall}, but fails {hour_spans(scores['failing_hours'])}"
    return f"{band} {claim}"


def _not_compared(against: Scores) -> str:
    """Say how many periods a comparison left out, and why."""
    ours, theirs = (against[side]["name"] for side in ("ours", "theirs"))
    causes = {
        "only_ours": f"that only {ours} forecasts",
        "only_theirs": f"that only {theirs} forecasts",
        "unread": "without sound readings",
    }
    counts = against["left_out"]
    left = [f"{counted(counts[key], 'period')} {causes[key]}" for key in causes if counts[key]]
    return f"That leaves out {listed(left)}." if left else "No period is left out."


def _head_to_head(scores: Scores) -> tuple[str | None, list[str]]:
    """A headline if two forecasters cannot be ranked, else None; and the comparison in sentences.

    They cannot be ranked if their leads differ, unless the one that looked further ahead won.
    """
    against = scores["against"]
    ours, theirs = (against[side]["name"] for side in ("ours", "theirs"))
    difference = _difference(against, theirs, _loss_name(against))
    sentences = [f"On {against['count']:,} shared forecasts, {ours}'s {difference}"]
    sentences.append(_not_compared(against))
    if not against["levels"][1:]:
        sentences.append("Only their medians were compared, as they share no other quantile.")
    elif against["levels"] != scores["levels"]:
        shared = ", ".join(f"{level * 100:g}%" for level in against["levels"])
        sentences.append(f"They were compared at the quantiles that both give: {shared}.")
    if "settlement" in against:
        sentences.append(worth_sentence(against))
    own, other = (round(against[side]["mean_lead_hours"], 1) for side in ("ours", "theirs"))
    leads = f"{ours} looks {own:g} h ahead and {theirs} {other:g} h, on average"
    # One that wins from further ahead has won all the more.
    wins_from_afar = (against["skill"]["pinball"] or 0) * (own - other) > 0
    if against["same_lead"] or wins_from_afar:
        return None, sentences + ([f"{leads}."] if own != other else [])
    return f"{leads}, so their scores do not say which forecaster is better.", sentences


def _headline(scores: Scores, notes: Sequence[Note]) -> list[str]:
    """The headline, with the evidence for its claim of skill.

    A doubt that makes the scores meaningless takes the headline's place, and nothing is ranked.
    """
    if doubts := [note for note in notes if note.code in _VOIDING]:
        return [*doubts]
    subject, claim, unranked = "The forecast", _skill_claim(scores), None
    sentences: list[str] = []
    loss = _loss_name(scores)
    if against := scores.get("against"):
        subject, claim = against["ours"]["name"], _standing(against, against["theirs"]["name"])
        unranked, sentences = _head_to_head(scores)
        loss = main_loss(scores)[1] if against["levels"][1:] else loss
    elif (whole := _skill_claim(scores | scores.get("with_flagged", {}))) != claim:
        claim += " on sound readings" if "beats" not in whole else ""
    if best := best_baseline(scores):
        owner = f"{subject}'s" if against else "Its"
        sentences.append(f"{owner} {_difference(best[1], f'{best[0]}, the best baseline', loss)}")
    headline = unranked or f"{subject} {claim}{_band_headline(scores)}."
    if scores.get("looks_measured"):
        headline = f"With weather that looks measured, {headline[0].lower()}{headline[1:]}"
    return [headline, *sentences]


def flagged_notes(scores: Scores) -> list[Note]:
    """A note on the forecasts whose readings were flagged, with what scoring them would change."""
    if not scores["flagged"]:
        return []
    together, changes = scores | scores.get("with_flagged", {}), []
    if _has_band(scores) and abs(together["coverage"] - scores["coverage"]) >= _COVERAGE_DIFFERS:
        changes.append(f"its band held {percent(together['coverage'])}")
    if abs(together["mae"] - scores["mae"]) > _ERROR_DIFFERS * scores["mae"]:
        changes.append(f"it was off by {number(together['mae'], scores['unit'])} on average")
    if (claim := _skill_claim(together)) != _skill_claim(scores):
        changes.append(f"it {claim}")
    counts = scores["readings"]["flags"]
    causes = ", ".join(words for flag, words in _KEPT_OUT.items() if counts.get(flag))
    sentence = (
        f"Forecasts left out because their readings were flagged{f' ({causes})' if causes else ''}"
        f": {scores['flagged']:,}."
    )
    if changes:
        sentence += f" With them, {listed(changes)}."
    elif "with_flagged" in scores:
        sentence += " With them the result is much the same."
    return [Note("readings-flagged", sentence)]


def _errors(scores: Scores) -> list[str]:
    """Give the median's mean error and bias, and the error of the summed energy."""
    mae, mean = (number(scores[key], scores["unit"]) for key in ("mae", "mean_actual"))
    bias = scores["bias"]
    lean = f", and ran {signed(bias, 'high', 'low', scores['unit'])}" if bias else ""
    sentence = f"On average the median was off by {mae}{lean}. The mean outcome was {mean}."
    if (share := scores.get("mean", {}).get("energy_bias")) is not None:
        gap = (
            f"{saved(-share, 'less', 'more')} energy than" if abs(share) >= 0.0005 else "the energy"
        )
        sentence += f" The means add up to {gap} there was."
    return [sentence]


def _horizons(scores: Scores) -> list[str]:
    """Give the intraday and the day-ahead scores of a model that makes both."""
    if not (found := scores.get("horizons")):
        return []
    titles = {
        "intraday": f"Intraday, up to {found['intraday_hours']} h ahead",
        "day_ahead": f"Day-ahead, as issued by {found['gate']}",
    }
    sentences = []
    for name, title in titles.items():
        if own := found[name]:
            sentences.append(
                f"{title}, the median was off by {number(own['mae'], scores['unit'])} and the band "
                f"held {percent(own['coverage'])}. It {_skill_claim(own)}."
            )
    return sentences


def _runs(scores: Scores) -> list[str]:
    """Say so if Christoffersen's test finds that misses come in runs."""
    test = scores["tests"].get("christoffersen")
    if not is_significant(test) or (test["after_a_miss"] or 0) <= test["miss_rate"]:
        return []
    return [
        f"Misses come in runs. Counting only each issue's first period ({test['count']:,} "
        f"forecasts), the band missed {percent(test['miss_rate'], 0)} of the time, but "
        f"{percent(test['after_a_miss'], 0)} of the time right after a miss."
    ]


def verdict(scores: Scores, notes: Sequence[Note]) -> list[str]:
    """A headline, and then the evidence. `scores` is what `scores.json` holds."""
    parts = _band_sentences, _errors, _horizons, decision_sentences, _runs
    evidence = [one for part in parts for one in part(scores)]
    reserve = reserve_verdict(scores["reserve"]) if "reserve" in scores else []
    return [*_headline(scores, notes), *evidence, *reserve]


def hour_spans(hours: list[int]) -> str:
    """Hours of the day as spans, such as "from 22:00 to 02:00". Some hour must be absent."""
    spans = []
    for first in (hour for hour in hours if (hour - 1) % 24 not in hours):
        stop = next(hour for hour in range(first, first + 24) if hour % 24 not in hours)
        spans.append(f"from {first:02}:00 to {(stop - 1) % 24 + 1:02}:00")
    return listed(spans)
