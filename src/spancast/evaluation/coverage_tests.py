"""Tests of a band: whether it holds as often as it says, and whether its misses come in runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spancast.arrays import BoolArray, FloatArray
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.losses import Tally
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.significance import (
    christoffersen,
    daily_span,
    daily_test,
    kupiec,
    newey_west_error,
)

_FEWEST_FORECASTS = 20
_FALSE_DISCOVERIES = 0.025
"""The false discovery rate among the hours that are said to fail."""
_MISSES_THAT_MATTER = 1.5
"""An hour fails only with this many times the misses that the band promises."""


def _separate_misses(table: ForecastTable, outcomes: Outcomes) -> BoolArray:
    """Whether the band missed, along a chain of forecasts that do not overlap.

    Each is the first period of an issue that came after the last one's outcome was known. Forecasts
    that overlap share their errors, so among them even a perfect band would miss in runs.
    """
    issued = table.rows["issued"]
    firsts = table.take(np.flatnonzero(np.append(True, issued[1:] != issued[:-1])))
    firsts = firsts.take(~np.isnan(outcomes.of(firsts.rows["time"])))
    target, band = outcomes.place(firsts.rows["time"]), (firsts.rows["lower"], firsts.rows["upper"])
    missed = (outcomes.mean[target] < band[0]) | (outcomes.mean[target] > band[1])
    counted = ~outcomes.certain(target, *band)
    following = firsts.known(outcomes)[counted].searchsorted(target[counted] + 1).tolist()
    chain, at = [], 0
    while at < len(following):
        chain.append(at)
        at = following[at]
    return np.asarray(missed[counted][chain])


def band_tests(
    table: ForecastTable, outcomes: Outcomes, days: Tally, overlap: int
) -> dict[str, Any]:
    """Test the band's coverage and the independence of its misses.

    Coverage is tested on `days`, the band's hits by local day, whose forecasts `overlap` for that
    many days. The tests of Kupiec and Christoffersen use only forecasts that do not overlap. A test
    is None where the forecasts are too few.
    """
    assert table.coverage is not None
    counts = days.sums["band_count"]
    surplus = (days.sums["coverage"] - table.coverage * counts)[counts > 0]
    tests = {"coverage": daily_test(surplus, overlap), "kupiec": None, "christoffersen": None}
    missed = _separate_misses(table, outcomes)
    if len(missed) >= _FEWEST_FORECASTS:
        sample = {"count": len(missed), "miss_rate": float(missed.mean())}
        again = missed[1:][missed[:-1]]
        after_a_miss = {"after_a_miss": again.mean() if len(again) else None}
        tests["kupiec"] = kupiec(missed, 1 - table.coverage) | sample
        tests["christoffersen"] = christoffersen(missed) | sample | after_a_miss
    return tests


def _design_effect(shares: Sequence[FloatArray], overlap: int) -> float:
    """Kish's design effect: the variance of an hour's miss rate, over that of independent days.

    `shares` has each hour's daily miss rates. Several leads a day lower the effect, and days that
    are alike raise it. It is pooled over the hours, since one hour has too few misses to tell.
    """
    found = binomial = 0.0
    for daily in shares:
        if span := daily_span(len(daily), overlap):
            found += len(daily) * newey_west_error(daily, span) ** 2
            binomial += float(daily.mean() * (1 - daily.mean()))
    return found / binomial if found else 1.0


def failing_hours(periods: Tally, outcomes: Outcomes, coverage: float, overlap: int) -> list[int]:
    """The hours of the day in which the band misses far too often, and not by chance.

    Each hour has a binomial test at its effective number of days. The procedure of Benjamini and
    Hochberg then allows for there being 24 of them.

    `periods` has the band's hits in each period, `coverage` is what it promised, and `overlap` is
    the days for which forecasts overlap.
    """
    from scipy.special import betainc

    days = int(outcomes.day.max()) + 1
    cells = outcomes.hour_of_day * days + outcomes.day
    held, counts = (
        np.bincount(cells, periods.sums[name], 24 * days).reshape(24, -1)
        for name in ("coverage", "band_count")
    )
    hours = np.array([hour for hour in range(24) if daily_span(sum(counts[hour] > 0), overlap)])
    if not len(hours):
        return []
    shares = [1 - held[hour][counts[hour] > 0] / counts[hour][counts[hour] > 0] for hour in hours]
    effective = np.array([len(daily) for daily in shares]) / _design_effect(shares, overlap)
    effective = np.minimum(effective, counts[hours].sum(axis=1))
    rates = np.array([daily.mean() for daily in shares])
    misses = np.maximum(rates * effective, 1e-9)
    p_values = betainc(misses, (1 - rates) * effective + 1, 1 - coverage)
    ranked = np.sort(p_values)
    passing = ranked[ranked <= _FALSE_DISCOVERIES * np.arange(1, len(hours) + 1) / len(hours)]
    failing = (p_values <= passing.max(initial=-1)) & (rates > _MISSES_THAT_MATTER * (1 - coverage))
    return [int(hour) for hour in hours[failing]]
