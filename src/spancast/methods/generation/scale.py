"""What a plant's power is a share of. Each kind supplies its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.history.history import History
from spancast.history.vintages import Feed
from spancast.methods.generation.availability import Availability
from spancast.methods.generation.blocks import Blocks
from spancast.models.transforms import Arcsine, Warp
from spancast.options import ForecastOptions

SETTLING = 90 * DAY
"""A plant has shown its full power within this long of its first reading."""


@dataclass
class Scale(ABC):
    """What a plant's power is a share of at each moment. The networks forecast that share, warped.

    A training example weighs as much as its scale is of full power. Where the scale is zero, as at
    night, the power is certain: it is `idle`, with no band.
    """

    warp: ClassVar[Warp] = Arcsine()
    largest_share: ClassVar[float] = 1
    """The most that power can be of its scale."""
    faint: ClassVar[float] = 0
    """A reading whose scale is under this share of full power says nothing of later ones."""

    least_full: float
    """Full power is taken as at least this, in the readings' unit."""
    availability: Availability = field(default_factory=Availability, kw_only=True)

    @classmethod
    @abstractmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> Self:
        """Learn the scale from the readings that ended by `now`."""

    def learn(self, history: History, options: ForecastOptions, now: int) -> bool:
        """Follow the readings up to `now`, before each training step. Returns whether the scale
        changed."""
        return False

    @abstractmethod
    def at(
        self, history: History, starts: IntArray, length: int, known_until: IntArray
    ) -> FloatArray:
        """The scale over `length` seconds from each start, to whose shape `known_until` broadcasts.

        No value may depend on a reading after its `known_until`, or on which others are asked.
        """

    def in_service_at(
        self, history: History, starts: IntArray, length: int, known_until: IntArray
    ) -> FloatArray:
        """Full or clear-sky power over `length` seconds from each past start, reduced for outages.

        It is reduced only as far as this site's outages scale its power. Where they merely clip it,
        it stays that of the whole plant.
        """
        scales = self.at(history, starts, length, known_until)
        if not history.has_plan(Feed.AVAILABLE):
            return scales
        share = self.share_in_service(history, starts, length, known_until, known_until)
        return scales * (share + self.availability.clipping * (1 - share))

    def share_in_service(
        self, history: History, starts: IntArray, length: int, issued: IntArray, known: IntArray
    ) -> FloatArray:
        """The share of the plant that is in service over `length` seconds from each start.

        It goes by the plan that stood at `issued`, and by the readings that had ended by `known`.
        """
        declared = history.planned(Feed.AVAILABLE, starts, length, issued)
        shares = self.availability.share(declared, self.full(history, known))
        return np.asarray(sum(shares) / len(shares))

    def full(self, history: History, known_until: int | IntArray) -> FloatArray:
        """Full power: the most given so far, so that a growing plant is followed."""
        return np.maximum(history.highest(known_until), self.least_full)

    def ceiling(
        self, history: History, options: ForecastOptions, known_until: IntArray, scale: FloatArray
    ) -> FloatArray:
        """The most that periods with this `scale` can give."""
        return history.ceiling(known_until, options.capacity)

    def idle(self, history: History, known_until: IntArray) -> FloatArray:
        """The power where the scale is zero."""
        return np.zeros(known_until.shape)

    def blocks(self, history: History, ends: IntArray) -> Blocks:
        """More inputs for forecasts made from the readings that end at these moments."""
        return {}

    def describe(self, history: History, known_until: int) -> list[str]:
        """Sentences for `explain`."""
        return []


def initial_full_power(history: History, options: ForecastOptions, now: int) -> float:
    """A lower bound on the plant's full power, so that its first calm days are not taken for it.

    It is the largest of the stated capacity, the highest reading of the first `SETTLING` seconds,
    and a quarter of the usual highest reading.
    """
    read = np.flatnonzero(np.isfinite(history.values))
    first = history.start + history.step * int(read[0] if len(read) else 0)
    shown = float(history.highest(min(now, first + SETTLING)))
    return max(shown, options.capacity or 0, history.envelope[1] / 4)
