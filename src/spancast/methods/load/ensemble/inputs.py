"""The inputs for each hour of a day, in named blocks, from a window of the days before it.

Nothing is carried from day to day, so a day's inputs are the same however it is reached.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from spancast.arrays import FloatArray
from spancast.history.local_days import HOURS
from spancast.methods.load.calendar import SATURDAY, SUNDAY, Week
from spancast.methods.load.ensemble.calendar_inputs import calendar_inputs, seasons
from spancast.methods.load.ensemble.daily_history import PAST_DAYS, Window
from spancast.methods.load.ensemble.lag_inputs import Block, lag_inputs, like_days
from spancast.methods.load.ensemble.weather_inputs import (
    Attributes,
    interactions,
    other_inputs,
    temperature_inputs,
)


class DayInputs(NamedTuple):
    """The inputs of `n` days. The name of one from weather channel `c` begins with "c:"."""

    blocks: dict[str, Block]
    """The last is "clock", which only the network reads."""
    attributes: Attributes
    baseline: FloatArray
    """(n, 24) A plain forecast from like days, to which the models add."""
    table: FloatArray
    """(n, 24, columns) Every block's inputs, side by side."""

    def of_day(self, at: int) -> "DayInputs":
        """The inputs of one of the days, without their blocks."""
        attributes = {name: own[at % len(own), None] for name, own in self.attributes.items()}
        return DayInputs({}, attributes, self.baseline[at, None], self.table[at, None])

    def block_of_each_column(self) -> list[str]:
        """The name of the block that each column of the table belongs to."""
        return [
            name
            for name, block in self.blocks.items()
            for part in block.values()
            for _ in range(part.shape[1])
        ]


def day_inputs(window: Window, week: Week, knots: FloatArray) -> DayInputs:
    """The regression's and the rules' inputs for the day after each window of past days.

    They come from past load, the calendar and the weather. `knots` are the temperatures at which
    the response may bend, and are empty for a site with no temperature. A name that begins with
    "0:", "1:" and so on comes from the weather input of that number.
    """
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
    return DayInputs(blocks, attributes, lags.baseline, table)


def stacked(parts: Iterable[FloatArray]) -> FloatArray:
    """One table (n, 24, all their columns) from arrays that broadcast to (n, k, 24)."""
    parts = list(parts)
    table = np.empty((max(map(len, parts)), sum(part.shape[1] for part in parts), 24), np.float32)
    start = 0
    for part in parts:
        table[:, start : start + part.shape[1]] = part
        start += part.shape[1]
    return np.ascontiguousarray(table.transpose(0, 2, 1))


@cache
def _clock() -> Block:
    """The time of day, as waves and as one flag for each hour."""
    waves = [wave(turns * HOURS * np.pi / 12) for turns in (1, 2, 3) for wave in (np.sin, np.cos)]
    return {"three harmonics": np.array([waves], np.float32), "hour": np.eye(24, dtype="f")[None]}
