"""Generated weather, both as it happened and as it was forecast."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import FloatArray, IntArray
from training.randomness import HOURS, Random, hourly_noise, lagged, red_noise, sigmoid


@dataclass
class Weather:
    """Each array is (days, 24)."""

    temperature: FloatArray
    """°C, as it happened."""
    sun: FloatArray
    """Irradiance as a share of 1,000 W/m², as it happened."""
    sun_forecast: FloatArray
    wind: FloatArray
    """m/s at hub height, as it happened."""
    wind_forecast: FloatArray
    humidity: FloatArray
    """In standard deviations."""
    cloud: FloatArray
    """From 0 to 1."""


def generated_weather(rng: Random, dates: IntArray) -> Weather:
    """The weather of a random climate on `dates`, which count days since 1970."""
    days = len(dates)
    season = 2 * np.pi * (dates[:, None] / 365.25 + rng.choice([0, 0.5], p=[0.75, 0.25]))
    latitude, declination = np.radians(rng.uniform(15, 60)), -0.409 * np.cos(season + 0.17)
    noon = rng.uniform(11.5, 13.3) + (rng.random() < 0.6) * (np.cos(season - 0.3) < 0.25)
    height = np.sin(latitude) * np.sin(declination)
    height = height + np.cos(latitude) * np.cos(declination) * np.cos((HOURS + 0.5 - noon) * 0.2618)
    clear = 1.05 * np.maximum(height, 0) ** 1.2
    sky = (
        rng.uniform(-0.3, 2.2) + 1.3 * hourly_noise(rng, days, 25) + hourly_noise(rng, days, 3) / 2
    )
    surprise = 0.7 * hourly_noise(rng, days, 10) + 0.6 * hourly_noise(rng, days, 1.5)
    clearness = sigmoid(1.3 * (sky + rng.uniform(0.2, 1.1) * surprise))
    sun, sun_forecast = (clear * (0.1 + 0.9 * x) for x in (clearness, sigmoid(1.3 * sky)))

    inland = rng.uniform(0.1, 1.2)
    temperature = rng.uniform(7, 19) + 9 * (1.2 - inland) - 12 * inland * np.cos(season - 0.35)
    temperature = temperature + (1.2 + 3 * inland) * lagged(hourly_noise(rng, days, 60), 5)
    warmth = lagged(sun, 4)
    temperature += rng.uniform(6, 20) * (warmth - lagged(warmth, 200))
    temperature += 0.7 * hourly_noise(rng, days, 5)
    for _ in range(rng.poisson(days / 150)):
        # Heat waves and cold spells take the temperature beyond all that the site has seen.
        spell = np.exp(-(((np.arange(24 * days) / 24 - rng.uniform(0, days)) / 2) ** 2))
        temperature += rng.choice([-1, 1, 1]) * rng.uniform(4, 11) * spell.reshape(days, 24)

    parts = [lagged(x, 3) + rng.uniform(0, 0.8) for x in red_noise(rng, 24 * days, 35, 2).T]
    wind_forecast = rng.uniform(4, 6) * np.hypot(*parts).reshape(days, 24)
    surprise = sum(size * hourly_noise(rng, days, n) for size, n in ((0.7, 6), (0.5, 30), (0.4, 1)))
    wind = np.abs(wind_forecast + rng.uniform(0.4, 1.6) * (0.7 + 0.08 * wind_forecast) * surprise)
    humidity = 0.7 * hourly_noise(rng, days, 30) - (temperature - lagged(temperature, 40)) / 4
    return Weather(temperature, sun, sun_forecast, wind, wind_forecast, humidity, 1 - clearness)
