import json
import os
import shutil
import signal

import pandas as pd
import pytest
from saved_sites import FITTED, command, feed, holds, listed, news, without_audit, written

import spancast as sc
from spancast.fleet import long_table, testing
from spancast.fleet import run as folder_run
from spancast.fleet.workers import in_batches, runner

GROUP = '[groups]\nboth = ["s0", "s1"]\n'


def run(folder, *more):
    return command("fleet", folder / "sites.toml", "--out", folder / "out", "--jobs", 1, *more)


def edit(folder, old, new):
    (folder / "sites.toml").write_text((folder / "sites.toml").read_text().replace(old, new))


def summary(folder):
    return pd.read_csv(folder / "out" / "summary.csv", index_col="name")


def forecast(folder, name):
    return pd.read_csv(folder / "out" / name / "forecast.csv")


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = listed(tmp_path_factory.mktemp("fleet"), 2, GROUP).parent
    assert run(folder) == 0
    return folder


@pytest.fixture
def fleet(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "moved")


def test_a_site_gets_the_forecast_that_it_would_get_alone(fleet, capsys):
    written(fleet / "s0.csv", news(0, 30))
    assert run(fleet) == 0 and "1 totalled, 2 updated" in capsys.readouterr().out
    alone = sc.LoadForecaster(horizon="6h").fit(feed()[["load"]][:FITTED]).update(news(0, 30))
    assert forecast(fleet, "s0")["upper"].tolist() == alone.predict().to_frame()["upper"].tolist()


def test_a_total_is_issued_with_its_newest_site_and_says_that_one_lags(fleet):
    sites, total = forecast(fleet, "s0"), forecast(fleet, "both")
    summed = sites[["lower", "upper"]] + forecast(fleet, "s1")[["lower", "upper"]]
    assert (total["upper"] - total["lower"]).sum() < (summed["upper"] - summed["lower"]).sum()
    assert set(total["source"]) == {"total"} and total["time"].equals(sites["time"])
    written(fleet / "s0.csv", news(0, 30))
    run(fleet)
    total = forecast(fleet, "both")
    assert total["time"].equals(forecast(fleet, "s0")["time"])
    assert set(total["source"]) == {"total (stale readings)"}
    assert summary(fleet).index[0] == "s1" and "30 h behind" in summary(fleet)["notes"]["s1"]


def test_a_bad_site_is_named_and_withdrawn_and_stops_no_other(fleet, capsys):
    good = (fleet / "s0.csv").read_bytes()
    (fleet / "s0.csv").write_text("nothing here")
    written(fleet / "s1.csv", news(0, 2, seed=1))
    more = '[sites.typo]\nfile = "s1.csv"\nhorizn = "1h"\n[sites."../<b>"]\nfile = "no.csv"\n'
    edit(fleet, "[groups]", more + "[groups]")
    assert run(fleet) == 1
    told = capsys.readouterr().err
    assert "s0 failed: " in told and "s0.csv" in told and 'Did you mean "horizon"' in told
    assert summary(fleet)["status"].tolist() == ["failed"] * 3 + ["ok", "ok"]
    assert sorted(path.parent.name for path in fleet.rglob("forecast.csv")) == ["both", "s1"]
    assert "s0 failed" in summary(fleet)["notes"]["both"]
    assert "s0.csv" in (fleet / "out/s0/failure.txt").read_text()
    assert holds(fleet / "out/s1/model.spancast", news(0, 2, seed=1))
    assert not (fleet / "<b>").exists() and "<b>" not in (fleet / "out/fleet.html").read_text()

    (fleet / "s0.csv").write_bytes(good)
    edit(fleet, more, "")
    assert run(fleet) == 0 and not (fleet / "out/s0/failure.txt").exists()


def test_a_changed_setting_refits_that_site_and_keeps_readings_that_left_its_file(fleet, capsys):
    model = fleet / "out/s0/model.spancast"
    assert command("update", model, written(fleet / "posted.csv", news(0, 3))) == 0
    assert forecast(fleet, "s0")["issued"][0] == "2024-01-31T03:00:00"
    written(fleet / "s0.csv", news(3, 6))
    edit(fleet, '"s0.csv"', '"s0.csv"\nquantiles = [0.25]')
    assert run(fleet) == 0 and "1 refitted, 1 totalled, 1 updated" in capsys.readouterr().out
    assert "q0.25" in forecast(fleet, "s0") and holds(model, news(-FITTED, 6))
    (replaced,) = model.parent.glob("replaced-*.bak")
    assert holds(replaced, news(0, 3))


def test_a_site_pointed_at_another_series_starts_afresh(fleet):
    command("update", fleet / "out/s0/model.spancast", written(fleet / "posted.csv", news(0, 3)))
    edit(fleet, '"s0.csv"', '"s1.csv"')
    assert run(fleet) == 0 and forecast(fleet, "s0").equals(forecast(fleet, "s1"))


def test_unlike_sites_are_not_added(fleet, capsys):
    edit(fleet, '"s0.csv"', '"s0.csv"\nhorizon = "3h"')
    assert run(fleet) == 1 and "differ in horizon" in capsys.readouterr().err


def test_an_interrupted_run_resumes(first_run, tmp_path, monkeypatch, capsys):
    listed(tmp_path, 2, GROUP)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(folder_run, "hand_over", interrupt)
        assert run(tmp_path) == 130
    assert run(tmp_path) == 0 and "1 fitted, 1 totalled, 1 updated" in capsys.readouterr().out
    for path in (first_run / "out").glob("*/*.csv"):
        assert without_audit(tmp_path / path.relative_to(first_run)) == without_audit(path)


def test_a_long_table_is_parsed_once_and_its_sites_learn_at_different_hours(
    first_run, tmp_path, monkeypatch, capsys
):
    names = [f"s{seed}" for seed in range(5)]
    tables = {name: feed(seed)[["load"]][:FITTED] for seed, name in enumerate(names)}
    written(tmp_path / "all.csv", pd.concat(tables, names=["feeder"]).sort_index(level="time"))
    sites = "".join(f'[sites.{name}]\nwhere = "feeder={name}"\n' for name in [*names, "s9"])
    defaults = '[defaults]\nkind = "load"\nhorizon = "6h"\nfile = "all.csv"\n'
    (tmp_path / "sites.toml").write_text(defaults + sites)
    parsed, parse = [], long_table.tables_of
    monkeypatch.setattr(long_table, "tables_of", lambda *given: parsed.append(1) or parse(*given))
    assert run(tmp_path) == 1 and "no row has feeder=s9" in capsys.readouterr().err
    assert len(parsed) == 1 and forecast(tmp_path, "s1").equals(forecast(first_run, "s1"))
    models = [sc.load(tmp_path / "out" / name / "model.spancast") for name in names]
    assert len({model.site.engine.learning_phase for model in models}) >= 4


def test_a_backtest_scores_each_site_resumes_and_leaves_the_live_files(fleet, monkeypatch):
    live_files = {path: path.read_bytes() for path in fleet.glob("out/*/*")}
    assert run(fleet, "--test-from", "2024-01-27") == 0
    alone = sc.backtest(sc.LoadForecaster(horizon="6h"), fleet / "s0.csv", test_from="2024-01-27")
    assert json.loads((fleet / "out/s0/scores.json").read_text()) == alone.scores
    coverage = alone.scores["coverage"]
    assert summary(fleet)["coverage"]["s0"] == pytest.approx(coverage, abs=1e-4)
    assert len(pd.read_csv(fleet / "out/both/forecasts.csv")) == len(alone.forecasts)
    assert all(path.read_bytes() == content for path, content in live_files.items())

    tested, backtest = [], testing.backtest
    monkeypatch.setattr(
        testing,
        "backtest",
        lambda *given, **named: tested.append(given[1]) or backtest(*given, **named),
    )
    written(fleet / "s1.csv", feed(1)[["load"]][: FITTED + 1])
    assert run(fleet, "--test-from", "2024-01-27") == 0 and tested == [[str(fleet / "s1.csv")]]

    sites = (fleet / "sites.toml").read_text()
    (fleet / "sites.toml").write_text(sites.replace("[defaults]", '[defaults]\nplans = "p.csv"'))
    (fleet / "p.csv").write_text("start,end,shift\n2024-01-28,2024-01-29,5000\n")
    assert run(fleet, "--test-from", "2024-01-27") == 0
    assert pd.read_csv(fleet / "out/s0/forecasts.csv")["median"].max() > 5000


@pytest.mark.slow
def test_a_job_that_kills_its_process_stops_no_other():
    def squares(numbers):
        if 2 in numbers:
            os.kill(os.getpid(), signal.SIGKILL)
        return {f"n{number}": number**2 for number in numbers}

    with runner(2) as workers:
        results = dict(in_batches(workers, squares, {f"n{n}": n for n in range(16)}))
    assert results == {f"n{n}": None if n == 2 else n**2 for n in range(16)}
