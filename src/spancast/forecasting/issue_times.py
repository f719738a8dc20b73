"""From an issue time as users give it to when a forecast goes out, and what it may know."""

import time
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import DAY, MINUTE, IntArray
from spancast.errors import InputError
from spancast.forecasting.engine import Engine
from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.options import ForecastOptions, seconds
from spancast.readings.cells.zones import parse_moment

_FARTHEST_ISSUE = 366 * DAY
"""An issue time this far past both today and the readings is taken for a typing error."""


def issue_moments(engine: Engine, issued: Any) -> tuple[IntArray, IntArray]:
    """When a forecast is issued, and up to when its readings are known, each as an array of one.

    `issued` is a time as users give it, "now", or None for the end of the last whole period read. A
    time before what the model has already learned from is refused, as the forecast would see its
    future.
    """
    history = engine.history
    if issued is None and not len(history.values):
        moment = np.array([issue_without_readings(history)])
        return moment, history.known_by(moment)
    if issued is None:
        known_until = np.array([engine.now])
        return history.known_at(known_until) + seconds(engine.options.delay), known_until
    moment = np.array([moment_of(issued, history.clock, "--issued")])
    known_until = history.known_by(moment - delay_of(engine.options, issued))
    if moment[0] > max(history.end, time.time()) + _FARTHEST_ISSUE:
        raise InputError(
            f"--issued {issued} is over a year past today and the readings. Check the year."
        )
    if known_until[0] < engine.learned_until and engine.learned_until > history.start:
        raise InputError(
            f"--issued {issued}: the model has already learned from readings up to "
            f"{history.clock.text(engine.learned_until)}. Issue later, or fit again "
            "with this --issued."
        )
    return moment, known_until


def _is_now(issued: Any) -> bool:
    return isinstance(issued, str) and issued.strip().lower() == "now"


def delay_of(options: ForecastOptions, issued: Any) -> int:
    """The seconds by which readings lag this issue. For "now" it is none, as those that are here
    have arrived."""
    return 0 if _is_now(issued) else seconds(options.delay)


def moment_of(value: Any, clock: Clock, option: str) -> int:
    """A time as users give it, or "now", in seconds since 1970. `option` names it in messages."""
    if _is_now(value) and clock.zone is None:
        raise InputError(
            f"{option} now: the readings are on a plain clock, whose time now is not known. Fit "
            f"with --tz, or give the time on that clock, such as {option} 2024-03-31T10:00."
        )
    stamp = (
        pd.Timestamp.now(clock.tzinfo)
        if _is_now(value)
        else parse_moment(value, clock.zone, option)
    )
    return int(stamp.timestamp()) // MINUTE * MINUTE


def issue_without_readings(history: History) -> int:
    """When a plant with no readings issues by default: now, if its weather covers that. Otherwise
    it is when the last weather run came, or else the weather's first time."""
    now = int(time.time()) // MINUTE * MINUTE
    if history.clock.zone and not np.isnan(history.ahead(np.array([now]), now)).all():
        return now
    runs = [feed.issue_times(slice(None)).max() for feed in history.ahead_feeds if feed.has_runs]
    return int(max(runs, default=history.start))
