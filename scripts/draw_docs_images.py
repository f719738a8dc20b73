"""Follow the guides, put today's output into them, and redraw their pictures.

Needs Chromium, the test extra and a terminal device, so not Windows. From the repository's root:

    python -m scripts.draw_docs_images [GUIDE ...]
"""

import io
import os
import pty
import re
import shutil
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from spancast.demo.parts import write_inputs
from tests.manual import DOCS, examples, folder_for

PICTURES = {
    "plant": {
        "farm": ("farm.html", "figure", "figure"),
        "solar": ("solar.html", "figure", "figure"),
        "report": ("tested/report.html", "body", "figure"),
        "demo": ("tested/report.html", "figure", "figure"),
    },
    "trader": {"trader": ("now.html", "body", "figure")},
    "grid": {"fleet": ("fleet/fleet.html", "#section-1", "#section-2")},
}
"""For each guide's pictures: the page, and the elements at which the picture starts and ends."""
WIDTH, COLUMNS, MOST_ROWS = 1100, 100, 6


def terminal_output(command: list[str], folder: Path) -> str:
    """What the command prints on a terminal, where a forecast is a table and not CSV."""
    reader, terminal = pty.openpty()
    env = os.environ | {"COLUMNS": str(COLUMNS), "TERM": "dumb"}
    with subprocess.Popen(
        command, cwd=folder, env=env, stdout=terminal, stderr=subprocess.PIPE
    ) as run:
        os.close(terminal)
        printed = b""
        with suppress(OSError):  # which is how Linux ends a terminal's output
            while part := os.read(reader, 4096):
                printed += part
        notes = run.stderr.read().decode()
    if run.returncode:
        sys.exit(f"This failed: {command[-1]}\n{notes}")
    # The note on the age of the demo's readings would be another on every day.
    lines = [line for line in notes.splitlines() if "days ago" not in line]
    lines += re.sub(r"\x1b\[\d*m", "", printed.decode()).splitlines()
    rows = [number for number, line in enumerate(lines) if "█" in line]
    if len(rows) > MOST_ROWS:
        middle = lines[rows[(len(rows) - MOST_ROWS) // 2] :][:MOST_ROWS]
        lines[rows[0] : rows[-1] + 1] = ["...", *middle, "..."]
    return "".join(f"{textwrap.fill(line, COLUMNS, subsequent_indent='  ')}\n" for line in lines)


def draw(browser: Browser, path: Path, first: str, last: str, name: str) -> None:
    page = browser.new_page(viewport={"width": WIDTH, "height": 1600})
    page.clock.set_fixed_time("2015-01-01")  # so that no forecast has run out
    page.goto(path.as_uri())
    if page.locator("figure").count():
        page.wait_for_selector("body[data-drawn]")
    start, end = (page.locator(element).first.bounding_box() for element in (first, last))
    top = max(start["y"] - 8, 0)
    clip = {"x": 0, "y": top, "width": WIDTH, "height": end["y"] + end["height"] + 6 - top}
    picture = Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")
    picture = picture.quantize(128, Image.Quantize.MAXCOVERAGE)
    picture.save(DOCS / "images" / f"{name}.png", optimize=True)


def follow(browser: Browser, guide: str, demo: Path) -> None:
    """Run a guide's examples in turn. Each picture is of its page as it was first written."""
    path, waiting = DOCS / f"guide-{guide}.md", dict(PICTURES[guide])
    text, pieces, copied = path.read_text("utf-8"), [], 0
    write_inputs(demo)
    folder = folder_for(text, demo)
    for found, command in examples(text):
        output = terminal_output(command, folder)
        if found[3] is not None:
            pieces += [text[copied : found.start(3)], output]
            copied = found.end(3)
        for name, (page, first, last) in list(waiting.items()):
            if (folder / page).exists():
                draw(browser, folder / waiting.pop(name)[0], first, last, name)
    path.write_text("".join(pieces) + text[copied:], "utf-8")


def main(guides: list[str]) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for guide in guides:
            with TemporaryDirectory() as demo:
                follow(browser, guide, Path(demo))


if __name__ == "__main__":
    main(sys.argv[1:] or list(PICTURES))
