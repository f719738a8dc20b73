"""The paper's daily forecast, spread over the hours by a recent profile."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from spancast.arrays import DAY, BoolArray, FloatArray, IntArray, known_mean
from spancast.calibration.knots import SCORES
from spancast.errors import InputError
from spancast.history.history import History
from spancast.methods.load.calendar import SATURDAY, Week
from spancast.methods.load_paper.daily_network import DailyNetwork
from spancast.methods.load_paper.days import (
    WEATHER_KINDS,
    Attribute,
    daily_load,
    daily_weather,
    loads_by_clock,
    paper_attributes,
    place_on_clock,
)
from spancast.methods.load_paper.explanation import daily_parts, explained
from spancast.methods.recipe import (
    DegradedInputs,
    Draft,
    Explanation,
    Issues,
    Recipe,
    random_stream,
)
from spancast.options import ForecastOptions

_TRAINING_SHARE = 0.8
"""The paper trains on this share of the days, and tests on the rest."""
_FEWEST_DAYS = 14
"""With fewer days of load and weather, no rules can be induced."""
_NEWEST_WEEK = 0.35
"""The weight of the newest week in the profile of the hours."""
_LEAST_SPREAD = 1e-3  # of the usual range of the load


@dataclass
class LoadPaperRecipe(Recipe):
    """`--method paper` for load: each day's mean from the fuzzy network, and a normal band around
    it."""

    sources: ClassVar[tuple[str, ...]] = ("fuzzy network", "recent weeks (no weather)")
    shortest_history: ClassVar[int] = 28 * DAY
    reach: ClassVar[int] = 7 * DAY

    attributes: list[Attribute]
    model: DailyNetwork
    week: FloatArray
    """(7, periods of a day) The load of recent weeks, by day of the week and time on the clock."""
    spreads: FloatArray
    """(sources, periods of a day) Root mean square errors on the training days."""
    daily_errors: dict[str, dict[str, float]]
    """For the training days and the test days, their count and the daily load's error."""

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> tuple[Self, int]:
        """Train on the first four fifths of the days. The core replays the rest to calibrate."""
        days = np.arange(*(history.clock.local(np.array([history.start, now])) // DAY))
        by_clock = loads_by_clock(history, days)
        loads = daily_load(by_clock)
        attributes, weather = _known_weather(history, days, np.isfinite(loads), now)
        usable = np.flatnonzero(np.isfinite(loads) & np.isfinite(weather).all(axis=1))
        if len(usable) < _FEWEST_DAYS:
            raise InputError(
                f"--method paper: {len(usable)} past days have both load and weather, and"
                f" {_FEWEST_DAYS} are needed. Add more history, or use the default method."
            )
        training, test = np.split(usable, [int(_TRAINING_SHARE * len(usable))])
        rng = random_stream(options, int(days[test[0]]) * DAY)
        terms = [attribute.terms for attribute in attributes]
        model = DailyNetwork.from_days(weather[training], terms, loads[training], rng)
        model.train(weather[training], loads[training], rng)
        forecasts = model.predict(weather)
        daily_errors = {
            name: {"days": len(rows), "rms_error": float(_rms(forecasts[rows] - loads[rows]))}
            for name, rows in (("training", training), ("test", test))
        }
        week = np.tile(np.nan_to_num(known_mean(by_clock[training]), nan=model.centre), (7, 1))
        recipe = cls(attributes, model, week, np.zeros(0), daily_errors)
        errors = []
        for row in range(test[0]):
            recent = week[days[row] % 7]
            errors.append(by_clock[row] - [recent - recent.mean() + forecasts[row], recent])
            recipe._remember(int(days[row]), by_clock[row])
        least = _LEAST_SPREAD * (history.envelope[1] - history.envelope[0])
        recipe.spreads = np.fmax(_rms(np.stack(errors, axis=-1)), least)
        return recipe, int(history.floor(history.clock.moment(days[test[0]] * DAY)))

    def close_day(self, history: History, options: ForecastOptions, now: int) -> None:
        day = int(history.clock.local(now)) // DAY - 1
        self._remember(day, loads_by_clock(history, np.array([day]))[0])

    def degraded_inputs(self, history: History) -> list[DegradedInputs]:
        return [DegradedInputs(with_weather=False)]

    def is_weekend(self, days: IntArray) -> BoolArray:
        return Week().weekdays(days) >= SATURDAY

    def forecast(self, history: History, options: ForecastOptions, issues: Issues) -> Draft:
        """The recent profile of the weekday, moved to the network's daily mean where there is
        weather."""
        days, places = place_on_clock(history, issues.targets)
        daily = np.full(days.shape, np.nan)
        if issues.with_weather:
            opens_day = np.diff(days, axis=1, prepend=days[:, :1] - 1) != 0
            issued = np.repeat(issues.issued, opens_day.sum(axis=1))
            weather = daily_weather(history, self.attributes, days[opens_day], issued)
            daily = self.model.predict(weather)[np.cumsum(opens_day).reshape(days.shape) - 1]
        source = np.isnan(daily).astype(np.int64)
        recent = self.week[days % 7, places]
        median = np.where(source, recent, recent - self.week.mean(axis=1)[days % 7] + daily)
        return Draft(median[..., None] + self.spreads[source, places][..., None] * SCORES, source)

    def explain(self, history: History, options: ForecastOptions, issue: Issues) -> Explanation:
        """Give the reduct and the rules, and split each period into the day's votes and its
        profile."""
        day, places = place_on_clock(history, issue.targets[0])
        days, which = np.unique(day, return_inverse=True)
        weather = daily_weather(history, self.attributes, days, issue.issued)
        recent = self.week.mean(axis=1)[days % 7]
        parts = {name: p[which] for name, p in daily_parts(self.model, weather, recent).items()}
        parts["profile of the hours"] = self.week[day % 7, places] - recent[which]
        return explained(self.model, self.attributes, history.ahead_names, self.daily_errors, parts)

    def _remember(self, day: int, loads: FloatArray) -> None:
        """Move the weekday's profile towards one more day's loads."""
        self.week[day % 7] += _NEWEST_WEEK * np.nan_to_num(loads - self.week[day % 7])


def _known_weather(
    history: History, days: IntArray, has_load: BoolArray, now: int
) -> tuple[list[Attribute], FloatArray]:
    """The paper's daily weather attributes that the site has, and their values (days, attributes).

    One that is known on under half as many days with load as the best is dropped. A site with no
    weather column is refused.
    """
    attributes = paper_attributes(history.ahead_names)
    if not attributes:
        raise InputError(
            f"--method paper forecasts from {', '.join(WEATHER_KINDS)}, and no known-ahead column"
            " is named like one. Pass --known-ahead or --weather, or use the default method."
        )
    weather = daily_weather(history, attributes, days, now)
    counts = np.isfinite(weather[has_load]).sum(axis=0)
    # A column that is mostly blank would take its days from all the others.
    kept = np.flatnonzero(2 * counts >= counts.max())
    return [attributes[place] for place in kept], weather[:, kept]


def _rms(errors: FloatArray) -> FloatArray:
    """The root mean square of the known errors on the last axis."""
    return np.sqrt(known_mean(errors**2, -1))
