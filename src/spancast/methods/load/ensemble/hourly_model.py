"""The hourly model: it forecasts a day from the days before, and learns as each day closes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.methods.load.calendar import Week
from spancast.methods.load.ensemble.daily_history import DailyHistory, Window
from spancast.methods.load.ensemble.error_model import ErrorModel, ExpectedErrors
from spancast.methods.load.ensemble.inputs import DayInputs
from spancast.methods.load.ensemble.members import ExpertForecasts, Members
from spancast.models.loadnet.inputs import with_stand_ins

_WEIGHT_WITHOUT_WEATHER = 0.1
_CLEAR_DROP, _DAYS_TO_SETTLE = 2.5, 45
_MOST_EASE = 2


class DayForecast(NamedTuple):
    """`n` forecasts of a day, made before any of its readings."""

    window: Window
    forecasts: ExpertForecasts
    expected: ExpectedErrors
    no_weather: BoolArray
    """(n, 24) The hours whose weather is not known."""
    staleness: FloatArray


@dataclass
class HourlyModel:
    daily: DailyHistory
    experts: Members
    error_model: ErrorModel

    @classmethod
    def from_first_week(
        cls,
        first_day: int,
        load: FloatArray,
        weather: FloatArray,
        holiday: FloatArray,
        week: Week,
        knots: FloatArray,
        filters: int = 2,
    ) -> Self:
        """The arrays may run on; what follows the first week only fills its holes."""
        read = ~np.isnan(load)
        early = np.flatnonzero(read.any(axis=1))[:14]
        counts = read[early].sum(axis=0)
        usual = np.where(
            counts, np.nansum(load[early], axis=0) / np.maximum(counts, 1), np.nanmean(load)
        )
        first = np.where(read[:7], load[:7], usual).astype(np.float32)
        days = np.column_stack([holiday[:7], np.full(7, np.nan), np.zeros(7)]).astype(np.float32)
        daily = DailyHistory(first_day, first, read[:7].copy(), np.nan_to_num(weather[:7]), days)
        window = daily.closed_window(np.array([first_day + 6]))
        return cls(daily, Members.initial(window, week, knots, filters), ErrorModel.initial(first))

    def expect(self, window: Window, inputs: DayInputs | None = None) -> DayForecast:
        """The window's last day of weather may have holes, unless its `inputs` are given."""
        today = window.weather[:, -1]
        no_weather = np.asarray(np.isnan(today[:, :1]).any(axis=1))
        if np.isnan(today).any():
            window.weather[:] = with_stand_ins(window.weather)
        forecasts = self.experts.forecasts(inputs or self.experts.inputs(window))
        staleness = window.staleness()
        expected = self.error_model.expected(
            forecasts, window.holiday[:, -3:-1], staleness, no_weather
        )
        return DayForecast(window, forecasts, expected, no_weather, staleness)

    def expect_today(self, weather: FloatArray, flags: FloatArray) -> DayForecast:
        """The first day that is not closed, given its weather and holiday flags then and after."""
        days: IntArray = self.daily.today + np.arange(2)
        holiday = np.maximum(flags, self.daily.suspected(days))
        return self.expect(self.daily.window(days[:1], weather[None], holiday[None]))

    def given(self, day: DayForecast, load: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The hours (n, 24) and the size of their errors, given the readings that are not NaN."""
        shift, size = self.error_model.given(day.expected, load - day.forecasts.blend)
        return np.where(np.isnan(load), day.forecasts.blend + shift, load).astype(np.float32), size

    def close(self, day: DayForecast, load: FloatArray, flag: float) -> None:
        """Learn from the readings of the day that `expect_today` gave, and keep them."""
        read = ~np.isnan(load)
        filled = load if read.all() else self.given(day, load[None])[0][0]
        errors = load - day.forecasts.blend[0]
        likeness = np.nan if flag or not read[6:22].all() else self._like_a_holiday(day, filled)
        # Weighted least squares: an hour that was expected to be hard weighs less.
        ease = np.minimum(self.error_model.sizes / day.expected.size[0], _MOST_EASE)
        self.experts.learn(
            day.forecasts, load, ease * sample_weights(day.staleness, day.no_weather)[0]
        )
        self.error_model.learn(day.forecasts, day.expected, errors)
        facts = np.array([[flag, likeness, day.no_weather.mean()]])
        self.daily.extend(filled[None], read[None], day.window.weather[:, -1], facts)

    def _like_a_holiday(self, day: DayForecast, load: FloatArray) -> float:
        """From 0 to 1, how far a day that no flag marked fell as a holiday does. NaN if unclear."""
        drop, holiday = day.forecasts.inputs.lags.holiday_drop[0], day.window.holiday[0]
        depth = float(drop @ drop)
        usual = self.error_model.sizes**2 + day.expected.extra[0]
        young = self.error_model.days < _DAYS_TO_SETTLE  # its own errors would pass for holidays
        if young or depth < _CLEAR_DROP**2 * usual.sum() or drop.mean() > 0:
            return np.nan
        fall = load - day.forecasts.blend[0] + holiday[-2] * drop
        share = float(fall @ drop) / depth
        fit = share**2 * depth / (float(fall @ fall) + 1e-12)
        # A run of such days is a new level, which the fast filter follows.
        alone = max(1 - max(float(holiday[-6:-2].sum()) - 1, 0), 0)
        return float(np.clip((share - 0.35) / 0.3, 0, 1) * np.clip((fit - 0.4) / 0.2, 0, 1) * alone)


def sample_weights(staleness: FloatArray, no_weather: FloatArray | BoolArray) -> FloatArray:
    """(n, hours) A reading's weight in training: less where its inputs were imputed."""
    return np.asarray(
        (1 - (1 - _WEIGHT_WITHOUT_WEATHER) * no_weather) / (1 + 2 * staleness[:, None]) ** 2
    )
