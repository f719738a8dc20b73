"""--id: the commands for one site, on a long table."""

import json

import generated
import pandas as pd
import pytest
from saved_sites import command, written

import spancast as sc
from spancast.fleet import layouts
from spancast.readings.sources import limits

LOADS = {
    name: generated.town_load(10, seed=seed)["load"] for seed, name in enumerate(["007", "7", "=x"])
}
OPTIONS = ("--kind", "load", "--horizon", "6h", "--jobs", 1)


@pytest.fixture
def table(tmp_path):
    loads = LOADS | {"short": LOADS["7"][:1]}
    return written(tmp_path / "all.csv", pd.concat(loads, names=["feeder"]).rename("load"))


def test_a_forecast_has_every_sound_site_and_names_the_other(table, tmp_path, capsys):
    out = tmp_path / "f.csv"
    assert (
        command("forecast", table, "--id", "feeder", *OPTIONS, "--threshold", 1, "--out", out) == 1
    )
    assert "short failed: " in capsys.readouterr().err
    rows = pd.read_csv(out, dtype={"feeder": str})
    assert rows.columns[0] == "feeder" and list(rows["feeder"].unique()) == ["007", "7", "'=x"]
    alone = sc.LoadForecaster(horizon="6h").fit(LOADS["7"]).predict().to_frame()
    assert rows["upper"][rows["feeder"] == "7"].tolist() == pytest.approx(
        alone["upper"].tolist(), 1e-12
    )
    assert pd.read_csv(tmp_path / "f.overloads.csv")["chance"].tolist() == [1, 1, 1]
    command("forecast", table, "--id", "feeder", *OPTIONS, "--out", page := tmp_path / "f.html")
    assert "007" in page.read_text()


def test_unique_id_needs_no_option_and_a_backtest_ranks_the_sites(tmp_path):
    rows = pd.concat(LOADS, names=["unique_id", "ds"]).rename("y")
    start, out = LOADS["7"].index[-24], tmp_path / "out"
    assert (
        command(
            "backtest",
            written(tmp_path / "t.csv", rows),
            *OPTIONS,
            "--test-from",
            start,
            "--out",
            out,
        )
        == 0
    )
    tested = pd.read_csv(out / "forecasts.csv", dtype={"unique_id": str}, parse_dates=["time"])
    own = tested[tested["unique_id"] == "007"].dropna(subset="actual")
    assert own["actual"].tolist() == pytest.approx(LOADS["007"][own["time"]].tolist())
    scores = json.loads((out / "scores.json").read_text())
    assert scores["sites"]["007"]["mae"] == pytest.approx(
        (own["actual"] - own["median"]).abs().mean()
    )
    assert sorted(row["site"] for row in scores["ranking"]) == sorted(LOADS)


def test_the_limit_of_rows_is_each_sites_and_not_the_tables(table, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(limits, "MAX_ROWS", 300)
    command("inspect", table, "--id", "feeder", "--out", tmp_path / "flags.csv")
    assert "007: 240 readings" in capsys.readouterr().out
    assert (pd.read_csv(tmp_path / "flags.csv", dtype=str)["feeder"] == "007").sum() == 240
    monkeypatch.setattr(limits, "MAX_ROWS", 200)
    assert command("inspect", table, "--id", "feeder") == 1
    assert "007 failed: " in (told := capsys.readouterr().err) and "limit is 200" in told


@pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
@pytest.mark.parametrize(
    "options", [{}, {"unit": "kWh", "stamps": "end"}, {"known_ahead": "temperature"}]
)
def test_sites_that_share_a_layout_hold_what_the_reader_would_give_each(options, monkeypatch):
    """Across a clock change, with rows out of order, a gap in one site and zeros in another."""
    tables = {
        f"s{n}": generated.town_load(9, "30min", start="2024-10-19", seed=n, tz="Europe/Rome")
        for n in range(4)
    }
    tables["s0"].iloc[-60:-40, 0], tables["s1"].iloc[-30, 0] = 0, float("nan")

    def held():
        parts = [slice(0, -60), *(slice(at, at + 6 or None) for at in range(-60, 0, 6))]
        first, *later = (
            pd.concat(
                {n: t[part][::-1] for n, t in tables.items()}, names=["unique_id"]
            ).reset_index()
            for part in parts
        )
        fleet = sc.Fleet(kind="load", column="load", horizon="1h", **options).fit(first)
        for rows in later:
            fleet.update(rows)
        sites = [fleet[name].site for name in tables]
        feeds = [[one.values.tobytes() for one in s.history.feeds.values()] for s in sites]
        return [(s.history.values.tobytes(), s.intake.habits) for s in sites], feeds

    shared, apply = [], layouts._Layout.applied_to
    monkeypatch.setattr(
        layouts._Layout, "applied_to", lambda *given: shared.append(1) or apply(*given)
    )
    quick = held()
    monkeypatch.setattr(layouts, "_key", lambda *_: None)
    assert len(shared) > 30 and quick == held()
