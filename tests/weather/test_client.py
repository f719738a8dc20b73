"""Requests to the stand-in for Open-Meteo: what comes back, and what happens when it fails."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from open_meteo_stand_in import DAY, HOUR, LIMITS, MODELS, made_up, refusal, seconds

from spancast.notes import collected
from spancast.weather import answers, client
from spancast.weather.answers import Denied, Unavailable
from spancast.weather.open_meteo import Order, models_in

NOW = seconds("2025-03-20 10:20")
WIND = Order((48.45, 5.59), "wind", 2 * DAY)
SPEED = "wind_speed_100m_icon_global"


@pytest.fixture(autouse=True)
def at_a_fixed_time(service):
    service.now = NOW


@pytest.fixture
def free(service, monkeypatch):
    """The stand-in, with the free service's limits on both sides."""
    monkeypatch.setattr(client.Service, "is_free", True)
    service.limited = True


def test_no_past_value_is_issued_before_its_run_was_out(service):
    service.runs = lambda variable, model, begun, times: (begun - NOW) / HOUR
    runs = WIND.past_runs(NOW - 20 * DAY, NOW)
    begun = NOW + (runs[SPEED] * HOUR).round(-2)
    np.testing.assert_allclose(runs["issued"], begun + 14 * HOUR, atol=100)
    assert runs["issued"].max() == seconds("2025-03-20 08:00")
    assert set(runs.groupby("issued").size()) == {18} and runs["issued"].nunique() == 80


@pytest.mark.parametrize("models", [("ecmwf_ifs025",), ("icon_eu", "gfs_global")])
@pytest.mark.parametrize("kind", ["wind", "solar"])
def test_a_later_run_changes_no_value_that_was_issued_before_it_was_out(service, models, kind):
    changed, tables = seconds("2025-03-10"), []
    for place, size in enumerate((0, 100)):
        service.runs = lambda _, model, begun, times, size=size: 5.0 + size * (begun >= changed)
        tables.append(Order((place, 0), kind, DAY, models).past_runs(NOW - 20 * DAY, NOW))
    touched = (tables[0] != tables[1]).any(axis=1)
    assert tables[1]["issued"][touched].min() == changed + 8 * HOUR


def test_a_saved_model_of_seamless_columns_gets_one_global_model_under_each_name(service):
    columns = ["wind_speed_100m_icon_seamless", "wind_speed_10m_ncep_gfs_seamless"]
    order = Order((48, 5), "wind", 2 * DAY, models_in(columns, "wind"))
    service.runs = lambda _, model, begun, times: np.full(len(times), len(model) * 1.0)
    for runs in (order.present_run(), order.past_runs(NOW - 9 * DAY, NOW)):
        assert runs[columns].drop_duplicates().to_numpy().tolist() == [[11, 10]]
    assert models_in([*columns, "u100"], "wind") == ()


def test_a_standard_key_is_told_which_plan_it_needs(service, monkeypatch):
    service.key, service.standard_plan = "key-1", True
    monkeypatch.setenv(client.KEY, service.key)
    with pytest.raises(Denied, match="need a key of the Professional"):
        WIND.past_runs(NOW - 20 * DAY, NOW)
    assert len(service.requests) == 1 and len(WIND.present_run())


def test_a_single_run_that_breaks_off_costs_only_itself(service):
    service.runs = lambda _, model, begun, times: times * (0.0 if model == "ecmwf_ifs" else np.nan)
    service.broken_runs = {seconds("2025-03-19 12:00")}
    runs = WIND.past_runs(NOW - 2 * DAY, NOW)
    begun = [seconds(one) for one in ("2025-03-20", "2025-03-19", "2025-03-18 12:00")]
    assert (runs["issued"].unique() - 8 * HOUR).tolist() == begun
    assert sum("run" in query for query in service.requests) == 4


def test_one_models_failure_costs_only_that_model(service):
    sound = Order((1, 1), "wind", 2 * DAY).present_run()
    service.broken_models = {"ecmwf_ifs025"}
    with collected() as notes:
        run = WIND.present_run()
        service.requests.clear()
        Order((2, 2), "wind", 2 * DAY).present_run()
    assert run[SPEED].equals(sound[SPEED]) and run[SPEED].equals(
        run["wind_speed_100m_ecmwf_ifs025"]
    )
    assert run["wind_speed_100m_gfs_global"].equals(sound["wind_speed_100m_gfs_global"])
    assert "failed for ecmwf_ifs025" in notes[0]
    assert [query["models"] for query in service.requests] == ["icon_global", "gfs_global"]
    service.broken_models, service.now = MODELS, NOW + HOUR
    with pytest.raises(Unavailable, match='answered 500, "Something went wrong"'):
        WIND.present_run()


@pytest.mark.parametrize("is_public", [True, False])
def test_wind_runs_begin_where_the_archive_has_hub_heights(service, monkeypatch, is_public):
    monkeypatch.setattr(client.Service, "is_public", is_public)
    monkeypatch.setattr(client.Service, "url", lambda self, host: f"{service.address}/v1/forecast")
    service.has_single_runs = False
    runs = WIND.past_runs(seconds("2024-01-01"), seconds("2024-03-10"))
    assert runs["time"].min() == seconds("2024-02-15") and runs.notna().all(axis=None)
    stood_in = runs[SPEED] == runs["wind_speed_100m_ecmwf_ifs025"]
    early = runs["time"] < seconds("2024-03-05")
    assert stood_in[early].all() and stood_in[~early].mean() < 0.2
    assert (service.requests[0]["start_date"] > "2024-02") == is_public


def test_temperature_is_of_the_sites_own_height(service):
    level = Order((40, 8), "load", DAY).present_run()["temperature_2m_icon_global"]
    service.height = lambda north, east: abs(north - 46.6243) * 40_000  # a valley's floor
    valley = Order((46.6243, 8.0414), "load", DAY).present_run()["temperature_2m_icon_global"]
    assert valley.equals(level)


def test_a_lock_that_is_never_released_is_an_outage(service, free, monkeypatch):
    WIND.present_run()
    monkeypatch.setattr(client, "LOCK_PATIENCE", 0.05)
    service.now += HOUR
    with FileLock(Path(os.environ[client.CACHE], "turn.lock")):
        for _ in range(2):
            with pytest.raises(Unavailable, match="another program holds"):
                WIND.present_run()
            monkeypatch.setattr(client, "LOCK_PATIENCE", 1000)
    assert len(WIND.present_run())


def test_single_runs_fill_the_holes_of_the_previous_runs(service):
    hole = seconds("2025-03-10")

    def with_a_hole(variable, model, begun, times):
        lost = (model != "ecmwf_ifs") & (abs(times - hole) < DAY)
        return np.where(lost, np.nan, made_up(variable, model, begun, times))

    service.runs = with_a_hole
    runs = WIND.past_runs(NOW - 20 * DAY, NOW)
    asked = [seconds(query["run"]) for query in service.requests if "run" in query]
    assert sorted(asked) == list(range(hole - 84 * HOUR, hole + 1, 12 * HOUR))
    run = runs[runs["issued"] == hole - DAY + 8 * HOUR].set_index("time")[SPEED]
    assert run[hole] == made_up(SPEED, "ecmwf_ifs", hole - DAY, np.array(hole)).round(2)
    service.has_single_runs = False
    assert hole not in Order((1, 1), "wind", 2 * DAY).past_runs(NOW - 20 * DAY, NOW)["time"].values


def test_irradiance_is_put_in_the_middle_of_its_hour():
    run = Order((48, 5), "solar", DAY).present_run()
    assert set(run["time"] % HOUR) == {HOUR // 2} and set(run["issued"]) == {NOW}
    ends = run["time"].to_numpy() + HOUR // 2
    sent = made_up("shortwave_radiation", "icon_global", seconds("2025-03-20"), ends).round(2)
    np.testing.assert_array_equal(run["shortwave_radiation_icon_global"], sent)


def test_nulls_are_filled_from_another_model_or_refused(service):
    service.runs = lambda name, model, *when: (
        made_up(name, model, *when) * (np.nan if model == "icon_global" else 1)
    )
    run = WIND.present_run()
    assert run[SPEED].equals(run["wind_speed_100m_ecmwf_ifs025"]) and run.notna().all(axis=None)
    service.runs, service.now = lambda *given: given[-1] * np.nan, NOW + HOUR
    with pytest.raises(Unavailable, match="no values"):
        WIND.present_run()


CUT = '{"hourly":{"time":[1742428800,Unexpected error while streaming data'
UNEVEN = '{"hourly":{"time":[1742428800],"wind_speed_100m_icon_global":[]}}'


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((503, refusal("Something\nwent wrong")), 'answered 503, "Something went wrong"'),
        ((200, CUT), "broken"),
        ((200, UNEVEN), "broken"),
        ((200, "[]"), "broken"),
        ((429, refusal("Too many concurrent requests")), "answered 429"),
        ((429, refusal(LIMITS[60][1])), "this minute is used up"),
        ("hang", "did not answer within"),
    ],
)
def test_a_failure_is_tried_again_and_then_left_alone(service, monkeypatch, fault, message):
    if fault == "hang":
        monkeypatch.setattr(client, "TIMEOUT", 0.4)
    service.faults.extend([fault] * (client.TRIES + 1))
    for place in (1, 2):
        with pytest.raises(Unavailable, match=message):
            Order((place, 0), "wind", DAY).present_run()
    assert len(service.requests) == client.TRIES
    service.now += 301
    monkeypatch.setattr(client, "TIMEOUT", 20)
    assert len(WIND.present_run())


@pytest.mark.parametrize("window", [HOUR, DAY])
def test_a_limit_that_others_used_up_is_left_alone_until_it_ends(service, window):
    service.faults.append((429, refusal(LIMITS[window][1])))
    end = (NOW // window + 1) * window
    for service.now in (NOW, end - 1):
        with pytest.raises(Unavailable, match="used up"):
            WIND.present_run()
    service.now = end
    assert len(WIND.present_run()) and len(service.requests) == 2


def test_a_closed_port(service, monkeypatch):
    server = service.serve()
    server.shutdown()
    server.server_close()
    monkeypatch.setenv(client.ADDRESS, service.address)
    with pytest.raises(Unavailable, match="could not be reached"):
        WIND.present_run()


def test_weights_are_those_of_the_price_list():
    assert [answers.weight_of(*size) for size in [(3, 7), (15, 14), (15, 28)]] == [1, 1.5, 3]


def test_the_limits_are_kept_by_waiting_and_then_by_stopping(service, free, monkeypatch):
    for window, limit in ((60, 10), (HOUR, 30)):
        monkeypatch.setitem(answers.FREE_LIMITS, window, limit)
    with pytest.raises(Unavailable, match="this hour is used up"):
        WIND.past_runs(NOW - 200 * DAY, NOW)
    by_minute = [spent for (window, _), spent in service.spent.items() if window == 60]
    assert by_minute == pytest.approx([8.1, 8.1, 8.1, 5.4])
    service.now += HOUR
    assert WIND.past_runs(NOW - 200 * DAY, NOW)["issued"].nunique() >= 800
    assert len({query["start_date"] for query in service.requests}) == len(service.requests)


def test_processes_that_ask_the_same_share_one_request(service):
    code = (
        "from spancast.weather.open_meteo import Order; import sys;"
        "Order((float(sys.argv[1]), 5.6), 'wind', 3600)"
        f".past_runs({NOW - 60 * DAY}, {NOW - 20 * DAY})"
    )
    workers = [subprocess.Popen([sys.executable, "-c", code, at]) for at in ("48.41", "48.44")]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert len(service.requests) == len({query["start_date"] for query in service.requests}) > 2


def test_a_damaged_or_unwritable_cache_costs_only_a_request(service, monkeypatch, tmp_path):
    first = WIND.present_run()
    for path in Path(os.environ[client.CACHE]).glob("*.json*"):
        path.write_bytes(path.read_bytes()[:40])
    assert WIND.present_run().equals(first)
    (tmp_path / "file").touch()
    monkeypatch.setenv(client.CACHE, str(tmp_path / "file" / "cache"))
    assert WIND.present_run().equals(first) and len(service.requests) == 3


def test_the_key_is_sent_and_never_shown(service, monkeypatch, caplog):
    service.key = "right-key"
    monkeypatch.setenv(client.KEY, "wrong/key")
    with caplog.at_level(logging.DEBUG), pytest.raises(Unavailable, match="is invalid") as caught:
        WIND.present_run()
    assert service.requests[0]["apikey"] == "wrong/key" and len(service.requests) == 1
    assert "apikey=hidden" in caplog.text and "wrong" not in caplog.text + str(caught.value)


def test_the_public_addresses(tmp_path):
    assert client.Service("", "", tmp_path).url("api") == "https://api.open-meteo.com/v1/forecast"
    paid = client.Service("", "key", tmp_path).url("previous-runs-api")
    assert paid == "https://customer-previous-runs-api.open-meteo.com/v1/forecast"
