"""What the paper's method learned, and how its rules voted on a forecast."""

from typing import Any

import numpy as np

from spancast.arrays import FloatArray
from spancast.methods.load_paper.daily_network import DailyNetwork
from spancast.methods.load_paper.days import Attribute
from spancast.methods.recipe import Explanation
from spancast.roughsets.rules import Condition

_RULES_SHOWN, _VOTES_SHOWN, _CURVE_POINTS = 15, 6, 81
_TERMS = {
    1: ["ordinary"],
    2: ["low", "high"],
    3: ["low", "ordinary", "high"],
    4: ["very low", "low", "high", "very high"],
    5: ["very low", "low", "ordinary", "high", "very high"],
}


def explained(
    model: DailyNetwork,
    attributes: list[Attribute],
    columns: list[str],
    errors: dict[str, dict[str, float]],
    parts: dict[str, FloatArray],
) -> Explanation:
    """What the network has learned, as text and as facts: its reduct, rules and memberships."""
    names = [attribute.name for attribute in attributes]
    used = {attribute.column for attribute in attributes}
    kept = [names[place] for place in model.reduct]
    facts: dict[str, Any] = {
        "kept": kept,
        "dropped": [name for name in names if name not in kept],
        "reducts": [kept],
        "core": [names[place] for place in model.core],
        "unused_columns": [name for place, name in enumerate(columns) if place not in used],
        "dependency": model.dependency,
        "daily_load_errors": errors,
        "rules": _rules(model, names),
        "memberships": _memberships(model, names),
        "parts": {name: part.tolist() for name, part in parts.items() if part.any()},
    }
    return Explanation("\n".join(_lines(facts)), facts)


def daily_parts(
    model: DailyNetwork, weather: FloatArray, recent: FloatArray
) -> dict[str, FloatArray]:
    """Split each day's forecast load into the training mean and the pull of each leading rule.

    The terms sum to the forecast. A day with no weather has its `recent` load as its only term.
    """
    loads = model.predict(weather)
    blind = np.isnan(loads)
    pulls = np.array([model.shares(day) for day in weather]) * (model.unit_loads() - model.centre)
    pulls = np.where(blind[:, None], 0, pulls[:, 1:])
    leading = np.argsort(-np.abs(pulls).max(axis=0), kind="stable")[:_VOTES_SHOWN]
    return {
        "mean of the training days": np.where(blind, 0, model.centre),
        **{f"rule {rule + 1}": pulls[:, rule] for rule in sorted(leading.tolist())},
        "other rules": np.where(blind, 0, loads - model.centre - pulls[:, leading].sum(axis=1)),
        "recent weeks (no weather)": np.where(blind, recent, 0),
    }


def _rules(model: DailyNetwork, names: list[str]) -> list[dict[str, Any]]:
    """Each rule in words, with the load that it votes for."""
    rules = []
    for rule, load in zip(model.rules, model.unit_loads()[1:].tolist(), strict=True):
        premise = " AND ".join(
            f"{names[part[0]]} is {_term(part, model)}" for part in rule.conditions
        )
        label = _TERMS[len(model.class_loads)][int(rule.outcome)]
        text = f"{f'IF {premise} THEN' if premise else 'ALWAYS'} load is {label}"
        first = float(model.class_loads[int(rule.outcome)])
        measures = {"days": rule.support, "certainty": rule.certainty}
        rules.append({"text": text, **measures, "class_load": first, "trained_load": load})
    return rules


def _term(condition: Condition, model: DailyNetwork) -> str:
    """The words for one condition of a rule, such as "low" or "ordinary to high"."""
    attribute, first, last = condition
    cuts = model.cuts[attribute]
    terms = _TERMS[len(cuts) + 1]
    bounds = [f"above {cuts[first - 1]:g}"] if first else []
    bounds += [f"at most {cuts[last]:g}"] if last < len(cuts) else []
    run = terms[first] if first == last else f"{terms[first]} to {terms[last]}"
    return f"{run} ({', '.join(bounds)})"


def _memberships(model: DailyNetwork, names: list[str]) -> list[dict[str, Any]]:
    """The trained curve of each single term that a rule names."""
    curves = []
    for condition in sorted({part for rule in model.rules for part in rule.conditions}):
        attribute, first, last = condition
        if first == last:
            low, high = model.ranges[attribute]
            values = np.linspace(low, high, _CURVE_POINTS)
            degrees = model.network.membership(condition, model.cuts, values)
            named = {"input": names[attribute], "term": _term(condition, model)}
            curves.append(named | {"x": values.tolist(), "degree": degrees.tolist()})
    return curves


def _lines(facts: dict[str, Any]) -> list[str]:
    """The explanation's text, from its facts."""
    training, test = facts["daily_load_errors"]["training"], facts["daily_load_errors"]["test"]
    titles = {"kept": "Kept", "core": "Core", "dropped": "Dropped", "unused_columns": "Not used"}
    lines = ["The paper's method: each day's mean load from that day's weather."]
    lines += [f"{title}: {', '.join(facts[key])}." for key, title in titles.items() if facts[key]]
    lines += [
        f"The weather decides the class of {facts['dependency']:.0%} of the training days.",
        f"Root mean square error of a day's load: {_amount(training['rms_error'])} on"
        f" {training['days']} training days, {_amount(test['rms_error'])} on {test['days']} later.",
        "",
        f"Of {len(facts['rules'])} rules, those with most days and those that led this forecast:",
    ]
    return lines + [
        f"{number:>4}. {rule['text']}; {rule['days']} day{'s' * (rule['days'] != 1)}, certainty"
        f" {rule['certainty']:.2f}; {_amount(rule['trained_load'])} after training"
        for number, rule in enumerate(facts["rules"], 1)
        if number <= _RULES_SHOWN or f"rule {number}" in facts["parts"]
    ]


def _amount(load: float) -> str:
    return f"{load:,.0f}" if abs(load) >= 1000 else f"{load:.4g}"
