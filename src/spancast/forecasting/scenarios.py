"""Joint paths over the horizon, and the peak of each local day that is read from them.

The paths are correlated in time as the site's own past errors were.
"""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spancast.arrays import DAY, Columns, FloatArray, IntArray
from spancast.decisions.correlation import TimeCorrelation, middle_leads
from spancast.decisions.paths import draw_ranks, low_of_paths, peak_of_paths, strata
from spancast.forecasting.issuing import IssuedForecasts, meaningful_decimals
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.methods.recipe import random_stream
from spancast.methods.schedule import Schedule
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag

RAMP_PATHS, RAMP_STRATA = 1000, 200
"""The paths from which a ramp's chance is counted, and the quantiles that they share."""
_RAMP_STREAM = 602
"""Any fixed number, which keeps the ramps' random draws apart from all others."""
_KEYED_SPAN = 7 * DAY
"""The readings that tell a site's draws from those of other sites."""
PEAK_PATHS = 1000
"""The joint paths from which a day's peak is estimated."""


@dataclass
class Copula:
    """The Gaussian copula of a site's errors over its horizon, fitted to its settled forecasts."""

    schedule: Schedule
    record: Columns
    correlation: TimeCorrelation = field(init=False)
    first_lead: float = field(init=False)
    """The usual seconds from the last whole period read to the horizon's start."""

    def __post_init__(self) -> None:
        """Lay the record's scores out by issue and lead, and fit their correlation in time."""
        schedule, record, probes = self.schedule, self.record, self.schedule.probes()
        scores, days, self.first_lead = np.zeros((0, len(probes))), 0, schedule.delay
        if record and len(record["time"]):
            issued, rows = np.unique(record["issued"], return_inverse=True)
            first = schedule.spans(issued)[0]
            scores = np.full((len(issued), len(probes)), np.nan)
            places = (record["time"] - first[rows]) // schedule.history.period
            scores[rows, probes.searchsorted(places)] = record["score"]
            days = len(np.unique(issued // DAY))
            self.first_lead = float(np.median(first - schedule.known_until(issued)))
        self.correlation = TimeCorrelation.fit(scores, self._leads(probes), days)

    def _leads(self, places: IntArray) -> FloatArray:
        """The usual lead, in hours, of the middle of each of these places in the horizon."""
        return middle_leads(self.first_lead, places, self.schedule.history.period)

    def _factor(self, lead_in: int) -> FloatArray:
        """The Cholesky factor of the errors' correlation, with `lead_in` earlier periods."""
        leads = self._leads(np.arange(-lead_in, self.schedule.most_periods))
        return np.linalg.cholesky(self.correlation.matrix(leads))

    @cached_property
    def factor(self) -> FloatArray:
        """The Cholesky factor of the correlation between the horizon's periods."""
        return self._factor(0)

    @cached_property
    def ramp_slices(self) -> IntArray:
        """The draws (periods, paths) that count ramps, as indices of equally likely quantiles.

        They start one ramp's length before the horizon. A day's issues share them, so that a chance
        moves only when the forecast does.
        """
        options = self.schedule.options
        settled_until = int(self.record["time"].max(initial=0)) if self.record else 0
        rng = random_stream(options, settled_until, _RAMP_STREAM)
        ranks = draw_ranks(self._factor(options.ramp_periods), RAMP_PATHS, rng)
        return ranks // (RAMP_PATHS // RAMP_STRATA)


def copula_for(made: IssuedForecasts) -> Copula:
    """The copula of the track record that these forecasts saw. It is fitted once a day."""
    derived = made.derived
    if "copula" not in derived:
        derived["copula"] = Copula(Schedule(made.history, made.options), made.settled)
    copula: Copula = derived["copula"]
    return copula


def site_keys(made: IssuedForecasts) -> list[int]:
    """A random seed of the site's own for each issue, so that no two sites share scenarios.

    It is a hash of the last week's readings or, where those never vary, of the forecast.
    """
    history, keys = made.history, []
    stops = history.count_by(made.issues.latest).tolist()
    for stop, knots in zip(stops, made.raw.knots, strict=True):
        week = np.nan_to_num(history.readings(stop - _KEYED_SPAN // history.step, stop))
        keys.append(zlib.crc32((week if np.ptp(week) else knots).astype(np.float32).tobytes()))
    return keys


def scenario_values(made: IssuedForecasts, count: int) -> FloatArray:
    """Draw so many joint paths for each issue. The result has the shape (issues, periods, paths).

    A period's values are its quantiles at evenly spaced levels, and the copula gives their order.
    """
    factor, values = copula_for(made).factor, made.distribution.at(strata(count))
    for issued, key, own in zip(made.issues.issued.tolist(), site_keys(made), values, strict=True):
        ranks = draw_ranks(factor, count, random_stream(made.options, issued, key))
        own[:] = np.take_along_axis(own, ranks[: len(own)], axis=1)
    return made.rounded(values)


def scenario_frame(paths: FloatArray, issued: int, times: IntArray, clock: Clock) -> pd.DataFrame:
    """One row for each scenario and period, from periods by paths."""
    periods, count = paths.shape
    columns = {
        "issued": clock.stamps(np.array([issued]))[0],
        "scenario": np.repeat(np.arange(1, count + 1), periods),
        "time": clock.stamps(np.tile(times, count)),
        "value": paths.T.ravel(),
        "probability": 1 / count,
    }
    return pd.DataFrame(columns)


class PeakPaths(NamedTuple):
    """Simulated outcomes of one forecast, with the readings that complete its first day."""

    values: FloatArray
    """(periods, PEAK_PATHS)"""
    history: History
    known_until: int
    """The end of the readings that the forecast saw."""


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
