"""Learn what `--available` does to a plant's power.

Turbines that are out scale the power down, while a cable's rating only clips it. Each past outage
is scored under both, and under mixes of the two, and the best mix is used for planned ones.
"""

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
"""The mixes that are tried, from scaling alone (0) to clipping alone (1)."""
_MEMORY_HOURS, _DECISIVE, _USUAL_LOSS = 1000, 6, 0.04
"""The hours of outages that are remembered; the hours' worth of pinball loss by which clipping must
have won; and an hour's usual loss, as a share of full power."""
_AT_CAP, _PLATEAU_HOURS = 0.88, 72
"""Power above this share of the cap is taken to stand at it, and so many such hours are kept."""
_OVERSHOOT, _IMPLAUSIBLE = 1.05, 3
"""Power above this multiple of the plan shows that it was wrong. A plan above this multiple of full
power is a code for "no outage"."""


@dataclass
class Availability:
    """What a site has learned of its column of capacity in service."""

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
        """The share of the plant that is in service, from 0 to 1.

        It is the `declared` capacity over the nameplate, or over `full` power if that is larger. A
        blank (NaN) means that the whole plant is in service.
        """
        return np.fmin(np.maximum(declared, 0) / np.maximum(full, self.nameplate), 1)

    def find_nameplate(self, history: History, full: float, now: int) -> None:
        """Set the nameplate to the 90% quantile of the capacity that was declared in service up to
        `now`.

        Values far above `full` power are codes for "no outage", and are left out.
        """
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
        """Reduce a whole plant's forecast `power` to that of the `share` of it that is in service.

        The result is the learned mix of scaling by that share and clipping at the declared
        capacity. The last axis has the quantiles, and then the two ends of the band for single
        readings. Each is clipped at its own quantile of the output that was seen at past caps.
        """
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
        """Learn whether outages scale the power or clip it, from those since the last call.

        Each mix of the two adds its pinball loss to a fading sum, and the output seen at a cap is
        kept. `possible_at` gives the whole plant's quantiles for the periods that start at some
        moments.
        """
        if not history.has_plan(Feed.AVAILABLE):
            return
        first = int(history.floor(max(self.learned_until, history.start)))
        self.learned_until = int(history.floor(now))
        starts = np.arange(first, self.learned_until, history.period)
        plan, limit = (get(starts, now) for get in (history.in_service, history.limit))
        assert plan is not None
        power, share = (
            history.periods(starts, worst=Flag.CAPPED).mean,
            self.share(plan.mean, np.array(full)),
        )
        # Only a partial outage whose plan was kept, with no lower export limit, tells the two
        # apart.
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
