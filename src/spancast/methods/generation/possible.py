"""Possible power: the models of what a plant could make, and when each of them learns."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.blending.handover import bridged, early_weight
from spancast.calibration.knots import MEDIAN
from spancast.history.history import History
from spancast.methods.generation import handover
from spancast.methods.generation.handover import (
    Leads,
    WeatherGaps,
    random_walk,
    with_range_band,
)
from spancast.methods.generation.recent_model import RecentModel, climatology
from spancast.methods.generation.scale import Scale
from spancast.methods.generation.signals import Signals, shares_at
from spancast.methods.generation.weather_inputs import WeatherInputs
from spancast.methods.generation.weather_model import WeatherModel
from spancast.methods.recipe import Issues, Recipe, random_stream
from spancast.models.intervalnet.measures import Search
from spancast.notes import Note, tell
from spancast.options import ForecastOptions

_LONGEST_REPLAY = 14 * DAY
"""A first fit holds back this much, or a quarter of the history, to start the calibration on."""
_SEARCH_EVERY, _RETRAIN_EVERY = 60 * DAY, 365 * DAY
"""How often NSGA-II refines the range band, and the longest time between fresh trainings."""
_ENOUGH = 7 * DAY
"""The readings that are needed to train a model that stands alone."""
_TAKEOVER = 2 * DAY, 21 * DAY
"""As a new site's history grows from one to the other, its own model takes over from the prior."""
_TELLING_SCALE = 0.2
"""A period whose scale is under this share of full power, as at dusk, says little of other ones."""


@dataclass
class PossiblePower(Recipe):
    """The models of what a plant could make with nothing holding it back.

    A kind of plant names its `Scale` and its `WeatherInputs`. A model is None until there is enough
    to train it on.
    """

    scale_type: ClassVar[type[Scale]]
    inputs_type: ClassVar[type[WeatherInputs]]
    handover: ClassVar[int] = 2 * HOUR
    """The usual lead at which the readings' networks and the weather's weigh the same."""
    shortest_history = 14 * DAY

    scale: Scale
    weather_inputs: WeatherInputs | None = None
    weather: WeatherModel | None = None
    recent: RecentModel | None = None
    climatology: FloatArray | None = None
    """The warped knots and range band of the last year: the forecast when nothing else is known."""
    front: Search | None = None
    """What NSGA-II last found for the range band, and below, when."""
    searched_at: int = 0
    retrain_at: int | None = None
    is_new: bool = False
    """Whether it began with too little history, and still leans on the prior."""

    def prior(self, history: History, options: ForecastOptions, issues: Issues) -> FloatArray:
        """Quantiles of a typical plant's power, in the readings' unit, for a site with little
        history.

        A kind whose `has_prior` can be true supplies it. Where there is no weather they are a wide
        guess, and never NaN.
        """
        raise NotImplementedError

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> tuple[Self, int]:
        """Train on all but the last days, and return the method with the moment at which training
        ended.

        The days held back are replayed to start the calibration. If the history is too short and a
        typical plant can stand in, nothing is trained and the whole history is replayed.
        """
        recipe = cls(cls.scale_type.fit(history, options, now))
        starts = np.arange(history.start, now, history.period)
        whole = starts[~np.isnan(history.periods(starts).low)]
        is_short = len(whole) * history.period < cls.shortest_history
        if is_short and cls.has_prior(options, history.ahead_names):
            recipe.is_new = True
            return recipe, min(history.start, now)
        until = int(whole[-min(len(whole) // 4, _LONGEST_REPLAY // history.period)])
        recipe._learn_networks(history, options, until, is_first=True)
        recipe._learn_outages(history, until)
        if history.ahead_names and recipe.weather is None:
            sentence = (
                "The weather overlaps too few past readings to learn from: about ten days are "
                "needed. Forecasts use the readings alone until they are there."
            )
            tell(Note("weather-too-short", sentence))
        return recipe, until

    def learn(self, history: History, options: ForecastOptions, now: int) -> None:
        """Follow the plant's scale, and train whichever models are due."""
        least_full = self.scale.least_full
        if self.scale.learn(history, options, now):
            Signals.forget(history)
        if self.scale.least_full < least_full:  # the networks were trained on shares of more
            self.retrain_at = None
            if self.weather:
                self.weather.refit_at = now
        self._learn_networks(history, options, now)

    def _learn_networks(
        self, history: History, options: ForecastOptions, now: int, is_first: bool = False
    ) -> None:
        """Train the model of the readings, and then that of the weather, as far as each is due.

        The nameplate is found again first, when that is due. `is_first` marks the first fit, which
        trains on the readings however few they are.
        """
        if self.retrain_at is None or now >= self.searched_at + _SEARCH_EVERY:
            full = float(self.scale.full(history, now))
            self.scale.availability.find_nameplate(history, full, now)
            Signals.forget(history)
        self._learn_recent(history, options, now, 0 if is_first else _ENOUGH)
        if history.ahead_names:
            self._learn_weather(history, options, now)

    def _learn_recent(
        self, history: History, options: ForecastOptions, now: int, shortest: int
    ) -> None:
        """Train the model of the latest readings: afresh when that is due, and otherwise a few
        steps.

        After a fresh training, and every `_SEARCH_EVERY`, the climatology is renewed and a model
        that has trained has its band for single readings refined by NSGA-II. Nothing is done with
        fewer than `shortest` seconds of readings.
        """
        from spancast.methods.generation.recent_training import RecentTrainer

        signals = Signals.whole(history, self.scale)
        trainer = RecentTrainer(signals, options, now, random_stream(options, now))
        if trainer.span < shortest or not len(trainer.origins):
            return
        is_due = now >= self.searched_at + _SEARCH_EVERY
        if self.recent is None or self.retrain_at is None or now >= self.retrain_at:
            # Training starts afresh when there is twice as much to learn from.
            self.recent, self.retrain_at = trainer.fit(), now + min(trainer.span, _RETRAIN_EVERY)
            self.front, is_due = trainer.search(self.recent), True
        elif trainer.effort.update_steps:
            trainer.partial_fit(self.recent)
            self.front = trainer.search(self.recent) if is_due else self.front
        if is_due:
            self.climatology, self.searched_at = climatology(signals, options.coverage, now), now

    def _learn_weather(self, history: History, options: ForecastOptions, now: int) -> None:
        """Train the weather model afresh when that is due, and give its curve the newest hours.

        A new site stops leaning on the typical plant once its own model has all the weight.
        """
        from spancast.methods.generation.weather_training import WeatherTrainer

        if self.weather is None or now >= self.weather.refit_at:
            rng, usual = random_stream(options, now, 1), self.handover
            trainer = WeatherTrainer(history, self.scale, options, now, rng, self.recent, usual)
            if fitted := trainer.fit(self.inputs_type, _TAKEOVER[0] if self.is_new else _ENOUGH):
                self.weather_inputs, self.weather = fitted
        self._update_curve(history, now)
        self.is_new &= self.own_weight < 1 or self.climatology is None

    def _update_curve(self, history: History, now: int) -> None:
        """Add to the power curve the hours up to `now` that it has not yet seen."""
        if self.weather and self.weather_inputs:
            until = self.inputs_type.learned_until(now)
            self.weather.curve.partial_fit(history, self.scale, self.weather_inputs, until)

    def close_day(self, history: History, options: ForecastOptions, now: int) -> None:
        """At midnight, learn whether the day's outages scaled the power or clipped it.

        `learn` is not called during a long outage, so the power curve's running errors are then
        brought up to date here.
        """
        self._learn_outages(history, now)
        # Through a long outage no reading is fit to train on, yet the curve's errors go on.
        read = int(history.latest(np.array([now]))[0])
        if self.weather and read > self.weather.curve.learned_until + 2 * self.learning_interval:
            self._update_curve(history, read)

    def _learn_outages(self, history: History, now: int) -> None:
        """Learn whether past outages scaled or clipped the power that the weather promised."""

        def possible_at(starts: IntArray) -> FloatArray:
            """The whole plant's quantiles for past periods, by the power curve or climatology."""
            assert self.climatology is not None
            warped = np.tile(self.climatology[:-2], (len(starts), 1))
            if self.weather and self.weather_inputs:
                curve = self.weather.curve.weather(
                    history, self.scale, self.weather_inputs, starts, starts
                )
                known = ~np.isnan(curve.warped)
                centre = curve.warped + self.weather.curve.levels[-1] * curve.sizes
                warped[known] = centre[known, None] + self.weather.table.at(centre[known])
            scales = self.scale.at(history, starts, history.period, starts)
            return scales[:, None] * self.scale.warp.inverse(warped)

        availability = self.scale.availability
        if self.climatology is not None:
            clipping = availability.clipping
            availability.learn(history, float(self.scale.full(history, now)), now, possible_at)
            if availability.clipping != clipping:
                Signals.forget(history)

    @property
    def own_weight(self) -> float:
        """The weight of the site's own weather model, beside the prior."""
        if not self.is_new:
            return 1
        return float(np.interp(self.weather.span if self.weather else 0, _TAKEOVER, [0, 1]) ** 0.5)

    def promised(self, history: History, options: ForecastOptions, moments: IntArray) -> FloatArray:
        """The output that the weather suggested at past moments, as a share of full or clear-sky
        power.

        A new site takes a typical plant's 35% quantile, to be cautious, until its own model has
        over half the weight. Any other site gives NaN where it has no weather.
        """
        if self.weather_inputs and self.own_weight > 0.5:
            return self.weather_inputs.promised(history, self.scale, moments)
        if not self.is_new:
            return np.full(moments.shape, np.nan)
        starts = history.floor(moments)
        each = starts.ravel()
        issues = Issues(moments.ravel(), each, each, each[:, None])
        typical = self.prior(history, options, issues)[:, 0, MEDIAN - 1].reshape(starts.shape)
        scales = self.scale.at(history, starts, history.period, starts)
        return typical / np.where(scales, scales, np.nan)

    def weather_gaps(self, history: History, issues: Issues) -> WeatherGaps | None:
        """Find the forecast periods that lack weather, with the nearest periods that have it.

        Returns None if the model uses no weather, or if no such period is near one that has it.
        """
        predictors, issued, known = self.weather_inputs, issues.issued[:, None], issues.known_until
        if not issues.with_weather or not (predictors or (self.is_new and history.ahead_names)):
            return None

        def has_weather(starts: IntArray) -> BoolArray:
            middles = starts + history.period // 2
            if predictors:
                return ~np.isnan(predictors.expected(history, self.scale, middles, issued))
            return np.asarray(np.isfinite(history.ahead(middles, issued)).any(axis=-1))

        def is_telling(starts: IntArray) -> BoolArray:
            scales = self.scale.at(history, starts, history.period, known[:, None])
            return scales > _TELLING_SCALE * self.scale.full(history, known[:, None])

        return WeatherGaps.of(history, issues, has_weather, is_telling)

    def possible(
        self, history: History, options: ForecastOptions, issues: Issues, gaps: WeatherGaps | None
    ) -> tuple[FloatArray, IntArray]:
        """Forecast what the plant could make, as a warped share of its scale.

        Where the weather ends, the forecast fades from its last periods into the fallback.

        Returns:
            The quantiles and then the range band, in the shape (issues, periods, LEVELS + 2), and
            each period's index in `SOURCES`.
        """
        warped, source = self._by_lead(history, options, issues)
        if gaps:
            at_edges = [
                self._by_lead(history, options, replace(issues, targets=edge))[0]
                if correlations.any()
                else warped
                for edge, correlations in zip(gaps.edges, gaps.correlations, strict=True)
            ]
            inside = gaps.correlations.any(axis=0)
            warped[inside] = bridged(warped, at_edges, gaps.correlations)[inside]
        return warped, source

    def _by_lead(
        self, history: History, options: ForecastOptions, issues: Issues
    ) -> tuple[FloatArray, IntArray]:
        """Blend the forecast from the latest readings with that from the weather, by lead.

        The readings weigh most at short leads. Where there is no weather they have all the weight
        while they are fresh. Returns what `possible` does.
        """
        scales = self.scale.at(history, issues.targets, history.period, issues.known_until[:, None])
        leads = Leads.of(history, issues)
        warped, informed = self._from_weather(history, options, leads, scales)
        even_at = self.weather.handover if self.weather else self.handover
        weight = leads.fresh * np.where(informed, early_weight(leads.seconds, even_at), 1)
        if (rows := weight.any(axis=1)).any():
            recent = self._from_readings(history, options, issues.latest[rows], leads.seconds[rows])
            warped[rows] += weight[rows, :, None] * (recent - warped[rows])
        if self.is_new:
            choices = handover.TYPICAL_AND_READINGS, handover.TYPICAL
            return warped, np.where((weight > 0) | (self.own_weight > 0), *choices)
        blind = np.where(leads.fresh, handover.READINGS, handover.CLIMATOLOGY)
        with_weather = np.where(leads.fresh, handover.BOTH, handover.WEATHER)
        return warped, np.where(informed, with_weather, blind)

    def _from_readings(
        self, history: History, options: ForecastOptions, latest: IntArray, lead: IntArray
    ) -> FloatArray:
        """Forecast from the readings that end at `latest`: by the networks, or else by a random
        walk.

        `lead` is (issues, periods), in seconds. The result's last axis has the quantiles and then
        the two ends of the band for single readings, as arcsine-transformed shares.
        """
        if self.recent:
            return self.recent.forecast(Signals.around(history, self.scale, latest), latest, lead)
        level = self.scale.warp.forward(shares_at(history, self.scale, latest))
        return with_range_band(random_walk(level, lead), history, options.coverage)

    def _from_weather(
        self, history: History, options: ForecastOptions, leads: Leads, scales: FloatArray
    ) -> tuple[FloatArray, BoolArray]:
        """Forecast from the weather or, without it, from the climatology or a typical plant.

        Returns the arcsine-transformed forecasts (issues, periods, LEVELS + 2), and which periods
        had more than the climatology to go by. The last two columns are the band for single
        readings. `scales` is each period's full or clear-sky power.
        """
        issues, predictors = leads.issues, self.weather_inputs
        informed = np.full(scales.shape, self.is_new)
        if self.is_new or self.climatology is None:
            shares = self.prior(history, options, issues) / np.where(scales, scales, 1)[..., None]
            warped = with_range_band(self.scale.warp.forward(shares), history, options.coverage)
        else:
            warped = np.tile(self.climatology, (*scales.shape, 1))
        if not (self.weather and predictors and issues.with_weather):
            return warped, informed
        middles, issued = issues.targets + history.period // 2, issues.issued[:, None]
        known = ~np.isnan(predictors.expected(history, self.scale, middles, issued))
        if (lit := known & (scales > 0)).any():
            own = self.weather.forecast(history, self.scale, predictors, leads.targets(lit))
            warped[lit] += self.own_weight * (own - warped[lit])
        return warped, informed | known
