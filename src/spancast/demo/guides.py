"""The generated files that the manual's guides for a trader and for a grid operator start from."""

import numpy as np
import pandas as pd

from spancast.demo.generated import solar_plant, stamps, town_load, wander

_ZONE = "Europe/Amsterdam"


def _until_ten(name: str, readings: pd.DataFrame, day: str) -> dict[str, pd.DataFrame]:
    """The past up to 09:00 on a day, and the next hour as a file of its own."""
    is_past, is_read = (readings["time"] < f"{day} {hour}" for hour in ("09:00", "10:00"))
    return {name: readings[is_past], "latest": readings[is_read & ~is_past]}


def trader_tables() -> dict[str, pd.DataFrame]:
    """A 40 MW wind farm that is curtailed at negative prices, on the morning of 19 March 2025."""
    times, rng = stamps(80, "15min", "2025-01-01", _ZONE), np.random.default_rng(8)

    def noise(hours: int) -> "pd.Series[float]":
        return pd.Series(wander(rng, len(times), 4 * hours), times)

    def power_at(speed: "pd.Series[float]") -> "pd.Series[float]":
        return 40 * ((speed.clip(lower=0) ** 2 - 9) / 150).clip(0, 1)

    speed, error = (8 + 3.2 * noise(30)).abs(), 1.1 * noise(6)
    daytime = np.sin(times.hour.to_numpy() * np.pi / 24)
    price = (100 + 30 * daytime - 9 * speed + 12 * noise(8)).resample("h").mean().round(2)
    hourly = price.reindex(times, method="ffill")
    setpoint = pd.Series(8.0, times).where(hourly < 0)
    power = power_at(speed + 0.3 * noise(1)).clip(upper=setpoint.fillna(40))
    readings = pd.DataFrame({"power (MW)": power.round(2), "setpoint": setpoint}).reset_index()
    prices = {"day_ahead": hourly, "short": hourly + 25 * noise(2).abs()}
    prices["long"] = hourly - 12 * noise(2).abs()
    # A weather run arrives at 07:00 each day, and its error grows with the lead.
    runs = pd.concat(
        pd.DataFrame({"issued": issued, "time": pd.date_range(issued, periods=48, freq="h")})
        for issued in pd.date_range("2025-01-01 07:00", "2025-03-19 07:00", tz=_ZONE)
    )
    days_ahead = runs.index.to_numpy() / 24  # each run counts its own hours from zero
    foreseen = (speed[runs["time"]] + error[runs["time"]] * (0.5 + 0.5 * days_ahead)).abs()
    vendor = runs.assign(forecast=power_at(foreseen).round(1).to_numpy())
    return _until_ten("readings", readings, "2025-03-19") | {
        "weather": runs.assign(wind_speed_100m=foreseen.round(1).to_numpy()),
        "vendor": vendor,
        "prices": pd.DataFrame(prices).round(2).loc[:"2025-03-19"].reset_index(),
    }


def grid_tables() -> dict[str, pd.DataFrame]:
    """Four feeders, one of them with a solar park, on the morning of 11 June 2025."""
    span = 45, "15min", "2025-05-01", _ZONE
    sun = solar_plant(*span, seed=4, location=(52.1, 5.2), capacity=9)
    town = town_load(*span, seed=1)
    rng, loads = np.random.default_rng(1), {}
    for name, size in {"Centre": 7.0, "Harbour": 4.5, "North": 3.5, "Polder": 2.0}.items():
        loads[name] = size * town["load"] / 800 * (1 + 0.03 * wander(rng, len(town), 6))
    loads["Polder"] -= sun["power"]
    table = pd.concat(loads, names=["feeder"]).round(3).rename("load (MW)").reset_index()
    weather = town[["temperature"]].assign(ghi=sun["ghi"]).iloc[::4].reset_index()
    return _until_ten("feeders", table, "2025-06-11") | {"weather": weather}
