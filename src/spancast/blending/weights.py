"""The weights of an average of quantiles, learned online for each lead.

They minimise the blend's own recent pinball loss, so two experts that err in different ways both
earn weight, and one that only adds noise earns none. Each day's loss is replaced by the quadratic
that majorises it (an MM step), so the past is held as two fading sums. An expert with
nothing to say counts as having said what the blend did (the abstention trick).
"""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.calibration.knots import LEVELS, MEDIAN, spread_of
from spancast.calibration.leads import TABLED_LEADS, by_lead, lead_weights, shared

JUDGED = [2, MEDIAN, len(LEVELS) - 3]
"""The knots on which experts are judged."""
_LEVEL_WEIGHTS = np.array([0.25, 0.5, 0.25])
"""How much the loss at each of those knots counts."""
_MEMORY_DAYS = np.array([5.0, 60.0])
"""The weights are the mean of those that a short memory and a long one give."""
_PRIOR_DAYS = 0.25
"""The days of evidence that the prior is worth."""
_LINEAR_RANGE = np.array([0.5, 2])
"""Outside these multiples of the day's best mean miss, a miss counts by its square. So an expert
that fails while another does well loses its weight at once."""
_POOR, _PROBATION_DAYS, _STANDARD_ERRORS = 3, 30, 2
"""An outsider is poor at this many times the best loss; at first, at any more than the best."""
_LEAST_OWN_WEIGHT = 1e-3
"""The main forecast keeps this weight, so that it can answer when every other expert is absent."""
_LEAST_WEIGHT, _DAYS_BEFORE_SKIPPING, _RETRY_EVERY_DAYS = 0.02, 28, 5
"""An expert with less weight at every lead, after so many days, is run only every few days."""


def _sums(*experts: int) -> FloatArray:
    """Empty fading sums for each memory and tabled lead, with these further axes of experts."""
    return np.zeros((len(_MEMORY_DAYS), TABLED_LEADS, *experts))


@dataclass
class BlendWeights:
    """The experts' weights at each tabled lead, and the sums of past losses that they rest on.

    Expert 0 is the method's main forecast, which always has something to say.
    """

    names: list[str]
    prior: FloatArray = field(default_factory=lambda: np.ones(1))
    """Each expert's share before there is any evidence, not yet summing to one."""
    ages: FloatArray = field(default_factory=lambda: np.zeros(1))
    """The days on which each expert has been judged."""
    table: FloatArray = field(default_factory=lambda: np.ones((TABLED_LEADS, 1)))
    """(TABLED_LEADS, experts) The weights. Each row sums to one."""
    curvature: FloatArray = field(default_factory=lambda: _sums(1, 1))
    """With `slope`, the quadratic in the weights that stands for the past pinball loss."""
    slope: FloatArray = field(default_factory=lambda: _sums(1))
    days: FloatArray = field(default_factory=_sums)
    """The days of evidence in those sums."""

    def at(self, lead: IntArray, priors: dict[str, float]) -> FloatArray:
        """The experts' weights at each lead, with the experts of `priors` on a new last axis.

        One that has not yet been judged gets its prior weight. The weights do not yet allow for
        experts that have no forecast: `shares_of` does that.
        """
        known = by_lead(self.table[None], 0, lead)
        return np.stack(
            [
                known[..., self.names.index(name)]
                if name in self.names
                else np.full(lead.shape, prior / self.prior.sum())
                for name, prior in priors.items()
            ],
            axis=-1,
        )

    def skipped(self, day: int) -> frozenset[str]:
        """The experts that have earned no weight, and need not be run on the site's nth day."""
        if day < _DAYS_BEFORE_SKIPPING or day % _RETRY_EVERY_DAYS == 0:
            return frozenset()
        return frozenset(compress(self.names, self.table.max(axis=0) < _LEAST_WEIGHT))

    def enrol(self, name: str, prior: float) -> None:
        """Add an expert with this `prior` weight, as if it had always agreed with the blend.

        So it starts with neither credit nor blame in the sums of past losses.
        """
        count = len(self.names)
        extend = np.concatenate(
            [np.broadcast_to(np.eye(count), (TABLED_LEADS, count, count)), self.table[:, None]], 1
        )
        self.curvature = extend @ self.curvature @ extend.swapaxes(1, 2)
        self.slope = (extend @ self.slope[..., None])[..., 0]
        self.table = np.column_stack([self.table, np.full(TABLED_LEADS, prior / self.prior.sum())])
        self.table /= self.table.sum(axis=1, keepdims=True)
        self.ages = np.append(self.ages, 0)
        self.names, self.prior = [*self.names, name], np.append(self.prior, prior)

    def learn(self, lead: IntArray, quantiles: FloatArray, actual: FloatArray) -> None:
        """Add one day's pinball losses to the fading sums, and find the best weights again.

        The loss is replaced by a quadratic in the weights that bounds it (an MM step). `quantiles`
        is (outcomes, JUDGED, experts). An absent expert has NaN, and counts as having agreed with
        the blend.
        """
        present = ~np.isnan(quantiles)
        shares = shares_of(by_lead(self.table[None], 0, lead), present[:, 0])
        blend = (np.where(present, quantiles, 0) * shares[:, None]).sum(axis=-1, keepdims=True)
        errors = actual[:, None, None] - np.where(present, quantiles, blend)
        misses = np.abs(actual[:, None] - blend[..., 0])
        best = min(np.abs(errors).mean(axis=(0, 1)).min(), misses.mean()) + 1e-12
        bend = _LEVEL_WEIGHTS / (2 * misses.clip(*best * _LINEAR_RANGE))
        curvature = (errors * bend[..., None]).swapaxes(1, 2) @ errors
        slope = (_LEVEL_WEIGHTS * (LEVELS[JUDGED] - 0.5)) @ errors

        weights = shared(lead_weights(lead))
        kept = np.exp(-weights.sum(axis=1) / _MEMORY_DAYS[:, None])
        self.curvature = kept[..., None, None] * self.curvature + np.tensordot(
            weights, curvature, 1
        )
        self.slope = kept[..., None] * self.slope + weights @ slope
        self.days = kept * self.days + weights.sum(axis=1)
        self.ages = self.ages + present[:, 0].any(axis=0)
        self._solve()

    def _solve(self) -> None:
        """Set the weights that minimise the past loss, shrunk towards the prior, at each lead.

        They are found on the simplex for a short memory and a long one, and averaged. An outside
        expert whose own loss is poor must help by more than chance could.
        """
        count = len(self.names)
        losses, days = np.einsum("mlkk->mlk", self.curvature), np.maximum(self.days, 1e-12)
        best = losses.min(axis=-1)
        pull = _PRIOR_DAYS * best / days + 1e-12
        own = self.prior > 0
        # Over a few days even noise may offset the others' errors. A poor outsider must do more.
        poor = 1 + (_POOR - 1) * np.minimum(self.ages / _PROBATION_DAYS, 1) ** 2
        excess = np.maximum(losses - poor * best[..., None], 0) * ~own
        chance = np.sqrt(excess * (best / days)[..., None])
        curvature = self.curvature / pull[..., None, None] + np.eye(count)
        slope = (self.slope + _STANDARD_ERRORS * chance) / pull[
            ..., None
        ] - self.prior / self.prior.sum()
        found = least_on_simplex(curvature.reshape(-1, count, count), slope.reshape(-1, count))
        self.table = found.reshape(-1, TABLED_LEADS, count).mean(axis=0)


def shares_of(weights: FloatArray, present: BoolArray) -> FloatArray:
    """Rescale the weights (last axis) to sum to one over the experts that are `present`.

    The first is the main forecast, which always keeps a little weight.
    """
    weights = weights * present
    weights[..., 0] = np.maximum(weights[..., 0], _LEAST_OWN_WEIGHT)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def average_quantiles(each: list[FloatArray], weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Average the experts' knots level by level (Vincentization), and give each one's share.

    An expert is absent from the cells in which its knots are NaN. `weights` and the shares have
    the experts as their last axis.
    """
    stacked = np.stack(each, axis=-1)
    shares = shares_of(weights, ~np.isnan(stacked.sum(axis=-2)))
    stacked[np.isnan(stacked)] = 0
    return np.vecdot(stacked, shares[..., None, :]), shares


def disagreement(each: list[FloatArray], shares: FloatArray, average: FloatArray) -> FloatArray:
    """The weighted distance of the experts' medians from their average's, over its spread."""
    gaps = np.stack([one[..., MEDIAN] for one in each], axis=-1) - average[..., MEDIAN, None]
    return np.asarray(np.vecdot(shares, np.fmax(np.abs(gaps), 0)) / (spread_of(average) + 1e-12))


def least_on_simplex(curvature: FloatArray, slope: FloatArray) -> FloatArray:
    """Solve quadratic programs for weights w that are not negative and sum to one.

    Each problem (first axis) minimises w'Cw / 2 + slope'w, where the curvature C is positive
    definite. The method is principal pivoting: a negative weight is fixed at zero, and one whose
    multiplier says that it would help is freed.
    """
    problems, count = slope.shape
    free, rows = np.ones(slope.shape, bool), np.arange(problems)
    sides = np.stack([np.ones(slope.shape), -slope], axis=-1)
    for _ in range(4 * count):
        system = np.where(free[:, :, None] & free[:, None], curvature, np.eye(count))
        unit, pulled = np.linalg.solve(system, sides * free[..., None]).transpose(2, 0, 1)
        level = (1 - pulled.sum(axis=1, keepdims=True)) / unit.sum(axis=1, keepdims=True)
        weights = pulled + level * unit
        multipliers = (curvature @ weights[..., None])[..., 0] + slope - level
        wrong = np.where(free, weights, multipliers / (np.abs(level) + 1e-300)) < -1e-10
        if not wrong.any():
            break
        # One pivot at a time, at the first wrong place, cannot cycle.
        free[rows, wrong.argmax(axis=1)] ^= wrong.any(axis=1)
    weights = np.maximum(weights, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
