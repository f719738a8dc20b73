"""What each known-ahead column is to the load network, and its values on the network's scale."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import FloatArray
from spancast.methods.load.days import Days
from spancast.models.loadnet.inputs import SUN, TEMPERATURE, WEATHER_CHANNELS, WIND
from spancast.weather import names as weather

_FEWEST_HOURS = 24
"""A column with fewer known values has no scale yet."""
_MOST_OTHERS = 8
"""Each further column adds terms to a regression whose cost grows with their cube."""


@dataclass
class Channel:
    """One input of the network, made from one or more columns."""

    place: int
    """TEMPERATURE, SUN or WIND. The other columns take the places from WEATHER_CHANNELS on."""
    columns: list[int]
    """Places in `History.ahead_names`. Their mean is taken, or a wind vector's length."""
    factor: float = 1.0
    offset: float = 0.0
    """The channel is the columns times `factor` plus `offset`: °C, a share of full sun, a wind
    speed over its mean, or standard deviations."""
    is_vector: bool = False
    unit: str = ""
    """A temperature's unit, as judged from its values."""

    def in_own_unit(self, ahead: FloatArray) -> FloatArray:
        """This input's values (days, 24) in the user's unit, from the columns `ahead` (days,
        columns, 24).

        They are one column, the length of a wind vector, or the mean of those columns that are
        known.
        """
        if len(self.columns) == 1:
            return ahead[:, self.columns[0]]
        own = ahead[:, self.columns]
        if self.is_vector:
            return np.asarray(np.hypot(own[:, 0], own[:, 1]))
        known = ~np.isnan(own)
        count = np.where(known.any(axis=1), known.sum(axis=1), np.nan)
        return np.asarray(np.where(known, own, 0).sum(axis=1) / count)

    def name(self, names: list[str]) -> str:
        """What the user calls it."""
        own = ", ".join(names[at] for at in self.columns)
        return own if len(self.columns) == 1 or self.is_vector else f"the mean of {own}"


def channel_values(channels: list[Channel], ahead: FloatArray) -> FloatArray:
    """The load network's inputs (days, inputs, 24), from the columns `ahead` (days, columns, 24).

    The first three are temperature, irradiance and wind, with NaN for one that the site lacks. Each
    is scaled as the network expects.
    """
    count = WEATHER_CHANNELS + sum(channel.place >= WEATHER_CHANNELS for channel in channels)
    values = np.full((len(ahead), count, 24), np.nan, np.float32)
    for channel in channels:
        values[:, channel.place] = channel.in_own_unit(ahead) * channel.factor + channel.offset
    return values


def find_channels(
    names: list[str], days: Days, holidays: list[int], stations: list[int]
) -> list[Channel]:
    """Decide which known-ahead columns give the load network its temperature, sun and wind.

    They are found by name, and the sun also by its daily shape. Of the rest, the `_MOST_OTHERS`
    that go most with the load become further inputs. `holidays` are the indices of columns to leave
    out, and `stations` of those to use if none is named like a temperature.
    """
    ahead = days.ahead
    free = [at for at in range(len(names)) if at not in holidays and _varies(ahead[:, at])]
    quantities = {at: weather.quantity_of(names[at]) for at in free}

    def first_named(*wanted: object) -> list[int]:
        groups = ([at for at in free if quantities[at] is one] for one in wanted)
        return next(filter(None, groups), [])

    channels = []
    if (
        air := first_named(weather.TEMPERATURE)
        or [at for at in stations if at in free]
        or first_named(*weather.TEMPERATURES)
    ):
        channels.append(_temperature(Channel(TEMPERATURE, air), ahead))
    sunny = [at for at in free if at not in air and _follows_the_sun(ahead[:, at])]
    unnamed = [at for at in sunny if quantities[at] is None][:1]
    if lights := [at for at in first_named(*weather.SUNLIGHT) if at in sunny] or unnamed:
        sun = Channel(SUN, lights)
        sun.factor = 1 / max(float(np.nanquantile(sun.in_own_unit(ahead), 0.98)), 1e-9)
        channels.append(sun)
    vectors = [pair for pair in weather.wind_vectors(names) if set(pair) <= set(free)]
    if winds := [[at] for at in first_named(weather.WIND_SPEED)] + vectors:
        highest = max(winds, key=lambda own: weather.height_of(names[own[0]]) or 0)
        wind = Channel(WIND, highest, is_vector=len(highest) == 2)
        wind.factor = 1 / max(float(np.nanmean(np.abs(wind.in_own_unit(ahead)))), 1e-9)
        channels.append(wind)
    rest = [at for at in free if not any(at in channel.columns for channel in channels)]
    rest.sort(key=lambda at: -_association(ahead[:, at], days.load))
    for place, at in enumerate(sorted(rest[:_MOST_OTHERS]), WEATHER_CHANNELS):
        mean, spread = float(np.nanmean(ahead[:, at])), float(np.nanstd(ahead[:, at]))
        channels.append(Channel(place, [at], 1 / spread, -mean / spread))
    return channels


def _varies(column: FloatArray) -> bool:
    """Whether a column has enough known values, and they are not all the same."""
    known = column[~np.isnan(column)]
    return len(known) >= _FEWEST_HOURS and bool(known.min() < known.max())


def _association(column: FloatArray, load: FloatArray) -> float:
    """The size of the correlation between a column's and the load's changes from day to day."""
    changes = np.diff([column, load], axis=1).reshape(2, -1)
    first, second = changes[:, ~np.isnan(changes).any(axis=0)]
    return float(abs(first @ second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-30))


def _follows_the_sun(column: FloatArray) -> bool:
    """Whether a column (days, 24) looks like sunlight, on any clock.

    It must be above zero at its brightest hour on nine days in ten, and near zero at four hours of
    the day or more.
    """
    hourly = np.nansum(np.abs(column), axis=0)
    noons = column[:, hourly.argmax()]
    is_lit = np.mean(noons[~np.isnan(noons)] > 0) > 0.9
    return bool(is_lit and np.sort(hourly)[3] < 0.01 * hourly.max())


def _temperature(channel: Channel, ahead: FloatArray) -> Channel:
    """Set the factor and offset that turn a temperature input into °C, and return that input.

    Its mean and spread say whether it is in kelvin, °F or °C. Values that fit none of those are
    mapped to a mild climate, with a mean of 15 °C and a standard deviation of 6.
    """
    values = channel.in_own_unit(ahead)
    mean, spread, highest = (float(of(values)) for of in (np.nanmean, np.nanstd, np.nanmax))
    if 230 < mean < 320 and spread < 25:
        channel.offset, channel.unit = -273.15, "K"
    elif not (abs(mean) < 110 and 0.5 < spread < 40):
        channel.factor = 6 / spread
        channel.offset = 15 - mean * channel.factor
    elif mean > 38 or highest > 55:
        channel.factor, channel.offset, channel.unit = 1 / 1.8, -32 / 1.8, "°F"
    else:
        channel.unit = "°C"
    return channel
