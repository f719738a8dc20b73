"""Each part of the load model has a test that fails without it."""

from functools import cache

import numpy as np
import pandas as pd
from generated import town_load

import spancast as sc
from spancast.demo.generated import wander


def backtested(table, days, **options):
    model = sc.LoadForecaster(column="load", **options)
    result = sc.backtest(
        model, table, test_from=table.index[-1].ceil("D") - pd.Timedelta(days=days)
    )
    rows = result.forecasts.dropna(subset="actual")
    return rows.assign(
        miss=rows["median"] - rows.actual, width=rows.upper - rows.lower
    ), result.model


@cache
def quarter_hours():
    """A pump runs in the first quarter of each hour, and the noise lasts about an hour."""
    table = town_load(40, "15min")[["load"]]
    table["load"] += 60 * (table.index.minute == 0)
    table["load"] += 25 * wander(np.random.default_rng(0), len(table), 6)
    return backtested(table, 4, period="15min", horizon="3h")[0]


def test_the_shape_within_the_hour_is_learned():
    rows = quarter_hours()
    assert rows.miss.groupby(rows.time.dt.minute).mean().abs().max() < 15


def test_the_latest_readings_within_the_hour_correct_the_next_quarter():
    rows = quarter_hours()
    errors = rows[rows.time == rows.issued].miss.abs().groupby(rows.issued.dt.minute).mean()
    # Both of these issues have the same whole hours to go by.
    assert errors[45] < 1.25 * errors[0]


@cache
def town():
    """Heat matters on working afternoons alone, and evenings are noisy."""
    table = town_load(230, start="2024-03-01")
    hour, working = table.index.hour, table.index.day_of_week < 5
    table["load"] += 150 * ((table.temperature > 24) & working & (hour >= 12))
    noise = np.random.default_rng(0).normal(0, 50, len(table))
    table["load"] += noise * hour.isin([20, 21])
    return backtested(table, 60, known_ahead=["temperature"], horizon="12h")


def test_a_days_first_hours_correct_the_rest():
    rows = town()[0][lambda rows: rows.time.dt.hour == 9]
    errors = rows.miss.abs().groupby(rows.issued.dt.hour).mean()
    assert errors[9] < 0.7 * errors[0]


def test_the_band_is_wide_in_the_hours_that_are_hard():
    rows = town()[0]
    widths = rows.width.groupby(rows.time.dt.hour).mean()
    assert widths[20] > 2 * widths[3]


def test_each_member_of_the_ensemble_keeps_learning():
    table = town_load(170)
    model = sc.LoadForecaster(known_ahead="temperature", issue_at="00:00").fit(table[:-96])

    def weights():
        hourly = model.site.engine.recipe.ensemble.model
        return [hourly.ridge.weights.copy(), hourly.network.linear_weights().copy()]

    before = weights()
    model.update(table)
    assert not any(map(np.allclose, weights(), before))


def test_the_fallback_is_rehearsed_before_the_weather_first_fails():
    track = town()[1].site.engine.track
    without_weather = 2 * town()[1].site.sources.index("readings")
    assert set(town()[0].source) == {"readings+weather"}
    assert track.calibration.calibrator.counts[without_weather].sum() > 10
