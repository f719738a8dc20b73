"""Weather that cannot be trusted is not used, and the user is told."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from intakes import Site

import spancast as sc
from spancast.intake.feeds import measured_columns

TOWN, FARM = town_load(50), wind_farm(50, "1h")
KNOWN = 40 * 24


def coming(table, first=KNOWN, hours=24, **columns):
    rows = table[first : first + hours].assign(**columns)
    return rows.assign(**{table.columns[0]: np.nan})


def town(table=TOWN[:KNOWN]):
    return Site(table, kind="load", column="load", known_ahead="temperature")


def farm(table=FARM[:KNOWN]):
    return Site(table, kind="wind", column="power", known_ahead="u100,v100")


@pytest.mark.parametrize(
    ("value", "cause"),
    [(0, "frozen"), (7.5, "frozen"), (9.999e20, "fill"), (-9999, "fill"), (500, "impossible")],
)
@pytest.mark.parametrize("at_first", [False, True])
def test_broken_wind_is_not_used(value, cause, at_first):
    rows = coming(FARM, u100=value, v100=value)
    site = farm(pd.concat([FARM[:KNOWN], rows if at_first else coming(FARM)]))
    assert cause in (site.said if at_first else site.take(rows))
    assert np.isnan(site.ahead(rows.index)).all()
    assert not np.isnan(site.ahead(FARM.index[:KNOWN])).any()
    assert not site.take(coming(FARM)) and not np.isnan(site.ahead(rows.index)).any()


def test_a_feed_that_freezes_row_by_row_is_caught():
    site = town()
    said = [site.take(coming(TOWN, KNOWN + at, 1, temperature=11.5)) for at in range(60)]
    assert all("frozen" in one for one in said[23:])


def test_a_storm_and_a_coarse_source_are_used():
    storm = coming(FARM, u100=33 + np.sin(np.arange(24)))
    assert not farm(pd.concat([FARM[:KNOWN], coming(FARM)])).take(storm)
    daily = TOWN.temperature.resample("D").transform("mean")
    assert not town(TOWN.assign(temperature=daily)).said


def test_a_polar_night_is_used_and_a_sudden_one_is_not():
    days = np.arange(len(TOWN)) / 24
    ghi = np.maximum(-400 * np.cos(2 * np.pi * days) - 13 * days, 0)
    options = {"kind": "load", "column": "load", "known_ahead": "ghi"}
    polar = Site(TOWN.assign(ghi=ghi)[:KNOWN], **options)
    assert not polar.said and not polar.take(coming(TOWN, ghi=0))
    bright = Site(TOWN.assign(ghi=ghi)[: 10 * 24], **options)
    for day in (10, 11, 12):
        assert "frozen" in bright.take(coming(TOWN, day * 24, ghi=0))


SCALES = {"C": lambda c: c, "F": lambda c: 1.8 * c + 32, "K": lambda c: c + 273.15}


@pytest.mark.parametrize("change", ["CF", "FC", "CK", "KC", "FK"])
@pytest.mark.parametrize("warmth", [-5, 15])
def test_temperatures_in_another_scale_are_not_used_until_the_old_one_returns(change, warmth):
    old, new = (TOWN.assign(temperature=SCALES[to](TOWN.temperature + warmth)) for to in change)
    site = town(old[:KNOWN])
    for first in range(KNOWN, KNOWN + 4 * 24, 24):
        assert "another unit" in site.take(new[first : first + 24])
    assert not site.take(old[KNOWN + 4 * 24 :])
    at_once = town(pd.concat([old[:KNOWN], new[KNOWN : KNOWN + 96], old[KNOWN + 96 :]]))
    for one in (site, at_once):
        unknown = np.flatnonzero(np.isnan(one.ahead(TOWN.index)))
        assert unknown.tolist() == list(range(KNOWN, KNOWN + 96))


def test_speeds_that_turn_to_kilometres_an_hour_are_not_used():
    site, fast = farm(pd.concat([FARM[:KNOWN], coming(FARM)])), FARM * [1, 3.6, 3.6]
    assert "another unit" in site.take(coming(fast, hours=48))
    assert "another unit" in site.take(coming(fast, KNOWN + 24, 48))
    assert np.isnan(site.ahead(FARM.index[KNOWN : KNOWN + 24])).all()


def test_a_broken_run_leaves_the_one_before():
    def run(hour, **columns):
        rows = FARM[["u100", "v100"]][hour : hour + 48].assign(**columns)
        return rows.assign(issued=FARM.index[hour]).rename_axis("time").reset_index()

    site = Site(FARM.power[:KNOWN], run(KNOWN - 12), kind="wind")
    before = site.ahead(FARM.index[KNOWN : KNOWN + 24])
    assert "frozen" in site.take(weather=run(KNOWN, u100=0, v100=0))
    assert np.array_equal(site.ahead(FARM.index[KNOWN : KNOWN + 24]), before)
    site.take(weather=run(KNOWN, u100=lambda rows: rows.u100 + 1).drop(columns="issued"))
    assert np.allclose(site.ahead(FARM.index[KNOWN : KNOWN + 24]) - before, [1, 0])


@pytest.mark.parametrize("content", [None, "", "<html>503</html>", "time,t2m\n2024-02-10,3\n"])
def test_an_unusable_weather_file_still_gives_a_forecast(content, tmp_path):
    model, path = fitted(), tmp_path / "weather.csv"
    if content is not None:
        path.write_text(content)
    with pytest.warns(sc.SpancastWarning, match="WEATHER WAS NOT USED"):
        model.update(TOWN.load[KNOWN : KNOWN + 10], path)
    with pytest.warns(sc.SpancastWarning, match="There is no"):
        forecast = model.predict()
    assert forecast.issued == TOWN.index[KNOWN + 10] and forecast.notes
    assert not forecast.to_frame().source.str.contains("weather").any()


@cache
def fitted():
    return sc.LoadForecaster().fit(TOWN.load[:KNOWN], TOWN[["temperature"]][:KNOWN])


def band_after(table, days, error):
    """Each day brings the measured past, and coming temperatures that are off by `error`."""
    first = len(table) - 24 * (days + 1)
    model = sc.LoadForecaster(known_ahead="temperature").fit(table[:first])
    for day, stop in enumerate(range(first, len(table) - 23, 24)):
        off = table.temperature[stop : stop + 24] + error * (-1) ** day
        model.update(pd.concat([table[stop - 48 : stop], coming(table, stop, temperature=off)]))
    frame = model.predict().to_frame()
    return (frame.upper - frame.lower).mean()


def test_the_band_allows_for_errors_that_the_past_weather_never_had(monkeypatch):
    table = TOWN.assign(load=TOWN.load - 60 * TOWN.temperature + 2000)
    allowing = band_after(table, 1, 3)
    exact = band_after(table, 1, 0)
    monkeypatch.setattr("spancast.forecasting.issuing.weather_spread", lambda *_: None)
    assert allowing > 1.15 * band_after(table, 1, 3)
    assert exact == band_after(table, 1, 0)


def test_it_does_so_from_the_first_forecast_of_a_time_still_to_come(monkeypatch):
    table = TOWN.assign(load=TOWN.load - 60 * TOWN.temperature + 2000)
    replayed = band_after(table, 0, 0)
    monkeypatch.setattr("time.time", lambda: table.index[-24].timestamp())
    assert band_after(table, 0, 0) > 1.05 * replayed


def test_a_measured_column_is_told_from_a_forecast():
    noise = np.random.default_rng(0).normal(0, 0.2, len(FARM))
    smooth = np.hypot(FARM.u100, FARM.v100).rolling(7, center=True, min_periods=1).mean()
    table = FARM.assign(mast=np.sqrt(9 + 3.2 * FARM.power) + noise, nwp=smooth)
    site = Site(table, kind="wind", column="power", known_ahead="mast,nwp")
    assert measured_columns(site.history, site.history.end) == ["mast"]
