"""What a weather forecast says of a period: the wind around it, direction, shear and the clock."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.history.history import History
from spancast.methods.generation.blocks import Block, Blocks, waves
from spancast.methods.generation.past import PastPeriods
from spancast.methods.generation.scale import Scale
from spancast.methods.generation.weather_inputs import Term, WeatherInputs
from spancast.methods.wind.hub_wind import nearest_hub
from spancast.weather.names import wind_directions, wind_vectors

_HOURS_AROUND = np.array([-11, -8, *range(-5, 6), 8, 11])
"""The hours from a period at which its weather is read, since forecasts are often early or late."""
_CENTRE = len(_HOURS_AROUND) // 2
_SMOOTHINGS = np.exp(-0.5 * ((_HOURS_AROUND - np.array([[0], [-2], [2], [-5], [5]])) / 1.5) ** 2)
_SMOOTHINGS = np.vstack(
    [_SMOOTHINGS, np.exp(-0.5 * (_HOURS_AROUND / 7) ** 2) * np.gradient(_HOURS_AROUND)]
)
_SMOOTHINGS /= _SMOOTHINGS.sum(axis=1, keepdims=True)
"""Means over the hours: about the period; 2 and 5 hours before and after it; the whole day."""
_SECTORS = np.array([wave(np.arange(12) * np.pi / 6) for wave in (np.sin, np.cos)])
"""The unit vectors of twelve wind directions."""
_CURVE_LEVELS = [0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995]
"""The quantiles of a channel at which its broken-line power curve may bend."""
_STIFFNESS, _MIX_PRIOR, _FEW_CHANNELS = 30, 20, 3
"""The penalty on a curve's bends; the ridge on the curves' mix; and the number of channels beyond
which the networks get more weight decay."""
_MOST_RANKED, _LEAST_CORRELATION, _MOST_OTHERS, _MOST_SAMPLES = 24, 0.2, 12, 9000
"""The most channels that get a curve, and the correlation with power that they need; the most other
columns; and the most periods that the curves are fitted to."""
_RUNNING, _ABOVE_SEEN, _ABOVE_MEDIAN = 0.5, 1.15, 3
"""A farm above this share of full power is running. Its cut-out is at least this multiple of the
speeds at which it ran, and this multiple of a median speed that cannot be in m/s."""
_WINDIEST_MEDIAN = 12.5
"""A higher median speed is not in m/s."""


@dataclass
class WindInputs(WeatherInputs):
    """A wind farm's weather as inputs. A channel is the speed of a wind vector, or any other
    column.

    The channels that follow the power each get a power curve, and the mix of those is the baseline.
    """

    lookahead = int(_HOURS_AROUND[-1] + 1) * HOUR
    terms = (
        Term(
            0.8,
            100,
            {
                "baseline": 2.2,
                "hour": 2.8,
                "trend": 4,
                "day's wind": 4,
                "direction": 1.5,
                "shear": 2.5,
            },
        ),
        Term(0.5, 60, {"direction": 0.8, "baseline": 2.9}),
        Term(0.25, 30, {"hour": 1.4, "baseline": 2.2}),
    )

    vectors: list[list[int]]
    """The places of each vector's eastward and northward columns. `plain` has those of the
    others."""
    plain: list[int]
    directions: list[list[int]]
    """The places of each direction's sine and cosine."""
    ranked: list[int]
    """The channels that follow the farm's power, best first."""
    others: list[int]
    curves: FloatArray
    """(ranked, 2, knots): each one's values, and the warped power that is usual there."""
    mix: FloatArray
    """The weight of each one's curve in the baseline."""
    span: list[float]
    """The lowest and highest value of the best channel, and its standard deviation."""
    hub: int
    """Which of `nearest_hub` follows the power best."""
    runs_up_to: float
    """A hub speed under which the farm cannot have a cut-out."""

    @classmethod
    def fit(cls, history: History, scale: Scale, past: PastPeriods) -> Self | None:
        """Choose a wind farm's weather inputs from past periods. None if no column follows its
        power.

        The candidates, called channels, are each wind vector's speed and each plain column. They
        are ranked by their correlation with power. The best get a piecewise linear power curve
        each, and a ridge regression mixes those curves.
        """
        names, columns, power = history.ahead_names, past.columns, past.warped
        vectors = wind_vectors(names)
        directions = wind_directions(names)
        paired = {place for pair in vectors + directions for place in pair}
        plain = [place for place in range(len(names)) if place not in paired]
        channels = _channels(columns, vectors, plain).T
        strengths = np.array([_correlation(channel, power) for channel in channels])
        order = [int(at) for at in np.argsort(-strengths, kind="stable") if strengths[at] > 0]
        if not order:
            return None
        count = min(max(int(np.sum(strengths > _LEAST_CORRELATION)), 1), _MOST_RANKED)
        ranked = order[:count]
        some = past.select(slice(None, None, len(power) // _MOST_SAMPLES + 1))
        around = _around(history, some.starts + history.period // 2, some.issued)
        smooth = _smoothed(_channels(around, vectors, plain)[..., ranked])[0].T
        curves = np.array([_power_curve(channel, some.warped) for channel in smooth])
        mix = _mix(_through(curves, smooth.T), some.warped)
        best = channels[ranked[0]]
        span = [float(measure(best)) for measure in (np.nanmin, np.nanmax, np.nanstd)]
        others, hub = order[count:][:_MOST_OTHERS], _hub(names, columns, scale.warp.inverse(power))
        return cls(vectors, plain, directions, ranked, others, curves, mix, span, *hub)

    @property
    def decay(self) -> float:
        return max(len(self.ranked) / _FEW_CHANNELS, 1)

    def selected(self, history: History) -> list[str]:
        names = history.ahead_names
        speeds = [f"the speed from {names[u]} and {names[v]}" for u, v in self.vectors]
        channels = speeds + [names[place] for place in self.plain]
        return [channels[at] for at in self.ranked]

    def expected(
        self, history: History, scale: Scale, moments: IntArray, issued: int | IntArray
    ) -> FloatArray:
        """A rough forecast of transformed power: the best weather input, read off its own power
        curve.

        It is NaN where there is no weather.
        """
        return np.asarray(np.interp(self._best(history, moments, issued), *self.curves[0]))

    def novelty(self, history: History, middles: IntArray, issued: IntArray) -> FloatArray:
        """How far the wind is above the strongest that was learned from, in standard deviations.

        Less wind than the least that was seen gives no less power, so it does not count.
        """
        lowest, highest, spread = self.span
        best = self._best(history, middles, issued)
        rises = self.curves[0, 1, -1] > self.curves[0, 1, 0]
        return np.asarray(np.fmax((best - highest if rises else lowest - best) / spread, 0))

    def _best(self, history: History, moments: IntArray, issued: int | IntArray) -> FloatArray:
        """The weather input that correlates best with power, as known at `issued`."""
        channels = _channels(history.ahead(moments, issued), self.vectors, self.plain)
        return channels[..., self.ranked[0]]

    def blocks(self, history: History, scale: Scale, middles: IntArray, issued: IntArray) -> Blocks:
        """Each period's inputs: the baseline, the wind in the hours around, the shear, the
        direction and the time of day."""
        columns = _around(history, middles, issued)
        channels = _channels(columns, self.vectors, self.plain)
        ranked = channels[..., self.ranked]
        smooth = _smoothed(ranked)[0]
        powers, each_hour = _through(self.curves, smooth), _through(self.curves, ranked)
        baseline, hourly = powers @ self.mix, each_hour @ self.mix
        _, *nearby, day = _smoothed(hourly) - baseline
        blocks = {
            "baseline": Block(baseline, noise=0.3, slope=0.4),
            "hours around": Block(
                np.column_stack([hourly[_CENTRE] - baseline, *nearby]), slope=0.1
            ),
            "trend": Block(nearby[1] - nearby[0], slope=0),
            "day's wind": Block(day, slope=0.1),
            "each hour": Block(np.hstack(list(each_hour[..., :2])), slope=0),
            "speed": Block(smooth[:, 0], noise=0.3),
            "other curves": Block(powers[:, 1:] - powers[:, :1]),
            "other columns": Block(channels[_CENTRE][:, self.others]),
            "hour": waves(middles, [DAY]),
            "half day": waves(middles, [DAY / 2]),
        }
        if len(self.ranked) > 1:
            shear = np.abs(ranked[..., 0]) / (np.abs(ranked[..., :2]).sum(axis=-1) + 1e-9)
            during, *others = _smoothed(shear)
            blocks["shear"] = Block(during, slope=0.2)
            blocks["shear around"] = Block(np.column_stack([shear[_CENTRE], *others]))
        vectors = [self.vectors[at] for at in self.ranked + self.others if at < len(self.vectors)]
        if pairs := vectors + self.directions[:_MOST_OTHERS]:
            blocks |= _direction_blocks(columns[..., np.ravel(pairs)], baseline)
        return blocks


def _direction_blocks(components: FloatArray, baseline: FloatArray) -> Blocks:
    """Inputs from the wind's direction, on which a farm's wakes depend, and from how it turns.

    The last axis of `components` has pairs of eastward and northward parts, the best pair first.
    """
    means = _smoothed(components)
    units = means[..., :2] / (np.hypot(means[..., :1], means[..., 1:2]) + 0.1)
    # A von Mises bump for each of twelve directions. It fades towards a calm, where the baseline is
    # about -0.7.
    sectors = np.exp(5 * (units[0] @ _SECTORS - 1)) * np.minimum(baseline[:, None] + 0.7, 0.7)
    blocks = {
        "direction": Block(np.sqrt(2) * units[0], standardise=False),
        "veer": Block(np.sqrt(2) * (units[2] - units[1]), standardise=False),
        "sectors": Block(sectors, slope=0),
        "components": Block(means[0]),
        "components around": Block(np.hstack([components[_CENTRE, :, :4], *means[3:5, :, :4]])),
    }
    if components.shape[-1] > 2:
        # The wind turns with height where the air is stable.
        u, v, next_u, next_v = means[0, :, :4].T
        sine = (u * next_v - v * next_u) / (np.hypot(u, v) * np.hypot(next_u, next_v) + 1)
        blocks["turn"] = Block(np.arcsinh(10 * sine))
    return blocks


def _around(history: History, middles: IntArray, issued: IntArray) -> FloatArray:
    """The weather in the hours around each period, in the shape (hours, periods, columns).

    Past the end of a forecast, its last values stand.
    """
    columns = history.ahead(middles + HOUR * _HOURS_AROUND[:, None], issued)
    if np.isnan(columns).any():
        for side in (columns[_CENTRE:], columns[_CENTRE::-1]):
            for nearer, further in pairwise(side):
                np.copyto(further, nearer, where=np.isnan(further))
    return columns


def _smoothed(hours: FloatArray) -> FloatArray:
    """Replace the first axis, of the hours around a period, by the means of `_SMOOTHINGS`."""
    means = _SMOOTHINGS @ hours.reshape(len(hours), math.prod(hours.shape[1:]))
    return np.asarray(means.reshape(len(_SMOOTHINGS), *hours.shape[1:]))


def _through(curves: FloatArray, channels: FloatArray) -> FloatArray:
    """Read each weather input (last axis) off its own power curve.

    Where one is missing, it takes the power of the first, which is the best.
    """
    powers = np.stack([np.interp(channels[..., at], *curve) for at, curve in enumerate(curves)], -1)
    return np.where(np.isnan(powers), powers[..., :1], powers)


def _mix(powers: FloatArray, actual: FloatArray) -> FloatArray:
    """The weights, which sum to one, with which the columns of `powers` best give the `actual`
    power.

    Each column is one weather input's power curve. A ridge penalty draws all the weight towards the
    first.
    """
    known = ~np.isnan(powers[:, 0])
    gaps, errors = powers[known, 1:] - powers[known, :1], actual[known] - powers[known, 0]
    ridge = _MIX_PRIOR * np.eye(gaps.shape[1])
    weights = np.linalg.solve(gaps.T @ gaps + ridge, gaps.T @ errors)
    return np.concatenate([[1 - weights.sum()], weights])


def _hub(names: list[str], columns: FloatArray, shares: FloatArray) -> tuple[int, float]:
    """The index of the hub-height speed that follows the power best, and a lower bound on the cut-
    out.

    The bound is a little above the sixth highest speed at which the farm gave over half its power.
    It is raised for a column whose median is too high for m/s, so that another unit stops nothing
    by mistake.
    """
    speeds = [one.speed(columns) for one in nearest_hub(names)]
    if not speeds:
        return 0, 0.0
    best = int(np.argmax([_correlation(speed, shares) for speed in speeds]))
    known = speeds[best][~np.isnan(speeds[best])]
    running = np.sort(speeds[best][(shares > _RUNNING) & (speeds[best] > 0)])
    seen = _ABOVE_SEEN * running[-6:].min(initial=np.inf) if len(running) else 0
    median = np.median(known) if len(known) else 0
    return best, float(max(seen, _ABOVE_MEDIAN * median * (median > _WINDIEST_MEDIAN)))


def _channels(columns: FloatArray, vectors: list[list[int]], plain: list[int]) -> FloatArray:
    """The speed of each wind vector, and then the plain columns, on the last axis."""
    east, north = (columns.take([vector[part] for vector in vectors], axis=-1) for part in (0, 1))
    return np.concatenate([np.sqrt(east * east + north * north), columns[..., plain]], axis=-1)


def _power_curve(channel: FloatArray, power: FloatArray) -> FloatArray:
    """Fit a piecewise linear power curve to one weather input, `channel`, with a penalty on its
    bends.

    Returns two rows: the input's values at the bends, and the power there. An input that never
    varies gets a flat curve.
    """
    known = ~np.isnan(channel)
    channel, power = channel[known], power[known]
    if len(np.unique(channel)) < 2:
        return np.array([np.arange(len(_CURVE_LEVELS)), np.zeros(len(_CURVE_LEVELS))], float)
    spread = channel.std()
    knots = np.quantile(channel, _CURVE_LEVELS) + 0.01 * spread * np.arange(len(_CURVE_LEVELS))
    shares = np.array([np.interp(channel, knots, peak) for peak in np.eye(len(knots))])
    slopes = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None] * spread
    bends = np.diff(slopes, axis=0)
    heights = np.linalg.solve(shares @ shares.T + _STIFFNESS * bends.T @ bends, shares @ power)
    return np.array([knots, heights])


def _correlation(channel: FloatArray, power: FloatArray) -> float:
    """A weather input's absolute correlation with power, times the share of it that is known."""
    known = ~np.isnan(channel)
    if known.sum() < 2 or np.ptp(channel[known]) == 0 or np.ptp(power[known]) == 0:
        return 0
    return float(abs(np.corrcoef(channel[known], power[known])[0, 1]) * known.mean())
