"""Each day's peak, and its low where there is a low threshold, in words and as a table."""

import numpy as np

from spancast.arrays import Columns
from spancast.charts.band import BAND
from spancast.history.clock import Clock
from spancast.options import ForecastOptions
from spancast.report.page import Block, Table
from spancast.wording import band_name, chance, exact, number, with_unit

_MOST_DAYS_TOLD = 2
_EXTREMES = ("peak", "", "above"), ("low", "low_", "below")
"""For a day's highest and lowest period: its name, its columns' prefix, and its side."""


def peak_sentences(
    peaks: Columns, clock: Clock, options: ForecastOptions, unit: str | None
) -> list[str]:
    """Give the peaks and lows that may still come, on the first days that are known whole."""
    sentences = []
    for extreme, prefix, side in (one for one in _EXTREMES if f"{one[1]}time" in peaks):
        times = peaks[f"{prefix}time"]
        is_over = (times < peaks["issued"]) & (peaks[f"{prefix}time_chance"] > 0.5)
        coming = peaks["whole"] & ~is_over
        for day in np.flatnonzero(coming)[:_MOST_DAYS_TOLD].tolist():
            lower, median, upper = (peaks[prefix + name][day] for name in BAND)
            date, hour = (clock.written(times[day], part) for part in ("%a %d %b", "%H:%M"))
            sentences.append(
                f"The {extreme} of {date} should be {number(median, unit)} "
                f"({band_name(options.coverage)}: {number(lower)} to {number(upper)}), likeliest "
                f"at {hour}."
            )
            if side in options.thresholds:
                limit, beyond = exact(options.thresholds[side], unit), peaks[side][day]
                sentences.append(
                    f"The chance that the day goes {side} {limit} is {chance(beyond)}."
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
    for extreme, prefix, side in (one for one in _EXTREMES if f"{one[1]}time" in peaks):
        times, shares = peaks[f"{prefix}time"], peaks[f"{prefix}time_chance"]
        columns = {
            f"{extreme.capitalize()} of": [
                clock.written(time, "%a %d %b") + ("" if whole else ", in part")
                for time, whole in zip(times, peaks["whole"], strict=True)
            ],
            "Likeliest at": [
                f"{clock.written(time, '%H:%M')} ({chance(share)})"
                for time, share in zip(times, shares, strict=True)
            ],
        }
        for name in BAND:
            values = peaks[prefix + name].tolist()
            columns[with_unit(name.capitalize(), unit)] = list(map(number, values))
        if side in peaks:
            label = f"{side.capitalize()} the threshold"
            columns[label] = list(map(chance, peaks[side].tolist()))
        blocks.append(Table.of(columns, 2))
    return blocks
