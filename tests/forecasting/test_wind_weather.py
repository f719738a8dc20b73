from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import wind_farm
from quick import quick_training  # noqa: F401
from shared_data import DATA, needs_shared

import spancast as sc

FARM = wind_farm(100, "30min", seed=1)
WEATHER = FARM[["u100", "v100"]]
TEST_FROM = FARM.index[70 * 48]


def errors_by_lead(weather):
    model = sc.WindForecaster(horizon="24h")
    found = sc.backtest(model, FARM.power, test_from=TEST_FROM, weather=weather).forecasts
    actual = FARM.power.resample("1h").mean().reindex(found["time"]).to_numpy()
    return (
        (found["median"] - actual).abs().groupby(found["time"] - found["issued"]).mean().to_numpy()
    )


@cache
def errors_without_weather():
    return errors_by_lead(None)


def as_speed_and_direction(weather):
    u, v = weather["u100"], weather["v100"]
    return pd.DataFrame(
        {
            "wind_speed_100m": np.hypot(u, v),
            "wind_direction_100m": np.degrees(np.arctan2(-u, -v)) % 360,
        }
    )


@pytest.mark.parametrize("weather", [WEATHER, WEATHER[::6], as_speed_and_direction(WEATHER[::2])])
def test_readings_lead_at_first_and_the_weather_later(weather):
    errors, alone = errors_by_lead(weather), errors_without_weather()
    assert errors[0] < 1.05 * alone[0] and errors[0] < errors[5]
    assert errors[-1] < 0.6 * alone[-1]
    assert np.abs(np.diff(errors)).max() < 0.35 * errors[-1]


def test_rows_at_the_end_are_the_future_and_beyond_them_a_fallback_answers():
    table = FARM[: 72 * 48].assign(power=FARM.power[: 40 * 48])
    levels = np.arange(1, 100) / 100
    model = sc.WindForecaster(horizon="35d", known_ahead="u100,v100", quantiles=levels).fit(table)
    found = model.predict().to_frame().set_index("time")
    assert found["source"].drop_duplicates().tolist() == [
        "readings+weather",
        "weather",
        "climatology",
    ]
    assert found.index[found["source"] == "climatology"][0] == FARM.index[72 * 48]
    assert (np.diff(found[[f"q{level:g}" for level in levels]]) >= 0).all()
    hourly = FARM.power.resample("1h").mean()
    assert found["median"][: 32 * 24].corr(hourly) > 0.85

    parts = pd.DataFrame(model.explain().facts["parts"])
    assert np.allclose(parts.sum(axis=1), found["median"]) and parts["weather"].abs().mean() > 3


def test_without_weather_for_tomorrow_the_readings_answer():
    known = FARM[: 40 * 48]
    model = sc.WindForecaster().fit(known.power, known[["u100", "v100"]][:-1])
    assert set(model.predict().to_frame()["source"]) == {"readings"}
    model.update(weather=WEATHER[40 * 48 - 2 : 41 * 48])
    assert set(model.predict().to_frame()["source"]) == {"readings+weather"}


def test_weather_that_starts_late_is_learned_once_there_is_enough():
    with pytest.warns(sc.SpancastWarning, match="overlaps too few"):
        model = sc.WindForecaster().fit(FARM.power[: 30 * 48], WEATHER[30 * 48 :])
    assert set(model.predict().to_frame()["source"]) == {"readings"}
    model.update(FARM.power[30 * 48 : 45 * 48])
    assert set(model.predict().to_frame()["source"]) == {"readings+weather"}


@needs_shared
@pytest.mark.slow
def test_real_overlapping_runs_cut_the_day_ahead_loss():
    def scores(weather):
        model = sc.WindForecaster(horizon="next-day", issue_at="10:00", quantiles="0.1,0.3,0.7,0.9")
        power = DATA / "gefcom2012" / "power.csv.gz"
        return sc.backtest(model, power, test_from="2010-04-01", weather=weather).scores

    with_runs = scores(DATA / "gefcom2012" / "weather_runs.csv.gz")
    assert 0.87 <= with_runs["coverage"] <= 0.93
    assert with_runs["pinball"] < 0.7 * scores(None)["pinball"]
