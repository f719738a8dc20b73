"""What --available does to a plant's power: scale it, as turbines out do, or only clip it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from spancast.arrays import HOUR, FloatArray, IntArray
from spancast.calibration.knots import LEVELS, MEDIAN, pinball
from spancast.history.history import History
from spancast.history.vintages import Feed
from spancast.quality.flags import Flag

_OUTAGE = 0.05, 0.9
"""Between these shares in service, scaling and clipping can be told apart."""
_CLIPPINGS = np.linspace(0, 1, 5)
_MEMORY_HOURS, _DECISIVE, _USUAL_LOSS = 1000, 6, 0.04
"""Clipping must have won as many hours' worth of pinball loss, over the last hours of outages."""
_AT_CAP, _PLATEAU_HOURS = 0.88, 72
_OVERSHOOT, _IMPLAUSIBLE = 1.05, 3


@dataclass
class Availability:
    nameplate: float = 0
    """The usual capacity in service. Readings may never have reached it."""
    losses: FloatArray = field(default_factory=lambda: np.zeros(len(_CLIPPINGS)))
    """Of each mix from scaling to clipping over past outages, in hours' worth of usual loss."""
    plateau: FloatArray = field(default_factory=lambda: np.ones(1))
    """The last outcomes that stood at the cap, as shares of it. Losses keep them a little under."""
    learned_until: int = -(2**62)

    @property
    def clipping(self) -> float:
        """From 0 if outages scale the power, to 1 if they only clip it. A site may have both."""
        return float(_CLIPPINGS[np.argmin(self.losses + _DECISIVE * (_CLIPPINGS > 0))])

    def share(self, declared: FloatArray, full: FloatArray) -> FloatArray:
        """The share of the plant that is in service. A blank means all of it."""
        return np.fmin(np.maximum(declared, 0) / np.maximum(full, self.nameplate), 1)

    def find_nameplate(self, history: History, full: float, now: int) -> None:
        starts = np.arange(history.start, now, max(history.period, HOUR))
        if plan := history.in_service(starts, now):
            declared = plan.mean[plan.mean < _IMPLAUSIBLE * full]  # 9999 means "no outage"
            self.nameplate = float(np.quantile(declared, 0.9)) if len(declared) else 0

    def delivered(
        self,
        history: History,
        starts: IntArray,
        issued: IntArray,
        share: FloatArray,
        power: FloatArray,
    ) -> FloatArray:
        """Quantiles and range band (last axis) of a plant of which `share` is in service."""
        scaled, plan = power * share[..., None], history.in_service(starts, issued)
        assert plan is not None
        shares = np.quantile(self.plateau, [*LEVELS, LEVELS[1], LEVELS[-2]])
        caps = np.where(share < _OUTAGE[1], plan.mean, np.nan)
        return np.asarray(
            scaled + self.clipping * (np.fmin(power, caps[..., None] * shares) - scaled)
        )

    def learn(
        self,
        history: History,
        full: float,
        now: int,
        possible_at: Callable[[IntArray], FloatArray],
    ) -> None:
        """Weigh the outages since the last call. `possible_at` gives a whole plant's quantiles."""
        if not history.has_plan(Feed.AVAILABLE):
            return
        first = int(history.floor(max(self.learned_until, history.start)))
        self.learned_until = int(history.floor(now))
        starts = np.arange(first, self.learned_until, history.period)
        plan, limit = (get(starts, now) for get in (history.in_service, history.limit))
        assert plan is not None
        power, share = (
            history.periods(starts, Flag.CAPPED).mean,
            self.share(plan.mean, np.array(full)),
        )
        out = (
            (_OUTAGE[0] < share)
            & (share < _OUTAGE[1])
            & (power > 0)
            & (power < _OVERSHOOT * plan.mean)
        )
        if limit:
            out &= ~(limit.low < plan.mean)
        if not out.any():
            return
        possible, power, cap = possible_at(starts[out]), power[out], plan.mean[out]
        hours = history.period / HOUR
        at_cap = (power > _AT_CAP * cap) & (possible[:, MEDIAN] > cap)
        plateau = np.concatenate([self.plateau, (power / cap)[at_cap]])
        self.plateau = plateau[-int(_PLATEAU_HOURS / hours) :]
        scaled = possible * share[out, None]
        clipped = np.minimum(possible, cap[:, None] * np.median(self.plateau))
        losses = [pinball(scaled + mix * (clipped - scaled), power) for mix in _CLIPPINGS]
        fading = np.exp(-hours / _MEMORY_HOURS * np.arange(len(power), -1, -1))
        self.losses = (
            np.column_stack([self.losses, hours * np.array(losses) / (_USUAL_LOSS * full)]) @ fading
        )
