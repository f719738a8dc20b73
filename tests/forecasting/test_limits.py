"""A forecast stays within what the site can do, whatever the site, the weather and the options."""

from dataclasses import replace

import numpy as np
import pytest
from generated import solar_plant, town_load, wind_farm
from quick import quick_training  # noqa: F401

import spancast as sc
from spancast.calibration.knots import SCORES

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
DAYS, TOMORROW = 40, 48
DAY_AHEAD = {"column": "power", "horizon": "next-day", "issue_at": "10:00"}


def feeder(rng):
    """A town's load, from which a solar park that connects on some day takes its output."""
    seed = int(rng.integers(1000))
    town, plant = town_load(DAYS, seed=seed), solar_plant(DAYS, seed=seed).resample("h").mean()
    park = plant["power"].to_numpy() / plant["power"].max() * town["load"].max()
    connected = np.arange(len(town)) >= 24 * rng.integers(5, 30)
    net = town["load"] - rng.uniform(0.8, 2) * park * connected
    return town.assign(load=net, ghi=plant["ghi"].to_numpy()), {"known_ahead": "temperature,ghi"}


def generated_site(kind, rng):
    """Its table, with two days of weather alone that may stop anywhere, and random options."""
    if kind == "load":
        table, options = feeder(rng)
    elif kind == "wind":
        table = wind_farm(DAYS, "1h", seed=int(rng.integers(1000)))
        options = {"known_ahead": "u100,v100", "capacity": [None, 50][rng.integers(2)]}
    else:
        table = solar_plant(DAYS, seed=int(rng.integers(1000)))[["power", "ghi"]]
        table, options = table.resample("h").mean(), {"known_ahead": "ghi"}
    table.iloc[-TOMORROW - rng.integers(24) :, 0] = np.nan
    table.iloc[-rng.integers(1, TOMORROW + 24) :, 1:] = np.nan
    horizon = ["24h", "48h", "next-day", "through-tomorrow"][rng.integers(4)]
    options |= {"coverage": rng.choice([0.8, 0.9, 0.99]), "column": table.columns[0]}
    return table, options | {"horizon": horizon, "quantiles": "0.0001,0.9999", "scenarios": 300}


def every_number(forecast):
    table, peaks = forecast.to_frame(), forecast.peaks()[["lower", "median", "upper"]]
    amounts = table.filter(regex="lower|median|upper|^q|mean|bid")
    return np.concatenate([np.ravel(one) for one in (amounts, peaks, forecast.scenarios().value)])


@pytest.mark.parametrize(
    ("kind", "seed"),
    [*(("load", seed) for seed in range(6)), ("wind", 0), ("wind", 1), ("solar", 0), ("solar", 1)],
)
def test_no_number_of_any_forecast_is_beyond_what_the_site_can_do(kind, seed):
    table, options = generated_site(kind, np.random.default_rng(seed))
    forecast = sc.Forecaster(kind=kind, imbalance_costs="1000,1", **options).fit(table).predict()
    numbers, readings = every_number(forecast), table.iloc[:, 0].dropna()
    most = {"load": 1.3, "wind": 1, "solar": 1.2}[kind] * readings.max()
    assert numbers.max() <= max(most, options.get("capacity") or 0)
    assert numbers.min() >= min(readings.min(), 0) - (kind == "load") * 0.3 * readings.abs().max()
    if kind == "solar":
        found = forecast.to_frame().set_index("time")["q0.9999"]
        brightest = readings.groupby(readings.index.hour).max()[found.index.hour].to_numpy()
        assert (found <= 1.6 * brightest + 0.15 * readings.max()).all()


@pytest.mark.parametrize("median", [-1e12, 0, 1e12])
def test_a_method_that_goes_wild_is_cut_off_near_the_loads_own_records(median, monkeypatch):
    load = town_load(20)["load"] - 700
    model = sc.LoadForecaster(quantiles="0.001,0.999", scenarios=50).fit(load)
    recipe = type(model.site.engine.recipe)
    sound = recipe.forecast_many

    def wild(*sites):
        knots = median + 1e9 * SCORES
        return [replace(one, knots=0 * one.knots + knots, experts={}) for one in sound(*sites)]

    monkeypatch.setattr(recipe, "forecast_many", wild)
    numbers, size = every_number(model.predict()), load.abs().max() + 1e-6
    assert load.min() - size <= numbers.min() and numbers.max() <= load.max() + size
    assert median or load.max() < numbers.max() < 1.25 * load.max()


@pytest.fixture(scope="module")
def farm():
    return wind_farm(DAYS, "1h", seed=5)


def steady(farm, speed):
    """The farm's readings, and then a day of forecasts of a steady wind."""
    table = farm.copy()
    wobble = np.sin(np.arange(24)) / 10
    table.iloc[-24:] = np.column_stack([np.full(24, np.nan), speed + wobble, wobble])
    return table


@pytest.mark.parametrize(
    ("speed", "blank", "is_new"),
    [(12, slice(12, 24), False), (12, slice(9, 15), False), (12, slice(12, 24), True)],
    ids=["it ends", "a gap", "a new farm"],
)
def test_where_the_weather_stops_the_forecast_shows_no_ramp(farm, speed, blank, is_new):
    table = steady(farm, speed)
    table.loc[table.index[-24:][blank], ["u100", "v100"]] = np.nan
    model = sc.WindForecaster(capacity=50, horizon="24h")
    weather, readings = table[["u100", "v100"]].dropna(), table["power"].dropna()
    model.fit(weather=weather[-12:]) if is_new else model.fit(readings, weather)
    found = model.predict(table.index[-24]).to_frame()[6:]
    assert found["median"].iloc[0] > 30 and found["median"].diff().abs().max() < 5
    widths = (found["upper"] - found["lower"]).to_numpy()
    assert widths[blank.stop - 7] > widths[blank.start - 7] or blank.stop < 24


@pytest.mark.parametrize(("capacity", "day"), [(None, 28), (50, 38)])
def test_a_farm_that_grows_by_half_is_followed_within_a_week(capacity, day):
    table = wind_farm(60, "1h", seed=2)
    grown, tested = table.index[day * 24], table.index[45 * 24]

    def energy(readings):
        model = sc.WindForecaster(capacity=capacity, known_ahead="u100,v100", **DAY_AHEAD)
        return sc.backtest(model, readings, test_from=tested).forecasts["mean"].sum()

    smaller = table.assign(power=table["power"].mask(table.index < grown, table["power"] / 1.5))
    assert energy(smaller) == pytest.approx(energy(table), rel=0.05)


def test_a_new_farms_band_holds_where_half_of_it_is_out_and_idle_turbines_draw_power(farm):
    actual = 0.5 * farm["power"] - 0.4
    model = sc.WindForecaster(capacity=50, horizon="30d").fit(weather=farm[["u100", "v100"]])
    found = model.predict().to_frame().set_index("time")
    assert actual[found.index].between(found["lower"], found["upper"]).mean() > 0.85


def test_curtailed_readings_are_not_called_stale():
    farm = wind_farm(30, "1h")[["power"]].assign(limit=np.nan)
    farm.iloc[-3:] = 2.0
    model = sc.WindForecaster(column="power", limit="limit").fit(farm)
    assert model.readings["flag"].iloc[-1] == "capped" and not model.predict().stale
    assert model.predict(farm.index[-1] + np.timedelta64(3, "h")).stale
