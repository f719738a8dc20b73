"""What a fleet's folder keeps, and what it says of each site's health."""

import gc
import shutil

import pandas as pd
import psutil
import pytest
from saved_sites import FITTED, command, feed, holds, listed, news, written

import spancast as sc


def run(folder, *more):
    arguments = "--out", folder / "out", "--jobs", 1, "--pages", "none"
    return command("fleet", folder / "sites.toml", *arguments, *more)


def edit(folder, old, new):
    (folder / "sites.toml").write_text((folder / "sites.toml").read_text().replace(old, new))


def notes(folder):
    return pd.read_csv(folder / "out/summary.csv", index_col="name")["notes"].fillna("")


def files(folder):
    paths = (path for path in (folder / "out").rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = listed(tmp_path_factory.mktemp("fleet"), 3, '[groups]\nboth = ["s0", "s1"]\n').parent
    assert run(folder) == 0
    return folder


@pytest.fixture
def fleet(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "moved")


@pytest.fixture
def model(fleet):
    return fleet / "out/s2/model.spancast"


def post(model, table):
    assert command("update", model, written(model.parents[2] / "posted.csv", table)) == 0


@pytest.mark.parametrize("first", [-20, 3], ids=["overlapping", "only newer"])
def test_renaming_the_file_keeps_every_reading_and_every_backup(fleet, model, first):
    post(model, news(0, 3, seed=2))
    model.chmod(0o600)
    for old, new in [("s2.csv", "renamed.csv"), ("renamed.csv", "s2.csv"), ("s2.csv", "again.csv")]:
        written(fleet / new, news(first, 6, seed=2))
        edit(fleet, old, new)
        assert run(fleet) == 0 and holds(model, news(-FITTED, 6, seed=2))
    backups = sorted(model.parent.glob("replaced-*.bak"))
    assert [path.stat().st_mode & 0o777 for path in backups] == [0o600] * 3
    assert not holds(backups[0], news(5, seed=2))


def test_a_run_does_not_undo_a_correction_until_its_file_changes(fleet, model):
    corrected = news(-5, -3, seed=2) + 30
    post(model, corrected[:1])
    sc.load(model).update(corrected[1:]).save(model)
    written(fleet / "s2.csv", feed(2)[["load"]][: FITTED + 2])
    assert run(fleet) == 0 and holds(model, pd.concat([corrected, news(0, 2, seed=2)]))
    edit(fleet, '"s2.csv"', '"s2.csv"\nquantiles = [0.25]')
    assert run(fleet) == run(fleet) == 0 and holds(model, corrected)
    written(fleet / "s2.csv", corrected + 1)
    assert run(fleet) == 0 and holds(model, corrected + 1)


@pytest.mark.parametrize("issued", ["2014-01-31", "2124-01-31", "soon"])
def test_a_wrong_issue_time_changes_nothing(fleet, issued):
    assert run(fleet) == 0
    before = files(fleet)
    assert run(fleet, "--issued", issued) == 2 and files(fleet) == before


def test_an_issue_time_that_one_site_has_passed_leaves_it_and_its_total(fleet, capsys):
    post(fleet / "out/s0/model.spancast", news(0, 72))
    before = {path: path.read_bytes() for path in fleet.glob("out/[bs][o0]*/forecast.csv")}
    assert run(fleet, "--issued", "2024-01-31T02:00") == 1 and "s0" in capsys.readouterr().err
    assert len(before) == 2 and all(path.read_bytes() == old for path, old in before.items())


def test_sites_are_late_against_the_newest_and_a_dead_feeds_forecast_ages(fleet):
    written(fleet / "s0.csv", news(0, 96))
    ages = [(fleet / f"out/s{n}/forecast.csv").stat().st_mtime_ns for n in range(3)]
    assert run(fleet) == 0
    said = notes(fleet)
    assert "behind" not in said["s0"] and said["both"]
    assert "4 days behind" in said["s1"] and "4 days behind" in said["s2"]
    later = [(fleet / f"out/s{n}/forecast.csv").stat().st_mtime_ns for n in range(3)]
    assert later[0] > ages[0] and later[1:] == ages[1:]


def test_a_forecast_from_the_present_does_not_hide_a_dead_feed(fleet):
    assert run(fleet, "--issued", "2024-01-31T10:00") == 0
    assert all("10 h behind" in notes(fleet)[f"s{n}"] for n in range(3))


def test_a_site_that_leaves_the_list_loses_its_forecast_and_nothing_else(fleet, model):
    entry = '[sites.s2]\nfile = "s2.csv"\n'
    edit(fleet, entry, "")
    assert run(fleet) == 0 and not model.with_name("forecast.csv").exists()
    assert model.exists() and model.with_name("model.archive.csv").exists()
    edit(fleet, "[groups]", entry + "[groups]")
    assert run(fleet) == 0 and model.with_name("forecast.csv").exists()


def test_a_run_lets_go_of_each_model_as_it_goes(fleet):
    for hour in range(2):  # a copied file is first read whole
        written(fleet / "s2.csv", news(hour, seed=2))
        gc.disable()
        try:
            assert run(fleet, "--pages", "full") == 0
            held = [file.path for file in psutil.Process().open_files()]
        finally:
            gc.enable()
    assert not [path for path in held if path.startswith(str(fleet))]


def test_a_sites_own_file_is_not_replaced(fleet, capsys):
    shutil.copy(fleet / "s2.csv", fleet / "out/s2/forecast.csv")
    edit(fleet, '"s2.csv"', '"out/s2/fore*.csv"')
    before = files(fleet)
    assert run(fleet) == 2 and "which a site reads" in capsys.readouterr().err
    assert files(fleet) == before


def test_a_vendors_file_is_read_on_every_run_from_any_folder(fleet, model, tmp_path, capsys):
    vendor = feed(2)["load"].rename("median").to_frame()
    written(fleet / "vendor.csv", vendor[: FITTED + 6])
    edit(fleet, '"s2.csv"', '"s2.csv"\nblend = "vendor.csv"\nthreshold = 1000')
    assert run(fleet) == 0 and model.with_name("forecast.peaks.csv").exists()
    moved = fleet.rename(tmp_path / "elsewhere")
    written(moved / "vendor.csv", vendor[FITTED : FITTED + 30])
    capsys.readouterr()
    assert run(moved) == 0 and "3 updated" in capsys.readouterr().out
    feeds = sc.load(moved / "out/s2/model.spancast").site.history.feeds
    assert len(feeds["blend:vendor"].keys) == FITTED + 30
