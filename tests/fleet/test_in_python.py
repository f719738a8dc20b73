"""`Fleet`: one long frame in, and one out."""

import generated
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from saved_sites import command, written
from sklearn.base import clone

import spancast as sc
from spancast.service.posts import Body, Post, take_for_many

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
DAYS, OPTIONS = 10, {"kind": "load", "horizon": "6h", "tz": "Europe/Berlin"}
LOADS = {
    name: generated.town_load(DAYS + 2, seed=seed, tz="Europe/Berlin")["load"]
    for seed, name in enumerate(["a", "b", "c/7"])
}
END = 24 * DAYS


def long(first=0, stop=END, loads=LOADS):
    parts = {name: load[first:stop] for name, load in loads.items()}
    return pd.concat(parts, names=["feeder", "time"]).rename("load").reset_index()


def fleet_of(**more):
    return sc.Fleet(id="feeder", **OPTIONS | more)


def rows_of(frame, name):
    return frame[frame.iloc[:, 0] == name].iloc[:, 1:].reset_index(drop=True)


def test_each_site_gets_what_it_would_get_alone():
    own = {"b": {"quantiles": [0.25], "unit": "kWh", "stamps": "end"}}
    fleet = fleet_of(sites=own).fit(long().sample(frac=1, random_state=0))
    for hour in range(END, END + 3):
        fleet.update(long(hour, hour + 1))
    frame = fleet.predict().to_frame()
    assert list(frame)[:3] == ["feeder", "issued", "time"] and list(frame)[-1] == "source"
    for name, load in LOADS.items():
        alone = sc.Forecaster(**OPTIONS | own.get(name, {})).fit(load[:END])
        expected = alone.update(load[END : END + 3]).predict().to_frame()
        pd.testing.assert_frame_equal(
            rows_of(frame, name)[list(expected)], expected, check_exact=True
        )
    assert rows_of(frame, "a")["q0.25"].isna().all()


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_the_frame_comes_back_in_its_library_with_its_ids(convert):
    table = long(loads={17: LOADS["a"], 871685900000000001: LOADS["b"]})
    table = table.set_axis(["unique_id", "ds", "y"], axis=1)
    found = sc.Fleet(**OPTIONS).fit(given := convert(table)).predict().to_frame()
    expected = sc.Fleet(**OPTIONS).fit(table).predict().to_frame()
    assert type(found) is type(given)
    assert expected["unique_id"].tolist() == [17] * 6 + [871685900000000001] * 6
    pd.testing.assert_frame_equal(found.to_pandas(), expected, check_dtype=False)


def test_a_bad_site_is_listed_with_its_cause_and_stops_no_other():
    table = long()
    table.loc[table["feeder"] == "b", "load"] = np.nan
    with pytest.warns(sc.SpancastWarning, match="^b: "):
        fleet = fleet_of(sites={"ghost": {}, "c/7": {"horizn": "1h"}}).fit(table)
    forecast = fleet.predict()
    assert set(forecast.to_frame()["feeder"]) == {"a"} and forecast.failed == fleet.failed
    assert "empty" in fleet.failed["b"] and "No row has feeder=ghost" in fleet.failed["ghost"]
    assert 'Did you mean "horizon"' in fleet.failed["c/7"]
    with pytest.raises(sc.InputError, match="feder"):
        sc.Fleet(id="feder", **OPTIONS).fit(table)
    with pytest.raises(sc.InputError, match="kind"):
        sc.Fleet(id="feeder").fit(table)


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_new_site_that_comes_a_few_rows_at_a_time_loses_none(on_disk, tmp_path):
    fleet, first, new = fleet_of(), long(loads={"a": LOADS["a"]}), {"new": LOADS["b"]}
    fleet.run(tmp_path, first, pages="none") if on_disk else fleet.fit(first)
    for start, stop in [(0, 1), (1, 2), (1, 5), (5, END)]:
        rows = long(start, stop, new)
        rows.loc[rows.index[-1], "load"] += 100 * (stop == 2)  # corrected by the next delivery
        fleet.run(tmp_path, rows, pages="none") if on_disk else fleet.update(rows)
    model = (sc.load(tmp_path) if on_disk else fleet)["new"]
    np.testing.assert_array_equal(model.site.history.values, LOADS["b"][:END])


def test_python_and_the_command_share_one_folder(tmp_path):
    groups, out = {"all": list(LOADS)}, tmp_path / "out"
    fleet = fleet_of(groups=groups, scenarios=20).fit(long()).save(out, pages="none")
    written(tmp_path / "all.csv", long(END, END + 2).set_index("feeder"))
    settings = "".join(f'{key} = "{value}"\n' for key, value in OPTIONS.items())
    (tmp_path / "sites.toml").write_text(
        f'[defaults]\nid = "feeder"\nfile = "all.csv"\nscenarios = 20\n{settings}'
        '[groups]\nall = ["a", "b", "c/7"]\n'
    )
    assert command("fleet", tmp_path / "sites.toml", "--out", out, "--jobs", 1) == 0
    expected = fleet.update(long(END, END + 2)).predict()
    assert not list(out.glob("*/*.bak"))
    for name, folder in [("a", "a"), ("c/7", "c%2F7"), ("all", "all")]:
        table = pd.read_csv(out / folder / "forecast.csv")
        np.testing.assert_allclose(
            table["upper"], rows_of(expected.to_frame(), name)["upper"], 1e-12
        )
        paths = pd.read_csv(out / folder / "forecast.scenarios.csv")["value"]
        np.testing.assert_allclose(paths, rows_of(expected.scenarios(), name)["value"], 1e-12)
    pd.testing.assert_frame_equal(
        sc.load(out).predict().to_frame(), expected.to_frame(), check_exact=True
    )

    outdated = sc.load(out)
    sc.load(out).update(long(END + 2, END + 4)).save(out)
    with pytest.raises(sc.InputError, match="another program"):
        outdated.update(long(END + 2, END + 3)).save(out)
    assert len(sc.load(out)["a"].site.history.values) == END + 4


def test_other_weather_moves_the_sites_and_their_total_and_changes_no_model():
    weather = generated.town_load(DAYS + 2, tz="Europe/Berlin")[["temperature"]]
    fleet = fleet_of(groups={"all": list(LOADS)}).fit(long(), weather)
    usual, cold = fleet.predict().to_frame(), fleet.predict(weather=weather - 8).to_frame()
    alone = fleet["a"].predict(weather=weather - 8).to_frame()
    np.testing.assert_allclose(rows_of(cold, "a")["mean"], alone["mean"], 0)
    summed = sum(rows_of(cold, name)["mean"] for name in LOADS)
    np.testing.assert_allclose(rows_of(cold, "all")["mean"], summed, 1e-5)
    assert not cold.equals(usual) and fleet.predict().to_frame().equals(usual)


def test_a_backtest_is_each_sites_own_beside_its_outcomes():
    table, start = long(0, END + 48, {name: LOADS[name] for name in "ab"}), LOADS["a"].index[END]
    result = sc.backtest(fleet_of(groups={"both": ["a", "b"]}), table, test_from=start)
    alone = sc.backtest(sc.Forecaster(**OPTIONS), LOADS["b"], test_from=start)
    assert result.site_scores["b"]["mae"] == alone.scores["mae"]
    own, both = (rows_of(result.forecasts, name) for name in ("b", "both"))
    assert own["upper"].equals(alone.forecasts["upper"])
    np.testing.assert_allclose(both["actual"], both["time"].map(LOADS["a"] + LOADS["b"]))


def test_each_site_takes_its_own_plans_and_its_group_follows():
    fleet, start = fleet_of(groups={"all": ["a", "b"]}).fit(long()), LOADS["a"].index[END + 2]
    before = fleet.predict().to_frame().set_index(["feeder", "time"])["mean"]
    plans = pd.DataFrame({"feeder": ["a", "z"], "start": start, "end": None, "shift": 500})
    with pytest.warns(sc.SpancastWarning, match='plans for "z", which is no site'):
        fleet.update(plans=plans)
    moved = fleet.predict().to_frame().set_index(["feeder", "time"])["mean"] - before
    for name, amount in {"a": 500, "b": 0, "all": 500}.items():
        assert np.allclose(moved[name], [0, 0, *[amount] * 4], atol=5)


def test_a_listed_file_of_plans_is_the_whole_list_and_leaves_other_plans_alone(tmp_path):
    written(tmp_path / "rows.csv", long().set_index("feeder"))
    settings = (
        'kind = "load"\nhorizon = "6h"\nid = "feeder"\nfile = "rows.csv"\nplans = "plans.csv"'
    )
    (tmp_path / "sites.toml").write_text(f'[defaults]\n{settings}\ntz = "Europe/Berlin"\n')
    times, out = [one.isoformat() for one in LOADS["a"].index[END : END + 6]], tmp_path / "out"

    def means_with(*rows):
        (tmp_path / "plans.csv").write_text("\n".join(["feeder,start,end,shift", *rows, ""]))
        outcomes = sc.Fleet.from_toml(tmp_path / "sites.toml").run(out, pages="none")
        assert not {one.action for one in outcomes} - {"fitted", "updated"}
        return pd.read_csv(out / "a/forecast.csv")["mean"]

    plain = means_with()
    assert np.allclose(means_with(f"a,{times[1]},{times[3]},-50%") / plain, [1, 0.5, 0.5, 1, 1, 1])
    other = pd.DataFrame({"feeder": ["a"], "start": times[5], "end": None, "shift": "100%"})
    sc.Fleet.in_folder(out).run(out, plans=other)
    assert np.allclose(means_with(f"b,{times[1]},{times[3]},-50%") / plain, [1, 1, 1, 1, 1, 2])


def test_rows_under_a_groups_name_are_its_meter_and_zones_may_differ():
    loads = {"a": LOADS["a"], "b": LOADS["b"], "station": 1.1 * (LOADS["a"] + LOADS["b"])}
    sites = {"far": {"tz": "Asia/Tokyo", "threshold": 1}, "a": {"threshold": 1}}
    fleet = fleet_of(sites=sites, groups={"station": ["a", "b"]})
    forecast = fleet.fit(long(loads=loads | {"far": LOADS["a"]})).predict()
    a, b, station = (rows_of(forecast.to_frame(), name) for name in loads)
    np.testing.assert_allclose(station["mean"], a["mean"] + b["mean"] + station["gap"], 1e-5)
    np.testing.assert_allclose(station["gap"], 0.1 * (a["mean"] + b["mean"]), 0.02)
    assert str(station["time"].dt.tz) == str(forecast.peaks()["time"].dt.tz) == "UTC"
    assert "may be overloaded" in forecast.page().html()


@pytest.mark.slow
def test_sites_fitted_in_other_processes_go_on_in_this_one():
    frames = [
        fleet_of(jobs=jobs).fit(long()).update(long(END, END + 1)).predict().to_frame()
        for jobs in (1, 2)
    ]
    pd.testing.assert_frame_equal(*frames, check_exact=True)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.astype({"feeder": "category", "time": "category"}),
        lambda table: table.astype({"feeder": float}),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.set_index(["feeder", "time"]),
    ],
    ids=["categories", "floats", "arrow", "index"],
)
def test_a_frames_types_change_neither_its_stamps_nor_its_ids(convert):
    table = long(0, 96, {3: LOADS["a"], 12: LOADS["b"]})
    found, expected = (
        fleet_of(threshold=500).fit(one).predict() for one in (convert(table), table)
    )
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), check_exact=True)
    assert set(found.overloads()["site"]) == {3, 12}


def test_a_site_that_joined_without_weather_takes_it_up_when_it_comes():
    town = generated.town_load(DAYS + 2, seed=0, tz="Europe/Berlin")
    weather = town.drop(columns="load")
    fleet = fleet_of().fit(long(loads={"a": town["load"]}), weather)
    fleet.update(long(loads={"new": town["load"]})).update(weather=weather)
    frame = fleet.predict().to_frame()
    assert not fleet.failed and set(frame["source"]) == {"readings+weather"}
    np.testing.assert_allclose(rows_of(frame, "new")["mean"], rows_of(frame, "a")["mean"], 1e-3)


def test_plans_that_name_their_sites_under_another_title_are_not_given_to_all():
    fleet = fleet_of().fit(long(0, 96))
    plans = pd.DataFrame({"asset": ["b"], "start": "2024-01-05", "end": "2024-01-06", "shift": 9})
    with pytest.raises(sc.InputError, match='names sites in "asset"'):
        fleet.update(plans=plans)


@pytest.mark.parametrize("through_a_folder", [False, True])
def test_plans_wait_with_the_rows_of_a_site_that_cannot_be_fitted_yet(through_a_folder, tmp_path):
    def plan(hour, **values):
        start, end = LOADS["b"].index[[END + hour, END + hour + 1]]
        return pd.DataFrame({"feeder": ["b"], "start": start, "end": end, **values})

    fleet, new = fleet_of().fit(long(loads={"a": LOADS["a"]})), {"b": LOADS["b"]}
    for hour, plans in enumerate([plan(1, shift=5000), plan(2, limit=0), plan(3, shift=7000)]):
        fleet.update(long(hour, hour + 1, new), plans=plans)
        if through_a_folder:
            fleet.save(tmp_path / "out")
            fleet = sc.load(tmp_path / "out")
    medians = rows_of(fleet.update(long(3, END, new)).predict().to_frame(), "b")["median"]
    usual = sc.Forecaster(**OPTIONS).fit(LOADS["b"][:END]).predict().to_frame()["median"]
    assert np.allclose(medians - usual, [0, 5000, 0, 7000, 0, 0], atol=1)


def test_a_table_without_rows_changes_nothing(tmp_path):
    fleet = fleet_of().fit(long(loads={7: LOADS["a"]}))
    before = fleet.predict().to_frame()
    for nothing in (long()[:0], pd.DataFrame()):
        pd.testing.assert_frame_equal(fleet.update(nothing).predict().to_frame(), before)
    assert fleet.save(tmp_path).run(tmp_path, long()[:0]) == []
    assert (tmp_path / "summary.csv").exists() and (tmp_path / "7/forecast.csv").exists()
    with pytest.raises(sc.InputError, match="no readings"):
        fleet_of().fit(long()[:0])


def test_a_post_without_rows_is_taken(tmp_path):
    fleet_of().fit(long(0, 96)).save(tmp_path, pages="none")
    for body in (Body(b"feeder,time,load\n", is_json=False), Body(b"[]", is_json=True)):
        answer = take_for_many(tmp_path, Post("readings", body, None))
        assert not answer.sites and not answer.failed


def test_scikit_learn_clones_a_fleet_without_its_models():
    fleet = fleet_of(groups={"all": ["a", "b"]}, sites={"a": {"quantiles": [0.25]}}).fit(long())
    for other in (clone(fleet), sc.Fleet(**fleet.get_params())):
        assert not len(other) and len(fleet) == len(LOADS)
        assert other.fit(long()).predict().to_frame().equals(fleet.predict().to_frame())


def test_a_site_whose_settings_change_while_it_has_no_rows_goes_on(tmp_path):
    def run(rows, **more):
        written(tmp_path / "rows.csv", rows.set_index("feeder"))
        settings = OPTIONS | {"id": "feeder", "file": "rows.csv", "unit": "kWh"} | more
        lines = (f'{key} = "{value}"\n' for key, value in settings.items())
        (tmp_path / "sites.toml").write_text("".join(["[defaults]\n", *lines]))
        outcomes = sc.Fleet.from_toml(tmp_path / "sites.toml").run(tmp_path / "out", pages="none")
        return {one.action for one in outcomes}

    assert run(long()) == {"fitted"} and run(long()[:0], coverage=0.5) == {"refitted"}
    alone = sc.Forecaster(**OPTIONS, unit="kWh", coverage=0.5).fit(LOADS["a"][:END]).predict()
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "out/a/forecast.csv")["upper"], alone.rows["upper"]
    )
    assert run(long(END, END + 1), coverage=0.5) == {"updated"}
    np.testing.assert_array_equal(
        sc.load(tmp_path / "out")["a"].readings["load"], LOADS["a"][: END + 1]
    )
    assert run(long()[:0], coverage=0.5, stamps="end") == {"updated"}
    assert run(long(), coverage=0.5, stamps="end") == {"refitted"}
