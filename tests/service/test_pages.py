"""An operator's jobs in a browser: see what needs attention, and go on to that site's forecast."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd
import pytest
from browser import chromium, fits, numbers, opened, pointed_at
from processes import running
from saved_sites import SPANCAST, command, listed, news, written

from spancast.fleet.run import write_summary
from spancast.fleet.summary import Outcome
from spancast.operation.folder import SiteFolder

pytestmark = pytest.mark.slow
DESKTOP, PHONE = 1100, 375


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """s0 has four more days of readings than s1 and "Süd & co", and s2 fails."""
    more = '[sites."Süd & co"]\nfile = "s1.csv"\n[groups]\nboth = ["s0", "s1"]\n'
    folder = listed(tmp_path_factory.mktemp("fleet"), 3, more).parent
    (folder / "s2.csv").write_text("<b>nothing</b> here")
    for _ in range(2):
        assert command("fleet", folder / "sites.toml", "--out", folder / "out", "--jobs", 1) == 1
        written(folder / "s0.csv", news(0, 96))
    return folder / "out"


def marked(page):
    return page.locator("tr.marked td:first-child").all_text_contents()


def assert_shows_the_table(page, folder):
    page.wait_for_selector("body[data-drawn]")
    row = pd.read_csv(folder / "forecast.csv", parse_dates=["time"]).iloc[2]
    shown = numbers(" ".join(pointed_at(page.locator(".chart").first, row["time"]).values()))
    for name in ("lower", "median", "upper"):
        assert any(number == pytest.approx(row[name], abs=0.51) for number in shown)
    assert page.locator("h1").inner_text() == folder.name and fits(page)


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_folders_page_names_what_needs_attention_and_leads_to_each_site(browser, fleet, width):
    site = fleet / "Süd & co"
    also = [fleet / "plotly.min.js", site / "forecast.html"]
    with opened(browser, fleet / "fleet.html", width, also) as page:
        top = page.locator("header").inner_text()
        assert f"Made {pd.Timestamp.now():%a %d %b %Y}" in top and "3 of 4 sites need" in top
        assert sorted(marked(page)) == ["Süd & co", "both", "s1", "s2"] and fits(page)
        assert "4 days behind" in page.locator("tr", has_text="Süd").inner_text()
        page.get_by_role("link", name=site.name).click()
        assert_shows_the_table(page, site)
        page.get_by_role("link", name="All sites").click()
        assert page.locator("h1").inner_text() == "Fleet"


@contextmanager
def serving(root):
    arguments = [*SPANCAST, "serve", root, "--port", 0]
    with running(*arguments, stdout=subprocess.PIPE) as server:
        yield server.stdout.readline().split()[-1]


def test_the_served_pages_follow_a_post(browser, fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("SPANCAST_TOKEN", "")
    root, viewport = shutil.copytree(fleet, tmp_path / "out"), {"width": DESKTOP, "height": 800}
    with serving(root) as address, browser.new_context(viewport=viewport) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.goto(address)
        assert "s1" in marked(page) and str(fleet.parent) not in page.content()
        body = news(0, 96, seed=1).to_csv()
        assert page.request.post(f"{address}/sites/s1/readings", data=body).ok
        page.reload()
        assert "s1" not in marked(page) and "Süd & co" in marked(page)
        page.get_by_role("link", name="s1", exact=True).click()
        assert_shows_the_table(page, root / "s1")


@pytest.fixture(scope="module")
def guarded_grid(tmp_path_factory):
    """The address of a service with a token, where s1 alone is sure to pass its threshold."""
    listing = listed(tmp_path_factory.mktemp("grid"), 2, "threshold = 1\n")
    assert command("fleet", listing, "--out", listing.parent / "out", "--jobs", 1) == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPANCAST_TOKEN", "open-sesame")
        with serving(listing.parent / "out") as address:
            yield address, listing.parent / "out"


@contextmanager
def signed_in(browser, width, password):
    """A page that answers the browser's prompt for a user name and a password."""
    device = {"viewport": {"width": width, "height": 800}}
    device |= dict.fromkeys(("has_touch", "is_mobile"), width == PHONE)
    answer = {"username": "me", "password": password}
    with browser.new_context(http_credentials=answer, **device) as context:
        context.set_default_timeout(120_000)
        yield context.new_page()


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_an_operator_signs_in_and_follows_an_overload(browser, guarded_grid, width):
    address, root = guarded_grid
    with signed_in(browser, width, "a guess") as page:
        assert page.goto(address).status == 401 and page.locator("h1").inner_text() == "Sign in"
        assert "as the password" in page.locator("header").inner_text() and fits(page)
    with signed_in(browser, width, "open-sesame") as page:
        page.goto(address)
        assert "s1 may be overloaded" in page.locator("header").inner_text() and fits(page)
        listed_first, expected = page.locator("section").first, pd.read_csv(root / "overloads.csv")
        cells = listed_first.locator("tbody tr").first.locator("td").all_inner_texts()
        assert cells[:3] == [
            "s1",
            f"{pd.Timestamp(expected['day'][0]):%a %d %b}",
            f"{expected['chance'][0]:.0%}",
        ]
        listed_first.get_by_role("link", name="s1").first.click()
        assert_shows_the_table(page, root / "s1")  # so the charts' script came with the token too

        assert page.goto(f"{address}/sites/gone/forecast.html").status == 404
        page.get_by_role("link", name="All sites").click()
        page.get_by_role("link", name="The API").click()
        page.get_by_text("POST /sites/NAME/plans").click()
        assert "start,end,limit" in page.locator("details[open]").inner_text() and fits(page)


def test_another_sites_form_cannot_post_from_a_browser_that_signed_in(browser, guarded_grid):
    address, _ = guarded_grid
    with signed_in(browser, DESKTOP, "open-sesame") as page:
        page.goto(address)
        form = f'<form method="post" action="{address}/readings"><button>Go</button></form>'
        page.goto(f"data:text/html,{form}")
        page.get_by_role("button").click()
        assert page.locator("h1").inner_text() == "Forbidden"


def test_ten_thousand_sites_can_be_searched(browser, fleet, tmp_path):
    fine = Outcome.of("", "updated", SiteFolder(fleet / "s0").status())
    sites = [replace(fine, name=f"feeder {number}") for number in range(10_000)]
    sites[7777] = replace(sites[7777], due=fine.due - 5 * 3600)
    write_summary(tmp_path, sites)
    with opened(browser, tmp_path / "fleet.html", PHONE) as page:
        shown = page.locator("tbody tr:not([hidden]) td:first-child")
        assert shown.count() <= 200 and shown.first.inner_text() == "feeder 7777"
        page.get_by_role("searchbox").fill("feeder 9876")
        assert shown.all_text_contents() == ["feeder 9876"] and fits(page)
