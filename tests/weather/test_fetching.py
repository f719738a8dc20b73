"""--weather open-meteo, from the commands and from Python, over HTTP."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from open_meteo_stand_in import DAY, HOUR, breeze, made_up, seconds
from quick import quick_training  # noqa: F401

import spancast as sc
from spancast.cli.main import main
from spancast.errors import InputError
from spancast.weather import client

END = seconds("2025-03-20")
HERE = {"location": (48.45, 5.59), "weather": "open-meteo", "horizon": "next-day", "tz": "UTC"}
FLAGS = ["--kind", "wind", "--location", "48.45,5.59", "--tz", "UTC", "--horizon", "next-day"]


def farm(first=END - 45 * DAY, stop=END):
    times = np.arange(first, stop, HOUR)
    power = 50 / (1 + np.exp(8 - breeze(times + HOUR // 2))) + np.sin(times * 1.7) + 1
    return pd.Series(power.round(2), pd.to_datetime(times, unit="s").rename("time"), name="power")


def run(capsys, *words):
    status = main([str(word) for word in words])
    out, err = capsys.readouterr()
    return status or 0, out, err


@pytest.mark.slow
def test_fetched_runs_give_what_the_same_runs_give_as_a_file(service, tmp_path, capsys):
    farm().to_csv(path := tmp_path / "farm.csv")
    rows, models = [], ["gfs_global", "icon_eu"]
    for begun in range(END - 52 * DAY, END, 6 * HOUR):
        times = (begun + np.arange(1, 4)[:, None] * DAY + np.arange(6) * HOUR).ravel()
        columns = {
            f"{name}_{model}": made_up(name, model, begun, times).round(2)
            for name in ("wind_speed_100m", "wind_direction_100m", "wind_speed_10m")
            for model in models
        }
        rows.append(pd.DataFrame({"issued": begun + 8 * HOUR, "time": times} | columns))
    pd.concat(rows).to_csv(runs := tmp_path / "runs.csv", index=False)
    tables = []
    for weather in ("open-meteo", runs):
        words = [path, *FLAGS, "--weather", weather, "--issue-at", "10:00"]
        words += ["--weather-models", ",".join(models)]
        out = tmp_path / f"tested{len(tables)}"
        assert run(capsys, "backtest", *words, "--test-from", "2025-03-12", "--out", out)[0] == 0
        tables.append(pd.read_csv(out / "forecasts.csv"))
    pd.testing.assert_frame_equal(*tables)
    actual = farm(stop=END + DAY).tz_localize("UTC")[pd.to_datetime(tables[0]["time"])].to_numpy()
    assert (tables[0]["median"] - actual).abs().mean() < 5
    assert all("start_date" in query for query in service.requests)


@pytest.mark.slow
def test_a_week_of_hourly_updates_goes_through_an_outage(service, tmp_path):
    service.now = END + 300
    sc.WindForecaster(**HERE, issue_at="10:00").fit(farm()).save(tmp_path / "farm.model")
    model, seen, asked = sc.load(tmp_path / "farm.model"), [], []
    for hour in range(1, 7 * 24 + 1):
        service.now, service.down = END + hour * HOUR + 300, 24 < hour <= 6 * 24
        service.requests.clear()
        with warnings.catch_warnings(action="ignore"):
            forecast = model.update(farm(END + (hour - 1) * HOUR, END + hour * HOUR)).predict()
        table = forecast.to_frame()
        assert len(table) == 24 and table[["lower", "median", "upper"]].notna().all(axis=None)
        seen.append(" ".join(note for note in forecast.notes if "Open-Meteo" in note))
        asked.append(len(service.requests))
        if hour == 23:
            assert forecast.weather_run == pd.Timestamp("2025-03-20 21:05Z")
    assert sum(asked[:24]) == 8 and not any(seen[:26]) and not any(seen[6 * 24 :])
    assert seen[30].endswith("uses the run issued at 2025-03-21T00:05+00:00.")
    assert "and the fallback from" in seen[4 * 24 + 5] and "the fallback's" in seen[5 * 24]
    assert forecast.weather_run > forecast.issued - pd.Timedelta("4h")
    assert "https://creativecommons.org/licenses/by/4.0/" in forecast.weather_credit


def test_chosen_models_are_fetched_at_every_update(service, tmp_path):
    sc.WindForecaster(**HERE, weather_models="icon_eu").fit(farm()).save(tmp_path / "farm.model")
    later = sc.load(tmp_path / "farm.model").update(farm(END, END + 30 * DAY)).predict()
    assert later.weather_run > pd.Timestamp(END + 29 * DAY, unit="s", tz="UTC")
    assert {query["models"] for query in service.requests} == {"icon_eu"}
    with pytest.raises(InputError, match="Name single models"):
        sc.WindForecaster(**HERE, weather_models="icon_seamless")
    with pytest.raises(InputError, match="icon_moon") as caught:
        sc.WindForecaster(**HERE, weather_models="icon_moon").fit(farm())
    assert "Try again" not in caught.value.message


def test_an_outage_at_the_start_saves_no_model_and_still_forecasts(service, tmp_path, capsys):
    farm().to_csv(path := tmp_path / "farm.csv")
    service.down = True
    words = [path, *FLAGS, "--weather", "open-meteo"]
    status, _, err = run(capsys, "fit", *words, "--out", tmp_path / "farm.model")
    assert status == 2 and "it answered 502" in err and not (tmp_path / "farm.model").exists()
    status, out, err = run(capsys, "forecast", *words)
    assert "fallback's, without weather" in err
    assert status == 0 and len(pd.read_csv(io.StringIO(out))) == 24


def test_a_fleet_shares_requests_and_keeps_no_key(service, tmp_path, capsys, monkeypatch):
    service.key = "s3cret-key"
    monkeypatch.setenv(client.KEY, service.key)
    farm(END - 30 * DAY).to_csv(tmp_path / "farm.csv")
    (tmp_path / "sites.toml").write_text(
        '[defaults]\nkind = "wind"\ntz = "UTC"\nweather = "open-meteo"\nfile = "farm.csv"\n'
        '[sites.a]\nlocation = "48.41,5.59"\n[sites.b]\nlocation = "48.43,5.62"\n'
    )
    for _ in range(2):
        words = ["fleet", tmp_path / "sites.toml", "--out", tmp_path / "out", "--jobs", "1"]
        status, out, err = run(capsys, *words)
        assert status == 0 and service.key not in out + err
    assert len(service.requests) == len({query["start_date"] for query in service.requests}) > 1
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert service.key.encode() not in path.read_bytes()
        assert path.parent.name == "cache" or service.address.encode() not in path.read_bytes()


@pytest.mark.parametrize("kind", ["solar", "load"])
def test_the_other_kinds_take_all_that_is_fetched_for_them(service, kind):
    load = farm(END - 21 * DAY)
    sun = np.maximum(-np.cos((load.index.hour + 0.5) * np.pi / 12), 0)
    readings = (load + 100) * sun if kind == "solar" else load + 100
    with warnings.catch_warnings(action="error", category=sc.SpancastWarning):
        forecast = sc.Forecaster(kind=kind, **HERE | {"location": (48, 0)}).fit(readings).predict()
    assert forecast.weather_run == pd.Timestamp("2025-03-19 20:00Z")
    assert "shortwave_radiation_icon_global" in forecast.made.history.ahead_names


def test_a_plant_with_no_readings_needs_only_its_place_and_capacity(service):
    service.now = END + 300
    for readings in (None, farm(END, END + 2 * DAY) * np.nan):
        model = sc.WindForecaster(**HERE, capacity=50).fit(readings, issued="2025-03-20 00:05")
        forecast = model.predict("2025-03-20 00:05")
        assert set(forecast.to_frame()["source"]) == {"typical curve"}
        assert forecast.weather_run == forecast.issued


def test_nothing_is_sent_unless_it_was_asked_for(service):
    model = sc.WindForecaster(location=HERE["location"], tz="UTC").fit(farm())
    assert model.update(farm(END, END + DAY)).predict().weather_run is None
    with pytest.raises(InputError, match="fitted on other weather"):
        model.update(weather="open-meteo")
    for missing, message in (("location", "Pass location="), ("tz", "Pass tz=")):
        with pytest.raises(InputError, match=message):
            sc.WindForecaster(**HERE | {missing: None}).fit(farm())
    assert not service.requests and model.site.weather_credit is None


def test_what_if_changes_the_forecast_and_not_the_model(service, tmp_path):
    model = sc.WindForecaster(**HERE).fit(farm()).save(tmp_path / "before")
    usual, asked = model.predict(), len(service.requests)
    times = pd.date_range("2025-03-20", periods=72, freq="h", name="time")
    calm, fresh = (
        model.predict(weather=pd.DataFrame({"wind_speed_100m": v, "wind_speed_10m": v}, times))
        for v in (4 + np.sin(np.arange(72)) / 5, 12 + np.sin(np.arange(72)) / 5)
    )
    assert calm.rows["median"].max() < 10 and fresh.rows["median"].min() > 35
    pd.testing.assert_frame_equal(model.predict().to_frame(), usual.to_frame())
    assert usual.weather_run == pd.Timestamp("2025-03-19 20:00Z")
    model.save(tmp_path / "after")
    before, after = (sc.load(tmp_path / name).site.history.feeds for name in ("before", "after"))
    np.testing.assert_array_equal(before["weather"].values, after["weather"].values)
    with pytest.raises(InputError, match="uses none of"):
        model.predict(weather=pd.DataFrame({"rain": 1.0}, times))
    assert len(service.requests) == asked
