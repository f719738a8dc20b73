"""Bands hold at each time of day and on hard days, and their mean and chances are right."""

import numpy as np
import pytest
from scipy import stats

from spancast.calibration.distribution import GRID, Distribution
from spancast.calibration.knots import SCORES
from spancast.calibration.spread import (
    Conditions,
    SpreadModel,
    difficulties,
    learn_spreads,
    spread_factors,
)

HOURS = np.arange(24)
OPEN = np.tile([-np.inf, np.inf], (24, 1))


def run(claimed, true, limits=OPEN, days=300):
    """Spreads are (days, 24). Returns which outcomes the 90% band held, and the factors."""
    rng, model, held, factors = np.random.default_rng(0), SpreadModel.neutral(1), [], []
    claimed, true = (np.broadcast_to(part, (days, 24)) for part in (claimed, true))
    source, zeros = np.zeros(24, int), np.zeros(24)
    for day in range(days):
        knots = claimed[day, :, None] * SCORES
        local, lead = (24 * day + HOURS) * 3600, np.full(24, 86400)
        difficulty = difficulties([model], knots[None], source[None])[0]
        known = source, lead, local, zeros > 0, difficulty, zeros
        conditions = Conditions(*(one[None] for one in known))
        actual = (true[day] * rng.normal(size=24)).clip(*limits.T)
        factors.append(spread_factors([model], conditions)[0])
        held.append(np.abs(actual) <= 1.645 * claimed[day] * factors[-1])
        learn_spreads([model], conditions, knots[None], limits[None], actual[None])
    return np.array(held)[60:], np.array(factors)[60:]


def test_a_band_of_one_width_comes_to_hold_on_hard_evenings_and_quiet_nights():
    held, _ = run(1, 0.6 + 1.2 * np.exp(-(((HOURS - 19) / 3) ** 2)))
    assert held.reshape(-1, 6, 4).mean(axis=(0, 2)) == pytest.approx([0.9] * 6, abs=0.03)


def test_a_model_that_understates_its_hard_days_is_widened_on_them():
    hard = np.random.default_rng(1).random(300)[:, None] < 0.3
    held, _ = run(np.where(hard, 6, 1), np.where(hard, 9, 1))
    hard = hard[60:, 0]
    assert [held[hard].mean(), held[~hard].mean()] == pytest.approx([0.9, 0.9], abs=0.03)


def test_a_right_band_is_left_nearly_alone_even_where_a_limit_cuts_it():
    _, factors = run(1, 1, np.tile([-0.1, np.inf], (24, 1)))
    assert np.abs(np.log(factors)).mean() < 0.08


@pytest.mark.parametrize(("floor", "ceiling"), [(-np.inf, np.inf), (0, 6), (3, 3)])
def test_the_mean_and_the_chance_above_are_those_of_a_clipped_normal(floor, ceiling):
    forecast = Distribution((2 + 3 * GRID)[None, None], floor, ceiling)
    values = stats.norm(2, 3).ppf(np.linspace(0, 1, 100_001)[1:-1]).clip(floor, ceiling)
    assert forecast.mean()[0, 0] == pytest.approx(values.mean(), abs=0.01)
    for threshold in (-1, 0, 2.5, 5.9, 6, 11):
        assert forecast.above(threshold)[0, 0] == pytest.approx(
            (values > threshold).mean(), abs=1e-3
        )
        assert forecast.below(threshold)[0, 0] == pytest.approx(
            (values < threshold).mean(), abs=1e-3
        )
