"""Hand a forecast over from one source to another along the lead, with no jump between them.

The weights here follow a fixed shape in time. `weights.py` has those that are learned from losses.
"""

from collections.abc import Sequence

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.calibration.knots import MEDIAN, pinball

_HANDOVERS = np.array([0.25, 0.5, 0.75, 1, 1.5])
"""The handovers that are tried, as multiples of the usual one."""
_LAST_HANDOVER = 6
"""After this many handovers the first source would weigh under 3%, so it gets no weight."""


def early_weight(lead: IntArray, handover: float) -> FloatArray:
    """The weight of the source that is best at short leads. It is about a half at the handover."""
    weight, last = 1 / (1 + (lead / handover) ** 2), 1 / (1 + _LAST_HANDOVER**2)
    return np.asarray(np.maximum(weight - last, 0) / (1 - last))


def best_handover(
    usual: int, lead: IntArray, early: FloatArray, late: FloatArray, outcomes: FloatArray
) -> float:
    """The lead, in seconds, at which to hand over from one source of forecasts to another.

    `early` and `late` are past quantiles from the sources that are best at short and at long leads.
    Of a few multiples of the `usual` lead, it is the one whose mix has the least pinball loss.
    """
    losses = []
    for handover in usual * _HANDOVERS:
        mixed = late + early_weight(lead, handover)[:, None] * (early - late)
        losses.append(pinball(mixed, outcomes).sum())
    return float(usual * _HANDOVERS[np.argmin(losses)])


def bridge_weights(correlations: FloatArray) -> FloatArray:
    """The weights of what is known just before a gap and just after it (first axis), inside it.

    `correlations` says how much each of the two tells alone. The weights are those of a first-order
    autoregression that is pinned at both ends.
    """
    return np.asarray(
        correlations * (1 - correlations[::-1] ** 2) / (1 - correlations.prod(0) ** 2)
    )


def bridged(
    fallback: FloatArray, edges: Sequence[FloatArray], correlations: FloatArray
) -> FloatArray:
    """A fallback's quantiles, drawn towards the better forecasts at the two edges of its gap.

    The median moves by the `bridge_weights`. The spread mixes in variance, by the share of it that
    the edges explain. Quantiles are the last axis, and any after the knots are treated alike.
    """
    weights = bridge_weights(correlations)[..., None]
    explained = weights * correlations[..., None]
    forecasts = np.array([fallback, *edges])
    medians = forecasts[..., MEDIAN, None]
    squares = (forecasts - medians) * np.abs(forecasts - medians)  # with their signs
    median = medians[0] + (weights * (medians[1:] - medians[0])).sum(axis=0)
    square = squares[0] + (explained * (squares[1:] - squares[0])).sum(axis=0)
    return np.asarray(median + np.sign(square) * np.sqrt(np.abs(square)))
