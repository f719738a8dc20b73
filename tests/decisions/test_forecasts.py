"""Scenarios, ramps and bids as a user meets them."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from browser import chromium, opened
from generated import town_load, wind_farm
from quick import quick_training  # noqa: F401

import spancast as sc
from spancast.cli.main import main

FARM = wind_farm(50, "30min", tz="Europe/Madrid")["power"]
TEST_FROM = pd.Timestamp("2024-03-26", tz="Europe/Madrid")
OPTIONS = {"capacity": 50, "scenarios": 50, "ramp": "20%/2h", "imbalance_costs": "30,10"}
OPTIONS |= {"quantiles": "0.25,0.01,0.99"}


@cache
def replayed():
    return sc.backtest(sc.WindForecaster(**OPTIONS), FARM, test_from=TEST_FROM)


def paths_of(forecast):
    return forecast.scenarios().pivot(index="time", columns="scenario", values="value").to_numpy()


def test_scenarios_follow_the_quantiles_and_move_together():
    forecast = replayed().model.predict()
    table, paths = forecast.to_frame(), paths_of(forecast)
    ordered = np.sort(paths)
    for place, name in ((0, "q0.01"), (2, "lower"), (12, "q0.25"), (47, "upper"), (49, "q0.99")):
        assert ordered[:, place] == pytest.approx(table[name].to_numpy(), abs=1e-4)
    assert forecast.scenarios().groupby("time")["probability"].sum().to_numpy() == pytest.approx(1)
    assert np.corrcoef(paths)[4, 5] > 0.7


def test_live_decisions_are_the_backtests_and_see_no_later_reading():
    first, issued = FARM[FARM.index < TEST_FROM], TEST_FROM + pd.Timedelta("79h")
    stepped, whole = (sc.WindForecaster(**OPTIONS).fit(first) for _ in range(2))
    for hours in (60, 13, 0):
        stepped.update(FARM[FARM.index < issued - pd.Timedelta(hours=hours)]).predict()
    live, other = stepped.predict(), whole.update(FARM, issued=issued).predict(issued)
    expected = replayed().forecasts.query("issued == @issued").reset_index(drop=True)
    del expected["actual"]
    pd.testing.assert_frame_equal(live.to_frame(), expected, atol=1e-4)
    pd.testing.assert_frame_equal(live.scenarios(), other.scenarios(), atol=1e-4)


def test_the_backtests_scores_are_those_of_its_table():
    table, scores, hourly = replayed().forecasts, replayed().scores, FARM.resample("1h").mean()
    actual = table["time"].map(hourly)
    risen = table["time"].map(hourly - hourly.shift().rolling(2).min()).dropna() >= 10
    assert scores["ramps"]["up"]["forecast"] == pytest.approx(
        ((table["ramp_up"] - risen) ** 2).mean()
    )
    for name, key in (("bid", "forecast"), ("median", "median")):
        short = table[name] - actual
        paid = 30 * short.clip(lower=0) - 10 * short.clip(upper=0)
        assert scores["bids"]["cost"][key] == pytest.approx(paid.mean())
    assert (table["bid"] == table["q0.25"]).all()
    assert table["ramp_up"].mean() == pytest.approx(risen.mean(), rel=0.4)
    for part, name in (("scenarios", "energy"), ("scenarios", "variogram"), ("ramps", "up")):
        assert scores[part][name]["skill"] > 0


def test_the_report_has_a_section_for_each_decision(tmp_path):
    replayed().save(tmp_path)
    assert "bidding the median" in replayed().verdict
    assert json.loads((tmp_path / "scores.json").read_text())["scenarios"]["paths"] == 50
    with chromium() as browser, opened(browser, tmp_path / "report.html", 375) as page:
        assert {"Scenarios", "Ramps", "Bids"} <= set(page.locator("h2").all_inner_texts())


def test_a_ramp_starts_from_a_period_that_was_read():
    model = sc.WindForecaster(horizon="2h", ramp="3/1h", scenarios=1000).fit(FARM[:1000])
    forecast = model.predict()
    changes = np.diff(paths_of(forecast), axis=0, prepend=FARM[998:1000].mean())
    table = forecast.to_frame()
    assert table["ramp_up"].max() > 0.05
    assert table["ramp_up"].to_numpy() == pytest.approx((changes >= 3).mean(axis=1), abs=0.05)
    assert table["ramp_down"].to_numpy() == pytest.approx((changes <= -3).mean(axis=1), abs=0.05)


def test_tomorrows_first_ramp_starts_from_a_forecast_of_tonight():
    load = town_load(60, tz="Europe/Madrid", start="2024-01-31")["load"]
    load[load.index.hour == 23] += 300
    model = sc.LoadForecaster(horizon="next-day", issue_at="10:00", ramp="15%/1h", scenarios=20)
    forecast = model.fit(load, issued="2024-03-30T10:00").predict("2024-03-30T10:00")
    table = forecast.to_frame()
    assert len(table) == 23 and paths_of(forecast).shape == (23, 20)
    assert table["ramp_down"].iloc[0] > 0.9 and table["ramp_up"].iloc[-1] > 0.9
    assert table[["ramp_up", "ramp_down"]].iloc[1:-1].max(axis=None) < 0.1


def test_a_load_that_pays_more_for_being_short_bids_high():
    table = town_load(40).assign(short=30.0)
    table.iloc[-5:, 0] = np.nan
    table.iloc[-5:, -1] = [30, 10, 0, -20, np.nan]
    model = sc.LoadForecaster(
        column="load", horizon="5h", imbalance_costs="short,10", quantiles="0.001,0.75"
    )
    with pytest.warns(sc.SpancastWarning, match="no imbalance costs"):
        found = model.fit(table).predict().to_frame()
    wanted = ["q0.75", "median", "q0.001", "q0.001", "median"]
    assert list(found["bid"]) == pytest.approx([found[name][at] for at, name in enumerate(wanted)])


def test_commands_write_scenarios_beside_the_forecast(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FARM[:800].to_csv("farm.csv")
    asked = ["farm.csv", "--kind", "wind", "--scenarios", "7"]
    assert main(["forecast", *asked]) == 2 and "--out" in capsys.readouterr().err
    assert main(["forecast", *asked, "--out", "first.csv"]) == 0
    assert main(["fit", *asked, "--out", "site.spancast"]) == 0
    assert main(["update", "site.spancast", "--out", "again.csv"]) == 0
    written = pd.read_csv("first.scenarios.csv")
    assert list(written) == ["issued", "scenario", "time", "value", "probability"]
    assert len(written) == 42 and written.equals(pd.read_csv("again.scenarios.csv"))


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"ramp": "30%"}, "30%/2h"),
        ({"ramp": "150MW/1h"}, "no unit"),
        ({"ramp": "0/1h"}, "above zero"),
        ({"ramp": "130%/1h"}, "100%"),
        ({"ramp": "30%/90min"}, "whole number of 1h"),
        ({"ramp": "30%/2d"}, "24h"),
        ({"ramp": "30%/2h", "horizon": "30d", "period": "5min"}, "3,000"),
        ({"scenarios": 10_000, "horizon": "30d", "period": "15min"}, "at most 3472"),
        ({"imbalance_costs": "-5,10"}, "negative"),
        ({"imbalance_costs": "0,0"}, "both 0"),
    ],
)
def test_a_bad_option_is_refused_before_any_reading(options, advice):
    with pytest.raises(sc.InputError, match=advice):
        sc.WindForecaster(**options)
