"""What a trader and a grid operator ask of a backtest or an archive, checked against pandas."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from quick import quick_training  # noqa: F401
from saved_sites import command

import spancast as sc

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
ZONE = "Europe/Berlin"


def test_overload_warnings_have_their_precision_and_recall_on_both_sides():
    load = town_load(45)["load"]
    load = 200 * (load - load.mean()) / load.std() / 1.3
    limits = {"threshold": 150, "threshold_low": -190}
    result = sc.backtest(
        sc.LoadForecaster(issue_at="00:00", **limits), load, test_from="2024-01-25"
    )
    rows = result.forecasts.dropna(subset="actual")
    for side, over in (("above", rows["actual"] > 150), ("below", rows["actual"] < -190)):
        assert 0 < over.mean() < 0.3
        for found in result.scores["threshold"][side]["warnings"]:
            warned = rows[side] >= found["chance"]
            assert (found["warned"], found["right"]) == (warned.sum(), (warned & over).sum())
            assert found["recall"] == pytest.approx(warned[over].mean())
        days = result.scores["peaks"][side]["warnings"][0]
        assert days["events"] == over.groupby(rows["time"].dt.date).any().sum()
        assert f"{over.mean():.1%} of the periods were {side}" in result.verdict
        assert re.search(f"of {days['events']} days? {side} the threshold .recall", result.verdict)
    assert "Chance of a day below" in result.page().html("")


def test_one_model_is_scored_intraday_and_day_ahead_and_settled_at_its_gate():
    load = town_load(26, start="2024-10-05", tz=ZONE)["load"]
    prices = pd.DataFrame({"day_ahead": 50.0, "short": 80.0, "long": 40.0}, load.index)
    model = sc.LoadForecaster(horizon="through-tomorrow", gate="11:00", imbalance_costs="30,10")
    result = sc.backtest(model, load, test_from="2024-10-24", prices=prices)
    rows = result.forecasts.dropna(subset="actual")
    errors, issued = (rows["median"] - rows["actual"]).abs(), rows["issued"].dt
    at_gate = (issued.hour == 11) & (issued.date < rows["time"].dt.date)
    intraday = rows["time"] - rows["issued"] < pd.Timedelta("6h")
    found = result.scores["horizons"]
    assert found["day_ahead"]["mae"] == pytest.approx(errors[at_gate].mean())
    assert found["intraday"]["mae"] == pytest.approx(errors[intraday].mean())
    lacking = (rows["actual"] - rows["bid"])[at_gate]
    paid = 50 * rows["bid"][at_gate] + np.where(lacking > 0, 80, 40) * lacking
    assert result.scores["settlement"]["earned"]["bid"] == pytest.approx(-paid.sum())
    again = sc.score(result.forecasts, load, gate="11:00", prices=prices)
    assert again.scores["settlement"]["earned"] == result.scores["settlement"]["earned"]


def test_a_live_archive_is_settled_on_its_bids(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load = town_load(17, start="2024-03-16", tz=ZONE)["load"]
    pd.DataFrame({"spot": 50.0, "imbalance": 70.0}, load.index).to_csv("prices.csv")
    options = {"horizon": "next-day", "issue_at": "10:00", "imbalance_costs": "30,10"}
    sc.LoadForecaster(**options).fit(load[:"2024-03-29 09:00"]).save("town.spancast")
    for day in (29, 30, 31):
        load[: f"2024-03-{day} 09:00"].to_csv("town.csv")
        assert command("update", "town.spancast", "town.csv") == 0
    load.to_csv("town.csv")
    capsys.readouterr()
    assert command("score", "town.archive.csv", "town.csv", "--prices", "prices.csv", "--json") == 0
    found = json.loads(capsys.readouterr().out)["settlement"]
    bids = pd.read_csv("town.archive.csv")["bid"].to_numpy()
    paid = 50 * bids + 70 * (load["2024-03-30":"2024-04-01"].to_numpy() - bids)
    assert (found["count"], found["earned"]["bid"]) == (71, pytest.approx(-paid.sum()))


def test_a_limit_without_issue_times_is_named_and_the_rest_is_scored_without_it():
    farm = wind_farm(30, "1h")[["power"]]
    is_curtailed = farm.index.hour.isin([11, 12, 13]) & (farm.index.day % 2 == 0)
    farm["setpoint"] = np.where(is_curtailed, 0, 50)
    farm["power"] = farm.min(axis=1)
    model = sc.WindForecaster(column="power", limit="setpoint")
    result = sc.backtest(model, farm, test_from="2024-03-22")
    rows = result.forecasts.join(farm["setpoint"], on="time").query("setpoint > 0")
    mae = (rows["median"] - rows["actual"]).abs().mean()
    assert result.scores["without_limit"]["mae"] == pytest.approx(mae)
    assert mae > result.scores["mae"] and "give them with curtailed=" in result.verdict
