import sys

import pandas as pd
import pytest
from browser import fits, in_view, numbers, opened, pointed_at
from generated import solar_plant, town_load, wind_farm
from quick import quick_training  # noqa: F401

import spancast as sc
from spancast.cli.main import main
from spancast.report.page import SCRIPT, write_script
from spancast.weather import open_meteo

TAGS = "</script><b>%{y}</b> & $x$"
pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")


def assert_hover_gives(chart, row, unit):
    shown = pointed_at(chart, pd.Timestamp(str(row["time"])[:16]))
    assert shown["Forecast"].endswith(f" {unit}")
    last_digit = 10.0 ** -len(shown["Forecast"].split()[0].partition(".")[2])
    found = numbers(shown["Forecast"]) + numbers(shown["90% band"])
    assert found == pytest.approx(list(row[["median", "lower", "upper"]]), abs=0.51 * last_digit)
    return shown


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A saved load model's page and table, from the command."""
    folder = tmp_path_factory.mktemp("town")
    table = town_load(32, start="2024-04-01", tz="Europe/Madrid")
    table["load"] = (30 * table["load"])[:"2024-04-30 09:00"]
    options = {"known_ahead": "temperature", "horizon": "next-day", "issue_at": "10:00"}
    model = sc.LoadForecaster(column="load", unit="MW", threshold=29_000, **options)
    model.fit(table).save(folder / "town.spancast")
    for out in ("town.csv", "page.html"):
        assert main(["update", str(folder / "town.spancast"), "--out", str(folder / out)]) == 0
    return folder, table["load"], model


@pytest.mark.parametrize("width", [1100, 375])
def test_a_dispatcher_finds_tomorrows_peak_and_how_yesterday_went(browser, town, width):
    folder, load, model = town
    table, (peak,) = pd.read_csv(folder / "town.csv"), pd.read_csv(folder / "page.peaks.csv").iloc
    with opened(browser, folder / "page.html", width) as page:
        assert page.inner_text("h1") == "town: load" and fits(page)
        assert "Load in MW. Issued Tue 30 Apr 2024, 10:00 (Europe/Madrid)" in page.inner_text(
            "header"
        )
        assert "has run out" in page.inner_text("#outdated") and page.is_visible("#outdated")
        headline = page.inner_text(".verdict p")
        assert f"{peak['median']:,.0f} MW" in headline and peak["time"][11:16] in headline
        assert "the day goes above 29,000 MW" in page.inner_text(".verdict")
        chart = page.locator(".chart").first
        assert "Actual" not in assert_hover_gives(chart, table.iloc[18], "MW")
        page.get_by_text("Show all").click()
        past = model.track_record().set_index("time", drop=False).loc["2024-04-29 12:00"]
        shown = assert_hover_gives(chart, past, "MW")
        assert numbers(shown["Actual"]) == pytest.approx([load["2024-04-29 12:00"]], abs=0.5)

        listed = page.locator("section", has_text="Period by period").locator("td:nth-child(3)")
        medians = [numbers(text)[0] for text in listed.all_inner_texts()]
        assert medians == pytest.approx(list(table["median"]), abs=0.5)
        parts = page.locator("table", has_text="At the peak").locator("td:nth-child(2)")
        *each, whole = (numbers(text)[0] for text in parts.all_inner_texts())
        assert whole == pytest.approx(table["median"].max(), abs=0.5)
        assert sum(each) == pytest.approx(whole, abs=len(each) / 2)
        assert "the 90% band held" in page.inner_text("main")


def test_a_trader_sees_ramps_bids_warnings_and_the_weather_run(browser, tmp_path):
    farm = wind_farm(21, "1h", tz="UTC")
    runs = farm[["u100", "v100"]].rename_axis("time").reset_index()
    runs["issued"] = runs["time"].dt.floor("D") - pd.Timedelta("6h")
    options = {"ramp": "20%/2h", "imbalance_costs": "3,1", "unit": "MW"}
    model = sc.WindForecaster(**options).fit(farm["power"][:"2024-03-21 02:00"], runs)
    forecast = model.predict("2024-03-21 09:00")
    row, shared = forecast.to_frame().iloc[2], tmp_path / SCRIPT
    path = tmp_path / "farm" / "index.html"
    write_script(tmp_path)
    sc.site_page(model, forecast, name=TAGS, notes=[TAGS]).write(path, f"../{SCRIPT}")
    assert path.stat().st_size < 40_000
    with opened(browser, path, 375, also=[shared]) as page:
        assert page.inner_text("h1") == TAGS and fits(page)
        warned = page.locator(".warnings p").all_inner_texts()
        assert forecast.notes and warned[1:] == [*forecast.notes, TAGS]
        assert "a rise of 20% within 2h" in page.inner_text(".verdict")
        assert "the run of Wed 20 Mar 2024, 18:00, 15 h before" in page.inner_text("main")
        shown = assert_hover_gives(page.locator(".chart").first, row, "MW")
        assert numbers(shown["Bid"]) == pytest.approx([row["bid"]], abs=0.006)


def test_the_forecast_command_draws_a_solar_plant(browser, tmp_path):
    solar_plant(20, "1h")["power"].to_csv(tmp_path / "roof.csv")
    asked = ["forecast", str(tmp_path / "roof.csv"), "--kind", "solar", "--unit", "kW", "--out"]
    for out in ("roof.html", "forecast.csv"):
        assert main([*asked, str(tmp_path / out)]) == 0
    table = pd.read_csv(tmp_path / "forecast.csv")
    with opened(browser, tmp_path / "roof.html") as page:
        assert_hover_gives(page.locator(".chart").first, table.iloc[table["median"].argmax()], "kW")
        energy = page.locator("dl div", has_text="expected energy").locator("dd").inner_text()
        assert numbers(energy) == pytest.approx([table["mean"].sum()], rel=0.006)
        assert energy.endswith("kWh") and "outcomes by daylight" in page.inner_text("main")


def test_the_earlier_forecasts_of_a_long_horizon_are_drawn_at_like_leads():
    model = sc.WindForecaster(horizon="36h", period="15min").fit(wind_farm(30, "15min")["power"])
    chart = sc.site_page(model).sections[0].blocks[0]
    (drawn,) = (trace for trace in chart["data"] if trace["name"] == "Earlier median")
    points = pd.DataFrame({"time": drawn["x"], "median": drawn["y"]}).dropna()
    found = model.track_record().merge(points, on=["time", "median"])
    leads = found["time"] - found["issued"]
    assert len(found) > 30 and leads.between(pd.Timedelta("17h"), pd.Timedelta("24h")).all()


def test_a_notebook_gets_the_page_in_a_frame(town):
    page = sc.site_page(town[2], name=TAGS)
    assert "The peak of Wed 01 May" in repr(page)
    shown = page._repr_html_()
    assert shown.count("<") == 4 and "sandbox" in shown


def test_a_brief_page_has_the_forecast_and_says_what_it_lacks(town):
    full, brief = (sc.site_page(town[2], brief=brief) for brief in (False, True))
    assert [section.title for section in brief.sections] == ["Forecast", "Why", "Period by period"]
    assert brief.sections[-1] == full.sections[-1] and "is brief" in brief.html("")


def test_the_weather_is_credited_where_its_licence_asks(town):
    forecast = town[2].predict()
    assert "open-meteo" not in sc.site_page(town[2], forecast).html("x")
    forecast.weather_credit = open_meteo.CREDIT
    footer = sc.site_page(town[2], forecast).html("x").split("<footer>")[1]
    assert f'href="{open_meteo.HOME}"' in footer and 'href="https://creativecommons.org' in footer


def test_a_terminal_gets_the_days_peak_and_whole_percents(town, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "100")
    assert main(["update", str(town[0] / "town.spancast")]) == 0
    lines = capsys.readouterr().out.splitlines()
    chances = [float(line.split()[8]) for line in lines[2:26]]
    assert chances == pytest.approx(list(pd.read_csv(town[0] / "town.csv")["above"]), abs=0.0051)
    assert lines[26].startswith("The peak of Wed 01 May")


@pytest.fixture(scope="module")
def feeder():
    """Forecast over the night when Sweden's clocks go back. Its weather ends early."""
    table = town_load(32, start="2024-09-27", tz="Europe/Stockholm")
    table["load"] = (table["load"] - 750)[:"2024-10-26 09:00"]
    table.loc["2024-10-27 18:00":, "temperature"] = None
    table = table.assign(short=20.0 + table.index.hour, long=10.0)
    options = {"known_ahead": "temperature", "horizon": "next-day", "issue_at": "10:00"}
    options |= {"threshold": 150, "threshold_low": -120, "imbalance_costs": "short,long"}
    return table, sc.LoadForecaster(column="load", unit="kW", holidays="SE", **options).fit(table)


@pytest.mark.parametrize("width", [1100, 375])
def test_a_page_shows_what_its_numbers_rest_on(browser, feeder, tmp_path, width):
    table, model = feeder
    forecast = model.predict()
    rows, (day,) = forecast.to_frame(), forecast.peaks().iloc
    sc.site_page(model, forecast).write(tmp_path / "feeder.html")
    with opened(browser, tmp_path / "feeder.html", width) as page:
        verdict = page.inner_text(".verdict")
        assert "a cost of 20 to 43 for being short, and 10 for being long" in verdict
        assert "6 of the 25 periods, the first at Sun 18:00, had to fall back" in verdict
        assert f"likeliest at {day['low_time']:%H:%M}" in verdict.split("The low of")[1]
        assert "the day goes below -120 kW" in verdict and fits(page)
        periods = page.locator("section", has_text="Period by period")
        starts = periods.locator("td:first-child").all_inner_texts()
        assert starts[2:4] == ["Sun 27 Oct 02:00 CEST", "Sun 27 Oct 02:00 CET"]
        assert periods.locator("tr.marked td:first-child").all_inner_texts() == starts[-6:]
        weather = page.locator("figure", has_text="as it was known").locator(".chart")
        drawn = weather.evaluate("box => box.data[0].y.slice(0, 19)")
        assert drawn == pytest.approx(list(table["temperature"][rows["time"][:19]]))
        parts = page.locator("table", has_text="At the peak")
        assert parts.locator(".meaning").count() == parts.locator("tbody tr").count() // 2
        first, last = in_view(page.locator(".chart").first)
        assert (last - first < pd.Timedelta("36h")) == (width < 500)


def test_a_holiday_is_named_and_a_young_record_is_not_called_thirty_days():
    load = town_load(30, start="2024-11-25", tz="Europe/Madrid")["load"]
    model = sc.LoadForecaster(holidays="ES").fit(load)
    page = sc.site_page(model)
    assert "Wed 25 Dec is a holiday: Christmas Day." in page.verdict
    times = model.track_record()["time"]
    days = -(-(times.max() - times.min() + pd.Timedelta("1h")) // pd.Timedelta("1D"))
    assert days < 30 and f"Over {days} days of forecasts" in page.html("")


def test_explain_leads_with_the_parts_and_keeps_the_pareto_front_for_those_who_ask(
    tmp_path, capsys
):
    sc.WindForecaster().fit(wind_farm(15, "30min")["power"]).save(tmp_path / "farm.spancast")
    said = []
    for more in ([], ["--all"]):
        assert main(["explain", str(tmp_path / "farm.spancast"), *more]) == 0
        said.append(capsys.readouterr().out)
    assert said[0].startswith("The parts of the forecast")
    assert "latest reading: The power that was last read" in said[0]
    assert "NSGA-II" not in said[0] and "NSGA-II" in said[1]
