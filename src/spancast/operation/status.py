"""What is known of a folder's latest forecast, so that a fleet's summary need open no model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

import numpy as np
import orjson

from spancast.arrays import DAY, Columns
from spancast.forecasting.forecast import Forecast, ForecastTables
from spancast.forecasting.forecaster import Forecaster
from spancast.notes import Note, distinct
from spancast.operation.health import Health, readings_due, recent_health
from spancast.portfolio.contribution import lacks_weather

LEAST_LISTED_CHANCE = 0.01
"""A day with a smaller chance of passing its threshold is no overload worth listing."""
_OUTLINE_POINTS = 12
"""So many values show the shape of a forecast in one cell of a table."""


@dataclass(frozen=True)
class Overload:
    """The chance that a site passes one of its thresholds in what is left of a local day."""

    day: str
    side: str
    """"high" for passing `threshold` upwards, and "low" for falling below `threshold_low`."""
    threshold: float
    chance: float
    time: str
    """The likeliest time of the day's peak or low."""
    value: float
    """The median of that peak or low."""


@dataclass(frozen=True)
class Outlook:
    """A forecast's median in a few numbers, for its row on the fleet's page."""

    lowest: float
    highest: float
    outline: list[float]
    """Means over equal parts of the horizon."""
    unit: str | None

    @classmethod
    def of(cls, rows: Columns, unit: str | None) -> Self:
        median = rows["median"]
        parts = np.arange(len(median)) * min(len(median), _OUTLINE_POINTS) // len(median)
        means = (np.bincount(parts, median) / np.bincount(parts)).tolist()
        outline = [float(f"{mean:.4g}") for mean in means]
        return cls(float(median.min()), float(median.max()), outline, unit)


@dataclass(frozen=True, kw_only=True)
class Status:
    """The contents of `status.json`: when a forecast was issued, its notes and the health."""

    issued: str | None = None
    moment: int | None = None
    """`issued`, in seconds since 1970."""
    due: int | None = None
    """The moment after which newer readings should have come. For a total, its earliest site's."""
    health: Health | None = None
    notes: tuple[Note, ...] = ()
    width: float | None = None
    """Of a total's band, as a share of the width of its sites' bands added up."""
    credit: str | None = None
    """For the weather, where its source asks for one."""
    weather_run: str | None = None
    """When the newest weather run that the forecast used was issued."""
    outlook: Outlook | None = None
    overloads: tuple[Overload, ...] = ()

    @property
    def is_total(self) -> bool:
        return self.width is not None

    @classmethod
    def of_forecast(cls, forecast: ForecastTables) -> "Status":
        """What a site's or a group's forecast shows by itself."""
        return Status(
            issued=forecast.clock.text(forecast.moment),
            moment=forecast.moment,
            notes=tuple(distinct(forecast.notes)),
            outlook=Outlook.of(forecast.rows, forecast.unit),
            overloads=tuple(_overloads_in(forecast)),
        )

    def as_of(self, present: int) -> Self:
        """Without the overloads of days that are over by then, as a dead feed's may be."""
        if not (self.overloads and self.issued and self.moment and self.moment < present):
            return self
        local = datetime.fromisoformat(self.issued) + timedelta(seconds=present - self.moment)
        return replace(self, overloads=tuple(o for o in self.overloads if o.day >= f"{local:%F}"))

    def to_json(self) -> bytes:
        notes = [note.to_record() for note in self.notes]
        return orjson.dumps(vars(self) | {"notes": notes}, option=orjson.OPT_SERIALIZE_NUMPY)

    @classmethod
    def from_json(cls, content: bytes) -> Self | None:
        """None if a later release wrote it, or a power cut emptied it."""
        try:
            given = orjson.loads(content)
            given["health"] = given["health"] and Health(**given["health"])
            given["notes"] = tuple(map(Note.from_record, given["notes"]))
            given["outlook"] = given.get("outlook") and Outlook(**given["outlook"])
            given["overloads"] = tuple(Overload(**one) for one in given.get("overloads", ()))
            return cls(**given)
        except (ValueError, TypeError, KeyError):
            return None


def status_of(model: Forecaster, forecast: Forecast) -> Status:
    """The status of a forecast that the model has just issued."""
    lacking = lacks_weather(forecast.made)[0, : len(forecast.rows["time"])]
    return replace(
        Status.of_forecast(forecast),
        due=readings_due(model),
        health=replace(recent_health(model), without_weather=float(lacking.mean())),
        credit=model.site.weather_credit,
        weather_run=weather_run_of(forecast),
    )


def weather_run_of(forecast: Forecast) -> str | None:
    """The issue time of the forecast's newest weather run, in ISO 8601, if its weather has runs."""
    return None if (run := forecast.weather_run) is None else run.isoformat(timespec="minutes")


def _overloads_in(forecast: ForecastTables) -> Iterator[Overload]:
    """Each local day of a forecast that may pass a threshold.

    The chance is that any of the day's periods that are still to come passes it. A forecast that
    has no joint paths, as with a paper's method, gives the chance of its likeliest period.
    """
    rows, options, clock = forecast.rows, forecast.options, forecast.clock
    if not options.thresholds:
        return
    peaks, days = forecast.coming_peaks, clock.local(rows["time"]) // DAY
    for number, day in enumerate(np.unique(days).tolist()):
        own = np.flatnonzero(days == day)
        for column, threshold in options.thresholds.items():
            side, sign, prefix = ("high", 1, "") if column == "above" else ("low", -1, "low_")
            table, at = peaks, number
            if not peaks:
                order = np.lexsort((sign * rows["median"][own], rows[column][own]))
                table, at, prefix = rows, own[order[-1]], ""
            if (chance := float(table[column][at])) >= LEAST_LISTED_CHANCE:
                time, value = (table[prefix + name][at] for name in ("time", "median"))
                date = str(np.datetime64(day, "D"))
                yield Overload(
                    date, side, threshold, chance, clock.text(time, "seconds"), float(value)
                )
