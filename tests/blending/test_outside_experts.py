"""Vendors' files and forecast columns, through whole backtests and live updates."""

import warnings
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from quick import quick_training  # noqa: F401

import spancast as sc

TOWN = town_load(70, seed=3)[["load"]]
TEST_FROM = TOWN.index[40 * 24]
DAY_AHEAD = {"issue_at": "10:00", "horizon": "next-day", "quantiles": "0.25,0.75"}
HOUR = pd.Timedelta("1h")


def vendor(error, seed=0):
    """A run at 09:00 each day, for the next. Its error is a share of the load, and biased."""
    noise = np.random.default_rng(seed).normal(0, error, len(TOWN))
    issued = TOWN.index.normalize() - 15 * HOUR
    return pd.DataFrame({"issued": issued, "forecast": TOWN["load"] * (1.02 + noise)}).reset_index()


def replayed(table=TOWN, **options):
    result = sc.backtest(sc.LoadForecaster(**DAY_AHEAD, **options), table, test_from=TEST_FROM)
    rows = result.forecasts.join(TOWN["load"], on="time").dropna(subset="load")
    return rows.assign(error=(rows["median"] - rows["load"]).abs()), result.model


@cache
def alone():
    return replayed()[0]


@cache
def with_a_good_vendor():
    return replayed(blend=vendor(0.004))


def test_a_good_vendor_takes_the_weight_loses_its_bias_and_narrows_the_band():
    rows, model = with_a_good_vendor()
    assert (
        (rows["error"] / rows["load"]).mean() < 0.006 < (alone()["error"] / rows["load"]).mean() / 3
    )
    assert 0.84 < rows["load"].between(rows["lower"], rows["upper"]).mean() < 0.97
    explanation = model.explain(TOWN.index[-1].normalize() + 24 * HOUR)
    assert "vendor" in explanation.text and sum(
        explanation.facts["experts"].values()
    ) == pytest.approx(1, abs=0.01)


def test_a_vendor_of_pure_noise_costs_almost_nothing():
    noise = vendor(0).assign(forecast=np.random.default_rng(0).permutation(TOWN["load"]))
    assert replayed(blend=noise)[0]["error"].mean() < 1.02 * alone()["error"].mean()


def test_a_run_issued_after_the_gate_is_not_seen():
    late = vendor(0).assign(issued=lambda runs: runs["issued"] + 2 * HOUR)
    np.testing.assert_allclose(replayed(blend=late)[0]["median"], alone()["median"], rtol=1e-3)


@pytest.mark.parametrize("fault", [np.nan, 0, 1000], ids=["missing", "zeros", "another unit"])
def test_a_trusted_vendor_that_breaks_does_no_harm(fault):
    runs = vendor(0.004)
    broken = runs["time"] >= TEST_FROM + 20 * 24 * HOUR
    rows = replayed(
        blend=runs.assign(forecast=runs["forecast"].mask(broken, fault * runs["forecast"]))
    )[0]
    after = rows["time"] >= runs["time"][broken].min()
    assert rows["error"][after].mean() < 1.05 * alone()["error"][after].mean()
    assert rows["load"].between(rows["lower"], rows["upper"])[after].mean() > 0.75


def test_a_column_that_is_a_forecast_is_found_in_any_unit_and_weather_is_not():
    table = town_load(70, seed=3).assign(operator=vendor(0.004)["forecast"].to_numpy() / 1000)
    rows, model = replayed(table, column="load", known_ahead="temperature,operator")
    assert model.site.engine.track.blend.columns == ["operator"]
    assert (rows["error"] / rows["load"]).mean() < 0.006


def test_live_updates_through_the_model_file_give_the_backtests_forecasts(tmp_path):
    runs, path, expected = vendor(0.004), tmp_path / "site.spancast", with_a_good_vendor()[0]
    runs[runs["issued"] <= TEST_FROM].to_csv(tmp_path / "vendor_2024-01-01.csv", index=False)
    model = sc.LoadForecaster(**DAY_AHEAD, blend=tmp_path / "vendor_2024-01-01.csv")
    model.fit(TOWN[: TEST_FROM - HOUR]).save(path)
    for day in (0, 3, 4):
        issued, file = TEST_FROM + (24 * day + 10) * HOUR, tmp_path / f"vendor_2024030{day}.csv"
        runs[runs["issued"].between(TEST_FROM, issued)].to_csv(file, index=False)
        model = sc.load(path).update(TOWN[TEST_FROM : issued - HOUR], blend=file).save(path)
        forecast = model.predict(issued)
        wanted = expected[expected["issued"] == issued]
        np.testing.assert_allclose(forecast.to_frame()["upper"], wanted["upper"], rtol=1e-6)
    assert forecast.experts["vendor"] > 0.9

    with pytest.warns(sc.SpancastWarning, match="left out"):
        model.update(TOWN[issued : issued + 23 * HOUR], blend=tmp_path / "never came.csv")
    with pytest.warns(sc.SpancastWarning, match='"vendor" has no usable forecast for 24 of'):
        assert model.predict().experts["vendor"] == 0


def test_a_vendor_that_is_named_never_joins_anothers_runs():
    model = deepcopy(with_a_good_vendor()[1])
    before = model.site.history.feeds["blend:vendor"].values
    feeds = model.update(blend={"second": vendor(0.1)}).site.history.feeds
    assert "blend:second" in feeds and np.array_equal(feeds["blend:vendor"].values, before)
    with pytest.raises(sc.InputError, match="fitted without it"):
        model.update(blend="chronos-2")


def test_a_delivery_without_issue_times_replaces_the_older_runs():
    runs, issued = vendor(0.004), TEST_FROM + 10 * HOUR
    model = sc.LoadForecaster(**DAY_AHEAD, blend=runs[runs["issued"] < issued])
    before = model.fit(TOWN[: issued - HOUR]).predict().to_frame()["median"]
    newer = runs[runs["time"] >= issued].drop(columns="issued")
    model.update(blend=newer.assign(forecast=1.03 * newer["forecast"]))
    assert (model.predict().to_frame()["median"] / before).mean() == pytest.approx(1.03, abs=0.01)


def test_a_trusted_vendor_that_sends_shares_or_misses_an_outage_is_left_out():
    farm = wind_farm(30, "1h")
    coming = farm.index[-6:]
    farm.iloc[-12:] = farm[farm["power"].between(15, 24)][:12].to_numpy()
    said = farm["power"].rename("median").reset_index()
    farm["available"], farm.loc[coming, "power"] = 50.0, np.nan
    model = sc.WindForecaster(known_ahead="u100,v100", available="available", blend=said)
    assert model.fit(farm).predict().experts["vendor"] > 0.8
    shares = deepcopy(model).update(blend=said[-12:].assign(median=lambda run: run["median"] / 50))
    with pytest.warns(sc.SpancastWarning, match="no usable forecast"):
        assert shares.predict().to_frame()["median"].min() > 8
    with pytest.warns(sc.SpancastWarning, match="blind to an outage"):
        forecast = model.update(farm[-6:].assign(available=25)).predict()
    assert forecast.to_frame()["median"].mean() < 0.7 * said["median"][-6:].mean()


@pytest.mark.parametrize("knows", [True, False])
def test_a_vendor_counts_during_an_outage_only_if_it_followed_earlier_ones(knows):
    farm = wind_farm(30, "1h")
    farm.iloc[-6:] = farm[farm["power"].between(15, 24)][:6].to_numpy()
    hours = np.arange(len(farm))[::-1]
    share = np.where((hours < 6) | ((hours > 48) & (hours < 120)), 0.4, 1)
    # The blind vendor expects little wind in the coming outage, and so seems to know of it.
    said = farm["power"] * np.where(knows | (hours < 6), share, 1)
    farm = farm.assign(power=(share * farm["power"])[:-6], available=50 * share)
    vendors = said.rename("median").reset_index()
    model = sc.WindForecaster(known_ahead="u100,v100", available="available", blend=vendors)
    with warnings.catch_warnings(action="ignore", category=sc.SpancastWarning):
        weight = model.fit(farm).predict().experts.get("vendor", 0)
    assert weight > 0.8 if knows else weight == 0


def test_a_vendor_that_rightly_says_calm_is_not_taken_for_a_dead_feed():
    farm = wind_farm(30, "1h")
    farm.iloc[-36:] = farm[farm["power"].between(15, 30)][:36].to_numpy()
    said = farm["power"].rename("median")
    said.iloc[-18:-9], farm.iloc[-24:, farm.columns.get_loc("power")] = 0, np.nan
    model = sc.WindForecaster(known_ahead="u100,v100", horizon="24h", blend=said.reset_index())
    assert model.fit(farm).predict().to_frame()["median"][9:12].max() < 5
