"""Bids in money, against sums done by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from saved_sites import FITTED, command, feed, written

import spancast as sc
from spancast.evaluation.settlement import revenue
from spancast.readings.prices import Prices

HALF_HOURS = pd.date_range("2024-01-01", periods=2400, freq="30min")
START = int(HALF_HOURS[0].timestamp())


def test_a_shortage_is_bought_and_a_surplus_sold_at_their_own_prices():
    sold, delivered = np.array([10, 10, -10, -10.0]), np.array([8, 13, -12, -7.0])
    earned = revenue(sold, delivered, np.array([50, 80, 20.0]))
    assert earned.tolist() == [500 - 160, 500 + 60, -500 - 160, -500 + 60]


@pytest.mark.parametrize(
    "names",
    [
        ("day_ahead", "short", "long"),
        ("Day-ahead price (GBP/MWh)", "System Buy Price", "System Sell Price"),
        ("DA", "imbalance_short", "imbalance_long"),
    ],
)
def test_prices_are_found_by_name_and_read_for_any_period(names):
    table = pd.DataFrame(np.arange(12.0).reshape(4, 3) - 4, HALF_HOURS[:4], names)
    prices = Prices.of_market(table.iloc[:, ::-1].assign(short_cost=1.0), None)
    hours = prices.over(START + 3600 * np.arange(-1, 3), 3600)
    np.testing.assert_array_equal(hours[1:3], table.resample("1h").mean())
    assert np.isnan(hours[[0, 3]]).all()
    np.testing.assert_array_equal(prices.over(START + np.array([900]), 900), table[:1])


def test_a_backtest_says_what_its_bids_cost_beside_the_median_and_perfect_foresight(
    tmp_path, capsys
):
    load = feed()["load"][: FITTED + 72].rename("load (kW)")
    rng = np.random.default_rng(0)
    prices = pd.DataFrame(rng.uniform(-20, 90, (2400, 2)), HALF_HOURS, ["day_ahead", "imbalance"])
    files = written(tmp_path / "load.csv", load), written(tmp_path / "prices.csv", prices.round(2))
    asked = [
        "--kind",
        "load",
        "--horizon",
        "2h",
        "--imbalance-costs",
        "30,10",
        "--test-from",
        "2024-01-31",
    ]
    assert command("backtest", files[0], *asked, "--prices", files[1], "--out", tmp_path) == 0
    table = pd.read_csv(tmp_path / "forecasts.csv", parse_dates=["time"]).groupby("time").last()
    table = table.join(prices.round(2).resample("1h").mean()).assign(perfect=load).dropna()
    earned = json.loads((tmp_path / "scores.json").read_text())["settlement"]["earned"]
    for name in ("bid", "median", "perfect"):
        paid = table["day_ahead"] * table[name] + table["imbalance"] * (
            table["perfect"] - table[name]
        )
        assert earned[name] == pytest.approx(-paid.sum() / 1000)
    assert f"the bids cost {-earned['bid']:,.0f}" in capsys.readouterr().out
    assert "Perfect foresight" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("names", "zone", "advice"),
    [
        (["price", "imbalance"], None, "no day-ahead price"),
        (["day_ahead", "index"], None, "no imbalance price"),
        (["spot", "day ahead"], None, "Rename or remove one"),
        (["day_ahead", "imbalance"], "UTC", "tz="),
    ],
)
def test_unusable_prices_are_refused(names, zone, advice):
    table = pd.DataFrame(np.arange(8.0).reshape(4, 2), HALF_HOURS[:4].tz_localize(zone), names)
    with pytest.raises(sc.InputError, match=advice):
        Prices.of_market(table, None)


def test_prices_need_bids():
    with pytest.raises(sc.InputError, match="Add imbalance_costs="):
        sc.backtest(sc.LoadForecaster(), feed()["load"], test_from="2024-01-31", prices="p.csv")
