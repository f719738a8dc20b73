"""Train the networks that forecast from the latest readings."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.methods.generation.blocks import noise_of, stack, standardiser_of
from spancast.methods.generation.effort import recent_effort
from spancast.methods.generation.observed_inputs import ObservedInputs, with_gaps
from spancast.methods.generation.recent_inputs import RecentInputs, recent_inputs
from spancast.methods.generation.recent_model import (
    RecentModel,
    as_intervals,
    roughness_by_lead,
    tabled_leads,
)
from spancast.methods.generation.signals import Signals
from spancast.models import quantile_training
from spancast.models.intervalnet import gradient as interval_training
from spancast.models.intervalnet.measures import Examples, Search, ShareScale
from spancast.models.intervalnet.network import IntervalNet
from spancast.models.intervalnet.refinement import refine
from spancast.models.quantile_training import QuantileExamples
from spancast.models.quantilenet import QuantileNet
from spancast.models.training import falling_rates
from spancast.options import ForecastOptions

_QUANTILE_RATES, _INTERVAL_RATES = (1.5e-2, 2e-3), (1e-2, 2e-3)
"""The first and last learning rates of each network. Updates use the last."""
_SEARCH_ROWS = 8000
"""The most examples on which NSGA-II judges a band."""
_RECENT_SHARE, _RECENT_SPAN = 0.15, 30 * DAY
"""An update draws this share of its examples from about the last month."""
_AMPLE_HISTORY = 10_000 * HOUR
"""The history for which the noise and the weight decay below are set. A shorter one gets more."""
_NOISE, _DECAY = 0.4, 0.35
_FIRST_LEADS_WEIGHTS, _NEAR_WEIGHT, _FAR_WEIGHT = (6, 2), 1.3, 0.15
"""The weight in the loss of the first two leads, of others up to six hours, and of later ones."""


def draw_origins(
    origins: IntArray,
    size: int,
    step: int,
    rng: np.random.Generator,
    recent_share: float = _RECENT_SHARE,
) -> IntArray:
    """Draw `size` forecast origins to train on, with replacement, and return them in order.

    `recent_share` of them have exponentially distributed ages, with a mean of a month, and the rest
    are uniform. `origins` are indices of readings, about `step` seconds apart.
    """
    ages = rng.exponential(_RECENT_SPAN / step, int(size * recent_share)).astype(np.int64)
    evenly = rng.integers(len(origins), size=size - len(ages))
    return origins[np.sort(np.concatenate([evenly, len(origins) - 1 - ages % len(origins)]))]


@dataclass
class _Pool:
    """A random sample of past forecasts to train on: their inputs, and what followed."""

    recent: RecentInputs
    changes: FloatArray
    """(3, rows, leads): the warped change to the period's mean, low and high. NaN if unknown."""
    weights: FloatArray
    """(rows, leads): each target's scale, as a share of full power."""


@dataclass
class RecentTrainer:
    """Trains on the readings that ended by `now`."""

    signals: Signals
    options: ForecastOptions
    now: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        """Keep the forecast origins whose next period had ended by `now`, and size the training to
        them.
        """
        history, origins = self.signals.history, self.signals.origins
        last = self.signals.places(np.asarray(self.now - history.period))
        self.origins = origins[: origins.searchsorted(last, "right")]
        self.span = int(self.signals.learnable.searchsorted(last, "right")) * history.step
        """The seconds of readings that there are to learn from."""
        self.effort = recent_effort(self.options)
        # A short history needs more noise and more weight decay.
        self.scarcity = _AMPLE_HISTORY / (max(len(self.origins), 1) * history.step)

    def fit(self) -> RecentModel:
        """Train a new model from random weights."""
        effort = self.effort
        leads = tabled_leads(self.signals.history.period)
        changes = np.abs(self.signals.change[self.origins])
        usual_change = float(np.nansum(changes) / len(changes)) + 1e-6
        observed = ObservedInputs.fit(self.signals, self.origins)
        pool = self._pool(leads, usual_change, observed, effort.rows, 0)
        sizes = np.abs(pool.changes[0] / roughness_by_lead(pool.recent, leads, usual_change))
        typical = np.nansum(sizes, axis=0) / np.maximum(np.isfinite(sizes).sum(axis=0), 1) + 1e-6
        blocks = pool.recent.blocks
        inputs, intervals = len(noise_of(blocks)), blocks["lows"].values.shape[1]
        model = RecentModel(
            leads,
            usual_change,
            observed,
            standardiser_of(blocks),
            np.maximum.accumulate(typical),
            QuantileNet.create(inputs, effort.hidden, len(leads), effort.members, self.rng),
            IntervalNet.create(inputs - intervals, len(leads), self.rng, self.options.coverage),
        )
        quantile_rates = falling_rates(effort.quantile_steps, *_QUANTILE_RATES)
        self._train(
            model, pool, quantile_rates, falling_rates(effort.interval_steps, *_INTERVAL_RATES)
        )
        return model

    def partial_fit(self, model: RecentModel) -> None:
        """Take a few more steps on a fresh sample, in which recent days are favoured."""
        steps = self.effort.update_steps
        pool = self._pool(model.leads, model.usual_change, model.observed, self.effort.update_rows)
        rates = (np.full(steps, rates[-1]) for rates in (_QUANTILE_RATES, _INTERVAL_RATES))
        self._train(model, pool, *rates)

    def search(self, model: RecentModel) -> Search:
        """Refine the band for single readings by NSGA-II, which trades its coverage against its
        width.

        The interval network is changed in place, at its first lead only. Returns the Pareto front.
        """
        pool = self._pool(
            model.leads,
            model.usual_change,
            model.observed,
            min(_SEARCH_ROWS, self.effort.rows // 3),
            0,
        )
        history, scale = self.signals.history, self.signals.scale
        floor = min(float(history.lowest(self.now) / scale.full(history, self.now)), 0)
        sizes = model.sizes(pool.recent)[:, 0]
        shares = ShareScale(pool.recent.level, sizes, floor, scale.largest_share, scale.warp)
        return refine(
            model.interval_net,
            self._examples(model, pool)[1],
            shares,
            self.options.coverage,
            self.rng,
        )

    def _pool(
        self,
        leads: IntArray,
        usual_change: float,
        observed: ObservedInputs | None,
        size: int,
        recent_share: float = _RECENT_SHARE,
    ) -> _Pool:
        """Draw `size` past forecast origins, with their inputs and the change that followed at each
        lead.

        `recent_share` of them come from the last month or so. An outcome that was not known by
        `now` is NaN. Some `--observed` inputs are blanked, so that the networks learn to do without
        them.
        """
        signals, history = self.signals, self.signals.history
        places = draw_origins(self.origins, size, history.step, self.rng, recent_share)
        distinct, repeats = np.unique(places, return_inverse=True)
        recent = recent_inputs(signals, distinct, usual_change, observed)
        later = distinct[:, None] + (leads - history.period) // history.step
        outcomes = signals.outcomes.mean, *signals.outcomes.interval(self.options.intervals)
        values = np.array([outcome.take(later, mode="clip") for outcome in outcomes])
        scale, ends = signals.scale, signals.ends[distinct, None]
        scales = scale.in_service_at(history, ends + (leads - history.period), history.period, ends)
        values /= np.where((ends + leads <= self.now) & (scales > 0), scales, np.nan)
        changes = scale.warp.forward(values) - recent.level[:, None]
        weights = scales / scale.full(history, ends)
        recent = recent.take(repeats)
        if observed:
            recent.blocks = with_gaps(recent.blocks, self.rng)
        return _Pool(recent, changes[:, repeats], weights[repeats])

    def _examples(self, model: RecentModel, pool: _Pool) -> tuple[QuantileExamples, Examples]:
        """The pool as each network takes it: standardised, scaled, weighted and in single
        precision."""
        recent = pool.recent
        inputs = model.standardiser(stack(recent.blocks))
        mean, low, high = (pool.changes / model.sizes(recent)).astype(np.float32)
        # Scaled targets weigh every row alike; this moves the loss towards units of power.
        sizes = self.signals.scale.warp.slope(recent.level) * recent.roughness * pool.weights[:, 0]
        weights = ((sizes / sizes.mean() + 0.1) ** 0.75).astype(np.float32)
        by_lead = np.where(model.leads <= 6 * HOUR, _NEAR_WEIGHT, _FAR_WEIGHT).astype(np.float32)
        by_lead[:2] = _FIRST_LEADS_WEIGHTS
        noise = noise_of(recent.blocks) * np.float32(_NOISE * self.scarcity**0.5)
        known = ~np.isnan(mean)
        centres, radii = (part.astype(np.float32) for part in as_intervals(inputs, recent))
        return (
            QuantileExamples(
                inputs.astype(np.float32),
                np.where(known, mean, 0),
                (known * by_lead * pool.weights / pool.weights.mean()).astype(np.float32),
                noise,
            ),
            Examples(centres, radii, low, high, weights, noise[radii.shape[1] :]),
        )

    def _train(
        self,
        model: RecentModel,
        pool: _Pool,
        quantile_rates: FloatArray,
        interval_rates: FloatArray,
    ) -> None:
        """Train both networks on the pool, with one step at each of their learning rates."""
        quantiles, intervals = self._examples(model, pool)
        decay = _DECAY * self.scarcity**0.6
        quantile_training.train(model.quantile_net, quantiles, self.rng, quantile_rates, decay)
        coverage = self.options.coverage
        interval_training.train(
            model.interval_net, intervals, self.rng, interval_rates, coverage, decay / 4
        )
