"""One file and one set of options, shared out between the forecasters of load, wind and solar."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from spancast.errors import InputError
from spancast.forecasting.forecaster import Forecaster
from spancast.intake.feeds import plain_name, weather_names
from spancast.intake.intake import Intake
from spancast.kinds import KINDS
from spancast.options import (
    NOT_FOR_RESERVE,
    ForecastOptions,
    ReadOptions,
    applicable,
    reject_unknown,
)
from spancast.readings.series import Readings
from spancast.weather import open_meteo
from spancast.weather.names import suited

_HORIZON = "24h"
_OF_ONE_PLANT = ("capacity", "available", "limit", "observed")


@dataclass(frozen=True)
class Side:
    """One part of net load: its forecaster, not yet fitted, and its readings."""

    model: Forecaster
    readings: Readings


def suited_weather(frame: pd.DataFrame | None, kind: str) -> pd.DataFrame | None:
    if frame is None:
        return None
    names = weather_names(frame)
    kept = suited(names, kind)
    return frame.drop(columns=[name for name in names if name not in kept]) if kept else None


def side_of(source: Any, weather: Any, options: ForecastOptions, read: ReadOptions) -> Side:
    fetched = weather if open_meteo.is_named(weather) else None
    _, readings, frame = Intake.first(source, None if fetched else weather, options, read)
    own = fetched or suited_weather(frame, str(options.kind))
    assert readings.file  # a reserve's readings are always a table
    return Side(Forecaster(weather=own, **vars(options)), readings.file)


def settings_of(
    columns: dict[str, str], risk: float, given: dict[str, Any]
) -> dict[str, tuple[ForecastOptions, ReadOptions]]:
    """For each kind in `columns`, which names its readings. Load comes first."""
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
    """`columns` has the name that each kind's readings have in the file."""
    kinds: dict[str, str] = {}
    for kind, column in columns.items():
        if (other := kinds.setdefault(column, kind)) != kind:
            raise InputError(f'--{other} and --{kind} both name "{column}". Name two columns.')
