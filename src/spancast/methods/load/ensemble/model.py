"""The ensemble as one expert: its columns, its rules, and the hourly model that they feed."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.calibration.knots import MEDIAN
from spancast.methods.load.days import Days
from spancast.methods.load.ensemble.column_roles import ColumnRoles
from spancast.methods.load.ensemble.daily_history import PAST_DAYS, Window
from spancast.methods.load.ensemble.hourly_model import DayForecast, HourlyModel
from spancast.methods.load.ensemble.reduction import Reduction
from spancast.methods.load.ensemble.scale import Scale
from spancast.methods.load.periods import Paths

ENSEMBLE = "fuzzy network and filters"
REREAD_DAYS = 7
"""Each forecast reads this many closed days again, for readings that came late."""
_DAYS_TO_FORGET = 14
"""Further into a gap than this, days are skipped and not forecast one by one."""
_TAIL = np.array([0.45, 1.0, 1.575, 2.14, 3.55])
_ERROR_QUANTILES = np.concatenate([-_TAIL[::-1], [0], _TAIL])
"""At the knots' levels, for errors whose mean size is 1: close to Student's t with 5 degrees."""


@dataclass
class Ensemble:
    scale: Scale
    columns: ColumnRoles
    reduction: Reduction
    model: HourlyModel

    def close(self, days: Days, until: int) -> None:
        """Learn from each open day before `until`. `days` start PAST_DAYS before the first."""
        daily, days = self.model.daily, days._replace(load=self.scale.to_log(days.load))
        while (today := daily.today) < until:
            if not days.between(today - _DAYS_TO_FORGET, today + 1).read.any():
                daily.skip()
                continue
            daily.amend(days.between(today - PAST_DAYS, today).load)
            own = days.between(today, today + 2)
            day = self.model.expect_today(self.columns.read(own.ahead[None, :1])[0, 0], own.holiday)
            self.model.close(day, own.load[0], own.holiday[0])

    def paths(self, days: Days, hours_known: IntArray) -> Paths:
        """Forecast from today to the last but one of `days`, after so many of today's hours."""
        centre, size = self._scaled_paths(days, hours_known)
        knots = self.scale.to_load(centre[..., None] + size[..., None] * _ERROR_QUANTILES)
        return Paths(knots[..., MEDIAN], knots - knots[..., MEDIAN, None])

    def _scaled_paths(
        self, days: Days, hours_known: IntArray, trace: list[DayForecast] | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """From the first open day to the last but one of `days`, each forecast feeding the next.

        Each path knows so many hours. `trace` gathers each day's forecast, to explain it.
        """
        model, daily = self.model, self.model.daily
        days = days._replace(load=self.scale.to_log(days.load))
        ahead = days.between(daily.today, days.stop)
        weather = self.columns.read(ahead.ahead[None])
        holiday = np.maximum(ahead.holiday, daily.suspected(np.arange(ahead.first, ahead.stop)))
        known = np.arange(ahead.load.size).reshape(-1, 24) < hours_known[:, None, None]
        window = daily.window(np.array([daily.today]), weather[:, 0], holiday[None, :2])
        latest = days.between(daily.today - REREAD_DAYS, daily.today).load
        np.copyto(window.load[0, -REREAD_DAYS:], latest, where=~np.isnan(latest))
        window.read[:, -REREAD_DAYS:] = ~np.isnan(latest)
        count = len(ahead.load) - 1
        centres, sizes = np.empty((2, len(known), count, 24))
        for at in range(count):
            day = model.expect(window)
            readings = np.where(known[:, at], ahead.load[at], np.nan)
            readings = readings[:1] if known[:, at].all() or not known[:, at].any() else readings
            centre, sizes[:, at] = model.given(day, readings)
            centres[:, at] = centre
            if trace is not None:
                trace.append(day)
            if at + 1 < count:
                read = ~np.isnan(readings)
                window = _next(window, centre, read, weather[:, at + 1], holiday[at + 2])
        return centres.reshape(len(known), -1), sizes.reshape(len(known), -1)

    def effect_of_rules(self, days: Days, hours_known: IntArray) -> FloatArray:
        """(hours) What the network's rule units add to the first path."""
        trace: list[DayForecast] = []
        centre = self._scaled_paths(days, hours_known, trace)[0][0]
        members = self.model.experts
        if members.network is None:
            return np.zeros(24 * len(trace))
        linear = members.network.linear_weights()
        units = [
            day.forecasts.each[0, :, -1] - day.forecasts.inputs.table[0] @ linear for day in trace
        ]
        without = centre - members.shares()[-1] * np.ravel(units)
        return self.scale.to_load(centre) - self.scale.to_load(without)


def _next(
    window: Window, load: FloatArray, read: BoolArray, weather: FloatArray, holiday: FloatArray
) -> Window:
    def moved_on(past: FloatArray | BoolArray, new: FloatArray | BoolArray) -> np.ndarray:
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
