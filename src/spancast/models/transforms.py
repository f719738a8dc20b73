"""Transforms that put a network's inputs and targets on a common scale.

A `Standardiser` is for inputs. A `Warp` is for power as a share of the plant's scale, and makes
changes of like size at every level.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from spancast.arrays import BoolArray, FloatArray

_FARTHEST = 6
"""Inputs are cut off this many standard deviations from their mean, so that no outlier
dominates."""


@dataclass
class Standardiser:
    """Takes each column's mean away, and divides it by its standard deviation."""

    mean: FloatArray
    spread: FloatArray

    @classmethod
    def of(cls, inputs: FloatArray, chosen: BoolArray | bool = True) -> Self:
        """Fit it to the chosen columns of `inputs`, which may have gaps. The others pass as they
        are."""
        known = np.maximum(np.isfinite(inputs).sum(axis=0), 1)
        mean = np.nansum(inputs, axis=0) / known
        spread = np.sqrt(np.nansum((inputs - mean) ** 2, axis=0) / known)
        spread = np.where(spread > 1e-9, spread, np.inf)  # what never varied has taught nothing
        return cls(np.where(chosen, mean, 0), np.where(chosen, spread, 1))

    def __call__(self, inputs: FloatArray) -> FloatArray:
        """Standardise rows of inputs. A missing one becomes zero, which is its usual value."""
        scaled = np.minimum(np.maximum((inputs - self.mean) / self.spread, -_FARTHEST), _FARTHEST)
        scaled[np.isnan(scaled)] = 0
        return np.ascontiguousarray(scaled)


class Warp(Protocol):
    """A rising transform. The networks expect its values to span about -0.75 to 0.75."""

    def forward(self, share: FloatArray) -> FloatArray: ...

    def inverse(self, warped: FloatArray) -> FloatArray: ...

    def slope(self, warped: FloatArray) -> FloatArray:
        """The derivative of `inverse`, up to a constant factor."""


@dataclass(frozen=True)
class Arcsine:
    """The arcsine transform, which stretches the flat ends of a power curve.

    Shares within `reach` of `centre` are told apart: idle turbines read a little below zero.
    """

    centre: float = 0.5
    reach: float = 0.52

    def forward(self, share: FloatArray) -> FloatArray:
        return np.asarray(np.arcsin(np.clip((share - self.centre) / self.reach, -1, 1)) / 2)

    def inverse(self, warped: FloatArray) -> FloatArray:
        return np.sin(np.clip(2 * warped, -np.pi / 2, np.pi / 2)) * self.reach + self.centre

    def slope(self, warped: FloatArray) -> FloatArray:
        return np.cos(2 * warped)
