import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from browser import chromium, fits, numbers, opened, pointed_at
from generated import solar_plant, town_load, wind_farm
from quick import quick_training  # noqa: F401
from saved_sites import outdated

import spancast as sc
from spancast.cli.main import main
from spancast.reserve.inputs import settings_of, side_of

ZONE, TEST_FROM = "Europe/Dublin", "2024-03-20"
GRID = town_load(70, tz=ZONE, start="2024-02-01").join(
    wind_farm(70, "1h", "2024-02-01", ZONE, capacity=300.0)
)
ASKED = {"load": "load", "wind": "power", "horizon": "3h", "risk": 0.1, "delay": "1h"}


@cache
def replayed():
    return sc.size_reserve(GRID, test_from=TEST_FROM, **ASKED)


def scrambled_after(moment):
    later = GRID.copy()
    later.loc[moment:, ["load", "power"]] *= [1.3, 0.5]
    return later


def test_the_scores_are_those_of_the_table():
    table, scores = replayed().to_frame(), replayed().scores
    assert list(table) == ["issued", "time", "net_load", "up", "down"]
    assert table["issued"].iloc[0] == pd.Timestamp(TEST_FROM, tz=ZONE)
    table["error"] = table["time"].map(GRID["load"] - GRID["power"]) - table["net_load"]
    table = table.dropna()
    for way, need in (("up", table["error"]), ("down", -table["error"])):
        assert scores[way]["shortfall_rate"] == pytest.approx((need > table[way]).mean())
        assert scores[way]["shortfall_rate"] == pytest.approx(0.1, abs=0.05)
        assert scores[way]["mean"] == pytest.approx(table[way].mean())
        assert scores[way]["mean"] < scores[way]["added_bounds"]
        first, lead = table["issued"] == table["time"], scores["by_lead"][0][way]
        assert (need[first] > lead["fixed"] + 1e-6).mean() == pytest.approx(lead["shortfall_rate"])


def test_no_later_reading_reaches_a_backtests_reserve():
    changed = pd.Timestamp("2024-03-27T23:00", tz=ZONE)
    other = sc.size_reserve(scrambled_after(changed), test_from=TEST_FROM, **ASKED).to_frame()
    differs = (other != replayed().to_frame()).any(axis=1)
    # The first changed reading ends an hour later, and takes another to arrive.
    assert other["issued"][differs].min() == changed + pd.Timedelta("2h")


def test_a_live_reserve_is_the_backtests_first_and_sees_no_later_reading():
    last_known = pd.Timestamp(TEST_FROM, tz=ZONE) - pd.Timedelta("1h")
    for table, issued in ((scrambled_after(last_known), TEST_FROM), (GRID[:last_known][:-1], None)):
        live = sc.size_reserve(table, issued=issued, **ASKED)
        pd.testing.assert_frame_equal(live.to_frame(), replayed().to_frame()[:3], atol=1e-2)
        assert live.scores["count"] > 300


def test_a_reserve_from_saved_models_equals_the_backtest_at_every_update(tmp_path):
    start, tested = pd.Timestamp(TEST_FROM, tz=ZONE) - pd.Timedelta("1h"), replayed().to_frame()
    stop = GRID.index.get_loc(start)
    sc.size_reserve(GRID[:stop], models=tmp_path, **ASKED)
    for hours in (1, 30, 1, 100):
        news, stop = GRID[stop : stop + hours], stop + hours
        live = sc.size_reserve(news, models=tmp_path, **ASKED)
        table = live.to_frame()
        expected = tested[tested["issued"] == table["issued"][0]].reset_index(drop=True)
        pd.testing.assert_frame_equal(table, expected, atol=1e-2)
    assert live.scores["count"] > 300
    outdated(tmp_path / "load.spancast")
    with pytest.warns(sc.SpancastWarning, match="learned again"):
        sc.size_reserve(news, models=tmp_path, **ASKED)
    with pytest.raises(sc.InputError, match="fitted with another risk="):
        sc.size_reserve(news, models=tmp_path, **ASKED | {"risk": 0.05})


def test_solar_is_taken_off_in_the_loads_unit_and_needs_no_reserve_at_night():
    sun = solar_plant(40, "1h", "2024-02-01", ZONE, capacity=600.0)["power"]
    grid = pd.DataFrame({"load (MW)": GRID["load"], "sun (kW)": 1000 * sun}).dropna()
    asked = {"load": "load (MW)", "solar": "sun (kW)", "horizon": "1h", "risk": 0.05}
    tested = sc.size_reserve(grid, test_from="2024-02-26", **asked)
    table = tested.to_frame().set_index("time")
    night, noon = (table[table.index.hour == hour] for hour in (2, 12))
    assert (noon["net_load"] - (GRID["load"] - sun)).abs().mean() < 0.5 * sun[noon.index].mean()
    assert (noon["up"] + noon["down"]).mean() > 2 * (night["up"] + night["down"]).mean()
    assert tested.scores["up"]["shortfall_rate"] == pytest.approx(0.05, abs=0.045)


@pytest.mark.parametrize(("horizon", "width"), [("1h", 375), ("24h", 1100)])
@pytest.mark.slow
def test_the_page_gives_the_reserve_for_each_coming_period(tmp_path, horizon, width):
    reserve = sc.size_reserve(
        GRID[: 36 * 24], load="load", wind="power", horizon=horizon, unit="MW"
    )
    reserve.save(tmp_path)
    table = pd.read_csv(tmp_path / "reserve.csv")
    first, time = table.iloc[0], pd.Timestamp(table["time"][0]).tz_localize(None)
    assert numbers(reserve.verdict.split("hold")[1])[:2] == pytest.approx(
        [first["up"], first["down"]], rel=0.01
    )
    with chromium() as browser, opened(browser, tmp_path / "report.html", width) as page:
        rows = page.locator("section", has_text="Period by period").locator("tbody tr")
        shown = [numbers(text)[-5:-1] for text in rows.all_inner_texts()]
        table["lower"] = table["net_load"] - table["down"]
        np.testing.assert_allclose(shown, table[["up", "down", "lower", "net_load"]], atol=0.06)
        outlook = page.locator(".chart").first
        [band] = (text for label, text in pointed_at(outlook, time).items() if "band" in label)
        edges = first["net_load"] - first["down"], first["net_load"] + first["up"]
        assert numbers(band) == pytest.approx(edges, abs=0.6)
        page.get_by_text("Show all").first.click()
        assert "Actual" in pointed_at(outlook, time - pd.Timedelta("6h")) and fits(page)


def test_the_shortest_history_gives_a_reserve_with_no_record(tmp_path):
    live = sc.size_reserve(GRID[: 18 * 24], load="load", wind="power")
    live.save(tmp_path)
    assert len(live.to_frame()) == 24 and (live.to_frame()[["up", "down"]] > 0).all(axis=None)
    assert "no record" in live.verdict


def test_a_dead_wind_feed_is_named_and_widens_the_reserve():
    table = GRID[: 30 * 24]
    dead = table.assign(power=table["power"][:-48])
    with pytest.warns(sc.SpancastWarning, match='"power" has no sound reading'):
        wide = sc.size_reserve(dead, **ASKED).to_frame().iloc[0]
    usual = sc.size_reserve(table, **ASKED).to_frame().iloc[0]
    assert wide["issued"] == usual["issued"]
    assert wide["up"] + wide["down"] > 1.3 * (usual["up"] + usual["down"])


def test_each_forecaster_takes_the_options_that_suit_it():
    weather = GRID[["temperature", "u100", "v100"]].assign(wind_speed=1.0, wind_direction=2.0)
    table = GRID.assign(holiday=0.0, wind_schedule=GRID["power"])
    table = table.rename(columns={"load": "Load (MW)", "power": "Wind (kW)"})
    given = {"capacity": 300, "holidays": "IE", "known_ahead": "holiday,wind_schedule"}
    columns = {"load": "Load (MW)", "wind": "Wind (kW)"}
    settings = settings_of(columns | {"solar": "temperature"}, 0.025, given)
    load, wind = (side_of(table, weather, *settings[kind]) for kind in columns)
    assert settings["solar"][0].capacity is None
    for side, taken, forecast in (
        (load, (None, "IE", ("holiday",)), ["temperature", "wind_speed"]),
        (wind, (300, None, ("wind_schedule",)), ["u100", "v100", "wind_speed", "wind_direction"]),
    ):
        options = side.model.options
        assert (options.capacity, options.holidays, options.known_ahead) == taken
        assert list(side.model._weather) == ["time", *forecast]


@pytest.mark.parametrize("when", [["--test-from", "2024-03-28"], ["--issued", "2024-03-30T10:00"]])
@pytest.mark.slow
def test_the_command_writes_a_days_reserve_and_a_page_that_keeps_names_as_text(tmp_path, when):
    GRID[["load", "power"]].set_axis(["<script>", "=1+1"], axis=1).to_csv(tmp_path / "grid.csv")
    GRID[["temperature", "u100", "v100"]].to_csv(tmp_path / "weather.csv")
    asked = ["--load", "<script>", "--wind", "=1+1", "--weather", str(tmp_path / "weather.csv")]
    asked += ["--tz", ZONE, "--horizon", "next-day", "--issue-at", "10:00", "--out", str(tmp_path)]
    assert main(["reserve", str(tmp_path / "grid.csv"), *asked, *when]) == 0
    table = pd.read_csv(tmp_path / "reserve.csv")
    assert table["time"].str.startswith("2024-03-31").sum() == 23
    assert np.isfinite(table[["net_load", "up", "down"]]).all(axis=None)
    assert json.loads((tmp_path / "scores.json").read_text())["risk"] == 0.025
    with chromium() as browser, opened(browser, tmp_path / "report.html", 375) as page:
        assert page.inner_text("h1") == "Reserve for <script> less =1+1"
        assert page.locator(".chart").count() >= 3
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"risk": "2.5"}, "such as 0.025"),
        ({"risk": "nan"}, "such as 0.025"),
        ({"wind": "load"}, "two columns"),
        ({"wind": None}, "wind=, solar= or both"),
        ({"test_from": TEST_FROM, "models": "kept"}, "Leave out models="),
        ({"wind": "farm"}, "farm"),
        ({"known_ahead": "load"}, "cannot be known ahead"),
        ({"coverage": 0.8}, "no option"),
        ({"test_from": "2030-01-01"}, "nothing to test"),
        ({"test_from": "2024-02-05"}, "days are needed"),
        ({"test_from": TEST_FROM, "issued": TEST_FROM}, "one of them"),
    ],
)
def test_bad_input_is_refused(given, advice):
    with pytest.raises(sc.InputError, match=advice):
        sc.size_reserve(GRID, **ASKED | given)
