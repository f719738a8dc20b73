import numpy as np
import pandas as pd
import pytest
from generated import wind_farm
from shared_data import DATA, needs_shared

import spancast as sc
from spancast.errors import InputError, SpancastWarning


def forecaster(**options):
    return sc.WindForecaster(**{"method": "paper", "coverage": 0.5} | options)


@pytest.fixture(scope="module")
def power():
    return wind_farm(days=20).power


@pytest.mark.parametrize("intervals", ["min-max", "mean-sd"])
def test_the_band_is_the_networks_answer_to_the_last_hour(power, intervals):
    model = forecaster(intervals=intervals).fit(power[:-12]).update(power[-12:])
    last = power.to_numpy()[-6:]
    ends = last.mean() + last.std() * np.array([-1, 1])
    ends = (last.min(), last.max()) if intervals == "min-max" else ends
    lower, upper = model.site.engine.recipe.net.band(*ends)
    table = model.predict().to_frame()[["lower", "median", "upper", "range_lower", "range_upper"]]
    expected = [[lower, (lower + upper) / 2, upper, lower, upper]]
    np.testing.assert_allclose(table, expected, atol=1e-4)
    assert f"{ends[0]:g} to {ends[1]:g}" in str(model.explain())


def test_a_saved_model_forecasts_the_same(power, tmp_path):
    model = forecaster().fit(power).save(tmp_path / "farm.spancast")
    again = sc.load(tmp_path / "farm.spancast")
    pd.testing.assert_frame_equal(again.predict().to_frame(), model.predict().to_frame())


def test_without_the_last_hour_it_says_that_it_fell_back(power):
    table = forecaster().fit(power).predict(power.index[-1] + pd.Timedelta("130min")).to_frame()
    assert table.source.iloc[0].startswith("climatology")
    assert table.lower.iloc[0] < power.median() < table.upper.iloc[0]


def test_a_coverage_out_of_reach_is_reported_twice(power):
    with pytest.warns(SpancastWarning, match="No network of the paper's reaches coverage 0.999"):
        scores = sc.backtest(forecaster(coverage=0.999), power, test_from="2024-03-18").scores
    assert "0.999" in scores["search"]["warning"]


@pytest.mark.parametrize(
    "option",
    [
        {"horizon": "6h"},
        {"horizon": "next-day"},
        {"quantiles": [0.1]},
        {"delay": "2h"},
        {"observed": "wind"},
    ],
)
def test_it_says_what_it_cannot_serve(option):
    with pytest.raises(InputError, match=f"{next(iter(option))}=: the paper's network"):
        forecaster(**option)


def test_hourly_readings_are_refused():
    with pytest.raises(InputError, match="one reading a period"):
        forecaster().fit(wind_farm(days=20, step="1h").power)


@needs_shared
@pytest.mark.parametrize("intervals", ["min-max", "mean-sd"])
def test_on_the_papers_window_it_does_about_as_the_paper_did(intervals):
    """The search is random, so the median of several seeds is judged."""
    found = []
    for seed in range(5):
        model = forecaster(coverage=0.9, intervals=intervals, seed=seed)
        path = DATA / "wind" / "paper_window.csv"
        scores = sc.backtest(model, path, test_from="2012-02-03T16:00").scores
        found.append([*scores["search"]["chosen"], scores["picp"], scores["nmpiw"]])
    training_coverage, training_width, coverage, width = np.median(found, axis=0)
    assert training_coverage >= 0.9 and coverage >= 0.75
    assert max(training_width, width) < 0.494
