"""The hourly model: it forecasts a day from the days before, and learns as each day closes.

Its forecast is the mean of two: a recursive ridge regression for each hour, and a Takagi-Sugeno
fuzzy network whose units are the rules that the reduction found. Load is on the ensemble's scale.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from spancast.arrays import BoolArray, FloatArray
from spancast.history.local_days import HOURS
from spancast.methods.load.calendar import Week
from spancast.methods.load.ensemble.daily_history import DailyHistory, Window
from spancast.methods.load.ensemble.inputs import DayInputs, day_inputs, stacked
from spancast.models.fuzzynet.network import FuzzyNetwork, NetworkInputs
from spancast.models.loadnet.inputs import with_stand_ins
from spancast.models.ridge import RidgeBank

_PRIORS = {
    "kind": 2.5,
    "load": 12.5,
    "evening": 30,
    "calendar": 7.5,
    "season": 0.75,
    "fine season": 0.25,
    "load by season": 1.5,
    "load by kind": 1.5,
    "evening by kind": 1.5,
    "temperature": 1.25,
    "day's temperature": 1.25,
    "past temperature": 1.25,
    "evening temperature": 1.25,
    "temperature by kind": 0.75,
    "other": 0.075,
}
"""The prior variance of a ridge weight on each block of inputs, in units of the noise's."""
_FORGETTING, _OUTLIER = 0.9998, 2.0
"""What the filter keeps each day, and the multiple of its usual error that is an outlier."""
_FARTHEST = 6
"""The most that a forecast may lie from its baseline, in units of the load's usual swing."""
_WEIGHT_WITHOUT_WEATHER = 0.1
_COVARIANCE_DAYS, _PRIOR_DAYS = 250, 15
"""The memory of the errors' covariance, and the days that its first guess is worth."""
_FIRST_CORRELATION = 0.95 ** np.abs(HOURS[:, None] - HOURS)
_TIMES_OF_DAY = np.maximum(1 - np.abs(HOURS[:, None] * 12 / 23 - np.arange(13)), 0).astype("f")
"""(24, 13) Triangular fuzzy terms that cover the day."""


class DayForecast(NamedTuple):
    """`n` forecasts of a day, made before any of its readings."""

    window: Window
    inputs: DayInputs
    load: FloatArray
    """(n, 24)"""
    no_weather: BoolArray
    """(n, 24) The hours whose temperature is a stand-in."""


@dataclass
class HourlyModel:
    """The closed days, and what has been learned from them."""

    daily: DailyHistory
    week: Week
    knots: FloatArray
    """The temperatures at which the response may bend. Empty if there is no temperature."""
    ridge: RidgeBank
    network: FuzzyNetwork | None = None
    attributes: list[str] = field(default_factory=list)
    """The names of what the network's rules read."""
    covariance: FloatArray = field(default_factory=_FIRST_CORRELATION.copy)
    """(24, 24) Between a day's errors, each day having been scaled to about one size."""
    usual_error: float = 0.15
    """The root mean square of recent errors."""

    @classmethod
    def from_first_week(
        cls,
        first_day: int,
        load: FloatArray,
        weather: FloatArray,
        holiday: FloatArray,
        week: Week,
        knots: FloatArray,
    ) -> Self:
        """An untrained model whose closed days are the first seven of these arrays.

        The days after those only serve to fill the first week's holes.
        """
        read = ~np.isnan(load)
        early = np.flatnonzero(read.any(axis=1))[:14]
        counts = read[early].sum(axis=0)
        usual = np.where(
            counts, np.nansum(load[early], axis=0) / np.maximum(counts, 1), np.nanmean(load)
        )
        first = np.where(read[:7], load[:7], usual).astype(np.float32)
        first_weather, flags = np.nan_to_num(weather[:7]), holiday[:7].astype(np.float32)
        daily = DailyHistory(first_day, first, read[:7].copy(), first_weather, flags, 0 * flags)
        inputs = day_inputs(daily.closed_window(np.array([first_day + 6])), week, knots)
        blocks = (name.split(":")[-1] for name in inputs.block_of_each_column())
        prior = np.array([_PRIORS[name] for name in blocks if name != "clock"])
        return cls(daily, week, knots, RidgeBank.initial(24, prior, _FORGETTING, _OUTLIER))

    def inputs(self, window: Window) -> DayInputs:
        """The inputs of the days that these windows lead up to."""
        return day_inputs(window, self.week, self.knots)

    def expect(self, window: Window, inputs: DayInputs | None = None) -> DayForecast:
        """Forecast the day after each window of past days, before any of its readings.

        It is a baseline from like days, plus the mean of the ridge regression's and the fuzzy
        network's corrections. Holes in the window's weather are filled in place. `inputs` saves
        making them again.
        """
        holes = np.isnan(window.weather[:, -1])
        if holes.any():
            window.weather[:] = with_stand_ins(window.weather)
        inputs = inputs or self.inputs(window)
        change = self.ridge.predict(inputs.table[..., : len(self.ridge.prior)])
        if self.network:
            by_rules = self.network.predict(network_inputs(inputs, self.attributes))
            change = (change + by_rules.reshape(-1, 24)) / 2
        load = inputs.baseline + change.clip(-_FARTHEST, _FARTHEST)
        return DayForecast(window, inputs, load, np.asarray(holes[:, :1].any(axis=1)))

    def expect_today(self, weather: FloatArray, holiday: FloatArray) -> DayForecast:
        """Forecast the first open day, given its weather, and its and the next day's holiday."""
        days = np.array([self.daily.today])
        return self.expect(self.daily.window(days, weather[None], holiday[None]))

    def effect_of_rules(self, day: DayForecast) -> FloatArray:
        """What the fuzzy rules add to a forecast (n, 24), beyond the network's linear part.

        It is halved, since the network is one of two models that are averaged.
        """
        if self.network is None:
            return np.zeros(day.load.shape)
        whole = self.network.predict(network_inputs(day.inputs, self.attributes)).reshape(-1, 24)
        return np.asarray((whole - day.inputs.table @ self.network.linear_weights()) / 2)

    def completed(self, day: DayForecast, load: FloatArray) -> FloatArray:
        """(n, 24) The readings `load`, with a forecast in place of each NaN.

        That forecast is corrected by the errors of the hours that were read: it is the conditional
        mean of a normal distribution.
        """
        seen = ~np.isnan(load)
        if seen.all() or not seen.any():
            return np.where(seen, load, day.load).astype(np.float32)
        rows = self.covariance * seen[:, :, None]
        among_seen = rows * seen[:, None] + np.eye(24) * (~seen + 1e-4)[:, None]
        pull = np.linalg.solve(among_seen, np.where(seen, load - day.load, 0)[..., None])
        return np.where(seen, load, day.load + (pull * rows).sum(axis=1)).astype(np.float32)

    def close(self, day: DayForecast, load: FloatArray) -> None:
        """Learn from the readings (24,) of the first open day, and add it to the closed ones.

        The fuzzy network is not trained here, but every few days by `fitting.train_further`.
        """
        read, filled = ~np.isnan(load), self.completed(day, load[None])
        weights = sample_weights(day.window.staleness(), day.no_weather)[0]
        table = day.inputs.table[0, :, : len(self.ridge.prior)]
        self.ridge.learn(table, load - day.inputs.baseline[0], weights)
        if read.all():
            self._learn_covariance(load - day.load[0])
        weather, holiday = day.window.weather[:, -1], day.window.holiday[:, -2]
        self.daily.extend(filled, read[None], weather, holiday, day.no_weather.mean(axis=1))

    def _learn_covariance(self, errors: FloatArray) -> None:
        """Add one day's 24 errors to the running covariance between hours, and to their usual size.

        They are scaled to about one size first, so that a wild day does not dominate.
        """
        size = float(np.sqrt((errors @ errors / 24 + self.usual_error**2) / 2)) + 1e-6
        rate = 1 / min(len(self.daily.load) + _PRIOR_DAYS, _COVARIANCE_DAYS)
        products = np.outer(errors, errors) / size**2 + 1e-4 * _FIRST_CORRELATION
        self.covariance += rate * (products - self.covariance)
        self.usual_error += (min(size, 3 * self.usual_error) - self.usual_error) / 10


def network_inputs(inputs: DayInputs, attributes: list[str]) -> NetworkInputs:
    """The days' inputs as the fuzzy network takes them, with one row for each hour."""
    table, rows = inputs.table, 24 * len(inputs.table)
    read = stacked([table[:, :0, :1], *(inputs.attributes[name][:, None] for name in attributes)])
    hours = np.tile(_TIMES_OF_DAY, (len(table), 1))
    return NetworkInputs(read.reshape(rows, -1), table.reshape(rows, -1), hours)


def sample_weights(staleness: FloatArray, no_weather: FloatArray | BoolArray) -> FloatArray:
    """(n, hours) A reading's weight in training, which is less where its inputs were stand-ins."""
    return np.asarray(
        (1 - (1 - _WEIGHT_WITHOUT_WEATHER) * no_weather) / (1 + 2 * staleness[:, None]) ** 2
    )
