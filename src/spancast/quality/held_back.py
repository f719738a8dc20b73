"""Flag the readings that an outage or a curtailment held down, and so say little of the weather.

`cap` is the plan's value at each reading, and `full` the plant's full power as then known.
"""

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.quality.flags import Flag

_AT_CAP, _SLIGHT, _DEEP, _OVERSHOOT = 0.97, 0.95, 0.75, 0.05


def flag_outages(flags: IntArray, values: FloatArray, cap: FloatArray, full: FloatArray) -> None:
    """With much capacity out of service, even a reading below the cap is derated."""
    at_cap = (values >= _AT_CAP * cap) | (cap <= 0)
    flags[(flags == Flag.OK) & (cap < _DEEP * full)] = Flag.DERATED
    _flag_at_cap(flags, at_cap, cap, full)


def flag_curtailment(
    flags: IntArray, values: FloatArray, cap: FloatArray, full: FloatArray
) -> None:
    """A limit bears only on readings at it. One well above it shows that it was not enforced."""
    at_cap = ((values >= _AT_CAP * cap) | (cap <= 0)) & (values <= cap + _OVERSHOOT * full)
    _flag_at_cap(flags, at_cap, cap, full)


def _flag_at_cap(flags: IntArray, at_cap: BoolArray, cap: FloatArray, full: FloatArray) -> None:
    """A reading at a high cap still shows strong weather, so it stays an input."""
    real = at_cap & (flags <= Flag.HELD)
    flags[real & (cap < _SLIGHT * full)] = Flag.DERATED
    flags[real & (cap < _DEEP * full)] = Flag.CAPPED
