"""Joint scenarios, against the dependence that made the errors."""

import numpy as np
import pytest
from exact_sites import correlated_scores, forecasts, named, site
from scipy.stats import norm

from spancast.decisions.paths import variogram_score_across
from spancast.portfolio.dependence import SiteCorrelation
from spancast.portfolio.past_errors import PastErrors
from spancast.portfolio.scenarios import joint_paths


def paths_of(scores, count=2000):
    [one] = forecasts([], named(map(site, scores)))
    drawn = joint_paths(one.issues[:, 0], one.past, one.structure.kinds, one.period, count, 0)
    return np.array(list(drawn)) - 100


def test_paths_go_together_between_sites_and_in_time_as_the_errors_did():
    pair, alone = correlated_scores(2, 90, 0.6, 0.9), correlated_scores(1, 90, 0, 0.3, seed=1)
    paths = paths_of([*pair, -pair[0], *alone])
    found = np.corrcoef(paths.reshape(4, -1))
    assert found[0, 1:] == pytest.approx([0.6, -1, 0], abs=0.1)
    for own, truth in ((paths[0], 0.9), (paths[3], 0.3)):
        assert np.corrcoef(own).diagonal(1).mean() == pytest.approx(truth, abs=0.06)


def test_each_period_of_each_site_keeps_its_own_quantiles():
    paths = paths_of(correlated_scores(3, 20, 0.5), 200)
    assert np.abs(np.sort(paths) - norm.ppf((np.arange(200) + 0.5) / 200)).max() < 1e-4


@pytest.mark.parametrize(("sites", "days"), [(5, 30), (150, 3), (300, 10)])
def test_the_factor_is_a_correlation_however_few_the_days(sites, days):
    scores = correlated_scores(sites, days, 0.2)
    past = PastErrors.side_by_side([site(own).errors for own in scores])
    correlation = SiteCorrelation.fit(past, np.zeros(sites, int))
    matrix = correlation.matrix()
    assert matrix.diagonal() == pytest.approx(1, abs=1e-5) and np.linalg.eigvalsh(matrix)[0] > 0
    drawn = np.corrcoef(correlation.draw(20_000, np.random.default_rng(0)))
    assert np.abs(drawn - matrix).max() < 0.04
    if days >= 7:
        flat = scores.reshape(sites, -1).clip(-4, 4)
        flat /= np.linalg.norm(flat, axis=1, keepdims=True)
        np.testing.assert_allclose(matrix, flat @ flat.T, atol=1e-3)


def test_the_variogram_score_across_sites_is_scoringrules():
    import scoringrules

    rng = np.random.default_rng(0)
    actual, paths = rng.normal(size=(4, 6)), rng.normal(size=(4, 6, 50))
    expected = scoringrules.vs_ensemble(actual.T, paths.transpose(1, 2, 0), p=0.5, backend="numpy")
    assert variogram_score_across(actual, paths) == pytest.approx(expected.sum())
