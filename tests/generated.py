"""Generated series with known properties, for tests that need no real data."""

import numpy as np
import pandas as pd

from spancast.demo.generated import solar_plant, stamps, town_load, wander

__all__ = ["solar_plant", "town_load", "wind_farm"]


def wind_farm(days=30, step="10min", start="2024-03-01", tz=None, seed=0, capacity=50.0):
    """Power with real calms and plateaus, and an imperfect forecast of the wind as u100, v100."""
    index = stamps(days, step, start, tz)
    rng, hour = np.random.default_rng(seed), pd.Timedelta("1h") // pd.Timedelta(step)
    u, v = (5.5 * wander(rng, len(index), 30 * hour) + mean for mean in (3, 0))
    speed = np.hypot(u, v) * (1 + 0.05 * wander(rng, len(index), 2))
    power = capacity * np.clip((speed**2 - 9) / (169 - 9), 0, 1)
    u, v = (part + wander(rng, len(index), 6 * hour) for part in (u, v))
    return pd.DataFrame({"power": power, "u100": u, "v100": v}, index).round(3)
