"""The state of a fitted forecaster."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spancast.arrays import FloatArray
from spancast.forecasting.engine import Engine
from spancast.intake.intake import Intake

CORE_VERSION = 2
"""Raise it when the flags, the calibration or the pending forecasts change their meaning.
Saved models then learn again."""


@dataclass
class Site:
    """All that a fitted forecaster knows, and all that a model file holds."""

    intake: Intake
    engine: Engine
    listing: dict[str, Any] = field(default_factory=dict)
    """For a site of a fleet or a reserve, the settings as they were given."""
    last_issue: tuple[int, int, int] | None = None
    """The engine's `now` at the last archived forecast, and its `issued` and `known_until`."""
    weather_source: str | None = None
    """"open-meteo" for a site that fetches its weather, and "open-meteo files" for downloads."""
    superseded: FloatArray = field(default_factory=lambda: np.zeros((0, 2)))
    """For a fleet's site, rows of the start and the old value of each corrected reading."""
    memo: dict[str, Any] = field(default_factory=dict)
    """Plain values that callers derive from the model, and save with it to spare the work."""
