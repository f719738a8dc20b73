"""The manual's examples run, in a folder with the demo's files, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from manual import DOCS, EXAMPLE, ROOT, examples, folder_for

import spancast as sc
from spancast.demo.parts import write_inputs
from spancast.options import ForecastOptions, ReadOptions, flag

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


@pytest.fixture(scope="module")
def demo_files(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("demo"))
    return folder


@pytest.mark.skipif(not shutil.which("bash"), reason="the examples are for bash")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.parent == DOCS else [])
        for page in PAGES
        if EXAMPLE.search(page.read_text("utf-8"))
    ],
)
def test_the_examples_run(page, demo_files, tmp_path):
    text = page.read_text("utf-8")
    folder = folder_for(text, shutil.copytree(demo_files, tmp_path / "demo"))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for found, command in examples(text):
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{found[2]}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if section:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert section in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize(
    ("group", "page"), [(ForecastOptions, "reference.md"), (ReadOptions, "reading.md")]
)
def test_every_option_is_in_the_manual(group, page):
    text = (DOCS / page).read_text("utf-8")
    assert [name for name in group.names() if f"`{flag(name)}" not in text] == []


def test_every_public_name_is_in_the_python_reference():
    text = (DOCS / "python.md").read_text("utf-8")
    in_prose = {"InputError", "SpancastWarning", "__version__"}
    drawn = set(re.findall(r"^::: spancast\.(\w+)$", text, re.M))
    assert set(sc.__all__) - in_prose - drawn == set()


def test_the_files_that_contributing_names_exist():
    named = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", (DOCS / "contributing.md").read_text("utf-8"))
    places = [ROOT, ROOT / "src" / "spancast"]
    assert len(named) > 20
    assert {name for name in named if not any((at / name).exists() for at in places)} <= {"site/"}
