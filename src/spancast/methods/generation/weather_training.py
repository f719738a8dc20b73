"""Train the model that forecasts from the weather, on forecasts as they stood at the time."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.blending.handover import best_handover
from spancast.calibration.knots import LEVELS, MEDIAN
from spancast.history.history import History
from spancast.methods.generation.blocks import noise_of
from spancast.methods.generation.effort import is_day_ahead, weather_effort
from spancast.methods.generation.past import PastPeriods, hourly_starts, past_periods, spacing
from spancast.methods.generation.power_curve import CurveErrors, PowerCurve, learnable
from spancast.methods.generation.recent_model import RecentModel
from spancast.methods.generation.scale import Scale
from spancast.methods.generation.signals import Signals, last_informative
from spancast.methods.generation.weather_inputs import Targets, WeatherInputs
from spancast.methods.generation.weather_model import (
    SIZE,
    ErrorTable,
    TargetInputs,
    WeatherModel,
    band_inputs,
    error_quantiles,
    same_weather,
)
from spancast.methods.schedule import Schedule
from spancast.models import quantile_training
from spancast.models.intervalnet import gradient as interval_training
from spancast.models.intervalnet.measures import Examples
from spancast.models.intervalnet.network import IntervalNet
from spancast.models.quantile_training import QuantileExamples
from spancast.models.quantilenet import QuantileNet
from spancast.models.training import falling_rates
from spancast.options import ForecastOptions

_SHORT_LEADS, _WITHOUT_READINGS = 0.3, 0.1
"""The shares of examples that are drawn at short leads, and that are made without readings."""
_AMPLE_HISTORY = 10_000 * HOUR
"""The history for which the noise and the weight decay below are set. A shorter one gets more."""
_NOISE, _GUIDE_NOISE, _DECAY = 0.11, 0.05, 0.3
"""The training noise of the weather's inputs and of the others, and the weight decay."""
_USUAL_PERSISTENCE, _PERSISTENCE_PRIOR = np.array([0.5, 0.15, 0.35, 0.25]), 60 * DAY
"""How much of each recent error usually carries on, and the history that this prior counts for."""
_TABLE_CENTRES, _TABLE_BANDWIDTH, _OUT_OF_SAMPLE = 14, 0.1, 1.05
"""The levels in the table of errors, its kernel's width in warped power, and the factor by which
new errors are larger than fitted ones."""
_BAND_ROWS = 2000
"""The examples on which the range band and the handover are fitted."""
_GROWTH, _LONGEST_USE = 1 / 2, 180 * DAY
"""It is fitted afresh when there is this much more to learn from, or after this long."""


@dataclass
class WeatherTrainer:
    """Trains on the periods that ended by `now` and have a weather forecast."""

    history: History
    scale: Scale
    options: ForecastOptions
    now: int
    rng: np.random.Generator
    recent: RecentModel | None
    handover: int
    """The kind's usual lead at which the weather weighs as much as the readings."""

    def fit(
        self, kind: type[WeatherInputs], shortest: int
    ) -> tuple[WeatherInputs, WeatherModel] | None:
        """Choose the weather's inputs, fit the power curve, and train the networks on what it
        leaves.

        Returns None while readings and weather overlap for less than `shortest` seconds.
        """
        history, scale = self.history, self.scale
        until, lead = kind.learned_until(self.now), min(self.options.reach // 2, DAY)
        past = past_periods(history, scale, hourly_starts(history, history.start, until), lead)
        if _span(history, past) < shortest or not (predictors := kind.fit(history, scale, past)):
            return None
        free = learnable(history, scale, predictors, history.start, until, lead)
        if len(free.starts) < 0.99 * len(past.starts):  # a first curve was needed to find the stops
            predictors = kind.fit(history, scale, free) if len(free.starts) else None
            free = (
                learnable(history, scale, predictors, history.start, until, lead)
                if predictors
                else free
            )
        if predictors is None or (span := _span(history, free)) < shortest:
            return None
        self.effort = weather_effort(self.options, span)
        curve, errors, blocks = PowerCurve.fit(
            history, scale, predictors, free, lead, until, self.rng
        )
        known, rows = self._pool(predictors, curve, errors, free)
        model = self._trained(
            curve, known, free.weights[rows], noise_of(blocks), predictors.decay, span
        )
        return predictors, model

    def _pool(
        self, predictors: WeatherInputs, curve: PowerCurve, errors: CurveErrors, past: PastPeriods
    ) -> tuple[TargetInputs, IntArray]:
        """Draw past periods to train on, each as a forecast at a random lead would have seen it.

        Short leads are favoured, half the examples have the readings' delay, and some get a lead of
        30 days, at which readings say nothing. Returns their inputs, and their rows in `past`.
        """
        history, scale, rng = self.history, self.scale, self.rng
        period, size = history.period, self.effort.rows
        rows = np.sort(rng.integers(len(past.starts), size=size))
        starts = past.starts[rows]
        short = np.exp(rng.uniform(np.log(period), np.log(DAY), size)) - period
        usual = rng.uniform(0, np.clip(self.options.reach, DAY, 10 * DAY), size)
        share = _SHORT_LEADS / 2 if is_day_ahead(self.options) else _SHORT_LEADS
        ahead = np.where(rng.random(size) < share, short, usual).astype(np.int64)
        issued = history.floor(starts - ahead + period - 1)
        unknown = np.isnan(predictors.expected(history, scale, starts + period // 2, issued))
        issued[unknown] = past.issued[rows[unknown]]
        delays = Schedule(history, self.options).delay * rng.integers(2, size=size)
        latest = last_informative(history, scale, history.latest(history.known_by(issued - delays)))
        lead = np.where(rng.random(size) < _WITHOUT_READINGS, 30 * DAY, starts + period - latest)
        distinct, repeats = same_weather(history, starts, issued)
        weather = curve.weather(history, scale, predictors, starts[distinct], issued[distinct])
        targets = Targets(starts, issued, latest, lead)
        return TargetInputs.of(history, scale, targets, weather.take(repeats), errors), rows

    def _trained(
        self,
        curve: PowerCurve,
        known: TargetInputs,
        weights: FloatArray,
        noise: FloatArray,
        decay: float,
        span: int,
    ) -> WeatherModel:
        """Build the model around a curve: the errors' persistence, their table, the two networks,
        and the lead at which it takes over from the readings.

        `noise` is that of each weather input, `decay` a factor on the weight decay, and `span` the
        seconds of history.
        """
        history, scale, effort, f32 = self.history, self.scale, self.effort, np.float32
        starts, lead = known.targets.start, known.targets.lead
        outcomes = history.periods(starts)
        scales = scale.in_service_at(history, starts, history.period, starts)
        mean, low, high = (
            scale.warp.forward(power / scales)
            for power in (outcomes.mean, *outcomes.interval(self.options.intervals))
        )
        weights = (weights / weights.mean()).astype(f32)
        persistence = _persistence(known.errors, mean - known.weather.warped, weights, span)
        centre = known.weather.warped + known.errors @ persistence
        far = lead >= np.median(lead) / 2
        table = _error_table(centre[far], (mean - centre)[far], weights[far])

        inputs = known.inputs(centre).astype(f32)
        # A short history needs more noise and more weight decay.
        scarcity = _AMPLE_HISTORY / span
        guide_noise = noise_of(known.guides(centre)) * _GUIDE_NOISE
        noises = np.concatenate([noise * _NOISE * scarcity**0.5, guide_noise]).astype(f32)
        targets = ((mean - centre) / SIZE).astype(f32)
        net = QuantileNet.create(inputs.shape[1], effort.hidden, 1, effort.members, self.rng)
        examples = QuantileExamples(inputs, targets[:, None], weights[:, None], noises)
        rates = falling_rates(effort.quantile_steps, 2e-2, 3e-3)
        quantile_training.train(
            net, examples, self.rng, rates, min(decay * _DECAY * scarcity**1.5, 10)
        )

        some = slice(None, None, max(len(inputs) // _BAND_ROWS, 1))
        errors = error_quantiles(net, table, inputs[some], centre[some], lead[some])
        band = self._band(
            centre[some, None] + errors, lead[some], low[some], high[some], weights[some]
        )
        refit_at = self.now + int(min(_GROWTH * span, _LONGEST_USE))
        model = WeatherModel(
            curve, persistence, table, net, band, span / curve.hours, refit_at, self.handover
        )
        # Choose the lead at which to hand over from the readings, on the examples at short leads.
        latest = known.targets.latest
        near = np.flatnonzero((lead <= 3 * self.handover) & (latest > history.start))
        if self.recent and len(near) and not is_day_ahead(self.options):
            near = near[:: len(near) // _BAND_ROWS + 1]
            signals = Signals.whole(history, scale)
            readings = self.recent.forecast(signals, latest[near], lead[near, None])[:, 0, :-2]
            weather = error_quantiles(net, table, inputs[near], centre[near], lead[near])
            weather += centre[near, None]
            model.handover = best_handover(self.handover, lead[near], readings, weather, mean[near])
        return model

    def _band(
        self,
        quantiles: FloatArray,
        lead: IntArray,
        low: FloatArray,
        high: FloatArray,
        weights: FloatArray,
    ) -> IntervalNet:
        """Train the interval network that gives a band for single readings from a period's
        `quantiles`.

        `low` and `high` are the ends of the interval that was read in each period. All three are in
        arcsine-transformed power.
        """
        f32, coverage = np.float32, self.options.coverage
        centres, radii = (part.astype(f32) for part in band_inputs(quantiles, lead))
        low, high = (
            ((end - quantiles[:, MEDIAN]) / SIZE).astype(f32)[:, None] for end in (low, high)
        )
        examples = Examples(centres, radii, low, high, weights, np.zeros(centres.shape[1], f32))
        net = IntervalNet.create(centres.shape[1], 1, self.rng, coverage)
        rates = falling_rates(self.effort.interval_steps, 2e-2, 2e-3)
        interval_training.train(net, examples, self.rng, rates, coverage, 0.1)
        return net


def _span(history: History, past: PastPeriods) -> int:
    """The seconds of history that these periods stand for.

    A gap of under a day, such as a night, counts in full, and a longer one as a single step.
    """
    gaps = np.diff(past.starts)
    return int(np.where(gaps < DAY, gaps, spacing(history)).sum())


def _persistence(
    errors: FloatArray, later: FloatArray, weights: FloatArray, span: int
) -> FloatArray:
    """How much of each recent error (columns of `errors`) carries on into the `later` one, from 0
    to 1.

    It is a weighted ridge regression, shrunk towards the usual values: the more so, the shorter the
    `span` of history in seconds.
    """
    gram, moments = (errors.T * weights) @ errors, (errors.T * weights) @ later
    prior = np.diag(gram) * _PERSISTENCE_PRIOR / span + 1e-9
    fitted = np.linalg.solve(gram + np.diag(prior), moments + prior * _USUAL_PERSISTENCE)
    return np.asarray(np.clip(fitted, 0, 1))


def _error_table(centres: FloatArray, errors: FloatArray, weights: FloatArray) -> ErrorTable:
    """The quantiles of the errors near each of several forecast levels, weighted by a Gaussian
    kernel."""
    grid, order = np.quantile(centres, np.linspace(0, 1, _TABLE_CENTRES)), np.argsort(errors)
    nearness = np.exp(-0.5 * ((centres[order] - grid[:, None]) / _TABLE_BANDWIDTH) ** 2) + 1e-3
    totals = np.cumsum(nearness * weights[order], axis=1)
    quantiles = [np.interp(LEVELS * total[-1], total, errors[order]) for total in totals]
    return ErrorTable(grid, _OUT_OF_SAMPLE * np.array(quantiles).T)
