"""Joint paths from a Gaussian copula (Pinson et al. 2009), stratified in every period."""

from functools import lru_cache

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.calibration.knots import NORMAL


@lru_cache(maxsize=4)
def strata(count: int) -> FloatArray:
    """The normal score at the middle of each of so many equally likely slices."""
    return np.array([NORMAL.inv_cdf((slot + 0.5) / count) for slot in range(count)])


def draw_ranks(factor: FloatArray, count: int, rng: np.random.Generator) -> IntArray:
    """Periods by paths: the slice that each path takes. Every period uses every slice once.

    `factor` is the Cholesky factor of the correlation between the periods.
    """
    return ranks_of(factor @ rng.standard_normal((len(factor), count)))


def ranks_of(draws: FloatArray) -> IntArray:
    """Each draw's place among those on the last axis, from the lowest."""
    order = draws.argsort(axis=-1)
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(draws.shape[-1]), axis=-1)
    return ranks


def peak_of_paths(
    paths: FloatArray, starts: IntArray, coverage: float, threshold: float | None
) -> dict[str, float]:
    """From one day's periods by paths: its likeliest period, and the band of its highest value."""
    peaks, tail = paths.max(axis=0), (1 - coverage) / 2
    chances = np.bincount(paths.argmax(axis=0), minlength=len(paths)) / len(peaks)
    lower, median, upper = np.quantile(peaks, [tail, 0.5, 1 - tail]).tolist()
    found = {"time": int(starts[chances.argmax()]), "time_chance": float(chances.max())}
    found |= {"lower": lower, "median": median, "upper": upper}
    return found if threshold is None else found | {"above": float(np.mean(peaks > threshold))}


def low_of_paths(
    paths: FloatArray, starts: IntArray, coverage: float, threshold: float
) -> dict[str, float]:
    """As `peak_of_paths`, for the day's lowest period. `below` is the chance that it is under the
    threshold, and the other names begin with `low_`."""
    mirrored = peak_of_paths(-paths, starts, coverage, -threshold)
    return {
        "low_time": mirrored["time"],
        "low_time_chance": mirrored["time_chance"],
        "low_lower": -mirrored["upper"],
        "low_median": -mirrored["median"],
        "low_upper": -mirrored["lower"],
        "below": mirrored["above"],
    }


def _extreme_before(values: FloatArray, window: int, pick: np.ufunc) -> FloatArray:
    """Of the `window` rows before each row, from row `window` on. The span doubles at each pass."""
    found, span = values[:-1], 1
    while span < window:
        step = min(span, window - span)
        found, span = pick(found[step:], found[:-step]), span + step
    return found


def rises_and_falls(values: FloatArray, window: int) -> tuple[FloatArray, FloatArray]:
    """The largest rise and the largest fall that end in each row, from row `window` on.

    Rows are consecutive periods. The result is NaN where any period that matters is.
    """
    ends = values[window:]
    return (
        ends - _extreme_before(values, window, np.minimum),
        _extreme_before(values, window, np.maximum) - ends,
    )


def ramp_chances(
    values: FloatArray, slices: IntArray, sizes: FloatArray, window: int
) -> FloatArray:
    """Of a rise and of a fall (first axis) that end in each period after the first `window`.

    `values` is issues by periods by strata, `slices` (periods, paths) the stratum that each path
    takes, and `sizes` has the size of a ramp at each issue.
    """
    issues, periods, strata = values.shape
    places = slices[:periods] + strata * np.arange(periods)[:, None]
    counts = np.empty((2, issues, periods - window))
    for at, (own, size) in enumerate(zip(values.astype(np.float32), sizes.tolist(), strict=True)):
        changes = rises_and_falls(own.take(places), window)
        counts[:, at] = [(change >= size).sum(axis=1) for change in changes]
    return np.asarray(counts / slices.shape[1])
