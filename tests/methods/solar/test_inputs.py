"""Solar's inputs, against slow and obvious versions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import solar_plant
from intakes import Site
from pvlib import clearsky, solarposition

from spancast.history.clock import moments_of
from spancast.methods.generation.past import past_periods
from spancast.methods.solar.clear_sky import ClearSky
from spancast.methods.solar.geometry import sun_at
from spancast.methods.solar.weather_inputs import SolarInputs
from spancast.quality.daylight import noon_at


@cache
def plant():
    return solar_plant(60, "1h").drop(columns="clear_sky")


def fitted(table):
    site = Site(table, kind="solar", column="power", known_ahead=list(table.columns[1:]))
    history = site.history
    scale = ClearSky.fit(history, site.options, history.end)
    past = past_periods(history, scale, moments_of(table.index[24:-24]), 0)
    return history, scale, SolarInputs.fit(history, scale, past)


@pytest.mark.parametrize("location", [(37.4, -5.9), (-32.0, 115.9)])
def test_the_suns_table_agrees_with_the_solar_position_algorithm(location):
    times = pd.date_range("2031-01-01", periods=2000, freq="263min", tz="UTC")
    elevation = solarposition.get_solarposition(times, *location)["elevation"]
    expected = clearsky.simplified_solis(elevation)["ghi"] / 1000
    sun = sun_at(location[0], noon_at(location[1]))
    np.testing.assert_allclose(sun.look_up(sun.irradiance, moments_of(times)), expected, atol=0.04)


def test_sunlight_is_known_by_its_course_whatever_its_name_and_unit():
    table = plant().rename(columns={"ghi": "x"}).assign(x=plant().ghi / 1000)
    history, _, inputs = fitted(table[["power", "temperature", "x"]])
    assert inputs.selected(history) == ["x"] and inputs.others == [0]


@pytest.mark.parametrize("hours", [0, 1, -2])
def test_the_offset_of_the_weathers_stamps_is_found(hours):
    _, _, inputs = fitted(plant().assign(ghi=plant().ghi.shift(hours, fill_value=0)))
    assert inputs.shift == 3600 * hours


def test_a_mean_over_the_hour_before_its_stamp_is_not_read_as_an_instant():
    table = solar_plant(60, "15min")
    before = table.ghi.resample("h", label="right").mean().rename("sun").reset_index()
    site = Site(table[["power"]], before, kind="solar")
    scale = ClearSky.fit(site.history, site.options, site.history.end)
    past = past_periods(site.history, scale, moments_of(table.index[96:-96:4]), 0)
    assert SolarInputs.fit(site.history, scale, past).shift == 1800


def test_the_clear_sky_index_of_the_day_and_the_hours_around():
    history, scale, inputs = fitted(plant())
    (light,), middles = inputs.lights, moments_of(plant().index) + 1800
    clear = scale.sun.look_up(scale.sun.irradiance, middles, 3600)
    clear = pd.Series(scale.shape(middles, 3600) if light.tilted else clear)
    ghi = pd.Series(plant().ghi.to_numpy() / light.clear)

    def index(*hours):
        means = [sum(one.shift(-hour) for hour in hours) / len(hours) for one in (ghi, clear)]
        return ((means[0] + 0.01) / (means[1] + 0.02))[24:-24]

    around = inputs.blocks(history, scale, middles[24:-24], middles[24:-24])["index around"]
    expected = [index(-7, -5, -3), index(-2, -1), index(1, 2), index(3, 5, 7)]
    np.testing.assert_allclose(around.values, np.column_stack(expected), atol=1e-9)
