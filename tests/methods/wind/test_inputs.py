"""Every block of the wind method's inputs, against a slow version in pandas."""

import numpy as np
import pandas as pd
import pytest
from generated import wind_farm

from spancast.history.clock import Clock, moments_of
from spancast.history.history import History
from spancast.history.vintages import ALWAYS, Feed, Vintages
from spancast.methods.generation.past import past_periods
from spancast.methods.generation.power_curve import PowerCurve, learnable
from spancast.methods.generation.recent_inputs import recent_inputs
from spancast.methods.generation.signals import Signals
from spancast.methods.wind.recipe import FullPower
from spancast.methods.wind.weather_inputs import WindInputs

HOUR, STEP = pd.Timedelta("1h"), pd.Timedelta("10min")
FARM = wind_farm(45, seed=3)
RNG = np.random.default_rng(0)
POWER = FARM.power.mask(RNG.random(len(FARM)) < 0.02)
WEATHER = FARM[["u100", "v100"]].resample("1h").mean().shift(30, "min")
WEATHER[["u10", "v10"]] = 0.7 * WEATHER + RNG.normal(0, 0.5, WEATHER.shape)
WEATHER["gust"] = np.hypot(WEATHER.u100, WEATHER.v100) + RNG.normal(0, 3, len(WEATHER))
WEATHER["pressure"] = RNG.normal(1000, 5, len(WEATHER))
SCALE, USUAL = FullPower(50), 0.01


def warp(share):
    return np.arcsin((share - 0.5) / 0.52) / 2


def seconds(stamp):
    return np.array([int(stamp.timestamp())])


@pytest.fixture(scope="module")
def history():
    history = History(Clock(None), int(moments_of(POWER.index)[0]), 600, 3600, [0, 50])
    history.put(np.flatnonzero(POWER.notna()), POWER.dropna().to_numpy())
    feed = history.feeds[Feed.WEATHER] = Vintages(list(WEATHER), 3600, 1800)
    feed.merge(moments_of(WEATHER.index) // 3600, ALWAYS, WEATHER.to_numpy())
    return history


@pytest.fixture(scope="module")
def wind(history):
    return WindInputs.fit(
        history, SCALE, past_periods(history, SCALE, moments_of(WEATHER.index) - 1800, 0)
    )


def assert_blocks(blocks, wanted):
    assert list(blocks) == list(wanted)
    for name, block in blocks.items():
        np.testing.assert_allclose(
            block.values.ravel(), np.ravel(wanted[name]), atol=1e-6, err_msg=name
        )


def waves(stamp, *lengths):
    turns = [stamp.timestamp() / pd.Timedelta(length).total_seconds() for length in lengths]
    return [2**0.5 * wave(2 * np.pi * turn) for turn in turns for wave in (np.sin, np.cos)]


def fading_mean(series, hours, usual):
    last = series.iloc[-int(6 * hours) :]
    weights = np.arange(1, len(last) + 1) * last.notna()
    return ((weights * last).sum() + 0.1 * usual) / (weights.sum() + 0.1)


def slow_recent_inputs(power):
    """From the readings up to the last one, each stamped at its start."""
    share, warped = power.iloc[-1] / 50, warp(power / 50)
    level, change, end = warped.iloc[-1], warped.diff(), power.index[-1] + STEP
    rough = np.array([fading_mean(change.abs(), h, USUAL) for h in (1.5, 4.5, 12, 36, 144, 696)])
    roughness = rough[[0, 1, 3]].mean() + 0.8 * USUAL
    rough += 0.1 * USUAL

    def relative(value, steps):
        return np.arcsinh(value / roughness / steps**0.5)

    def usual_move(first, last):
        """The mean change between two times of day, in hours from now, over the last 28 days."""
        days = power.index[-1] - pd.to_timedelta(np.arange(1, 29), "D")
        return np.mean(
            [change[day + first * HOUR + STEP : day + last * HOUR].sum() for day in days]
        )

    moves = [usual_move(0, hours) for hours in (0.5, 2.5, 5.5, 11.5, 17.5)]
    textures = [
        fading_mean(change.diff().abs(), 6, USUAL),
        *(fading_mean(warped.diff(6).abs(), hours, USUAL * 6**0.5) for hours in (9, 72)),
    ]
    latest_first = change.iloc[::-1].to_numpy()
    return {
        "lows": [relative(warped.iloc[-n:].min() - level, n) for n in (4, 7, 19)],
        "highs": [relative(warped.iloc[-n:].max() - level, n) for n in (4, 7, 19)],
        "level": [share, level],
        "near a limit": [np.exp(-share / 0.02), np.exp((share - 1) / 0.03), share == 0],
        "on the hour": end.minute == 0,
        "changes": relative(latest_first[:6], 1),
        "sizes of changes": np.log(abs(latest_first[:2]) / roughness + 0.1),
        "daily cycle": relative(np.array([*moves, usual_move(-2.5, -0.5)]), 6),
        "above recent means": [
            relative(level - warped.iloc[-n:].mean(), n) for n in (6, 12, 18, 36, 72, 144)
        ],
        "roughness": np.log([*rough[::2], *rough[1::2] / roughness, roughness]),
        "texture": np.log(np.array(textures) / roughness + 0.1),
        "minute": waves(end, "1h"),
        "clock": waves(end, "24h", "12h", "8766h"),
    }


@pytest.mark.parametrize("place", np.flatnonzero(POWER.notna())[4600::311].tolist())
def test_the_inputs_from_the_latest_readings(history, place):
    signals = Signals.whole(history, SCALE)
    found = recent_inputs(signals, np.array([place - signals.first]), USUAL)
    assert_blocks(found.blocks, slow_recent_inputs(POWER[: place + 1]))


def test_columns_are_ranked_by_how_they_follow_the_power(history, wind):
    speeds = ["the speed from u100 and v100", "the speed from u10 and v10"]
    assert wind.selected(history) == [*speeds, "gust"]


def test_the_fitted_curve_is_the_farms_own(wind):
    speeds = np.array([5.0, 7, 9, 11])
    np.testing.assert_allclose(
        np.interp(speeds, *wind.curves[0]), warp((speeds**2 - 9) / 160), atol=0.05
    )


def slow_wind_inputs(wind, middle):
    hours = pd.Index([-11, -8, *range(-5, 6), 8, 11])
    # Past the forecast's end, its last values stand.
    table = WEATHER.reindex(middle + HOUR * hours).ffill().set_axis(hours)
    high, low = np.hypot(table.u100, table.v100), np.hypot(table.u10, table.v10)
    speeds = pd.concat([high, low, table.gust], axis=1)

    def around(values, hour):
        return np.average(values, axis=0, weights=np.exp(-0.5 * ((hours - hour) / 1.5) ** 2))

    def over_the_day(values):
        spans = [3, 3, 2, *[1] * 9, 2, 3, 3]
        return np.average(values, axis=0, weights=spans * np.exp(-0.5 * (hours / 7) ** 2))

    def curves(row):
        return np.array([np.interp(row[at], *curve) for at, curve in enumerate(wind.curves)])

    def bearing(hour):
        vector = around(table[["u100", "v100"]], hour)
        return vector / (np.hypot(*vector) + 0.1)

    each_hour = pd.DataFrame([curves(row) for row in speeds.to_numpy()], hours)
    powers, hourly = curves(around(speeds, 0)), each_hour @ wind.mix
    baseline, shear = powers @ wind.mix, high / (high + low)
    components, sectors = table[["u100", "v100", "u10", "v10"]], np.radians(np.arange(0, 360, 30))
    u, v, low_u, low_v = around(components, 0)
    closeness = bearing(0) @ [np.sin(sectors), np.cos(sectors)]
    sine = (u * low_v - v * low_u) / (np.hypot(u, v) * np.hypot(low_u, low_v) + 1)
    nearby = (-2, 2, -5, 5)
    return {
        "baseline": baseline,
        "hours around": [hourly[0], *(around(hourly, at) for at in nearby)] - baseline,
        "trend": around(hourly, 2) - around(hourly, -2),
        "day's wind": over_the_day(hourly) - baseline,
        "each hour": each_hour[[0, 1]],
        "speed": around(high, 0),
        "other curves": powers[1:] - powers[0],
        "other columns": table.pressure[0],
        "hour": waves(middle, "24h"),
        "half day": waves(middle, "12h"),
        "shear": around(shear, 0),
        "shear around": [shear[0], *(around(shear, at) for at in nearby), over_the_day(shear)],
        "direction": 2**0.5 * bearing(0),
        "veer": 2**0.5 * (bearing(2) - bearing(-2)),
        "sectors": np.exp(5 * (closeness - 1)) * min(baseline + 0.7, 0.7),
        "components": [u, v, low_u, low_v],
        "components around": [components.loc[0], around(components, -5), around(components, 5)],
        "turn": np.arcsinh(10 * sine),
    }


@pytest.mark.parametrize("row", [100, 433, 801, -3])
def test_the_inputs_from_the_weather(history, wind, row):
    middle = WEATHER.index[row]
    found = wind.blocks(history, SCALE, seconds(middle), seconds(middle - 20 * HOUR))
    assert_blocks(found, slow_wind_inputs(wind, middle))


def test_the_errors_against_the_curve_are_exponentially_weighted(history, wind):
    until = int(seconds(pd.Timestamp("2024-04-05"))[0])
    past = learnable(history, SCALE, wind, history.start, until, 0)
    curve = PowerCurve.fit(history, SCALE, wind, past, 0, until, np.random.default_rng(0))[0]
    hours = pd.date_range("2024-04-05", periods=60, freq="h")
    starts = moments_of(hours)
    weather, errors = curve.weather_and_errors(
        history, SCALE, wind, starts, starts, until + 60 * 3600
    )

    whole = POWER.resample("1h").mean().where(POWER.resample("1h").count() == 6)[hours]
    missed = (weather.sizes * (warp(whole / 50) - weather.warped)).fillna(0)
    assert whole.isna().any()
    for at, half_life in enumerate([4, 24, 200]):
        wanted = pd.Series([curve.levels[at], *missed]).ewm(halflife=half_life, adjust=False).mean()
        np.testing.assert_allclose(errors.levels[:, at], wanted, atol=1e-9)
