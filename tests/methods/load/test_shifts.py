"""Lasting changes are followed within two days and reported. Passing ones are not."""

import numpy as np
import pandas as pd
import pytest
from generated import town_load

import spancast as sc
from spancast.methods.load.changes import recent_change

CHANGE = pd.Timestamp("2024-02-05 09:00")  # a Monday


def forecast_of(table, day, **options):
    """The forecast for a day from its midnight, its notes, and the outcome."""
    known = table.assign(load=table.load.where(table.index < day))
    model = sc.LoadForecaster(known_ahead="temperature", issue_at="00:00", **options).fit(known)
    forecast = model.predict()
    rows = forecast.to_frame().set_index("time")
    return rows.join(table.load), " ".join(forecast.notes)


def missed(rows):
    return ((rows["median"] - rows.load).abs() / rows.load).mean()


@pytest.fixture
def town():
    return town_load(45)


pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")


def test_a_transfer_of_load(town):
    town.loc[CHANGE:, "load"] *= 0.7
    rows, notes = forecast_of(town, "2024-02-06")
    assert missed(rows) < 0.03
    assert "at 2024-02-05 09:00" in notes and ("fell by 3" in notes or "fell by 29%" in notes)


def test_a_new_pattern_on_working_days_is_followed_and_hardly_reaches_the_weekend(town):
    charging = (
        (town.index >= CHANGE) & (town.index.day_of_week < 5) & town.index.hour.isin([18, 19])
    )
    town.loc[charging, "load"] += 250
    rows, notes = forecast_of(town, "2024-02-07")
    assert missed(rows[18:20]) < 0.05 and "working days" in notes and "18:00 to 20:00" in notes
    saturday = forecast_of(town, "2024-02-10")[0][18:20]
    assert (saturday["median"] - saturday.load).abs().mean() < 250 / 5


def test_a_clock_change(town):
    town["load"] += 200 * town.index.hour.isin(range(7, 17))
    town.loc["2024-02-05":, "load"] = town.load.shift(-1)
    rows, notes = forecast_of(town, "2024-02-07")
    assert missed(rows) < 0.03 and "an hour earlier" in notes


def test_an_excursion_that_has_ended_is_no_shift(town):
    town.loc[CHANGE : CHANGE + pd.Timedelta("25h"), "load"] *= 0.6
    rows, notes = forecast_of(town, "2024-02-08")
    assert missed(rows) < 0.04 and "follows the change" not in notes


def test_a_steady_site_reports_none():
    table = town_load(70)
    model = sc.LoadForecaster(known_ahead="temperature", issue_at="00:00").fit(table[: 8 * 24])
    for day in range(8, 70):
        model.update(table[24 * day : 24 * (day + 1)])
        assert recent_change(model.site.engine.recipe.network) is None, day


def test_record_heat_is_warned_of_and_widens_the_band():
    table = town_load(40, start="2024-06-01")
    usual, quiet = forecast_of(table, "2024-07-10")
    table.loc["2024-07-10", "temperature"] += np.ceil(
        table.temperature.max() - table.temperature["2024-07-10"].max() + 8
    )
    hot, notes = forecast_of(table, "2024-07-10")
    assert "the highest in the history" in notes and "history" not in quiet
    assert (hot.upper - hot.lower).max() > 1.5 * (usual.upper - usual.lower).max()
    assert usual["median"].max() < hot["median"].max() < 1.4 * table.load.max()


def test_a_shutdown_is_followed_from_its_fourth_day(town):
    working = (town.index.day_of_week < 5) & (town.index < "2024-02-05")
    town["load"] += 300 * working * np.exp(-(((town.index.hour - 13) / 4) ** 2))
    rows, notes = forecast_of(town, "2024-02-08")
    assert missed(rows) < 0.03 and "working days have had a new pattern: less" in notes


def test_a_day_off_that_no_calendar_marks_is_no_step(town):
    usual = town.load.groupby([town.index.day_of_week, town.index.hour]).mean()
    town.loc["2024-02-07", "load"] += (usual[6] - usual[2]).to_numpy()
    assert "has stayed there" not in forecast_of(town, "2024-02-08")[1]
    assert missed(forecast_of(town, "2024-02-09")[0]) < 0.03


def test_a_step_in_a_net_load_is_an_amount(town):
    town["load"] -= 800 + 300 * (town.index >= CHANGE)
    rows, notes = forecast_of(town, "2024-02-10")
    assert (rows["median"] - rows.load).abs().mean() < 300 / 5
    assert float(notes.split("fell by ")[1].split()[0]) == pytest.approx(300, rel=0.1)


@pytest.mark.parametrize("weekend", [0.25, 0.3, 0.6])
def test_a_deep_weekend_that_comes_every_week_is_no_step(weekend):
    times = pd.date_range("2024-01-08", periods=105 * 24, freq="h")
    noise = 0.015 * np.random.default_rng(0).normal(size=len(times))
    load = 5 * (1 + 0.3 * np.sin((times.hour - 9) / 24 * 2 * np.pi) + noise)
    load = pd.Series(load * np.where(times.day_of_week < 5, 1, weekend), times, name="load")
    forecast = sc.LoadForecaster().fit(load).predict()
    assert forecast.to_frame()["median"].mean() == pytest.approx(5, rel=0.03) and not forecast.notes
