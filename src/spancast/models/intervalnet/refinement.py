"""Refine a trained interval network by NSGA-II on its last layer.

The search trades the band's coverage against its width, as in Ak et al. (2013), and the asked
coverage is picked from its Pareto front.
"""

from dataclasses import replace

import numpy as np

from spancast.arrays import FloatArray
from spancast.compiled import fast_kernel
from spancast.evolution import minimise
from spancast.models.intervalnet.measures import Examples, Search, ShareScale
from spancast.models.intervalnet.network import IntervalNet, through_last_layer

_POPULATION, _GENERATIONS = 32, 20
"""A small search is enough, since it starts from the trained layer."""
_MOST_ROWS = 8000
"""The examples on which a candidate is measured."""
_SEED_SPREADS = -0.3, 0.5
"""The first candidates' bands are from 30% narrower to 50% wider than the trained one."""
_BIAS_REACH, _WEIGHT_REACH = 0.05, 0.02
"""How far beyond the first candidates the search may move the biases and the weights."""
_FLAT = 1e-4
"""A range narrower than this share of capacity is a point, and a band this near it holds it."""


def refine(
    net: IntervalNet,
    examples: Examples,
    shares: ShareScale | None,
    coverage: float,
    rng: np.random.Generator,
) -> Search:
    """Tune the last layer of the network's first output by NSGA-II, trading coverage against width.

    The point of the Pareto front at `coverage` is kept in `net`. Widths are in shares of capacity,
    or without `shares` in the output's units. Coverage ignores how far a miss falls, so no
    candidate may miss by more than the trained layer does when simply resized to the same width.
    """
    measure = _Measure(net, examples, shares)
    seeds = _seeds(measure, coverage)
    _, seed_widths, seed_misses = measure(seeds).T

    def problem(layers: FloatArray) -> tuple[FloatArray, FloatArray]:
        found = measure(layers)
        widths = found[:, 1]
        beyond = np.maximum(np.maximum(seed_widths[0] - widths, widths - seed_widths[-1]), 0)
        allowed = np.interp(widths, seed_widths, seed_misses) * (1 + 1e-5)
        return found[:, :2], beyond + np.maximum(found[:, 2] - allowed, 0)

    reach = np.r_[_BIAS_REACH, _BIAS_REACH, np.full(seeds.shape[1] - 2, _WEIGHT_REACH)]
    lower, upper = seeds.min(axis=0) - reach, seeds.max(axis=0) + reach
    front = minimise(problem, lower, upper, start=seeds, generations=_GENERATIONS, seed=rng).front()
    uncovered, widths = front.objectives.T
    chosen = _at(1 - coverage, uncovered, front.genes, measure)
    net.offsets = chosen - measure.trained
    missed, width, _ = measure(chosen[None])[0].tolist()
    points = np.column_stack([1 - uncovered, widths])[::-1]
    return Search(front.evaluations, points.tolist(), [1 - missed, width])


class _Measure:
    """Scores candidate last layers on the examples: the share missed, the mean width and the mean
    distance of a miss."""

    def __init__(self, net: IntervalNet, examples: Examples, shares: ShareScale | None) -> None:
        """Run the examples with a known outcome up to the last layer, once for all candidates."""
        known = np.flatnonzero(np.isfinite(examples.low[:, 0] + examples.high[:, 0]))
        rows = known[np.linspace(0, len(known) - 1, min(len(known), _MOST_ROWS)).astype(int)]
        inputs = (np.asarray(part[rows], np.float32) for part in (examples.centres, examples.radii))
        self.hidden, (centres, radii) = net.before_last_layer(*inputs)
        self.bypassed = centres[:1], radii[:1]
        self.trained = net.last_layer()[0]
        ends: FloatArray = np.array([examples.low[rows, 0], examples.high[rows, 0]], float)
        self.shares = None
        if shares:
            base, scale = (part[rows].astype(np.float32) for part in (shares.base, shares.scale))
            self.shares = replace(shares, base=base, scale=scale)
            ends[:] = self.shares(ends)
        lengths = ends[1] - ends[0]
        self.targets = np.array([*ends, (lengths > _FLAT) / lengths.clip(_FLAT)], np.float32)

    def __call__(self, layers: FloatArray) -> FloatArray:
        """For each candidate last layer (rows): the share missed, mean width and mean miss."""
        centre, radius = through_last_layer(layers.astype(np.float32), self.hidden, self.bypassed)
        lower = centre - radius
        upper = np.add(centre, radius, out=centre)
        if self.shares:
            return _score(self.shares(lower), self.shares(upper), self.targets)
        return _score(lower, upper, self.targets)


def _at(wanted: float, uncovered: FloatArray, layers: FloatArray, measure: _Measure) -> FloatArray:
    """The mix of two neighbours on the Pareto front that misses the `wanted` share of outcomes.

    The share missed is not linear in the mix where the front is sparse, so mixes are measured.
    """
    place = np.interp(wanted, uncovered, np.arange(len(layers)))
    neighbours = layers[[int(np.floor(place)), int(np.ceil(place))]]
    mixes: FloatArray = np.linspace(neighbours[0], neighbours[1], 17)
    return np.asarray(mixes[np.abs(measure(mixes)[:, 0] - wanted).argmin()])


def _seeds(measure: _Measure, coverage: float) -> FloatArray:
    """The first candidates: the trained layer at several widths, narrowest first, on both sides of
    the asked coverage.

    Their range is doubled, up to five times, until it does span that coverage.
    """
    trained = measure.trained
    radius = through_last_layer(trained[None], measure.hidden, measure.bypassed)[1].mean()
    for widest in 2.0 ** np.arange(6):
        spreads = np.linspace(*_SEED_SPREADS, _POPULATION) * widest
        seeds = np.tile(trained, (_POPULATION, 1))
        seeds[:, 1] = np.maximum(trained[1] + radius * spreads, 0)
        # What the bias cannot give up comes off the weights, about the same mean centre.
        hidden_radius = np.abs(trained[2:]) @ measure.hidden[1].mean(axis=1) + 1e-9
        cut = np.clip(-(trained[1] + radius * spreads) / hidden_radius, 0, 1)
        seeds[:, 2:] *= 1 - cut[:, None]
        seeds[:, 0] += cut * (trained[2:] @ measure.hidden[0].mean(axis=1))
        most, least = measure(seeds[[0, -1]])[:, 0]
        if least <= 1 - coverage and (most >= 1 - coverage or cut[0] == 1):
            break
    return seeds


@fast_kernel
def _score(lower: FloatArray, upper: FloatArray, targets: FloatArray) -> FloatArray:
    """For each candidate's bands (rows): the share missed, the mean width and the mean miss.

    An outcome is uniform over its observed interval, and a miss is its distance outside the band.
    `targets` has the intervals' lows, their highs, and one over their lengths, or 0 for a point.
    """
    candidates, count = lower.shape
    scores = np.empty((candidates, 3))
    zero, half = np.float32(0), np.float32(0.5)
    for candidate in range(candidates):
        covered = width = miss = zero
        for i in range(count):
            bottom, top = lower[candidate, i], upper[candidate, i]
            low, high, inverse = targets[0, i], targets[1, i], targets[2, i]
            overlap = min(top, high) - max(bottom, low)
            touching = np.float32(overlap >= np.float32(-_FLAT))
            covered += max(overlap, zero) * inverse if inverse > zero else touching
            width += top - bottom
            below, above = min(max(bottom, low), high) - low, high - min(max(top, low), high)
            miss += half * (below * below + above * above) * inverse
            miss += max(bottom - high, zero) + max(low - top, zero)
        scores[candidate, 0] = max(1 - covered / count, 0)
        scores[candidate, 1] = width / count
        scores[candidate, 2] = miss / count
    return scores
