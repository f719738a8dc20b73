"""The draft of one day's load, from what was known at an earlier midnight.

Recent days are moved to the weather of the target day, and attention weighs them by the calendar
and by how like the present their eve was. Residual layers then weigh those candidates and size
their error. Everything is in units of the site's recent errors and nothing is a logarithm, so a
net load that goes negative is an ordinary case.

Every array here has one leading axis, with a row for each pair of a midnight and a target day.
"""

from typing import NamedTuple

import numpy as np

from spancast.models.loadnet import inputs
from spancast.models.loadnet.inputs import HOUR_WAVES, LAGS, Days
from spancast.models.loadnet.layers import WIDTH, Array, Layers, masked_mean, residual_block, squash

ATTENTION_WIDTH, ERROR_TERMS = 40, 28
_HEADS = 6
_AGES = np.arange(LAGS, 0, -1, dtype=np.float32)
"""How many days before the midnight each recent day began. The newest comes last."""
_TRUST_IN_CALENDAR = np.linspace(0, 1.5, _HEADS, dtype=np.float32)[:, None]
_FARTHEST_LEAD = 21
"""Days further ahead than this are forecast as if they were this far."""


class Past(NamedTuple):
    """What is known of a site at a midnight."""

    plain_load: Array
    """(LAGS, 24) The recent days' load, less the effect of their weather."""
    seen: Array
    """(LAGS, 24) 1 where there was a reading."""
    effects: Array
    """(2, LAGS, 24) That effect, by the short and by the long memory."""
    calendar: Array
    """(LAGS, features)"""
    weather: Array
    """(24, 11) The recent days' usual weather, and how much of it was missing."""
    slopes: Array
    """(2, terms) The response to the weather, by each memory."""
    precision: Array
    """(terms,) How well the long memory knows each slope."""
    usual_terms: Array
    """(24, terms) The regression terms' recent mean."""
    profiles: Array
    """(3, 24, 2) For working days, Saturdays and Sundays: the last months' mean load, less the
    effect of their weather, and the evidence for it from 0 to 1."""
    usual_load: Array
    """(24,) The mean load of the last months."""
    scale: Array
    """(1,) The recent size of the error of like days, in the load's unit."""
    errors: Array
    """(24, features) Recent errors of like days at each hour, in units of `scale`."""
    habits: Array
    """(kinds of day, 24, 3) Over a long memory: the mean error, its size, and the evidence."""
    summary: Array
    """(features,) The site's age, its level, and its latest errors."""


class Draft(NamedTuple):
    """A day's forecast before the readings since midnight are taken in."""

    base: Array
    """(24,) The mean of like days, moved to this day's weather, in the load's unit."""
    effect: Array
    """(24,) The weather's effect, in the load's unit."""
    middle: Array
    """(24,) The forecast's distance from `base`, in units of the past's `scale`."""
    size: Array
    """(24,) The size of its error, in the same units."""
    hidden: Array
    """(24, WIDTH)"""
    error_terms: Array
    """(24, ERROR_TERMS) Features on which the site's own errors are regressed."""
    recent_days: Array
    """(LAGS, 24) Each recent day, moved to this weather, as a distance from `base`."""
    likeness: Array
    """(LAGS, ATTENTION_WIDTH) What attention made of each recent day."""


def day_kinds(net: Layers, calendar: Array) -> Array:
    """(..., 9) One-hot: the seven weekdays, a holiday, and a working day that many take off."""
    holiday, quiet = calendar[..., inputs.HOLIDAY, None], calendar[..., inputs.QUIET_WORKDAY, None]
    on_a_workday = holiday * (1 - calendar[..., 5:6] - calendar[..., 6:7])
    return net.join([calendar[..., :7] * (1 - on_a_workday - quiet), on_a_workday, quiet])


def broad_kinds(net: Layers, calendar: Array) -> Array:
    """(..., 3) One-hot: a working day, a Saturday, and a Sunday or holiday."""
    off, like_sunday = calendar[..., inputs.DAY_OFF], calendar[..., inputs.LIKE_SUNDAY]
    return net.stack([1 - off, off - like_sunday, like_sunday])


def like_days(net: Layers, recent: Array, target: Array, lead: Array) -> tuple[Array, Array]:
    """How like the target each recent day is, by the calendar alone.

    Returns the logarithm of each day's weight (rows, LAGS), and the features that compare the two
    days (rows, LAGS, features). `lead` (rows, 1) is the days from the midnight to the target.
    """
    target, ages = target[:, None], net.constant(_AGES)
    same_weekday = (recent[..., :7] * target[..., :7]).sum(-1)
    flags = slice(inputs.DAY_OFF, inputs.QUIET_WORKDAY + 1)
    same = 1 - abs(recent[..., flags] - target[..., flags])
    distance = [same_weekday, ages / 7 + 0 * lead, 1 / (ages + lead)]
    pairs = net.join([net.stack(distance), same, recent])
    hidden = net.dense("like.pairs", pairs, 16) + net.dense("like.target", target, 16)
    learned = net.dense("like.weight", net.silu(hidden), 1, 0.3)[..., 0]
    return 2 * same[..., 0] + 0.7 * same[..., 1] - ages / 6 + learned, pairs


def like_day_weights(net: Layers, log_weights: Array, seen: Array) -> Array:
    """Each recent day's weight at each hour (rows, LAGS, 24): a softmax over the days that read it.

    `seen` is 1 where there is a reading. An hour that no day read has no weight.
    """
    weights = net.softmax(log_weights)[..., None] * seen
    return weights / (weights.sum(1)[:, None] + 1e-9)


def moved_later(net: Layers, days: Array, count: int) -> Array:
    """Shift days (rows, LAGS, 24) later by `count` days, and fill the first ones with zeros."""
    return net.join([0 * days[:, :count], days[:, :-count]], 1)


def draft_day(net: Layers, past: Past, target: Days, terms: Array, lead: Array) -> Draft:
    """Forecast the `target` days from what was known at a midnight, before any later reading.

    `lead` (rows,) is in days, and 0 is the day that begins at that midnight. `terms` are the
    target's weather regressors, which give the weather's effect and how unfamiliar that weather is.
    """
    effects = past.slopes @ terms.mT
    novelty = net.detach(((terms - past.usual_terms) ** 2 / past.precision[:, None]).sum(-1))
    return net.compiled(_draft)(net, past, target, effects, novelty, lead)


def _draft(
    net: Layers, past: Past, target: Days, effects: Array, novelty: Array, lead: Array
) -> Draft:
    """Forecast a day as a weighted mean of similar recent days, plus learned corrections.

    Residual layers weigh candidate corrections, such as yesterday's departure or the usual error on
    this kind of day, and size the error. `effects` (rows, 2, 24) is the weather's effect by the
    short and the long regression, and `novelty` (rows, 24) how far the weather is from what they
    saw.
    """
    xp, seen, scale = net.xp, past.seen, past.scale
    lead = lead.clip(0, _FARTHEST_LEAD)[:, None]
    log_weights, pairs = like_days(net, past.calendar, target.calendar, lead)
    weights = like_day_weights(net, log_weights, seen)
    effect, covered = effects.mean(1), weights.sum(1)
    plain = (weights * past.plain_load).sum(1)
    base = plain + covered * effect + (1 - covered) * past.usual_load
    apart = (past.plain_load - plain[:, None]) / scale[:, None] * seen
    moves = (effects[:, :, None] - past.effects) / scale[:, None, None]
    means, spreads, likeness = _attend(net, past, target, lead, log_weights, pairs, apart, moves)

    # Candidates are corrections that the layers may pass on at full size, however large.
    habit = (day_kinds(net, target.calendar)[:, :, None, None] * past.habits).sum(1)
    near = weights / (1 + apart * apart)
    like_moves = (weights[:, None] * moves).sum(2)
    candidates = [apart[:, -1], (near * apart).sum(1) / (near.sum(1) + 1e-6), habit[..., 0]]
    candidates += [like_moves[:, 0], like_moves[:, 1], past.errors[..., 0]]
    profile = (broad_kinds(net, target.calendar)[:, :, None, None] * past.profiles).sum(1)
    to_profile = (profile[..., 0] + effects[:, 1] - base) / scale * profile[..., 1]
    candidates += [past.errors[:, -1:, 0] + 0 * base, to_profile]
    candidates += [to_profile - to_profile.mean(1)[:, None]]
    corrections = net.join([means.mT, net.stack(candidates)])

    same_weekday = (apart * pairs[..., :1]).reshape(-1, LAGS // 7, 7, 24).sum(2)
    hourly = [apart[:, -2], apart[:, -3], xp.amin(apart, 1), xp.amax(apart, 1)]
    hourly += [(weights * abs(apart)).sum(1), (weights * abs(moves[:, 1])).sum(1)]
    hourly += [effect / scale / 4, base / scale / 8, (base - base.mean(1)[:, None]) / scale / 3]
    hourly += [(xp.roll(base, step, 1) - base) / scale for step in (-1, 1)]
    hourly += [(past.usual_load - base) / scale, 3 * (novelty + 1e-6) ** 0.5]
    hourly += [seen.mean(1), seen[:, -1], habit[..., 1], habit[..., 2], profile[..., 1]]
    relative = [corrections, spreads.mT, same_weekday.mT, net.stack(hourly), past.errors[..., 1:]]
    clock = net.constant(HOUR_WAVES) + 0 * base[..., None]
    change = 2 * (net.join([target.weather, target.missing]) - past.weather)
    by_hour = net.join([squash(net.join(relative)), target.weather, change, target.missing, clock])
    level = masked_mean(squash(apart[:, -7:]), seen[:, -7:])
    distance = [xp.log1p(lead), net.number(lead == 0), past.calendar[:, -1, 7:13]]
    by_day = net.join([target.calendar, past.summary, level, *distance])

    hidden = net.dense("draft.hours", by_hour, WIDTH)
    hidden = hidden + net.dense("draft.days", by_day, WIDTH)[:, None]
    hidden = residual_block(net, "draft.2", residual_block(net, "draft.1", hidden))
    # Output 0 is a shift, 1 and 2 size the error, and the rest weigh the corrections.
    out = net.dense("draft.out", hidden, 3 + corrections.shape[-1], 0.03)
    middle = out[..., 0] + (out[..., 3:] * corrections).sum(-1) + means.mean(1) / 2
    size = 0.8 * xp.exp(3 * xp.tanh(out[..., 1] / 3))
    size = size + net.softplus(out[..., 2] - 2) * abs(corrections).mean(-1)
    error_terms = net.dense("draft.terms", net.normalise(hidden), ERROR_TERMS)
    return Draft(base, effect, middle, size, hidden, error_terms, apart, likeness)


def _attend(
    net: Layers,
    past: Past,
    target: Days,
    lead: Array,
    log_weights: Array,
    pairs: Array,
    apart: Array,
    moves: Array,
) -> tuple[Array, Array, Array]:
    """Multi-head attention over the recent days, to find those that are most like the target day.

    Returns each head's mean and spread (rows, heads, 24), and each day's hidden features. `apart`
    is each day's scaled distance from the mean of like days, `moves` the weather's effect on the
    target less that on the day, and `log_weights` and `pairs` come from `like_days`. To follow a
    shift in the load, a head may add to a day how far yesterday lay from the day before that one
    (two days before, for a target after today).
    """
    seen, is_today = past.seen, net.number(lead == 0)[..., None]

    def on_the_eve(days: Array) -> Array:
        return is_today * moved_later(net, days, 1) + (1 - is_today) * moved_later(net, days, 2)

    both = on_the_eve(seen) * seen[:, -1:]
    gap = (apart[:, -1:] - on_the_eve(apart)) * both
    mild_gap, mild, direct = squash(gap), squash(apart), squash(apart[:, -1:] - apart)
    kind = past.calendar[..., inputs.DAY_OFF : inputs.LIKE_SUNDAY + 1]
    facts = [masked_mean(x, both) for x in (mild_gap, abs(mild_gap))]
    facts += [masked_mean(mild_gap[..., -4:], both[..., -4:]), both.mean(-1), seen.mean(-1)]
    facts += [masked_mean(x, seen) for x in (mild, abs(mild), abs(direct))]
    facts += [squash(abs(moves[:, 1]).mean(-1))]
    like_yesterday = [abs(on_the_eve(kind) - kind[:, -1:]), abs(kind - kind[:, -1:])]
    about_target = net.join([target.calendar, past.summary, is_today[:, 0]])
    likeness = net.dense(
        "attend.days", net.join([pairs, net.stack(facts), *like_yesterday]), ATTENTION_WIDTH
    )
    likeness = likeness + net.dense("attend.target", about_target, ATTENTION_WIDTH)[:, None]
    out = net.dense("attend.out", net.silu(likeness), 3 * _HEADS).mT
    prior = net.constant(_TRUST_IN_CALENDAR) * log_weights[:, None]
    attention = net.softmax(2 * out[:, :_HEADS] + prior)
    total = attention @ seen + 1e-4
    by_hour = (attention * out[:, _HEADS : 2 * _HEADS]) @ gap
    by_day = (attention * out[:, 2 * _HEADS :] * masked_mean(gap, both)[:, None]) @ seen
    means = (attention @ apart + by_hour + by_day) / total
    return means, attention @ abs(mild) / total, likeness
