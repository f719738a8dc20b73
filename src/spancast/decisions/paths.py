"""Joint paths over a horizon: drawing them, finding their peaks and ramps, and scoring them.

Paths come from a Gaussian copula (Pinson et al. 2009), and are stratified: in every period, each of
so many equally likely slices of the forecast is taken by one path. An array of paths has the shape
(periods, paths).
"""

from functools import lru_cache

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.calibration.knots import NORMAL


@lru_cache(maxsize=4)
def strata(count: int) -> FloatArray:
    """The normal score at the middle of each of so many equally likely slices."""
    return np.array([NORMAL.inv_cdf((slot + 0.5) / count) for slot in range(count)])


def draw_ranks(factor: FloatArray, count: int, rng: np.random.Generator) -> IntArray:
    """Draw `count` paths from a Gaussian copula, as their ranks in each period (periods, paths).

    `factor` is the Cholesky factor of the correlation between the periods. Every period uses every
    rank once, so reading evenly spaced quantiles at those ranks gives a stratified sample.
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
    """From one day's paths, the band of its highest value and the likeliest period for it.

    The median of the peaks is higher than the peak of the medians. `starts` are the periods'
    starts. With a threshold, `above` is the chance that any period passes it.
    """
    peaks, tail = paths.max(axis=0), (1 - coverage) / 2
    chances = np.bincount(paths.argmax(axis=0), minlength=len(paths)) / len(peaks)
    lower, median, upper = np.quantile(peaks, [tail, 0.5, 1 - tail]).tolist()
    found = {"time": int(starts[chances.argmax()]), "time_chance": float(chances.max())}
    found |= {"lower": lower, "median": median, "upper": upper}
    return found if threshold is None else found | {"above": float(np.mean(peaks > threshold))}


def low_of_paths(
    paths: FloatArray, starts: IntArray, coverage: float, threshold: float
) -> dict[str, float]:
    """As `peak_of_paths`, for the day's lowest period.

    `below` is the chance that it is under the threshold, and the other names begin with `low_`.
    """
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
    """For each row from `window` on, the minimum or maximum (`pick`) of so many rows before it.

    The span doubles at each pass, so the cost grows only with the log of the window.
    """
    found, span = values[:-1], 1
    while span < window:
        step = min(span, window - span)
        found, span = pick(found[step:], found[:-step]), span + step
    return found


def rises_and_falls(values: FloatArray, window: int) -> tuple[FloatArray, FloatArray]:
    """The largest rise and the largest fall within `window` periods that end in each later period.

    Rows are consecutive periods, and the result starts at row `window`. It is NaN where any period
    that matters is.
    """
    ends = values[window:]
    return (
        ends - _extreme_before(values, window, np.minimum),
        _extreme_before(values, window, np.maximum) - ends,
    )


def ramp_chances(
    values: FloatArray, slices: IntArray, sizes: FloatArray, window: int
) -> FloatArray:
    """The chance of a rise and of a fall that end in each period, as (2, issues, periods - window).

    A ramp is a change of at least the issue's entry in `sizes`, within `window` periods. `values`
    (issues, periods, k) has equally likely quantiles, and `slices` (periods, paths) says which of
    them each simulated path takes.
    """
    issues, periods, strata = values.shape
    places = slices[:periods] + strata * np.arange(periods)[:, None]
    counts = np.empty((2, issues, periods - window))
    for at, (own, size) in enumerate(zip(values.astype(np.float32), sizes.tolist(), strict=True)):
        changes = rises_and_falls(own.take(places), window)
        counts[:, at] = [(change >= size).sum(axis=1) for change in changes]
    return np.asarray(counts / slices.shape[1])


_LONGEST_LAG = 24
"""The variogram score compares periods up to this many apart."""


def energy_score(actual: FloatArray, paths: FloatArray) -> float:
    """The energy score: the CRPS extended to whole paths (Gneiting and Raftery 2007)."""
    errors = paths - actual[:, None]
    products = errors.T @ errors
    squares = products.diagonal()
    apart = np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0))
    return float(np.sqrt(squares).mean() - apart.mean() / 2)


def variogram_score(actual: FloatArray, paths: FloatArray) -> float:
    """The variogram score: how well paths foresee changes (Scheuerer and Hamill 2015).

    Its order is 1/2, and lower is better. A pair of periods weighs one over its lag, in each
    direction.
    """
    both, total = np.column_stack([actual, paths]), 0.0
    for lag in range(1, min(len(actual), _LONGEST_LAG + 1)):
        changes = np.sqrt(np.abs(both[lag:] - both[:-lag]))
        total += 2 / lag * float(((changes[:, 0] - changes[:, 1:].mean(axis=1)) ** 2).sum())
    return total


def variogram_score_across(actual: FloatArray, paths: FloatArray) -> float:
    """The variogram score of the differences between sites (the first axis) in each period."""
    both = np.concatenate([actual[..., None], paths], axis=-1)
    one, other = np.triu_indices(len(both), 1)
    apart = np.sqrt(np.abs(both[one] - both[other]))
    return 2 * float(((apart[..., 0] - apart[..., 1:].mean(axis=-1)) ** 2).sum())
