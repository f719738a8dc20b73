"""The sun's course and a clear sky's light from pvlib, and where the sun stands for a given plant.

Midway between a plant's waking and its stopping is solar noon, and the day's length through the
seasons gives the latitude. Only training imports this module, since pvlib is slow to load.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pvlib import clearsky, iam, irradiance, solarposition, tracking

from spancast.arrays import DAY, HOUR, MINUTE, FloatArray
from spancast.methods.solar.sun import SEASONS, SLOTS, YEAR, Sun, season_of
from spancast.quality.daylight import Daylight

_DAYS_OF_YEAR = 1 + np.arange(SEASONS) * (YEAR / DAY / SEASONS)
DECLINATION: FloatArray = solarposition.declination_spencer71(_DAYS_OF_YEAR)
"""(SEASONS,) In radians."""
EQUATION_OF_TIME: FloatArray = MINUTE * solarposition.equation_of_time_spencer71(_DAYS_OF_YEAR)
"""(SEASONS,) The seconds by which true solar time is ahead of mean solar time."""
_FIXED_PLANES = [(0, 0), (25, 0), (45, 0), (70, 0), (35, -45), (35, 45), (35, -90), (35, 90)]
"""Tilt, and degrees turned from the equator."""


@dataclass(frozen=True)
class ClearSkies:
    """A cloudless sky at one latitude, as tables over the year and the day. Irradiance is in
    kW/m²."""

    elevation: FloatArray
    """The sun's height, in degrees."""
    level_ground: FloatArray
    planes: FloatArray
    """(planes, SEASONS, SLOTS): the light that enters modules of each of the usual mountings."""


@lru_cache(maxsize=8)
def clear_skies(latitude: float) -> ClearSkies:
    """The cloudless sky at a latitude, by the simplified Solis model (Ineichen 2008).

    Its light is turned onto each mounting by the Hay-Davies model.
    """
    hour_angle = np.tile(np.linspace(-np.pi, np.pi, SLOTS, endpoint=False), SEASONS)
    declination, north = DECLINATION.repeat(SLOTS), np.radians(np.clip(latitude, -89, 89))
    zenith = solarposition.solar_zenith_analytical(north, hour_angle, declination)
    # At noon exactly, pvlib takes the sun to be in the south.
    azimuth = solarposition.solar_azimuth_analytical(north, hour_angle + 1e-6, declination, zenith)
    zenith, azimuth = np.degrees(zenith), np.degrees(azimuth)
    outside = irradiance.get_extra_radiation(_DAYS_OF_YEAR).repeat(SLOTS)
    sky = clearsky.simplified_solis(90 - zenith, dni_extra=outside)
    equator = 180 if latitude >= 0 else 0
    mountings = [(tilt, (equator + turn) % 360) for tilt, turn in _FIXED_PLANES]
    tracker = tracking.singleaxis(zenith, azimuth, max_angle=55, gcr=0.35)
    mountings.append((tracker["surface_tilt"], tracker["surface_azimuth"]))
    planes = []
    for mounting in mountings:
        light = irradiance.get_total_irradiance(
            *mounting, zenith, azimuth, **sky, dni_extra=outside, model="haydavies"
        )
        entering = iam.ashrae(irradiance.aoi(*mounting, zenith, azimuth))
        planes.append(np.nan_to_num(light["poa_direct"] * entering + light["poa_diffuse"]))
    shape = SEASONS, SLOTS
    return ClearSkies(
        (90 - zenith).reshape(shape),
        sky["ghi"].reshape(shape) / 1000,
        np.reshape(planes, (-1, *shape)) / 1000,
    )


_LATITUDES = np.arange(-66.0, 70)
"""The latitudes that are tried, in degrees north."""
_USUAL_LATITUDE, _LATITUDE_SPREAD = 38, 15
"""The mean and standard deviation of solar plants' distance from the equator, in degrees."""
_LENGTH_ERROR, _LENGTH_BIAS = 0.5 * HOUR, 0.5 * HOUR
"""The usual error of one day's length, and of a plant's days all together."""
_WRONG_LENGTH = 1.5 * HOUR
"""A given latitude is wrong if it fits the days' lengths this much worse than the best one."""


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
    """The sun's course over the plant, and a warning if the latitude of `location` cannot be right.

    The latitude is then, or with no location, estimated from the lengths of the plant's days. Noon
    always comes from the readings, so that a wrong clock does not spoil the forecast.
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
    """The sun for a latitude, and for a mean solar noon in seconds after midnight."""
    ground = clear_skies(latitude).level_ground.astype(np.float32)
    return Sun(latitude, noon, EQUATION_OF_TIME, ground)
