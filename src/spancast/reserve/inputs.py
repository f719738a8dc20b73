"""The reserve's forecasters of load, wind and solar, from one file and one set of options."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from spancast.arrays import DAY, IntArray
from spancast.errors import InputError
from spancast.forecasting.forecaster import Forecaster, replay_of
from spancast.history.clock import Clock, moments_of
from spancast.intake.delivery import Delivery
from spancast.intake.feeds import plain_name, weather_names
from spancast.intake.intake import Intake
from spancast.kinds import KINDS
from spancast.methods.recipe import recipe_for
from spancast.options import (
    NOT_FOR_RESERVE,
    ForecastOptions,
    ReadOptions,
    applicable,
    reject_unknown,
)
from spancast.portfolio.contribution import Contribution, Recorder
from spancast.readings.series import Readings
from spancast.weather import open_meteo
from spancast.weather.names import suited

_HORIZON = "24h"
_OF_ONE_PLANT = ("capacity", "available", "limit", "observed")
"""Options that describe one plant. They go to the wind, or to the solar if there is no wind."""
_LONGEST_WARM_UP, _SHORTEST_WARM_UP = 120 * DAY, 3 * DAY
"""How long the forecasters issue before a reserve is sized, to learn how they err together."""


@dataclass(frozen=True)
class Side:
    """One part of net load: its forecaster, not yet fitted, and its readings."""

    model: Forecaster
    readings: Readings

    @property
    def clock(self) -> Clock:
        return Clock(Delivery.of(self.readings).zone)

    @cached_property
    def ends(self) -> IntArray:
        """When each row's reading ended, in seconds, or zero for a row without one."""
        table = self.readings.table
        ends = moments_of(table.index) + self.readings.durations
        return np.where(table[self.readings.column].notna(), ends, 0)

    def until(self, moment: int) -> Self:
        """This side with its later readings blanked. What is known ahead stays."""
        table, column = self.readings.table.copy(), self.readings.column
        table[column] = table[column].where(self.ends <= moment)
        return replace(self, readings=replace(self.readings, table=table))

    def warm_up_start(self, known_until: int) -> Any:
        """When to start issuing forecasts, so that their errors are known by `known_until`.

        At least half of the history beyond the method's minimum is trained on. The result is None
        if that leaves too little.
        """
        past = (self.ends > 0) & (self.ends <= known_until)
        read = np.cumsum(self.readings.durations[past])
        spare = read.max(initial=0) - recipe_for(self.model.options).shortest_history
        if (length := min(spare // 2, _LONGEST_WARM_UP)) < _SHORTEST_WARM_UP:
            return None
        return self.clock.stamps(self.ends[past][read.searchsorted([read[-1] - length])])[0]

    def replayed(self, start: Any) -> Contribution:
        """Issue every forecast from `start` on, and gather them. The forecaster ends up to date."""
        recorder = Recorder()
        for made, rows in replay_of(self.model, self.readings, None, start):
            recorder.add(self.model, made, rows)
        return recorder.contribution(self.model.site)


def suited_weather(frame: pd.DataFrame | None, kind: str) -> pd.DataFrame | None:
    """The columns of a weather table that serve this kind of site, or None if there are none."""
    if frame is None:
        return None
    names = weather_names(frame)
    kept = suited(names, kind)
    return frame.drop(columns=[name for name in names if name not in kept]) if kept else None


def side_of(source: Any, weather: Any, options: ForecastOptions, read: ReadOptions) -> Side:
    """Read one kind's column, and make its forecaster."""
    fetched = weather if open_meteo.is_named(weather) else None
    _, readings, frame = Intake.first(source, None if fetched else weather, options, read)
    own = fetched or suited_weather(frame, str(options.kind))
    assert readings.file  # a reserve's readings are always a table
    return Side(Forecaster(weather=own, **vars(options)), readings.file)


def settings_of(
    columns: dict[str, str], risk: float, given: dict[str, Any]
) -> dict[str, tuple[ForecastOptions, ReadOptions]]:
    """The options of the load, wind and solar forecasters, from the one set that was `given`.

    `columns` names each kind's readings, load first. Each kind gets the options and columns that
    suit it, and a band that leaves `risk` in each tail. Options of one plant, such as its capacity,
    go to the first generator.
    """
    names = ForecastOptions.names() + ReadOptions.names()
    reject_unknown(given, [name for name in names if name not in NOT_FOR_RESERVE])
    options, read = ForecastOptions.pick(given), ReadOptions.pick(given)
    # Each forecaster's band is then calibrated at the reserve's own risk.
    options = replace(options, horizon=options.horizon or _HORIZON, coverage=1 - 2 * risk)
    forecast = set(map(plain_name, columns.values()))
    for name in filter(None, (*options.known_ahead, options.available)):
        if plain_name(name) in forecast:
            raise InputError(f'"{name}" is what is forecast, so it cannot be known ahead.')
    plant, found = next(kind for kind in columns if KINDS[kind].generates), {}
    for kind, column in columns.items():
        own = applicable(vars(options), kind) | {"kind": kind}
        own = {name: own[name] for name in own if kind == plant or name not in _OF_ONE_PLANT}
        own["known_ahead"] = suited(options.known_ahead, kind)
        found[kind] = Forecaster(**own).options, replace(read, column=column)
    return found


def refuse_one_column_twice(columns: dict[str, str]) -> None:
    """Refuse two kinds that would forecast the same column of the file."""
    kinds: dict[str, str] = {}
    for kind, column in columns.items():
        if (other := kinds.setdefault(column, kind)) != kind:
            raise InputError(f'--{other} and --{kind} both name "{column}". Name two columns.')
