from copy import deepcopy
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spancast.models.intervalnet.gradient import BATCH, Backward, train
from spancast.models.intervalnet.measures import Examples, ShareScale, covered_share
from spancast.models.intervalnet.network import IntervalNet
from spancast.models.intervalnet.refinement import refine
from spancast.models.training import falling_rates
from spancast.models.transforms import Arcsine


def random_net(rng):
    net = IntervalNet.create(4, 2, rng)
    net.weights.average += rng.normal(0, 0.2, len(net.weights.average)).astype(np.float32)
    net.weights.state[0] = net.weights.average
    return net


def examples(rows, rng, half_width=0.0):
    """Output 0 is normal about input 1, with a spread set by input 0's radius."""
    centres, radii = rng.normal(size=(rows, 4)), rng.uniform(0.2, 1.2, (rows, 1))
    middles = centres[:, 1:3] + radii * rng.normal(size=(rows, 2))
    middles[rng.random(rows) < 0.3, 1] = np.nan
    parts = centres, radii, middles - half_width, middles + half_width, rng.uniform(1, 2, rows)
    return Examples(*(part.astype(np.float32) for part in parts), np.zeros(4, np.float32))


def trained(coverage, half_width=0.0, steps=500):
    rng = np.random.default_rng(0)
    pool, net = examples(8000, rng, half_width), IntervalNet.create(4, 2, rng, coverage)
    train(net, pool, rng, falling_rates(steps, 1e-2, 2e-3), coverage, 0.05)
    return net, pool, rng


def obvious_ends(weights, member, centres, radii):
    """One member's band, by arithmetic on the ends."""
    wide = np.pad(radii, ((0, 0), (0, centres.shape[1] - radii.shape[1])))

    def times(matrix, ends):
        products = np.array([end[:, None, :] * matrix[member] for end in ends])
        return np.array([products.min(axis=0), products.max(axis=0)]).sum(axis=-1)

    inputs = ends = np.array([centres - wide, centres + wide])
    for layer in range(3):
        shift, radius = weights[2 * layer + 1][:, member]
        ends = times(weights[2 * layer], ends) + (shift + np.outer([-1, 1], abs(radius)))[:, None]
        if layer < 2:
            ends = (ends + np.sqrt(ends**2 + 0.25)) / 2
    return ends + times(weights[6], inputs)


def test_the_band_is_the_members_mean():
    rng = np.random.default_rng(0)
    net, centres, radii = random_net(rng), rng.normal(size=(600, 4)), rng.random((600, 2))
    weights = net.weights.averaged()
    expected = np.mean([obvious_ends(weights, member, centres, radii) for member in range(4)], 0)
    np.testing.assert_allclose(net.band(centres, radii), expected, atol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.floats(0, 5))
def test_the_band_of_any_point_inside_the_inputs_lies_inside_their_band(seed, size):
    rng = np.random.default_rng(seed)
    net, centres, radii = random_net(rng), rng.normal(size=(50, 4)), size * rng.random((50, 2))
    net.offsets = rng.normal(0, 0.5, len(net.offsets))
    points = centres.copy()
    points[:, :2] += radii * rng.uniform(-1.5, 1.5, radii.shape).clip(-1, 1)
    (lower, upper), inner = net.band(centres, radii), net.band(points, 0 * radii)
    assert (np.diff([lower, *inner, upper], axis=0) >= -1e-9).all()
    assert (inner[1] > inner[0]).all()


def test_a_rows_band_does_not_depend_on_its_batch():
    rng = np.random.default_rng(0)
    net, pool = random_net(rng), examples(700, rng)
    alone = net.band(pool.centres[600:601], pool.radii[600:601])
    together = np.array(net.band(pool.centres, pool.radii))
    np.testing.assert_allclose(alone, together[:, 600:601], rtol=0, atol=1e-12)


def test_the_gradient_is_that_of_the_winkler_score():
    rng = np.random.default_rng(0)
    net, pool = random_net(rng), examples(BATCH, rng, half_width=0.7)
    draws = pool.low + (pool.high - pool.low) * ((np.arange(400) + 0.5) / 400)[:, None, None]

    def loss(weights):
        total = 0
        for member in range(4):
            lower, upper = obvious_ends(weights, member, pool.centres, pool.radii)
            outside = np.maximum(lower - draws, 0) + np.maximum(draws - upper, 0)
            scores = 0.1 * (upper - lower) + outside.mean(axis=0)
            total += np.nansum(pool.weights[:, None] * [20, 1] * scores) / BATCH
        return total

    slopes = net.weights.split(np.zeros_like(net.weights.state[0]))
    quiet = np.zeros((BATCH, 4), np.float32)
    Backward(net, pool, 0.8)(np.arange(BATCH), quiet, net.weights.current(), slopes)
    for at, slope in enumerate(slopes):
        step = 1e-6 * rng.normal(size=slope.shape)
        up, down = ([array.astype(float) for array in net.weights.current()] for _ in range(2))
        up[at] += step
        down[at] -= step
        assert np.sum(slope * step) == pytest.approx((loss(up) - loss(down)) / 2, rel=0.01)


@pytest.mark.parametrize(("coverage", "steps"), [(0.5, 500), (0.9, 500), (0.99, 2000)])
def test_training_finds_the_true_band(coverage, steps):
    net, _, rng = trained(coverage, steps=steps)
    fresh = examples(2000, rng)
    edge = NormalDist().inv_cdf(0.5 + coverage / 2) * fresh.radii
    truth = fresh.centres[:, 1:3] - edge, fresh.centres[:, 1:3] + edge
    errors = np.abs(np.array(net.band(fresh.centres, fresh.radii)) - truth)
    assert (errors.mean(axis=(0, 1)) < 0.12 * edge.mean()).all()


@pytest.mark.parametrize("coverage", [0.2, 0.5, 0.9, 0.99, 0.999])
def test_the_search_moves_output_0_to_the_asked_coverage(coverage):
    net, pool, rng = trained(0.9, half_width=0.3)
    before = deepcopy(net)
    shares = ShareScale(Arcsine().forward(rng.random(8000)), np.full(8000, 0.05), 0.0, 0.95)
    search = refine(net, pool, shares, coverage, rng)
    band = np.array(net.band(pool.centres, pool.radii))
    low, high, lower, upper = (
        Arcsine().inverse(shares.base + shares.scale * part[:, 0]).clip(0, 0.95)
        for part in (pool.low, pool.high, *band)
    )
    measured = covered_share(low, high, lower, upper).mean(), np.mean(upper - lower)
    np.testing.assert_allclose(search.chosen, measured, atol=1e-3)
    # Coverage cannot be set more finely than by a few of the examples.
    tolerance = max(0.1 * min(coverage, 1 - coverage), 3 / 8000)
    assert search.chosen[0] == pytest.approx(coverage, abs=tolerance)
    assert len(search.front) > 15 and (np.diff(search.front, axis=0) > 0).all()
    assert (band[..., 1] == np.array(before.band(pool.centres, pool.radii))[..., 1]).all()


def test_the_search_does_not_buy_coverage_with_far_misses():
    net, pool, rng = trained(0.9)
    fresh = examples(20_000, rng)

    def winkler():
        lower, upper = (end[:, 0] for end in net.band(fresh.centres, fresh.radii))
        outside = np.maximum(lower - fresh.low[:, 0], 0) + np.maximum(fresh.low[:, 0] - upper, 0)
        return np.mean(upper - lower + 20 * outside)

    before = winkler()
    refine(net, pool, None, 0.9, rng)
    assert winkler() < 1.005 * before


def test_unwarp_undoes_warp_a_little_beyond_the_limits():
    shares = np.linspace(-0.02, 1.02, 99)
    np.testing.assert_allclose(Arcsine().inverse(Arcsine().forward(shares)), shares, atol=1e-12)
