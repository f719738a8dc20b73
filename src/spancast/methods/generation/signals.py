"""Running sums of a plant's readings, from which any moment's inputs are a few look-ups."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.history.history import History
from spancast.history.regrid import Periods
from spancast.methods.generation.scale import Scale
from spancast.quality.flags import Flag

PROFILE_DAYS = 28
"""The days over which the recent daily cycle is averaged."""
LOOKBACK = (PROFILE_DAYS + 2) * DAY
"""How far before a forecast its inputs read."""
_SHORT_LOOKBACK = 4 * DAY
"""Only the roughness and the daily walk are read further back than this."""


def reading_scales(history: History, scale: Scale, ends: IntArray) -> FloatArray:
    """Full or clear-sky power in service, for the readings that end at these moments.

    It is NaN where it is too small to divide by, as at dusk and at night.
    """
    scales = scale.in_service_at(history, ends - history.step, history.step, ends)
    return np.where(scales > scale.faint * scale.full(history, ends), scales, np.nan)


def shares_at(history: History, scale: Scale, latest: IntArray) -> FloatArray:
    """The readings that end at these moments, as shares of full or clear-sky power.

    A share is NaN before the first reading, and at dusk and at night.
    """
    last = history.count_by(latest) - 1
    if not len(history.values):
        return np.full(last.shape, np.nan)
    return np.where(last >= 0, history.values[last], np.nan) / reading_scales(
        history, scale, latest
    )


def last_informative(history: History, scale: Scale, latest: IntArray) -> IntArray:
    """Move each of these ends of readings back to the last one that says something of later ones.

    A solar plant's readings at dusk and by night do not. It is the history's start where there is
    none.
    """
    if not np.isnan(reading_scales(history, scale, latest)).any():
        return latest
    counts, reach = history.count_by(latest), DAY // history.step
    while True:
        first, stop = max(int(counts.min()) - reach, 0), int(counts.max())
        ends = history.start + history.step * np.arange(first + 1, stop + 1)
        ends = ends[~np.isnan(history.readings(first, stop) + reading_scales(history, scale, ends))]
        if first == 0 or (len(ends) and ends[0] <= latest.min()):
            ends = np.concatenate([[history.start], ends])
            return ends[ends.searchsorted(latest, "right") - 1]
        reach *= 8


class RunningSums:
    """Cumulative sums of a series with gaps, from which the mean over any window takes two
    look-ups.

    Windows must lie after place `first`.
    """

    def __init__(self, values: FloatArray, first: int = 0) -> None:
        self.first, values = first, values[first:]
        known = ~np.isnan(values)
        # One complex number carries a value and its count, so each look-up fetches both.
        paired = np.empty(len(values), complex)
        paired.real, paired.imag = np.where(known, values, 0), known
        self.once = paired.cumsum()

    @cached_property
    def twice(self) -> FloatArray:
        """The cumulative sum of the cumulative sum, for weights that fall in a line."""
        return self.once.cumsum()

    def mean(self, places: IntArray, widths: IntArray) -> FloatArray:
        """The mean of the known values in each trailing window, in the shape (widths, places).

        A window has `widths` values and ends at an index in `places`. An empty one gives NaN.
        """
        places = places - self.first
        total = self.once[places] - self.once[places - widths[:, None]]
        return np.asarray(total.real / np.where(total.imag, total.imag, np.nan))

    def fading_mean(self, places: IntArray, widths: IntArray, usual: float) -> FloatArray:
        """The linearly weighted moving average of each trailing window, in the shape (widths,
        places).

        The newest value weighs most. `usual` is a prior with a weight of 0.1, which is all that an
        empty window gives. The values must not be negative.
        """
        places = places - self.first
        earlier = self.twice[places - 1] - self.twice[places - 1 - widths[:, None]]
        total = widths[:, None] * self.once[places] - earlier
        return np.asarray((np.maximum(total.real, 0) + 0.1 * usual) / (total.imag + 0.1))


class Signals:
    """A plant's readings from place `first` to `stop`, as warped shares, with their running sums.

    Roughness is the size of the change from one reading to the next, and bending is the size of the
    change in that. Every sum looks only backwards, so no later reading reaches an input.
    """

    def __init__(self, history: History, scale: Scale, first: int, stop: int) -> None:
        """Transform the readings from index `first` to `stop`, and build their running sums."""
        self.history, self.scale, self.first, self.stop = history, scale, first, stop
        self.per_hour = HOUR // history.step
        self.ends = history.start + history.step * np.arange(first + 1, stop + 1)
        self.scales = reading_scales(history, scale, self.ends)
        self.share = history.readings(first, stop) / self.scales
        self.warped = scale.warp.forward(self.share)
        self.change = _change(self.warped, 1)
        lately = (LOOKBACK - _SHORT_LOOKBACK) // history.step
        self.level = RunningSums(self.warped, lately)
        self.roughness = RunningSums(np.abs(self.change))
        self.bending = RunningSums(np.abs(_change(self.change, 1)), lately)
        self.hourly_roughness = RunningSums(np.abs(_change(self.warped, self.per_hour)), lately)
        self.daily_walk = self._daily_walk()

    @classmethod
    def whole(cls, history: History, scale: Scale) -> Self:
        """Those of the whole history, for training. They are kept until the history changes.

        Sums from the same start have the same bits however far they run, so a backtest trains as
        live operation does.
        """
        if "signals" not in history.cache:
            history.cache["signals"] = cls(
                history, scale, -LOOKBACK // history.step, len(history.values)
            )
        signals: Self = history.cache["signals"]
        return signals

    @classmethod
    def around(cls, history: History, scale: Scale, moments: IntArray) -> Self:
        """The signals that forecasts from the readings that end at these moments need.

        Cached ones are used if they span those readings and the `LOOKBACK` before them.
        """
        first = int(history.count_by(moments.min() - LOOKBACK))
        stop = int(history.count_by(moments.max()))
        signals: Self | None = history.cache.get("signals") or history.cache.get("recent signals")
        if signals is None or first < signals.first or stop > signals.stop:
            signals = history.cache["recent signals"] = cls(history, scale, first, stop)
        return signals

    @staticmethod
    def forget(history: History) -> None:
        """Drop what was derived with a scale that has since changed."""
        for name in ("signals", "recent signals"):
            history.cache.pop(name, None)

    def places(self, moments: IntArray) -> IntArray:
        """The indices, in these arrays, of the readings that end at these moments."""
        return self.history.count_by(moments) - 1 - self.first

    def _daily_walk(self) -> FloatArray:
        """The cumulative change of power, summed over the same time of this and every earlier day.

        Differences of it give the mean daily cycle over any run of days. A gap counts as no change.
        """
        per_day = 24 * self.per_hour
        walk = np.zeros(-(-len(self.change) // per_day) * per_day)
        np.cumsum(np.where(np.isnan(self.change), 0, self.change), out=walk[: len(self.change)])
        return walk.reshape(-1, per_day).cumsum(axis=0).ravel()

    @cached_property
    def observed(self) -> FloatArray:
        """The `--observed` columns beside these readings."""
        return self.history.observed(self.first, self.stop)

    @cached_property
    def outcomes(self) -> Periods:
        """The unflagged readings of the period after each reading: the targets for training."""
        count = self.history.per_period
        readings = self.history.readings(self.first + 1, self.stop + count, worst=Flag.OK)
        return Periods(sliding_window_view(readings, count).T)

    @cached_property
    def outcome_scales(self) -> FloatArray:
        """The scale of each of `outcomes`. NaN where it is zero."""
        scales = self.scale.in_service_at(self.history, self.ends, self.history.period, self.ends)
        return np.where(scales > 0, scales, np.nan)

    @cached_property
    def learnable(self) -> IntArray:
        """The indices of the readings that are unflagged, as is the whole period after them."""
        sound = self.history.readings(self.first, self.stop, worst=Flag.OK)
        return np.flatnonzero(~np.isnan(sound + self.outcomes.low))

    @cached_property
    def origins(self) -> IntArray:
        """The indices of the readings from which a training forecast can start.

        They are those of `learnable`, less any at dusk or at night, and any that was not yet known.
        """
        ends = self.ends[self.learnable]
        # A coarse meter's reading is repeated on the grid, and is known only at its own end.
        known = self.history.known_by(ends) == ends if self.history.reading_step else True
        return self.learnable[known & ~np.isnan(self.share[self.learnable])]


def _change(values: FloatArray, lag: int) -> FloatArray:
    """Each value less the one `lag` places before it. The first ones are NaN."""
    change = np.full(len(values), np.nan)
    np.subtract(values[lag:], values[:-lag], out=change[lag:])
    return change
