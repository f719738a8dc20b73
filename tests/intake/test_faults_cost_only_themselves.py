"""A faulty column or stretch costs only itself, and is found by physics and the site's own past."""

import numpy as np
import pandas as pd
import pytest
from generated import solar_plant, town_load, wind_farm
from intakes import Site
from quick import quick_training  # noqa: F401

import spancast as sc
from spancast.quality.daylight import Daylight, summer_time
from spancast.weather.names import CLEAR_SKY_IRRADIANCE, quantity_of

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
KNOWN = 20 * 24


def with_speeds(seed):
    rng, farm = np.random.default_rng(seed), wind_farm(22, "1h", seed=seed)
    factors = {"wind_speed_100m": 1, "wind_speed_10m": 0.7, "wind_gusts_10m": 1.2}
    speed = np.hypot(farm.u100, farm.v100)
    speeds = {name: one * speed * rng.normal(1, 0.03, len(farm)) for name, one in factors.items()}
    return farm[["power"]], pd.DataFrame(speeds)


@pytest.mark.parametrize("seed", range(20))
def test_one_faulty_weather_column_is_estimated_from_the_others(seed):
    rng, (power, weather) = np.random.default_rng(seed), with_speeds(seed)
    faulty, name = weather.copy(), rng.choice(weather.columns)
    faulty.loc[weather.index[KNOWN:], name] = [
        9.999e20, -9999, -40, 6.5, 500 + weather[name], np.nan
    ][seed % 6]  # fmt: skip
    table = power[:KNOWN].join(faulty, how="outer")
    beside = {"kind": "wind", "column": "power", "known_ahead": list(weather)}
    match rng.choice(["at the fit", "beside the readings", "in a weather file"]):
        case "at the fit":
            said = (site := Site(table, **beside)).said
        case "beside the readings":
            said = (site := Site(table[:KNOWN], **beside)).take(table[KNOWN:])
        case _:
            site = Site(power[:KNOWN], weather[:KNOWN].shift(30, "min"), kind="wind")
            said = site.take(weather=faulty[KNOWN:].dropna(axis=1).shift(30, "min"))
    held = pd.DataFrame(site.ahead(weather.index), weather.index, weather.columns)
    assert name in said and np.allclose(held.drop(columns=name), weather.drop(columns=name))
    assert (held[name] - weather[name])[KNOWN:].abs().mean() < 0.08 * weather[name][KNOWN:].mean()


@pytest.mark.parametrize("seed", range(20))
def test_a_solar_plants_false_readings_are_flagged_and_no_others(seed):
    rng = np.random.default_rng(seed)
    step, tz = str(rng.choice(["15min", "1h"])), rng.choice([None, "Europe/Madrid"])
    power = solar_plant(30, step, f"2023-{rng.integers(1, 13):02}-01", tz, seed).power
    power = (5000 * power / power.max()).round()
    hours, late = power.index.hour, np.arange(len(power)) >= len(power) * rng.uniform(0.5, 0.8)
    if seed % 2:  # the inverter's own draw at dusk, read as unsigned
        wrong = (power == 0) & (power.shift() > 0)
        faulty = power.mask(wrong, 65536 - rng.integers(2, 60, len(power)))
    else:  # a logger repeats the afternoon
        wrong = late & hours.isin([0, 1])
        faulty = power.mask(wrong, rng.uniform(1200, 4000, len(power)))
    site = Site(faulty[: len(power) // 2], kind="solar")
    for part in np.array_split(np.arange(len(power) // 2, len(power)), rng.integers(1, 9)):
        site.take(faulty.iloc[part])
    assert np.array_equal(site.history.flags > 0, wrong)
    assert "leaves out" in site.notes


def test_a_small_offset_at_night_does_not_excuse_impossible_irradiance():
    plant = solar_plant(21, "1h")[["power", "ghi"]]
    plant["ghi"] = plant.ghi.mask(plant.ghi == 0, -0.5)
    faulty = plant.assign(ghi=plant.ghi.mask(plant.index == plant.index[-12], -13160))
    site = Site(faulty, kind="solar", column="power", known_ahead="ghi")
    assert "impossible" in site.said and site.ahead(plant.index).min() == -0.5


@pytest.mark.parametrize("factor", [3.6, 1 / 3.6])
def test_speeds_that_change_their_unit_with_no_overlap_are_not_used(factor):
    power, weather = with_speeds(1)
    weather = (weather / 4 + 3) / min(factor, 1)
    site = Site(power[:KNOWN], weather[:KNOWN], kind="wind")
    assert "another unit" in site.take(weather=weather[KNOWN : KNOWN + 24] * factor)
    assert "another unit" in site.take(weather=weather[KNOWN + 24 :] * factor)
    assert np.isnan(site.ahead(weather.index[KNOWN:])).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("layout", ["at the fit", "in an update", "in overlapping runs"])
def test_speeds_that_change_their_unit_within_a_file_are_found_after_a_day(layout, seed):
    power, weather = with_speeds(seed)
    weather = weather / 2 + 3
    changed = pd.concat([weather[:KNOWN], 3.6 * weather[KNOWN : KNOWN + 24]])
    if layout == "at the fit":
        said = (site := Site(power[:KNOWN], changed, kind="wind")).said
    elif layout == "in an update":
        site = Site(power[:KNOWN], weather[: KNOWN - 48], kind="wind")
        said = site.take(weather=changed[KNOWN - 48 :])
    else:
        runs = [
            (weather[at : at + 48] * (3.6 if at == KNOWN else 1)).assign(issued=weather.index[at])
            for at in range(0, KNOWN + 1, 24)
        ]
        said = (site := Site(power[:KNOWN], pd.concat(runs), kind="wind")).said
    held = site.ahead(weather.index)
    assert "another unit" in said and np.nanmax(held) <= weather.max().max()
    assert not np.isnan(held[:KNOWN]).any()


SERIES = {
    "solar": lambda seed: solar_plant(21, "1h", seed=seed).power,
    "wind": lambda seed: wind_farm(21, "1h", seed=seed).power,
    "load": lambda seed: town_load(21, seed=seed).load,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("given", ["solar", "wind"])
@pytest.mark.parametrize("truth", SERIES)
def test_a_wrong_kind_is_refused_unless_accepted(truth, given, seed):
    series = SERIES[truth](seed)
    if truth != given:
        with pytest.raises(sc.InputError, match=f"does not look like {given}"):
            Site(series, kind=given)
    site = Site(series, kind=given, accept=[] if truth == given else "2000-01-01/")
    assert len(site.history.values) == len(series)


def test_a_farm_that_stops_every_night_is_still_a_farm():
    power = SERIES["wind"](0) + 3
    assert not Site(power.mask(power.index.hour < 7, 0), kind="wind").said


@pytest.mark.parametrize(
    ("zone", "rule"),
    [("Europe/Madrid", "Europe/London"), ("America/Denver", "America/New_York"), ("UTC", None)],
)
def test_summer_time_is_seen_on_a_plain_clock(zone, rule):
    power = solar_plant(100, "30min", "2023-02-01", "UTC").power.tz_convert(zone)
    moments = power.index.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)
    assert summer_time(Daylight.of(moments, power.to_numpy())) == rule


def test_clear_sky_is_no_forecast_and_tilted_irradiance_is_one():
    names = ["ghi_clear", "clearsky_dni", "ghi_cs", "CLRSKY_SFC_SW_DWN"]
    assert {quantity_of(name) for name in names} == {CLEAR_SKY_IRRADIANCE}
    clear = solar_plant(1, "1h", "2024-05-01", "UTC").ghi

    def energy(**columns):
        model = sc.SolarForecaster(capacity=5, tz="UTC").fit(None, pd.DataFrame(columns))
        return model.predict(clear.index[0]).to_frame()["mean"].sum()

    overcast = energy(ghi=clear / 5)
    assert energy(ghi=clear / 5, ghi_clear=clear) == overcast
    assert 0.8 < energy(poa=clear / 5) / overcast < 1.2


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_an_ensemble_gives_its_mean_and_its_spread(layout):
    rng, town = np.random.default_rng(0), town_load(12)
    members = {at: town.temperature + rng.normal(0, 2, len(town)) for at in range(5)}
    wide = pd.DataFrame(members).shift(30, "min").rename_axis("time")
    if layout == "rows":
        weather = wide.melt(None, None, "member", "temperature", ignore_index=False).reset_index()
    else:
        weather = wide.rename(columns=lambda at: "temperature" + f"_member{at:02}" * bool(at))
    site = Site(town.load, weather, kind="load")
    assert site.history.ahead_names == ["temperature"]
    assert np.allclose(site.ahead(town.index)[:, 0], wide.mean(axis=1))
    spread = wide.std(axis=1, ddof=0)
    assert np.allclose(site.history.feeds["spread"].values[:, 0], spread / spread[:240].mean())


def test_members_that_disagree_on_the_direction_make_no_calm():
    power = wind_farm(2, "1h").power
    size, stamps = 5 + np.arange(48) / 10, power.index.shift(30, "min")
    rows = [
        pd.DataFrame(
            {
                "time": stamps,
                "member": name,
                "u100": size * u,
                "v100": size * v,
                "wind_direction": way,
            }
        )
        for name, u, v, way in (("control", 1, 0, 350), ("p01", 0, 1, 10))
    ]
    u, v, sine, cosine = Site(power, pd.concat(rows), kind="wind").ahead(power.index).T
    assert np.allclose(np.hypot(u, v), size) and np.allclose([sine, cosine], [[0], [1]])


@pytest.mark.slow
def test_the_band_is_wider_on_days_when_the_members_disagree():
    rng, town = np.random.default_rng(0), town_load(100)
    doubt = pd.Series(rng.choice([0.3, 4], 100).repeat(24), town.index)
    load = town.load * (1 + 0.02 * doubt * rng.normal(size=100).repeat(24))
    members = {
        f"temperature_member{at}": town.temperature + at * doubt / 4 - doubt / 2 for at in range(5)
    }
    model = sc.LoadForecaster(issue_at="00:00")
    rows = sc.backtest(
        model, load, weather=pd.DataFrame(members), test_from=town.index[20 * 24]
    ).forecasts
    widths = (rows["upper"] - rows["lower"]).set_axis(rows["time"])[-30 * 24 :]
    sure, unsure = widths.groupby(doubt).mean()
    assert unsure > 1.4 * sure


def test_a_fit_refuses_a_town_as_a_solar_plant():
    with pytest.raises(sc.InputError, match="give power all night"):
        sc.SolarForecaster().fit(SERIES["load"](0))


@pytest.mark.parametrize("seed", range(12))
def test_a_broken_member_costs_the_ensemble_only_itself(seed):
    rng, power = np.random.default_rng(seed), wind_farm(5, "1h").power
    count, code = rng.choice([3, 10, 51]), rng.choice([-999, -99, -99.9, 999, 9.999e20])
    speeds = (
        8 + 4 * np.sin(np.arange(len(power)) / 7)[:, None] + rng.normal(0, 1, (len(power), count))
    )
    sound = pd.DataFrame(speeds, power.index.shift(30, "min").rename("time"))
    sound.iloc[rng.choice([0, 90]) :, 1] = np.nan
    wide = sound.fillna(code)
    if seed % 2:
        weather = wide.melt(None, None, "member", "wind_speed", ignore_index=False).reset_index()
    else:
        weather = wide.rename(columns=lambda at: f"wind_speed_member{at:02}")
    site = Site(power, weather, kind="wind")
    assert np.allclose(site.ahead(power.index)[:, 0], sound.mean(axis=1))


def test_a_wind_farm_in_a_calm_month_is_no_solar_plant():
    power = wind_farm(40, "1h").power
    power = power * 0.3
    power[-24:] = np.linspace(40, 50, 24)
    with pytest.raises(sc.InputError, match="does not look like solar"):
        Site(power, kind="solar")
