"""The default solar method: the shared networks, on clear-sky power and the sky's inputs."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.blending.handover import early_weight
from spancast.history.history import History
from spancast.history.local_days import local_seconds
from spancast.methods.generation.handover import Leads, with_range_band
from spancast.methods.generation.recipe import GenerationRecipe
from spancast.methods.generation.scale import Scale
from spancast.methods.generation.stops import LONGEST, Expected, Restrictions
from spancast.methods.load.days import day_of
from spancast.methods.recipe import Issues
from spancast.methods.solar.clear_sky import ClearSky
from spancast.methods.solar.pretrained import PRETRAINED, PretrainedExpert
from spancast.methods.solar.weather_inputs import SolarInputs
from spancast.notes import Note, tell
from spancast.options import ForecastOptions
from spancast.weather.names import GLOBAL_IRRADIANCE, TILTED_IRRADIANCE, quantity_of

_LEAST_PROMISE = 0.45
"""The share of clear-sky power that any weather is taken to promise. No cloud takes a plant to
nothing in high sun, so a standstill shows without a weather forecast."""


@dataclass
class SolarRecipe(GenerationRecipe):
    """The default method for solar: that of any generator, on shares of clear-sky power, with
    snow."""

    scale_type = ClearSky
    inputs_type = SolarInputs
    prior_needs = "--capacity, and --location or a forecast of the irradiance"
    handover = HOUR
    version = 7

    scale: ClearSky
    weather_inputs: SolarInputs | None = None
    pretrained: PretrainedExpert | None = None

    @classmethod
    def has_prior(cls, options: ForecastOptions, names: list[str]) -> bool:
        has_light = any(
            quantity_of(name) in (GLOBAL_IRRADIANCE, TILTED_IRRADIANCE) for name in names
        )
        return options.capacity is not None and (options.location is not None or has_light)

    def prior(self, history: History, options: ForecastOptions, issues: Issues) -> FloatArray:
        from spancast.methods.solar.prior import typical_power

        return typical_power(history, options, issues)

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> tuple[Self, int]:
        recipe, until = super().fit(history, options, now)
        recipe.pretrained = PretrainedExpert.start(history, until)
        if recipe.scale.fault:
            tell(Note("sun-disagrees", recipe.scale.fault))
        return recipe, until

    def close_day(self, history: History, options: ForecastOptions, now: int) -> None:
        """Also give the day to the pretrained network, or start that afresh when it is due."""
        super().close_day(history, options, now)
        if self.pretrained and day_of(history, now) < self.pretrained.restart_on:
            self.pretrained.close_day(history, now)
        else:
            self.pretrained = PretrainedExpert.start(history, now)

    def experts(
        self, history: History, options: ForecastOptions, issues: Issues, main: FloatArray
    ) -> dict[str, FloatArray]:
        """The pretrained network's forecast, as a warped share of clear-sky power.

        The network works in hours, so each period takes its hour's share. At the shortest leads it
        gives way to the `main` forecast, which has seen single readings.
        """
        if self.pretrained is None or PRETRAINED in issues.skipped:
            return {}
        hours = issues.targets - local_seconds(history, issues.targets) % HOUR
        clear = self.scale.at(history, hours, HOUR, issues.known_until[:, None])[..., None]
        shares = self.pretrained.quantiles(history, issues) / np.where(clear, clear, np.nan)
        expert = with_range_band(self.scale.warp.forward(shares), history, options.coverage)
        weight = early_weight(Leads.of(history, issues).seconds, self.handover)
        return {PRETRAINED: expert + weight[..., None] * (main - expert)}

    def promised(self, history: History, options: ForecastOptions, moments: IntArray) -> FloatArray:
        """The share of clear-sky power that the weather suggested at past moments, for finding
        stops.

        It is at least `_LEAST_PROMISE`, even with no weather, since no cloud takes away all the
        power.
        """
        return np.fmax(super().promised(history, options, moments), _LEAST_PROMISE)

    def restrictions(
        self, history: History, options: ForecastOptions, issues: Issues
    ) -> Restrictions | None:
        """The stop or setpoint that is in force, or a cover of snow if that has lasted longer."""
        held = super().restrictions(history, options, issues)
        snow = snow_at(history, self.scale, partial(self.promised, history, options), issues.latest)
        if held is None or snow is None:
            return held or snow
        longer = snow.seconds > held.seconds
        return Restrictions(
            np.where(longer, snow.seconds, held.seconds),
            np.where(longer, snow.power, held.power),
            np.where(longer, snow.lost_hours, held.lost_hours),
            longer,
        )

    def notes(self, history: History, options: ForecastOptions, issue: Issues) -> list[Note]:
        faults = [Note("sun-disagrees", self.scale.fault)] if self.scale.fault else []
        return faults + super().notes(history, options, issue)


_COVERED = 0.2
"""Clouds that the weather forecast missed seldom leave less than this share of a day's promise."""
_SUNNY = 0.5
"""A day is forecast sunny if it is promised this share of its clear-sky energy."""


def snow_at(
    history: History, scale: Scale, promised: Expected, latest: IntArray
) -> Restrictions | None:
    """Find a plant that has given only a little in good sunshine, day after day, as under snow.

    For each of the readings that end at `latest`, it gives how many whole days that has lasted and
    the most that the plant then gave. The last day must have been forecast sunny. A dull one before
    it neither counts nor ends a run.
    """
    per_day, ends = DAY // history.period, history.floor(latest)
    days, most = np.zeros(len(latest), np.int64), np.zeros(len(latest))
    going = np.arange(len(latest))
    for day in range(1, LONGEST // DAY + 1):
        starts = ends[going, None] - day * DAY + history.period * np.arange(per_day)
        power = history.periods(starts).mean
        clear = scale.in_service_at(history, starts, history.period, starts) * ~np.isnan(power)
        given = np.nansum(np.maximum(power, 0), axis=1)
        low = given < _COVERED * clear.sum(axis=1)
        if not low.any():
            break
        promise = np.nansum(clear * promised(starts + history.period // 2), axis=1)
        sunny, short = promise > _SUNNY * clear.sum(axis=1), given < _COVERED * promise
        covered = low & sunny & short
        days[going[covered]] = day
        peaks = np.fmax.reduce(power, axis=1)
        most[going[covered]] = np.maximum(most[going], peaks)[covered]
        if not len(going := going[covered | (low & ~sunny & (day > 1))]):
            break
    return Restrictions(days * DAY, most, np.zeros(len(days)), days > 0) if days.any() else None
