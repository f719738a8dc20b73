"""A refit keeps all that the old model was given, on any grid."""

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from quick import quick_training  # noqa: F401
from saved_sites import command, written

import spancast as sc


def run(folder, settings):
    (folder / "sites.toml").write_text(f'[sites.s]\nfile = "s.csv"\n{settings}')
    options = "--out", folder / "out", "--jobs", 1, "--pages", "none"
    assert command("fleet", folder / "sites.toml", *options) == 0
    return sc.load(folder / "out/s/model.spancast").site.history


def post(folder, table):
    model = folder / "out/s/model.spancast"
    assert command("update", model, written(folder / "posted.csv", table)) == 0
    return sc.load(model).site.history


@pytest.mark.parametrize("step", ["1h", "10min"])
def test_a_meter_whose_step_is_not_the_period_keeps_its_readings(tmp_path, step):
    load, settings = town_load(10, step)[["load"]], 'kind = "load"\nperiod = "15min"\n'
    written(tmp_path / "s.csv", load[:"2024-01-09"])
    run(tmp_path, settings)
    before = post(tmp_path, load["2024-01-10":])
    written(tmp_path / "s.csv", load["2024-01-05 00:20":"2024-01-09 23:30"])
    after = run(tmp_path, settings + "coverage = 0.8")
    assert (after.start, after.reading_step) == (before.start, before.reading_step)
    np.testing.assert_allclose(after.values, before.values)


@pytest.mark.slow
def test_posted_plans_directions_and_radiation_in_joules_are_kept(tmp_path):
    farm = wind_farm(17, "1h")
    sun = np.maximum(np.sin((farm.index.hour - 6) * np.pi / 12), 0)
    farm = farm.assign(wind_direction=np.arange(len(farm)) % 360, ssrd=2e6 * sun, available=50.0)
    farm["neighbour"] = farm["power"].shift(-1)
    settings = 'kind = "wind"\ncolumn = "power"\navailable = "available"\nobserved = "neighbour"\n'
    settings += 'known_ahead = "u100,v100,wind_direction,ssrd"\n'
    written(tmp_path / "s.csv", farm[:-24])
    run(tmp_path, settings)
    before = post(tmp_path, farm[-24:].assign(power=np.nan, neighbour=np.nan, available=20))
    cancelled = farm[-24:-18].assign(power=np.nan, neighbour=np.nan, available=np.nan)
    written(tmp_path / "s.csv", pd.concat([farm[-120:-24], cancelled]))
    after = run(tmp_path, settings + "coverage = 0.8")

    for name in ("columns", "observed"):
        assert after.feeds[name].keys.tolist() == before.feeds[name].keys.tolist()
        np.testing.assert_allclose(after.feeds[name].values, before.feeds[name].values)
    caps = after.cap(after.end + 3600 * np.arange(-300, 24), after.end)
    assert caps.tolist() == [50] * 300 + [np.inf] * 6 + [20] * 18


def test_a_vendors_past_outlasts_a_change_of_period(tmp_path):
    load, settings = town_load(10, "15min")[["load"]], 'kind = "load"\nblend = "vendor.csv"\n'
    runs = load.rename(columns={"load": "median"}).assign(issued=load.index.normalize())
    written(tmp_path / "s.csv", load[:-96]), written(tmp_path / "vendor.csv", runs)
    run(tmp_path, settings)
    written(tmp_path / "vendor.csv", runs[-96:])
    feed = run(tmp_path, settings + 'period = "30min"').feeds["blend:vendor"]
    assert len(np.unique(feed.issue_times(slice(None)))) == 10


def test_a_plant_starts_from_a_file_of_blank_readings(tmp_path):
    farm = wind_farm(5, "1h", tz="UTC")
    written(tmp_path / "weather.csv", farm[["u100", "v100"]])
    written(tmp_path / "s.csv", farm[["power"]][:3] * np.nan)
    settings = 'kind = "wind"\nweather = "weather.csv"\ncapacity = 50\n'
    assert not len(run(tmp_path, settings).values) and not len(run(tmp_path, settings).values)
    post(tmp_path, farm[["power"]][:30])
    after = run(tmp_path, settings + "coverage = 0.8")
    np.testing.assert_allclose(after.values, farm["power"][:30])


def test_a_setting_can_change_while_the_file_holds_only_the_last_hour(tmp_path):
    load, settings = town_load(10)[["load"]], 'kind = "load"\n'
    written(tmp_path / "s.csv", load[:-1])
    run(tmp_path, settings)
    written(tmp_path / "s.csv", load[-1:])
    np.testing.assert_allclose(run(tmp_path, settings + "threshold = 900").values, load["load"])
    assert "above" in pd.read_csv(tmp_path / "out/s/forecast.csv")
