import pandas as pd
import pytest
from generated import town_load

import spancast as sc

LOAD = town_load(50, start="2024-04-01", tz="Europe/Madrid")["load"]
THRESHOLD = round(LOAD.resample("D").max()[-20:].median())


@pytest.fixture(scope="module")
def result():
    model = sc.LoadForecaster(threshold=THRESHOLD, horizon="next-day", issue_at="10:00", unit="MW")
    return sc.backtest(model, LOAD, test_from="2024-05-01")


def test_means_and_chances_are_scored_as_their_columns_say(result):
    table = result.forecasts.assign(
        actual=LOAD.reindex(result.forecasts["time"]).to_numpy()
    ).dropna()
    mean, above = result.scores["mean"], result.scores["threshold"]["above"]
    assert mean["energy_bias"] == pytest.approx(table["mean"].sum() / table["actual"].sum() - 1)
    passed = table["actual"] > THRESHOLD
    assert above["forecast"] == pytest.approx(((table["above"] - passed) ** 2).mean())
    assert (above["rate"], above["mean_chance"]) == pytest.approx(
        (passed.mean(), table["above"].mean())
    )
    assert sum(row["count"] for row in above["reliability"]) == len(table)
    assert "energy" in result.verdict and "Brier score" in result.verdict


def test_daily_peaks_are_scored_as_they_were_forecast(result):
    peaks, actual = result.scores["peaks"], LOAD.resample("D").max()
    tested = actual["2024-05-02":]
    assert peaks["count"] == len(tested)
    assert peaks["mae"]["last_week"] == pytest.approx(actual.diff(7)["2024-05-02":].abs().mean())
    assert peaks["above"]["rate"] == pytest.approx((tested > THRESHOLD).mean())
    assert {"Threshold", "Daily peaks"} <= {section.title for section in result.page().sections}

    options = {"threshold": THRESHOLD, "horizon": "next-day", "issue_at": "10:00"}
    one_day = sc.backtest(sc.LoadForecaster(**options), LOAD[:"2024-05-02"], test_from="2024-05-01")
    live = sc.LoadForecaster(**options).fit(LOAD, issued="2024-05-01")
    live.update(issued="2024-05-01 10:00")
    (peak,) = live.predict().peaks().itertuples()
    scored = one_day.scores["peaks"]
    assert scored["bias"] == pytest.approx(peak.median - tested.iloc[0])
    assert scored["time_right"] == (
        peak.time == pd.Timestamp(LOAD["2024-05-02":"2024-05-02"].idxmax())
    )


def test_climatology_knows_the_hour_of_an_event_that_comes_every_day():
    load = LOAD + 5000 * (LOAD.index.hour == 18)
    model = sc.LoadForecaster(threshold=4000, horizon="next-day", issue_at="10:00")
    scores = sc.backtest(model, load, test_from="2024-05-10").scores
    assert scores["threshold"]["above"]["climatology"] < 0.005
