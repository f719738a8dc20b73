"""Where the sun stands on the readings' clock, from when the plant wakes and stops.

Midway between the two is solar noon, and the day's length through the seasons gives the latitude.
"""

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray
from spancast.methods.solar.geometry import DECLINATION, EQUATION_OF_TIME, clear_skies
from spancast.methods.solar.sun import SEASONS, Sun, season_of
from spancast.quality.daylight import Daylight

_LATITUDES = np.arange(-66.0, 70)
_USUAL_LATITUDE, _LATITUDE_SPREAD = 38, 15
_LENGTH_ERROR, _LENGTH_BIAS = 0.5 * HOUR, 0.5 * HOUR
_WRONG_LENGTH = 1.5 * HOUR


def _length_errors(daylight: Daylight, latitudes: FloatArray) -> FloatArray:
    """(latitudes, days) By how many seconds the plant's day was longer than the sun's."""
    seasons = season_of(daylight.middles)
    declination = np.interp(seasons, np.arange(SEASONS), DECLINATION, period=SEASONS)
    slopes = np.outer(np.tan(np.radians(latitudes)), np.tan(declination))
    return np.asarray(daylight.lengths - DAY / np.pi * np.arccos(np.clip(-slopes, -1, 1)))


def _likeliest_latitude(daylight: Daylight) -> float:
    """The most probable latitude. The plant's day may be a steady amount shorter than the sun's."""
    errors = _length_errors(daylight, _LATITUDES)
    bias = np.median(errors, axis=1)
    cost = np.abs(errors - bias[:, None]).sum(axis=1) / _LENGTH_ERROR
    cost += (bias / _LENGTH_BIAS) ** 2 / 2
    cost += ((np.abs(_LATITUDES) - _USUAL_LATITUDE) / _LATITUDE_SPREAD) ** 2 / 2
    return float(_LATITUDES[cost.argmin()])


def find_sun(daylight: Daylight, location: tuple[float, float] | None) -> tuple[Sun, str | None]:
    """The sun, and a sentence if the location's latitude cannot be the plant's.

    Noon always comes from the readings, so that a wrong clock does not spoil the forecast.
    """
    found = _likeliest_latitude(daylight)
    if location is None:
        return sun_at(found, daylight.noon()), None
    given, best = np.median(
        np.abs(_length_errors(daylight, np.array([location[0], found]))), axis=1
    )
    if given < best + _WRONG_LENGTH:
        return sun_at(location[0], daylight.noon()), None
    return sun_at(found, daylight.noon()), (
        f"The length of the plant's days does not suit the latitude of --location, "
        f"{location[0]:g}, so {found:g} is used. Give latitude first; south is negative."
    )


def sun_at(latitude: float, noon: float) -> Sun:
    ground = clear_skies(latitude).level_ground.astype(np.float32)
    return Sun(latitude, noon, EQUATION_OF_TIME, ground)
