"""The arrays under scenarios, ramps and bids, each against a peer or a slow, obvious version."""

import numpy as np
import pytest
import scoringrules

from spancast.decisions.bids import cheapest_level, imbalance_cost
from spancast.decisions.correlation import TimeCorrelation
from spancast.decisions.paths import (
    draw_ranks,
    energy_score,
    rises_and_falls,
    strata,
    variogram_score,
)

LEADS = np.arange(24) + 0.5
APART = np.abs(LEADS[:, None] - LEADS)


@pytest.mark.parametrize(
    "truth",
    [
        np.eye(24),
        0.8**APART,
        0.6 + 0.4 * np.eye(24),
        np.sqrt(np.minimum.outer(LEADS, LEADS) / np.maximum.outer(LEADS, LEADS)),
    ],
    ids=["independent", "autoregressive", "one shared error", "random walk"],
)
def test_a_correlation_is_recovered_at_leads_that_were_not_recorded(truth):
    rng, probes = np.random.default_rng(0), [0, 1, 2, 3, 5, 8, 12, 17, 23]
    scores = rng.multivariate_normal(np.zeros(24), truth, 3000)[:, probes]
    scores[rng.random(scores.shape) < 0.2] = np.nan
    found = TimeCorrelation.fit(scores, LEADS[probes], days=200).matrix(LEADS)
    assert np.abs(found - truth).mean() < 0.03 and np.abs(found - truth).max() < 0.12


@pytest.mark.parametrize(
    "scores",
    [
        np.zeros((0, 5)),
        np.zeros((9, 5)),
        np.full((9, 5), 4.0),
        np.full((9, 5), np.nan),
        np.ones((9, 1)),
    ],
)
def test_any_record_gives_a_valid_correlation_over_a_month(scores):
    fitted = TimeCorrelation.fit(scores, LEADS[: scores.shape[1]], days=len(scores))
    matrix = fitted.matrix(np.arange(744) + 0.5)
    assert matrix.diagonal() == pytest.approx(1)
    assert np.isfinite(np.linalg.cholesky(matrix)).all()


def test_paths_use_every_slice_once_and_keep_the_correlation():
    ranks = draw_ranks(np.linalg.cholesky(0.8**APART), 5000, np.random.default_rng(0))
    assert (np.sort(ranks) == np.arange(5000)).all()
    assert np.abs(np.corrcoef(strata(5000)[ranks]) - 0.8**APART).max() < 0.05


@pytest.mark.parametrize("periods", [2, 7, 40])
def test_path_scores_are_those_of_scoringrules(periods):
    rng = np.random.default_rng(periods)
    actual, paths = rng.normal(size=periods) + 500, rng.normal(size=(periods, 30)) + 500
    lags = np.abs(np.subtract.outer(np.arange(periods), np.arange(periods)))
    weights = np.where((lags > 0) & (lags <= 24), 1 / np.maximum(lags, 1), 0)
    energy = scoringrules.es_ensemble(actual, paths.T)
    variogram = scoringrules.vs_ensemble(actual, paths.T, w=weights, p=0.5)
    assert energy_score(actual, paths) == pytest.approx(energy)
    assert variogram_score(actual, paths) == pytest.approx(variogram)


@pytest.mark.parametrize("window", [1, 2, 3, 4, 7, 12])
def test_rises_and_falls_are_those_of_a_loop(window):
    values = np.random.default_rng(window).normal(size=60)
    values[30] = np.nan
    changes = np.array([values[at] - values[at - window : at] for at in range(window, 60)])
    rises, falls = rises_and_falls(values, window)
    np.testing.assert_array_equal(rises, changes.max(axis=1))
    np.testing.assert_array_equal(falls, -changes.min(axis=1))


@pytest.mark.parametrize(
    "costs", [(3, 1), (1, 9), (0, 2), (2, 0), (-1, 3), (1, -3), (-1, -2), (-1, -9)]
)
def test_no_other_bid_costs_less(costs):
    outcomes = np.exp(strata(4000))
    too_high, too_low = np.array(costs, float)[:, None]
    bids = np.quantile(outcomes, np.linspace(0.001, 0.999, 999))
    level = cheapest_level(too_high, too_low, *np.abs(bids[[0, -1], None] - outcomes.mean()))

    def expected(bid):
        return imbalance_cost(bid, outcomes, too_high, too_low).mean()

    assert expected(np.quantile(outcomes, level)) == pytest.approx(
        min(map(expected, bids)), abs=1e-4
    )


def test_without_costs_the_bid_is_the_median():
    too_high, too_low = np.array([[0, np.nan, 1], [0, 1, np.nan]])
    assert (cheapest_level(too_high, too_low, np.ones(3), np.ones(3)) == 0.5).all()
