"""Which columns enter the model, and which rules become units of the network."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.methods.load.ensemble.column_roles import ColumnRoles
from spancast.roughsets.discretise import discretise
from spancast.roughsets.rules import Rule
from spancast.weather.names import quantity_of

_TERMS = {"hour": 5, "off": 2, "off yesterday": 2}
_TEMPERATURE_TERMS = {"0:now": 5, "0:since yesterday": 5, "0:highest": 4}
_USUAL_TERMS = 3
"""The number of ranges into which an attribute is cut, unless a table above gives another."""
_WEATHER_COST, _UNNAMED_COST = 0.001, 0.004
"""The dependency that an attribute must add to enter a reduct: see `_hurdles`."""
_STANDARD_ERRORS = 2.0
_FEWEST_DAYS = 9
_SEASONS_NEED_DAYS = 400
"""With a shorter history, a rule on the season would only memorise dates."""


@dataclass
class Reduction:
    """The reducts and the rules that explain what past load and the calendar leave.

    Both refer to an attribute by its place in `attributes`.
    """

    attributes: list[str]
    """Those of a channel start with its number and a colon."""
    cuts: list[FloatArray]
    ranges: FloatArray
    """(attributes, 3) The usual lowest and highest value, and the standard deviation."""
    reducts: list[list[int]]
    rules: list[Rule]
    effects: FloatArray
    """(rules, 3) Where a rule holds: the mean residual, the number of days, and the share of the
    hours whose residual has that sign."""

    @classmethod
    def of(
        cls,
        attributes: dict[str, FloatArray],
        residual: FloatArray,
        columns: ColumnRoles,
        column_names: list[str],
        rng: np.random.Generator,
    ) -> Self:
        """Find the rough-set reducts and rules that explain the `residual` (days, 24) of a plain
        model.

        A reduct is a small set of `attributes` that predicts it. The attributes are cut into
        ranges, and the residual is scaled by hour and clipped first. With too few days the result
        is empty.
        """
        from spancast.roughsets.approximate import successive_reducts

        seen = ~np.isnan(residual)
        days = np.nonzero(seen)[0]
        if seen.sum() < 24 * _FEWEST_DAYS:
            return cls([], [], np.zeros((0, 3)), [], [], np.zeros((0, 3)))
        seasonal = ("season", "half of the year") if len(residual) < _SEASONS_NEED_DAYS else ()
        names = [name for name in attributes if name not in seasonal]
        values = np.stack([np.broadcast_to(attributes[name], seen.shape)[seen] for name in names]).T
        terms = _TERMS | (_TEMPERATURE_TERMS if columns.stations else {})
        codes, cuts = discretise(values, [terms.get(name, _USUAL_TERMS) for name in names])
        sizes = np.nansum(np.abs(residual), axis=0) / np.maximum(seen.sum(axis=0), 1)
        scaled = (residual / (sizes + 1e-9))[seen]
        scaled = scaled.clip(*np.quantile(scaled, [0.01, 0.99]))
        costs, errors = _hurdles(names, columns, column_names, len(days))
        found, rules = successive_reducts(
            codes, scaled - scaled.mean(), costs, rng, standard_errors=errors
        )
        ranges = np.column_stack([*np.quantile(values, [0.005, 0.995], axis=0), values.std(axis=0)])
        reducts = [list(reduct.attributes) for reduct in found]
        effects = [_effect(residual[seen], days, rule, codes) for rule in rules]
        return cls(names, cuts, ranges, reducts, rules, np.reshape(effects, (-1, 3)))

    def keeping(self, columns: ColumnRoles) -> tuple[Self, ColumnRoles]:
        """Drop the attributes and known-ahead columns that no reduct uses, and renumber the rest.

        The temperature is always kept. Returns the new reduction and the new `columns`.
        """
        used = sorted({at for reduct in self.reducts for at in reduct})
        first = int(bool(columns.stations))
        channels = sorted({channel_of(self.attributes[at]) for at in used} - {-1, *range(first)})
        renumbered = {str(old): str(new) for new, old in enumerate(channels, first)}
        names = [self.attributes[at].partition(":") for at in used]
        rules = [
            replace(rule, conditions=tuple((used.index(at), a, z) for at, a, z in rule.conditions))
            for rule in self.rules
        ]
        kept = replace(
            self,
            attributes=[renumbered.get(head, head) + colon + rest for head, colon, rest in names],
            cuts=[self.cuts[at] for at in used],
            ranges=self.ranges[used],
            reducts=[[used.index(at) for at in reduct] for reduct in self.reducts],
            rules=rules,
        )
        return kept, replace(columns, others=[columns.others[at - first] for at in channels])


def channel_of(name: str) -> int:
    """The number of the weather input that a name such as "2:now" comes from, or -1 for none."""
    head, colon, _ = name.partition(":")
    return int(head) if colon else -1


def _hurdles(
    attributes: list[str], columns: ColumnRoles, column_names: list[str], hours: int
) -> tuple[FloatArray, FloatArray]:
    """What each attribute must add to enter a reduct: its gain in skill, and that in standard
    errors.

    A column that is not named like weather is likely to be noise, so it must add more, and it alone
    faces the second test. With under 600 days of `hours`, all columns but the temperature must add
    more, since chance then finds more.
    """
    others = np.array([channel_of(name) for name in attributes]) - bool(columns.stations)
    named = [_is_load_weather(column_names[at]) for at in columns.others]
    unnamed = np.isin(others, np.flatnonzero(np.logical_not(named)))
    chance = max(np.sqrt(24 * 600 / hours), 1)  # finds more in a short history
    costs = np.where(unnamed, _UNNAMED_COST, _WEATHER_COST) * np.where(others < 0, 1, chance)
    return costs, _STANDARD_ERRORS * unnamed


def _effect(residual: FloatArray, days: IntArray, rule: Rule, codes: IntArray) -> list[float]:
    """Where a rule holds: the mean residual less the overall one, the number of days, and the share
    of hours whose residual has that sign.

    Each argument but the rule has a row for each hour. `codes` are the discretised attributes.
    """
    met = rule.matches(codes)
    mean = float(residual[met].mean() - residual.mean())
    return [mean, len(np.unique(days[met])), float(np.mean(residual[met] * mean > 0))]


def _is_load_weather(name: str) -> bool:
    """Whether a column is named like weather that is known to move load."""
    quantity = quantity_of(name)
    return quantity is not None and "load" in quantity.serves
