"""A generated town's load and a generated solar plant, for the demo and the tests.

No real series of these kinds was to be had with a licence to ship it.
"""

from collections.abc import Container
from datetime import date

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray


def wander(rng: np.random.Generator, size: int, memory: int) -> FloatArray:
    """A first-order autoregression with unit variance, which forgets over `memory` steps."""
    noise = pd.Series(rng.normal(size=size + 10 * memory))
    smooth = noise.ewm(alpha=1 / memory).mean().to_numpy()[-size:]
    return np.asarray(smooth * np.sqrt(2 * memory - 1))


def stamps(days: int, step: str, start: str, tz: str | None) -> pd.DatetimeIndex:
    count = pd.Timedelta(days=days) // pd.Timedelta(step)
    return pd.date_range(start, periods=count, freq=step, tz=tz, name="time")


def town_load(
    days: int = 120,
    step: str = "1h",
    start: str = "2024-01-01",
    tz: str | None = None,
    seed: int = 0,
    holidays: Container[date] = (),
) -> pd.DataFrame:
    """A generated town's load and temperature, for `days` days from `start` in the zone `tz`.

    The load has a daily shape, is lower at weekends and on `holidays`, and rises in the cold and
    the heat. The constants are made up to look plausible.
    """
    index = stamps(days, step, start, tz)
    rng, hour = np.random.default_rng(seed), pd.Timedelta("1h") // pd.Timedelta(step)
    clock = (index.hour + index.minute / 60).to_numpy() * np.pi / 12
    season = np.cos(index.day_of_year.to_numpy() * 2 * np.pi / 365)
    temperature = 15 - 9 * season - 4 * np.cos(clock - 0.8) + 4 * wander(rng, len(index), 60 * hour)
    day_off = (index.day_of_week >= 5) | np.array([day in holidays for day in index.date])
    shape = 1 - 0.2 * np.cos(clock - 0.7) - 0.07 * np.cos(2 * clock - 1) - 0.12 * day_off
    weather = 0.015 * np.maximum(14 - temperature, 0) + 0.025 * np.maximum(temperature - 22, 0)
    load = 800 * (shape + weather) * (1 + 0.015 * wander(rng, len(index), 8 * hour))
    return pd.DataFrame({"load": load, "temperature": temperature}, index).round(2)


SEVILLE = 37.4, -5.9


def solar_plant(
    days: int = 60,
    step: str = "30min",
    start: str = "2024-03-01",
    tz: str = "UTC",
    seed: int = 0,
    location: tuple[float, float] = SEVILLE,
    tilt: float | None = 30,
    capacity: float = 20,
    oversize: float = 1,
) -> pd.DataFrame:
    """A generated plant's power, an imperfect forecast of `ghi` and `temperature`, and `clear_sky`.

    The last is its true power under a clear sky. `tilt` is in degrees, and with None the modules
    track the sun. The inverters clip at `capacity`, and `oversize` is the modules' power over that.
    """
    from pvlib import clearsky, irradiance, solarposition, tracking

    index = stamps(days, step, start, tz)
    rng, hour = np.random.default_rng(seed), pd.Timedelta("1h") // pd.Timedelta(step)
    sun = solarposition.get_solarposition(index + pd.Timedelta(step) / 2, *location)
    zenith, azimuth = sun["apparent_zenith"].to_numpy(), sun["azimuth"].to_numpy()
    clear = clearsky.haurwitz(sun["apparent_zenith"])["ghi"].to_numpy()
    mounting = tilt, 180 * (location[0] > 0)
    if tilt is None:
        tracker = tracking.singleaxis(zenith, azimuth, max_angle=60)
        mounting = tracker["surface_tilt"], tracker["surface_azimuth"]

    def power_under(ghi: FloatArray) -> FloatArray:
        split = irradiance.erbs(ghi, zenith, index.day_of_year.to_numpy())
        light = irradiance.get_total_irradiance(
            *mounting, zenith, azimuth, split["dni"], ghi, split["dhi"]
        )
        return np.asarray(
            capacity * np.clip(np.nan_to_num(light["poa_global"]) * oversize / 1100, 0, 1)
        )

    def light_under(cloud: FloatArray) -> FloatArray:
        return np.asarray(clear * (1 - 0.85 / (1 + np.exp(1.5 - 2.5 * cloud))))

    fronts, showers, error = (wander(rng, len(index), hours * hour) for hours in (30, 2, 8))
    ghi = light_under(fronts + 0.4 * error)
    columns = {
        "power": power_under(light_under(fronts + 0.35 * showers)),
        "ghi": ghi.round(),
        "temperature": (12 + ghi / 80 + 3 * wander(rng, len(index), 60 * hour)).round(1),
        "clear_sky": power_under(clear),
    }
    return pd.DataFrame(columns, index).round(3)
