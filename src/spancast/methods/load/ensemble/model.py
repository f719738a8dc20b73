"""The ensemble as one expert: its scale, its columns, its rules and its hourly model.

It forecasts the median alone. The pretrained network says how far the quantiles lie from that.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.methods.load.days import Days
from spancast.methods.load.ensemble.column_roles import ColumnRoles
from spancast.methods.load.ensemble.daily_history import PAST_DAYS, Window
from spancast.methods.load.ensemble.hourly_model import DayForecast, HourlyModel
from spancast.methods.load.ensemble.reduction import Reduction

ENSEMBLE = "fuzzy network and filters"
REREAD_DAYS = 7
"""Each forecast reads this many closed days again, for readings that came late."""
_DAYS_TO_FORGET = 14
"""Further into a gap than this, days are skipped and not forecast one by one."""
_KNEE = 0.5
"""Below this share of the usual lowest load, the scale is straight and no logarithm."""
_NEAR_ZERO = 0.15
"""A load whose low is under this share of its high is shifted up before its logarithm is taken."""


@dataclass
class Scale:
    """Load as a logarithm, in units of its usual swing. Near and below zero it runs straight."""

    shift: float
    knee: float
    unit: float

    @classmethod
    def of(cls, hourly: FloatArray) -> Self:
        """Fit the log transform to hourly load (days, 24), which has NaN where it is missing.

        A load that comes near zero or goes below it is shifted up first. The unit is the standard
        deviation of the log within a week.
        """
        low, high = np.nanquantile(hourly, [0.01, 0.99]).tolist()
        high = max(high, low + 1e-6 * abs(low), low + 1e-12)
        shift = high - 2 * low if low < _NEAR_ZERO * high else 0.0
        scale = cls(shift, _KNEE * (low + shift), 1.0)
        weeks = np.array_split(scale.to_log(hourly), max(len(hourly) // 7, 1))
        variances = [np.nanvar(week) for week in weeks if not np.isnan(week).all()]
        scale.unit = max(float(np.sqrt(np.mean(variances))), 1e-4)
        return scale

    def to_log(self, load: FloatArray) -> FloatArray:
        """From the readings' unit to this scale."""
        ratio = (load + self.shift) / self.knee
        logs = np.log(np.maximum(ratio, 1)) + np.minimum(ratio - 1, 0)
        return np.asarray(logs / self.unit, np.float32)

    def to_load(self, logs: FloatArray) -> FloatArray:
        """From this scale back to the readings' unit."""
        logs = logs.astype(np.float64) * self.unit
        return np.asarray(self.knee * (np.exp(logs.clip(0, 30)) + np.minimum(logs, 0)) - self.shift)


@dataclass
class Ensemble:
    """All that the ensemble has learned of one site."""

    scale: Scale
    columns: ColumnRoles
    reduction: Reduction
    model: HourlyModel

    def close(self, days: Days, until: int) -> None:
        """Learn from each day that has not yet been learned, up to the day `until`.

        Late or corrected readings of earlier days are taken in too, so `days` start PAST_DAYS
        before the first. Deep in a gap, the day a week before is copied and nothing is learned.
        """
        daily, days = self.model.daily, days._replace(load=self.scale.to_log(days.load))
        while (today := daily.today) < until:
            if not days.between(today - _DAYS_TO_FORGET, today + 1).read.any():
                daily.skip()
                continue
            daily.amend(days.between(today - PAST_DAYS, today).load)
            own = days.between(today, today + 2)
            day = self.model.expect_today(self.columns.read(own.ahead[None, :1])[0, 0], own.holiday)
            self.model.close(day, own.load[0])

    def read_again(self, days: Days) -> None:
        """Replace the load of the last closed days with that of `days`."""
        self.model.daily.amend(self.scale.to_log(days.load))

    def medians(self, days: Days, hours_known: IntArray) -> FloatArray:
        """The median hourly load from today to the last but one of `days`, in the readings' unit.

        There is one row for each entry of `hours_known`, which says how many of today's hours were
        read.
        """
        paths = [load for _, load in self._day_by_day(days, hours_known)]
        whole = np.hstack([np.broadcast_to(load, (len(hours_known), 24)) for load in paths])
        return self.scale.to_load(whole)

    def effect_of_rules(self, days: Days, hours_known: IntArray) -> FloatArray:
        """What the fuzzy rules add to each hour's load from today on, in the readings' unit.

        It is for the first entry of `hours_known`, which says how many of today's hours were read.
        """
        to_load = self.scale.to_load
        effects = [
            to_load(load[0]) - to_load(load[0] - self.model.effect_of_rules(day)[0])
            for day, load in self._day_by_day(days, hours_known)
        ]
        return np.concatenate(effects)

    def _day_by_day(
        self, days: Days, hours_known: IntArray
    ) -> Iterator[tuple[DayForecast, FloatArray]]:
        """Forecast recursively from today on, with each day's result serving as the next one's
        yesterday.

        It yields each day's forecast, and its log load as read or else expected. That has a row for
        each entry of `hours_known`, the number of today's hours that were read.
        """
        model, today = self.model, self.model.daily.today
        ahead = days.between(today, days.stop)
        weather = self.columns.read(ahead.ahead[None])
        window = model.daily.window(np.array([today]), weather[:, 0], ahead.holiday[None, :2])
        recent = self.scale.to_log(days.between(today - REREAD_DAYS, today + 1).load)
        np.copyto(window.load[0, -REREAD_DAYS:], recent[:-1], where=~np.isnan(recent[:-1]))
        window.read[:, -REREAD_DAYS:] = ~np.isnan(recent[:-1])
        readings = np.where(np.arange(24) < hours_known[:, None], recent[-1], np.nan)
        for at in range(1, len(ahead.load)):
            day = model.expect(window)
            load = model.completed(day, readings)
            yield day, load
            if at + 1 < len(ahead.load):
                read, holiday = ~np.isnan(readings), ahead.holiday[at + 1]
                window = _a_day_later(window, load, read, weather[:, at], holiday)
                readings = np.full(load.shape, np.nan)


def _a_day_later(
    window: Window, load: FloatArray, read: BoolArray, weather: FloatArray, holiday: FloatArray
) -> Window:
    """Move a window of past days on by one day, which has this `load`.

    The result has one window for each row of `load`. `weather` is that of the new day to forecast,
    and `holiday` flags the day after it.
    """

    def moved_on(past: np.ndarray, new: np.ndarray) -> np.ndarray:
        moved = np.empty((len(load), *past.shape[1:]), past.dtype)
        moved[:, :-1], moved[:, -1] = past[:, 1:], new
        return moved

    return Window(
        np.full(len(load), window.day[0] + 1),
        moved_on(window.load, load),
        moved_on(window.read, read),
        moved_on(window.holiday, holiday),
        moved_on(window.weather, weather),
    )
