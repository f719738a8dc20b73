"""The blend's weights, against a general optimiser and against weights known by construction."""

import numpy as np
import pytest
from scipy.optimize import minimize

from spancast.blending.weights import JUDGED, BlendWeights, least_on_simplex
from spancast.calibration.knots import SCORES

HOUR = 3600


@pytest.mark.parametrize("count", [2, 3, 6])
def test_the_simplex_solution_is_a_general_optimisers(count):
    rng = np.random.default_rng(count)
    roots, slopes = rng.normal(size=(8, count, count)), 2 * rng.normal(size=(8, count))
    curvatures = roots @ roots.swapaxes(1, 2) + 0.05 * np.eye(count)
    for found, c, s in zip(least_on_simplex(curvatures, slopes), curvatures, slopes, strict=True):
        wanted = minimize(
            lambda w, c=c, s=s: w @ c @ w / 2 + s @ w,
            np.full(count, 1 / count),
            bounds=[(0, 1)] * count,
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
            tol=1e-12,
        ).x
        assert found == pytest.approx(wanted, abs=1e-4)


def taught(days, sizes_on, leads=24 * HOUR, blend=None):
    """Experts whose errors are independent, with the sizes (24, experts) that each day gives."""
    rng, lead = np.random.default_rng(0), np.broadcast_to(leads, 24)
    blend = blend or BlendWeights(["0"])
    for day in range(days):
        sizes = np.broadcast_to(sizes_on(day), (24, np.shape(sizes_on(day))[-1]))
        for at in range(len(blend.names), sizes.shape[1]):
            blend.enrol(str(at), 1.0)
        medians = sizes * rng.normal(size=sizes.shape)
        quantiles = medians[:, None] + SCORES[JUDGED, None] * np.nanmin(sizes)
        blend.learn(lead, quantiles, np.zeros(24))
    return blend


def weights(blend, hours=24):
    return blend.at(np.array(hours * HOUR), dict.fromkeys(blend.names, 1.0))


def test_independent_experts_are_weighed_by_their_precision_and_noise_gets_nothing():
    found = weights(taught(120, lambda day: [1, 2, 60]))
    assert found == pytest.approx([0.8, 0.2, 0], abs=0.05)
    assert found[2] < 0.005


def test_each_lead_has_its_own_weights():
    leads, sizes = np.repeat([HOUR, 32 * HOUR], 12), np.repeat([[1, 3], [3, 1]], 12, axis=0)
    blend = taught(80, lambda day: sizes, leads)
    assert weights(blend, 1)[0] > 0.8 and weights(blend, 32)[1] > 0.8


def test_an_expert_that_goes_bad_loses_most_of_its_weight_within_two_days():
    assert weights(taught(60, lambda day: [2, 1]))[1] > 0.7
    assert weights(taught(62, lambda day: [2, 1 if day < 60 else 30]))[1] < 0.25


def test_an_absent_expert_keeps_its_weight_and_a_newcomer_earns_its_own():
    assert weights(taught(70, lambda day: [2, 1 if day < 60 else np.nan]))[1] > 0.65
    late = taught(75, lambda day: [2, 2] if day < 60 else [2, 2, 1])
    assert weights(late) == pytest.approx([1 / 6, 1 / 6, 2 / 3], abs=0.1)
