"""From an expert's hourly forecasts to the periods that were asked for, which may be shorter."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, BoolArray, FloatArray, IntArray
from spancast.calibration.knots import MEDIAN, SCORES

_REACH = 3 * HOUR
"""How far ahead the last hour's readings correct a forecast with weights of their own."""
_SPANS = (0, 15 * MINUTE, 30 * MINUTE, HOUR)
"""The latest residuals are averaged over each of these."""
_SHAPE_DAYS, _FORGETTING = 12, 0.99
"""The memory of the shape within each hour, in days, and what the regression keeps each day."""
_LARGEST_RESIDUAL = 8
"""In expected errors. A larger one counts as this large, so that a spike teaches little."""
_RIDGE = 1.2


class Paths(NamedTuple):
    """An expert's forecasts of the hours from today's first on, in the readings' unit.

    There is one path for each number of today's hours that had been read.
    """

    median: FloatArray
    """(paths, hours)"""
    spread: FloatArray
    """(paths, hours, LEVELS) Each quantile's distance from the median."""

    def with_readings(self, load: FloatArray, hours_known: IntArray) -> "Paths":
        """The paths with today's `load` (24,) in the hours that each had read.

        Such an hour is forecast only when the clock repeats it, and takes the next one's spread.
        """
        median, spread = self.median.copy(), self.spread.copy()
        for path, known in enumerate(hours_known.tolist()):
            np.copyto(median[path, :known], load[:known], where=~np.isnan(load[:known]))
            spread[path, :known] = spread[path, min(known, 23)]
        return Paths(median, spread)


class Frame(NamedTuple):
    """Where a site's paths lie in time."""

    midnight: int
    """Today's start, in local seconds."""
    yesterday: FloatArray
    """(24,) The load of the day before, with NaN for an hour that was not read."""
    is_off: BoolArray
    """(days,) Which days are days off, from yesterday on."""


@dataclass
class WithinHour:
    """What readings finer than an hour add to hourly forecasts.

    A smooth curve through the hours keeps each hour's mean. To it are added the usual shape within
    each hour, and a ridge regression on how far the latest readings lay from the curve. Moments are
    in local seconds, and `rows` say which path each belongs to.
    """

    step: int
    period: int
    shape: FloatArray
    """(2, readings of a day) How far each usually lies from the smooth curve: on working days, and
    on days off."""
    scatter: FloatArray
    """(2, 24) The variance of each hour's periods around that shape, for the same kinds of day."""
    days: IntArray
    """(2,) How many days of each kind were learned."""
    products: FloatArray
    """(period of the hour, lead, k + 1, k + 1) Fading sums of products of residuals and errors."""
    weights: FloatArray
    """(period of the hour, lead, k) On the latest residuals."""
    sizes: FloatArray
    """(2, period of the hour, lead) Fading sums of the errors left, and of their number."""

    @classmethod
    def initial(cls, step: int, period: int) -> Self:
        """The state before any day, for readings `step` seconds apart."""
        shape, count = (HOUR // period, _REACH // period), len(_SPANS)
        products, weights = np.zeros((*shape, count + 1, count + 1)), np.zeros((*shape, count))
        usual, days = np.zeros((2, DAY // step)), np.zeros(2, np.int64)
        return cls(
            step, period, usual, np.zeros((2, 24)), days, products, weights, np.ones((2, *shape))
        )

    def refine(
        self,
        paths: Paths,
        frame: Frame,
        rows: IntArray,
        origins: IntArray,
        latest: FloatArray,
        starts: IntArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Turn hourly forecasts into each shorter period's median, and a factor for its spread.

        The smooth curve is corrected by how far the `latest` readings lay from it, less so at long
        leads. `latest` has the hour before each issue's origin, newest first, and `rows` says which
        hourly forecast each issue uses. `origins` and `starts` (issues, periods) are in local
        seconds.
        """
        residuals = self._residuals(paths, frame, rows, origins, latest)
        leads, phase = starts - origins[:, None], (origins % HOUR // self.period)[:, None]
        lead = (leads // self.period).clip(0, self.weights.shape[1] - 1)
        fading = _REACH / np.maximum(leads + self.period, _REACH)
        shift = np.vecdot(self.weights[phase, lead], residuals[:, None]) * fading**2
        # Far ahead, the periods' scatter within their hour adds to the error of its mean.
        hours = (starts - frame.midnight) // HOUR
        spread = paths.spread[rows[:, None], hours]
        deviation = (spread[..., MEDIAN + 2] - spread[..., MEDIAN - 2]) / (2 * SCORES[MEDIAN + 2])
        scatter = self.scatter[frame.is_off[1 + hours // 24].astype(np.int64), hours % 24]
        far = np.sqrt(1 + scatter / (deviation**2 + 1e-30))
        factor = far + fading * ((self.sizes[0] / self.sizes[1])[phase, lead] - far)
        factor = np.where(np.isnan(latest[:, :1]), np.maximum(factor, 1), factor)
        return self._curve(paths, frame, rows[:, None], starts, self.period) + shift, factor

    def learn(self, paths: Paths, frame: Frame, readings: FloatArray) -> None:
        """Update the ridge regression, its error sizes and the usual shape from a day that has
        ended.

        The day is forecast again from each of its periods. `readings` are those of the day and of
        the hour before it. Row `h` of `paths` knows the day's first `h` hours, and the last knows
        all 24.
        """
        per_hour, offsets = HOUR // self.step, np.arange(0, DAY, self.period)
        rows, periods = offsets // HOUR, readings[per_hour:].reshape(len(offsets), -1).mean(axis=1)
        latest = readings[per_hour - 1 + offsets[:, None] // self.step - np.arange(per_hour)]
        residuals = self._residuals(paths, frame, rows, frame.midnight + offsets, latest)
        places = np.arange(len(offsets))[:, None] + np.arange(self.weights.shape[1])
        inside, places = places < len(offsets), np.minimum(places, len(offsets) - 1)
        starts = frame.midnight + offsets[places]
        errors = periods[places] - self._curve(paths, frame, rows[:, None], starts, self.period)
        # Half the distance from the 20% to the 80% quantile is close to the mean absolute error.
        spread = paths.spread[rows[:, None], offsets[places] // HOUR]
        sizes = (spread[..., MEDIAN + 2] - spread[..., MEDIAN - 2]) / 2
        usable = inside & ~np.isnan(errors) & ~np.isnan(latest[:, :1])
        cases = np.dstack([residuals[:, None].repeat(places.shape[1], axis=1), errors])
        cases = np.where(usable[..., None], cases / sizes[..., None], 0)
        cases /= np.maximum(np.abs(cases).max(axis=2, keepdims=True) / _LARGEST_RESIDUAL, 1)
        cases = cases.reshape(24, *self.weights.shape[:2], -1).transpose(1, 2, 0, 3)
        left = cases[..., -1] - np.vecdot(cases[..., :-1], self.weights[:, :, None])
        count = usable.reshape(24, *self.weights.shape[:2]).sum(axis=0)
        # The first days are forgotten faster, since their forecasts were the roughest.
        keep = _FORGETTING * min(0.5 + self.days.sum() / 20, 1)
        self.sizes = keep * self.sizes + (np.abs(left).sum(axis=-1), count) + (1 - keep) * 0.1
        self.products = keep * self.products + cases.swapaxes(2, 3) @ cases
        gram = self.products[..., :-1, :-1] + _RIDGE * np.eye(len(_SPANS))
        self.weights = np.linalg.solve(gram, self.products[..., :-1, -1:])[..., 0]
        self._learn_shape(paths, frame, readings[per_hour:])

    def _learn_shape(self, paths: Paths, frame: Frame, readings: FloatArray) -> None:
        """Move the usual shape within each hour, and the scatter around it, towards today's."""
        starts = frame.midnight + self.step * np.arange(len(readings))
        curve = self._curve(paths, frame, np.array(len(paths.median) - 1), starts, self.step)
        left = (readings - curve).reshape(24, -1)
        left = left - left.mean(axis=1, keepdims=True)
        kind = int(frame.is_off[1])
        self.days[kind] += 1
        rate = 1 / min(self.days[kind] + 1, _SHAPE_DAYS)
        self.shape[kind] += rate * np.nan_to_num(left).ravel()
        of_periods = left.reshape(24, HOUR // self.period, -1).mean(axis=2)
        self.scatter[kind] += rate * np.nan_to_num(
            (of_periods**2).mean(axis=1) - self.scatter[kind]
        )

    def _curve(
        self, paths: Paths, frame: Frame, rows: IntArray, starts: IntArray, length: int
    ) -> FloatArray:
        """Interpolate hourly forecasts to the mean over `length` seconds from each local start.

        Each hour gets the parabola that keeps its own mean and those of its two neighbours, plus
        the usual shape within that hour. `rows` says which of the hourly forecasts to read.
        """
        yesterday = np.where(np.isnan(frame.yesterday), paths.median[:, :24], frame.yesterday)
        hourly = np.hstack([yesterday, paths.median])
        hour, into = np.divmod(starts - (frame.midnight - DAY), HOUR)
        hour = np.minimum(hour, hourly.shape[1] - 1)
        at, flat = rows * hourly.shape[1] + hour, hourly.ravel()
        here, before = flat.take(at), flat.take(at - 1)
        # So that no period depends on how far the horizon reaches, a day's last hour is continued
        # as the day before was.
        next_day = here + flat.take(at - 23) - flat.take(at - 24)
        is_last = (hour % 24 == 23) & (hour >= 24)
        after = np.where(is_last, next_day, flat.take(at + 1, mode="clip"))
        place, width = (into + length / 2) / HOUR - 0.5, length / HOUR
        bend = (after - 2 * here + before) / 2 * (place**2 + (width**2 - 1) / 12)
        shapes = self.shape.reshape(2, -1, length // self.step).mean(axis=2)
        shape = shapes[frame.is_off[hour // 24].astype(np.int64), starts % DAY // length]
        return np.asarray(here + (after - before) / 2 * place + bend + shape)

    def _residuals(
        self, paths: Paths, frame: Frame, rows: IntArray, origins: IntArray, latest: FloatArray
    ) -> FloatArray:
        """How far the `latest` readings lay above the smooth forecast curve, as (issues, spans).

        Each column is the mean over one of `_SPANS` before the issue's origin, or 0 if none was
        read.
        """
        starts = origins[:, None] - self.step * np.arange(1, latest.shape[1] + 1)
        left = latest - self._curve(paths, frame, rows[:, None], starts, self.step)
        seen = ~np.isnan(left)
        ends = np.maximum(np.array(_SPANS) // self.step - 1, 0)
        totals = np.cumsum(np.where(seen, left, 0), axis=1)[:, ends]
        return np.asarray(totals / np.maximum(np.cumsum(seen, axis=1)[:, ends], 1))
