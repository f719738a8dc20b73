"""How much training a site's networks get. It follows the leads that the site's schedule uses."""

from dataclasses import dataclass, replace

from spancast.arrays import DAY
from spancast.options import NEXT_DAY, ForecastOptions

_LAST_DAY_AHEAD_HOUR = 18
"""A daily issue before this local hour has no lead under six hours for the next day."""
_AMPLE_HISTORY, _READINGS_REACH = 300 * DAY, 2 * DAY
"""With this much history the weather's networks get their full training, and past this horizon the
readings' networks get less."""


@dataclass(frozen=True)
class Effort:
    """The size and the training of one model's networks."""

    hidden: tuple[int, int]
    """The units in each of the quantile networks' two hidden layers."""
    members: int
    rows: int
    """The size of the pool from which the batches are drawn."""
    quantile_steps: int
    interval_steps: int
    update_rows: int = 0
    """The pool and the steps of each later update. With no steps, the model is only ever trained
    afresh."""
    update_steps: int = 0


RECENT = Effort((64, 32), 4, 120_000, 1500, 2000, update_rows=6000, update_steps=20)
"""For the model of the latest readings, where short leads matter."""
RECENT_LONG_HORIZON = Effort((64, 32), 2, 30_000, 500, 400, update_rows=2000, update_steps=8)
"""For a horizon that only the weather can reach, of which the readings' networks serve little."""
RECENT_DAY_AHEAD = Effort((32, 16), 2, 4000, 150, 60)
"""The latest readings say little of tomorrow, and a small network learns all of that."""
WEATHER = Effort((48, 24), 4, 20_000, 800, 150)
"""For the model of the weather; and the same where only tomorrow is forecast."""
WEATHER_DAY_AHEAD = Effort((32, 16), 2, 10_000, 500, 60)


def is_day_ahead(options: ForecastOptions) -> bool:
    """Whether every scheduled forecast is for six hours ahead or more."""
    at = options.issue_at
    return options.horizon == NEXT_DAY and at is not None and int(at[:-3]) < _LAST_DAY_AHEAD_HOUR


def recent_effort(options: ForecastOptions) -> Effort:
    """The effort for the networks that forecast from the latest readings."""
    if is_day_ahead(options):
        return RECENT_DAY_AHEAD
    is_long = options.reach > _READINGS_REACH
    return RECENT_LONG_HORIZON if is_long else RECENT


def weather_effort(options: ForecastOptions, span: int) -> Effort:
    """The effort for the networks that forecast from the weather, with `span` seconds to learn
    from.

    A short history leaves them little to add to the power curve, so they get less.
    """
    most = WEATHER_DAY_AHEAD if is_day_ahead(options) else WEATHER
    share = min(0.25 + 0.75 * span / _AMPLE_HISTORY, 1)
    return replace(
        most, rows=int(share * most.rows), quantile_steps=int(share * most.quantile_steps)
    )
