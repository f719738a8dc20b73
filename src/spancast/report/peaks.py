"""Each day's peak, and its low where there is a low threshold, in words and as a table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spancast.arrays import Columns
from spancast.charts.band import band_name
from spancast.charts.figure import with_unit
from spancast.history.clock import Clock
from spancast.options import ForecastOptions
from spancast.report.page import Block, Table
from spancast.report.wording import chance, exact, local_time, number

_MOST_DAYS_TOLD = 2
_BAND = ("lower", "median", "upper")


@dataclass(frozen=True)
class _Extreme:
    """A day's highest or lowest period."""

    name: str
    prefix: str
    """How the names of its columns begin."""
    side: str
    """The column of the chance that the day goes beyond the threshold on this side."""


def _extremes(peaks: Columns) -> Iterator[_Extreme]:
    """The daily peak and the daily low, or whichever of them a table of peaks has columns for."""
    both = _Extreme("peak", "", "above"), _Extreme("low", "low_", "below")
    return (one for one in both if f"{one.prefix}time" in peaks)


def peak_sentences(
    peaks: Columns, clock: Clock, options: ForecastOptions, unit: str | None
) -> list[str]:
    """Give the peaks and lows that are still to come, on the first days that are known whole."""
    sentences = []
    for one in _extremes(peaks):
        times = peaks[f"{one.prefix}time"]
        coming = peaks["whole"] & (times >= peaks["issued"])
        for day in np.flatnonzero(coming)[:_MOST_DAYS_TOLD].tolist():
            lower, median, upper = (peaks[one.prefix + name][day] for name in _BAND)
            date, hour = (local_time(clock, times[day], part) for part in ("%a %d %b", "%H:%M"))
            sentences.append(
                f"The {one.name} of {date} should be {number(median, unit)} "
                f"({band_name(options.coverage)}: {number(lower)} to {number(upper)}), likeliest "
                f"at {hour}."
            )
            if one.side in options.thresholds:
                limit, beyond = exact(options.thresholds[one.side], unit), peaks[one.side][day]
                sentences.append(
                    f"The chance that the day goes {one.side} {limit} is {chance(beyond)}."
                )
    return sentences


def peak_blocks(peaks: Columns, clock: Clock, unit: str | None) -> list[Block]:
    """A table of the days' peaks, and one of their lows."""
    if not peaks or not peaks["whole"].any():
        return []
    blocks: list[Block] = [
        "The highest period of each day, with what is already read of it. A peak may fall in any "
        "of several periods, so it tends to lie above the highest median."
    ]
    for one in _extremes(peaks):
        times, shares = peaks[f"{one.prefix}time"], peaks[f"{one.prefix}time_chance"]
        columns = {
            f"{one.name.capitalize()} of": [
                local_time(clock, time, "%a %d %b") + ("" if whole else ", in part")
                for time, whole in zip(times, peaks["whole"], strict=True)
            ],
            "Likeliest at": [
                f"{local_time(clock, time, '%H:%M')} ({chance(share)})"
                for time, share in zip(times, shares, strict=True)
            ],
        }
        for name in _BAND:
            values = peaks[one.prefix + name].tolist()
            columns[with_unit(name.capitalize(), unit)] = list(map(number, values))
        if one.side in peaks:
            label = f"{one.side.capitalize()} the threshold"
            columns[label] = list(map(chance, peaks[one.side].tolist()))
        blocks.append(Table(list(columns), list(zip(*columns.values(), strict=True)), 2))
    return blocks
