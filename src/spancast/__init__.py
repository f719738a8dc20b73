"""Wind, solar and electric load forecasts, with intervals that hold."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spancast.errors import InputError, SpancastWarning
from spancast.notes import Note

if TYPE_CHECKING:
    from spancast.api import backtest, load
    from spancast.evaluation.backtest import Backtest
    from spancast.evaluation.ranking import FleetBacktest
    from spancast.evaluation.score import score
    from spancast.evaluation.scored import Scored
    from spancast.evaluation.site_page import site_page
    from spancast.fleet.fleet import Fleet
    from spancast.fleet.results import FleetForecast
    from spancast.forecasting.by_kind import LoadForecaster, SolarForecaster, WindForecaster
    from spancast.forecasting.forecast import Forecast
    from spancast.forecasting.forecaster import Forecaster
    from spancast.methods.recipe import Explanation
    from spancast.readings.reader import read
    from spancast.readings.series import Readings
    from spancast.reserve.result import Reserve
    from spancast.reserve.sizing import size_reserve

__version__: str

# Imported on first use, so that `spancast --help` need not wait for pandas.
_HOMES = {
    "Backtest": "evaluation.backtest",
    "Explanation": "methods.recipe",
    "Fleet": "fleet.fleet",
    "FleetBacktest": "evaluation.ranking",
    "FleetForecast": "fleet.results",
    "Forecast": "forecasting.forecast",
    "Forecaster": "forecasting.forecaster",
    "LoadForecaster": "forecasting.by_kind",
    "Readings": "readings.series",
    "Reserve": "reserve.result",
    "Scored": "evaluation.scored",
    "SolarForecaster": "forecasting.by_kind",
    "WindForecaster": "forecasting.by_kind",
    "backtest": "api",
    "load": "api",
    "read": "readings.reader",
    "score": "evaluation.score",
    "site_page": "evaluation.site_page",
    "size_reserve": "reserve.sizing",
}
__all__ = [
    "Backtest",
    "Explanation",
    "Fleet",
    "FleetBacktest",
    "FleetForecast",
    "Forecast",
    "Forecaster",
    "InputError",
    "LoadForecaster",
    "Note",
    "Readings",
    "Reserve",
    "Scored",
    "SolarForecaster",
    "SpancastWarning",
    "WindForecaster",
    "__version__",
    "backtest",
    "load",
    "read",
    "score",
    "site_page",
    "size_reserve",
]

if not TYPE_CHECKING:  # or a misspelt name would pass the type check

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("spancast")
        if name not in _HOMES:
            raise AttributeError(f"module 'spancast' has no attribute {name!r}")
        return getattr(import_module(f"spancast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
