"""The peak of each local day that a forecast touches, with the part of it that is already read."""

from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import DAY, Columns, FloatArray, IntArray
from spancast.decisions.paths import low_of_paths, peak_of_paths
from spancast.forecasting.issuing import meaningful_decimals
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag

PEAK_PATHS = 1000
"""The joint paths from which a day's peak is estimated."""


def peak_rows(
    paths: FloatArray,
    starts: IntArray,
    issued: int,
    known_until: int,
    history: History,
    options: ForecastOptions,
) -> Columns:
    """One row for each local day of one issue: its peak and, with a low threshold, its low.

    `paths` (periods, paths) are simulated outcomes of the periods at `starts`. The part of a day
    that is already read is added to every path. `day` counts local days from 1970, and `whole` is
    false where part of the day is neither read nor forecast.
    """
    clock, days = history.clock, []
    for day in np.unique(clock.local(starts) // DAY).tolist():
        first, stop = history.floor(
            clock.moment(np.array([day, day + 1]) * DAY) + history.period - 1
        )
        earlier = np.arange(first, min(starts[0], known_until), history.period)
        read = history.periods(earlier, worst=Flag.CAPPED).mean
        known, inside = ~np.isnan(read), (first <= starts) & (starts < stop)
        values = np.vstack([np.repeat(read[known, None], paths.shape[1], axis=1), paths[inside]])
        times = np.concatenate([earlier[known], starts[inside]])
        peak = peak_of_paths(values, times, options.coverage, options.threshold)
        if options.threshold_low is not None:
            peak |= low_of_paths(values, times, options.coverage, options.threshold_low)
        whole = len(times) == (stop - first) // history.period
        days.append({"issued": issued, "day": day, **peak, "whole": whole})
    rows: Columns = {name: np.array([one[name] for one in days]) for name in days[0]}
    decimals = meaningful_decimals(history)
    amounts = (name for name in rows if name.endswith(("lower", "median", "upper")))
    return rows | {name: rows[name].round(decimals) for name in amounts}


def peaks_frame(rows: Columns, clock: Clock) -> pd.DataFrame:
    """What `peak_rows` gave, with times and days as users read them."""
    columns: dict[str, Any] = dict(rows)
    columns |= {
        name: clock.stamps(rows[name]) for name in rows.keys() & {"issued", "time", "low_time"}
    }
    return pd.DataFrame(columns | {"day": rows["day"].astype("datetime64[D]").astype(str)})
