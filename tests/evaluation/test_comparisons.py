"""A comparison counts every period that both forecast, whatever the two files look like."""

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm

import spancast as sc

HOUR = pd.Timedelta("1h")


def day_ahead(actual, noise, rng, issue_hour):
    """One forecast for each period after the third week, issued on the day before."""
    times = actual.index[actual.index >= actual.index[0] + pd.Timedelta("21D")]
    eve = times.tz_localize(None).normalize() - pd.Timedelta("1D")
    issued = (eve + issue_hour * HOUR).tz_localize(times.tz)
    point = actual[times].to_numpy() + rng.normal(0, noise, len(times))
    return pd.DataFrame({"issued": issued, "time": times, "forecast": point})


def errors(table, actual):
    return (table.set_index("time")["forecast"] - actual).abs().dropna()


@pytest.mark.parametrize("seed", range(8))
def test_day_ahead_files_are_compared_on_every_period_that_both_have(seed):
    rng = np.random.default_rng(seed)
    zone, step = [None, "Europe/Madrid", "America/Denver"][seed % 3], ["1h", "15min"][seed % 2]
    load = town_load(55, step, "2024-02-15", zone, seed)["load"]
    ours = day_ahead(load, 10, rng, rng.integers(8, 12))
    theirs = day_ahead(load, 5, rng, rng.choice([0, 5, 17]))
    ours, theirs = (table[rng.random(len(table)) > 0.03] for table in (ours, theirs))
    read = load[rng.random(len(load)) > 0.02]
    given = theirs.drop(columns="issued") if seed % 4 < 2 else theirs

    result = sc.score(ours, read, against=given)
    both = pd.concat([errors(ours, read), errors(theirs, read)], axis=1, join="inner")
    against, shared = result.scores["against"], ours["time"].isin(theirs["time"]).sum()
    assert against["count"] == len(both)
    assert [against[side]["mae"] for side in ("ours", "theirs")] == pytest.approx(list(both.mean()))
    assert against["left_out"] == {
        "only_ours": len(ours) - shared,
        "only_theirs": len(theirs) - shared,
        "unread": shared - len(both),
    }
    assert result.verdict.startswith("The forecast table is worse than the other table")
    assert f"leaves out {len(ours) - shared} periods that only the forecast" in result.verdict
    drawn = {trace["name"]: trace["y"] for trace in result.figures["both"]["data"]}
    point = theirs.set_index("time")["forecast"][both.index].to_numpy()
    assert drawn["the other table"][~np.isnan(drawn["the other table"])] == pytest.approx(point)


@pytest.mark.parametrize("seed", range(6))
def test_stamps_that_are_off_are_named_before_any_winner(seed):
    rng = np.random.default_rng(seed)
    load = town_load(50, seed=seed)["load"]
    hours = [1, -1, 2, -2, 7, 1][seed]
    ours, theirs = (day_ahead(load, noise, rng, 10).drop(columns="issued") for noise in (15, 5))
    tables = [ours, theirs.assign(time=theirs["time"] + hours * HOUR)][:: 1 if seed < 5 else -1]
    result = sc.score(tables[0], load, against=tables[1])
    name = "other" if seed < 5 else "forecast"
    way = "late" if hours > 0 else "early"
    assert result.verdict.startswith(f"The stamps of the {name} table look {abs(hours)} h {way}")
    assert "beats" not in result.verdict and "is worse" not in result.verdict


def test_a_wind_forecast_that_is_an_hour_off_is_mostly_named_and_a_sound_one_never():
    named = dict.fromkeys([-1, 0, 1], 0)
    for seed in range(6):
        rng = np.random.default_rng(seed)
        power = wind_farm(120, "1h", seed=seed)["power"]
        table = day_ahead(power, 0, rng, 10).drop(columns="issued")
        # A weather model misses the hourly gusts, and its errors last for many hours.
        slow = pd.Series(rng.normal(size=len(table))).ewm(halflife=6).mean()
        table["forecast"] = table["forecast"].rolling(7, 1, center=True).mean()
        table["forecast"] += 0.2 * power.std() * slow / slow.std()
        for hours in named:
            notes = sc.score(table.assign(time=table["time"] + hours * HOUR), power).notes
            named[hours] += "stamps-doubtful" in [note.code for note in notes]
    assert named[0] == 0 and min(named[-1], named[1]) >= 4, named


def test_stamps_that_are_off_in_summer_only_are_named():
    load = town_load(150, start="2024-01-01", tz="Europe/Madrid")["load"]
    table = day_ahead(load, 5, np.random.default_rng(0), 10).drop(columns="issued")
    table["time"] = table["time"].dt.tz_localize(None).dt.tz_localize("Etc/GMT-1")
    assert "look 1 h late from 2024-04-01" in sc.score(table, load).verdict


@pytest.mark.parametrize("seed", range(6))
def test_sound_stamps_are_not_doubted_though_the_forecast_is_poor_or_trails_the_readings(seed):
    power = wind_farm(60, seed=seed).resample("1h").mean()["power"]
    lead = [1, 2, 3, 6, 24, 48][seed]
    table = power.shift(lead).dropna().rename("forecast").reset_index()
    table["issued"] = table["time"] - (lead - 1) * HOUR
    assert "stamps-doubtful" not in [note.code for note in sc.score(table, power).notes]


def test_each_file_has_its_own_stamps_zone_and_column():
    load = town_load(40, start="2024-03-01", tz="Europe/Madrid")["load"]
    table = day_ahead(load, 10, np.random.default_rng(0), 10).drop(columns="issued")
    ours = table.assign(time=table["time"].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None))
    theirs = table.assign(time=table["time"].dt.tz_convert(None) + HOUR, acme=table["forecast"])
    own = {"against_stamps": "end", "against_tz": "UTC", "against_column": "acme"}
    result = sc.score(
        ours, load, against=theirs.assign(forecast=0), forecast_tz="Asia/Tokyo", **own
    )
    against = result.scores["against"]
    assert against["count"] == len(table)
    assert against["ours"]["mae"] == against["theirs"]["mae"] == result.scores["mae"]
    assert against["ours"]["mae"] == pytest.approx(errors(table, load).mean())
    with pytest.raises(sc.InputError, match='against_tz="Mars"'):
        sc.score(table, load, against=theirs, against_tz="Mars")
