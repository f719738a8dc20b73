"""What the core asks of a method. The core keeps the history, the schedule and the calibration."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np

from spancast.arrays import DAY, BoolArray, FloatArray, IntArray
from spancast.calibration.calibrator import CalibrationSettings
from spancast.errors import InputError
from spancast.history.history import History
from spancast.notes import Note
from spancast.options import ForecastOptions


@dataclass
class Issues:
    """Forecasts to make: `n` issues, each for `h` periods."""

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
    """Raw forecasts, in the readings' unit. Every number is finite, whatever is missing."""

    knots: FloatArray
    """(n, h, LEVELS) Quantiles of the period's mean, rising, and not yet cut to the limits."""
    source: IntArray
    """(n, h) Which of the recipe's `sources` answered. Each is calibrated by itself."""
    floor: FloatArray | float = -np.inf
    ceiling: FloatArray | float = np.inf
    """The limits, which broadcast to (n, h)."""
    range_band: FloatArray | None = None
    """(n, h, 2) The band for the readings inside the period."""
    at_limit: BoolArray | bool = False
    """Broadcasts to (n, h). Forecasts made while the site sat on a limit are calibrated apart."""
    experts: dict[str, FloatArray] = field(default_factory=dict)
    """Other forecasts to blend with `knots`, by name. Each is shaped alike, and NaN in the cells
    for which it has nothing."""
    held_back: FloatArray | None = None
    """(n, h) What an outage, a stop or a storm takes off the forecast, in the cells where that is
    much; zero in the others. An outside expert may know nothing of it."""


@dataclass(frozen=True)
class DegradedInputs:
    """Old readings or no weather. Rehearsed daily, so the fallback is calibrated before use."""

    age: int = 0
    with_weather: bool = True


@dataclass
class Explanation:
    """Sentences for people, and the same facts as plain JSON values for programs and charts."""

    text: str
    facts: dict[str, Any] = field(default_factory=dict)
    expert_parts: dict[str, dict[str, FloatArray]] = field(default_factory=dict)
    """Parts of the forecasts in `Draft.experts`, by expert. They count by that expert's weight."""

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
    shortest_history: ClassVar[int]
    """Seconds of real readings needed to start."""
    prior_needs: ClassVar[str | None] = None
    """What lets it start with fewer, in words. `has_prior` tests for it."""
    reach: ClassVar[int]
    """The longest horizon in seconds, without known-ahead columns."""
    learning_interval: ClassVar[int] = DAY
    calibration: ClassVar[CalibrationSettings | None] = CalibrationSettings()
    """None for a method that is not calibrated: its range band is then its band."""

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
        """Called at each local midnight, for light work without Numba."""

    def learn(self, history: History, options: ForecastOptions, now: int) -> None:  # noqa: B027
        """Called every `learning_interval` that brought readings, at the site's own hour."""

    def degraded_inputs(self, history: History) -> list[DegradedInputs]:
        """The core rehearses each for the next 24 hours, once in as many days as there are."""
        return []

    @abstractmethod
    def forecast(self, history: History, options: ForecastOptions, issues: Issues) -> Draft:
        """Plain NumPy; changes nothing. No cell depends on which others are asked with it."""

    @abstractmethod
    def explain(self, history: History, options: ForecastOptions, issue: Issues) -> Explanation:
        """What was learned, and what drove this one issue's raw forecast."""

    def notes(self, history: History, options: ForecastOptions, issue: Issues) -> list[Note]:
        """Sentences of warning about this one issue, which every interface passes on."""
        return []

    def search(self) -> dict[str, Any] | None:
        """Where NSGA-II ran: its `evaluations`, its `front` and the `chosen` point."""
        return None


def random_stream(options: ForecastOptions, now: int, purpose: int = 0) -> np.random.Generator:
    """Random numbers keyed to the data's clock, not to how the calls were batched."""
    return np.random.default_rng([options.seed, abs(now), purpose])


def recipe_for(options: ForecastOptions) -> type[Recipe]:
    kind = options.site_kind
    if options.method not in kind.methods:
        raise InputError(f"--method {options.method} does not forecast {kind.name}. Leave it out.")
    return _named(kind.methods[options.method])


@cache
def _named(name: str) -> type[Recipe]:
    recipe: type[Recipe] = resolve_name(f"spancast.methods.{name}")
    return recipe
