"""What the weather model asks of each kind of plant: how its weather becomes inputs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from spancast.arrays import FloatArray, IntArray
from spancast.history.history import History
from spancast.methods.generation.blocks import Blocks
from spancast.methods.generation.past import PastPeriods
from spancast.methods.generation.scale import Scale


@dataclass(frozen=True)
class Term:
    """A smooth effect of some blocks together, as one kernel of the power curve."""

    amplitude: float
    centres: int
    """How many inducing points it has."""
    lengths: dict[str, float]
    """Each block's length scale, in standard deviations. The term needs the first block."""


@dataclass
class Targets:
    """Forecasts of single periods, one entry each. Times are seconds since 1970."""

    start: IntArray
    issued: IntArray
    latest: IntArray
    """The end of the last sound reading."""
    lead: IntArray
    """From the last sound reading to the period's end."""


@dataclass
class WeatherInputs(ABC):
    """Which known-ahead columns a kind of plant uses, and how. It is saved, like a recipe.

    No value may depend on weather issued after its `issued`, or on which others are asked with it.
    """

    lookahead: ClassVar[int]
    """How many seconds past a period's start `blocks` reads the weather."""
    terms: ClassVar[tuple[Term, ...]] = ()
    """The kernels of the power curve's Gaussian process."""

    @classmethod
    def learned_until(cls, now: int) -> int:
        """The moment before which periods may be learned at `now`.

        The last hours wait until all the weather around them is past, so that training never
        depends on how far ahead the weather has come.
        """
        return now - cls.lookahead

    @classmethod
    @abstractmethod
    def fit(cls, history: History, scale: Scale, past: PastPeriods) -> Self | None:
        """Choose and scale the columns, from past periods. None if no column follows the power."""

    @abstractmethod
    def expected(
        self, history: History, scale: Scale, moments: IntArray, issued: int | IntArray
    ) -> FloatArray:
        """A rough point forecast from the weather known at `issued`, for moments of any shape.

        It is an arcsine-transformed share of full or clear-sky power, and NaN where there is no
        weather.
        """

    @abstractmethod
    def blocks(self, history: History, scale: Scale, middles: IntArray, issued: IntArray) -> Blocks:
        """The named groups of inputs for the periods with these midpoints, one row for each period.

        The power curve corrects the group "baseline", which is a rough forecast of transformed
        power. If there is no such group, it corrects `expected`.
        """

    @abstractmethod
    def selected(self, history: History) -> list[str]:
        """The weather that follows the plant's power, best first, in words for `explain`."""

    @property
    def decay(self) -> float:
        """A factor on the networks' weight decay, for inputs that are many and alike."""
        return 1

    def promised(self, history: History, scale: Scale, moments: IntArray) -> FloatArray:
        """The share of full or clear-sky power that the weather known at each moment suggested."""
        return scale.warp.inverse(self.expected(history, scale, moments, moments))

    def novelty(self, history: History, middles: IntArray, issued: IntArray) -> FloatArray | None:
        """How far the weather lies beyond all that was learned from, in standard deviations."""
        return None
