import random

import numpy as np
import pytest
from scipy import linalg

from spancast.evaluation.significance import (
    christoffersen,
    daily_test,
    diebold_mariano,
    kupiec,
    newey_west_error,
)


def plain_test(differences):
    return diebold_mariano(differences, newey_west_error(differences, 1))


def test_diebold_mariano_gives_the_published_values():
    """The example in github.com/johntwk/Diebold-Mariano-Test, on Python 2's shuffles."""
    draw = random.Random(123).random

    def shuffled():
        pool, taken = list(range(100)), []
        while pool:
            at = int(draw() * len(pool))
            taken.append(pool[at])
            pool[at] = pool[-1]
            pool.pop()
        return np.array(taken, float)

    actual, first, second = shuffled(), shuffled(), shuffled()
    published = {
        1: (1.32757424, 0.18737196),
        2: (1.21125236, 0.22868210),
        4: (0.91244981, 0.36374862),
    }
    for power, expected in published.items():
        test = plain_test(abs(actual - first) ** power - abs(actual - second) ** power)
        assert (test["statistic"], test["p_value"]) == pytest.approx(expected)


def test_newey_west_error_equals_the_matrix_form():
    series, size, span = np.random.default_rng(1).normal(size=60).cumsum(), 60, 5
    weights = linalg.toeplitz(np.maximum(1 - np.arange(size) / span, 0))
    centred = series - series.mean()
    harvey = (size + 1 - 2 * span + span * (span - 1) / size) / size
    assert newey_west_error(series, span) == pytest.approx(
        np.sqrt(centred @ weights @ centred / size**2 / harvey)
    )


def test_overlapping_horizons_do_not_make_equal_forecasters_differ():
    rng = np.random.default_rng(2)
    overlapping = [np.convolve(rng.normal(size=203), np.ones(4), "valid") for _ in range(400)]
    assert np.mean([daily_test(sums, 3)["p_value"] < 0.05 for sums in overlapping]) < 0.09
    assert np.mean([plain_test(sums)["p_value"] < 0.05 for sums in overlapping]) > 0.25
    assert np.mean([daily_test(sums + 1, 3)["p_value"] < 0.05 for sums in overlapping]) > 0.75


@pytest.mark.parametrize(("days", "power"), [(7, 0.6), (14, 0.8), (30, 0.95)])
def test_a_short_run_of_alike_days_is_seldom_taken_for_a_difference(days, power):
    sums = np.random.default_rng(days).normal(size=(2000, days))
    for day in range(1, days):
        sums[:, day] = 0.6 * sums[:, day - 1] + 0.8 * sums[:, day]
    assert np.mean([daily_test(one, 1)["p_value"] < 0.05 for one in sums]) < 0.08
    assert np.mean([daily_test(one + 2, 1)["p_value"] < 0.05 for one in sums[:300]]) > power


def test_too_few_days_or_no_difference_give_no_test():
    assert daily_test(np.arange(6.0), 1) is None
    assert daily_test(np.zeros(100), 1) is None


@pytest.mark.parametrize(
    ("rate", "misses", "runs", "published"),
    [
        (
            0.01,
            166,
            70,
            (471.596309196609, 1.44012903404047e-104, 294.473896975476, 5.26938462847135e-66),
        ),
        (
            0.05,
            284,
            147,
            (311.998461569185, 8.01452391622238e-70, 197.952172065323, 5.84419941129671e-45),
        ),
    ],
)
def test_kupiec_and_christoffersen_give_matlabs_values(rate, misses, runs, published):
    """Published output of `varbacktest` on 1,703 days. It omits the number of runs of misses,
    so that is the whole number which matches its statistic to fifteen digits."""
    missed = np.zeros(1703, bool)
    missed[: 2 * runs : 2] = True
    missed[2 * runs - 1 : runs - 1 + misses] = True
    tests = kupiec(missed, rate), christoffersen(missed)
    found = [value for test in tests for value in (test["statistic"], test["p_value"])]
    assert found == pytest.approx(published, rel=1e-9, abs=0)


def test_a_band_that_never_misses_has_no_runs():
    assert christoffersen(np.zeros(50, bool))["p_value"] == 1
    assert kupiec(np.zeros(50, bool), 0.1)["statistic"] == pytest.approx(-100 * np.log(0.9))
