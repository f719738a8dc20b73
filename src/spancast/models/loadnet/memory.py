"""A site's memory: fading sums of fixed size, to which each finished day is added.

One function serves a single day in live operation, years of history at a fit, and training.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from spancast.models.loadnet.day_ahead import (
    ERROR_TERMS,
    Draft,
    Past,
    broad_kinds,
    day_kinds,
    draft_day,
    like_day_weights,
    like_days,
)
from spancast.models.loadnet.inputs import LAGS, Days
from spancast.models.loadnet.intraday import OwnErrors
from spancast.models.loadnet.layers import Array, Layers, masked_mean, squash
from spancast.models.loadnet.weather_response import regression_terms, ridge_slopes

_LEARNED_MEMORIES = np.log(np.array([14, 200, 90], np.float32))
"""In days, as training starts: the weather's short and long memory, and that of the own errors."""
_WHITENING = np.full((2, 2), 0.3, np.float32)
_RECENT_WEIGHTS = np.exp(np.arange(LAGS, dtype=np.float32) / 6)
_LOAD_ALONE = np.array([1, 0], np.float32)
_ERROR_PENALTY = 100 * np.eye(ERROR_TERMS, dtype=np.float32)

Arrays = TypeVar("Arrays", Days, Past, OwnErrors, Draft)


class Remembered(NamedTuple):
    """The result of adding some days to the memories of some sites."""

    sums: dict[str, Array]
    """The new memories, each (sites, ...)."""
    past: Past
    own_errors: OwnErrors
    """Both are (sites, days + 1, ...): as at the start of each new day, and after the last."""
    drafts: Draft
    """(sites * days, ...) Each new day, as drafted at its own first midnight."""
    terms: Array
    """(sites, LAGS + days, 24, terms) The regression terms of every day that was given."""


class _Sums:
    """Named running totals, each carried from one call of `remember` to the next."""

    def __init__(self, net: Layers, before: dict[str, Array]) -> None:
        self.net, self.before = net, before
        self.after: dict[str, Array] = {}

    def fading(self, name: str, x: Array, days: Array) -> Array:
        """Exponentially fading sums of `x` (sites, days, ...), before each day and after all."""
        net, (sites, count, *rest) = self.net, x.shape
        start = self.before[name][:, None] if self.before else net.zeros(sites, 1, *rest)
        sums = net.fading_weights(count + 1, days) @ net.join([start, x], 1).reshape(
            sites, count + 1, -1
        )
        sums = sums.reshape(sites, count + 1, *rest)
        self.after[name] = sums[:, -1]
        return sums

    def mean(self, name: str, x: Array, weight: Array, days: float, prior: float) -> Array:
        """A fading mean that starts from zero with the weight `prior`."""
        sums = self.fading(name, self.net.stack([x * weight, weight + 0 * x]), days)
        return sums[..., 0] / (sums[..., 1] + prior)

    def latest(self, name: str, x: Array, length: int) -> Array:
        """(sites, days + 1, length, ...) The last `length` days of `x`, newest last."""
        net = self.net
        start = self.before[name] if self.before else net.zeros(len(x), length, *x.shape[2:])
        joined = net.join([start, x], 1)
        self.after[name] = joined[:, -length:]
        return net.windows(joined, length)


def as_rows(x: Array) -> Array:
    """Merge the axes of sites and days into one."""
    return x.reshape(x.shape[0] * x.shape[1], *x.shape[2:])


def pick(arrays: Arrays, index: object) -> Arrays:
    """The same part of every array in a record."""
    return type(arrays)(*(x[index] for x in arrays))


def merged(arrays: Arrays) -> Arrays:
    """A record of (sites, days, ...) arrays, with a row for each day of each site."""
    return type(arrays)(*map(as_rows, arrays))


def remember(net: Layers, before: dict[str, Array], days: Days) -> Remembered:
    """Add finished days to some sites' fading sums, and derive what is known at each midnight.

    `before` holds the sums so far, and is empty for new sites. The first LAGS of `days` are only
    context. Each new day updates the regression on the weather and the errors of like days, and is
    forecast from its own midnight so that the network's errors can be remembered too.
    """
    sums, new = _Sums(net, before), pick(days, np.s_[:, LAGS:])
    sites, count = new.load.shape[:2]

    def by_site(x: Array) -> Array:
        return x.reshape(sites, count, *x.shape[1:])

    load, seen, calendar = (net.windows(x, LAGS) for x in (days.load, days.seen, days.calendar))
    terms, today = regression_terms(net, days), net.zeros(sites * count)
    log_weights = like_days(net, as_rows(calendar[:, :-1]), as_rows(new.calendar), today[:, None])
    weights = by_site(like_day_weights(net, log_weights[0], as_rows(seen[:, :-1])))
    comparable = new.seen * net.number(net.detach(weights).sum(2) > 0.5)
    slopes, precision = _weather_response(sums, new, terms, weights, load[:, :-1], comparable)
    effects = _effects_on_recent_days(net, terms, slopes)
    plain_load = load - effects.mean(2)

    effect = (slopes[:, :-1] @ terms[:, LAGS:].mT).mean(2)
    errors = net.detach(new.load - (weights * plain_load[:, :-1]).sum(2) - effect) * comparable
    usual_load, scale, *of_errors = _like_day_errors(sums, new, errors, comparable)
    recent = net.constant(_RECENT_WEIGHTS) * (seen.mean(-1) + 1e-3)
    recent = _banded(net, recent / recent.sum(-1)[..., None])
    weather = _weighted_days(recent, net.join([days.weather, days.missing]))
    usual_terms = _weighted_days(recent, net.detach(terms))
    profiles = _profiles(sums, new, terms[:, LAGS:], slopes)
    past = Past(
        *(plain_load, seen, effects, calendar, weather, slopes, net.detach(precision[:, :, 1])),
        *(usual_terms, profiles, usual_load, scale, *of_errors),
    )

    at_midnight = merged(pick(past, np.s_[:, :-1]))
    drafts = draft_day(net, at_midnight, merged(new), as_rows(terms[:, LAGS:]), today)
    missed = (as_rows(new.load) - drafts.base) / at_midnight.scale - drafts.middle
    scores = by_site(net.detach(squash(missed / drafts.size))) * comparable
    own_errors = _own_errors(sums, scores, comparable, by_site(drafts.error_terms))
    return Remembered(sums.after, past, own_errors, drafts, terms)


def _banded(net: Layers, weights: Array) -> Array:
    """Weights (sites, rows, LAGS) as a matrix whose row r weighs the days from r to r + LAGS."""
    sites, rows, _ = weights.shape
    padded = net.join([weights, net.zeros(sites, rows, rows)]).reshape(sites, -1)
    return padded[:, :-rows].reshape(sites, rows, rows + LAGS - 1)


def _weighted_days(matrix: Array, x: Array) -> Array:
    """Weighted sums of the days of `x` (sites, days, ...)."""
    sums = matrix @ x.reshape(*x.shape[:2], -1)
    return sums.reshape(*sums.shape[:2], *x.shape[2:])


def _effects_on_recent_days(net: Layers, terms: Array, slopes: Array) -> Array:
    """(sites, midnights, 2, LAGS, 24) The weather's effect on past days, by the latest slopes."""
    sites, midnights, _, count = slopes.shape
    every = slopes.swapaxes(1, 2).reshape(sites, -1, count) @ terms.reshape(sites, -1, count).mT
    # Padding the matrix of all midnights by all days shifts each row by a day against the last.
    padded = net.join([every.reshape(sites, 2, -1, 24), net.zeros(sites, 2, midnights, 24)], 2)
    return padded.reshape(sites, 2, midnights, -1, 24)[:, :, :, :LAGS].swapaxes(1, 2)


def _weather_response(
    sums: _Sums, new: Days, terms: Array, weights: Array, recent_load: Array, comparable: Array
) -> tuple[Array, Array]:
    """Ridge-regress the load's departures from like days on the weather's departures from them.

    Returns the slopes and their precisions, for a short and a long memory, at each midnight.
    `weights` picks the like days from `recent_load`, and `comparable` is 1 for the hours that were
    read and have such days.
    """
    net = sums.net
    of_days = weights.sum(-1)
    of_days = _banded(net, of_days / (of_days.sum(-1)[..., None] + 1e-6))
    of_terms = terms[:, LAGS:] - _weighted_days(of_days, terms[:, :-1])
    of_load = new.load - (weights * recent_load).sum(2)

    # A day that departs far more than is usual counts for less, as in robust regression.
    size, share = masked_mean(abs(net.detach(of_load)), comparable), comparable.mean(-1)
    usual = sums.mean("departure", size, share, 20.0, 1e-9)[:, 1:] + 1e-9
    weight = comparable / ((1 + (size / usual) ** 2 / 3) ** 0.5)[..., None]
    both = net.join([of_terms, of_load[..., None]]) * weight[..., None]

    # Errors last for hours, so each hour loses part of the day's mean and of the hour before.
    day_mean = both.sum(2)[:, :, None] / (comparable.sum(-1)[..., None, None] + 1e-3)
    hour_before = net.join([both[:, :, :1], both[:, :, :-1]], 2)
    whitening = net.weight("whitening", _WHITENING)
    memories = net.xp.exp(net.weight("memories", _LEARNED_MEMORIES))
    products, counts = [], []
    for at, name in enumerate(("short", "long")):
        white = both - whitening[at, 0] * day_mean - whitening[at, 1] * hour_before
        white = white * comparable[..., None]
        products.append(sums.fading(name + " products", white.mT @ white, memories[at]))
        counts.append(sums.fading(name + " days", share, memories[at]))
    return ridge_slopes(net, net.xp.stack(products, 2), net.stack(counts))


def _profiles(sums: _Sums, new: Days, terms: Array, slopes: Array) -> Array:
    """The fading mean load of working days, Saturdays and Sundays, less the effect of their
    weather.

    The last axis has that mean, and the evidence for it from 0 to 1. The weather's `terms` are
    summed beside the load, so that the latest `slopes` can be applied to all the past days.
    """
    net = sums.net
    each = net.join([terms, net.stack([new.load, new.seen])]) * new.seen[..., None]
    kinds = broad_kinds(net, new.calendar)[..., None, None]
    totals = sums.fading("profiles", kinds * each[:, :, None], 50.0)
    by_hour = totals.reshape(*totals.shape[:2], 3 * 24, -1)
    ends = net.constant(_LOAD_ALONE) + 0 * slopes[:, :, 1, :1]
    plain = (by_hour @ net.join([-slopes[:, :, 1], ends])[..., None]).reshape(totals.shape[:-1])
    count = net.detach(totals[..., -1])
    return net.stack([plain / (count + 1e-4), count / (count + 3)])


def _like_day_errors(sums: _Sums, new: Days, errors: Array, comparable: Array) -> tuple[Array, ...]:
    """Running statistics of the `errors` (sites, days, 24) of forecasting by like days, at each
    midnight.

    They are the last five fields of `Past`: the usual load by hour, the errors' recent size,
    features of the recent errors by hour, their long-run mean and size by kind of day (`habits`),
    and a summary of the site. `comparable` is 1 where an error is known.
    """
    net, xp, share = sums.net, sums.net.xp, comparable.mean(-1)
    profile = sums.fading("profile", net.stack([new.load, new.seen]), 45.0)
    level = profile[..., 0].sum(-1) / (profile[..., 1].sum(-1) + 1e-20)
    usual = (profile[..., 0] + 1e-15 * level[..., None]) / (profile[..., 1] + 1e-15)
    magnitude, swing = abs(usual).mean(-1), abs(usual - level[..., None]).mean(-1)

    # Square roots keep one wild day from setting the scale. A new site's comes from its profile.
    roots = masked_mean(abs(errors), comparable) ** 0.5
    roots = sums.fading("scale", net.stack([roots * share, share]), 14.0)
    guess = (0.2 * swing + 0.03 * magnitude) ** 0.5
    scale = ((roots[..., 0] + 0.2 * guess) / (roots[..., 1] + 0.2)) ** 2 + 2e-3 * magnitude + 1e-4
    scale = scale[..., None]

    week = sums.latest("errors", errors, 7) / scale[..., None]
    scaled = squash(errors / scale[:, :-1])
    by_hour = [week[:, :, -1], week[:, :, -2], abs(week[:, :, -1]), abs(week).mean(2)]
    for days in (4.0, 30.0):
        for name, x in (("error", scaled), ("size", abs(scaled))):
            by_hour.append(sums.mean(f"{name} over {days:.0f} days", x, comparable, days, 1.0))

    # Holidays are rare, so they are remembered for longer than weekdays.
    kinds = day_kinds(net, new.calendar)[..., None, None]
    each = kinds * net.stack([scaled, abs(scaled), comparable])[:, :, None]
    weekdays = sums.fading("weekdays", each[:, :, :7], 80.0)
    habits = net.join([weekdays, sums.fading("holidays", each[:, :, 7:], 700.0)], 2)
    habits = habits / (habits[..., 2:] + 1)

    mild = squash(week)
    summary = [roots[..., 1] / 7, profile[..., 1].mean(-1) / 22]
    summary += [xp.log(x / scale[..., 0] + 0.1) / 2 for x in (magnitude, swing)]
    summary += [mild[:, :, -1, -1], mild[:, :, -1, -2], mild[:, :, -1, -6:].mean(-1)]
    summary += [x[:, :, day].mean(-1) for x in (mild, abs(mild)) for day in (-1, -2)]
    summary += [x.mean(-1) for x in by_hour[4:]]
    return usual, scale, net.stack(by_hour), habits, net.stack(summary)


def _own_errors(sums: _Sums, scores: Array, seen: Array, terms: Array) -> OwnErrors:
    """Running statistics of the network's standardised day-ahead errors, `scores` (sites, days,
    24).

    They are a ridge regression on its features `terms`, the covariance between hours, and the
    errors' recent means, sizes and autocorrelations. `seen` is 1 where an error is known.
    """
    net = sums.net
    memory = net.xp.exp(net.weight("memories", _LEARNED_MEMORIES))[2]
    both = net.join([terms * seen[..., None], scores[..., None]])
    products = sums.fading("own products", both[..., :-1].mT @ both, memory)
    slopes = net.solve(products[..., :-1] + net.constant(_ERROR_PENALTY), products[..., -1])

    pairs = sums.fading("covariance", scores[..., None] * scores[..., None, :], 60.0)
    variance = net.xp.diagonal(pairs, 0, -2, -1).mean(-1) + 3
    covariance = pairs / variance[..., None, None]
    yesterday = sums.latest("scores", scores, 1)[:, :, 0]
    by_hour = [yesterday, sums.mean("own error", scores, seen, 20.0, 2.0)]
    by_hour += [sums.mean(f"own size {n:.0f}", abs(scores), seen, n, 1.0) for n in (4.0, 40.0)]
    by_day = [x.mean(-1) for x in (*by_hour, abs(yesterday))]
    by_day += [2 * net.xp.diagonal(covariance, lag, -2, -1).mean(-1) for lag in (1, 3, 10)]
    overnight = sums.fading("overnight", (scores * yesterday[:, :-1]).mean(-1), 60.0)
    by_day += [3 * overnight / variance]
    return OwnErrors(slopes, covariance, net.stack(by_hour), net.stack(by_day))
