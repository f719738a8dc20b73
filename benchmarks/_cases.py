"""The day-ahead protocol: a forecast at 10:00 local time for each hour of the next day.

Outcomes and losses are worked out here with pandas, apart from the product's own scores.
"""

import tomllib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import spancast as sc

LEVELS = np.array([0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
"""The quantiles that are scored. The first and the last are the 90% band."""
QUANTILE_COLUMNS = [f"q{level:g}" for level in LEVELS]
ISSUE_HOUR = 10
SERIES = tomllib.loads(Path(__file__).with_name("series.toml").read_text())


@dataclass
class Case:
    """One series to test. A forecast of it is an array with a row for each hour of `hourly`."""

    name: str
    kind: str
    table: pd.DataFrame
    """On the site's own zone. The first column has the readings, and the rest are known ahead."""
    test_from: str
    """The day of the first issue."""
    options: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def hourly(self) -> pd.DataFrame:
        return self.table.resample("h").mean()

    @cached_property
    def actual(self) -> pd.Series:
        """Each hour's mean reading. An hour that lacks one of its readings has no outcome."""
        counts = self.table.iloc[:, 0].resample("h").count()
        return self.hourly.iloc[:, 0].where(counts == counts.max())

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        return self.hourly.index.tz_localize(None).normalize()

    @cached_property
    def issued(self) -> pd.DatetimeIndex:
        """When each hour is forecast."""
        return (self.dates - pd.Timedelta(hours=24 - ISSUE_HOUR)).tz_localize(self.table.index.tz)

    @cached_property
    def known(self) -> np.ndarray:
        """For each hour, how many of the hours had ended when it was forecast."""
        return self.hourly.index.searchsorted(self.issued)

    @cached_property
    def day(self) -> np.ndarray:
        """Each hour's day, counted from the first day that is forecast."""
        return np.asarray((self.dates - pd.Timestamp(self.test_from)).days - 1)

    @cached_property
    def is_scored(self) -> np.ndarray:
        """The last day is left out, since a file may end part-way through it."""
        return (self.day >= 0) & (self.day < self.day[-1]) & self.actual.notna().to_numpy()

    def backtest(self, **options: Any) -> pd.DataFrame:
        """spancast's forecast table, with a row for each hour."""
        column, *others = self.table.columns
        model = sc.Forecaster(
            kind=self.kind,
            column=column,
            known_ahead=[name for name in others if name != self.options.get("available")],
            issue_at=f"{ISSUE_HOUR}:00",
            horizon="next-day",
            period="1h",
            quantiles=LEVELS.tolist(),
            **self.options | options,
        )
        with warnings.catch_warnings(action="ignore", category=sc.SpancastWarning):
            result = sc.backtest(model, self.table, test_from=self.test_from)
        return result.forecasts.set_index("time").reindex(self.hourly.index)

    def quantiles(self, **options: Any) -> np.ndarray:
        return self.backtest(**options)[QUANTILE_COLUMNS].to_numpy()

    def loss(self, quantiles: np.ndarray) -> float:
        """The mean pinball loss, in the readings' unit. It is NaN if a forecast is missing."""
        misses = (self.actual.to_numpy()[:, None] - quantiles)[self.is_scored]
        return float(np.maximum(LEVELS * misses, (LEVELS - 1) * misses).mean())

    def coverage(self, quantiles: np.ndarray) -> float:
        """The share of outcomes in the 90% band. For solar, only daylight counts."""
        counted = self.is_scored
        if self.kind == "solar":
            by_hour = self.actual.groupby(self.hourly.index.hour)
            usual = by_hour.transform(lambda days: days.shift().rolling(14, 1).max())
            counted = counted & (usual > 0.1 * self.actual.max()).to_numpy()
        return float(self.actual.between(quantiles[:, 0], quantiles[:, -1])[counted].mean())


def public_cases(data: Path, *groups: str) -> Iterator[Case]:
    """The series that `series.toml` lists in these groups."""
    for group in groups:
        for name, listed in SERIES[group].items():
            options = dict(listed)
            table = pd.read_csv(data / f"{options.pop('file')}.csv.gz", index_col="time")
            table.index = pd.to_datetime(table.index, utc=True).tz_convert(options.pop("tz", "UTC"))
            table = table[slice(*options.pop("span", [None]))]
            kind = group if group in ("wind", "solar") else "load"
            yield Case(name, kind, table, options.pop("test_from"), options)
