"""The default load method, on generated towns whose true behaviour is known."""

import json
import re
from datetime import date

import holidays
import numpy as np
import pandas as pd
import pytest
from generated import town_load

import spancast as sc
from spancast.cli.main import main

SPANISH = holidays.country_holidays("ES", years=[2023, 2024])


def forecaster(**options):
    return sc.LoadForecaster(**{"column": "load", "issue_at": "00:00"} | options)


def future_from(table, moment):
    return table.assign(load=table.load.where(table.index < moment))


def backtested(table, days=60, **options):
    """The forecasts of the last days, beside what happened and the same hour a week before."""
    start = table.index[-24 * days]
    rows = sc.backtest(forecaster(**options), table, test_from=start).forecasts
    load = table.load.set_axis(pd.to_datetime(table.index, utc=True))
    times = pd.to_datetime(rows["time"], utc=True)
    rows["actual"], rows["week_ago"] = (load.shift(n).reindex(times).to_numpy() for n in (0, 168))
    return rows.dropna(subset="actual")


def error(rows, column="median"):
    return (rows[column] - rows.actual).abs().mean()


def coverage(rows):
    return rows.actual.between(rows.lower, rows.upper).mean()


@pytest.fixture(scope="module")
def town():
    return town_load(240)


@pytest.fixture(scope="module")
def with_weather(town):
    return backtested(town, known_ahead=["temperature"])


def test_it_beats_last_week_without_weather_and_gains_from_it(town, with_weather):
    blind = backtested(town)
    assert error(with_weather) < 0.75 * error(blind) < 0.6 * error(blind, "week_ago")
    assert 0.85 < coverage(blind) < 0.95 and 0.85 < coverage(with_weather) < 0.95
    assert (set(blind.source), set(with_weather.source)) == ({"readings"}, {"readings+weather"})


@pytest.mark.parametrize("name", ["Temp_F", "x7"])
def test_the_temperature_may_have_any_unit_and_name(town, with_weather, name):
    table = town[["load"]].assign(**{name: 32 + 1.8 * town.temperature})
    rows = backtested(table, known_ahead=[name])
    assert (rows["median"] - with_weather["median"]).abs().mean() < 0.15 * error(with_weather)


def test_load_may_go_negative(town, with_weather):
    rows = backtested(town.assign(load=town.load - 800), known_ahead=["temperature"])
    assert (rows.upper < 0).mean() > 0.1
    assert error(rows) < 1.1 * error(with_weather) and 0.85 < coverage(rows) < 0.95


def test_a_week_is_enough_and_under_two_days_is_refused():
    rows = backtested(town_load(7 + 30), 30, known_ahead=["temperature"])
    assert error(rows) < 0.5 * error(rows, "week_ago") and 0.82 < coverage(rows) < 0.97
    with pytest.raises(sc.InputError, match="2 days"):
        forecaster().fit(town_load(1))


def test_a_week_ahead_the_band_widens_and_holds(town):
    rows = backtested(town, 90, horizon="7d")
    days = dict(list(rows.groupby((rows.time - rows.issued).dt.days)))
    widths = [(days[day].upper - days[day].lower).mean() for day in (0, 1, 6)]
    assert len(days) == 7 and widths == sorted(widths)
    assert all(0.8 < coverage(own) < 0.98 for own in days.values())


@pytest.mark.parametrize("told_by", ["country", "column"])
def test_a_holiday_is_forecast_as_a_day_off(told_by):
    table = town_load(500, start="2023-04-10", tz="Europe/Madrid", holidays=SPANISH)
    table["festivo"] = [int(day in SPANISH) for day in table.index.date]
    options = {
        "country": {"holidays": "ES", "known_ahead": ["temperature"]},
        "column": {"known_ahead": ["temperature", "festivo"]},
    }[told_by]
    model = forecaster(tz="Europe/Madrid", **options).fit(future_from(table, "2024-08-15"))
    # The town uses about 12% less on a day off.
    assert model.predict().to_frame()["median"].mean() == pytest.approx(
        table.load["2024-08-15"].mean(), rel=0.04
    )


@pytest.mark.parametrize("start", ["2023-12-20", "2024-07-18"])
def test_the_days_shape_follows_the_local_clock_through_a_change(start):
    """The same town on a clock that never changes is no easier to forecast."""
    changing, steady = (
        backtested(town_load(112, start=start, tz=tz), 30, tz=tz, known_ahead=["temperature"])
        for tz in ("Europe/Madrid", "UTC")
    )
    offsets = changing.time.map(lambda time: time.utcoffset())
    assert offsets.iloc[-24 * 8] != offsets.iloc[0]
    assert error(changing[-24 * 8 :]) < 1.2 * error(steady[-24 * 8 :])


def test_a_sudden_lasting_drop_is_followed_within_two_weeks(town, with_weather):
    table = town.assign(load=town.load.where(town.index < town.index[-24 * 44], 0.8 * town.load))
    rows = backtested(table, 30, known_ahead=["temperature"])
    assert error(rows) < 1.1 * error(with_weather[-len(rows) :]) and coverage(rows) > 0.85


def test_weather_that_ends_at_noon_still_serves_the_morning(town):
    noon = town.index[-12]
    known = future_from(town, town.index[-24])
    whole, cut = (
        forecaster(known_ahead=["temperature"]).fit(table).predict().to_frame()
        for table in (known, known[known.index < noon])
    )
    assert list(cut.source) == ["readings+weather"] * 12 + ["readings"] * 12
    assert cut["median"][:11].to_numpy() == pytest.approx(whole["median"][:11], rel=0.015)
    assert (cut.upper - cut.lower)[12:].mean() > (whole.upper - whole.lower)[12:].mean()


@pytest.fixture(scope="module")
def explained():
    table, rng = town_load(500, start="2023-01-01"), np.random.default_rng(1)
    table = table.rename(columns={"temperature": "Air temp (F)"})
    table["Air temp (F)"] = 32 + 1.8 * table["Air temp (F)"]
    table["cloud"] = rng.uniform(size=500).repeat(24)
    table["load"] *= 1 + 0.1 * table.cloud
    table[[f"noise {at}" for at in range(5)]] = rng.normal(size=(len(table), 5))
    model = forecaster(known_ahead=list(table.columns[1:]))
    model.fit(future_from(table, table.index[-24]))
    return model, json.loads(json.dumps(model.explain().facts, allow_nan=False)), table


def test_the_reducts_keep_what_matters_and_drop_noise(explained):
    _, facts, table = explained
    assert facts["kept"] == ["Air temp (F)", "cloud"]
    assert facts["dropped"] == list(table.columns[3:])


def test_the_rules_are_true_of_the_data_and_in_its_own_units(explained):
    _, facts, table = explained
    texts = [rule["text"] for rule in facts["rules"]]
    edges = re.findall(r"highest Air temp \(F\) is (?:above|below) ([\d.]+) °F", str(texts))
    low, high = table["Air temp (F)"].rolling(24).max().quantile([0.1, 0.9])
    assert edges and all(low < float(edge) < high for edge in edges)
    cloudy = [text for text in texts if re.search("(IF|AND) (the change in )?cloud", text)]
    assert ("above normal" in cloudy[0]) == bool(re.search("cloud[a-z ]* is above", cloudy[0]))


def test_the_parts_sum_to_the_forecast(explained):
    model, facts, _ = explained
    parts, median = pd.DataFrame(facts["parts"]), model.predict().to_frame()["median"]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(median, rel=1e-6)
    # The remainders must not be what makes the sum right.
    assert (
        parts[["calibration and limits", "latest readings"]].abs().max(axis=None)
        < 0.01 * median.mean()
    )
    assert parts["rules"].abs().max() > 0 and parts["cloud"].abs().max() > 0


def test_missing_weather_and_a_missing_zone_are_pointed_out(tmp_path, capsys):
    table = town_load(30, tz="UTC")
    future_from(table, table.index[-10]).to_csv(file := tmp_path / "load.csv")
    assert main(["forecast", str(file), "--kind", "load", "--known-ahead", "temperature"]) == 0
    said = capsys.readouterr().err
    assert 'no "temperature" for 14 of the 24 periods, the first at 2024-01-31T00:00' in said
    assert "pass --tz" in said


def test_a_day_off_that_moves_with_easter_is_learned():
    mondays = [date(2022, 4, 18), date(2023, 4, 10), date(2024, 4, 1)]
    table = town_load(830, start="2022-01-01", holidays=mondays)
    model = forecaster(known_ahead=["temperature"]).fit(future_from(table, "2024-04-01"))
    # An ordinary Monday would be about 12% higher.
    assert model.predict().to_frame()["median"].mean() < 1.07 * table.load["2024-04-01"].mean()


def test_the_errors_of_its_first_weeks_are_not_remembered_as_holidays():
    table = town_load(390, start="2023-10-17")
    rows = backtested(table, 5, known_ahead=["temperature"])
    assert (rows["median"] - rows.actual).groupby(rows.issued).mean().abs().max() < 17


def test_weather_that_starts_late_comes_into_use(town):
    table = town.assign(temperature=town.temperature.where(town.index > town.index[-24 * 70]))
    assert set(backtested(table, known_ahead=["temperature"]).source[-24 * 30 :]) == {
        "readings+weather"
    }


def test_the_calibration_is_told_the_sites_own_weekend():
    times = pd.date_range("2024-01-01", periods=100 * 24, freq="h")
    is_off, noise = times.day_of_week.isin([4, 5]), np.random.default_rng(0).normal(size=len(times))
    load = 100 - 10 * np.cos(times.hour * np.pi / 12) - 30 * is_off + np.where(is_off, 4, 1) * noise
    engine = sc.LoadForecaster().fit(pd.Series(load, times)).site.engine
    week = engine.now + 3600 * np.arange(7 * 24)[None]
    issues = engine.schedule.issues(week[:, 0], week[:, 0], week)
    is_weekend = engine.forecast_for(issues).raw.is_weekend[0]
    assert set(pd.to_datetime(week[0, is_weekend], unit="s").day_name()) == {"Friday", "Saturday"}
