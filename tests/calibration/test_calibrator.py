"""Whatever a model's raw quantiles, the calibrated ones hold."""

import numpy as np
import pytest

from spancast.calibration.calibrator import (
    CalibrationSettings,
    Calibrator,
    learn_coverage,
    learn_levels,
    softly_covered,
)
from spancast.calibration.distribution import on_grid_at
from spancast.calibration.knots import NORMAL, SCORES, band_score, score_of, value_at
from spancast.calibration.leads import lead_weights

HOUR = 3600
MEMORY = CalibrationSettings(memory_days=120, prior_days=5, feedback_days=20)


def run(calibrator, days, leads, coverage=0.9):
    """Feed it days of raw scores. Returns whether each was in the band of the day before."""
    edges, hits = np.array([-1, 1]) * band_score(coverage), []
    for scores in days:
        band, weights = (
            on_grid_at(calibrator.raw_scores(0, leads), edges),
            lead_weights(leads[None]),
        )
        hits.append((band[:, 0] <= scores) & (scores <= band[:, 1]))
        covered = softly_covered(np.column_stack([scores, scores]), band)
        learn_levels([calibrator], 0, weights, scores[None], MEMORY)
        learn_coverage([calibrator.control], 0, weights, covered[None], coverage, MEMORY)
    return np.array(hits)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.98])
def test_a_band_that_is_wrong_by_lead_comes_to_hold_at_each_lead(coverage):
    leads = np.repeat([HOUR, 24 * HOUR], 24)
    days = np.random.default_rng(0).standard_t(5, (400, 48)) * np.repeat([0.5, 2], 24)
    hits = run(Calibrator.neutral(1), days, leads, coverage)[60:]
    assert [hits[:, :24].mean(), hits[:, 24:].mean()] == pytest.approx([coverage] * 2, abs=0.015)


def test_every_quantile_of_skewed_errors_is_found_and_a_neighbouring_lead_gains_too():
    days, calibrator = np.random.default_rng(0).gamma(3, 0.6, (300, 24)) - 1, Calibrator.neutral(1)
    run(calibrator, days, np.full(24, 8 * HOUR))
    levels = [0.05, 0.3, 0.5, 0.8, 0.95]
    scores = np.array([NORMAL.inv_cdf(level) for level in levels])
    for found in on_grid_at(calibrator.raw_scores(0, np.array([8, 11]) * HOUR), scores):
        assert [(days < edge).mean() for edge in found] == pytest.approx(levels, abs=0.04)


def test_a_run_of_misses_leaves_finite_bounds_and_other_groups_alone():
    calibrator, leads = Calibrator.neutral(2), np.full(24, HOUR)
    run(calibrator, np.full((200, 24), 1e9), leads)
    missed, other = on_grid_at(calibrator.raw_scores(np.arange(2), leads[:2]), SCORES)
    assert np.abs(missed).max() < 50 and (np.diff(missed) >= 0).all()
    assert other == pytest.approx(SCORES)


def test_knots_of_a_normal_give_that_normal_both_ways():
    scores = np.linspace(-4, 4, 17)
    knots = np.tile(10 + 3 * SCORES, (17, 1))
    assert value_at(knots, scores)[0] == pytest.approx(10 + 3 * scores)
    assert score_of(knots, 10 + 3 * scores) == pytest.approx(scores)


def test_a_record_of_wide_and_biased_scores_widens_only_its_own_leads_and_stays_centred():
    scores = np.random.default_rng(0).normal(0.3, 1.5, 88 * 24)
    fitted = Calibrator.of_record(scores, np.full(len(scores), 4 * HOUR), days=88, prior_days=1)
    edges = band_score(0.9) * np.array([-1, 0, 1])
    own, far = on_grid_at(fitted.raw_scores(0, np.array([4, 64]) * HOUR), edges)
    wanted = np.quantile(np.abs(scores), 0.9)
    assert own == pytest.approx([-wanted, 0, wanted], abs=0.05)
    assert far == pytest.approx(edges)


@pytest.mark.parametrize("seed", range(5))
def test_the_quantiles_rise_even_after_outcomes_far_outside_the_band(seed):
    rng, calibrator = np.random.default_rng(seed), Calibrator.neutral(1)
    leads = HOUR * np.arange(1, 49)
    run(calibrator, rng.standard_cauchy((20, len(leads))), leads)
    assert (np.diff(calibrator.raw_scores(0, leads)) > 0).all()
