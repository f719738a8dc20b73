"""Whether a difference in scores, or in coverage, could be chance."""

import math
from typing import Any

import numpy as np

from spancast.arrays import BoolArray, FloatArray

_PRIOR_CORRELATION, _PRIOR_DAYS = 0.7, 20
"""The correlation of successive days that is assumed, and the days of data that it weighs as."""
_HIGHEST_CORRELATION = 0.95

Test = dict[str, Any]
"""A statistical test's `statistic` and `p_value`, as `scores.json` has them."""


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


def diebold_mariano(differences: FloatArray, error: float) -> Test | None:
    """Test whether the mean difference in loss is zero (Diebold and Mariano 1995).

    `error` is the standard error of that mean. The result is None if the differences do not vary.
    """
    from scipy.special import stdtr

    if error <= 1e-12 * np.abs(differences).max():
        return None
    statistic = float(differences.mean()) / error
    return {"statistic": statistic, "p_value": 2 * stdtr(len(differences) - 1, -abs(statistic))}


def daily_span(days: int, overlap_days: int) -> int | None:
    """The lag span, in days, for Newey and West's error; None if the series is too short to test.

    Bartlett's weights shrink every lag, so the span is twice the overlap of the horizons. In a long
    series it grows further, since weather keeps errors alike for longer than they overlap.
    """
    span = max(2 * overlap_days + 1, math.ceil(days ** (1 / 3)))
    return span if days > 2 * span else None


def daily_test(sums: FloatArray, overlap: int) -> Test | None:
    """The Diebold-Mariano test of whether daily sums have a mean of zero.

    `overlap` is the number of days for which the forecasts overlap. Newey and West's standard error
    allows for that, but is too small where weather keeps days alike, so the larger of it and an
    autoregression's is used. The result is None if the days are too few, or all alike.
    """
    if not (span := daily_span(len(sums), overlap)):
        return None
    test = diebold_mariano(sums, max(newey_west_error(sums, span), autoregressive_error(sums)))
    return test and test | {"days": len(sums), "span_days": span}


def _log_likelihood(missed: BoolArray, rate: float | None = None) -> float:
    """The binomial log-likelihood at this rate of misses, or else at the most likely one."""
    misses, hits = int(missed.sum()), int((~missed).sum())
    rate = misses / max(len(missed), 1) if rate is None else rate
    return sum(n * math.log(share) for n, share in ((misses, rate), (hits, 1 - rate)) if n)


def _likelihood_ratio(free: float, held: float) -> Test:
    """The likelihood-ratio test, from two log-likelihoods, with one degree of freedom.

    `held` is that of the restricted model, and `free` that of the one with one more parameter.
    """
    statistic = max(2 * (free - held), 0.0)
    return {"statistic": statistic, "p_value": math.erfc(math.sqrt(statistic / 2))}


def kupiec(missed: BoolArray, rate: float) -> Test:
    """Whether independent misses come at this rate (Kupiec 1995)."""
    return _likelihood_ratio(_log_likelihood(missed), _log_likelihood(missed, rate))


def christoffersen(missed: BoolArray) -> Test:
    """Whether a miss is as likely after a miss as after a hit (Christoffersen 1998)."""
    before, after = missed[:-1], missed[1:]
    apart = _log_likelihood(after[before]) + _log_likelihood(after[~before])
    return _likelihood_ratio(apart, _log_likelihood(after))
