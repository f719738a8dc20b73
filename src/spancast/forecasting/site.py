"""The state of a fitted forecaster."""

from dataclasses import dataclass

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
    last_issue: tuple[int, int, int] | None = None
    """The engine's `now` at the last archived forecast, and its `issued` and `known_until`."""
    weather_source: str | None = None
    """"open-meteo" for a site that fetches its weather, and "open-meteo files" for downloads."""
