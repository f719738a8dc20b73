import numpy as np
import pandas as pd
import pytest
from generated import wind_farm
from quick import quick_training  # noqa: F401

import spancast as sc

FARM = wind_farm(90, "30min", seed=2)
TEST_FROM = FARM.index[70 * 48]
HOURLY = FARM.power.resample("1h").mean()


def forecasts(table, **options):
    model = sc.WindForecaster(column="power", **options)
    return sc.backtest(model, table, test_from=TEST_FROM).forecasts


def bias(found):
    return np.nanmean(found["median"] - HOURLY.reindex(found["time"]).to_numpy())


@pytest.mark.slow
def test_capped_periods_do_not_teach_that_the_wind_was_low():
    capped = (np.arange(len(FARM)) // 96 % 3 > 0) & (FARM.index < TEST_FROM)
    available = np.where(capped, 8.0, 50.0)
    held = available * np.random.default_rng(0).uniform(0.98, 1, len(FARM))
    table = FARM.assign(power=np.minimum(FARM.power, held), available=available)
    options = {"known_ahead": "u100,v100", "horizon": "24h"}
    assert bias(forecasts(table, **options)) < -3
    assert abs(bias(forecasts(table, available="available", **options))) < 1.5


def test_planned_capacity_caps_the_forecast():
    table = FARM[: 31 * 48].assign(power=FARM.power[: 30 * 48], available=50.0)
    table.loc[table.index[30 * 48 + 4 :], "available"] = 0
    table.loc[table.index[30 * 48 + 8 :], "available"] = 1.5
    model = sc.WindForecaster(column="power", available="available", quantiles="0.99").fit(table)
    highest = model.predict().to_frame()[["upper", "range_upper", "q0.99"]].max(axis=1)
    assert highest[1] > 1.5 and highest[2:].tolist() == [0, 0, 1.5, 1.5]


def test_faults_are_not_learned():
    power = FARM.power.copy()
    power.iloc[[5, 700, 3500]] = 4000
    power.iloc[1000:1020] = power.iloc[3600] = -9999
    faulty, blank = forecasts(power), forecasts(power.where(power.between(0, 50)))
    pd.testing.assert_frame_equal(faulty, blank)
    assert faulty["lower"].min() >= 0 and faulty["upper"].max() <= 50


def test_the_floor_comes_from_the_past_even_with_a_capacity():
    found = forecasts(FARM.power - 0.2, capacity=49.8, quantiles="0.01")
    assert found["q0.01"].min() == pytest.approx(-0.2)


def test_a_farm_that_grows_is_followed():
    grown = FARM.power * np.where(FARM.index < TEST_FROM, 1, 2)
    found = forecasts(grown)
    late = found[found["issued"] > TEST_FROM + pd.Timedelta("8D")]
    actual = 2 * HOURLY.reindex(late["time"]).to_numpy()
    assert late["upper"].max() > 80
    assert ((late["lower"] <= actual) & (actual <= late["upper"])).mean() > 0.8


def test_readings_that_keep_passing_the_capacity_are_reported():
    with pytest.warns(sc.SpancastWarning, match="pass capacity=30"):
        assert forecasts(FARM.power, capacity=30)["upper"].max() == 30


def test_a_plateau_just_over_the_nameplate_is_inside_the_band():
    assert forecasts(FARM.power, capacity=49.95)["upper"].max() == 50


@pytest.mark.parametrize("period", ["30min", "1h"])
def test_the_band_of_the_readings_holds_the_band_of_their_mean(period):
    found = forecasts(FARM.power, period=period)
    assert ((found.range_lower <= found.lower) & (found.upper <= found.range_upper)).all()
