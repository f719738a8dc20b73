"""What a capable user would build in place of spancast, and the comparison with it.

Each peer sees the same readings and columns as spancast. Its settings were not searched.
"""

import time
from collections.abc import Iterable, Iterator
from statistics import fmean, geometric_mean

import holidays
import lightgbm
import numpy as np
import pandas as pd

from benchmarks._cases import LEVELS, Case
from benchmarks._measure import Row

_TREES = {"objective": "quantile", "learning_rate": 0.1, "feature_fraction": 0.6, "max_bin": 63}
_TREES |= {"num_threads": 1, "verbose": -1}
_ROUNDS = 200
_ERROR_DAYS = 42
"""How many days of past errors correct a peer's quantiles."""


def _latest(case: Case, series: pd.Series) -> np.ndarray:
    """For each hour, the series' last value at the time of its forecast."""
    return np.append(np.nan, series.ffill())[case.known]


def _days_before(case: Case, days: int) -> np.ndarray:
    """The reading so many days before each hour, where it was known in time."""
    is_known = np.arange(len(case.actual)) - 24 * days < case.known
    return np.where(is_known, case.actual.shift(24 * days), np.nan)


def _features(case: Case, level: np.ndarray) -> pd.DataFrame:
    """Past readings less their recent `level`, the calendar, and the known-ahead columns."""
    index, actual = case.hourly.index, case.actual
    lags = pd.DataFrame({days: _days_before(case, days) for days in [*range(1, 9), 14]}, index)
    past = lags[[1, 2, 3, 7, 14]].assign(usual=lags.mean(axis=1), highest=lags.max(axis=1))
    for hours in (1, 4, 24):
        past[f"last {hours}"] = _latest(case, actual.rolling(hours, 1).mean())
    features = past.sub(level, axis=0).assign(hour=index.hour, weekday=index.day_of_week)
    features["change in a week"] = _latest(case, actual.diff(168).rolling(24, 1).mean())
    given = case.hourly.iloc[:, 1:].copy()
    if place := case.options.get("holidays"):
        days_off = holidays.country_holidays(*place.split("-"))
        given["holiday"] = [float(day in days_off) for day in index.date]
    for name in given.filter(regex=r"^u\d+$"):
        given[f"speed {name}"] = np.hypot(given[name], given[f"v{name[1:]}"])
    views = [given, given.rolling(5, 1, center=True).mean(), given.diff(48), given.diff(168)]
    return pd.concat([features, *views, given.groupby(case.dates).transform("mean")], axis=1)


def boosted_trees(case: Case) -> np.ndarray:
    """One LightGBM model for each quantile, refitted every 14 days, or 61 on a long history."""
    level = np.zeros(len(case.actual))
    if case.kind == "load":
        level = _latest(case, case.actual.rolling(168, 1).mean())
    features, target = _features(case, level).to_numpy(float), case.actual.to_numpy() - level
    is_long = case.day[0] < -300
    quantiles, refit_days = np.full((len(target), len(LEVELS)), np.nan), 61 if is_long else 14
    for first in range(0, case.day[-1], refit_days):
        block = np.flatnonzero((first <= case.day) & (case.day < first + refit_days))
        known = np.flatnonzero(np.isfinite(target[: case.known[block[0]]]))
        examples = lightgbm.Dataset(features[known], target[known])
        for column, alpha in enumerate(LEVELS):
            settings = _TREES | {"alpha": alpha, "num_leaves": 31 if is_long else 12}
            model = lightgbm.train(settings, examples, _ROUNDS)
            quantiles[block, column] = model.predict(features[block], num_threads=1)
    return np.sort(quantiles) + level[:, None]


def recalibrated(case: Case, quantiles: np.ndarray) -> np.ndarray:
    """Move each quantile by that quantile of its own recent errors (conformal quantile regression).

    Each error counts in units of its band's width. Nothing moves until there is a week of them.
    """
    width = quantiles[:, -1:] - quantiles[:, :1] + 0.02 * case.actual[case.day < 0].std()
    errors, moved = (case.actual.to_numpy()[:, None] - quantiles) / width, quantiles.copy()
    for day in range(case.day[-1]):
        hours = np.flatnonzero(case.day == day)
        recent = errors[: case.known[hours[0]]][-24 * _ERROR_DAYS :]
        if len(recent := recent[np.isfinite(recent[:, 0])]) >= 168:
            moved[hours] += width[hours] * np.quantile(recent, LEVELS, axis=0).diagonal()
    return np.sort(moved)


def last_week(case: Case) -> np.ndarray:
    """The same hour in the latest week that has it, with the quantiles of its own recent errors."""
    index = case.hourly.index
    point = case.actual.groupby([index.day_of_week, index.hour]).transform(
        lambda weeks: weeks.ffill().shift()
    )
    errors = (case.actual - point).rolling(24 * _ERROR_DAYS, 24)
    point = point.fillna(pd.Series(_latest(case, case.actual), index)).to_numpy()
    return np.column_stack([point + _latest(case, errors.quantile(level)) for level in LEVELS])


def better_trees(case: Case) -> np.ndarray:
    """LightGBM as it is or recalibrated, whichever turns out better. That favours the peer."""
    raw = boosted_trees(case)
    return min(raw, recalibrated(case, raw), key=case.loss)


def compared(group: str, cases: Iterable[Case]) -> Iterator[Row]:
    """A row for each series, then one of the geometric means of our loss over each peer's."""
    found = []
    for case in cases:
        started = time.process_time()
        ours = case.quantiles()
        between = time.process_time()
        trees = better_trees(case)
        seconds = between - started, time.process_time() - between
        ratios = [case.loss(ours) / case.loss(peer) for peer in (trees, last_week(case))]
        found.append((*ratios, case.coverage(ours), case.coverage(trees), *seconds))
        yield _row(f"`{case.name}`", found[-1:])
    yield _row(f"**{group}: {len(found)} series**", found)


def _row(work: str, found: list[tuple[float, ...]]) -> Row:
    to_trees, to_week, held, held_by_trees, seconds, of_trees = zip(*found, strict=True)
    ratios = [
        f"{geometric_mean(own):.3f} of {name}'s"
        + (f" (ahead on {sum(ratio < 1 for ratio in own)})" if len(own) > 1 else "")
        for name, own in (("LightGBM", to_trees), ("last week", to_week))
    ]
    ours = f"loss {', '.join(ratios)}; held {fmean(held):.3f}; {sum(seconds):.1f} s"
    return Row(work, ours, f"LightGBM held {fmean(held_by_trees):.3f}; {sum(of_trees):.1f} s")
