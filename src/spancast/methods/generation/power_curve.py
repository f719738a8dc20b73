"""A plant's power as a smooth function of the weather, and how far it has lately run off that."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from spancast.arrays import HOUR, FloatArray, IntArray
from spancast.history.history import History
from spancast.history.vintages import Feed
from spancast.methods.generation.blocks import Block, Blocks, stack, standardiser_of, widths
from spancast.methods.generation.past import (
    PastPeriods,
    hourly_starts,
    in_long_stop,
    past_periods,
    spacing,
)
from spancast.methods.generation.scale import Scale
from spancast.methods.generation.weather_inputs import WeatherInputs
from spancast.models.sparse_process import Kernel, SparseProcess
from spancast.models.transforms import Standardiser
from spancast.quality.flags import Flag

HALF_LIVES = np.array([4, 24, 200]) * HOUR
"""Of the running means of the curve's errors, which follow a front, a day's bias and a slow
drift."""
_NOISE, _AMPLE_HOURS = 6, 9000
"""The variance of an hour's error against a kernel of amplitude one, with ample history. Hours are
not independent, and a short history is trusted less."""
_LEAST_SIZE = 0.1
"""The room for error that even a calm leaves, in warped power."""
_UNDER_CAP, _LEAST_IN_SERVICE = 0.8, 0.25
"""An outage's hour counts towards the errors if power was expected under this share of the cap, and
if this share of the plant was in service."""


@dataclass
class CurveValues:
    """What the power curve makes of some periods' weather."""

    inputs: FloatArray
    """(periods, inputs), standardised."""
    warped: FloatArray
    """The expected warped share."""
    sizes: FloatArray
    """How far the plant may differ from that, against the usual. A calm leaves little room."""

    def take(self, rows: IntArray) -> "CurveValues":
        return CurveValues(self.inputs[rows], self.warped[rows], self.sizes[rows])


@dataclass
class CurveErrors:
    """How the plant ran against the power curve, at the end of each hour."""

    ends: IntArray
    levels: FloatArray
    """The exponentially weighted mean of the errors at each of the `HALF_LIVES`."""
    curve: FloatArray
    """The expected warped share. NaN for an hour that is not learned from."""

    def places(self, moments: IntArray) -> IntArray:
        """The row of the last hour that had ended by each moment."""
        return np.maximum(self.ends.searchsorted(moments, "right") - 1, 0)


@dataclass
class PowerCurve:
    """The expected warped share, given the weather: the kind's own rough baseline, plus a sparse
    Gaussian process for what that leaves. It goes on learning hour by hour."""

    standardiser: Standardiser
    process: SparseProcess
    lowest: float
    usual: float
    """The lowest baseline, and its mean."""
    usual_weight: float
    """The mean sample weight of the first periods, to which later ones are scaled."""
    lead: int
    """How far ahead the weather that it learns from was forecast."""
    learned_until: int
    """The start of the first period not yet learned."""
    levels: FloatArray
    """`CurveErrors.levels` at that moment."""
    hours: int = 0
    """How many periods it has learned."""

    @classmethod
    def fit(
        cls,
        history: History,
        scale: Scale,
        predictors: WeatherInputs,
        past: PastPeriods,
        lead: int,
        until: int,
        rng: np.random.Generator,
    ) -> tuple[Self, CurveErrors, Blocks]:
        """Fit a sparse Gaussian process to what the rough baseline leaves of the power in `past`.

        Inducing points are drawn from those periods by their weights. The periods start before
        `until`, and their weather was forecast `lead` seconds ahead. Returns the curve, its running
        errors on them, and their inputs.
        """
        blocks = _blocks(history, scale, predictors, past.starts, past.issued)
        standardiser, baseline = standardiser_of(blocks), blocks["baseline"].values
        inputs = standardiser(stack(blocks))
        chances = past.weights / past.weights.sum()
        kernels = []
        for term in predictors.terms:
            if next(iter(term.lengths)) in blocks:
                lengths = np.repeat(
                    [term.lengths.get(name, np.inf) for name in blocks], widths(blocks)
                )
                rows = rng.choice(len(inputs), min(term.centres, len(inputs)), False, chances)
                kernels.append(Kernel.at(inputs[rows], lengths, term.amplitude))
        slopes = np.repeat([block.slope for block in blocks.values()], widths(blocks))
        process = SparseProcess.prior(slopes, kernels, _NOISE * (_AMPLE_HOURS / len(inputs)) ** 0.4)
        limits = float(baseline.min()), float(baseline.mean()), float(past.weights.mean())
        first = int(past.starts[0])
        curve = cls(standardiser, process, *limits, lead, first, np.zeros(len(HALF_LIVES)))

        sizes = curve._sizes(baseline)
        features = process.features(inputs, sizes)
        process.partial_fit(features, past.warped - baseline, past.weights / curve.usual_weight)
        fitted = CurveValues(inputs, baseline + features @ process.weights, sizes)
        errors = curve._errors(history, past, fitted, until)
        curve.learned_until, curve.levels, curve.hours = until, errors.levels[-1], len(inputs)
        return curve, errors, blocks

    def partial_fit(
        self, history: History, scale: Scale, predictors: WeatherInputs, until: int
    ) -> None:
        """Update the curve and its running errors with the periods that start before `until` and
        are new.

        A period in a partial outage moves the running errors, but not the curve.
        """
        if until <= self.learned_until:
            return
        past = learnable(
            history, scale, predictors, self.learned_until, until, self.lead, in_outages=True
        )
        blocks = _blocks(history, scale, predictors, past.starts, past.issued)
        weather, features = self._weather(blocks)
        self.levels = self._errors(history, past, weather, until).levels[-1]
        whole = ~np.isnan(history.periods(past.starts).low)
        self.learned_until, self.hours = until, self.hours + int(whole.sum())
        targets = past.warped - blocks["baseline"].values
        self.process.partial_fit(features, targets, whole * past.weights / self.usual_weight)

    def weather(
        self,
        history: History,
        scale: Scale,
        predictors: WeatherInputs,
        starts: IntArray,
        issued: IntArray,
    ) -> CurveValues:
        """The curve's values for these periods, from their weather as it was known at `issued`."""
        return self._weather(_blocks(history, scale, predictors, starts, issued))[0]

    def weather_and_errors(
        self,
        history: History,
        scale: Scale,
        predictors: WeatherInputs,
        starts: IntArray,
        issued: IntArray,
        latest: int,
    ) -> tuple[CurveValues, CurveErrors]:
        """The curve's values for the periods at `starts`, and its running errors up to `latest`.

        The weather is as known at `issued`. `latest` is the end of the last reading: the errors are
        carried on to it over the hours not yet learned, without changing the curve.
        """
        until = latest - history.period + 1
        past = learnable(
            history,
            scale,
            predictors,
            self.learned_until,
            until,
            self.lead,
            in_outages=True,
            hindsight=False,
        )
        both = self.weather(
            history,
            scale,
            predictors,
            np.append(starts, past.starts),
            np.append(issued, past.issued),
        )
        rows = np.arange(len(both.warped))
        errors = self._errors(history, past, both.take(rows[len(starts) :]), until)
        return both.take(rows[: len(starts)]), errors

    def _sizes(self, baseline: FloatArray) -> FloatArray:
        """A factor, up to 1, on how far the power may differ from each value of the rough baseline.

        It is 1 from the mean baseline upwards, and falls towards the lowest, as a calm leaves
        little room for error.
        """
        room = np.maximum(baseline - self.lowest, 0) + _LEAST_SIZE
        return np.asarray(np.minimum(room / (self.usual - self.lowest + _LEAST_SIZE), 1))

    def _weather(self, blocks: Blocks) -> tuple[CurveValues, FloatArray]:
        """The curve's values for these inputs, and the Gaussian process's features of them."""
        inputs, baseline = self.standardiser(stack(blocks)), blocks["baseline"].values
        sizes = self._sizes(baseline)
        features = self.process.features(inputs, sizes)
        return CurveValues(inputs, baseline + features @ self.process.weights, sizes), features

    def _errors(
        self, history: History, past: PastPeriods, weather: CurveValues, until: int
    ) -> CurveErrors:
        """Carry the running means of the errors on from `learned_until`, over these past periods.

        The first row is their state at that moment. In a gap they fade towards zero.
        """
        every = spacing(history)
        starts = hourly_starts(history, self.learned_until - every, max(until, self.learned_until))
        errors, curve = np.zeros((len(starts), len(self.levels))), np.full(len(starts), np.nan)
        rows = starts.searchsorted(past.starts)
        weights = weather.sizes * past.weights / self.usual_weight
        errors[rows] = (weights * (past.warped - weather.warped))[:, None]
        curve[rows] = weather.warped
        levels = exponential_means(self.levels, errors[1:], 0.5 ** (every / HALF_LIVES))
        return CurveErrors(starts + history.period, levels, curve)


def exponential_means(first: FloatArray, values: FloatArray, kept: FloatArray) -> FloatArray:
    """Exponentially weighted means down the rows of `values`, which start from the row `first`.

    Each column keeps its own share, `kept`, of the mean before. The result has one row more than
    `values`. It is found by a doubling scan, with no loop over the rows.
    """
    means, lag = np.vstack([first, values * (1 - kept)]), 1
    while lag < len(means):
        means[lag:] += kept**lag * means[:-lag]
        lag *= 2
    return means


def learnable(
    history: History,
    scale: Scale,
    predictors: WeatherInputs,
    first: int,
    until: int,
    lead: int,
    in_outages: bool = False,
    hindsight: bool = True,
) -> PastPeriods:
    """The training examples from `first` to `until`: periods of free running with usable weather.

    The weather is as forecast `lead` seconds ahead, and long unexplained stops are left out.
    `in_outages` adds periods of partial outage in which the power was not expected to reach the
    cap. Without `hindsight`, a stop is left out only from the moment that it has grown long.
    """
    in_outages &= history.has_plan(Feed.AVAILABLE)
    starts = hourly_starts(history, first, until)
    past = past_periods(history, scale, starts, lead, Flag.CAPPED if in_outages else Flag.OK)
    starts = past.starts
    expected = predictors.expected(history, scale, starts + history.period // 2, past.issued)
    free = ~np.isnan(expected)
    if in_outages:
        scales = scale.at(history, starts, history.period, starts)
        share = scale.share_in_service(history, starts, history.period, starts, starts)
        room = scale.warp.inverse(expected) * scales < _UNDER_CAP * history.cap(starts, starts)
        derated = room & (share > _LEAST_IN_SERVICE) & (share < 1)
        free &= derated | ~np.isnan(history.periods(starts).low)
    stopped = in_long_stop(
        history, scale, partial(predictors.promised, history, scale), starts, hindsight
    )
    return past.select(free & ~stopped)


def _blocks(
    history: History, scale: Scale, predictors: WeatherInputs, starts: IntArray, issued: IntArray
) -> Blocks:
    """The curve's inputs for these periods, which always include the block "baseline"."""
    middles = starts + history.period // 2
    blocks = predictors.blocks(history, scale, middles, issued)
    if "baseline" not in blocks:
        blocks["baseline"] = Block(predictors.expected(history, scale, middles, issued))
    return blocks
