"""`--horizon through-tomorrow`, and thresholds on both sides."""

import numpy as np
import pandas as pd
import pytest
from generated import town_load

import spancast as sc
from spancast.history.clock import Clock, moments_of
from spancast.methods.schedule import is_day_ahead_row

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
ZONE = "Europe/Madrid"
EXPORTING = town_load(20, "15min")["load"] - 850


@pytest.fixture(scope="module")
def across_a_clock_change():
    load = town_load(24, start="2024-10-06", tz=ZONE)["load"]
    model = sc.LoadForecaster(horizon="through-tomorrow")
    return sc.backtest(model, load, test_from="2024-10-25").forecasts


def test_each_issue_runs_from_now_to_the_end_of_the_next_local_day(across_a_clock_change):
    assert across_a_clock_change["issued"].min() == pd.Timestamp("2024-10-25", tz=ZONE)
    lengths = set()
    for issued, rows in across_a_clock_change.groupby("issued"):
        end = (issued.tz_localize(None).normalize() + pd.Timedelta("2D")).tz_localize(ZONE)
        assert rows["time"].tolist() == list(pd.date_range(issued, end, freq="h"))[:-1]
        lengths.add(len(rows))
    assert (min(lengths), max(lengths)) == (25, 49)


def test_the_day_ahead_rows_are_tomorrows_in_the_last_issue_by_the_gate(across_a_clock_change):
    rows = across_a_clock_change
    moments = (moments_of(rows[name]) for name in ("issued", "time"))
    found = is_day_ahead_row(*moments, Clock(ZONE), "11:30")
    is_tomorrow = rows["time"].dt.date > rows["issued"].dt.date
    assert found.any() and (found == (is_tomorrow & (rows["issued"].dt.hour == 11))).all()


def test_the_chances_on_both_sides_and_the_daily_lows_agree_with_the_scenarios():
    model = sc.LoadForecaster(threshold=100, threshold_low=-150, scenarios=1000, horizon="next-day")
    forecast = model.fit(EXPORTING).predict()
    table, day = forecast.to_frame(), forecast.peaks().iloc[0]
    paths = forecast.scenarios().pivot(index="time", columns="scenario", values="value")
    np.testing.assert_allclose(table["below"], (paths < -150).mean(axis=1), atol=0.002)
    np.testing.assert_allclose(table["above"], (paths > 100).mean(axis=1), atol=0.002)
    assert ((table["below"] > 0.05) & (table["below"] < 0.95)).any()
    lows = paths.min()
    assert day["below"] == pytest.approx((lows < -150).mean())
    wanted = lows.quantile([0.05, 0.5, 0.95])
    np.testing.assert_allclose(day[["low_lower", "low_median", "low_upper"]].tolist(), wanted, 1e-5)
    assert day["low_time"] in paths.idxmin().mode().tolist()


def test_a_negative_threshold_is_a_limit_on_export():
    model = sc.LoadForecaster(threshold=-150)
    assert (model.threshold, model.threshold_low) == (None, -150)
    assert sc.LoadForecaster(threshold=-5, threshold_low=-150).threshold == -5
    with pytest.raises(sc.InputError, match="give a value under"):
        sc.LoadForecaster(threshold=5, threshold_low=10)


@pytest.mark.parametrize(
    ("options", "period"),
    [({"threshold_low": -150}, "15min"), ({"threshold": 1, "period": "1h"}, "1h"), ({}, "1h")],
)
def test_with_a_threshold_the_default_period_is_the_readings_own_step(options, period, tmp_path):
    model = sc.LoadForecaster(**options).fit(EXPORTING[: 96 * 9]).save(tmp_path / "m.spancast")
    for one in (model, sc.load(tmp_path / "m.spancast")):
        assert one.period == period
        assert one.predict().to_frame()["time"].diff().max() == pd.Timedelta(period)
