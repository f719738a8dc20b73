"""Every option, for Python, the commands, `sites.toml` and HTTP. To add one, see `declared`."""

from spancast.options.declaring import flag, options_in
from spancast.options.records import (
    NOT_FOR_RESERVE,
    ForecastOptions,
    ReadOptions,
    applicable,
    kinds_taking,
    reject_unknown,
)
from spancast.options.values import NEXT_DAY, THROUGH_TOMORROW, ramp_parts, seconds

__all__ = [
    "NEXT_DAY",
    "NOT_FOR_RESERVE",
    "THROUGH_TOMORROW",
    "ForecastOptions",
    "ReadOptions",
    "applicable",
    "flag",
    "kinds_taking",
    "options_in",
    "ramp_parts",
    "reject_unknown",
    "seconds",
]
