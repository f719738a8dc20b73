"""A group's page and a ranking of many sites, in a browser."""

from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from browser import fits, numbers, opened
from generated import town_load
from saved_sites import command

import spancast as sc

LISTING = """
[defaults]
kind = "load"
column = "load"
unit = "MW"
horizon = "3h"

[sites]
"Málaga norte" = {file = "s0.csv", weather = "runs.csv"}
south = {file = "s1.csv"}
late = {file = "s2.csv"}

[groups.coast]
members = ["Málaga norte", "south"]
risk = 0.05
imbalance_costs = "30,10"

[groups.all]
members = ["coast", "late"]
"""
FIRST, JUMP = 14 * 24, 300
TOWNS = [town_load(15, tz="Europe/Madrid", seed=seed) for seed in range(3)]
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Three runs of a fleet. One site's load jumps after the first, and another's feed stops."""
    folder = tmp_path_factory.mktemp("groups")
    (folder / "sites.toml").write_text(LISTING, "utf-8")
    runs = TOWNS[0][["temperature"]].reset_index()
    runs["issued"] = runs["time"].dt.floor("D") - pd.Timedelta("6h")
    runs.to_csv(folder / "runs.csv", index=False)
    loads = [town["load"].copy() for town in TOWNS]
    loads[1].iloc[FIRST + 1] += JUMP
    for hours in (0, 3, 6):
        for at, load in enumerate(loads):
            load[: FIRST + hours * (at < 2)].to_csv(folder / f"s{at}.csv")
        assert command("fleet", folder / "sites.toml", "--out", folder / "out", "--jobs", 1) == 0
    return folder / "out"


@pytest.mark.parametrize("width", [1100, 375])
def test_a_group_with_a_risk_has_its_members_its_reserve_and_its_shortfalls(browser, out, width):
    table = pd.read_csv(out / "coast/forecast.csv")
    past = pd.read_csv(out / "coast/model.archive.csv").iloc[1]
    also = out / "plotly.min.js", out / "south/forecast.html"
    with opened(browser, out / "coast/forecast.html", width, also) as page:
        held = numbers(page.inner_text(".verdict p").split("hold")[1])
        assert held == pytest.approx([table["up"][0], table["down"][0]], rel=0.005)
        assert "a cost of 30 for being short, and 10" in page.inner_text(".verdict") and fits(page)

        assert "too short to judge" in page.inner_text(".verdict")
        assert "a fixed reserve" not in page.inner_text("body")

        worst = page.locator("table", has_text="Short by").locator("tbody tr").first.locator("td")
        when, way, *amounts = worst.all_inner_texts()
        needed = sum(town["load"].iloc[FIRST + 1] for town in TOWNS[:2]) + JUMP - past["median"]
        assert when.endswith(past["time"][11:16]) and way == "Upward"
        expected = [needed, past["up"], needed - past["up"]]
        assert np.ravel(list(map(numbers, amounts))) == pytest.approx(expected, rel=0.005)

        members = page.locator("table", has_text="Weather run")
        assert "Málaga norte 2024-01-14 18:00+01:00" in " ".join(members.inner_text().split())
        members.get_by_text("south", exact=True).click()
        page.wait_for_url("**/south/forecast.html")
        assert page.inner_text("h1") == "south"


@pytest.mark.parametrize("width", [1100, 375])
def test_a_group_says_what_its_late_member_says_and_links_to_every_page(browser, out, width):
    with opened(browser, out / "all/forecast.html", width, [out / "plotly.min.js"]) as page:
        assert "late had no recent readings" in page.inner_text("header") and fits(page)
        assert "had to fall back" in page.inner_text(".verdict")
        links = page.locator("table", has_text="Weather run").locator("a")
        assert links.all_inner_texts() == ["coast", "late", "Málaga norte", "south"]
        assert page.inner_text("table tr.marked").split()[-3:] == ["no", "recent", "readings."]
        for href in links.evaluate_all("links => links.map(link => link.pathname)"):
            assert Path(unquote(href)).is_file()
    with opened(browser, out / "late/forecast.html", width, [out / "plotly.min.js"]) as page:
        assert "6 h behind with its readings" in page.inner_text("header")


def test_a_backtest_of_many_sites_ranks_them_by_skill(browser, tmp_path):
    rng, loads = np.random.default_rng(0), {}
    for at, noise in enumerate((0, 150, 40)):
        load = town_load(28, seed=at)["load"]
        loads[f"feeder {at}"] = load + rng.normal(0, noise, len(load))
    long = pd.concat(loads, names=["feeder"]).reset_index()
    fleet = sc.Fleet(id="feeder", kind="load", issue_at="00:00", threshold=1100)
    result = sc.backtest(fleet, long, test_from="2024-01-20")
    skills = {
        name: min(one["skill"]["pinball"] for one in scores["baselines"].values() if one)
        for name, scores in result.scores["sites"].items()
    }
    order = sorted(skills, key=skills.get, reverse=True)
    assert list(result.ranking["feeder"]) == order
    errors = (result.forecasts["median"] - result.forecasts["actual"]).abs()
    mae = errors.groupby(result.forecasts["feeder"]).mean()
    assert list(result.ranking["mae"]) == pytest.approx(list(mae[order]))
    assert "site-days above the threshold" in result.verdict
    result.save(tmp_path)
    with opened(browser, tmp_path / "report.html", 375) as page:
        listed = page.locator("table").first.locator("td:first-child").all_inner_texts()
        assert listed == order and fits(page)
