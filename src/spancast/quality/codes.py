"""Numbers that stand for no value: loggers' codes, fill values and wrapped registers."""

import numpy as np

from spancast.arrays import BoolArray, FloatArray
from spancast.quality.thresholds import GRIB_FILL, SMOOTH_STEP, WRAP_CLEARANCE, WRAP_WIDTH

_NINES = [9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999, 99999999]
SENTINELS = np.sort(
    [*_NINES, *np.negative(_NINES), -999, -999.25, -999.9, -999.99, -32768, -32767, 32767, 65535]
)
"""What loggers and SCADA systems write where they have no reading."""
_REGISTER_TOPS = np.sort(np.outer([2.0**16, 2.0**32], [1, 0.1, 0.01, 0.001]).ravel())
"""Where registers of 16 and 32 bits wrap around, with the usual scale factors of Modbus."""


def is_sentinel(values: FloatArray) -> BoolArray:
    """Whether each value is one that loggers write for "no reading", such as -9999."""
    return np.asarray(SENTINELS.take(SENTINELS.searchsorted(values), mode="clip") == values)


def is_fill_value(values: FloatArray) -> BoolArray:
    """Whether each value of a series (first axis) stands for "missing", as -9999 or 9.999e20 do.

    Those are loggers' codes, and the fill values of GRIB and netCDF. A series may pass smoothly
    through 9999 or 32767 on its way, and that value is then real.
    """
    step = np.abs(np.diff(values, axis=0, prepend=np.nan))
    passing = (step > 0) & (step < SMOOTH_STEP * values)
    return np.asarray((is_sentinel(values) & ~passing) | (np.abs(values) >= GRIB_FILL))


def is_wrapped(values: FloatArray, highest: float) -> BoolArray:
    """Whether each reading is a small negative number that was read as unsigned.

    An inverter that draws 36 W at dusk then reports 65,500. `highest` is the site's usual highest
    reading: a plant that really comes near a register's top has no wrapped readings.
    """
    tops = _REGISTER_TOPS.take(_REGISTER_TOPS.searchsorted(values, "right"), mode="clip")
    just_under = (values < tops) & (values >= (1 - WRAP_WIDTH) * tops)
    return np.asarray(just_under & (values > WRAP_CLEARANCE * highest))
