"""The networks that forecast from a plant's latest readings alone."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.calibration.knots import LEVELS
from spancast.methods.generation.blocks import stack
from spancast.methods.generation.observed_inputs import ObservedInputs
from spancast.methods.generation.recent_inputs import RecentInputs, recent_inputs
from spancast.methods.generation.signals import Signals
from spancast.models.intervalnet.network import IntervalNet
from spancast.models.quantilenet import QuantileNet
from spancast.models.transforms import Standardiser

_LEAD_HOURS = np.array([1 / 12, 1 / 6, 1 / 3, 1 / 2, 1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48])
"""The leads that the networks have outputs for."""
_ROUGHNESS_FADES_IN = 12 * HOUR
"""At this lead, recent roughness has half of its effect on the log of the spread."""


def tabled_leads(period: int) -> IntArray:
    """The leads, in seconds, that the networks give. Others lie between them, at no added cost."""
    return np.unique(period * np.ceil(_LEAD_HOURS * HOUR / period - 1e-9).astype(np.int64))


def as_intervals(inputs: FloatArray, recent: RecentInputs) -> tuple[FloatArray, FloatArray]:
    """Turn standardised inputs into the centres and radii that the interval network takes.

    The first columns, each window's lowest and highest reading, are replaced by one interval for
    each window. The other inputs are points, and have no radius.
    """
    lows, highs = recent.blocks["lows"].values, recent.blocks["highs"].values
    points = inputs[:, lows.shape[1] + highs.shape[1] :]
    return np.hstack([(lows + highs) / 2, points]), (highs - lows) / 2


@dataclass
class RecentModel:
    """Quantile networks for a period's mean, and an interval network for its single readings.

    Both give the warped change from the latest reading at each of `leads`, in units of `sizes`.
    """

    leads: IntArray
    usual_change: float
    observed: ObservedInputs | None
    standardiser: Standardiser
    typical: FloatArray
    """The mean size of each lead's change, once divided by the roughness."""
    quantile_net: QuantileNet
    interval_net: IntervalNet

    def sizes(self, recent: RecentInputs) -> FloatArray:
        """The expected size of the change at each tabled lead (columns), for each forecast
        (rows)."""
        return self.typical * roughness_by_lead(recent, self.leads, self.usual_change)

    def forecast(self, signals: Signals, latest: IntArray, lead: IntArray) -> FloatArray:
        """Forecast from the readings that end at `latest`, for leads (issues, periods) in seconds.

        The networks give fixed leads, between which the result is interpolated. Its last axis has
        the quantiles of the period's mean and then the two ends of the band for single readings,
        all as arcsine-transformed shares.
        """
        recent = recent_inputs(signals, signals.places(latest), self.usual_change, self.observed)
        inputs = self.standardiser(stack(recent.blocks))
        band = np.stack(self.interval_net.band(*as_intervals(inputs, recent)), axis=-1)
        outputs = np.concatenate([self.quantile_net.quantiles(inputs), band], axis=-1)
        tabled = recent.level[:, None, None] + self.sizes(recent)[..., None] * outputs
        # Spread grows about as the root of the lead.
        place = np.interp(np.sqrt(lead), np.sqrt(self.leads), np.arange(len(self.leads)))
        below = np.minimum(place.astype(np.int64), len(self.leads) - 2)
        rows = np.arange(len(latest))[:, None]
        near = tabled[rows, below]
        return np.asarray(near + (place - below)[..., None] * (tabled[rows, below + 1] - near))


def roughness_by_lead(recent: RecentInputs, leads: IntArray, usual_change: float) -> FloatArray:
    """The factor by which recent roughness scales the change at each lead.

    It says much of the next hour's change and little of tomorrow's, so it fades to one.
    """
    return np.asarray(
        (recent.roughness[:, None] / usual_change)
        ** (1 / (1 + (leads - leads[0]) / _ROUGHNESS_FADES_IN))
    )


def climatology(signals: Signals, coverage: float, now: int) -> FloatArray:
    """The forecast of last resort: the quantiles of the last year's period means.

    After them come the two ends of the band that held `coverage` of its single readings. All are
    arcsine-transformed shares of full or clear-sky power.
    """
    period, origins = signals.history.period, signals.origins
    past = origins[signals.ends[origins] + period <= now][-365 * DAY // signals.history.step :]
    tail = (1 - coverage) / 2
    means = np.nanquantile(signals.outcomes.mean[past] / signals.outcome_scales[past], LEVELS)
    readings = np.quantile(signals.share[past], [tail, 1 - tail])
    return signals.scale.warp.forward(np.concatenate([means, readings]))
