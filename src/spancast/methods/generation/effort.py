"""How much training a site's networks get. It follows the leads that the site's schedule uses."""

from dataclasses import dataclass, replace

from spancast.arrays import DAY
from spancast.options import NEXT_DAY, ForecastOptions

_LAST_DAY_AHEAD_HOUR = 18
_AMPLE_HISTORY, _READINGS_REACH = 300 * DAY, 2 * DAY


@dataclass(frozen=True)
class Effort:
    hidden: tuple[int, int]
    members: int
    rows: int
    """The size of the pool from which the batches are drawn."""
    quantile_steps: int
    interval_steps: int
    update_rows: int = 0
    update_steps: int = 0


RECENT = Effort((64, 32), 4, 120_000, 1500, 2000, update_rows=6000, update_steps=20)
RECENT_LONG_HORIZON = Effort((64, 32), 2, 30_000, 500, 400, update_rows=2000, update_steps=8)
"""For a horizon that only the weather can reach, of which the readings' networks serve little."""
RECENT_DAY_AHEAD = Effort((32, 16), 2, 4000, 150, 60)
"""The latest readings say little of tomorrow, and a small network learns all of that."""
WEATHER = Effort((48, 24), 4, 20_000, 800, 150)
WEATHER_DAY_AHEAD = Effort((32, 16), 2, 10_000, 500, 60)


def is_day_ahead(options: ForecastOptions) -> bool:
    """Whether every scheduled forecast is for six hours ahead or more."""
    at = options.issue_at
    return options.horizon == NEXT_DAY and at is not None and int(at[:-3]) < _LAST_DAY_AHEAD_HOUR


def recent_effort(options: ForecastOptions) -> Effort:
    if is_day_ahead(options):
        return RECENT_DAY_AHEAD
    is_long = options.reach > _READINGS_REACH
    return RECENT_LONG_HORIZON if is_long else RECENT


def weather_effort(options: ForecastOptions, span: int) -> Effort:
    """A short history leaves the networks little to add to the power curve."""
    most = WEATHER_DAY_AHEAD if is_day_ahead(options) else WEATHER
    share = min(0.25 + 0.75 * span / _AMPLE_HISTORY, 1)
    return replace(
        most, rows=int(share * most.rows), quantile_steps=int(share * most.quantile_steps)
    )
