"""What the core asks of a forecasting method: the `Recipe` interface, and what goes in and out of
it.

A method trains on a site's history and gives raw quantiles. The core keeps the history and the
schedule, and does the blending, the calibration and the limits.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.calibration.calibrator import CalibrationSettings
from spancast.errors import InputError
from spancast.history.history import History
from spancast.notes import Note
from spancast.options import ForecastOptions


@dataclass
class Issues:
    """Forecasts to make: `n` issue times, each for `h` periods. All times are seconds since
    1970."""

    issued: IntArray
    """(n,) Runs of weather issued after this are not seen."""
    known_until: IntArray
    """(n,) A period's start. Readings that end after it are not seen."""
    latest: IntArray
    """(n,) The end of the last trusted reading that is seen. Long before `known_until` in a gap."""
    targets: IntArray
    """(n, h) The periods' starts, rising along each row, but not always adjacent."""
    with_weather: bool = True
    """False in a rehearsal of the fallback: act as if no weather were known for the targets."""
    skipped: frozenset[str] = frozenset()
    """The experts that have earned no weight. They may be left out, to save time."""
    units: dict[str, str] = field(default_factory=dict)
    """For an explanation: each column's unit, where it is known, and under "" the readings'."""


@dataclass
class Draft:
    """A method's raw forecasts, in the readings' unit. Every number is finite, whatever is
    missing."""

    knots: FloatArray
    """(n, h, LEVELS) Quantiles of the period's mean, rising, and not yet cut to the limits."""
    source: IntArray
    """(n, h) Which of the recipe's `sources` answered. Each is calibrated by itself."""
    floor: FloatArray | float = -np.inf
    ceiling: FloatArray | float = np.inf
    """The limits that the method knows, which broadcast to (n, h). The core adds its own."""
    range_band: FloatArray | None = None
    """(n, h, 2) The band for the readings inside the period."""
    at_limit: BoolArray | bool = False
    """Whether the site sat on a limit when it was last read, as a farm does in a calm. Such
    forecasts err in their own way, and are calibrated apart. It broadcasts to (n, h).
    """
    experts: dict[str, FloatArray] = field(default_factory=dict)
    """Other forecasts to blend with `knots`, by name. Each is shaped alike, and NaN in the cells
    for which it has nothing."""
    held_back: FloatArray | None = None
    """(n, h) What an outage, a stop or a storm takes off the forecast, in the cells where that is
    much; zero in the others. An outside expert may know nothing of it."""
    curtailment: tuple[FloatArray, FloatArray] | None = None
    """(n, h) each. With --curtailed, the chance that a setpoint will be in force, and its value.
    `knots` does not allow for it: the core does, after the calibration."""


@dataclass(frozen=True)
class DegradedInputs:
    """A case of poor inputs, which the core rehearses so that its fallback is calibrated before
    use.
    """

    age: int = 0
    """How many seconds of the latest readings are withheld."""
    with_weather: bool = True


@dataclass
class Explanation:
    """Sentences for people, and the same facts as plain JSON values for programs and charts."""

    text: str
    facts: dict[str, Any] = field(default_factory=dict)
    expert_parts: dict[str, dict[str, FloatArray]] = field(default_factory=dict)
    """Parts of the forecasts in `Draft.experts`, by expert. They count by that expert's weight."""
    details: str = ""
    """More for those who ask, such as rules or the Pareto front. It is no part of `text`."""

    def __str__(self) -> str:
        return self.text


@dataclass
class Recipe(ABC):
    """A method's learned state. Its fields are saved, so they hold only numbers, text, arrays,
    lists, dicts and dataclasses, each with its exact type.

    Live operation and a backtest must learn the same bits. So `fit`, `close_day` and `learn` read
    nothing in the history after their `now`, keep nothing from `forecast`, and draw random numbers
    from `random_stream`.
    """

    version: ClassVar[int] = 1
    """Raise it when a learned number changes its meaning. Saved models then learn again."""
    sources: ClassVar[tuple[str, ...]]
    """The names of the models and fallbacks that may answer, as the table's `source` gives them."""
    shortest_history: ClassVar[int]
    """Seconds of real readings needed to start."""
    prior_needs: ClassVar[str | None] = None
    """What lets it start with fewer, in words. `has_prior` tests for it."""
    reach: ClassVar[int]
    """The longest horizon in seconds, without known-ahead columns."""
    learning_interval: ClassVar[int] = DAY
    """The seconds between calls of `learn`."""
    replay_interval: ClassVar[int] = HOUR
    """The least seconds between the forecasts that a fit replays to start the calibration. It is
    an hour, or a multiple of five hours."""
    fitted_together: ClassVar[int] = 1
    """The most sites that `fit_many` is given at once."""
    calibration: ClassVar[CalibrationSettings | None] = CalibrationSettings()
    """None for a method that is not calibrated. Its range band is then its band."""

    @classmethod
    def default_horizon(cls, options: ForecastOptions) -> str:
        return options.site_kind.horizon

    @classmethod  # noqa: B027
    def check(cls, options: ForecastOptions) -> None:
        """Raise InputError for options that the method cannot serve."""

    @classmethod
    def has_prior(cls, options: ForecastOptions, names: list[str]) -> bool:
        """Whether it can start with less than `shortest_history`, from these weather columns."""
        return False

    @classmethod
    @abstractmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> tuple[Self, int]:
        """Train on the readings before some moment, and return that moment too.

        The core then replays from there to `now`, with every daily call, to calibrate.
        """

    def close_day(self, history: History, options: ForecastOptions, now: int) -> None:  # noqa: B027
        """Take in the day that has just ended. It is called at each local midnight, for light
        work."""

    def learn(self, history: History, options: ForecastOptions, now: int) -> None:  # noqa: B027
        """Train further. It is called at the site's own hour, after each interval that brought
        readings.
        """

    def is_weekend(self, days: IntArray) -> BoolArray:
        """Which local days, counted from 1970, are the site's weekend. A plant has none."""
        return np.zeros(days.shape, bool)

    def degraded_inputs(self, history: History) -> list[DegradedInputs]:
        """The cases that the core is to rehearse. It takes one a day in turn, for the next 24
        hours.
        """
        return []

    @abstractmethod
    def forecast(self, history: History, options: ForecastOptions, issues: Issues) -> Draft:
        """Give uncalibrated forecasts, and change nothing.

        No period's forecast may depend on which other periods or issues are asked with it.
        """

    @classmethod
    def fit_many(
        cls, histories: Sequence[History], options: Sequence[ForecastOptions], nows: Sequence[int]
    ) -> list[tuple[Self, int]]:
        """`fit` for several sites. The core calls only this and the next two.

        A method that is quicker on many sites at once overrides them. Each site must then get what
        it would get alone. If a batch raises an error or tells a note, each site is run again
        alone.
        """
        return list(map(cls.fit, histories, options, nows))

    @classmethod
    def close_day_many(
        cls,
        recipes: Sequence[Self],
        histories: Sequence[History],
        options: Sequence[ForecastOptions],
        nows: Sequence[int],
    ) -> None:
        """`close_day` for several sites. Closing a day a second time must change nothing."""
        for recipe, history, own, now in zip(recipes, histories, options, nows, strict=True):
            recipe.close_day(history, own, now)

    @classmethod
    def forecast_many(
        cls,
        recipes: Sequence[Self],
        histories: Sequence[History],
        options: Sequence[ForecastOptions],
        issues: Sequence[Issues],
    ) -> list[Draft]:
        """`forecast` for several sites, whose issues may differ in their times and their shape."""
        return list(map(cls.forecast, recipes, histories, options, issues))

    @abstractmethod
    def explain(self, history: History, options: ForecastOptions, issue: Issues) -> Explanation:
        """Say what was learned, and what drove the raw forecast of this one issue."""

    def notes(self, history: History, options: ForecastOptions, issue: Issues) -> list[Note]:
        """What the user should know of this one issue. Every interface passes it on."""
        return []

    def search(self) -> dict[str, Any] | None:
        """For a method that ran NSGA-II: its `evaluations`, its Pareto `front` and the `chosen`
        point.
        """
        return None


def random_stream(options: ForecastOptions, now: int, purpose: int = 0) -> np.random.Generator:
    """Random numbers keyed to the seed and the data's clock, so that batching does not change
    them."""
    return np.random.default_rng([options.seed, abs(now), purpose])


def recipe_for(options: ForecastOptions) -> type[Recipe]:
    """The method that serves these options' kind and `--method`. Its module is imported on first
    use.
    """
    kind = options.site_kind
    if options.method not in kind.methods:
        raise InputError(f"--method {options.method} does not forecast {kind.name}. Leave it out.")
    return _named(kind.methods[options.method])


@cache
def _named(name: str) -> type[Recipe]:
    recipe: type[Recipe] = resolve_name(f"spancast.methods.{name}")
    return recipe
