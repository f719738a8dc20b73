"""Widen or narrow a forecast, by its time of day and its expected difficulty.

The log of the factor is linear in a few features. The coefficients are the state of a
Kalman filter, and drift back towards zero, so a factor moves only as far as the evidence goes. An
outcome informs it by the quantiles that it passed, which bounds what one outlier can do. This is a
score-driven scale model (Creal, Koopman and Lucas 2013).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.calibration.knots import LEVELS, NORMAL, SCORES, rescaled, spread_of

_TIMES_OF_DAY, _BROAD_TIMES_OF_DAY = 12, 6
"""How many times of the day have a factor of their own: on any day, and on days off."""
_USUAL_SPREAD_DAYS = 30
"""How long the raw forecasts' usual spread is remembered."""
_OUTCOME_WEIGHT = 0.8
"""What an hour's outcome is worth, as neighbouring hours err together."""
_FARTHEST_LOG = 1.5
"""The factor stays between 0.22 and 4.5, whatever the coefficients."""
_FARTHEST_LEAD = 5 * DAY
"""Past this the model fades out, since what it learns from near leads only adds noise there."""
_NEAR_A_LIMIT = 0.05
"""A knot within this share of the forecast's spread from a limit counts as on it."""

_KNOT_WEIGHTS = np.array([0.3, 1.0, 0.8, 0.5, 0.2, 0, 0.2, 0.5, 0.8, 1.0, 0.3])
"""How much the passing of each knot says of the spread. The ends of the 90% band say most."""
_TAILS = np.minimum(LEVELS, 1 - LEVELS)
"""The chance that an outcome passes each knot."""
_SLOPES = np.array([abs(score) * NORMAL.pdf(score) for score in SCORES])
"""How fast each chance falls with the log of the factor."""
_BOTH_PASSED = np.minimum.outer(_TAILS, _TAILS) * (np.outer(SCORES, SCORES) > 0)
_VARIANCE = _KNOT_WEIGHTS @ (_BOTH_PASSED - np.outer(_TAILS, _TAILS)) @ _KNOT_WEIGHTS
"""The variance of the weighted count of passed knots, if the forecast is calibrated."""


class _Drift(NamedTuple):
    """How a coefficient wanders, as an autoregressive process of order one."""

    size: float
    """The standard deviation of a coefficient."""
    days: float
    """How long it takes to forget its value."""


_DRIFTS = {
    "group": _Drift(0.15, 400),
    "recent": _Drift(0.07, 6),
    "today": _Drift(0.25, 1e-3),
    "lead": _Drift(0.06, 400),
    "time of day": _Drift(0.18, 300),
    "time of a day off": _Drift(0.12, 300),
    "difficulty": _Drift(0.12, 300),
    "disagreement": _Drift(0.12, 300),
}
"""Of each block of features. "today" takes up what one day's errors share, and does not last."""


class Conditions(NamedTuple):
    """What is known of some cells when they are forecast. Sites are the arrays' first axis."""

    group: IntArray
    lead: IntArray
    local: IntArray
    """The middle of the period, in seconds since 1970 on the local clock."""
    is_weekend: BoolArray
    """Whether it lies in the site's own weekend, whose errors may differ from other days'."""
    difficulty: FloatArray
    """The log of the forecast's own spread over the usual one."""
    disagreement: FloatArray
    """How far the experts' medians lie apart, as a share of that spread."""
    fade_in_days: float = 0
    """The lead up to which the model applies only in part."""


@dataclass
class SpreadModel:
    """One site's Kalman filter over the coefficients of the log factor."""

    groups: int
    coefficients: FloatArray
    covariance: FloatArray
    usual_logs: FloatArray
    """(2, groups) Fading sums of the log of the raw spread, and of the days that they span."""

    @classmethod
    def neutral(cls, groups: int) -> Self:
        """One whose factors are all one."""
        sizes = _drifts(groups)[0]
        return cls(groups, np.zeros(len(sizes)), np.diag(sizes**2), np.zeros((2, groups)))


def learn_spreads(
    models: Sequence[SpreadModel],
    conditions: Conditions,
    knots: FloatArray,
    limits: FloatArray,
    actual: FloatArray,
) -> None:
    """Update each site's coefficients by one Kalman step, from one day's outcomes.

    The evidence is how often outcomes fell beyond each quantile, against how often they should.
    `actual` is (sites, outcomes). `knots` are their raw quantiles, not rescaled, and `limits` has
    each one's floor and ceiling.
    """
    groups = models[0].groups
    features = _features(conditions, groups)
    coefficients = np.array([model.coefficients for model in models])
    scaled = rescaled(knots, _factors(features, coefficients[:, None]))
    spread = spread_of(scaled)[..., None]
    # The passing of a knot is smoothed, so that rounding cannot flip it.
    beyond = (actual[..., None] - scaled) / (0.1 * spread + 1e-12)
    passed = (0.5 + beyond * np.sign(SCORES)).clip(0, 1)
    # A knot on a limit cannot be passed. Its mirror alone would widen a band that holds.
    inside = np.minimum(scaled - limits[..., :1], limits[..., 1:] - scaled)
    is_free = inside > _NEAR_A_LIMIT * spread
    counted = _KNOT_WEIGHTS * (is_free & is_free[..., ::-1])
    hours = (conditions.local // HOUR * groups + conditions.group) * len(models)
    keys = (hours + _site_of_each(hours)).ravel()
    _, which, repeats = np.unique(keys, return_inverse=True, return_counts=True)
    weights = _OUTCOME_WEIGHT / repeats[which] * (_KNOT_WEIGHTS @ _SLOPES) / _VARIANCE

    weighted = features.mT * weights.reshape(len(models), 1, -1)
    pull = weighted @ np.vecdot(counted, passed - _TAILS)[..., None]
    information = (weighted * np.vecdot(counted, _SLOPES)[:, None]) @ features
    sizes, kept = _drifts(groups)
    before = np.array([model.covariance for model in models])
    after = np.linalg.solve(np.eye(len(kept)) + before @ information, before)
    coefficients = kept * (coefficients + (after @ pull)[..., 0])
    covariances = np.outer(kept, kept) * (after + after.mT) / 2 + np.diag(sizes**2 * (1 - kept**2))
    usual = _usual_logs(np.array([model.usual_logs for model in models]), conditions.group, knots)
    for at, model in enumerate(models):
        model.coefficients[:], model.covariance[:] = coefficients[at], covariances[at]
        model.usual_logs[:] = usual[at]


def _usual_logs(before: FloatArray, group: IntArray, knots: FloatArray) -> FloatArray:
    """Each site's `usual_logs` (sites, 2, groups), with one more day's raw quantiles in them.

    A later forecast counts as difficult by how far its own spread is above that fading mean.
    """
    spreads = spread_of(knots)
    logs = np.log(spreads + 0.02 * spreads.mean(axis=-1, keepdims=True) + 1e-12)
    members = group[:, None] == np.arange(before.shape[-1])[:, None]
    counts = members.sum(axis=-1)
    means, seen = np.vecdot(members, logs[:, None]) / np.maximum(counts, 1), counts > 0
    today = np.stack([means, seen], axis=1)
    return np.asarray(before + seen[:, None] * (today - before / _USUAL_SPREAD_DAYS))


def difficulties(models: Sequence[SpreadModel], knots: FloatArray, group: IntArray) -> FloatArray:
    """The log of each raw forecast's spread over its site's usual one. Sites are the first axis."""
    sites = _site_of_each(group)
    total, days = np.array([model.usual_logs for model in models]).swapaxes(0, 1)[:, sites, group]
    logs = np.log(spread_of(knots) + 1e-12) - total / np.maximum(days, 1e-12)
    return np.where(days > 0, logs, 0).clip(-2, 2)


def spread_factors(models: Sequence[SpreadModel], conditions: Conditions) -> FloatArray:
    """The factor by which to widen each cell's forecast. Sites are the first axis."""
    sites = _site_of_each(conditions.group)
    coefficients = np.array([model.coefficients for model in models])[sites]
    return _factors(_features(conditions, models[0].groups), coefficients)


def _site_of_each(cells: IntArray) -> IntArray:
    """The index of each site, which is the first axis, shaped to broadcast against `cells`."""
    return np.arange(len(cells)).reshape(-1, *[1] * (cells.ndim - 1))


def _factors(features: FloatArray, coefficients: FloatArray) -> FloatArray:
    logs = np.vecdot(features, coefficients)
    return np.asarray(np.exp(logs.clip(-_FARTHEST_LOG, _FARTHEST_LOG)))


def _hats(local: IntArray, count: int) -> FloatArray:
    """Triangular features that peak at so many times of the day, and sum to one."""
    apart = np.abs((local % DAY * (count / DAY))[..., None] - np.arange(count))
    return np.asarray(np.maximum(1 - np.minimum(apart, count - apart), 0))


def _blocks(conditions: Conditions, groups: int) -> dict[str, FloatArray]:
    """The features of the log of the widening factor, by their names in `_DRIFTS`.

    Each has the forecasts' axes and then its own columns. The lead enters by its doublings below
    and above a day, and the difficulty by its negative and positive parts.
    """
    always, local = np.ones((*conditions.lead.shape, 1)), conditions.local
    octaves = np.log2(np.maximum(conditions.lead, 1) / DAY)
    difficulty = conditions.difficulty
    return {
        "group": np.eye(groups)[conditions.group],
        "recent": always,
        "today": always,
        "lead": np.stack([np.minimum(octaves, 0) / 2, 2 * octaves.clip(0, 1)], axis=-1),
        "time of day": _hats(local, _TIMES_OF_DAY),
        "time of a day off": _hats(local, _BROAD_TIMES_OF_DAY) * conditions.is_weekend[..., None],
        "difficulty": np.stack([np.minimum(difficulty, 0), np.maximum(difficulty, 0)], axis=-1),
        "disagreement": np.minimum(conditions.disagreement, 2)[..., None],
    }


def _features(conditions: Conditions, groups: int) -> FloatArray:
    """All the blocks side by side, faded at the leads at which the model does not apply."""
    features = np.concatenate(list(_blocks(conditions, groups).values()), axis=-1)
    strength = (2 - conditions.lead / _FARTHEST_LEAD).clip(0, 1)
    if conditions.fade_in_days:
        strength *= np.minimum(conditions.lead / (conditions.fade_in_days * DAY), 1) ** 2
    return np.asarray(features * strength[..., None])


@cache
def _drifts(groups: int) -> tuple[FloatArray, FloatArray]:
    """Each coefficient's standard deviation, and the share of it that lasts to the next day."""
    none = np.zeros(0, np.int64)
    blocks = _blocks(Conditions(none, none, none, none > 0, none * 0.0, none * 0.0), groups)
    counts = [block.shape[-1] for block in blocks.values()]
    sizes, days = np.repeat([_DRIFTS[name] for name in blocks], counts, axis=0).T
    return sizes, np.exp(-1 / days)
