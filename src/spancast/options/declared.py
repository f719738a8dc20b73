"""Every option, declared once, in the class of the kinds that take it.

A declaration gives the type that users pass, the type that the code reads, the converter between
them, an example, the default and, as its docstring, the meaning.
"""

from collections.abc import Iterable, Mapping
from datetime import time, timedelta
from os import PathLike
from typing import Literal
from zoneinfo import ZoneInfo

from spancast.options import values
from spancast.options.declaring import Option, group, option
from spancast.options.values import one_of, whole_from

MAX_SCENARIOS = 10_000

Duration = str | timedelta
Names = str | Iterable[str]


@group
class Reading:
    """How a file is read."""

    column: Option[str | int, str | None] = option(str, "NAME", default=None)
    """The column of readings, or its position from 1."""

    time_column: Option[str | int, str | None] = option(str, "NAME", default=None)
    """The column of stamps, or several: A,B."""

    where: Option[Names | Mapping[str, object], tuple[str, ...]] = option(
        values.as_conditions, "KEY=VALUE", default=(), repeats=True
    )
    """Keep only these rows of a long table; may be repeated."""

    tz: Option[str | ZoneInfo, str | None] = option(values.as_zone, "ZONE", default=None)
    """The site's time zone, such as Europe/Madrid."""

    stamps: Option[str, str | None] = option(one_of("start", "end"), "start|end", default=None)
    """Which end of a reading its stamp names: start or end."""

    unit: Option[str, str | None] = option(str, "UNIT", default=None)
    """The readings' unit, such as kW or MWh."""

    query: Option[str, str | None] = option(str, "SQL", default=None)
    """The SELECT that gives the rows of a database's URL. :since stands for where news begins."""

    weather_query: Option[str, str | None] = option(str, "SQL", default=None)
    """The same for weather from a database."""

    plans_query: Option[str, str | None] = option(str, "SQL", default=None)
    """The same for plans from a database."""

    sheet: Option[str | int, str | None] = option(str, "NAME", default=None)
    """The sheet of a workbook."""

    encoding: Option[str, str | None] = option(str, "NAME", default=None)
    """The text encoding, such as cp1252."""

    date_order: Option[str, str | None] = option(
        one_of("day-first", "month-first", "year-first"), "ORDER", default=None
    )
    """The order of dates that do not tell: day-first, month-first or year-first."""

    decimal: Option[Literal["point", "comma"], str | None] = option(
        one_of("point", "comma"), "point|comma", default=None
    )
    """The decimal mark, where 1.234 does not tell."""

    duplicates: Option[Literal["first", "last", "mean"], str | None] = option(
        one_of("first", "last", "mean"), "first|last|mean", default=None
    )
    """Which of differing rows to keep."""


@group
class EveryKind:
    """What is forecast, for any kind of site."""

    location: Option[str | Iterable[float], tuple[float, float] | None] = option(
        values.as_location, "LAT,LON", default=None
    )
    """Where the site is, in degrees north and east. By itself it causes no network traffic."""

    weather_models: Option[Names, tuple[str, ...]] = option(
        values.as_weather_models, "A,B", default=()
    )
    """Open-Meteo's weather models; otherwise ecmwf_ifs025, icon_global and gfs_global."""

    known_ahead: Option[Names, tuple[str, ...]] = option(values.as_names, "A,B", default=())
    """Columns whose future values exist at issue time."""

    accept: Option[Names, tuple[str, ...]] = option(
        values.as_spans, "FROM/TO", default=(), repeats=True
    )
    """These readings are real, whatever the checks say; may be repeated."""

    delay: Option[Duration, str] = option(values.as_duration, "14h", default="0h")
    """How late the readings reach you."""

    horizon: Option[Duration, str | None] = option(values.as_horizon, "6h|next-day", default=None)
    """How far ahead: a length, next-day or through-tomorrow. By default 24h, or 6h for wind."""

    period: Option[Duration, str] = option(values.as_period, "15min", default="1h")
    """What is forecast: the mean over 5min, 10min, 15min, 30min or 1h. With a threshold, the
    default is the readings' own step."""

    issue_at: Option[str | time, str | None] = option(values.as_clock_time, "10:00", default=None)
    """The local time of the daily issue; otherwise every period."""

    gate: Option[str | time, str | None] = option(values.as_clock_time, "11:00", default=None)
    """The local time by which tomorrow's bids are due. Updates then keep a day-ahead file."""

    coverage: Option[float, float] = option(values.as_share, "0.9", default=0.9)
    """The share of outcomes that the band holds."""

    quantiles: Option[str | float | Iterable[float], tuple[float, ...]] = option(
        values.as_levels, "0.1,0.5", default=()
    )
    """Quantiles to add to the table."""

    method: Option[Literal["default", "paper"], str] = option(
        one_of("default", "paper"), "default|paper", default="default"
    )
    """Our own method, or the paper's as published."""

    seed: Option[int, int] = option(whole_from(0, 2**32 - 1), "N", default=0)
    """The seed of every random choice."""

    scenarios: Option[int, int | None] = option(whole_from(1, MAX_SCENARIOS), "200", default=None)
    """Draw this many joint paths over the horizon."""

    ramp: Option[str, str | None] = option(values.as_ramp, "30%/2h", default=None)
    """Add the chance of a rise and of a fall of this size within this time, such as 30%/2h."""

    imbalance_costs: Option[str | Iterable[float | str], tuple[str, ...]] = option(
        values.as_costs, "SHORT,LONG", default=()
    )
    """Add the cheapest bid, given the costs of being short and long: two numbers or columns."""

    threshold: Option[float, float | None] = option(values.as_finite, "NUMBER", default=None)
    """Add the chance that a period's mean is above this value. A negative one is a limit on
    export, and is taken as the low threshold unless that is given too."""

    threshold_low: Option[float, float | None] = option(values.as_finite, "NUMBER", default=None)
    """Add the chance that a period's mean is below this value, such as a limit on export."""

    blend: Option[str | PathLike[str] | Iterable[object], tuple[str, ...]] = option(
        values.as_texts, "FILE|chronos-2", default=(), repeats=True
    )
    """Another forecast to blend in: FILE, NAME=FILE or chronos-2; may be repeated."""


@group
class Generation(EveryKind):
    """For any plant that generates."""

    capacity: Option[float, float | None] = option(values.as_positive, "NUMBER", default=None)
    """The plant's ceiling, in the readings' unit; otherwise learned from the past."""

    available: Option[str, str | None] = option(values.as_column, "COLUMN", default=None)
    """The column of capacity in service, past and planned."""

    limit: Option[str | float, str | float | None] = option(
        values.as_limit, "COLUMN|NUMBER", default=None
    )
    """An export limit or a curtailment setpoint, in the readings' unit. It clips the forecast."""

    curtailed: Option[str, str | None] = option(values.as_column, "COLUMN", default=None)
    """The column of setpoints that are known only afterwards. Adds the power that was possible."""

    observed: Option[Names, tuple[str, ...]] = option(values.as_names, "A,B", default=())
    """Columns known only for the past, such as the nacelle's wind or a neighbour's power."""

    intervals: Option[Literal["min-max", "mean-sd"], str] = option(
        one_of("min-max", "mean-sd"), "min-max|mean-sd", default="min-max"
    )
    """What the range band holds of a period's readings: their extremes, or their mean and SD."""


@group
class Wind(Generation):
    """For wind power alone."""

    cut_out: Option[float, float | None] = option(values.as_positive, "SPEED", default=None)
    """The wind speed in m/s at which the turbines stop; otherwise 25, or more if seen to run."""


@group
class Load(EveryKind):
    """For load alone."""

    holidays: Option[str, str | None] = option(str, "COUNTRY", default=None)
    """Public holidays of a country or region, such as ES or AU-VIC."""
