"""The learned clear-sky power, against the generated plant's true one."""

import re

import numpy as np
import pandas as pd
import pytest
from generated import solar_plant
from solar_sites import history_of

from spancast import InputError
from spancast.history.clock import moments_of
from spancast.methods.solar.clear_sky import ClearSky
from spancast.methods.solar.past import clear_sky_power
from spancast.options import ForecastOptions

SEVILLE, PERTH, TROMSO = (37.4, -5.9), (-32.0, 115.9), (69.6, 19.0)


def fitted(power, until=None, **options):
    history = history_of(power)
    now = history.end if until is None else moments_of(power[until:].index)[0]
    return history, ClearSky.fit(history, ForecastOptions(kind="solar", **options), now)


def learned(history, scale, index):
    starts = moments_of(index)
    return pd.Series(scale.at(history, starts, history.step, starts), index)


def error(found, truth):
    return (found - truth).abs().sum() / truth.sum()


@pytest.mark.parametrize(
    "plant",
    [{}, {"tilt": 5}, {"tilt": None}, {"oversize": 1.4}, {"location": PERTH}, {"step": "1h"}],
    ids=str,
)
def test_it_is_learned_with_no_word_on_the_plant_or_its_place(plant):
    table = solar_plant(400, **plant)
    history, scale = fitted(table.power)
    latitude, longitude = plant.get("location", SEVILLE)
    assert error(learned(history, scale, table.index), table.clear_sky) < 0.05
    assert scale.sun.latitude == pytest.approx(latitude, abs=4)
    assert 180 - scale.sun.noon / 240 == pytest.approx(longitude, abs=2)


@pytest.mark.parametrize("tilt", [30, None])
def test_the_sun_carries_it_into_seasons_not_yet_seen(tilt):
    table = solar_plant(240, start="2024-05-01", tilt=tilt)
    history, scale = fitted(table.power, "2024-07-01", location=SEVILLE)
    autumn = table["2024-10-01":"2024-10-31"]
    june = table.clear_sky["2024-05-31":"2024-06-30"].set_axis(autumn.index)
    found = error(learned(history, scale, autumn.index), autumn.clear_sky)
    assert found < min(0.13, error(june, autumn.clear_sky) / 2)


def test_a_shadow_is_learned():
    table = solar_plant(200)
    shaded = table.index.hour.isin([15, 16])
    table.loc[shaded, ["power", "clear_sky"]] *= 0.5
    history, scale = fitted(table.power)
    deep = table.between_time("15:30", "16:00")
    assert error(learned(history, scale, deep.index), deep.clear_sky) < 0.15


@pytest.mark.parametrize(("factor", "days"), [(1.5, 10), (0.6, 55)])
def test_a_plant_that_grows_or_shrinks_is_followed(factor, days):
    table, change = solar_plant(300), pd.Timestamp("2024-10-01", tz="UTC")
    table.loc[change:, ["power", "clear_sky"]] *= factor
    history, scale = fitted(table.power, change)
    for day in range(2, days + 1, 2):
        scale.learn(history, ForecastOptions(kind="solar"), int(change.timestamp()) + day * 86400)
    after = table[change + pd.Timedelta(days=days) :][:96]
    assert error(learned(history, scale, after.index), after.clear_sky) < abs(1 / factor - 1) / 2


def test_night_is_the_plants_own_draw_even_in_a_polar_winter():
    table = solar_plant(365, "1h", location=TROMSO)
    history, scale = fitted(table.power.where(table.clear_sky > 0, -0.04), location=TROMSO)
    found = learned(history, scale, table.index)
    assert scale.night_draw == -0.04
    assert (found["2024-12-05":"2025-01-05"] == 0).all() and (found["2024-06-20"] > 0).all()
    assert table.power[found == 0].sum() < 0.001 * table.power.sum()


def test_a_logger_that_writes_nothing_at_night_gives_the_same():
    table = solar_plant(120)
    history, scale = fitted(table.power.where(table.power > 0))
    assert error(learned(history, scale, table.index), table.clear_sky) < 0.05


def test_power_written_as_negative_is_refused():
    with pytest.raises(InputError, match="negative"):
        fitted(-solar_plant(30).power)


@pytest.mark.parametrize(
    ("clock", "said"),
    [
        ("Europe/Madrid", "h late.*would fit --tz .*Europe/Madrid"),
        ("Europe/Lisbon", "1 h late for part of the year.*would fit --tz Europe/Lisbon"),
        ("Etc/GMT+5", "5 h early.*would fit --tz UTC-5"),
    ],
)
def test_a_clock_that_disagrees_with_the_sun_is_named_with_the_zone_that_fits(clock, said):
    power = solar_plant(365).power.tz_convert(clock).tz_localize(None).tz_localize("UTC")
    power = power[~power.index.duplicated()].sort_index().asfreq("30min")
    history, scale = fitted(power, location=SEVILLE)
    assert re.search(said, scale.fault)
    assert power[learned(history, scale, power.index) == 0].sum() < 0.002 * power.sum()


@pytest.mark.parametrize(
    ("location", "said"),
    [((32.0, 115.9), "latitude of --location"), ((-32.0, -115.9), "longitude of 115.9")],
)
def test_a_location_with_a_wrong_sign_is_named(location, said):
    assert said in fitted(solar_plant(120, location=PERTH).power, location=location)[1].fault


@pytest.mark.parametrize("step", ["15min", "1h"])
@pytest.mark.parametrize("days", [14, 365])
def test_a_right_clock_is_not_doubted(step, days):
    power = solar_plant(days, step, tz="Australia/Perth", location=PERTH).power
    assert fitted(power, location=PERTH)[1].fault is None


def test_the_envelope_is_the_second_highest_of_the_three_weeks_known():
    power = solar_plant(60, "1h").power
    history, starts = history_of(power), moments_of(power.index)
    second = power.groupby(power.index.hour).transform(
        lambda hour: hour.rolling(21, min_periods=3).apply(lambda days: np.sort(days)[-2], raw=True)
    )
    for known_until, days in ((None, 1), (starts - 30 * 3600, 2)):
        found = clear_sky_power(history, ForecastOptions(), starts, known_until)
        expected = second.shift(24 * days).to_numpy()
        day = expected > 0.25
        np.testing.assert_array_equal(found[day], expected[day])
        assert (found[200:][expected[200:] == 0] == 0).all() and np.isnan(found[:48]).all()
