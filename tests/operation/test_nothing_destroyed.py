"""No command replaces what cannot be made again, and status 2 means that nothing was written."""

import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from processes import has_ended, running, wait_for
from saved_sites import FITTED, command, feed, holds, model_bytes, news, saved_model, written

from spancast.storage.atomic import replacing


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("site.spancast", "other.spancast", "out/report.html"):
        saved_model(Path(name))
    Path("old.spancast").write_bytes(
        (Path(__file__).parents[1] / "fixtures/v1-wind-paper.spancast").read_bytes()
    )
    for name in ("in_1.csv", "in.scenarios.csv", "scores.json", "other.archive.csv"):
        written(Path(name), news(0, 3))
    Path("link.csv").symlink_to("in_1.csv")


def files():
    paths = (path for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("update site.spancast in_*.csv --out in_1.csv", "reads"),
        ("update site.spancast in_1.csv --out link.csv", "reads"),
        ("update site.spancast in_1.csv --out site.spancast", "reads"),
        ("update site.spancast --blend vendor=in_1.csv --out in_1.csv", "reads"),
        ("update site.spancast in_1.csv --out other.spancast", "a model"),
        ("update site.spancast in_1.csv --out old.spancast", "a model"),
        ("update site.spancast in_1.csv --out other.archive.csv", "archive"),
        ("update site.spancast in_1.csv --out site.revisions.csv", "archive"),
        ("update site.spancast in_1.csv --out in_1.csv/forecast.csv", "nothing can be written"),
        ("update site.spancast in_1.csv --out out", "folder"),
        ("forecast in.scenarios.csv --kind load --scenarios 5 --out in.csv", "reads"),
        ("forecast absent.csv --kind load --weather in_?.csv --out in_1.csv", "reads"),
        ("fit in_*.csv --kind load --out in_1.csv", "reads"),
        ("inspect in_1.csv --out other.spancast", "a model"),
        ("score in_1.csv scores.json --out .", "reads"),
        ("backtest in_1.csv --kind load --test-from 2024 --out out", "a model"),
        ("backtest in_1.csv --kind load --test-from 2024 --out in_1.csv", "Name a folder"),
        ("reserve scores.json --load a --wind b --out .", "reads"),
        ("demo --out site.spancast", "Name a folder"),
    ],
)
def test_an_output_takes_the_place_of_no_input_model_or_archive(line, cause, capsys):
    before = files()
    assert command(*line.split()) == 2 and cause in capsys.readouterr().err
    assert files() == before


def test_fit_keeps_each_model_that_it_replaces_with_its_permissions():
    (model := Path("site.spancast")).chmod(0o600)
    history = written(Path("history.csv"), feed()[["load"]][: FITTED + 1])
    for horizon in ("2h", "3h"):
        assert command("fit", history, "--kind", "load", "--horizon", horizon, "--out", model) == 0
    first, second = sorted(Path().glob("site.replaced-*.bak"))
    assert first.read_bytes() == model_bytes() and holds(second, news(0))
    assert {path.stat().st_mode & 0o777 for path in (model, first, second)} == {0o600}


def test_a_failure_after_the_model_was_saved_is_not_status_2(capsys):
    assert command("update", "site.spancast", "in_1.csv", "--out", "/dev/full") == 1
    assert "Some files were written" in capsys.readouterr().err
    assert holds(Path("site.spancast"), news(0, 3))


def test_a_file_system_without_locks_is_refused(monkeypatch, capsys):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    before = files()
    assert command("update", "site.spancast", "in_1.csv") == 2
    assert "has no locks" in capsys.readouterr().err and files() == before


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has unnamed files")
def test_a_killed_writer_leaves_no_file():
    code = (
        "import os; from spancast.storage.atomic import replacing\n"
        "with replacing('in_1.csv') as file: file.write(bytes(99999)); os.kill(os.getpid(), 9)"
    )
    before = files()
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -9
    assert files() == before


def test_without_unnamed_files_the_next_writer_clears_up(monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    Path(".new.csv.0123abcd.partial").write_text("half")
    with replacing("new.csv") as file:
        file.write(b"whole")
    assert Path("new.csv").read_text() == "whole" and not list(Path().glob(".*.partial"))


def test_a_fleets_workers_end_with_a_killed_command():
    code = (
        "import time; from spancast.fleet.workers import runner\n"
        "with runner(2, None) as run:\n"
        "    for _ in run.run({'a': int, 'b': lambda: time.sleep(600)}): print(flush=True)"
    )
    with running(sys.executable, "-c", code, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
    assert len(workers) >= 2
    wait_for(lambda: all(map(has_ended, workers)), patience=60)
