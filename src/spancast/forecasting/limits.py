"""The last step of every forecast: what the site can physically do.

The floor and the ceiling that are found here go into the forecast's `Distribution`. The band, the
quantiles, the mean, the chances, the bids, the scenarios and the peaks are all read from that, so
none of them can pass these limits, whatever an expert or the calibration says.
"""

import numpy as np

from spancast.arrays import DAY, FloatArray
from spancast.history.history import History
from spancast.methods.recipe import Draft, Issues

_LEAST_HEADROOM = 0.15
"""How far a load with a long history may pass its record, as a share of that record. A history of
n days adds 1/n to it, since a short one has not yet shown what the load can do."""
_LEAST_RECORD = 0.25
"""A record near zero, as of a feeder that hardly ever imports, counts as this share of the site's
size when its headroom is found."""


def physical_limits(
    history: History, issues: Issues, draft: Draft, median: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The floor and the ceiling of each cell, in the readings' unit and the shape of `median`.

    A plant's limits are those that its method knows, such as its capacity and the night, and those
    of its plans. A load has no nameplate, so its limits come from its own records.
    """
    if history.generates:
        floor: FloatArray | float = -np.inf
        ceiling = history.cap(issues.targets, issues.issued[:, None])
    else:
        floor, ceiling = _limits_of_a_load(history, issues, median)
    ceiling = np.minimum(ceiling, draft.ceiling)
    return np.minimum(np.maximum(floor, draft.floor), ceiling), ceiling


def _limits_of_a_load(
    history: History, issues: Issues, median: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The records of import and of export that were known at each issue, with some headroom.

    A tail reaches only a little past the record: clouds can take away a feeder's solar, but cannot
    add demand. The limit moves out with a median that itself passes the record, as in the first
    heat wave, but never further than the site's whole size beyond it. A load that has never
    exported stays at or above zero.
    """
    known_until = issues.known_until[:, None]
    records = np.array([-history.lowest(known_until), history.highest(known_until)])
    size = np.abs(records).max(axis=0)
    headroom = _LEAST_HEADROOM + DAY / np.maximum(known_until - history.start, DAY)
    reach = np.maximum(records, [-median, median])
    reach += headroom * np.maximum(np.abs(reach), _LEAST_RECORD * size)
    export, ceiling = np.minimum(reach, records + size)
    return np.where(records[0] > 0, -export, 0), ceiling
