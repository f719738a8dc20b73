"""Readings as they really arrive: again, late, corrected, in part, finer, or in another unit."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from quick import quick_training  # noqa: F401

import spancast as sc

POWER = wind_farm(75, tz="UTC", seed=3).power
KNOWN = 40 * 144
HOUR = pd.Timedelta("1h")


@cache
def fitted():
    return sc.WindForecaster().fit(POWER[:KNOWN])


@pytest.fixture
def model():
    return copy.deepcopy(fitted())


def table(model, issued=None):
    return model.predict(issued).to_frame()


def width(frame):
    return (frame["upper"] - frame["lower"]).to_numpy()


def test_replayed_readings_change_nothing(model):
    before = table(model.update(POWER[KNOWN : KNOWN + 300]))
    assert before.equals(table(model.update(POWER[KNOWN - 500 : KNOWN + 300]).update(POWER[:99])))


def test_a_partial_period_waits_for_its_rest(model):
    before = table(model)
    assert before.equals(table(model.update(POWER[KNOWN : KNOWN + 4])))
    assert model.update(POWER[KNOWN + 4 : KNOWN + 6]).predict().issued == before["issued"][0] + HOUR


def test_late_and_corrected_readings_are_taken(model):
    news = POWER[KNOWN : KNOWN + 12]
    in_order = table(copy.deepcopy(model).update(news))
    model.update(news.drop(news.index[7:10]).mask(lambda part: part.index == news.index[-1], 44.0))
    assert not np.allclose(table(model)["median"], in_order["median"])
    pd.testing.assert_frame_equal(table(model.update(news[7:])), in_order)


def test_a_blank_does_not_erase_a_reading(model):
    before = table(model)
    assert before.equals(table(model.update(POWER[KNOWN - 6 : KNOWN] * np.nan)))


def test_the_band_widens_with_the_gap_and_the_source_says_so(model):
    end = model.predict().issued
    fresh, stale, lost = (table(model, end + hours * HOUR) for hours in (0, 5, 24 * 30))
    assert width(fresh)[0] < width(stale)[0] < width(lost)[0]
    assert [frame["source"][0] for frame in (fresh, stale, lost)] == [
        "readings",
        "readings (stale readings)",
        "climatology (stale readings)",
    ]


def test_after_a_month_of_silence_the_forecast_goes_on(model):
    found = table(model.update(POWER[KNOWN + 31 * 144 :][:18]))
    assert set(found["source"]) == {"readings"}
    assert abs(found["median"][0] - POWER.iloc[KNOWN + 31 * 144 + 17]) < 8


def test_a_long_gap_costs_no_more_forecasts_than_a_short_one(model, monkeypatch):
    asked, forecast = [], type(model.site.engine.recipe).forecast

    def counted(recipe, history, options, issues):
        asked.append(issues.targets.size)
        return forecast(recipe, history, options, issues)

    def cells_after(gap):
        asked.clear()
        copy.deepcopy(model).update(POWER[KNOWN : KNOWN + 12].shift(freq=gap))
        return sum(asked)

    monkeypatch.setattr(type(model.site.engine.recipe), "forecast", counted)
    assert cells_after("10D") == cells_after("400D") > 0


def test_a_finer_feed_is_averaged_and_waits_for_whole_steps(model):
    news = POWER[KNOWN : KNOWN + 12]
    finer = pd.concat([news + 0.25, (news - 0.25).shift(freq="5min")]).sort_index()
    wanted = table(copy.deepcopy(model).update(news))
    found = table(model.update(finer[:11]).update(finer[11:]))
    pd.testing.assert_frame_equal(found, wanted, atol=1e-4)


WINDY = int(np.flatnonzero(POWER[KNOWN:].rolling(12).min() > 10)[0]) + KNOWN - 11


@pytest.mark.parametrize(
    ("news", "cause"),
    [
        (POWER[WINDY : WINDY + 6] * 1000, "unit"),
        (POWER[WINDY : WINDY + 12] / 1000, "unit"),
        (POWER[KNOWN - 288 : KNOWN + 6].shift(freq="2h"), "zone"),
        (POWER[KNOWN : KNOWN + 6].shift(freq="3653D"), "stamp"),
    ],
)
def test_a_changed_feed_is_refused_and_the_model_is_untouched(model, news, cause):
    before = table(model)
    with pytest.raises(sc.InputError, match=cause):
        model.update(news)
    assert before.equals(table(model))
    assert len(model.site.engine.history.values) == KNOWN


def test_a_model_will_not_forecast_from_before_what_it_has_learned(model):
    with pytest.raises(sc.InputError, match="already learned"):
        model.predict(POWER.index[KNOWN - 500])


def test_issued_now_forecasts_from_this_moment(model):
    found = table(model, "now")
    assert pd.Timedelta(0) <= found["time"][0] - found["issued"][0] < HOUR
    assert abs(found["issued"][0] - pd.Timestamp.now("UTC")) < HOUR


@pytest.mark.parametrize("kind", ["wind", "load"])
@pytest.mark.slow
def test_bands_hold_with_a_tenth_of_the_readings_missing(kind):
    series = wind_farm(200, "30min").power if kind == "wind" else town_load(260).load
    rng, per_hour = np.random.default_rng(0), HOUR // (series.index[1] - series.index[0])
    holed = series.copy()
    while holed.isna().mean() < 0.1:
        holed.iloc[(at := rng.integers(len(holed))) : at + rng.integers(2, 72) * per_hour] = np.nan
    model = sc.WindForecaster() if kind == "wind" else sc.LoadForecaster(issue_at="00:00")
    found = sc.backtest(model, holed, test_from=series.index[len(series) // 3]).forecasts
    actual = series.resample("1h").mean().reindex(found["time"]).to_numpy()
    assert np.isfinite(found[["lower", "median", "upper"]]).all(axis=None)
    assert 0.87 <= ((found["lower"] <= actual) & (actual <= found["upper"])).mean() <= 0.93


def test_the_history_stays_bounded(monkeypatch):
    monkeypatch.setattr("spancast.history.history._LONGEST_MEMORY", 40 * 86400)
    power = wind_farm(150, "1h").power
    model = sc.WindForecaster().fit(power[: 30 * 24]).update(power[30 * 24 :])
    assert len(model.site.engine.history.values) <= 70 * 24
    assert model.track_record()["time"].min() >= power.index[-1] - pd.Timedelta("92D")
