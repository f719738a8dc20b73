"""Solar from readings alone, one to six hours ahead, against persistence of the clear-sky share.

The peer is written here, apart from the product. It holds the latest reading's share, and takes
its band from its own past errors at that lead and hour of the day.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

import spancast as sc
from benchmarks._cases import Case, public_cases
from benchmarks._measure import Row

LEVELS = np.arange(5, 100, 5) / 100
LEADS, TARGET = 6, 0.9


def _clear_sky(power: pd.Series) -> pd.Series:
    """The 0.9 quantile of the last 20 days at that time of day."""
    return power.groupby(power.index.time).transform(
        lambda days: days.rolling(20, min_periods=3).quantile(0.9).shift()
    )


def persistence(power: pd.Series, hourly: pd.Series, first: pd.Timestamp) -> np.ndarray:
    """(leads, hours, LEVELS). The errors' quantiles are refitted every 30 days."""
    clear, by_hour = _clear_sky(power), _clear_sky(hourly)
    good_sun = clear > 0.15 * clear.rolling("1D").max()
    share = (power / clear).where(good_sun).ffill().resample("h").last()
    size = by_hour.where(by_hour > 0, 0) + 0.02 * by_hour.rolling("1D").max()
    found = np.full((LEADS, len(hourly), len(LEVELS)), np.nan)
    for lead in range(LEADS):
        centre = share.shift(lead + 1).clip(upper=1.3) * by_hour
        errors = (hourly - centre) / size
        for start in pd.date_range(first, hourly.index[-1], freq="30D"):
            past = errors[: start - pd.Timedelta("1h")]
            table = past.groupby(past.index.hour).quantile(LEVELS).unstack().to_numpy()
            later = hourly.index >= start
            spread = size.to_numpy()[later, None] * table[hourly.index.hour[later]]
            found[lead, later] = centre.to_numpy()[later, None] + spread
    return np.clip(found, 0, hourly.cummax().ffill().to_numpy()[:, None])


def losses(case: Case) -> tuple[np.ndarray, np.ndarray, float]:
    """Our pinball loss and the peer's at each lead, and our band's coverage by daylight."""
    hourly = case.actual.tz_convert("UTC")
    power = case.table[hourly.name].tz_convert("UTC")
    power = power.asfreq(power.index.to_series().diff().median())
    first = pd.Timestamp(case.test_from, tz="UTC")
    model = sc.SolarForecaster(horizon=f"{LEADS}h", quantiles=LEVELS, **case.options)
    result = sc.backtest(model, power, test_from=first)
    table = result.forecasts
    lead = ((table["time"] - table["issued"]) // pd.Timedelta("1h")).to_numpy()
    place = hourly.index.get_indexer(table["time"])
    both = (
        table[[f"q{level:g}" for level in LEVELS]],
        persistence(power, hourly, first)[lead, place],
    )
    misses = hourly.to_numpy()[place, None] - np.array(both)
    pinball = np.maximum(LEVELS * misses, (LEVELS - 1) * misses).mean(axis=2)
    scored = (place >= 0) & ~np.isnan(pinball).any(axis=0)
    ours, peer = (np.bincount(lead[scored], one[scored]) for one in pinball)
    return ours, peer, result.scores["coverage"]


def run(data: Path) -> Iterator[Row]:
    ratios = []
    for case in public_cases(data, "solar"):
        ours, peer, held = losses(case)
        ratios.append(ours.sum() / peer.sum())
        by_lead = ", ".join(f"{ratio:.2f}" for ratio in ours / peer)
        text = f"{ratios[-1]:.3f} (by hour: {by_lead}); held {held:.3f}"
        yield Row(f"Solar 1-6 h ahead, {case.name}", text, "persistence: 1")
    mean = geometric_mean(ratios)
    yield Row("Solar 1-6 h ahead", f"{mean:.3f}", "persistence: 1", f"{TARGET}", mean <= TARGET)
