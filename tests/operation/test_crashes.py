"""Kills, a full disk and updates at once. Each update runs in a process of its own."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
import time

import pandas as pd
import pytest
from saved_sites import command, holds, model_bytes, news, outdated, saved_model, written

import spancast as sc

FORK = multiprocessing.get_context("fork")
COMMITS = {"flock", "fsync", "chmod", "unlink"}
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def model(tmp_path):
    """With one forecast issued, so that the children have nothing left to import."""
    path = saved_model(tmp_path / "site.spancast")
    assert command(*arguments(path, 0)) == 0
    return path


def arguments(model, hour):
    new = written(model.with_name(f"new{hour}.csv"), news(hour))
    return ["update", model, new, "--out", model.with_name("forecast.csv")]


def started(arguments, before=lambda: None):
    def run():
        before()
        sys.exit(command(*arguments))

    process = FORK.Process(target=run)
    process.start()
    return process


def status(process):
    process.join()
    return process.exitcode


def die_at_disk_call(number):
    """Counts every call that commits something, and the first write from each line of code."""
    seen = set()

    def watch(frame, event, function):
        if event != "c_return":
            return
        if function.__name__ in COMMITS:
            seen.add(len(seen))
        elif function.__name__ == "write":
            seen.add((frame.f_code, frame.f_lineno))
        if len(seen) > number:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)


def test_a_kill_at_any_step_of_writing_loses_nothing(model, tmp_path, monkeypatch):
    now = time.gmtime()
    monkeypatch.setattr(time, "gmtime", lambda *_: now)  # so that `written` is always the same
    files = [model, tmp_path / "site.archive.csv", tmp_path / "forecast.csv"]
    update = arguments(model, 1)
    old = [path.read_bytes() for path in files]
    assert command(*update) == 0
    new = [path.read_bytes() for path in files]
    stages = set()
    for number in itertools.count():
        for path, content in zip(files, old, strict=True):
            path.write_bytes(content)
        if status(started(update, lambda number=number: die_at_disk_call(number))) == 0:
            break
        found = [path.read_bytes() for path in files]
        if found[0].startswith(old[0]):  # what follows a commit does not count
            found[0] = old[0]
        stage = next(done for done in range(4) if found == new[:done] + old[done:])
        if stage not in stages or list(tmp_path.glob(".site*.partial")):
            assert command(*update) == 0 and [path.read_bytes() for path in files] == new
            assert not list(tmp_path.glob(".site*.partial"))
        stages.add(stage)
    assert number >= 10 and stages == {0, 1, 2, 3}


def test_updates_at_once_lose_no_accepted_reading_while_some_are_killed(model, tmp_path):
    accepted = []
    for wave in range(3):
        hours = range(1 + 6 * wave, 7 + 6 * wave)
        processes = {hour: started(arguments(model, hour)) for hour in hours}
        for hour in hours[::3]:
            time.sleep(0.02 * wave)
            processes[hour].kill()
        accepted += [hour for hour in hours if status(processes[hour]) == 0]
    assert len(accepted) >= 12
    assert holds(model, pd.concat(map(news, accepted)))
    archive = pd.read_csv(tmp_path / "site.archive.csv").drop(columns="weather_run")
    assert archive.notna().all(axis=None) and (archive.groupby("issued").size() == 6).all()


@pytest.mark.parametrize("room", [-100_000, 1000], ids=["none", "for part of the update"])
def test_a_full_disk_leaves_the_old_model(tmp_path, room):
    model = saved_model(tmp_path / "site.spancast")

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(model_bytes()) + room,) * 2)

    assert status(started(arguments(model, 0), fill_disk)) == 2
    assert model.read_bytes() == model_bytes() and not list(tmp_path.glob(".*.partial"))


def test_a_kill_while_a_model_learns_again_loses_nothing(model, tmp_path):
    record = sc.load(model).track_record()
    old, update = outdated(model).read_bytes(), arguments(model, 1)

    def die_when_synced():
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)

    assert status(started(update, die_when_synced)) == -signal.SIGKILL
    assert model.read_bytes().startswith(old)
    assert command(*update) == 0 and holds(model, news(0, 2))
    pd.testing.assert_frame_equal(sc.load(model).track_record()[: len(record)], record)
    assert not list(tmp_path.glob(".*.partial"))
