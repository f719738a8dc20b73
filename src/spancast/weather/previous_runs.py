"""Open-Meteo's columns such as `wind_speed_100m_previous_day1`, as runs with issue times.

`_previous_dayN` holds, for each hour, the newest run that began at least N days before it. That
run's start and the time that it takes to arrive give the issue time. The plain column is day 0: for
a past hour it is nearly a measurement, so it counts as issued after that hour.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, IntArray

CYCLE, ARRIVAL = 6 * HOUR, 8 * HOUR
"""In seconds. Global weather models start a run every six hours, and take up to eight to arrive."""
MOST_DAYS = 7
_HOURLY_MODEL = re.compile(r"icon|gfs|hrrr|ukmo|arome|arpege|knmi|dmi|metno|ecmwf_ifs(?!\d)")
_SUFFIX = re.compile(r"_previous_day(\d+)")


def split_name(name: str) -> tuple[str, int]:
    """The name without its suffix, and how many days ahead the column was forecast."""
    found = _SUFFIX.search(name)
    return _SUFFIX.sub("", name), int(found[1]) if found else 0


def has_previous_days(frame: pd.DataFrame) -> bool:
    """Whether a frame has columns of previous days, and no issue times of its own."""
    return "issued" not in frame and any(split_name(name)[1] for name in frame.columns)


def delay_of(names: Iterable[str]) -> int:
    """Seconds from the start of the run that an hour is stored under until its value was known.

    Some models, `ecmwf_ifs025` among them, are stored every three hours. The hours between are
    interpolated from two stored steps on either side, and the later ones belong to the next run.
    So the delay is a cycle longer, unless each of these names is of a model that is stored hourly.
    """
    return ARRIVAL + (0 if all(map(_HOURLY_MODEL.search, names)) else CYCLE)


def issue_times(times: IntArray, days: int, delay: int) -> IntArray:
    """When the values of `_previous_day{days}` at these times were known, in seconds from 1970."""
    hours = -(-times // HOUR) * HOUR  # a value between two hours draws on the later one
    return (hours - days * DAY) // CYCLE * CYCLE + delay


def days_to_cover(lead: int) -> int:
    """How many previous days must be fetched so that one is known at this lead, in seconds."""
    return min(-(-(lead + ARRIVAL + CYCLE) // DAY), MOST_DAYS)


def as_runs(frame: pd.DataFrame, now: int | None = None) -> pd.DataFrame:
    """One row for each run and time, in seconds. Variables that have only day 0 are left out.

    What a file holds of runs that are not out by `now` is the present forecast, issued then.
    """
    split = {name: split_name(name) for name in frame.columns.drop("time")}
    variables = list(dict.fromkeys(variable for variable, days in split.values() if days))
    times, parts = frame["time"].to_numpy(), []
    known = pd.DataFrame(np.nan, frame.index, variables)
    for days in sorted({days for _, days in split.values()}, reverse=True):
        own = {variable: frame[name] for name, (variable, at) in split.items() if at == days}
        # Where a run lacks a variable, the run of the day before still holds.
        known = pd.DataFrame(own).reindex(columns=variables).fillna(known)
        issued = issue_times(times, days, delay_of(variables))
        issued = issued if now is None else issued.clip(max=now)
        parts.append(known.assign(time=times, issued=issued).dropna(how="all", subset=variables))
    runs = pd.concat(parts).drop_duplicates(["issued", "time"], keep="last")
    return runs[["time", "issued", *variables]].reset_index(drop=True)
