"""A plant's power as a smooth function of the weather, and how far it has lately run off that."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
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

HALF_LIVES, _DRIFT_HALF_LIFE = np.array([4, 24, 200]) * HOUR, 30 * DAY
_NOISE, _AMPLE_HOURS = 6, 9000
"""The variance of an hour's error against a kernel of amplitude one, with ample history. Hours are
not independent, and a short history is trusted less."""
_LEAST_SIZE = 0.1
_UNDER_CAP, _LEAST_IN_SERVICE = 0.8, 0.25


@dataclass
class Weather:
    """What the weather says of some periods."""

    inputs: FloatArray
    """(periods, inputs), standardised."""
    warped: FloatArray
    """The expected warped share."""
    sizes: FloatArray
    """How far the plant may differ from that, against the usual. A calm leaves little room."""

    def take(self, rows: IntArray) -> "Weather":
        return Weather(self.inputs[rows], self.warped[rows], self.sizes[rows])


@dataclass
class Errors:
    """How the plant ran against the curve, at the end of each hour."""

    ends: IntArray
    levels: FloatArray
    """Exponentially weighted means: of the errors at each of the HALF_LIVES, and then of their
    products with each drifting input."""
    curve: FloatArray
    """The expected warped share. NaN for an hour that is not learned from."""

    def places(self, moments: IntArray) -> IntArray:
        return np.maximum(self.ends.searchsorted(moments, "right") - 1, 0)


@dataclass
class PowerCurve:
    """The kind's baseline, plus a Gaussian process for what that leaves."""

    standardiser: Standardiser
    process: SparseProcess
    lowest: float
    usual: float
    """The lowest baseline, and its mean."""
    usual_weight: float
    drifting: IntArray
    """The places of the inputs whose effect is followed."""
    lead: int
    """How far ahead the weather that it learns from was forecast."""
    learned_until: int
    """The start of the first period not yet learned."""
    levels: FloatArray
    """`Errors.levels` at that moment."""
    hours: int = 0
    """How many periods it has learned."""

    @classmethod
    def fit(
        cls,
        history: History,
        scale: Scale,
        source: WeatherInputs,
        past: PastPeriods,
        lead: int,
        until: int,
        rng: np.random.Generator,
    ) -> tuple[Self, Errors, Blocks]:
        """From `past`, whose periods start before `until`. Also gives their errors and inputs."""
        blocks = _blocks(history, scale, source, past.starts, past.issued)
        standardiser, baseline = standardiser_of(blocks), blocks["baseline"].values
        inputs = standardiser(stack(blocks))
        chances = past.weights / past.weights.sum()
        kernels = []
        for term in source.terms:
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
        drifting = np.flatnonzero(
            np.repeat([name in source.drifting for name in blocks], widths(blocks))
        )
        levels = np.zeros(len(HALF_LIVES) + len(drifting))
        curve = cls(standardiser, process, *limits, drifting, lead, first, levels)

        sizes = curve._sizes(baseline)
        features = process.features(inputs, sizes)
        process.partial_fit(features, past.warped - baseline, past.weights / curve.usual_weight)
        fitted = Weather(inputs, baseline + features @ process.weights, sizes)
        errors = curve._errors(history, past, fitted, until)
        curve.learned_until, curve.levels, curve.hours = until, errors.levels[-1], len(inputs)
        return curve, errors, blocks

    def partial_fit(
        self, history: History, scale: Scale, source: WeatherInputs, until: int
    ) -> None:
        """Learn the periods that start before `until`. Those in outages only add errors."""
        if until <= self.learned_until:
            return
        past = learnable(
            history, scale, source, self.learned_until, until, self.lead, in_outages=True
        )
        blocks = _blocks(history, scale, source, past.starts, past.issued)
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
        source: WeatherInputs,
        starts: IntArray,
        issued: IntArray,
    ) -> Weather:
        return self._weather(_blocks(history, scale, source, starts, issued))[0]

    def weather_and_errors(
        self,
        history: History,
        scale: Scale,
        source: WeatherInputs,
        starts: IntArray,
        issued: IntArray,
        latest: int,
    ) -> tuple[Weather, Errors]:
        """For these periods; and the errors from `learned_until` to the reading at `latest`."""
        until = latest - history.period + 1
        past = learnable(
            history,
            scale,
            source,
            self.learned_until,
            until,
            self.lead,
            in_outages=True,
            hindsight=False,
        )
        both = self.weather(
            history, scale, source, np.append(starts, past.starts), np.append(issued, past.issued)
        )
        rows = np.arange(len(both.warped))
        errors = self._errors(history, past, both.take(rows[len(starts) :]), until)
        return both.take(rows[: len(starts)]), errors

    def carried(self, levels: FloatArray, weather: Weather) -> FloatArray:
        """(periods, 4) What the levels of past errors and their drift suggest here."""
        plain, drifts = np.split(levels, [len(HALF_LIVES)], axis=1)
        drift = (drifts * weather.inputs[:, self.drifting]).sum(axis=1)
        return np.column_stack([plain, drift]) * weather.sizes[:, None]

    def _sizes(self, baseline: FloatArray) -> FloatArray:
        room = np.maximum(baseline - self.lowest, 0) + _LEAST_SIZE
        return np.asarray(np.minimum(room / (self.usual - self.lowest + _LEAST_SIZE), 1))

    def _weather(self, blocks: Blocks) -> tuple[Weather, FloatArray]:
        inputs, baseline = self.standardiser(stack(blocks)), blocks["baseline"].values
        sizes = self._sizes(baseline)
        features = self.process.features(inputs, sizes)
        return Weather(inputs, baseline + features @ self.process.weights, sizes), features

    def _errors(self, history: History, past: PastPeriods, weather: Weather, until: int) -> Errors:
        """The first row is the state at `learned_until`. In a gap the levels fade."""
        every = spacing(history)
        starts = hourly_starts(history, self.learned_until - every, max(until, self.learned_until))
        errors, curve = np.zeros((len(starts), len(self.levels))), np.full(len(starts), np.nan)
        rows = starts.searchsorted(past.starts)
        weights = weather.sizes * past.weights / self.usual_weight
        errors[rows], curve[rows] = (
            (weights * (past.warped - weather.warped))[:, None],
            weather.warped,
        )
        errors[rows, len(HALF_LIVES) :] *= weather.inputs[:, self.drifting]
        half_lives = np.append(HALF_LIVES, np.full(len(self.drifting), _DRIFT_HALF_LIFE))
        levels = exponential_means(self.levels, errors[1:], 0.5 ** (every / half_lives))
        return Errors(starts + history.period, levels, curve)


def exponential_means(first: FloatArray, values: FloatArray, kept: FloatArray) -> FloatArray:
    """(1 + values, kept) Each mean keeps a share of the one before. Found by a doubling scan."""
    means, lag = np.vstack([first, values * (1 - kept)]), 1
    while lag < len(means):
        means[lag:] += kept**lag * means[:-lag]
        lag *= 2
    return means


def learnable(
    history: History,
    scale: Scale,
    source: WeatherInputs,
    first: int,
    until: int,
    lead: int,
    in_outages: bool = False,
    hindsight: bool = True,
) -> PastPeriods:
    """The periods between two starts in which the plant ran freely and the weather is usable.

    `in_outages` adds those in which part of it ran, and was not expected to reach a cap.
    Without `hindsight`, no period's place depends on later readings.
    """
    in_outages &= history.has_plan(Feed.AVAILABLE)
    starts = hourly_starts(history, first, until)
    past = past_periods(history, scale, starts, lead, Flag.CAPPED if in_outages else Flag.OK)
    starts = past.starts
    expected = source.expected(history, scale, starts + history.period // 2, past.issued)
    free = ~np.isnan(expected)
    if in_outages:
        scales = scale.at(history, starts, history.period, starts)
        share = scale.share_in_service(history, starts, history.period, starts, starts)
        room = scale.warp.inverse(expected) * scales < _UNDER_CAP * history.cap(starts, starts)
        derated = room & (share > _LEAST_IN_SERVICE) & (share < 1)
        free &= derated | ~np.isnan(history.periods(starts).low)
    stopped = in_long_stop(
        history, scale, partial(source.promised, history, scale), starts, hindsight
    )
    return past.select(free & ~stopped)


def _blocks(
    history: History, scale: Scale, source: WeatherInputs, starts: IntArray, issued: IntArray
) -> Blocks:
    middles = starts + history.period // 2
    blocks = source.blocks(history, scale, middles, issued)
    if "baseline" not in blocks:
        blocks["baseline"] = Block(source.expected(history, scale, middles, issued))
    return blocks
