import json
import subprocess
import sys
from pathlib import Path

import generated
import pandas as pd
import pytest
from saved_sites import (
    FITTED,
    command,
    feed,
    holds,
    model_bytes,
    news,
    saved_model,
    without_audit,
    written,
)

import spancast as sc
from spancast.operation.health import recent_health


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return saved_model(tmp_path / "site.spancast")


def give(model, table, *more):
    return command("update", model, written(model.with_name("new.csv"), table), *more)


@pytest.mark.slow
def test_fit_then_update_gives_what_forecast_gives_from_the_same_state(tmp_path, capsys):
    farm = generated.wind_farm(16, "30min")[["power"]].rename(columns={"power": "Leistung"})
    style = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
    farm[:-2].to_csv(tmp_path / "old.csv", **style)
    farm[-2:].to_csv(tmp_path / "new.csv", **style)
    options = {"column": "Leistung", "tz": "Asia/Tokyo", "capacity": 50}
    flags = [f"--{name}={value}" for name, value in options.items()]
    model, out = tmp_path / "farm.spancast", tmp_path / "forecast.csv"
    assert command("fit", tmp_path / "old.csv", "--kind=wind", *flags, "--out", model) == 0
    assert command("update", model, tmp_path / "new.csv", "--out", out) == 0

    expected = sc.WindForecaster(**options).fit(farm[:-2]).update(farm[-2:]).predict().to_frame()
    assert pd.read_csv(out)["upper"].tolist() == expected["upper"].tolist()
    assert pd.read_csv(out)["issued"][0] == "2024-03-17T00:00:00+09:00"
    assert without_audit(tmp_path / "farm.archive.csv") == out.read_bytes()


def test_a_replay_changes_no_file_and_a_correction_rewrites_no_forecast(model, tmp_path):
    archive = tmp_path / "site.archive.csv"
    give(model, news(0, 3))
    before = model.read_bytes(), archive.read_bytes()
    give(model, news(-5, 3))
    assert (model.read_bytes(), archive.read_bytes()) == before

    give(model, news(2) + 40, "--out", "revised.csv")
    assert archive.read_bytes() == before[1] and holds(model, news(2) + 40)
    assert without_audit(tmp_path / "site.revisions.csv") == (tmp_path / "revised.csv").read_bytes()


def test_the_archive_can_be_scored(model, tmp_path):
    for hour in range(8):
        give(model, news(hour))
    actuals = written(tmp_path / "actuals.csv", feed()[["load"]])
    assert command("score", "site.archive.csv", actuals, "--out", "scores") == 0
    archive = pd.read_csv("site.archive.csv", parse_dates=["time"])
    error = (archive["median"] - feed()["load"][archive["time"]].to_numpy()).abs().mean()
    scores = json.loads((tmp_path / "scores" / "scores.json").read_text())
    assert len(archive) == 8 * 6 and scores["mae"] == pytest.approx(error, rel=1e-4)


@pytest.mark.parametrize(
    ("factor", "more"),
    [
        (1000, []),
        (1, ["--issued", "soon"]),
        (1, ["--issued", "2024-01-05"]),
        (1, ["--issued", "9024-01-31"]),
        (1, ["--out", "site.spancast"]),
        (1, ["--out", "site.archive.csv"]),
        (1, ["--out", "new.csv"]),
    ],
)
def test_a_refused_update_writes_nothing(model, tmp_path, capsys, factor, more):
    assert give(model, news(0, 5) * factor, *more) == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert model.read_bytes() == model_bytes() and not (tmp_path / "site.archive.csv").exists()


def test_a_missing_model_leaves_nothing_behind(tmp_path, capsys):
    assert command("update", tmp_path / "no" / "site.spancast") == 2
    assert "spancast fit" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_fit_does_not_replace_its_readings(tmp_path):
    source = written(tmp_path / "load.csv", feed())
    assert command("fit", source, "--kind", "load", "--out", source) == 2
    assert source.read_text().startswith("time")


def test_explain_accounts_for_the_forecast_that_was_last_issued(model, capsys):
    give(model, news(0), "--issued", "2024-01-31T05:00", "--out", "forecast.csv")
    capsys.readouterr()
    assert command("explain", model, "--json") == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["issued"] == "2024-01-31T05:00"
    assert facts["median"] == pytest.approx(pd.read_csv("forecast.csv")["median"].tolist())
    assert command("explain", model) == 0 and "2024-01-31T05:00" in capsys.readouterr().out


def test_an_update_with_no_learning_due_does_not_import_numba(model, tmp_path):
    engine = sc.load(model).site.engine
    due = engine.schedule.tasks(
        engine.now, engine.now + 3600, engine.recipe.learning_interval, engine.learning_phase
    )
    assert not due
    code = "import sys; from spancast.cli.main import main; exit(main() or 'numba' in sys.modules)"
    new = written(tmp_path / "new.csv", news(0))
    subprocess.run([sys.executable, "-c", code, "update", model, new], check=True)


def test_health_agrees_with_the_track_record(model):
    table = news(0, 200).copy()
    table.iloc[100:110], table.iloc[150] = None, -9999
    site = sc.load(model).update(table)
    health, record = recent_health(site), site.track_record()
    last_week = feed()["load"][record["time"] - pd.Timedelta(days=7)].to_numpy()
    errors = [(guess - record["actual"]).abs().mean() for guess in (record["median"], last_week)]
    assert health.coverage == record["actual"].between(record["lower"], record["upper"]).mean()
    assert 0.3 < health.skill <= 1 - errors[0] / errors[1]  # against the best baseline
    assert (health.missing, health.flagged) == pytest.approx((10 / 168, 1 / 168))
    assert pd.Timestamp(health.read_until) == feed().index[FITTED + 200]


def test_the_manuals_scheduler_line_forecasts_from_the_present(model, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "operation.md").read_text("utf-8")
    line = manual.split("```crontab\n")[1].splitlines()[0]
    zoned = sc.LoadForecaster(horizon="6h", tz="Asia/Tokyo").fit(news(-FITTED, 0))
    zoned.save(tmp_path / "farm.spancast")
    written(tmp_path / "latest.csv", news(0))
    started = pd.Timestamp.now("UTC").floor("min")
    assert command(*line.partition("&& spancast ")[2].split()) == 0
    assert pd.read_csv("forecast.csv", parse_dates=["time"])["time"].min() >= started
    assert holds(tmp_path / "farm.spancast", news(0))
