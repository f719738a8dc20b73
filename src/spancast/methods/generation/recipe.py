"""The method for a generator: learn what it could make, then allow for what holds it back."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.blending.handover import bridge_weights
from spancast.calibration.calibrator import CalibrationSettings
from spancast.calibration.knots import MEDIAN
from spancast.history.history import History
from spancast.history.vintages import Feed
from spancast.methods.generation import explanation
from spancast.methods.generation.curtailment import Curtailment
from spancast.methods.generation.handover import BOTH, SOURCES
from spancast.methods.generation.possible import PossiblePower
from spancast.methods.generation.signals import last_informative, shares_at
from spancast.methods.generation.stops import (
    Restrictions,
    capped_by_chance,
    long_stops,
    restrictions_at,
)
from spancast.methods.recipe import DegradedInputs, Draft, Explanation, Issues
from spancast.notes import Note
from spancast.options import ForecastOptions

_NEAR_LIMIT = 0.01
"""A plant within this share of zero or of its ceiling sits on that limit."""
_OWN_DRAW = 0.02
"""The most that a new plant may draw when idle, as a share of full power, before it has shown
it."""
_LIKELY = 0.2
"""From this chance on, a stop is likely enough to be calibrated apart, or to explain a
standstill."""
_MUCH_LOST, _LARGE_PART = 0.03, 0.2
"""An outside expert must allow for an outage that takes this share of full power, or this share of
what the plant could make."""


@dataclass
class GenerationRecipe(PossiblePower):
    """The default method for a plant: possible power, less outages, storms, stops and setpoints.

    A kind subclasses it, names its `scale_type` and `inputs_type`, and declares the fields `scale`
    and `weather_inputs` again with those types, so that they can be saved.
    """

    version = 3
    sources = SOURCES
    reach = 48 * HOUR
    learning_interval = 2 * DAY
    calibration = CalibrationSettings(memory_days=180, prior_days=120, feedback_days=200)

    curtailment: Curtailment | None = field(default=None, kw_only=True)

    def shutdown_chance(
        self, history: History, options: ForecastOptions, moments: IntArray, issued: IntArray
    ) -> FloatArray:
        """The chance that the weather itself stops the plant at each moment, as a storm does."""
        return np.zeros(moments.shape)

    def experts(
        self, history: History, options: ForecastOptions, issues: Issues, main: FloatArray
    ) -> dict[str, FloatArray]:
        """Further forecasts of possible power for the blend, by name, each shaped like `main`."""
        return {}

    def degraded_inputs(self, history: History) -> list[DegradedInputs]:
        """Rehearse with no weather, and with readings that are one day and three days old."""
        blind = [DegradedInputs(age, with_weather=False) for age in (0, DAY, 3 * DAY)]
        return [*blind, DegradedInputs(DAY), DegradedInputs(3 * DAY)] if self.weather else blind

    def forecast(self, history: History, options: ForecastOptions, issues: Issues) -> Draft:
        return self._draft(history, options, issues)[0]

    def _draft(
        self, history: History, options: ForecastOptions, issues: Issues
    ) -> tuple[Draft, dict[str, FloatArray]]:
        """The uncalibrated forecast of delivered power, and its median after each step, by name.

        Possible power is reduced for planned outages, and then mixed with the chance of a storm
        stop and with the chance that a present stop or setpoint goes on. At night it is the idle
        power for certain. The chance of curtailment is only attached, since it is applied after
        calibration.
        """
        known_until, issued = issues.known_until[:, None], issues.issued[:, None]
        restricted = self.restrictions(history, options, issues)
        # What was read during a hold says nothing of what the plant could make.
        free = (
            issues.latest
            if restricted is None
            else history.latest(issues.latest - restricted.seconds)
        )
        latest = last_informative(history, self.scale, free)
        scale = self.scale.at(history, issues.targets, history.period, known_until)
        gaps = self.weather_gaps(history, issues)
        informed = replace(issues, latest=latest)
        main, source = self.possible(history, options, informed, gaps)
        others = self.experts(history, options, informed, main)
        warped = np.array([main, *others.values()])
        power: FloatArray = scale[..., None] * self.scale.warp.inverse(warped)
        # `power` is (forecasts, issues, periods, LEVELS + 2). Forecast 0 is the main one, and the
        # last two columns are the band for single readings.
        steps, possible = {"possible": power[0, ..., MEDIAN]}, power[0, ..., :-2]

        ceiling = self.scale.ceiling(history, options, known_until, scale)
        own_draw = _OWN_DRAW * self.is_new * self.scale.full(history, known_until)
        floor = np.minimum(history.lowest(known_until), 0 - own_draw)
        share = shares_at(history, self.scale, latest)
        reading = share * self.scale.at(history, latest - history.step, history.step, latest)
        at_full = reading > (1 - _NEAR_LIMIT) * history.ceiling(
            issues.known_until, options.capacity
        )
        on_a_limit = ((share < _NEAR_LIMIT) | at_full)[:, None]
        at_limit = on_a_limit & (source <= BOTH)

        if history.has_plan(Feed.AVAILABLE):
            power = self._in_service(history, issues, power)
            steps["capacity out of service"] = power[0, ..., MEDIAN]
        middles = issues.targets + history.period // 2
        shutdown = self.shutdown_chance(history, options, middles, issued) * issues.with_weather
        if gaps:
            at_edges = self.shutdown_chance(
                history, options, gaps.edges + history.period // 2, issued
            )
            shutdown = np.maximum(
                shutdown, (bridge_weights(gaps.correlations) * at_edges).sum(axis=0)
            )
        if shutdown.any():
            power = capped_by_chance(power, np.zeros(1), shutdown)
            steps["storm"] = power[0, ..., MEDIAN]
        if restricted:
            chance = restricted.chance(issues.targets + history.period - issues.latest[:, None])
            power = capped_by_chance(power, restricted.power[:, None], chance)
            steps["stop or setpoint"], at_limit = (
                power[0, ..., MEDIAN],
                at_limit | (chance > _LIKELY),
            )

        certain, idle = scale <= 0, self.scale.idle(history, known_until)
        power = np.where(certain[..., None], idle[..., None], power)
        limits = np.where(certain, idle, floor), np.where(certain, idle, ceiling)
        knots, experts = power[0, ..., :-2], dict(zip(others, power[1:, ..., :-2], strict=True))
        draft = Draft(knots, source, *limits, power[0, ..., -2:], at_limit, experts)
        # Say where much is lost, so that the blend can drop an outside expert that does not know
        # it.
        if len(steps) > 1:
            cap = history.cap(issues.targets, issued)[..., None]
            lost = (np.minimum(possible, cap) - np.minimum(knots, cap)).mean(axis=-1)
            is_much = lost > _MUCH_LOST * self.scale.full(history, known_until)
            is_much |= lost > _LARGE_PART * np.abs(possible).mean(axis=-1)
            draft.held_back = np.where(is_much & ~certain, lost, 0)
        if self.curtailment:
            shares = steps["possible"] / np.where(certain, np.inf, scale)
            full = self.scale.full(history, issues.known_until)
            draft.curtailment = self.curtailment.ahead(history, issues, shares, full)
        return draft, steps

    def close_day(self, history: History, options: ForecastOptions, now: int) -> None:
        super().close_day(history, options, now)
        self._learn_curtailment(history, options, now)

    def _learn_curtailment(self, history: History, options: ForecastOptions, now: int) -> None:
        if options.curtailed:
            promised, full = partial(self.promised, history, options), self.scale.full(history, now)
            self.curtailment = Curtailment.fit(history, promised, float(full), now)

    def _in_service(self, history: History, issues: Issues, power: FloatArray) -> FloatArray:
        """Reduce a whole plant's power to that of the part that the plan has in service."""
        availability, issued = self.scale.availability, issues.issued[:, None]
        share = self.scale.share_in_service(
            history, issues.targets, history.period, issued, issues.known_until[:, None]
        )
        return availability.delivered(history, issues.targets, issued, share, power)

    def _unexplained(
        self, history: History, options: ForecastOptions, moments: IntArray
    ) -> FloatArray:
        """The share of full or clear-sky power that the weather promised at past moments.

        It is NaN where a storm may have stopped the plant, so that such a stop is not taken for a
        fault.
        """
        calm = self.shutdown_chance(history, options, moments, moments) < _LIKELY
        return np.where(calm, self.promised(history, options, moments), np.nan)

    def restrictions(
        self, history: History, options: ForecastOptions, issues: Issues
    ) -> Restrictions | None:
        """The stop or setpoint, if any, that the plant was under when it was last read before each
        issue."""
        promised = partial(self._unexplained, history, options)
        return restrictions_at(history, self.scale, promised, issues.latest)

    def stops(
        self, history: History, options: ForecastOptions, first: int, until: int
    ) -> list[list[int]]:
        """The start and end of each long stop between two moments that the weather does not
        explain."""
        promised = partial(self._unexplained, history, options)
        return long_stops(history, self.scale, promised, first, until)

    def notes(self, history: History, options: ForecastOptions, issue: Issues) -> list[Note]:
        """Notes on a stop or setpoint that is in force, and on weather beyond the history."""
        notes = explanation.restriction_notes(
            history, issue, self.restrictions(history, options, issue)
        )
        if self.weather_inputs:
            middles = issue.targets[0] + history.period // 2
            novelty = self.weather_inputs.novelty(history, middles, issue.issued)
            notes += explanation.novelty_notes(history, issue, self.weather_inputs, novelty)
        return notes

    def explain(self, history: History, options: ForecastOptions, issue: Issues) -> Explanation:
        """Explain one issue, with its median split into parts and the long stops of the last 30
        days.

        The weather's part is found by forecasting again without it.
        """
        steps = self._draft(history, options, issue)[1]
        blind = self._draft(history, options, replace(issue, with_weather=False))[1]["possible"]
        until = int(issue.latest[0])
        stops = self.stops(history, options, until - 30 * DAY, until)
        return explanation.explanation(self, history, issue, blind, steps, stops)

    def search(self) -> dict[str, Any] | None:
        return self.front.to_dict() if self.front else None

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> tuple[Self, int]:
        """Train, and tell the user of any long stops that were left out of the training."""
        recipe, until = super().fit(history, options, now)
        recipe._learn_curtailment(history, options, until)
        explanation.warn_of_stops(history, recipe.stops(history, options, history.start, now))
        return recipe, until
