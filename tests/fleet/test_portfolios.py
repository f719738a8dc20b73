"""Groups in a fleet, with real models: live, posted to, and backtested."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from saved_sites import FITTED, command, feed, news, written

import spancast as sc
from spancast.fleet.listing import read_listing
from spancast.readings.sources.files import AUDIT_COLUMNS
from spancast.service.app import create_app

LISTING = """
[defaults]
kind = "load"
horizon = "6h"
scenarios = 100
threshold = 2000

[sites]
s0 = {file = "s0.csv"}
s1 = {file = "s1.csv"}
s2 = {file = "s2.csv"}

[groups.station]
members = ["s0", "s1"]
file = "station.csv"

[groups.all]
members = ["station", "s2"]
ramp = "5%/1h"
imbalance_costs = "short,10"
prices = "prices.csv"
risk = 0.05
"""
LOADS = pd.DataFrame({f"s{seed}": feed(seed)["load"] for seed in range(3)})
LOADS["station"] = 1.05 * (LOADS["s0"] + LOADS["s1"])
START = LOADS.index[FITTED]


def run(folder, hours, *more):
    for name in LOADS:
        written(folder / f"{name}.csv", LOADS[name][: FITTED + hours].rename("load"))
    return command("fleet", folder / "sites.toml", "--out", folder / "out", "--jobs", 1, *more)


def table(folder, name, file="forecast.csv"):
    rows = pd.read_csv(folder / "out" / name / file)
    return rows.drop(columns=[*AUDIT_COLUMNS, "actual"], errors="ignore")


def paths(folder, name):
    rows = table(folder, name, "forecast.scenarios.csv")
    return rows.pivot(index="time", columns="scenario", values="value").to_numpy()


def assert_means_add_up(folder, file="forecast.csv"):
    s0, s1, s2, station, whole = (
        table(folder, n, file) for n in ("s0", "s1", "s2", "station", "all")
    )
    np.testing.assert_allclose(station["mean"], s0["mean"] + s1["mean"] + station["gap"], atol=0.01)
    np.testing.assert_allclose(whole["mean"], station["mean"] + s2["mean"], atol=0.01)
    np.testing.assert_allclose(station["gap"], 0.05 * (s0["mean"] + s1["mean"]), rtol=0.01)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portfolio")
    (folder / "sites.toml").write_text(LISTING)
    short = np.where(LOADS.index.hour % 2, 30.0, 10.0)
    prices = pd.DataFrame({"day_ahead": 50.0, "imbalance": 70.0, "short": short}, LOADS.index)
    written(folder / "prices.csv", prices)
    assert run(folder, 0) == 0
    return folder


@pytest.fixture
def fleet(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "moved")


def test_a_group_has_a_sites_columns_and_files(first_run):
    whole, out = table(first_run, "all"), first_run / "out"
    columns = "issued time lower median upper ramp_up ramp_down bid mean above up down source"
    assert list(whole) == columns.split() and not whole.isna().any(axis=None)
    assert_means_add_up(first_run)
    assert (whole["bid"] > whole["median"] + 1e-2).tolist() == [False, True] * 3
    assert table(first_run, "all", "model.archive.csv").equals(whole)
    assert table(first_run, "s0", "reconciled.archive.csv").equals(table(first_run, "s0"))
    assert not table(first_run, "s0", "model.archive.csv").equals(table(first_run, "s0"))
    assert table(first_run, "s2", "model.archive.csv").equals(table(first_run, "s2"))
    assert len(table(first_run, "all", "forecast.peaks.csv")) == 1
    assert 'href="../station/forecast.html"' in (out / "all/forecast.html").read_text()


def test_the_sites_paths_add_up_to_the_groups(first_run):
    s0, s1, s2, station, whole = (paths(first_run, n) for n in ("s0", "s1", "s2", "station", "all"))
    np.testing.assert_allclose(whole, station + s2, atol=0.01)
    assert np.abs(station / (s0 + s1) - 1.05).max() < 0.01
    band, (lower, upper) = table(first_run, "all"), np.quantile(whole, [0.05, 0.95], axis=1)
    assert (upper - lower).sum() == pytest.approx((band["upper"] - band["lower"]).sum(), rel=0.2)
    np.testing.assert_allclose(np.median(s0, axis=1), table(first_run, "s0")["median"], rtol=1e-3)


def test_sites_that_are_forecast_apart_do_not_share_their_draws(first_run):
    models = [sc.load(first_run / "out" / name / "model.spancast") for name in ("s0", "s2")]
    one, other = (model.predict().paths.argsort().argsort().ravel() for model in models)
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.3
    np.testing.assert_array_equal(models[0].predict().paths, models[0].predict().paths)


def test_a_backtest_equals_the_live_runs_and_is_scored_and_settled(fleet):
    live = [table(fleet, "all")]
    assert run(fleet, 30) == 0
    live.append(table(fleet, "all"))
    assert json.loads((fleet / "out/all/status.json").read_text())["health"]["coverage"] is not None
    assert run(fleet, 96, "--test-from", START) == 0
    tested = table(fleet, "all", "forecasts.csv")
    for issue in live:
        own = tested[tested["issued"] == issue["issued"][0]].reset_index(drop=True)
        pd.testing.assert_frame_equal(own, issue, atol=0.02, rtol=0)
    assert_means_add_up(fleet, "forecasts.csv")

    scores = json.loads((fleet / "out/all/scores.json").read_text())
    actual = (LOADS["station"] + LOADS["s2"])[FITTED : FITTED + 96]
    bids = tested.groupby("time")["bid"].last()[:96].to_numpy()
    paid = (50 * bids + 70 * (actual - bids)).sum()
    assert scores["settlement"]["earned"]["bid"] == pytest.approx(-paid)
    assert {"scenarios", "ramps", "threshold", "bids", "reserve"} <= scores.keys()
    own = table(fleet, "s0", "forecasts.csv")
    error = (pd.to_datetime(own["time"]).map(LOADS["s0"][: FITTED + 96]) - own["median"]).abs()
    assert json.loads((fleet / "out/s0/scores.json").read_text())["mae"] == pytest.approx(
        error.mean()
    )


def test_a_damaged_site_widens_its_groups_and_an_unread_one_is_left_out(fleet, capsys):
    before = table(fleet, "all")
    (fleet / "out/s2/model.spancast").write_bytes(b"damaged")
    (fleet / "sites.toml").write_text(
        LISTING.replace("[groups.station]", 'new = {file = "absent.csv"}\n[groups.station]')
        + '[groups.wider]\nmembers = ["all", "new"]\n'
    )
    assert run(fleet, 2) == 1
    notes = pd.read_csv(fleet / "out/summary.csv", index_col="name")["notes"]
    assert "s2 failed" in notes["all"] and "wider goes without new" in notes["wider"]
    widths = [
        (t["upper"] - t["lower"]).mean()
        for t in (before, table(fleet, "all"), table(fleet, "wider"))
    ]
    assert 1.5 * widths[0] < widths[1] == pytest.approx(widths[2], rel=0.01)
    assert set(table(fleet, "wider")["source"]) == {"total without some members (stale readings)"}
    assert set(table(fleet, "all")["source"]) == {"total (stale readings)"}
    assert set(table(fleet, "station")["source"]) == {"total"}


@pytest.mark.slow
def test_posts_refresh_the_groups_as_a_fleet_run_would(fleet, first_run, tmp_path):
    def post(name):
        body = LOADS[name][FITTED : FITTED + 1].rename("load").to_csv()
        assert client.post(f"/sites/{name}/readings", content=body).status_code == 200

    with TestClient(create_app(fleet / "out"), base_url="http://localhost") as client:
        post("s0")
        early = client.get("/sites/all/forecast").json()
        assert early["issued"].startswith(f"{news(1).index[0]:%Y-%m-%dT%H:%M}")
        assert "s1 and s2 had no recent readings" in early["warnings"][0]
        for name in ("s1", "s2", "station"):
            post(name)
    other = shutil.copytree(first_run, tmp_path / "other")
    assert run(other, 1) == 0
    for name in ("all", "station", "s1"):
        pd.testing.assert_frame_equal(table(fleet, name), table(other, name))
        np.testing.assert_array_equal(paths(fleet, name), paths(other, name))


@pytest.mark.parametrize(
    ("groups", "advice"),
    [
        ('[groups]\ng = ["h"]\nh = ["g"]', "holds itself"),
        ('[groups]\ng = ["a"]\nh = ["g", "a"]', '"a" stands twice'),
        ('[groups.g]\nmembers = ["a"]\nhorizon = "1h"', "for a site or a meter"),
        ('[groups.g]\nmembers = ["a"]\nrisc = 0.1', 'Did you mean "risk"'),
        ('[groups.g]\nmembers = ["a"]\nrisk = 5', "such as 0.025"),
        ('[groups.g]\nmembers = ["a"]\nnet = "gross"', "position"),
        ('[groups.g]\nmembers = ["a"]\nquantiles = [5]', "between 0 and 1"),
    ],
)
def test_a_bad_group_stops_the_run_before_it_starts(tmp_path, groups, advice):
    (tmp_path / "sites.toml").write_text(f'[sites.a]\nfile = "a.csv"\n{groups}')
    with pytest.raises(sc.InputError, match=advice):
        read_listing(tmp_path / "sites.toml")
