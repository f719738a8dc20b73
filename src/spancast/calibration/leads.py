"""Tables over the lead time, for whatever is learned separately at short and long leads.

A lead is the time from the last sound reading to the end of the forecast period, in seconds. A
table has a row for each of `TABLED_LEADS` leads that double from one to the next, so that
neighbouring leads share their evidence. Leads in between are interpolated on that log scale.
"""

import numpy as np

from spancast.arrays import HOUR, BoolArray, FloatArray, IntArray

_SHORTEST_LEAD, TABLED_LEADS = HOUR / 16, 13
"""The rows run from about four minutes to about eleven days."""
TABLED_SECONDS = _SHORTEST_LEAD * 2.0 ** np.arange(TABLED_LEADS)
_OUTCOMES_IN_A_DAY = 12
"""So many outcomes at one lead count as a whole day's evidence. More of them err together."""
_DISTANCE = np.abs(np.subtract.outer(np.arange(TABLED_LEADS), np.arange(TABLED_LEADS)))
BORROWING = np.where(_DISTANCE == 0, 1, 0.3 * 0.5**_DISTANCE)
"""How much the evidence at one tabled lead counts at another."""


def lead_places(lead: IntArray) -> tuple[IntArray, FloatArray]:
    """The row of the tabled lead below each lead, and the share of the way to the next row."""
    place = np.log2(np.maximum(lead / _SHORTEST_LEAD, 1))
    below = np.minimum(place.astype(np.int64), TABLED_LEADS - 2)
    return below, np.minimum(place - below, 1)


def by_lead(table: FloatArray, group: int | IntArray, lead: IntArray) -> FloatArray:
    """Read a table (groups, TABLED_LEADS, k) at each forecast's group, and between its leads.

    The interpolation is linear in the log of the lead.
    """
    below, share = lead_places(lead)
    rows, places = table.reshape(-1, table.shape[-1]), group * TABLED_LEADS + below
    near, found = rows.take(places, axis=0), rows.take(places + 1, axis=0)
    found -= near
    found *= share[..., None]
    found += near
    return found


def lead_weights(
    lead: IntArray,
    counted: BoolArray | bool = True,
    days: int = 1,
    in_a_day: int = _OUTCOMES_IN_A_DAY,
) -> FloatArray:
    """The weight of each outcome at each tabled lead, in days of evidence: (..., leads, outcomes).

    Outcomes that are not `counted` get none. A row sums at most to `days`, the number of days on
    which the outcomes fell. It takes `in_a_day` outcomes to make a whole day's evidence.
    """
    place = np.where(counted, np.add(*lead_places(lead)), np.inf)
    weights = np.maximum(1 - np.abs(place[..., None, :] - np.arange(TABLED_LEADS)[:, None]), 0)
    daily = weights.sum(axis=-1, keepdims=True) / max(days, 1)
    return np.asarray(weights / np.maximum(daily, in_a_day))


def shared(weights: FloatArray) -> FloatArray:
    """`lead_weights`, after each tabled lead has borrowed evidence from its neighbours."""
    weights = BORROWING @ weights
    return np.asarray(weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1))
