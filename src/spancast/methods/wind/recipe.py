"""The default wind method: the shared networks, on a farm's full power and its wind inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.calibration.calibrator import CalibrationSettings
from spancast.history.history import History
from spancast.methods.generation.recipe import GenerationRecipe
from spancast.methods.generation.scale import SETTLING, Scale, initial_full_power
from spancast.methods.recipe import Issues
from spancast.methods.wind.hub_wind import (
    USUAL_CUT_OUT,
    cut_out_chance,
    nearest_hub,
    typical_shares,
)
from spancast.methods.wind.weather_inputs import WindInputs
from spancast.notes import Note
from spancast.options import ForecastOptions

_WARNED_CHANCE = 0.05
"""From this chance of a storm stop on, a forecast warns of it."""
_RATED_SPEED, _RATED_HOURS, _SURE_TO_BLOW = 11, 6, 60 * DAY
"""A farm has shown its full power after so many hours above this hub speed in m/s. With no speed
in the weather, it has after this long."""
_NEAR_NAMEPLATE = 0.8
"""A farm that reaches this share of its nameplate or its later record was all built."""


@dataclass
class FullPower(Scale):
    """Wind's scale: the highest reading so far, so that a farm that grows is followed at once.

    Until the farm has met a strong wind, it is at least `--capacity`.
    """

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> Self:
        scale = cls(initial_full_power(history, options, now))
        scale._lower_to_shown(history, options, now)
        return scale

    def learn(self, history: History, options: ForecastOptions, now: int) -> bool:
        return now < history.start + SETTLING and self._lower_to_shown(history, options, now)

    def _lower_to_shown(self, history: History, options: ForecastOptions, now: int) -> bool:
        """Lower the assumed full power to what the farm gave in its first strong wind, if that was
        much less.

        Such a farm was still being built. Returns whether the full power changed.
        """
        if (moment := _first_flat_out(history, options, now)) is None:
            return False
        shown = max(float(history.highest(moment)), history.envelope[1] / 4)
        if shown >= _NEAR_NAMEPLATE * self.least_full:
            return False
        self.least_full = shown
        return True

    def at(
        self, history: History, starts: IntArray, length: int, known_until: IntArray
    ) -> FloatArray:
        return np.broadcast_to(self.full(history, known_until), starts.shape)


def _first_flat_out(history: History, options: ForecastOptions, now: int) -> int | None:
    """The moment by which the farm should have shown its full power, or None if that is still to
    come.

    That takes `_RATED_HOURS` of readings in wind above the rated speed, or 60 days of readings if
    no speed is forecast. Hours under a planned cap do not count.
    """
    starts, needed = np.arange(history.start, now - history.period + 1, HOUR), _SURE_TO_BLOW // HOUR
    is_free = history.cap(starts, starts) >= (options.capacity or history.envelope[1])
    starts = starts[is_free & ~np.isnan(history.periods(starts).mean)]
    if speeds := nearest_hub(history.ahead_names):
        speed = speeds[0].speed(history.ahead(starts + history.period // 2, starts))
        starts, needed = starts[speed > _RATED_SPEED], _RATED_HOURS
    return int(starts[needed - 1]) + history.period if len(starts) >= needed else None


@dataclass
class WindRecipe(GenerationRecipe):
    """The default method for wind: that of any generator, with a typical power curve for a new farm
    and a stop in storms."""

    scale_type = FullPower
    inputs_type = WindInputs
    version = 6
    calibration = CalibrationSettings(
        memory_days=180, prior_days=120, feedback_days=30, fade_in_days=0.5
    )
    prior_needs = "--capacity and a forecast of the wind speed, named like wind_speed_100m"

    scale: FullPower
    weather_inputs: WindInputs | None = None

    @classmethod
    def has_prior(cls, options: ForecastOptions, names: list[str]) -> bool:
        return options.capacity is not None and bool(nearest_hub(names))

    def prior(self, history: History, options: ForecastOptions, issues: Issues) -> FloatArray:
        """A typical farm's power quantiles, from the forecast wind at hub height."""
        weather = history.ahead(issues.targets + history.period // 2, issues.issued[:, None])
        speeds = np.array([one.speed(weather) for one in nearest_hub(history.ahead_names)])
        shares = typical_shares(speeds if issues.with_weather else speeds * np.nan)
        return shares * self.scale.full(history, issues.known_until)[:, None, None]

    def cut_out(self, options: ForecastOptions) -> float:
        """The hub speed in m/s at which the turbines stop. Unless the user gave it, it is the usual
        one or the highest at which the farm was seen to run."""
        seen = self.weather_inputs.runs_up_to if self.weather_inputs else 0
        return options.cut_out or max(USUAL_CUT_OUT, seen)

    def _hub_speed(self, history: History, moments: IntArray, issued: IntArray) -> FloatArray:
        """The forecast wind at hub height in m/s, as known at `issued`. NaN if the weather has
        none."""
        if not (speeds := nearest_hub(history.ahead_names)):
            return np.full(moments.shape, np.nan)
        chosen = speeds[self.weather_inputs.hub if self.weather_inputs else 0]
        return chosen.speed(history.ahead(moments, issued))

    def shutdown_chance(
        self, history: History, options: ForecastOptions, moments: IntArray, issued: IntArray
    ) -> FloatArray:
        return cut_out_chance(self._hub_speed(history, moments, issued), self.cut_out(options))

    def notes(self, history: History, options: ForecastOptions, issue: Issues) -> list[Note]:
        """Those of any generator, and a warning where the wind nears the cut-out."""
        notes, times = super().notes(history, options, issue), issue.targets[0]
        speeds = self._hub_speed(history, times + history.period // 2, issue.issued)
        cut_out = self.cut_out(options)
        if (stormy := cut_out_chance(speeds, cut_out) > _WARNED_CHANCE).any():
            span = history.clock.text(times[stormy][0]), history.clock.text(times[stormy][-1])
            sentence = (
                f"The wind at hub height reaches {np.nanmax(speeds):.0f} m/s, and the turbines "
                f"are taken to stop at {cut_out:.0f}. The forecast allows for a stop in "
                f"{stormy.sum()} of the {len(times)} periods, the first at {span[0]}."
            )
            notes.append(Note("storm-stop", sentence, "If not, pass --cut-out.", span=span))
        return notes
