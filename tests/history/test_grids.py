"""The clock, periods and known-ahead values, each against pandas or a plain loop."""

import numpy as np
import pandas as pd
import pytest
from generated import wind_farm

from spancast.history.clock import Clock, moments_of
from spancast.history.history import History
from spancast.history.regrid import averaged, interpolated
from spancast.history.vintages import Vintages
from spancast.methods.generation.signals import Signals
from spancast.methods.wind.recipe import FullPower
from spancast.models.transforms import Arcsine
from spancast.weather.names import wind_vectors


def history_of(power):
    history = History(Clock(None), int(moments_of(power.index)[0]), 600, 3600, [0, 50])
    history.put(np.flatnonzero(power.notna()), power.dropna().to_numpy())
    return history


@pytest.fixture
def power():
    return wind_farm(40).power.mask(np.random.default_rng(0).random(40 * 144) < 0.03).ffill(limit=1)


@pytest.mark.parametrize("zone", ["Europe/Dublin", "America/Santiago", "Australia/Lord_Howe"])
def test_the_clock_agrees_with_pandas(zone):
    stamps = pd.date_range("2021-01-01", "2024-01-01", freq="30min", tz=zone)
    local, clock = moments_of(stamps.tz_localize(None)), Clock(zone)
    assert np.array_equal(clock.local(moments_of(stamps)), local)
    first = ~pd.Index(local).duplicated()
    assert np.array_equal(clock.moment(local[first]), moments_of(stamps)[first])


def test_periods_agree_with_pandas_and_gaps_stay_gaps(power):
    hours = power.resample("1h")
    wanted = hours.agg(["min", "max", "mean", "last"]).assign(sd=hours.std(ddof=0))
    wanted[hours.count() < 6] = np.nan
    found = history_of(power).periods(moments_of(wanted.index))
    assert wanted["min"].isna().any()
    for name, values in {"min": found.low, "max": found.high, "mean": found.mean}.items():
        np.testing.assert_allclose(values, wanted[name])
    np.testing.assert_allclose(
        found.interval("mean-sd")[1], wanted["mean"] + wanted["sd"], atol=1e-6
    )


def test_running_sums_agree_with_plain_windows(power):
    signals = Signals.whole(history_of(power), FullPower(50))
    warped = Arcsine().forward(power.to_numpy() / 50)
    for at in np.flatnonzero(power.notna())[500::700]:
        place, width = np.array([at - signals.first]), np.array([36])
        assert signals.level.mean(place, width) == pytest.approx(
            np.nanmean(warped[at - 35 : at + 1])
        )
        changes = np.abs(np.diff(warped[at - 36 : at + 1]))
        weights = np.arange(1, 37) * np.isfinite(changes)
        wanted = np.nansum(weights * changes) / (weights.sum() + 0.1)
        assert signals.roughness.fading_mean(place, width, 0) == pytest.approx(wanted, abs=1e-9)


def test_each_moment_sees_the_newest_run_that_existed():
    rng, outlook, rows = np.random.default_rng(0), Vintages(["u"], 3600, 0), {}
    for issued in rng.permutation(np.arange(0, 100, 6)):
        slots = np.arange(issued, issued + 20)
        values = rng.random((20, 1))
        outlook.merge(slots, issued * 3600, values)
        rows |= {(slot, issued): value for slot, value in zip(slots, values[:, 0], strict=True)}
    for slot, now in rng.integers(0, 120, (300, 2)):
        runs = [issued for at, issued in rows if at == slot and issued <= now]
        found = outlook.at(np.array([slot * 3600]), now * 3600)[0, 0]
        np.testing.assert_equal(found, rows[slot, max(runs)] if runs else np.nan)


def test_coarse_runs_are_interpolated_each_by_itself():
    moments, runs = np.array([0, 3, 2, 5, 30]) * 3600, np.array([0, 0, 1, 1, 1])
    values = np.array([[0.0], [3], [20], [50], [7]])
    slots, of_run, found = interpolated(moments, runs, values, 0, 3600, 12 * 3600)
    assert slots.tolist() == [0, 1, 2, 3, 2, 3, 4, 5, 30]
    assert of_run.tolist() == [0] * 4 + [1] * 5
    assert found[:, 0].tolist() == [0, 1, 2, 3, 20, 30, 40, 50, 7]


def test_ten_minute_rows_make_quarter_hours_only_where_whole():
    places, means = averaged(
        np.array([0, 600, 1200, 1800]), np.full(4, 600), np.array([3.0, 6, 9, 1]), 0, 900
    )
    assert places.tolist() == [0, 1] and means.tolist() == [4, 8]


def test_wind_components_pair_up_by_name():
    names = [
        "u100",
        "v100",
        "U10",
        "V10",
        "u100_zone2",
        "v100_zone2",
        "humidity",
        "wind_u",
        "wind_v",
    ]
    assert wind_vectors(names) == [[0, 1], [2, 3], [4, 5], [7, 8]]
