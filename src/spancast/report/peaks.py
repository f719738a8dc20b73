"""Each day's peak, in words and as a table."""

import datetime as dt

import numpy as np

from spancast.arrays import Columns
from spancast.charts.band import band_name
from spancast.charts.figure import with_unit
from spancast.history.clock import Clock
from spancast.options import ForecastOptions
from spancast.report.page import Block, Table
from spancast.report.wording import chance, exact, number

_MOST_DAYS_TOLD = 2


def _likeliest_times(peaks: Columns, clock: Clock) -> list[dt.datetime]:
    return list(clock.local(peaks["time"]).astype("datetime64[s]").tolist())


def peak_sentences(
    peaks: Columns, clock: Clock, options: ForecastOptions, unit: str | None
) -> list[str]:
    """For the first days that are read or forecast from end to end, and have yet to peak."""
    if not peaks:
        return []
    sentences, times = [], _likeliest_times(peaks, clock)
    coming = peaks["whole"] & (peaks["time"] >= peaks["issued"])
    for day in np.flatnonzero(coming)[:_MOST_DAYS_TOLD].tolist():
        lower, median, upper = (peaks[name][day] for name in ("lower", "median", "upper"))
        sentences.append(
            f"The peak of {times[day]:%a %d %b} should be {number(median, unit)} "
            f"({band_name(options.coverage)}: {number(lower)} to {number(upper)}), likeliest at "
            f"{times[day]:%H:%M}."
        )
        if options.threshold is not None:
            limit, passing = exact(options.threshold, unit), chance(peaks["above"][day])
            sentences.append(f"The chance that the day passes {limit} is {passing}.")
    return sentences


def peak_blocks(peaks: Columns, clock: Clock, unit: str | None) -> list[Block]:
    if not peaks or not peaks["whole"].any():
        return []
    times = _likeliest_times(peaks, clock)
    days = [f"{time:%a %d %b}" for time in times]
    columns = {
        "Day": [day if peaks["whole"][at] else f"{day}, in part" for at, day in enumerate(days)],
        "Likeliest at": [
            f"{time:%H:%M} ({chance(share)})"
            for time, share in zip(times, peaks["time_chance"], strict=True)
        ],
    }
    for name in ("lower", "median", "upper"):
        columns[with_unit(name.capitalize(), unit)] = list(map(number, peaks[name].tolist()))
    if "above" in peaks:
        columns["Above the threshold"] = list(map(chance, peaks["above"].tolist()))
    text = (
        "The highest period of each day, with what is already read of it. A peak may fall in any "
        "of several periods, so it tends to lie above the highest median."
    )
    return [text, Table(list(columns), list(zip(*columns.values(), strict=True)), 2)]
