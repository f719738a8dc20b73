"""The default wind method: the shared networks, on a farm's full power and its wind inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.calibration.calibrator import CalibrationSettings
from spancast.history.history import History
from spancast.methods.generation.recipe import GenerationRecipe
from spancast.methods.generation.scale import Scale, initial_full_power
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


@dataclass
class FullPower(Scale):
    """A farm can give its full power at any hour."""

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> Self:
        return cls(initial_full_power(history, options, now))

    def at(
        self, history: History, starts: IntArray, length: int, known_until: IntArray
    ) -> FloatArray:
        return np.broadcast_to(self.full(history, known_until), starts.shape)


@dataclass
class WindRecipe(GenerationRecipe):
    scale_type = FullPower
    inputs_type = WindInputs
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
        weather = history.ahead(issues.targets + history.period // 2, issues.issued[:, None])
        speeds = np.array([one.speed(weather) for one in nearest_hub(history.ahead_names)])
        shares = typical_shares(speeds if issues.with_weather else speeds * np.nan)
        return shares * self.scale.full(history, issues.known_until)[:, None, None]

    def cut_out(self, options: ForecastOptions) -> float:
        """The user's; or else the usual one, unless the farm has been seen to run above it."""
        seen = self.weather_inputs.runs_up_to if self.weather_inputs else 0
        return options.cut_out or max(USUAL_CUT_OUT, seen)

    def _hub_speed(self, history: History, moments: IntArray, issued: IntArray) -> FloatArray:
        if not (speeds := nearest_hub(history.ahead_names)):
            return np.full(moments.shape, np.nan)
        chosen = speeds[self.weather_inputs.hub if self.weather_inputs else 0]
        return chosen.speed(history.ahead(moments, issued))

    def shutdown_chance(
        self, history: History, options: ForecastOptions, moments: IntArray, issued: IntArray
    ) -> FloatArray:
        return cut_out_chance(self._hub_speed(history, moments, issued), self.cut_out(options))

    def notes(self, history: History, options: ForecastOptions, issue: Issues) -> list[Note]:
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
