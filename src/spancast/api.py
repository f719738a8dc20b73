"""The two public calls that take either one site or a whole fleet."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from spancast.errors import InputError
from spancast.forecasting import forecaster as single
from spancast.forecasting.forecaster import Forecaster

if TYPE_CHECKING:
    from spancast.evaluation.backtest import Backtest
    from spancast.evaluation.ranking import FleetBacktest
    from spancast.fleet.fleet import Fleet


def load(path: str | Path) -> Any:
    """Open a model file as a `Forecaster`, or a fleet's folder as a `Fleet`. No code in it is run.

    A model from another release may first learn again, with a warning. `save` keeps the result.
    """
    if not Path(path).is_dir():
        return single.load(path)
    from spancast.fleet.fleet import Fleet

    return Fleet.load(path)


@overload
def backtest(
    forecaster: Forecaster, readings: Any, *, test_from: Any, **more: Any
) -> "Backtest": ...
@overload
def backtest(
    forecaster: "Fleet", readings: Any = None, *, test_from: Any, **more: Any
) -> "FleetBacktest": ...
def backtest(forecaster: Any, readings: Any = None, *, test_from: Any, **more: Any) -> Any:
    """Fit a copy of a forecaster or a fleet on what was known at `test_from`, and run it on.

    Args:
        forecaster: A `Forecaster` or a `Fleet`, whose options are used.
        readings: The whole past, as `fit` takes it.
        test_from: The time of the first forecast that is scored.
        **more: `weather` and `plans`, as for `fit`, and `prices`: a table of day-ahead and
            imbalance prices, at which the bids are settled.
    """
    if not isinstance(forecaster, Forecaster):
        if not hasattr(forecaster, "backtest"):
            raise InputError("Give a forecaster or a fleet first, and then the readings.")
        return forecaster.backtest(readings, test_from=test_from, **more)
    from spancast.evaluation.backtest import backtest as of_one_site

    return of_one_site(forecaster, readings, test_from=test_from, **more)
