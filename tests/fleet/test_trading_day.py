"""The gate, the archive's audit columns and the list of overloads, across a clock change."""

import generated
import numpy as np
import pandas as pd
import pytest
from saved_sites import command, written

import spancast as sc
from spancast.operation import day_ahead

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
ZONE = "Europe/Berlin"
LOADS = {
    name: generated.town_load(16, start="2024-10-13", seed=seed, tz=ZONE)["load"] - 1000 * seed
    for seed, name in enumerate(["town", "export"])
}


def until(hour, day="2024-10-26"):
    """All readings that have ended by then. The next day has 25 hours."""
    end = pd.Timestamp(f"{day} {hour}:00", tz=ZONE)
    loads = {name: load[load.index < end] for name, load in LOADS.items()}
    return pd.concat(loads, names=["feeder"]).rename("load").reset_index()


def tomorrow(path, day="2024-10-27"):
    rows = pd.read_csv(path)
    return rows[rows["time"].str.startswith(day)].reset_index(drop=True)


@pytest.fixture
def model(tmp_path):
    options = {"horizon": "through-tomorrow", "gate": "11:00"}
    sc.LoadForecaster(**options).fit(LOADS["town"][:"2024-10-26 08:00"]).save(
        tmp_path / "t.spancast"
    )
    return tmp_path / "t.spancast"


def give(model, last, *more, change=0):
    rows = written(model.with_name("new.csv"), LOADS["town"][:last][-3:] + change)
    assert command("update", model, rows, "--out", model.with_name("f.csv"), *more) == 0
    return model.with_name("t.day-ahead.csv").read_bytes()


def test_the_day_ahead_file_is_the_last_by_the_gate_and_then_never_changes(model):
    early = give(model, "2024-10-26 09:00")
    at_gate = give(model, "2024-10-26 10:00")
    bid = pd.read_csv(model.with_name("t.day-ahead.csv"))
    assert early != at_gate and len(bid) == 25 and bid.equals(tomorrow(model.with_name("f.csv")))
    assert give(model, "2024-10-26 11:00") == at_gate
    assert give(model, "2024-10-26 11:00", "--issued", "2024-10-26T11:00", change=40) == at_gate
    give(model, "2024-10-27 01:00")
    assert len(tomorrow(model.with_name("t.day-ahead.csv"), "2024-10-28")) == 24


def test_readings_that_come_after_the_gate_by_the_real_clock_change_no_bid(model, monkeypatch):
    early = give(model, "2024-10-26 09:00")
    monkeypatch.setattr(day_ahead, "time", pd.Timestamp("2024-10-26 11:20", tz=ZONE).timestamp)
    assert give(model, "2024-10-26 10:00") == early


def test_the_archive_shows_a_backdated_issue_and_its_weather_run(tmp_path):
    table = generated.town_load(11, tz="UTC")
    runs = table[["temperature"]].assign(issued=table.index.normalize() - pd.Timedelta("6h"))
    model = tmp_path / "t.spancast"
    sc.LoadForecaster(horizon="6h").fit(table["load"][:240], runs).save(model)
    assert command("update", model) == 0
    row = pd.read_csv(tmp_path / "t.archive.csv").iloc[0]
    assert pd.Timestamp(row["weather_run"]) == runs["issued"].iloc[240]
    assert abs(pd.Timestamp(row["written"]).timestamp() - model.stat().st_mtime) < 60
    assert row["version"] == sc.__version__


def test_a_fleet_keeps_its_bids_and_lists_its_overloads_first(tmp_path):
    limits = {"town": {"threshold": 800}, "export": {"threshold_low": -250}}
    options = {"kind": "load", "horizon": "through-tomorrow", "gate": "11:00"}
    groups = {"both": {"members": list(LOADS), "threshold": 1e5}}
    fleet = sc.Fleet(id="feeder", sites=limits, groups=groups, **options)
    fleet.run(tmp_path, until(11), pages="none")
    bids = {name: tomorrow(tmp_path / name / "forecast.csv") for name in ("both", *LOADS)}
    fleet.run(tmp_path, until(13), pages="none")
    joined = pd.read_csv(tmp_path / "day-ahead.csv")
    for name, bid in bids.items():
        assert pd.read_csv(tmp_path / name / "day-ahead.csv").equals(bid) and len(bid) == 25
        assert joined["median"][joined["site"] == name].tolist() == bid["median"].tolist()

    listed = pd.read_csv(tmp_path / "overloads.csv")
    assert list(listed) == ["site", "day", "side", "threshold", "chance", "time", "value"]
    assert listed["chance"].is_monotonic_decreasing and "both" not in set(listed["site"])
    for name, side, column, extreme in [
        ("town", "high", "above", "max"),
        ("export", "low", "below", "min"),
    ]:
        (row,) = listed[(listed["site"] == name) & (listed["day"] == "2024-10-27")].itertuples()
        periods = tomorrow(tmp_path / name / "forecast.csv")
        assert row.side == side and row.time in set(periods["time"])
        assert 0.5 < periods[column].max() - 0.01 <= row.chance <= periods[column].sum() + 0.01
        assert row.value == pytest.approx(
            periods["median"].agg(extreme), abs=np.ptp(periods["median"]) / 4
        )
    pd.testing.assert_frame_equal(
        sc.load(tmp_path).predict().overloads(), listed, check_dtype=False, rtol=1e-12
    )
    page = (tmp_path / "fleet.html").read_text()
    assert "may be overloaded" in page and page.index("Overloads,") < page.index("Sites, worst")


def test_members_with_a_threshold_share_the_longest_of_their_steps():
    loads = {step: generated.town_load(5, step)["load"] for step in ("10min", "30min")}
    rows = pd.concat(loads, names=["unique_id"]).reset_index()
    fleet = sc.Fleet(
        kind="load", horizon="2h", groups={"all": {"members": list(loads), "threshold": 1}}
    )
    assert fleet.fit(rows).predict().to_frame().groupby("unique_id").size().tolist() == [4, 4, 4]


def test_a_groups_backtest_scores_both_horizons_and_settles_its_bids_at_the_gate():
    options = {"kind": "load", "horizon": "through-tomorrow", "gate": "11:00"}
    fleet = sc.Fleet(id="feeder", groups={"both": list(LOADS)}, imbalance_costs="2,1", **options)
    prices = pd.DataFrame({"day_ahead": 50.0, "imbalance": 80.0}, LOADS["town"].index)
    result = sc.backtest(fleet, until(0, "2024-10-28"), test_from="2024-10-25", prices=prices)
    rows, scores = result.forecasts.dropna(subset="actual"), result.site_scores["both"]
    is_bid = (rows["issued"].dt.hour == 11) & (rows["time"].dt.day > rows["issued"].dt.day)
    bids = rows[is_bid & (rows["feeder"] == "both")]
    errors = bids["actual"] - bids["median"]
    assert len(bids) == 49 and scores["horizons"]["day_ahead"]["mae"] == pytest.approx(
        errors.abs().mean()
    )
    paid = (50 * bids["bid"] + 80 * (bids["actual"] - bids["bid"])).sum()
    assert scores["settlement"]["earned"]["bid"] == pytest.approx(-paid)
