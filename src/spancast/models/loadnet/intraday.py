"""From a day's draft to its quantiles, given the readings since midnight and the site's own errors.

This is the only step that runs again when a reading comes. Every array has one leading axis, with
a row for each pair of an issue and a target day.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from spancast.models.loadnet.day_ahead import ATTENTION_WIDTH, Draft, Past, moved_later
from spancast.models.loadnet.layers import WIDTH, Array, Layers, masked_mean, residual_block, squash

QUANTILE_LEVELS = (0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99)
NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in QUANTILE_LEVELS], np.float32)
_GAPS = np.diff(NORMAL_SCORES)
_FROM_THE_MEDIAN = np.tri(len(_GAPS) + 1, len(_GAPS), -1, np.float32).T
_FROM_THE_MEDIAN = _FROM_THE_MEDIAN - _FROM_THE_MEDIAN[:, [len(_GAPS) // 2]]
"""Sums the gaps between neighbouring quantiles into distances from the median."""
_HOURS = np.arange(24, dtype=np.float32)
_FADING_HOURS = np.array([[0.15], [1], [3], [12]], np.float32)
"""The memories of four means of today's errors. The first is the latest error alone."""
_LEAD_HOURS = np.array([1.5, 5, 20], np.float32)
_HEADS, _KERNEL = 3, 6


class OwnErrors(NamedTuple):
    """A site's past day-ahead errors, each in units of the error that its forecast expected."""

    slopes: Array
    """(ERROR_TERMS,) The ridge regression of those errors on the drafts' `error_terms`."""
    covariance: Array
    """(24, 24) Between the errors at two hours of one day."""
    by_hour: Array
    """(24, features) Their recent means and sizes."""
    by_day: Array
    """(features,) Their size, and how long they last."""


class Today(NamedTuple):
    """The day that began at the midnight, as far as it has been read."""

    load: Array
    """(24,) Zero where there is no reading."""
    seen: Array
    """(24,) 1 where there is one."""
    draft: Draft
    """What had been expected of it."""


def quantiles(
    net: Layers, past: Past, own: OwnErrors, today: Today, draft: Draft, lead: Array
) -> Array:
    """The load's quantiles (rows, 24, QUANTILE_LEVELS) on the day that is `lead` days after today.

    `draft` is that day's forecast from midnight. It is corrected by today's errors so far and by
    the site's `own` past errors. A residual layer weighs those corrections, and gives the spread
    and the gaps between the quantiles, which so never cross.
    """
    xp, seen, scale, hours = net.xp, today.seen, past.scale, net.constant(_HOURS)
    is_today = net.number(lead == 0)[:, None]
    expected = today.draft.base / scale + today.draft.middle
    errors = net.detach(today.load / scale - expected) * seen
    sizes = net.detach(today.draft.size)
    last_hour = xp.amax((hours + 1) * seen, 1)[:, None] - 1
    age = (last_hour - hours).clip(0, 24)
    fading = xp.exp(-(age[:, None] / net.constant(_FADING_HOURS)).clip(0, 30)) * seen[:, None]
    fading = fading / (fading.sum(-1)[..., None] + 1e-6)
    # (rows, memories, 4): fading means of today's error, its standardised size and value, and the
    # forecast.
    lately = fading @ net.stack([errors, abs(errors) / sizes, errors / sizes, net.detach(expected)])

    # Each correction is one way to carry today's errors to the target hour, at full size.
    forecast = draft.base / scale + draft.middle
    level = lately[:, 1:2, 3]
    in_proportion = lately[:, 1:2, 0] * (forecast * level / (level * level + 9)).clip(-3, 3)
    by_covariance = (own.covariance @ (fading[:, 1] * errors / sizes)[..., None])[..., 0]
    owed = (draft.error_terms @ own.slopes[..., None])[..., 0]
    keys = net.dense("issue.keys", today.draft.hidden, _KERNEL)
    queries = net.dense("issue.queries", draft.hidden, _KERNEL)
    by_likeness = (queries @ (keys.mT @ (fading[:, 3] * errors)[..., None]))[..., 0] / _KERNEL
    each = [errors, in_proportion, by_covariance * draft.size, owed * draft.size, by_likeness]
    mornings = _days_that_began_alike(net, past, today, draft, is_today, fading[:, 1])
    zero = 0 * forecast[..., None]
    corrections = net.join([lately[:, None, :, 0] + zero, net.stack(each), mornings.mT])

    ahead = (24 * lead[:, None] + hours - last_hour).clip(0, 500)
    distance = net.join([xp.exp(-ahead[..., None] / net.constant(_LEAD_HOURS)), seen[..., None]])
    relative = net.join([corrections, net.stack([3 * owed, draft.middle, xp.log(draft.size)])])
    by_hour = net.join([squash(relative), distance, own.by_hour])
    of_today = squash(lately[..., 1:3].reshape(-1, 2 * len(_FADING_HOURS)))
    by_day = net.join([of_today, own.by_day, last_hour / 12, seen.mean(1)[:, None], is_today])
    hidden = draft.hidden + net.dense("issue.hours", by_hour, WIDTH)
    hidden = hidden + net.dense("issue.days", by_day, WIDTH)[:, None]
    hidden = residual_block(net, "issue.block", hidden)

    # Output 0 is a shift and 1 to 3 size the error. Then come the gaps, and the corrections'
    # weights.
    out = net.dense("issue.out", hidden, 4 + len(_GAPS) + corrections.shape[-1], 0.03)
    gaps, gates = out[..., 4 : 4 + len(_GAPS)], out[..., 4 + len(_GAPS) :]
    correction = (gates * corrections).sum(-1)
    median = forecast + draft.size * (out[..., 0] + owed / 2) + correction
    size = draft.size * xp.exp(3 * xp.tanh(out[..., 1] / 3))
    size = size + net.softplus(out[..., 2] - 3) * abs(corrections).mean(-1)
    size = size + net.softplus(out[..., 3] - 3) * abs(correction)
    shape = (1.5 * net.softplus(2 * gaps) * net.constant(_GAPS)) @ net.constant(_FROM_THE_MEDIAN)
    return scale[..., None] * (median[..., None] + size[..., None] * shape)


def _days_that_began_alike(
    net: Layers, past: Past, today: Today, draft: Draft, is_today: Array, latest: Array
) -> Array:
    """(rows, heads, 24) Attention over the recent days, as distances from the draft.

    For today it looks for days that began as today has, and for a later day for those that followed
    such a day. So an unmarked holiday or shutdown is seen from its first hours. `latest` (rows, 24)
    weighs today's last few readings.
    """
    is_today = is_today[..., None]

    def matched(days: Array) -> Array:
        return is_today * days + (1 - is_today) * moved_later(net, days, 1)

    both = matched(past.seen) * today.seen[:, None]
    plain = (today.load - today.draft.effect)[:, None]
    gap = (plain - matched(past.plain_load)) / past.scale[:, None] * both
    mild, latest = squash(gap), both * latest[:, None]
    facts = [masked_mean(x, weights) for x in (mild, abs(mild)) for weights in (both, latest)]
    facts += [both.mean(-1), facts[2] - facts[2].mean(1)[:, None]]
    likeness = draft.likeness + net.dense("mornings.days", net.stack(facts), ATTENTION_WIDTH)
    out = net.dense("mornings.out", net.silu(likeness), 2 * _HEADS).mT
    attention = net.softmax(2 * out[:, :_HEADS])
    carried = (attention * out[:, _HEADS:] * masked_mean(gap, latest)[:, None]) @ past.seen
    total = attention @ past.seen + 1e-4
    return (attention @ draft.recent_days + carried) / total - draft.middle[:, None]
