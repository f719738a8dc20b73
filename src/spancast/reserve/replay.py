"""A forecaster's issues, from some months before the first that is wanted."""

from dataclasses import replace
from typing import Any

import numpy as np

from spancast.arrays import DAY, IntArray
from spancast.forecasting.forecaster import replay_of
from spancast.history.clock import Clock, moments_of
from spancast.intake.delivery import Delivery
from spancast.methods.recipe import recipe_for
from spancast.portfolio.contribution import Contribution, Recorder
from spancast.reserve.inputs import Side

_LONGEST_WARM_UP, _SHORTEST_WARM_UP = 120 * DAY, 3 * DAY


def clock_of(side: Side) -> Clock:
    return Clock(Delivery.of(side.readings).zone)


def reading_ends(side: Side) -> IntArray:
    """When each row's reading ended; zero for a row without one."""
    table = side.readings.table
    ends = moments_of(table.index) + side.readings.durations
    return np.where(table[side.readings.column].notna(), ends, 0)


def without_readings_after(side: Side, moment: int) -> Side:
    table, column = side.readings.table.copy(), side.readings.column
    table[column] = table[column].where(reading_ends(side) <= moment)
    return replace(side, readings=replace(side.readings, table=table))


def warm_up_start(side: Side, known_until: int) -> Any:
    """When to start issuing, to learn the errors. At least half the spare history is trained on."""
    ends = reading_ends(side)
    past = (ends > 0) & (ends <= known_until)
    read = np.cumsum(side.readings.durations[past])
    spare = read.max(initial=0) - recipe_for(side.model.options).shortest_history
    if (length := min(spare // 2, _LONGEST_WARM_UP)) < _SHORTEST_WARM_UP:
        return None
    return clock_of(side).stamps(ends[past][read.searchsorted([read[-1] - length])])[0]


def replayed(side: Side, start: Any) -> Contribution:
    """Every issue from `start` on. The forecaster ends up to date."""
    recorder = Recorder()
    for made, rows in replay_of(side.model, side.readings, None, start):
        recorder.add(side.model, made, rows)
    return recorder.contribution(side.model.site)
