"""Draws the solar plants of a training batch: generated ones, and a few regions' real output."""

import numpy as np

from spancast.arrays import FloatArray
from spancast.models.loadnet.inputs import Days, network_inputs, ordinary_days
from training import events
from training.randomness import Random, hourly_noise, lagged, log_uniform, red_noise
from training.sites import BEFORE, FIRST_DAY, LAST_DAY, Pool, real_site
from training.weather import Weather, generated_weather


def _spells(rng: Random, days: int, in_100_days: float, longest_hours: int) -> FloatArray:
    """(days, 24) 1 during random spells, of which about `in_100_days` begin in a hundred days."""
    inside = np.zeros(24 * days)
    for _ in range(rng.poisson(in_100_days * days / 100)):
        inside[rng.integers(24 * days) :][: int(log_uniform(rng, 2, longest_hours))] = 1
    return inside.reshape(days, 24)


def _with_losses(rng: Random, power: FloatArray, weather: Weather) -> FloatArray:
    """A plant's output after some of the things that no weather forecast tells of."""
    days = len(power)
    if rng.random() < 0.3:  # haze and smoke, which last for days
        haze = np.maximum(hourly_noise(rng, days, log_uniform(rng, 30, 150)), 0)
        power = power * np.exp(-rng.uniform(0.05, 0.5) * haze)
    if rng.random() < 0.25:  # snow, which falls in the cold and melts over a day
        is_cold = lagged(weather.temperature, 24) < rng.uniform(2, 8)
        cover = lagged(_spells(rng, days, 4, 120) * is_cold, 15)
        power = power * (1 - np.minimum(1.3 * cover, 0.97))
    if rng.random() < 0.35:  # inverters that are out for days or weeks
        for _ in range(3):
            power = power * (1 - rng.uniform(0.1, 0.7) * _spells(rng, days, 0.5, 1500))
    if rng.random() < 0.25:  # trips of the whole plant
        power = power * (1 - _spells(rng, days, 2, 150))
    if rng.random() < 0.15:  # setpoints
        power = np.where(_spells(rng, days, 8, 14), np.minimum(power, rng.uniform(0, 0.6)), power)
    if rng.random() < 0.1:  # a plant that is still being built
        power = power * events.connection(rng, days)
    return power


def _column(rng: Random, power: FloatArray, weather: Weather) -> FloatArray:
    """A further known-ahead column, in standard deviations from its mean."""
    days, kind = len(power), rng.random()
    if kind < 0.15:  # somebody's forecast of the power
        column = power * np.exp(rng.uniform(0.2, 0.6) * hourly_noise(rng, days, 8))
    elif kind < 0.35:  # the direct part of the sunlight
        column = weather.sun_forecast**1.5
    elif kind < 0.6:
        column = weather.cloud + log_uniform(rng, 0.2, 1.5) * hourly_noise(rng, days, 8)
    else:  # a column that says little or nothing
        column = weather.humidity if kind < 0.8 else hourly_noise(rng, days, 40)
    return np.asarray((column - column.mean()) / (column.std() + 1e-6))


def _draw(rng: Random, pool: Pool, days: int, columns: int) -> list[FloatArray]:
    """One plant's arguments of `network_inputs`."""
    weather, real = (
        generated_weather(rng, rng.integers(FIRST_DAY, LAST_DAY) + np.arange(days)),
        None,
    )
    if rng.random() < 0.35:
        region = real_site(rng, pool["regions"], days, 0)
        weather, real = region.weather, region.solar_output if rng.random() < 0.5 else None
    power = _with_losses(rng, events.solar_output(rng, weather) if real is None else real, weather)
    power = power / (power.mean() + 0.02)

    # A forecast's bias wanders, and its scale is set by whichever season was seen first.
    sun = weather.sun_forecast * np.exp(rng.uniform(0, 0.15) * red_noise(rng, days, 10))
    channels = [
        weather.temperature,
        sun / np.quantile(sun, 0.98) * rng.uniform(0.7, 1.6),
        weather.wind_forecast / weather.wind_forecast.mean(),
        *(_column(rng, power, weather) for _ in range(columns)),
    ]
    has = rng.random(4) < (0.7, 0.85, 0.3, 0)
    has &= columns > 0 or rng.random() < 0.6
    holes = events.with_gaps(rng, np.zeros((days, 24)), rng.choice([0, 0, 3, 10]), 120)

    # At night a plant may draw a little, or its logger may sleep.
    night = rng.choice([0, -0.01, np.nan], p=[0.7, 0.2, 0.1])
    power = np.where(weather.sun > 0, power, night)
    power = events.with_gaps(rng, power, rng.choice([0, 0, 0, 2, 12]), rng.choice([5, 100, 100]))
    power[:BEFORE] = np.nan
    channels = [channel + holes for channel in channels]
    return [power, np.stack(channels, axis=1), has.astype(np.float32), ordinary_days((days,))]


def draw_plants(rng: Random, pool: Pool, plants: int, days: int, columns: int) -> Days:
    """Inputs for so many new `plants`: LAGS days with no readings, and then `days` with them.

    Each has `columns` known-ahead columns besides the weather.
    """
    drawn = (_draw(rng, pool, BEFORE + days, columns) for _ in range(plants))
    return network_inputs(*(np.stack(each) for each in zip(*drawn, strict=True)))
