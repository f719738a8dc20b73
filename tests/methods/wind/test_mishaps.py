"""Outages, stops and storms, on generated farms."""

import warnings
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import wind_farm

import spancast as sc
from spancast.calibration.knots import LEVELS, SCORES
from spancast.methods.generation.stops import capped_by_chance

FARM = wind_farm(75, "1h", seed=5)
NOW = FARM.index[70 * 24 + 10]
OPTIONS = {
    "column": "power",
    "known_ahead": "u100,v100",
    "capacity": 50,
    "horizon": "next-day",
    "issue_at": "10:00",
}


def with_wind(table, speed, hours_before=0):
    """Readings until NOW, and a steady wind from some hours before it."""
    later = table.index >= NOW - pd.Timedelta(hours=hours_before)
    steady = speed * (1 + 0.03 * np.sin(np.arange(len(table)))) / np.hypot(table.u100, table.v100)
    table = table.assign(power=table.power.where(table.index < NOW))
    table.loc[later, ["u100", "v100"]] = table[["u100", "v100"]].mul(steady, axis=0)[later]
    return table


def forecast(table, model=None, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = model or sc.WindForecaster(**OPTIONS | options).fit(table)
        frame = model.predict().to_frame()
    return frame, " ".join(str(one.message) for one in caught), model


@cache
def undisturbed(speed):
    return forecast(with_wind(FARM, speed))[0]


def test_a_cap_by_chance_gives_the_quantiles_of_the_mixture():
    rng = np.random.default_rng(0)
    power = np.concatenate([30 + 5 * SCORES, [20, 40]])[None]
    for cap, chance in [(0.0, 0.3), (28.0, 0.6), (60.0, 0.5)]:
        draws = rng.normal(30, 5, 200_000)
        draws = np.where(rng.random(len(draws)) < chance, np.minimum(draws, cap), draws)
        found = capped_by_chance(power, np.array([cap]), np.array([chance]))
        np.testing.assert_allclose(found[0, :-2], np.quantile(draws, LEVELS), atol=0.7)


def with_outages(deliver):
    """Half of the farm was out on every fourth day, and will be tomorrow."""
    out = (FARM.index.day_of_year % 4 == 0) | (FARM.index > NOW)
    table = FARM.assign(power=FARM.power.mask(out, deliver), available=np.where(out, 25.0, 50.0))
    return forecast(with_wind(table, 8), available="available")


def test_turbines_out_scale_the_forecast():
    found, _, model = with_outages(FARM.power / 2)
    assert found["median"].sum() / undisturbed(8)["median"].sum() == pytest.approx(0.5, abs=0.08)
    assert "scaled by the share" in str(model.explain())


def test_a_column_that_only_clipped_in_the_past_only_clips():
    found, _, model = with_outages(FARM.power.clip(upper=24))
    assert found["median"].sum() / undisturbed(8)["median"].sum() == pytest.approx(1, abs=0.15)
    assert found["upper"].max() <= 25 and model.explain().facts["clipping"] == 1


def test_a_first_outage_scales_even_without_a_capacity():
    table = with_wind(FARM.assign(available=np.where(FARM.index > NOW, 13.0, 52.0)), 8)
    found = forecast(table, available="available", capacity=None)[0]
    assert found["median"].sum() / undisturbed(8)["median"].sum() == pytest.approx(0.25, abs=0.03)


def test_long_stops_are_reported_and_do_not_teach_the_curve():
    stopped = (FARM.index.day_of_year % 6 < 2) & (FARM.index < NOW - pd.Timedelta("3D"))
    found, said, model = forecast(with_wind(FARM.assign(power=FARM.power.mask(stopped, 0)), 11))
    assert "stood still in weather that should give power" in said
    assert found["median"].sum() / undisturbed(11)["median"].sum() > 0.9
    assert all(
        stopped[FARM.index == start] or FARM.power[start] < 1
        for start, _ in model.explain().facts["stops"]
    )


def test_a_calm_is_no_stop():
    table = with_wind(FARM, 1, hours_before=40)
    table.loc[NOW - pd.Timedelta("40h") : NOW - pd.Timedelta("1h"), "power"] = 0
    table.loc[NOW:, ["u100", "v100"]] *= 11
    found, said, _ = forecast(table)
    assert "given nothing" not in said and found["lower"].min() > 10


@pytest.mark.parametrize("level", [0, 12.5])
def test_a_trip_or_a_setpoint_is_followed_and_then_doubted(level):
    table = with_wind(FARM, 11, hours_before=12)
    table.loc[NOW - pd.Timedelta("12h") : NOW - pd.Timedelta("1h"), "power"] = level
    found, said, _ = forecast(table, horizon="72h")
    assert found["median"][:6].to_numpy() == pytest.approx(level, abs=1)
    assert found["upper"][5] > 20 and found["median"][48:].min() > 20
    assert ("given nothing for" if level == 0 else "held at 12.5") in said


def test_beyond_the_cut_out_power_falls_though_no_storm_was_seen():
    found, said, _ = forecast(with_wind(FARM, 33))
    assert found["median"].max() < 1 and "taken to stop at 25" in said

    found, said, _ = forecast(with_wind(FARM, 23))
    # Just under the cut-out a stop is only possible: the band falls, and the median does not.
    assert found["lower"].max() < 1
    assert found["median"].min() > 30 and "cut_out=" in said

    found, said, _ = forecast(with_wind(FARM, 23), cut_out=34)
    assert found["median"].min() > 40 and "taken to stop" not in said


def test_a_farm_that_was_seen_to_run_in_a_storm_is_not_stopped():
    """As where the speeds are in km/h, and nothing says so."""
    table = with_wind(FARM, 12)
    found, said, _ = forecast(table.assign(u100=3.6 * table.u100, v100=3.6 * table.v100))
    assert found["lower"].min() > 15 and "taken to stop" not in said


def test_wind_beyond_the_history_widens_the_band_and_warns():
    table = with_wind(FARM, 13)
    past = table.index < NOW
    table = table[~past | (np.hypot(table.u100, table.v100) < 8)]
    found, said, model = forecast(table)
    assert "beyond all that the model has learned" in said

    unaware = deepcopy(model)
    unaware.site.engine.recipe.weather_inputs.span[1] = 20
    unaware.site.history.cache.clear()
    assert found["lower"].mean() < forecast(None, unaware)[0]["lower"].mean() - 3
