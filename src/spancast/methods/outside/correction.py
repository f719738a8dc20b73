"""Model output statistics (Glahn and Lowry 1972) for an outside expert.

A fading ridge regression learns its errors from the time of day, its own level and ramps, and its
latest errors. Its band is then sized by the errors that are left, beside the main forecast's.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray, known_mean
from spancast.calibration.knots import MEDIAN, spread_of
from spancast.history.history import History
from spancast.methods.outside.given import Expert

_REGRESSION_DAYS, _SIZE_DAYS = 150, 30
"""How long the regression remembers, and how long the usual sizes of the errors do."""
_OUTAGE_HOURS = 200
"""The hours of outages for which an expert's regard for them is remembered."""
_INDEPENDENT_HOURS = 0.2
"""What an hour's error is worth, as neighbouring hours err together."""
_OUTLIER = 2
"""An error beyond this many times the usual one counts for less, as in Huber's loss."""
_CLOCK_INPUTS = 7
"""The first inputs: a constant, and the sines and cosines of three harmonics of the day."""
_PRIOR_SIZES = np.array([0.03, 0.1, 0.1, 0.1, 0.25, 0.15, 0.4, 0.2])
"""The likely size of each weight on the inputs that are in the readings' unit."""
_CLOCK_PRIOR_SIZE = 0.2
"""The same for the clock's, in units of the expert's usual error."""
_INPUTS = _CLOCK_INPUTS + len(_PRIOR_SIZES)


class SeenPeriods(NamedTuple):
    """Periods as some issues saw them. All have the same shape."""

    starts: IntArray
    issued: IntArray
    latest: IntArray
    """The end of the last reading that was seen."""


class Usual(NamedTuple):
    """Recent means, in the readings' unit: the size of the error and the spread, of the expert and
    of the main forecast."""

    error: float
    spread: float
    main_error: float
    main_spread: float
    gap: float
    """Between the two medians."""


@dataclass
class Correction:
    """What has been learned of one outside expert's errors."""

    factor: float | None = None
    """From the expert's unit to the readings'; None until they have overlapped."""
    weights: FloatArray = field(default_factory=lambda: np.zeros(_INPUTS))
    products: FloatArray = field(default_factory=lambda: np.zeros((_INPUTS, _INPUTS + 1)))
    """The fading normal equations of the regression, with their right side as the last column."""
    sums: FloatArray = field(default_factory=lambda: np.zeros(len(Usual._fields)))
    """The fading sums behind `usual`, over so many `days`."""
    days: float = 0.0
    in_outages: FloatArray = field(default_factory=lambda: np.zeros(3))
    """Fading sums over the hours of outages: of the expert's excess over the outcome, of the power
    that the outage took, and of the hours themselves."""

    @property
    def usual(self) -> Usual:
        return Usual(*self.sums / max(self.days, 1e-12))

    def corrected(self, raw: FloatArray, inputs: FloatArray, main: FloatArray) -> FloatArray:
        """An outside expert's quantiles `raw`, corrected for its bias and resized by its past
        errors.

        The median moves by the regression on `inputs`, from `error_inputs`. The spread becomes that
        of the `main` forecast on average, times the ratio of their errors. A point forecast borrows
        the main one's shape.
        """
        usual = self.usual
        is_point = spread_of(raw)[..., None] <= 0
        ratio = (usual.error + 1e-12) / (usual.main_error + 1e-12)
        own_size = (usual.main_spread + 1e-12) / (usual.spread + 1e-12)
        shape = np.where(
            is_point,
            main - main[..., MEDIAN, None],
            (raw - raw[..., MEDIAN, None]) * np.clip(own_size, 0.02, 50),
        )
        median = raw[..., MEDIAN] + np.vecdot(inputs, self.weights)
        return np.asarray(median[..., None] + ratio * shape)

    def learn_outage(self, surplus: FloatArray, held_back: FloatArray, hours: int) -> None:
        """Add so many `hours` of an outage, with the expert's excesses and the power lost."""
        kept, means = np.exp(-hours / _OUTAGE_HOURS), [surplus.mean(), held_back.mean(), 1]
        self.in_outages = kept * self.in_outages + hours * np.array(means)

    def learn(
        self, raw: FloatArray, main: FloatArray, inputs: FloatArray, actual: FloatArray, hours: int
    ) -> None:
        """Add one day's outcomes, which span so many `hours`, and solve the regression again.

        `raw` and `main` have the expert's and the main forecast's median and spread as their
        columns.
        """
        errors, share = actual - raw[:, 0], min(hours / 12, 1)
        left = errors - inputs @ self.weights
        gaps = actual - left - main[:, 0]
        spreads = np.where(raw[:, 1] > 0, raw[:, 1], main[:, 1])
        today = np.abs([left, spreads, actual - main[:, 0], main[:, 1], gaps]).mean(axis=1)
        self.sums += share * (today - self.sums / _SIZE_DAYS)
        self.days += share * (1 - self.days / _SIZE_DAYS)

        size = self.usual.error + 1e-12
        worth = _INDEPENDENT_HOURS * hours / len(actual)
        weights = worth / np.maximum(np.abs(left) / (_OUTLIER * size), 1)
        self.products *= 1 - share / _REGRESSION_DAYS
        self.products += (inputs.T * weights) @ np.column_stack([inputs, errors])
        penalties = np.append([_CLOCK_PRIOR_SIZE**-2] * _CLOCK_INPUTS, (size / _PRIOR_SIZES) ** 2)
        penalties[0] /= 16  # a steady bias is the likeliest fault
        self.weights = np.linalg.solve(
            self.products[:, :-1] + np.diag(penalties), self.products[:, -1]
        )


def error_inputs(
    expert: Expert, factor: float, history: History, periods: SeenPeriods
) -> FloatArray:
    """What may foretell an expert's error in each period, on a new last axis.

    That is the time of day, its own level and ramps, and its errors in the last hours and at this
    time on recent days. Whatever is unknown counts as zero. `factor` puts it in the readings' unit.
    """
    starts, issued, latest = periods
    last = history.floor(latest) - history.period
    same_time = starts - DAY * -((last - starts) // DAY)
    # Rows 0 to 7 of `past` are this time of day on the last eight days. Rows 8 to 15 are the last
    # period read and those before it, three hours apart.
    shifts = np.arange(8).reshape(-1, *[1] * starts.ndim)
    past = np.concatenate([same_time - DAY * shifts, last - 3 * HOUR * shifts])
    points = factor * expert.points(history, past, issued)
    errors = history.periods(past).mean - points
    before, now, after = factor * expert.points(history, starts + HOUR * (shifts[:3] - 1), issued)
    lead = starts - last
    angle = 2 * np.pi * (history.clock.local(starts) % DAY) / DAY
    inputs = [
        np.ones(starts.shape),
        *(wave(turns * angle) for turns in (1, 2, 3) for wave in (np.sin, np.cos)),
        now - known_mean(points[8:]),
        after - now,
        now - before,
        errors[0],
        known_mean(errors[:8]),
        known_mean(errors[8:]),
        errors[8] * np.exp(-lead / (3 * HOUR)),
        errors[8] * np.exp(-lead / DAY),
    ]
    return np.nan_to_num(np.stack(inputs, axis=-1))
