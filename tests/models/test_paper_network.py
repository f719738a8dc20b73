import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from spancast.models.intervalnet.measures import covered_share, normalised_width
from spancast.models.intervalnet.paper import scaled_band
from spancast.models.intervalnet.paper_search import GENE_BOUNDS, PaperObjectives, train


def point_output(genes, x):
    total = sum(genes[20 + j] * math.tanh(genes[j] * x + genes[10 + j]) for j in range(10))
    return 1 / (1 + math.exp(-total - genes[30]))


def obvious_band(genes, low, high):
    ends = np.full(2, genes[30])
    for j in range(10):
        inner = sorted([genes[j] * low, genes[j] * high])
        ends += sorted(genes[20 + j] * math.tanh(end + genes[10 + j]) for end in inner)
    return 1 / (1 + np.exp(-ends))


def hourly_intervals(hours, flat=0.0, seed=0):
    """Inputs and targets from 0.1 to 0.9, with a share of calm hours."""
    rng = np.random.default_rng(seed)
    middle = 0.5 + 0.3 * np.sin(np.cumsum(rng.normal(0, 0.1, hours + 1)))
    ends = middle + np.outer([-1, 1], rng.uniform(0.03, 0.1, hours + 1))
    ends[:, rng.random(hours + 1) < flat] = 0.1
    return ends[:, :-1], ends[:, 1:]


@pytest.mark.parametrize(
    ("observed", "share"),
    [((2, 3), 1), ((0, 2), 0.5), ((0, 6), 0.5), ((4, 9), 0), ((7, 9), 0), ((4, 4), 1), ((5, 5), 0)],
)
def test_covered_share_follows_equation_3(observed, share):
    assert covered_share(*np.array([*observed, 1.0, 4.0])) == share


def test_an_unknown_period_has_no_share():
    assert np.isnan(covered_share(*np.array([np.nan, np.nan, 1, 4])))


def test_width_follows_equation_4():
    assert normalised_width(*np.array([[0, 5], [2, 10], [0, 4], [1, 7]])) == 0.2


@settings(derandomize=True, deadline=None)
@given(
    arrays(float, 31, elements=st.floats(-5, 5), fill=st.nothing()),
    st.lists(st.floats(0, 1), min_size=3, max_size=3).map(sorted),
)
def test_a_point_of_the_input_lands_in_the_band(genes, points):
    low, point, high = points
    lower, upper = scaled_band(genes, low, high)
    assert lower - 1e-12 <= point_output(genes, point) <= upper + 1e-12
    np.testing.assert_allclose([lower, upper], obvious_band(genes, low, high), atol=1e-12)


@pytest.mark.parametrize("hours", [1, 33, 400, 1500])
def test_the_kernel_agrees_with_double_precision(hours):
    inputs, targets = hourly_intervals(hours, flat=0.1)
    sizes = np.random.default_rng(1).uniform(-1, 1, (70, 31))
    genes = GENE_BOUNDS * np.vstack([sizes, sizes / 4, np.sign(sizes)])
    bands = [scaled_band(network, *inputs) for network in genes]
    expected = [
        (1 - covered_share(*targets, *band).mean(), normalised_width(*targets, *band))
        for band in bands
    ]
    errors = np.abs(PaperObjectives(inputs, targets)(genes) - expected)
    # A flat target within rounding of a band's end may count either way.
    assert errors.max() < (1e-3 + 1 / hours if hours > 1 else 1e-2)
    assert np.median(errors) < 2e-5


def test_the_narrowest_network_that_covers_enough_is_chosen():
    inputs, targets = (40 * part for part in hourly_intervals(300))
    net, search = train(inputs, targets, 0.9, np.random.default_rng(0))
    band = net.band(*inputs)
    measured = covered_share(*targets, *band).mean(), normalised_width(*targets, *band)
    np.testing.assert_allclose(measured, search.chosen, atol=1e-3)
    assert search.chosen == min(point for point in search.front if point[0] >= 0.9)
    assert (np.diff(search.front, axis=0) > 0).all()
    assert search.evaluations == 5 * 50 * 501
    assert search.warning is None


def test_calm_hours_put_the_coverage_out_of_reach():
    _, search = train(*hourly_intervals(300, flat=0.2), 0.9, np.random.default_rng(0))
    assert search.chosen == max(search.front)
    assert f"{search.chosen[0]:.3f}" in search.warning


def test_threads_change_nothing():
    data = hourly_intervals(100)
    one, five = (train(*data, 0.9, np.random.default_rng(0), threads) for threads in (1, 5))
    assert (one[0].genes == five[0].genes).all()
    assert one[1] == five[1]
