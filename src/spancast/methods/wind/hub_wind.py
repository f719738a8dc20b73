"""The wind at hub height, and what typical turbines make of it: a power curve and a cut-out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spancast.arrays import FloatArray
from spancast.calibration.knots import LEVELS, SCORES
from spancast.weather.names import WIND_SPEED, height_of, quantity_of, wind_vectors

USUAL_CUT_OUT = 25.0
"""The hub speed in m/s at which most turbines stop."""
_HUB_HEIGHT, _SHEAR = 100, 1 / 7
"""A usual hub's height in metres, and the exponent of the power law of wind shear over open
land."""
_HALF_POWER, _RISE, _IDLE, _TOP = 8.0, 1.6, 0.04, 0.98
"""A typical farm's curve is a logistic: half power at this speed, and rising over this many m/s. It
is cut off at these two values, so that it reaches zero and full power."""
_SPEED_ERROR = 1.5, 0.12
"""The standard deviation of a forecast speed: so many m/s, plus this share of the speed. It also
holds what is not known of the site's terrain."""
_USUAL_SPEED = 8.2 * np.sqrt(-np.log(1 - LEVELS))
"""The quantiles in m/s of a Rayleigh distribution at a typical site, for hours with no weather."""
_RUNNING = np.interp(LEVELS, [0.01, 0.05, 0.1, 0.2, 0.35], [0, 0.35, 0.6, 0.85, 1])
"""The share of a typical curve's power that is left at each of the LEVELS. A new farm may have
turbines still out, or smaller rotors, so its lower quantiles stay low however strong the wind."""
_OWN_DRAW = np.interp(LEVELS, [0.01, 0.05, 0.1, 0.2], [0.02, 0.015, 0.005, 0])
"""What idle turbines may draw, as a share of capacity, at each of the LEVELS."""
_STORM_ERROR, _REMOTE = 0.06, 0.005
"""The share of the cut-out speed over which a stop becomes likely, and the chance under which it is
ignored."""


@dataclass(frozen=True)
class Anemometer:
    """One speed in the weather: a column, or a pair of components."""

    columns: tuple[int, ...]
    to_hub: float
    """The power law's factor from its height to the hub's."""

    def speed(self, weather: FloatArray) -> FloatArray:
        """The speed at hub height, from known-ahead columns on the last axis."""
        parts = weather[..., list(self.columns)]
        return np.asarray(self.to_hub * np.sqrt((parts * parts).sum(axis=-1)))


@lru_cache(maxsize=64)
def _nearest_hub(names: tuple[str, ...]) -> list[Anemometer]:
    """`nearest_hub` for a tuple of names, which can be cached."""
    plain = [[at] for at, name in enumerate(names) if quantity_of(name) is WIND_SPEED]
    found = [
        Anemometer(
            tuple(columns), (_HUB_HEIGHT / (height_of(names[columns[0]]) or _HUB_HEIGHT)) ** _SHEAR
        )
        for columns in wind_vectors(names) + plain
    ]
    nearest = min((abs(one.to_hub - 1) for one in found), default=0)
    return [one for one in found if abs(one.to_hub - 1) == nearest]


def nearest_hub(names: Sequence[str]) -> list[Anemometer]:
    """The speeds whose height is nearest the hub's. One that names no height counts as there."""
    return _nearest_hub(tuple(names))


def typical_shares(speeds: FloatArray) -> FloatArray:
    """Quantiles of a typical farm's share of capacity, from forecast hub speeds in m/s.

    The speeds on the first axis are averaged, given a normal error, and passed through a logistic
    power curve. Where none is known, a Rayleigh distribution stands in. The low quantiles are
    lowered for turbines that may be out, and for their own draw.
    """
    known = ~np.isnan(speeds)
    count = known.sum(axis=0)[..., None]
    speed = np.where(known, speeds, 0).sum(axis=0)[..., None] / np.maximum(count, 1)
    speed = np.where(
        count, speed + (_SPEED_ERROR[0] + _SPEED_ERROR[1] * speed) * SCORES, _USUAL_SPEED
    )
    logistic = (1 + np.tanh((speed - _HALF_POWER) / (2 * _RISE))) / 2
    return np.asarray(np.clip((logistic - _IDLE) / (_TOP - _IDLE), 0, 1) * _RUNNING - _OWN_DRAW)


def cut_out_chance(speed: FloatArray, cut_out: float) -> FloatArray:
    """The chance that the turbines have stopped for a storm, at each forecast hub speed in m/s.

    It rises smoothly around the cut-out, since the forecast errs and a farm stops by degrees.
    """
    chance = (1 + np.tanh((speed / cut_out - 1) / (2 * _STORM_ERROR))) / 2
    return np.where(chance > _REMOTE, chance, 0)
