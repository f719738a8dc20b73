"""One test for each part of the wind method, on a farm built to need that part."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import wind_farm
from quick import quick_training  # noqa: F401

import spancast as sc
from spancast.demo.generated import wander
from spancast.history.clock import moments_of
from spancast.methods.generation.recipe import GenerationRecipe

FARM = wind_farm(150, "30min", seed=4)
WEATHER = FARM[["u100", "v100"]]
DAY_AHEAD = {"horizon": "next-day", "issue_at": "10:00"}


def day(number):
    return FARM.index[48 * number]


def forecasts(power, test_from, weather=None, **options):
    model = sc.WindForecaster(**options)
    found = sc.backtest(model, power, test_from=day(test_from), weather=weather).forecasts
    actual = power.resample("1h").mean().reindex(found["time"]).to_numpy()
    lead = (found["time"] - found["issued"]) // pd.Timedelta("1h") + 1
    return found.assign(actual=actual, lead=lead, width=found.upper - found.lower).dropna()


def share_forecast(rows):
    return rows["median"].sum() / rows.actual.sum()


@cache
def from_readings():
    """Some days are gusty and others smooth, and the afternoons are windier."""
    rng, hour = np.random.default_rng(0), FARM.index.hour + FARM.index.minute / 60
    gusty = FARM.index.day_of_year // 3 % 2 == 0
    noise = np.where(gusty, 5, 0.5) * rng.normal(size=len(FARM))
    power = 25 + 8 * np.sin((hour - 9) * np.pi / 12) + 2 * wander(rng, len(FARM), 48) + noise
    found = forecasts(pd.Series(power, FARM.index).clip(0, 50)[: day(80)], 60)
    return found.assign(gusty=found["issued"].dt.day_of_year // 3 % 2 == 0)


def test_the_band_follows_the_recent_roughness():
    widths = from_readings().query("lead == 1").groupby("gusty").width.median()
    assert widths[True] > 2.5 * widths[False]


def test_the_daily_cycle_is_foreseen():
    by_hour = from_readings().query("lead == 6").groupby(lambda row: row // 6 % 24)["median"].mean()
    assert np.ptp(by_hour) > 12 and by_hour[10] > by_hour[22]


def test_the_range_band_allows_for_the_swings_inside_a_period():
    gusty = from_readings().query("gusty")
    assert (gusty.range_upper - gusty.range_lower).mean() > 1.05 * gusty.width.mean()


def test_a_wake_is_learned_by_direction():
    waked = FARM.v100 > abs(FARM.u100)
    found = forecasts(FARM.power * np.where(waked, 0.5, 1), 120, WEATHER, **DAY_AHEAD)
    in_wake = found[waked[found["time"]].to_numpy()]
    assert len(in_wake) > 50 and share_forecast(in_wake) < 1.35


def test_weather_that_is_always_early_is_read_at_the_right_hour():
    power = FARM.power[: day(80)]
    early = WEATHER.shift(-10).ffill()
    timely, shifted = (forecasts(power, 60, weather, **DAY_AHEAD) for weather in (WEATHER, early))
    errors = [(found["median"] - found.actual).abs().mean() for found in (timely, shifted)]
    assert errors[1] < 1.4 * errors[0]


def test_a_surplus_over_the_weather_is_carried_on_for_some_hours():
    slow_error = 1 + 0.3 * wander(np.random.default_rng(1), len(FARM), 150)
    found = forecasts(FARM.power[: day(80)], 60, WEATHER.mul(slow_error, axis=0), horizon="48h")
    errors = (found["median"] - found.actual).abs().groupby(found.lead).mean()
    assert errors[8] < 0.9 * errors[48]


def test_learning_goes_on_after_the_fit():
    """From day 60 the forecast's speeds are a third too high. There is no new fit until day 92."""
    weather = WEATHER.mul(np.where(FARM.index < day(60), 1, 1.33), axis=0)
    model = sc.WindForecaster(horizon="10d").fit(FARM.power[: day(60)], weather)
    later = model.update(FARM.power[day(60) : day(90)]).site.engine
    unlearned = sc.WindForecaster(horizon="10d").fit(FARM.power[: day(60)], weather).site.engine
    issues = model.predict().made.issues
    new, old = (
        engine.recipe.forecast(later.history, later.options, issues).knots[0, 72:, 5].mean()
        for engine in (later, unlearned)
    )
    assert new < 0.98 * old


def test_the_search_and_the_fit_are_repeated_as_the_history_grows():
    model = sc.WindForecaster(**DAY_AHEAD).fit(FARM.power[: day(20)])
    first = model.site.engine.recipe.recent
    assert model.update(FARM.power[day(20) : day(26)]).site.engine.recipe.recent is first
    assert model.update(FARM.power[day(26) : day(34)]).site.engine.recipe.recent is not first

    model = sc.WindForecaster(issue_at="10:00").fit(FARM.power[: day(90)])
    recent, search = model.site.engine.recipe.recent, model.site.search()
    model.update(FARM.power[day(90) : day(140)])
    assert model.site.engine.recipe.recent is recent and model.site.search() != search


def test_without_readings_or_weather_the_forecast_is_the_climatology():
    model = sc.WindForecaster(horizon="3h").fit(FARM.power[: day(150 - 1)])
    found = model.predict(issued=day(149) + pd.Timedelta("5D")).to_frame()
    assert set(found["source"]) == {"climatology (stale readings)"}
    assert found["median"][0] == pytest.approx(FARM.power.median(), abs=4)


def test_forecasts_from_a_standstill_are_calibrated_apart():
    power = (FARM.power[: day(30)] - 15).clip(lower=0)
    engine = sc.WindForecaster(horizon="1h").fit(power).site.engine
    issued = moments_of(power.index[-480::2])
    groups = engine.forecast(issued, issued).raw.group[:, 0]
    last = power.shift().iloc[-480::2].to_numpy()
    assert len(set(groups[last == 0])) == 1
    assert not set(groups[last == 0]) & set(groups[(last > 1) & (last < 30)])


def test_the_fallback_is_calibrated_before_it_is_first_needed(monkeypatch):
    """A calm spring is fitted, and a wild summer follows. Then the weather feed fails."""
    power = (25 + FARM.v100.rename("power") * np.where(FARM.index < day(75), 0.5, 1.5))[
        : day(120)
    ].clip(0, 50)

    def fallback_width():
        model = sc.WindForecaster(capacity=50, **DAY_AHEAD).fit(
            power[: day(75)], WEATHER[: day(120)]
        )
        found = model.update(power[day(75) :]).predict(issued=day(124)).to_frame()
        assert set(found["source"]) == {"climatology (stale readings)"}
        return (found.upper - found.lower).mean()

    rehearsed = fallback_width()
    monkeypatch.setattr(GenerationRecipe, "degraded_inputs", lambda *_: [])
    assert rehearsed > 1.15 * fallback_width()
