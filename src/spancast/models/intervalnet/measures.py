"""What interval networks learn from, the paper's two measures of a band, and the record of a search
that trades those measures."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from spancast.arrays import FloatArray
from spancast.models.transforms import Arcsine, Warp


@dataclass
class Search:
    """What NSGA-II found. Each point is [coverage, width] on the training data."""

    evaluations: int
    front: list[list[float]]
    chosen: list[float]
    warning: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The record as plain JSON values."""
        return {name: value for name, value in asdict(self).items() if value is not None}


def covered_share(
    low: FloatArray, high: FloatArray, lower: FloatArray, upper: FloatArray
) -> FloatArray:
    """Share of each observed [low, high] that lies inside its band (Ak et al. 2013, eq. 3).

    The mean is the paper's coverage, PICP. A flat period has no length to share, so it counts
    whole or not at all. Where anything is unknown, so is the share.
    """
    overlap = np.minimum(upper, high) - np.maximum(lower, low)
    wide = high > low
    shares = np.where(wide, np.maximum(overlap, 0) / np.where(wide, high - low, 1), overlap >= 0)
    return np.where(np.isnan(overlap), np.nan, shares)


def normalised_width(
    low: FloatArray, high: FloatArray, lower: FloatArray, upper: FloatArray
) -> float:
    """Mean width of the bands over the range of the observed values: NMPIW (eq. 4)."""
    return float(np.mean(upper - lower) / (high.max() - low.min()))


@dataclass(frozen=True)
class Examples:
    """A pool of standardised rows, in float32. Only `low` and `high` may hold NaN, for unknown."""

    centres: FloatArray  # (rows, inputs)
    radii: FloatArray  # (rows, interval inputs): these are the first inputs
    low: FloatArray  # (rows, outputs)
    high: FloatArray
    weights: FloatArray  # (rows,)
    noise: FloatArray  # (inputs,): the spread of the noise that training adds to each centre


@dataclass(frozen=True)
class ShareScale:
    """Turns a network's first output, a scaled and warped change, into a share of full power."""

    base: FloatArray  # (rows,)
    scale: FloatArray  # (rows,)
    floor: float
    ceiling: float
    warp: Warp = Arcsine()  # noqa: RUF009

    def __call__(self, outputs: FloatArray) -> FloatArray:
        return self.warp.inverse(self.base + self.scale * outputs).clip(self.floor, self.ceiling)
