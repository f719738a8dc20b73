"""The inputs for each hour of a day, in named blocks, from a window of the days before it.

Nothing is carried from day to day, so a day's inputs are the same however it is reached.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from spancast.arrays import FloatArray
from spancast.history.local_days import HOURS
from spancast.methods.load.calendar import SATURDAY, SUNDAY, Week
from spancast.methods.load.ensemble.blocks import Block, interactions, stacked
from spancast.methods.load.ensemble.calendar_inputs import calendar_inputs, seasons
from spancast.methods.load.ensemble.daily_history import PAST_DAYS, Window
from spancast.methods.load.ensemble.lag_inputs import LagInputs, lag_inputs, like_days
from spancast.methods.load.ensemble.weather_inputs import (
    Attributes,
    other_inputs,
    temperature_inputs,
)


class DayInputs(NamedTuple):
    """For `n` days. Blocks and attributes of weather channel `c` may be named "c:..."."""

    blocks: dict[str, Block]
    """The last is "clock", which only the network reads."""
    attributes: Attributes
    lags: LagInputs
    table: FloatArray
    """(n, 24, columns) Every block's inputs, side by side."""

    def of_day(self, at: int) -> "DayInputs":
        """One day's, without the blocks."""
        attributes = {name: own[at % len(own), None] for name, own in self.attributes.items()}
        lags = LagInputs({}, {}, *(part[at, None] for part in self.lags[2:]))
        return DayInputs({}, attributes, lags, self.table[at, None])

    def block_of_each_column(self) -> list[str]:
        return [
            name
            for name, block in self.blocks.items()
            for part in block.values()
            for _ in range(part.shape[1])
        ]


def day_inputs(window: Window, week: Week, knots: FloatArray) -> DayInputs:
    """`knots` are where the response to channel 0, the temperature, may bend; none without it."""
    weekday = week.weekdays(window.day[:, None] + np.arange(-PAST_DAYS, 1))
    holiday = window.holiday[:, :-1]
    like = like_days(weekday, holiday)
    lags = lag_inputs(window.load, like)
    # For the day, then for its yesterday.
    days_off = np.maximum(holiday[:, -2:], weekday[:, -2:] >= SATURDAY)[:, ::-1, None]
    day_off = days_off[:, :1]
    harmonics = seasons(window.day)[..., None]
    yearly_wave = harmonics[:, :2]
    yesterday, last_hour = lags.hourly["days ago"][:, :1], lags.daily["parts of yesterday"][:, :1]
    calendar = calendar_inputs(window.day, weekday[:, -1], window.holiday[:, -9:])
    blocks = {
        "load": lags.hourly,
        "evening": lags.daily,
        "kind": {
            "always": np.ones_like(day_off),
            "day off": day_off,
            "Sunday or holiday": np.maximum(holiday[:, -1:], weekday[:, -1:] == SUNDAY)[..., None],
        },
        "calendar": {name: part[..., None] for name, part in calendar.items()},
        "season": {
            "two harmonics": harmonics[:, :4],
            "by day off": interactions(yearly_wave, days_off),
        },
        "fine season": {"higher harmonics": harmonics[:, 4:]},
        "load by kind": {"yesterday": interactions(yesterday, days_off)},
        "evening by kind": {"yesterday's last hour": interactions(last_hour, days_off)},
    }
    attributes = {
        "yesterday": lags.anomaly,
        "hour": HOURS[None].astype(np.float32),
        "off": days_off[:, 0].round(),
        "off yesterday": days_off[:, 1].round(),
        "season": yearly_wave[:, 1],
        "half of the year": yearly_wave[:, 0],
    }
    temperature = None
    if len(knots):
        temperature = window.weather[:, -1:, 0]
        own_blocks, own_attributes = temperature_inputs(
            window.weather[:, :, 0], knots, like.last_of_kind, day_off, yearly_wave
        )
        blocks |= own_blocks
        attributes |= {f"0:{name}": values for name, values in own_attributes.items()}
    else:  # the season must then say how much of yesterday was weather that lasts
        blocks["load by season"] = {
            "yesterday": interactions(yesterday, yearly_wave),
            "yesterday's last hour": interactions(last_hour, yearly_wave),
        }
    for channel in range(bool(len(knots)), window.weather.shape[2]):
        blocks[f"{channel}:other"], own = other_inputs(window.weather[:, :, channel], temperature)
        attributes |= {f"{channel}:{name}": values for name, values in own.items()}
    blocks["clock"] = _clock()
    table = stacked(part for block in blocks.values() for part in block.values())
    return DayInputs(blocks, attributes, lags, table)


@cache
def _clock() -> Block:
    waves = [wave(turns * HOURS * np.pi / 12) for turns in (1, 2, 3) for wave in (np.sin, np.cos)]
    return {"three harmonics": np.array([waves], np.float32), "hour": np.eye(24, dtype="f")[None]}
