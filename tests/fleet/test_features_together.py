"""Plans, meters, thresholds and scenarios in one fleet: each output must agree with the others."""

import generated
import numpy as np
import pandas as pd
import pytest
from saved_sites import written

import spancast as sc
from spancast.operation import day_ahead

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
HOUR, DAY = pd.Timedelta("1h"), pd.Timedelta("1D")
OPTIONS = {"id": "feeder", "kind": "load", "tz": "Europe/Berlin", "horizon": "through-tomorrow"}
LOADS = pd.DataFrame(
    {
        name: generated.town_load(31, seed=seed, tz="Europe/Berlin")["load"]
        for seed, name in enumerate("abc")
    }
).rename_axis("time")
NOW = LOADS.index[29 * 24 + 10]


def long(loads=LOADS, until=NOW):
    rows = loads[loads.index < until].melt(var_name="feeder", value_name="load", ignore_index=False)
    return rows.dropna().reset_index()


def metered(seed=0):
    """Two feeders and their station's meter, which also has some load of its own."""
    rest = np.random.default_rng(seed).normal(50, 10, len(LOADS))
    return LOADS[["a", "b"]].assign(station=LOADS["a"] + LOADS["b"] + rest)


def means(fleet):
    return fleet.predict().to_frame().groupby("feeder")["mean"].mean()


def shifts(amounts, start=NOW):
    rows = {"feeder": list(amounts), "start": start, "end": NOW + 3 * DAY}
    return pd.DataFrame(rows | {"shift": list(amounts.values())})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("switched", [["a"], ["a", "station"], ["station"]])
def test_switching_under_a_meter_moves_its_site_and_its_station_and_no_other(switched, seed):
    loads, start = metered(seed), NOW - [0, 5, 60][seed] * HOUR
    fleet = sc.Fleet(groups={"station": ["a", "b"]}, **OPTIONS)
    before = means(fleet.fit(long(loads)))
    moved = list({*switched, "station"})
    loads.loc[start:, moved] += 600
    after = means(fleet.fit(long(loads), plans=shifts(dict.fromkeys(switched, 600), start)))
    assert np.allclose(after - before, 600 * before.index.isin(moved), atol=30)


def test_a_dead_meter_moves_no_feeder_that_is_read():
    loads = metered()
    loads.loc[NOW - 6 * DAY :, "station"] = np.nan
    alone = means(sc.Fleet(**OPTIONS).fit(long(LOADS[["a", "b"]])))
    found = means(sc.Fleet(groups={"station": ["a", "b"]}, **OPTIONS).fit(long(loads)))
    assert np.allclose(found[["a", "b"]], alone, rtol=1e-4)


@pytest.mark.parametrize("has_meter", [False, True])
@pytest.mark.parametrize("hour", [3, 10, 16])
def test_overloads_are_the_share_of_the_scenarios_that_pass(has_meter, hour, tmp_path):
    loads, now = metered(), NOW + (hour - 10) * HOUR
    loads.loc[now - 3 * HOUR :, "station"] *= 1.1  # so that reconciliation moves the feeders
    rows = long(loads if has_meter else loads[["a", "b"]], now)
    groups = {"station": ["a", "b"]} if has_meter else None
    plain = sc.Fleet(groups=groups, threshold=1, **OPTIONS).fit(rows).predict()["a"]
    threshold = float(plain.peaks()["median"].iloc[-1])
    fleet = sc.Fleet(groups=groups, threshold=threshold, scenarios=2000, **OPTIONS).fit(rows)
    forecast = fleet.predict()
    paths = forecast["a"].scenarios()
    peaks = paths.groupby([paths["time"].dt.strftime("%F"), "scenario"])["value"].max()
    passing = (peaks > threshold).groupby(level=0).mean()
    assert passing.iloc[-1] == pytest.approx(0.5, abs=0.06)
    fleet.save(tmp_path, pages="none")
    for table in (forecast.overloads(), pd.read_csv(tmp_path / "overloads.csv")):
        chances = table[table["site"] == "a"].set_index("day")["chance"]
        assert np.allclose(chances.reindex(passing.index, fill_value=0), passing, atol=0.06)
    kept = pd.read_csv(tmp_path / "a/forecast.peaks.csv")
    assert kept["above"].iloc[-1] == pytest.approx(passing.iloc[-1], abs=0.06)


def test_a_dead_feeder_is_named_and_its_past_days_are_no_overloads(tmp_path):
    loads = LOADS.copy()
    loads.loc[NOW - 5 * DAY :, "b"] = np.nan
    fleet = sc.Fleet(threshold=1, **OPTIONS).fit(long(loads)).save(tmp_path, pages="none")
    forecast = fleet.predict()
    assert [note.site for note in forecast.notes if note.code == "readings-behind"] == ["b"]
    for table in (forecast.overloads(), pd.read_csv(tmp_path / "overloads.csv")):
        assert set(table["site"]) == {"a", "c"}


@pytest.mark.parametrize("through_a_folder", [False, True])
def test_a_frame_that_repeats_one_sites_plan_replaces_the_others_too(through_a_folder, tmp_path):
    fleet = sc.Fleet(**OPTIONS).fit(long()).save(tmp_path, pages="none")
    plain = means(fleet)

    def moved_by(plans):
        if through_a_folder:
            sc.Fleet.in_folder(tmp_path).run(tmp_path, plans=plans)
        found = means(sc.load(tmp_path) if through_a_folder else fleet.update(plans=plans))
        return (found - plain).round().tolist()

    assert moved_by(shifts({"b": -90, "a": 90})) == [90, -90, 0]
    assert moved_by(shifts({"c": 5})) == [90, -90, 5]
    assert moved_by(shifts({"b": -90, "a": 90})) == [90, -90, 5]  # it merely came again
    assert moved_by(shifts({"b": -90, "c": 90})) == [0, -90, 90]
    assert moved_by(shifts({})) == [0, 0, 0]


@pytest.mark.parametrize("section", ["", "[sites.b]\n"])
def test_the_plans_of_a_list_of_sites_go_with_its_setting(section, tmp_path):
    written(tmp_path / "rows.csv", long().set_index("feeder"))
    settings = "".join(f'{key} = "{value}"\n' for key, value in OPTIONS.items())

    def mean_with(name=None, start=NOW):
        own = f'plans = "{name}"' if name else ""
        listed = f'[defaults]\nfile = "rows.csv"\n{settings}{section}{own}'
        (tmp_path / "sites.toml").write_text(listed)
        if name:
            shifts({"b": 100}, start).to_csv(tmp_path / name, index=False)
        sc.Fleet.from_toml(tmp_path / "sites.toml").run(tmp_path / "out", pages="none")
        return pd.read_csv(tmp_path / "out/b/forecast.csv")["mean"][1:].mean()

    plain = mean_with()
    assert mean_with("monday.csv") == pytest.approx(plain + 100)
    assert mean_with("tuesday.csv", NOW + HOUR) == pytest.approx(plain + 100)
    assert mean_with() == pytest.approx(plain)


def test_ids_that_lost_their_leading_zeros_are_refused():
    loads = LOADS.set_axis(["007", "010", "123"], axis=1)
    fleet, news = sc.Fleet(**OPTIONS).fit(long(loads)), long(loads[NOW:], NOW + HOUR)
    with pytest.raises(sc.InputError, match="leading zeros"):
        fleet.update(news.astype({"feeder": int}))
    assert set(fleet.update(news).predict().to_frame()["issued"]) == {NOW + HOUR}


def test_load_that_is_not_listed_does_not_follow_a_members_switching():
    loads = LOADS[["a"]].assign(station=4 * LOADS["a"] + LOADS["b"])
    fleet = sc.Fleet(groups={"station": ["a"]}, **OPTIONS).fit(long(loads))
    more, less = (means(fleet.update(plans=shifts({"a": amount}))) for amount in (100, -100))
    assert np.allclose(more - less, 200, atol=2)


def bids_in(folder):
    return pd.read_csv(folder / "day-ahead.csv").pivot(index="time", columns="site", values="mean")


def test_a_late_member_keeps_its_reconciled_bid(tmp_path):
    fleet, loads = sc.Fleet(groups={"station": ["a", "b"]}, gate="11:00", **OPTIONS), metered()
    fleet.run(tmp_path, long(loads), pages="none")
    bids, forecast = bids_in(tmp_path), (tmp_path / "b/forecast.csv").read_bytes()
    loads.loc[NOW:, "b"] = np.nan
    fleet.run(tmp_path, long(loads, NOW + 2 * HOUR), pages="none")
    assert bids_in(tmp_path).equals(bids) and (tmp_path / "b/forecast.csv").read_bytes() == forecast


def test_the_bids_add_up_when_the_days_first_run_comes_after_the_gate(tmp_path, monkeypatch):
    monkeypatch.setattr(day_ahead, "time", (NOW + 2 * HOUR).timestamp)
    fleet = sc.Fleet(groups={"station": ["a", "b"]}, gate="11:00", **OPTIONS)
    fleet.run(tmp_path, long(metered()), pages="none")
    bids, gap = bids_in(tmp_path), pd.read_csv(tmp_path / "station/day-ahead.csv")["gap"]
    assert np.allclose(bids["station"] - bids["a"] - bids["b"], gap, atol=0.01)
    fleet.run(tmp_path, plans=shifts({"a": 100}), pages="none")
    assert bids_in(tmp_path).equals(bids)


def test_a_period_that_is_stated_later_counts_though_it_is_the_usual_default(tmp_path):
    rows = long(LOADS[["a"]][-200:].resample("30min").interpolate())
    for period, count in (({}, 76), ({"period": "1h"}, 38)):
        sc.Fleet(threshold=900, **OPTIONS | period).run(tmp_path, rows, pages="none")
        assert len(pd.read_csv(tmp_path / "a/forecast.csv")) == count


@pytest.mark.parametrize(("zone", "fails"), [("Europe/Brussels", False), ("Europe/London", True)])
def test_members_need_the_same_clock_but_not_the_same_name_for_it(zone, fails):
    fleet = sc.Fleet(sites={"b": {"tz": zone}}, groups={"both": ["a", "b"]}, **OPTIONS)
    assert ("both" in fleet.fit(long()).predict().failed) == fails


def test_a_total_stays_within_what_its_members_can_give():
    farms = {name: generated.wind_farm(20, "1h", seed=ord(name))["power"] for name in "ab"}
    farms = pd.DataFrame(farms).clip(lower=0).rename_axis("time")
    rows = farms.melt(var_name="site", value_name="power", ignore_index=False).reset_index()
    options = {"kind": "wind", "capacity": 50, "horizon": "24h", "quantiles": [0.001, 0.999]}
    fleet = sc.Fleet(id="site", groups={"both": ["a", "b"]}, **options).fit(rows)
    total = fleet.predict()["both"].to_frame()
    assert total["q0.001"].min() >= 0 and total["q0.999"].max() <= 100


def test_ids_with_decimals_are_refused_and_a_repeated_header_is_no_site():
    loads = LOADS.set_axis([1, 2, 3], axis=1)
    rows = long(loads)
    joined = rows[:900].to_csv(index=False) + rows[900:].to_csv(index=False)
    fleet = sc.Fleet(**OPTIONS).fit(joined.encode())
    assert list(fleet) == ["1", "2", "3"]
    news = long(loads[NOW:], NOW + HOUR).astype({"feeder": float})
    with pytest.raises(sc.InputError, match="decimals"):
        fleet.update(news.to_csv(index=False).encode())


@pytest.mark.parametrize("unit", ["kVA", "A"])
def test_a_feeder_that_is_not_read_in_watts_is_not_added_to_those_that_are(unit):
    rows = long().assign(unit=lambda rows: np.where(rows["feeder"] == "b", unit, "MW"))
    failed = sc.Fleet(groups={"all": list("abc")}, **OPTIONS).fit(rows).predict().failed
    assert f"b is in {unit}" in failed["all"].sentence


def test_a_name_and_a_column_that_disagree_on_the_unit_fail_their_site():
    rows = long().assign(unit=lambda rows: np.where(rows["feeder"] == "b", "kWh", "kW"))
    failed = sc.Fleet(**OPTIONS).fit(rows.rename(columns={"load": "load (kW)"})).failed
    assert list(failed) == ["b"] and "kWh by the column" in failed["b"].sentence


def test_a_fleets_verdict_counts_the_peaks_that_were_taken_for_spikes():
    loads = LOADS.copy()
    loads.loc[NOW - 2 * DAY, "b"] *= 3
    fleet = sc.Fleet(**OPTIONS | {"horizon": "next-day", "issue_at": "10:00"})
    verdict = fleet.backtest(long(loads), test_from=NOW - 5 * DAY).verdict
    assert "leaves out 1 forecast whose readings were flagged, at b." in verdict
