"""Scores in plain words. A difference is called real only where a test finds it so."""

from typing import Any

from spancast.charts.band import band_name
from spancast.charts.scores import BASELINE_NAMES, Scores, main_loss
from spancast.report.decisions import decision_sentences
from spancast.report.wording import listed, number, p_value, percent

_SIGNIFICANT = 0.05
_TOLERATED_SHARE_OF_MISSES = 0.2
_COVERAGE_DIFFERS, _ERROR_DIFFERS = 0.005, 0.03
_PINBALL = "pinball loss, which judges the median and the band together,"


def _is_real(test: dict[str, Any] | None) -> bool:
    return test is not None and bool(test["p_value"] < _SIGNIFICANT)


def _evidence(test: dict[str, Any] | None) -> str:
    if test is None:
        return "there are too few days to rule out chance"
    finding = "that is more than chance" if _is_real(test) else "that could be chance"
    return f"{finding} ({p_value(test['p_value'])})"


def _standing(rival: Scores, name: str) -> str:
    skill = rival["skill"]["pinball"]
    if _is_real(test := rival["diebold_mariano"]):
        return f"beats {name}" if test["statistic"] > 0 else f"is worse than {name}"
    if not skill:
        return f"is no better than {name}"
    return f"is {'ahead of' if skill > 0 else 'behind'} {name} so far, perhaps by chance"


def _difference(rival: Scores, name: str, loss: str) -> str:
    skill = rival["skill"]["pinball"]
    if skill is None:
        return f"{loss} cannot beat that of {name}, which is zero."
    if skill == 0:
        return f"{loss} equals that of {name}."
    side = "below" if skill > 0 else "above"
    evidence = _evidence(rival["diebold_mariano"])
    return f"{loss} is {percent(abs(skill))} {side} that of {name}; {evidence}."


def best_baseline(scores: Scores) -> tuple[str, Scores] | None:
    """The name and scores of the baseline that is hardest to beat."""
    found = [
        (BASELINE_NAMES[key].lower(), baseline)
        for key, baseline in scores["baselines"].items()
        if baseline and baseline["skill"]["pinball"] is not None
    ]
    return min(found, key=lambda named: named[1]["skill"]["pinball"], default=None)


def _loss_name(scores: Scores) -> str:
    """With its meaning, for where it first appears."""
    key, name = main_loss(scores)
    return _PINBALL if key == "pinball" else name


def _skill_claim(scores: Scores) -> str:
    if best := best_baseline(scores):
        return _standing(best[1], "the best simple baseline")
    return "has too few readings behind it to be compared with a baseline"


def _band_claim(scores: Scores) -> tuple[str, str]:
    """What the headline says of the band, and how the sentence of evidence ends."""
    nominal, coverage = scores["nominal_coverage"], scores["coverage"]
    test = scores["tests"]["coverage"]
    if abs(coverage - nominal) <= _TOLERATED_SHARE_OF_MISSES * min(nominal, 1 - nominal):
        aside = f": a little {'more' if coverage > nominal else 'less'} often than it promised"
        return "holds", aside if _is_real(test) else ""
    # A band that misses always, or never, gives daily sums no variation to work on.
    if coverage in (0, 1):
        test = scores["tests"]["kupiec"]
    fault = "too narrow" if coverage < nominal else "wider than it needs to be"
    return f"{'is' if _is_real(test) else 'may be'} {fault}", f"; {_evidence(test)}"


def _has_band(scores: Scores) -> bool:
    return scores.get("coverage") is not None


def _band_sentences(scores: Scores) -> list[str]:
    if not _has_band(scores):
        return []
    outcomes = f"{scores['band_count']:,} outcomes{' by daylight' if scores['by_daylight'] else ''}"
    sentences = [
        f"The {band_name(scores['nominal_coverage'])} held {percent(scores['coverage'])} of "
        f"{outcomes}, at a mean width of {number(scores['width'], scores['unit'])}"
        f"{_band_claim(scores)[1]}."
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
    """Their scores, unless the band fails throughout."""
    hours = [row for row in scores["by_hour"] if row.get("band_count")]
    failing = [row for row in hours if row["hour"] in scores.get("failing_hours", ())]
    return failing if len(failing) < len(hours) else []


def _band_headline(scores: Scores) -> str:
    if not _has_band(scores):
        return ""
    claim, together = _band_claim(scores)[0], scores | scores.get("with_flagged", {})
    band = f", and its {band_name(scores['nominal_coverage'])}"
    if "narrow" in (whole := _band_claim(together)[0]) and "narrow" not in claim:
        return f"{band} {whole} if the flagged readings are real"
    if _failing_hours(scores) and "narrow" not in claim:
        overall = "holds overall" if claim == "holds" else "is wide overall"
        return f"{band} {overall}, but fails {hour_spans(scores['failing_hours'])}"
    return f"{band} {claim}"


def _head_to_head(scores: Scores) -> tuple[str | None, list[str]]:
    """A headline where the two cannot be ranked, and the evidence."""
    against = scores["against"]
    ours, theirs = (against[side]["name"] for side in ("ours", "theirs"))
    difference = _difference(against, theirs, _loss_name(against))
    sentences = [f"On {against['count']:,} shared forecasts, {ours}'s {difference}"]
    if not against["levels"][1:]:
        sentences.append("Only their medians were compared, as they share no other quantile.")
    elif against["levels"] != scores["levels"]:
        shared = ", ".join(f"{level * 100:g}%" for level in against["levels"])
        sentences.append(f"They were compared at the quantiles that both give: {shared}.")
    if against["same_lead"]:
        return None, sentences
    leads = (f"{round(against[side]['mean_lead_hours'], 1):g}" for side in ("ours", "theirs"))
    return (
        f"{ours} looks {next(leads)} h ahead and {theirs} {next(leads)} h, on average, so their "
        "scores do not say which forecaster is better."
    ), sentences


def _headline(scores: Scores) -> list[str]:
    """With the evidence for its claim of skill. What makes a ranking unfair comes before all."""
    subject, claim, caveat = "The forecast", _skill_claim(scores), None
    sentences: list[str] = []
    loss = _loss_name(scores)
    if against := scores.get("against"):
        subject, claim = against["ours"]["name"], _standing(against, against["theirs"]["name"])
        caveat, sentences = _head_to_head(scores)
        loss = main_loss(scores)[1] if against["levels"][1:] else loss
    elif (whole := _skill_claim(scores | scores.get("with_flagged", {}))) != claim:
        claim += " on sound readings" if "beats" not in whole else ""
    if best := best_baseline(scores):
        owner = f"{subject}'s" if against else "Its"
        sentences.append(f"{owner} {_difference(best[1], f'{best[0]}, the best baseline', loss)}")
    if odd := odd_sizes(scores):
        return odd
    headline = caveat or f"{subject} {claim}{_band_headline(scores)}."
    if measured := looks_measured(scores):
        headline = f"With weather that looks measured, {headline[0].lower()}{headline[1:]}"
    return [headline, *measured, *sentences]


def _flagged(scores: Scores) -> list[str]:
    if not scores["flagged"]:
        return []
    together = scores | scores.get("with_flagged", {})
    changes = []
    if _has_band(scores) and abs(together["coverage"] - scores["coverage"]) >= _COVERAGE_DIFFERS:
        changes.append(f"its band held {percent(together['coverage'])}")
    if abs(together["mae"] - scores["mae"]) > _ERROR_DIFFERS * scores["mae"]:
        changes.append(f"it was off by {number(together['mae'], scores['unit'])} on average")
    if (claim := _skill_claim(together)) != _skill_claim(scores):
        changes.append(f"it {claim}")
    return [left_out_sentence(scores, changes)]


def _errors(scores: Scores) -> list[str]:
    sizes = scores["mae"], abs(scores["bias"]), scores["mean_actual"]
    mae, bias, mean = (number(size, scores["unit"]) for size in sizes)
    lean = f", and ran {bias} {'high' if scores['bias'] > 0 else 'low'}" if scores["bias"] else ""
    sentence = f"On average the median was off by {mae}{lean}. The mean outcome was {mean}."
    if (share := scores.get("mean", {}).get("energy_bias")) is not None:
        side = "more" if share > 0 else "less"
        gap = f"{percent(abs(share))} {side} energy than" if abs(share) >= 0.0005 else "the energy"
        sentence += f" The means add up to {gap} there was."
    return [sentence]


def _runs(scores: Scores) -> list[str]:
    test = scores["tests"].get("christoffersen")
    if not _is_real(test) or (test["after_a_miss"] or 0) <= test["miss_rate"]:
        return []
    return [
        "Misses come in runs: after a miss, the next forecast missed "
        f"{percent(test['after_a_miss'], 0)} of the time, against "
        f"{percent(test['miss_rate'], 0)} overall."
    ]


def verdict(scores: Scores) -> list[str]:
    """A headline, then the evidence."""
    parts = (
        _headline,
        _band_sentences,
        _flagged,
        _errors,
        decision_sentences,
        _runs,
        may_be_measured,
    )
    sentences = [*(one for part in parts for one in part(scores)), *scores.get("notes", ())]
    # A table without a file is "the other table". A file's name keeps its case.
    return [f"T{one[1:]}" if one.startswith("the ") else one for one in sentences]


_MOST_NAMED = 3
_KEPT_OUT = {
    "sentinel": "a logger's code",
    "spike": "spikes",
    "stuck": "stuck",
    "dead": "collapsed to zero",
}


def hour_spans(hours: list[int]) -> str:
    """Such as "from 06:00 to 07:00 and from 22:00 to 02:00". Not every hour is among them."""
    spans = []
    for first in (hour for hour in hours if (hour - 1) % 24 not in hours):
        stop = next(hour for hour in range(first, first + 24) if hour % 24 not in hours)
        spans.append(f"from {first:02}:00 to {(stop - 1) % 24 + 1:02}:00")
    return listed(spans)


def odd_sizes(scores: Scores) -> list[str]:
    return [
        f"{name} is {number(max(ratio, 1 / ratio))} times as {'large' if ratio > 1 else 'small'} "
        "as the readings, so its scores say little. Check their units."
        for name, ratio in scores.get("odd_sizes", {}).items()
    ]


def _some(names: list[str]) -> str:
    more = [f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED + 1 else []
    return listed([f'"{name}"' for name in (names[:_MOST_NAMED] if more else names)] + more)


def looks_measured(scores: Scores) -> list[str]:
    if not (names := scores.get("looks_measured")):
        return []
    return [
        f"{_some(names)} look{'' if names[1:] else 's'} measured, not forecast. Live operation has "
        "only forecasts of the weather, and will do worse. Test on past forecasts of it."
    ]


def may_be_measured(scores: Scores) -> list[str]:
    if not (names := scores.get("may_be_measured")):
        return []
    return [
        f"No issue times came with {_some(names)}. If that weather was measured rather than "
        "forecast, live errors will be larger."
    ]


def left_out_sentence(scores: Scores, changes: list[str]) -> str:
    """`changes` are what scoring the flagged readings too would change."""
    counts = scores["readings"]["flags"]
    causes = ", ".join(words for flag, words in _KEPT_OUT.items() if counts.get(flag))
    text = (
        f"Forecasts left out because their readings were flagged{f' ({causes})' if causes else ''}"
        f": {scores['flagged']:,}."
    )
    if changes:
        return f"{text} With them, {listed(changes)}."
    return f"{text} With them the result is much the same." if "with_flagged" in scores else text
