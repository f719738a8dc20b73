"""A site's contribution to its groups: its forecasts, a sample of its errors, and its readings.

It is all that a total needs, so no model has to be opened again to make one.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spancast.arrays import DAY, BoolArray, Columns, FloatArray, IntArray, join, select
from spancast.calibration.distribution import GRID
from spancast.decisions.correlation import CURVE_COUNT
from spancast.forecasting.decide import lead_in_values, short_and_long
from spancast.forecasting.forecaster import Forecaster
from spancast.forecasting.issuing import IssuedForecasts
from spancast.forecasting.scenarios import copula_for, site_keys
from spancast.forecasting.site import Site
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.options import ForecastOptions, seconds
from spancast.portfolio.past_errors import REMEMBERED, PastErrors, settled_until
from spancast.quality.flags import Flag

IssueArray = NDArray[np.void]
_PLANS_LINGER = 21 * DAY
"""For so long a change that a model was not told of still distorts its forecasts."""


@cache
def issue_type(periods: int, lead_in: int) -> np.dtype[np.void]:
    """The NumPy record that holds one issue of one site, for a horizon of so many periods.

    An issue with fewer periods repeats its last one, and `count` says how many are real. `first` is
    the start of the first. `quantiles` is on `GRID`, and starts `lead_in` periods before the
    horizon, for ramps that begin there. `size` is the capacity or the peak, and `costs` are those
    of being short and long. `settled_until` says how much of the site's record was known, and `key`
    seeds its random draws. For a site that `has_possible`, `curtailed` is that less its mean.

    `is_planned` says that an outage, a limit or a switching starts or ends in the horizon or in the
    weeks before it. A site that draws paths gives the weights of its `TimeCorrelation` in `curves`,
    with its usual `first_lead` in seconds. Other sites leave zeros there.
    """
    moments = ("issued", "known_until", "settled_until", "first", "first_lead", "count", "key")
    return np.dtype(
        [
            *((name, "<i8") for name in moments),
            ("stale", "?"),
            ("has_possible", "?"),
            ("is_planned", "?"),
            ("size", "<f8"),
            ("curves", "<f8", (CURVE_COUNT,)),
            ("lacks_weather", "?", (periods,)),
            ("mean", "<f8", (periods,)),
            ("curtailed", "<f8", (periods,)),
            ("limits", "<f4", (periods, 2)),
            ("costs", "<f4", (periods, 2)),
            ("quantiles", "<f4", (lead_in + periods, len(GRID))),
        ]
    )


def cells_of(issues: IssueArray) -> BoolArray:
    """(issues, periods) Which periods lie in the horizon."""
    return np.asarray(np.arange(issues["mean"].shape[1]) < issues["count"][:, None])


def targets_of(issues: IssueArray, period: int, lead_in: int = 0) -> IntArray:
    """(issues, periods) The start of each period, from `lead_in` periods before the horizon."""
    places = np.arange(-lead_in, issues["mean"].shape[-1])
    return np.asarray(issues["first"][:, None] + period * places)


@dataclass(frozen=True)
class PeriodMeans:
    """A site's readings, as the mean of each period. NaN where one was not read whole."""

    start: int
    period: int
    values: FloatArray

    @classmethod
    def of(cls, history: History, first: int, stop: int) -> Self:
        """The means of a history's periods, from the moment `first` up to `stop`."""
        first = max(int(history.floor(first)), history.start)
        starts = np.arange(first, min(stop, history.end), history.period)
        return cls(first, history.period, history.periods(starts, worst=Flag.CAPPED).mean)

    @property
    def end(self) -> int:
        return self.start + len(self.values) * self.period

    def at(self, starts: IntArray) -> FloatArray:
        """The means of the periods that start at these moments, with NaN outside the readings."""
        places = (starts - self.start) // self.period
        inside = (places >= 0) & (places < len(self.values))
        found = np.full(starts.shape, np.nan)
        found[inside] = self.values[places[inside]]
        return found


@dataclass(frozen=True)
class Contribution:
    """One site's calibrated forecasts at one or many issues, with its past."""

    options: ForecastOptions
    unit: str | None
    clock: Clock
    issues: IssueArray
    """Of `issue_type`, in order of issue."""
    errors: PastErrors
    readings: PeriodMeans

    @property
    def period(self) -> int:
        return seconds(self.options.period)

    @classmethod
    def live(
        cls,
        site: Site,
        made: IssuedForecasts,
        rows: Columns,
        lead_in: int = 0,
        known: Self | None = None,
    ) -> Self:
        """What a site hands to its groups for one live forecast, `made`, whose table is `rows`.

        `lead_in` is the number of periods before the horizon that ramps need. `known` is an earlier
        contribution with the same track record, whose sample of errors is used again.
        """
        history = site.history
        if known:
            errors, until = known.errors, int(known.issues["settled_until"][0])
        else:
            record = site.settled
            errors = PastErrors.of(record, site.schedule)
            until = settled_until(record, history.period)
        issues, end = issues_of(site, made, rows, lead_in, until), int(made.issues.known_until[0])
        readings = PeriodMeans.of(history, end - REMEMBERED - 2 * DAY, end)
        return cls(site.options, site.series_unit, history.clock, issues, errors, readings)


def lacks_weather(made: IssuedForecasts) -> BoolArray:
    """(issues, periods) Where some of the site's weather or known-ahead columns were missing."""
    history, issues = made.history, made.issues
    if not history.ahead_feeds:
        return np.zeros(issues.targets.shape, bool)
    ahead = history.ahead(issues.targets + history.period // 2, issues.issued[:, None])
    return np.asarray(np.isnan(ahead).any(axis=-1))


def _is_planned(history: History, issues: IssueArray) -> BoolArray:
    """For each issue, whether the plans that it knew change from some weeks ago to its end."""
    starts = targets_of(issues, history.period, _PLANS_LINGER // history.period)
    issued = issues["issued"][:, None]
    if history.is_shifted:
        planned = np.stack(history.shift(starts, history.period, issued))
    elif history.generates:
        planned = np.minimum(history.cap(starts, issued), issues["size"][:, None])[None]
    else:
        return np.zeros(len(issues), bool)
    return np.asarray((planned != planned[..., :1]).any(axis=(0, 2)))


def issues_of(
    site: Site, made: IssuedForecasts, rows: Columns, lead_in: int, settled: int
) -> IssueArray:
    """Pack a site's forecasts, `made`, into one NumPy record for each issue.

    `rows` is their table, and the site must not have moved on since. `lead_in` periods before the
    horizon are added for ramps. `settled` is the end of the last period that has been scored.
    """
    history, options, schedule, issues = site.history, site.options, site.schedule, made.issues
    found = np.zeros(len(issues.issued), issue_type(schedule.most_periods, lead_in))
    found["issued"], found["known_until"] = issues.issued, issues.known_until
    found["first"], found["count"] = schedule.spans(issues.issued)
    found["settled_until"] = settled
    found["key"] = site_keys(made)
    found["size"] = options.capacity or np.abs(history.highest(issues.known_until))
    found["is_planned"] = _is_planned(history, found)
    if made.calibrated and (options.scenarios or options.thresholds):
        copula = copula_for(made)
        found["curves"], found["first_lead"] = copula.correlation.weights, copula.first_lead
    firsts = np.cumsum(found["count"]) - found["count"]
    found["stale"] = rows["stale"][firsts]

    places = np.minimum(np.arange(schedule.most_periods), found["count"][:, None] - 1)
    cells: Any = np.arange(len(found))[:, None], places
    distribution = made.distribution
    found["quantiles"][:, lead_in:] = distribution.at(GRID)[cells]
    found["mean"] = rows["mean"][firsts[:, None] + places]
    if "possible" in rows:
        found["has_possible"] = True
        found["curtailed"] = rows["possible"][firsts[:, None] + places] - found["mean"]
    found["limits"] = np.stack([distribution.floor, distribution.ceiling], axis=-1)[cells]
    found["lacks_weather"], found["costs"] = lacks_weather(made)[cells], np.nan
    if options.imbalance_costs:
        costs = short_and_long(history, options, issues.targets, issues.issued[:, None])
        found["costs"] = np.stack(costs, axis=-1)[cells]
    if lead_in:
        found["quantiles"][:, :lead_in] = lead_in_values(
            made, site.engine.forecast_for, lead_in, GRID
        )
    return found


@dataclass
class Recorder:
    """Gathers a site's contribution during a backtest, as each batch of forecasts is issued."""

    lead_in: int = 0
    _issues: list[IssueArray] = field(default_factory=list)
    _settled: list[Columns] = field(default_factory=list)
    _settled_until: int = 0
    _history: History | None = None

    def add(self, model: Forecaster, made: IssuedForecasts, rows: Columns) -> None:
        """Keep a batch of forecasts, and the outcomes that have been settled since the last."""
        site = model.site
        # As it runs on, the model forgets the oldest readings.
        self._history = self._history or replace(site.history)
        record = site.settled
        until = settled_until(record, site.history.period)
        self._issues.append(issues_of(site, made, rows, self.lead_in, until))
        if until > self._settled_until:
            self._settled.append(select(record, record["time"] >= self._settled_until))
            self._settled_until = until

    def contribution(self, site: Site) -> Contribution:
        """All that was gathered, once the backtest has ended."""
        history, issues = self._history, np.concatenate(self._issues)
        assert history
        errors = PastErrors.of(join(self._settled), site.schedule)
        readings = PeriodMeans.of(history, history.start, history.end)
        return Contribution(site.options, site.series_unit, history.clock, issues, errors, readings)
