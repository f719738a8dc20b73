"""Periods that are not a whole number of readings."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from intakes import Site
from quick import quick_training  # noqa: F401

import spancast as sc

POWER = wind_farm(22, tz="UTC", seed=1).power
TEST_FROM = POWER.index[20 * 144]


@pytest.mark.parametrize(("step", "period"), [(10, 15), (60, 15), (15, 10), (20, 30), (120, 60)])
def test_each_reading_counts_by_its_overlap_however_the_rows_arrive(step, period):
    load = town_load(4, "5min", tz="Asia/Kolkata").load[:: step // 5][1:]
    site = Site(load[:20], kind="load", period=f"{period}min")
    for first in range(20, len(load), 7):
        site.take(load[first : first + 7])
    minutes = load.reindex(pd.date_range(load.index[0], periods=len(load) * step, freq="min"))
    wanted = minutes.ffill().resample(f"{period}min").agg(["mean", "size"])
    wanted = wanted["mean"][wanted["size"] == period]
    history = site.history
    found = pd.Series(
        history.values, history.clock.stamps(np.arange(history.start, history.end, 60 * period))
    )
    pd.testing.assert_series_equal(
        found.dropna(), wanted, check_names=False, check_freq=False, check_index_type=False
    )


def forecaster():
    return sc.WindForecaster(period="15min", horizon="1h")


@cache
def quarters():
    return sc.backtest(forecaster(), POWER, test_from=TEST_FROM).forecasts.drop(columns="actual")


def test_a_reading_that_straddles_the_issue_is_not_seen():
    issued = TEST_FROM + pd.Timedelta("1D 10h 15min")
    changed = POWER.mask(POWER.index >= issued - pd.Timedelta("5min"), 50 - POWER)
    found = sc.backtest(forecaster(), changed, test_from=TEST_FROM).forecasts.drop(columns="actual")
    before = found.issued <= issued
    pd.testing.assert_frame_equal(found[before], quarters()[before])
    assert (found.issued == issued).any() and not found[~before].equals(quarters()[~before])
    assert not found.source.str.contains("stale").any()


def test_live_quarter_hours_equal_the_backtests():
    model = forecaster().fit(POWER[: 20 * 144])
    for at in range(20 * 144, 20 * 144 + 9):
        model.update(POWER[at : at + 1])
        issued = (POWER.index[at] + pd.Timedelta("10min")).floor("15min")
        wanted = quarters()[quarters().issued == issued].reset_index(drop=True)
        pd.testing.assert_frame_equal(model.predict(issued).to_frame(), wanted, atol=1e-4)


def test_quarter_hours_from_an_hourly_meter_allow_for_what_it_hides(monkeypatch):
    """Noise without memory is the hardest case: the hourly means show the least of it."""
    true = town_load(60, "15min").load
    true += np.random.default_rng(0).normal(0, 60, len(true))

    def held():
        model = sc.LoadForecaster(period="15min", issue_at="10:00", horizon="next-day")
        found = sc.backtest(model, true.resample("h").mean(), test_from=true.index[40 * 96])
        actual = true.reindex(found.forecasts.time).to_numpy()
        return np.mean((found.forecasts.lower <= actual) & (actual <= found.forecasts.upper))

    honest = held()
    monkeypatch.setattr("spancast.forecasting.issuing.shift_and_spread", lambda *_: None)
    assert 0.8 <= honest <= 0.95 and held() < honest - 0.08
