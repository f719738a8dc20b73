"""Readings that an outage, a curtailment or a stop held down, and that so say little of the
weather.

`cap` is the plan's value at each reading, NaN where there is none, and `full` is the plant's full
power as then known. Both are in the readings' unit.
"""

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.quality.flags import Flag
from spancast.quality.thresholds import ABOUT_ZERO, AT_CAP, DEEP_CAP, OVER_CAP, SLIGHT_CAP


def stands_still(power: FloatArray, full: FloatArray) -> BoolArray:
    """Whether a plant gave next to nothing, for whatever cause."""
    return np.asarray(power <= ABOUT_ZERO * full)


def is_curtailed(values: FloatArray, cap: FloatArray, full: FloatArray) -> BoolArray:
    """Whether each reading stood at its limit. One well above it shows that it was not enforced."""
    return np.asarray(_reaches(values, cap) & (values <= cap + OVER_CAP * full))


def flag_outages(flags: IntArray, values: FloatArray, cap: FloatArray, full: FloatArray) -> None:
    """Flag, in place, the readings that the capacity in service held down.

    With much capacity out of service, even a reading below the cap is derated.
    """
    flags[(flags == Flag.OK) & (cap < DEEP_CAP * full)] = Flag.DERATED
    _flag_at_cap(flags, _reaches(values, cap), cap, full)


def flag_curtailment(
    flags: IntArray, values: FloatArray, cap: FloatArray, full: FloatArray
) -> None:
    """Flag, in place, the readings at a limit. Those below it were free."""
    _flag_at_cap(flags, is_curtailed(values, cap, full), cap, full)


def _reaches(values: FloatArray, cap: FloatArray) -> BoolArray:
    return np.asarray((values >= AT_CAP * cap) | (cap <= 0))


def _flag_at_cap(flags: IntArray, at_cap: BoolArray, cap: FloatArray, full: FloatArray) -> None:
    """Flag by the depth of the cap. A reading at a high one still shows strong weather."""
    real = at_cap & (flags <= Flag.HELD)
    flags[real & (cap < SLIGHT_CAP * full)] = Flag.DERATED
    flags[real & (cap < DEEP_CAP * full)] = Flag.CAPPED
