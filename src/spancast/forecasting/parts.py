"""Account for a forecast exactly: the method's parts, the experts' weights and the rest."""

import numpy as np
import pandas as pd

from spancast.forecasting.issuing import IssuedForecasts
from spancast.methods.recipe import Explanation
from spancast.notes import Note

_LEAST_MISSED = 0.05
"""An absent expert is worth a warning if it would have had this much weight."""


def expert_weights(made: IssuedForecasts) -> dict[str, float]:
    """Each expert's mean weight in the first issue, the heaviest first."""
    weights = {name: round(float(one[0].mean()), 3) for name, one in made.blended.shares.items()}
    return dict(sorted(weights.items(), key=lambda pair: -pair[1]))


def weights_sentence(weights: dict[str, float]) -> str:
    """The experts' weights, in words."""
    listed = "; ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
    return f"The experts' weights in this forecast, by their recent loss at its leads: {listed}."


def blend_notes(made: IssuedForecasts) -> list[Note]:
    """Notes on the outside experts that the first issue could not use."""
    blended = made.blended
    notes = [
        Note(
            "expert-untried",
            f'--blend: "{name}" has no weight yet, since none of its forecasts has met an outcome.',
            "Give its past forecasts too, or let it earn weight over the next days.",
        )
        for name in blended.untried
    ]
    for name, forgone in blended.forgone.items():
        if count := np.count_nonzero(forgone[0] > _LEAST_MISSED):
            sentence = (
                f'"{name}" has no usable forecast for {count} of the {forgone.shape[1]} periods: '
                "it is missing, stuck at zero, far from every other, or blind to an outage. The "
                "other experts took its weight."
            )
            notes.append(Note("expert-missing", sentence))
    return notes


_MOST_PERIODS_SHOWN, _MOST_PARTS_SHOWN = 6, 14
"""The columns and rows of the table of parts that fit a terminal."""
_MEANINGS = {
    "latest reading": "The power that was last read, from which the forecast starts",
    "usual course from there": "How power has usually gone on after readings like the latest",
    "weather": "What the weather forecast adds to that, or takes away",
    "capacity out of service": "What planned outages take away",
    "storm": "What is lost if the turbines stop in high wind",
    "stop or setpoint": "What is lost if the present stop or setpoint goes on",
    "like days": "The load at this hour on recent days of the same type",
    "calendar and recent days": "What the weekday, holidays and the last days' course add to that",
    "latest readings": "How far the last hours' readings move the forecast",
    "mean of the training days": "The mean daily load, from which the rules start",
    "other rules": "How far all the other rules move the day's load",
    "recent weeks (no weather)": "The load of the last weeks, for a day that has no weather",
    "profile of the hours": "How this hour usually differs from the day's mean",
    "planned switching": "Load that the plans switch on or off",
    "curtailment": "What the chance of a setpoint, which is not yet known, takes away",
    "other experts": "How far the blended forecasts move it",
    "calibration and limits": "The correction for past errors, and what the site cannot pass",
}
"""What each part of a forecast means. A recipe may add others, as `meanings` in its facts."""
_OF_AN_INPUT = "How far this input or rule moves the forecast"


def with_exact_parts(made: IssuedForecasts, explanation: Explanation) -> Explanation:
    """Complete a method's explanation, so that its terms (`parts`) sum to the issued median.

    The method explains its raw forecast. This adds terms for the other experts, for switching or
    curtailment, and for the calibration and limits. It also adds the times, the median and the
    experts' weights to the facts.
    """
    issues, clock = made.issues, made.history.clock
    rows = made.band_rows()
    stamps = clock.stamps(np.append(issues.issued[0], rows["time"])).to_pydatetime()
    issued, *times = (stamp.isoformat(timespec="minutes") for stamp in stamps)
    facts = explanation.facts | {
        "issued": issued,
        "times": times,
        "median": rows["median"].tolist(),
    }
    if len(weights := expert_weights(made)) > 1:
        facts["experts"] = weights
    if "parts" in facts:
        parts = facts["parts"] = dict(facts["parts"])
        if "experts" in facts:
            shift, shares = made.blended.shift[0], made.blended.shares
            for expert, own in explanation.expert_parts.items():
                for name, part in own.items():
                    weighted = part * shares.get(expert, [0])[0]
                    parts[name], shift = weighted.tolist(), shift - weighted
            parts["other experts"] = shift.tolist()
        if made.history.is_shifted or made.options.curtailed:
            medians = (one.at(np.zeros(1))[0, :, 0] for one in (made.distribution, made.usual))
            name = "curtailment" if made.options.curtailed else "planned switching"
            parts[name] = np.subtract(*medians).tolist()
        rest = rows["median"] - np.sum(list(parts.values()), axis=0)
        parts["calibration and limits"] = rest.tolist()
        known = _MEANINGS | explanation.facts.get("meanings", {})
        facts["meanings"] = {name: known.get(name, _OF_AN_INPUT) for name in parts}
    return Explanation(explanation.text, facts, details=explanation.details)


def with_parts_of(made: IssuedForecasts, explanation: Explanation) -> Explanation:
    """The full explanation of a forecast, led by a table of the terms that sum to its median.

    The table shows the largest terms at a few periods, one of which is the peak, and says what each
    means. What the method has learned follows it.
    """
    learned, facts = explanation.text, with_exact_parts(made, explanation).facts
    if "experts" in facts:
        learned += f"\n\n{weights_sentence(facts['experts'])}"
    if "parts" not in facts:
        return Explanation(learned, facts, details=explanation.details)
    issued, times = facts["issued"], facts["times"]
    parts = pd.DataFrame(facts["parts"], index=[time[5:16].replace("T", " ") for time in times])
    every, peak = -(-len(parts) // _MOST_PERIODS_SHOWN), int(np.argmax(facts["median"]))
    shown = parts.iloc[peak % every :: every].T
    largest = shown.index.isin(shown.abs().mean(axis=1).nlargest(_MOST_PARTS_SHOWN).index)
    table = shown[largest].copy()
    if not largest.all():
        table.loc["smaller parts"] = shown[~largest].sum()
    table.loc["median"] = shown.sum()
    decimals = max(4 - int(np.ceil(np.log10(max(map(abs, made.history.envelope))))), 0)
    text = table.to_string(float_format=f"{{:z.{decimals}f}}".format)
    meanings = (f"{name}: {facts['meanings'][name]}." for name in shown.index[largest])
    text = "\n".join([f"The parts of the forecast issued at {issued}:", text, "", *meanings])
    if missing := made.missing_ahead():
        text += f"\n{missing} Any part that it has there rests on a guess from recent days."
    return Explanation(f"{text}\n\n{learned}", facts, details=explanation.details)
