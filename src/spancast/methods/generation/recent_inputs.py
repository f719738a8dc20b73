"""What the latest readings say: level, changes, roughness, the daily cycle and the clock."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.methods.generation.blocks import Block, Blocks, take, waves
from spancast.methods.generation.observed_inputs import ObservedInputs
from spancast.methods.generation.signals import PROFILE_DAYS, Signals

_ROUGHNESS_HOURS = np.array([1.5, 4.5, 12, 36, 144, 696])
"""The windows over which the mean size of changes is taken, from 90 minutes to a month."""
_LEVEL_HOURS = np.array([1, 2, 3, 6, 12, 24])
"""The windows of the means with which the latest reading is compared."""
_EXTREME_HOURS = np.array([0.5, 1, 3])
"""The windows whose lowest and highest readings are inputs."""
_CYCLE_HOURS = np.array([-2.5, -0.5, 0, 0.5, 2.5, 5.5, 11.5, 17.5])
"""The hours from now at which the recent daily cycle is read."""
_LATEST_NOISE = 0.2
"""The latest readings can bear the least noise in training."""


@dataclass
class RecentInputs:
    """The inputs of some forecasts, with the level and the roughness by which their outputs are
    scaled."""

    blocks: Blocks
    """The first two are "lows" and "highs", which the interval network takes as intervals."""
    level: FloatArray
    """The latest reading, warped."""
    roughness: FloatArray
    """The size of recent changes from one reading to the next, warped."""

    def take(self, rows: IntArray) -> "RecentInputs":
        return RecentInputs(take(self.blocks, rows), self.level[rows], self.roughness[rows])


def recent_inputs(
    signals: Signals, places: IntArray, usual_change: float, observed: ObservedInputs | None = None
) -> RecentInputs:
    """The networks' inputs for forecasts made from the sound readings with the indices `places`.

    Roughness is the recent mean size of the change from one reading to the next, in arcsine-
    transformed power, and `usual_change` is its long-run value. Changes are divided by it, so that
    calm and gusty spells look alike.
    """
    per_hour = signals.per_hour

    def readings_in(hours: FloatArray) -> IntArray:
        return np.maximum(hours * per_hour, 1).astype(np.int64)

    level, share = signals.warped[places], signals.share[places]
    rough = signals.roughness.fading_mean(places, readings_in(_ROUGHNESS_HOURS), usual_change)
    # The mean over 1.5, 4.5 and 36 hours, plus a floor that keeps a calm from dividing by zero.
    roughness = (rough[0] + rough[1] + rough[3]) / 3 + 0.8 * usual_change
    rough += 0.1 * usual_change

    def relative(changes: FloatArray, steps: int | IntArray) -> FloatArray:
        return np.asarray(np.arcsinh(changes / roughness / np.sqrt(steps).reshape(-1, 1)))

    spans = np.maximum(readings_in(_EXTREME_HOURS), np.arange(len(_EXTREME_HOURS)) + 1)
    last = signals.warped[places - np.arange(spans[-1] + 1)[:, None]] - level
    lows, highs = (
        np.array([pick.reduce(last[: span + 1]) for span in spans]) for pick in (np.fmin, np.fmax)
    )
    widths = np.maximum(readings_in(_LEVEL_HOURS), np.arange(len(_LEVEL_HOURS)) + 2)
    bending = signals.bending.fading_mean(places, np.array([6 * per_hour]), usual_change)
    hourly = signals.hourly_roughness.fading_mean(
        places, np.array([9, 72]) * per_hour, usual_change * per_hour**0.5
    )
    changes = signals.change[places - np.arange(6)[:, None]]
    ends = signals.ends[places]
    # Each is 1 at zero or at full power, and fades within a few percent of it.
    on_limits = [np.exp(-np.maximum(share, 0) / 0.02), np.exp(-np.maximum(1 - share, 0) / 0.03)]
    on_the_hour = ends % HOUR == signals.history.start % HOUR
    blocks = {
        "lows": Block(relative(lows, spans + 1).T, _LATEST_NOISE),
        "highs": Block(relative(highs, spans + 1).T, _LATEST_NOISE),
        "level": Block(np.column_stack([share, level]), _LATEST_NOISE),
        "near a limit": Block(np.column_stack([*on_limits, share <= 0]), _LATEST_NOISE),
        "on the hour": Block(on_the_hour.astype(float), _LATEST_NOISE),
        "changes": Block(relative(changes, 1).T, _LATEST_NOISE),
        "sizes of changes": Block(np.log(np.abs(changes[:2]) / roughness + 0.1).T, _LATEST_NOISE),
        "daily cycle": Block(relative(_daily_cycle(signals, places), per_hour).T, noise=2),
        "above recent means": Block(relative(level - signals.level.mean(places, widths), widths).T),
        "roughness": Block(np.log(np.vstack([rough[::2], rough[1::2] / roughness, roughness])).T),
        "texture": Block(np.log(np.vstack([bending, hourly]) / roughness + 0.1).T),
        "minute": waves(ends, [HOUR], _LATEST_NOISE),
        "clock": waves(ends, [DAY, DAY / 2, 365.25 * DAY]),
    }
    if observed:
        blocks |= observed.blocks(signals, places, roughness)
    return RecentInputs(blocks | signals.scale.blocks(signals.history, ends), level, roughness)


def _daily_cycle(signals: Signals, places: IntArray) -> FloatArray:
    """The mean change of power over recent days, from this time of day to five later ones.

    The result is (6, forecasts), and its last row is the change from 2.5 hours to half an hour
    before this time of day. `places` are the indices of the latest readings.
    """
    per_day = 24 * signals.per_hour
    yesterday = (
        places - per_day + np.ceil(_CYCLE_HOURS * signals.per_hour).astype(np.int64)[:, None]
    )
    walk = signals.daily_walk[yesterday] - signals.daily_walk[yesterday - PROFILE_DAYS * per_day]
    walk /= PROFILE_DAYS
    # The rows of `walk` are those of _CYCLE_HOURS, so row 2 is the present time of day.
    return np.vstack([walk[3:] - walk[2], walk[1] - walk[0]])
