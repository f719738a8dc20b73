import csv

import numpy as np
import pandas as pd
import pytest
from browser import fits, in_view, numbers, opened, pointed_at
from generated import town_load, wind_farm
from scored_tables import issued_hourly

import spancast as sc
from spancast.charts.band import past_figure
from spancast.cli.main import main
from spancast.history.clock import Clock, moments_of
from spancast.report.page import Link, Page, Section, Table

LOAD = town_load(60, start="2024-03-01", tz="Europe/Madrid")["load"]
TAGS = "</script><script>alert(1)</script><b>%{y}</b> & $x$"


def headings(page):
    return page.locator("h2").all_inner_texts()


def test_a_wind_report_keeps_a_columns_name_as_text(browser, tmp_path):
    name = "=1+<script>"
    wind_farm(25, "30min")["power"].rename(name).to_csv(tmp_path / "farm.csv")
    asked = ["--kind", "wind", "--test-from", "2024-03-18", "--out", str(tmp_path)]
    assert main(["backtest", str(tmp_path / "farm.csv"), *asked]) == 0
    with (tmp_path / "forecasts.csv").open() as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]
    with opened(browser, tmp_path / "report.html", 375) as page:
        assert page.inner_text("h1") == f"Backtest of {name} in farm.csv"
        assert page.locator(".ytitle").first.text_content() == name
        assert "The interval network" in headings(page) and fits(page)


def test_a_load_report_shows_inputs_rules_and_memberships(browser, tmp_path):
    table = town_load(250).rename(columns={"temperature": TAGS})
    model = sc.LoadForecaster(column="load", known_ahead=[TAGS], issue_at="00:00")
    sc.backtest(model, table, test_from="2024-08-20").save(tmp_path)
    with opened(browser, tmp_path / "report.html", 375) as page:
        assert headings(page)[-3:] == ["Inputs", "Rules", "Memberships"]
        assert "The parts of a forecast" in headings(page)
        assert f"recent load, the calendar, {TAGS}" in page.inner_text("main") and fits(page)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """The folder of a comparison with a gap and one very bad day, and the table and readings."""
    folder, load = tmp_path_factory.mktemp("compared"), (30 * LOAD).round(1)
    table = issued_hourly(load, noise=300).round({"lower": 1, "median": 1, "upper": 1})
    table.loc[table["time"].dt.strftime("%m-%d") == "04-10", ["lower", "median", "upper"]] += 2000
    table.to_csv(folder / "ours.csv", index=False)
    other = issued_hourly(load, noise=900, seed=1)[["issued", "time", "median"]]
    other.to_csv(folder / "acme.csv", index=False)
    load = load.drop(load["2024-04-10 12:00":"2024-04-10 16:00"].index).rename(TAGS)
    sc.score(folder / "ours.csv", load, against=folder / "acme.csv", unit="MW").save(folder)
    return folder, pd.read_csv(folder / "ours.csv"), load


@pytest.mark.parametrize("width", [1100, 375])
def test_a_reader_goes_to_the_worst_day_and_reads_any_lead_there(browser, compared, width):
    folder, table, load = compared
    with opened(browser, folder / "report.html", width) as page:
        assert page.inner_text(".verdict p").startswith("ours.csv beats acme.csv") and fits(page)
        assert "Only their medians were compared" in page.inner_text(".verdict")
        assert page.locator(".ytitle").first.text_content() == f"{TAGS} (MW)"
        assert "Coverage of the 90% band" in page.inner_text("main")
        assert "Root mean square error" in page.inner_text("main")
        near, far = page.locator(".chart").all()[:2]
        page.locator("button.day").first.click()
        day = [pd.Timestamp("2024-04-09 12:00"), pd.Timestamp("2024-04-11 12:00")]
        assert in_view(near) == in_view(far) == day

        page.locator("select").nth(1).select_option("2 h")
        assert page.locator("figcaption").nth(1).inner_text().endswith("2 h ahead")
        # 11:00 is the last hour before the gap, and 17:00 the first after it.
        for chart, hour, issue in ((near, 11, 11), (far, 11, 10), (far, 17, 16)):
            time = f"2024-04-10 {hour}:00"
            row = table.set_index(["issued", "time"]).loc[
                f"2024-04-10 {issue}:00:00+02:00", f"{time}:00+02:00"
            ]
            shown = pointed_at(chart, pd.Timestamp(time))
            assert all(text.endswith(" MW") for text in shown.values())
            found = [numbers(shown[key]) for key in ("Actual", "Forecast", "90% band")]
            expected = [load[time], row["median"], row["lower"], row["upper"]]
            assert np.concatenate(found) == pytest.approx(expected, abs=0.5)
        assert in_view(near) == in_view(far) == day

        page.get_by_label("Later").first.click()
        assert in_view(far) == [end + pd.Timedelta("24h") for end in day]
        if width > 500:
            area, before = near.locator(".nsewdrag"), in_view(far)
            ends = {"source_position": {"x": 100, "y": 80}, "target_position": {"x": 300, "y": 80}}
            area.drag_to(area, steps=4, force=True, **ends)
            assert before[0] < in_view(far)[0] < in_view(far)[1] < before[1]
        page.get_by_text("Show all").first.click()
        assert in_view(far)[1] - in_view(far)[0] > pd.Timedelta("39D")


def test_a_long_table_is_searched_and_marked(browser, tmp_path):
    rows = [[f"site {number}", "fine"] for number in range(10_000)]
    table = Table(["Site", "State"], rows, 2, marked=frozenset({0}), searchable=True)
    Page("Fleet", [""], [Section("Sites", [table])]).write(tmp_path / "fleet.html")
    with opened(browser, tmp_path / "fleet.html", 375) as page:
        assert page.inner_text("output") == "200 of 10,000 shown"
        assert page.inner_text("tr.marked td") == "site 0"
        page.fill("input", "SITE 9876")
        assert page.inner_text("tbody").split() == ["site", "9876", "fine"]


def test_a_report_of_points_has_no_sections_on_bands(browser, tmp_path):
    sc.score((LOAD + 5).rename("forecast").reset_index(), LOAD).save(tmp_path)
    with opened(browser, tmp_path / "report.html") as page:
        assert "Scores" in headings(page) and "Reliability" not in headings(page)


def test_a_year_of_noisy_five_minute_forecasts_at_every_lead_stays_under_8_mb(tmp_path):
    load = 9 * town_load(366, "5min")["load"]
    time = load.index.repeat(3)
    table = pd.DataFrame(
        {"time": time, "issued": time - np.tile([0, 300, 600], len(load)).astype("m8[s]")}
    )
    noise = np.random.default_rng(0).normal(0, 500, (3, len(time)))
    table[["lower", "median", "upper"]] = (np.sort(noise, axis=0) + load[time].to_numpy()).T
    page = sc.score(table, load).page()
    assert list(page.sections[0].blocks[1].figures) == ["5 min", "10 min", "15 min"]
    assert len(page.html()) < 8e6


def test_a_band_has_no_area_across_a_gap():
    stamps = pd.date_range("2024-01-01", periods=9, freq="1h").delete([3, 4, 5])
    columns = {"lower": np.zeros(6), "median": np.ones(6), "upper": np.full(6, 2.0)}
    columns |= {"time": moments_of(stamps), "actual": np.full(6, np.nan)}
    lower, upper, median, _ = past_figure("", Clock(None), columns, 0.9, "", None)["data"]
    hours = (lower["x"] - lower["x"][0]) / np.timedelta64(1, "h")
    assert np.trapezoid(upper["y"] - lower["y"], hours) == 2 * 4
    assert np.isnan(median["y"]).any()


@pytest.mark.parametrize("step", ["1h", "15min"])
def test_the_hour_that_the_clocks_repeat_is_drawn_once_after_the_other(step):
    load = town_load(3, step, "2024-10-26", "Europe/Madrid")["load"]
    drawn = sc.score((load + 5).rename("forecast").reset_index(), load).figures["band"]
    (actual,) = (trace for trace in drawn["data"] if trace["name"] == "Actual")
    assert actual["y"] == pytest.approx(load.to_numpy())
    assert (np.diff(actual["x"]) >= np.timedelta64(1, "m")).all()
    shown = load.index.tz_localize(None)
    twice = shown.duplicated(keep=False)
    assert (actual["x"] == shown)[~twice].all()
    assert (pd.DatetimeIndex(actual["x"][twice]).floor("h") == "2024-10-27 02:00").all()
    (shaded,) = drawn["layout"]["shapes"]
    assert (shaded["x0"], shaded["x1"]) == ("2024-10-27T02:00:00", "2024-10-27T03:00:00")


def test_a_page_without_charts_is_small_and_escaped():
    table = Table([TAGS], [[Link(TAGS, '"a')], [TAGS]])
    html = Page(TAGS, [TAGS], [Section(TAGS, [TAGS, table])], TAGS, {TAGS: TAGS}).html()
    assert len(html) < 10_000 and "<script" not in html and 'href="&quot;a"' in html


def test_a_search_ignores_accents_and_outlives_a_reload_and_back(browser, tmp_path):
    paths = tmp_path / "fleet.html", tmp_path / "site.html"
    state = "3 h behind with its readings. Its band is too narrow, and some readings are missing."
    rows = [[Link(name, "site.html"), state, *"123456"] for name in ("Málaga", "Tromsø", "Łódź")]
    table = Table(["Site", "State", *["Coverage"] * 6], rows, 2, searchable=True)
    for path in paths:
        Page("Fleet", [""], [Section("Sites", [table])]).write(path)
    with opened(browser, paths[0], 375, also=paths[1:]) as page:
        assert page.locator("td.prose").first.bounding_box()["width"] > 200 and fits(page)
        for typed, name in (("malaga", "Málaga"), ("tromso", "Tromsø"), ("LÓDZ", "Łódź")):
            page.fill("input", typed)
            assert page.locator("tbody a:visible").all_inner_texts() == [name]
        page.reload()
        page.locator("tbody a:visible").click()
        page.wait_for_url("**/site.html")
        page.go_back()
        assert page.input_value("input") == "LÓDZ" and page.inner_text("output") == "1 of 1 shown"
