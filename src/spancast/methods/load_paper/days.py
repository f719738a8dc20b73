"""The paper's table of days: each local day's weather, and its load."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray, known_mean
from spancast.history.history import History
from spancast.weather.names import TEMPERATURES, quantity_of

WEATHER_KINDS = (
    "cloud cover",
    "wind speed",
    "temperature",
    "humidity",
    "pressure",
    "precipitation",
)
_LEAST_SHARE_READ, _FEWEST_HOURS_OF_WEATHER = 0.75, 6
"""A day has a load if this share of it was read, and weather if so many of its hours are known."""


@dataclass
class Attribute:
    """The highest, lowest or mean value in a day of one column of `History.ahead_names`."""

    column: int
    statistic: str
    name: str
    terms: int


def paper_attributes(names: list[str]) -> list[Attribute]:
    """The paper's daily weather attributes that columns of these names can supply."""
    attributes = []
    for column, name in enumerate(names):
        if (quantity := quantity_of(name)) in TEMPERATURES:
            attributes += [Attribute(column, s, f"{s} {name}", 5) for s in ("highest", "lowest")]
        elif quantity and quantity.name in WEATHER_KINDS:
            attributes.append(Attribute(column, "mean", f"mean {name}", 3))
    return attributes


def daily_weather(
    history: History, attributes: list[Attribute], days: IntArray, issued: int | IntArray
) -> FloatArray:
    """Each day's (rows) value of each attribute (columns), as known at `issued`.

    It is NaN where too little of the day is known. Hours that the weather does not reach are taken
    from the day before.
    """
    hours = days[:, None] * DAY + np.arange(-DAY + HOUR // 2, DAY, HOUR)
    both = history.ahead(history.clock.moment(hours), np.reshape(issued, (-1, 1)))
    before, own = np.split(both, 2, axis=1)
    enough = np.isfinite(own).sum(axis=1) >= _FEWEST_HOURS_OF_WEATHER
    filled = np.where(np.isnan(own), before, own)
    statistics = {
        "highest": np.fmax.reduce(filled, axis=1),
        "lowest": np.fmin.reduce(filled, axis=1),
        "mean": known_mean(filled, 1),
    }
    table = np.empty((len(days), len(attributes)))
    for place, attribute in enumerate(attributes):
        values = statistics[attribute.statistic][:, attribute.column]
        table[:, place] = np.where(enough[:, attribute.column], values, np.nan)
    return table


def loads_by_clock(history: History, days: IntArray) -> FloatArray:
    """The load of each local day (rows) at each period's time on the clock (columns)."""
    times = days[:, None] * DAY + np.arange(0, DAY, history.period)
    # On a day that skips its last hour, that hour must not be read from the next day.
    last = history.clock.moment((days[:, None] + 1) * DAY) - history.period
    return history.periods(history.floor(np.minimum(history.clock.moment(times), last))).mean


def place_on_clock(history: History, starts: IntArray) -> tuple[IntArray, IntArray]:
    """Each period's local day, and its column in `loads_by_clock`."""
    days, seconds = np.divmod(history.clock.local(starts + history.period - 1), DAY)
    return days, seconds // history.period


def daily_load(loads: FloatArray) -> FloatArray:
    """Each day's mean load. NaN for a day with a long gap."""
    read = np.isfinite(loads).mean(axis=1)
    return np.where(read >= _LEAST_SHARE_READ, known_mean(loads, 1), np.nan)
