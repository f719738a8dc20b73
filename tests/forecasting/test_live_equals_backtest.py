"""Live operation, in batches of any size and through the model file, equals the backtest."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import solar_plant, town_load, wind_farm
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from quick import quick_training  # noqa: F401
from threadpoolctl import threadpool_limits

import spancast as sc

ZONE = "Europe/Madrid"
TEST_FROM = pd.Timestamp("2024-10-05", tz=ZONE)  # the clocks go back on the 27th


def weather_runs(farm):
    """A run every 12 hours, for 48, each with errors of its own."""
    hourly, rng = farm[["u100", "v100"]].asfreq("1h"), np.random.default_rng(0)
    runs = [
        hourly[at : at + 48].assign(issued=hourly.index[at]) for at in range(0, len(hourly), 12)
    ]
    runs = pd.concat(runs).reset_index()
    return runs.assign(u100=runs["u100"] + rng.normal(0, 0.5, len(runs)))


@cache
def case(name):
    """The forecaster's options, its table with some gaps, its weather, and the backtest."""
    weather = None
    if name.startswith("wind"):
        table = wind_farm(46, start="2024-09-15", tz=ZONE)
        options = {"kind": "wind", "ramp": "20%/2h"}
        if name == "wind a day ahead":
            weather = weather_runs(table)
            options = {"kind": "wind", "horizon": "next-day", "issue_at": "10:00", "delay": "3h"}
        table = table[["power"]]
    elif name.startswith("solar"):
        table = solar_plant(36, start="2024-09-15", tz=ZONE)[["power", "ghi"]]
        table.loc["2024-10-09":, "power"] *= 1.2  # it grows
        options = {"kind": "solar", "column": "power", "horizon": "3h"}
        if name == "solar a day ahead":
            options |= {"horizon": "next-day", "issue_at": "10:00", "delay": "3h"}
            options |= {"known_ahead": "ghi", "location": "37.4,-5.9"}
    else:
        table = town_load(85, "30min", start="2024-09-01", tz=ZONE)
        options = {"kind": "load", "known_ahead": "temperature", "holidays": "ES"}
        if name == "load a day ahead":
            options |= {
                "horizon": "next-day",
                "issue_at": "10:00",
                "delay": "14h",
                "period": "30min",
            }
    table = table.copy()
    for first, length in ((0.3, 5), (0.62, 1), (0.7, 40)):
        table.iloc[int(first * len(table)) : int(first * len(table)) + length, 0] = np.nan
    options["quantiles"] = "0.2,0.99"
    result = sc.backtest(forecaster(options), table, test_from=TEST_FROM, weather=weather)
    return options, table, weather, result.forecasts.drop(columns="actual")


def forecaster(options):
    return sc.Forecaster(**options)


def as_delivered(table, first, stop):
    """The readings between two rows, and the next three days of what is known ahead."""
    rows = table[first:][
        lambda rest: rest.index < table.index[stop - 1] + pd.Timedelta("3D")
    ].copy()
    rows.iloc[stop - first :, 0] = np.nan
    return rows


def runs_by(weather, moment):
    return None if weather is None else weather[weather["issued"] <= moment]


@pytest.mark.parametrize(
    "name", ["wind", "wind a day ahead", "solar", "solar a day ahead", "load", "load a day ahead"]
)
@settings(max_examples=2, derandomize=True, deadline=None, phases=[Phase.generate], database=None)
@given(seed=st.integers(0, 1000))
def test_any_batches_give_the_backtests_forecasts(name, seed, tmp_path_factory):
    options, table, weather, expected = case(name)
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("live") / "site.spancast"
    delay = pd.Timedelta(options.get("delay", "0h"))
    stop = table.index.searchsorted(TEST_FROM - delay)
    forecaster(options).fit(as_delivered(table, 0, stop), runs_by(weather, TEST_FROM)).save(path)
    issues = expected["issued"].unique()
    for issued in issues[np.sort(rng.choice(len(issues), 12, replace=False))]:
        last = table.index.searchsorted(issued - delay)
        model = sc.load(path)
        for cut in sorted({*rng.integers(stop, last + 1, 3), last}):
            overlap = int(rng.integers(1, 30))
            runs = runs_by(weather, table.index[cut] + delay)
            model.update(as_delivered(table, stop - overlap, cut), runs)
            stop = cut
        live = model.save(path).predict(issued).to_frame()
        wanted = expected[expected["issued"] == issued].reset_index(drop=True)
        scale = table.iloc[:, 0].max()
        pd.testing.assert_frame_equal(live, wanted, atol=1e-6 * scale, rtol=0)


def test_the_wind_case_crosses_a_retraining():
    options, table, _, _ = case("wind")
    model = forecaster(options).fit(table[: TEST_FROM - pd.Timedelta("1s")])
    assert model.site.engine.recipe.retrain_at < table.index[-500].timestamp()


@pytest.mark.parametrize(
    "name", ["wind", "wind a day ahead", "solar", "solar a day ahead", "load a day ahead"]
)
def test_nothing_after_the_issue_reaches_a_forecast(name):
    options, table, weather, expected = case(name)
    cut = expected["issued"].unique()[len(expected["issued"].unique()) // 2]
    changed = table.assign(measured=table.iloc[:, 0])
    later = changed.index >= cut - pd.Timedelta(options.get("delay", "0h"))
    changed.loc[later, [table.columns[0], "measured"]] *= 1.4
    if weather is not None:
        weather = weather.assign(u100=weather["u100"].mask(weather["issued"] > cut, 12))
    model = forecaster(options | {"column": table.columns[0]})
    found = sc.backtest(model, changed, test_from=TEST_FROM, weather=weather).forecasts
    del found["actual"]
    before = expected["issued"] <= cut
    pd.testing.assert_frame_equal(found[before], expected[before], atol=1e-4, rtol=0)
    assert not np.allclose(found["median"][~before], expected["median"][~before])


def test_the_seed_decides_the_forecast_and_the_threads_do_not():
    def forecast(seed, threads):
        with threadpool_limits(threads):
            return sc.WindForecaster(seed=seed).fit(wind_farm(16).power).predict().to_frame()

    first = forecast(1, 1)
    assert first.equals(forecast(1, 2))
    assert not first.equals(forecast(2, 1))


@pytest.mark.parametrize("column", ["load", "temperature"])
def test_a_correction_reaches_a_forecast_that_was_already_made(column, tmp_path):
    table = as_delivered(town_load(40), 0, 24 * 36 + 9)
    model = sc.LoadForecaster(known_ahead="temperature").fit(table)
    first = model.predict().to_frame()
    table.loc[table.index[24 * 36 + 7] :, column] *= 1.1
    second = model.update(table[-24 * 4 :]).predict().to_frame()
    model.save(path := tmp_path / "site.spancast")
    assert second.equals(sc.load(path).predict().to_frame()) and not second.equals(first)
