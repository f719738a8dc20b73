"""Open a report in Chromium, with the network off."""

import re
import shutil
import time
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
_MARKS = ".trace path.js-line, .trace path.point, .trace .point path"


@contextmanager
def chromium():
    if CHROMIUM is None:
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def opened(browser, path, width=1100, also=()):
    """The page, with its charts drawn. It must raise no error, and ask for nothing but `also`.

    A narrow page is a phone's, and is touched.
    """
    faults, allowed = [], {one.as_uri() for one in (path, *also)}
    device = {"viewport": {"width": width, "height": 800}, "timezone_id": "Asia/Tokyo"}
    device |= dict.fromkeys(("has_touch", "is_mobile"), width < 500)
    with browser.new_context(offline=True, **device) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("console", lambda note: note.type == "error" and faults.append(note.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url in allowed or faults.append(asked.url))
        page.goto(path.as_uri())
        deadline = time.monotonic() + 120
        if page.locator("figure").count():
            while not faults and not page.locator("body[data-drawn]").count():
                assert time.monotonic() < deadline, "the charts were not drawn"
                page.wait_for_timeout(100)
            assert not faults
        for chart in page.locator(".chart").all():
            assert chart.locator(_MARKS).count()
        yield page
    assert not faults


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def in_view(chart):
    return [pd.Timestamp(end) for end in chart.evaluate("box => box.layout.xaxis.range")]


def pointed_at(chart, time):
    """What the chart says when the mouse, or a finger, is put on a time: numbers by their label."""
    page, area = chart.page, chart.locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    (first, last), box = in_view(chart), area.bounding_box()
    assert first <= time <= last
    spot = box["x"] + box["width"] * ((time - first) / (last - first)), box["y"] + box["height"] / 2
    (page.touchscreen.tap if page.viewport_size["width"] < 500 else page.mouse.move)(*spot)
    label = chart.locator(".hoverlayer", has_text=f"{time.day} {time:%b %Y, %H:%M}")
    label.wait_for(state="attached", timeout=20_000)
    lines = (line.split(": ") for line in label.locator("tspan.line").all_text_contents())
    return dict(lines)


def numbers(text):
    return [
        float(one.replace(",", ""))
        for one in re.findall(r"-?[\d,.]*\d", text.replace("\N{MINUS SIGN}", "-"))
    ]
