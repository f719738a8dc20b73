"""Whether a difference in scores, or in coverage, could be chance."""

import math
from dataclasses import dataclass

import numpy as np

from spancast.arrays import BoolArray, FloatArray

_PRIOR_CORRELATION, _PRIOR_DAYS = 0.7, 20
"""The correlation of successive days that is assumed, and the days of data that it weighs as."""
_HIGHEST_CORRELATION = 0.95
_FRACTION_TERMS = 60
"""With more for large arguments, this many pairs of terms give ten digits."""


@dataclass(frozen=True)
class Test:
    """A statistical test's result."""

    statistic: float
    p_value: float


def incomplete_beta(a: float, b: float, x: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22).

    It gives the tails of Student's t and of the binomial. SciPy has it too, but takes longer to
    import than a year of forecasts takes to score.
    """
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):  # where the fraction converges slowly
        return 1 - incomplete_beta(b, a, 1 - x)
    fraction = 1.0
    for m in range(_FRACTION_TERMS + 2 * math.isqrt(int(a + b)), -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 + odd / (1 + even / fraction)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)


def student_tails(statistic: float, freedom: float) -> float:
    """The two-sided p-value of Student's t."""
    return incomplete_beta(freedom / 2, 0.5, freedom / (freedom + statistic**2))


def newey_west_error(series: FloatArray, span: int) -> float:
    """The standard error of the mean of a series that may be correlated at lags below `span`.

    Bartlett's weights (Newey and West 1987) keep the variance positive, and the factor of Harvey,
    Leybourne and Newbold (1997) corrects it in short series.
    """
    size, centred = len(series), series - series.mean()
    variance = centred @ centred
    variance += 2 * sum(
        (1 - lag / span) * (centred[lag:] @ centred[:-lag]) for lag in range(1, span)
    )
    return math.sqrt(max(variance, 0) / ((size - span) * (size + 1 - span)))


def autoregressive_error(series: FloatArray) -> float:
    """The standard error of the mean of a daily series, taken as a first-order autoregression.

    A few weeks cannot tell how alike successive days are, and mostly understate it. So the
    estimate, less its first-order bias, is shrunk towards a high correlation.
    """
    size, centred = len(series), series - series.mean()
    sample = centred[1:] @ centred[:-1] / max(centred @ centred, 1e-300)
    evidence = size * sample + 1 + 4 * sample
    correlation = (evidence + _PRIOR_DAYS * _PRIOR_CORRELATION) / (size + _PRIOR_DAYS)
    correlation = min(max(correlation, 0), _HIGHEST_CORRELATION)
    # The Prais-Winsten transform gives innovations, from which the series' variance follows.
    later = centred[1:] - correlation * centred[:-1]
    variance = (later @ later / (1 - correlation**2) + centred[0] ** 2) / (size - 1)
    lags = np.arange(1, size)
    return math.sqrt(variance * (1 + 2 * (1 - lags / size) @ correlation**lags) / size)


def daily_error(series: FloatArray, span: int) -> float:
    """The standard error of a daily series' mean: the larger of two estimates.

    Newey and West's suits forecasts that overlap, but is too small where weather keeps days alike.
    """
    return max(newey_west_error(series, span), autoregressive_error(series))


def diebold_mariano(differences: FloatArray, error: float) -> Test | None:
    """Test whether the mean difference in loss is zero (Diebold and Mariano 1995).

    `error` is the standard error of that mean. The result is None if the differences do not vary.
    """
    if error <= 1e-12 * np.abs(differences).max():
        return None
    statistic = float(differences.mean()) / error
    return Test(statistic, student_tails(statistic, len(differences) - 1))


def daily_span(days: int, overlap_days: int) -> int | None:
    """The lag span, in days, for Newey and West's error; None if the series is too short to test.

    Bartlett's weights shrink every lag, so the span is twice the overlap of the horizons. In a long
    series it grows further, since weather keeps errors alike for longer than they overlap.
    """
    span = max(2 * overlap_days + 1, math.ceil(days ** (1 / 3)))
    return span if days > 2 * span else None


def _log_likelihood(misses: int, hits: int, rate: float | None = None) -> float:
    """The binomial log-likelihood at this rate of misses, or else at the most likely one."""
    rate = misses / max(misses + hits, 1) if rate is None else rate
    return sum(n * math.log(share) for n, share in ((misses, rate), (hits, 1 - rate)) if n)


def _likelihood_ratio(free: float, held: float) -> Test:
    """The likelihood-ratio test, from two log-likelihoods, with one degree of freedom.

    `held` is that of the restricted model, and `free` that of the one with one more parameter.
    """
    statistic = max(2 * (free - held), 0.0)
    return Test(statistic, math.erfc(math.sqrt(statistic / 2)))


def kupiec(missed: BoolArray, rate: float) -> Test:
    """Whether independent misses come at this rate (Kupiec 1995)."""
    counts = int(missed.sum()), int((~missed).sum())
    return _likelihood_ratio(_log_likelihood(*counts), _log_likelihood(*counts, rate))


def christoffersen(missed: BoolArray) -> Test:
    """Whether a miss is as likely after a miss as after a hit (Christoffersen 1998)."""

    def best(outcomes: BoolArray) -> float:
        return _log_likelihood(int(outcomes.sum()), int((~outcomes).sum()))

    before, after = missed[:-1], missed[1:]
    return _likelihood_ratio(best(after[before]) + best(after[~before]), best(after))
