"""A site's experts: finding them, screening those from outside, and handing them to the blend.

An expert is anything that gives quantiles: the method's main forecast, its side models, a vendor's
file, a column that is a forecast, or Chronos-2. The weights themselves come from `blending`.
"""

from dataclasses import dataclass, field

import numpy as np

from spancast.arrays import HOUR, BoolArray, Columns, FloatArray, IntArray, select
from spancast.blending.weights import JUDGED, BlendWeights, average_quantiles, disagreement
from spancast.calibration.knots import MEDIAN, spread_of
from spancast.history.history import History
from spancast.history.vintages import BLEND_FEED
from spancast.methods.outside.chronos import chronos_experts
from spancast.methods.outside.correction import Correction, SeenPeriods, error_inputs
from spancast.methods.outside.given import (
    Expert,
    ForecastColumn,
    VendorRuns,
    is_a_forecast,
    unit_factor,
)
from spancast.methods.recipe import Draft, Issues
from spancast.options import ForecastOptions
from spancast.weather.names import quantity_of

MAIN = "main forecast"
"""The name under which the method's own forecast is weighed."""
_JUDGED, _RAW = "expert:", "raw:"
"""How the names of the track record's columns about each expert begin."""
_HELD_BACK = "held back"
"""The track record's column with what an outage took off the forecast."""
_REVIEW_EVERY_DAYS = 30
"""How often the columns are searched for forecasts, and the outside experts' units are checked."""
_BEYOND_THE_PAST = 0.3
"""An outside forecast this far outside all readings, as a share of their range, is broken."""
_FARTHEST_GAP, _FARTHEST_GAP_IF_TRUSTED = 2, 10
"""So is one this many times further than usual from the main forecast."""
_NEXT_TO_NOTHING = 0.025
"""An outside forecast under this share of the highest reading counts as zero."""
_UNEXPLAINED, _HOURS_OF_OUTAGE = 0.4, 12
"""An outside forecast that gives back over this share of what outages take is blind to them. So
many hours of past outages show whether it is."""


@dataclass
class Blended:
    """The weighted average of the experts' quantiles, for `n` issues by `h` periods."""

    knots: FloatArray
    shift: FloatArray
    """How far the other experts moved the main forecast's median."""
    shares: dict[str, FloatArray]
    """Each expert's weight in each cell."""
    disagreement: FloatArray
    """The weighted distance of the experts' medians from the blend's, over its spread."""
    expert_columns: Columns
    """What the track record keeps of each expert, to judge it later."""
    forgone: dict[str, FloatArray] = field(default_factory=dict)
    """The weight that each outside expert would have had, in the cells where it had nothing."""
    untried: list[str] = field(default_factory=list)
    """The outside experts that no outcome has yet judged."""


@dataclass
class Blend:
    """What a site has learned of its experts: their weights, and the outside ones' errors."""

    weights: BlendWeights = field(default_factory=lambda: BlendWeights([MAIN]))
    corrections: dict[str, Correction] = field(default_factory=dict)
    """The model of each outside expert's errors, by its name."""
    columns: list[str] = field(default_factory=list)
    """The known-ahead columns that were found to be forecasts."""
    days: int = 0
    """How many days have been reviewed."""

    def outsiders(self, history: History, options: ForecastOptions) -> dict[str, Expert]:
        """The experts that are not the method's own, by name."""
        experts: dict[str, Expert] = {name: ForecastColumn(name) for name in self.columns}
        for feed in history.feeds:
            if feed.startswith(BLEND_FEED):
                experts[feed.removeprefix(BLEND_FEED)] = VendorRuns(feed)
        return experts | chronos_experts(options)

    def skipped(self) -> frozenset[str]:
        """The experts that have earned no weight, and need not be run today."""
        return self.weights.skipped(self.days)

    def review(self, history: History, options: ForecastOptions, now: int) -> None:
        """Keep the list of outside experts and their units up to date. It is called once a day.

        Every `_REVIEW_EVERY_DAYS` it looks for known-ahead columns that are forecasts of the
        readings, and checks each expert's unit. An unknown unit is sought daily. If a unit changes,
        that expert's error correction starts afresh.
        """
        if self.days % _REVIEW_EVERY_DAYS == 0:
            others = (n for n in history.ahead_names if n not in self.columns and not _is_light(n))
            self.columns += [n for n in others if is_a_forecast(ForecastColumn(n), history, now)]
        self.days += 1
        for name, expert in self.outsiders(history, options).items():
            known = self.corrections.setdefault(name, Correction())
            if known.factor is None or self.days % _REVIEW_EVERY_DAYS == 0:
                factor = unit_factor(expert, history, now) or known.factor
                if (factor or 1) != (known.factor or 1):
                    self.corrections[name] = Correction()
                self.corrections[name].factor = factor

    def combine(
        self,
        draft: Draft,
        history: History,
        options: ForecastOptions,
        issues: Issues,
        lead: IntArray,
    ) -> Blended:
        """Average the quantiles of the method's experts and the outside ones, by their weights.

        An outside forecast is first corrected for its past errors. It is left out of the periods in
        which it is impossible, stuck at zero, far from the method's own, or blind to an outage that
        the method knows. `lead` (issues, periods) is in seconds.
        """
        main = draft.knots.astype(np.float64, copy=False)
        outsiders = self.outsiders(history, options) if issues.with_weather else {}
        if not outsiders and not draft.experts:
            zeros = np.zeros(lead.shape)
            return Blended(main, zeros, {MAIN: zeros + 1}, zeros, {})
        each, columns = {MAIN: main, **draft.experts}, {}
        # An outside expert has no weight until its first outcomes are in.
        priors = dict.fromkeys(each, 1.0) | dict.fromkeys(outsiders, 0.0)
        weights = self.weights.at(lead, priors)
        own = average_quantiles(list(each.values()), weights[..., : len(each)])[0]
        seen = SeenPeriods(
            *np.broadcast_arrays(issues.targets, issues.issued[:, None], issues.latest[:, None])
        )
        for name, expert in outsiders.items():
            correction = self.corrections.get(name) or Correction()
            factor, said = correction.factor or 1, expert.quantiles(history, options, issues)
            said[~_is_possible(factor * said[..., MEDIAN], history, issues)] = np.nan
            said[_is_dead(expert, factor, own, history, issues)] = np.nan
            inputs = error_inputs(expert, factor, history, seen)
            knots = correction.corrected(factor * said, inputs, own)
            weight = weights[..., len(each)]
            farthest = _FARTHEST_GAP + weight * (_FARTHEST_GAP_IF_TRUSTED - _FARTHEST_GAP)
            gap = np.abs(knots[..., MEDIAN] - own[..., MEDIAN])
            if correction.days:
                knots[gap > farthest * (correction.usual.gap + spread_of(own))] = np.nan
            if draft.held_back is not None:
                knots[_is_blind(correction, knots, own, draft.held_back)] = np.nan
                columns[_HELD_BACK] = draft.held_back.astype(np.float32)
            each[name] = knots
            summary = [said[..., MEDIAN], spread_of(said), own[..., MEDIAN], spread_of(own)]
            columns[_RAW + name] = np.stack(summary, axis=-1, dtype=np.float32)
        knots, shares = average_quantiles(list(each.values()), weights)
        columns |= {_JUDGED + name: one[..., JUDGED].astype("f") for name, one in each.items()}
        by_name = {name: shares[..., at] for at, name in enumerate(each)}
        shift = knots[..., MEDIAN] - main[..., MEDIAN]
        apart = disagreement(list(each.values()), shares, knots)
        blended = Blended(knots, shift, by_name, apart, columns)
        for at, name in enumerate(outsiders, len(each) - len(outsiders)):
            if name not in issues.skipped:
                blended.forgone[name] = weights[..., at] * np.isnan(each[name][..., MEDIAN])
            if not self.corrections.get(name, Correction()).days:
                blended.untried.append(name)
        return blended

    def learn_outages(self, rows: Columns) -> None:
        """Note how each outside expert fared in a day's outages, from which nothing else learns."""
        for name, correction in self.corrections.items():
            if _HELD_BACK in rows and _RAW + name in rows:
                surplus = (correction.factor or 1) * rows[_RAW + name][:, 0] - rows["actual"]
                if (held := (rows[_HELD_BACK] > 0) & ~np.isnan(surplus)).any():
                    hours = len(np.unique(rows["time"][held] // HOUR))
                    correction.learn_outage(surplus[held], rows[_HELD_BACK][held], hours)

    def learn(self, rows: Columns, history: History, options: ForecastOptions) -> None:
        """Update the blend's weights and the outside experts' corrections from one day's outcomes.

        `rows` are the recorded forecasts, of which practice ones are left out. A new expert is
        enrolled here. The weights learn only from periods that at least two experts forecast.
        """
        if _JUDGED + MAIN not in rows or rows["rehearsal"].all():
            return
        rows = select(rows, ~rows["rehearsal"])
        actual = rows["actual"]
        outsiders = self.outsiders(history, options)
        for name, expert in outsiders.items():
            if name in self.corrections and _RAW + name in rows:
                _correct(self.corrections[name], expert, rows, rows[_RAW + name], actual, history)
        for column in rows:
            name = column.removeprefix(_JUDGED)
            if column.startswith(_JUDGED) and name not in self.weights.names:
                self.weights.enrol(name, float(name not in outsiders))
        absent = np.full((len(actual), len(JUDGED)), np.nan)
        said = np.stack([rows.get(_JUDGED + name, absent) for name in self.weights.names], axis=-1)
        said = said.astype(np.float64).clip(*rows["limits"].T[:, :, None, None])
        if (rivalled := (~np.isnan(said[:, 0])).sum(axis=1) > 1).any():
            self.weights.learn(rows["lead"][rivalled], said[rivalled], actual[rivalled])


def _is_light(name: str) -> bool:
    """Whether a column is an irradiance, which can pass for a plant's power in another unit."""
    quantity = quantity_of(name)
    return quantity is not None and "W/m²" in quantity.units


def _correct(
    correction: Correction,
    expert: Expert,
    rows: Columns,
    summary: FloatArray,
    actual: FloatArray,
    history: History,
) -> None:
    """Teach an outside expert's correction one day's outcomes.

    `summary` has the expert's median and spread as they were issued, and then the method's own.
    """
    if not (said := ~np.isnan(summary[:, 0])).any():
        return
    starts, summary = rows["time"][said], summary[said].astype(np.float64)
    seen = SeenPeriods(starts, rows["issued"][said], starts + history.period - rows["lead"][said])
    factor, hours = correction.factor or 1, len(np.unique(starts // HOUR))
    inputs = error_inputs(expert, factor, history, seen)
    correction.learn(factor * summary[:, :2], summary[:, 2:], inputs, actual[said], hours)


def _is_dead(
    expert: Expert, factor: float, own: FloatArray, history: History, issues: Issues
) -> BoolArray:
    """Where an outside expert's feed seems dead, as a mask (issues, periods).

    It then gives next to nothing for three hours on one side of the period and twelve on the other,
    which is longer than most calms, while the method's `own` 35% quantile expects power. The feed
    has sent zeros, or shares in place of power. `factor` puts it in the readings' unit.
    """
    around = np.add.outer(HOUR * np.arange(-12, 13, 3), issues.targets)
    points = np.abs(factor * expert.points(history, around, issues.issued[:, None]))
    highest = np.fmin(np.fmax.reduce(points[:-3]), np.fmax.reduce(points[3:]))
    nothing = _NEXT_TO_NOTHING * history.highest(issues.known_until)[:, None]
    return np.asarray((highest < nothing) & (own[..., MEDIAN - 1] > 3 * nothing))


def _is_blind(
    correction: Correction, knots: FloatArray, own: FloatArray, held_back: FloatArray
) -> BoolArray:
    """Where an outside expert may not know of an outage, as a mask (issues, periods).

    An expert that expects less wind looks like one that knows. So it must have followed past
    outages, and must now stay near the method's `own` forecast while power is `held_back`.
    """
    is_held, (given_back, taken, hours) = held_back > 0, correction.in_outages
    if hours < _HOURS_OF_OUTAGE or given_back > _UNEXPLAINED * taken:
        return is_held
    surplus = np.where(is_held, np.fmax(knots[..., MEDIAN] - own[..., MEDIAN], 0), 0)
    gives_back = surplus.sum(axis=1) > _UNEXPLAINED * held_back.sum(axis=1)
    return np.asarray(is_held & gives_back[:, None])


def _is_possible(values: FloatArray, history: History, issues: Issues) -> BoolArray:
    """Whether each value lies near enough to the range of the readings that its issue had seen."""
    low, high = (edge(issues.known_until)[:, None] for edge in (history.lowest, history.highest))
    margin = _BEYOND_THE_PAST * (high - low)
    return np.asarray((low - margin <= values) & (values <= high + margin))
