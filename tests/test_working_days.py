"""A trader's day and a grid operator's day, each across a clock change, by command and by HTTP."""

import io
import json
import shutil
from contextlib import contextmanager

import generated
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from quick import quick_training  # noqa: F401
from saved_sites import command

from spancast.service.app import create_app

pytestmark = pytest.mark.slow
ZONE = "Europe/Amsterdam"
HOUR = pd.Timedelta("1h")


def at(text):
    return pd.Timestamp(text, tz=ZONE)


def between(table, first, stop):
    return table[(table.index >= at(first)) & (table.index < at(stop))]


def table_of(text):
    table = pd.read_csv(io.StringIO(text), dtype={"site": str})
    for name in {"issued", "time"}.intersection(table):
        table[name] = pd.to_datetime(table[name], utc=True).dt.tz_convert(ZONE)
    return table


def saved(path, table):
    table.to_csv(path, index=table.index.name == "time")
    return path


@contextmanager
def served(folder):
    with TestClient(create_app(folder, "token"), "http://forecasts.example") as client:
        client.auth = "anyone", "token"
        client.event_hooks["response"] = [lambda answer: answer.raise_for_status()]
        yield client


def post(client, route, table):
    return client.post(route, content=table.to_csv(index=table.index.name == "time")).json()


# The trader bids on Saturday for a windy Sunday that has 25 hours.

FARM = generated.wind_farm(75, "1h", "2024-08-16", "UTC", seed=19).tz_convert(ZONE)
FARM = FARM.rename_axis("time")
STOP = pd.DataFrame({"start": ["2024-10-27T01:00+02:00"], "end": ["2024-10-27T05:00+01:00"]})
TRADING = {
    **{"kind": "wind", "tz": ZONE, "capacity": 50, "horizon": "through-tomorrow", "gate": "11:00"},
    **{"imbalance-costs": "30,10", "quantiles": "0.25"},
}


def trade(send, forecast, day_ahead):
    """Play Saturday. Returns the day-ahead file's text, having checked it at each step."""
    power, wind = FARM[["power"]], FARM[["u100", "v100"]]
    send("readings", between(power, "2024-10-26 08:00", "2024-10-26 10:00"))
    early = table_of(day_ahead())
    send("plans", STOP.assign(available=0))
    send("readings", between(power, "2024-10-26 10:00", "2024-10-26 11:00"))
    at_gate, text = table_of(forecast()), day_ahead()
    bids = table_of(text)
    hours = pd.date_range(at("2024-10-27"), at("2024-10-28"), freq="h", inclusive="left")
    assert list(bids["time"]) == list(hours) and len(hours) == 25
    assert set(bids["issued"]) == {at("2024-10-26 11:00")}
    pd.testing.assert_frame_equal(bids, at_gate[-25:].reset_index(drop=True))

    # Being short costs 30 and being long 10, so the cheapest bid is the 10 / 40 quantile.
    np.testing.assert_allclose(bids["bid"], bids["q0.25"], atol=1e-3)
    stopped = bids["time"].between(hours[1], hours[5])
    assert (bids["bid"][stopped] == 0).all() and early["median"][stopped].min() > 1
    assert bids["bid"][~stopped].sum() > 50

    # After the gate the wind drops. The intraday forecast follows, and the bids stand.
    send("readings", between(power, "2024-10-26 11:00", "2024-10-26 13:00"))
    send("weather", between(wind, "2024-10-26 13:00", "2024-10-28") * 0.7)
    later = table_of(forecast())
    assert later["time"].iloc[0] == at("2024-10-26 13:00") and day_ahead() == text
    assert later["median"][-25:].sum() < 0.7 * bids["median"].sum()
    return text


def test_a_traders_day(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    saved("farm.csv", FARM[["power"]][: at("2024-10-26 07:00")])
    saved("wind.csv", FARM[["u100", "v100"]])
    flags = [word for name, value in TRADING.items() for word in (f"--{name}", value)]
    assert (
        command("fit", "farm.csv", "--weather", "wind.csv", *flags, "--out", "farm.spancast") == 0
    )

    def update(kind, table):
        news = [f"--{kind}"] * (kind != "readings") + [saved("new.csv", table)]
        assert command("update", "farm.spancast", *news, "--out", "latest.csv") == 0

    files = tmp_path / "latest.csv", tmp_path / "farm.day-ahead.csv"
    by_command = trade(update, *(path.read_text for path in files))

    settings = "".join(f"{name} = {json.dumps(value)}\n" for name, value in TRADING.items())
    listing = f'[sites.farm]\nfile = "farm.csv"\nweather = "wind.csv"\n{settings}'
    (tmp_path / "sites.toml").write_text(listing)
    assert command("fleet", "sites.toml", "--out", "book", "--jobs", 1, "--pages", "none") == 0
    with served(tmp_path / "book") as client:
        by_http = trade(
            lambda kind, table: post(client, f"/sites/farm/{kind}", table),
            lambda: client.get("/sites/farm/forecast.csv").text,
            lambda: client.get("/sites/farm/day-ahead.csv").text,
        )
        bids = table_of(by_http).set_index("time")["bid"]
        assert table_of(client.get("/day-ahead.csv").text)["bid"].tolist() == bids.tolist()
        as_json = client.get("/sites/farm/day-ahead").json()["rows"]
        assert [row["bid"] for row in as_json] == pytest.approx(bids.tolist())
    assert by_http == by_command

    # On Monday the bids are settled.
    rng, made = np.random.default_rng(0), FARM["power"].copy()
    made[bids.index[1:6]] = 0
    prices = {"day_ahead": rng.uniform(40, 120, 25), "imbalance": rng.normal(80, 150, 25)}
    prices = pd.DataFrame(prices, bids.index).round(2)
    earned = (bids * prices["day_ahead"] + (made[bids.index] - bids) * prices["imbalance"]).sum()
    capsys.readouterr()
    files = "book/farm/day-ahead.csv", saved("made.csv", made.to_frame()), "--tz", ZONE
    assert command("score", *files, "--prices", saved("prices.csv", prices), "--json") == 0
    settled = json.loads(capsys.readouterr().out)["settlement"]
    assert settled["earned"]["bid"] == pytest.approx(earned) and settled["count"] == 25


# The grid operator looks on Saturday at the Sunday that has 23 hours.

LIMITS = {"town": ("high", 10), "village": ("high", 10), "park": ("low", -6), "spare": ("high", 10)}


def feeders():
    """The town passes its limit each evening, and the park at each noon. The others never do."""
    times = pd.date_range(at("2024-02-15"), at("2024-04-01"), freq="h", inclusive="left")
    rng, hours = np.random.default_rng(0), times.hour.to_numpy()
    evening, noon = (np.exp(-(((hours - peak) / 2.5) ** 2)) for peak in (18, 13))
    shapes = {"town": 6 + 6 * evening, "village": 4 + 3 * evening, "park": 2 - 10 * noon}
    table = pd.DataFrame(shapes | {"spare": 3 + evening}, times.rename("time"))
    return (table + rng.normal(0, 0.1, table.shape)).round(3)


def long(table):
    return table.melt(var_name="feeder", value_name="load", ignore_index=False)


def assert_lists_the_overloads(overloads, forecasts, truth):
    """The list names the days that pandas finds in the truth, with chances that fit the rows."""
    expected = {}
    for name, (side, limit) in LIMITS.items():
        beyond = (truth[name] - limit) * (1 if side == "high" else -1)
        if beyond.max() > 0:
            expected[name] = side, limit, beyond.idxmax()
    sunday = overloads[overloads["day"] == "2024-03-31"].set_index("site")
    assert overloads["chance"].is_monotonic_decreasing
    assert set(sunday.index[sunday["chance"] > 0.1]) == set(expected)
    for name, (side, limit, worst) in expected.items():
        row, own = sunday.loc[name], forecasts[forecasts["site"] == name]
        periods = own["above" if side == "high" else "below"]
        assert list(own["time"]) == list(truth.index) and len(own) == 23
        assert (row["side"], row["threshold"]) == (side, limit) and abs(row["time"] - worst) <= HOUR
        assert row["chance"] > 0.9 and periods.max() - 0.02 <= row["chance"] <= periods.sum() + 0.02
        assert row["value"] == pytest.approx(truth[name][worst], abs=0.6)


def test_a_grid_operators_day(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = feeders()
    news, truth = between(table, "2024-03-30 08:00", "2024-03-30 10:00"), table[-23:].copy()
    listing = f'[defaults]\nkind = "load"\ntz = "{ZONE}"\nhorizon = "next-day"\nid = "feeder"\n'
    sites = "".join(
        f"[sites.{name}]\nthreshold{'_low' * (side == 'low')} = {limit}\n"
        for name, (side, limit) in LIMITS.items()
    )

    def run(readings, more=""):
        saved("feeders.csv", long(readings))
        (tmp_path / "sites.toml").write_text(f'{listing}file = "feeders.csv"\n{more}{sites}')
        assert command("fleet", "sites.toml", "--out", "grid", "--jobs", 1, "--pages", "none") == 0
        own = {
            name: table_of((tmp_path / "grid" / name / "forecast.csv").read_text())
            for name in LIMITS
        }
        forecasts = pd.concat(own, names=["site", None]).reset_index("site")
        return table_of((tmp_path / "grid/overloads.csv").read_text()), forecasts

    run(table[: at("2024-03-30 07:00")])
    shutil.copytree("grid", "served")
    assert_lists_the_overloads(*(by_command := run(news)), truth)

    # For Sunday's works, 5 MW is to be switched onto the village.
    switching = pd.DataFrame({"start": ["2024-03-31T08:00"], "end": "2024-03-31T22:00", "shift": 5})
    switched = truth.copy()
    switched.loc[at("2024-03-31 08:00") : at("2024-03-31 21:00"), "village"] += 5
    saved("plans.csv", switching.assign(feeder="village"))
    assert_lists_the_overloads(*(planned := run(news, 'plans = "plans.csv"\n')), switched)

    with served(tmp_path / "served") as client:

        def lists():
            return [table_of(client.get(one).text) for one in ("/overloads.csv", "/forecasts.csv")]

        answer = post(client, "/readings", long(news))
        assert set(answer["sites"]) == set(LIMITS) and not answer["failed"]
        assert_lists_the_overloads(*lists(), truth)
        pd.testing.assert_frame_equal(lists()[0], by_command[0])
        post(client, "/sites/village/plans", switching)
        overloads, forecasts = lists()
        assert_lists_the_overloads(overloads, forecasts, switched)
        pd.testing.assert_frame_equal(overloads, planned[0])

        states = client.get("/sites").json()
        assert [one["name"] for one in states][-1] == "spare" and not states[-1]["overloads"]
        chances = overloads.groupby(["site", "side"])["chance"].max().to_dict()
        listed = {(s["name"], one["side"]): one["chance"] for s in states for one in s["overloads"]}
        families = text_string_to_metric_families(client.get("/metrics").text)
        (gauge,) = (one for one in families if one.name == "spancast_overload_chance")
        metered = {(one.labels["site"], one.labels["side"]): one.value for one in gauge.samples}
        assert listed == pytest.approx(chances) and metered == pytest.approx(chances)
        rows = {one["site"]: one["rows"] for one in client.get("/forecasts").json()["forecasts"]}
        for name, own in forecasts.groupby("site"):
            assert [row["median"] for row in rows[name]] == pytest.approx(own["median"].tolist())
