"""A load forecast in a dispatcher's terms: its causes, what it hides, and the rules that hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spancast.arrays import FloatArray
from spancast.methods.load.changes import recent_change
from spancast.methods.load.channels import Channel, channel_values
from spancast.methods.load.days import View
from spancast.methods.load.ensemble.model import ENSEMBLE, Ensemble
from spancast.methods.load.ensemble.rule_wording import RuleWording
from spancast.methods.load.network import DAYS_BEFORE, NetworkState, drafts_of, network_days
from spancast.methods.recipe import Explanation
from spancast.models.loadnet.day_ahead import like_day_weights, like_days
from spancast.models.loadnet.inputs import LAGS, SUN, TEMPERATURE, WIND
from spancast.models.loadnet.layers import shipped
from spancast.models.loadnet.weather_response import regression_terms

_GENERATION = {SUN: "solar", WIND: "wind"}
_LEAST_GENERATION = 0.08
"""As a share of the load's mean size. The sun's effect on lighting and heating is less."""
_LEAST_EFFECT = 0.2
"""A column counts as used if it moves the load by this share of the usual error of like days."""


@dataclass
class Explainer:
    """Explains one forecast of the network, and adds the ensemble's rules."""

    network: NetworkState
    ensemble: Ensemble | None
    names: list[str]
    """Those of the known-ahead columns."""
    units: dict[str, str]
    """Each column's unit where it is known, and under "" that of the readings."""
    view: View
    """The one issue. Its days start DAYS_BEFORE today."""
    median: FloatArray
    """The network's forecast of each period."""

    def __post_init__(self) -> None:
        self.hours, self.past = self.view.target_hours[0], self.network.past()
        self.values = channel_values(self.network.channels, self.view.days.ahead)
        self.effect, self.calendar = self._weather_effect(self.values)

    def explanation(self) -> Explanation:
        """The sentences, and the same facts as plain values."""
        effects = {one.place: self._effect_of(one) for one in self.network.channels}
        least = _LEAST_EFFECT * self.network.unit * self.past.scale.item()
        # What is the same on every day is part of like days, and does not count as an effect.
        matter = [x for x in self.network.channels if effects[x.place].std(axis=0).mean() > least]
        used = set(self.network.calendar.holiday_columns).union(*(one.columns for one in matter))
        if self.ensemble:
            used |= {*self.ensemble.columns.stations, *self.ensemble.columns.others}
        change = recent_change(self.network)
        facts: dict[str, Any] = {
            "kept": [name for at, name in enumerate(self.names) if at in used],
            "dropped": [name for at, name in enumerate(self.names) if at not in used],
            "shifts": [change] if change else [],
            "behind_the_meter": self._behind_the_meter(matter),
            "parts": self._parts(
                {
                    one.name(self.names): effects[one.place]
                    for one in self.network.channels
                    if used.intersection(one.columns)
                }
            ),
        }
        facts |= self._rough_sets()
        lines = [
            f"Inputs kept: {', '.join(['recent load', 'the calendar', *facts['kept']])}.",
            f"Inputs dropped: {', '.join(facts['dropped']) or 'none'}.",
            *facts["shifts"],
            *self._sensitivity(),
            *self._split_lines(facts["behind_the_meter"]),
        ]
        details = "\n".join(self._rule_lines(facts)).strip() if self.ensemble else ""
        return Explanation("\n".join(lines), facts, self._ensemble_parts(), details)

    def _weather_effect(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The weather's effect on the load (days, 24) by the site's regression, and the days'
        calendar.

        `values` are the network's scaled weather inputs. Both results run from LAGS days before
        today to the last day that is forecast.
        """
        days = self.view.days
        arrays = days.load[None], values[None], days.holiday[None]
        given = network_days([self.network], [days.first], *arrays)
        effect = regression_terms(shipped(), given)[0] @ self.past.slopes[0].mean(axis=0)
        return self.network.unit * effect.astype(np.float64), given.calendar[0]

    def _gain(self, channel: Channel, values: FloatArray | float) -> FloatArray:
        """How much the load (days, 24) would rise if one weather input had these `values`."""
        changed = self.values.copy()
        changed[:, channel.place] = values
        return np.asarray(self._weather_effect(changed)[0] - self.effect)

    def _effect_of(self, channel: Channel) -> FloatArray:
        """What one weather input adds to the load (days, 24) by differing from its recent mean at
        each hour.
        """
        recent = np.ma.masked_invalid(self.values[:DAYS_BEFORE, channel.place])
        return -self._gain(channel, recent.mean(axis=0).filled(np.nan))

    def _of_periods(self, hourly: FloatArray) -> FloatArray:
        """The values at the forecast's periods, from (days, 24) that start LAGS days ago."""
        return np.asarray(hourly[LAGS:].ravel()[self.hours])

    def _amount(self, load: float) -> str:
        """A load as text, with its unit."""
        digits = f"{load:,.0f}" if abs(load) >= 1000 else f"{load:.3g}"
        return f"{digits} {self.units.get('', '')}".rstrip()

    def _sensitivity(self) -> list[str]:
        """A sentence on what one degree does to the peak."""
        channels, peak = self.network.channels, self.median.argmax()
        if not channels or channels[0].place != TEMPERATURE or not channels[0].unit:
            return []
        warmer = self.values[:, TEMPERATURE] + channels[0].factor
        change = float(self._of_periods(self._gain(channels[0], warmer))[peak])
        return [
            f"Weather 1 {channels[0].unit} warmer throughout would "
            f"{'raise' if change > 0 else 'lower'} this forecast's peak by "
            f"{self._amount(abs(change))}."
        ]

    def _behind_the_meter(self, channels: list[Channel]) -> dict[str, list[float]]:
        """Split the forecast net load into solar or wind generation behind the meter, and demand.

        Generation is what the load would gain with no sun or no wind, raised where the site exports
        more than that. The result is empty if there is too little of either.
        """
        size, split = self.network.unit * np.abs(self.past.usual_load).mean(), {}
        for channel in channels:
            if channel.place in _GENERATION:
                made = np.maximum(self._of_periods(self._gain(channel, 0.0)), 0)
                if made.max() > _LEAST_GENERATION * size:
                    split[_GENERATION[channel.place]] = made
        if not split:
            return {}
        # A site that exports makes at least that much, so demand is never negative.
        total = np.sum(list(split.values()), axis=0)
        unexplained = np.maximum(-self.median - total, 0)
        for name, made in split.items():
            split[name] = made + unexplained * (made + 1e-9) / (total + 1e-9 * len(split))
        split["demand"] = np.maximum(self.median + total, 0)
        return {name: values.tolist() for name, values in split.items()}

    def _split_lines(self, split: dict[str, list[float]]) -> list[str]:
        """The generation behind the meter, as lines of text."""
        lines = [
            f"  {name}: {self._amount(float(np.mean(values)))} on average, "
            f"{self._amount(max(values))} at most"
            for name, values in split.items()
        ]
        title = (
            "\nThe net load seems to hide generation. Estimated from its response to the weather:"
        )
        return [title, *lines] if lines else []

    def _parts(self, effects: dict[str, FloatArray]) -> dict[str, list[float]]:
        """Split the network's median into named terms that sum to it, each with a value for every
        period.

        They are the weighted mean of similar recent days, each column's effect, and the network's
        corrections for the calendar and for the latest readings. A column's term is its effect on
        the day (from `effects`), less its effect on those similar days.
        """
        net, past, unit = shipped(), self.past, self.network.unit
        targets = self.calendar[LAGS:]
        lead = np.arange(len(targets), dtype=np.float32)[:, None]
        recent = past.calendar.repeat(len(targets), axis=0)
        weights = like_day_weights(net, like_days(net, recent, targets, lead)[0], past.seen)
        load = unit * (past.plain_load[0] + past.effects[0].mean(axis=0))
        unread = unit * past.usual_load * (1 - weights.sum(axis=1))
        hourly = {"like days": (weights * load).sum(axis=1) + unread}
        for name, effect in effects.items():
            hourly[name] = (weights * (effect[LAGS:, None] - effect[:LAGS])).sum(axis=1)
        drafts = drafts_of(self.network, self.view)
        drafted = unit * (drafts.base + past.scale * drafts.middle)
        hourly["calendar and recent days"] = drafted - sum(hourly.values())
        parts = {name: part.ravel()[self.hours].astype(np.float64) for name, part in hourly.items()}
        parts["latest readings"] = self.median - sum(parts.values())
        return {name: part.tolist() for name, part in parts.items()}

    def _rough_sets(self) -> dict[str, Any]:
        """The ensemble's reducts, rules and membership curves, in the user's names and units."""
        if self.ensemble is None:
            return {"reducts": [], "rules": [], "memberships": []}
        columns = self.ensemble.columns
        inferred = {one.columns[0]: one.unit for one in self.network.channels}
        places = columns.stations[:1] + columns.others
        units = [self.units.get(self.names[at]) or inferred.get(at, "") for at in places]
        wording = RuleWording(
            self.ensemble, columns.names(self.names), units, self.units.get("", "")
        )
        return {
            "reducts": wording.reducts(),
            "rules": wording.rules(),
            "memberships": wording.memberships(),
        }

    def _rule_lines(self, facts: dict[str, Any]) -> list[str]:
        """The reducts and the rules, as lines of text."""
        lines = [f"  {at}. {'; '.join(reduct)}" for at, reduct in enumerate(facts["reducts"], 1)]
        if lines:
            title = "\nReducts, each the fewest things that explain what the earlier ones leave:"
            lines.insert(0, title)
        if not facts["rules"]:
            return [*lines, "\nNo rule both matters and holds on most of its hours."]
        lines.append("\nRules, where normal is what recent load and the calendar alone suggest:")
        return lines + [
            f"  {rule['text']}; {rule['days']} days, certainty {rule['certainty']:.2f}"
            for rule in facts["rules"]
        ]

    def _ensemble_parts(self) -> dict[str, dict[str, FloatArray]]:
        """What the rules add to the ensemble's forecast of each period."""
        if self.ensemble is None:
            return {}
        effect = self.ensemble.effect_of_rules(self.view.days, self.view.hours_known)
        return {ENSEMBLE: {"rules": effect[self.hours]}}
