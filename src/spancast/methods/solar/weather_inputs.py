"""Solar's side of the weather model: the sky's inputs, and the expert that uses similar past
hours."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.history.history import History
from spancast.methods.generation.blocks import Blocks
from spancast.methods.generation.past import PastPeriods
from spancast.methods.generation.power_curve import learnable
from spancast.methods.generation.scale import Scale
from spancast.methods.generation.weather_inputs import Targets, Term, WeatherInputs
from spancast.methods.generation.weather_model import same_weather
from spancast.methods.solar.clear_sky import ClearSky
from spancast.methods.solar.similar_hours import SimilarHours
from spancast.methods.solar.sky import Sky

_LIBRARY_SPAN, _FEWEST_HOURS = 2 * 366 * DAY, 20
"""How far back the similar hours reach, and how many are needed to start."""
_REFIT_AFTER = 4 * DAY, 60 * DAY
"""The least and most time between fits of their measure of likeness."""


@dataclass
class SolarInputs(WeatherInputs):
    """A solar plant's weather as inputs, and its library of similar hours."""

    lookahead = 11 * HOUR
    terms = (
        Term(
            0.8,
            100,
            {
                "baseline": 1.8,
                "sun's height": 3,
                "time of day": 2,
                "unsettled sky": 4,
                "index around": 6,
                "other columns": 9,
            },
        ),
        Term(0.5, 40, {"time of day": 0.9, "baseline": 2}),
        Term(
            0.45,
            80,
            {
                "other columns": 4.5,
                "other columns around": 7,
                "baseline": 2,
                "index of the day": 4,
                "sun's height": 5,
            },
        ),
    )

    sky: Sky
    lead: int
    """How far ahead the weather of the similar hours was forecast."""
    similar: SimilarHours | None = None
    refit_at: int = 0

    @classmethod
    def fit(cls, history: History, scale: Scale, past: PastPeriods) -> Self | None:
        if (sky := Sky.fit(history, cast(ClearSky, scale), past)) is None:
            return None
        return cls(sky, int(np.median(past.starts - past.issued)))

    def learn(self, history: History, scale: Scale, now: int) -> None:
        """Add the latest hours to the analog ensemble's library, or build it afresh when that is
        due.

        A fresh one also learns its measure of distance again, and lasts for a sixth of its history.
        """
        similar = self.similar if now < self.refit_at else None
        first = int(similar.analogs.moments[-1]) + 1 if similar else now - _LIBRARY_SPAN
        first, until = max(first, history.start), self.learned_until(now)
        past = learnable(history, scale, self, first, until, self.lead)
        if len(past.starts) < (1 if similar else _FEWEST_HOURS):
            return
        blocks = self.blocks(history, scale, past.starts + history.period // 2, past.issued)
        shares = scale.warp.inverse(past.warped)
        if similar:
            similar.add(past.starts, blocks, shares)
        else:
            self.similar = SimilarHours.fit(past.starts, blocks, shares, past.weights)
            self.refit_at = now + int(np.clip((now - past.starts[0]) // 6, *_REFIT_AFTER))

    def selected(self, history: History) -> list[str]:
        columns = [light.column for light in self.sky.lights] or self.sky.others[:1]
        return [history.ahead_names[at] for at in columns]

    def expected(
        self, history: History, scale: Scale, moments: IntArray, issued: int | IntArray
    ) -> FloatArray:
        return self.sky.expected(history, cast(ClearSky, scale), moments, issued)

    def blocks(self, history: History, scale: Scale, middles: IntArray, issued: IntArray) -> Blocks:
        return self.sky.blocks(history, cast(ClearSky, scale), middles, issued)

    def experts(self, history: History, scale: Scale, targets: Targets) -> dict[str, FloatArray]:
        """The forecast of the similar hours, once there are enough of them."""
        if self.similar is None:
            return {}
        one, again = same_weather(history, targets.start, targets.issued)
        middles = targets.start[one] + history.period // 2
        shares = self.similar.quantiles(self.blocks(history, scale, middles, targets.issued[one]))
        return {"similar hours": scale.warp.forward(shares)[again]}
