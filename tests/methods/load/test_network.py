"""What the pretrained network makes of a few days or weeks of a site that it has never seen."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm

import spancast as sc
from spancast.methods.load.channels import channel_values, find_channels
from spancast.methods.load.days import Days
from spancast.models.loadnet.inputs import SUN, TEMPERATURE, WEATHER_CHANNELS, WIND

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")


@cache
def feeder():
    """A town, less a wind farm and rooftop solar."""
    table = town_load(42, start="2024-05-01")
    farm = wind_farm(42, "1h", start="2024-05-01")
    clear = np.maximum(np.sin((table.index.hour - 5.5) * np.pi / 14), 0)
    table["ghi"] = 800 * clear * np.random.default_rng(0).uniform(0.2, 1, 42).repeat(24)
    table["wind_speed_100m"] = np.hypot(farm.u100, farm.v100)
    hidden = pd.DataFrame({"solar": 0.6 * table.ghi})
    hidden["wind"] = 400 * np.clip((table.wind_speed_100m**2 - 9) / 160, 0, 1)
    return table.assign(load=table.load - hidden.sum(axis=1)), hidden


@pytest.mark.parametrize(
    ("names", "temperature", "roles"),
    [
        (["T2m", "ssrd", "ws100"], lambda t: t + 273.15, [TEMPERATURE, SUN, WIND]),
        (["temp", "x", "y"], lambda t: 32 + 1.8 * t, [TEMPERATURE, SUN, WEATHER_CHANNELS]),
    ],
)
def test_columns_are_known_by_name_or_by_shape_in_any_unit(names, temperature, roles):
    table = feeder()[0].iloc[:, 1:]
    given = table.assign(temperature=temperature(table.temperature)).to_numpy()
    ahead = np.vstack([np.full((8, 3, 24), np.nan), given.reshape(-1, 24, 3).swapaxes(1, 2)])
    channels = find_channels(names, Days(0, ahead[:, 0], ahead, np.zeros(len(ahead))), [], [])
    assert [channel.place for channel in channels] == roles
    degrees = channel_values(channels, ahead)[8:, TEMPERATURE].ravel()
    np.testing.assert_allclose(degrees, table.temperature, atol=1e-3)


@cache
def backtested():
    table = feeder()[0]
    model = sc.LoadForecaster(column="load", known_ahead=list(table.columns[1:]), issue_at="00:00")
    unread = table.assign(load=table.load.where(table.index < table.index[-24]))
    return sc.backtest(model, unread, test_from="2024-05-22")


def test_three_weeks_teach_it_the_solar_and_the_wind_behind_the_meter():
    table, hidden = feeder()
    rows = backtested().forecasts.join(table.load, on="time")
    from_yesterday = hidden.sum(axis=1).diff(24).abs().mean()
    assert (rows["median"] - rows.load).abs().mean() < 0.25 * from_yesterday


def test_the_explanation_estimates_the_split():
    explanation, hidden = backtested().model.explain(), feeder()[1][-24:]
    split = pd.DataFrame(explanation.facts["behind_the_meter"], hidden.index)
    assert list(split) == ["solar", "wind", "demand"] and "hide generation" in explanation.text
    assert (split[["solar", "wind"]] - hidden).abs().mean().max() < 45


def test_a_forecast_a_year_after_the_last_reading_is_sane_and_wide():
    table = town_load(21)[["load"]]
    model = sc.LoadForecaster().fit(table)
    soon, late = (model.predict(issued).to_frame() for issued in (None, "2025-01-20"))
    assert late["median"].mean() == pytest.approx(table.load.mean(), rel=0.15)
    assert (late.upper - late.lower).mean() > (soon.upper - soon.lower).mean()


def next_day(table, day, **options):
    """The forecast of a day from its midnight, beside the outcome."""
    known = table.assign(load=table.load.where(table.index < day))
    model = sc.LoadForecaster(column="load", issue_at="00:00", **options).fit(known)
    return model.predict().to_frame().set_index("time").join(table.load)


def test_the_explanation_sums_to_the_median_and_leads_with_like_days():
    facts = backtested().model.explain().facts
    parts = pd.DataFrame(facts["parts"])
    np.testing.assert_allclose(parts.sum(axis=1), facts["median"], atol=1e-6)
    assert parts.columns[0] == "like days" and {"ghi", "wind_speed_100m"} <= set(parts)
    assert parts["calendar and recent days"].abs().mean() < parts["wind_speed_100m"].abs().mean()


def test_the_band_is_wide_in_the_hours_that_were_noisy():
    table = town_load(29)[["load"]]
    noise = np.random.default_rng(0).normal(0, 60, len(table))
    table["load"] += noise * table.index.hour.isin(range(18, 21))
    rows = next_day(table, "2024-01-29")
    widths = (rows.upper - rows.lower).to_numpy()
    # Independent errors add in quadrature, and the noise alone needs a 90% band of 3.29 * 60.
    assert widths[19] == pytest.approx(np.hypot(widths[10], 3.29 * 60), rel=0.2)


def test_a_reading_that_comes_days_late_is_used():
    table = town_load(12)[["load"]]
    late = table.index[-80:-56]
    mended = sc.LoadForecaster(issue_at="00:00").fit(table[: 8 * 24])
    network = mended.update(table[:-24].drop(late)).update(table).site.engine.recipe.network
    past = network.past()
    load = network.unit * (past.plain_load + past.effects.mean(axis=1))
    np.testing.assert_allclose(load.ravel()[-12 * 24 :], table.load, rtol=1e-5)


def test_a_site_has_a_forecast_after_two_days():
    rows = next_day(town_load(3, start="2024-01-09")[["load"]], "2024-01-11")
    assert (rows["median"] / rows.load - 1).abs().mean() < 0.06
    assert rows.load.between(rows.lower, rows.upper).mean() > 0.8


@pytest.mark.parametrize(("start", "feast"), [("2024-11-20", "12-25"), ("2024-02-26", "04-01")])
def test_a_first_christmas_or_easter_is_forecast_like_a_day_off(start, feast):
    table, feast = town_load(43, start=start)[["load"]], pd.Timestamp(f"2024-{feast}")
    before = table.load[: feast - pd.Timedelta("8D")]
    working, sunday = (before[before.index.day_of_week == day].mean() for day in (2, 6))
    forecast = next_day(table, feast, holidays="DE-BE")["median"].mean()
    assert forecast < (working + sunday) / 2


def test_it_follows_storage_that_follows_a_price():
    table, rng = town_load(60)[["load"]], np.random.default_rng(0)
    table["price"] = rng.normal(60, 15, len(table))
    rank = table.price.groupby(table.index.date).rank()
    storage = 200 * (1.0 * (rank <= 3) - (rank >= 22))
    rows = next_day(table.assign(load=table.load + storage), "2024-02-29", known_ahead="price")
    active = storage[rows.index] != 0
    assert (rows["median"] - rows.load)[active].abs().mean() < 80


def test_the_unit_of_the_load_changes_nothing():
    table = town_load(20)
    kilowatts, watts = (
        next_day(table.assign(load=factor * table.load), "2024-01-20", known_ahead="temperature")
        for factor in (1, 1000)
    )
    np.testing.assert_allclose(watts["upper"] / 1000, kilowatts["upper"], rtol=1e-4)


def test_the_state_does_not_grow_with_the_history():
    young, old = (
        sc.LoadForecaster().fit(town_load(days)[["load"]]).site.engine.recipe.network
        for days in (3, 60)
    )
    assert young.sums.shape == old.sums.shape and young.at_midnight.shape == old.at_midnight.shape
