"""Solar forecasts, as a user gets them."""

import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import solar_plant
from quick import quick_training  # noqa: F401

import spancast as sc

SEVILLE, DRAW = (37.4, -5.9), -0.03
GATE = pd.Timestamp("2024-04-20 10:00", tz="UTC")
DAY_AHEAD = {"horizon": "next-day", "issue_at": "10:00", "known_ahead": "ghi", "column": "power"}


@cache
def plant():
    table = solar_plant(80, seed=3)
    return table.assign(power=table.power.where(table.clear_sky > 0, DRAW))


@cache
def backtested():
    model = sc.SolarForecaster(**DAY_AHEAD, quantiles="0.25", location=SEVILLE, ramp="30%/2h")
    table = plant().assign(power=plant().power[:-96])
    return sc.backtest(model, table, test_from="2024-04-10")


def sunny_from(table, moment):
    """The same plant under a clear sky from then on."""
    table, later = table.copy(), table.index >= moment
    brightest = table.ghi.groupby(table.index.time).transform(lambda at: at.rolling(15, 1).max())
    table.loc[later, "power"], table.loc[later, "ghi"] = table.clear_sky[later], brightest[later]
    return table


def test_night_is_the_plants_draw_with_no_band():
    rows = backtested().forecasts
    night = rows[rows.time.dt.hour.isin([22, 23, 0, 1, 2, 3])]
    names = ["lower", "median", "upper", "range_lower", "range_upper", "q0.25", "mean"]
    assert (night[names] == DRAW).all(axis=None)
    assert (rows[rows.time.dt.hour == 12].eval("upper - lower") > 1).all()


def test_the_band_holds_by_daylight_and_that_is_what_is_reported():
    result = backtested()
    rows = result.forecasts.join(plant().resample("h").mean(), on="time").dropna()
    day = rows[rows.clear_sky > 0.2]
    held = day.power.between(day.lower, day.upper).mean()
    assert held == pytest.approx(0.9, abs=0.06)
    assert result.scores["coverage"] == pytest.approx(held, abs=0.02)
    assert all(one["skill"]["pinball"] > 0.2 for one in result.scores["baselines"].values())


def test_the_pretrained_network_earns_a_weight_and_the_clear_sky_is_explained():
    model = backtested().model
    assert 0.05 < model.explain().facts["experts"]["pretrained network"] < 0.95
    assert "Under a clear sky the next 24 hours would peak at" in model.explain().text


def test_spring_may_pass_the_highest_reading():
    table = sunny_from(solar_plant(60, start="2024-01-10", tilt=10), "2024-03-01")
    known = table[:"2024-02-25"].power
    table.loc["2024-02-26":, "power"] = np.nan
    model = sc.SolarForecaster(known_ahead="ghi", column="power", horizon="12d", location=SEVILLE)
    assert model.fit(table).predict().to_frame().upper.max() > 1.05 * known.max()


@pytest.mark.parametrize(
    ("left", "options", "said"),
    [
        (0, DAY_AHEAD, "given nothing"),
        (0.06, DAY_AHEAD, "snow"),
        (0, {"column": "power"}, "given nothing"),
    ],
    ids=["trip", "snow", "trip, with no weather"],
)
def test_a_trip_or_snow_in_sunshine_is_followed_and_reported(left, options, said):
    table = sunny_from(plant(), GATE - pd.Timedelta("58h"))
    table.loc[GATE - pd.Timedelta("58h") :, "power"] *= left
    table.loc[GATE:, "power"] = np.nan
    model = sc.SolarForecaster(**options).fit(table)
    with pytest.warns(sc.SpancastWarning, match=said):
        rows = model.predict().to_frame()
    assert rows["median"].max() < 0.35 * table.clear_sky[GATE:].max()


def test_a_wrong_clock_is_named_with_each_forecast():
    late = plant().power[:"2024-03-20"].shift(freq="2h")
    model = sc.SolarForecaster(location=SEVILLE, horizon="next-day", issue_at="10:00")
    with pytest.warns(sc.SpancastWarning, match=r"about 2 h late.*UTC\+2"):
        model.fit(late)
    with pytest.warns(sc.SpancastWarning, match="disagrees with the sun"):
        model.predict()


@pytest.mark.parametrize("location", [SEVILLE, None])
def test_a_plant_with_no_readings_starts_from_a_typical_one(location):
    weather = plant()[["ghi", "temperature"]].shift(freq="15min").reset_index()
    model = sc.SolarForecaster(capacity=20, location=location, horizon="20d")
    rows = model.fit(None, weather).predict(weather.time[0].floor("h")).to_frame()
    rows = rows.join(plant().resample("h").mean(), on="time")
    day = rows[rows.clear_sky > 2]
    assert day.source.str.startswith("typical").all()
    assert day.power.between(day.lower, day.upper).mean() > 0.8
    assert (day["median"] - day.power).abs().mean() < 0.3 * day.power.mean()
    assert (rows.upper[rows.time.dt.hour == 1] == 0).all()


def test_a_logger_that_sleeps_at_night_is_not_missed_until_the_sun_is_up():
    awake = plant().power[:"2024-04-10"].loc[lambda power: power > 0]
    model = sc.SolarForecaster(horizon="next-day", issue_at="10:00").fit(awake)
    before_dawn = model.predict("2024-04-11 04:00")
    assert not before_dawn.notes and not before_dawn.stale
    with pytest.warns(sc.SpancastWarning, match="no readings since"):
        assert model.predict("2024-04-11 12:00").stale


def test_an_hourly_forecast_needs_no_pvlib(tmp_path):
    backtested().model.save(path := tmp_path / "plant.spancast")
    code = "import sys, spancast; spancast.load(sys.argv[1]).predict(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert "spancast.methods.solar.recipe" in loaded and "pvlib" not in loaded


def test_a_new_plant_whose_first_day_gives_nothing_still_forecasts():
    table = plant()[: 4 * 48]
    model = sc.SolarForecaster(capacity=20, location=SEVILLE, weather=table[["ghi"]]).fit()
    with pytest.warns(sc.SpancastWarning, match="has given nothing"):
        forecast = model.update(0 * table[["power"]][:80], accept="2024-03-01/").predict()
    assert forecast.to_frame()["upper"].max() > 5


def test_soiling_is_followed_once_it_has_been_read():
    def energy(share):
        table = plant()[: GATE + pd.Timedelta("2D")].copy()
        table.loc[GATE - pd.Timedelta("10D") :, "power"] *= share
        model = sc.SolarForecaster(**DAY_AHEAD, location=SEVILLE).fit(table, issued=GATE)
        return model.predict().to_frame()["mean"].sum()

    assert 0.65 < energy(0.7) / energy(1) < 0.87
