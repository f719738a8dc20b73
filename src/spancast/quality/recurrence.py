"""Whether a flat stretch or a spike has come before. Everything here looks only backwards."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.quality.thresholds import HABIT_DAYS, IRREGULAR_DAYS, SAME_TIME_OF_DAY


def run_lengths(values: FloatArray) -> IntArray:
    """How many times in a row each reading has had its value. A gap ends a run."""
    position = np.arange(len(values))
    starts = position.copy()
    starts[1:][values[1:] == values[:-1]] = 0
    return position - np.maximum.accumulate(starts) + 1


def is_steady(values: FloatArray, length: int, share: float) -> BoolArray:
    """Whether the `length` readings up to each one differ by at most this share of it."""
    tolerance = share * np.abs(values)
    small_steps = np.abs(np.diff(values, prepend=np.nan)) <= 2 * tolerance
    steady = small_steps & (run_lengths(small_steps * 1.0) >= length - 1)
    if len(places := np.flatnonzero(steady)):
        windows = sliding_window_view(values, length)
        steady[places] = np.ptp(windows, axis=1)[places - length + 1] <= tolerance[places]
    return np.asarray(steady)


def earlier_episodes(
    values: FloatArray, flat: FloatArray, places: IntArray, step: int, tolerance: float
) -> IntArray:
    """For the readings at the indices `places`, how many earlier flat runs were at the same level.

    Each of the last 15 days is looked at, at the same time of day. `flat` has the readings of flat
    runs, and NaN elsewhere, and `tolerance` is in their unit. A run counts once, even across a gap,
    and the reading's own run does not count. `step` is in seconds.
    """
    read = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    stretches = np.cumsum(np.diff(values[read], prepend=np.nan) != 0)
    counts, counted = np.zeros(len(places), np.int64), stretches[places]
    for days in range(1, HABIT_DAYS + 1):
        then = places - days * DAY // step
        alike = np.abs(flat.take(then, mode="clip") - values[places]) <= tolerance
        alike &= (then >= 0) & (stretches.take(then, mode="clip") != counted)
        counts += alike
        counted = np.where(alike, stretches.take(then, mode="clip"), counted)
    return counts


@dataclass
class Spikes:
    """The readings that were flagged as spikes lately, and how many seconds ago."""

    values: FloatArray
    ages: IntArray
    step: int

    def _near(self, value: float, share: float) -> BoolArray:
        """Which spikes differ from the value by less than this share of the larger of the two."""
        larger = np.maximum(np.abs(self.values), abs(value))
        return np.asarray(np.abs(self.values - value) < share * larger)

    def make_a_level(self, value: float, patience: int) -> bool:
        """Whether spikes of about this value have gone on long enough to be the site's new level.

        They must fill `patience` seconds out of twice as many, and vary, as a stuck logger's would
        not.
        """
        alike = self.values[self._near(value, 0.75) & (self.ages <= 2 * patience)]
        return len(alike) >= patience // self.step and len(np.unique(alike)) >= 3

    def recur(self, value: float, reading_step: int, strict: bool) -> bool:
        """Whether peaks of about this value came on enough earlier days to be normal for the site.

        Peaks that last an hour and keep their time of day need the fewest days. If `strict`, only
        those count, since a logger's daily glitch also keeps its time. `reading_step` is the
        meter's own step in seconds, if it is coarser than the grid's.
        """
        days, off_time = np.divmod(self.ages + DAY // 2, DAY)
        alike = self._near(value, 0.5) & (days > 0)
        on_time = alike & (np.abs(off_time - DAY // 2) <= SAME_TIME_OF_DAY)
        lasting = np.bincount(days[alike], minlength=1) * self.step >= max(
            HOUR, 2 * self.step, 2 * reading_step
        )
        regular, varied = np.unique(days[on_time]), len(np.unique(self.values[alike])) > 1
        if strict:
            return bool(varied and lasting[regular].sum() >= 2)
        return bool(
            (varied and lasting[regular].any())
            or len(regular) >= 2
            or (varied and lasting.sum() >= 2)
            or (varied and len(np.unique(days[alike])) >= IRREGULAR_DAYS)
        )
