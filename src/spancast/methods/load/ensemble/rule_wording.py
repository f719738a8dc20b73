"""The reducts and rules in the user's own names and units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spancast.arrays import BoolArray, FloatArray
from spancast.methods.load.ensemble.model import Ensemble
from spancast.methods.load.ensemble.reduction import channel_of
from spancast.roughsets.rules import Condition, Rule

_LEAST_CERTAINTY, _LEAST_EFFECT, _FEWEST_DAYS = 0.6, 0.005, 5
"""A rule is shown if it holds this surely, moves the load by this share, and on so many days."""
_MOST_RULES = 6
_CURVE_POINTS = 41
_SUBJECTS = {
    "now": "{}",
    "since yesterday": "the change in {} since yesterday",
    "against the week": "{} less its mean of the last week",
    "highest": "the last 24 hours' highest {}",
    "lowest": "the last 24 hours' lowest {}",
    "yesterday": "yesterday's load against normal",
    "hour": "the hour",
    "off": "the day",
    "off yesterday": "the day before",
    "season": "the date",
    "half of the year": "the date",
}
_PEAK_DAYS = {"season": 0, "half of the year": 91}
"""The day of the year on which each wave of the seasons is highest."""


@dataclass
class RuleWording:
    """Words one site's reducts, rules and fuzzy terms for the explanation."""

    ensemble: Ensemble
    names: list[str]
    units: list[str]
    """Of each channel."""
    load_unit: str

    def reducts(self) -> list[list[str]]:
        """Each distinct reduct, as the names of its attributes."""
        each = (dict.fromkeys(map(self._subject, own)) for own in self.ensemble.reduction.reducts)
        return [list(reduct) for reduct in dict.fromkeys(map(tuple, each))]

    def rules(self) -> list[dict[str, Any]]:
        """The few rules that both matter and hold, as sentences with their support and certainty.

        They are ranked by effect and support, and no two have the same premise.
        """
        reduction, load = self.ensemble.reduction, self.ensemble.model.daily.load
        ranked = np.argsort(
            [-np.sqrt(rule.support) for rule in reduction.rules] * np.abs(reduction.effects[:, 0])
        )
        size_of_load = np.abs(self.ensemble.scale.to_load(load)).mean()
        found: dict[str, dict[str, Any]] = {}
        for at in ranked:
            effect, days, certainty = reduction.effects[at]
            change = abs(
                np.diff(self.ensemble.scale.to_load(load.mean() + np.array([0, effect])))[0]
            )
            if (
                certainty < _LEAST_CERTAINTY
                or days < _FEWEST_DAYS
                or change < _LEAST_EFFECT * size_of_load
            ):
                continue
            premise = self._premise(reduction.rules[at])
            size = self._amount(effect)
            side = "above" if effect > 0 else "below"
            text = f"IF {premise} THEN load is {size.lstrip('-')} {side} normal"
            facts = {"text": text, "days": int(days), "certainty": round(float(certainty), 2)}
            found.setdefault(premise, facts)
        return list(found.values())[:_MOST_RULES]

    def memberships(self) -> list[dict[str, Any]]:
        """The trained fuzzy membership function of each condition in the rules, as points for a
        chart.

        Conditions on days off and on the season are left out.
        """
        reduction, network = self.ensemble.reduction, self.ensemble.model.network
        curves = []
        for condition in sorted({part for rule in reduction.rules for part in rule.conditions}):
            attribute = condition[0]
            name = reduction.attributes[attribute]
            if network and not name.startswith("off") and name not in _PEAK_DAYS:
                low, high, _ = reduction.ranges[attribute]
                values = np.linspace(low, high, _CURVE_POINTS)
                degrees = network.membership(condition, reduction.cuts, values)
                curves.append(
                    {
                        "input": self._subject(attribute),
                        "term": self._term(condition),
                        "x": self._in_own_unit(attribute, values)[0].round(4).tolist(),
                        "degree": degrees.round(4).tolist(),
                    }
                )
        return curves

    def _amount(self, effect: float) -> str:
        """An effect on the ensemble's scale, as text with its unit."""
        change, unit = self._load_change(np.array(effect))
        return f"{change:.1f}%" if unit == "%" else f"{change:.3g}{unit}"

    def _load_change(self, effects: FloatArray) -> tuple[FloatArray, str]:
        """Effects on the ensemble's scale as changes of a typical load, and their unit.

        They are in percent, unless the load comes near zero, where a share would mean little.
        """
        typical = self.ensemble.model.daily.load.mean()
        normal, changed = (
            self.ensemble.scale.to_load(np.array(typical)),
            self.ensemble.scale.to_load(typical + effects),
        )
        if self.ensemble.scale.shift:
            return changed - normal, f" {self.load_unit}".rstrip()
        return 100 * (changed / normal - 1), "%"

    def _premise(self, rule: Rule) -> str:
        """The IF part of a rule. Its conditions on the season are joined into ranges of dates."""
        names = self.ensemble.reduction.attributes
        dated = [part for part in rule.conditions if names[part[0]] in _PEAK_DAYS]
        clauses = [
            f"{self._subject(part[0])} is {self._term(part)}"
            for part in rule.conditions
            if part not in dated
        ]
        if dated:
            days = np.all([self._days_of_the_year(part) for part in dated], axis=0)
            clauses.append(f"the date is from {_date_ranges(days)}")
        return " AND ".join(clauses)

    def _subject(self, attribute: int) -> str:
        """What the user would call an attribute."""
        name = self.ensemble.reduction.attributes[attribute]
        channel = channel_of(name)
        return _SUBJECTS[name.split(":")[-1]].format(self.names[channel] if channel >= 0 else "")

    def _in_own_unit(self, attribute: int, values: FloatArray) -> tuple[FloatArray, str]:
        """Standardised values of an attribute in the user's unit, and the text of that unit."""
        name = self.ensemble.reduction.attributes[attribute]
        if name == "yesterday":
            return self._load_change(values)
        if (channel := channel_of(name)) < 0:
            return values, ""
        means, spreads = self.ensemble.columns.unit()
        is_change = name.endswith(("since yesterday", "against the week"))
        own = values * spreads[channel] + (0 if is_change else means[channel])
        return np.asarray(own), f" {self.units[channel]}".rstrip()

    def _bounds(self, condition: Condition) -> FloatArray:
        """The lowest and the highest standardised value that a condition admits."""
        attribute, first, last = condition
        cuts = self.ensemble.reduction.cuts[attribute]
        return np.concatenate([[-np.inf], cuts, [np.inf]])[[first, last + 1]]

    def _term(self, condition: Condition) -> str:
        """A condition's range in words, such as "above 24 °C"."""
        attribute, first, _ = condition
        reduction, (low, high) = self.ensemble.reduction, self._bounds(condition)
        if reduction.attributes[attribute].startswith("off"):
            return "a day off" if first else "a working day"
        if reduction.attributes[attribute] == "hour":
            return f"from {int(max(low + 1, 0)):02}:00 to {int(min(high + 1, 24)):02}:00"
        span = np.ptp(self._in_own_unit(attribute, reduction.ranges[attribute, :2])[0])
        decimals = max(2 - int(np.floor(np.log10(span or 1))), 0)
        edges, unit = self._in_own_unit(attribute, np.array([low, high]))
        above, below = (f"{edge:z.{decimals}f}{unit}" for edge in edges)
        if np.isinf(low):
            return f"below {below}"
        return f"above {above}" if np.isinf(high) else f"between {above} and {below}"

    def _days_of_the_year(self, condition: Condition) -> BoolArray:
        """(365,) The days on which a condition on the season holds."""
        low, high = self._bounds(condition)
        peak = _PEAK_DAYS[self.ensemble.reduction.attributes[condition[0]]]
        wave = np.cos((np.arange(365) - peak) * 2 * np.pi / 365)
        return np.asarray((low < wave) & (wave <= high))


def _date_ranges(days: BoolArray) -> str:
    """Such as "3 November to 28 February", from a flag for each day of the year."""
    firsts, lasts = (np.flatnonzero(days & ~np.roll(days, step)) for step in (1, -1))
    lasts = np.roll(lasts, -1) if days[0] and days[-1] else lasts

    def date(day: np.integer[Any]) -> str:
        own = np.datetime64(int(day), "D").item()
        return f"{own.day} {own:%B}"

    ranges = [f"{date(first)} to {date(last)}" for first, last in zip(firsts, lasts, strict=True)]
    return " or from ".join(ranges) or "1 January to 31 December"
